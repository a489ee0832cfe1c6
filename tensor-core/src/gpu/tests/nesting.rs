//! Control flow and parallel constructs at every level, with every kind of team.

use super::harness::{Argument, Subject, sizes};
use super::writer::{Writer, at, constant, upto};
use crate::ErrorKind;
use crate::element::ElementType::{Bool, F32, I32, U32, Usize};
use crate::element::Scalar;
use crate::program::{Operand, Primitive};

/// Rows that go to a unit, to a plane and to a cube, and none.
const SHAPES: [[usize; 2]; 6] = [[37, 5], [11, 29], [3, 700], [1, 1500], [3, 0], [0, 3]];

/// A kernel over `x` and `out` of one shape. `write` is given the extents.
pub fn over_rows(write: impl FnOnce(&Writer, Operand, Operand) -> Vec<Operand>) -> Subject {
    Subject::new(Writer::program(|w| {
        let [rows, cols] = [Usize; 2].map(|ty| w.parameter(ty));
        assert_eq!([false, true].map(|writable| w.view(U32, &[rows, cols], writable)), [X, OUT]);
        write(w, rows, cols)
    }))
}

pub const X: usize = 0;
pub const OUT: usize = 1;

fn agrees_at(subject: &Subject, shapes: &[[usize; 2]]) {
    for shape in shapes {
        subject.agrees(&sizes(shape), &[Argument::mixed(U32, shape), Argument::mixed(U32, shape)]);
    }
}

pub fn affine(w: &Writer, value: Operand) -> Vec<Operand> {
    vec![w.add(w.add(value, value), constant(1u32)), value]
}

#[test]
fn rows_are_reduced_and_rewritten() {
    let subject = over_rows(|w, rows, cols| {
        w.par([upto(rows)], |[i]| {
            let peak =
                w.reduce([upto(cols)], (w.greatest(U32), false), |[j]| vec![w.load(X, &[i, j])]);
            let total = w.sum(F32, upto(cols), |j| w.cast(w.sub(peak[0], w.load(X, &[i, j])), F32));
            w.par([upto(cols)], |[j]| {
                w.store(OUT, &[i, j], w.add(w.load(X, &[i, j]), w.cast(total, U32)))
            });
        });
        Vec::new()
    });
    agrees_at(&subject, &SHAPES);
    let columns = Argument::mixed(U32, &[600, 70]).transposed();
    subject.agrees(&sizes(&[70, 600]), &[columns.clone(), columns]);
}

#[test]
fn ordered_reductions_and_scans_keep_their_order() {
    let subject = over_rows(|w, rows, cols| {
        w.par([upto(rows)], |[i]| {
            let element = |j| affine(w, w.load(X, &[i, j]));
            let whole = w.reduce([upto(cols)], (w.composing(), true), |[j]| element(j));
            w.scan(upto(cols), w.composing(), element, |j, totals| {
                w.store(OUT, &[i, j], w.xor(totals[1], whole[1]));
            });
        });
        Vec::new()
    });
    agrees_at(&subject, &SHAPES);
}

#[test]
fn the_whole_device_reduces_and_scans() {
    let subject = over_rows(|w, rows, cols| {
        let everything = [upto(rows), upto(cols)];
        let whole = w.reduce(everything, (w.composing(), true), |p| affine(w, w.load(X, &p)));
        let nested = w.sum(Usize, upto(rows), |i| {
            w.sum(Usize, upto(cols), |j| w.cast(w.load(X, &[i, j]), Usize))
        });
        w.when(w.lt(at(0), rows), || {
            let element = |j| affine(w, w.load(X, &[at(0), j]));
            w.scan([at(1), cols, at(2)], w.composing(), element, |j, totals| {
                w.store(OUT, &[at(0), j], w.add(totals[1], whole[0]));
            });
        });
        vec![whole[1], nested]
    });
    agrees_at(&subject, &[[3, 5], [2, 20_011], [0, 3], [3, 0]]);
}

#[test]
fn inner_loops_see_what_earlier_ones_wrote() {
    let subject = over_rows(|w, rows, cols| {
        w.par([upto(rows)], |[i]| {
            let (row, small) = (w.array(U32, cols), w.array(Bool, at(2)));
            let mirrored = |j| w.checked_sub(w.checked_sub(cols, at(1)), j);
            w.par([upto(cols)], |[j]| w.set(row, j, w.load(X, &[i, j])));
            w.count(at(0), at(3), |turn| {
                w.set(small, at(1), w.eq(turn, at(1)));
                w.par([upto(cols)], |[j]| {
                    let step = w.select(w.get(small, at(1)), constant(5u32), constant(3u32));
                    w.store(OUT, &[i, j], w.mul(w.get(row, mirrored(j)), step));
                });
                w.when(w.lt(at(0), cols), || w.store(OUT, &[i, at(0)], w.get(row, at(0))));
                w.par([upto(cols)], |[j]| {
                    let other = w.load(OUT, &[i, w.div(j, at(2))]);
                    w.set(row, j, w.add(w.get(row, j), other));
                });
            });
        });
        Vec::new()
    });
    // The last has more than any device's shared memory holds.
    agrees_at(&subject, &[&SHAPES[..], &[[2, 33_000]]].concat());
}

#[test]
fn deeper_constructs_run_inside_one_unit() {
    let subject = over_rows(|w, rows, cols| {
        w.par([upto(rows)], |[i]| {
            let first = w.sum(U32, upto(cols), |j| w.load(X, &[i, j]));
            w.par([upto(cols)], |[j]| {
                let own = w.array(U32, at(1100));
                w.scan(
                    upto(at(4)),
                    w.adding(U32),
                    |k| vec![w.cast(w.add(k, j), U32)],
                    |k, total| {
                        w.set(own, w.mul(k, at(300)), total[0]);
                    },
                );
                let window = [[at(0), at(1100), at(300)], [at(2), at(4), at(1)]];
                let total = w.reduce(window, (w.composing(), true), |[k, m]| {
                    affine(w, w.add(w.get(own, k), w.cast(m, U32)))
                });
                w.store(OUT, &[i, j], w.add(total[1], first));
            });
        });
        Vec::new()
    });
    agrees_at(&subject, &SHAPES[..3]);
}

#[test]
fn breaks_leave_the_loops_that_they_name() {
    let subject = over_rows(|w, rows, cols| {
        w.par([upto(rows), upto(cols)], |p| {
            let (seed, state) = (w.load(X, &p), w.declare(constant(0u32)));
            let divides = |by: u32| w.eq(w.rem(w.add(state, seed), constant(by)), constant(0u32));
            w.labelled(|all| {
                w.count(constant(-2i32), constant(5i32), |outer| {
                    w.labelled(|next| {
                        w.repeat(|inner| {
                            w.assign(state, w.add(state, constant(1u32)));
                            w.break_if(divides(3), inner);
                            w.break_if(divides(7), next);
                            w.break_if(divides(23), all);
                        });
                        let step = w.op(Primitive::Max, &[outer, w.cast(seed, I32)]);
                        w.assign(state, w.add(state, w.cast(step, U32)));
                    });
                });
                w.assign(state, w.add(state, constant(1000u32)));
            });
            w.store(OUT, &p, state);
        });
        Vec::new()
    });
    agrees_at(&subject, &SHAPES[..1]);
}

#[test]
fn the_host_follows_values_from_the_device() {
    let subject = over_rows(|w, rows, cols| {
        let (turns, everything) = (w.declare(constant(0u32)), [upto(rows), upto(cols)]);
        w.repeat(|done| {
            let peak = w.reduce(everything, (w.greatest(U32), false), |p| vec![w.load(OUT, &p)])[0];
            w.break_if(w.le(peak, constant(1u32)), done);
            let kept = w.array(U32, cols);
            w.par([upto(cols)], |[j]| w.set(kept, j, w.add(peak, w.cast(j, U32))));
            w.par(everything, |[i, j]| {
                let half = w.div(w.load(OUT, &[i, j]), constant(2u32));
                w.store(OUT, &[i, j], w.op(Primitive::Min, &[half, w.get(kept, j)]));
            });
            w.assign(turns, w.add(turns, peak));
        });
        let found = w.declare(at(usize::MAX));
        w.labelled(|end| {
            w.count(at(0), cols, |j| {
                w.assign(found, j);
                w.break_if(w.eq(w.load(X, &[at(0), j]), constant(11u32)), end);
            });
            w.par([upto(cols)], |[j]| w.store(OUT, &[at(0), j], turns));
        });
        vec![turns, found]
    });
    agrees_at(&subject, &[[2, 1], [4, 90]]);
}

#[test]
fn inner_ranges_may_come_from_memory() {
    let subject = Subject::new(Writer::program(|w| {
        let (starts, x) = (w.view(Usize, &[at(6)], false), w.view(F32, &[at(900)], false));
        let out = w.view(F32, &[at(5)], true);
        w.par([upto(at(5))], |[i]| {
            let row = [w.load(starts, &[i]), w.load(starts, &[w.checked_add(i, at(1))]), at(1)];
            w.store(out, &[i], w.sum(F32, row, |j| w.load(x, &[j])));
        });
        Vec::new()
    }));
    let with = |starts: [usize; 6]| {
        [Argument::of(&starts), Argument::mixed(F32, &[900]), Argument::zeros(F32, &[5])]
    };
    subject.agrees(&[], &with([0, 3, 3, 800, 700, 900]));
    subject.fails(ErrorKind::OutOfBounds, &[], &with([0, 3, 3, 800, 700, 901]));
}

#[test]
fn a_fault_in_one_unit_stops_its_team_at_any_step() {
    let subject = over_rows(|w, rows, cols| {
        let step = w.parameter(U32);
        w.par([upto(rows)], |[i]| {
            let checked = |this: u32, j| {
                let value = w.load(X, &[i, j]);
                let is_now = w.eq(step, constant(this));
                w.when(is_now, || {
                    _ = w.load(X, &[i, w.cast(w.div(value, constant(100u32)), Usize)])
                });
                value
            };
            let total = w.sum(U32, upto(cols), |j| checked(0, j));
            w.scan(
                upto(cols),
                w.adding(U32),
                |j| vec![checked(1, j)],
                |j, totals| {
                    w.store(OUT, &[i, j], w.add(totals[0], checked(2, j)));
                },
            );
            let wary = w.combiner(&[constant(0u32)], |a, b| {
                w.when(w.eq(step, constant(3u32)), || w.fail_if(w.lt(constant(100_000u32), b[0])));
                vec![w.add(a[0], b[0])]
            });
            let again = w.reduce([upto(cols)], (wary, false), |[j]| vec![w.load(X, &[i, j])])[0];
            w.when(w.eq(step, constant(4u32)), || w.fail_if(w.lt(constant(100_000u32), total)));
            w.par([upto(cols)], |[j]| w.store(OUT, &[i, j], w.add(again, checked(5, j))));
        });
        Vec::new()
    });
    for shape in &SHAPES[..3] {
        let mut x = Argument::mixed(U32, shape);
        x.data[shape[1] + 3] = Scalar::new(777_700u32);
        let arguments = [x, Argument::zeros(U32, shape)];
        let scalars = |step: u32| [sizes(shape), vec![Scalar::new(step)]].concat();
        for step in 0..6 {
            let kind =
                if matches!(step, 3 | 4) { ErrorKind::Assertion } else { ErrorKind::OutOfBounds };
            subject.fails(kind, &scalars(step), &arguments);
        }
        subject.agrees(&scalars(6), &arguments);
    }
}

#[test]
fn later_stages_do_not_trust_a_check_that_failed() {
    let subject = over_rows(|w, rows, cols| {
        let row = w.cast(w.load(X, &[at(0), at(1)]), Usize);
        w.load(X, &[row, at(0)]);
        w.par([upto(cols)], |[j]| w.store(OUT, &[row, j], w.cast(rows, U32)));
        Vec::new()
    });
    agrees_at(&subject, &[[13, 4]]);
    let x = Argument::new(U32, &[2, 4], |_| Scalar::new(4_000_000_000u32));
    subject.fails(ErrorKind::OutOfBounds, &sizes(&[2, 4]), &[x, Argument::zeros(U32, &[2, 4])]);
}

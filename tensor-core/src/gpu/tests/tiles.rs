//! Tiles and their products, by every engine and in every layout.

use super::harness::{Argument, Subject, gpus, number, sizes};
use super::writer::{Writer, at, upto};
use crate::ErrorKind;
use crate::element::ElementType::{self, Bf16, F16, F32, F64, I8, I32, U8, U32, Usize};
use crate::gpu_compiler::plan::evaluate::rounded;
use crate::program::{Matrix, Operand, Primitive};

#[derive(Clone, Copy)]
pub struct Matmul {
    pub operands: ElementType,
    pub sums: ElementType,
    /// `[m, n, k]` of the tiles.
    pub tile: [usize; 3],
    /// Whether the right operand is given as its transpose, and its tiles are turned back.
    pub turns_right: bool,
    pub tf32: bool,
}

pub const HALVES: Matmul =
    Matmul { operands: F16, sums: F32, tile: [32, 32, 16], turns_right: false, tf32: false };

impl Matmul {
    pub fn subject(self) -> Subject {
        Subject::new(Writer::program(|w| {
            let [m, n, k] = [Usize; 3].map(|ty| w.parameter(ty));
            w.view(self.operands, &[m, k], false);
            w.view(self.operands, &if self.turns_right { [n, k] } else { [k, n] }, false);
            w.view(self.sums, &[m, n], true);
            let steps = [[at(0), m, at(self.tile[0])], [at(0), n, at(self.tile[1])]];
            w.par(steps, |corner| self.block(w, corner, [m, n, k]));
            Vec::new()
        }))
    }

    fn block(self, w: &Writer, [i, j]: [Operand; 2], [m, n, k]: [Operand; 3]) {
        let [rows, columns, depth] = self.tile;
        let sums = w.array(self.sums, at(rows * columns));
        w.par([upto(sums.1)], |[p]| w.set(sums, p, Operand::Constant(number(self.sums, 1))));
        w.count(at(0), w.div(w.add(k, at(depth - 1)), at(depth)), |turn| {
            let p = w.op(Primitive::CheckedMul, &[turn, at(depth)]);
            let left = w.tile(0, &[i, p], [rows, depth]);
            let right = match self.turns_right {
                true => Matrix { strides: [1, depth], ..w.tile(1, &[j, p], [columns, depth]) },
                false => w.tile(1, &[p, j], [depth, columns]),
            };
            let live = [(m, i, rows), (n, j, columns), (k, p, depth)]
                .map(|(end, start, most)| w.op(Primitive::Min, &[w.sub(end, start), at(most)]));
            w.padded_mma(
                [Matrix { array: sums.0, strides: [columns, 1] }, left, right],
                self.tile,
                live,
                self.tf32,
            );
        });
        w.par([upto(at(rows)), upto(at(columns))], |[r, c]| {
            let (y, x) = (w.add(i, r), w.add(j, c));
            w.when(w.op(Primitive::And, &[w.lt(y, m), w.lt(x, n)]), || {
                w.store(2, &[y, x], w.get(sums, w.add(w.mul(r, at(columns)), c)));
            });
        });
    }

    pub fn arguments(self, [m, n, k]: [usize; 3]) -> [Argument; 3] {
        let right = if self.turns_right { [n, k] } else { [k, n] };
        let signed = |at: usize| number(self.operands, (at * 31 % 7) as i128 - 3);
        [
            Argument::mixed(self.operands, &[m, k]),
            Argument::new(self.operands, &right, signed),
            Argument::zeros(self.sums, &[m, n]),
        ]
    }

    fn agrees(self, shapes: &[[usize; 3]]) {
        let subject = self.subject();
        shapes.iter().for_each(|shape| subject.agrees(&sizes(shape), &self.arguments(*shape)));
    }
}

/// Rows that move as vectors and rows that do not, with odd, even and no turns of the loop.
const SHAPES: [[usize; 3]; 3] = [[40, 48, 80], [7, 35, 21], [3, 8, 0]];

#[test]
fn halves_are_multiplied_in_any_layout() {
    HALVES.agrees(&SHAPES);
    Matmul { operands: Bf16, turns_right: true, ..HALVES }.agrees(&SHAPES[..2]);
    let turned = |shape: [usize; 2]| Argument::mixed(F16, &[shape[1], shape[0]]).transposed();
    let arguments =
        [turned([40, 24]), turned([24, 16]).flipped(1), Argument::zeros(F32, &[40, 16])];
    HALVES.subject().agrees(&sizes(&[40, 16, 24]), &arguments);
}

#[test]
fn other_types_are_cast_to_the_accumulator() {
    for (operands, sums) in [(F32, F32), (F64, F64), (I8, I32), (U8, U8), (I8, F32), (F32, I32)] {
        Matmul { operands, sums, turns_right: sums == F64, ..HALVES }.agrees(&SHAPES[..1]);
    }
    Matmul { operands: F32, tf32: true, ..HALVES }.agrees(&SHAPES[..2]);
}

#[test]
fn tiles_may_have_any_shape() {
    for tile in [[2, 3, 2], [8, 8, 8], [19, 21, 5], [64, 64, 32]] {
        Matmul { tile, ..HALVES }.agrees(&SHAPES[1..2]);
    }
    Matmul { operands: F32, tile: [64, 64, 32], ..HALVES }.agrees(&SHAPES[..1]);
}

#[test]
fn tiles_work_outside_any_loop_and_past_any_edge() {
    let subject = Subject::new(Writer::program(|w| {
        let [batch, row] = [Usize; 2].map(|ty| w.parameter(ty));
        let (x, out) =
            (w.view(F16, &[at(2), at(20), at(16)], false), w.view(F16, &[at(256)], true));
        let sums = w.tile(x, &[at(0), at(0), at(8)], [16, 16]);
        let tile = w.tile(x, &[batch, row, at(0)], [16, 16]);
        w.mma([sums, tile, Matrix { strides: [1, 16], ..tile }], [16; 3], false);
        w.par([upto(at(256))], |[p]| w.store(out, &[p], w.get((sums.array, at(256)), p)));
        Vec::new()
    }));
    for origin in [[1, 9], [2, 0], [0, usize::MAX]] {
        subject.agrees(
            &sizes(&origin),
            &[Argument::mixed(F16, &[2, 20, 16]), Argument::zeros(F16, &[256])],
        );
    }
}

/// The operands' last rows and columns stand for padding, and one element of each is `odd`.
#[test]
fn padding_adds_nothing_on_any_engine() {
    for (operands, tf32) in [(F16, false), (F32, true), (F32, false)] {
        let subject = Subject::new(Writer::program(|w| {
            let live = [Usize; 3].map(|ty| w.parameter(ty));
            let [a, b] = [(); 2].map(|()| w.view(operands, &[at(32), at(96)], false));
            let out = w.view(F32, &[at(1024)], true);
            let sums = w.array(F32, at(1024));
            w.par([upto(sums.1)], |[p]| w.set(sums, p, Operand::Constant(number(F32, 1))));
            w.count(at(0), at(3), |turn| {
                let origin = [at(0), w.mul(turn, at(32))];
                let [left, right] = [a, b].map(|view| w.tile(view, &origin, [32, 32]));
                let total = Matrix { array: sums.0, strides: [32, 1] };
                w.padded_mma([total, left, right], [32; 3], live, tf32);
            });
            w.par([upto(sums.1)], |[p]| w.store(out, &[p], w.get(sums, p)));
            Vec::new()
        }));
        for (padding, odd) in [(0.0, 1.0), (0.0, f64::INFINITY), (2.0, 1.0), (f64::NAN, 1.0)] {
            for [m, n, k] in [[32; 3], [5, 32, 32], [32, 19, 32], [20, 7, 17], [3, 3, 0]] {
                let [a, b] = [[m, k], [k, n]].map(|[rows, columns]| {
                    Argument::new(operands, &[32, 96], |at| match (at / 96, at % 96) {
                        (row, column) if row >= rows || column % 32 >= columns => {
                            rounded(operands, padding)
                        }
                        (1, 34) => rounded(operands, odd),
                        _ => number(operands, (at % 5 + 1) as i128),
                    })
                });
                subject.agrees(&sizes(&[m, n, k]), &[a, b, Argument::zeros(F32, &[1024])]);
            }
        }
    }
}

#[test]
fn the_rows_of_a_tile_are_shared_by_the_whole_cube() {
    let subject = Subject::new(Writer::program(|w| {
        let (x, out) =
            (w.view(I32, &[at(48), at(16)], false), w.view(I32, &[at(48), at(16)], true));
        w.par([[at(0), at(32), at(16)]], |[i]| {
            let (sums, tile) =
                (w.tile(x, &[i, at(0)], [16, 16]), w.tile(x, &[at(3), at(0)], [16, 16]));
            w.mma([sums, tile, tile], [16; 3], false);
            w.par([upto(at(16))], |[r]| {
                let (all, start, y) = ((sums.array, at(256)), w.mul(r, at(16)), w.add(i, r));
                w.par([upto(at(15))], |[c]| w.set(all, w.add(start, c), w.cast(w.add(y, c), I32)));
                let total = w.declare(w.sum(I32, upto(at(16)), |c| w.get(all, w.add(start, c))));
                w.when(w.lt(r, at(5)), || w.assign(total, w.load(x, &[y, r])));
                let total = w.add(total, total);
                w.par([upto(at(16))], |[c]| {
                    w.store(out, &[y, c], w.sub(total, w.get(all, w.add(start, c))))
                });
                w.store(out, &[y, r], total);
            });
        });
        Vec::new()
    }));
    let shaders =
        subject.shaders(&[], &[Argument::mixed(I32, &[48, 16]), Argument::zeros(I32, &[48, 16])]);
    assert!(shaders[0].shared.contains(&(U32, 16)) && shaders[0].checks.is_empty());
}

#[test]
fn a_tile_that_is_too_large_is_refused_with_its_size() {
    for (tile, needed) in [([256, 256, 8], 262_144), ([64, 8, 1024], 262_144)] {
        let matmul = Matmul { operands: F32, tile, ..HALVES };
        let subject = matmul.subject();
        for gpu in gpus() {
            let error = subject.run(gpu, &sizes(&[4; 3]), &matmul.arguments([4; 3])).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Limit);
            assert!(error.to_string().contains(&format!("needs {needed} bytes")), "{error}");
        }
    }
}

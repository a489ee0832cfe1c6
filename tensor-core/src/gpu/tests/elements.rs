//! Every primitive and every way of reaching memory, for every element type.

use super::harness::{Argument, Subject, gpus, number, real_gpus, sizes};
use super::writer::{Writer, at, constant, upto};
use crate::ErrorKind;
use crate::element::ElementType::{self, *};
use crate::element::Scalar;
use crate::gpu_compiler::plan::evaluate::{bit_width, limits, rounded, wrapped};
use crate::program::{Atomic, Operand, Primitive as P};

const INTEGERS: [ElementType; 10] = [I8, I16, I32, I64, Isize, U8, U16, U32, U64, Usize];
const FLOATS: [ElementType; 4] = [F16, Bf16, F32, F64];

fn numbers() -> impl Iterator<Item = ElementType> {
    INTEGERS.into_iter().chain(FLOATS)
}

fn edges(ty: ElementType) -> Vec<Scalar> {
    if ty.is_float() {
        let positive =
            [0.0, 0.5, 1.5, 2.5, 127.9, 300.0, 65520.0, 2f64.powi(31), 1e10, 2f64.powi(63), 1e30];
        // Only an `f64` has these fractions.
        let wide = [0.5f64.next_down(), 2f64.powi(24) + 1.5, 2f64.powi(51) + 0.5];
        let both = positive.into_iter().chain(wide).chain([f64::INFINITY]).flat_map(|it| [it, -it]);
        return both.chain([f64::NAN]).map(|it| rounded(ty, it)).collect();
    }
    let (least, greatest) = limits(ty);
    let all = [0, 1, -1, 3, -7, 100, 1 << 31, 1 << 32, least, least + 1, greatest - 1, greatest];
    all.map(|it| wrapped(ty, it)).to_vec()
}

/// Compares all that `compute` gives, for every pair of edge values.
fn on_pairs(ty: ElementType, compute: impl Fn(&Writer, Operand, Operand) -> Vec<Operand>) {
    let values = edges(ty);
    let len = values.len();
    let mut arguments = vec![Argument::new(ty, &[len], |position| values[position])];
    let program = Writer::program(|w| {
        let x = w.view(ty, &[at(len)], false);
        w.par([upto(at(len)); 2], |[i, j]| {
            let results = compute(w, w.load(x, &[i]), w.load(x, &[j]));
            let mut types: Vec<ElementType> = results.iter().map(|&it| w.type_of(it)).collect();
            types.sort_by_key(|&ty| ty as u8);
            types.dedup();
            for ty in types {
                let same: Vec<_> = results.iter().filter(|&&it| w.type_of(it) == ty).collect();
                let out = w.view(ty, &[at(same.len()), at(len), at(len)], true);
                arguments.push(Argument::zeros(ty, &[same.len(), len, len]));
                (0..).zip(same).for_each(|(row, &value)| w.store(out, &[at(row), i, j], value));
            }
        });
        Vec::new()
    });
    Subject::new(program).agrees(&[], &arguments);
}

fn integer_operations(w: &Writer, a: Operand, b: Operand) -> Vec<Operand> {
    let ty = w.type_of(a);
    let literal = |value| Operand::Constant(wrapped(ty, value));
    let by = w.rem(w.cast(b, U32), constant(bit_width(ty)));
    let is_outside = w.op(P::Or, &[w.eq(b, literal(0)), w.eq(b, literal(-1))]);
    let divisor = w.select(is_outside, literal(5), b);
    let binary =
        [P::Add, P::Sub, P::Mul, P::Min, P::Max, P::And, P::Or, P::Xor, P::Eq, P::Lt, P::Le];
    (binary.map(|op| w.op(op, &[a, b])).into_iter())
        .chain([P::Neg, P::Not].map(|op| w.op(op, &[a])))
        .chain([P::Shl, P::Shr].map(|op| w.op(op, &[a, by])))
        .chain([P::Div, P::Rem].map(|op| w.op(op, &[a, divisor])))
        .chain([P::CountOnes, P::LeadingZeros].map(|op| w.op(op, &[w.cast(a, U32)])))
        .collect()
}

#[test]
fn integers_behave_as_in_rust() {
    for ty in INTEGERS {
        on_pairs(ty, integer_operations);
    }
}

#[test]
fn narrowed_integers_behave_as_wide_ones() {
    for (from, to) in [(I16, Isize), (I16, Usize), (U16, Isize), (U32, Usize), (I32, I64)] {
        on_pairs(from, |w, a, b| integer_operations(w, w.cast(a, to), w.cast(b, to)));
    }
}

#[test]
fn floats_and_bools_behave_as_in_rust() {
    for ty in FLOATS {
        on_pairs(ty, |w, a, b| {
            let unary = [P::Abs, P::Floor, P::Ceil, P::Trunc, P::RoundTiesEven, P::IsNan];
            let constants =
                [f64::NEG_INFINITY, f64::NAN, -0.0].map(|it| Operand::Constant(rounded(ty, it)));
            ([P::Add, P::Mul, P::Eq, P::Lt, P::Le].map(|op| w.op(op, &[a, b])).into_iter())
                .chain(unary.map(|op| w.op(op, &[a])))
                .chain([w.eq(a, a), w.op(P::Neg, &[a])])
                .chain(constants)
                .collect()
        });
    }
    on_pairs(Bool, |w, a, b| {
        let binary = [P::And, P::Or, P::Xor, P::Eq].map(|op| w.op(op, &[a, b]));
        [&binary[..], &[w.op(P::Not, &[a]), w.select(a, b, constant(true))]].concat()
    });
}

#[test]
fn casts_behave_as_in_rust() {
    for ty in numbers().chain([Bool]) {
        on_pairs(ty, |w, a, _| numbers().map(|to| w.cast(a, to)).collect());
    }
}

#[test]
fn every_half_survives_conversion_and_rounds_to_even() {
    for ty in [F16, Bf16] {
        let program = Writer::program(|w| {
            let x = w.view(U16, &[at(1 << 16)], false);
            let out = w.view(ty, &[at(4), at(1 << 16)], true);
            w.par([upto(at(1 << 16))], |[i]| {
                let wide = w.cast(w.typed(P::BitCast, ty, &[w.load(x, &[i])]), F32);
                let tie: u32 = if ty == F16 { 1 << 12 } else { 1 << 15 };
                for (row, nudge) in [0, tie - 1, tie, tie + 1].into_iter().enumerate() {
                    let bits = w.add(w.typed(P::BitCast, U32, &[wide]), constant(nudge));
                    let nudged =
                        w.select(w.op(P::IsNan, &[wide]), wide, w.typed(P::BitCast, F32, &[bits]));
                    w.store(out, &[at(row), i], w.cast(nudged, ty));
                }
            });
            Vec::new()
        });
        let all: Vec<u16> = (0..=u16::MAX).collect();
        let arguments = [Argument::of(&all), Argument::zeros(ty, &[4, 1 << 16])];
        assert_eq!(Subject::new(program).agrees_on(&real_gpus(), &[], &arguments), None);
    }
}

#[test]
fn index_arithmetic_faults_exactly_when_it_overflows() {
    for ty in [Usize, Isize] {
        for op in [P::CheckedAdd, P::CheckedSub, P::CheckedMul] {
            let subject = Subject::new(Writer::program(|w| {
                let x = w.view(ty, &[at(2)], false);
                vec![w.op(op, &[w.load(x, &[at(0)]), w.load(x, &[at(1)])])]
            }));
            let values = [0, -1, 2, 1 << 31, 1 << 32, -1 << 32, i64::MIN.into(), i64::MAX.into()];
            for pair in values.into_iter().flat_map(|a| values.map(|b| [a, b])) {
                let x = Argument::new(ty, &[2], |position| wrapped(ty, pair[position]));
                let error = subject.agrees_on(&gpus(), &[], &[x]);
                assert!(error.is_none_or(|error| error.kind() == ErrorKind::Arithmetic));
            }
        }
    }
}

#[test]
fn every_type_moves_in_every_layout() {
    for ty in [U8, I16, F16, F32, I64, F64] {
        let subject = Subject::new(Writer::program(|w| {
            let [rows, cols] = [Usize; 2].map(|ty| w.parameter(ty));
            let scale = w.parameter(ty);
            let (x, y) = (w.view(ty, &[rows, cols], false), w.view(ty, &[rows, cols], true));
            w.par([upto(rows), upto(cols)], |p| {
                w.store(y, &p, w.add(w.load(y, &p), w.mul(scale, w.load(x, &p))));
            });
            Vec::new()
        }));
        for [rows, cols] in [[5, 32], [7, 37], [0, 3]] {
            let scalars = [sizes(&[rows, cols]), vec![number(ty, -3)]].concat();
            let dense = Argument::mixed(ty, &[rows, cols]);
            let turned = Argument::mixed(ty, &[cols, rows]).transposed();
            let inset = Argument {
                offset: 1,
                shape: vec![rows, cols],
                ..Argument::mixed(ty, &[rows, cols + 16])
            };
            let repeated = Argument { strides: vec![0, 1], ..dense.clone() };
            subject.agrees(&scalars, &[dense.clone(), dense.clone()]);
            subject.agrees(&scalars, &[turned, dense.flipped(1)]);
            subject.agrees(&scalars, &[repeated, inset]);
        }
    }
}

#[test]
fn atomics_lose_no_update() {
    for ty in numbers() {
        let subject = |ops: &[Atomic]| {
            Subject::new(Writer::program(|w| {
                let x = w.view(ty, &[at(300)], false);
                let bins: Vec<usize> = ops.iter().map(|_| w.view(ty, &[at(11)], true)).collect();
                w.par([upto(at(300))], |[i]| {
                    let (bin, value) = (w.rem(i, at(11)), w.load(x, &[i]));
                    for (&op, &view) in ops.iter().zip(&bins) {
                        let value = if op == Atomic::Scatter { w.cast(bin, ty) } else { value };
                        w.atomic(op, view, &[bin], value);
                    }
                });
                Vec::new()
            }))
        };
        let x = Argument::new(ty, &[300], |position| number(ty, (position * 5 % 13) as i128 - 6));
        let arguments = [x, Argument::mixed(ty, &[11]), Argument::mixed(ty, &[11])];
        let (full, partial): (Vec<_>, Vec<_>) = (gpus().into_iter().filter(|gpu| gpu.supports(ty)))
            .partition(|gpu| ty.size() < 8 || gpu.context().unwrap().capabilities.atomic_int64);
        let (adds, orders) =
            (subject(&[Atomic::Add, Atomic::Scatter]), subject(&[Atomic::Min, Atomic::Max]));
        assert_eq!(adds.agrees_on(&full, &[], &arguments), None);
        assert_eq!(orders.agrees_on(&full, &[], &arguments), None);
        if !ty.is_float() {
            assert_eq!(adds.agrees_on(&partial, &[], &arguments), None);
        }
        for gpu in partial {
            let error = orders.run(gpu, &[], &arguments).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Unsupported);
            assert!(error.to_string().contains(&format!("`{ty}`")), "{error}");
        }
    }
}

#[test]
fn fetch_add_hands_out_each_ticket_once() {
    // A whole team takes one ticket for its row.
    let subject = Subject::new(Writer::program(|w| {
        let [rows, cols] = [Usize; 2].map(|ty| w.parameter(ty));
        let (next, out) = (w.view(U32, &[], true), w.view(U32, &[rows, cols], true));
        w.par([upto(rows)], |_| {
            let ticket = w.fetch_add(next, &[], constant(1u32));
            w.par([upto(cols)], |[j]| w.store(out, &[w.cast(ticket, Usize), j], ticket));
        });
        Vec::new()
    }));
    for cols in [2, 30, 300] {
        subject.agrees(
            &sizes(&[9, cols]),
            &[Argument::zeros(U32, &[]), Argument::zeros(U32, &[9, cols])],
        );
    }
}

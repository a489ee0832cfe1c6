//! Adds a loop's products of bytes many at a time, as dot-product instructions do.
//!
//! Integers wrap, so their sums are exact in any grouping, and an offset moves out as in
//! `(a - c) b = a b - c b`. Each iteration still runs, in order, and only its additions wait for the
//! end of a run. That is legal if the loop does nothing else with their total, and is left only by a
//! fault. rustc alone knows the types, so the loop as it was stays for all but bytes.

mod finder;

use std::mem;

use proc_macro2::Literal;
use quote::quote;

use crate::ir::{
    Action, Axis, Block, Builder, Expr, Kind, Op, Place, Question, Renaming, Safety, Step, Var,
};
pub use finder::{Addition, find};
use finder::{Factor, TOTALS};

/// The most lanes that a vector has.
const PARTS: usize = 16;

/// The iterations whose products are added at once.
#[derive(Clone, Copy)]
pub enum Run {
    /// A multiple of four, and at most 32. Each four bytes become a word.
    Unrolled(usize),
    /// At most 128. The bytes wait in arrays, which LLVM fills with vectors.
    Stored(usize),
}

/// One factor of a whole run.
#[derive(Clone, Copy)]
struct Operand {
    array: Var,
    source: Var,
}

pub fn apply(
    b: &mut Builder<'_>,
    axis: Axis,
    body: Block,
    additions: &[Addition],
    run: Run,
    by_instruction: Var,
) {
    b.note("ByteProducts");
    let (mut ties, mut tests, mut wides, mut sources) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let mut witness = |b: &mut Builder<'_>, var, needs: Option<_>| {
        let witness = b.witness();
        ties.extend(b.nested(|b| b.same_type(witness, var)));
        let test = needs.map(|it| Expr::Ask(Question::IsAmong(it), vec![witness]));
        tests.extend(test.map(|it| b.define(Kind::Unknown, it)));
        witness
    };
    for addition in additions {
        witness(b, addition.total, Some(TOTALS));
        wides.push(witness(b, addition.products[0][0].value, Some(TOTALS)));
        sources.extend(factors(addition).map(|it| witness(b, it.source, it.needs)));
    }
    let are_bytes = tests.into_iter().reduce(|all, it| b.op(Op::And, &[all, it]));
    let are_bytes = are_bytes.expect("there is an addition");
    let is_kept = |at: &usize| additions.iter().all(|it| it.position != *at);
    let without: Block = (0..body.len()).filter(is_kept).map(|at| body[at].clone()).collect();

    let (Run::Unrolled(len) | Run::Stored(len)) = run;
    let (len, count) = (b.index(len), b.count(axis.start, axis.end));
    let (all, none) = (b.exact(Op::Div, &[count, len]), b.index(0));
    let whole = b.choose(are_bytes, [all, none]);
    let (runs, zero) = (b.axis_below(whole), b.constant(Kind::Wrapping, quote!(0i32)));
    let nothing = if let Run::Stored(_) = run { repeated(b, zero, PARTS) } else { zero };
    let mut gains: Vec<(&Addition, Var)> = Vec::new();
    for addition in additions {
        if gains.iter().all(|(it, _)| it.total != addition.total) {
            gains.push((addition, b.mutable(nothing)));
        }
    }
    b.repeat(runs, |b| {
        let skipped = b.exact(Op::Mul, &[runs.counter, len]);
        let first = b.exact(Op::Add, &[axis.start, skipped]);
        let iteration = |b: &mut Builder<'_>, offset: Var| {
            let mut names = Renaming::default();
            names.set(axis.counter, b.exact(Op::Add, &[first, offset]));
            b.paste(&without, &mut names);
            additions.iter().flat_map(factors).map(|it| names.of(it.value)).collect::<Vec<_>>()
        };
        let arrays = match run {
            Run::Unrolled(len) => in_words(b, len, iteration),
            Run::Stored(len) => in_bytes(b, len, sources.len(), iteration),
        };
        let mut operands =
            arrays.into_iter().zip(sources).map(|(array, source)| Operand { array, source });
        for (Addition { total, products, .. }, wide) in additions.iter().zip(wides) {
            let (_, gain) = gains.iter().find(|(it, _)| it.total == *total).expect("each has one");
            for factors in products {
                let both = [(); 2].map(|()| operands.next().expect("each factor has one"));
                add_product(b, [*gain, wide, by_instruction], factors, both, run);
            }
        }
    });
    b.when(are_bytes, |b| gains.into_iter().for_each(|(it, gain)| add_gain(b, it, gain, run)));
    let skipped = b.exact(Op::Mul, &[whole, len]);
    let start = b.exact(Op::Add, &[axis.start, skipped]);
    b.push(Action::For { axis: Axis { start, ..axis }, body: [body, ties].concat() });
}

fn factors(addition: &Addition) -> impl Iterator<Item = &Factor> {
    addition.products.iter().flatten()
}

fn in_words(
    b: &mut Builder<'_>,
    len: usize,
    iteration: impl Fn(&mut Builder<'_>, Var) -> Vec<Var>,
) -> Vec<Var> {
    let values = Vec::from_iter((0..len).map(|offset| {
        let offset = b.index(offset);
        iteration(b, offset)
    }));
    let each = (0..values[0].len()).map(|factor| {
        let words = values.chunks(4).map(|four| {
            let four =
                b.define(Kind::Unknown, Expr::Array(four.iter().map(|it| it[factor]).collect()));
            b.define(Kind::Wrapping, Expr::Pack(four))
        });
        let words = Expr::Array(words.collect());
        b.define(Kind::Unknown, words)
    });
    each.collect()
}

fn in_bytes(
    b: &mut Builder<'_>,
    len: usize,
    factors: usize,
    iteration: impl Fn(&mut Builder<'_>, Var) -> Vec<Var>,
) -> Vec<Var> {
    let zero = b.constant(Kind::Wrapping, quote!(0u8));
    let zeros = repeated(b, zero, len);
    let (arrays, len) = (Vec::from_iter((0..factors).map(|_| b.mutable(zeros))), b.index(len));
    let axis = b.axis_below(len);
    b.repeat(axis, |b| {
        for (array, value) in arrays.iter().zip(iteration(b, axis.counter)) {
            let byte = b.convert(Op::Cast, syn::parse_quote!(::core::primitive::u8), value);
            b.assign(Place::from(*array).then(Step::Index(axis.counter)), byte);
        }
    });
    arrays
}

fn repeated(b: &mut Builder<'_>, value: Var, len: usize) -> Var {
    let len = Literal::usize_unsuffixed(len);
    b.define(Kind::Unknown, Expr::Repeat { value, len: quote!(#len) })
}

fn add_product(
    b: &mut Builder<'_>,
    [gain, wide, by_instruction]: [Var; 3],
    factors: &[Factor; 2],
    [left, right]: [Operand; 2],
    run: Run,
) {
    let (one, count) = match run {
        Run::Unrolled(len) => (quote!(0x0101_0101u32), len / 4),
        Run::Stored(len) => (quote!(1u8), len),
    };
    let one = b.constant(Kind::Wrapping, one);
    let ones = Operand { array: repeated(b, one, count), source: b.witness() };
    b.same_type(ones.source, one);
    let offsets = factors.map(|factor| {
        let (op, by) = factor.offset?;
        // A constant may be defined inside the loop, and a literal needs its type again.
        let by = b.variables[by].constant.clone().map_or(by, |it| b.constant(Kind::Wrapping, it));
        b.same_type(wide, by);
        let by = b.convert(Op::Cast, syn::parse_quote!(::core::primitive::i32), by);
        b.variables[by].kind = Kind::Wrapping;
        Some(if op == Op::Sub { b.op(Op::WrappingNeg, &[by]) } else { by })
    });
    let both = offsets[0].zip(offsets[1]).map(|(c, d)| b.op(Op::Mul, &[c, d]));
    let once = Some(b.constant(Kind::Wrapping, quote!(1i32)));
    let terms = [
        ([left, right], once),
        ([ones, right], offsets[0]),
        ([ones, left], offsets[1]),
        ([ones; 2], both),
    ];
    for (operands, times) in terms {
        let Some(times) = times else { continue };
        let (sources, arrays) = (operands.map(|it| it.source), operands.map(|it| it.array));
        let (total, in_parts) = (b.read(gain), matches!(run, Run::Stored(_)));
        let sum = b.define(
            Kind::Unknown,
            Expr::Dot { sources, by_instruction, arrays, times, total, in_parts },
        );
        b.assign(gain, sum);
    }
}

fn add_gain(b: &mut Builder<'_>, addition: &Addition, mut gain: Var, run: Run) {
    let Addition { total, dispatch, is_swapped, widens, target, .. } = addition;
    if let Run::Stored(_) = run {
        let (zero, len) = (b.constant(Kind::Wrapping, quote!(0i32)), b.index(PARTS));
        let (parts, axis) = (mem::replace(&mut gain, b.mutable(zero)), b.axis_below(len));
        b.repeat(axis, |b| {
            let operands =
                [b.read(gain), b.read(Place::from(parts).then(Step::Index(axis.counter)))];
            let sum = b.op(Op::Add, &operands);
            b.assign(gain, sum);
        });
    }
    let gain = b.read(gain);
    let gain = b.convert(Op::Cast, target.clone(), gain);
    let gain = if *widens { b.op(Op::Term, &[gain]) } else { gain };
    let operands =
        if *is_swapped { vec![gain, b.read(*total)] } else { vec![b.read(*total), gain] };
    let value = Expr::Op {
        op: Op::Add,
        target: None,
        operands,
        safety: Safety::Unknown,
        dispatch: *dispatch,
    };
    let sum = b.define(b.variables[*total].kind, value);
    b.assign(*total, sum);
}

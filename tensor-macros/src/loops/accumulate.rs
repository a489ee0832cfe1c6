//! The serial loops of a reduction, in which a sum is kept in blocks.

use super::split::{part_of, parts_of};
use crate::ir::{
    Axis, Block, Builder, BuiltIn, Combiner, Elements, Kind, Op, Scan, Var, Variables,
};

/// Two levels of this many terms add 2^34 `f32` ones exactly.
pub const BLOCK: usize = 1 << 10;

/// An axis this short adds straight to the total of the one outside it.
const SHORT_AXIS: i128 = 64;

/// `total = combine(total, value)`.
pub fn combine_into(b: &mut Builder<'_>, combiner: &Combiner, total: Var, value: Var) {
    let so_far = b.read(total);
    let combined = if combiner.built_in == Some(BuiltIn::Sum) {
        b.op(Op::Add, &[so_far, value])
    } else {
        b.call(&combiner.combine, &[so_far, value])
    };
    b.assign(total, combined);
}

/// Loops over `axes`. `step` adds one point to each of the variables that it is given.
pub fn accumulate(
    b: &mut Builder<'_>,
    axes: &[Axis],
    combiner: &Combiner,
    totals: &[Var],
    step: &mut dyn FnMut(&mut Builder<'_>, &[Var]),
) {
    let Some((axis, inner)) = axes.split_first() else {
        return step(b, totals);
    };
    in_blocks(b, *axis, BLOCK, combiner, totals, |b, part, bounds, totals| {
        b.repeat(part, |b| {
            b.extend(bounds);
            accumulate(b, inner, combiner, totals, step);
        });
    });
}

/// Gives `add` each block of a sum's axis, with totals of its own. It also gets the statements
/// that tell the analyses where the counter is. One that cannot drift is one block.
pub fn in_blocks(
    b: &mut Builder<'_>,
    axis: Axis,
    len: usize,
    combiner: &Combiner,
    totals: &[Var],
    add: impl FnOnce(&mut Builder<'_>, Axis, Block, &[Var]),
) {
    let is_short = axis.literal_count(b.variables).is_some_and(|count| count <= SHORT_AXIS);
    if is_short || !drifts(b.variables, combiner) {
        return add(b, axis, Block::new(), totals);
    }
    let len = b.index(len);
    let blocks = parts_of(b, axis, len);
    b.repeat(blocks, |b| {
        let (part, bounds) = part_of(b, axis, blocks.counter, len);
        let partials: Vec<_> = totals.iter().map(|_| b.mutable(combiner.identity)).collect();
        add(b, part, bounds, &partials);
        for (&total, partial) in totals.iter().zip(partials) {
            let partial = b.read(partial);
            combine_into(b, combiner, total, partial);
        }
    });
}

/// Gives `run` a scan to write out, for its last prefix, and gives that of the whole.
///
/// A running sum that may round starts again in each block of `len`, so that it does not drift. Each
/// prefix is the block's base plus its own, and the last of them is the next base, so that a sum of
/// non-negative values never falls.
pub fn scan_in_blocks(
    b: &mut Builder<'_>,
    scan: Scan,
    len: usize,
    run: impl FnOnce(&mut Builder<'_>, Scan) -> Var,
) -> Var {
    let is_short = scan.axis.literal_count(b.variables).is_some_and(|count| count <= SHORT_AXIS);
    if is_short || !is_rounded_sum(b.variables, &scan) {
        return run(b, scan);
    }
    let (identity, initial, len) = (scan.combiner.identity, scan.initial, b.index(len));
    let combine = scan.combiner.combine.clone();
    let add = |b: &mut Builder<'_>, operands: [Var; 2]| b.call(&combine, &operands);
    let (blocks, base) = (parts_of(b, scan.axis, len), b.mutable(identity));
    b.repeat(blocks, |b| {
        let (axis, bounds) = part_of(b, scan.axis, blocks.counter, len);
        let (before, total) = (b.read(base), b.fresh(b.variables[scan.total].kind));
        let whole = b.nested(|b| {
            let own = add(b, [before, total]);
            let prefix = if initial == identity { own } else { add(b, [initial, own]) };
            b.alias(scan.total, prefix);
        });
        let elements = Elements { body: [bounds, scan.elements.body].concat(), ..scan.elements };
        let body = [whole, scan.body].concat();
        let last = run(b, Scan { axis, elements, initial: identity, total, body, ..scan });
        let next = add(b, [before, last]);
        b.assign(base, next);
    });
    let own = b.read(base);
    if initial == identity { own } else { add(b, [initial, own]) }
}

/// Whether it is a sum that may round, and so is kept in blocks.
pub fn drifts(variables: &Variables, combiner: &Combiner) -> bool {
    combiner.built_in == Some(BuiltIn::Sum)
        && matches!(variables[combiner.identity].kind, Kind::Unknown | Kind::Float)
}

/// Whether it adds values that may be floats.
pub fn is_rounded_sum(variables: &Variables, scan: &Scan) -> bool {
    matches!(scan.combiner.sole_operation(), Some((Op::Add, _)))
        && matches!(variables[scan.total].kind, Kind::Unknown | Kind::Float)
}

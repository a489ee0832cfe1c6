//! The serial loops of a reduction, in which a sum is kept in blocks.

use crate::ir::{
    Action, Axis, Block, Builder, BuiltIn, Combiner, Domain, Elements, Expr, Kind, Op, Reduce,
    Scan, Var, Variables, defined_variables,
};

/// Two levels of this many terms add 2^34 `f32` ones exactly.
pub const BLOCK: usize = 1 << 10;

/// An axis this short adds straight to the total of the one outside it.
const SHORT_AXIS: i128 = 64;

pub fn literal_count(variables: &Variables, axis: &Axis) -> Option<i128> {
    Some((variables[axis.end].literal? - variables[axis.start].literal?).max(0))
}

/// A built-in reduction in `body`, with its position and its axes, if these are alike for every value
/// of `lane`, and what precedes it has no effect and so may be repeated.
pub fn leading_reduction<'a>(
    variables: &Variables,
    lane: Var,
    body: &'a Block,
) -> Option<(usize, &'a Reduce, &'a [Axis])> {
    let position = body.iter().position(|it| match &it.action {
        Action::Let { var, value } => variables[*var].mutable || matches!(value, Expr::Call { .. }),
        Action::CheckIndex { .. }
        | Action::Assume { .. }
        | Action::Ascribe { .. }
        | Action::Witness(_)
        | Action::SameType { .. } => false,
        _ => true,
    })?;
    let Action::Reduce(reduce) = &body[position].action else { return None };
    let (Domain::Axes(axes), own) = (&reduce.domain, defined_variables(body)) else { return None };
    let is_shared =
        |var: Var| (!own.contains(&var) && var != lane) || variables[var].literal.is_some();
    let are_shared = axes.iter().all(|axis| is_shared(axis.start) && is_shared(axis.end));
    (reduce.combiner.built_in.is_some() && are_shared).then_some((position, reduce, axes))
}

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
pub fn accumulate<const N: usize>(
    b: &mut Builder<'_>,
    axes: &[Axis],
    combiner: &Combiner,
    totals: [Var; N],
    step: &mut dyn FnMut(&mut Builder<'_>, [Var; N]),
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
/// that tell the analyses where the counter is. Any other reduction is one block.
pub fn in_blocks<const N: usize>(
    b: &mut Builder<'_>,
    axis: Axis,
    len: usize,
    combiner: &Combiner,
    totals: [Var; N],
    add: impl FnOnce(&mut Builder<'_>, Axis, Block, [Var; N]),
) {
    let is_short = literal_count(b.variables, &axis).is_some_and(|count| count <= SHORT_AXIS);
    if is_short || combiner.built_in != Some(BuiltIn::Sum) {
        return add(b, axis, Block::new(), totals);
    }
    let (count, len) = (b.count(axis.start, axis.end), b.index(len));
    let blocks = b.exact(Op::DivCeil, &[count, len]);
    let blocks = b.axis_below(blocks);
    b.repeat(blocks, |b| {
        let (part, bounds) = part_of(b, axis, blocks.counter, len);
        let partials = totals.map(|_| b.mutable(combiner.identity));
        add(b, part, bounds, partials);
        for (total, partial) in totals.into_iter().zip(partials) {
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
    let is_short = literal_count(b.variables, &scan.axis).is_some_and(|count| count <= SHORT_AXIS);
    if is_short || !is_rounded_sum(b.variables, &scan) {
        return run(b, scan);
    }
    let (identity, count, len) =
        (scan.combiner.identity, b.count(scan.axis.start, scan.axis.end), b.index(len));
    let (blocks, base) = (b.exact(Op::DivCeil, &[count, len]), b.mutable(identity));
    let (blocks, initial) = (b.axis_below(blocks), scan.initial);
    b.repeat(blocks, |b| {
        let (axis, bounds) = part_of(b, scan.axis, blocks.counter, len);
        let (before, total) = (b.read(base), b.fresh(b.variables[scan.total].kind));
        let whole = b.nested(|b| {
            let own = b.op(Op::Add, &[before, total]);
            let prefix = if initial == identity { own } else { b.op(Op::Add, &[initial, own]) };
            b.alias(scan.total, prefix);
        });
        let elements = Elements { body: [bounds, scan.elements.body].concat(), ..scan.elements };
        let body = [whole, scan.body].concat();
        let last = run(b, Scan { axis, elements, initial: identity, total, body, ..scan });
        let next = b.op(Op::Add, &[before, last]);
        b.assign(base, next);
    });
    let own = b.read(base);
    if initial == identity { own } else { b.op(Op::Add, &[initial, own]) }
}

/// Whether it adds values that may be floats.
pub fn is_rounded_sum(variables: &Variables, scan: &Scan) -> bool {
    scan.combiner.sole_operation() == Some(Op::Add)
        && matches!(variables[scan.total].kind, Kind::Unknown | Kind::Float)
}

/// The `position`th run of `len` iterations, and the statements that say that it is inside `axis`.
pub fn part_of(b: &mut Builder<'_>, axis: Axis, position: Var, len: Var) -> (Axis, Block) {
    let skipped = b.exact(Op::Mul, &[position, len]);
    let start = b.exact(Op::Add, &[axis.start, skipped]);
    let limit = b.op(Op::SaturatingAdd, &[start, len]);
    let end = b.op(Op::Min, &[limit, axis.end]);
    b.variables[axis.counter].kind = Kind::Usize;
    let bounds = b.nested(|b| {
        b.push(Action::Assume { low: axis.start, gap: 0, high: axis.counter });
        b.push(Action::Assume { low: axis.counter, gap: 1, high: axis.end });
    });
    (Axis { start, end, ..axis }, bounds)
}

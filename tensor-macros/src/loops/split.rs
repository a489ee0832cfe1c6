//! Splits an axis into runs of iterations. That is always legal, since their order stays.

use crate::ir::{Action, Axis, Block, Builder, Kind, Op, Var};

/// A new axis that counts the runs of `len` iterations.
pub fn parts_of(b: &mut Builder<'_>, axis: Axis, len: Var) -> Axis {
    let literals = axis.literal_count(b.variables).zip(b.variables[len].literal);
    let parts = if let Some((count, len)) = literals {
        b.index((count as usize).div_ceil(len as usize))
    } else {
        let count = b.count(axis.start, axis.end);
        b.exact(Op::DivCeil, &[count, len])
    };
    b.axis_below(parts)
}

/// The `position`th run of `len` iterations, and the statements that say that it is inside `axis`.
pub fn part_of(b: &mut Builder<'_>, axis: Axis, position: Var, len: Var) -> (Axis, Block) {
    let skipped = b.exact(Op::Mul, &[position, len]);
    let start = b.exact(Op::Add, &[axis.start, skipped]);
    let limit = b.op(Op::SaturatingAdd, &[start, len]);
    let end = b.op(Op::Min, &[limit, axis.end]);
    b.variables[axis.counter].kind = Kind::Usize;
    (Axis { start, end, ..axis }, b.nested(|b| assume_inside(b, axis.counter, axis)))
}

pub fn assume_inside(b: &mut Builder<'_>, counter: Var, axis: Axis) {
    b.push(Action::Assume { low: axis.start, gap: 0, high: counter });
    b.push(Action::Assume { low: counter, gap: 1, high: axis.end });
}

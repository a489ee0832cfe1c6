//! Makes all the loads of a short `par` come before its stores, so that LLVM may put each in a vector.
//!
//! No iteration reads what another writes. So that is legal if each ends with its store, at an index
//! that it does not compute.

use crate::ir::{
    Action, Axis, Block, Builder, Expr, Kind, Place, Point, Step, Write, defined_variables,
    jumps_out,
};

const LONGEST: i128 = 8;

/// Replaces `body` by what runs all of `axis`, and gives whether it has.
pub fn delay_stores(b: &mut Builder<'_>, axis: Axis, body: &mut Block) -> bool {
    let (
        Some(len @ 2..=LONGEST),
        Some(&Action::Store { memory, ref index, value, how: Write::Plain, .. }),
    ) = (axis.literal_count(b.variables), body.last().map(|it| &it.action))
    else {
        return false;
    };
    let (own, mut index) = (defined_variables(body), index.clone());
    let is_given = index.vars().iter().all(|it| !own.contains(it) && !b.variables[*it].mutable);
    if !is_given
        || body.iter().any(|it| it.action.reaches_part())
        || !b.is_zero(axis.start)
        || jumps_out(body, None)
    {
        return false;
    }
    b.note("DelayedStores");
    body.pop();
    let (each, len) = (std::mem::take(body), len as usize);
    *body = b.nested(|b| {
        let blank = b.define(Kind::Unknown, Expr::Blank);
        let blanks =
            b.define(Kind::Unknown, Expr::Repeat { value: blank, len: quote::quote!(#len) });
        let values = b.mutable(blanks);
        let slot = |at| Place::from(values).then(Step::Index(at));
        b.repeat(axis, |b| {
            b.extend(each);
            b.assign(slot(axis.counter), value);
        });
        let again = b.axis_below(axis.end);
        b.repeat(again, |b| {
            if let Point::Axes(index) = &mut index {
                index
                    .iter_mut()
                    .filter(|it| **it == axis.counter)
                    .for_each(|it| *it = again.counter);
            }
            let value = b.read(slot(again.counter));
            b.push(Action::store(memory, index, value));
        });
    });
    true
}

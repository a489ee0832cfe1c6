//! Finds the views that a launch may lay out again, so that lanes find them dense whatever their strides.
//!
//! A block of such a view can be copied, and the copy can stand for it. That is legal if each access
//! has the same counters of the loop as its leading coordinates, since a block of iterations then
//! reaches only the same block of the view. A transposed tile reads other rows, with no access that shows it.
//!
//! A view can also have two axes swapped, with every index, where nothing but loads and stores reach it.

use crate::ir::{
    Action, Block, Builder, Expr, Kind, Memory, MemoryId, Origin, Point, Relaid, TileOp, Var,
    Write, accesses, any_statement,
};

/// `counters` are those of the axes that threads cut. With `ends_in_lanes`, the last is the last coordinate.
pub fn in_blocks(
    memories: &[Memory],
    body: &Block,
    view: MemoryId,
    counters: &[Var],
    ends_in_lanes: bool,
) -> Option<Relaid> {
    let all: Vec<_> = accesses(body).into_iter().filter(|(memory, ..)| *memory == view).collect();
    let (_, first @ Point::Axes(index), _) = all.first()? else { return None };
    let (last, leading) = index.split_last()?;
    let (columns, rows) = if ends_in_lanes {
        counters.split_last().map(|(it, rest)| (Some(it), rest))?
    } else {
        (None, counters)
    };
    let cuts: Vec<_> =
        leading.iter().map(|at| rows.iter().position(|it| it == at)).collect::<Option<_>>()?;
    let is_alike = |(_, index, how): &(MemoryId, &Point, Option<Write>)| {
        let reaches =
            if ends_in_lanes { index == first } else { index.vars().starts_with(leading) };
        reaches && matches!(how, None | Some(Write::Plain))
    };
    let are_distinct = (1..cuts.len()).all(|axis| !cuts[..axis].contains(&cuts[axis]));
    let is_staged = any_statement(
        body,
        |it| matches!(it, Action::Tiles { op: TileOp::Transpose { window, .. }, .. } if window.source == view),
    );
    (memories[view.0].origin == Origin::Argument
        && !is_staged
        && columns.is_none_or(|it| it == last)
        && are_distinct
        && all.iter().all(is_alike))
    .then(|| Relaid {
        view,
        cuts: Some(cuts),
        is_written: all.iter().any(|(.., how)| how.is_some()),
    })
}

/// Appends a view that is `view` with `axis` and the last one swapped, and makes `body` use that.
/// Gives whether the last axis of `view` has gaps, and the new view.
pub fn swap_axes(
    b: &mut Builder<'_>,
    memories: &mut Vec<Memory>,
    body: &mut Block,
    (view, axis): (MemoryId, usize),
) -> (Var, MemoryId) {
    fn redirect(block: &mut Block, [view, swapped]: [MemoryId; 2], axis: usize) {
        for statement in block {
            if let Action::Let { value: Expr::Load { memory, index, .. }, .. }
            | Action::Store { memory, index, .. } = &mut statement.action
                && *memory == view
            {
                *memory = swapped;
                swap(index, axis);
            }
            statement
                .action
                .blocks_mut()
                .into_iter()
                .for_each(|it| redirect(it, [view, swapped], axis));
        }
    }

    let (swapped, mut memory) = (MemoryId(memories.len()), memories[view.0].clone());
    swap(&mut memory.extents, axis);
    memories.push(memory);
    redirect(body, [view, swapped], axis);
    (b.define(Kind::Unknown, Expr::SwapAxes { view, axis, swapped }), swapped)
}

fn swap(point: &mut Point, axis: usize) {
    if let Point::Axes(axes) = point {
        let last = axes.len() - 1;
        axes.swap(axis, last);
    }
}

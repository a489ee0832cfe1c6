//! Blocks a loop that reads along one axis and writes along another.
//!
//! Each block of the input is first transposed into a tile, so both sides move whole cache lines.

use super::accumulate::{literal_count, part_of};
use super::cost::Nest;
use crate::ir::{
    Action, Axis, Block, Builder, Domain, Expr, Kind, Memory, MemoryId, Op, Origin, Point, TileOp,
    Var, Window, defined_variables, written_memories,
};

/// A block's rows and its columns, which go to lanes. It stays in the second-level cache.
pub const BLOCK: [usize; 2] = [128, 256];

/// The same iterations as blocks, if a load in `body` would otherwise be a gather.
pub fn in_transposed_blocks(
    b: &mut Builder<'_>,
    memories: &mut Vec<Memory>,
    axes: &[Axis],
    body: &Block,
) -> Option<(Domain, Block)> {
    let lane = axes[Nest { axes, blocks: vec![body], ordered: false }.best(b.variables).0?];
    let (position, source, index) = crosswise_load(b, memories, body, lane.counter)?;
    let row = *axes.iter().find(|axis| Some(&axis.counter) == index.last())?;
    let is_short = |axis| literal_count(b.variables, axis).is_some_and(|count| count < 16);
    let uses = |counter| index.iter().filter(|it| **it == counter).count();
    if is_short(&row) || is_short(&lane) || uses(row.counter) != 1 || uses(lane.counter) != 1 {
        return None;
    }
    let sizes = BLOCK.map(|size| b.index(size));
    let blocks = [(row, sizes[0]), (lane, sizes[1])].map(|(axis, size)| {
        let count = b.count(axis.start, axis.end);
        let blocks = b.exact(Op::DivCeil, &[count, size]);
        b.axis_below(blocks)
    });
    let tile = MemoryId(memories.len());
    memories.push(Memory {
        origin: Origin::Tile,
        extents: Point::Axes(sizes.into()),
        ..memories[source.0].clone()
    });
    let blocked = b.nested(|b| {
        let (rows, row_bounds) = part_of(b, row, blocks[0].counter, sizes[0]);
        let (lanes, lane_bounds) = part_of(b, lane, blocks[1].counter, sizes[1]);
        let corner = |at: &Var| {
            [rows, lanes].iter().find(|axis| axis.counter == *at).map_or(*at, |axis| axis.start)
        };
        let (corner, live) = (
            index.iter().map(|at| vec![corner(at)]).collect(),
            [rows, lanes].map(|axis| b.count(axis.start, axis.end)),
        );
        let across = index.iter().position(|at| *at == lane.counter).unwrap_or_default();
        let window = Window { source, corner, axes: vec![index.len() - 1, across] };
        b.push(Action::Scratch { memory: tile, extents: sizes.into(), element: None });
        b.push(Action::Tiles { op: TileOp::Transpose { tile, window, live }, body: Block::new() });
        let mut body = body.clone();
        let within = b.nested(|b| {
            let at = [rows, lanes].map(|axis| b.exact(Op::Sub, &[axis.counter, axis.start]));
            for var in at {
                b.variables[var].kind = Kind::Usize;
            }
            if let Action::Let { value, .. } = &mut body[position].action {
                *value = Expr::Load { memory: tile, index: Point::Axes(at.into()) };
            }
        });
        let body = [row_bounds, lane_bounds, within, body].concat();
        b.push(Action::Par { domain: Domain::Axes(vec![rows, lanes]), body, proved: true });
    });
    let others =
        axes.iter().filter(|axis| axis.counter != row.counter && axis.counter != lane.counter);
    Some((Domain::Axes(others.copied().chain(blocks).collect()), blocked))
}

/// A load that has `lane` on an axis other than its last. Every iteration must reach it, and it must
/// be in bounds and unchanging, since the whole block is read first.
fn crosswise_load(
    b: &Builder<'_>,
    memories: &[Memory],
    body: &Block,
    lane: Var,
) -> Option<(usize, MemoryId, Vec<Var>)> {
    let (own, written) = (defined_variables(body), written_memories(body));
    let always_passes = |action: &Action| match action {
        Action::Let { .. } => !action.may_fault(b.variables, memories),
        other => other.is_remark(),
    };
    let reached =
        body.iter().map(|statement| &statement.action).take_while(|action| always_passes(action));
    reached.enumerate().find_map(|(position, action)| {
        let Action::Let { value: Expr::Load { memory, index: Point::Axes(index) }, .. } = action
        else {
            return None;
        };
        let is_steady = memories[memory.0].origin == Origin::Argument && !written.contains(memory);
        let is_crosswise = index.split_last().is_some_and(|(_, leading)| leading.contains(&lane));
        (is_steady && is_crosswise && !index.iter().any(|at| own.contains(at)))
            .then(|| (position, *memory, index.clone()))
    })
}

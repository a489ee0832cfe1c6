//! Blocks a loop that reads along one axis and writes along another.
//!
//! Each block of such an input is first transposed into a tile, so both sides move whole cache lines.
//! Since the whole block is read first, every iteration must reach the load, and it must be in bounds
//! and unchanging.

use super::slice::slice;
use super::split::{part_of, parts_of};
use crate::analyse::Variability;
use crate::ir::{
    Action, Axis, Block, Builder, Domain, Expr, Memory, Op, Origin, Point, Renaming, TileOp, Var,
    Variables, Window, written_memories,
};

/// A block's rows and its columns, which go to lanes. It stays in the second-level cache.
pub const BLOCK: [usize; 2] = [128, 256];

pub struct Staging {
    /// The axes that give a block's rows and its columns.
    axes: [usize; 2],
    /// What each load defines, and the axis of its view along which the columns run.
    pub loads: Vec<(Var, usize)>,
}

impl Staging {
    /// The loads that go along their last axis with one of `axes`, and along another with the other.
    pub fn find(
        variables: &Variables,
        memories: &[Memory],
        body: &Block,
        axes: [usize; 2],
        [by_row, by_column]: [&Variability; 2],
    ) -> Option<Self> {
        let written = written_memories(body);
        let reached = body.iter().take_while(|it| match &it.action {
            Action::Let { .. } => !it.action.may_fault(variables, memories),
            other => other.is_remark(),
        });
        let loads = reached.enumerate().filter_map(|(position, statement)| {
            let Action::Let { var, value: Expr::Load { memory, index: Point::Axes(index), .. } } =
                &statement.action
            else {
                return None;
            };
            let across = index.iter().position(|at| by_column.step(*at) != Some(0))?;
            let is_crosswise = by_row.last_step(index) == Some(1)
                && by_column.step(index[across]) == Some(1)
                && across + 1 < index.len()
                && !by_column.changes(&index[across + 1..]);
            let is_steady =
                memories[memory.0].origin == Origin::Argument && !written.contains(memory);
            // The corner is computed apart, where no other type could be inferred.
            let is_arithmetic = slice(&body[..position], index).iter().all(|it| match &it.action {
                Action::Let { var, value: Expr::Op { operands, .. } } => operands
                    .iter()
                    .chain([var])
                    .all(|it| variables[*it].kind.is_index() && !variables[*it].mutable),
                other => other.is_remark(),
            });
            (memories[memory.0].is_number && is_crosswise && is_steady && is_arithmetic)
                .then_some((*var, across))
        });
        let loads: Vec<_> = loads.collect();
        (!loads.is_empty()).then_some(Self { axes, loads })
    }

    /// Gives the same iterations as a loop over blocks.
    pub fn apply(
        self,
        b: &mut Builder<'_>,
        memories: &mut Vec<Memory>,
        mut axes: Vec<Axis>,
        mut body: Block,
    ) -> (Vec<Axis>, Block) {
        let (whole, sizes) = (self.axes.map(|it| axes[it]), BLOCK.map(|size| b.index(size)));
        let blocks = [0, 1].map(|side| parts_of(b, whole[side], sizes[side]));
        axes.retain(|axis| whole.iter().all(|it| it.counter != axis.counter));
        axes.extend(blocks);
        let blocked = b.nested(|b| {
            let [(rows, in_rows), (columns, in_columns)] =
                [0, 1].map(|side| part_of(b, whole[side], blocks[side].counter, sizes[side]));
            let live = [rows, columns].map(|axis| b.count(axis.start, axis.end));
            let mut at = Vec::new();
            let within = b.nested(|b| {
                at.extend([rows, columns].map(|it| b.exact(Op::Sub, &[it.counter, it.start])))
            });
            for position in 0..body.len() {
                let Action::Let { var, value: Expr::Load { memory: source, index, .. } } =
                    body[position].action.clone()
                else {
                    continue;
                };
                let Some(&(_, across)) = self.loads.iter().find(|(it, _)| *it == var) else {
                    continue;
                };
                let (index, names) = (index.vars(), &mut Renaming::default());
                [rows, columns].into_iter().for_each(|axis| names.set(axis.counter, axis.start));
                b.paste(&slice(&body[..position], index), names);
                let corner = index.iter().map(|at| vec![names.of(*at)]).collect();
                let window =
                    Window { source, corner, axes: vec![index.len() - 1, across], widens: false };
                let tile = b.tile(memories, sizes);
                b.push(Action::Tiles {
                    op: TileOp::Transpose { tile, window, live },
                    body: Block::new(),
                });
                let value = Expr::load(tile, Point::Axes(at.clone()));
                body[position].action = Action::Let { var, value };
            }
            let body = [in_rows, in_columns, within, body].concat();
            b.push(Action::Par { domain: Domain::Axes(vec![rows, columns]), body, proved: true });
        });
        (axes, blocked)
    }
}

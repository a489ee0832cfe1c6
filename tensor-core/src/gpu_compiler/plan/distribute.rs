//! Lets a whole cube work on the rows of a tile.
//!
//! A loop over a tile's rows has too few points for a cube, and the loops inside it would each run
//! in one unit. Its iterations are independent, so they can all do their first inner loop, then
//! their second, and so on. Each of those is then one loop over rows and columns together.
//!
//! That is legal if nothing that a row changes passes from one piece to the next. Only integer
//! arithmetic is computed again, since a check in an earlier piece must hold for the copy too.

use std::collections::BTreeSet;

use super::compose::{Composer, index};
use super::walk::{self, Effects};
use crate::optimisations::Optimisation;
use crate::program::{Address, Axis, Block, Operand, Statement, Var};

/// More rows than this keep enough of a cube busy as they are.
const MOST_ROWS: u64 = 128;

impl Composer<'_> {
    /// Rewrites the loops that stand beside an `mma`.
    pub fn distribute(&mut self, block: &mut Block, mut is_beside_mma: bool) {
        walk::visit_serial(block, &mut |it| is_beside_mma |= matches!(it, Statement::Mma { .. }));
        let (rewritten, ()) = self.nested(|this| {
            for mut statement in std::mem::take(block) {
                if let Statement::Par { axes, body } = &statement
                    && let Some((axis, rows)) =
                        short_axis(axes).filter(|_| is_beside_mma && can_cut(body))
                {
                    this.cut(axis, rows, body);
                    continue;
                }
                let is_serial = walk::axes(&statement).is_none();
                for inner in walk::blocks_mut(&mut statement) {
                    this.distribute(inner, is_beside_mma && is_serial);
                }
                this.block.push(statement);
            }
        });
        *block = rewritten;
    }

    fn cut(&mut self, axis: &Axis, rows: usize, body: &[Statement]) {
        Optimisation::DistributedRows.note();
        let row = Operand::Var(axis.counter);
        // What each piece starts with, to get the values of earlier pieces back.
        let mut recall = Block::new();
        let mut from_memory = BTreeSet::new();
        let mut rest = body;
        for piece in body.chunk_by(|a, b| inner_loop(a).is_none() && inner_loop(b).is_none()) {
            rest = &rest[piece.len()..];
            if let Some((inner, body)) = inner_loop(&piece[0]) {
                let axes = [std::slice::from_ref(axis), inner].concat();
                self.block.push(Statement::Par { axes, body: [&recall[..], body].concat() });
                continue;
            }
            let (mut body, needed) = ([&recall[..], piece].concat(), Effects::of(rest).reads);
            for statement in piece {
                // Computing an index again, unlike loading it, keeps what is known of its range.
                let is_exact = |var: Var| !self.plan.variables[var.0].is_float();
                if matches!(*statement, Statement::Let { to, .. } if is_exact(to))
                    && walk::reads(statement).all(|var| !from_memory.contains(&var))
                {
                    recall.push(statement.clone());
                    continue;
                }
                for var in walk::outliving(statement) {
                    from_memory.insert(var);
                    if needed.contains(&var) {
                        let array = self.new_array(self.plan.variables[var.0], index(rows));
                        let kept = Address::Array { array, index: row };
                        body.push(Statement::Store { to: kept.clone(), value: Operand::Var(var) });
                        recall.push(Statement::Load { to: var, from: kept });
                    }
                }
            }
            self.block.push(Statement::Par { axes: vec![axis.clone()], body });
        }
    }
}

fn constant(operand: Operand) -> Option<u64> {
    if let Operand::Constant(value) = operand { Some(value.raw) } else { None }
}

/// The only axis and its length, if it counts from zero to a small constant.
fn short_axis(axes: &[Axis]) -> Option<(&Axis, usize)> {
    let [axis] = axes else { return None };
    let rows = constant(axis.end).filter(|&rows| rows <= MOST_ROWS)?;
    (constant(axis.start) == Some(0)).then_some((axis, rows as usize))
}

/// A parallel loop of one size for all rows.
fn inner_loop(statement: &Statement) -> Option<(&[Axis], &[Statement])> {
    let Statement::Par { axes, body } = statement else { return None };
    walk::bounds(axes).all(|bound| constant(bound).is_some()).then_some((axes, body))
}

/// A row's own arrays, and variables that change, cannot pass from one piece to the next.
fn can_cut(body: &[Statement]) -> bool {
    let stays_in_piece = |position: usize| {
        let next_loop = (position..body.len()).find(|&at| inner_loop(&body[at]).is_some());
        let later = Effects::of(&body[next_loop.unwrap_or(body.len())..]);
        let is_unused = |var: &Var| !later.reads.contains(var) && !later.assigns.contains(var);
        match &body[position] {
            Statement::Declare { var, .. } => is_unused(var),
            Statement::DeclareArray { array, .. } => !later.arrays_used.contains(array),
            _ => true,
        }
    };
    body.iter().any(|it| inner_loop(it).is_some()) && (0..body.len()).all(stays_in_piece)
}

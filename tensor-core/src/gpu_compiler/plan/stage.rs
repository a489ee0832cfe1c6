//! One launch of a kernel, as a small program of its own.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::Plan;
use super::compose::Composer;
use super::prune::prune;
use super::simplify::{ADDED, Simplifier};
use super::walk::{self, Effects};
use crate::element::{ElementType, Scalar};
use crate::fault::Problem;
use crate::program::{Axis, Block, Operand, Primitive, Statement, Var};

/// A parallel loop in simplified form, with variables of its own and the plan's views and arrays.
///
/// A `CheckIndex` in it is reached only when it fails.
pub struct Stage {
    /// Unique in the process.
    pub id: usize,
    /// The plan's variables that the host passes. Input `k` is the stage's `Var(k)`.
    pub inputs: Vec<Var>,
    pub variables: Vec<ElementType>,
    /// Their bounds are inputs or constants.
    pub axes: Vec<Axis>,
    pub body: Block,
    pub effects: Effects,
}

impl Stage {
    pub(super) fn new(plan: &mut Plan, axes: Vec<Axis>, mut body: Block) -> Self {
        static NEXT_ID: AtomicUsize = AtomicUsize::new(0);

        Composer { plan, block: Vec::new() }.distribute(&mut body, false);
        guard_checks(plan, &mut body);
        let whole = [Statement::Par { axes, body }];
        let inputs: Vec<Var> = Effects::of(&whole).reads.into_iter().collect();
        let mut simplifier = Simplifier::new(&plan.variables, &plan.views, &whole);
        simplifier.define_all(&inputs);
        let Some(Statement::Par { mut axes, mut body }) = simplifier.scope(&whole, &[]).0.pop()
        else {
            unreachable!("simplifying keeps a parallel loop")
        };
        prune(&mut body, simplifier.types.len(), &[]);
        while merge_inner_loop(&mut axes, &mut body, inputs.len()) {}
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            inputs,
            variables: simplifier.types,
            effects: Effects::of(&body),
            axes,
            body,
        }
    }

    pub fn type_of(&self, operand: Operand) -> ElementType {
        match operand {
            Operand::Var(var) => self.variables[var.0],
            Operand::Constant(value) => value.ty,
        }
    }

    /// The views that it reads or writes.
    pub fn views(&self) -> impl Iterator<Item = usize> {
        self.effects.views_read.union(&self.effects.views_written).copied()
    }
}

/// The value of a stage's operand, if it is a constant or one of `inputs`.
pub fn known(operand: Operand, inputs: &[Scalar]) -> Option<u64> {
    match operand {
        Operand::Var(var) => inputs.get(var.0).map(|input| input.raw),
        Operand::Constant(value) => Some(value.raw),
    }
}

/// Gives each coordinate of each index check a branch, which can be proved away or shared alone.
fn guard_checks(plan: &mut Plan, block: &mut Block) {
    for mut statement in std::mem::take(block) {
        let Statement::CheckIndex { index, extents, site } = &statement else {
            for inner in walk::blocks_mut(&mut statement) {
                guard_checks(plan, inner);
            }
            block.push(statement);
            continue;
        };
        for (&coordinate, &extent) in index.iter().zip(extents) {
            let to = plan.new_variable(ElementType::Bool);
            let inputs = vec![extent, coordinate];
            block.push(Statement::Let { to, op: Primitive::Le, inputs, site: &ADDED });
            // Never reached: it tells the other passes that the branch does not come back.
            let end = Statement::Fail { problem: Problem::Assertion, site };
            let then = vec![statement.clone(), end];
            block.push(Statement::If { condition: Operand::Var(to), then, otherwise: Vec::new() });
        }
    }
}

/// Joins a loop that holds only arithmetic and another loop with that loop, so that a short outer
/// loop still fills the device. The arithmetic then runs for each inner point, or not at all, so it
/// must be unable to fault.
fn merge_inner_loop(axes: &mut Vec<Axis>, body: &mut Block, inputs: usize) -> bool {
    let Some((Statement::Par { axes: inner, .. }, before)) = body.split_last() else {
        return false;
    };
    let is_arithmetic = |it: &_| matches!(it, Statement::Let { op, .. } if !walk::is_checked(*op));
    let known_to_host = walk::bounds(inner).filter_map(walk::variable).all(|var| var.0 < inputs);
    if !known_to_host || !before.iter().all(is_arithmetic) {
        return false;
    }
    if let Some(Statement::Par { axes: inner, body: rest }) = body.pop() {
        axes.extend(inner);
        body.extend(rest);
    }
    true
}

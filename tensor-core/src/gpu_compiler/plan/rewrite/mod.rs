//! Other forms of a stage, for arguments that its own form would serve slowly.
//!
//! Each is a small plan of its own. It takes the stage's inputs and then some `usize`s, and shares
//! the views, the arrays and the slots of the call.

mod divide;
mod privatise;
mod transpose;

pub use divide::is_divisible;
pub use transpose::SIDE as TRANSPOSED_SIDE;

use super::compose::Composer;
use super::{Plan, Stage};
use crate::element::ElementType;
use crate::optimisations::Optimisation;
use crate::program::{Atomic, Operand, Program, Statement, Var};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Rewrite {
    /// Cuts the inner loops of a few long rows into chunks. It takes the most chunks in a row.
    Divide,
    /// Runs the last few points of an axis apart, so that the rest can move as vectors. It takes
    /// the first of those points.
    Peel { axis: usize },
    /// Reads through tiles in shared memory.
    Transpose {
        /// Positions among the stage's axes: the one along which it reads, and then writes.
        axes: [usize; 2],
        /// Positions in the stage's body. They must be in bounds at every point.
        loads: Vec<usize>,
    },
    /// Gathers a view's atomic updates in shared memory. It takes the most cubes, then the shape.
    Privatise { view: usize, op: Atomic },
}

impl Rewrite {
    fn optimisation(&self) -> Optimisation {
        match self {
            Self::Divide => Optimisation::DividedRows,
            Self::Peel { .. } => Optimisation::PeeledAxis,
            Self::Transpose { .. } => Optimisation::SharedTranspose,
            Self::Privatise { .. } => Optimisation::SharedBins,
        }
    }

    /// `extra` is how many `usize`s it takes.
    pub fn apply(&self, plan: &Plan, stage: &Stage, extra: usize) -> Plan {
        self.optimisation().note();
        let (views, variables, arrays) =
            (plan.views.clone(), stage.variables.clone(), plan.arrays.clone());
        let mut draft = Plan { views, variables, arrays, ..Plan::default() };
        let added: Vec<Var> = (0..extra).map(|_| draft.new_variable(ElementType::Usize)).collect();
        let numbers: Vec<Operand> = added.iter().copied().map(Operand::Var).collect();
        let mut composer = Composer { plan: &mut draft, block: Vec::new() };
        match self {
            Self::Divide => composer.divide(stage, numbers[0]),
            &Self::Peel { axis } => {
                let [mut most, mut rest] = [stage.axes.clone(), stage.axes.clone()];
                (most[axis].end, rest[axis].start) = (numbers[0], numbers[0]);
                composer.block.extend(
                    [most, rest].map(|axes| Statement::Par { axes, body: stage.body.clone() }),
                );
            }
            Self::Transpose { axes, loads } => composer.transpose(stage, *axes, loads),
            Self::Privatise { view, op } => {
                composer.privatise(stage, (*view, *op), numbers[0], &numbers[1..])
            }
        }
        let body = composer.block;
        let Plan { views, variables, arrays, .. } = draft;
        let parameters = (0..stage.inputs.len()).map(Var).chain(added).collect();
        let program = Program {
            name: plan.name,
            parameters,
            views,
            variables,
            arrays,
            body,
            results: Vec::new(),
        };
        Plan { slots: plan.slots.clone(), is_rewritten: true, ..Plan::new(&program) }
    }
}

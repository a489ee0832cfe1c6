//! Divides a kernel into steps for the host and stages for the device. A plan depends on neither
//! the device nor the arguments, so each kernel has one.

mod compose;
mod distribute;
pub mod evaluate;
mod partition;
mod prune;
mod rewrite;
mod simplify;
mod split;
mod stage;
pub mod walk;

use std::collections::{BTreeMap, BTreeSet};

pub use compose::index;
pub use rewrite::{Rewrite, TRANSPOSED_SIDE, is_divisible};
pub use simplify::ADDED;
pub use split::{LEAST_CHUNK, MOST_CHUNKS};
pub use stage::{Stage, known};

use self::simplify::Simplifier;
use self::walk::Effects;
use crate::element::ElementType;
use crate::program::{Array, Label, Operand, Program, Statement, Var, View};

/// The 32-bit words that one variable takes among the slots.
pub const SLOT_WORDS: usize = 2;

#[derive(Default)]
pub struct Plan {
    pub name: &'static str,
    pub parameters: Vec<Var>,
    /// Without their extents, which name variables of the program.
    pub views: Vec<View>,
    pub variables: Vec<ElementType>,
    pub arrays: Vec<ElementType>,
    /// A value that stays on the device between launches is an array of one element. All of these
    /// share a buffer, and this gives their positions in it.
    pub slots: BTreeMap<Array, usize>,
    pub stages: Vec<Stage>,
    pub steps: Vec<Step>,
    pub results: Vec<Operand>,
    pub views_read: BTreeSet<usize>,
    pub views_written: BTreeSet<usize>,
    /// The types that the stages cannot do without. `usize` and `isize` often can be narrowed.
    pub device_types: Vec<ElementType>,
    /// Whether it stands in for a stage of another plan.
    pub is_rewritten: bool,
}

/// What the host does. Its operands are all known to it.
pub enum Step {
    /// A statement with no blocks, on scalars alone.
    Scalar(Box<Statement>),
    If {
        condition: Operand,
        then: Vec<Step>,
        otherwise: Vec<Step>,
    },
    Labelled {
        label: Label,
        body: Vec<Step>,
    },
    Loop(Vec<Step>),
    For {
        counter: Var,
        start: Operand,
        end: Operand,
        body: Vec<Step>,
    },
    Allocate {
        array: Array,
        len: Operand,
    },
    /// A position in [`Plan::stages`].
    Launch(usize),
    /// Waits for a value that the device computed.
    Fetch {
        var: Var,
        slot: usize,
    },
}

impl Plan {
    pub fn new(program: &Program) -> Self {
        let mut simplifier = Simplifier::new(&program.variables, &program.views, &program.body);
        let parameters = simplifier.define_all(&program.parameters);
        let (mut body, results) = simplifier.scope(&program.body, &program.results);
        prune::prune(&mut body, simplifier.types.len(), &results);

        let Effects { views_read, views_written, .. } = Effects::of(&body);
        let mut plan = Self {
            name: program.name,
            parameters,
            views: program.views.iter().map(|it| View { extents: Vec::new(), ..*it }).collect(),
            variables: simplifier.types,
            arrays: program.arrays.clone(),
            results,
            views_read,
            views_written,
            ..Self::default()
        };
        partition::partition(&mut plan, &body);
        for &ty in plan.stages.iter().flat_map(|stage| &stage.variables) {
            if !ty.is_index() && !plan.device_types.contains(&ty) {
                plan.device_types.push(ty);
            }
        }
        plan
    }

    fn new_variable(&mut self, ty: ElementType) -> Var {
        self.variables.push(ty);
        Var(self.variables.len() - 1)
    }

    fn new_array(&mut self, ty: ElementType) -> Array {
        self.arrays.push(ty);
        Array(self.arrays.len() - 1)
    }
}

//! Makes the host's loops look for a fault of the device now and then.
//!
//! A launch does not wait, so a loop may start although a check before it has failed. If only that
//! check makes the loop end, the call would otherwise never return.

use super::compose::{Composer, index};
use super::{Plan, Step};
use crate::element::ElementType;
use crate::program::Primitive::{Add, Eq, Rem};
use crate::program::{Operand, Statement, Var};

/// The turns between two waits for the device. Their launches take far longer than a wait.
const PERIOD: usize = 4096;

pub fn poll_in_loops(plan: &mut Plan) {
    if !plan.stages.iter().any(|stage| stage.effects.may_fault) {
        return;
    }
    let (mut steps, mut poll) = (std::mem::take(&mut plan.steps), None);
    for_each_long_loop(&mut steps, &mut |body| {
        let poll = poll.get_or_insert_with(|| Poll::new(plan));
        body.splice(0..0, poll.steps(plan));
    });
    let start = poll.map(|poll| Statement::Declare { var: poll.turns, initial: index(0) });
    plan.steps = start.into_iter().map(scalar).chain(steps).collect();
}

struct Poll {
    /// Of all the loops together.
    turns: Var,
    /// Fetching any slot waits for the device, and ends the call if that has met a fault.
    slot: usize,
}

impl Poll {
    fn new(plan: &mut Plan) -> Self {
        let (array, slot) = (plan.new_array(ElementType::U32), plan.slots.len());
        plan.slots.insert(array, slot);
        Self { turns: plan.new_variable(ElementType::Usize), slot }
    }

    fn steps(&self, plan: &mut Plan) -> Vec<Step> {
        let fetch = Step::Fetch { var: plan.new_variable(ElementType::U32), slot: self.slot };
        let mut composer = Composer { plan, block: Vec::new() };
        let next = composer.compute(Add, Operand::Var(self.turns), index(1));
        let turns = composer.compute(Rem, next, index(PERIOD));
        composer.assign(&[self.turns], &[turns]);
        let condition = composer.test(Eq, &[turns, index(0)]);
        let wait = Step::If { condition, then: vec![fetch], otherwise: Vec::new() };
        composer.block.into_iter().map(scalar).chain([wait]).collect()
    }
}

fn scalar(statement: Statement) -> Step {
    Step::Scalar(Box::new(statement))
}

/// Gives `each` the body of every loop whose count depends on the arguments.
fn for_each_long_loop(steps: &mut [Step], each: &mut impl FnMut(&mut Vec<Step>)) {
    for step in steps {
        match step {
            Step::If { then, otherwise, .. } => {
                for_each_long_loop(then, each);
                for_each_long_loop(otherwise, each);
            }
            Step::Labelled { body, .. }
            | Step::For { start: Operand::Constant(_), end: Operand::Constant(_), body, .. } => {
                for_each_long_loop(body, each);
            }
            Step::Loop(body) | Step::For { body, .. } => {
                for_each_long_loop(body, each);
                each(body);
            }
            Step::Scalar(_) | Step::Allocate { .. } | Step::Launch(_) | Step::Fetch { .. } => {}
        }
    }
}

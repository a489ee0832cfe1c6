//! Finds a limit that a later stage would meet, before an earlier one has written anything.
//!
//! A rehearsal takes the host's steps and lowers each stage for its arguments, but launches and
//! allocates nothing. The call that follows finds those shaders made.

use std::collections::BTreeSet;

use super::host::Call;
use crate::Error;
use crate::gpu_compiler::plan::evaluate::{to_integer, wrapped};
use crate::gpu_compiler::plan::{Plan, Step, walk};
use crate::program::{Label, Operand, Statement, Var};

/// A loop may never end if the device has found a fault, which a rehearsal does not learn.
const MOST_TURNS: u64 = 1 << 16;

/// Whether a stage can come after one that writes a view.
pub fn is_needed(plan: &Plan) -> bool {
    fn follows(plan: &Plan, steps: &[Step], has_written: &mut bool) -> bool {
        steps.iter().any(|step| match step {
            Step::Launch(stage) => {
                let writes = !plan.stages[*stage].effects.views_written.is_empty();
                std::mem::replace(has_written, *has_written || writes)
            }
            Step::Allocate { .. } => *has_written,
            Step::If { then, otherwise, .. } => {
                let mut either = *has_written;
                let found =
                    follows(plan, then, &mut either) || follows(plan, otherwise, has_written);
                *has_written |= either;
                found
            }
            Step::Labelled { body, .. } => follows(plan, body, has_written),
            Step::Loop(body) | Step::For { body, .. } => {
                follows(plan, body, has_written) || follows(plan, body, has_written)
            }
            Step::Scalar(_) | Step::Fetch { .. } => false,
        })
    }
    follows(plan, &plan.steps, &mut false)
}

/// Gives the call's `rehearsed_ticket` at the end. A fault is left for the call itself to meet.
pub fn rehearse(mut call: Call<'_>) -> Result<Option<bool>, Error> {
    call.rehearsed_ticket.get_or_insert(false);
    let mut rehearsal = Rehearsal {
        call,
        unknown: BTreeSet::new(),
        doubts: 0,
        possible_exits: Vec::new(),
        turns: 0,
    };
    rehearsal.steps(&rehearsal.call.plan.steps)?;
    Ok(rehearsal.call.rehearsed_ticket)
}

struct Rehearsal<'a> {
    call: Call<'a>,
    /// What depends on the device. Each is taken to be one, the size that meets the fewest limits.
    unknown: BTreeSet<Var>,
    /// How many of the branches and loops around this step the device steers.
    doubts: usize,
    /// The blocks that the call may have left by now.
    possible_exits: Vec<Label>,
    turns: u64,
}

enum Exit {
    To(Label),
    Fault,
}

impl Rehearsal<'_> {
    fn knows(&self, operand: Operand) -> bool {
        walk::variable(operand).is_none_or(|var| !self.unknown.contains(&var))
    }

    fn forget(&mut self, var: Var) {
        self.unknown.insert(var);
        self.call.values[var.0] = wrapped(self.call.plan.variables[var.0], 1);
    }

    /// Whether the call may not come this way, or not this often.
    fn is_guessing(&self) -> bool {
        self.doubts > 0 || !self.possible_exits.is_empty() || self.turns > MOST_TURNS
    }

    /// Takes steps that the call may skip, and so goes on whatever their exit.
    fn perhaps(&mut self, steps: &[Step]) -> Result<(), Error> {
        self.doubts += 1;
        if let Some(Exit::To(label)) = self.steps(steps)? {
            self.possible_exits.push(label);
        }
        self.doubts -= 1;
        Ok(())
    }

    /// One turn of guessing forgets all that a loop assigns, and so stands for the rest.
    fn repeat(
        &mut self,
        body: &[Step],
        mut next: impl FnMut(&mut Self) -> bool,
    ) -> Result<Option<Exit>, Error> {
        while next(self) {
            self.turns += 1;
            let (is_last, exit) = (self.is_guessing(), self.steps(body)?);
            if is_last || exit.is_some() {
                return Ok(exit);
            }
        }
        Ok(None)
    }

    fn steps(&mut self, steps: &[Step]) -> Result<Option<Exit>, Error> {
        steps.iter().find_map(|step| self.step(step).transpose()).transpose()
    }

    fn step(&mut self, step: &Step) -> Result<Option<Exit>, Error> {
        match *step {
            Step::Scalar(ref statement) => return Ok(self.scalar(statement)),
            Step::If { condition, ref then, ref otherwise } if self.knows(condition) => {
                return self.steps(if self.call.value(condition).raw != 0 {
                    then
                } else {
                    otherwise
                });
            }
            Step::If { ref then, ref otherwise, .. } => {
                self.perhaps(then)?;
                self.perhaps(otherwise)?;
            }
            Step::Labelled { label, ref body } => {
                let exit = self.steps(body)?;
                let may_have_left =
                    self.possible_exits.extract_if(.., |it| *it == label).count() > 0;
                match exit {
                    Some(Exit::To(to)) if to == label => {}
                    Some(Exit::To(to)) if may_have_left => self.possible_exits.push(to),
                    _ if may_have_left => {}
                    _ => return Ok(exit),
                }
            }
            Step::Loop(ref body) => return self.repeat(body, |_| true),
            Step::For { counter, start, end, ref body } if self.knows(start) && self.knows(end) => {
                let (start, end) = (self.call.value(start), self.call.value(end));
                let mut turns = to_integer(start)..to_integer(end);
                return self.repeat(body, |this| {
                    let turn = turns.next();
                    turn.inspect(|&it| this.call.values[counter.0] = wrapped(start.ty, it))
                        .is_some()
                });
            }
            Step::For { counter, ref body, .. } => {
                self.forget(counter);
                self.perhaps(body)?;
            }
            Step::Allocate { array, len } => {
                self.call.scratch_bytes(array, self.call.value(len).raw)?;
            }
            Step::Launch(stage) => self.call.dispatch(stage)?,
            Step::Fetch { var, .. } => self.forget(var),
        }
        Ok(None)
    }

    fn scalar(&mut self, statement: &Statement) -> Option<Exit> {
        let target = match *statement {
            Statement::Break(label) => return Some(Exit::To(label)),
            Statement::Assign { var, .. } if self.is_guessing() => {
                self.forget(var);
                return None;
            }
            Statement::Let { to: var, .. }
            | Statement::Declare { var, .. }
            | Statement::Assign { var, .. } => Some(var),
            _ => None,
        };
        let has_inputs = walk::reads(statement).all(|var| !self.unknown.contains(&var));
        let outcome = has_inputs.then(|| self.call.scalar(statement));
        match (outcome, target) {
            (Some(Err(_)), _) => return Some(Exit::Fault),
            (Some(Ok(())), Some(var)) => _ = self.unknown.remove(&var),
            (_, Some(var)) => self.forget(var),
            (_, None) => {}
        }
        None
    }
}

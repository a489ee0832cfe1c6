//! Finds a limit that a later stage would meet, before an earlier one has written anything.
//!
//! A rehearsal takes the host's steps and lowers each stage for its arguments, but launches and
//! allocates nothing. The call that follows finds those shaders made.

use std::collections::BTreeSet;

use super::host::Call;
use super::plan::evaluate::{to_integer, wrapped};
use super::plan::{Plan, Step, walk};
use crate::Error;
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
    let mut rehearsal = Rehearsal { call, unknown: BTreeSet::new(), is_guessing: false, turns: 0 };
    rehearsal.steps(&rehearsal.call.plan.steps)?;
    Ok(rehearsal.call.rehearsed_ticket)
}

struct Rehearsal<'a> {
    call: Call<'a>,
    /// What depends on the device. Each is taken to be one, the size that meets the fewest limits.
    unknown: BTreeSet<Var>,
    /// Whether the way here is unknown too. From then on no exit is taken, and loops run once.
    is_guessing: bool,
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

    /// Counts a turn of a loop, and gives whether it is to be the last.
    fn has_seen_enough(&mut self) -> bool {
        self.turns += 1;
        self.is_guessing |= self.turns > MOST_TURNS;
        self.is_guessing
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
                self.is_guessing = true;
                self.steps(then)?;
                self.steps(otherwise)?;
            }
            Step::Labelled { label, ref body } => {
                return Ok(self
                    .steps(body)?
                    .filter(|it| !matches!(it, Exit::To(to) if *to == label)));
            }
            Step::Loop(ref body) => loop {
                let exit = self.steps(body)?;
                if exit.is_some() || self.has_seen_enough() {
                    return Ok(exit);
                }
            },
            Step::For { counter, start, end, ref body } if self.knows(start) && self.knows(end) => {
                let (start, end) = (self.call.value(start), self.call.value(end));
                for turn in to_integer(start)..to_integer(end) {
                    self.call.values[counter.0] = wrapped(start.ty, turn);
                    let exit = self.steps(body)?;
                    if exit.is_some() || self.has_seen_enough() {
                        return Ok(exit);
                    }
                }
            }
            Step::For { counter, ref body, .. } => {
                self.is_guessing = true;
                self.forget(counter);
                self.steps(body)?;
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
            Statement::Break(label) => return (!self.is_guessing).then_some(Exit::To(label)),
            Statement::Assign { var, .. } if self.is_guessing => {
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
            (Some(Err(_)), _) if !self.is_guessing => return Some(Exit::Fault),
            (Some(Ok(())), Some(var)) => _ = self.unknown.remove(&var),
            (_, Some(var)) => self.forget(var),
            (_, None) => {}
        }
        None
    }
}

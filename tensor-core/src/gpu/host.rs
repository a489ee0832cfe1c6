//! Runs the host's share of a kernel, which launches the rest.

use std::any::TypeId;
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock, Mutex};

use super::buffer::Kind;
use super::device::Context;
use super::faults::{Taint, Ticket};
use super::{Binding, Gpu, rehearsal};
use crate::element::{ElementType, Scalar};
use crate::fault::{Cause, Fault, Problem};
use crate::gpu_compiler::plan::evaluate::{evaluate_on, to_integer, wrapped};
use crate::gpu_compiler::plan::{Plan, SLOT_WORDS, Step};
use crate::gpu_compiler::shader::stored_type;
use crate::gpu_driver::interface::{Allocation, not_in_capture};
use crate::gpu_driver::sync::lock;
use crate::program::{Array, Label, Operand, Program, Statement};
use crate::{Error, ErrorKind};

/// Their launches take far longer than a wait.
const TURNS_BETWEEN_WAITS: u64 = 4096;
/// A capture cannot wait, so this is what ends its loop.
const MOST_CAPTURED_TURNS: u64 = 1 << 20;

/// Names a program.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    Kernel(TypeId),
    Transfer { ty: ElementType, rank: usize, copies: bool },
    LongLoop,
}

/// `record` is called the first time that `key` is seen.
pub fn plan(key: Key, record: &dyn Fn() -> Program) -> Arc<Plan> {
    static PLANS: LazyLock<Mutex<HashMap<Key, Arc<Plan>>>> = LazyLock::new(Mutex::default);
    let known = lock(&PLANS).get(&key).cloned();
    known.unwrap_or_else(|| {
        let plan = Arc::new(Plan::new(&record()));
        lock(&PLANS).entry(key).or_insert(plan).clone()
    })
}

pub fn run(
    gpu: Gpu,
    key: Key,
    record: &dyn Fn() -> Program,
    scalars: &[Scalar],
    views: &[Binding<'_>],
) -> Result<Vec<Scalar>, Error> {
    call(gpu, &plan(key, record), scalars, views)
}

/// Runs a plan and gives its results.
pub fn call(
    gpu: Gpu,
    plan: &Plan,
    scalars: &[Scalar],
    views: &[Binding<'_>],
) -> Result<Vec<Scalar>, Error> {
    start(gpu, plan, scalars, views)?.finish(gpu.context()?)
}

/// A call whose steps on the host are over.
pub struct Started {
    pub outcome: Result<Vec<Scalar>, Error>,
    pub taint: Taint,
    /// Whether a stage that writes a view was launched.
    pub has_written: bool,
    writes_foreign_memory: bool,
}

impl Started {
    pub fn finish(mut self, context: &Context) -> Result<Vec<Scalar>, Error> {
        match &self.outcome {
            // Its owner will not ask, and `sync` does not repeat a fault that was once returned.
            Ok(results) if results.is_empty() && self.writes_foreign_memory => {
                self.taint.check_known()?
            }
            Ok(results) if results.is_empty() => {}
            Err(_) if context.driver.is_capturing() => {}
            // A fault of the host's comes second to one that the device met on the way there.
            Err(_) => self.taint.check(context)?,
            Ok(_) => self.taint.check(context).and_then(|()| context.log.check_strays(context))?,
        }
        self.outcome
    }
}

pub fn start(
    gpu: Gpu,
    plan: &Plan,
    scalars: &[Scalar],
    views: &[Binding<'_>],
) -> Result<Started, Error> {
    let context = gpu.context()?;
    if let Some(ty) = plan.device_types.iter().find(|&&ty| !context.capabilities.supports(ty)) {
        let message = format!("kernel `{}` uses `{ty}`, which {gpu} does not support", plan.name);
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    if (!plan.results.is_empty() || fetches(&plan.steps)) && context.driver.is_capturing() {
        let action = format_args!("take a value of kernel `{}` from the device", plan.name);
        return Err(not_in_capture(action));
    }
    let new = || Call {
        gpu,
        context,
        plan,
        views,
        values: initial_values(plan, scalars),
        arrays: BTreeMap::new(),
        slots: None,
        fetched: Vec::new(),
        ticket: None,
        parity: false,
        turns: 0,
        has_written: false,
        rehearsed_ticket: None,
    };
    if rehearsal::is_needed(plan)
        && let Err(refusal) = rehearsal::rehearse(new())
    {
        return Ok(Started {
            outcome: Err(refusal),
            taint: Taint::default(),
            has_written: false,
            writes_foreign_memory: false,
        });
    }
    let mut call = new();
    if !plan.slots.is_empty() {
        call.slots = Some(context.allocate(ElementType::U32, plan.slots.len() * SLOT_WORDS)?);
    }
    let mut outcome = call.steps(&plan.steps).map(drop);
    if let Some(Ticket::Captured(record)) = &call.ticket {
        outcome = outcome.and(context.replays.collect(context, record));
    }
    let taint = call.taint();
    let written = || plan.views_written.iter().map(|&view| views[view]);
    written().for_each(|view| view.spoil(taint.clone()));
    Ok(Started {
        outcome: outcome.map(|()| plan.results.iter().map(|&result| call.value(result)).collect()),
        taint,
        has_written: call.has_written,
        writes_foreign_memory: written().any(|view| view.buffer.kind != Kind::Owned),
    })
}

/// Whether the host may wait for a value of the device's.
fn fetches(steps: &[Step]) -> bool {
    steps.iter().any(|step| match step {
        Step::Fetch { .. } => true,
        Step::If { then, otherwise, .. } => fetches(then) || fetches(otherwise),
        Step::Labelled { body, .. } | Step::Loop(body) | Step::For { body, .. } => fetches(body),
        Step::Scalar(_) | Step::Allocate { .. } | Step::Launch(_) => false,
    })
}

fn initial_values(plan: &Plan, scalars: &[Scalar]) -> Vec<Scalar> {
    let mut values = vec![Scalar::new(false); plan.variables.len()];
    plan.parameters.iter().zip(scalars).for_each(|(var, &value)| values[var.0] = value);
    values
}

/// One call of a kernel.
pub struct Call<'a> {
    pub gpu: Gpu,
    pub context: &'a Context,
    pub plan: &'a Plan,
    pub views: &'a [Binding<'a>],
    /// Of the variables that the host knows.
    pub values: Vec<Scalar>,
    pub arrays: BTreeMap<Array, Allocation>,
    pub slots: Option<Allocation>,
    /// The slots as they were last read. Empty if a launch has come since.
    fetched: Vec<u64>,
    /// Taken by the first launch that may fault.
    pub ticket: Option<Ticket>,
    /// Of the number of launches so far.
    pub parity: bool,
    /// Of all the host's loops together.
    turns: u64,
    pub has_written: bool,
    /// Only in a rehearsal: whether the call would hold a ticket by now.
    pub rehearsed_ticket: Option<bool>,
}

impl Call<'_> {
    pub fn value(&self, operand: Operand) -> Scalar {
        match operand {
            Operand::Var(var) => self.values[var.0],
            Operand::Constant(value) => value,
        }
    }

    /// Runs a plan that stands in for one stage.
    pub fn run_in_place(&mut self, plan: &Plan, scalars: &[Scalar]) -> Result<(), Error> {
        let mut inner = Call {
            plan,
            values: initial_values(plan, scalars),
            arrays: std::mem::take(&mut self.arrays),
            slots: self.slots.take(),
            fetched: Vec::new(),
            ticket: self.ticket.take(),
            ..*self
        };
        if inner.rehearsed_ticket.is_some() {
            return rehearsal::rehearse(inner).map(|it| self.rehearsed_ticket = it);
        }
        let outcome = inner.steps(&plan.steps);
        Call {
            arrays: self.arrays,
            slots: self.slots,
            ticket: self.ticket,
            parity: self.parity,
            has_written: self.has_written,
            ..
        } = inner;
        outcome.map(drop)
    }

    /// Of all that the call has computed so far.
    fn taint(&self) -> Taint {
        let mut taint = Taint::default();
        for &view in &self.plan.views_read {
            taint.merge(self.views[view].taint());
        }
        self.ticket.iter().for_each(|ticket| taint.merge(ticket.taint()));
        taint
    }

    /// Gives the label that a `Break` is on its way to.
    fn steps(&mut self, steps: &[Step]) -> Result<Option<Label>, Error> {
        for step in steps {
            if let Some(label) = self.step(step)? {
                return Ok(Some(label));
            }
        }
        Ok(None)
    }

    fn step(&mut self, step: &Step) -> Result<Option<Label>, Error> {
        match step {
            Step::Scalar(statement) => {
                if let Statement::Break(label) = **statement {
                    return Ok(Some(label));
                }
                self.scalar(statement).map_err(|fault| fault.into_error(self.plan.name))?;
            }
            Step::If { condition, then, otherwise } => {
                return self.steps(if self.value(*condition).raw != 0 { then } else { otherwise });
            }
            Step::Labelled { label, body } => {
                return Ok(self.steps(body)?.filter(|it| it != label));
            }
            Step::Loop(body) => loop {
                self.turn()?;
                if let Some(label) = self.steps(body)? {
                    return Ok(Some(label));
                }
            },
            Step::For { counter, start, end, body } => {
                let (start, end) = (self.value(*start), self.value(*end));
                for turn in to_integer(start)..to_integer(end) {
                    self.turn()?;
                    self.values[counter.0] = wrapped(start.ty, turn);
                    if let Some(label) = self.steps(body)? {
                        return Ok(Some(label));
                    }
                }
            }
            Step::Allocate { array, len } => {
                let allocation = self.scratch(*array, self.value(*len).raw)?;
                self.arrays.insert(*array, allocation);
            }
            Step::Launch(stage) => {
                self.fetched.clear();
                self.dispatch(*stage)?;
            }
            Step::Fetch { var, slot } => {
                let bits = self.fetch(*slot)?;
                self.values[var.0] = wrapped(self.plan.variables[var.0], bits.into());
            }
        }
        Ok(None)
    }

    /// A loop may start although a check before it has failed. If only that check makes it end, the
    /// call would never return, so it looks for a fault now and then.
    fn turn(&mut self) -> Result<(), Error> {
        self.turns += 1;
        match &self.ticket {
            Some(Ticket::Captured(_)) if self.turns > MOST_CAPTURED_TURNS => {
                let what =
                    format!("may fault, and loops over {MOST_CAPTURED_TURNS} times in one graph");
                Err(self.over_limit(what))
            }
            Some(ticket @ Ticket::Logged { .. })
                if self.turns.is_multiple_of(TURNS_BETWEEN_WAITS) =>
            {
                ticket.taint().check(self.context)
            }
            _ => Ok(()),
        }
    }

    pub fn scalar(&mut self, statement: &Statement) -> Result<(), Fault> {
        match statement {
            Statement::Let { to, op, inputs, site } => {
                let values = [0, 1, 2].map(|at| self.value(inputs[at.min(inputs.len() - 1)]));
                let (fuses, ty) = (self.context.capabilities.fuses, self.plan.variables[to.0]);
                let result = evaluate_on(fuses, *op, ty, &values[..inputs.len()]);
                let overflow = Fault { site, cause: Cause::Problem(Problem::Overflow) };
                self.values[to.0] = result.ok_or(overflow)?;
            }
            Statement::Declare { var, initial: value } | Statement::Assign { var, value } => {
                self.values[var.0] = self.value(*value);
            }
            Statement::CheckIndex { index, extents, site } => {
                let number = |operand: &Operand| self.value(*operand).get::<usize>();
                if index.iter().zip(extents).any(|(at, extent)| number(at) >= number(extent)) {
                    let [index, shape] = [index, extents].map(|it| it.iter().map(number).collect());
                    return Err(Fault { site, cause: Cause::OutOfBounds { index, shape } });
                }
            }
            Statement::Fail { problem, site } => {
                return Err(Fault { site, cause: Cause::Problem(*problem) });
            }
            _ => unreachable!("the host is given no {statement:?}"),
        }
        Ok(())
    }

    fn fetch(&mut self, slot: usize) -> Result<u64, Error> {
        if let Some(slots) = self.slots.as_ref().filter(|_| self.fetched.is_empty()) {
            self.taint().check(self.context)?;
            let bytes = 0..self.plan.slots.len() * SLOT_WORDS * 4;
            self.context.driver.read(slots, bytes, &mut |bytes| {
                self.fetched.extend(bytes.as_chunks().0.iter().map(|&it| u64::from_le_bytes(it)));
            })?;
        }
        Ok(self.fetched[slot])
    }

    /// Room for `len` elements of an array.
    pub fn scratch(&self, array: Array, len: u64) -> Result<Allocation, Error> {
        let allocation = self.context.driver.allocate(self.scratch_bytes(array, len)?);
        allocation.map_err(|error| self.blame(&error))
    }

    /// Shaders index an array with 32 bits.
    pub fn scratch_bytes(&self, array: Array, len: u64) -> Result<usize, Error> {
        if len > u32::MAX.into() {
            return Err(self
                .over_limit(format!("needs an array of {len} elements, over the limit of 2^32")));
        }
        let bytes = self.context.size_for(stored_type(self.plan.arrays[array.0]), len as usize);
        bytes.map_err(|error| self.blame(&error))
    }

    fn blame(&self, error: &Error) -> Error {
        Error::new(error.kind(), format!("kernel `{}`: {error}", self.plan.name))
    }
}

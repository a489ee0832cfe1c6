//! Decides which top-level statements the host runs, and groups the rest into stages.
//!
//! The host runs whatever depends only on the parameters, and all control flow around parallel
//! constructs. Neighbouring statements that need the device become one stage of one iteration.
//!
//! The host so runs ahead of the device's checks, on values that they might refuse. That is legal
//! for arithmetic that cannot fail. Before the host does anything that can fail or take long, those
//! checks are launched, so that their fault comes first and the host's loops can see it.

use std::collections::{BTreeMap, BTreeSet};

use super::compose::index;
use super::simplify::ADDED;
use super::split::{self, Piece};
use super::walk::{self, Effects};
use super::{Plan, Stage, Step};
use crate::element::ElementType;
use crate::program::{Address, Array, Axis, Block, Label, Operand, Primitive, Statement, Var};

/// Fills in the steps, the stages and the slots of `plan`.
pub fn partition(plan: &mut Plan, body: &[Statement]) {
    let (variables, arrays) = (plan.variables.len(), plan.arrays.len());
    let mut pinned = BTreeSet::new();
    loop {
        let mut planner = Planner {
            plan,
            on_device: pinned.clone(),
            newly_pinned: Vec::new(),
            slots: BTreeMap::new(),
            drafts: Vec::new(),
            level: Level::default(),
            next_label: usize::MAX,
        };
        let results = planner.plan.results.clone();
        let steps = planner.block(body, &results);
        if planner.newly_pinned.is_empty() {
            return planner.finish(steps);
        }
        // A variable that the device assigns anywhere lives there from its declaration.
        pinned.extend(planner.newly_pinned);
        plan.variables.truncate(variables);
        plan.arrays.truncate(arrays);
        plan.slots.clear();
    }
}

/// A stage that does not yet know which of its values later ones need.
struct Draft {
    axes: Vec<Axis>,
    body: Block,
    /// The variables from outside that live on the device.
    imports: Vec<Var>,
}

/// The state of one top-level block.
#[derive(Default)]
struct Level {
    steps: Vec<Step>,
    /// Device statements that wait to be launched together.
    pending: Block,
    fetched: Vec<Var>,
}

struct Planner<'a> {
    plan: &'a mut Plan,
    on_device: BTreeSet<Var>,
    newly_pinned: Vec<Var>,
    slots: BTreeMap<Var, Array>,
    drafts: Vec<Draft>,
    level: Level,
    /// Counts down, away from the labels of the program.
    next_label: usize,
}

impl Planner<'_> {
    fn block(&mut self, block: &[Statement], needed_at_end: &[Operand]) -> Vec<Step> {
        let outer = std::mem::take(&mut self.level);
        block.iter().for_each(|statement| self.statement(statement));
        self.fetch(needed_at_end.iter().copied());
        self.flush();
        let level = std::mem::replace(&mut self.level, outer);
        self.on_device.extend(level.fetched);
        level.steps
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Par { axes, body } => {
                self.fetch(walk::bounds(axes));
                self.flush();
                self.launch(axes.clone(), body.clone());
            }
            Statement::Reduce { .. } | Statement::Scan { .. } if split::is_small(statement) => {
                self.defer(statement.clone());
            }
            Statement::Reduce { .. } | Statement::Scan { .. } => {
                self.fetch(walk::bounds(walk::axes(statement).unwrap_or_default()));
                for piece in split::split(self.plan, statement) {
                    match piece {
                        Piece::Ordinary(statement) => self.statement(&statement),
                        Piece::OneCube(statement) => self.defer(statement),
                    }
                }
            }
            Statement::DeclareArray { array, len, .. } => {
                self.fetch([*len]);
                if walk::variable(*len).is_some() {
                    self.flush_checks();
                }
                self.level.steps.push(Step::Allocate { array: *array, len: *len });
            }
            _ => self.serial(statement),
        }
    }

    fn serial(&mut self, statement: &Statement) {
        let effects = Effects::of_one(statement);
        let declared = walk::definitions(statement);
        let mut used = effects.reads.iter().chain(&effects.assigns).chain(&declared);
        // A check stays in order with the device statements before it.
        let is_check = matches!(statement, Statement::CheckIndex { .. })
            || walk::guard_condition(statement).is_some();
        let needs_device = effects.touches_memory()
            || used.any(|var| self.on_device.contains(var))
            || (is_check && !self.level.pending.is_empty());
        let leaves = !effects.breaks.is_empty();
        let is_loop = matches!(statement, Statement::Loop(_) | Statement::For { .. });

        if needs_device && !effects.parallel && !leaves {
            return self.defer(statement.clone());
        }
        if needs_device && !effects.parallel && is_loop {
            return self.defer_loop_that_leaves(statement, &effects.breaks);
        }
        let overwrites_input = !effects.assigns.is_empty()
            && !Effects::of(&self.level.pending).reads.is_disjoint(&effects.assigns);
        self.fetch(walk::reads(statement).map(Operand::Var));
        if needs_device || effects.parallel || leaves || overwrites_input {
            self.flush();
        } else if effects.may_fault || effects.loops {
            self.flush_checks();
        }
        let step = match statement {
            Statement::If { condition, then, otherwise } => Step::If {
                condition: *condition,
                then: self.block(then, &[]),
                otherwise: self.block(otherwise, &[]),
            },
            Statement::Labelled { label, body } => {
                Step::Labelled { label: *label, body: self.block(body, &[]) }
            }
            Statement::Loop(body) => Step::Loop(self.block(body, &[])),
            &Statement::For { counter, start, end, ref body } => {
                Step::For { counter, start, end, body: self.block(body, &[]) }
            }
            _ => Step::Scalar(Box::new(statement.clone())),
        };
        self.level.steps.push(step);
    }

    /// The loop runs in one launch and says which way it left, and the host follows.
    fn defer_loop_that_leaves(&mut self, statement: &Statement, targets: &BTreeSet<Label>) {
        let label = Label(self.next_label);
        self.next_label -= 1;
        let way = self.plan.new_variable(ElementType::Usize);
        let mut body = vec![statement.clone()];
        redirect(&mut body, targets, label, way);
        self.defer(Statement::Declare { var: way, initial: index(targets.len()) });
        self.defer(Statement::Labelled { label, body });

        let taken = self.plan.new_variable(ElementType::Usize);
        let inputs = vec![Operand::Var(way)];
        self.defer(Statement::Let { to: taken, op: Primitive::Copy, inputs, site: &ADDED });
        self.fetch([Operand::Var(taken)]);
        for (position, &target) in targets.iter().enumerate() {
            let to = self.plan.new_variable(ElementType::Bool);
            let inputs = vec![Operand::Var(taken), index(position)];
            self.statement(&Statement::Let { to, op: Primitive::Eq, inputs, site: &ADDED });
            let (condition, then) = (Operand::Var(to), vec![Statement::Break(target)]);
            self.statement(&Statement::If { condition, then, otherwise: Vec::new() });
        }
    }

    fn defer(&mut self, statement: Statement) {
        let effects = Effects::of_one(&statement);
        // A serial loop is quicker on one unit than on a cube that moves in step.
        if effects.loops && !effects.parallel && Effects::of(&self.level.pending).parallel {
            self.flush();
        }
        for var in effects.assigns {
            if self.on_device.insert(var) {
                self.newly_pinned.push(var);
            }
        }
        self.on_device.extend(walk::outliving(&statement));
        self.level.pending.push(statement);
    }

    fn flush(&mut self) {
        let pending = std::mem::take(&mut self.level.pending);
        if !pending.is_empty() {
            self.launch(Vec::new(), pending);
        }
    }

    fn flush_checks(&mut self) {
        if Effects::of(&self.level.pending).may_fault {
            self.flush();
        }
    }

    fn launch(&mut self, axes: Vec<Axis>, body: Block) {
        let effects = Effects::of(&body);
        let imports: Vec<Var> = (effects.reads.union(&effects.assigns))
            .copied()
            .filter(|var| self.on_device.contains(var))
            .collect();
        for &var in &imports {
            self.slot(var);
        }
        self.level.steps.push(Step::Launch(self.drafts.len()));
        self.drafts.push(Draft { axes, body, imports });
    }

    /// Makes operands known to the host for the rest of the block.
    fn fetch(&mut self, operands: impl IntoIterator<Item = Operand>) {
        for var in operands.into_iter().filter_map(walk::variable) {
            if self.on_device.contains(&var) {
                self.flush();
                let slot = self.slot(var);
                self.level.steps.push(Step::Fetch { var, slot });
                self.on_device.remove(&var);
                self.level.fetched.push(var);
            }
        }
    }

    fn slot(&mut self, var: Var) -> usize {
        let plan = &mut *self.plan;
        let array = *self.slots.entry(var).or_insert_with(|| plan.new_array(plan.variables[var.0]));
        let next = plan.slots.len();
        *plan.slots.entry(array).or_insert(next)
    }

    fn finish(mut self, steps: Vec<Step>) {
        self.plan.steps = steps;
        for Draft { axes, body, imports } in std::mem::take(&mut self.drafts) {
            let slot = |var: &Var| Address::Array { array: self.slots[var], index: index(0) };
            let mut exports = Effects::of(&body).assigns;
            exports.extend(body.iter().flat_map(walk::outliving));
            exports.retain(|var| self.slots.contains_key(var));

            let mut whole = Vec::new();
            for var in &imports {
                let to = self.plan.new_variable(self.plan.variables[var.0]);
                whole.push(Statement::Load { to, from: slot(var) });
                whole.push(Statement::Declare { var: *var, initial: Operand::Var(to) });
            }
            whole.extend(body);
            for var in &exports {
                whole.push(Statement::Store { to: slot(var), value: Operand::Var(*var) });
            }
            let stage = Stage::new(self.plan, axes, whole);
            self.plan.stages.push(stage);
        }
    }
}

/// Turns each break to one of `targets` into a break to `label` that leaves its position in `way`.
fn redirect(block: &mut Block, targets: &BTreeSet<Label>, label: Label, way: Var) {
    for mut statement in std::mem::take(block) {
        if let Statement::Break(target) = &mut statement
            && let Some(position) = targets.iter().position(|other| other == target)
        {
            block.push(Statement::Assign { var: way, value: index(position) });
            *target = label;
        }
        for inner in walk::blocks_mut(&mut statement) {
            redirect(inner, targets, label, way);
        }
        block.push(statement);
    }
}

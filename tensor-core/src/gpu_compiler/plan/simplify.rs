//! Constant folding and the reuse of values.
//!
//! Afterwards the variables are numbered afresh and each has one definition. A variable that is
//! assigned is read only by a `Copy`, so every other operand has one value throughout its scope.
//!
//! A value is reused only where its definition is sure to have run, and a load only if nothing can
//! write its view.

use std::collections::{BTreeSet, HashMap};

use super::compose::index;
use super::evaluate::{fold, unchanged_input};
use super::walk::{Effects, diverges, visit};
use crate::element::{ElementType, Scalar};
use crate::fault::Site;
use crate::program::{
    Address, Axis, Block, Combiner, Elements, Operand, Primitive, Statement, Var, View,
};

/// The site of the operations that the planner adds.
pub static ADDED: Site = Site { file: "its iteration space", line: 0, subject: "" };

#[derive(Clone, PartialEq, Eq, Hash)]
enum Question {
    Result(Primitive, ElementType, Vec<Operand>),
    Element(Address),
    /// What an assigned variable holds now.
    Current(Var),
    /// A condition that a branch has decided.
    Decided(Var),
}

pub struct Simplifier<'a> {
    old_types: &'a [ElementType],
    views: &'a [View],
    assigned: BTreeSet<Var>,
    renamed: HashMap<Var, Operand>,
    known: HashMap<Question, Operand>,
    /// What to put back in `known` as scopes end.
    undo: Vec<(Question, Option<Operand>)>,
    output: Block,
    /// The type of each new variable.
    pub types: Vec<ElementType>,
}

impl<'a> Simplifier<'a> {
    pub fn new(old_types: &'a [ElementType], views: &'a [View], body: &[Statement]) -> Self {
        let mut assigned = BTreeSet::new();
        visit(body, &mut |statement| {
            if let Statement::Assign { var, .. } = statement {
                assigned.insert(*var);
            }
        });
        Self {
            old_types,
            views,
            assigned,
            renamed: HashMap::new(),
            known: HashMap::new(),
            undo: Vec::new(),
            output: Vec::new(),
            types: Vec::new(),
        }
    }

    /// Gives an old variable its new name.
    pub fn define(&mut self, old: Var) -> Var {
        let new = self.fresh(self.old_types[old.0]);
        self.renamed.insert(old, Operand::Var(new));
        new
    }

    pub fn define_all(&mut self, old: &[Var]) -> Vec<Var> {
        old.iter().map(|&var| self.define(var)).collect()
    }

    /// Simplifies a block, and the operands that are read at its end.
    pub fn scope(&mut self, block: &[Statement], last: &[Operand]) -> (Block, Vec<Operand>) {
        self.assuming(None, block, last)
    }

    fn assuming(
        &mut self,
        decided: Option<(Var, bool)>,
        block: &[Statement],
        last: &[Operand],
    ) -> (Block, Vec<Operand>) {
        let (outer, mark) = (std::mem::take(&mut self.output), self.undo.len());
        if let Some((condition, holds)) = decided {
            self.decide(condition, holds);
        }
        block.iter().for_each(|statement| self.statement(statement));
        let last = self.operands(last);
        for (question, answer) in self.undo.split_off(mark).into_iter().rev() {
            self.set(question, answer);
        }
        (std::mem::replace(&mut self.output, outer), last)
    }

    fn fresh(&mut self, ty: ElementType) -> Var {
        self.types.push(ty);
        Var(self.types.len() - 1)
    }

    fn set(&mut self, question: Question, answer: Option<Operand>) -> Option<Operand> {
        match answer {
            Some(answer) => self.known.insert(question, answer),
            None => self.known.remove(&question),
        }
    }

    fn learn(&mut self, question: Question, answer: Option<Operand>) {
        let before = self.set(question.clone(), answer);
        self.undo.push((question, before));
    }

    fn decide(&mut self, condition: Var, holds: bool) {
        self.learn(Question::Decided(condition), Some(Operand::Constant(Scalar::new(holds))));
    }

    fn forget_assigned_in(&mut self, statement: &Statement) {
        for var in Effects::of_one(statement).assigns {
            self.learn(Question::Current(var), None);
        }
    }

    fn type_of(&self, operand: Operand) -> ElementType {
        match operand {
            Operand::Var(var) => self.types[var.0],
            Operand::Constant(value) => value.ty,
        }
    }

    fn operand(&mut self, old: Operand) -> Operand {
        let Operand::Var(old) = old else { return old };
        let new = if self.assigned.contains(&old) { self.current(old) } else { self.renamed[&old] };
        match new {
            Operand::Var(var) => self.known.get(&Question::Decided(var)).copied().unwrap_or(new),
            Operand::Constant(_) => new,
        }
    }

    fn operands(&mut self, old: &[Operand]) -> Vec<Operand> {
        old.iter().map(|&operand| self.operand(operand)).collect()
    }

    fn current(&mut self, old: Var) -> Operand {
        if let Some(&value) = self.known.get(&Question::Current(old)) {
            return value;
        }
        let to = self.fresh(self.old_types[old.0]);
        let inputs = vec![self.renamed[&old]];
        self.output.push(Statement::Let { to, op: Primitive::Copy, inputs, site: &ADDED });
        self.learn(Question::Current(old), Some(Operand::Var(to)));
        Operand::Var(to)
    }

    fn compute(
        &mut self,
        op: Primitive,
        ty: ElementType,
        inputs: Vec<Operand>,
        site: &'static Site,
    ) -> Operand {
        let constants: Vec<Option<Scalar>> = inputs
            .iter()
            .map(|input| if let Operand::Constant(value) = input { Some(*value) } else { None })
            .collect();
        let all: Option<Vec<Scalar>> = constants.iter().copied().collect();
        if let Some(value) = all.and_then(|values| fold(op, ty, &values)) {
            return Operand::Constant(value);
        }
        if let Some(position) = unchanged_input(op, &constants) {
            return inputs[position];
        }
        let from = self.type_of(inputs[0]);
        match op {
            Primitive::Copy | Primitive::Cast | Primitive::BitCast if from == ty => {
                return inputs[0];
            }
            // Drivers take `x == x` for true.
            Primitive::Eq | Primitive::Le if from.is_float() && inputs[0] == inputs[1] => {
                let is_nan = self.compute(Primitive::IsNan, ty, vec![inputs[0]], site);
                return self.compute(Primitive::Not, ty, vec![is_nan], site);
            }
            _ => {}
        }
        if let (Primitive::Add | Primitive::Mul | Primitive::Min | Primitive::Max, &[a, b]) =
            (op, &inputs[..])
            && !ty.is_float()
            && let Some(&answer) = self.known.get(&Question::Result(op, ty, vec![b, a]))
        {
            return answer;
        }
        let question = Question::Result(op, ty, inputs.clone());
        self.reuse(question, ty, |to| Statement::Let { to, op, inputs, site })
    }

    fn reuse(
        &mut self,
        question: Question,
        ty: ElementType,
        definition: impl FnOnce(Var) -> Statement,
    ) -> Operand {
        if let Some(&answer) = self.known.get(&question) {
            return answer;
        }
        let to = self.fresh(ty);
        self.output.push(definition(to));
        self.learn(question, Some(Operand::Var(to)));
        Operand::Var(to)
    }

    fn address(&mut self, old: &Address) -> Address {
        match old {
            Address::View { view, index } => {
                Address::View { view: *view, index: self.operands(index) }
            }
            Address::Array { array, index } => {
                Address::Array { array: *array, index: self.operand(*index) }
            }
        }
    }

    /// Restates where a tile is cut off in terms of extents, which the host knows.
    fn extend_to_edges(
        &mut self,
        view: usize,
        (origin, shape): (&[Operand], [usize; 2]),
        ends: &mut [Operand],
    ) {
        let (views, sides) = (self.views, std::iter::repeat_n(1, origin.len() - 2).chain(shape));
        for (axis, (&own, side)) in views[view].extents.iter().zip(sides.map(index)).enumerate() {
            let (start, end @ Operand::Var(_)) = (origin[axis], ends[axis]) else { continue };
            if self.on_indices(Primitive::Add, start, side) == end {
                ends[axis] = self.operand(own);
            }
            // A name in a contract stands for the extent of the first view that has it.
            for &extent in views.iter().flat_map(|view| &view.extents) {
                let extent = self.operand(extent);
                let far = self.on_indices(Primitive::Max, extent, start);
                let room = self.on_indices(Primitive::Sub, far, start);
                let len = self.on_indices(Primitive::Min, side, room);
                if self.on_indices(Primitive::Add, start, len) == end {
                    ends[axis] = extent;
                }
            }
        }
    }

    fn on_indices(&mut self, op: Primitive, a: Operand, b: Operand) -> Operand {
        self.compute(op, ElementType::Usize, vec![a, b], &ADDED)
    }

    fn axis(&mut self, old: &Axis) -> Axis {
        let [start, end, step] = [old.start, old.end, old.step].map(|bound| self.operand(bound));
        Axis { counter: self.define(old.counter), start, end, step }
    }

    fn axes(&mut self, old: &[Axis]) -> Vec<Axis> {
        old.iter().map(|axis| self.axis(axis)).collect()
    }

    fn elements(&mut self, old: &Elements) -> Elements {
        let (body, values) = self.scope(&old.body, &old.values);
        Elements { body, values }
    }

    fn combiner(&mut self, old: &Combiner) -> Combiner {
        let identity = self.operands(&old.identity);
        let (left, right) = (self.define_all(&old.left), self.define_all(&old.right));
        let (body, combined) = self.scope(&old.body, &old.combined);
        Combiner { built_in: old.built_in, identity, left, right, body, combined }
    }

    fn branch(&mut self, whole: &Statement, on: Operand, then: &Block, otherwise: &Block) {
        let condition = match self.operand(on) {
            Operand::Var(condition) => condition,
            Operand::Constant(holds) => {
                let taken = if holds.raw != 0 { then } else { otherwise };
                return taken.iter().for_each(|statement| self.statement(statement));
            }
        };
        let (then, _) = self.assuming(Some((condition, true)), then, &[]);
        let (otherwise, _) = self.assuming(Some((condition, false)), otherwise, &[]);
        let afterwards = (diverges(&then) != diverges(&otherwise)).then(|| diverges(&otherwise));
        let on = Operand::Var(condition);
        let branch = if then.is_empty() {
            let condition = self.compute(Primitive::Not, ElementType::Bool, vec![on], &ADDED);
            Statement::If { condition, then: otherwise, otherwise: then }
        } else {
            Statement::If { condition: on, then, otherwise }
        };
        self.output.push(branch);
        self.forget_assigned_in(whole);
        if let Some(holds) = afterwards {
            self.decide(condition, holds);
        }
    }

    fn statement(&mut self, old: &Statement) {
        let new = match old {
            Statement::Let { to, op, inputs, site } => {
                let inputs = self.operands(inputs);
                let value = self.compute(*op, self.old_types[to.0], inputs, site);
                self.renamed.insert(*to, value);
                return;
            }
            Statement::Declare { var, initial } => {
                let initial = self.operand(*initial);
                if !self.assigned.contains(var) {
                    self.renamed.insert(*var, initial);
                    return;
                }
                self.learn(Question::Current(*var), Some(initial));
                Statement::Declare { var: self.define(*var), initial }
            }
            Statement::Assign { var, value } => {
                let value = self.operand(*value);
                self.learn(Question::Current(*var), Some(value));
                let Operand::Var(var) = self.renamed[var] else { unreachable!("it was declared") };
                Statement::Assign { var, value }
            }
            Statement::DeclareArray { array, len, site } => {
                Statement::DeclareArray { array: *array, len: self.operand(*len), site }
            }
            Statement::Load { to, from } => {
                let from = self.address(from);
                if matches!(from, Address::View { view, .. } if !self.views[view].writable) {
                    let (question, ty) = (Question::Element(from.clone()), self.old_types[to.0]);
                    let value = self.reuse(question, ty, |to| Statement::Load { to, from });
                    self.renamed.insert(*to, value);
                    return;
                }
                Statement::Load { to: self.define(*to), from }
            }
            Statement::Store { to, value } => {
                Statement::Store { to: self.address(to), value: self.operand(*value) }
            }
            Statement::Atomic { op, to, value, expected, old } => Statement::Atomic {
                op: *op,
                to: self.address(to),
                value: self.operand(*value),
                expected: expected.map(|it| self.operand(it)),
                old: old.map(|var| self.define(var)),
            },
            Statement::CheckIndex { index, extents, site } => Statement::CheckIndex {
                index: self.operands(index),
                extents: self.operands(extents),
                site,
            },
            &Statement::LoadTile { to, view, ref origin, ref ends, shape } => {
                let (origin, mut ends) = (self.operands(origin), self.operands(ends));
                self.extend_to_edges(view, (&origin, shape), &mut ends);
                Statement::LoadTile { to, view, origin, ends, shape }
            }
            &Statement::Mma { accumulator, left, right, m, n, k, live, tf32 } => {
                let live = live.map(|count| self.operand(count));
                Statement::Mma { accumulator, left, right, m, n, k, live, tf32 }
            }
            Statement::Fail { .. } | Statement::Break(_) => old.clone(),
            Statement::If { condition, then, otherwise } => {
                return self.branch(old, *condition, then, otherwise);
            }
            Statement::Labelled { label, body } => {
                if !Effects::of(body).breaks.contains(label) {
                    return body.iter().for_each(|statement| self.statement(statement));
                }
                let (body, _) = self.scope(body, &[]);
                self.forget_assigned_in(old);
                Statement::Labelled { label: *label, body }
            }
            Statement::Loop(body) => {
                self.forget_assigned_in(old);
                Statement::Loop(self.scope(body, &[]).0)
            }
            Statement::For { counter, start, end, body } => {
                let (start, end) = (self.operand(*start), self.operand(*end));
                self.forget_assigned_in(old);
                let counter = self.define(*counter);
                Statement::For { counter, start, end, body: self.scope(body, &[]).0 }
            }
            Statement::Par { axes, body } => {
                Statement::Par { axes: self.axes(axes), body: self.scope(body, &[]).0 }
            }
            Statement::Reduce { axes, elements, combiner, ordered, results } => Statement::Reduce {
                axes: self.axes(axes),
                elements: self.elements(elements),
                combiner: self.combiner(combiner),
                ordered: *ordered,
                results: self.define_all(results),
            },
            Statement::Scan { axis, elements, combiner, totals, body } => Statement::Scan {
                axis: self.axis(axis),
                elements: self.elements(elements),
                combiner: self.combiner(combiner),
                totals: self.define_all(totals),
                body: self.scope(body, &[]).0,
            },
        };
        self.output.push(new);
    }
}

//! A brief way to write programs.

use std::cell::{Cell, RefCell};

use crate::element::ElementType::{self, Bool, Usize};
use crate::element::{Element, Scalar};
use crate::fault::{Problem, Site};
use crate::gpu_compiler::plan::evaluate::{limits, rounded, wrapped};
use crate::program::{
    Address, Array, Atomic, Axis, Block, BuiltIn, Combiner, Elements, Label, Matrix, Operand,
    Primitive, Program, Statement, Var, View,
};

static SITE: Site = Site { file: "test.rs", line: 7, subject: "x" };

pub fn constant<T: Element>(value: T) -> Operand {
    Operand::Constant(Scalar::new(value))
}

pub fn at(value: usize) -> Operand {
    constant(value)
}

/// A start, an end and a step.
pub type Range = [Operand; 3];

pub fn upto(end: Operand) -> Range {
    [at(0), end, at(1)]
}

#[derive(Default)]
pub struct Writer {
    program: RefCell<Program>,
    labels: Cell<usize>,
}

macro_rules! binary {
    ($($name:ident $op:ident)*) => {$(
        pub fn $name(&self, a: Operand, b: Operand) -> Operand {
            self.op(Primitive::$op, &[a, b])
        }
    )*};
}

fn name(operand: Operand) -> Var {
    let Operand::Var(var) = operand else { panic!("{operand:?} is no variable") };
    var
}

fn names(operands: &[Operand]) -> Vec<Var> {
    operands.iter().copied().map(name).collect()
}

impl Writer {
    binary!(add Add sub Sub mul Mul div Div rem Rem xor Xor eq Eq lt Lt le Le);
    binary!(checked_add CheckedAdd checked_sub CheckedSub);

    /// `write` gives the results.
    pub fn program(write: impl FnOnce(&Self) -> Vec<Operand>) -> Program {
        let writer = Self::default();
        let results = write(&writer);
        Program { name: "test", results, ..writer.program.into_inner() }
    }

    pub fn type_of(&self, operand: Operand) -> ElementType {
        match operand {
            Operand::Var(var) => self.program.borrow().variables[var.0],
            Operand::Constant(value) => value.ty,
        }
    }

    fn fresh(&self, ty: ElementType) -> Operand {
        let variables = &mut self.program.borrow_mut().variables;
        variables.push(ty);
        Operand::Var(Var(variables.len() - 1))
    }

    fn fresh_like(&self, others: &[Operand]) -> Vec<Operand> {
        others.iter().map(|&other| self.fresh(self.type_of(other))).collect()
    }

    fn push(&self, statement: Statement) {
        self.program.borrow_mut().body.push(statement);
    }

    fn define(&self, ty: ElementType, statement: impl FnOnce(Var) -> Statement) -> Operand {
        let to = self.fresh(ty);
        self.push(statement(name(to)));
        to
    }

    fn nested<T>(&self, write: impl FnOnce() -> T) -> (Block, T) {
        let outer = std::mem::take(&mut self.program.borrow_mut().body);
        let result = write();
        (std::mem::replace(&mut self.program.borrow_mut().body, outer), result)
    }

    pub fn parameter(&self, ty: ElementType) -> Operand {
        let parameter = self.fresh(ty);
        self.program.borrow_mut().parameters.push(name(parameter));
        parameter
    }

    pub fn view(&self, element: ElementType, extents: &[Operand], writable: bool) -> usize {
        let views = &mut self.program.borrow_mut().views;
        views.push(View { name: "x", element, extents: extents.to_vec(), writable });
        views.len() - 1
    }

    pub fn typed(&self, op: Primitive, ty: ElementType, inputs: &[Operand]) -> Operand {
        self.define(ty, |to| Statement::Let { to, op, inputs: inputs.to_vec(), site: &SITE })
    }

    pub fn op(&self, op: Primitive, inputs: &[Operand]) -> Operand {
        let ty = match op {
            Primitive::Eq | Primitive::Lt | Primitive::Le | Primitive::IsNan => Bool,
            Primitive::Select => self.type_of(inputs[1]),
            _ => self.type_of(inputs[0]),
        };
        self.typed(op, ty, inputs)
    }

    pub fn cast(&self, a: Operand, ty: ElementType) -> Operand {
        self.typed(Primitive::Cast, ty, &[a])
    }

    pub fn select(&self, on: Operand, yes: Operand, no: Operand) -> Operand {
        self.op(Primitive::Select, &[on, yes, no])
    }

    pub fn declare(&self, initial: Operand) -> Operand {
        self.define(self.type_of(initial), |var| Statement::Declare { var, initial })
    }

    pub fn assign(&self, var: Operand, value: Operand) {
        self.push(Statement::Assign { var: name(var), value });
    }

    fn checked(&self, view: usize, index: &[Operand]) -> (Address, ElementType) {
        let View { extents, element, .. } = self.program.borrow().views[view].clone();
        self.push(Statement::CheckIndex { index: index.to_vec(), extents, site: &SITE });
        (Address::View { view, index: index.to_vec() }, element)
    }

    pub fn load(&self, view: usize, index: &[Operand]) -> Operand {
        let (from, ty) = self.checked(view, index);
        self.define(ty, |to| Statement::Load { to, from })
    }

    pub fn store(&self, view: usize, index: &[Operand], value: Operand) {
        self.push(Statement::Store { to: self.checked(view, index).0, value });
    }

    pub fn atomic(&self, op: Atomic, view: usize, index: &[Operand], value: Operand) {
        self.push(Statement::Atomic {
            op,
            to: self.checked(view, index).0,
            value,
            expected: None,
            old: None,
        });
    }

    pub fn fetch_add(&self, view: usize, index: &[Operand], value: Operand) -> Operand {
        let (to, ty) = self.checked(view, index);
        self.define(ty, |old| Statement::Atomic {
            op: Atomic::Add,
            to,
            value,
            expected: None,
            old: Some(old),
        })
    }

    pub fn array(&self, ty: ElementType, len: Operand) -> (Array, Operand) {
        let array = Array(self.program.borrow().arrays.len());
        self.program.borrow_mut().arrays.push(ty);
        self.push(Statement::DeclareArray { array, len, site: &SITE });
        (array, len)
    }

    fn checked_in(&self, (array, len): (Array, Operand), index: Operand) -> Address {
        self.push(Statement::CheckIndex { index: vec![index], extents: vec![len], site: &SITE });
        Address::Array { array, index }
    }

    pub fn get(&self, array: (Array, Operand), index: Operand) -> Operand {
        let ty = self.program.borrow().arrays[array.0.0];
        let from = self.checked_in(array, index);
        self.define(ty, |to| Statement::Load { to, from })
    }

    pub fn set(&self, array: (Array, Operand), index: Operand, value: Operand) {
        self.push(Statement::Store { to: self.checked_in(array, index), value });
    }

    pub fn tile(&self, view: usize, origin: &[Operand], shape: [usize; 2]) -> Matrix {
        let View { extents: ends, element, .. } = self.program.borrow().views[view].clone();
        let (to, _) = self.array(element, at(shape[0] * shape[1]));
        self.push(Statement::LoadTile { to, view, origin: origin.to_vec(), ends, shape });
        Matrix { array: to, strides: [shape[1], 1] }
    }

    pub fn mma(&self, matrices: [Matrix; 3], sizes: [usize; 3], tf32: bool) {
        self.padded_mma(matrices, sizes, sizes.map(at), tf32);
    }

    pub fn padded_mma(
        &self,
        [accumulator, left, right]: [Matrix; 3],
        [m, n, k]: [usize; 3],
        live: [Operand; 3],
        tf32: bool,
    ) {
        self.push(Statement::Mma { accumulator, left, right, m, n, k, live, tf32 });
    }

    pub fn branch(&self, condition: Operand, then: impl FnOnce(), otherwise: impl FnOnce()) {
        let (then, otherwise) = (self.nested(then).0, self.nested(otherwise).0);
        self.push(Statement::If { condition, then, otherwise });
    }

    pub fn when(&self, condition: Operand, then: impl FnOnce()) {
        self.branch(condition, then, || ());
    }

    pub fn fail_if(&self, condition: Operand) {
        let fail = Statement::Fail { problem: Problem::Assertion, site: &SITE };
        self.when(condition, || self.push(fail));
    }

    pub fn labelled(&self, write: impl FnOnce(Label)) {
        let label = Label(self.labels.replace(self.labels.get() + 1));
        let (body, ()) = self.nested(|| write(label));
        self.push(Statement::Labelled { label, body });
    }

    pub fn break_if(&self, condition: Operand, label: Label) {
        self.when(condition, || self.push(Statement::Break(label)));
    }

    /// `write` is given the label that ends the loop.
    pub fn repeat(&self, write: impl FnOnce(Label)) {
        self.labelled(|exit| self.push(Statement::Loop(self.nested(|| write(exit)).0)));
    }

    pub fn count(&self, start: Operand, end: Operand, write: impl FnOnce(Operand)) {
        let counter = self.fresh(self.type_of(start));
        let (body, ()) = self.nested(|| write(counter));
        self.push(Statement::For { counter: name(counter), start, end, body });
    }

    fn axes<const N: usize>(&self, ranges: [Range; N]) -> (Vec<Axis>, [Operand; N]) {
        let counters = ranges.map(|_| self.fresh(Usize));
        let axis = |(&counter, [start, end, step]): (&Operand, Range)| Axis {
            counter: name(counter),
            start,
            end,
            step,
        };
        (counters.iter().zip(ranges).map(axis).collect(), counters)
    }

    pub fn par<const N: usize>(&self, ranges: [Range; N], write: impl FnOnce([Operand; N])) {
        let (axes, counters) = self.axes(ranges);
        self.push(Statement::Par { axes, body: self.nested(|| write(counters)).0 });
    }

    pub fn combiner(
        &self,
        identity: &[Operand],
        write: impl FnOnce(&[Operand], &[Operand]) -> Vec<Operand>,
    ) -> Combiner {
        let (left, right) = (self.fresh_like(identity), self.fresh_like(identity));
        let (body, combined) = self.nested(|| write(&left, &right));
        let (identity, left, right) = (identity.to_vec(), names(&left), names(&right));
        Combiner { built_in: None, identity, left, right, body, combined }
    }

    pub fn adding(&self, ty: ElementType) -> Combiner {
        let zero = Operand::Constant(Scalar { ty, raw: 0 });
        let op = if ty.is_index() { Primitive::CheckedAdd } else { Primitive::Add };
        let combiner = self.combiner(&[zero], |a, b| vec![self.op(op, &[a[0], b[0]])]);
        Combiner { built_in: Some(BuiltIn::Sum), ..combiner }
    }

    pub fn greatest(&self, ty: ElementType) -> Combiner {
        let least =
            if ty.is_float() { rounded(ty, f64::NEG_INFINITY) } else { wrapped(ty, limits(ty).0) };
        self.combiner(&[Operand::Constant(least)], |a, b| {
            vec![self.op(Primitive::Max, &[a[0], b[0]])]
        })
    }

    /// Composes maps `x -> a * x + b` of `u32`s, which is associative but not commutative.
    pub fn composing(&self) -> Combiner {
        self.combiner(&[constant(1u32), constant(0u32)], |f, g| {
            vec![self.mul(f[0], g[0]), self.add(self.mul(f[1], g[0]), g[1])]
        })
    }

    pub fn reduce<const N: usize>(
        &self,
        ranges: [Range; N],
        (combiner, ordered): (Combiner, bool),
        write: impl FnOnce([Operand; N]) -> Vec<Operand>,
    ) -> Vec<Operand> {
        let (axes, counters) = self.axes(ranges);
        let (body, values) = self.nested(|| write(counters));
        let (totals, elements) = (self.fresh_like(&values), Elements { body, values });
        self.push(Statement::Reduce { axes, elements, combiner, ordered, results: names(&totals) });
        totals
    }

    pub fn sum(
        &self,
        ty: ElementType,
        range: Range,
        write: impl FnOnce(Operand) -> Operand,
    ) -> Operand {
        self.reduce([range], (self.adding(ty), false), |[point]| vec![write(point)])[0]
    }

    pub fn scan(
        &self,
        range: Range,
        combiner: Combiner,
        element: impl FnOnce(Operand) -> Vec<Operand>,
        write: impl FnOnce(Operand, &[Operand]),
    ) {
        let (mut axes, [counter]) = self.axes([range]);
        let (body, values) = self.nested(|| element(counter));
        let (totals, elements) = (self.fresh_like(&values), Elements { body, values });
        let (body, ()) = self.nested(|| write(counter, &totals));
        let (axis, totals) = (axes.remove(0), names(&totals));
        self.push(Statement::Scan { axis, elements, combiner, totals, body });
    }
}

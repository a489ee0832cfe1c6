//! Writes the statements that the planner adds to a program.

use super::Plan;
use super::simplify::ADDED;
use crate::element::{ElementType, Scalar};
use crate::program::Primitive::{self, Add, Div, Max, Min, Rem, Sub};
use crate::program::{Address, Array, Axis, Block, Combiner, Operand, Statement, Var};

pub fn index(value: usize) -> Operand {
    Operand::Constant(Scalar::new(value))
}

pub fn operands(variables: &[Var]) -> Vec<Operand> {
    variables.iter().copied().map(Operand::Var).collect()
}

/// A list of tuples. Fields of one type share an array, since bindings are scarce.
pub struct Table {
    /// Each field's array, and where in it the field starts.
    fields: Vec<(Array, Operand)>,
}

pub struct Composer<'a> {
    pub plan: &'a mut Plan,
    pub block: Block,
}

impl Composer<'_> {
    pub fn nested<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> (Block, T) {
        let outer = std::mem::take(&mut self.block);
        let result = build(self);
        (std::mem::replace(&mut self.block, outer), result)
    }

    pub fn define(&mut self, to: Var, op: Primitive, inputs: &[Operand]) -> Operand {
        self.block.push(Statement::Let { to, op, inputs: inputs.to_vec(), site: &ADDED });
        Operand::Var(to)
    }

    pub fn compute(&mut self, op: Primitive, a: Operand, b: Operand) -> Operand {
        let to = self.plan.new_variable(ElementType::Usize);
        self.define(to, op, &[a, b])
    }

    pub fn divide_up(&mut self, a: Operand, b: Operand) -> Operand {
        let (whole, rest) = (self.compute(Div, a, b), self.compute(Rem, a, b));
        let extra = self.compute(Min, rest, index(1));
        self.compute(Add, whole, extra)
    }

    pub fn counting(&mut self, start: Operand, end: Operand) -> (Axis, Operand) {
        let counter = self.plan.new_variable(ElementType::Usize);
        (Axis { counter, start, end, step: index(1) }, Operand::Var(counter))
    }

    pub fn variables_like(&mut self, others: &[Var]) -> Vec<Var> {
        others.iter().map(|var| self.plan.new_variable(self.plan.variables[var.0])).collect()
    }

    pub fn table(&mut self, like: &[Var], rows: Operand) -> Table {
        let mut arrays: Vec<(Array, Operand)> = Vec::new();
        let mut fields = Vec::new();
        for var in like {
            let ty = self.plan.variables[var.0];
            let found = arrays.iter().position(|(array, _)| self.plan.arrays[array.0] == ty);
            let position = found.unwrap_or_else(|| {
                arrays.push((self.plan.new_array(ty), index(0)));
                arrays.len() - 1
            });
            fields.push(arrays[position]);
            arrays[position].1 = self.compute(Add, arrays[position].1, rows);
        }
        for (array, len) in arrays {
            self.block.push(Statement::DeclareArray { array, len, site: &ADDED });
        }
        Table { fields }
    }

    pub fn store_row(&mut self, table: &Table, row: Operand, values: &[Operand]) {
        for (&(array, start), &value) in table.fields.iter().zip(values) {
            let index = self.compute(Add, start, row);
            self.block.push(Statement::Store { to: Address::Array { array, index }, value });
        }
    }

    pub fn load_row(&mut self, table: &Table, row: Operand) -> Vec<Operand> {
        let load = |&(array, start): &(Array, Operand)| {
            let index = self.compute(Add, start, row);
            let to = self.plan.new_variable(self.plan.arrays[array.0]);
            self.block.push(Statement::Load { to, from: Address::Array { array, index } });
            Operand::Var(to)
        };
        table.fields.iter().map(load).collect()
    }

    /// Inlines `combiner`, and gives its results.
    pub fn combine(
        &mut self,
        combiner: &Combiner,
        left: &[Operand],
        right: &[Operand],
    ) -> Vec<Operand> {
        let names = combiner.left.iter().chain(&combiner.right);
        for (&to, &value) in names.zip(left.iter().chain(right)) {
            self.define(to, Primitive::Copy, &[value]);
        }
        self.block.extend_from_slice(&combiner.body);
        combiner.combined.clone()
    }

    pub fn declare(&mut self, like: &[Var], initial: &[Operand]) -> Vec<Var> {
        let variables = self.variables_like(like);
        for (&var, &initial) in variables.iter().zip(initial) {
            self.block.push(Statement::Declare { var, initial });
        }
        variables
    }

    pub fn assign(&mut self, variables: &[Var], values: &[Operand]) {
        for (&var, &value) in variables.iter().zip(values) {
            self.block.push(Statement::Assign { var, value });
        }
    }

    pub fn new_array(&mut self, ty: ElementType, len: Operand) -> Array {
        let array = self.plan.new_array(ty);
        self.block.push(Statement::DeclareArray { array, len, site: &ADDED });
        array
    }

    pub fn test(&mut self, op: Primitive, inputs: &[Operand]) -> Operand {
        let to = self.plan.new_variable(ElementType::Bool);
        self.define(to, op, inputs)
    }

    pub fn when(&mut self, condition: Operand, build: impl FnOnce(&mut Self)) {
        let (then, ()) = self.nested(build);
        self.block.push(Statement::If { condition, then, otherwise: Vec::new() });
    }

    pub fn par(&mut self, axes: Vec<Axis>, build: impl FnOnce(&mut Self)) {
        let (body, ()) = self.nested(build);
        self.block.push(Statement::Par { axes, body });
    }

    /// The number of points along an axis.
    pub fn count(&mut self, axis: &Axis) -> Operand {
        let end = self.compute(Max, axis.start, axis.end);
        let span = self.compute(Sub, end, axis.start);
        self.divide_up(span, axis.step)
    }

    /// Defines the counters of `axes` at a point, which is numbered in row-major order.
    pub fn locate(&mut self, axes: &[Axis], counts: &[Operand], point: Operand) {
        let mut rest = point;
        for (position, (axis, &count)) in axes.iter().zip(counts).enumerate().rev() {
            let mut along = rest;
            if position > 0 {
                (along, rest) = (self.compute(Rem, rest, count), self.compute(Div, rest, count));
            }
            let offset = self.compute(Primitive::Mul, along, axis.step);
            self.define(axis.counter, Add, &[axis.start, offset]);
        }
    }

    /// The position of an element in row-major order.
    pub fn flatten(&mut self, coordinates: &[Operand], extents: &[Operand]) -> Operand {
        coordinates.iter().zip(extents).fold(index(0), |before, (&at, &extent)| {
            let start = self.compute(Primitive::Mul, before, extent);
            self.compute(Add, start, at)
        })
    }
}

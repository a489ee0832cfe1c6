//! The sequential meaning of a program.

use std::collections::HashMap;

use super::harness::Argument;
use crate::Error;
use crate::element::Scalar;
use crate::fault::{Cause, Fault, Problem};
use crate::gpu_compiler::plan::evaluate::{evaluate, to_integer, wrapped};
use crate::gpu_compiler::plan::walk::Product;
use crate::program::{
    Address, Array, Atomic, Axis, Combiner, Elements, Label, Matrix, Operand, Primitive, Program,
    Statement, Var,
};

/// Stops at the first fault.
pub fn run(
    program: &Program,
    scalars: &[Scalar],
    arguments: &mut [Argument],
) -> Result<Vec<Scalar>, Error> {
    let values = vec![Scalar::new(false); program.variables.len()];
    let mut oracle = Oracle { program, values, arrays: HashMap::new(), arguments };
    oracle.bind(&program.parameters, scalars);
    match oracle.block(&program.body) {
        Err(Exit::Fault(fault)) => Err(fault.into_error(program.name)),
        _ => Ok(oracle.values(&program.results)),
    }
}

enum Exit {
    Break(Label),
    Fault(Fault),
}

struct Oracle<'a> {
    program: &'a Program,
    values: Vec<Scalar>,
    arrays: HashMap<Array, Vec<Scalar>>,
    arguments: &'a mut [Argument],
}

impl Oracle<'_> {
    fn value(&self, operand: Operand) -> Scalar {
        match operand {
            Operand::Var(var) => self.values[var.0],
            Operand::Constant(value) => value,
        }
    }

    fn values(&self, operands: &[Operand]) -> Vec<Scalar> {
        operands.iter().map(|&operand| self.value(operand)).collect()
    }

    fn indices(&self, operands: &[Operand]) -> Vec<usize> {
        operands.iter().map(|&operand| self.value(operand).get()).collect()
    }

    fn bind(&mut self, variables: &[Var], values: &[Scalar]) {
        variables.iter().zip(values).for_each(|(var, &value)| self.values[var.0] = value);
    }

    fn element(&mut self, address: &Address) -> &mut Scalar {
        match address {
            Address::View { view, index } => {
                let position = self.arguments[*view].position(&self.indices(index));
                &mut self.arguments[*view].data[position]
            }
            Address::Array { array, index } => {
                let index: usize = self.value(*index).get();
                &mut self.arrays.get_mut(array).unwrap()[index]
            }
        }
    }

    fn block(&mut self, block: &[Statement]) -> Result<(), Exit> {
        block.iter().try_for_each(|statement| self.statement(statement))
    }

    fn points(
        &mut self,
        axes: &[Axis],
        each: &mut dyn FnMut(&mut Self) -> Result<(), Exit>,
    ) -> Result<(), Exit> {
        let Some((axis, rest)) = axes.split_first() else { return each(self) };
        let bounds = self.indices(&[axis.start, axis.end, axis.step]);
        (bounds[0]..bounds[1]).step_by(bounds[2]).try_for_each(|point| {
            self.values[axis.counter.0] = Scalar::new(point);
            self.points(rest, each)
        })
    }

    fn accumulate(
        &mut self,
        elements: &Elements,
        how: &Combiner,
        totals: &[Var],
    ) -> Result<(), Exit> {
        self.block(&elements.body)?;
        self.bind(&how.left, &totals.iter().map(|var| self.values[var.0]).collect::<Vec<_>>());
        self.bind(&how.right, &self.values(&elements.values));
        self.block(&how.body)?;
        self.bind(totals, &self.values(&how.combined));
        Ok(())
    }

    fn multiply(&mut self, Product { accumulator, left, right, live, .. }: Product) {
        let live = self.values(&live);
        let [m, n, k] = [0, 1, 2].map(|axis| live[axis].get::<usize>());
        let ty = self.program.arrays[accumulator.array.0];
        let compute = |op, inputs: &[Scalar]| evaluate(op, ty, inputs).unwrap();
        let position =
            |of: Matrix, row: usize, column: usize| row * of.strides[0] + column * of.strides[1];
        let mut sums = self.arrays.remove(&accumulator.array).unwrap();
        let [a, b] = [left, right].map(|it| {
            self.arrays[&it.array]
                .iter()
                .map(|&it| compute(Primitive::Cast, &[it]))
                .collect::<Vec<_>>()
        });
        for (row, column) in (0..m * n).map(|at| (at / n, at % n)) {
            let sum = &mut sums[position(accumulator, row, column)];
            for step in 0..k {
                let factors = [a[position(left, row, step)], b[position(right, step, column)]];
                *sum = compute(Primitive::Add, &[*sum, compute(Primitive::Mul, &factors)]);
            }
        }
        self.arrays.insert(accumulator.array, sums);
    }

    fn statement(&mut self, statement: &Statement) -> Result<(), Exit> {
        let fault = |site, cause| Exit::Fault(Fault { site, cause });
        match statement {
            Statement::Let { to, op, inputs, site } => {
                let result = evaluate(*op, self.program.variables[to.0], &self.values(inputs));
                self.values[to.0] =
                    result.ok_or(fault(*site, Cause::Problem(Problem::Overflow)))?;
            }
            Statement::Declare { var, initial: value } | Statement::Assign { var, value } => {
                self.values[var.0] = self.value(*value);
            }
            Statement::DeclareArray { array, len, .. } => {
                self.arrays.insert(*array, vec![Scalar::new(false); self.value(*len).get()]);
            }
            Statement::Load { to, from } => self.values[to.0] = *self.element(from),
            Statement::Store { to, value } => *self.element(to) = self.value(*value),
            Statement::Atomic { op, to, value, old, .. } => {
                let (value, before) = (self.value(*value), *self.element(to));
                let op = match op {
                    Atomic::Add => Primitive::Add,
                    Atomic::Min => Primitive::Min,
                    Atomic::Max => Primitive::Max,
                    Atomic::Scatter => Primitive::Copy,
                    other => unreachable!("no plan of these tests has {other:?}"),
                };
                *self.element(to) = evaluate(op, value.ty, &[value, before]).unwrap();
                self.bind(old.as_slice(), &[before]);
            }
            Statement::CheckIndex { index, extents, site } => {
                let (index, shape) = (self.indices(index), self.indices(extents));
                if index.iter().zip(&shape).any(|(at, extent)| at >= extent) {
                    return Err(fault(site, Cause::OutOfBounds { index, shape }));
                }
            }
            Statement::Fail { problem, site } => return Err(fault(site, Cause::Problem(*problem))),
            Statement::If { condition, then, otherwise } => {
                self.block(if self.value(*condition).get() { then } else { otherwise })?;
            }
            Statement::Labelled { label, body } => match self.block(body) {
                Err(Exit::Break(target)) if target == *label => {}
                other => other?,
            },
            Statement::Break(label) => return Err(Exit::Break(*label)),
            Statement::Loop(body) => loop {
                self.block(body)?;
            },
            Statement::For { counter, start, end, body } => {
                let (start, end) = (self.value(*start), self.value(*end));
                for turn in to_integer(start)..to_integer(end) {
                    self.values[counter.0] = wrapped(start.ty, turn);
                    self.block(body)?;
                }
            }
            Statement::LoadTile { to, view, origin, ends, shape: [rows, columns] } => {
                let (origin, ends, view) =
                    (self.indices(origin), self.indices(ends), &self.arguments[*view]);
                let element = |at: usize| {
                    let mut index = origin.clone();
                    for (start, offset) in index.iter_mut().rev().zip([at % columns, at / columns])
                    {
                        *start = start.saturating_add(offset);
                    }
                    let is_inside = index.iter().zip(&ends).all(|(at, end)| at < end);
                    if is_inside {
                        view.data[view.position(&index)]
                    } else {
                        Scalar { ty: view.ty, raw: 0 }
                    }
                };
                self.arrays.insert(*to, (0..rows * columns).map(element).collect());
            }
            Statement::Mma { .. } => self.multiply(Product::of(statement).unwrap()),
            Statement::Par { axes, body } => self.points(axes, &mut |this| this.block(body))?,
            Statement::Reduce { axes, elements, combiner, results, .. } => {
                self.bind(results, &self.values(&combiner.identity));
                self.points(axes, &mut |this| this.accumulate(elements, combiner, results))?;
            }
            Statement::Scan { axis, elements, combiner, totals, body } => {
                self.bind(totals, &self.values(&combiner.identity));
                self.points(std::slice::from_ref(axis), &mut |this| {
                    this.accumulate(elements, combiner, totals)?;
                    this.block(body)
                })?;
            }
        }
        Ok(())
    }
}

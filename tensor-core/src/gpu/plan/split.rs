//! Spreads a top-level reduction or scan over the device.
//!
//! The points are cut into consecutive chunks, each chunk is reduced alone, and one cube combines
//! the partial results in order. The cuts depend only on the number of points, so the same data
//! give the same bits.

use super::Plan;
use super::simplify::ADDED;
use super::walk::{self, Effects};
use crate::element::{ElementType, Scalar};
use crate::program::Primitive::{self, Add, CheckedMul, Div, Max, Min, Mul, Rem, Sub};
use crate::program::{Address, Array, Axis, Block, Combiner, Elements, Operand, Statement, Var};

/// Fewer points than this are not worth a second cube.
const LEAST_CHUNK: usize = 4096;
/// Enough cubes to fill a large GPU, and few enough for one cube to combine.
const MOST_CHUNKS: usize = 1024;
/// Chunks start at multiples of this, which keeps their accesses aligned.
const CHUNK_ALIGNMENT: usize = 256;
/// Elements with parallel work of their own go to as many teams as this, which fold them serially.
const MOST_NESTED_CHUNKS: usize = 1 << 16;

pub enum Piece {
    Ordinary(Statement),
    /// A reduction or scan that is not to be split again.
    OneCube(Statement),
}

pub fn index(value: usize) -> Operand {
    Operand::Constant(Scalar::new(value))
}

/// Whether a reduction or scan is known to fit one chunk.
pub fn is_small(statement: &Statement) -> bool {
    let points = walk::axes(statement).unwrap_or_default().iter().try_fold(1u64, |points, axis| {
        let Operand::Constant(end) = axis.end else { return None };
        points.checked_mul(end.raw)
    });
    points.is_some_and(|points| points <= LEAST_CHUNK as u64)
        && !walk::blocks(statement).into_iter().any(|block| Effects::of(block).parallel)
}

/// The bounds of the construct must be known to the host.
pub fn split(plan: &mut Plan, statement: &Statement) -> Vec<Piece> {
    let mut splitter = Splitter { plan, block: Vec::new() };
    let (middle, last) = match statement {
        Statement::Reduce { axes, elements, combiner, ordered, results } => {
            let nested = Effects::of(&elements.body).parallel;
            let chunks = splitter.reduce_chunks(axes, elements, combiner, *ordered, nested);
            let (axis, elements) = splitter.partial_results(&chunks);
            let (combiner, ordered, results) = (combiner.clone(), *ordered, results.clone());
            let total =
                Statement::Reduce { axes: vec![axis], elements, combiner, ordered, results };
            (if nested { Piece::Ordinary(total) } else { Piece::OneCube(total) }, None)
        }
        Statement::Scan { axis, elements, combiner, totals, body } => {
            let (prefixes, last) = splitter.scan(axis, elements, combiner, totals, body);
            (Piece::OneCube(prefixes), Some(Piece::Ordinary(last)))
        }
        _ => unreachable!("only reductions and scans are split"),
    };
    splitter.block.into_iter().map(Piece::Ordinary).chain([middle]).chain(last).collect()
}

struct Chunks {
    /// The number of points along each axis.
    counts: Vec<Operand>,
    points: Operand,
    size: Operand,
    count: Operand,
    partials: Table,
}

/// A tuple for each chunk. Fields of one type share an array, since bindings are scarce.
struct Table {
    /// Each field's array, and where in it the field starts.
    fields: Vec<(Array, Operand)>,
}

struct Splitter<'a> {
    plan: &'a mut Plan,
    block: Block,
}

impl Splitter<'_> {
    fn nested<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> (Block, T) {
        let outer = std::mem::take(&mut self.block);
        let result = build(self);
        (std::mem::replace(&mut self.block, outer), result)
    }

    fn define(&mut self, to: Var, op: Primitive, inputs: &[Operand]) -> Operand {
        self.block.push(Statement::Let { to, op, inputs: inputs.to_vec(), site: &ADDED });
        Operand::Var(to)
    }

    fn compute(&mut self, op: Primitive, a: Operand, b: Operand) -> Operand {
        let to = self.plan.new_variable(ElementType::Usize);
        self.define(to, op, &[a, b])
    }

    fn divide_up(&mut self, a: Operand, b: Operand) -> Operand {
        let (whole, rest) = (self.compute(Div, a, b), self.compute(Rem, a, b));
        let extra = self.compute(Min, rest, index(1));
        self.compute(Add, whole, extra)
    }

    fn counting(&mut self, start: Operand, end: Operand) -> (Axis, Operand) {
        let counter = self.plan.new_variable(ElementType::Usize);
        (Axis { counter, start, end, step: index(1) }, Operand::Var(counter))
    }

    fn variables_like(&mut self, others: &[Var]) -> Vec<Var> {
        others.iter().map(|var| self.plan.new_variable(self.plan.variables[var.0])).collect()
    }

    fn table(&mut self, like: &[Var], rows: Operand) -> Table {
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

    fn store_row(&mut self, table: &Table, row: Operand, values: &[Operand]) {
        for (&(array, start), &value) in table.fields.iter().zip(values) {
            let index = self.compute(Add, start, row);
            self.block.push(Statement::Store { to: Address::Array { array, index }, value });
        }
    }

    fn load_row(&mut self, table: &Table, row: Operand) -> Vec<Operand> {
        let load = |&(array, start): &(Array, Operand)| {
            let index = self.compute(Add, start, row);
            let to = self.plan.new_variable(self.plan.arrays[array.0]);
            self.block.push(Statement::Load { to, from: Address::Array { array, index } });
            Operand::Var(to)
        };
        table.fields.iter().map(load).collect()
    }

    /// Inlines `combiner`, and gives its results.
    fn combine(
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

    fn declare(&mut self, like: &[Var], initial: &[Operand]) -> Vec<Var> {
        let variables = self.variables_like(like);
        for (&var, &initial) in variables.iter().zip(initial) {
            self.block.push(Statement::Declare { var, initial });
        }
        variables
    }

    fn assign(&mut self, variables: &[Var], values: &[Operand]) {
        for (&var, &value) in variables.iter().zip(values) {
            self.block.push(Statement::Assign { var, value });
        }
    }

    fn chunks(&mut self, axes: &[Axis], like: &[Var], nested: bool) -> Chunks {
        let mut counts = Vec::new();
        for axis in axes {
            let end = self.compute(Max, axis.start, axis.end);
            let span = self.compute(Sub, end, axis.start);
            counts.push(self.divide_up(span, axis.step));
        }
        // Starting from zero, if any count is, keeps an empty space from overflowing.
        let one = counts.iter().fold(index(1), |least, &count| self.compute(Min, least, count));
        let points = counts.iter().fold(one, |all, &count| self.compute(CheckedMul, all, count));
        let size = if nested {
            let size = self.divide_up(points, index(MOST_NESTED_CHUNKS));
            self.compute(Max, size, index(1))
        } else {
            let units = self.divide_up(points, index(MOST_CHUNKS * CHUNK_ALIGNMENT));
            let size = self.compute(Mul, units, index(CHUNK_ALIGNMENT));
            self.compute(Max, size, index(LEAST_CHUNK))
        };
        let count = self.divide_up(points, size);
        Chunks { counts, points, size, count, partials: self.table(like, count) }
    }

    /// An axis over the points of one chunk, numbered in row-major order.
    fn points_of(&mut self, chunks: &Chunks, chunk: Operand) -> (Axis, Operand) {
        let start = self.compute(Mul, chunk, chunks.size);
        let end = self.compute(Add, start, chunks.size);
        let end = self.compute(Min, end, chunks.points);
        self.counting(start, end)
    }

    /// Defines the counters of `axes` at a point, and then runs `body`.
    fn at_point(&mut self, axes: &[Axis], chunks: &Chunks, point: Operand, body: &Block) {
        let mut rest = point;
        for (position, (axis, &count)) in axes.iter().zip(&chunks.counts).enumerate().rev() {
            let mut along = rest;
            if position > 0 {
                (along, rest) = (self.compute(Rem, rest, count), self.compute(Div, rest, count));
            }
            let offset = self.compute(Mul, along, axis.step);
            self.define(axis.counter, Add, &[axis.start, offset]);
        }
        self.block.extend_from_slice(body);
    }

    fn elements_at(
        &mut self,
        axes: &[Axis],
        chunks: &Chunks,
        point: Operand,
        elements: &Elements,
    ) -> Elements {
        let (body, ()) = self.nested(|this| this.at_point(axes, chunks, point, &elements.body));
        Elements { body, values: elements.values.clone() }
    }

    fn reduce_chunks(
        &mut self,
        axes: &[Axis],
        elements: &Elements,
        combiner: &Combiner,
        ordered: bool,
        nested: bool,
    ) -> Chunks {
        let chunks = self.chunks(axes, &combiner.left, nested);
        let (outer, chunk) = self.counting(index(0), chunks.count);
        let (body, ()) = self.nested(|this| {
            let (inner, point) = this.points_of(&chunks, chunk);
            let elements = this.elements_at(axes, &chunks, point, elements);
            let results = if nested {
                this.fold(&inner, elements, combiner)
            } else {
                let results = this.variables_like(&combiner.left);
                this.block.push(Statement::Reduce {
                    axes: vec![inner],
                    elements,
                    combiner: combiner.clone(),
                    ordered,
                    results: results.clone(),
                });
                results
            };
            this.store_row(&chunks.partials, chunk, &operands(&results));
        });
        self.block.push(Statement::Par { axes: vec![outer], body });
        chunks
    }

    fn fold(&mut self, axis: &Axis, elements: Elements, combiner: &Combiner) -> Vec<Var> {
        let totals = self.declare(&combiner.left, &combiner.identity);
        let (body, ()) = self.nested(|this| {
            this.block.extend(elements.body);
            let combined = this.combine(combiner, &operands(&totals), &elements.values);
            this.assign(&totals, &combined);
        });
        let Axis { counter, start, end, .. } = *axis;
        self.block.push(Statement::For { counter, start, end, body });
        totals
    }

    fn partial_results(&mut self, chunks: &Chunks) -> (Axis, Elements) {
        let (axis, chunk) = self.counting(index(0), chunks.count);
        let (body, values) = self.nested(|this| this.load_row(&chunks.partials, chunk));
        (axis, Elements { body, values })
    }

    /// The scan of the chunks' totals, and the loop that scans each chunk from there.
    fn scan(
        &mut self,
        axis: &Axis,
        elements: &Elements,
        combiner: &Combiner,
        totals: &[Var],
        body: &Block,
    ) -> (Statement, Statement) {
        let axes = std::slice::from_ref(axis);
        let chunks = self.reduce_chunks(axes, elements, combiner, true, false);
        let scan = |axis, elements, totals, body| Statement::Scan {
            axis,
            elements,
            combiner: combiner.clone(),
            totals,
            body,
        };

        // Row `c` holds the combination of all that comes before chunk `c`.
        let rows = self.compute(Add, chunks.count, index(1));
        let before = self.table(totals, rows);
        let (over_chunks, partials) = self.partial_results(&chunks);
        let running = self.variables_like(totals);
        let (keep, ()) = self.nested(|this| {
            let next = this.compute(Add, Operand::Var(over_chunks.counter), index(1));
            this.store_row(&before, next, &operands(&running));
        });
        self.store_row(&before, index(0), &combiner.identity);
        let prefixes = scan(over_chunks, partials, running, keep);

        let (outer, chunk) = self.counting(index(0), chunks.count);
        let (each_chunk, ()) = self.nested(|this| {
            let carry = this.load_row(&before, chunk);
            let (inner, point) = this.points_of(&chunks, chunk);
            let elements = this.elements_at(axes, &chunks, point, elements);
            let within = this.variables_like(totals);
            let (body, ()) = this.nested(|this| {
                let combined = this.combine(combiner, &carry, &operands(&within));
                for (&to, value) in totals.iter().zip(combined) {
                    this.define(to, Primitive::Copy, &[value]);
                }
                this.at_point(axes, &chunks, point, body);
            });
            this.block.push(scan(inner, elements, within, body));
        });
        (prefixes, Statement::Par { axes: vec![outer], body: each_chunk })
    }
}

fn operands(variables: &[Var]) -> Vec<Operand> {
    variables.iter().copied().map(Operand::Var).collect()
}

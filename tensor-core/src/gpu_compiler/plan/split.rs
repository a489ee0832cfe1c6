//! Spreads reductions and scans over the device: one at the top level, or those of a few rows.
//!
//! The points are cut into consecutive chunks, each chunk is reduced alone, and one team combines
//! the partial results in order. The cuts depend only on the device and the numbers of points and
//! rows, so the same data give the same bits.
//!
//! That is legal because the combiner is associative and the elements write nothing. A scan computes
//! them twice, each time with their checks.

use super::Plan;
use super::compose::{Composer, Table, index, operands};
use super::evaluate::rounded;
use super::walk::{self, Effects};
use crate::element::ElementType;
use crate::optimisations::Optimisation;
use crate::program::Primitive::{self, Add, CheckedMul, Lt, Max, Min, Mul, Select};
use crate::program::{Axis, Block, Combiner, Elements, Operand, Statement, Var};

/// Fewer points than this are not worth a second cube.
pub const LEAST_CHUNK: usize = 4096;
/// Enough cubes to fill a large GPU, and few enough for one cube to combine.
pub const MOST_CHUNKS: usize = 1024;
/// Chunks start at multiples of this, which keeps their accesses aligned.
const CHUNK_ALIGNMENT: usize = 64;
/// Elements with parallel work of their own go to as many teams as this, which fold them serially.
const MOST_NESTED_CHUNKS: usize = 1 << 16;

pub enum Piece {
    Ordinary(Statement),
    /// A reduction or scan that is not to be split again.
    OneCube(Statement),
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

/// Splits a top-level construct, whose bounds must be known to the host.
pub fn split(plan: &mut Plan, statement: &Statement) -> Vec<Piece> {
    Optimisation::SplitReduction.note();
    let (mut composer, whole) = (Composer { plan, block: Vec::new() }, Rows::single());
    let (middle, last) = match statement {
        Statement::Reduce { axes, elements, combiner, ordered, results } => {
            let nested = Effects::of(&elements.body).parallel;
            let (most, least) =
                if nested { (MOST_NESTED_CHUNKS, 1) } else { (MOST_CHUNKS, LEAST_CHUNK) };
            let chunks = composer.chunks(axes, index(most), least);
            let partials = composer.reduce_chunks(&whole, &chunks, elements, combiner, *ordered);
            let total = composer.total(&whole, &partials, combiner, *ordered, results);
            (if nested { Piece::Ordinary(total) } else { Piece::OneCube(total) }, None)
        }
        Statement::Scan { axis, .. } => {
            let chunks =
                composer.chunks(std::slice::from_ref(axis), index(MOST_CHUNKS), LEAST_CHUNK);
            let (prefixes, last) = composer.scan(&whole, &chunks, statement);
            (Piece::OneCube(prefixes), Some(Piece::Ordinary(last)))
        }
        _ => unreachable!("only reductions and scans are split"),
    };
    composer.block.into_iter().map(Piece::Ordinary).chain([middle]).chain(last).collect()
}

/// The loop around a construct that is being split.
pub struct Rows {
    pub axes: Vec<Axis>,
    pub count: Operand,
    /// What an iteration runs before the construct. It defines `row`, and may run many times.
    pub before: Block,
    pub row: Operand,
}

impl Rows {
    pub fn single() -> Self {
        Self { axes: Vec::new(), count: index(1), before: Vec::new(), row: index(0) }
    }
}

pub struct Chunks<'a> {
    axes: &'a [Axis],
    /// The number of points along each axis.
    counts: Vec<Operand>,
    points: Operand,
    size: Operand,
    pub count: Operand,
}

/// A tuple for each chunk of each row.
pub struct Partials {
    table: Table,
    chunks: Operand,
}

impl Composer<'_> {
    /// At most `most` chunks, of at least `least` points.
    pub fn chunks<'a>(&mut self, axes: &'a [Axis], most: Operand, least: usize) -> Chunks<'a> {
        let counts: Vec<Operand> = axes.iter().map(|axis| self.count(axis)).collect();
        // Starting from zero, if any count is, keeps an empty space from overflowing.
        let one = counts.iter().fold(index(1), |least, &count| self.compute(Min, least, count));
        let points = counts.iter().fold(one, |all, &count| self.compute(CheckedMul, all, count));
        let (share, alignment) = (self.divide_up(points, most), index(CHUNK_ALIGNMENT.min(least)));
        let steps = self.divide_up(share, alignment);
        let size = self.compute(Mul, steps, alignment);
        let size = self.compute(Max, size, index(least));
        Chunks { axes, counts, points, size, count: self.divide_up(points, size) }
    }

    /// A loop over the chunks of all rows. `build` is given the chunk and an axis over its points.
    pub fn over_chunks(
        &mut self,
        rows: &Rows,
        chunks: &Chunks<'_>,
        build: impl FnOnce(&mut Self, Operand, Axis),
    ) -> Statement {
        let (outer, chunk) = self.counting(index(0), chunks.count);
        let (body, ()) = self.nested(|this| {
            this.block.extend_from_slice(&rows.before);
            let start = this.compute(Mul, chunk, chunks.size);
            let end = this.compute(Add, start, chunks.size);
            let end = this.compute(Min, end, chunks.points);
            let (inner, _) = this.counting(start, end);
            build(this, chunk, inner);
        });
        Statement::Par { axes: [&rows.axes[..], &[outer]].concat(), body }
    }

    /// Runs `body` at the point of a chunk that `inner` has reached.
    pub fn at_point(&mut self, chunks: &Chunks<'_>, inner: &Axis, body: &[Statement]) {
        self.locate(chunks.axes, &chunks.counts, Operand::Var(inner.counter));
        self.block.extend_from_slice(body);
    }

    fn elements_at(&mut self, chunks: &Chunks<'_>, inner: &Axis, elements: &Elements) -> Elements {
        let (body, ()) = self.nested(|this| this.at_point(chunks, inner, &elements.body));
        Elements { body, values: elements.values.clone() }
    }

    /// Where a table has the tuple of this row's `chunk`.
    fn entry(&mut self, rows: &Rows, chunk: Operand) -> Operand {
        let start = self.compute(Mul, chunk, rows.count);
        self.compute(Add, start, rows.row)
    }

    fn table_for(&mut self, rows: &Rows, like: &[Var], chunks: Operand) -> Table {
        let len = self.compute(Mul, rows.count, chunks);
        self.table(like, len)
    }

    pub fn reduce_chunks(
        &mut self,
        rows: &Rows,
        chunks: &Chunks<'_>,
        elements: &Elements,
        combiner: &Combiner,
        ordered: bool,
    ) -> Partials {
        let table = self.table_for(rows, &combiner.left, chunks.count);
        let each = self.over_chunks(rows, chunks, |this, chunk, inner| {
            let elements = this.elements_at(chunks, &inner, elements);
            let results = if Effects::of(&elements.body).parallel {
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
            let entry = this.entry(rows, chunk);
            this.store_row(&table, entry, &operands(&results));
        });
        self.block.push(each);
        Partials { table, chunks: chunks.count }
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

    fn partial_results(&mut self, rows: &Rows, partials: &Partials) -> (Axis, Elements) {
        let (axis, chunk) = self.counting(index(0), partials.chunks);
        let (body, values) = self.nested(|this| {
            let entry = this.entry(rows, chunk);
            this.load_row(&partials.table, entry)
        });
        (axis, Elements { body, values })
    }

    /// The reduction of one row's partial results.
    pub fn total(
        &mut self,
        rows: &Rows,
        partials: &Partials,
        combiner: &Combiner,
        ordered: bool,
        results: &[Var],
    ) -> Statement {
        let (axis, elements) = self.partial_results(rows, partials);
        let (combiner, results) = (combiner.clone(), results.to_vec());
        Statement::Reduce { axes: vec![axis], elements, combiner, ordered, results }
    }

    /// The scan of one row's chunk totals, and the loop that scans each chunk from there.
    pub fn scan(
        &mut self,
        rows: &Rows,
        chunks: &Chunks<'_>,
        whole: &Statement,
    ) -> (Statement, Statement) {
        let Statement::Scan { elements, combiner, totals, body, .. } = whole else {
            unreachable!("it is a scan")
        };
        let is_float_sum = combiner.is_float_sum(&self.plan.variables);
        let of_chunks = if is_float_sum {
            let (elements, combiner) = self.with_lowest(elements, combiner);
            self.reduce_chunks(rows, chunks, &elements, &combiner, false)
        } else {
            self.reduce_chunks(rows, chunks, elements, combiner, true)
        };
        let scan = |axis, elements, totals, body| Statement::Scan {
            axis,
            elements,
            combiner: combiner.clone(),
            totals,
            body,
        };

        // The entry of chunk `c` holds the combination of all that comes before it.
        let entries = self.compute(Add, chunks.count, index(1));
        let before = self.table_for(rows, totals, entries);
        let (over_chunks, mut partials) = self.partial_results(rows, &of_chunks);
        partials.values.truncate(totals.len());
        let running = self.variables_like(totals);
        let (keep, ()) = self.nested(|this| {
            let chunk = Operand::Var(over_chunks.counter);
            let is_first = this.test(Primitive::Eq, &[chunk, index(0)]);
            this.when(is_first, |this| this.store_row(&before, rows.row, &combiner.identity));
            let next = this.compute(Add, chunk, index(1));
            let entry = this.entry(rows, next);
            this.store_row(&before, entry, &operands(&running));
        });
        let prefixes = scan(over_chunks, partials, running, keep);

        let each_chunk = self.over_chunks(rows, chunks, |this, chunk, inner| {
            let entry = this.entry(rows, chunk);
            let carry = this.load_row(&before, entry);
            let ceiling = is_float_sum.then(|| {
                let next = this.compute(Add, entry, rows.count);
                let (end, lowest) =
                    (this.load_row(&before, next)[0], this.load_row(&of_chunks.table, entry)[1]);
                this.ceiling(end, lowest, this.plan.variables[totals[0].0])
            });
            let elements = this.elements_at(chunks, &inner, elements);
            let within = this.variables_like(totals);
            let (body, ()) = this.nested(|this| {
                let mut combined = this.combine(combiner, &carry, &operands(&within));
                if let Some(ceiling) = ceiling {
                    let (is_over, to) =
                        (this.test(Lt, &[ceiling, combined[0]]), this.variables_like(totals)[0]);
                    combined[0] = this.define(to, Select, &[is_over, ceiling, combined[0]]);
                }
                for (&to, value) in totals.iter().zip(combined) {
                    this.define(to, Primitive::Copy, &[value]);
                }
                this.at_point(chunks, &inner, body);
            });
            this.block.push(scan(inner, elements, within, body));
        });
        (prefixes, each_chunk)
    }

    /// The same sum, beside the lowest of its terms and zero.
    fn with_lowest(&mut self, elements: &Elements, sum: &Combiner) -> (Elements, Combiner) {
        let [left, right, lower] = [(); 3].map(|()| self.variables_like(&sum.left)[0]);
        let (step, lower) = self.nested(|this| this.define(lower, Min, &operands(&[left, right])));
        let combiner = Combiner {
            built_in: None,
            identity: sum.identity.repeat(2),
            left: vec![sum.left[0], left],
            right: vec![sum.right[0], right],
            body: [&sum.body[..], &step].concat(),
            combined: vec![sum.combined[0], lower],
        };
        (Elements { body: elements.body.clone(), values: elements.values.repeat(2) }, combiner)
    }

    /// What no running sum in a chunk may pass. Its total was grouped in another way than its prefixes
    /// are, so a rising sum could otherwise end above where the next chunk starts.
    fn ceiling(&mut self, end: Operand, lowest: Operand, ty: ElementType) -> Operand {
        let [zero, none] = [0.0, f64::INFINITY].map(|it| Operand::Constant(rounded(ty, it)));
        let (may_fall, to) = (self.test(Lt, &[lowest, zero]), self.plan.new_variable(ty));
        self.define(to, Select, &[may_fall, none, end])
    }
}

//! Inner parallel loops, reductions and scans: shared by a team, or serial in one unit.
//!
//! Which values are combined with which depends only on the number of points and the team, so the
//! same data give the same bits.

use super::Lowering;
use super::team::ALWAYS;
use crate::element::ElementType::{self, U32, U64};
use crate::gpu_compiler::analysis::Fact;
use crate::gpu_compiler::plan::evaluate::rounded;
use crate::gpu_compiler::shader::{Cell, Memory, Span, Value, word};
use crate::program::{Axis, BuiltIn, Combiner, Elements, Operand, Primitive, Statement, Var};

/// How many floats a unit adds up before it starts a new partial sum.
const SUM_BLOCK: u64 = 512;
/// The steps of a tree are written out if its operation has no more statements than this.
const SHORT_COMBINER: usize = 24;

/// An operation, and the variables whose registers its operands and results are held as.
type Combination<'a> = (&'a Combiner, &'a [Var]);

impl Lowering<'_> {
    /// The type in which the points of a construct are counted.
    pub(super) fn counter_type(&self, axes: &[Axis]) -> ElementType {
        if axes.iter().all(|axis| self.facts.hold(axis.counter, Fact::WordLoop)) {
            U32
        } else {
            U64
        }
    }

    fn counts(&self, axes: &[Axis]) -> Vec<Value> {
        let (c, ty) = (self.code, self.counter_type(axes));
        let count = |axis: &Axis| {
            let [start, end] = [axis.start, axis.end].map(|it| self.value_as(it, ty));
            let step = self.step(axis, ty);
            let is = |bound: Value, number| bound.constant().is_some_and(|it| it.raw == number);
            let span = if is(start, 0) { end } else { c.sub(c.max(start, end), start) };
            c.add(c.div(span, step), c.min(c.rem(span, step), 1))
        };
        axes.iter().map(count).collect()
    }

    /// For nested loops in this order. A space with no points takes no time, however long an axis is.
    fn nested_counts(&self, mut counts: Vec<Value>, order: &[usize]) -> Vec<Value> {
        let c = self.code;
        if let [outermost, inner @ ..] = order {
            let any = |count: Value, &axis: &usize| c.mul(count, c.min(counts[axis], 1));
            counts[*outermost] = inner.iter().fold(counts[*outermost], any);
        }
        counts
    }

    /// A unit that takes several points at once counts them as one.
    fn step(&self, axis: &Axis, ty: ElementType) -> Value {
        let width = self.mapping.vectors.width_along(axis.counter);
        self.code.mul(self.value_as(axis.step, ty), width as u64)
    }

    /// Defines an axis's counter at its step number `along`.
    fn step_to(&mut self, axis: &Axis, along: Value) {
        let (c, ty) = (self.code, along.ty());
        let offset = c.mul(along, self.step(axis, ty));
        self.define(axis.counter, c.add(self.value_as(axis.start, ty), offset), false);
    }

    /// Defines the counters at a point. Consecutive points differ in the last axis of `order`.
    pub(super) fn locate(
        &mut self,
        axes: &[Axis],
        order: &[usize],
        counts: &[Value],
        point: Value,
    ) {
        let (c, mut rest) = (self.code, point);
        for (depth, &position) in order.iter().enumerate().rev() {
            let mut along = rest;
            if depth > 0 {
                rest = c.div(along, counts[position]);
                along = c.sub(along, c.mul(rest, counts[position]));
            }
            self.step_to(&axes[position], along);
        }
    }

    /// This unit's points, if neighbours take neighbouring ones.
    fn interleaved(&self, axes: &[Axis], counts: &[Value]) -> Span {
        let (c, ty) = (self.code, self.counter_type(axes));
        let points = counts.iter().fold(c.cast(word(1), ty), |all, &count| c.mul(all, count));
        let may_wrap = !axes.iter().all(|axis| self.facts.hold(axis.counter, Fact::ShortLoop));
        let span = Span::new(c.cast(self.members.member, ty), points);
        span.step_by(u64::from(self.members.size), may_wrap)
    }

    /// This unit's points, if each takes a run of them.
    fn consecutive(&self, axes: &[Axis], counts: &[Value]) -> Span {
        let (c, Span { start: member, end: points, step: size, .. }) =
            (self.code, self.interleaved(axes, counts));
        let (each, extra) = (c.div(points, size), c.rem(points, size));
        let start_of = |member| c.add(c.mul(member, each), c.min(member, extra));
        Span::new(start_of(member), start_of(c.add(member, 1)))
    }

    pub(super) fn par(&mut self, axes: &[Axis], body: &[Statement]) {
        let (c, counts, order) = (self.code, self.counts(axes), self.mapping.arrange(axes));
        if !self.together {
            return self.serial_loops(axes, &order, &self.nested_counts(counts, &order), body);
        }
        self.apart(ALWAYS, |this| {
            c.count(this.interleaved(axes, &counts), |point| {
                this.locate(axes, &order, &counts, point);
                this.in_lanes(axes, &order, |this| this.block(body));
            });
        });
        self.rejoin();
    }

    fn serial_loops(
        &mut self,
        axes: &[Axis],
        order: &[usize],
        counts: &[Value],
        body: &[Statement],
    ) {
        let Some((&first, rest)) = order.split_first() else { return self.block(body) };
        self.code.count(Span::new(0, counts[first]), |along| {
            self.step_to(&axes[first], along);
            self.serial_loops(axes, rest, counts, body);
        });
    }

    fn held_like(&self, operands: &[Operand], like: &[Var]) -> Vec<Value> {
        operands.iter().zip(like).map(|(&it, &var)| self.value_as(it, self.held_as(var))).collect()
    }

    fn define_like(&mut self, variables: &[Var], values: &[Value], like: &[Var]) {
        for ((&var, &value), &like) in variables.iter().zip(values).zip(like) {
            self.define(var, value, self.extends_sign(Operand::Var(like)));
        }
    }

    fn identity(&self, (combiner, like): Combination<'_>) -> Vec<Cell> {
        self.code.cells(&self.held_like(&combiner.identity, like))
    }

    fn evaluate(&mut self, elements: &Elements, (_, like): Combination<'_>) -> Vec<Value> {
        self.block(&elements.body);
        self.held_like(&elements.values, like)
    }

    fn combine(&mut self, how: Combination<'_>, left: &[Value], right: &[Value]) -> Vec<Value> {
        let (combiner, like) = how;
        if combiner.built_in == Some(BuiltIn::Sum) && left[0].ty().is_float() {
            // Unlike an addition, this leaves a compiler free to fuse the term's product.
            let (ty, term, total) = (left[0].ty(), right[0], left[0]);
            let one = Value::Constant(rounded(ty, 1.0));
            return vec![self.code.compute(Primitive::MulAdd, ty, &[term, one, total])];
        }
        self.define_like(&combiner.left, left, like);
        self.define_like(&combiner.right, right, like);
        self.block(&combiner.body);
        self.held_like(&combiner.combined, like)
    }

    /// The running combinations of the points that a unit takes at once.
    fn prefixes(
        &mut self,
        (axes, order): (&[Axis], &[usize]),
        elements: &Elements,
        how: Combination<'_>,
    ) -> Vec<Vec<Value>> {
        let mut prefixes: Vec<Vec<Value>> = Vec::new();
        self.in_lanes(axes, order, |this| {
            let values = this.evaluate(elements, how);
            let total = prefixes.last().map(|before| this.combine(how, before, &values));
            prefixes.push(total.unwrap_or(values));
        });
        prefixes
    }

    fn append(&mut self, how: Combination<'_>, total: &[Cell], values: &[Value]) {
        let c = self.code;
        c.set_all(total, &self.combine(how, &c.get_all(total), values));
    }

    fn adds_floats(&self, (combiner, _): Combination<'_>) -> bool {
        combiner.body.iter().any(|statement| {
            matches!(*statement, Statement::Let { to, op: Primitive::Add, .. } if self.held_as(to).is_float())
        })
    }

    /// Combines in order what `each` gives for the points of `span`.
    fn fold(
        &mut self,
        how: Combination<'_>,
        span: Span,
        each: &mut dyn FnMut(&mut Self, Value) -> Vec<Value>,
    ) -> Vec<Value> {
        let c = self.code;
        let mut run = |this: &mut Self, span| {
            let total = this.identity(how);
            c.count(span, |point| {
                let values = each(this, point);
                this.append(how, &total, &values);
            });
            c.get_all(&total)
        };
        if !self.adds_floats(how) || span.end.constant().is_some_and(|end| end.raw <= SUM_BLOCK) {
            return run(self, span);
        }
        let (total, block) = (self.identity(how), c.mul(span.step, SUM_BLOCK));
        c.count(span.step_by(block, true), |start| {
            let end = c.add(start, c.min(block, c.sub(span.end, start)));
            let partial = run(self, Span { start, end, ..span });
            self.append(how, &total, &partial);
        });
        c.get_all(&total)
    }

    fn serial_fold(
        &mut self,
        how: Combination<'_>,
        (axes, counts): (&[Axis], &[Value]),
        order: &[usize],
        elements: &Elements,
    ) -> Vec<Value> {
        let Some((&first, rest)) = order.split_first() else { return self.evaluate(elements, how) };
        self.fold(how, Span::new(0, counts[first]), &mut |this, along| {
            this.step_to(&axes[first], along);
            this.serial_fold(how, (axes, counts), rest, elements)
        })
    }

    /// Runs `step` for the distances 1, 2, 4 and so on below the size of a group.
    fn doubling(&mut self, (combiner, _): Combination<'_>, mut step: impl FnMut(&mut Self, Value)) {
        let (c, levels) = (self.code, self.members.group_size.ilog2());
        if self.members.has_planes && combiner.body.len() <= SHORT_COMBINER {
            (0..levels).for_each(|level| step(self, word(1 << level)));
        } else {
            c.count(Span::new(0, word(levels)), |level| step(self, c.shl(word(1), level)));
        }
    }

    pub(super) fn reduce(
        &mut self,
        axes: &[Axis],
        elements: &Elements,
        how: Combination<'_>,
        ordered: bool,
    ) {
        let (c, counts, results) = (self.code, self.counts(axes), how.1);
        let order = if ordered { (0..axes.len()).collect() } else { self.mapping.arrange(axes) };
        if !self.together {
            let counts = self.nested_counts(counts, &order);
            let total = self.serial_fold(how, (axes, &counts), &order, elements);
            return self.define_like(results, &total, results);
        }
        let own = self.identity(how);
        self.apart(ALWAYS, |this| {
            let share = if ordered { Self::consecutive } else { Self::interleaved };
            let total = this.fold(how, share(this, axes, &counts), &mut |this, point| {
                this.locate(axes, &order, &counts, point);
                this.prefixes((axes, &order), elements, how).pop().expect("a unit takes a point")
            });
            c.set_all(&own, &total);
        });
        let total = self.reduce_team(how, &own);
        self.rejoin();
        self.define_like(results, &total, results);
    }

    /// Combines the values of all units in order, and gives each the same result.
    fn reduce_team(&mut self, how: Combination<'_>, own: &[Cell]) -> Vec<Value> {
        let (c, lane, groups) = (self.code, self.members.lane, self.members.groups());
        let last_lane = word(self.members.group_size - 1);
        self.doubling(how, |this, distance| {
            let next = this.read_lane(&c.get_all(own), c.and(c.add(lane, distance), last_lane));
            let receives = c.eq(c.and(lane, c.sub(c.mul(distance, 2), 1)), 0);
            this.apart(receives, |this| this.append(how, own, &next));
        });
        let values = c.get_all(own);
        if groups == 1 {
            return self.read_lane(&values, word(0));
        }
        self.publish(&values, c.eq(lane, 0), self.members.group(c), groups);
        self.apart(ALWAYS, |this| {
            c.set_all(own, &this.published(&values, word(0), groups));
            c.count(Span::new(1, word(groups)), |group| {
                this.append(how, own, &this.published(&values, group, groups));
            });
        });
        c.get_all(own)
    }

    pub(super) fn scan(
        &mut self,
        axis: &Axis,
        elements: &Elements,
        how: Combination<'_>,
        body: &[Statement],
    ) {
        let (c, axes, totals) = (self.code, std::slice::from_ref(axis), how.1);
        let (counts, carry) = (self.counts(axes), self.identity(how));
        let base = self.adds_floats(how).then(|| self.identity(how));
        // A running sum starts again in each block of rounds, so that it does not drift.
        let start_round = |this: &mut Self, round: Value| {
            let Some(base) = &base else { return };
            c.when(c.eq(c.rem(round, SUM_BLOCK), 0), || {
                this.append(how, base, &c.get_all(&carry));
                c.set_all(&carry, &this.held_like(&how.0.identity, totals));
            });
        };
        let run_body = |this: &mut Self, prefix: Vec<Value>| {
            let whole = base.as_ref().map(|base| this.combine(how, &c.get_all(base), &prefix));
            this.define_like(totals, &whole.unwrap_or(prefix), totals);
            this.block(body);
        };
        if !self.together {
            return c.count(Span::new(0, counts[0]), |along| {
                self.step_to(axis, along);
                let values = self.evaluate(elements, how);
                start_round(self, along);
                self.append(how, &carry, &values);
                run_body(self, c.get_all(&carry));
            });
        }
        let span = self.interleaved(axes, &counts);
        let (member, rounds) = (span.start, Span { start: c.cast(word(0), span.end.ty()), ..span });
        c.count_with(rounds, None, |first| {
            let active = c.lt(member, c.sub(span.end, first));
            self.step_to(axis, c.add(first, member));
            let width = self.mapping.vectors.width_along(axis.counter);
            let own: Vec<Vec<Cell>> = (0..width).map(|_| self.identity(how)).collect();
            self.apart(active, |this| {
                let prefixes = this.prefixes((axes, &[0]), elements, how);
                own.iter().zip(prefixes).for_each(|(cells, values)| c.set_all(cells, &values));
            });
            if base.is_some() {
                self.apart(ALWAYS, |this| start_round(this, c.div(first, span.step)));
            }
            let before = self.scan_team(how, &own, &carry);
            self.apart(active, |this| {
                let mut lanes = own.iter();
                this.in_lanes(axes, &[0], |this| {
                    let within = c.get_all(lanes.next().expect("each lane has a prefix"));
                    let prefix = this.combine(how, &before, &within);
                    run_body(this, prefix);
                });
            });
            let buffers = (0..self.shader.buffers.len()).map(Memory::Buffer);
            let arrays = (0..self.shader.shared.len()).map(Memory::Shared);
            buffers.chain(arrays).filter(|&memory| Some(memory) != self.exchange()).collect()
        });
        self.rejoin();
    }

    /// Extends each unit's `own` prefixes to the start of its group, and appends the whole team's
    /// values to `carry`. Gives the combination of all that comes before the group.
    ///
    /// This is Sklansky's scan: each run of units goes on from the very value that ends the run before
    /// it, so rounding cannot make a rising sum fall.
    fn scan_team(&mut self, how: Combination<'_>, own: &[Vec<Cell>], carry: &[Cell]) -> Vec<Value> {
        let (c, lane, groups) = (self.code, self.members.lane, self.members.groups());
        let (last_lane, last) = (word(self.members.group_size - 1), &own[own.len() - 1]);
        self.doubling(how, |this, distance| {
            let run_start = c.sub(lane, c.and(lane, c.sub(distance, 1)));
            let earlier = this.read_lane(&c.get_all(last), c.and(c.sub(run_start, 1), last_lane));
            this.apart(c.eq(c.and(lane, distance), distance), |this| {
                for prefix in own {
                    c.set_all(prefix, &this.combine(how, &earlier, &c.get_all(prefix)));
                }
            });
        });
        let (values, before) = (c.get_all(last), c.cells(&c.get_all(carry)));
        if groups == 1 {
            let whole = self.read_lane(&values, last_lane);
            self.apart(ALWAYS, |this| this.append(how, carry, &whole));
        } else {
            let own_group = self.members.group(c);
            self.publish(&values, c.eq(lane, last_lane), own_group, groups);
            self.apart(ALWAYS, |this| {
                c.count(Span::new(0, word(groups)), |group| {
                    c.when(c.eq(group, own_group), || c.set_all(&before, &c.get_all(carry)));
                    this.append(how, carry, &this.published(&values, group, groups));
                });
            });
        }
        c.get_all(&before)
    }
}

//! Writes the loops that `gather` has planned.

use std::collections::HashMap;

use super::super::draft::{Draft, Writes, renamed_domain, renamed_path};
use super::super::forms::Form;
use super::Accumulator;
use super::gather::{Group, Kept, Plan};
use super::hoist::Hoisted;
use super::sites::{Entry, Level, Loop, Target};
use super::solve::{Coordinate, axes_round};
use crate::ir::{
    Action, Axis, Block, Domain, Expr, Kind, MemoryId, Op, Place, Point, Renaming, Safety, Var,
    Write,
};

impl Accumulator<'_, '_> {
    /// One loop over elements, in which each group adds its sums.
    pub(super) fn nest(
        &mut self,
        whole: &Loop<'_>,
        groups: &[&Group],
        hoisted: &Hoisted,
        kept: &Kept,
    ) {
        let (first, mut axes, mut names) = (&groups[0].plans[0], Vec::new(), Renaming::default());
        let round = axes_round(&whole.levels(&groups[0].route).expect("it was planned"));
        let mut along = HashMap::new();
        for (at, (coordinate, extent)) in
            first.coordinates.iter().zip(self.extents(first)).enumerate()
        {
            if let Coordinate::Solved(..) = coordinate {
                axes.push(self.d.b.axis_below(extent));
                along.insert(at, axes[axes.len() - 1].counter);
                continue;
            }
            for axis in round.iter().filter(|it| coordinate.counters().contains(&it.counter)) {
                let own = match self.has_fixed_ends(whole, axis) {
                    true => with_ends(*axis, hoisted),
                    false => self.d.b.axis_below(extent),
                };
                let counter = self.d.b.fresh(self.d.b.variables[axis.counter].kind);
                names.set(axis.counter, counter);
                axes.push(Axis { counter, ..own });
            }
        }
        let (body, ()) = self.inner(|it| {
            let mut sums = Vec::<(&Plan, Var)>::new();
            for group in groups {
                let mut nest = Nest {
                    whole,
                    group,
                    hoisted,
                    kept,
                    along: &along,
                    names: names.clone(),
                    memories: HashMap::new(),
                };
                for (plan, sum) in nest.elements().into_iter().zip(nest.sums(it)) {
                    match sums.iter_mut().find(|(other, _)| is_same_element(other, plan)) {
                        Some((_, so_far)) => *so_far = it.d.plus(*so_far, sum),
                        None => sums.push((plan, sum)),
                    }
                }
            }
            sums.into_iter()
                .for_each(|(plan, sum)| it.add_to(plan, sum, (&along, hoisted, &names), &axes));
        });
        if axes.is_empty() {
            return self.d.b.extend(body);
        }
        // The coordinates may wrap before they are tested, which the race proof does not follow.
        let proved = first
            .coordinates
            .iter()
            .all(|it| !matches!(it, Coordinate::Own(form, own) if *form != Form::of(own[0])));
        self.d.b.push(Action::Par { domain: Domain::Axes(axes), body, proved });
    }

    fn add_to(
        &mut self,
        plan: &Plan,
        value: Var,
        (along, hoisted, names): (&HashMap<usize, Var>, &Hoisted, &Renaming),
        axes: &[Axis],
    ) {
        let path = renamed_path(&plan.site.path, names);
        let memory = match plan.site.target {
            Target::Variable(var) => {
                return self.d.b.push(Action::Accumulate { place: Place { var, path }, value });
            }
            Target::Memory(memory) => memory,
        };
        let name = |var: Var| hoisted.get(&var).copied().unwrap_or(names.of(var));
        let (mut index, mut tested) = (Vec::new(), [Vec::new(), Vec::new()]);
        for (at, (coordinate, extent)) in
            plan.coordinates.iter().zip(self.extents(plan)).enumerate()
        {
            let own =
                along.get(&at).copied().unwrap_or_else(|| self.computed(coordinate.form(), &name));
            let form = |var| self.definitions.form(self.d.b.variables, var);
            if !axes.iter().any(|it| it.counter == own && form(it.end) == form(extent)) {
                tested[0].push(own);
                tested[1].push(extent);
            }
            index.push(own);
        }
        let store = Action::Store {
            memory,
            index: Point::Axes(index),
            path,
            value,
            how: Write::Pending,
            expected: None,
            old: None,
        };
        match contains(self.d, tested) {
            Some(is_inside) => self.d.b.when(is_inside, |b| b.push(store)),
            None => self.d.b.push(store),
        }
    }
}

/// Writes the sums of one group.
struct Nest<'a> {
    whole: &'a Loop<'a>,
    group: &'a Group,
    hoisted: &'a Hoisted,
    kept: &'a Kept,
    /// The counter of each whole axis.
    along: &'a HashMap<usize, Var>,
    names: Renaming,
    memories: HashMap<MemoryId, MemoryId>,
}

type Terms<'a, 'b, 'd> = &'a mut dyn FnMut(&mut Accumulator<'b, 'd>) -> Vec<Var>;

impl<'a> Nest<'a> {
    /// One plan for each element that the group adds to.
    fn elements(&self) -> Vec<&'a Plan> {
        let plans = &self.group.plans;
        plans
            .iter()
            .enumerate()
            .filter(|(at, it)| !plans[..*at].iter().any(|other| is_same_element(it, other)))
            .map(|(_, it)| it)
            .collect()
    }

    fn is_given(&self, counter: Var) -> bool {
        self.group.plans[0].coordinates.iter().any(|it| it.counters().contains(&counter))
    }

    fn sums(&mut self, a: &mut Accumulator<'_, '_>) -> Vec<Var> {
        let levels = self.whole.levels(&self.group.route).expect("it was planned");
        let summed = axes_round(&levels)
            .into_iter()
            .filter(|it| !self.is_given(it.counter) && a.has_fixed_ends(self.whole, it));
        let summed: Vec<_> = summed.collect();
        let summed = summed.into_iter().map(|axis| {
            let counter = a.d.b.fresh(a.d.b.variables[axis.counter].kind);
            self.names.set(axis.counter, counter);
            Axis { counter, ..with_ends(axis, self.hoisted) }
        });
        let domain = Domain::Axes(summed.collect());
        sum_over(a, domain, &mut |a| {
            let mut tested = [Vec::new(), Vec::new()];
            for (at, coordinate) in self.group.plans[0].coordinates.iter().enumerate() {
                let Coordinate::Solved(form, counter, step) = coordinate else { continue };
                let (own, rest) = (self.along[&at], form.split(*counter).1);
                let distance = Form::default().plus(&Form::of(own).plus(&rest, -1), step.signum());
                let name = |var: Var| self.hoisted.get(&var).copied().unwrap_or(self.names.of(var));
                let mut solved = a.computed(&distance, &name);
                if step.abs() > 1 {
                    let operands = [solved, a.d.b.index(step.unsigned_abs() as usize)];
                    tested[0].push(a.d.b.exact(Op::Rem, &operands));
                    tested[1].push(a.d.b.index(1));
                    solved = a.d.b.exact(Op::Div, &operands);
                }
                self.names.set(*counter, solved);
            }
            let is_on_step = contains(a.d, tested);
            only_if(a, is_on_step.map(|it| (it, true)), &mut |a| self.level(a, &levels, 0))
        })
    }

    fn level(
        &mut self,
        a: &mut Accumulator<'_, '_>,
        levels: &[Level<'_>],
        depth: usize,
    ) -> Vec<Var> {
        let Some(level) = levels.get(depth) else {
            let total = |element: &Plan| {
                let terms = self
                    .group
                    .plans
                    .iter()
                    .filter(|it| is_same_element(it, element))
                    .map(|it| self.names.of(it.site.value));
                terms
                    .collect::<Vec<_>>()
                    .into_iter()
                    .reduce(|sum, it| a.d.plus(sum, it))
                    .expect("it is among them")
            };
            return self.elements().into_iter().map(total).collect();
        };
        let axes = match &level.entry {
            Entry::Branch(condition, side) => {
                return only_if(a, Some((self.names.of(*condition), *side)), &mut |a| {
                    self.stage(a, levels, depth)
                });
            }
            Entry::Loop(domain @ Domain::Whole { .. }) => {
                let domain = renamed_domain(&mut a.d.b, domain, &mut self.names);
                return sum_over(a, domain, &mut |a| self.stage(a, levels, depth));
            }
            Entry::Loop(Domain::Axes(axes)) => axes,
        };
        let (mut tested, mut inside, mut summed) =
            ([Vec::new(), Vec::new()], Vec::new(), Vec::new());
        for axis in axes {
            let is_fixed = a.has_fixed_ends(self.whole, axis);
            let is_solved = self.group.plans[0]
                .coordinates
                .iter()
                .any(|it| matches!(it, Coordinate::Solved(_, own, _) if *own == axis.counter));
            if !self.is_given(axis.counter) {
                summed.extend((!is_fixed).then_some(*axis));
            } else if is_solved || !is_fixed {
                let own = self.axis(*axis, is_fixed);
                tested[0].push(if a.d.b.is_zero(own.start) {
                    own.counter
                } else {
                    a.d.b.op(Op::WrappingSub, &[own.counter, own.start])
                });
                tested[1].push(a.d.count(own));
                inside.push(own);
            }
        }
        let is_inside = contains(a.d, tested);
        only_if(a, is_inside.map(|it| (it, true)), &mut |a| {
            for Axis { counter, start, end } in inside.iter().copied() {
                a.d.b.push(Action::Assume { low: start, gap: 0, high: counter });
                a.d.b.push(Action::Assume { low: counter, gap: 1, high: end });
            }
            let domain = renamed_domain(&mut a.d.b, &Domain::Axes(summed.clone()), &mut self.names);
            sum_over(a, domain, &mut |a| self.stage(a, levels, depth))
        })
    }

    fn axis(&self, axis: Axis, is_fixed: bool) -> Axis {
        let [counter, start, end] =
            [axis.counter, axis.start, axis.end].map(|it| self.names.of(it));
        if is_fixed {
            Axis { counter, ..with_ends(axis, self.hoisted) }
        } else {
            Axis { counter, start, end }
        }
    }

    fn stage(
        &mut self,
        a: &mut Accumulator<'_, '_>,
        levels: &[Level<'_>],
        depth: usize,
    ) -> Vec<Var> {
        let (stage, mut route) = (&self.group.stages[depth], self.group.route[..=depth].to_vec());
        route[depth].1 = 0;
        for &var in &stage.kept {
            let index = position_in(a.d, &levels[..=depth], self.hoisted, &self.names);
            let own = self.names.fresh(a.d.b.variables, var);
            a.d.b.variables[own].is_outcome = false;
            a.d.b.push(Action::Let {
                var: own,
                value: Expr::load(self.kept[&(route.clone(), var)], index),
            });
        }
        let statements = a.d.copy(&stage.statements, &mut self.names, &mut self.memories);
        a.d.b.extend(statements);
        self.level(a, levels, depth + 1)
    }
}

fn is_same_element(a: &Plan, b: &Plan) -> bool {
    let fields = |plan: &Plan| {
        plan.site
            .path
            .iter()
            .map(|it| if let crate::ir::Step::Field(it) = it { Some(it.clone()) } else { None })
            .collect::<Vec<_>>()
    };
    let is_same = |pair: (&Coordinate, &Coordinate)| {
        matches!(pair, (Coordinate::Solved(..), Coordinate::Solved(..))) || pair.0 == pair.1
    };
    a.site.target == b.site.target
        && fields(a) == fields(b)
        && a.coordinates.iter().zip(&b.coordinates).all(is_same)
}

pub fn with_ends(axis: Axis, hoisted: &Hoisted) -> Axis {
    Axis { start: hoisted[&axis.start], end: hoisted[&axis.end], ..axis }
}

/// The index of this iteration of `levels`, in memory that has an element for each.
pub fn position_in(
    d: &mut Draft<'_>,
    levels: &[Level<'_>],
    hoisted: &Hoisted,
    names: &Renaming,
) -> Point {
    let mut index = Vec::new();
    for level in levels {
        match &level.entry {
            Entry::Loop(Domain::Axes(axes)) => {
                index.extend(axes.iter().map(|it| {
                    d.steps(Axis { counter: names.of(it.counter), ..with_ends(*it, hoisted) })
                }));
            }
            Entry::Loop(Domain::Whole { point, extents }) => {
                index.push(
                    d.position(&Point::Whole(names.of(*point)), &Point::Whole(hoisted[extents])),
                );
            }
            Entry::Branch(..) => {}
        }
    }
    Point::Axes(index)
}

fn contains(d: &mut Draft<'_>, [index, extents]: [Vec<Var>; 2]) -> Option<Var> {
    let (is_tested, safety) = (!index.is_empty(), Safety::Unknown);
    is_tested.then(|| {
        d.b.define(
            Kind::Unknown,
            Expr::Contains { index: Point::Axes(index), extents: Point::Axes(extents), safety },
        )
    })
}

/// The terms where the condition has this value, and otherwise zeros.
fn only_if<'b, 'd>(
    a: &mut Accumulator<'b, 'd>,
    condition: Option<(Var, bool)>,
    terms: Terms<'_, 'b, 'd>,
) -> Vec<Var> {
    let Some((condition, side)) = condition else { return terms(a) };
    let (mut taken, values) = a.inner(|a| terms(a));
    let cells = values.into_iter().map(|value| {
        let zero = a.d.define(a.d.is_number(value), Expr::Blank);
        let cell = a.d.mutable(zero);
        taken.extend(a.d.b.nested(|b| b.assign(cell, value)));
        cell
    });
    let cells: Vec<_> = cells.collect();
    let (then, otherwise) = if side { (taken, Block::new()) } else { (Block::new(), taken) };
    a.d.b.push(Action::If { condition, then, otherwise });
    cells.into_iter().map(|it| a.d.read(it)).collect()
}

fn sum_over<'b, 'd>(
    a: &mut Accumulator<'b, 'd>,
    domain: Domain,
    terms: Terms<'_, 'b, 'd>,
) -> Vec<Var> {
    if domain.counters().is_empty() {
        return terms(a);
    }
    let (mut body, values) = a.inner(|a| terms(a));
    if let [value] = values[..] {
        return vec![a.d.sum(domain, body, value)];
    }
    let (last, all) = a.d.inner(|d| d.list(values.clone()));
    body.extend(last);
    let sums = a.d.sum(domain, body, all);
    let each = values.into_iter().enumerate().map(|(at, value)| {
        let sum = a.d.entry(sums, at);
        a.d.like(sum, value)
    });
    each.collect()
}

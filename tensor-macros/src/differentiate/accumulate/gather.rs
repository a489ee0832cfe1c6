//! Turns additions round: a loop over the elements, each of which sums the terms that reach it.
//!
//! A term is computed again, from the statements that lead to its site. What is costly, or cannot be
//! computed again, the original loop leaves in scratch memory. That is legal if the original loop
//! neither reads nor overwrites what it adds to, and changes nothing else that those statements read.

use std::collections::{HashMap, HashSet};

use super::super::draft::{Draft, Writes, renamed_domain, renamed_path};
use super::super::forms::Form;
use super::super::prune::{Roots, declared_memories, prune};
use super::Accumulator;
use super::hoist::Hoisted;
use super::sites::{Entry, Level, Loop, Route, Site, Target, edited};
use super::solve::{Coordinate, axes_round};
use crate::ir::{
    Action, Axis, Block, Domain, Expr, Kind, MemoryId, Op, Origin, Place, Point, Renaming, Safety,
    Statement, Var, Write, accesses, any_statement, assigned_variables, defined_variables,
    has_loops, used_variables,
};
use crate::schedule::cost::is_heavy;

pub struct Plan {
    site: Site,
    coordinates: Vec<Coordinate>,
}

/// What gives the terms at one level round their sites.
struct Stage {
    statements: Block,
    /// The values that come from scratch memory.
    kept: Vec<Var>,
}

/// Sites in one block whose counters follow in the same way, and which therefore share their statements.
struct Group {
    plans: Vec<Plan>,
    stages: Vec<Stage>,
    route: Route,
}

/// Where the original loop leaves each value, by the block that has it.
type Kept = HashMap<(Route, Var), MemoryId>;

impl Accumulator<'_, '_> {
    pub(super) fn plan(&mut self, whole: &Loop<'_>, site: &Site, slides: bool) -> Option<Plan> {
        let levels = whole.levels(&site.route)?;
        let solve = |slides| self.solve(whole, site, &levels, slides);
        let plan =
            Plan { coordinates: solve(slides).or_else(|| solve(false))?, site: site.clone() };
        self.stages(whole, &levels, &[&plan]).map(|_| plan)
    }

    fn stages(
        &self,
        whole: &Loop<'_>,
        levels: &[Level<'_>],
        plans: &[&Plan],
    ) -> Option<Vec<Stage>> {
        let variables = &*self.d.b.variables;
        let mut needed: HashSet<_> = plans.iter().map(|it| it.site.value).collect();
        let is_loop = |it: &Level<'_>| matches!(it.entry, Entry::Loop(_));
        let innermost = levels.iter().rposition(is_loop).unwrap_or(0);
        let spreads = plans[0].coordinates.iter().any(|it| !it.counters().is_empty());
        let mut stages = Vec::new();
        for (depth, level) in levels.iter().enumerate().rev() {
            let prefix = &whole.without_outer_changes(&level.block[..level.position]);
            let slice = |roots: &HashSet<Var>| {
                prune(variables, prefix, Roots { variables: roots.clone(), ..Roots::default() })
            };
            let statements = slice(&needed);
            let turn =
                levels[..=depth].iter().rfind(|it| is_loop(it)).map_or(whole.body, |it| it.block);
            let carried = assigned_variables(turn);
            let local = declared_memories(&statements);
            let is_gone = |it: &Statement| {
                any_statement(std::slice::from_ref(it), |action| match action {
                    Action::Let { value: Expr::Read(place), .. } => carried.contains(&place.var),
                    Action::Let { value: Expr::Invoke { adds, .. }, .. } => *adds,
                    other => other.access().is_some_and(|(it, ..)| {
                        whole.written.contains(&it) && !local.contains(&it)
                    }),
                })
            };
            let is_inner = depth >= innermost && innermost > 0;
            let may_keep = self.may_keep(whole, &levels[..=depth])
                && (!is_inner || self.has_view_as_large(levels));
            let is_costly = |it: &Statement| {
                let one = std::slice::from_ref(it);
                has_loops(one) || (depth < innermost && spreads && is_heavy(one))
            };
            let hard =
                tainted(&statements, |it| is_gone(it) || (may_keep && !is_inner && is_costly(it)));
            let is_slow = depth < innermost && spreads && has_loops(&statements);
            if (!hard.is_empty() || is_slow) && !may_keep {
                return None;
            }
            let mut kept: Vec<_> = needed.iter().copied().filter(|it| hard.contains(it)).collect();
            let mut statements =
                if hard.is_empty() { statements } else { slice(&(&needed - &hard)) };
            statements.retain(|it| {
                let one = std::slice::from_ref(it);
                let is_check =
                    matches!(it.action, Action::CheckIndex { .. } | Action::Assume { .. })
                        || is_requirement(&it.action);
                let used: Vec<_> =
                    used_variables(one).into_keys().filter(|it| hard.contains(it)).collect();
                kept.extend(used.iter().filter(|_| is_check));
                is_check
                    || (used.is_empty()
                        && defined_variables(one).is_disjoint(&hard)
                        && !is_gone(it))
            });
            kept.sort_unstable();
            kept.dedup();
            needed.extend(used_variables(&statements).into_keys());
            needed = &needed - &defined_variables(&statements);
            needed.retain(|it| !kept.contains(it));
            match &level.entry {
                Entry::Branch(condition, _) => needed.extend([*condition]),
                Entry::Loop(Domain::Whole { extents, .. }) => needed.extend([*extents]),
                Entry::Loop(Domain::Axes(axes)) => {
                    needed.extend(
                        axes.iter()
                            .filter(|it| !self.has_fixed_ends(whole, it))
                            .flat_map(|it| [it.start, it.end]),
                    );
                }
            }
            stages.insert(0, Stage { statements, kept });
        }
        Some(stages)
    }

    /// Whether there can be scratch memory with an element for each iteration of these loops.
    fn may_keep(&self, whole: &Loop<'_>, levels: &[Level<'_>]) -> bool {
        let is_top = self.loops == 0 && !self.is_helper;
        let is_sized = |var: Var| {
            self.is_fixed(whole, var)
                && (is_top || self.definitions.is_bounded(self.d.b.variables, self.known, var))
        };
        levels.iter().all(|level| match &level.entry {
            Entry::Loop(Domain::Axes(axes)) => axes
                .iter()
                .all(|it| self.has_fixed_ends(whole, it) && is_sized(it.start) && is_sized(it.end)),
            Entry::Loop(Domain::Whole { extents, .. }) => is_sized(*extents),
            Entry::Branch(..) => true,
        })
    }

    /// Whether some memory has an element for each term already, so that one more is no surprise.
    fn has_view_as_large(&self, levels: &[Level<'_>]) -> bool {
        let form = |var: Var| self.definitions.form(self.d.b.variables, var);
        let ends: Vec<_> = axes_round(levels)
            .iter()
            .map(|it| form(it.end))
            .filter(|it| it.literal().is_none())
            .collect();
        self.d.memories.iter().filter(|it| it.origin != Origin::Scratch).any(|memory| {
            let mut extents: Vec<_> = memory.extents.vars().iter().map(|it| form(*it)).collect();
            ends.iter().all(|end| {
                extents.iter().position(|it| it == end).map(|at| extents.remove(at)).is_some()
            })
        })
    }

    /// Gives the loop's body without the sites, and the loops that go after it.
    pub(super) fn gather(&mut self, whole: &Loop<'_>, plans: Vec<Plan>) -> (Block, Block) {
        if plans.is_empty() {
            return (whole.body.clone(), Block::new());
        }
        let removed: Vec<_> = plans.iter().map(|it| it.site.route.clone()).collect();
        let groups = self.groups(whole, plans);
        let (hoisted, mut kept, mut stores) = (&mut Hoisted::new(), Kept::new(), Vec::new());
        let outer = self.d.b.open();
        for group in &groups {
            let levels = whole.levels(&group.route).expect("it was planned");
            let ends = axes_round(&levels)
                .into_iter()
                .filter(|it| self.has_fixed_ends(whole, it))
                .flat_map(|it| [it.start, it.end]);
            let atoms = group.plans.iter().flat_map(|it| &it.site.forms).flat_map(Form::atoms);
            for var in ends.chain(atoms).filter(|it| self.is_fixed(whole, *it)).collect::<Vec<_>>()
            {
                self.hoisted(whole, hoisted, var);
            }
            for (depth, stage) in group.stages.iter().enumerate() {
                let mut route = group.route[..=depth].to_vec();
                route[depth].1 = 0;
                for &var in &stage.kept {
                    kept.entry((route.clone(), var)).or_insert_with(|| {
                        let memory = self.room(whole, hoisted, &levels[..=depth], var);
                        stores.push((route.clone(), depth, var, memory));
                        memory
                    });
                }
            }
        }
        let before = self.d.b.close(outer);
        self.definitions.learn(self.d.b.variables, &before);
        self.d.b.extend(before);
        let rest = edited(whole.body, &mut Route::new(), &mut |route, statement| {
            let (mut block, ()) = self.d.inner(|d| {
                for (_, depth, var, memory) in stores.iter().filter(|it| it.0 == *route) {
                    let levels = whole.levels(route).expect("it was planned");
                    let (index, value) = (
                        position_in(d, &levels[..=*depth], hoisted, &Renaming::default()),
                        d.read(*var),
                    );
                    d.b.push(Action::store(*memory, index, value));
                }
            });
            block.extend((!removed.contains(route)).then_some(statement));
            block
        });
        let (loops, ()) = self.inner(|it| {
            let mut groups: Vec<_> = groups.iter().collect();
            while let Some(first) = groups.first().copied() {
                let together = groups
                    .extract_if(.., |other| {
                        std::ptr::eq(first, *other) || it.share_loop(first, other)
                    })
                    .collect::<Vec<_>>();
                it.nest(whole, &together, hoisted, &kept);
            }
        });
        self.definitions.learn(self.d.b.variables, &loops);
        (rest, loops)
    }

    fn extents(&self, plan: &Plan) -> Vec<Var> {
        match plan.site.target {
            Target::Memory(memory) => self.d.memories[memory.0].extents.vars().to_vec(),
            Target::Variable(_) => Vec::new(),
        }
    }

    /// The coordinates that give counters, each with the extent there, and its position if it is solved.
    fn key(&self, plan: &Plan) -> Vec<(Option<usize>, Coordinate, Form)> {
        let all = plan
            .coordinates
            .iter()
            .zip(self.extents(plan))
            .enumerate()
            .filter(|(_, (it, _))| !it.counters().is_empty());
        all.map(|(at, (it, extent))| {
            let at = matches!(it, Coordinate::Solved(..)).then_some(at);
            (at, it.clone(), self.definitions.form(self.d.b.variables, extent))
        })
        .collect()
    }

    fn groups(&self, whole: &Loop<'_>, plans: Vec<Plan>) -> Vec<Group> {
        let mut groups = Vec::<Group>::new();
        let block_of = |route: &Route| route[..route.len() - 1].to_vec();
        for plan in plans {
            let levels = whole.levels(&plan.site.route).expect("it was planned");
            let stages = self.stages(whole, &levels, &[&plan]).expect("it was planned");
            // A plain sum of products may become tiles, and a costly term is better computed once.
            let sums = axes_round(&levels).len()
                > plan.coordinates.iter().flat_map(Coordinate::counters).count();
            let is_alone = sums
                && !stages.iter().any(|it| is_heavy(&it.statements) || has_loops(&it.statements));
            let joined = groups.iter().position(|it| {
                (!is_alone
                    || it.plans[0].site.target == plan.site.target
                        && it.plans[0].site.forms == plan.site.forms)
                    && block_of(&it.route) == block_of(&plan.site.route)
                    && self.key(&it.plans[0]) == self.key(&plan)
            });
            let merged = joined.and_then(|at| {
                let route = plan.site.route.clone().max(groups[at].route.clone());
                let all: Vec<_> = groups[at].plans.iter().chain([&plan]).collect();
                Some((at, self.stages(whole, &whole.levels(&route)?, &all)?, route))
            });
            match merged {
                Some((at, stages, route)) => {
                    (groups[at].stages, groups[at].route) = (stages, route);
                    groups[at].plans.push(plan);
                }
                None => {
                    groups.push(Group { route: plan.site.route.clone(), plans: vec![plan], stages })
                }
            }
        }
        groups
    }

    /// Whether both run over the same whole axes of their memories.
    fn share_loop(&self, a: &Group, b: &Group) -> bool {
        let [a, b] = [a, b].map(|group| {
            let key = self.key(&group.plans[0]).into_iter();
            key.map(|(at, _, extent)| at.zip(Some(extent))).collect::<Option<Vec<_>>>()
        });
        a == b && a.is_some_and(|it| !it.is_empty())
    }

    fn room(
        &mut self,
        whole: &Loop<'_>,
        hoisted: &mut Hoisted,
        levels: &[Level<'_>],
        var: Var,
    ) -> MemoryId {
        let mut extents = Vec::new();
        for level in levels {
            match &level.entry {
                Entry::Loop(Domain::Axes(axes)) => {
                    extents.extend(axes.iter().map(|it| self.d.count(with_ends(*it, hoisted))))
                }
                Entry::Loop(Domain::Whole { extents: all, .. }) => {
                    let all = Point::Whole(self.hoisted(whole, hoisted, *all));
                    extents.push(self.d.product(&all));
                }
                Entry::Branch(..) => {}
            }
        }
        let memory =
            self.d.scratch("kept", Origin::Scratch, Point::Axes(extents), self.d.is_number(var));
        // A condition that is computed again might round the other way.
        if levels.iter().any(|it| matches!(it.entry, Entry::Branch(..))) {
            let witness = self.d.b.witness();
            let witness = self.d.like(witness, var);
            self.d.clear(memory, witness);
        }
        memory
    }

    /// One loop over elements, in which each group adds its sums.
    fn nest(&mut self, whole: &Loop<'_>, groups: &[&Group], hoisted: &Hoisted, kept: &Kept) {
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

fn with_ends(axis: Axis, hoisted: &Hoisted) -> Axis {
    Axis { start: hoisted[&axis.start], end: hoisted[&axis.end], ..axis }
}

/// The index of this iteration of `levels`, in memory that has an element for each.
fn position_in(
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

/// The variables that such statements give, and those that come from them.
fn tainted(block: &Block, is_such: impl Fn(&Statement) -> bool) -> HashSet<Var> {
    let (mut variables, mut memories, mut known) = (HashSet::new(), HashSet::new(), None);
    while known.replace(variables.len() + memories.len()) != Some(variables.len() + memories.len())
    {
        for one in block.chunks(1).filter(|it| !it[0].action.is_remark()) {
            let reached: Vec<_> = accesses(one).into_iter().map(|it| it.0).collect();
            if is_such(&one[0])
                || used_variables(one).keys().any(|it| variables.contains(it))
                || reached.iter().any(|it| memories.contains(it))
            {
                variables.extend(defined_variables(one).into_iter().chain(assigned_variables(one)));
                memories.extend(crate::ir::written_memories(one));
            }
        }
    }
    variables
}

fn is_requirement(action: &Action) -> bool {
    matches!(action, Action::If { .. })
        && action.blocks().into_iter().flatten().all(|it| matches!(it.action, Action::Fail { .. }))
}

//! Turns additions round: a loop over the elements, each of which sums the terms that reach it.
//!
//! A term is computed again, from the statements that lead to its site. What is costly, or cannot be
//! computed again, the original loop leaves in scratch memory. That is legal if the original loop
//! neither reads nor overwrites what it adds to, and changes nothing else that those statements read.

use std::collections::{HashMap, HashSet};

use super::super::draft::Writes;
use super::super::forms::Form;
use super::super::prune::{Roots, declared_memories, prune};
use super::Accumulator;
use super::hoist::Hoisted;
use super::nest::{position_in, with_ends};
use super::sites::{Entry, Level, Loop, Route, Site, Target, edited};
use super::solve::{Coordinate, axes_round};
use crate::ir::{
    Action, Block, Domain, Expr, MemoryId, Origin, Point, Renaming, Statement, Var, accesses,
    any_statement, assigned_variables, defined_variables, has_loops, used_variables,
};
use crate::schedule::cost::is_heavy;

pub struct Plan {
    pub site: Site,
    pub coordinates: Vec<Coordinate>,
}

/// What gives the terms at one level round their sites.
pub struct Stage {
    pub statements: Block,
    /// The values that come from scratch memory.
    pub kept: Vec<Var>,
}

/// Sites in one block whose counters follow in the same way, and which therefore share their statements.
pub struct Group {
    pub plans: Vec<Plan>,
    pub stages: Vec<Stage>,
    pub route: Route,
}

/// Where the original loop leaves each value, by the block that has it.
pub type Kept = HashMap<(Route, Var), MemoryId>;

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

    pub(super) fn extents(&self, plan: &Plan) -> Vec<Var> {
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

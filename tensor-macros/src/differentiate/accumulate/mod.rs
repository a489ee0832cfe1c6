//! Makes it safe for the iterations of a `par` to add to the cotangents outside it.
//!
//! | The additions to one memory or variable | What they become |
//! | --- | --- |
//! | no two iterations share an element | they stay |
//! | each row adds to a whole line, such as the weights of a norm | chunks of rows, with sums of their own |
//! | each index is a sum of counters | a loop over the elements, each of which gathers its terms |
//! | an index comes from memory | atomics |
//! | anything else | see `fallback` |

mod fallback;
mod gather;
mod hoist;
mod merge;
mod nest;
mod sites;
mod solve;

use std::collections::{HashMap, HashSet};
use std::mem;

use super::draft::{Draft, Writes};
use super::forms::{Definitions, Form};
use super::prepare::in_order;
use crate::ir::{
    Action, Block, Domain, Expr, MemoryId, Place, Var, Write, accesses, any_statement,
    defined_variables, for_each_statement, has_loops,
};
use sites::{Loop, Site, Target};

pub struct Accumulator<'a, 'd> {
    pub d: &'a mut Draft<'d>,
    pub definitions: Definitions,
    pub twin_types: HashMap<MemoryId, Var>,
    /// What a GPU knows before a launch.
    pub known: &'a [Var],
    pub is_helper: bool,
    /// Whether each `par` that changes a cotangent outside it runs in order.
    pub is_cautious: bool,
    /// The variables that the enclosing loops define, and how many of those loops there are.
    pub changing: HashSet<Var>,
    pub loops: usize,
}

impl<'d> Writes<'d> for Accumulator<'_, 'd> {
    fn draft(&mut self) -> &mut Draft<'d> {
        self.d
    }
}

impl Accumulator<'_, '_> {
    pub fn block(&mut self, block: Block) -> Block {
        let (block, ()) = self.inner(|it| {
            for mut statement in block {
                it.d.b.span = statement.span;
                match statement.action {
                    Action::Par { domain, body, proved } => it.parallel(domain, body, proved),
                    Action::Tiles { .. } => it.d.b.extend(vec![statement]),
                    _ => {
                        it.descend(&mut statement.action);
                        it.d.b.extend(vec![statement]);
                    }
                }
            }
        });
        block
    }

    /// Goes on with the blocks inside, whose own loop needs nothing more.
    fn descend(&mut self, action: &mut Action) {
        let repeats = !matches!(action, Action::If { .. } | Action::Labelled { .. });
        if action.blocks().is_empty() {
            return;
        }
        let outer = (self.changing.clone(), self.loops, self.d.b.span);
        if repeats {
            action.parts(&mut |part| self.changing.extend(part.defined()));
            action.blocks().into_iter().for_each(|it| self.changing.extend(defined_variables(it)));
            self.loops += 1;
        }
        for inner in action.blocks_mut() {
            *inner = self.block(mem::take(inner));
        }
        (self.changing, self.loops, self.d.b.span) = outer;
    }

    fn finish(&mut self, mut action: Action) {
        self.descend(&mut action);
        self.d.b.push(action);
    }

    fn in_order(&mut self, domain: Domain, body: Block) {
        let (block, ()) = self.d.inner(|d| in_order(d, domain, body));
        let block = self.block(block);
        self.d.b.extend(block);
    }

    fn parallel(&mut self, domain: Domain, mut body: Block, proved: bool) {
        let changes_cotangent = |it: &Action| match it {
            Action::Store { memory, .. } => self.twin_types.contains_key(memory),
            other => matches!(other, Action::Accumulate { .. }),
        };
        if !any_statement(&body, changes_cotangent) {
            return self.finish(Action::Par { domain, body, proved });
        }
        if self.is_cautious {
            return self.in_order(domain, body);
        }
        self.localise(&domain, &mut body);
        let whole = Loop::new(&domain, &body);
        let (mut gathered, mut left, mut by_rows) = (Vec::new(), Vec::new(), Vec::new());
        for (target, sites) in whole.sites_by_target(self.d.b.variables, &self.definitions) {
            let is_atomic = matches!(target, Target::Memory(it) if accesses(&body).iter().any(|(own, _, how)| (*own, *how) == (it, Some(Write::Add))));
            if !is_atomic && self.are_apart(&whole, &sites.iter().collect::<Vec<_>>()) {
                continue;
            }
            if let Some(memory) = self.summed_by_rows(&whole, target, &sites) {
                by_rows.push(memory);
                continue;
            }
            match self.plan_gathers(&whole, target, &sites).filter(|_| !is_atomic) {
                Some(plans) => gathered.extend(plans),
                None => left.push((target, sites, is_atomic)),
            }
        }
        let Some(ways) = self.fallbacks(&whole, &left) else { return self.in_order(domain, body) };
        let (mut rest, loops) = self.gather(&whole, gathered);
        let chunked = [by_rows, self.fall_back(&domain, &mut rest, ways)].concat();
        match chunked.is_empty() {
            true => self.finish(Action::Par { domain, body: rest, proved }),
            false => self.in_chunks(domain, rest, &chunked),
        }
        for mut statement in loops {
            self.descend(&mut statement.action);
            self.d.b.extend(vec![statement]);
        }
    }

    /// Whether no two iterations reach one element through these.
    fn are_apart(&self, whole: &Loop<'_>, sites: &[&Site]) -> bool {
        self.separating(whole, sites).len() == whole.counters.len()
    }

    /// The loop's counters on which any two that reach one element agree.
    fn separating(&self, whole: &Loop<'_>, sites: &[&Site]) -> Vec<Var> {
        let forms: Vec<_> = sites.iter().map(|it| it.forms.clone()).collect();
        self.definitions
            .determined(self.d.b.variables, &forms, &whole.counters, &|it| self.is_fixed(whole, it))
    }

    /// Plans the sites that cannot stay. Those of a loop that does more than gather their terms stay if they can.
    fn plan_gathers(
        &mut self,
        whole: &Loop<'_>,
        target: Target,
        sites: &[Site],
    ) -> Option<Vec<gather::Plan>> {
        if let Target::Memory(memory) = target
            && !self.may_defer(whole, memory, sites)
        {
            return None;
        }
        let mut staying = Vec::new();
        if has_loops(whole.body) || sites.iter().any(|it| it.is_lent) {
            for site in sites {
                staying.push(site);
                if !self.are_apart(whole, &staying) {
                    staying.pop();
                }
            }
        }
        let moving: Vec<_> = sites
            .iter()
            .filter(|it| !staying.iter().any(|other| other.route == it.route))
            .collect();
        let is_fixed = |form: &Form| form.atoms().all(|it| self.is_fixed(whole, it));
        let slides = moving.iter().any(|it| {
            it.forms
                .iter()
                .zip(&moving[0].forms)
                .any(|(a, b)| a != b && !(is_fixed(a) && is_fixed(b)))
        });
        moving.into_iter().map(|site| self.plan(whole, site, slides)).collect()
    }

    /// Whether the loop reads and overwrites none of the elements that it adds to.
    fn may_defer(&self, whole: &Loop<'_>, memory: MemoryId, sites: &[Site]) -> bool {
        let mut may = true;
        for_each_statement(whole.body, &mut |statement| {
            let Some((own, index, how)) = statement.action.access() else { return };
            if own != memory
                || how == Some(Write::Pending)
                || (how.is_none() && sites.iter().any(|it| it.is_lent))
            {
                return;
            }
            let forms = self.definitions.coordinates(self.d.b.variables, index, &[]);
            let differs = |(a, b): (&Form, _)| {
                a.atoms().all(|it| self.is_fixed(whole, it))
                    && a.clone().plus(b, -1).literal().is_some_and(|it| it != 0)
            };
            may &= sites.iter().all(|site| site.forms.iter().zip(&forms).any(differs));
        });
        may
    }

    /// Gives each iteration a sum of its own for each outer variable whose parts the iterations share.
    fn localise(&mut self, domain: &Domain, body: &mut Block) {
        let (whole, mut shared) = (Loop::new(domain, body), Vec::new());
        for (target, sites) in whole.sites_by_target(self.d.b.variables, &self.definitions) {
            let Target::Variable(var) = target else { continue };
            let is_single =
                matches!(&sites[..], [site] if site.route.len() == 1 && site.path.is_empty());
            if !is_single && !self.are_apart(&whole, &sites.iter().collect::<Vec<_>>()) {
                shared.push(var);
            }
        }
        for var in shared {
            let (start, own) = self.d.inner(|d| {
                let witness = d.witness_of(var);
                let zero = d.blank(witness);
                d.mutable(zero)
            });
            retarget(body, var, own);
            let (end, ()) = self.d.inner(|d| {
                let value = d.read(own);
                d.b.push(Action::Accumulate { place: Place::from(var), value });
            });
            *body = [start, mem::take(body), end].concat();
        }
        self.definitions.learn(self.d.b.variables, body);
    }
}

fn retarget(block: &mut Block, from: Var, to: Var) {
    for statement in block {
        match &mut statement.action {
            Action::Accumulate { place, .. } if place.var == from => place.var = to,
            other => other.blocks_mut().into_iter().for_each(|inner| retarget(inner, from, to)),
        }
    }
}

impl Draft<'_> {
    /// `witness` has the type of the memory's elements.
    pub fn make_atomic(&mut self, block: &mut Block, memory: MemoryId, witness: Var) {
        let is_pending = |it: &Action| matches!(it, Action::Store { memory: own, how: Write::Pending, .. } if *own == memory);
        for statement in block {
            if is_pending(&statement.action) {
                if let Action::Store { how, expected, .. } = &mut statement.action {
                    (*how, *expected) = (Write::Add, None);
                }
                continue;
            }
            let is_lent = matches!(statement.action, Action::Let { .. })
                && any_statement(std::slice::from_ref(statement), is_pending);
            for inner in statement.action.blocks_mut() {
                self.make_atomic(inner, memory, witness);
                // A helper that adds for itself then stores just its term.
                if let Some(at) = inner.iter().position(|it| {
                    is_lent && matches!(it.action.access(), Some((own, _, None)) if own == memory)
                }) && let Action::Let { var, value } = &mut inner[at].action
                {
                    let var = *var;
                    *value = Expr::Blank;
                    inner.splice(at + 1..at + 1, self.b.nested(|b| b.same_type(witness, var)));
                }
            }
        }
    }
}

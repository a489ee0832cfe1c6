//! Finds which outputs a kernel is sure to fill, and which it reads before it has written them.
//!
//! It follows only indices that are loop counters, so it may miss a fill, and never claims a false one.

use std::collections::{HashMap, HashSet};

use crate::ir::{
    Action, Argument, Block, Domain, Expr, Function, MemoryId, Place, Point, Step, Var, Write,
    for_each_statement, jumps_out,
};

#[derive(Default)]
pub struct Coverage {
    /// A run that does not fault writes each of their elements.
    pub filled: HashSet<MemoryId>,
    /// The kernel itself may read what they held before.
    pub read: HashSet<MemoryId>,
    /// A helper may, and its body cannot be seen from here.
    pub lent: HashSet<MemoryId>,
}

/// Elements that have been written: on each axis, those at one coordinate, or all.
#[derive(Clone, PartialEq)]
struct Region {
    memory: MemoryId,
    at: Vec<Option<Var>>,
}

impl Region {
    fn holds(&self, other: &Self) -> bool {
        self.memory == other.memory
            && (self.at.iter().all(Option::is_none)
                || self.at.len() == other.at.len()
                    && self.at.iter().zip(&other.at).all(|(own, it)| own.is_none() || own == it))
    }
}

pub fn coverage(function: &Function) -> Coverage {
    let mut values = HashMap::new();
    for_each_statement(&function.body, &mut |statement| {
        if let Action::Let { var, value } = &statement.action
            && !function.variables[*var].mutable
        {
            values.insert(*var, value);
        }
    });
    let mut walk = Walk { function, values, found: Coverage::default(), is_lending: false };
    let written = walk.block(&function.body, &[]);
    let whole = written.iter().filter(|it| it.at.iter().all(Option::is_none));
    Coverage { filled: whole.map(|it| it.memory).collect(), ..walk.found }
}

struct Walk<'a> {
    function: &'a Function,
    values: HashMap<Var, &'a Expr>,
    found: Coverage,
    is_lending: bool,
}

impl Walk<'_> {
    /// What `block` has written however it is left, given what was written `before` it.
    fn block(&mut self, block: &Block, before: &[Region]) -> Vec<Region> {
        let (mut known, mut sure_up_to) = (before.to_vec(), None);
        for statement in block {
            let written = self.action(&statement.action, &known);
            known.extend(written);
            if jumps_out(std::slice::from_ref(statement), None) {
                sure_up_to.get_or_insert(known.len());
            }
        }
        known[before.len()..sure_up_to.unwrap_or(known.len())].to_vec()
    }

    fn action(&mut self, action: &Action, known: &[Region]) -> Vec<Region> {
        if let Some((memory, index, how)) = action.access() {
            let region = self.region(memory, index);
            if how == Some(Write::Plain) {
                return Vec::from_iter((!action.reaches_part()).then_some(region));
            }
            if how != Some(Write::Scatter) && !known.iter().any(|it| it.holds(&region)) {
                let found = &mut self.found;
                if self.is_lending { &mut found.lent } else { &mut found.read }.insert(memory);
            }
        }
        match action {
            Action::Labelled { body, .. } => self.block(body, known),
            Action::If { then, otherwise, .. } => {
                let (mut both, other) = (self.block(then, known), self.block(otherwise, known));
                both.retain(|region| other.iter().any(|it| it.holds(region)));
                both
            }
            Action::Par { domain, body, .. } => self.each(domain, body, known),
            Action::For { axis, body } => self.each(&Domain::Axes(vec![*axis]), body, known),
            Action::Scan(scan) => {
                self.block(&scan.elements.body, known);
                self.block(&scan.combiner.combine.body, known);
                self.each(&Domain::Axes(vec![scan.axis]), &scan.body, known)
            }
            other => {
                let was_lending = self.is_lending;
                self.is_lending |= lends_output(other);
                other.blocks().into_iter().for_each(|inner| _ = self.block(inner, known));
                self.is_lending = was_lending;
                Vec::new()
            }
        }
    }

    /// A region grows to a whole axis where a counter runs over it. Any other is lost, since the
    /// loop may have no iterations.
    fn each(&mut self, domain: &Domain, body: &Block, known: &[Region]) -> Vec<Region> {
        let mut written = self.block(body, known);
        let ranges: Vec<_> = match domain {
            Domain::Whole { point, extents } => vec![(*point, true, *extents)],
            Domain::Axes(axes) => {
                let is_zero = |it| self.function.variables[self.source(it)].literal == Some(0);
                axes.iter().map(|it| (it.counter, is_zero(it.start), it.end)).collect()
            }
        };
        if jumps_out(body, None) {
            written.clear();
        }
        written.retain_mut(|Region { memory, at }| {
            let extents = self.extents(*memory, at.len());
            extents.len() == at.len()
                && ranges.iter().all(|&(counter, is_from_zero, end)| {
                    let axes: Vec<_> =
                        (0..at.len()).filter(|it| at[*it] == Some(counter)).collect();
                    let [axis] = axes[..] else { return false };
                    at[axis] = None;
                    is_from_zero && self.are_equal(end, extents[axis])
                })
        });
        written
    }

    fn region(&self, memory: MemoryId, index: &Point) -> Region {
        let mut at: Vec<_> = index.vars().iter().map(|it| self.source(*it)).collect();
        if self.function.memories[memory.0].batch_and_last.is_some()
            && let Some(Expr::WithLast { array, last }) = self.values.get(&at[0])
        {
            at = vec![self.source(*array), self.source(*last)];
        }
        Region { memory, at: at.into_iter().map(Some).collect() }
    }

    /// Those of the axes that `region` gives.
    fn extents(&self, memory: MemoryId, axes: usize) -> Vec<Var> {
        let memory = &self.function.memories[memory.0];
        let split = memory.batch_and_last.filter(|_| axes == 2);
        split.map_or_else(|| memory.extents.vars().to_vec(), Vec::from)
    }

    fn are_equal(&self, a: Var, b: Var) -> bool {
        let [a, b] = [a, b].map(|it| self.source(it));
        let [first, second] = [a, b].map(|it| self.function.variables[it].literal);
        a == b || (first.is_some() && first == second)
    }

    /// The variable of which this one is a copy.
    fn source(&self, var: Var) -> Var {
        let Some(Expr::Read(Place { var: whole, path })) = self.values.get(&var) else {
            return var;
        };
        let copied = match (&path[..], self.values.get(&self.source(*whole))) {
            ([], _) => Some(*whole),
            ([Step::Index(at)], Some(Expr::Array(parts))) => {
                let at = self.function.variables[self.source(*at)].literal;
                at.and_then(|it| parts.get(usize::try_from(it).ok()?).copied())
            }
            _ => None,
        };
        copied.filter(|it| !self.function.variables[*it].mutable).map_or(var, |it| self.source(it))
    }
}

fn lends_output(action: &Action) -> bool {
    matches!(action, Action::Let { value: Expr::Call { arguments, .. }, .. }
        if arguments.iter().any(|it| matches!(it, Argument::View { write: Some(_), .. })))
}

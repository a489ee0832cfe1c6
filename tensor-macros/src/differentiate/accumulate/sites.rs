//! Finds the additions in a `par` to what is declared outside it.

use std::collections::{BTreeMap, HashSet};

use super::super::forms::{Definitions, Form, domain_of};
use super::super::prune::declared_memories;
use crate::ir::{
    Action, Block, Domain, Expr, MemoryId, Point, Statement, Step, Var, Variables, Write,
    defined_variables, for_each_statement, written_memories,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    Memory(MemoryId),
    Variable(Var),
}

/// The position of a statement in its block, and which of that statement's blocks comes next.
pub type Route = Vec<(usize, usize)>;

#[derive(Clone)]
pub struct Site {
    pub target: Target,
    pub index: Point,
    pub path: Vec<Step>,
    /// Of the index, and then of the indices in the path.
    pub forms: Vec<Form>,
    pub value: Var,
    pub route: Route,
    /// Whether a helper makes it.
    pub is_lent: bool,
}

pub struct Loop<'a> {
    pub domain: &'a Domain,
    pub body: &'a Block,
    pub counters: Vec<Var>,
    /// With the counters.
    pub defined: HashSet<Var>,
    pub written: HashSet<MemoryId>,
    pub declared: HashSet<MemoryId>,
}

/// How control enters one of the blocks round a site.
#[derive(Clone)]
pub enum Entry {
    Loop(Domain),
    Branch(Var, bool),
}

pub struct Level<'a> {
    pub entry: Entry,
    pub block: &'a Block,
    /// Of the site, or of the statement that holds it.
    pub position: usize,
}

impl<'a> Loop<'a> {
    pub fn new(domain: &'a Domain, body: &'a Block) -> Self {
        let (counters, mut defined, declared) =
            (domain.counters(), defined_variables(body), declared_memories(body));
        defined.extend(&counters);
        Self { domain, body, counters, defined, written: written_memories(body), declared }
    }

    /// A variable that the loop also reads or assigns is the cotangent of an array that it shares, which the
    /// race proof then judges.
    pub fn sites_by_target(
        &self,
        variables: &Variables,
        definitions: &Definitions,
    ) -> BTreeMap<Target, Vec<Site>> {
        let mut found = BTreeMap::<_, Vec<_>>::new();
        visit(self.body, &mut Route::new(), false, &mut |statement, route, is_lent| {
            let (target, index, path, value) = match &statement.action {
                Action::Store { memory, index, path, value, how: Write::Pending, .. }
                    if !self.declared.contains(memory) =>
                {
                    (Target::Memory(*memory), index.clone(), path.clone(), *value)
                }
                Action::Accumulate { place, value } if !self.defined.contains(&place.var) => (
                    Target::Variable(place.var),
                    Point::Axes(Vec::new()),
                    place.path.clone(),
                    *value,
                ),
                _ => return,
            };
            let forms = definitions.coordinates(variables, &index, &path);
            found.entry(target).or_default().push(Site {
                target,
                index,
                path,
                forms,
                value,
                route: route.clone(),
                is_lent,
            });
        });
        for_each_statement(self.body, &mut |it| {
            if let Action::Assign { place, .. } | Action::Let { value: Expr::Read(place), .. } =
                &it.action
            {
                found.remove(&Target::Variable(place.var));
            }
        });
        found
    }

    /// A copy that only computes must not add to an outer variable again, though it may take a type from one.
    pub fn without_outer_changes(&self, block: &[Statement]) -> Block {
        edited(block, &mut Route::new(), &mut |_, it| match &it.action {
            Action::Assign { place, .. } | Action::Accumulate { place, .. }
                if !self.defined.contains(&place.var) =>
            {
                Block::new()
            }
            _ => vec![it],
        })
    }

    /// From the loop's own body inwards. `None` if anything but loops and branches is round the site.
    pub fn levels(&self, route: &[(usize, usize)]) -> Option<Vec<Level<'a>>> {
        let (mut levels, mut next) =
            (Vec::new(), Some((Entry::Loop(self.domain.clone()), self.body)));
        for &(position, side) in route {
            let (entry, block) = next?;
            levels.push(Level { entry, block, position });
            next = match &block[position].action {
                Action::If { condition, then, otherwise } => {
                    Some((Entry::Branch(*condition, side == 0), [then, otherwise][side]))
                }
                action @ (Action::Par { body, .. } | Action::For { body, .. }) => {
                    domain_of(action).map(|it| (Entry::Loop(it), body))
                }
                _ => None,
            };
        }
        Some(levels)
    }
}

fn visit(
    block: &Block,
    route: &mut Route,
    is_lent: bool,
    each: &mut impl FnMut(&Statement, &Route, bool),
) {
    for (position, statement) in block.iter().enumerate() {
        route.push((position, 0));
        each(statement, route, is_lent);
        for (side, inner) in statement.action.blocks().into_iter().enumerate() {
            *route.last_mut().expect("it was pushed") = (position, side);
            visit(inner, route, is_lent || matches!(statement.action, Action::Let { .. }), each);
        }
        route.pop();
    }
}

/// `block` with what `edit` pushes in the place of each statement, given its route.
pub fn edited(
    block: &[Statement],
    route: &mut Route,
    edit: &mut impl FnMut(&Route, Statement) -> Block,
) -> Block {
    let mut changed = Block::new();
    for (position, statement) in block.iter().enumerate() {
        let mut statement = statement.clone();
        for (side, inner) in statement.action.blocks_mut().into_iter().enumerate() {
            route.push((position, side));
            *inner = edited(inner, route, edit);
            route.pop();
        }
        route.push((position, 0));
        changed.extend(edit(route, statement));
        route.pop();
    }
    changed
}

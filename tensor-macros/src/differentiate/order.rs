//! Finds which accesses to a memory may reach one element, one after the other.

use std::collections::{HashMap, HashSet};

use super::forms::{Definitions, Form, domain_of};
use crate::ir::{
    Action, Block, Dispatch, Domain, Expr, Kind, MemoryId, Op, Part, Point, Statement, Step, Var,
    Variables, Write, assigned_variables, used_variables, written_memories,
};

/// A statement, by its number, and which of its blocks.
#[derive(Clone, PartialEq)]
pub struct Scope {
    statement: usize,
    block: usize,
    role: Role,
}

#[derive(Clone, PartialEq)]
enum Role {
    Once,
    Branch,
    /// With its counters, and whether they run over all that is below these extents.
    Parallel(Vec<Var>, Option<Vec<Form>>),
    Serial(Option<Var>),
}

pub struct Access {
    pub memory: MemoryId,
    /// What is loaded or stored.
    pub value: Var,
    /// `None` for a load.
    pub how: Option<Write>,
    /// Whether a helper makes it.
    pub is_lent: bool,
    pub statement: Statement,
    number: usize,
    is_part: bool,
    index: Vec<Form>,
    scopes: Vec<Scope>,
}

pub struct Order<'a> {
    variables: &'a Variables,
    definitions: &'a Definitions,
    pub accesses: Vec<Access>,
    /// How many scopes enclose each variable, and each memory.
    depths: HashMap<Var, usize>,
    declared: HashMap<MemoryId, usize>,
    scopes: Vec<Scope>,
    count: usize,
    lent: usize,
}

impl<'a> Order<'a> {
    pub fn of(variables: &'a Variables, definitions: &'a Definitions, body: &Block) -> Self {
        let (depths, declared) = Default::default();
        let mut order = Self {
            variables,
            definitions,
            accesses: Vec::new(),
            depths,
            declared,
            scopes: Vec::new(),
            count: 0,
            lent: 0,
        };
        order.block(body);
        order
    }

    fn block(&mut self, block: &Block) {
        for statement in block {
            self.count += 1;
            let (action, number) = (&statement.action, self.count);
            match action {
                Action::Let { var: value, value: Expr::Load { memory, index, path } }
                | Action::Store { memory, index, path, value, .. } => {
                    self.accesses.push(Access {
                        memory: *memory,
                        value: *value,
                        how: action.access().and_then(|it| it.2),
                        is_lent: self.lent > 0,
                        statement: statement.clone(),
                        number,
                        is_part: !path.is_empty(),
                        index: self.definitions.coordinates(self.variables, index, &[]),
                        scopes: self.scopes.clone(),
                    });
                }
                Action::Scratch { memory, .. } => {
                    _ = self.declared.insert(*memory, self.scopes.len())
                }
                _ => {}
            }
            let (role, mut depth, mut block) = (self.role_of(action), 0, 0);
            let is_call = usize::from(matches!(action, Action::Let { .. }));
            action.parts(&mut |part| match part {
                Part::Enter => depth += 1,
                Part::Leave => depth -= 1,
                Part::Define(var) if self.variables[*var].constant.is_none() => {
                    self.depths.insert(*var, self.scopes.len() + usize::from(depth > 0));
                }
                Part::Block(inner) => {
                    self.scopes.push(Scope { statement: number, block, role: role.clone() });
                    (block, self.lent) = (block + 1, self.lent + is_call);
                    self.block(inner);
                    self.lent -= is_call;
                    self.scopes.pop();
                }
                _ => {}
            });
        }
    }

    fn role_of(&self, action: &Action) -> Role {
        let form = |var| self.definitions.form(self.variables, var);
        match (action, domain_of(action)) {
            (Action::If { .. }, _) => Role::Branch,
            (Action::For { axis, .. }, _) => Role::Serial(Some(axis.counter)),
            (Action::Loop(_) | Action::Let { .. }, _) => Role::Serial(None),
            (_, Some(Domain::Whole { point, extents })) => {
                Role::Parallel(vec![point], Some(vec![form(extents)]))
            }
            (_, Some(Domain::Axes(axes))) => {
                let ends = axes
                    .iter()
                    .map(|it| (form(it.start).literal() == Some(0)).then(|| form(it.end)));
                Role::Parallel(axes.iter().map(|it| it.counter).collect(), ends.collect())
            }
            _ => Role::Once,
        }
    }

    pub fn of_memory(&self, memory: MemoryId) -> impl Iterator<Item = &Access> {
        self.accesses.iter().filter(move |it| it.memory == memory)
    }

    /// Whether `second` may reach an element after `first` has.
    pub fn may_follow(&self, first: &Access, second: &Access) -> bool {
        let pairs = first.scopes.iter().zip(&second.scopes);
        let common = pairs
            .clone()
            .take_while(|(a, b)| {
                a.statement == b.statement && (a.block == b.block || a.role != Role::Branch)
            })
            .count();
        let are_exclusive =
            pairs.clone().nth(common).is_some_and(|(a, b)| a.statement == b.statement);
        if !are_exclusive
            && first.number < second.number
            && !self.are_apart(first, second, common, None)
        {
            return true;
        }
        // Memory that a loop's body declares is new in each turn.
        let outermost = self.declared.get(&first.memory).copied().unwrap_or(0);
        (outermost..common).any(|depth| match first.scopes[depth].role {
            Role::Serial(counter) => !self.are_apart(first, second, depth, Some(counter)),
            _ => false,
        })
    }

    /// Whether their indices differ, if the values inside `depth` scopes are the same for both. `later`
    /// is the counter of a loop of which `second` is in a later turn.
    fn are_apart(
        &self,
        first: &Access,
        second: &Access,
        depth: usize,
        later: Option<Option<Var>>,
    ) -> bool {
        let is_same = |var: Var| self.depths.get(&var).is_none_or(|it| *it <= depth);
        let counter = later.flatten().filter(|it| self.variables[*it].kind.is_index());
        let is_count = |var: Var| {
            self.definitions.axes.contains_key(&var) && self.variables[var].kind == Kind::Usize
        };
        let differs = |(a, b): (&Form, &Form)| {
            if let Some(counter) = counter
                && let [(step, a), (other, b)] = [a, b].map(|it| it.split(counter))
                && let Some(step) = step.literal().filter(|it| *it != 0 && step == other)
                && a.atoms().chain(b.atoms()).all(is_same)
                && let Some(gap) = a.plus(&b, -1).literal()
            {
                return gap % step != 0 || gap / step < 1;
            }
            let is_shared = a.atoms().any(|it| !is_same(it) && b.has(it));
            let gap = b.clone().plus(a, -1);
            let has_one_sign = gap.0.values().all(|it| it.signum() == gap.constant().signum());
            !is_shared && gap.constant() != 0 && has_one_sign && gap.atoms().all(is_count)
        };
        let both = [first.index.clone(), second.index.clone()];
        first.index.len() == second.index.len()
            && (first.index.iter().zip(&second.index).any(differs)
                || counter.is_some_and(|it| {
                    !self.definitions.determined(self.variables, &both, &[it], &is_same).is_empty()
                }))
    }

    /// Whether `store` is sure to have written what `load` reads, in a memory that has these `extents`.
    pub fn covers(&self, store: &Access, load: &Access, extents: &Point) -> bool {
        if store.how != Some(Write::Plain) || store.is_part || store.number > load.number {
            return false;
        }
        let common = store.scopes.iter().zip(&load.scopes).take_while(|(a, b)| a == b).count();
        let own = &store.scopes[common..];
        let mut counters = Vec::new();
        for scope in own {
            match &scope.role {
                Role::Parallel(all, Some(ends)) => counters.extend(all.iter().zip(ends)),
                _ => return false,
            }
        }
        let extents = self.definitions.coordinates(self.variables, extents, &[]);
        let is_whole = |axis: usize, counters: &mut Vec<(&Var, &Form)>| {
            let found = counters.iter().position(|(counter, end)| {
                store.index[axis] == Form::of(**counter) && **end == extents[axis]
            });
            found.map(|at| counters.remove(at)).is_some()
        };
        let ranks = [store.index.len(), load.index.len()];
        ranks == [extents.len(); 2]
            && (0..extents.len())
                .all(|axis| is_whole(axis, &mut counters) || store.index[axis] == load.index[axis])
            && counters.is_empty()
    }
}

/// The assignments and stores that add something to what was there, and so pass its derivative on unchanged.
#[derive(Default)]
pub struct Updates {
    /// What they write, and what they read.
    pub sums: HashSet<Var>,
    pub reads: HashSet<Var>,
}

impl Updates {
    pub fn of(variables: &Variables, definitions: &Definitions, body: &Block) -> Self {
        let mut updates = Self::default();
        updates.block(variables, definitions, &used_variables(body), body);
        updates
    }

    fn block(
        &mut self,
        variables: &Variables,
        definitions: &Definitions,
        uses: &HashMap<Var, usize>,
        block: &Block,
    ) {
        let same_path = |a: &[Step], b: &[Step]| {
            a.len() == b.len()
                && a.iter().zip(b).all(|pair| match pair {
                    (Step::Field(a), Step::Field(b)) => a == b,
                    (Step::Index(a), Step::Index(b)) => {
                        definitions.form(variables, *a) == definitions.form(variables, *b)
                    }
                    _ => false,
                })
        };
        let forms = |index: &Point| definitions.coordinates(variables, index, &[]);
        for (position, Statement { action, .. }) in block.iter().enumerate() {
            action
                .blocks()
                .into_iter()
                .for_each(|inner| self.block(variables, definitions, uses, inner));
            let (Action::Assign { value, .. } | Action::Store { value, how: Write::Plain, .. }) =
                action
            else {
                continue;
            };
            let mut terms = vec![*value];
            for (at, earlier) in block[..position].iter().enumerate().rev() {
                let Action::Let { var, value: expression } = &earlier.action else { continue };
                if !terms.contains(var) || uses.get(var) != Some(&1) || variables[*var].mutable {
                    continue;
                }
                let between = &block[at..position];
                let is_old_value = match (expression, action) {
                    (Expr::Op { op, operands, dispatch: Dispatch::Number, .. }, _) => {
                        match op {
                            Op::Add => terms.extend(operands),
                            Op::Sub | Op::Widen => terms.push(operands[0]),
                            Op::Cast if variables[*var].kind == Kind::Float => {
                                terms.push(operands[0])
                            }
                            Op::MulAdd => terms.push(operands[2]),
                            _ => {}
                        }
                        false
                    }
                    (Expr::Read(read), Action::Assign { place, .. }) => {
                        read.var == place.var
                            && same_path(&read.path, &place.path)
                            && !assigned_variables(between).contains(&place.var)
                    }
                    (
                        Expr::Load { memory: from, index: at, path: part },
                        Action::Store { memory, index, path, .. },
                    ) => {
                        from == memory
                            && forms(at) == forms(index)
                            && same_path(part, path)
                            && !written_memories(between).contains(memory)
                    }
                    _ => false,
                };
                if is_old_value {
                    self.sums.insert(*value);
                    self.reads.insert(*var);
                    break;
                }
            }
        }
    }
}

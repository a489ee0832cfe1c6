//! Indices as polynomials, modulo 2^64, in the values that are no sum or product of others.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::ir::{
    Action, Axis, Dispatch, Domain, Expr, Kind, Op, Place, Point, Statement, Step, Var, Variables,
    for_each_statement,
};

/// A longer formula is taken as one value.
const MOST_TERMS: usize = 16;
const LARGEST_FACTOR: i128 = 1 << 60;

/// Each product of values, in order, with its factor.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Form(pub BTreeMap<Vec<Var>, i128>);

impl Form {
    pub fn of(var: Var) -> Self {
        Self([(vec![var], 1)].into())
    }

    pub fn number(value: i128) -> Self {
        Self::default().plus(&Self([(Vec::new(), 1)].into()), value)
    }

    /// `self + other * times`.
    pub fn plus(mut self, other: &Self, times: i128) -> Self {
        for (product, factor) in &other.0 {
            let own = self.0.entry(product.clone()).or_default();
            *own = own.saturating_add(factor.saturating_mul(times));
        }
        self.0.retain(|_, factor| *factor != 0);
        self
    }

    pub fn times(&self, other: &Self) -> Self {
        self.0.iter().fold(Self::default(), |sum, (own, factor)| {
            let terms = other.0.iter().map(|(theirs, by)| {
                let mut product = [&own[..], theirs].concat();
                product.sort_unstable();
                (product, *by)
            });
            sum.plus(&Self(terms.collect()), *factor)
        })
    }

    pub fn literal(&self) -> Option<i128> {
        self.atoms().next().is_none().then(|| self.constant())
    }

    pub fn constant(&self) -> i128 {
        self.0.get(&Vec::new()).copied().unwrap_or(0)
    }

    pub fn atoms(&self) -> impl Iterator<Item = Var> {
        self.0.keys().flatten().copied()
    }

    pub fn has(&self, var: Var) -> bool {
        self.atoms().any(|it| it == var)
    }

    /// What multiplies `var`, and the terms that lack it.
    pub fn split(&self, var: Var) -> (Self, Self) {
        let (mut factor, mut rest) = (Self::default(), Self::default());
        for (product, by) in &self.0 {
            let mut product = product.clone();
            let position = product.iter().position(|it| *it == var);
            position.into_iter().for_each(|at| _ = product.remove(at));
            if position.is_some() { &mut factor } else { &mut rest }.0.insert(product, *by);
        }
        (factor, rest)
    }

    /// The terms that have such a value, and the others.
    pub fn partition(&self, is_such: impl Fn(Var) -> bool) -> (Self, Self) {
        let (such, rest) =
            self.0.clone().into_iter().partition(|(it, _)| it.iter().any(|it| is_such(*it)));
        (Self(such), Self(rest))
    }
}

/// How each value that never changes comes about.
#[derive(Default)]
pub struct Definitions {
    values: HashMap<Var, Expr>,
    pub axes: HashMap<Var, Axis>,
    /// The first variable for each constant.
    constants: HashMap<String, Var>,
    /// The points of generic rank that differ wherever their two parts do.
    injective: HashSet<Var>,
}

impl Definitions {
    pub fn of(variables: &Variables, block: &[Statement]) -> Self {
        let mut definitions = Self::default();
        definitions.learn(variables, block);
        definitions
    }

    pub fn learn(&mut self, variables: &Variables, block: &[Statement]) {
        for_each_statement(block, &mut |statement| match &statement.action {
            Action::Let { value: Expr::Call { .. }, .. } => {}
            Action::Let { var, value } if !variables[*var].mutable => {
                if let Some(name) = plain_constant(variables, *var) {
                    self.constants.entry(name).or_insert(*var);
                }
                self.values.insert(*var, value.clone());
            }
            Action::Injected { of: Some(Point::Whole(point)), .. } => {
                self.injective.extend([*point])
            }
            action => self.axes.extend(axes_of(action).into_iter().map(|it| (it.counter, it))),
        });
    }

    pub fn value(&self, var: Var) -> Option<&Expr> {
        self.values.get(&var)
    }

    /// The first name that the value had.
    pub fn origin(&self, variables: &Variables, var: Var) -> Var {
        let Some(Expr::Read(Place { var: whole, path })) = self.value(var) else {
            return plain_constant(variables, var)
                .and_then(|it| self.constants.get(&it))
                .map_or(var, |it| *it);
        };
        if variables[*whole].mutable {
            return var;
        }
        let part = path.iter().try_fold(self.origin(variables, *whole), |whole, step| {
            let part = match (self.value(whole)?, step) {
                (Expr::Array(parts), Step::Index(at)) => {
                    parts.get(usize::try_from(variables[*at].literal?).ok()?)
                }
                (Expr::Tuple(parts), Step::Field(syn::Member::Unnamed(at))) => {
                    parts.get(at.index as usize)
                }
                _ => None,
            };
            Some(self.origin(variables, *part?))
        });
        part.unwrap_or(var)
    }

    pub fn form(&self, variables: &Variables, var: Var) -> Form {
        self.within(variables, var, 12)
    }

    fn within(&self, variables: &Variables, var: Var, depth: usize) -> Form {
        let var = self.origin(variables, var);
        let is_index = |var: &Var| variables[*var].kind.is_index();
        let form = match self.value(var) {
            _ if !is_index(&var) || depth == 0 => None,
            Some(Expr::Constant(_)) => variables[var].literal.map(Form::number),
            Some(Expr::Op { op, operands, dispatch: Dispatch::Number, .. })
                if operands.iter().all(is_index) =>
            {
                let side = |at: usize| self.within(variables, operands[at], depth - 1);
                match op.unwrapped() {
                    Op::Add | Op::Advance => Some(side(0).plus(&side(1), 1)),
                    Op::Sub | Op::Retreat => Some(side(0).plus(&side(1), -1)),
                    Op::Mul => Some(side(0).times(&side(1))),
                    Op::Cast | Op::Signed | Op::CastSigned | Op::CastUnsigned => Some(side(0)),
                    _ => None,
                }
            }
            _ => None,
        };
        let is_small = |it: &Form| {
            it.0.len() <= MOST_TERMS && it.0.values().all(|it| it.abs() <= LARGEST_FACTOR)
        };
        form.filter(is_small).unwrap_or_else(|| Form::of(var))
    }

    /// One for each coordinate. A point of generic rank is one value, or a batch's and its last coordinate.
    pub fn coordinates(&self, variables: &Variables, index: &Point, path: &[Step]) -> Vec<Form> {
        let mut vars = index.vars().to_vec();
        if let Point::Whole(point) = index
            && let Some(Expr::WithLast { array, last }) = self.value(*point)
            && self.injective.contains(point)
        {
            vars = vec![*array, *last];
        }
        vars.extend(Place { var: Var(0), path: path.to_vec() }.indices());
        vars.into_iter().map(|it| self.form(variables, it)).collect()
    }

    /// Whether a GPU can bound it before a launch, given that it can bound `known`.
    pub fn is_bounded(&self, variables: &Variables, known: &[Var], var: Var) -> bool {
        let mut pending = vec![var];
        let mut seen = HashSet::new();
        while let Some(var) = pending.pop() {
            if known.contains(&var) || !seen.insert(var) {
                continue;
            }
            match (self.axes.get(&var), self.value(var)) {
                (Some(axis), _) => pending.extend([axis.start, axis.end]),
                (
                    _,
                    Some(
                        Expr::Constant(_)
                        | Expr::Extent { .. }
                        | Expr::Len(_)
                        | Expr::PartLen { .. }
                        | Expr::Ask(..),
                    ),
                ) => {}
                (_, Some(Expr::Op { op: Op::Min, operands, .. }))
                    if variables[var].kind == Kind::Usize =>
                {
                    if !operands.iter().any(|it| self.is_bounded(variables, known, *it)) {
                        return false;
                    }
                }
                (
                    _,
                    Some(
                        value @ (Expr::Op { dispatch: Dispatch::Number, .. }
                        | Expr::Read(_)
                        | Expr::Array(_)
                        | Expr::Tuple(_)),
                    ),
                ) => {
                    pending.extend(value.operands());
                }
                _ => return false,
            }
        }
        true
    }

    /// The counters among `counters` on which any two of the `accesses` agree, if they reach one element.
    /// `is_fixed` says which other values are the same for both.
    pub fn determined(
        &self,
        variables: &Variables,
        accesses: &[Vec<Form>],
        counters: &[Var],
        is_fixed: &dyn Fn(Var) -> bool,
    ) -> Vec<Var> {
        let mut known = Vec::new();
        let rank = accesses.iter().map(Vec::len).min().unwrap_or(0);
        loop {
            let is_same =
                |var: Var| known.contains(&var) || (!counters.contains(&var) && is_fixed(var));
            let separates = |counter: &&Var| {
                (0..rank).any(|axis| {
                    let forms: Vec<_> = accesses.iter().map(|it| &it[axis]).collect();
                    self.separates(variables, &forms, **counter, &is_same)
                })
            };
            match counters.iter().filter(|it| !known.contains(it)).find(separates) {
                Some(counter) => known.push(*counter),
                None => return known,
            }
        }
    }

    /// Whether a step of `counter` is longer than all else by which the `forms` may differ.
    fn separates(
        &self,
        variables: &Variables,
        forms: &[&Form],
        counter: Var,
        is_same: &dyn Fn(Var) -> bool,
    ) -> bool {
        let parts = |form: &Form| {
            let (step, rest) = form.split(counter);
            let (loose, fixed) = rest.partition(|it| !is_same(it));
            (step, fixed.clone().plus(&Form::number(fixed.constant()), -1), loose, fixed.constant())
        };
        let all: Vec<_> = forms.iter().map(|it| parts(it)).collect();
        let (step, fixed, ..) = &all[0];
        let is_size = |var: Var| is_same(var) && variables[var].kind == Kind::Usize;
        if step.0.is_empty()
            || !step.atoms().all(is_size)
            || all.iter().any(|it| (&it.0, &it.1) != (step, fixed))
        {
            return false;
        }
        let step = step.literal().map_or_else(|| step.clone(), |it| Form::number(it.abs()));
        let lowest = all.iter().map(|it| it.3).min().unwrap_or(0);
        all.iter().all(|(_, _, loose, offset)| {
            let room = loose.0.iter().try_fold(
                step.clone().plus(&Form::number(offset - lowest + 1), -1),
                |room, (product, by)| {
                    let (inner, sizes): (Vec<Var>, Vec<_>) =
                        product.iter().partition(|it| !is_same(**it));
                    let ([inner], true) =
                        (&inner[..], *by > 0 && sizes.iter().all(|it| is_size(*it)))
                    else {
                        return None;
                    };
                    let last = self.limit(variables, *inner, is_same)?.plus(&Form::number(1), -1);
                    Some(room.plus(&Form([(sizes, *by)].into()).times(&last), -1))
                },
            );
            room.is_some_and(|it| it.0.values().all(|it| *it >= 0) && it.atoms().all(is_size))
        })
    }

    /// What an unsigned counter stays below.
    fn limit(
        &self,
        variables: &Variables,
        counter: Var,
        is_same: &dyn Fn(Var) -> bool,
    ) -> Option<Form> {
        let end = self.axes.get(&counter).filter(|_| variables[counter].kind == Kind::Usize)?.end;
        let end = self.origin(variables, end);
        let mut ends = vec![end];
        if let Some(Expr::Op { op: Op::Min, operands, .. }) = self.value(end) {
            ends = [&operands[..], &ends].concat();
        }
        ends.into_iter().map(|it| self.form(variables, it)).find(|it| it.atoms().all(is_same))
    }
}

/// A name that means one number wherever it stands.
fn plain_constant(variables: &Variables, var: Var) -> Option<String> {
    let name = variables[var].constant_index()?.to_string();
    name.chars().all(|it| it.is_alphanumeric() || it == '_').then_some(name)
}

pub fn domain_of(action: &Action) -> Option<Domain> {
    match action {
        Action::Par { domain, .. } => Some(domain.clone()),
        Action::Reduce(it) => Some(it.domain.clone()),
        Action::For { axis, .. } => Some(Domain::Axes(vec![*axis])),
        Action::Scan(it) => Some(Domain::Axes(vec![it.axis])),
        _ => None,
    }
}

fn axes_of(action: &Action) -> Vec<Axis> {
    if let Some(Domain::Axes(axes)) = domain_of(action) { axes } else { Vec::new() }
}

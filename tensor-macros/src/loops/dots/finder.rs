//! Finds the totals to which a serial loop only adds products of what may be bytes.

use std::collections::{HashMap, HashSet};

use crate::ir::{
    Action, Block, Dispatch, Expr, Op, Var, Variables, assigned_variables, defined_variables,
    for_each_statement, has_loops, jumps_out,
};

const BYTES: &[&str] = &["I8", "U8"];
pub const TOTALS: &[&str] = &["I32", "U32"];

/// One `total += products`.
pub struct Addition {
    /// Of the assignment in the body.
    pub position: usize,
    pub total: Var,
    pub dispatch: Dispatch,
    /// Whether the total is the right operand.
    pub is_swapped: bool,
    /// Whether it is that of a `sum()`, which may widen its terms.
    pub widens: bool,
    pub target: syn::Type,
    pub products: Vec<[Factor; 2]>,
}

#[derive(Clone, Copy)]
pub struct Factor {
    /// Its low byte tells all of it, and is signed only if `source` is an `i8`.
    pub value: Var,
    pub source: Var,
    /// The types of `source` for which that holds, unless it does for all.
    pub needs: Option<&'static [&'static str]>,
    /// What every iteration adds to it, or takes from it.
    pub offset: Option<(Op, Var)>,
}

struct Finder<'a> {
    variables: &'a Variables,
    values: HashMap<Var, (usize, &'a Expr)>,
    uses: HashMap<Var, usize>,
    changing: HashSet<Var>,
}

pub fn find(variables: &Variables, body: &Block) -> Vec<Addition> {
    let may_assign = body.iter().any(|it| matches!(it.action, Action::Assign { .. }));
    if !may_assign || has_loops(body) || jumps_out(body, None) {
        return Vec::new();
    }
    let (mut values, mut uses) = (HashMap::new(), HashMap::new());
    for (position, statement) in body.iter().enumerate() {
        if let Action::Let { var, value } = &statement.action {
            values.extend((!variables[*var].mutable).then_some((*var, (position, value))));
        }
    }
    for_each_statement(body, &mut |statement| {
        for var in statement.action.operands().into_iter().filter(|_| !statement.action.is_remark())
        {
            *uses.entry(var).or_default() += 1;
        }
    });
    let (own, assigned) = (defined_variables(body), assigned_variables(body));
    let finder = Finder { variables, values, uses, changing: &own | &assigned };
    let mut additions: Vec<Addition> = Vec::new();
    for (position, statement) in body.iter().enumerate() {
        if let Action::Assign { place, value } = &statement.action
            && place.path.is_empty()
            && assigned.contains(&place.var)
        {
            let last = additions.iter().rfind(|it| it.total == place.var).map(|it| it.position);
            additions.extend(finder.addition(position, last, place.var, *value));
        }
    }
    let totals: Vec<_> = additions.iter().map(|it| it.total).collect();
    // Each addition reads its total once and assigns it once, and nothing else may see it.
    additions.retain(|it| {
        finder.uses[&it.total] == 2 * totals.iter().filter(|total| **total == it.total).count()
    });
    additions
}

impl<'a> Finder<'a> {
    fn operation(&self, var: Var) -> Option<(Op, &'a [Var], Dispatch)> {
        match self.values.get(&var)?.1 {
            Expr::Op { op, operands, dispatch, .. } => Some((op.unwrapped(), operands, *dispatch)),
            Expr::Read(place) if place.path.is_empty() => self.operation(place.var),
            _ => None,
        }
    }

    fn of_numbers(&self, var: Var) -> Option<(Op, &'a [Var])> {
        let (op, operands, dispatch) = self.operation(var)?;
        (dispatch == Dispatch::Number).then_some((op, operands))
    }

    /// `last` is where the total was assigned before.
    fn addition(
        &self,
        position: usize,
        last: Option<usize>,
        total: Var,
        sum: Var,
    ) -> Option<Addition> {
        let (mut so_far, mut terms) = (sum, Vec::new());
        let (mut dispatch, mut is_swapped) = (Dispatch::Number, false);
        loop {
            let (at, value) = self.values.get(&so_far).filter(|_| self.uses[&so_far] == 1)?;
            match value {
                Expr::Read(place) if place.var == total && Some(*at) > last => break,
                Expr::Op { op, operands, dispatch: own, .. } if op.unwrapped() == Op::Add => {
                    is_swapped = *own != Dispatch::Assignment && self.leads_to(operands[1], total);
                    so_far = operands[usize::from(is_swapped)];
                    terms.push(operands[usize::from(!is_swapped)]);
                    // A type of the user's must meet the same operands as before.
                    if (*own != Dispatch::Number || dispatch != Dispatch::Number) && terms.len() > 1
                        || *own == Dispatch::Method
                    {
                        return None;
                    }
                    dispatch = *own;
                }
                _ => return None,
            }
        }
        let (mut products, mut widens, mut target) = (Vec::new(), false, None);
        while let Some(term) = terms.pop() {
            match self.of_numbers(term)? {
                (Op::Term, &[inner]) => (widens, _) = (true, terms.push(inner)),
                (Op::Add, both) => terms.extend(both),
                (Op::Mul, &[a, b]) => {
                    products.push([self.factor(a, &mut target)?, self.factor(b, &mut target)?]);
                }
                _ => return None,
            }
        }
        Some(Addition { position, total, dispatch, is_swapped, widens, target: target?, products })
    }

    fn leads_to(&self, var: Var, total: Var) -> bool {
        matches!(self.values.get(&var), Some((_, Expr::Read(place))) if place.var == total)
    }

    fn factor(&self, var: Var, target: &mut Option<syn::Type>) -> Option<Factor> {
        let is_fixed = |it: Var| {
            let variable = &self.variables[it];
            !variable.mutable && (variable.constant.is_some() || !self.changing.contains(&it))
        };
        let (value, offset) = match self.of_numbers(var) {
            Some((op @ (Op::Add | Op::Sub), &[value, by])) if is_fixed(by) => {
                (value, Some((op, by)))
            }
            Some((Op::Add, &[by, value])) if is_fixed(by) => (value, Some((Op::Add, by))),
            _ => (var, None),
        };
        let (source, needs) = match (self.converted(value, target), self.of_numbers(value)) {
            (Some(source), _) => (source, (!self.is_masked(source)).then_some(BYTES)),
            (None, Some((Op::Shr, &[shifted, _]))) => {
                (self.converted(shifted, target)?, Some(&BYTES[1..]))
            }
            _ => self.is_masked(value).then_some((value, None))?,
        };
        Some(Factor { value, source, needs, offset })
    }

    /// What `var` is converted from, if it is to an integer of 32 bits.
    fn converted(&self, var: Var, found: &mut Option<syn::Type>) -> Option<Var> {
        match self.values.get(&var)?.1 {
            Expr::Read(place) if place.path.is_empty() => self.converted(place.var, found),
            Expr::Op { op: Op::Cast, target: Some(target), operands, dispatch, .. } => {
                let name = quote::quote!(#target).to_string().to_uppercase();
                let is_built_in = matches!(dispatch, Dispatch::Number | Dispatch::Operator);
                (is_built_in && TOTALS.contains(&&*name) && !self.variables[operands[0]].mutable)
                    .then(|| {
                        *found = Some((**target).clone());
                        operands[0]
                    })
            }
            _ => None,
        }
    }

    fn is_masked(&self, var: Var) -> bool {
        let is_small = |it: &Var| matches!(self.variables[*it].literal, Some(0..=255));
        matches!(self.of_numbers(var), Some((Op::And, both)) if both.iter().any(is_small))
    }
}

//! Coordinates that are computed as `i32` or `i64`, which equal indices while they are small.
//!
//! Those names may mean other types, so a launch tests that they are signed and wide enough.

use std::collections::{HashMap, HashSet};

use syn::parse_quote;

use crate::ir::{
    Action, Block, Builder, Dispatch, Expr, Kind, Op, Typing, Var, Variables, for_each_statement,
};

const LIMIT: usize = 1 << 25;

#[derive(Default)]
pub struct Signed {
    types: Vec<syn::Type>,
    variables: HashSet<Var>,
    /// A `usize` with the same value, computed from the counter without leaving that type.
    mirrors: HashMap<Var, Var>,
}

impl Signed {
    pub fn find(variables: &Variables, body: &Block) -> Self {
        let (mut found, mut alike) = (Self::default(), Vec::new());
        for_each_statement(body, &mut |statement| match &statement.action {
            Action::Let {
                var,
                value: Expr::Op { op, target, operands, dispatch: Dispatch::Number, .. },
            } => match op.typing() {
                Typing::Same => alike.push([operands, &[*var][..]].concat()),
                Typing::Alike | Typing::Distance => alike.push(operands.clone()),
                Typing::Step => alike.push(vec![*var, operands[0]]),
                _ if let (Op::Cast, Some(syn::Type::Path(name))) = (op, target.as_deref())
                    && ["i32", "i64"].iter().any(|it| name.path.is_ident(it))
                    && variables[operands[0]].kind.is_index() =>
                {
                    found.types.push(name.clone().into());
                    found.variables.insert(*var);
                }
                _ => {}
            },
            Action::For { axis, .. } => alike.push(vec![axis.counter, axis.start, axis.end]),
            _ => {}
        });
        while let Some(at) =
            alike.iter().position(|all| all.iter().any(|it| found.variables.contains(it)))
        {
            found.variables.extend(alike.swap_remove(at));
        }
        found
    }

    pub fn covers(&self, kind: Kind, var: Var) -> bool {
        kind.is_index() || self.variables.contains(&var)
    }

    /// The most that a variable of a sum may be, and the tests of the types.
    pub fn limit(&self, b: &mut Builder<'_>) -> (Var, Vec<Var>) {
        let all_ones = b.constant(Kind::Usize, quote::quote!({ __rt::Usize::MAX }));
        let (large, mut tests) = (b.index(32 * LIMIT + 1), Vec::new());
        for ty in &self.types {
            let [minus_one, narrowed] =
                [all_ones, large].map(|it| b.convert(Op::Cast, ty.clone(), it));
            let widened = as_usize(b, narrowed);
            tests.extend([b.op(Op::Lt, &[minus_one, narrowed]), b.op(Op::Eq, &[widened, large])]);
        }
        let limit = if self.types.is_empty() {
            quote::quote!({ __rt::Usize::MAX / 64 })
        } else {
            quote::quote!(#LIMIT)
        };
        (b.constant(Kind::Usize, limit), tests)
    }

    /// `var` is a sum that changes with the counter. An index then comes from the mirror of its operand.
    pub fn mirror(&mut self, b: &mut Builder<'_>, var: Var, value: &mut Expr) {
        if b.variables[var].kind.is_index() {
            if let Expr::Op { operands, .. } = value {
                operands[0] = self.mirrors.get(&operands[0]).copied().unwrap_or(operands[0]);
            }
            return;
        }
        let mirror_of = |it| self.mirrors.get(&it).copied().unwrap_or_else(|| as_usize(b, it));
        let operands: Vec<_> = value.operands().into_iter().map(mirror_of).collect();
        let op = if let Expr::Op { op, .. } = value { op.unwrapped() } else { Op::Cast };
        let mirror = match op {
            Op::Add | Op::Advance => b.op(Op::WrappingAdd, &operands),
            Op::Sub | Op::Retreat => b.op(Op::WrappingSub, &operands),
            Op::Mul => b.op(Op::WrappingMul, &operands),
            Op::Cast => operands[0],
            _ => return,
        };
        self.mirrors.insert(var, mirror);
    }
}

pub fn as_usize(b: &mut Builder<'_>, var: Var) -> Var {
    if b.variables[var].kind == Kind::Usize {
        return var;
    }
    let converted = b.convert(Op::Cast, parse_quote!(__rt::Usize), var);
    b.variables[converted].kind = Kind::Usize;
    converted
}

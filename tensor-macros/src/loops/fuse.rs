//! Fuses a product into the one addition or subtraction that uses it.
//!
//! That changes the rounding, so without `fma` only the terms of a `sum()` are fused.

use std::collections::{HashMap, HashSet};
use std::mem;

use crate::ir::{
    Action, Block, Builder, Dispatch, Expr, Kind, Op, Safety, Statement, Var, used_variables,
};

/// `body` is a whole function's, which returns `result`.
pub fn fuse_products(b: &mut Builder<'_>, mut body: Block, result: Var, may_fuse: bool) -> Block {
    let mut uses = used_variables(&body);
    *uses.entry(result).or_default() += 1;
    fuse(b, &uses, may_fuse, &mut body);
    body
}

fn fuse(b: &mut Builder<'_>, uses: &HashMap<Var, usize>, may_fuse: bool, block: &mut Block) {
    let mut products = HashMap::<Var, (usize, [Var; 2])>::new();
    let mut widened = HashMap::<Var, (usize, Var)>::new();
    let mut absorbed = HashSet::new();
    // A product that may be the user's, and each sum that uses one or may itself be the user's.
    let (mut open, mut unfused) = (HashSet::new(), HashMap::new());
    for (position, statement) in block.iter_mut().enumerate() {
        statement.action.blocks_mut().into_iter().for_each(|inner| fuse(b, uses, may_fuse, inner));
        let Action::Let { var, value: Expr::Op { op, operands, safety, dispatch, .. } } =
            &mut statement.action
        else {
            continue;
        };
        let kind = b.variables[*var].kind;
        if kind != Kind::Float && (kind != Kind::Unknown || *safety != Safety::Unknown) {
            continue;
        }
        let has_one_use = uses.get(var) == Some(&1);
        let (fused, product, other) = match (*op, &operands[..]) {
            (Op::Mul, &[x, y]) if has_one_use => {
                products.insert(*var, (position, [x, y]));
                open.extend((*dispatch != Dispatch::Number).then_some(*var));
                continue;
            }
            (widening @ (Op::Term | Op::Widen), &[product])
                if (may_fuse || widening == Op::Term)
                    && has_one_use
                    && products.contains_key(&product) =>
            {
                widened.insert(*var, (position, product));
                continue;
            }
            (Op::Add, &[total, term]) if widened.contains_key(&term) => {
                absorbed.extend((!open.contains(&widened[&term].1)).then_some(widened[&term].0));
                (Op::AddProduct, widened[&term].1, total)
            }
            _ if !may_fuse => continue,
            (Op::Add, &[x, y]) if products.contains_key(&y) => (Op::ProductPlus, y, x),
            (Op::Add, &[x, y]) if products.contains_key(&x) => (Op::ProductPlus, x, y),
            (Op::Sub, &[x, y]) if products.contains_key(&y) => (Op::MinusProduct, y, x),
            (Op::Sub, &[x, y]) if products.contains_key(&x) => (Op::ProductMinus, x, y),
            _ => continue,
        };
        let (definition, factors) = products[&product];
        let parts = [&factors[..], &[other]].concat();
        if *dispatch == Dispatch::Number && !open.contains(&product) {
            absorbed.insert(definition);
            (*op, *operands) = (fused, parts);
        } else {
            // rustc picks between the two, and LLVM drops the other.
            let (apart, op) = (
                b.variables.add_like(*var),
                if fused == Op::AddProduct { Op::ProductPlus } else { fused },
            );
            let (operands, dispatch) = ([parts, vec![apart]].concat(), Dispatch::Fused);
            let value = Expr::Op { op, target: None, operands, safety: Safety::Unknown, dispatch };
            unfused.insert(position, Action::Let { var: mem::replace(var, apart), value });
        }
        b.optimisations.push(("FusedProducts", statement.span));
    }
    for (position, statement) in mem::take(block).into_iter().enumerate() {
        let choice =
            unfused.remove(&position).map(|action| Statement { action, source: None, ..statement });
        block
            .extend((!absorbed.contains(&position)).then_some(statement).into_iter().chain(choice));
    }
}

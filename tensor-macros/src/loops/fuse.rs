//! Fuses a product into the one addition or subtraction that uses it.
//!
//! That changes the rounding, so without `fma` only the terms of a `sum()` are fused.

use std::collections::{HashMap, HashSet};

use crate::ir::{Action, Block, Builder, Expr, Kind, Op, Safety, Var, used_variables};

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
    for (position, statement) in block.iter_mut().enumerate() {
        statement.action.blocks_mut().into_iter().for_each(|inner| fuse(b, uses, may_fuse, inner));
        let Action::Let { var, value: Expr::Op { op, operands, safety, .. } } =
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
                absorbed.insert(widened[&term].0);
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
        absorbed.insert(definition);
        *operands = [&factors[..], &[other]].concat();
        *op = fused;
        b.optimisations.push(("FusedProducts", statement.span));
    }
    let mut positions = 0..;
    block.retain(|_| positions.next().is_some_and(|at| !absorbed.contains(&at)));
}

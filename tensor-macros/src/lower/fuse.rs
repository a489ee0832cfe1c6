//! Fuses a product into the one addition or subtraction that uses it.
//!
//! That changes the rounding, so without `fma` only the terms of a `sum()` are fused.

use std::collections::{HashMap, HashSet};

use crate::ir::{
    Action, Block, Builder, Expr, Function, Kind, Op, Safety, Var, for_each_statement,
    used_variables,
};

/// `body` is a lowering of `function`'s.
pub fn fuse_products(b: &mut Builder<'_>, body: &mut Block, function: &Function) {
    let (mut uses, mut copies) = (used_variables(body), HashMap::<Var, usize>::new());
    *uses.entry(function.result).or_default() += 1;
    // A lowering may have copied a block, variables and all.
    for_each_statement(body, &mut |statement| {
        if let Action::Let { var, .. } = statement.action {
            *copies.entry(var).or_default() += 1;
        }
    });
    copies.retain(|var, count| uses.get(var) == Some(count));
    fuse(b, &copies, function.may_fuse, body);
}

/// `copies` has the variables that are used as often as they are defined, with that number.
fn fuse(b: &mut Builder<'_>, copies: &HashMap<Var, usize>, may_fuse: bool, block: &mut Block) {
    let mut products = HashMap::<Var, (usize, [Var; 2])>::new();
    let mut widened = HashMap::<Var, (usize, Var)>::new();
    let mut absorbed = HashSet::new();
    for (position, statement) in block.iter_mut().enumerate() {
        statement
            .action
            .blocks_mut()
            .into_iter()
            .for_each(|inner| fuse(b, copies, may_fuse, inner));
        let Action::Let { var, value: Expr::Op { op, operands, safety, .. } } =
            &mut statement.action
        else {
            continue;
        };
        let kind = b.variables[*var].kind;
        if kind != Kind::Float && (kind != Kind::Unknown || *safety != Safety::Unknown) {
            continue;
        }
        let has_one_use = copies.contains_key(var);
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
    // The uses of a variable may be shared unevenly among its copies, so those are left for LLVM to drop.
    let is_only =
        |action: &Action| matches!(action, Action::Let { var, .. } if copies.get(var) == Some(&1));
    let mut positions = 0..;
    block.retain(|it| {
        !(positions.next().is_some_and(|at| absorbed.contains(&at)) && is_only(&it.action))
    });
}

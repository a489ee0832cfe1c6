//! Fuses a product into the one addition or subtraction that uses it.
//!
//! That changes the rounding, so without `fma` only the terms of a `sum()` are fused.

use std::collections::{HashMap, HashSet};

use crate::ir::{
    Action, Block, Builder, Expr, Function, Kind, Safety, Var, for_each_statement, used_variables,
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
        let Action::Let { var, value: Expr::Op { op, operands, safety } } = &mut statement.action
        else {
            continue;
        };
        let kind = b.variables[*var].kind;
        if kind != Kind::Float && (kind != Kind::Unknown || *safety != Safety::Unknown) {
            continue;
        }
        let has_one_use = copies.contains_key(var);
        let (name, product, other) = match (op.name.as_str(), &operands[..]) {
            ("mul", &[x, y]) if has_one_use => {
                products.insert(*var, (position, [x, y]));
                continue;
            }
            (name @ ("term" | "widen"), &[product])
                if (may_fuse || name == "term")
                    && has_one_use
                    && products.contains_key(&product) =>
            {
                widened.insert(*var, (position, product));
                continue;
            }
            ("add", &[total, term]) if widened.contains_key(&term) => {
                absorbed.insert(widened[&term].0);
                ("add_product", widened[&term].1, total)
            }
            _ if !may_fuse => continue,
            ("add", &[x, y]) if products.contains_key(&y) => ("product_plus", y, x),
            ("add", &[x, y]) if products.contains_key(&x) => ("product_plus", x, y),
            ("sub", &[x, y]) if products.contains_key(&y) => ("minus_product", y, x),
            ("sub", &[x, y]) if products.contains_key(&x) => ("product_minus", x, y),
            _ => continue,
        };
        let (definition, factors) = products[&product];
        absorbed.insert(definition);
        *operands = [&factors[..], &[other]].concat();
        *op = name.into();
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

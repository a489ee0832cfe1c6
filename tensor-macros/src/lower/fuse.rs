//! Fuses a product into the one addition or subtraction that uses it.

use std::collections::{HashMap, HashSet};

use crate::ir::{Action, Block, Expr, Kind, Safety, Var, Variables, used_variables};

/// `result` is used after `body`.
pub fn fuse_products(variables: &Variables, body: &mut Block, result: Var) {
    let mut uses = used_variables(body);
    *uses.entry(result).or_default() += 1;
    fuse(variables, &uses, body);
}

fn fuse(variables: &Variables, uses: &HashMap<Var, usize>, block: &mut Block) {
    let mut products = HashMap::<Var, [Var; 2]>::new();
    let mut widened = HashMap::<Var, Var>::new();
    let mut absorbed = HashSet::new();
    for statement in block.iter_mut() {
        statement.action.blocks_mut().into_iter().for_each(|inner| fuse(variables, uses, inner));
        let Action::Let { var, value: Expr::Op { op, operands, safety } } = &mut statement.action
        else {
            continue;
        };
        let kind = variables[*var].kind;
        if kind != Kind::Float && (kind != Kind::Unknown || *safety != Safety::Unknown) {
            continue;
        }
        let has_one_use = uses.get(var) == Some(&1);
        let (name, product, other) = match (op.name.as_str(), &operands[..]) {
            ("mul", &[a, b]) if has_one_use => {
                products.insert(*var, [a, b]);
                continue;
            }
            ("widen", &[product]) if has_one_use && products.contains_key(&product) => {
                widened.insert(*var, product);
                continue;
            }
            ("add", &[total, term]) if widened.contains_key(&term) => {
                absorbed.insert(term);
                ("add_product", widened[&term], total)
            }
            ("add", &[a, b]) if products.contains_key(&b) => ("product_plus", b, a),
            ("add", &[a, b]) if products.contains_key(&a) => ("product_plus", a, b),
            ("sub", &[a, b]) if products.contains_key(&b) => ("minus_product", b, a),
            ("sub", &[a, b]) if products.contains_key(&a) => ("product_minus", a, b),
            _ => continue,
        };
        absorbed.insert(product);
        *operands = [&products[&product][..], &[other]].concat();
        *op = name.into();
    }
    block.retain(|it| !matches!(&it.action, Action::Let { var, .. } if absorbed.contains(var)));
}

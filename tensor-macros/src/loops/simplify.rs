//! Takes out differences of spelling, so that no later pass has to see through them.
//!
//! - A constant index is defined once, at the start.
//! - A copy of a value that never changes is that value.
//! - A variable that only its own block assigns, and only whole, is a new value at each assignment.

use std::collections::{HashMap, HashSet};
use std::mem;

use crate::ir::{
    Action, Block, Builder, Expr, Kind, Memory, Op, Part, Point, Var, assigned_variables,
};

/// `body` is a whole function's, which returns `result`.
pub fn simplify(b: &mut Builder<'_>, memories: &mut [Memory], body: Block, result: Var) -> Block {
    let mut simplifier = Simplifier {
        result,
        constants: Block::new(),
        literals: HashMap::new(),
        names: HashMap::new(),
        witnesses: HashMap::new(),
    };
    let body = simplifier.block(b, body);
    for memory in memories {
        match &mut memory.extents {
            Point::Axes(extents) => extents.iter_mut().for_each(|it| *it = simplifier.name(*it)),
            Point::Whole(array) => *array = simplifier.name(*array),
        }
    }
    [simplifier.constants, body].concat()
}

struct Simplifier {
    result: Var,
    constants: Block,
    literals: HashMap<i128, Var>,
    /// What stands for each variable from here on.
    names: HashMap<Var, Var>,
    /// The type of each variable whose assignments become values.
    witnesses: HashMap<Var, Var>,
}

impl Simplifier {
    fn block(&mut self, b: &mut Builder<'_>, block: Block) -> Block {
        let (mut assigned, mut stay_mutable) = (HashSet::new(), HashSet::from([self.result]));
        for statement in &block {
            match &statement.action {
                Action::Assign { place, .. } if place.path.is_empty() => {
                    assigned.extend([place.var])
                }
                _ => stay_mutable.extend(assigned_variables(std::slice::from_ref(statement))),
            }
        }
        b.rewrite(block, |b, mut action| {
            if let Action::Assign { place, value } = &action
                && let Some(&witness) = self.witnesses.get(&place.var)
            {
                let (var, value) = (b.fresh(b.variables[place.var].kind), self.name(*value));
                b.variables[var].least_numbers = b.variables[value].least_numbers;
                let var = self.copy(b, var, value);
                self.names.insert(place.var, var);
                return b.same_type(witness, var);
            }
            action.parts_mut(&mut |part| match part {
                Part::Use(var) | Part::Mention(var) => *var = self.name(*var),
                Part::Block(inner) => *inner = self.block(b, mem::take(inner)),
                Part::Define(_) | Part::Enter | Part::Leave => {}
            });
            let Action::Let { var, value } = action else { return b.push(action) };
            if var == self.result {
                return b.push(Action::Let { var, value });
            }
            if b.variables[var].constant_index().is_some() {
                return self.constant(b, var, value);
            }
            let becomes_values = b.variables[var].mutable && !stay_mutable.contains(&var);
            b.variables[var].mutable &= !becomes_values;
            match value {
                Expr::Read(place) if place.path.is_empty() => _ = self.copy(b, var, place.var),
                Expr::Op { op: Op::Signed, operands, .. }
                    if b.variables[operands[0]].kind == Kind::Usize =>
                {
                    _ = self.copy(b, var, operands[0]);
                }
                value => b.push(Action::Let { var, value }),
            }
            if becomes_values && assigned.contains(&var) {
                let witness = b.witness();
                b.same_type(witness, self.name(var));
                self.witnesses.insert(var, witness);
            }
        })
    }

    fn name(&self, var: Var) -> Var {
        self.names.get(&var).copied().unwrap_or(var)
    }

    /// Gives what stands for `var`.
    fn copy(&mut self, b: &mut Builder<'_>, var: Var, value: Var) -> Var {
        let [copy, original] = [var, value].map(|it| &b.variables[it]);
        if copy.mutable || original.mutable || copy.kind != original.kind {
            b.alias(var, value);
            return var;
        }
        self.names.insert(var, value);
        value
    }

    fn constant(&mut self, b: &mut Builder<'_>, var: Var, value: Expr) {
        let first =
            b.variables[var].literal.map_or(var, |it| *self.literals.entry(it).or_insert(var));
        if first == var {
            self.constants.extend(b.nested(|b| b.push(Action::Let { var, value })));
        }
        self.names.insert(var, first);
    }
}

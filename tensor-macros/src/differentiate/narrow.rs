//! Keeps long sums out of `f16` and `bf16`, where they would stall.
//!
//! The cotangent of an array, a tuple or a struct has that value's own type. So a backward faults if a loop
//! would add to narrow floats in one. Only rustc knows the types, and with others the test is a constant.

use std::collections::HashSet;
use std::slice;

use super::activity::Activity;
use super::draft::{Draft, Writes};
use super::forms::domain_of;
use super::prepare::Source;
use crate::ir::{
    Action, Block, Domain, Expr, Kind, Problem, Question, Statement, Var, assigned_variables,
    defined_variables,
};
use crate::schedule::cost::trips;

/// So few roundings lose no more than the function's own.
const FEW_TURNS: f64 = 8.0;

/// A loop round a statement, or a closure that a helper may call from one.
struct Repeat {
    counters: Option<Vec<Var>>,
    /// The variables that each turn defines or changes.
    own: HashSet<Var>,
}

struct Finder<'a, 'd> {
    d: &'a mut Draft<'d>,
    source: &'a Source,
    activity: &'a Activity,
    repeats: Vec<Repeat>,
    tested: HashSet<Var>,
}

pub fn refuse_sums(d: &mut Draft<'_>, source: &Source, activity: &Activity) -> Block {
    let (repeats, tested) = (Vec::new(), HashSet::new());
    d.inner(|d| Finder { d, source, activity, repeats, tested }.block(&source.body)).0
}

impl Finder<'_, '_> {
    fn block(&mut self, block: &Block) {
        for statement in block {
            self.d.b.span = statement.span;
            if let Action::Let { var, value } = &statement.action {
                self.value(*var, value);
            }
            let repeat = self.repeat(statement);
            let depth = self.repeats.len();
            self.repeats.extend(repeat);
            statement.action.blocks().into_iter().for_each(|inner| self.block(inner));
            self.repeats.truncate(depth);
        }
    }

    fn repeat(&self, statement: &Statement) -> Option<Repeat> {
        let domain = domain_of(&statement.action);
        let is_long = match &domain {
            Some(Domain::Axes(axes)) => {
                axes.iter().map(|it| trips(self.d.b.variables, it)).product::<f64>() > FEW_TURNS
            }
            Some(Domain::Whole { .. }) => true,
            None => matches!(statement.action, Action::Let { value: Expr::Call { .. }, .. }),
        };
        let all = slice::from_ref(statement);
        is_long.then(|| Repeat {
            counters: domain.map(|it| it.counters()),
            own: &defined_variables(all) | &assigned_variables(all),
        })
    }

    fn value(&mut self, var: Var, value: &Expr) {
        if !self.activity.has(var) {
            return;
        }
        let shared = |whole: Var| {
            self.activity.has(whole)
                && !self.d.is_number(whole)
                && self.repeats.iter().any(|it| !it.own.contains(&whole))
        };
        // Each is a part that is read, or a whole.
        let summed: Vec<_> = match value {
            Expr::Read(place) if !place.path.is_empty() => {
                Vec::from_iter(shared(place.var).then_some((var, true)))
            }
            Expr::Load { memory, index, path } if !self.d.memories[memory.0].is_number => {
                let forms = self.source.definitions.coordinates(self.d.b.variables, index, path);
                let is_apart = |repeat: &Repeat| {
                    let is_used = |counter: &Var| forms.iter().any(|it| it.has(*counter));
                    repeat.counters.as_ref().is_some_and(|it| it.iter().all(is_used))
                };
                let is_shared = !self.repeats.iter().all(is_apart);
                Vec::from_iter(is_shared.then_some((var, !path.is_empty())))
            }
            other => other
                .operands()
                .into_iter()
                .filter(|it| shared(*it))
                .map(|it| (it, false))
                .collect(),
        };
        for (var, is_part) in summed {
            let d = &mut *self.d;
            let witness = if is_part { d.type_of(var) } else { d.derivative_type(var) };
            if self.tested.insert(witness) {
                let is_wide =
                    d.b.define(Kind::Unknown, Expr::Ask(Question::SumsWidely, vec![witness]));
                let message = "a loop would sum this gradient in the `f16` or `bf16` of an array or a struct; \
                    `widen()` those numbers before the loop";
                d.b.require(is_wide, Problem::Assertion, message.into());
            }
        }
    }
}

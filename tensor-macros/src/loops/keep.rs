//! Keeps a costly value that a reduction computes for later loops that would compute it again.
//!
//! That is what becomes of a computed tensor that is summed and then read, as in a softmax.
//!
//! That is legal if both loops have the same bounds, the first computes the value in every iteration,
//! and the value comes only from variables that never change and memory that is not written.

use std::collections::{HashMap, HashSet};

use crate::ir::{
    Action, Axis, Block, Builder, Callee, Dispatch, Domain, Expr, Kind, Memory, MemoryId, Op,
    Point, Statement, Var, Variables, written_memories,
};

/// A longer line is computed again, since it would not stay in a core's own cache.
const LONGEST: usize = 1 << 15;

/// Variables in the loops of a body, each with its loop's position. The first is sure to have been
/// computed when the others are, and equals them at the same counter.
#[derive(Clone)]
pub struct Repeated {
    first: (usize, Var),
    later: Vec<(usize, Var)>,
}

/// `body` is one iteration of a loop. Scratch memory is declared at once, before that loop.
pub fn apply(
    b: &mut Builder<'_>,
    memories: &mut Vec<Memory>,
    mut body: Block,
    Repeated { first: (first, kept), later }: Repeated,
) -> Block {
    b.note("KeptValues");
    let len = b.index(LONGEST);
    let memory = b.scratch(memories, "kept", len);
    let mut edit =
        |position: usize, var: Var, replace: &dyn Fn(&mut Builder<'_>, Action, Var, Point)| {
            let (axis, _) = line(&body[position].action).expect("`find` found it");
            let each = body[position].action.blocks_mut().remove(0);
            *each = b.rewrite(std::mem::take(each), |b, action| {
                if !matches!(action, Action::Let { var: it, .. } if it == var) {
                    return b.push(action);
                }
                let fits = b.op(Op::Le, &[axis.end, len]);
                replace(b, action, fits, Point::Axes(vec![axis.counter]));
            });
        };
    edit(first, kept, &|b, definition, fits, index| {
        b.push(definition);
        b.when(fits, |b| b.push(Action::store(memory, index, kept)));
    });
    for (position, wanted) in later {
        edit(position, wanted, &|b, definition, fits, index| {
            let Action::Let { value: computed, .. } = definition else { return };
            let blank = b.define(Kind::Unknown, Expr::Blank);
            let either = b.mutable(blank);
            let [then, otherwise] = [Expr::load(memory, index), computed].map(|value| {
                b.nested(|b| {
                    let value = b.define(b.variables[wanted].kind, value);
                    b.assign(either, value);
                })
            });
            b.push(Action::If { condition: fits, then, otherwise });
            b.alias(wanted, either);
        });
    }
    body
}

/// The axis of a loop or a reduction that has one, and what each iteration runs.
fn line(action: &Action) -> Option<(Axis, &Block)> {
    let (domain, body) = match action {
        Action::Par { domain, body, .. } => (domain, body),
        Action::Reduce(it) => (&it.domain, &it.elements.body),
        _ => return None,
    };
    match domain {
        Domain::Axes(axes) if axes.len() == 1 => Some((axes[0], body)),
        _ => None,
    }
}

pub fn find(variables: &Variables, body: &Block) -> Option<Repeated> {
    let written = written_memories(body);
    let mut values = Values { variables, written, numbers: HashMap::new(), of: HashMap::new() };
    let (mut computed, mut found) = (HashMap::new(), None::<Repeated>);
    for (position, statement @ Statement { action, .. }) in body.iter().enumerate() {
        values.define(statement);
        let Some((axis, each)) = line(action)
            .filter(|(axis, _)| !variables[axis.start].mutable && !variables[axis.end].mutable)
        else {
            continue;
        };
        let bounds = [axis.start, axis.end].map(|it| values.number(it));
        let counter = values.intern(Value::Counter(bounds));
        values.of.insert(axis.counter, counter);
        let mut own = Vec::new();
        for inner in each {
            values.define(inner);
            if let Action::Let { var, value } = &inner.action
                && (matches!(value, Expr::Op { op, .. } if op.is_costly())
                    || matches!(value, Expr::Call { .. }))
                && !variables[*var].mutable
            {
                own.push(((values.number(*var), counter), (position, *var)));
            }
        }
        // The last of a loop's values spares the most.
        let first = own.iter().rev().find_map(|(key, _)| computed.get(key).copied());
        found = found.or(first.map(|first| Repeated { first, later: Vec::new() }));
        if let Some(Repeated { first, later }) = &mut found {
            later.extend(own.iter().filter(|it| computed.get(&it.0) == Some(first)).map(|it| it.1));
        }
        // A reduction's iteration cannot end early, as that of a `par` can.
        if matches!(action, Action::Reduce(_)) {
            own.into_iter().for_each(|(key, it)| _ = computed.entry(key).or_insert(it));
        }
    }
    found
}

#[derive(PartialEq, Eq, Hash)]
enum Value {
    Opaque(Var),
    Constant(String),
    Counter([usize; 2]),
    Op(Op, Vec<usize>),
    /// The helper, and the line and the column of the call.
    Call([usize; 3], Vec<usize>),
    Load(MemoryId, Vec<usize>),
}

/// Gives equal numbers to variables that are sure to be equal.
struct Values<'a> {
    variables: &'a Variables,
    written: HashSet<MemoryId>,
    numbers: HashMap<Value, usize>,
    of: HashMap<Var, usize>,
}

impl Values<'_> {
    fn intern(&mut self, value: Value) -> usize {
        let next = self.numbers.len();
        *self.numbers.entry(value).or_insert(next)
    }

    fn number(&mut self, var: Var) -> usize {
        self.of.get(&var).copied().unwrap_or_else(|| self.intern(Value::Opaque(var)))
    }

    fn define(&mut self, Statement { action, span, .. }: &Statement) {
        let Action::Let { var, value } = action else { return };
        if value.operands().iter().chain([var]).any(|it| self.variables[*it].mutable) {
            return;
        }
        let operands = value.operands().into_iter().map(|it| self.number(it)).collect();
        let is_typed = value.operands().iter().any(|it| self.variables[*it].constant.is_none());
        let variable = &self.variables[*var];
        // rustc infers the type of a conversion or a literal from its surroundings, which may differ.
        let value = match value {
            Expr::Constant(_) if variable.kind == Kind::Usize => {
                variable.literal.map(|it| Value::Constant(it.to_string()))
            }
            Expr::Constant(tokens) => syn::parse2::<syn::LitFloat>(tokens.clone())
                .ok()
                .map(|it| Value::Constant(it.to_string())),
            Expr::Op { op, target: None, dispatch, .. }
                if *dispatch != Dispatch::Assignment && *op != Op::Powi && is_typed =>
            {
                Some(Value::Op(*op, operands))
            }
            // Two copies of one call have the same types.
            Expr::Call { callee: Callee::Helper(helper), .. }
                if action.only_computes() && is_typed =>
            {
                Some(Value::Call([*helper, span.start().line, span.start().column], operands))
            }
            Expr::Load { memory, path, .. }
                if path.is_empty() && !self.written.contains(memory) =>
            {
                Some(Value::Load(*memory, operands))
            }
            _ => None,
        };
        if let Some(value) = value {
            let number = self.intern(value);
            self.of.insert(*var, number);
        }
    }
}

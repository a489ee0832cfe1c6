//! What has no derivative here, and the way round each.

use quote::ToTokens;
use syn::Error;

use super::activity::{Activity, Node};
use super::calls::slots;
use super::draft::Draft;
use super::prepare::Source;
use crate::ir::{
    Action, Argument, Callee, Dispatch, Expr, Memory, MemoryId, Op, Origin, Statement, Var, Write,
    for_each_statement,
};
use crate::signature::derived::derivatives_fit;
use crate::source::{WIDEST_TUPLE, text};

pub fn at(statement: &Statement, message: impl std::fmt::Display) -> Error {
    match &statement.source {
        Some(source) => Error::new_spanned(source, message),
        None => Error::new(statement.span, message),
    }
}

/// An access as the source has it.
fn shown(statement: &Statement, memory: &Memory) -> String {
    text(&statement.source.clone().unwrap_or_else(|| memory.name.to_token_stream()))
}

/// Gives the first of what neither derivative can have.
pub fn without_rules(source: &Source, activity: &Activity, d: &Draft<'_>) -> Option<Error> {
    let is_endless = |end: Var| d.b.variables[end].literal == Some(u64::MAX.into());
    let mut varying = Vec::<MemoryId>::new();
    for_each_statement(&source.body, &mut |it| {
        if let Action::Store { memory, value, .. } = it.action {
            varying.extend(activity.has(value).then_some(memory));
        }
    });
    let mut first = None;
    for_each_statement(&source.body, &mut |statement| {
        let message = match &statement.action {
            Action::Let { var, value: Expr::Op { op: Op::ToBits | Op::FromBits, operands, dispatch: Dispatch::Number, .. } }
                if activity.is_cut(Node::Value(operands[0]), *var) =>
            {
                "an output depends on these bits, which have no derivative; take them from `detach(..)`, or \
                 compute with the number itself".to_owned()
            }
            Action::Store { memory, how, old, .. } if varying.contains(memory) => {
                let name = &d.memories[memory.0].name;
                match how {
                    Write::Scatter => format!(
                        "any one of the values that `scatter` puts in an element of `{name}` may stay, so it has no \
                         derivative; use `atomic_add` on zeros, or store the indices and gather in a second loop"
                    ),
                    Write::Min | Write::Max => format!(
                        "nothing records which update of `{name}` won, so this has no derivative; give each \
                         element of `{name}` a `max()` or a `min()` of its own"
                    ),
                    Write::FetchAdd if old.is_some_and(|it| activity.has(it)) => format!(
                        "what `{name}` held here depends on the order of the iterations, so it has no derivative; \
                         use a `scan`"
                    ),
                    _ => return,
                }
            }
            Action::Let { var, value: Expr::Call { callee: callee @ Callee::Method(_), arguments, .. } }
                if activity.has_call(*var) && !has_room(callee, arguments) =>
            {
                format!(
                    "a method has a derivative only if it takes under {WIDEST_TUPLE} values, of which a view is four, in \
                     a struct too; a free helper takes any number of views"
                )
            }
            Action::Loop(_) if activity.touches(statement) => {
                "a derivative keeps the state of each turn of this loop, so it needs a bound; write \
                 `#[max_iters(N)]` before the loop".to_owned()
            }
            Action::For { axis, .. } if is_endless(axis.end) && activity.touches(statement) => {
                "a derivative keeps the state of each turn of this loop, so it needs a bound; give the range an end".to_owned()
            }
            _ => return,
        };
        first.get_or_insert_with(|| at(statement, message));
    });
    first
}

fn has_room(method: &Callee, arguments: &[Argument]) -> bool {
    let views = arguments.iter().filter(|it| matches!(it, Argument::View { .. })).count();
    derivatives_fit(slots(method, arguments).len() + 2 * views, views)
}

pub fn overwritten(load: &Statement, memory: &Memory) -> Error {
    let (access, name) = (shown(load, memory), &memory.name);
    let other = if name == "scratch" { "a new `collect`" } else { "a second buffer" };
    at(
        load,
        format!(
            "`backward` needs the value of `{access}`, which is overwritten, and cannot keep it in a closure or \
         a loop of unknown length; read it into a `let` before that, or write to {other}"
        ),
    )
}

pub fn held_before(load: &Statement, memory: &Memory) -> Error {
    let (access, name) = (shown(load, memory), &memory.name);
    let advice = match memory.origin {
        Origin::Argument => "read that from a `Slice`, and write the result to a second buffer",
        _ => "let the helper read one parameter and write another",
    };
    at(
        load,
        format!(
            "`backward` needs what `{access}` held before the call, and is not given `{name}`; {advice}"
        ),
    )
}

/// The fault where only a run can tell.
pub fn unwritten(load: &Statement, memory: &Memory) -> String {
    held_before(load, memory).to_string()
}

pub fn fetched(store: &Statement) -> Error {
    at(
        store,
        "`backward` needs this value, which depends on the order of the iterations; compute it in a \
               kernel of its own, or with a `scan`",
    )
}

pub fn left_out(memory: &Memory) -> Error {
    let name = &memory.name;
    Error::new(
        name.span(),
        format!(
            "`backward` needs the shape of `{name}`, and leaves out a `SliceMut` of integers; give its axes the \
         names of another view's in `#[shape]`"
        ),
    )
}

pub fn added_in_closure(load: &Statement, memory: &Memory) -> Error {
    let access = shown(load, memory);
    at(
        load,
        format!(
            "a helper may call this closure from many threads, and only numbers can be added to atomically; read \
         `{access}` into a `let` before the closure"
        ),
    )
}

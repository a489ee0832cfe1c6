//! Refuses a call in which one argument reaches what another lets the helper write.
//!
//! A helper's own proof takes its arguments to be separate. This makes that true of closures and
//! computed tensors too, whose reads the helper cannot see.

use super::access::Root;
use crate::ir::{Action, Argument, Expr, Function, Statement, Write, for_each_statement};

pub fn check(function: &Function) -> Vec<syn::Error> {
    let mut errors = Vec::new();
    for_each_statement(&function.body, &mut |call| {
        if let Action::Let { value: Expr::Call { arguments, .. }, .. } = &call.action {
            errors.extend(check_call(function, call, arguments));
        }
    });
    errors
}

fn check_call(function: &Function, call: &Statement, arguments: &[Argument]) -> Option<syn::Error> {
    let uses: Vec<_> = arguments.iter().map(|argument| uses_of(argument, call)).collect();
    let (root, at) = uses.iter().enumerate().find_map(|(lender, own)| {
        let written = own.iter().find(|it| it.writes)?;
        let others = uses.iter().enumerate().filter(|(other, _)| *other != lender);
        let clash = others
            .flat_map(|(_, uses)| uses)
            .find(|it| it.root == written.root && !(it.adds() && written.adds()))?;
        Some((written.root, clash.at))
    })?;
    let name = match root {
        Root::Memory(memory) => Some(function.memories[memory.0].name.to_string()),
        Root::Local(var) => function.variables[var].name.clone(),
    };
    let name = name.map_or("a value".into(), |name| format!("`{name}`"));
    let message = format!(
        "this call lets the helper write {name}, so no other argument may use it; read what is \
         needed before the call, or write to a second buffer"
    );
    Some(match &at.source {
        Some(source) => syn::Error::new_spanned(source, message),
        None => syn::Error::new(at.span, message),
    })
}

struct Use<'a> {
    root: Root,
    writes: bool,
    at: &'a Statement,
}

impl Use<'_> {
    /// Only a derivative's calls have these, which may meet.
    fn adds(&self) -> bool {
        matches!(self.at.action, Action::Store { how: Write::Add, .. })
    }
}

fn uses_of<'a>(argument: &'a Argument, call: &'a Statement) -> Vec<Use<'a>> {
    let lambdas = match argument {
        Argument::Mutable(var) => {
            return vec![Use { root: Root::Local(*var), writes: true, at: call }];
        }
        Argument::Closure(lambda) => vec![lambda],
        Argument::View { read, write, .. } => [read].into_iter().chain(write).collect(),
        Argument::Value(_) | Argument::Named(..) => Vec::new(),
    };
    let mut uses = Vec::new();
    for lambda in lambdas {
        for_each_statement(&lambda.body, &mut |at| {
            let (root, writes) = match &at.action {
                Action::Store { memory, .. } => (Root::Memory(*memory), true),
                Action::Let { value: Expr::Load { memory, .. }, .. } => {
                    (Root::Memory(*memory), false)
                }
                Action::Let { value: Expr::Read(place), .. } => (Root::Local(place.var), false),
                _ => return,
            };
            uses.push(Use { root, writes, at });
        });
    }
    uses
}

//! Writes the IR of a function's tangent and of its backward, which are then compiled as any function is.
//!
//! | Step | What it does |
//! | --- | --- |
//! | `prepare`, `activity` | bring the function to the shapes that have rules, and find what needs a derivative |
//! | `tangent`, or `reverse` | write the derivative into a `Draft`, with all that it might need |
//! | `prune` | drops the rest |
//! | `accumulate` | keeps a backward's parallel loops free of races |
//! | `finish` | leaves ordinary IR, which `analyse` proves as it does a user's |

mod accumulate;
mod activity;
mod backward;
mod by_hand;
mod calls;
mod draft;
mod finish;
mod forms;
mod order;
mod ports;
mod prepare;
mod prune;
mod refusals;
mod reverse;
mod rules;
mod tangent;
mod tiles;
mod typing;
mod written;

use std::mem;
use std::rc::Rc;

use proc_macro2::Span;
use syn::Result;

use crate::analyse;
use crate::ir::{Block, Builder, Expr, Function, Kind, Mode, Skeleton, Var};
use crate::signature::Signature;
use crate::signature::derived::Derived;
use draft::{Draft, Writes};
use ports::Ports;
use prune::{Roots, prune};

/// What one attempt at a derivative starts from.
#[derive(Clone, Copy)]
struct Task<'a> {
    function: &'a Function,
    signature: &'a Signature,
    derived: &'a Derived,
    /// Whether it gives up parallel loops that the proofs might not follow.
    is_cautious: bool,
}

/// A derivative before it has a function of its own.
struct Written {
    body: Block,
    result: Var,
    ports: Ports,
}

/// `function` has been inferred and not analysed. A gradient that must add up in a wider type gets that
/// in `derived`. `check` sees the IR after each step.
pub fn differentiate(
    function: &Function,
    signature: &Signature,
    derived: &mut Derived,
    check: fn(&str, &Function),
) -> Result<Function> {
    let attempt = |is_cautious| -> Result<Result<_>> {
        let (mut own, summed) = write(Task { function, signature, derived, is_cautious })?;
        check("differentiate", &own);
        Ok(analyse::analyse(&mut own).map(|()| (own, summed)))
    };
    let (mut own, summed) = attempt(false)?.or_else(|_| attempt(true)?)?;
    for position in summed {
        let view = derived.signature.parameters[position].view_mut();
        let wider = signature.gradient_type(&view.element);
        view.given_as = Some(mem::replace(&mut view.element, wider));
    }

    // The loops that were only there for their checks can go if those are proved.
    let body = prune(&own.variables, &own.body, Roots::of(&own));
    let b = Builder::new(&mut own.variables, Span::call_site());
    own.body = Draft::new(b, own.memories.clone()).flatten(body);
    check("flatten", &own);
    Ok(own)
}

/// Also gives the positions of a kernel's gradients that are added to more than once.
fn write(task: Task<'_>) -> Result<(Function, Vec<usize>)> {
    let Task { function, signature, derived, .. } = task;
    let (grad, mut variables) =
        (signature.grad.as_ref().expect("only these have derivatives"), function.variables.clone());
    let d = &mut Draft::new(Builder::new(&mut variables, grad.span), function.memories.clone());
    if grad.first_by_hand().is_some() {
        let (body, result, inputs) = by_hand::write(d, function, grad, derived.mode);
        let memories = mem::take(&mut d.memories);
        return Ok((
            Function { variables, memories, inputs, body, result, ..function.clone() },
            Vec::new(),
        ));
    }
    let mut source = prepare::prepare(d, function, signature, derived.mode, task.is_cautious)?;
    let Written { body, result, ports } = loop {
        let (activity, tied) =
            (source.survey(d, signature, derived.mode), d.tied(&source, source.body.clone()));
        if derived.mode == Mode::Tangent {
            break tangent::write(d, task, (&source, &activity), &tied);
        }
        match backward::write(d, task, (&source, &activity), &tied)? {
            Ok(written) => break written,
            Err(lost) => {
                for (load, refusal) in lost {
                    prepare::stash(d, &mut source, load).ok_or(refusal)?;
                }
            }
        }
    };
    let summed = if derived.mode == Mode::Backward && !signature.is_helper {
        ports.summed(&finish::summed(&body))
    } else {
        Vec::new()
    };
    let body = d.finish(body);
    let mut body = prune(d.b.variables, &body, Roots { faults: true, ..ports.roots(d, result) });
    let (witnesses, skeleton) = d.skeleton(&source, &body);
    let (last, unit) = d.inner(|d| d.b.define(Kind::Unknown, Expr::Tuple(Vec::new())));
    let (memories, inputs) =
        (ports.number_memories(mem::take(&mut d.memories), &mut body), ports.inputs);
    let own =
        Function { variables, memories, inputs, body: Block::new(), result, ..function.clone() };
    let function = Function {
        body: [skeleton, last].concat(),
        result: unit,
        inputs: Vec::new(),
        ..own.clone()
    };
    Ok((
        Function { body, skeleton: Some(Rc::new(Skeleton { witnesses, function })), ..own },
        summed,
    ))
}

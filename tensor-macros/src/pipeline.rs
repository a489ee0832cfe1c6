//! The passes that give each form, in order. This crate's tests verify the IR after each.

use std::mem;

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{ItemFn, Result};

use crate::analyse::Claims;
use crate::differentiate::differentiate;
use crate::emit::derivatives::Forms;
use crate::emit::helper::HelperForms;
use crate::emit::kernel::KernelForms;
use crate::emit::launcher::Title;
use crate::ir::{Block, Builder, Function, Memory, Mode};
use crate::loops::serial::{Purpose, serialise, serialise_for_lanes};
use crate::loops::{collapse, fuse, simplify, sink};
use crate::parse::Hints;
use crate::schedule::{self, Runner, Target, cost};
use crate::signature::{Role, Signature};
use crate::source::spot;
use crate::{analyse, emit, lower, parse};

/// A function's items, or its errors and what stands in for it.
pub fn compile(item: &ItemFn, signature: &Signature) -> TokenStream {
    let compiled = checked_with_hints(item, signature).and_then(|(function, hints)| {
        let (outside, inside) = derivatives(item, signature, Some(hints));
        let own = if signature.is_helper {
            emit::helper::emit(item, signature, (&function, &helper(signature, &function)), &inside)
        } else {
            emit::kernel::emit(
                item,
                signature,
                (&function, &kernel(item, signature, &function)?),
                &inside,
            )
        };
        Ok(quote!(#outside #own))
    });
    compiled.unwrap_or_else(|error| {
        let (error, (outside, inside)) =
            (error.into_compile_error(), derivatives(item, signature, None));
        if signature.is_helper {
            let own = emit::helper::placeholder(item, signature, &inside);
            return quote!(#error #own);
        }
        let own = emit::kernel::placeholder(&Title::of(item), signature);
        quote!(#error #own #outside #inside)
    })
}

/// The items for `grad` that go beside the function, and those that go inside it. Without `reading`, which
/// is how the function itself was read, they only stand in.
fn derivatives(
    item: &ItemFn,
    signature: &Signature,
    reading: Option<Reading>,
) -> (TokenStream, TokenStream) {
    if signature.grad.is_none() {
        return Default::default();
    }
    let mut signatures = Mode::BOTH.map(|mode| signature.derived(mode));
    let functions = reading.map(|reading| {
        let function = for_derivatives(item, signature, reading)?;
        let each = signatures.iter_mut().rev().map(|derived| {
            let own = differentiate(&function, signature, derived, after)?;
            Ok(if signature.is_helper {
                Forms::Helper(helper(&derived.signature, &own))
            } else {
                let mut forms = kernel(item, &derived.signature, &own)?;
                forms.comparisons.extend(derived.comparisons());
                Forms::Kernel(forms)
            })
        });
        each.collect::<Result<Vec<_>>>()
    });
    let (forms, error) = match functions.transpose() {
        Ok(forms) => (forms.unwrap_or_default(), None),
        Err(error) => (Vec::new(), Some(error.into_compile_error())),
    };
    let mut forms = forms.into_iter().rev();
    let inside = emit::derivatives::emit(item, signature, signatures.map(|it| (it, forms.next())));
    let holder = (!signature.is_helper).then(|| emit::derivatives::holder(item, signature));
    (quote!(#error #holder), inside)
}

/// What a second reading of a function needs in order to agree with the first.
type Reading = (Hints, Claims);

pub fn checked(item: &ItemFn, signature: &Signature) -> Result<Function> {
    checked_with_hints(item, signature).map(|(function, _)| function)
}

#[cfg(test)]
pub fn backward(item: &ItemFn, signature: &Signature) -> Result<Function> {
    let function = for_derivatives(item, signature, checked_with_hints(item, signature)?.1)?;
    differentiate(&function, signature, &mut signature.derived(Mode::Backward), after)
}

fn for_derivatives(item: &ItemFn, signature: &Signature, reading: Reading) -> Result<Function> {
    let (mut hints, claims) = reading;
    hints.keeps_axes = true;
    typed(&mut hints, claims, |hints| parse::parse(item, signature, hints))
}

/// What a method call means may show only after the analysis, and the source is then read again.
fn checked_with_hints(item: &ItemFn, signature: &Signature) -> Result<(Function, Reading)> {
    let mut hints = Hints::default();
    loop {
        let mut function =
            typed(&mut hints, Claims::Likely, |hints| parse::parse(item, signature, hints))?;
        let Err(errors) = analysed(&mut function) else {
            return Ok((function, (hints, Claims::Likely)));
        };
        let receivers: Vec<_> = function.receivers.iter().map(|it| spot(*it)).collect();
        let known = hints.only_read.len();
        hints.only_read.extend(
            (&errors).into_iter().map(|it| spot(it.span())).filter(|it| receivers.contains(it)),
        );
        if hints.only_read.len() == known {
            let mut bolder =
                typed(&mut hints, Claims::Possible, |hints| parse::parse(item, signature, hints))?;
            let is_proved =
                bolder.claimed.len() > function.claimed.len() && analysed(&mut bolder).is_ok();
            return if is_proved { Ok((bolder, (hints, Claims::Possible))) } else { Err(errors) };
        }
    }
}

pub fn typed(
    hints: &mut Hints,
    claims: Claims,
    mut parse: impl FnMut(&Hints) -> Result<Function>,
) -> Result<Function> {
    loop {
        let (mut function, known) = (parse(hints)?, hints.not_built_in.len());
        after("parse", &function);
        hints.not_built_in.extend(analyse::infer(&mut function, claims));
        if hints.not_built_in.len() == known {
            return Ok(function);
        }
    }
}

fn analysed(function: &mut Function) -> Result<()> {
    analyse::analyse(function)?;
    after("analyse", function);
    Ok(())
}

pub fn kernel(item: &ItemFn, signature: &Signature, function: &Function) -> Result<KernelForms> {
    let mut comparisons = Vec::new();
    let mut hints = Hints { helpers: function.helpers.clone(), ..Hints::default() };
    let expected = typed(&mut hints, Claims::Likely, |hints| {
        let function;
        (function, comparisons) = parse::contracts(item, signature, hints)?;
        Ok(function)
    })?;
    let [expected, reference] = [&expected, function].map(reference);
    Ok(KernelForms { reference, cpu: cpu(function), gpu: gpu(function), expected, comparisons })
}

pub fn helper(signature: &Signature, function: &Function) -> HelperForms {
    let takes_values = signature.parameters.iter().all(|it| matches!(it.role, Role::Value(_)));
    let goes_lane_by_lane =
        takes_values && cost::has_long_array(&function.variables, &function.body);
    HelperForms {
        reference: reference(function),
        cpu: cpu(function),
        within_lanes: (!goes_lane_by_lane).then(|| within_lanes(function)),
        gpu: fused(with_dots(function.clone(), Runner::Unit)),
        has_long_loops: schedule::has_long_loops(function),
    }
}

/// Every loop runs in order, and the race detector watches those that were not proved.
fn reference(function: &Function) -> Function {
    pass("serialise", function.clone(), |b, _, body| serialise(b, body, Purpose::Reference))
}

/// The outermost parallel loops go to threads, and one axis of each nest to lanes.
pub fn cpu(function: &Function) -> Function {
    let function = tiled(simplified(function), Target::Cpu);
    let function =
        pass("collapse", function, |b, memories, body| collapse::collapse_nests(b, memories, body));
    let function = pass("split borders", function, |b, memories, body| {
        schedule::split_borders(b, memories, body)
    });
    // Only lowering writes out the additions of a sum.
    let function = pass("lower", sunk(function), lower::lower);
    let mut function = fused(with_dots(function, Runner::Thread));
    analyse::find_interiors(&mut function);
    after("find interiors", &function);
    pass("prefetch", function, |b, memories, body| lower::ask_ahead(b, memories, body))
}

/// A helper's form for a caller that has already taken the lanes.
fn within_lanes(function: &Function) -> Function {
    let function = pass("serialise for lanes", sunk(function.clone()), |b, memories, body| {
        serialise_for_lanes(b, memories, body)
    });
    fused(with_dots(function, Runner::Lane(None)))
}

/// The parallel constructs stay, since the run time maps them when it knows the device.
///
/// Only a kernel's products get tiles, since a helper may be called from a single unit.
pub fn gpu(function: &Function) -> Function {
    fused(with_dots(tiled(simplified(function), Target::Gpu), Runner::Unit))
}

fn simplified(function: &Function) -> Function {
    pass("simplify", function.clone(), |b, memories, body| {
        simplify::simplify(b, memories, body, function.result)
    })
}

fn sunk(function: Function) -> Function {
    let result = function.result;
    pass("sink", function, |b, _, body| sink::sink_variables(b.variables, body, result))
}

fn tiled(function: Function, target: Target) -> Function {
    pass("tile products", function, |b, memories, body| {
        schedule::tile_products(b, memories, body, target)
    })
}

fn with_dots(function: Function, runner: Runner) -> Function {
    pass("group byte products", function, |b, _, body| {
        schedule::group_byte_products(b, body, runner)
    })
}

fn fused(function: Function) -> Function {
    let (result, may_fuse) = (function.result, function.may_fuse);
    pass("fuse", function, |b, _, body| fuse::fuse_products(b, body, result, may_fuse))
}

fn pass(
    name: &str,
    mut function: Function,
    rewrite: impl FnOnce(&mut Builder<'_>, &mut Vec<Memory>, Block) -> Block,
) -> Function {
    let body = mem::take(&mut function.body);
    let mut b = Builder::new(&mut function.variables, Span::call_site());
    function.body = rewrite(&mut b, &mut function.memories, body);
    function.optimisations.append(&mut b.optimisations);
    after(name, &function);
    function
}

#[cfg(not(test))]
fn after(_: &str, _: &Function) {}

#[cfg(test)]
fn after(pass: &str, function: &Function) {
    if let Err(problem) = crate::ir::verify(function) {
        panic!("after `{pass}`, {problem}:\n{}", crate::ir::listing(function));
    }
}

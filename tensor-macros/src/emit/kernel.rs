//! A kernel's forms, as functions inside its launcher.
//!
//! Each takes the value parameters and the views. Those for the host are unsafe to call: the
//! launcher must have checked the contracts and the device.

use proc_macro2::TokenStream;
use syn::ItemFn;

use super::cpu::{self, Form};
use super::launcher::Title;
use super::names::{self, code};
use super::sites::Sites;
use super::{generic_arguments, launcher, no_lints, record, written};
use crate::ir::{Action, Block, Expr, Function, MemoryId, Op};
use crate::signature::contract::{Comparison, Expected};
use crate::signature::{Role, Signature, ViewType};

pub struct KernelForms {
    pub reference: Function,
    pub cpu: Function,
    pub gpu: Function,
    /// What the launcher computes, and then compares, before the kernel runs.
    pub expected: Function,
    pub comparisons: Vec<Comparison>,
}

/// `derivatives` are items that go where they see all that the kernel names.
pub fn emit(
    item: &ItemFn,
    signature: &Signature,
    (function, lowered): (&Function, &KernelForms),
    derivatives: &TokenStream,
) -> TokenStream {
    let title = Title::of(item);
    let (head, body) =
        (launcher::head(&title, signature, &lowered.comparisons), body(&title, signature, lowered));
    let body = written::around(item, signature, function, &code!(#derivatives #body));
    code!(#head { #body })
}

/// The forms, and then the launch.
pub fn body(title: &Title, signature: &Signature, lowered: &KernelForms) -> TokenStream {
    let (mut sites, function) = (Sites::default(), &lowered.cpu);
    let mut host = |function: &Function, form| {
        (host_parameters(signature, function), cpu::body(function, form, [&code!(); 2], &mut sites))
    };
    let (parameters, reference) = host(&lowered.reference, Form::Reference);
    let (_, fast) = host(&lowered.cpu, Form::Cpu);
    let inline = names::inline();
    let fast = if computes_alone(&lowered.cpu, &lowered.cpu.body) {
        code!(__rt::Lanes::enter(l, #inline move || #fast))
    } else {
        fast
    };
    let all_generics = launcher::generics(signature);
    let (generics, _, clause) = all_generics.split_for_impl();
    let expected = expected_type(signature, &lowered.comparisons).map(|ty| {
        let (parameters, body) = host(&lowered.expected, Form::Reference);
        code!(unsafe fn __expected #generics(cx: &__Context, #parameters) -> __rt::Option<#ty> #clause { #body })
    });
    let recorded = recorder(signature, &lowered.gpu, &mut sites);
    let explanation = sites.explanation(function, true);
    let (own_generics, arguments) = (&all_generics.params, generic_arguments(&all_generics));
    let (output, no_lints, sites) = (&signature.output, no_lints(), sites.table());
    let passed = host_arguments(signature, function);
    let (expected, values) = (expected.into_iter(), value_types(signature));
    let launch = launcher::body(title, signature, &lowered.comparisons);
    // LLVM would optimise a form again in each function that it was inlined into.
    code! {
        #sites
        #(#no_lints #[inline] #expected)*
        #no_lints
        #[inline(never)]
        unsafe fn __reference #generics(cx: &__Context, #parameters) -> __rt::Option<#output> #clause { #reference }
        #no_lints
        #[inline(never)]
        unsafe fn __in_lanes<__L: __rt::Lanes, #own_generics>(cx: &__Context, l: __L, #parameters) -> __rt::Option<#output> #clause {
            #fast
        }
        #no_lints
        #[inline]
        unsafe fn __cpu #generics(cx: &__Context, #parameters) -> __rt::Option<#output> #clause {
            __rt::with_lanes!(l => unsafe { __in_lanes::<_, #(#arguments),*>(cx, l, #passed) })
        }
        #no_lints
        fn __explain #generics(plan: &mut __rt::Gated<__CHECKED, __rt::Explanation>) #clause { #explanation }
        #no_lints
        fn __record #generics(r: &__Recorder) #clause { #recorded }
        __rt::with_room_for::<(#(#values,)* #output,), _>(#inline || { #launch })
    }
}

/// Whether it does more than count outside its shared loops, which switch the instruction set on themselves.
fn computes_alone(function: &Function, block: &Block) -> bool {
    block.iter().any(|statement| match &statement.action {
        Action::Spread(it) => it.merge.iter().any(|(it, ..)| it.built_in.is_none()),
        Action::Let { value: Expr::Op { op, operands, .. }, .. } => {
            !function.variables[operands[0]].kind.is_index()
                && !matches!(op, Op::And | Op::Or | Op::Not)
        }
        Action::Let { value: Expr::Call { .. }, .. } | Action::Lanes(_) | Action::Tiles { .. } => {
            true
        }
        other => other.blocks().into_iter().any(|it| computes_alone(function, it)),
    })
}

/// Stands for a kernel that has a mistake, so that its callers add no errors of their own.
pub fn placeholder(title: &Title, signature: &Signature) -> TokenStream {
    let (head, no_lints) = (launcher::head(title, signature, &[]), no_lints());
    code!(#no_lints #head { ::core::unreachable!() })
}

fn value_types(signature: &Signature) -> impl Iterator<Item = syn::Type> {
    let values = signature.parameters.iter().filter_map(|parameter| match &parameter.role {
        Role::Value(ty) => Some(ty.clone()),
        _ => None,
    });
    values.chain(signature.hidden_inputs())
}

fn host_parameters(signature: &Signature, function: &Function) -> TokenStream {
    let (values, types) =
        (function.inputs.iter().map(|var| names::variable(function, *var)), value_types(signature));
    let views = signature.views().enumerate().map(|(position, (_, view))| {
        let (name, element, rank) =
            (names::memory(MemoryId(position)), &view.element, view.stored_rank());
        code!(#name: __rt::Gated<__CHECKED, __rt::HostView<#element, #rank>>)
    });
    code!(#(#values: #types,)* #(#views,)*)
}

fn host_arguments(signature: &Signature, function: &Function) -> TokenStream {
    let values = function.inputs.iter().map(|var| names::variable(function, *var));
    let views = (0..signature.views().count()).map(|position| names::memory(MemoryId(position)));
    code!(#(#values,)* #(#views,)*)
}

/// The type of what `parse::contracts` computes, if it computes anything.
fn expected_type(signature: &Signature, comparisons: &[Comparison]) -> Option<TokenStream> {
    let computed = comparisons.iter().filter(|it| matches!(it.expected, Expected::Value(_)));
    let (extents, shapes): (Vec<&Comparison>, Vec<_>) =
        computed.partition(|it| it.actual.axis.is_some());
    let (views, count): (Vec<_>, _) = (signature.views().collect(), extents.len());
    let ranks = shapes.iter().map(|it| &views[it.actual.view].1.rank);
    (count + shapes.len() > 0 || signature.asserts_contracts())
        .then(|| code!(([__rt::Usize; #count], (#([__rt::Usize; #ranks],)*))))
}

fn recorder(signature: &Signature, function: &Function, sites: &mut Sites) -> TokenStream {
    let (values, types) =
        (function.inputs.iter().map(|var| names::variable(function, *var)), value_types(signature));
    let views = signature.views().enumerate().map(|(position, (parameter, view))| {
        let (name, shown) = (names::memory(MemoryId(position)), parameter.shown());
        let (ViewType { element, writable, .. }, rank) = (view, view.stored_rank());
        code!(let #name = r.view::<#element, #rank>(#shown, #writable);)
    });
    let ((body, result), output) = (record::body(function, sites), &signature.output);
    code! {
        #(let #values = r.parameter::<#types>();)*
        #(#views)*
        #body
        r.give_back::<#output>(#result);
    }
}

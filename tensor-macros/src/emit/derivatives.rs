//! The items for `grad`: a kernel's `backward` and `tangent`, or the types that hold a helper's.

use std::collections::BTreeMap;

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::ItemFn;
use syn::spanned::Spanned;

use super::helper::{self, HelperForms};
use super::kernel::{self, KernelForms};
use super::launcher::{self, Title, shown};
use super::names::{self, code};
use super::{comparison, no_lints};
use crate::ir::{Function, Mode, helpers};
use crate::signature::derived::Derived;
use crate::signature::{Role, Signature};
use crate::source::elided;

pub enum Forms {
    Kernel(KernelForms),
    Helper(HelperForms),
}

impl Forms {
    fn function(&self) -> &Function {
        let (Self::Kernel(KernelForms { cpu, .. }) | Self::Helper(HelperForms { cpu, .. })) = self;
        cpu
    }
}

/// The type that shares a kernel's name.
pub fn holder(item @ ItemFn { vis, sig, .. }: &ItemFn, signature: &Signature) -> TokenStream {
    let (name, doc) =
        (&sig.ident, format!("The derivatives of the kernel `{}`.", shown(&sig.ident)));
    let alias = comparison::alias(item, signature)
        .map(|it| code!(#[allow(unused_imports)] use #name as #it;));
    code! {
        #alias
        #[doc = #doc]
        #[allow(non_camel_case_types, dead_code, missing_debug_implementations, clippy::all, clippy::pedantic)]
        #vis struct #name {}
    }
}

/// A derivative that has no forms only stands in, so that its callers add no errors of their own.
pub fn emit(
    item: &ItemFn,
    signature: &Signature,
    both: [(Derived, Option<Forms>); 2],
) -> TokenStream {
    let (name, no_lints) = (&item.sig.ident, no_lints());
    let types =
        helper_types(both.iter().filter_map(|(_, forms)| forms.as_ref().map(Forms::function)));
    if signature.is_helper {
        let [tangent, backward] =
            both.map(|(derived, forms)| of_helper(item, &derived, forms.as_ref()));
        return code! {
            #types #tangent #backward
            #no_lints #[diagnostic::do_not_recommend]
            unsafe impl __rt::Differentiable for #name { type Tangent = __Tangent; type Backward = __Backward; }
        };
    }
    let check = comparison::emit(item, signature, both[0].1.is_some());
    let [tangent, backward] =
        both.map(|(derived, forms)| of_kernel(item, &derived, forms.as_ref()));
    code!(#types #no_lints #[allow(non_local_definitions)] impl #name { #tangent #backward #check })
}

fn of_helper(
    item: &ItemFn,
    Derived { mode, signature, .. }: &Derived,
    forms: Option<&Forms>,
) -> TokenStream {
    let (name, shown) = (
        format_ident!("__{}", mode.type_name()),
        format!("{}::{}", shown(&item.sig.ident), mode.name()),
    );
    let forms = match forms {
        Some(Forms::Helper(forms)) => helper::compiled((&name, &shown), signature, forms),
        _ => helper::unreachable_forms(&name, signature),
    };
    code!(#[derive(::core::default::Default)] pub struct #name; const _: () = { #forms };)
}

fn of_kernel(
    item: &ItemFn,
    Derived { mode, signature, .. }: &Derived,
    forms: Option<&Forms>,
) -> TokenStream {
    let doc = match mode {
        Mode::Tangent => {
            "Runs the kernel, and gives the derivatives of its outputs along the directions."
        }
        Mode::Backward => {
            "Adds to each gradient what the cotangents of the kernel's outputs give it."
        }
    };
    let name = syn::Ident::new(mode.name(), item.sig.ident.span());
    let title = Title {
        start: quote!(#[doc = #doc] pub fn #name),
        shown: format!("{}::{name}", shown(&item.sig.ident)),
    };
    let Some(Forms::Kernel(forms)) = forms else { return kernel::placeholder(&title, signature) };
    let (head, body) = (
        launcher::head(&title, signature, &forms.comparisons),
        kernel::body(&title, signature, forms),
    );
    code!(#head { #body })
}

/// The types that hold the derivatives of the helpers that these call. One that has none gives one error.
fn helper_types<'a>(functions: impl Iterator<Item = &'a Function>) -> TokenStream {
    let (mut needed, mut count) = (BTreeMap::new(), 0);
    for function in functions {
        count = function.helpers.len();
        needed.extend(
            function
                .called_helpers()
                .into_iter()
                .filter(|(it, _)| *it >= count)
                .map(|(it, at)| (it % count, at)),
        );
    }
    let each = needed.into_iter().map(|(position, span)| {
        let (mut own, gate) = (names::helper(position), format_ident!("__DIFFERENTIABLE{position}"));
        own.set_span(names::hidden(span));
        let [tangent, backward] = Mode::BOTH.map(|mode| names::helper(helpers::derived(position, mode, count)));
        code! {
            at span =>
            const #gate: bool = { __rt::rules::check_differentiable::<#own>(); true };
            #[allow(unused)] type #tangent = <__rt::Gated<#gate, #own> as __rt::Differentiable>::Tangent;
            #[allow(unused)] type #backward = <__rt::Gated<#gate, #own> as __rt::Differentiable>::Backward;
        }
    });
    each.collect()
}

/// Statements that compile only if each derivative by hand takes and gives what it should.
pub fn by_hand_checks(signature: &Signature) -> TokenStream {
    let values = signature
        .parameters
        .iter()
        .filter_map(|it| if let Role::Value(ty) = &it.role { Some(elided(ty)) } else { None });
    let (inputs, output): (Vec<_>, _) = (values.collect(), &signature.output);
    let types = [
        quote!(fn(#(#inputs,)* #(#inputs,)*) -> #output),
        quote!(fn(#(#inputs,)* #output) -> (#(#inputs),*)),
    ];
    let given = signature.grad.iter().flat_map(|it| it.by_hand.iter().zip(&types));
    let checks = given.filter_map(|(path, ty)| {
        path.as_ref()
            .map(|path| quote_spanned!(path.span()=> #[allow(unused_parens)] let _: #ty = #path;))
    });
    checks.collect()
}

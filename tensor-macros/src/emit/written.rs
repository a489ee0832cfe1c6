//! Has rustc check the function as the user wrote it, and holds the other forms back until then.
//!
//! That copy never runs. It gives errors in the user's own terms, and `__CHECKED` has a value only
//! if there are none. Everything generated has a type that depends on it, so it adds no more.

use std::collections::HashSet;

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{GenericParam, Ident, ItemFn, Stmt, parse_quote};

use super::names::{self, code};
use super::{dispatch, runtime, stricter};
use crate::attributes::Unbounding;
use crate::ir::{Function, Named};
use crate::signature::contract::{Contract, Entry};
use crate::signature::{Parameter, Role, Signature, bare, bounds_of};
use crate::source::{elided, mention};

/// Puts `forms`, which may be items and statements, where they see all that they name.
pub fn around(
    item: &ItemFn,
    signature: &Signature,
    function: &Function,
    forms: &TokenStream,
) -> TokenStream {
    let runtime = runtime();
    let hoisted = item.block.stmts.iter().filter(|statement| matches!(statement, Stmt::Item(_)));
    let fallbacks = dispatch::fallbacks(function);
    let (paths, positions) = (&function.helpers, 0..function.helpers.len());
    let named = paths.iter().enumerate().map(|(position, path)| {
        format_ident!("__Named{position}", span = path.segments.last().span())
    });
    let named: Vec<_> = named.collect();
    let gated = positions.map(names::helper);
    let (copy, example) =
        (copy(item, signature, function, &named), example_arguments(&signature.generics));
    let [check, check_elements] = [code!(__written), code!(__elements)]
        .map(|name| example.as_ref().map(|arguments| code!(#name::<#(#arguments),*>();)));
    let mut elements: Vec<_> = signature.views().map(|(_, view)| &view.element).collect();
    let mut seen = HashSet::new();
    elements.retain(|element| seen.insert(*element));
    let (generics, _, clause) = signature.generics.split_for_impl();
    code! {
        // An import hides one of these only if it brings a helper's type with it.
        #(#[allow(unused)] type #named = #runtime::rules::NotAHelper;)*
        {
            #(#hoisted)*
            // Items have no hygiene. Here it clashes with an import of the user's, which would hide it.
            use #runtime::__private as __rt;
            #(#[allow(unused)] use #paths as #named;)*
            #[allow(clippy::multiple_bound_locations)]
            const fn __elements #generics() #clause { #(__rt::rules::check_value::<#elements>();)* }
            const __STORED: bool = { #check_elements true };
            #copy
            const __CHECKED: bool = { #check true };
            type __Context = __rt::Gated<__CHECKED, __rt::Context>;
            type __Vector<'a, L> = __rt::Gated<__CHECKED, __rt::Vector<'a, L>>;
            type __Recorder = __rt::Gated<__CHECKED, __rt::Recorder>;
            type __Usize = __rt::Gated<__CHECKED, ::core::primitive::usize>;
            type __Isize = __rt::Gated<__CHECKED, ::core::primitive::isize>;
            #(type #gated = __rt::Gated<__CHECKED, #named>;)*
            #fallbacks
            #forms
        }
    }
}

fn copy(item: &ItemFn, signature: &Signature, function: &Function, named: &[Ident]) -> TokenStream {
    let runtime = runtime();
    let mut body = (*item.block).clone();
    body.stmts.retain(|statement| !matches!(statement, Stmt::Item(_)));
    Unbounding { keeps_values: true }.visit_block_mut(&mut body);
    stricter::adjust(signature, function, &mut body);
    let parameters = signature.declared().map(|declared| {
        let (pattern, ty) = match &declared[0].field {
            Some(field) => (&field.pattern, elided(&field.ty).into_token_stream()),
            None => (&declared[0].pattern, concrete_type(&declared[0])),
        };
        quote!(#pattern: #ty)
    });
    // Views that are swapped need one lifetime, which only a `let` leaves to inference.
    let (parameters, locals): (Vec<_>, Vec<_>) =
        parameters.partition(|_| mention(&item.block, &format_ident!("swap")).is_none());
    let values = signature.parameters.iter().filter_map(|parameter| match &parameter.role {
        Role::Value(ty) | Role::Mutable(ty) => Some(ty),
        _ => None,
    });
    let values = values.chain([&signature.output]);
    let helpers = named
        .iter()
        .map(|name| quote_spanned!(name.span()=> __rt::rules::check_helper::<#name>();));
    let (generics, _, clause) = signature.generics.split_for_impl();
    let (output, extents, built_ins) =
        (&signature.output, named_extents(signature), function.built_ins.iter().map(confirmation));
    let by_hand = super::derivatives::by_hand_checks(signature);
    // Nothing may call it, and what it uses would then count as unused.
    let is_root = example_arguments(&signature.generics).is_none().then(|| code!(dead_code,));
    code! {
        // A body on one line would look like a needless block inside the closure.
        #[allow(#is_root unstable_name_collisions, unused_braces, clippy::all, clippy::pedantic, clippy::nursery)]
        const fn __written #generics() #clause {
            #(__rt::rules::check_value::<#values>();)*
            #(#helpers)*
            #(#built_ins)*
            #by_hand
            {
                #[allow(unused)]
                use #runtime::{par, par_unchecked, __private::traits::*};
                let _ = |#(#parameters),*| -> #output { #(let #locals = __rt::any();)* #extents #body };
            }
        }
    }
}

/// A statement that compiles only if `name` means what the macro has taken it for.
fn confirmation(name: &Named) -> TokenStream {
    let runtime = runtime();
    let without_arguments = |path: &syn::Path| {
        let mut path = path.clone();
        let own = path.segments.last_mut().map(|last| {
            last.arguments = syn::PathArguments::None;
            last.ident.clone()
        });
        (own, path)
    };
    match name {
        Named::Loop(path) => {
            let (own, path) = without_arguments(path);
            code!(let _ = || unsafe { __rt::rules::built_in(#runtime::#own, #path)(0usize) };)
        }
        Named::Standard(path, own) => {
            let (_, path) = without_arguments(path);
            code!(let _ = || __rt::rules::built_in(#own, #path);)
        }
        Named::Tile(ty) => {
            code!(at ty.span() => let _ = |tile: #ty<::core::primitive::f32, 1, 1>| __rt::rules::tile(tile);)
        }
        // `core` has another macro of this name, which means the same.
        Named::Macro(name) if name == "panic" => code!(),
        // rustc calls the name ambiguous if it would otherwise have meant another macro.
        Named::Macro(name) => code!(#[allow(unused)] use ::std::#name;),
    }
}

/// A closure's parameter cannot be generic, so a function or a `Slice` stands for `impl Trait`.
fn concrete_type(Parameter { ty, role, .. }: &Parameter) -> TokenStream {
    let reference = matches!(bare(ty), syn::Type::Reference(_)).then(|| code!(&));
    match role {
        Role::Closure { inputs, output } => code!(#reference fn(#(#inputs),*) -> #output),
        Role::View(view) if view.is_any => {
            let (runtime, element, rank) = (runtime(), stored(&view.element), &view.rank);
            code!(#reference #runtime::Slice<'_, #element, #rank>)
        }
        _ => {
            let mut ty = elided(ty);
            let element = if let Role::View(view) = role { Some(&view.element) } else { None };
            InCopy { element }.visit_type_mut(&mut ty);
            code!(#ty)
        }
    }
}

/// Binds the names in the contracts, and checks their other entries.
fn named_extents(signature: &Signature) -> TokenStream {
    let mut bound: Vec<_> = signature.parameters.iter().map(|parameter| &parameter.name).collect();
    let (mut statements, mut formulas) = (TokenStream::new(), TokenStream::new());
    for (parameter, view) in signature.views() {
        let (owner, rank, Some(contract)) = (&parameter.name, &view.rank, &view.contract) else {
            continue;
        };
        let mut bind = |name, ty: TokenStream| {
            let value = if bound.contains(&name) { code!(#name) } else { code!(__rt::any()) };
            bound.push(name);
            statements.extend(code!(#[allow(unused)] let #name: #ty = #value;));
        };
        if let Contract::Whole(name) | Contract::Batch(name, _) = contract {
            let len = view
                .literal_rank()
                .map_or(code!(#rank), |rank| (rank - contract.entries().len()).to_token_stream());
            bind(name, code!([__rt::Usize; #len]));
        }
        for entry in contract.entries() {
            match entry {
                Entry::Any => {}
                Entry::Name(name) => bind(name, code!(__rt::Usize)),
                Entry::Constant(expr) | Entry::Formula(expr) => {
                    formulas.extend(code!(let _: __rt::Usize = #expr;))
                }
            }
        }
        // A view that only gives its shape is in use.
        statements.extend(
            matches!(parameter.pattern, syn::Pat::Ident(_)).then(|| code!(let _ = &#owner;)),
        );
    }
    code!(#statements #formulas)
}

/// Arguments for `generics`, unless a bound is the user's own and so nothing is known to meet it.
pub fn example_arguments(generics: &syn::Generics) -> Option<Vec<TokenStream>> {
    const KNOWN: [&str; 9] =
        ["Element", "Number", "Float", "Value", "Copy", "Clone", "Send", "Sync", "PartialOrd"];
    let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let is_plain =
        |ty: &syn::Type| matches!(ty, syn::Type::Path(it) if it.path.get_ident().is_some());
    if !predicates
        .into_iter()
        .all(|it| matches!(it, syn::WherePredicate::Type(it) if is_plain(&it.bounded_ty)))
    {
        return None;
    }
    let arguments = generics.params.iter().map(|param| match param {
        GenericParam::Type(it) => {
            let bounds: Vec<_> = bounds_of(&it.ident, generics).collect();
            if bounds.iter().any(|bound| bound.ident == "Shape") {
                return Some(code!(__rt::Dyn));
            }
            let is_known = |bound: &&syn::PathSegment| {
                bound.arguments.is_none() && KNOWN.iter().any(|name| bound.ident == name)
            };
            bounds.iter().all(is_known).then(|| code!(::core::primitive::f32))
        }
        GenericParam::Const(it) if it.ty == parse_quote!(bool) => Some(code!(true)),
        _ => Some(code!(1)),
    });
    arguments.collect()
}

fn stored(element: &syn::Type) -> syn::Type {
    syn::parse_quote_spanned!(element.span()=> __rt::Gated<__STORED, #element>)
}

/// Holds a view's element type back until it is checked.
struct InCopy<'a> {
    element: Option<&'a syn::Type>,
}

impl VisitMut for InCopy<'_> {
    fn visit_type_mut(&mut self, ty: &mut syn::Type) {
        if self.element == Some(ty) {
            *ty = stored(ty);
        } else {
            syn::visit_mut::visit_type_mut(self, ty);
        }
    }
}

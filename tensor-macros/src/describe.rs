//! Tells another macro what some kernels take, so that it can call them from another language.
//!
//! A description is a function with no body, whose attributes are the facts. It has the kernel's
//! own attributes, and the generics that a caller chooses, with the bounds of its derivatives.
//!
//! | On | Attribute | Meaning |
//! | --- | --- | --- |
//! | the function | `turbofish(..)` | a call names these generic arguments |
//! | | `takes_device` | a call passes a device first |
//! | | `cotangent` | `backward` takes one for the result |
//! | a parameter | `device`, `grad` | it is the device; `grad` names it |
//! | | `view(T, R)`, `view(T, R, S)` | it is a view; without this or `device`, it is a value |
//! | a view | `leading(name)`, `extents(..)` | its `#[shape]`: the name of `..name`, and the other entries |
//! | | `optional`, `writable` | as it is declared |
//! | a writable view | `filled`, `read`, `lent` | as [`Coverage`] has them |
//! | | `cotangent` | `backward` takes one for it |

use proc_macro2::{Group, TokenStream};
use quote::{ToTokens, quote};
use syn::parse::ParseStream;
use syn::{Error, GenericParam, Item, ItemFn, Meta, Result};

use crate::analyse::coverage::{Coverage, coverage};
use crate::emit::static_shape::StaticShapes;
use crate::ir::MemoryId;
use crate::signature::contract::{Contract, Entry};
use crate::signature::{Parameter, Role, Signature, ViewType, groups, name_of, operators};
use crate::{items, pipeline};

/// Each kernel comes with its `#[kernel]` as its first attribute.
pub fn answer(input: ParseStream) -> Result<TokenStream> {
    let (asker, passed_on): (_, Group) = (syn::Path::parse_mod_style(input)?, input.parse()?);
    let (mut described, mut errors) = (Vec::new(), Vec::new());
    while !input.is_empty() {
        let mut item: ItemFn = input.parse()?;
        let options = match item.attrs.drain(..1).next().map(|it| it.meta) {
            Some(Meta::List(list)) => list.tokens,
            _ => TokenStream::new(),
        };
        if groups::ask_for_definition(&options, &Item::Fn(item.clone())).is_some() {
            let message = "only Rust can pass a struct of views; take each view as a parameter, or remove `pub`";
            errors.push(Error::new_spanned(&item.sig.inputs, message).into_compile_error());
        } else {
            // `#[kernel]` reports the mistakes.
            described.extend(describe(options, item).ok());
        }
    }
    Ok(quote!(#(#errors)* #asker! { #passed_on #(#described)* }))
}

fn describe(options: TokenStream, mut item: ItemFn) -> Result<TokenStream> {
    operators::add_implied_bounds(&mut item.sig.generics);
    items::hoist(&mut item)?;
    let signature = Signature::parse(options, &item)?;
    let coverage = coverage(&pipeline::checked(&item, &signature)?);
    let mut generics = signature.generics.clone();
    let is_chosen = |it: &GenericParam| name_of(it).is_some_and(|it| signature.tuned(it).is_none());
    generics.params = generics.params.into_iter().filter(is_chosen).collect();
    if signature.grad.is_some() {
        operators::add_derivative_bounds(&mut generics);
    }
    let turbofish = StaticShapes::new(&signature, &[]).needs_turbofish().then(|| {
        let layouts = signature.views().filter(|(_, it)| it.is_any).map(|_| quote!(_, _));
        let named = generics.params.iter().filter_map(name_of).map(ToTokens::to_token_stream);
        let arguments = named.chain(layouts);
        quote!(#[turbofish(#(#arguments),*)])
    });
    let facts = flags([
        (signature.needs_device(), quote!(takes_device)),
        (signature.returns_floats(), quote!(cotangent)),
    ]);
    let mut memories = (0..).map(MemoryId);
    let parameters = signature.parameters.iter().map(|parameter| {
        let Parameter { name, ty, role, .. } = parameter;
        let facts = flags([
            (matches!(role, Role::Device), quote!(device)),
            (signature.varies(parameter), quote!(grad)),
            (signature.is_output(parameter), quote!(cotangent)),
        ]);
        let view = match role {
            Role::View(view) => memories.next().map(|it| of_view(view, it, &coverage)),
            _ => None,
        };
        quote!(#facts #view #name: #ty)
    });
    let (attributes, name, output) = (&item.attrs, &item.sig.ident, &signature.output);
    let clause = &generics.where_clause;
    Ok(quote! {
        #(#attributes)* #turbofish #facts
        fn #name #generics(#(#parameters),*) -> #output #clause;
    })
}

fn of_view(view: &ViewType, memory: MemoryId, coverage: &Coverage) -> TokenStream {
    let (element, rank, shape) = (&view.element, &view.rank, view.static_shape.iter());
    let contract = view.contract.as_ref().map(|contract| {
        let leading = match contract {
            Contract::Whole(name) | Contract::Batch(name, _) => Some(quote!(#[leading(#name)])),
            Contract::Axes(_) => None,
        };
        let entries = contract.entries().iter().map(|entry| match entry {
            Entry::Any => quote!(_),
            Entry::Name(name) => quote!(#name),
            Entry::Constant(value) | Entry::Formula(value) => quote!(#value),
        });
        quote!(#leading #[extents(#(#entries),*)])
    });
    let facts = flags([
        (view.is_optional, quote!(optional)),
        (view.writable, quote!(writable)),
        (coverage.filled.contains(&memory), quote!(filled)),
        (coverage.read.contains(&memory), quote!(read)),
        (coverage.lent.contains(&memory), quote!(lent)),
    ]);
    quote!(#[view(#element, #rank #(, #shape)*)] #contract #facts)
}

fn flags<const N: usize>(flags: [(bool, TokenStream); N]) -> TokenStream {
    flags.into_iter().filter(|(holds, _)| *holds).map(|(_, name)| quote!(#[#name])).collect()
}

//! Structs of views. Each field becomes a parameter of its own.
//!
//! The macro cannot see the struct, so its derive leaves a macro of the same name, which adds the
//! definition to the options of `#[kernel]`.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::parse::{Parse, ParseStream};
use syn::visit::Visit;
use syn::{
    FnArg, GenericArgument, Ident, Item, ItemStruct, Member, PathArguments, Type, parse_quote,
};

use super::{bare, last_segment};
use crate::ir::Kind;
use crate::source::{names_in, replace_names, runtime};

/// The option that carries a definition.
pub const OPTION: &str = "__views";

/// A struct, and the name by which the function knows it.
pub struct Definition(Ident, ItemStruct);

impl Parse for Definition {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        Ok(Self(input.parse()?, input.parse()?))
    }
}

/// What a parameter has to do with the struct that it is a field of.
#[derive(Clone)]
pub struct Field {
    /// The struct's parameter, by its position in the source and by a name.
    pub position: usize,
    pub owner: Ident,
    pub pattern: syn::Pat,
    pub ty: Type,
    pub member: Member,
}

pub fn is_view(ty: &Type) -> bool {
    last_segment(ty).is_some_and(|it| it.ident == "Slice" || it.ident == "SliceMut")
}

/// A struct's fields, in an order that a literal of it can find too.
pub fn sorted<T>(fields: impl IntoIterator<Item = (Member, T)>) -> Vec<(Member, T)> {
    let mut fields: Vec<_> = fields.into_iter().collect();
    fields.sort_by_key(|(member, _)| member.to_token_stream().to_string());
    fields
}

pub fn referent(ty: &Type) -> &Type {
    if let Type::Reference(reference) = bare(ty) { bare(&reference.elem) } else { bare(ty) }
}

/// The call of the macro of the first struct of views in `item` whose definition `options` lack.
pub fn ask_for_definition(options: &TokenStream, item: &Item) -> Option<TokenStream> {
    let mut finder = Finder(Vec::new());
    finder.visit_item(item);
    let known = |name: &Ident| {
        let tokens: Vec<_> = options.clone().into_iter().collect();
        tokens.windows(2).any(|it| {
            matches!(it, [TokenTree::Ident(option), TokenTree::Group(group)]
            if option == OPTION && names_in(&group.stream()).first() == Some(name))
        })
    };
    let mut path =
        finder.0.into_iter().find(|it| it.segments.last().is_some_and(|it| !known(&it.ident)))?;
    let last = path.segments.last_mut()?;
    last.arguments = PathArguments::None;
    let (name, comma) = (
        last.ident.clone(),
        (!options.to_string().trim_end().ends_with(',') && !options.is_empty()).then(|| quote!(,)),
    );
    Some(quote!(#path! { (#options #comma) #name #item }))
}

/// Takes a type for a struct of views if it has a lifetime, or a field of its parameter is indexed as a view.
struct Finder(Vec<syn::Path>);

impl Finder {
    fn consider(&mut self, ty: &Type, is_indexed: bool) {
        let Type::Path(syn::TypePath { qself: None, path }) = referent(ty) else { return };
        let Some(last) =
            path.segments.last().filter(|it| !is_view(referent(ty)) && it.ident != "Self")
        else {
            return;
        };
        let borrows = matches!(&last.arguments, PathArguments::AngleBracketed(it)
            if matches!(it.args.first(), Some(GenericArgument::Lifetime(_))));
        self.0.extend((borrows || is_indexed).then(|| path.clone()));
    }

    fn function(&mut self, sig: &syn::Signature, body: TokenStream) {
        for input in &sig.inputs {
            if let FnArg::Typed(input) = input {
                let is_indexed = matches!(&*input.pat, syn::Pat::Ident(it) if indexes_field_of(&it.ident, body.clone()));
                self.consider(&input.ty, is_indexed);
            }
        }
    }
}

impl Visit<'_> for Finder {
    fn visit_item_fn(&mut self, item: &syn::ItemFn) {
        self.function(&item.sig, item.block.to_token_stream());
    }

    fn visit_item_impl(&mut self, item: &syn::ItemImpl) {
        self.consider(&item.self_ty, false);
        item.items.iter().for_each(|it| self.visit_impl_item(it));
    }

    fn visit_impl_item_fn(&mut self, item: &syn::ImplItemFn) {
        self.function(&item.sig, item.block.to_token_stream());
    }

    fn visit_trait_item_fn(&mut self, item: &syn::TraitItemFn) {
        self.function(&item.sig, item.default.to_token_stream());
    }
}

/// Whether `tokens` have `name.field[[`.
fn indexes_field_of(name: &Ident, tokens: TokenStream) -> bool {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let in_brackets = |token: &TokenTree| match token {
        TokenTree::Group(it) if it.delimiter() == Delimiter::Bracket => {
            Some(it.stream().into_iter().collect::<Vec<_>>())
        }
        _ => None,
    };
    let is_point = |token| {
        in_brackets(token)
            .is_some_and(|it| matches!(&it[..], [only] if in_brackets(only).is_some()))
    };
    tokens.windows(4).any(|it| {
        matches!(it, [TokenTree::Ident(own), TokenTree::Punct(dot), _, index]
        if own == name && dot.as_char() == '.' && is_point(index))
    }) || tokens
        .iter()
        .any(|it| matches!(it, TokenTree::Group(group) if indexes_field_of(name, group.stream())))
}

/// The fields as parameters, if `input` is a struct of views.
pub fn flatten(
    position: usize,
    input: &FnArg,
    definitions: &[Definition],
) -> Option<Vec<(FnArg, Field)>> {
    let FnArg::Typed(syn::PatType { pat, ty, .. }) = input else { return None };
    let Type::Path(syn::TypePath { path, .. }) = referent(ty) else { return None };
    let Definition(_, definition) = definitions
        .iter()
        .find(|it| path.segments.last().is_some_and(|last| last.ident == it.0))?;
    let mut whole = path.clone();
    let last = whole.segments.last_mut()?;
    let given: Vec<_> = match &last.arguments {
        PathArguments::AngleBracketed(list) => list
            .args
            .iter()
            .filter(|it| !matches!(it, GenericArgument::Lifetime(_)))
            .cloned()
            .collect(),
        _ => Vec::new(),
    };
    let lifetimes = definition.generics.lifetimes().map(|_| quote!('static));
    last.arguments = PathArguments::AngleBracketed(parse_quote!(<#(#lifetimes,)* #(#given),*>));
    let generics: Vec<_> = definition.generics.params.iter().filter_map(super::name_of).collect();
    let is_shared = matches!(bare(ty), Type::Reference(it) if it.mutability.is_none());
    let owner = match &**pat {
        syn::Pat::Ident(it) => it.ident.clone(),
        _ => format_ident!("argument_{position}"),
    };
    let runtime = runtime();
    let fields = sorted(definition.fields.members().zip(definition.fields.iter().enumerate()))
        .into_iter()
        .map(|(member, (at, field))| {
            let own = &field.ty;
            // The names in the definition may mean nothing here.
            let visible = |ty: TokenStream| {
                let is_known = |it: &Ident| {
                    generics.contains(&it)
                        || it == "bool"
                        || Kind::of_name(&it.to_string()) != Kind::Unknown
                            && !it.to_string().ends_with("f16")
                };
                if !names_in(&ty).iter().all(is_known) {
                    return quote!(<#whole as #runtime::__private::FieldOf<#at>>::Type);
                }
                replace_names(ty, &|name| {
                    given
                        .get(generics.iter().position(|it| *it == name)?)
                        .map(ToTokens::to_token_stream)
                })
            };
            let own = match element_and_rank(own) {
                Some((element, rank)) => {
                    let writes =
                        !is_shared && last_segment(own).is_some_and(|it| it.ident == "SliceMut");
                    let (view, element, rank) = (
                        format_ident!("Slice{}", if writes { "Mut" } else { "" }),
                        visible(element),
                        visible(rank),
                    );
                    quote!(#runtime::#view<'_, #element, #rank>)
                }
                None => visible(own.into_token_stream()),
            };
            let name = format_ident!(
                "{}_{}",
                owner,
                member.to_token_stream().to_string().trim_start_matches("r#"),
                span = proc_macro2::Span::mixed_site()
            );
            (
                parse_quote!(#name: #own),
                Field {
                    position,
                    owner: owner.clone(),
                    pattern: (**pat).clone(),
                    ty: (**ty).clone(),
                    member,
                },
            )
        });
    Some(fields.collect())
}

pub fn element_and_rank(view: &Type) -> Option<(TokenStream, TokenStream)> {
    let PathArguments::AngleBracketed(list) =
        &last_segment(view).filter(|_| is_view(view))?.arguments
    else {
        return None;
    };
    let mut arguments = list
        .args
        .iter()
        .filter(|it| !matches!(it, GenericArgument::Lifetime(_)))
        .map(ToTokens::to_token_stream);
    arguments.next().zip(arguments.next())
}

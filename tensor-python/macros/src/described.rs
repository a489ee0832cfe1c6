//! Reads what the kernel compiler says of a kernel. Its `describe.rs` lists the facts.

use proc_macro2::TokenStream;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, FnArg, GenericArgument, Ident, Pat, Result, ReturnType, Token, Type};

pub struct Described {
    pub attributes: Vec<Attribute>,
    pub name: Ident,
    pub generics: syn::Generics,
    pub parameters: Vec<Parameter>,
    pub result: Type,
}

pub struct Parameter {
    attributes: Vec<Attribute>,
    pub name: Ident,
    pub ty: Type,
    pub view: Option<View>,
}

pub struct View {
    pub element: GenericArgument,
    pub rank: GenericArgument,
    pub static_shape: Option<GenericArgument>,
    /// The name in `..name`.
    pub leading: Option<Ident>,
    /// The rest of its `#[shape]`, if it has one.
    pub extents: Option<Vec<Expr>>,
}

pub fn is_named(attribute: &Attribute, name: &str) -> bool {
    attribute.path().segments.last().is_some_and(|it| it.ident == name)
}

fn list<T: Parse>(attributes: &[Attribute], name: &str) -> Result<Option<Vec<T>>> {
    let found = attributes.iter().find(|it| is_named(it, name));
    let parsed = found.map(|it| it.parse_args_with(Punctuated::<T, Token![,]>::parse_terminated));
    Ok(parsed.transpose()?.map(Vec::from_iter))
}

impl Described {
    pub fn has(&self, fact: &str) -> bool {
        self.attributes.iter().any(|it| is_named(it, fact))
    }

    pub fn turbofish(&self) -> Option<&TokenStream> {
        let found = self.attributes.iter().find(|it| is_named(it, "turbofish"))?;
        found.meta.require_list().ok().map(|it| &it.tokens)
    }
}

impl Parameter {
    pub fn has(&self, fact: &str) -> bool {
        self.attributes.iter().any(|it| is_named(it, fact))
    }
}

impl Parse for Described {
    fn parse(input: ParseStream) -> Result<Self> {
        let syn::ForeignItemFn { attrs, sig, .. } = input.parse()?;
        let ReturnType::Type(_, result) = sig.output else { unreachable!("it is always written") };
        let parameters = sig.inputs.into_iter().map(parameter).collect::<Result<_>>()?;
        Ok(Self {
            attributes: attrs,
            name: sig.ident,
            generics: sig.generics,
            parameters,
            result: *result,
        })
    }
}

fn parameter(input: FnArg) -> Result<Parameter> {
    let FnArg::Typed(syn::PatType { attrs, pat, ty, .. }) = input else {
        unreachable!("a kernel has no `self`")
    };
    let Pat::Ident(pattern) = *pat else { unreachable!("each parameter has a name") };
    let (leading, extents) = (list(&attrs, "leading")?, list(&attrs, "extents")?);
    let view = list::<GenericArgument>(&attrs, "view")?.map(|arguments| View {
        element: arguments[0].clone(),
        rank: arguments[1].clone(),
        static_shape: arguments.get(2).cloned(),
        leading: leading.and_then(|mut it| it.pop()),
        extents,
    });
    Ok(Parameter { attributes: attrs, name: pattern.ident, ty: *ty, view })
}

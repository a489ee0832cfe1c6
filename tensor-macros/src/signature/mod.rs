//! Reads a kernel's or a helper's parameters, generics and attribute arguments.

pub mod contract;
pub mod derived;
mod grad;
pub mod groups;
pub mod operators;
mod options;
mod role;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident};
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{Error, FnArg, GenericArgument, GenericParam, Ident, Result, Type};

use crate::ir::Kind;
use crate::source::{mention, text};
use contract::Contract;
pub use grad::Grad;
pub use options::gpu_choices;
use options::{Options, Tuned};
use role::{refuse_non_value, role_of};

#[derive(Clone)]
pub struct Signature {
    pub is_helper: bool,
    /// Whether any product may be fused with an addition.
    pub may_fuse: bool,
    /// Constants that each device sets for itself.
    pub tuned: Vec<Tuned>,
    pub parameters: Vec<Parameter>,
    /// Without those that stand for a closure or a view.
    pub generics: syn::Generics,
    pub output: Type,
    pub grad: Option<Grad>,
}

#[derive(Clone)]
pub struct Parameter {
    pub pattern: syn::Pat,
    /// The pattern's name, or a made-up one.
    pub name: Ident,
    pub ty: Type,
    pub role: Role,
    /// Set if the source has it as a field of a struct of views.
    pub field: Option<groups::Field>,
    /// Whether a caller passes it in a pair with the one before, whose derivative it is.
    pub is_paired: bool,
}

impl Parameter {
    /// Its name in messages.
    pub fn shown(&self) -> String {
        match &self.field {
            Some(field) => format!("{}.{}", text(&field.owner), text(&field.member)),
            None => self.name.unraw().to_string(),
        }
    }

    pub fn view_mut(&mut self) -> &mut ViewType {
        let Role::View(view) = &mut self.role else { unreachable!("it is known to be a view") };
        view
    }

    /// Whether a caller passes it as it is declared, and not as any view of that type.
    pub fn is_wrapped(&self) -> bool {
        self.field.is_some() || matches!(&self.role, Role::View(view) if view.is_optional)
    }
}

#[derive(Clone)]
pub enum Role {
    /// A value of this type, which the source may take by shared reference.
    Value(Type),
    /// A helper's `&mut` to a value of this type.
    Mutable(Type),
    View(Box<ViewType>),
    Closure {
        inputs: Vec<Type>,
        output: Type,
    },
    Device,
}

#[derive(Clone)]
pub struct ViewType {
    pub element: Type,
    /// A literal or a constant, as it can stand among generic arguments.
    pub rank: GenericArgument,
    pub static_shape: Option<Type>,
    pub writable: bool,
    /// Whether it is `impl View`.
    pub is_any: bool,
    pub is_optional: bool,
    pub contract: Option<Contract>,
    /// The rows and the columns, if it is a tile.
    pub tile: Option<[TokenStream; 2]>,
    /// For a kernel's `impl View`: the hidden parameters for its layout and for its parent's rank.
    pub layout: Option<(Ident, Ident)>,
    /// For a gradient that adds up in a wider `element`: the type that the caller has it in.
    pub given_as: Option<Type>,
}

impl ViewType {
    /// A `Slice` with no contract.
    pub fn plain(element: Type, rank: GenericArgument) -> Self {
        Self {
            element,
            rank,
            static_shape: None,
            writable: false,
            is_any: false,
            is_optional: false,
            contract: None,
            tile: None,
            layout: None,
            given_as: None,
        }
    }

    /// The rank of the memory behind it.
    pub fn stored_rank(&self) -> TokenStream {
        self.layout
            .as_ref()
            .map_or_else(|| self.rank.to_token_stream(), |(_, rank)| rank.to_token_stream())
    }

    pub fn literal_rank(&self) -> Option<usize> {
        match &self.rank {
            GenericArgument::Const(syn::Expr::Lit(syn::ExprLit {
                lit: syn::Lit::Int(n), ..
            })) => n.base10_parse().ok(),
            _ => None,
        }
    }
}

pub const MAX_RANK: usize = 8;

/// Only numbers and `bool` have these.
pub const NUMBER_TRAITS: [&str; 4] = ["Element", "Number", "Float", "Integer"];

pub fn is_number_parameter(name: &Ident, generics: &syn::Generics) -> bool {
    bounds_of(name, generics).any(|bound| NUMBER_TRAITS.iter().any(|it| bound.ident == it))
}

impl Signature {
    pub fn parse(arguments: TokenStream, item: &syn::ItemFn) -> Result<Self> {
        let Options { is_helper, may_fuse, tuned, groups, grad } =
            options::parse.parse2(arguments)?;
        let sig = &item.sig;
        let qualifiers = [
            sig.constness.map(|it| (it.span, "`const`")),
            sig.asyncness.map(|it| (it.span, "`async`")),
            sig.unsafety.map(|it| (it.span, "`unsafe`")),
            sig.abi.as_ref().map(|it| (it.span(), "`extern`")),
        ];
        if let Some((span, what)) = qualifiers.into_iter().flatten().next() {
            return Err(Error::new(span, format!("a kernel cannot be {what}; write a plain `fn`")));
        }
        for constant in &tuned {
            if !sig.generics.const_params().any(|param| param.ident == constant.name) {
                let name = &constant.name;
                let message = format!("this kernel has no `{name}`; declare `const {name}: usize`");
                return Err(Error::new(name.span(), message));
            }
        }
        let mut generics = sig
            .generics
            .type_params()
            .map(|it| &it.ident)
            .chain(sig.generics.const_params().map(|it| &it.ident));
        if let Some(name) = generics.find(|name| name.unraw().to_string().starts_with("__")) {
            let message =
                "generated code has the names that start with two underscores; rename this";
            return Err(Error::new(name.span(), message));
        }
        let mut parameters = Vec::new();
        for (position, input) in sig.inputs.iter().enumerate() {
            let own = parse_parameter(position, input, &sig.generics, is_helper);
            let Some(fields) = groups::flatten(position, input, &groups) else {
                parameters.push(own?);
                continue;
            };
            for (input, field) in fields {
                parameters.push(Parameter {
                    field: Some(field),
                    ..parse_parameter(position, &input, &sig.generics, is_helper)?
                });
            }
            if let FnArg::Typed(syn::PatType { attrs, .. }) = input
                && let Some(shape) = attrs.iter().find(|it| it.path().is_ident("shape"))
            {
                return Err(Error::new_spanned(
                    shape,
                    "`#[shape]` goes on a view; `assert!` the extents of a struct's views in the body",
                ));
            }
        }
        let attributes = sig.inputs.iter().filter_map(|input| match input {
            FnArg::Typed(input) => Some(&input.attrs),
            FnArg::Receiver(_) => None,
        });
        for attribute in attributes.flatten() {
            if let Some(name) = tuned.iter().find_map(|constant| mention(attribute, &constant.name))
            {
                let message =
                    format!("`{name}` differs between devices, so a shape cannot depend on it");
                return Err(Error::new(name.span(), message));
            }
        }
        let output = match &sig.output {
            syn::ReturnType::Default => syn::parse_quote!(()),
            syn::ReturnType::Type(_, ty) => {
                refuse_non_value(ty, "returned")?;
                (**ty).clone()
            }
        };
        let signature = Self {
            is_helper,
            may_fuse,
            tuned,
            parameters,
            generics: value_generics(&sig.generics),
            output,
            grad,
        };
        signature.check_grad().map(|()| signature)
    }

    /// A kernel with no view cannot tell where to run, so it takes a device first.
    pub fn needs_device(&self) -> bool {
        self.parameters.iter().all(|parameter| match &parameter.role {
            Role::View(view) => view.is_optional,
            other => !matches!(other, Role::Device),
        })
    }

    /// What a kernel's forms take after its values: each layout with the shape that it gives, and
    /// whether each optional view is there.
    pub fn hidden_inputs(&self) -> impl Iterator<Item = Type> {
        let layouts = self.views().filter_map(|(_, ViewType { rank, layout, .. })| {
            layout.as_ref().map(|(layout, _)| {
                [syn::parse_quote!(#layout), syn::parse_quote!([__rt::Usize; #rank])]
            })
        });
        let flags = self.views().filter(|(_, view)| view.is_optional);
        layouts.flatten().chain(flags.map(|_| syn::parse_quote!(::core::primitive::bool)))
    }

    /// Whether a contract is one that a launcher cannot compare axis by axis.
    pub fn asserts_contracts(&self) -> bool {
        self.views().any(|(_, view)| match view.contract {
            Some(contract::Contract::Batch(..)) => view.literal_rank().is_none(),
            Some(_) => view.is_optional,
            None => false,
        })
    }

    pub fn views(&self) -> impl Iterator<Item = (&Parameter, &ViewType)> {
        self.parameters.iter().filter_map(|parameter| match &parameter.role {
            Role::View(view) => Some((parameter, &**view)),
            _ => None,
        })
    }

    /// The parameters as the source has them. A struct of views is a run of its fields.
    pub fn declared(&self) -> impl Iterator<Item = &[Parameter]> {
        let position = |it: &Parameter| it.field.as_ref().map(|it| it.position);
        self.parameters.chunk_by(move |a, b| position(a).is_some() && position(a) == position(b))
    }

    pub fn tuned(&self, name: &Ident) -> Option<&Tuned> {
        self.tuned.iter().find(|constant| constant.name == *name)
    }

    pub fn is_type_parameter(&self, name: &Ident) -> bool {
        self.generics.type_params().any(|param| param.ident == *name)
    }

    pub fn kind_of(&self, ty: &Type) -> Kind {
        let Type::Path(syn::TypePath { qself: None, path }) = bare(ty) else {
            return Kind::Unknown;
        };
        let first = &path.segments[0].ident;
        let is_float = bounds_of(first, &self.generics).any(|bound| bound.ident == "Float");
        match path.segments.len() {
            1 if self.is_type_parameter(first) && !is_float => Kind::Unknown,
            1 if is_float => Kind::Float,
            1 => Kind::of_name(&first.to_string()),
            2 if is_float && path.segments[1].ident == "Acc" => Kind::Float,
            _ => Kind::Unknown,
        }
    }
}

/// A type without its parentheses and the invisible groups that `macro_rules` adds.
pub fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(inner) => bare(&inner.elem),
        Type::Paren(inner) => bare(&inner.elem),
        _ => ty,
    }
}

pub fn name_of(parameter: &GenericParam) -> Option<&Ident> {
    match parameter {
        GenericParam::Type(it) => Some(&it.ident),
        GenericParam::Const(it) => Some(&it.ident),
        GenericParam::Lifetime(_) => None,
    }
}

fn last_segment(ty: &Type) -> Option<&syn::PathSegment> {
    match bare(ty) {
        Type::Path(path) => path.path.segments.last(),
        _ => None,
    }
}

fn parse_parameter(
    position: usize,
    input: &FnArg,
    generics: &syn::Generics,
    is_helper: bool,
) -> Result<Parameter> {
    let FnArg::Typed(input) = input else {
        return Err(Error::new(input.span(), "a kernel is a free function, so it has no `self`"));
    };
    let name = match &*input.pat {
        syn::Pat::Ident(pattern) => pattern.ident.clone(),
        _ => Ident::new(&format!("argument_{position}"), Span::mixed_site()),
    };
    let mut role = role_of(&input.ty, generics, is_helper)?;
    if let Role::View(view) = &mut role
        && view.is_any
        && !is_helper
    {
        view.layout =
            Some((format_ident!("LayoutOf{position}"), format_ident!("PARENT_RANK_OF_{position}")));
    }
    for attribute in input.attrs.iter().filter(|attribute| attribute.path().is_ident("shape")) {
        let Role::View(view) = &mut role else {
            let message = format!("`#[shape]` goes on a view, and `{name}` is not one");
            return Err(Error::new_spanned(attribute, message));
        };
        if view.contract.is_some() {
            return Err(Error::new_spanned(
                attribute,
                format!("`{name}` already has a `#[shape]`"),
            ));
        }
        view.contract = Some(Contract::parse(attribute, &name, view)?);
    }
    Ok(Parameter {
        pattern: (*input.pat).clone(),
        name,
        ty: (*input.ty).clone(),
        role,
        field: None,
        is_paired: false,
    })
}

pub fn bound_name(bound: &syn::TypeParamBound) -> Option<&syn::PathSegment> {
    match bound {
        syn::TypeParamBound::Trait(bound) => bound.path.segments.last(),
        _ => None,
    }
}

/// The traits that bound a type parameter, in its declaration or in the `where` clause.
pub fn bounds_of<'a>(
    name: &'a Ident,
    generics: &'a syn::Generics,
) -> impl Iterator<Item = &'a syn::PathSegment> {
    let declared = generics.type_params().filter(move |it| it.ident == *name).map(|it| &it.bounds);
    let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let in_clause = predicates.filter_map(move |predicate| match predicate {
        syn::WherePredicate::Type(it) if is_named(&it.bounded_ty, name) => Some(&it.bounds),
        _ => None,
    });
    declared.chain(in_clause).flatten().filter_map(bound_name)
}

fn is_named(ty: &Type, name: &Ident) -> bool {
    matches!(bare(ty), Type::Path(path) if path.path.is_ident(name))
}

fn value_generics(all: &syn::Generics) -> syn::Generics {
    let is_inlined = |name: &Ident| {
        bounds_of(name, all).any(|bound| bound.ident == "Fn" || bound.ident == "View")
    };
    let inlined: Vec<_> =
        all.type_params().map(|it| &it.ident).filter(|it| is_inlined(it)).collect();
    let mut generics = all.clone();
    generics.params = (all.params.iter())
        .filter(|param| match param {
            GenericParam::Type(it) => !inlined.contains(&&it.ident),
            GenericParam::Const(_) => true,
            GenericParam::Lifetime(_) => false,
        })
        .cloned()
        .collect();
    if let Some(clause) = &mut generics.where_clause {
        clause.predicates = (clause.predicates.iter())
            .filter(|predicate| match predicate {
                syn::WherePredicate::Type(it) => {
                    !inlined.iter().any(|name| is_named(&it.bounded_ty, name))
                }
                _ => false,
            })
            .cloned()
            .collect();
    }
    generics
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_generic_cannot_hide_a_generated_name() {
        let item = syn::parse_quote!(
            fn kernel<__Usize: Number>(x: __Usize) {}
        );
        let error = Signature::parse(TokenStream::new(), &item).err().expect("it is refused");
        assert!(error.to_string().contains("two underscores"));
    }
}

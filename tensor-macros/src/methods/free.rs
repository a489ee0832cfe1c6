//! Rewrites a method as a free function.

use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::visit_mut::VisitMut;
use syn::{Attribute, Error, FnArg, Generics, ItemFn, Result, Type, parse_quote};

use crate::attributes::Unbounding;
use crate::ir::Mode;
use crate::signature::derived::derivatives_fit;
use crate::signature::operators::add_implied_bounds;
use crate::signature::{Role, Signature, bare, name_of};
use crate::source::{RECEIVER, WIDEST_TUPLE, has_lifetime, mention, runtime};

/// What `Self` means.
pub struct Owner {
    pub ty: Type,
    pub generics: Generics,
    /// The associated types that an `impl` defines.
    pub types: Vec<(Ident, Type)>,
}

#[derive(Clone)]
pub struct Method {
    /// As kernels call it.
    pub name: Ident,
    pub helper: ItemFn,
    pub signature: Signature,
    /// Those of the helper's generics that the method declares, with the bounds that mention them.
    pub generics: Generics,
    /// The other bounds that the helper needs.
    pub outer_bounds: Vec<syn::WherePredicate>,
    pub cfgs: Vec<Attribute>,
    /// Whether its receiver is `self`, and not a reference.
    pub takes_self: bool,
    /// A constant that has a value only if rustc accepts the body, where there is one.
    pub gate: Option<TokenStream>,
    /// Set if it stands for a derivative of the method.
    pub mode: Option<Mode>,
}

impl Method {
    /// Takes our own attributes off `attributes` and `sig`.
    pub fn new(
        owner: &Owner,
        options: &TokenStream,
        (attributes, sig): (&mut Vec<Attribute>, &mut syn::Signature),
        (helper_name, body): (Ident, &syn::Block),
    ) -> Result<Self> {
        let is_ours =
            |it: &mut Attribute| it.path().segments.last().is_some_and(|it| it.ident == "kernel");
        let more = attributes
            .extract_if(.., is_ours)
            .filter_map(|it| Some(it.meta.require_list().ok()?.tokens.clone()));
        let options = more.fold(options.clone(), |so_far, more| quote!(#so_far, #more));
        let mut own = sig.clone();
        strip_shapes(sig);
        if let Some(first) = own.inputs.first_mut()
            && let FnArg::Receiver(syn::Receiver { reference, mutability, self_token, ty, .. }) =
                first
        {
            let (name, mutability) =
                (Ident::new(RECEIVER, self_token.span), mutability.filter(|_| reference.is_none()));
            *first = parse_quote!(#mutability #name: #ty);
        }
        (own.ident, own.constness) = (helper_name, None);
        let mut helper: ItemFn = syn::parse2(owner.resolved(quote!(pub #own #body)))?;
        let declared: Vec<_> =
            helper.sig.generics.params.iter().filter_map(name_of).cloned().collect();
        merge(&mut helper.sig.generics, &owner.generics, owner)?;
        crate::items::hoist(&mut helper)?;
        add_implied_bounds(&mut helper.sig.generics);
        let signature = Signature::parse(options.clone(), &helper)?;
        require_values(&mut helper.sig.generics, &signature, &owner.ty);
        let mut signature = Signature::parse(options, &helper)?;

        let views = signature.views().count();
        let values = signature.slots().count() + 2 * views;
        if values > WIDEST_TUPLE {
            let message = format!(
                "a method takes at most {WIDEST_TUPLE} values, of which a view is two, in a struct too; a free helper takes any number"
            );
            return Err(Error::new_spanned(&sig.inputs, message));
        }
        // Only a call that needs its derivative is refused.
        signature.grad.take_if(|_| !derivatives_fit(values, views));
        let (generics, outer_bounds) = split(&signature.generics, |name| declared.contains(name));
        let takes_self = sig.receiver().is_some_and(|it| it.reference.is_none());
        let cfgs = attributes.iter().filter(|it| it.path().is_ident("cfg")).cloned().collect();
        // The run time's own methods have a prefix, so that ordinary Rust never finds them.
        let name = match sig.ident.to_string().strip_prefix("__") {
            Some(bare) => Ident::new(bare, sig.ident.span()),
            None => sig.ident.clone(),
        };
        Ok(Self {
            name,
            helper,
            signature,
            generics,
            outer_bounds,
            cfgs,
            takes_self,
            gate: None,
            mode: None,
        })
    }

    pub fn grad_span(&self) -> Option<proc_macro2::Span> {
        self.signature.grad.as_ref().map(|it| it.span)
    }

    /// The method itself, and then its derivatives if it has `grad`.
    pub fn with_derivatives(&self) -> Vec<Self> {
        let names = |generics: &Generics| {
            generics.params.iter().filter_map(name_of).cloned().collect::<Vec<_>>()
        };
        let (all, own) = (names(&self.signature.generics), names(&self.generics));
        let derived =
            Mode::BOTH.into_iter().filter(|_| self.signature.grad.is_some()).map(|mode| {
                let signature = self.signature.derived(mode).signature;
                let (generics, bounds) =
                    split(&signature.generics, |name| own.contains(name) || !all.contains(name));
                let added = bounds.into_iter().filter(|it| !self.outer_bounds.contains(it));
                let outer_bounds = self.outer_bounds.iter().cloned().chain(added).collect();
                Self { signature, generics, outer_bounds, mode: Some(mode), ..self.clone() }
            });
        [self.clone()].into_iter().chain(derived).collect()
    }

    /// Only a struct of views has a lifetime.
    pub fn gives_views(&self) -> bool {
        has_lifetime(&self.signature.output)
    }

    /// Whether `Method`, in the run time, can stand for it.
    pub fn takes_only_values(&self) -> bool {
        let mut roles = self.signature.parameters.iter().map(|it| &it.role);
        let types =
            self.signature.parameters.iter().map(|it| &it.ty).chain([&self.signature.output]);
        let is_inferred = |name| types.clone().any(|ty| mention(ty, name).is_some());
        roles.all(|it| matches!(it, Role::Value(_) | Role::Mutable(_)))
            && self.generics.params.iter().filter_map(name_of).all(is_inferred)
    }

    /// The body that ordinary Rust runs, if its own would need the names that `#[shape]` binds.
    pub fn forward_plain_call(&self, sig: &mut syn::Signature, body: &mut syn::Block) {
        if self.signature.views().next().is_none() {
            return Unbounding { keeps_values: true }.visit_block_mut(body);
        }
        let arguments = sig.inputs.iter_mut().enumerate().map(|(position, input)| match input {
            FnArg::Receiver(receiver) => receiver.self_token.to_token_stream(),
            FnArg::Typed(input) => {
                let name = match &*input.pat {
                    syn::Pat::Ident(it) => it.ident.clone(),
                    _ => format_ident!("argument_{position}"),
                };
                *input.pat = parse_quote!(#name);
                name.into_token_stream()
            }
        });
        let (helper, arguments): (_, Vec<_>) = (&self.helper.sig.ident, arguments.collect());
        let generics = self.helper.sig.generics.params.iter().filter_map(name_of);
        *body = parse_quote!({ #helper::<#(#generics),*>(#(#arguments),*) });
    }
}

/// The generics that are a method's own, with the bounds that mention them, and the other bounds.
fn split(all: &Generics, is_own: impl Fn(&Ident) -> bool) -> (Generics, Vec<syn::WherePredicate>) {
    let mut generics = all.clone();
    generics.params =
        generics.params.into_iter().filter(|it| name_of(it).is_some_and(&is_own)).collect();
    let names: Vec<_> = generics.params.iter().filter_map(name_of).cloned().collect();
    let bounds = generics.where_clause.take().into_iter().flat_map(|it| it.predicates);
    let (own, outer): (Vec<_>, _) =
        bounds.partition(|it| names.iter().any(|name| mention(it, name).is_some()));
    generics.make_where_clause().predicates.extend(own);
    (generics, outer)
}

pub fn strip_shapes(sig: &mut syn::Signature) {
    for input in &mut sig.inputs {
        if let FnArg::Typed(input) = input {
            input.attrs.retain(|it| !it.path().is_ident("shape"));
        }
    }
}

/// Puts `outer` before `own`.
fn merge(own: &mut Generics, outer: &Generics, owner: &Owner) -> Result<()> {
    let (parameters, _, clause) = outer.split_for_impl();
    let outer: ItemFn = syn::parse2(owner.resolved(quote!(fn outer #parameters() #clause {})))?;
    let Generics { params, where_clause, .. } = outer.sig.generics;
    let mut all: Vec<_> = params.into_iter().chain(own.params.clone()).collect();
    all.sort_by_key(|it| name_of(it).is_some());
    (own.lt_token, own.params, own.gt_token) =
        (Some(Default::default()), all.into_iter().collect(), Some(Default::default()));
    own.make_where_clause()
        .predicates
        .extend(where_clause.into_iter().flat_map(|it| it.predicates));
    Ok(())
}

/// An `impl` that is generic for ordinary Rust seldom says that its values are `Value`s.
fn require_values(generics: &mut Generics, signature: &Signature, owner: &Type) {
    let mut types = vec![&signature.output];
    for parameter in &signature.parameters {
        match &parameter.role {
            Role::Value(ty) | Role::Mutable(ty) => types.push(ty),
            Role::View(view) => types.push(&view.element),
            _ => {}
        }
    }
    types.extend(
        matches!(bare(owner), Type::Path(it) if it.path.get_ident().is_none()).then_some(owner),
    );
    let runtime = runtime();
    for name in signature.generics.type_params().map(|it| &it.ident) {
        let is_held = |ty: &&Type| match bare(ty) {
            Type::Path(it) if it.path.segments.len() > 1 && it.path.segments[0].ident == *name => {
                false
            }
            _ => mention(ty, name).is_some(),
        };
        if types.iter().any(is_held) {
            generics.make_where_clause().predicates.push(parse_quote!(#name: #runtime::Value));
        }
    }
}

impl Owner {
    /// `tokens` without `self` or `Self`.
    pub fn resolved(&self, tokens: TokenStream) -> TokenStream {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let is_colon =
            |at: usize| matches!(tokens.get(at), Some(TokenTree::Punct(it)) if it.as_char() == ':');
        let (mut resolved, mut rest) = (TokenStream::new(), tokens.iter().enumerate());
        while let Some((at, token)) = rest.next() {
            let is_prefix = is_colon(at + 1) && is_colon(at + 2);
            resolved.extend(match token {
                TokenTree::Ident(name) if name == "self" && !is_prefix => {
                    Ident::new(RECEIVER, name.span()).into_token_stream()
                }
                TokenTree::Ident(name) if name == "Self" => {
                    let member = tokens.get(at + 3).filter(|_| is_prefix).map(ToString::to_string);
                    match self
                        .types
                        .iter()
                        .find(|(name, _)| member.as_ref().is_some_and(|it| name == it))
                    {
                        Some((own, ty)) => {
                            rest.nth(2);
                            let types =
                                self.types.iter().filter(|(it, _)| it != own).cloned().collect();
                            let inner =
                                Self { ty: self.ty.clone(), generics: Generics::default(), types };
                            inner.resolved(in_any_position(
                                ty,
                                is_colon(at + 4) && is_colon(at + 5),
                                name,
                            ))
                        }
                        None => in_any_position(&self.ty, is_prefix, name),
                    }
                }
                TokenTree::Group(group) => {
                    let mut inner = Group::new(group.delimiter(), self.resolved(group.stream()));
                    inner.set_span(group.span());
                    inner.into_token_stream()
                }
                other => other.to_token_stream(),
            });
        }
        resolved
    }
}

/// A type as it may stand in an expression or a pattern too, in the place of `at`.
fn in_any_position(ty: &Type, is_prefix: bool, at: &Ident) -> TokenStream {
    let tokens = match bare(ty).clone() {
        Type::Path(mut path) => {
            for segment in &mut path.path.segments {
                if let syn::PathArguments::AngleBracketed(list) = &mut segment.arguments {
                    list.colon2_token.get_or_insert_default();
                }
            }
            path.into_token_stream()
        }
        other if is_prefix => quote!(<#other>),
        other => other.into_token_stream(),
    };
    let located = tokens.into_iter().map(|mut token| {
        token.set_span(token.span().located_at(at.span()));
        token
    });
    located.collect()
}

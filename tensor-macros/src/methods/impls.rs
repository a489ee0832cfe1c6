//! The hidden items of a marked `impl`.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::{Error, ImplItem, ItemImpl, Result, Type, parse_quote};

use super::forms::{Form, anywhere};
use super::free::{Method, Owner};
use super::{hiding, implied, recursion};
use crate::emit::names::{self, code};
use crate::emit::{generic_arguments, no_lints};
use crate::ir::Mode;
use crate::signature::operators::{self, operators_of};
use crate::signature::{Role, bare};
use crate::source::{mention, name_of};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// The type gets a hidden method that gives the forms.
    Inherent,
    /// The trait has declared the forms, and says whether there are derivatives.
    Marked { has_grad: bool },
    /// The forms are an `impl` of the run time's `Method`.
    Unmarked,
}

pub fn expand(options: &TokenStream, mut item: ItemImpl, route: Route) -> Result<TokenStream> {
    let hidden = hidden_items(options, &mut item, route)?;
    Ok(quote!(const _: () = { #hidden #item };))
}

/// What goes beside `item`. What goes inside it is added there.
pub fn hidden_items(
    options: &TokenStream,
    item: &mut ItemImpl,
    route: Route,
) -> Result<TokenStream> {
    let options = &if route == (Route::Marked { has_grad: true }) {
        quote!(grad, #options)
    } else {
        options.clone()
    };
    let types = item.items.iter().filter_map(|member| match member {
        ImplItem::Type(it) => Some((it.ident.clone(), it.ty.clone())),
        _ => None,
    });
    let owner = Owner {
        ty: (*item.self_ty).clone(),
        generics: item.generics.clone(),
        types: types.collect(),
    };
    let bodies: Vec<_> = item
        .items
        .iter()
        .filter_map(|member| match member {
            ImplItem::Fn(it) => Some((&it.sig.ident, &it.block)),
            _ => None,
        })
        .collect();
    // In an impl of a trait, the same name may well be an inherent method's.
    let mut errors: Vec<_> =
        recursion::check(&bodies).filter(|_| route == Route::Inherent).into_iter().collect();
    let (mut hidden, mut members, mut bounds) =
        (TokenStream::new(), TokenStream::new(), Vec::new());
    let operators = match &item.trait_ {
        Some((_, path, _)) if route == Route::Unmarked => {
            path.segments.last().map(|it| operators_of(&it.ident.to_string()))
        }
        _ => None,
    };
    let mut implied = implied::comparisons(item);
    for member in item.items.iter_mut().chain(&mut implied) {
        let ImplItem::Fn(own) = member else { continue };
        let helper = format_ident!("{}_method", own.sig.ident);
        if route == Route::Inherent && own.sig.ident == "clone" {
            errors.push(Error::new(
                own.sig.ident.span(),
                "in a kernel, `clone` makes a copy; rename this method",
            ));
        }
        let has_shapes = mention(&own.sig, &format_ident!("shape")).is_some();
        let mut method = match Method::new(
            &owner,
            options,
            (&mut own.attrs, &mut own.sig),
            (helper, &own.block),
        ) {
            Ok(method) if route == Route::Unmarked && !method.takes_only_values() => {
                let message = "mark this trait `#[kernel(inline)]` too; otherwise its methods take only values";
                errors.push(Error::new_spanned(&own.sig, message));
                continue;
            }
            Ok(method)
                if route == (Route::Marked { has_grad: false })
                    && let Some(at) = method.grad_span() =>
            {
                errors.push(Error::new(
                    at,
                    "this trait has no derivatives; put `grad` on the trait itself",
                ));
                continue;
            }
            Ok(method) if route == Route::Inherent && method.gives_views() => {
                hidden.extend(uncallable(
                    own,
                    &owner,
                    "it gives a struct of views; write the struct out, or pass it in",
                ));
                continue;
            }
            Ok(method) => method,
            // Ordinary Rust may still want it.
            Err(error) if route == Route::Inherent && !has_shapes => {
                hidden.extend(uncallable(own, &owner, &error.to_string()));
                continue;
            }
            Err(error) => {
                errors.push(error);
                continue;
            }
        };
        method.forward_plain_call(&mut own.sig, &mut own.block);
        let name = &method.helper.sig.ident;
        method.gate = Some(quote!(#name::__IS_CHECKED));
        let (helper, cfgs) = (method.compiled(&method.signature)?, &method.cfgs);
        let more = match route {
            Route::Inherent => inherent(&method, &owner, &own.vis),
            Route::Unmarked => {
                let operator = operators.iter().flatten().find(|it| method.name == it.method);
                let types = operand_types(&method, &owner);
                method.with_derivatives().iter().map(|it| unmarked(it, types, operator)).collect()
            }
            Route::Marked { .. } => {
                for method in method.with_derivatives() {
                    bounds.extend(method.outer_bounds.clone());
                    members.extend(method.forms().map(|form| {
                        let head = method.head(form, &form.name(Some(&method)), &code!(), &code!());
                        let body = method.call_helper(form, &method.own_generics());
                        anywhere(code!(#(#cfgs)* #head { #body }))
                    }));
                }
                code!()
            }
        };
        let (more, no_lints) = (anywhere(more), no_lints());
        let is_unhidden =
            (route != Route::Inherent).then(|| hiding::check(&method, &owner)).flatten();
        hidden.extend(helper);
        hidden.extend(code!(#(#cfgs)* #no_lints const _: () = { #more #is_unhidden };));
    }
    if matches!(route, Route::Marked { .. }) {
        let (promise, no_lints) = (names::promise(), no_lints());
        members.extend(anywhere(
            code!(fn #promise() -> __rt::Promise<Self> { unsafe { __rt::Promise::new() } }),
        ));
        let members: ItemImpl = parse_quote!(impl T { #members });
        item.items.extend(members.items.iter().map(|it| ImplItem::Verbatim(code!(#no_lints #it))));
        let clause = &mut item.generics.make_where_clause().predicates;
        for bound in bounds {
            if !clause.iter().any(|it| *it == bound) {
                clause.push(bound);
            }
        }
    }
    let errors = errors.into_iter().map(Error::into_compile_error);
    Ok(quote!(#(#errors)* #hidden))
}

fn inherent(method: &Method, owner: &Owner, visibility: &syn::Visibility) -> TokenStream {
    let (name, look_up, ty) = (format_ident!("MarkedMethod"), method.look_up(), &owner.ty);
    let holder = method.holders(&name, &parse_quote!(pub), &owner.generics, |method, form| {
        method.call_helper(form, &method.own_generics())
    });
    let ((parameters, _, clause), arguments) =
        (owner.generics.split_for_impl(), generic_arguments(&owner.generics));
    let mark = method.takes_self.then(|| hiding::by_value_mark(&method.name)).into_iter();
    code! {
        #holder
        impl #parameters #ty #clause {
            #(#[doc(hidden)] #visibility const #mark: () = ();)*
            #[doc(hidden)]
            #visibility fn #look_up(&self) -> #name<#(#arguments),*> { ::core::default::Default::default() }
        }
    }
}

/// Tells a kernel that calls the method why it cannot.
fn uncallable(method: &syn::ImplItemFn, owner: &Owner, reason: &str) -> TokenStream {
    let (ty, (parameters, _, clause)) = (&owner.ty, owner.generics.split_for_impl());
    let (look_up, visibility, no_lints) =
        (names::look_up(&method.sig.ident), &method.vis, no_lints());
    let message = format!("a kernel cannot call `{}`: {reason}", method.sig.ident)
        .replace('{', "{{")
        .replace('}', "}}");
    let cfgs = method.attrs.iter().filter(|it| it.path().is_ident("cfg"));
    anywhere(code! {
        #(#cfgs)* #no_lints
        const _: () = {
            #[diagnostic::on_unimplemented(message = #message, label = "only ordinary Rust can call it")]
            pub trait Callable<Forms> {}
            #[derive(::core::default::Default)]
            pub struct Method<T>(T);
            impl<T> Method<T> {
                pub fn taking<In, Forms>(self, _: In) -> Forms where T: Callable<Forms> { ::core::unreachable!() }
                pub fn reading<In, Forms>(self, _: In) -> Forms where T: Callable<Forms> { ::core::unreachable!() }
                pub fn taking_more<Forms>(self) -> Forms where T: Callable<Forms> { ::core::unreachable!() }
            }
            impl #parameters #ty #clause {
                #[doc(hidden)]
                #visibility fn #look_up(&self) -> Method<()> { Method(()) }
            }
        };
    })
}

/// The type that has a method, that of its last value, and that of its result.
fn operand_types<'a>(method: &'a Method, owner: &'a Owner) -> [&'a Type; 3] {
    let owner = match bare(&owner.ty) {
        Type::Reference(reference) => &reference.elem,
        other => other,
    };
    let other = match method.signature.parameters.last().map(|it| &it.role) {
        Some(Role::Value(ty) | Role::Mutable(ty)) => ty,
        _ => owner,
    };
    [owner, other, &method.signature.output]
}

fn unmarked(
    method: &Method,
    types @ [owner, ..]: [&Type; 3],
    operator: Option<&operators::Operator>,
) -> TokenStream {
    let (generics, _, clause) = method.signature.generics.split_for_impl();
    let (inputs, output, receiver) = (method.inputs(), &method.signature.output, method.receiver());
    let inputs = code!((#(#inputs,)*));
    let emit = |compiled: TokenStream, assigns: bool| {
        let [single, varying, record] =
            [Form::Reference, Form::Varying, Form::Record].map(|form| {
                let call = method.call_helper(form, &method.own_generics());
                match form {
                    _ if !assigns => call,
                    Form::Record => code!({ #call; m.field(*values, m.fields(*values).0) }),
                    Form::Varying => code!({ #call?; __rt::Some(values.0.0) }),
                    _ => code!({ #call?; __rt::Some(values.0) }),
                }
            });
        let (output, inline) = (if assigns { owner } else { output }, names::inline());
        code! {
            impl #generics #compiled for #owner #clause {
                type Receiver = #receiver;

                #inline
                fn __single(m: &__rt::Context, values: &mut #inputs, _: &'static __rt::Site) -> __rt::Option<#output> { #single }

                #inline
                fn __varying<__L: __rt::Lanes>(
                    m: __rt::Vector<'_, __L>, values: &mut __rt::Wide<#inputs, __L>, _: &'static __rt::Site,
                ) -> __rt::Option<__rt::Wide<#output, __L>> { #varying }

                fn __record(m: &__rt::Recorder, values: &mut __rt::Symbol<#inputs>, _: &'static __rt::Site) -> __rt::Symbol<#output> { #record }
            }
        }
    };
    let (tag, hash) = (&method.helper.sig.ident, name_of(&method.name.unraw().to_string()));
    let name = method
        .mode
        .map(Mode::type_name)
        .map_or(code!(__rt::Named<#hash>), |it| code!((__rt::#it, __rt::Named<#hash>)));
    let by_name = emit(code!(__rt::Method<#tag, #name, #inputs, #output>), false);
    let Some(operator) =
        operator.filter(|it| method.mode.is_none() || it.form != operators::Form::Comparison)
    else {
        return by_name;
    };
    let assigns = operator.form == operators::Form::Assignment && method.mode.is_none();
    let by_operator = emit(operator.compiled(types, method.mode), assigns);
    let by_name = (operator.form != operators::Form::Conversion).then_some(by_name);
    [by_operator, by_name.into_token_stream()].into_iter().collect()
}

//! A kernel's `check`, which gives the run time its three calls to compare.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ItemFn;

use super::launcher::{self, Title, shown};
use super::names::{self, code};
use super::static_shape::StaticShapes;
use super::{generic_arguments, runtime};
use crate::signature::{Parameter, Role, Signature, bare};

/// One argument, as the kernel, its tangent and its backward take it. The last may leave it out.
type Spellings = (TokenStream, TokenStream, Option<TokenStream>);

pub fn emit(item: &ItemFn, signature: &Signature, is_compiled: bool) -> TokenStream {
    let (runtime, name, shapes) = (
        runtime(),
        syn::Ident::new("check", item.sig.ident.span()),
        StaticShapes::new(signature, &[]),
    );
    let doc = "Compares `backward` and `tangent` with finite differences at these arguments, which it leaves alone.";
    let title = Title { start: quote!(#[doc = #doc] pub fn #name), shown: shown(&item.sig.ident) };
    let parameters = signature.declared().map(|declared| {
        let mut parameter = declared[0].clone();
        if let Role::View(view) = &mut parameter.role {
            view.writable = false;
        }
        let view = if let Role::View(view) = &parameter.role { Some(view) } else { None };
        let (name, ty) = launcher::declaration(
            &parameter,
            view.and_then(|it| it.static_shape.as_ref().map(|it| quote!(#it))),
        );
        (
            name,
            if view.is_some_and(|it| it.is_any) { quote!(#ty + ::core::marker::Copy) } else { ty },
        )
    });
    let (parameters, output): (Vec<_>, _) =
        (parameters.collect(), syn::parse_quote!(#runtime::GradientCheck));
    let mut bounded = signature.clone();
    crate::signature::operators::add_derivative_bounds(&mut bounded.generics);
    let head = launcher::head_with(&title, &bounded, &shapes, &parameters, &output);
    let body =
        if is_compiled { body(item, signature, &title) } else { code!(::core::unreachable!()) };
    code!(#head { #body })
}

/// The name by which `check` calls a kernel whose own name a parameter hides.
pub fn alias(item: &ItemFn, signature: &Signature) -> Option<syn::Ident> {
    let own = &item.sig.ident;
    let is_hidden = signature
        .parameters
        .iter()
        .any(|it| it.field.as_ref().map_or(&it.name, |it| &it.owner) == own);
    is_hidden.then(|| quote::format_ident!("__kernel_{}", own))
}

fn body(item: &ItemFn, signature: &Signature, Title { shown, .. }: &Title) -> TokenStream {
    let (runtime, kernel, mut setup, mut calls) =
        (runtime(), &item.sig.ident, TokenStream::new(), Vec::new());
    let device =
        signature.parameters.iter().find_map(|Parameter { name, role, field, .. }| match role {
            Role::Device => Some(code!(::core::clone::Clone::clone(#name))),
            Role::View(view) if view.is_optional => None,
            Role::View(_) if let Some(field) = field => {
                let (owner, member) = (&field.owner, &field.member);
                Some(code!(#owner.#member.device()))
            }
            Role::View(view) if view.is_any => {
                Some(code!(__rt::device_of(&#runtime::LayoutInput::__bind(&#name, ""))))
            }
            Role::View(_) => Some(code!(#runtime::Input::as_view(&#name).device())),
            _ => None,
        });
    if device.is_none() {
        calls.push((code!(&device), code!(&device), Some(code!(&device))));
    }
    let device = device.unwrap_or(code!(::core::clone::Clone::clone(device)));
    calls.extend(
        signature.declared().map(|declared| spellings(signature, &declared[0], &mut setup)),
    );
    let (plain, tangent) = (calls.iter().map(|it| &it.0), calls.iter().map(|it| &it.1));
    let backward = calls.iter().filter_map(|it| it.2.as_ref());
    let generics = launcher::generics(signature);
    let generics =
        generic_arguments(&generics).into_iter().filter(|it| signature.tuned(it).is_none());
    let generics =
        StaticShapes::new(signature, &[]).needs_turbofish().then(|| code!(::<#(#generics),*>));

    let samples = |wanted: &dyn Fn(&Parameter) -> bool| -> Vec<_> {
        signature
            .parameters
            .iter()
            .filter(|it| wanted(it))
            .map(|it| names::part_of(&it.name, "sample"))
            .collect()
    };
    let (inputs, outputs) =
        (samples(&|it| signature.varies(it)), samples(&|it| signature.is_output(it)));
    let (given, derivative, cotangent) = match signature.returns_floats() {
        true => {
            (code!(result.set(given);), code!(result.set(given.1);), code!(result.given_value(),))
        }
        false => Default::default(),
    };
    let plain_name = alias(item, signature).unwrap_or(kernel.clone());
    let (output, result) = (&signature.output, signature.returns_floats().then(|| code!(&result,)));
    code! {
        let device = #device;
        #setup
        let result = __rt::Sample::<#output, 0>::of_value("the result", __rt::zeroed(), &device);
        __rt::compare_derivatives(#shown, &[#(&#inputs),*], &[#(&#outputs,)* #result], &|call| {
            match call {
                __rt::Call::Plain => { let given = #plain_name #generics(#(#plain),*)?; #given }
                __rt::Call::Tangent => { let given = #kernel::tangent #generics(#(#tangent),*)?; #derivative }
                __rt::Call::Backward => #kernel::backward #generics(#(#backward,)* #cotangent)?,
            }
            ::core::result::Result::Ok(())
        })
    }
}

/// Adds to `setup` the sample that stands for the argument, if one does.
fn spellings(signature: &Signature, parameter: &Parameter, setup: &mut TokenStream) -> Spellings {
    let (runtime, name, shown) = (runtime(), &parameter.name, parameter.shown());
    let (sample, same) =
        (names::part_of(name, "sample"), |it: TokenStream| (it.clone(), it.clone(), Some(it)));
    let view = match (&parameter.field, &parameter.role) {
        (Some(field), _) => {
            let owner = &field.owner;
            return same(if matches!(bare(&field.ty), syn::Type::Reference(_)) {
                code!(#owner)
            } else {
                code!(#owner.__copy())
            });
        }
        (_, Role::View(view)) if !view.is_optional && !view.is_any => view,
        _ if !signature.varies(parameter) => return same(code!(#name)),
        _ => {
            setup.extend(code!(let #sample = __rt::Sample::of_value(#shown, #name, &device);));
            let backward = code!((#sample.value(), &mut *#sample.answer()?));
            return (
                code!(#sample.value()),
                code!((#sample.value(), #sample.given_value())),
                Some(backward),
            );
        }
    };
    let shape = view.static_shape.as_ref().map(|it| code!(.with_shape::<#it>()?));
    let own = code!(#runtime::Input::as_view(&#name));
    if !view.writable && !signature.varies(parameter) {
        return same(code!(#own #shape));
    }
    setup.extend(code!(let #sample = __rt::Sample::of(#shown, #own)?;));
    let [tensor, given] =
        [code!(tensor), code!(given)].map(|it| code!(#sample.#it()?.view() #shape));
    let [fresh, answer, output] = [code!(tensor), code!(answer), code!(output)]
        .map(|it| code!(#sample.#it()?.view_mut() #shape));
    match (view.writable, signature.is_output(parameter)) {
        (false, _) => (tensor.clone(), code!((#tensor, #given)), Some(code!((#tensor, #answer)))),
        (true, true) => (output, code!((#fresh, #answer)), Some(given)),
        (true, false) => (fresh.clone(), fresh, None),
    }
}

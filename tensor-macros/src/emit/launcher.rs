//! The function that users call: it checks the arguments, and runs the form for their device.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{GenericParam, Ident, ItemFn};

use super::names::{self, code};
use super::static_shape::StaticShapes;
use super::{generic_arguments, runtime, runtime_at};
use crate::signature::contract::{Comparison, Expected, Extents};
use crate::signature::groups::Field;
use crate::signature::{Parameter, Role, Signature, ViewType, bare, gpu_choices};
use crate::source::{elided, text};

pub fn shown(name: &Ident) -> String {
    name.unraw().to_string()
}

/// The statements that bind the fields of a struct of views.
pub fn unpacking(declared: &[Parameter]) -> TokenStream {
    let Some(Field { owner, ty, .. }) = &declared[0].field else { return code!() };
    let is_shared = matches!(bare(ty), syn::Type::Reference(it) if it.mutability.is_none());
    let (names, fields) = (
        declared.iter().map(|it| &it.name),
        if is_shared { code!(__fields) } else { code!(__fields_mut) },
    );
    code!(#[allow(unused_mut)] let mut #owner = #owner; #[allow(unused_mut)] let (#(mut #names,)*) = #owner.#fields();)
}

/// The kernel's own generics, and two for each `impl View`.
pub fn generics(signature: &Signature) -> syn::Generics {
    let (runtime, mut generics) = (runtime(), signature.generics.clone());
    for (_, ViewType { rank, layout, .. }) in signature.views() {
        if let Some((layout, parent_rank)) = layout {
            generics.params.push(syn::parse_quote!(#layout: #runtime::Layout<#rank, #parent_rank>));
            generics.params.push(syn::parse_quote!(const #parent_rank: usize));
        }
    }
    generics
}

/// What the function that users call is declared with.
pub struct Title {
    /// Its attributes, its visibility and `fn name`.
    pub start: TokenStream,
    /// Its name in errors.
    pub shown: String,
}

impl Title {
    pub fn of(ItemFn { attrs, vis, sig, .. }: &ItemFn) -> Self {
        let (keyword, name) = (sig.fn_token, &sig.ident);
        Self { start: quote!(#(#attrs)* #vis #keyword #name), shown: shown(name) }
    }
}

/// The pattern and the type of a parameter. `shape` is the type of a view's shape, if that has a name.
pub fn declaration(
    parameter: &Parameter,
    shape: Option<TokenStream>,
) -> (TokenStream, TokenStream) {
    let Parameter { name, ty, .. } = parameter;
    let view = match (&parameter.field, &parameter.role) {
        (Some(Field { owner, ty, .. }), _) => {
            return (quote!(#owner), elided(ty).into_token_stream());
        }
        (None, Role::View(view)) if !view.is_optional => view,
        _ => return (quote!(#name), elided(ty).into_token_stream()),
    };
    let (element, rank) = (view.given_as.as_ref().unwrap_or(&view.element), &view.rank);
    let (span, runtime, shape) =
        (ty.span(), runtime_at(ty.span()), shape.map(|it| quote!(Shape = #it)));
    if let Some((layout, parent_rank)) = &view.layout {
        (
            quote!(#name),
            quote_spanned!(span=> impl #runtime::LayoutInput<#element, #rank, #parent_rank, Layout = #layout>),
        )
    } else if view.writable {
        (
            quote_spanned!(span=> mut #name),
            quote_spanned!(span=> impl #runtime::Output<#element, #rank, #shape>),
        )
    } else {
        (quote!(#name), quote_spanned!(span=> impl #runtime::Input<#element, #rank, #shape>))
    }
}

pub fn head(title: &Title, signature: &Signature, comparisons: &[Comparison]) -> TokenStream {
    let (shapes, mut views) = (StaticShapes::new(signature, comparisons), 0..);
    let mut parameters = Vec::new();
    for declared in signature.declared() {
        let count = declared.iter().filter(|it| matches!(it.role, Role::View(_))).count();
        let (name, ty) = declaration(
            &declared[0],
            views.by_ref().take(count).last().and_then(|it| shapes.of(it)),
        );
        let pair = parameters.pop_if(|_| declared[0].is_paired);
        parameters.push(pair.map_or((name.clone(), ty.clone()), |(first, of)| {
            (quote!((#first, #name)), quote!((#of, #ty)))
        }));
    }
    head_with(title, signature, &shapes, &parameters, &signature.output)
}

pub fn head_with(
    Title { start, .. }: &Title,
    signature: &Signature,
    shapes: &StaticShapes<'_>,
    parameters: &[(TokenStream, TokenStream)],
    output: &syn::Type,
) -> TokenStream {
    let (runtime, parameters) = (runtime(), parameters.iter().map(|(name, ty)| quote!(#name: #ty)));
    let device = signature.needs_device().then(|| code!(device: &#runtime::Device,));
    let generics = generics(signature).params.into_iter().filter(|param| match param {
        GenericParam::Const(it) => signature.tuned(&it.ident).is_none(),
        _ => true,
    });
    let predicates = signature.generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let (shape_parameters, shape_bounds) = (shapes.parameters(), shapes.bounds());
    code! {
        #[allow(clippy::too_many_arguments, clippy::multiple_bound_locations, clippy::missing_errors_doc, clippy::needless_pass_by_value, clippy::used_underscore_binding)]
        #start<#(#generics,)* #(#shape_parameters,)*>(#device #(#parameters),*)
            -> ::core::result::Result<#output, #runtime::Error>
        where #(#predicates,)* #(#shape_bounds,)*
    }
}

pub fn body(
    Title { shown: kernel, .. }: &Title,
    signature: &Signature,
    comparisons: &[Comparison],
) -> TokenStream {
    let runtime = runtime();
    let views: Vec<_> =
        (0..signature.views().count()).map(|position| names::local("view", position)).collect();
    let bound = signature.views().map(|(parameter, view)| {
        let (name, shown) = (&parameter.name, parameter.shown());
        if view.is_optional {
            code!(__rt::bind_optional(&#name, #shown))
        } else if view.layout.is_some() {
            code!(#runtime::LayoutInput::__bind(&#name, #shown))
        } else if view.given_as.is_some() {
            let sums = names::part_of(name, "sums");
            code!(#sums.bind(#shown))
        } else if view.writable {
            code!(#runtime::Output::__bind(&mut #name, #shown))
        } else {
            code!(#runtime::Input::__bind(&#name, #shown))
        }
    });
    let named = |wanted: fn(&Role) -> bool| {
        signature.parameters.iter().filter(move |it| wanted(&it.role)).map(|it| &it.name)
    };
    let (layouts, laid_shapes) = layouts(signature, kernel);
    let values: Vec<_> = named(|role| matches!(role, Role::Value(_)))
        .map(|name| code!(#name))
        .chain(layouts.iter().map(|name| code!(#name)))
        .chain(
            signature
                .views()
                .filter(|(_, view)| view.is_optional)
                .map(|(Parameter { name, .. }, _)| code!(#name.is_some())),
        )
        .collect();
    let device = match named(|role| matches!(role, Role::Device)).next() {
        Some(device) => code!(__rt::Some(#device)),
        None if signature.needs_device() => code!(__rt::Some(device)),
        None => code!(__rt::None),
    };
    let on_cpu =
        turbofish(signature, &signature.tuned.iter().map(|it| &it.cpu).collect::<Vec<_>>());
    let candidates = gpu_choices(&signature.tuned).into_iter().map(|values| {
        let settings = signature.tuned.iter().zip(&values);
        let shown: Vec<_> =
            settings.map(|(it, value)| format!("{} = {}", it.name, text(value))).collect();
        let (shown, on_gpu) = (shown.join(", "), turbofish(signature, &values));
        code!(__rt::Candidate::new(#shown, &__record #on_gpu))
    });
    let host = code!(#on_cpu(&cx, #(#values,)* #(#views.host(),)*));
    let computes = comparisons.iter().any(|it| matches!(it.expected, Expected::Value(_)));
    let with_shapes = signature
        .asserts_contracts()
        .then(|| code!(.map_err(|error| launch.with_shapes(error, &views))));
    let expected = (computes || with_shapes.is_some()).then(|| {
        code! {
            let cx = __rt::Context::cpu();
            let (extents, shapes) = cx.finish(#kernel, unsafe { __expected #host }) #with_shapes?;
        }
    });
    let (checks, assertions) =
        (checks(comparisons), StaticShapes::new(signature, comparisons).assertions());
    let scalars = values.iter().rfold(code!(()), |rest, value| code!((#value, #rest)));
    let unpacked = signature.declared().map(unpacking);
    let widened = signature.views().filter(|(_, view)| view.given_as.is_some());
    let (sums, opened): (Vec<_>, Vec<_>) = widened
        .map(|(Parameter { name, .. }, ViewType { element, .. })| {
            let sums = names::part_of(name, "sums");
            let view = code!(#runtime::Output::as_view_mut(&mut #name));
            (sums.clone(), code!(let mut #sums = __rt::Sums::<_, #element, _>::new(#view)?;))
        })
        .unzip();
    let closed =
        (!sums.is_empty()).then(|| code!(?; #(#sums.finish()?;)* ::core::result::Result::Ok(())));
    code! {
        #(#unpacked)*
        #assertions
        #(#opened)*
        #(let #views: __rt::Gated<__CHECKED, _> = &#bound;)*
        let launch: __rt::Gated<__CHECKED, _> = __rt::Launch(#kernel);
        let views = [#(#views.argument()),*];
        let form = launch.form(#device, &views)?;
        #laid_shapes
        #expected
        #checks
        match form {
            __rt::Form::Cpu => {
                launch.explain(__explain #on_cpu, &views);
                let cx = __rt::Context::cpu();
                cx.finish(#kernel, unsafe { __cpu #host })
            }
            __rt::Form::Reference => {
                let cx = __rt::Context::reference();
                cx.finish(#kernel, unsafe { __reference #host })
            }
            __rt::Form::Gpu(gpu) => launch.on_gpu(gpu, || [#(#candidates),*], #scalars, &views),
        }
        #closed
    }
}

/// The kernel's generic arguments, with these values for the constants that devices set.
fn turbofish(signature: &Signature, values: &[&syn::Expr]) -> TokenStream {
    let generics = generics(signature);
    let arguments = generic_arguments(&generics).into_iter().map(|name| {
        let set = signature.tuned.iter().zip(values).find(|(constant, _)| constant.name == *name);
        set.map_or(code!(#name), |(_, value)| code!({ #value }))
    });
    code!(::<#(#arguments),*>)
}

/// Each layout and the shape that it gives, and the statements that compute them. Every form gets the
/// very shape that the contracts are compared with.
fn layouts(signature: &Signature, kernel: &str) -> (Vec<Ident>, TokenStream) {
    let (runtime, mut values, mut statements) = (runtime(), Vec::new(), TokenStream::new());
    for (position, (parameter, ViewType { rank, layout, .. })) in signature.views().enumerate() {
        let Some((ty, parent_rank)) = layout else { continue };
        let (name, [view, layout, shape]) =
            (&parameter.name, ["view", "layout", "shape"].map(|it| names::local(it, position)));
        statements.extend(code! {
            let (#layout, cx) = (#runtime::LayoutInput::__layout(&#name), &__rt::Context::cpu());
            let #shape = __rt::shape_of::__reference::<#ty, #rank, #parent_rank>(cx, (#layout, #view.host().shape()));
            let #shape = cx.finish(#kernel, #shape)?;
        });
        values.extend([layout, shape]);
    }
    (values, statements)
}

fn checks(comparisons: &[Comparison]) -> TokenStream {
    let (mut extents, mut shapes) = (0usize.., (0..).map(syn::Index::from));
    let argument = |Extents { view, axis }| {
        axis.map_or(code!(views[#view]), |axis| code!((views[#view], #axis)))
    };
    let checks = comparisons.iter().map(|Comparison { written, actual, expected }| {
        let (written, is_axis, actual) = (text(written), actual.axis.is_some(), argument(*actual));
        match *expected {
            Expected::SameAs(first) => {
                let (method, first) =
                    (if is_axis { code!(same_extent) } else { code!(same_shape) }, argument(first));
                code!(launch.#method(#written, #first, #actual)?;)
            }
            Expected::Value(_) if is_axis => {
                let position = extents.next();
                code!(launch.extent_is(#written, extents[#position], #actual)?;)
            }
            Expected::Value(_) => {
                let position = shapes.next();
                code!(launch.shape_is(#written, &shapes.#position, #actual)?;)
            }
        }
    });
    checks.collect()
}

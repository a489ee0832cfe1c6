//! A helper's forms, as functions of a hidden struct that shares its name, and so its imports.
//!
//! A form takes a tuple of its values, in which a view is two: the rows and columns that are not
//! padding, if it is a tile, and its extents. Then come a function to read and one to write each
//! view, and then the closures. A form checks an index before it passes it on.
//! The form that may take the lanes itself also gets, for each view, one that hints at an element's address,
//! and the view's own memory if it is a plain window.

use proc_macro2::{Ident, TokenStream};
use syn::{FnArg, ItemFn};

use super::cpu::{self, Form};
use super::launcher::{shown, unpacking};
use super::names::{self, Width, code};
use super::sites::Sites;
use super::{generic_arguments, no_lints, record, runtime, sizes_type, written};
use crate::ir::helpers::any_has_long_loops;
use crate::ir::{Action, Argument, Expr, Function, MemoryId, any_statement, has_loops};
use crate::signature::{Parameter, Role, Signature, ViewType, bare};

pub struct HelperForms {
    pub reference: Function,
    pub cpu: Function,
    /// Without it, a caller that has the lanes runs the reference form for one at a time.
    pub within_lanes: Option<Function>,
    pub gpu: Function,
    /// Whether it would lose by running in its caller's lanes, its own helpers aside.
    pub has_long_loops: bool,
}

/// How a form holds its values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holding {
    Single,
    Lanes,
    Group,
    Symbol,
}

use Holding::{Group, Lanes, Single, Symbol};

impl Holding {
    fn width(self) -> Width {
        match self {
            Single | Symbol => Width::Single,
            Lanes => Width::Vector,
            Group => Width::Group,
        }
    }

    pub fn of(self, ty: &impl quote::ToTokens) -> TokenStream {
        match self {
            Single => code!(#ty),
            Lanes => code!(__rt::Wide<#ty, __L>),
            Group => code!(__rt::Wide<#ty, __rt::Group<__L>>),
            Symbol => code!(__rt::Symbol<#ty>),
        }
    }

    pub fn returning(self, ty: &impl quote::ToTokens) -> TokenStream {
        let ty = self.of(ty);
        if self == Symbol { ty } else { code!(__rt::Option<#ty>) }
    }

    fn function(self, inputs: &[TokenStream], output: &syn::Type) -> TokenStream {
        let machine = match self {
            Single => code!(&__rt::Context),
            Lanes => code!(__rt::Vector<'_, __L>),
            Group => code!(__rt::Vector<'_, __rt::Group<__L>>),
            Symbol => code!(&__rt::Recorder),
        };
        let output = self.returning(output);
        code!(impl ::core::ops::Fn(#machine, (#(#inputs,)*)) -> #output + ::core::marker::Copy)
    }
}

/// `derivatives` are items that go where they see all that the helper names.
pub fn emit(
    item: &ItemFn,
    signature: &Signature,
    (function, lowered): (&Function, &HelperForms),
    derivatives: &TokenStream,
) -> TokenStream {
    let name = &item.sig.ident;
    let forms = compiled((name, &shown(name)), signature, lowered);
    let forms = written::around(item, signature, function, &code!(#derivatives #forms));
    let (plain, holder) = (plain_function(item, signature), holder(item));
    code!(#plain #holder const _: () = { #forms };)
}

/// The forms, as functions of the type `name`, which messages show as `shown`.
pub fn compiled(
    title: (&Ident, &str),
    signature: &Signature,
    lowered: &HelperForms,
) -> TokenStream {
    let (mut sites, function) = (Sites::default(), &lowered.cpu);
    let lent: Vec<_> =
        function.inputs.iter().filter(|var| function.variables[**var].mutable).collect();
    let (lent, copies): (Vec<_>, Vec<_>) = lent
        .iter()
        .map(|var| (names::local("lent", var.0), names::variable(function, **var)))
        .unzip();
    // A form works on a copy of what it is lent, so the lanes that did not call keep theirs.
    let (single, in_lanes) = (code!(#(*#lent = #copies;)*), code!(#(on.assign(#lent, #copies);)*));
    let take = code!(#(let mut #copies = *#lent;)*);
    let mut host = |function: &Function, form, give_back| {
        cpu::body(function, form, [&take, give_back], &mut sites)
    };
    let reference = host(&lowered.reference, Form::Reference, &single);
    let uniform = host(&lowered.cpu, Form::Cpu, &single);
    let varying = match &lowered.within_lanes {
        Some(function) => host(function, Form::WithinLanes, &in_lanes),
        None => lane_by_lane(signature, function),
    };
    let sharing = (lowered.within_lanes.as_ref().filter(|it| gains_by_sharing(signature, it)))
        .map(|function| host(function, Form::Sharing, &in_lanes));
    let explanation = sites.explanation(function, signature.generics.params.is_empty());
    let (recorded, result) = record::body(&lowered.gpu, &mut sites);
    let bodies = [reference, uniform, varying, code!(#(let #copies = #lent;)* #recorded #result)];
    let has_long_loops = if lowered.has_long_loops {
        code!(true)
    } else {
        any_has_long_loops(function.called_helpers().into_keys())
    };
    let (forms, sites) = (
        forms(title, signature, Some(function), (bodies, sharing), &has_long_loops, &explanation),
        sites.table(),
    );
    code!(#sites #forms)
}

/// Whether a first value with parts may steer a loop, be indexed, or go on to a helper that does either.
fn gains_by_sharing(signature: &Signature, function: &Function) -> bool {
    let has_parts =
        takes_value_first(signature) && !function.variables[function.inputs[0]].is_number;
    has_parts
        && (has_loops(&function.body)
            || any_statement(&function.body, |action| match action {
                Action::Let { value: Expr::Read(place), .. } => {
                    place.indices().any(|at| function.variables[at].literal.is_none())
                }
                Action::Let { value: Expr::Call { arguments, .. }, .. } => {
                    matches!(arguments[..], [Argument::Value(first), _, ..] if first == function.inputs[0])
                }
                _ => false,
            }))
}

fn takes_value_first(signature: &Signature) -> bool {
    matches!(signature.parameters.first(), Some(Parameter { role: Role::Value(_), .. }))
}

/// It must take only values.
fn lane_by_lane(signature: &Signature, function: &Function) -> TokenStream {
    let values = function.inputs.iter().map(|var| names::variable(function, *var));
    let generics = generic_arguments(&signature.generics);
    code! {
        let mut results = on.splat(cx.blank());
        for lane in on.active_lanes() {
            let result = Self::__reference::<#(#generics),*>(cx, (#(on.lane(&#values, lane),)*))?;
            on.set_lane(&mut results, lane, result);
        }
        __rt::Some(results)
    }
}

/// Stands for a helper that has a mistake, so that its callers add no errors of their own.
pub fn placeholder(item: &ItemFn, signature: &Signature, derivatives: &TokenStream) -> TokenStream {
    let (runtime, plain, holder) = (runtime(), plain_function(item, signature), holder(item));
    let forms = unreachable_forms(&item.sig.ident, signature);
    code! {
        #plain #holder
        const _: () = {
            use #runtime::__private::{self as __rt, Context as __Context, Recorder as __Recorder, Vector as __Vector};
            #forms #derivatives
        };
    }
}

pub fn unreachable_forms(name: &Ident, signature: &Signature) -> TokenStream {
    let bodies = [(); 4].map(|()| code!(::core::unreachable!()));
    forms((name, ""), signature, None, (bodies, None), &code!(true), &code!())
}

fn holder(ItemFn { vis, sig, .. }: &ItemFn) -> TokenStream {
    let (runtime, name) = (runtime(), &sig.ident);
    code! {
        #[doc(hidden)]
        #[allow(non_camel_case_types, dead_code)]
        #vis struct #name {}
        #[diagnostic::do_not_recommend]
        unsafe impl #runtime::rules::Helper for #name {}
    }
}

fn forms(
    (name, shown): (&Ident, &str),
    signature: &Signature,
    function: Option<&Function>,
    (bodies, sharing): ([TokenStream; 4], Option<TokenStream>),
    has_long_loops: &TokenStream,
    explanation: &TokenStream,
) -> TokenStream {
    let (generics, clause) = (&signature.generics.params, &signature.generics.where_clause);
    let gate = function.map_or(code!(true), |_| code!(__CHECKED));
    let [single, every, lanes, symbols] =
        [&[Single][..], &[Single, Lanes, Group], &[Lanes], &[Symbol]].map(|forms| {
            Parameters::of(signature, function, forms).gated(&gate).declared([forms[0]; 2])
        });
    let [output, wide_output, symbol] =
        [Single, Lanes, Symbol].map(|holding| holding.returning(&gated(&signature.output, &gate)));
    let ([reference, uniform, varying, record], inline, no_lints) =
        (bodies, names::inline(), no_lints());
    let sharing = takes_value_first(signature).then(|| {
        let parameters = Parameters::of(signature, function.filter(|_| sharing.is_some()), &[Lanes]);
        let body = sharing.map_or_else(|| parameters.spread(signature), |body| code!(let (cx, l) = (on.context, on.base()); #body));
        let parameters = parameters.gated(&gate).declared([Single, Lanes]);
        code!(#inline pub fn __sharing<__L: __rt::Lanes, #generics>(mut on: __Vector<'_, __L>, #parameters) -> #wide_output #clause { #body })
    });
    code! {
        #no_lints
        impl #name {
            pub const __IS_CHECKED: ::core::primitive::bool = #gate;
            pub const __HAS_LONG_LOOPS: ::core::primitive::bool = #has_long_loops;

            pub fn __explain(plan: &mut __rt::Explanation) {
                // Its other decisions depend on the lanes of its caller.
                if Self::__HAS_LONG_LOOPS { plan.inside(#shown, |plan| { #explanation }); }
            }

            #[inline]
            pub fn __reference<#generics>(cx: &__Context, #single) -> #output #clause { #reference }

            #inline
            pub fn __uniform<__L: __rt::Lanes, #generics>(cx: &__Context, l: __L, #every) -> #output #clause { #uniform }

            #inline
            pub fn __varying<__L: __rt::Lanes, #generics>(mut on: __Vector<'_, __L>, #lanes) -> #wide_output #clause {
                let (cx, l) = (on.context, on.base());
                #varying
            }

            #sharing

            pub fn __record<#generics>(r: &__Recorder, #symbols) -> #symbol #clause { #record }
        }
    }
}

/// A type that adds no error of its own once `gate` has one, as it does if the type is no value.
pub fn gated(ty: &impl quote::ToTokens, gate: &TokenStream) -> TokenStream {
    let is_named = crate::source::names_in(ty).iter().any(crate::source::is_constant_name);
    if is_named { code!(__rt::Gated<{ #gate }, #ty>) } else { code!(#ty) }
}

pub struct Parameters {
    pub values: Vec<Passed>,
    /// The names and the types of what follows the values.
    pub functions: Vec<(Ident, TokenStream)>,
}

pub struct Passed {
    name: Option<Ident>,
    pub ty: TokenStream,
    pub is_lent: bool,
}

impl Parameters {
    /// Each function comes in all of `forms`.
    pub fn of(signature: &Signature, function: Option<&Function>, forms: &[Holding]) -> Self {
        let (mut values, mut views, mut closures) = (Vec::new(), Vec::new(), Vec::new());
        let mut memories = (0..).map(MemoryId);
        let mut inputs = function
            .into_iter()
            .flat_map(|function| function.inputs.iter().map(move |var| (function, *var)));
        let shared = (forms.len() > 1).then(|| code!(+ ::core::marker::Sync));
        let variable = |(function, var)| names::variable(function, var);
        for Parameter { name, role, .. } in &signature.parameters {
            let mut pass = |name, ty| {
                values.push(Passed { name, ty, is_lent: matches!(role, Role::Mutable(_)) })
            };
            match role {
                Role::Value(ty) => pass(inputs.next().map(variable), code!(#ty)),
                Role::Mutable(ty) => {
                    pass(inputs.next().map(|(_, var)| names::local("lent", var.0)), code!(#ty))
                }
                Role::View(view) => {
                    let (ViewType { element, rank, .. }, memory) =
                        (&**view, memories.next().expect("they do not run out"));
                    let index = code!([__rt::Usize; #rank]);
                    pass(
                        view.tile.as_ref().and_then(|_| inputs.next()).map(variable),
                        code!([__rt::Usize; 2]),
                    );
                    pass(Some(names::memory(memory)), index.clone());
                    let sizes = view
                        .tile
                        .as_ref()
                        .map_or(code!(impl ::core::marker::Sized), |it| sizes_type(Some(it)));
                    views.push((names::accessor(memory, "sizes", Width::Single), sizes));
                    for form in forms {
                        let [read, write] = ["read", "write"]
                            .map(|verb| names::accessor(memory, verb, form.width()));
                        let reader = form.function(&[form.of(&index)], element);
                        let writer = form.function(
                            &[
                                code!(__rt::Write),
                                form.of(&index),
                                form.of(element),
                                form.of(element),
                            ],
                            element,
                        );
                        views.extend([
                            (read, code!(#reader #shared)),
                            (write, code!(#writer #shared)),
                        ]);
                    }
                    if forms.len() > 1 {
                        let [locate, window] = ["locate", "window"]
                            .map(|it| names::accessor(memory, it, Width::Single));
                        views.push((locate, code!(impl ::core::ops::Fn(#index) -> __rt::Option<*mut #element> + ::core::marker::Copy #shared)));
                        views.push((window, code!(__rt::Option<__rt::HostView<#element, #rank>>)));
                    }
                }
                Role::Closure { inputs, output } => closures.extend(forms.iter().map(|form| {
                    let inputs: Vec<_> = inputs.iter().map(|ty| form.of(ty)).collect();
                    let ty = form.function(&inputs, output);
                    (names::callback(name, form.width()), code!(#ty #shared))
                })),
                Role::Device => {}
            }
        }
        Self { values, functions: [views, closures].concat() }
    }

    fn gated(mut self, gate: &TokenStream) -> Self {
        self.values.iter_mut().for_each(|value| value.ty = gated(&value.ty, gate));
        self
    }

    fn names(&self) -> impl Iterator<Item = Ident> {
        (self.values.iter().enumerate())
            .map(|(at, it)| it.name.clone().unwrap_or_else(|| names::local("given", at)))
    }

    fn declared(&self, [first, others]: [Holding; 2]) -> TokenStream {
        let types = self.values.iter().enumerate().map(|(at, Passed { ty, is_lent, .. })| {
            let holding = if at == 0 { first } else { others };
            let (borrow, ty) =
                ((*is_lent && holding != Symbol).then(|| code!(&mut)), holding.of(ty));
            code!(#borrow #ty)
        });
        let (names, functions) =
            (self.names(), self.functions.iter().map(|(name, ty)| code!(#name: #ty)));
        code!((#(#names,)*): (#(#types,)*), #(#functions,)*)
    }

    /// Gives each lane the first value, and goes on in the usual form.
    fn spread(&self, signature: &Signature) -> TokenStream {
        let (mut values, generics) = (self.names(), generic_arguments(&signature.generics));
        let (first, functions) = (values.next(), self.functions.iter().map(|(name, _)| name));
        code!(Self::__varying::<__L, #(#generics),*>(on, (on.splat(#first), #(#values,)*), #(#functions,)*))
    }
}

/// What ordinary Rust calls. It runs the reference form, so it computes what a kernel would.
fn plain_function(item: &ItemFn, signature: &Signature) -> TokenStream {
    let (runtime, ItemFn { attrs, vis, .. }, mut sig) = (runtime(), item, item.sig.clone());
    let (mut setup, mut values, mut views, mut closures) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (input, declared) in sig.inputs.iter_mut().zip(signature.declared()) {
        let name = declared[0].field.as_ref().map_or(&declared[0].name, |it| &it.owner);
        if let FnArg::Typed(input) = input {
            input.attrs.clear();
            *input.pat = syn::parse_quote!(#name);
        }
        setup.push(unpacking(declared));
    }
    for Parameter { name, ty, role, .. } in &signature.parameters {
        let is_reference = matches!(bare(ty), syn::Type::Reference(_));
        match role {
            Role::Value(_) if is_reference => values.push(code!(*#name)),
            Role::View(view) => {
                let (read, write) = (names::part_of(name, "read"), names::part_of(name, "write"));
                let shape = names::part_of(name, "shape");
                let whole = if is_reference { code!(&*#name) } else { code!(&#name) };
                setup.push(code!(let #shape = #runtime::View::shape(#whole);));
                let live = names::part_of(name, "live");
                setup.push(match view.tile {
                    Some(_) => code!(let #live = #runtime::Tile::__live(#whole);),
                    None => code!(let #live = [0; 2];),
                });
                setup.push(if view.writable && view.tile.is_some() {
 code!(let mut #name = #name.__view_mut(); let (#read, #write) = #name.__accessors();)
 } else if view.writable {
                    code!(let mut #name = #name; let (#read, #write) = #name.__accessors();)
                } else {
                    code!(let (#read, #write) = #runtime::__private::accessors(#whole);)
                });
                values.push(code!(#live, #shape));
                let no_sizes = view.tile.is_none().then(|| code!(::<()>));
                views.push(code!(::core::marker::PhantomData #no_sizes, #read, #write));
            }
            Role::Closure { inputs, .. } => {
                let inputs: Vec<_> =
                    (0..inputs.len()).map(|position| names::local("input", position)).collect();
                closures.push(
                    code!(|_, (#(#inputs,)*)| #runtime::__private::Some(#name(#(#inputs),*))),
                );
            }
            _ => values.push(code!(#name)),
        }
    }
    let (name, shown, generics) =
        (&sig.ident, shown(&sig.ident), generic_arguments(&signature.generics));
    code! {
        #(#attrs)*
        #[allow(clippy::multiple_bound_locations, clippy::needless_pass_by_value, clippy::must_use_candidate, clippy::used_underscore_binding, unused_mut)]
        #[track_caller]
        #vis #sig {
            #(#setup)*
            let cx = #runtime::__private::Context::reference();
            cx.finish_or_panic(#shown, #name::__reference::<#(#generics),*>(&cx, (#(#values,)*), #(#views,)* #(#closures,)*))
        }
    }
}

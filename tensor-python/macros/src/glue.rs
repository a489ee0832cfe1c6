//! Writes what the run time needs of a kernel and of its `backward`: their parameters, and a call.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{GenericArgument, Type, parse_quote};

use crate::described::{Parameter, View, is_named};
use crate::instances::is_only;
use crate::kernel::{Argument, Kernel};
use crate::shapes::{from_end, names_in};
use crate::stub::doc_lines;

/// A kernel or its `backward`, while its parameters are added.
struct Function<'a> {
    kernel: &'a Kernel,
    parameters: Vec<TokenStream>,
    types: Vec<TokenStream>,
    /// What Python must be able to pass.
    bounds: Vec<syn::WherePredicate>,
}

/// The statement that adds it to `__kernels`.
pub fn kernel(kernel: &Kernel) -> TokenStream {
    let attributes = &kernel.described.attributes;
    let (conditions, doc) =
        (attributes.iter().filter(|it| is_named(it, "cfg")), doc_lines(attributes));
    let (signature, forward) = (kernel.signature(|it, _| it.name.clone()), forward(kernel));
    let backward = match kernel.each().any(|(_, it)| it.has("grad")) {
        true => backward(kernel),
        false => quote!(::core::option::Option::None),
    };
    quote! {
        #(#conditions)*
        __kernels.push(__py::Kernel {
            doc: &[#(#doc),*],
            signature: #signature,
            forward: #forward,
            backward: #backward,
        });
    }
}

fn forward(kernel: &Kernel) -> TokenStream {
    let mut function = Function::new(kernel);
    let passed =
        function.each(|function, argument, parameter| Some(function.own(argument, parameter)));
    let name = &kernel.described.name;
    function.finish(&kernel.name, &quote!(self::#name), &passed, &kernel.described.result)
}

fn backward(kernel: &Kernel) -> TokenStream {
    let mut function = Function::new(kernel);
    let mut passed = function.each(|function, argument, parameter| {
        if let Some(view) = parameter.view.as_ref().filter(|_| parameter.has("writable")) {
            return parameter.has("cotangent").then(|| {
                function.add(&argument.name, quote!(Input), Default::default());
                function.view(view, None, (false, false))
            });
        }
        let (at, own) = (function.parameters.len(), function.own(argument, parameter));
        if !parameter.has("grad") {
            return Some(own);
        }
        let of_value = View::of_rank_0(&parameter.ty);
        let view = parameter.view.as_ref().unwrap_or(&of_value);
        let rank = &view.rank;
        let shape = quote!((0..#rank).map(|__axis| __py::Formula::Extent(#at, __axis)).collect());
        function.add(&argument.name, quote!(Allocated), Default::default());
        let gradient = function.view(view, Some(&shape), (true, false));
        Some(quote!((#own, #gradient)))
    });
    if kernel.described.has("cotangent") {
        function.add("__cotangents", quote!(Cotangents), Default::default());
        passed.push(function.value(&kernel.described.result));
    }
    let (name, shown) = (&kernel.described.name, format!("{}.backward", kernel.name));
    let function =
        function.finish(&shown, &quote!(self::#name::backward), &passed, &parse_quote!(()));
    quote!(::core::option::Option::Some(#function))
}

impl View {
    fn of_rank_0(element: &Type) -> Self {
        let (element, rank) = (GenericArgument::Type(element.clone()), parse_quote!(0));
        Self { element, rank, static_shape: None, leading: None, extents: None }
    }
}

impl<'a> Function<'a> {
    fn new(kernel: &'a Kernel) -> Self {
        Self { kernel, parameters: Vec::new(), types: Vec::new(), bounds: Vec::new() }
    }

    /// The arguments of the call: the device wherever it goes, and what `pass` gives for the others.
    fn each(
        &mut self,
        mut pass: impl FnMut(&mut Self, &Argument, &Parameter) -> Option<TokenStream>,
    ) -> Vec<TokenStream> {
        let (kernel, device) = (self.kernel, quote!(__arguments.device()));
        let mut passed =
            Vec::from_iter(kernel.described.has("takes_device").then(|| device.clone()));
        for (position, parameter) in kernel.described.parameters.iter().enumerate() {
            passed.extend(match kernel.arguments.iter().find(|it| it.position == position) {
                Some(argument) => pass(self, argument, parameter),
                None => Some(device.clone()),
            });
        }
        passed
    }

    fn add(
        &mut self,
        name: &str,
        role: TokenStream,
        [is_optional, varies, is_replaced]: [bool; 3],
    ) {
        self.parameters.push(quote! {
            __py::Parameter {
                name: #name, role: __py::Role::#role,
                is_optional: #is_optional, varies: #varies, is_replaced: #is_replaced,
            }
        });
    }

    /// Adds a parameter as the kernel has it.
    fn own(&mut self, argument: &Argument, parameter: &Parameter) -> TokenStream {
        let is_output = parameter.has("writable");
        let role = match (&parameter.view, &argument.shape) {
            (None, _) => quote!(Value),
            (_, Some(_)) => quote!(Allocated),
            _ if is_output => quote!(Output),
            _ => quote!(Input),
        };
        let is_replaced =
            parameter.has("filled") && !parameter.has("read") && !parameter.has("lent");
        self.add(&argument.name, role, [argument.is_optional, parameter.has("grad"), is_replaced]);
        match &parameter.view {
            Some(view) => {
                self.view(view, argument.shape.as_ref(), (is_output, argument.is_optional))
            }
            None => self.value(&parameter.ty),
        }
    }

    /// On any other type, a bound that fails would be reported a second time where it is used.
    fn require(&mut self, ty: &impl ToTokens, bound: TokenStream) {
        if self.kernel.choices.0.iter().any(|(generic, _)| names_in(ty).contains(generic)) {
            self.bounds.push(parse_quote!(#ty: __py::#bound));
        }
    }

    fn value(&mut self, ty: &Type) -> TokenStream {
        self.require(ty, quote!(Plain));
        self.types.push(quote_spanned!(ty.span()=> __py::Type::value::<#ty>()));
        quote!(__arguments.value::<#ty>())
    }

    fn view(
        &mut self,
        view: &View,
        shape: Option<&TokenStream>,
        (is_output, is_optional): (bool, bool),
    ) -> TokenStream {
        let View { element, rank, static_shape, extents, .. } = view;
        let fixed = extents.iter().flatten().rev().zip(1..).filter_map(|(extent, back)| {
            let chooses =
                self.kernel.choices.0.iter().any(|it| it.1.len() > 1 && is_only(extent, &it.0));
            let axis = from_end(rank, back);
            chooses.then(|| quote!((#axis, #extent)))
        });
        let shape = shape.cloned().unwrap_or(quote!(::std::vec![]));
        self.types
            .push(quote!(__py::Type::view::<#element>(#rank, #shape, ::std::vec![#(#fixed),*])));
        self.require(element, quote!(Element));
        let method = if is_output { quote!(view_mut) } else { quote!(view) };
        let shaped =
            static_shape.as_ref().map(|it| quote!(.map(|it| it.with_shape::<#it>()).transpose()?));
        let given = (!is_optional).then(|| quote!(.expect("only an optional view is absent")));
        quote!(__arguments.#method::<#element, #rank>()? #shaped #given)
    }

    fn finish(
        mut self,
        name: &str,
        path: &TokenStream,
        passed: &[TokenStream],
        result: &Type,
    ) -> TokenStream {
        self.require(result, quote!(Returned));
        let Self { kernel, parameters, types, bounds } = self;
        let mut generics = kernel.described.generics.clone();
        generics.make_where_clause().predicates.extend(bounds);
        let (declared, _, clause) = generics.split_for_impl();
        let numbers =
            quote_spanned!(result.span()=> |it| <#result as __py::Returned>::into_numbers(it));
        let turbofish = kernel.described.turbofish().map(|it| quote!(::<#it>));
        let instances =
            kernel.choices.instances().into_iter().map(|it| quote!(__instance::<#(#it),*>()));
        quote!({
            fn __instance #declared() -> __py::Instance #clause {
                __py::Instance {
                    types: ::std::vec![#(#types),*],
                    result: __py::Type::value::<#result>(),
                    run: |__arguments| #path #turbofish(#(#passed),*).map(#numbers),
                }
            }
            __py::Function {
                name: #name,
                parameters: ::std::vec![#(#parameters),*],
                instances: ::std::vec![#(#instances),*],
            }
        })
    }
}

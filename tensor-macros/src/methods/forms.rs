//! The forms that a kernel calls for a method. They take its values as one tuple, which they may change.

use proc_macro2::{Ident, TokenStream};
use quote::format_ident;
use syn::Generics;

use super::free::Method;
use crate::emit::helper::{Holding, Parameters, gated};
use crate::emit::names::{self, code};
use crate::emit::sites::Sites;
use crate::emit::{generic_arguments, no_lints};
use crate::ir::Mode;
use crate::signature::{Role, Signature, name_of};
use crate::source::runtime;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Reference,
    Uniform,
    Varying,
    /// In lanes, which share the first value. That comes apart, and the tuple has `()` for it.
    Sharing,
    Record,
}

impl Form {
    /// Its name on a holder, or among a trait's items if `method` is given.
    pub fn name(self, method: Option<&Method>) -> Ident {
        let own = ["reference", "uniform", "varying", "sharing", "record"][self as usize];
        method.map_or(format_ident!("__{own}"), |it| {
            it.suffixed(&format_ident!("__{}_{own}", it.name))
        })
    }

    fn holdings(self) -> &'static [Holding] {
        match self {
            Self::Reference => &[Holding::Single],
            Self::Uniform => &[Holding::Single, Holding::Lanes, Holding::Group],
            Self::Varying | Self::Sharing => &[Holding::Lanes],
            Self::Record => &[Holding::Symbol],
        }
    }

    fn lanes(self) -> Option<TokenStream> {
        matches!(self, Self::Uniform | Self::Varying | Self::Sharing).then(|| code!(__L,))
    }

    fn machine(self) -> TokenStream {
        match self {
            Self::Uniform => code!(m, l),
            Self::Sharing => code!(m, first),
            _ => code!(m),
        }
    }
}

/// `tokens`, with the run time's absolute path, since a trait's items can have no import beside them.
pub fn anywhere(tokens: TokenStream) -> TokenStream {
    let runtime = runtime();
    crate::source::replace_names(tokens, &|name| {
        (name == "__rt").then(|| code!(#runtime::__private))
    })
}

/// The parameters of `generics`, declared without their bounds.
fn unbounded(generics: &Generics) -> Vec<TokenStream> {
    let declared = generics.params.iter().filter_map(|it| match it {
        syn::GenericParam::Const(syn::ConstParam { ident, ty, .. }) => {
            Some(code!(const #ident: #ty))
        }
        other => name_of(other).map(|it| code!(#it)),
    });
    declared.collect()
}

impl Method {
    /// The helper's items.
    pub fn compiled(&self, signature: &Signature) -> syn::Result<TokenStream> {
        let (file, cfgs, no_lints): (syn::File, _, _) = (
            syn::parse2(crate::pipeline::compile(&self.helper, signature))?,
            &self.cfgs,
            no_lints(),
        );
        let lints = |item: &syn::Item| (!matches!(item, syn::Item::Macro(_))).then_some(&no_lints);
        Ok(file
            .items
            .iter()
            .map(|item| {
                let lints = lints(item);
                code!(#(#cfgs)* #lints #item)
            })
            .collect())
    }

    pub fn forms(&self) -> impl Iterator<Item = Form> {
        let first = self.signature.parameters.first().map(|it| &it.role);
        let sharing =
            matches!(first, Some(Role::Value(_) | Role::Mutable(_))).then_some(Form::Sharing);
        [Form::Reference, Form::Uniform, Form::Varying, Form::Record].into_iter().chain(sharing)
    }

    pub fn inputs(&self) -> Vec<TokenStream> {
        let values = Parameters::of(&self.signature, None, &[Holding::Single]).values;
        values.into_iter().map(|it| it.ty).collect()
    }

    /// A form's signature. `receiver` and `bounds` are added to it.
    pub fn head(
        &self,
        form: Form,
        name: &Ident,
        receiver: &TokenStream,
        bounds: &TokenStream,
    ) -> TokenStream {
        let Parameters { functions, .. } = Parameters::of(&self.signature, None, form.holdings());
        let (names, types): (Vec<_>, Vec<_>) = functions.into_iter().unzip();
        let gate = self.gate.clone().unwrap_or(code!(true));
        let mut inputs: Vec<_> = self.inputs().iter().map(|ty| gated(ty, &gate)).collect();
        let machine = match form {
            Form::Reference => code!(m: &__rt::Context),
            Form::Uniform => code!(m: &__rt::Context, l: __L),
            Form::Varying => code!(m: __rt::Vector<'_, __L>),
            Form::Sharing => {
                let first = std::mem::replace(&mut inputs[0], code!(()));
                code!(m: __rt::Vector<'_, __L>, first: #first)
            }
            Form::Record => code!(m: &__rt::Recorder),
        };
        let (holding, inline) = (form.holdings()[0], (form != Form::Record).then(names::inline));
        let (inputs, output) = (
            holding.of(&code!((#(#inputs,)*))),
            holding.returning(&gated(&self.signature.output, &gate)),
        );
        let lanes = form.lanes().map(|_| code!(__L: __rt::Lanes,));
        let (generics, own) = (
            &self.generics.params,
            self.generics.where_clause.iter().flat_map(|it| &it.predicates),
        );
        let visibility = (!receiver.is_empty()).then(|| code!(pub));
        code! {
            #inline
            #visibility fn #name<#lanes #generics>(
                #receiver #machine, values: &mut #inputs, site: &'static __rt::Site, #(#names: #types,)*
            ) -> #output where #(#own,)* #bounds
        }
    }

    /// The call of another form with the same signature.
    pub fn pass_on(&self, form: Form, to: &TokenStream) -> TokenStream {
        let functions = Parameters::of(&self.signature, None, form.holdings()).functions;
        let (names, generics) =
            (functions.into_iter().map(|(name, _)| name), generic_arguments(&self.generics));
        let (lanes, machine) = (form.lanes(), form.machine());
        code!(#to::<#lanes #(#generics),*>(#machine, values, site, #(#names,)*))
    }

    /// The call of the helper's own form. `generics` are the arguments for its generics.
    pub fn call_helper(&self, form: Form, generics: &[TokenStream]) -> TokenStream {
        let Parameters { values, functions } =
            Parameters::of(&self.signature, None, form.holdings());
        let (mut before, mut after) = (TokenStream::new(), TokenStream::new());
        let values: Vec<_> = (values.iter().enumerate())
            .map(|(position, value)| {
                let (at, lent) = (syn::Index::from(position), names::local("lent", position));
                let (borrow, field) =
                    (value.is_lent.then(|| code!(&mut)), code!(m.fields(*values).#at));
                match form {
                    Form::Sharing if position == 0 && value.is_lent => code!(&mut m.splat(first)),
                    Form::Sharing if position == 0 => code!(first),
                    Form::Varying | Form::Sharing => code!(#borrow values.0.#at),
                    Form::Record if value.is_lent => {
                        before.extend(code!(let #lent = m.mutable(m.field(*values, #field));));
                        after
                            .extend(code!(*values = m.with_field(*values, #field, m.read(#lent));));
                        code!(#lent)
                    }
                    Form::Record => code!(m.field(*values, #field)),
                    _ => code!(#borrow values.#at),
                }
            })
            .collect();
        // What is changed cannot be shared, and here it is a temporary.
        let is_changed = matches!(self.signature.parameters.first(), Some(it) if matches!(it.role, Role::Mutable(_)));
        let form = if form == Form::Sharing && is_changed { Form::Varying } else { form };
        let helper = &self.helper.sig.ident;
        let helper = self
            .mode
            .map(Mode::type_name)
            .map_or(code!(#helper), |it| code!(<#helper as __rt::Differentiable>::#it));
        let (name, functions) = (form.name(None), functions.into_iter().map(|(name, _)| name));
        let (lanes, machine) =
            (form.lanes(), if form == Form::Sharing { code!(m) } else { form.machine() });
        let call = code!(#helper::#name::<#lanes #(#generics),*>(#machine, (#(#values,)*), #(#functions,)*));
        if form != Form::Record {
            return call;
        }
        let mut sites = Sites::default();
        let (own, table) = (sites.at(self.name.span(), ""), sites.table());
        code!({ #table m.within(#own, || { #before let result = #call; #after result }) })
    }

    pub fn own_generics(&self) -> Vec<TokenStream> {
        generic_arguments(&self.signature.generics).into_iter().map(|it| code!(#it)).collect()
    }

    /// Whether it changes its first value, as a type of the run time's.
    pub fn receiver(&self) -> TokenStream {
        match self.signature.parameters.first().map(|it| &it.role) {
            Some(Role::Mutable(_)) => code!(__rt::Changes),
            _ => code!(__rt::Reads),
        }
    }

    pub fn look_up(&self) -> Ident {
        names::look_up(&self.name)
    }

    /// What `name` of the method is for this derivative of it.
    fn suffixed(&self, name: &Ident) -> Ident {
        self.mode.map_or(name.clone(), |mode| format_ident!("{name}_{}", mode.name()))
    }

    /// Unit types with the forms of the method and of its derivatives as their methods, which `body` gives.
    pub fn holders(
        &self,
        name: &Ident,
        visibility: &syn::Visibility,
        outer: &Generics,
        body: impl Fn(&Self, Form) -> TokenStream,
    ) -> TokenStream {
        let (all, cfgs, no_lints) = (self.with_derivatives(), &self.cfgs, no_lints());
        let (declared, arguments) = (unbounded(outer), generic_arguments(outer));
        let mut holders: TokenStream = all
            .iter()
            .map(|it| it.holder(&it.suffixed(name), visibility, outer, |form| body(it, form)))
            .collect();
        if let [_, tangent, backward] = &all[..] {
            let [tangent, backward] = [tangent, backward].map(|it| it.suffixed(name));
            holders.extend(code! {
                #(#cfgs)* #no_lints #[diagnostic::do_not_recommend]
                unsafe impl<#(#declared),*> __rt::Differentiable for #name<#(#arguments),*> {
                    type Tangent = #tangent<#(#arguments),*>;
                    type Backward = #backward<#(#arguments),*>;
                }
            });
        }
        holders
    }

    fn holder(
        &self,
        name: &Ident,
        visibility: &syn::Visibility,
        outer: &Generics,
        body: impl Fn(Form) -> TokenStream,
    ) -> TokenStream {
        let (declared, arguments) = (unbounded(outer), generic_arguments(outer));
        let types: Vec<_> = outer.type_params().map(|it| &it.ident).collect();
        let bounded = self
            .signature
            .generics
            .params
            .iter()
            .filter(|it| name_of(it).is_some_and(|it| arguments.contains(&it)));
        let (bounds, receiver, no_lints, cfgs) =
            (&self.outer_bounds, self.receiver(), no_lints(), &self.cfgs);
        let forms = self.forms().map(|form| {
            let (head, body) = (
                self.head(form, &form.name(None), &code!(self,), &code!(#(#bounds,)*)),
                body(form),
            );
            code!(#head { #body })
        });
        code! {
            #(#cfgs)* #[doc(hidden)] #no_lints
            #visibility struct #name<#(#declared),*>(__rt::PhantomData<fn() -> (#(#types,)*)>);
            #(#cfgs)* #no_lints
            const _: () = {
                impl<#(#declared),*> ::core::default::Default for #name<#(#arguments),*> {
                    #[inline(always)]
                    fn default() -> Self { Self(__rt::PhantomData) }
                }
                impl<#(#declared),*> ::core::clone::Clone for #name<#(#arguments),*> { fn clone(&self) -> Self { *self } }
                impl<#(#declared),*> ::core::marker::Copy for #name<#(#arguments),*> {}
                unsafe impl<#(#declared),*> __rt::Checked for #name<#(#arguments),*> { type Receiver = #receiver; }
                impl<#(#bounded),*> #name<#(#arguments),*> where #(#bounds,)* { #(#forms)* }
            };
        }
    }
}

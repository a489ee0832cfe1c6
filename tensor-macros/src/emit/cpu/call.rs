//! Emits calls of helpers, and the closures that they take. `emit::helper` has the convention.

use proc_macro2::TokenStream;

use super::expression::machine;
use super::{Emitter, Varying};
use crate::emit::names::{self, Width, code};
use crate::emit::sizes_type;
use crate::ir::{Argument, Function, Lambda, Window};

impl Emitter<'_> {
    pub(super) fn call(
        &mut self,
        helper: usize,
        generics: &[syn::GenericArgument],
        arguments: &[Argument],
        in_lanes: bool,
    ) -> TokenStream {
        // A helper that may take the lanes itself needs each function at every width.
        let forms: &[Width] = if in_lanes || self.watching.is_some() {
            &[self.width(in_lanes)]
        } else {
            &[Width::Single, Width::Vector, Width::Group]
        };
        let (mut values, mut views, mut closures) = (Vec::new(), Vec::new(), Vec::new());
        for argument in arguments {
            match argument {
                Argument::Value(var) => values.push(self.value(*var, in_lanes)),
                Argument::Mutable(var) => {
                    let name = self.name(*var);
                    values.push(code!(&mut #name));
                }
                Argument::View { extents, rank, tile, read, write } => {
                    views.push(sizes_type(tile.as_ref()));
                    values.push(self.value(*extents, in_lanes));
                    for &form in forms {
                        views.push(self.lambda(read, form, None));
                        views.push(match write {
                            Some(write) => self.lambda(write, form, Some(code!(how,))),
                            None => code!(|_, (_, _, value)| __rt::Some(value)),
                        });
                    }
                    if forms.len() > 1 {
                        let Function { variables, memories, .. } = self.function;
                        let window = rank
                            .and_then(|rank| Window::of_reader(variables, memories, read, rank));
                        let window = window
                            .map_or(code!(__rt::None), |it| self.window(&it, &self.name(*extents)));
                        views.extend([self.locator(read), window]);
                    }
                }
                Argument::Closure(lambda) => {
                    closures.extend(forms.iter().map(|form| self.lambda(lambda, *form, None)))
                }
                Argument::Helper(named, generics) => closures.extend(forms.iter().map(|&form| {
                    let in_lanes = form != Width::Single;
                    let (call, machine) = (
                        self.form_of(*named, generics, in_lanes, &code!(values)),
                        machine(in_lanes),
                    );
                    let inline = names::inline();
                    code!(#inline move |#machine, values| #call)
                })),
            }
        }
        let call = self.form_of(
            helper,
            generics,
            in_lanes,
            &code!((#(#values,)*), #(#views,)* #(#closures,)*),
        );
        code!(#call?)
    }

    fn form_of(
        &self,
        helper: usize,
        generics: &[syn::GenericArgument],
        in_lanes: bool,
        arguments: &TokenStream,
    ) -> TokenStream {
        let helper = names::helper(helper);
        let with_lanes = (!generics.is_empty()).then(|| code!(::<_, #(#generics),*>));
        if in_lanes {
            code!(at self.span => #helper::__varying #with_lanes(on, #arguments))
        } else if self.watching.is_some() {
            code!(at self.span => #helper::__reference::<#(#generics),*>(cx, #arguments))
        } else {
            code!(at self.span => #helper::__uniform #with_lanes(cx, l, #arguments))
        }
    }

    /// A closure over single values or over lanes. `leading` comes before its own parameters.
    pub(super) fn lambda(
        &mut self,
        lambda: &Lambda,
        width: Width,
        leading: Option<TokenStream>,
    ) -> TokenStream {
        let Lambda { parameters, body, result } = lambda;
        let (names, inline): (Vec<_>, _) =
            (parameters.iter().map(|var| self.name(*var)).collect(), names::inline());
        let pattern = code!((#leading #(#names,)*));
        if width == Width::Single {
            let (body, result) = (self.in_closure(|e| e.block(body)), self.name(*result));
            return code!(#inline move |cx, #pattern| { #body __rt::Some(#result) });
        }
        let mut known = self.known().cloned().unwrap_or_default();
        // The helper decides which lanes call it.
        (known.is_interior, known.is_dense) = (false, false);
        let given: Vec<_> = parameters.iter().map(|var| (*var, Varying)).collect();
        known.analyse(&self.function.variables, &self.function.memories, &given, &[body]);
        let (body, result) =
            self.in_lanes(known, width, |e| (e.in_closure(|e| e.block(body)), e.wide(*result)));
        code!(#inline move |mut on, #pattern| { let (cx, l) = (on.context, on.base()); #body __rt::Some(#result) })
    }
}

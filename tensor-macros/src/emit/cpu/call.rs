//! Emits calls of helpers, and the closures that they take. `emit::helper` has the convention.

use proc_macro2::TokenStream;

use super::expression::machine;
use super::{Emitter, Varying};
use crate::emit::names::{self, Width, code};
use crate::emit::{dispatch, sizes_type};
use crate::ir::{Argument, Callee, Function, Lambda, Var, Window};

impl Emitter<'_> {
    pub(super) fn call(
        &mut self,
        callee: &Callee,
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
        let (mut lent, shared) =
            (Vec::new(), self.shared_first(callee, arguments).filter(|_| in_lanes));
        for argument in arguments {
            match argument {
                Argument::Value(var) if values.is_empty() && shared.is_some() => {
                    values.push(if callee.helper().is_some() {
                        self.name(*var)
                    } else {
                        code!(on.splat(()))
                    });
                }
                Argument::Value(var) => values.push(self.value(*var, in_lanes)),
                Argument::Mutable(var) => {
                    let name = self.name(*var);
                    values.push(if callee.helper().is_some() {
                        code!(&mut #name)
                    } else {
                        code!(#name)
                    });
                    lent.push((syn::Index::from(values.len() - 1), name));
                }
                Argument::View { extents, rank, tile, read, write } => {
                    views.push(sizes_type(tile.as_ref()));
                    values.push(self.value(*extents, in_lanes));
                    for &form in forms {
                        views.push(self.lambda(read, form, None));
                        views.push(match write {
                            Some(write) => self.lambda(write, form, Some(code!(how,))),
                            None => code!(|_, (_, _, value, _)| __rt::Some(value)),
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
                Argument::Named(named, generics) => closures.extend(forms.iter().map(|&form| {
                    let in_lanes = form != Width::Single;
                    let (call, machine) = (
                        self.form_of(
                            named,
                            generics,
                            (in_lanes, None),
                            [code!(values), code!(), code!()],
                        ),
                        machine(in_lanes),
                    );
                    let inline = names::inline();
                    code!(#inline move |#machine, values| #call)
                })),
            }
        }
        let mut after = TokenStream::new();
        if let Callee::Method(method) = callee {
            let unwrap = in_lanes.then(|| code!(.0));
            if method.lends_receiver {
                let (_, receiver) = values.pop().zip(lent.pop()).expect("the receiver is last").1;
                after.extend(code!(if changes { #receiver = values #unwrap.0; }));
            }
            if method.tells_change {
                let pair = if in_lanes {
                    code!(on.tuple((own, on.splat(changes))))
                } else {
                    code!((own, changes))
                };
                after.extend(code!(let own = result?; let result = __rt::Some(#pair);));
            }
            after.extend(lent.iter().map(|(at, name)| code!(#name = values #unwrap.#at;)));
        }
        let parts = [code!((#(#values,)*)), code!(#(#views,)* #(#closures,)*), after];
        let call = self.form_of(callee, generics, (in_lanes, shared), parts);
        code!(#call?)
    }

    /// A first value with parts that is the same in every lane, such as a scene or a table.
    fn shared_first(&self, callee: &Callee, arguments: &[Argument]) -> Option<Var> {
        let is_lent = matches!(callee, Callee::Method(method) if method.lends_receiver);
        match arguments {
            [_, Argument::View { .. }, ..] => None,
            [Argument::Value(var), ..] if !is_lent && !self.function.variables[*var].is_number => {
                self.are_uniform([*var]).then_some(*var)
            }
            _ => None,
        }
    }

    /// `after` takes back what a method was lent.
    pub(super) fn form_of(
        &mut self,
        callee: &Callee,
        generics: &[syn::GenericArgument],
        (in_lanes, shared): (bool, Option<Var>),
        [values, functions, after]: [TokenStream; 3],
    ) -> TokenStream {
        let with_lanes = (!generics.is_empty()).then(|| code!(::<_, #(#generics),*>));
        let shared = shared.map(|first| self.name(first));
        let (form, machines) = if let Some(first) = &shared {
            let first = callee.helper().is_none().then(|| code!(, #first));
            (code!(at self.span => __sharing #with_lanes), code!(on #first))
        } else if in_lanes {
            (code!(at self.span => __varying #with_lanes), code!(on))
        } else if self.watching.is_some() {
            (code!(at self.span => __reference::<#(#generics),*>), code!(cx))
        } else {
            (code!(at self.span => __uniform #with_lanes), code!(cx, l))
        };
        let method = match callee {
            Callee::Method(method) => method,
            Callee::Helper(helper) => {
                let helper = names::helper(*helper);
                return code!(at self.span => #helper::#form(#machines, #values, #functions));
            }
        };
        let values = if in_lanes { code!(on.tuple(#values)) } else { code!(cx.constant(#values)) };
        let (span, takes_more) = (self.span, !functions.is_empty() || !generics.is_empty());
        let look_up =
            dispatch::Call { method, span, machine: machine(in_lanes), values, takes_more, shared }
                .look_up();
        let site = self.site("");
        code!(at span => ({
            #look_up
            let result = forms.#form(#machines, &mut values, #site, #functions);
            #after
            result
        }))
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

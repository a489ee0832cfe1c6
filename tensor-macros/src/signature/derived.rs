//! The signatures of a function's derivatives. `differentiate::calls` has the convention for helpers.

use proc_macro2::Span;
use quote::{format_ident, quote_spanned};
use syn::ext::IdentExt;
use syn::{Ident, Type, parse_quote};

use super::contract::{Comparison, Expected, Extents};
use super::operators::add_derivative_bounds;
use super::{Parameter, Role, Signature, ViewType, bare, is_number_parameter};
use crate::ir::{Kind, Mode};
use crate::source::{WIDEST_TUPLE, runtime};

#[derive(Clone)]
pub struct Derived {
    pub mode: Mode,
    pub signature: Signature,
    /// What each of its parameters is.
    pub ports: Vec<Port>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Port {
    /// The function's own parameter at this position.
    Own(usize),
    /// The derivative of that.
    Twin(usize),
    /// A helper's tuple of derivatives, or the cotangent of what a kernel returns.
    Last,
    /// The one that a kernel with no view takes.
    Device,
}

impl Derived {
    /// What a kernel's launcher must compare besides the contracts: each view has the shape of its twin.
    pub fn comparisons(&self) -> Vec<Comparison> {
        let (mut comparisons, mut view, mut previous) = (Vec::new(), 0, None);
        for Parameter { name, role, is_paired, .. } in &self.signature.parameters {
            let own = matches!(role, Role::View(_)).then_some((name, Extents { view, axis: None }));
            if let (Some((name, first)), Some((_, actual)), true) = (previous, own, is_paired) {
                let written = quote_spanned!(Ident::span(name)=> #name.shape);
                comparisons.push(Comparison { written, actual, expected: Expected::SameAs(first) });
            }
            (previous, view) = (own, view + usize::from(own.is_some()));
        }
        comparisons
    }
}

/// Whether one tuple holds what a method's derivatives take. Each of its `views` is two of its `values`.
pub fn derivatives_fit(values: usize, views: usize) -> bool {
    values + 2 * views < WIDEST_TUPLE
}

/// The generic parameter for what a helper's closure at this position captures.
pub fn captured_type(closure: usize) -> Ident {
    format_ident!("__Captured{closure}")
}

pub fn derivative_name(closure: &Ident) -> Ident {
    suffixed(closure, "derivative")
}

fn suffixed(name: &Ident, suffix: &str) -> Ident {
    format_ident!("{}_{suffix}", name.unraw(), span = Span::mixed_site().located_at(name.span()))
}

fn parameter(name: Ident, ty: Type, role: Role) -> Parameter {
    Parameter { pattern: parse_quote!(#name), name, ty, role, field: None, is_paired: false }
}

fn value(name: Ident, ty: Type) -> Parameter {
    parameter(name, ty.clone(), Role::Value(ty))
}

/// A view like the parameter's, or one of rank 0 for a value.
fn twin(of: &Parameter, suffix: &str, writable: bool) -> Parameter {
    let (element, rank, static_shape) = match &of.role {
        Role::View(view) => (view.element.clone(), view.rank.clone(), view.static_shape.clone()),
        _ => (of.ty.clone(), parse_quote!(0), None),
    };
    let view = ViewType { writable, static_shape, ..ViewType::plain(element, rank) };
    parameter(suffixed(&of.name, suffix), of.ty.clone(), Role::View(Box::new(view)))
}

fn read_only(of: &Parameter) -> Parameter {
    let role = match of.role.clone() {
        Role::View(view) => Role::View(Box::new(ViewType { writable: false, ..*view })),
        Role::Mutable(ty) => Role::Value(ty),
        other => other,
    };
    Parameter { role, ..of.clone() }
}

fn gradient_of(ty: &Type) -> Type {
    let runtime = runtime();
    parse_quote!(<#ty as #runtime::Value>::__Gradient)
}

/// The last parameter and the result of a derivative of a function of `inputs`.
pub(super) fn convention(
    mode: Mode,
    inputs: &[&Type],
    output: &Type,
    captured: &Type,
) -> (Type, Type) {
    let (inputs, of_output) = (inputs.iter().map(|it| gradient_of(it)), gradient_of(output));
    let all: Type = parse_quote!((#(#inputs,)*));
    match mode {
        Mode::Tangent => (all.clone(), parse_quote!((#output, #of_output, #all))),
        Mode::Backward => {
            (parse_quote!((#of_output, #all, #output)), parse_quote!((#all, #captured)))
        }
    }
}

impl Signature {
    pub fn derived(&self, mode: Mode) -> Derived {
        let mut signature = Self { grad: None, ..self.clone() };
        add_derivative_bounds(&mut signature.generics);
        let parameters = if self.is_helper {
            self.of_helper(mode, &mut signature)
        } else {
            self.of_kernel(mode, &mut signature)
        };
        let ports;
        (ports, signature.parameters) = parameters.into_iter().unzip();
        Derived { mode, signature, ports }
    }

    fn of_kernel(&self, mode: Mode, derived: &mut Self) -> Vec<(Port, Parameter)> {
        let (mut all, runtime, output) = (Vec::new(), runtime(), &self.output);
        if self.needs_device() {
            let name = Ident::new("device", Span::mixed_site());
            all.push((
                Port::Device,
                parameter(name, parse_quote!(&#runtime::Device), Role::Device),
            ));
        }
        for (at, own) in self.parameters.iter().enumerate() {
            let second = match (mode, &own.role) {
                (Mode::Backward, Role::View(view)) if view.writable => {
                    all.extend(self.is_output(own).then(|| (Port::Twin(at), read_only(own))));
                    continue;
                }
                (Mode::Tangent, _) if self.is_output(own) => Some(twin(own, "derivative", true)),
                _ if !self.varies(own) => None,
                (Mode::Tangent, Role::Value(ty)) => {
                    Some(value(suffixed(&own.name, "direction"), ty.clone()))
                }
                (Mode::Tangent, _) => Some(twin(own, "direction", false)),
                (Mode::Backward, _) => Some(twin(own, "gradient", true)),
            };
            all.push((Port::Own(at), own.clone()));
            all.extend(second.map(|it| (Port::Twin(at), Parameter { is_paired: true, ..it })));
        }
        match (mode, self.returns_floats()) {
            (Mode::Tangent, true) => derived.output = parse_quote!((#output, #output)),
            (Mode::Tangent, false) => {}
            (Mode::Backward, has_cotangent) => {
                let name = Ident::new("cotangent", Span::mixed_site());
                all.extend(has_cotangent.then(|| (Port::Last, value(name, output.clone()))));
                derived.output = parse_quote!(());
            }
        }
        all
    }

    fn of_helper(&self, mode: Mode, derived: &mut Self) -> Vec<(Port, Parameter)> {
        let (mut all, mut inputs, mut captured, runtime) =
            (Vec::new(), Vec::new(), Vec::new(), runtime());
        for (at, own) in self.parameters.iter().enumerate() {
            all.push((
                Port::Own(at),
                if mode == Mode::Backward { read_only(own) } else { own.clone() },
            ));
            let second = match &own.role {
                Role::View(view) if mode == Mode::Tangent => twin(own, "tangent", view.writable),
                Role::View(view) => {
                    let mut second = twin(own, "cotangent", true);
                    second.view_mut().element = self.gradient_type(&view.element);
                    second
                }
                Role::Closure { inputs, output } => {
                    let name = captured_type(captured.len());
                    let (last, output) =
                        convention(mode, &Vec::from_iter(inputs), output, &parse_quote!(#name));
                    captured.push(name);
                    let role =
                        Role::Closure { inputs: [inputs.clone(), vec![last]].concat(), output };
                    parameter(derivative_name(&own.name), own.ty.clone(), role)
                }
                Role::Value(ty) | Role::Mutable(ty) => {
                    inputs.push(ty);
                    continue;
                }
                Role::Device => continue,
            };
            all.push((Port::Twin(at), second));
        }
        let list = captured
            .iter()
            .rfold(parse_quote!(()), |rest: Type, name| parse_quote!((#name, #rest)));
        if mode == Mode::Backward {
            derived.generics.params.extend(
                captured
                    .iter()
                    .map(|it| -> syn::GenericParam { parse_quote!(#it: #runtime::Value) }),
            );
        }
        let last;
        (last, derived.output) = convention(mode, &inputs, &self.output, &list);
        all.push((Port::Last, value(Ident::new("derivatives", Span::mixed_site()), last)));
        all
    }

    /// What the cotangents of a view of `element` add up in.
    pub fn gradient_type(&self, element: &Type) -> Type {
        let runtime = runtime();
        let is_number = self.kind_of(element) != Kind::Unknown
            || matches!(bare(element), Type::Path(it) if is_number_parameter(&it.path.segments[0].ident, &self.generics));
        if is_number {
            parse_quote!(#runtime::__private::op::OfNumber<#element>)
        } else {
            gradient_of(element)
        }
    }
}

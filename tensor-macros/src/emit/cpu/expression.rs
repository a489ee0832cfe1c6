//! Emits the values that `let` statements define.

use proc_macro2::TokenStream;

use super::{Emitter, Uniform, Varying};
use crate::emit::names::{self, code};
use crate::emit::{dispatch, part_taker};
use crate::ir::{Dispatch, Expr, Op, Origin, Point, Safety, Var};
use crate::source::variant_of;

impl Emitter<'_> {
    pub(super) fn let_statement(&mut self, var: Var, value: &Expr) -> TokenStream {
        let form = self.known().map_or(Uniform, |known| {
            known.of_value(&self.function.variables, &self.function.memories, var, value)
        });
        let before = match value {
            Expr::FuseAxes { memories, .. } => {
                let views = memories.iter().map(|memory| names::memory(*memory));
                code!(#(let mut #views = #views;)*)
            }
            Expr::SwapAxes { view, axis, swapped } => {
                let [view, swapped] = [*view, *swapped].map(names::memory);
                code!(let #swapped = #view.swapped(#axis);)
            }
            Expr::Load { memory, index, path } => {
                self.explain_access(*memory, index);
                self.watch_element(*memory, (index, path), None)
            }
            Expr::Read(place) => self.watch_place(place, false),
            _ => TokenStream::new(),
        };
        self.watch_variable(var);
        let value = self.expression(value, form == Varying);
        let definition = self.define(var, value, form);
        code!(#before #definition)
    }

    pub(super) fn values(&self, vars: &[Var], in_lanes: bool) -> Vec<TokenStream> {
        vars.iter().map(|var| self.value(*var, in_lanes)).collect()
    }

    fn expression(&mut self, value: &Expr, in_lanes: bool) -> TokenStream {
        // A tuple or an array, from the same of its parts.
        let gathered = |method: TokenStream, parts: TokenStream| {
            if in_lanes { code!(on.#method(#parts)) } else { code!(cx.constant(#parts)) }
        };
        match value {
            Expr::Constant(tokens) => code!(at self.span => cx.constant(#tokens)),
            Expr::Blank => code!(at self.span => cx.blank()),
            Expr::Identity(of) => {
                let method = names::identity(*of);
                code!(at self.span => cx.#method())
            }
            Expr::Read(place) => self.read(place, in_lanes),
            Expr::Op { op, target, operands, safety, dispatch: Dispatch::Number } => {
                self.operation((*op, target.as_deref()), operands, *safety, in_lanes)
            }
            Expr::Op { op, target, operands, dispatch, .. } => {
                self.any_operation((*op, *dispatch), target.as_deref(), operands, in_lanes)
            }
            Expr::Variant(how, name, operand) => {
                let (machine, method) = (machine(in_lanes), names::variant(*how));
                let operand = self.value(*operand, in_lanes);
                code!(at self.span => #machine.#method::<#name, _>(#operand))
            }
            Expr::Tuple(fields) => {
                let fields = self.values(fields, in_lanes);
                gathered(code!(tuple), code!((#(#fields,)*)))
            }
            Expr::Array(elements) => {
                let elements = self.values(elements, in_lanes);
                gathered(code!(array), code!([#(#elements),*]))
            }
            Expr::Repeat { value, len } => {
                let value = self.value(*value, in_lanes);
                gathered(code!(array), code!([#value; #len]))
            }
            Expr::Struct { path, fields } => {
                let members: Vec<_> = fields.iter().map(|(member, _)| member).collect();
                let values: Vec<_> =
                    fields.iter().map(|(_, var)| self.value(*var, in_lanes)).collect();
                if !in_lanes {
                    return code!(cx.constant(#path { #(#members: #values),* }));
                }
                let name = variant_of(path);
                code!({
                    let mut whole = on.splat(#path { #(#members: on.like(&#values)),* });
                    let payload = on.payload_mut::<#name, _>(&mut whole);
                    #(payload.0.#members = #values;)*
                    whole
                })
            }
            Expr::Len(place) => {
                let (whole, part) = (self.type_of(place.var), part_taker(&place.path));
                code!(cx.len(#whole, #part))
            }
            Expr::PartLen { memory, path } => {
                let (view, part) = (names::memory(*memory), part_taker(path));
                code!(cx.len(#view.element_type(), #part))
            }
            Expr::WithLast { array, last } => {
                let (machine, operands) =
                    (machine(in_lanes), self.values(&[*array, *last], in_lanes));
                code!(#machine.with_last(#(#operands),*))
            }
            Expr::FuseAxes { extents, memories } => {
                let (extents, views) =
                    (self.name(*extents), memories.iter().map(|it| names::memory(*it)));
                code!(cx.fuse_axes(#extents, &mut [#(__rt::HostView::axes_mut(&mut #views)),*]))
            }
            Expr::SwapAxes { view, .. } => {
                let view = names::memory(*view);
                code!(cx.constant(!#view.is_packed([])))
            }
            Expr::Extent { memory, axis } => {
                let view = names::memory(*memory);
                let is_passed = self.function.memories[memory.0].origin == Origin::Passed;
                let shape = if is_passed { code!(#view) } else { code!(#view.shape()) };
                match axis {
                    Some(axis) if in_lanes => code!(#shape.0[#axis]),
                    Some(axis) => code!(cx.constant(#shape[#axis])),
                    None => shape,
                }
            }
            Expr::Contains { safety, .. } if !self.must_check(*safety) => code!(cx.constant(true)),
            Expr::Contains { index, extents, .. } => self.contains(index, extents, in_lanes),
            Expr::Ask(question, operands) => {
                let call = names::question(*question, &self.values(operands, false));
                code!(cx.#call)
            }
            Expr::Pack(four) => {
                let (machine, four) = (machine(in_lanes), self.value(*four, in_lanes));
                code!(#machine.pack(#four))
            }
            Expr::Dot { sources, by_instruction, arrays, times, total, in_parts } => {
                let by_instruction = self.name(*by_instruction);
                let (sources, arrays) =
                    (self.values(sources, false), self.values(arrays, in_lanes));
                let (machine, rest) = (machine(in_lanes), self.values(&[*times, *total], in_lanes));
                let operands = code!((#(#sources),*), #by_instruction, [#(#arrays),*], #(#rest),*);
                if *in_parts {
                    code!(cx.dot_in_parts(l, #operands))
                } else {
                    code!(#machine.dot(#operands))
                }
            }
            Expr::Load { memory, index, path } if path.is_empty() => {
                self.load(*memory, index, in_lanes)
            }
            Expr::Load { memory, index, path } => self.load_part(*memory, (index, path), in_lanes),
            Expr::Call { callee, generics, arguments } => {
                self.call(callee, generics, arguments, in_lanes)
            }
            Expr::Invoke { closure, operands, .. } => {
                let (closure, operands) = (
                    names::callback(closure, self.width(in_lanes)),
                    self.values(operands, in_lanes),
                );
                let machine = machine(in_lanes);
                code!(#closure(#machine, (#(#operands,)*))?)
            }
        }
    }

    fn operation(
        &mut self,
        (op, target): (Op, Option<&syn::Type>),
        operands: &[Var],
        safety: Safety,
        in_lanes: bool,
    ) -> TokenStream {
        let kind = self.function.variables[operands[0]].kind;
        if in_lanes && op.divides_by_constant(&self.function.variables, operands) {
            let (a, b) = (self.wide(operands[0]), self.name(operands[1]));
            let (is_rem, site) = (op == Op::Rem, self.site(""));
            return code!(at self.span => on.by_constant::<_, #is_rem>(#a, #b, #site)?);
        }
        let checked = op.can_fault(kind) && self.must_check(safety);
        let (method, op) = names::operation((op, target), kind, operands.len(), checked, self.span);
        let (machine, operands) = (machine(in_lanes), self.values(operands, in_lanes));
        if checked {
            let site = self.site("");
            code!(at self.span => #machine.#method(#op, #(#operands,)* #site)?)
        } else {
            code!(at self.span => #machine.#method(#op, #(#operands),*))
        }
    }

    /// One whose operands may be of the user's types.
    fn any_operation(
        &mut self,
        (op, dispatch): (Op, Dispatch),
        target: Option<&syn::Type>,
        vars: &[Var],
        in_lanes: bool,
    ) -> TokenStream {
        let (machine, operands) = (machine(in_lanes), self.values(vars, in_lanes));
        match (dispatch, &operands[..]) {
            (Dispatch::Fused, [.., apart]) if !in_lanes => return apart.clone(),
            (Dispatch::Method, _) => {
                let (callee, values) =
                    (dispatch::number_method(op, self.span), code!((#(#operands,)*)));
                let call = self.form_of(&callee, &[], (in_lanes, None), [values, code!(), code!()]);
                return code!(#call?);
            }
            _ => {}
        }
        let site = self.site("");
        let (value, can_fault) =
            dispatch::operation((op, dispatch), target, &machine, &operands, (&site, self.span));
        if in_lanes && op.divides_by_constant(&self.function.variables, vars) {
            let (a, b, is_rem) = (&operands[0], self.name(vars[1]), op == Op::Rem);
            return code!(at self.span => on.by_any_constant::<#is_rem, _, _, _>((#a, #b), #value?, #site)?);
        }
        if can_fault { code!(#value?) } else { value }
    }

    /// Whether `index` is below `extents`. Axes that all lanes share are compared once.
    pub(super) fn contains(&self, index: &Point, extents: &Point, in_lanes: bool) -> TokenStream {
        let (true, Point::Axes(index), Point::Axes(extents)) = (in_lanes, index, extents) else {
            let [index, extents] = [index, extents].map(|point| self.point(point, in_lanes));
            let machine = machine(in_lanes);
            return code!(#machine.contains(#index, #extents));
        };
        let tests = index.iter().zip(extents).map(|(&at, &extent)| {
            let in_lanes = !self.are_uniform([at, extent]);
            let (machine, operands) = (machine(in_lanes), self.values(&[at, extent], in_lanes));
            let test = code!(#machine.op2(__rt::op::lt, #(#operands),*));
            if in_lanes { test } else { code!(on.splat(#test)) }
        });
        code!((#(#tests)&*))
    }
}

pub(super) fn machine(in_lanes: bool) -> TokenStream {
    if in_lanes { code!(on) } else { code!(cx) }
}

//! Emits the GPU form: code that records the kernel, with its types, when it is first launched.
//!
//! In generated code `r` is the recorder and each value is a `Symbol`. A mutable variable's symbol
//! is a place, which is read or assigned.

use std::collections::HashMap;
use std::mem;

use proc_macro2::{Span, TokenStream};
use syn::Ident;

use super::names::{self, code};
use super::sites::Sites;
use super::{dispatch, part_taker};
use crate::ir::{
    Action, Argument, Axis, Block, BuiltIn, Callee, Dispatch, Domain, Expr, Function, Lambda,
    MemoryId, Origin, Place, Point, Reduce, Safety, Scan, Step, TileOp, Var, used_variables,
};
use crate::source::variant_of;

struct Emitter<'a> {
    function: &'a Function,
    sites: &'a mut Sites,
    uses: HashMap<Var, usize>,
    span: Span,
}

/// The statements of `function`, and its result.
pub fn body(function: &Function, sites: &mut Sites) -> (TokenStream, TokenStream) {
    let skeleton = super::cpu::skeleton(function, sites);
    let mut emitter =
        Emitter { function, sites, uses: used_variables(&function.body), span: Span::call_site() };
    let body = emitter.block(&function.body);
    (code!(#skeleton #body), emitter.value(function.result))
}

fn must_check(safety: Safety) -> bool {
    matches!(safety, Safety::Unknown | Safety::InInterior)
}

impl Emitter<'_> {
    fn name(&self, var: Var) -> Ident {
        names::variable(self.function, var)
    }

    fn value(&self, var: Var) -> TokenStream {
        let name = self.name(var);
        if self.function.variables[var].mutable { code!(r.read(#name)) } else { code!(#name) }
    }

    fn values(&self, vars: impl IntoIterator<Item = Var>) -> Vec<TokenStream> {
        vars.into_iter().map(|var| self.value(var)).collect()
    }

    fn point(&self, point: &Point) -> TokenStream {
        let parts = self.values(point.vars().to_vec());
        if matches!(point, Point::Whole(_)) {
            code!(#(#parts)*)
        } else {
            code!(r.array([#(#parts),*]))
        }
    }

    fn place(&self, Place { var, path }: &Place) -> TokenStream {
        let name = self.name(*var);
        self.follow(code!(#name), path)
    }

    fn part(&self, memory: MemoryId, index: &Point, path: &[Step]) -> TokenStream {
        let (view, index) = (names::memory(memory), self.point(index));
        self.follow(code!(r.locate(&#view, #index)), path)
    }

    fn follow(&self, whole: TokenStream, path: &[Step]) -> TokenStream {
        path.iter().fold(whole, |whole, step| match step {
            Step::Field(member) => code!(at self.span => { let whole = #whole; r.field(whole, r.fields(whole).#member) }),
            Step::Index(at) => {
                let at = self.value(*at);
                code!(at self.span => r.index(#whole, #at))
            }
        })
    }

    fn define(&self, var: Var, value: &TokenStream) -> TokenStream {
        let (name, variable) = (self.name(var), &self.function.variables[var]);
        let ty = names::index_type(variable.kind).map(|ty| code!(: __rt::Symbol<#ty>));
        let value = if variable.mutable { code!(r.mutable(#value)) } else { code!(#value) };
        code!(at self.span => let #name #ty = #value;)
    }

    fn site(&mut self, subject: &str) -> TokenStream {
        self.sites.at(self.span, subject)
    }

    fn is_passed(&self, memory: MemoryId) -> bool {
        self.function.memories[memory.0].origin == Origin::Passed
    }

    fn block(&mut self, block: &Block) -> TokenStream {
        let statements = block.iter().map(|statement| {
            let outer = mem::replace(&mut self.span, statement.span);
            let emitted = self.action(&statement.action);
            self.span = outer;
            emitted
        });
        statements.collect()
    }

    fn action(&mut self, action: &Action) -> TokenStream {
        match action {
            Action::Let { var, value } => {
                let value = self.expression(value);
                self.define(*var, &value)
            }
            Action::Assign { place, value } => {
                let (place, value) = (self.place(place), self.value(*value));
                code!(at self.span => r.assign(#place, #value);)
            }
            Action::Store { memory, index, path, value, .. } if !path.is_empty() => {
                let (place, value) = (self.part(*memory, index, path), self.value(*value));
                code!(at self.span => r.assign(#place, #value);)
            }
            Action::Store { memory, index, value, how, expected, old, .. } => {
                let expected = self.value(expected.unwrap_or(*value));
                let (how, index, value) =
                    (names::write(*how), self.point(index), self.value(*value));
                let (view, write) = (
                    names::memory(*memory),
                    names::accessor(*memory, "write", names::Width::Single),
                );
                let store = if self.is_passed(*memory) {
                    code!(at self.span => #write(r, (#how, #index, #value, #expected)))
                } else {
                    code!(at self.span => r.update(#how, &#view, #index, #value, #expected))
                };
                old.map_or_else(|| code!(#store;), |old| self.define(old, &store))
            }
            Action::Scratch { memory, extents, element } => {
                let (view, extents, site) =
                    (names::memory(*memory), self.values(extents.clone()), self.site(""));
                let element = element.as_ref().map_or(code!(_), |ty| code!(#ty));
                code!(let #view = r.scratch::<#element, _>(r.array([#(#extents),*]), #site);)
            }
            Action::CheckIndex { index, extents, subject, safety, .. } if must_check(*safety) => {
                let (index, extents, site) =
                    (self.point(index), self.point(extents), self.site(subject));
                code!(r.check_index(#index, #extents, #site);)
            }
            Action::Fail { problem, message } => {
                let (problem, site) = (names::problem(*problem), self.site(message));
                code!(r.fail(#problem, #site);)
            }
            Action::Ascribe { var, ty } => {
                let name = self.name(*var);
                code!(at self.span => r.same_type(__rt::PhantomData::<#ty>, r.type_of(&#name));)
            }
            Action::Witness(var) if self.uses.contains_key(var) => {
                let name = self.name(*var);
                code!(let #name = __rt::PhantomData;)
            }
            Action::SameType { witness, var } => {
                let (witness, name) = (self.name(*witness), self.name(*var));
                code!(at self.span => r.same_type(#witness, r.type_of(&#name));)
            }
            Action::If { condition, then, otherwise } => {
                let (condition, then) = (self.value(*condition), self.block(then));
                let otherwise = (!otherwise.is_empty()).then(|| self.block(otherwise)).into_iter();
                code!(r.begin_if(#condition); { #then } #(r.otherwise(); { #otherwise })* r.end();)
            }
            Action::Labelled { label, body } => {
                let (label, body) = (names::local("label", label.0), self.block(body));
                code!({ let #label = r.begin_labelled(); #body } r.end();)
            }
            Action::Break(label) => {
                let label = names::local("label", label.0);
                code!(r.leave(#label);)
            }
            Action::Loop(body) => {
                let body = self.block(body);
                code!(r.begin_loop(); { #body } r.end();)
            }
            Action::For { axis, body } => {
                let (start, end) = (self.value(axis.start), self.value(axis.end));
                let (counter, body) = (
                    self.define(axis.counter, &code!(r.begin_for(#start, #end))),
                    self.block(body),
                );
                code!({ #counter #body } r.end();)
            }
            Action::Par { domain, body, .. } => {
                let ((corners, counters), body) = (self.domain(domain), self.block(body));
                code!({ let point = r.begin_par(#corners); #counters #body } r.end();)
            }
            Action::Tiles { op: TileOp::Fill { tile, live, .. }, body } => {
                let (tile, live, body) =
                    (names::memory(*tile), self.point(&Point::Axes(live.into())), self.block(body));
                code!(r.fill_tile(&#tile, #live, &|| { #body });)
            }
            Action::Tiles { op: TileOp::Multiply(product), .. } => {
                let (total, tf32) = (names::memory(product.total), product.tf32);
                let (tiles, transposed): (Vec<_>, Vec<bool>) =
                    product.operands.iter().map(|(tile, it)| (names::memory(*tile), *it)).unzip();
                let live = self.point(&Point::Axes(product.live.into()));
                code!(r.multiply(&#total, [#((&#tiles, #transposed)),*], #live, #tf32);)
            }
            Action::Reduce(reduce) => self.reduce(reduce),
            Action::Scan(scan) => self.scan(scan),
            Action::Print { body, .. } => {
                // It still tells rustc about types.
                let body = self.block(body);
                code!(if false { #body })
            }
            Action::CheckIndex { .. }
            | Action::Assume { .. }
            | Action::Injected { .. }
            | Action::Witness(_) => code!(),
            Action::Accumulate { .. } => unreachable!("a finished derivative has none"),
            Action::Tiles { op: TileOp::Transpose { .. }, .. }
            | Action::Watch(_)
            | Action::TestLaws(_)
            | Action::Prefetch { .. }
            | Action::Spread(_)
            | Action::Versions(_)
            | Action::Lanes(_) => {
                unreachable!("only the host's forms have these")
            }
        }
    }

    /// Its corners, and the statements that take its counters from `point`.
    fn domain(&self, domain: &Domain) -> (TokenStream, TokenStream) {
        match domain {
            Domain::Whole { point, extents } => {
                let extents = self.value(*extents);
                (code!((r.blank(), #extents)), self.define(*point, &code!(point)))
            }
            Domain::Axes(axes) => {
                let corner = |end: fn(&Axis) -> Var| {
                    self.point(&Point::Axes(axes.iter().map(end).collect()))
                };
                let (start, end) = (corner(|axis| axis.start), corner(|axis| axis.end));
                let counters = axes.iter().enumerate().map(|(at, axis)| {
                    self.define(axis.counter, &code!(r.index(point, r.constant(#at))))
                });
                (code!((#start, #end)), counters.collect())
            }
        }
    }

    fn reduce(
        &mut self,
        Reduce { domain, elements, combiner, ordered, result }: &Reduce,
    ) -> TokenStream {
        let (corners, counters) = self.domain(domain);
        let built_in = match combiner.built_in {
            Some(BuiltIn::Sum) => code!(__rt::Some(__rt::BuiltIn::Sum)),
            Some(BuiltIn::Max) => code!(__rt::Some(__rt::BuiltIn::Max)),
            Some(BuiltIn::Min) => code!(__rt::Some(__rt::BuiltIn::Min)),
            None => code!(__rt::None),
        };
        let (identity, body, value) =
            (self.value(combiner.identity), self.block(&elements.body), self.value(elements.value));
        let combine = self.lambda(&combiner.combine, None);
        let reduce = code!(r.reduce(#corners, (#built_in, #ordered), #identity, &|point| { #counters #body #value }, &#combine));
        self.define(*result, &reduce)
    }

    fn scan(&mut self, Scan { axis, elements, combiner, total, body, .. }: &Scan) -> TokenStream {
        let (corners, counter) = self.domain(&Domain::Axes(vec![*axis]));
        let (identity, element, value) =
            (self.value(combiner.identity), self.block(&elements.body), self.value(elements.value));
        let (combine, total, body) =
            (self.lambda(&combiner.combine, None), self.name(*total), self.block(body));
        code!(r.scan(#corners, #identity, &|point| { #counter #element #value }, &#combine, &|point, #total| { #counter #body });)
    }

    fn lambda(
        &mut self,
        Lambda { parameters, body, result }: &Lambda,
        leading: Option<TokenStream>,
    ) -> TokenStream {
        let names: Vec<_> = parameters.iter().map(|var| self.name(*var)).collect();
        let (body, result) = (self.block(body), self.value(*result));
        code!(|r, (#leading #(#names,)*)| { #body #result })
    }

    fn expression(&mut self, value: &Expr) -> TokenStream {
        match value {
            Expr::Constant(tokens) => code!(at self.span => r.constant(#tokens)),
            Expr::Blank => code!(at self.span => r.blank()),
            Expr::Identity(of) => {
                let method = names::identity(*of);
                code!(at self.span => r.#method())
            }
            Expr::Read(place) if self.function.variables[place.var].mutable => {
                let place = self.place(place);
                code!(r.read(#place))
            }
            Expr::Read(place) => self.place(place),
            Expr::Op { op, operands, dispatch: Dispatch::Method, .. } => {
                let (callee, operands) =
                    (dispatch::number_method(*op, self.span), self.values(operands.clone()));
                self.form_of(&callee, &[], [code!((#(#operands,)*)), code!(), code!()])
            }
            Expr::Op { op, target, operands, dispatch, .. } if *dispatch != Dispatch::Number => {
                let (operands, site) = (self.values(operands.clone()), self.site(""));
                dispatch::operation(
                    (*op, *dispatch),
                    target.as_deref(),
                    &code!(r),
                    &operands,
                    (&site, self.span),
                )
                .0
            }
            Expr::Variant(how, name, operand) => {
                let (method, operand) = (names::variant(*how), self.value(*operand));
                code!(at self.span => r.#method::<#name, _>(#operand))
            }
            Expr::Op { op, target, operands, safety, .. } => {
                let kind = self.function.variables[operands[0]].kind;
                let checked = op.can_fault(kind) && must_check(*safety);
                let (method, op) = names::operation(
                    (*op, target.as_deref()),
                    kind,
                    operands.len(),
                    checked,
                    self.span,
                );
                let (operands, site) =
                    (self.values(operands.clone()), checked.then(|| self.site("")));
                code!(at self.span => r.#method(#op, #(#operands,)* #site))
            }
            Expr::Tuple(fields) => {
                let fields = self.values(fields.clone());
                code!(r.tuple((#(#fields,)*)))
            }
            Expr::Array(elements) => self.point(&Point::Axes(elements.clone())),
            Expr::Repeat { value, len } => {
                let value = self.value(*value);
                code!(r.repeat(#value, [(); #len]))
            }
            Expr::Struct { path, fields } => {
                let members: Vec<_> = fields.iter().map(|(member, _)| member).collect();
                let values = self.values(fields.iter().map(|(_, var)| *var));
                let name = variant_of(path);
                code!({
                    let whole = r.constant(#path { #(#members: r.like(&#values)),* });
                    let payload = r.payload::<#name, _>(whole);
                    #(let payload = r.with_field(payload, r.fields(payload).#members, #values);)*
                    r.with_payload::<#name, _>(whole, payload)
                })
            }
            Expr::Len(place) => {
                let (whole, part) = (self.name(place.var), part_taker(&place.path));
                code!(r.len(r.type_of(&#whole), #part))
            }
            Expr::PartLen { memory, path } => {
                let (view, part) = (names::memory(*memory), part_taker(path));
                code!(r.len((&#view).element_type(), #part))
            }
            Expr::Extent { memory, axis } => {
                let view = names::memory(*memory);
                let shape =
                    if self.is_passed(*memory) { code!(#view) } else { code!((&#view).shape()) };
                axis.map_or(shape.clone(), |axis| code!(r.index(#shape, r.constant(#axis))))
            }
            Expr::Contains { index, extents, safety } if must_check(*safety) => {
                let (index, extents) = (self.point(index), self.point(extents));
                code!(r.contains(#index, #extents))
            }
            Expr::Contains { .. } => code!(r.constant(true)),
            Expr::Load { memory, index, path } if !path.is_empty() => {
                let place = self.part(*memory, index, path);
                code!(r.read(#place))
            }
            Expr::Load { memory, index, .. } => {
                let (view, read, index) = (
                    names::memory(*memory),
                    names::accessor(*memory, "read", names::Width::Single),
                    self.point(index),
                );
                if self.is_passed(*memory) {
                    code!(#read(r, (#index,)))
                } else {
                    code!(r.load(&#view, #index))
                }
            }
            Expr::Call { callee, generics, arguments } => self.call(callee, generics, arguments),
            Expr::Invoke { closure, operands, .. } => {
                let (closure, operands) =
                    (names::callback(closure, names::Width::Single), self.values(operands.clone()));
                code!(#closure(r, (#(#operands,)*)))
            }
            Expr::Ask(question, operands) => {
                let call = names::question(*question, &self.values(operands.clone()));
                code!(r.#call)
            }
            Expr::Pack(four) => {
                let four = self.value(*four);
                code!(r.pack(#four))
            }
            Expr::Dot { sources, arrays, times, total, .. } => {
                let rest = self.values([*times, *total]);
                let (sources, arrays) = (self.values(*sources), self.values(*arrays));
                code!(r.dot((#(#sources),*), [#(#arrays),*], #(#rest),*))
            }
            Expr::WithLast { array, last } => {
                let (array, last) = (self.value(*array), self.value(*last));
                code!(r.with_last(#array, #last))
            }
            Expr::FuseAxes { .. } | Expr::SwapAxes { .. } => {
                unreachable!("only the host's forms have these")
            }
        }
    }

    fn call(
        &mut self,
        callee: &Callee,
        generics: &[syn::GenericArgument],
        arguments: &[Argument],
    ) -> TokenStream {
        let (mut values, mut views, mut closures) = (Vec::new(), Vec::new(), Vec::new());
        let mut lent = Vec::new();
        for argument in arguments {
            match argument {
                Argument::Value(var) => values.push(self.value(*var)),
                Argument::Mutable(var) if callee.helper().is_some() => {
                    values.push(self.place(&Place::from(*var)))
                }
                Argument::Mutable(var) => {
                    lent.push((syn::Index::from(values.len()), self.name(*var)));
                    values.push(self.value(*var));
                }
                Argument::View { extents, tile, read, write, .. } => {
                    views.push(super::sizes_type(tile.as_ref()));
                    values.push(self.value(*extents));
                    views.push(self.lambda(read, None));
                    views.push(match write {
                        Some(write) => self.lambda(write, Some(code!(how,))),
                        None => code!(|_, (_, _, value, _)| value),
                    });
                }
                Argument::Closure(lambda) => closures.push(self.lambda(lambda, None)),
                Argument::Named(named, generics) => {
                    let call = self.form_of(named, generics, [code!(values), code!(), code!()]);
                    closures.push(code!(|r, values| #call));
                }
            }
        }
        let mut after = TokenStream::new();
        if let Callee::Method(method) = callee {
            if method.lends_receiver {
                let (_, receiver) = values.pop().zip(lent.pop()).expect("the receiver is last").1;
                after.extend(
                    code!(if changes { r.assign(#receiver, r.field(values, r.fields(values).0)); }),
                );
            }
            if method.tells_change {
                after.extend(code!(let result = r.tuple((result, r.constant(changes)));));
            }
            after.extend(
                lent.iter().map(
                    |(at, name)| code!(r.assign(#name, r.field(values, r.fields(values).#at));),
                ),
            );
        }
        self.form_of(
            callee,
            generics,
            [code!((#(#values,)*)), code!(#(#views,)* #(#closures,)*), after],
        )
    }

    /// `after` takes back what a method was lent.
    fn form_of(
        &mut self,
        callee: &Callee,
        generics: &[syn::GenericArgument],
        [values, functions, after]: [TokenStream; 3],
    ) -> TokenStream {
        let method = match callee {
            Callee::Method(method) => method,
            Callee::Helper(helper) => {
                let helper = names::helper(*helper);
                return code!(at self.span => #helper::__record::<#(#generics),*>(r, #values, #functions));
            }
        };
        let (span, takes_more) = (self.span, !functions.is_empty() || !generics.is_empty());
        let call = dispatch::Call {
            method,
            span,
            machine: code!(r),
            values: code!(r.tuple(#values)),
            takes_more,
            shared: None,
        };
        let (look_up, site) = (call.look_up(), self.site(""));
        code!(at span => ({
            #look_up
            let result = forms.__record::<#(#generics),*>(r, &mut values, #site, #functions);
            #after
            result
        }))
    }
}

//! Calls of closures and helpers.

use std::mem;

use quote::ToTokens;
use syn::spanned::Spanned;

use super::control::Role;
use super::late::Change;
use super::standard::standard_name;
use super::value::{Closure, Val};
use super::view::View;
use super::{Parsed, Parser, Stop};
use crate::ir::{
    Action, Argument, Callee, Expr, Kind, Lambda, MemoryId, Named, Place, Point, Safety, Step, Var,
    Write,
};
use crate::source::{text, ungrouped};

/// Far deeper than real code nests. Only a closure that is passed to itself gets here.
const MAX_INLINING: usize = 32;

impl Parser<'_> {
    /// `expected` is the type that a `let` gives to the result.
    pub(super) fn call(
        &mut self,
        call: &syn::ExprCall,
        expected: Option<&syn::Type>,
    ) -> Parsed<Val> {
        let sources: Vec<_> = call.args.iter().collect();
        if let syn::Expr::Path(path) = ungrouped(&call.func)
            && path.path.get_ident().is_none_or(|name| self.scope.find(name).is_none())
            && let Some(last) = path.path.segments.last().map(|segment| &segment.ident)
        {
            if last == "par" || last == "par_unchecked" {
                self.b.span = last.span();
                self.note_built_in(Named::Loop(path.path.clone()));
                if last == "par_unchecked" {
                    self.require_unsafe(last)?;
                }
                return match sources[..] {
                    [extents] => self.par(extents, last == "par"),
                    _ => self.error(
                        call,
                        "`par` takes one argument: `par(n)`, `par(a..b)` or `par([m, n])`",
                    ),
                };
            }
            if let Some(parsed) = self.tile_function(&path.path, call) {
                return parsed;
            }
            if let ([operand], "u128::from") = (&sources[..], text(path).replace(' ', "").as_str())
            {
                return self.as_u128(operand);
            }
            if standard_name(&path.path).is_some() {
                let arguments = self.eval_arguments(&call.args)?;
                return self.standard_function(&path.path, arguments, (&sources, expected));
            }
        }
        let function = self.eval_function(&call.func)?;
        let arguments = self.eval_arguments(&call.args)?;
        self.apply_to(&function, arguments, (&sources, true), call)
    }

    /// Here a capital starts the name of a struct or a variant, and not of a constant.
    pub(super) fn eval_function(&mut self, function: &syn::Expr) -> Parsed<Val> {
        match ungrouped(function) {
            syn::Expr::Path(path)
                if path.path.get_ident().is_none_or(|name| self.scope.find(name).is_none()) =>
            {
                Ok(Val::Function(Box::new(path.clone())))
            }
            other => self.eval(other),
        }
    }

    /// For a function that may run any number of times, and so writes nothing that it captures.
    pub(super) fn apply(
        &mut self,
        function: &Val,
        arguments: Vec<Val>,
        at: &impl ToTokens,
    ) -> Parsed<Val> {
        self.apply_to(function, arguments, (&[], false), at)
    }

    /// For one that runs when Rust would run it.
    pub(super) fn apply_in_order(
        &mut self,
        function: &Val,
        arguments: Vec<Val>,
        at: &impl ToTokens,
    ) -> Parsed<Val> {
        self.apply_to(function, arguments, (&[], true), at)
    }

    /// `sources` has the arguments as they were written, if they were.
    fn apply_to(
        &mut self,
        function: &Val,
        arguments: Vec<Val>,
        (sources, is_in_order): (&[&syn::Expr], bool),
        at: &impl ToTokens,
    ) -> Parsed<Val> {
        match function {
            Val::Closure(closure) => self.inline(closure, arguments, is_in_order),
            Val::Function(path) => self.call_path(path, arguments, sources),
            Val::Callback(closure, _) => {
                let operands =
                    arguments.into_iter().map(|it| self.data(it, at)).collect::<Parsed<_>>()?;
                let value = Expr::Invoke { closure: closure.clone(), operands, adds: false };
                Ok(Val::Data(self.b.define(Kind::Unknown, value)))
            }
            Val::Poison => Err(Stop::Reported),
            _ => self.error(at, "a closure or a `#[kernel(inline)]` helper is needed here"),
        }
    }

    fn inline(&mut self, closure: &Closure, arguments: Vec<Val>, is_in_order: bool) -> Parsed<Val> {
        let source = &closure.source;
        if source.inputs.len() != arguments.len() {
            let (takes, gets) = (source.inputs.len(), arguments.len());
            let fix = if gets == 1 {
                "; a point with several axes is one array, as in `|[i, j]|`"
            } else {
                ""
            };
            let message =
                format!("this closure takes {takes} argument(s), and is given {gets}{fix}");
            let (open, inputs, close) = (source.or1_token, &source.inputs, source.or2_token);
            return self.error(quote::quote!(#open #inputs #close), message);
        }
        if self.inlining == MAX_INLINING {
            return self.error(source, "a kernel cannot recurse; write a loop");
        }
        for (&witness, argument) in closure.witnesses.iter().zip(&arguments) {
            if let Val::Data(var) = *argument {
                self.b.push(Action::SameType { witness, var });
            }
        }
        let mut lent = if is_in_order { self.lent.clone() } else { Vec::new() };
        for argument in &arguments {
            if let Val::Reference(location) = argument {
                self.require_assignable(location)?;
                lent.extend(location.variable());
            }
        }
        let lent = mem::replace(&mut self.lent, lent);
        let captured = self.captured_below;
        if !is_in_order {
            self.captured_below = Some((self.b.variables.next(), MemoryId(self.memories.len())));
        }
        let (scope, access) =
            (mem::replace(&mut self.scope, closure.scope.clone()), self.b.source.take());
        self.inlining += 1;
        let value = self.frame(Role::Function, None, |p| {
            source
                .inputs
                .iter()
                .zip(arguments)
                .try_for_each(|(pattern, it)| p.bind_pattern(pattern, it))?;
            p.eval(&source.body)
        });
        self.inlining -= 1;
        (self.captured_below, self.lent, self.scope, self.b.source) =
            (captured, lent, scope, access);
        let value = match value {
            // Its caller may need a value even so, as a reduction does.
            Err(Stop::Diverged) => Val::Data(self.b.define(Kind::Unknown, Expr::Blank)),
            other => other?,
        };
        match &source.output {
            syn::ReturnType::Type(_, ty) => self.ascribe(value, ty),
            syn::ReturnType::Default => Ok(value),
        }
    }

    pub(super) fn call_with(
        &mut self,
        (callee, generics): (Callee, Vec<syn::GenericArgument>),
        values: Vec<Val>,
        sources: &[&syn::Expr],
        name: &impl ToTokens,
    ) -> Parsed<Val> {
        let (mut arguments, mut lent, mut lent_whole) = (Vec::new(), Vec::new(), None);
        let values = values.into_iter().enumerate().flat_map(|(position, value)| match value {
            Val::Group(group) => {
                group.fields.iter().map(|(_, it)| (position, it.clone())).collect()
            }
            other => vec![(position, other)],
        });
        for (position, value) in values {
            let source = sources
                .get(position)
                .map_or_else(|| name.to_token_stream(), ToTokens::to_token_stream);
            let argument = match value {
                Val::View(view) => {
                    let live =
                        view.tile.as_ref().map_or_else(|| [self.b.index(0); 2], |it| it.live);
                    arguments.push(Argument::Value(self.point_as_array(&Point::Axes(live.into()))));
                    self.sourced(&source, |p| p.pass_view(&view, &source))?
                }
                Val::Function(named) if self.arity_of(&named).is_none() => {
                    let (callee, generics) = self.callee(&named)?;
                    Argument::Named(callee, generics)
                }
                Val::Function(_) | Val::Closure(_) | Val::Callback(..) => {
                    Argument::Closure(self.pass_function(&value, &source)?)
                }
                Val::Reference(location) => {
                    self.require_assignable(&location)?;
                    if let Some(place) = location
                        .place()
                        .filter(|it| it.path.is_empty() && callee.helper().is_some())
                    {
                        lent_whole = Some(source);
                        self.changes.push(Change::Local(place.var));
                        Argument::Mutable(place.var)
                    } else {
                        // The callee works on a copy, so the race proof sees just this part.
                        let initial = self.load(&location)?;
                        let copy = self.b.mutable(initial);
                        lent.push((location, copy));
                        Argument::Mutable(copy)
                    }
                }
                other => Argument::Value(self.data(other, &source)?),
            };
            arguments.push(argument);
        }
        self.b.span = name.span();
        let outer = mem::replace(&mut self.b.source, lent_whole);
        let plain: Option<Vec<_>> = arguments
            .iter()
            .map(|it| if let Argument::Value(var) = it { Some(*var) } else { None })
            .collect();
        let is_method = callee.helper().is_none();
        let (lends_receiver, tells_change) = match &callee {
            Callee::Method(method) => (method.lends_receiver, method.tells_change),
            Callee::Helper(_) => (false, false),
        };
        let mut result = self.b.define(Kind::Unknown, Expr::Call { callee, generics, arguments });
        plain.filter(|_| is_method).inspect(|operands| self.inherit_fixedness(result, operands));
        self.b.source = outer;
        // A receiver that was only copied may be among the other arguments, whose writes then count.
        if let Some((location, copy)) = lent.pop_if(|_| lends_receiver) {
            let value = self.b.read(copy);
            if tells_change {
                let [own, changes] =
                    [0, 1].map(|at| self.b.read(Place::from(result).then(Step::Field(at.into()))));
                result = own;
                self.only_if(changes, |p| p.store(&location, value))?;
            } else {
                self.store(&location, value)?;
            }
        }
        for (location, copy) in lent {
            let value = self.b.read(copy);
            self.store(&location, value)?;
        }
        Ok(Val::Data(result))
    }

    /// Only a function with `grad` knows `detach` for more than a helper.
    pub(super) fn detach(&mut self, path: &syn::Path, value: Val) -> Parsed<Val> {
        let (runtime, value) = (crate::source::runtime(), self.data(value, path)?);
        let own = syn::parse_quote!(#runtime::detach::<::core::primitive::f32>);
        self.note_built_in(Named::Standard(path.clone(), own));
        let (value, lengths) = (self.read_place(value.into()), self.lengths_of(&value.into()));
        let copy = self.b.read(value);
        self.b.variables[copy].is_detached = true;
        self.lengths.insert(copy, lengths);
        Ok(Val::Data(copy))
    }

    /// Calls one of the run time's own helpers.
    pub(super) fn call_built_in(&mut self, name: &str, operands: &[Var]) -> Var {
        let name = syn::Ident::new(name, self.b.span);
        let callee = Callee::Helper(self.position_of(syn::parse_quote!(__rt::#name)));
        let arguments = operands.iter().map(|var| Argument::Value(*var)).collect();
        self.b.define(Kind::Unknown, Expr::Call { callee, generics: Vec::new(), arguments })
    }

    pub(super) fn position_of(&mut self, helper: syn::Path) -> usize {
        self.helpers.iter().position(|known| *known == helper).unwrap_or_else(|| {
            self.helpers.push(helper);
            self.helpers.len() - 1
        })
    }

    fn pass_function(&mut self, function: &Val, at: &impl ToTokens) -> Parsed<Lambda> {
        let arity = match function {
            Val::Closure(closure) => closure.source.inputs.len(),
            Val::Callback(_, arity) => *arity,
            Val::Function(path) => self.arity_of(path).unwrap_or(1),
            _ => unreachable!("only functions are passed here"),
        };
        self.lambda(arity, |p, parameters| {
            let value =
                p.apply(function, parameters.iter().map(|it| Val::Data(*it)).collect(), at)?;
            p.data(value, at)
        })
    }

    fn pass_view(&mut self, view: &View, at: &impl ToTokens) -> Parsed<Argument> {
        if view.is_filtered() {
            return self.error(
                at,
                "a filtered tensor has no element at some points; reduce it, as with `.sum()`",
            );
        }
        if view.space.as_ref().is_some_and(|space| !self.counts_from_zero(space)) {
            return self.error(at, "a helper indexes a view from zero, so this `par` must start there and have no step");
        }
        let extents = self.point_as_array(&view.extents);
        let read = self.lambda(1, |p, parameters| {
            let index = p.passed_index(view, parameters[0]);
            let element = p.load_element(view, &index)?;
            p.data(element, at)
        })?;
        let mut write = None;
        if view.writable {
            self.require_writable(view, at)?;
            write = Some(self.lambda(3, |p, parameters| {
                let index = p.passed_index(view, parameters[0]);
                Ok(p.store_element(
                    view,
                    &index,
                    (parameters[1], Some(parameters[2])),
                    Write::Forwarded,
                )
                .unwrap_or(parameters[1]))
            })?);
        }
        let rank = matches!(view.extents, Point::Axes(_)).then(|| view.extents.vars().len());
        let tile = view.tile.as_ref().map(|tile| tile.sizes.clone());
        Ok(Argument::View { extents, rank, tile, read, write })
    }

    /// The index with which a helper calls back, which it has checked.
    fn passed_index(&mut self, view: &View, array: Var) -> Point {
        let index = match &view.extents {
            Point::Axes(axes) => self.axes_of(array, axes.len()),
            Point::Whole(extents) => {
                let lengths = self.lengths_of(&(*extents).into());
                self.lengths.insert(array, lengths);
                Point::Whole(array)
            }
        };
        self.check_index(view, &index, Safety::Proved);
        index
    }
}

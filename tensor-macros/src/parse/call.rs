//! Calls of closures and helpers.

use std::mem;

use quote::ToTokens;
use syn::spanned::Spanned;

use super::control::Role;
use super::late::Change;
use super::value::{Closure, Val};
use super::view::View;
use super::{Parsed, Parser, Stop};
use crate::ir::{
    Action, Argument, Expr, Kind, Lambda, MemoryId, Named, Op, Point, Safety, Var, Write,
};
use crate::source::{is_constant_name, ungrouped};

/// Far deeper than real code nests. Only a closure that is passed to itself gets here.
const MAX_INLINING: usize = 32;

impl Parser<'_> {
    pub(super) fn call(&mut self, call: &syn::ExprCall) -> Parsed<Val> {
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
                return match call.args.iter().collect::<Vec<_>>()[..] {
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
            if ["Some", "Ok", "Err"].iter().any(|it| last == it) {
                return self.error(path, super::expression::NO_ENUMS);
            }
            if is_constant_name(last) {
                let fields = self.eval_all(&call.args)?.into_iter().enumerate();
                let fields = fields.map(|(position, var)| (position.into(), var)).collect();
                let value = Expr::Struct { path: path.path.clone(), fields };
                return Ok(Val::Data(self.b.define(Kind::Unknown, value)));
            }
        }
        let function = self.eval(&call.func)?;
        let sources: Vec<_> = call.args.iter().collect();
        let arguments = self.eval_arguments(&call.args)?;
        self.apply_to(&function, arguments, &sources, call)
    }

    pub(super) fn apply(
        &mut self,
        function: &Val,
        arguments: Vec<Val>,
        at: &impl ToTokens,
    ) -> Parsed<Val> {
        self.apply_to(function, arguments, &[], at)
    }

    /// `sources` has the arguments as they were written, if they were.
    fn apply_to(
        &mut self,
        function: &Val,
        arguments: Vec<Val>,
        sources: &[&syn::Expr],
        at: &impl ToTokens,
    ) -> Parsed<Val> {
        match function {
            Val::Closure(closure) => self.inline(closure, arguments),
            Val::Function(path) if names_another_trait(path) => self.error(
                path,
                "a kernel cannot call a trait's function; it calls free functions that are marked `#[kernel(inline)]`",
            ),
            Val::Function(path) => match self.number_type(path) {
                Some(ty) => self.number_function(path, ty, arguments),
                None => self.call_helper(path, arguments, sources),
            },
            Val::Callback(closure, _) => {
                let operands =
                    arguments.into_iter().map(|it| self.data(it, at)).collect::<Parsed<_>>()?;
                let value = Expr::Invoke { closure: closure.clone(), operands };
                Ok(Val::Data(self.b.define(Kind::Unknown, value)))
            }
            Val::Poison => Err(Stop::Reported),
            _ => self.error(at, "a closure or a `#[kernel(inline)]` helper is needed here"),
        }
    }

    fn inline(&mut self, closure: &Closure, arguments: Vec<Val>) -> Parsed<Val> {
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
        let mut lent = Vec::new();
        for argument in &arguments {
            if let Val::Reference(location) = argument {
                self.require_assignable(location)?;
                lent.extend(location.place().map(|place| place.var));
            }
        }
        let lent = mem::replace(&mut self.lent, lent);
        let captured =
            self.captured_below.replace((self.b.variables.next(), MemoryId(self.memories.len())));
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

    /// The helper's position in the function's list, and the generics that the path gives it.
    fn helper(&mut self, path: &syn::ExprPath) -> Parsed<(usize, Vec<syn::GenericArgument>)> {
        let mut bare = path.path.clone();
        let last = bare.segments.last_mut().map(|segment| mem::take(&mut segment.arguments));
        if bare.segments.iter().any(|it| !it.arguments.is_none() || is_constant_name(&it.ident)) {
            let message = "a kernel cannot call a type's function; it calls free functions that are marked `#[kernel(inline)]`";
            return self.error(path, message);
        }
        if bare.is_ident(self.own_name) {
            return self.error(path, "a kernel cannot recurse; write a loop");
        }
        let generics = match last {
            Some(syn::PathArguments::AngleBracketed(list)) => list.args.into_iter().collect(),
            _ => Vec::new(),
        };
        Ok((self.position_of(bare), generics))
    }

    fn call_helper(
        &mut self,
        path: &syn::ExprPath,
        values: Vec<Val>,
        sources: &[&syn::Expr],
    ) -> Parsed<Val> {
        let (helper, generics) = self.helper(path)?;
        let (mut arguments, mut lent, mut lent_whole) = (Vec::new(), Vec::new(), None);
        for (position, value) in values.into_iter().enumerate() {
            let source = sources
                .get(position)
                .map_or_else(|| path.to_token_stream(), ToTokens::to_token_stream);
            let argument = match value {
                Val::View(view) => {
                    let live =
                        view.tile.as_ref().map_or_else(|| [self.b.index(0); 2], |it| it.live);
                    arguments.push(Argument::Value(self.point_as_array(&Point::Axes(live.into()))));
                    self.sourced(&source, |p| p.pass_view(&view, &source))?
                }
                Val::Function(named) if self.number_type(&named).is_none() => {
                    let (helper, generics) = self.helper(&named)?;
                    Argument::Helper(helper, generics)
                }
                Val::Function(_) | Val::Closure(_) | Val::Callback(..) => {
                    Argument::Closure(self.pass_function(&value, &source)?)
                }
                Val::Reference(location) => {
                    self.require_assignable(&location)?;
                    if let Some(place) = location.place().filter(|place| place.path.is_empty()) {
                        lent_whole = Some(source);
                        self.changes.push(Change::Local(place.var));
                        Argument::Mutable(place.var)
                    } else {
                        // The helper works on a copy, so the race proof sees just this part.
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
        self.b.span = path.span();
        let outer = mem::replace(&mut self.b.source, lent_whole);
        let result = self.b.define(Kind::Unknown, Expr::Call { helper, generics, arguments });
        self.b.source = outer;
        for (location, copy) in lent {
            let value = self.b.read(copy);
            self.store(&location, value)?;
        }
        Ok(Val::Data(result))
    }

    /// Calls one of the run time's own helpers.
    pub(super) fn call_built_in(&mut self, name: &str, operands: &[Var]) -> Var {
        let name = syn::Ident::new(name, self.b.span);
        let helper = self.position_of(syn::parse_quote!(__rt::#name));
        let arguments = operands.iter().map(|var| Argument::Value(*var)).collect();
        self.b.define(Kind::Unknown, Expr::Call { helper, generics: Vec::new(), arguments })
    }

    fn position_of(&mut self, helper: syn::Path) -> usize {
        self.helpers.iter().position(|known| *known == helper).unwrap_or_else(|| {
            self.helpers.push(helper);
            self.helpers.len() - 1
        })
    }

    fn pass_function(&mut self, function: &Val, at: &impl ToTokens) -> Parsed<Lambda> {
        let arity = match function {
            Val::Closure(closure) => closure.source.inputs.len(),
            Val::Callback(_, arity) => *arity,
            Val::Function(path) => {
                let name =
                    path.path.segments.last().map(|it| it.ident.to_string()).unwrap_or_default();
                Op::method(&name).and_then(Op::arity).unwrap_or(1)
            }
            _ => unreachable!("only functions are passed here"),
        };
        self.lambda(arity, |p, parameters| {
            let value =
                p.apply(function, parameters.iter().map(|it| Val::Data(*it)).collect(), at)?;
            p.data(value, at)
        })
    }

    fn pass_view(&mut self, view: &View, at: &impl ToTokens) -> Parsed<Argument> {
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
            write = Some(self.lambda(2, |p, parameters| {
                let index = p.passed_index(view, parameters[0]);
                Ok(p.store_element(view, &index, parameters[1], Write::Forwarded)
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

/// Whether it is `<T as Trait>::f` for a trait that has none of the number functions.
fn names_another_trait(path: &syn::ExprPath) -> bool {
    const OWN: [&str; 7] = ["Element", "Number", "Float", "Integer", "Ord", "From", "Into"];
    let position = path.qself.as_ref().and_then(|qself| qself.position.checked_sub(1));
    position.is_some_and(|last| OWN.iter().all(|name| path.path.segments[last].ident != name))
}

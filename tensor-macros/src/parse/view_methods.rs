//! The methods of views: their shapes, and reading and writing them.

use std::rc::Rc;

use syn::Expr as Source;

use super::chain::Chain;
use super::location::Location;
use super::value::Val;
use super::view::View;
use super::{Parsed, Parser};
use crate::ir::{Action, Expr, Kind, Op, Place, Point, Safety, Step, Var, Write};
use crate::source::ungrouped;

impl Parser<'_> {
    pub(super) fn view_method(
        &mut self,
        view: &Rc<View>,
        call: &syn::ExprMethodCall,
    ) -> Parsed<Val> {
        if let Some(parsed) = self.tile_method(view, call) {
            return parsed;
        }
        if let Some(space) = &view.space
            && let Some(parsed) = self.parallel_method(view, space, call)
        {
            return parsed;
        }
        let arguments: Vec<_> = call.args.iter().collect();
        let name = call.method.to_string();
        if name.ends_with("_unchecked") {
            self.require_unsafe(&call.method)?;
        }
        let value = match (name.as_str(), &arguments[..]) {
            ("shape", []) if view.space.as_ref().is_some_and(|space| space.is_scalar) => {
                self.array(view.extents.vars().to_vec())
            }
            ("shape", []) => self.point_as_array(&view.extents),
            ("dim", [axis]) => {
                let (shape, axis) = (self.point_as_array(&view.extents), self.eval_index(axis)?);
                let extent = self.checked_element(
                    Location::local(shape, call),
                    axis,
                    format!("{}.shape()", view.name),
                )?;
                let extent = self.load(&extent)?;
                self.as_index(extent)
            }
            ("len", []) => self.product(&view.extents),
            ("is_empty", []) => {
                let operands = [self.product(&view.extents), self.b.index(0)];
                self.b.op(Op::Eq, &operands)
            }
            ("read" | "read_unchecked", [at]) if !view.is_filtered() => {
                let index = self.eval_point(at, view)?;
                let safety = if name == "read" { Safety::Unknown } else { Safety::Promised };
                return self.sourced(call, |p| {
                    p.check_index(view, &index, safety);
                    p.load_element(view, &index)
                });
            }
            _ if view.space.is_some() => {
                let message = format!(
                    "a computed tensor has no `{name}` with these arguments; it has `map(f)`, `filter(f)`, \
                     `any(f)`, `all(f)`, `sum()`, `max()`, `min()`, `argmax()`, `argmin()`, `reduce(identity, op)` \
                     and `reduce_ordered`; once filtered also `count()`, and until then `read(p)`, `collect()` and `scan`"
                );
                return self.error(&call.method, message);
            }
            _ => return self.sourced(call, |p| p.access_method(view, call, &arguments)),
        };
        Ok(Val::Data(value))
    }

    fn access_method(
        &mut self,
        view: &Rc<View>,
        call: &syn::ExprMethodCall,
        arguments: &[&Source],
    ) -> Parsed<Val> {
        let name = call.method.to_string();
        let how = match name.as_str() {
            "write" | "write_unchecked" => Some(Write::Plain),
            "atomic_add" => Some(Write::Add),
            "atomic_min" => Some(Write::Min),
            "atomic_max" => Some(Write::Max),
            "atomic_or" => Some(Write::Or),
            "atomic_and" => Some(Write::And),
            "fetch_add" => Some(Write::FetchAdd),
            "fetch_or" => Some(Write::FetchOr),
            "fetch_and" => Some(Write::FetchAnd),
            "compare_exchange" => Some(Write::Exchange),
            "scatter" => Some(Write::Scatter),
            _ => None,
        };
        if how.is_some()
            || matches!(name.as_str(), "write_checked" | "store" | "fill" | "copy_from")
        {
            self.require_writable(view, call)?;
        }
        match (name.as_str(), arguments, how) {
            (_, [at, expected @ .., value], Some(how))
                if expected.len() == usize::from(how == Write::Exchange) =>
            {
                let (index, expected) =
                    (self.eval_point(at, view)?, self.eval_all(expected.iter().copied())?.pop());
                let value = (self.eval_data(value)?, expected);
                self.b.span = call.method.span();
                let safety =
                    if name == "write_unchecked" { Safety::Promised } else { Safety::Unknown };
                self.check_index(view, &index, safety);
                Ok(self.store_element(view, &index, value, how).map_or(Val::UNIT, Val::Data))
            }
            ("is_in_bounds", [at], _) => Ok(Val::Data(self.contains(view, at)?.1)),
            ("read_masked", [at, _], _) | ("read_checked", [at], _) => {
                let (index, inside) = self.contains(view, at)?;
                let fallback = match arguments.get(1) {
                    Some(fallback) => self.eval_data(fallback)?,
                    None => self.b.define(Kind::Unknown, Expr::Blank),
                };
                // With no `else`, a masked load needs no second mask.
                let result = self.b.mutable(fallback);
                self.b.variables[result].kind = Kind::Unknown;
                let (then, loaded) = self.inner(|p| {
                    let element = p.load_element(view, &index)?;
                    p.data(element, call).map(|element| p.b.assign(result, element))
                });
                self.b.push(Action::If { condition: inside, then, otherwise: Vec::new() });
                loaded.map(|()| Val::Data(self.read_place(result.into())))
            }
            ("write_checked", [at, value], _) => {
                let ((index, inside), value) = (self.contains(view, at)?, self.eval_data(value)?);
                let write = |p: &mut Self| {
                    p.store_element(view, &index, (value, None), Write::Plain);
                    Ok(Val::UNIT)
                };
                self.either(inside, call, write, |_| Ok(Val::UNIT))
            }
            ("read_wrapped", [at], _) => {
                let signed = self.eval_coordinates(at, view)?;
                let index = self.map_axes(&signed, &view.extents, Self::wrapped);
                self.check_index(view, &index, Safety::Unknown);
                self.load_element(view, &index)
            }
            ("fill" | "copy_from", [source], _) => self.fill(view, source, call),
            ("iter" | "iter_mut" | "into_iter", [], _) => {
                let is_mutable = view.writable && name != "iter";
                self.elements_of(Val::View(view.clone()), is_mutable, &call.receiver)
                    .map(|it| Val::Chain(Chain::Indexed(it)))
            }
            ("get", [at], _) => {
                let (index, inside) = self.contains(view, at)?;
                Ok(Val::Optional(
                    inside,
                    Box::new(self.map_if(inside, call, |p| p.load_element(view, &index))?),
                ))
            }
            ("slice", [selection], _) => self.select(view, selection, call),
            ("last_axes" | "last_axes_mut", [at], _) => self.last_axes(view, at, call),
            ("load", [at], _) => self.load_run(view, at, call),
            ("store", [at, values], _) => {
                let (first, values) = (self.eval_point(at, view)?, self.eval_data(values)?);
                if let Some(len) = call.turbofish.as_ref().and_then(|it| it.args.first()) {
                    self.b.push(Action::Ascribe { var: values, ty: syn::parse_quote!([_; #len]) });
                }
                let width = self.width(call).unwrap_or_else(|| self.length(&values.into()));
                self.along_run(view, &first, width, call, |p, index, position| {
                    let value = p.b.read(Place::from(values).then(Step::Index(position)));
                    p.store_element(view, index, (value, None), Write::Plain);
                    Ok(())
                })?;
                Ok(Val::UNIT)
            }
            ("through" | "through_mut", [layout], _) => self.through(view, layout, call),
            ("view", [], _) => Ok(Val::View(Rc::new(view.read_only()))),
            ("reborrow" | "view_mut" | "clone" | "without_shape", [], _) => {
                Ok(Val::View(view.clone()))
            }
            _ => self.derived_view(view, call, arguments),
        }
    }

    /// `fill` or `copy_from`, as a `par`.
    fn fill(&mut self, view: &View, source: &Source, call: &syn::ExprMethodCall) -> Parsed<Val> {
        let from = match self.eval(source)? {
            Val::View(from) if call.method == "copy_from" => {
                let [own, other] = [&view.extents, &from.extents].map(|it| self.point_as_array(it));
                self.require_same_shape(
                    [own, other],
                    format!("`{}` and `{}` differ in shape", view.name, from.name),
                );
                Val::View(from)
            }
            other => Val::Data(self.data(other, source)?),
        };
        let (domain, body, ()) = self.over_indices(view, |p, index| {
            let value = if let Val::View(from) = &from {
                p.load_element(from, index)?
            } else {
                from.clone()
            };
            let value = p.data(value, source)?;
            p.store_element(view, index, (value, None), Write::Plain);
            Ok(())
        })?;
        self.b.push(Action::Par { domain, body, proved: true });
        Ok(Val::Done(Box::new(Val::UNIT)))
    }

    /// Signed coordinates as `usize`, and whether they are inside.
    fn contains(&mut self, view: &View, at: &Source) -> Parsed<(Point, Var)> {
        let signed = self.eval_coordinates(at, view)?;
        if let Point::Axes(axes) = &signed
            && matches!(ungrouped(at), Source::Array(_))
        {
            // The coordinates share one type, which only the array shows.
            self.array(axes.clone());
        }
        let index = self.map_axes(&signed, &view.extents, |p, it, _| p.b.op(Op::Signed, &[it]));
        let test = Expr::Contains {
            index: index.clone(),
            extents: view.extents.clone(),
            safety: Safety::Unknown,
        };
        Ok((index, self.b.define(Kind::Unknown, test)))
    }

    fn wrapped(&mut self, coordinate: Var, extent: Var) -> Var {
        self.b.variables[coordinate].kind = Kind::Isize;
        let negative = self.b.op(Op::IsNegative, &[coordinate]);
        let [times, unsigned] =
            [negative, coordinate].map(|it| self.convert(Op::Cast, syn::parse_quote!(usize), it));
        let shift = self.b.op(Op::WrappingMul, &[times, extent]);
        self.b.op(Op::WrappingAdd, &[unsigned, shift])
    }

    fn width(&mut self, call: &syn::ExprMethodCall) -> Option<Var> {
        let width = call.turbofish.as_ref()?.args.first()?;
        Some(self.size(width))
    }

    fn load_run(&mut self, view: &View, at: &Source, call: &syn::ExprMethodCall) -> Parsed<Val> {
        let first = self.eval_point(at, view)?;
        let (Some(width), Some(len)) =
            (self.width(call), call.turbofish.as_ref().and_then(|it| it.args.first()))
        else {
            return self.error(&call.method, "say how many elements to load, as in `load::<4>(p)`");
        };
        let run = self.blank_array(len);
        self.along_run(view, &first, width, call, |p, index, position| {
            let element = p.load_element(view, index)?;
            let element = p.data(element, call)?;
            p.b.assign(Place::from(run).then(Step::Index(position)), element);
            Ok(())
        })?;
        Ok(Val::Data(self.read_place(run.into())))
    }

    /// Visits `width` elements along the last axis, from `first`.
    fn along_run(
        &mut self,
        view: &View,
        first: &Point,
        width: Var,
        call: &syn::ExprMethodCall,
        visit: impl FnOnce(&mut Self, &Point, Var) -> Parsed<()>,
    ) -> Parsed<()> {
        let Some((&last, leading)) = self.written_axes(first, call)?.split_last() else {
            return self.error(&call.method, "a view of rank 0 has no axis to run along");
        };
        let axis = self.b.axis_below(width);
        let (body, visited) = self.inner(|p| {
            let index = Point::Axes([leading, &[p.b.op(Op::Add, &[last, axis.counter])]].concat());
            p.check_index(view, &index, Safety::Unknown);
            visit(p, &index, axis.counter)
        });
        self.b.push(Action::For { axis, body });
        visited
    }

    pub(super) fn written_axes<'p>(
        &mut self,
        point: &'p Point,
        call: &syn::ExprMethodCall,
    ) -> Parsed<&'p [Var]> {
        match point {
            Point::Axes(axes) => Ok(axes),
            Point::Whole(_) => {
                let name = &call.method;
                self.error(
                    name,
                    format!("in a kernel, `{name}` needs a view whose rank is a number"),
                )
            }
        }
    }
}

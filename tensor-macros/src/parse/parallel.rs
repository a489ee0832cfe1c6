//! `par`, its loops, and the computed tensors over its points.

use std::rc::Rc;

use quote::ToTokens;
use syn::Expr as Source;

use super::chain::Chain;
use super::method::type_argument;
use super::reduction::Prefixes;
use super::value::{Len, Val};
use super::view::{Backing, View};
use super::{Parsed, Parser, Stop};
use crate::ir::{
    Action, Axis, BuiltIn, Domain, Kind, Memory, MemoryId, Op, Origin, Point, Problem, Safety, Var,
};
use crate::signature::MAX_RANK;
use crate::source::ungrouped;

/// The points of a `par`. The view that holds it has their counts as its extents.
#[derive(Clone)]
pub struct Space {
    /// Empty if the rank is generic.
    ranges: Vec<Range>,
    /// Whether a point is a bare `usize`, as in `par(n)`.
    pub is_scalar: bool,
    proved: bool,
}

#[derive(Clone, Copy)]
struct Range {
    start: Var,
    end: Var,
    step: Option<Var>,
}

impl Parser<'_> {
    pub(super) fn par(&mut self, extents: &Source, proved: bool) -> Parsed<Val> {
        let values = match ungrouped(extents) {
            Source::Array(axes) => {
                axes.elems.iter().map(|it| self.eval(it)).collect::<Parsed<_>>()?
            }
            _ => match self.eval(extents)? {
                Val::Data(var) => match self.lengths_of(&var.into()).first() {
                    Some(Len::Literal(rank)) if *rank > MAX_RANK => {
                        return self.error(extents, format!("a `par` has at most {MAX_RANK} axes"));
                    }
                    Some(Len::Literal(rank)) => {
                        self.elements(var, *rank).into_iter().map(Val::Data).collect()
                    }
                    Some(Len::Constant(_) | Len::Unknown) => {
                        let space = Space { ranges: Vec::new(), is_scalar: false, proved };
                        return Ok(Val::View(Rc::new(View::of_points(space, Point::Whole(var)))));
                    }
                    None => return self.space(vec![Val::Data(var)], true, proved, extents),
                },
                Val::Tuple(_) => {
                    return self
                        .error(extents, "`par` takes its axes as an array, as in `par([m, n])`");
                }
                other => return self.space(vec![other], true, proved, extents),
            },
        };
        self.space(values, false, proved, extents)
    }

    fn space(&mut self, axes: Vec<Val>, is_scalar: bool, proved: bool, at: &Source) -> Parsed<Val> {
        let ranges = axes.into_iter().map(|axis| {
            let (start, end) = match axis {
                Val::Chain(Chain::Indexed(items)) if let Some(range) = items.plain_range() && let Some(end) = range.end => {
                    let one = range.inclusive.then(|| self.b.index(1));
                    (range.start, one.map_or(end, |one| self.operate(Op::Add, &[end, one])))
                }
                Val::Chain(_) => {
                    return self.error(at, "`par` takes a plain range; step the `par` itself, as in `par(0..n).step_by(2)`");
                }
                other => (self.b.index(0), self.data(other, at)?),
            };
            Ok(Range { start: self.as_index(start), end: self.as_index(end), step: None })
        });
        let ranges = ranges.collect::<Parsed<_>>()?;
        Ok(self.points(Space { ranges, is_scalar, proved }))
    }

    fn points(&mut self, space: Space) -> Val {
        let counts = space.ranges.iter().map(|range| {
            let count = self.b.count(range.start, range.end);
            self.inherit_fixedness(count, &[range.start, range.end]);
            range.step.map_or(count, |step| self.stepped_count(count, step))
        });
        let extents = Point::Axes(counts.collect());
        Val::View(Rc::new(View::of_points(space, extents)))
    }

    /// The methods of `par(..)` and of computed tensors, other than those of every view.
    pub(super) fn parallel_method(
        &mut self,
        view: &Rc<View>,
        space: &Space,
        call: &syn::ExprMethodCall,
    ) -> Option<Parsed<Val>> {
        let arguments: Vec<_> = call.args.iter().collect();
        let is_bare = matches!(view.backing, Backing::Points);
        Some(match (call.method.to_string().as_str(), &arguments[..]) {
            ("clone", []) if matches!(view.backing, Backing::Collected(_)) => {
                self.collect(view, call)
            }
            ("clone", []) => Ok(Val::View(view.clone())),
            ("step_by", [steps]) if is_bare => self.step_by(view, space, steps),
            ("map", [_]) if !space.proved => self.error(
                &call.method,
                "a computed tensor writes nothing, so plain `par` serves here",
            ),
            (name @ ("map" | "filter"), [_]) => {
                self.mapped(view, name == "filter", call).map(Val::View)
            }
            ("any" | "all", [_]) => self.any_or_all(view, call),
            (name, _) if is_bare => {
                let message = format!(
                    "`par(..)` has `step_by`, `map`, `filter`, `any` and `all`, and no `{name}`; loop over it with `for`"
                );
                self.error(&call.method, message)
            }
            ("count", []) if view.is_filtered() => self.count_kept(view, call),
            ("argmax" | "argmin", []) => self.arg_best(view, call),
            ("sum", []) => self.built_in(view, BuiltIn::Sum, call).and_then(|total| {
                match type_argument(call) {
                    Some(ty) => self.ascribe(total, &ty),
                    None => Ok(total),
                }
            }),
            ("max", []) => self.built_in(view, BuiltIn::Max, call),
            ("min", []) => self.built_in(view, BuiltIn::Min, call),
            (name @ ("reduce" | "reduce_ordered"), [identity, op]) => (self.combiner(identity, op))
                .and_then(|combiner| self.reduce(view, combiner, name == "reduce_ordered", call)),
            _ if view.is_filtered() => return None,
            ("scan", [_, _]) if !space.is_scalar => self.error(
                &call.method,
                "`scan` runs along one axis, as in `par(n)`; nest it in a `par` over the others",
            ),
            ("scan", [identity, op]) => self.combiner(identity, op).map(|combiner| {
                let (source, since) = (call.to_token_stream(), self.changes.len());
                let (view, label) = (view.clone(), self.b.variables.label());
                Val::Prefixes(Rc::new(Prefixes { view, combiner, source, since, label }))
            }),
            ("collect", []) => self.collect(view, call),
            _ => return None,
        })
    }

    fn step_by(&mut self, view: &View, space: &Space, steps: &Source) -> Parsed<Val> {
        if matches!(view.extents, Point::Whole(_))
            || space.ranges.iter().any(|it| it.step.is_some())
        {
            return self.error(steps, "`step_by` goes once on a `par` whose axes are written out");
        }
        let steps = if space.is_scalar {
            vec![self.eval_index(steps)?]
        } else {
            self.eval_point(steps, view)?.vars().to_vec()
        };
        let ranges = space.ranges.iter().zip(steps).map(|(range, step)| Range {
            step: (self.b.variables[step].literal != Some(1)).then_some(step),
            ..*range
        });
        let ranges = ranges.collect();
        Ok(self.points(Space { ranges, ..*space }))
    }

    /// Parses a loop body over the points of `view`, given each as the user counts it.
    pub(super) fn over_points<T>(
        &mut self,
        view: &View,
        parse: impl FnOnce(&mut Self, &Point) -> Parsed<T>,
    ) -> Parsed<(Domain, crate::ir::Block, T)> {
        let ranges = view.space.as_ref().map_or(&[][..], |space| &space.ranges);
        if let Point::Whole(extents) = view.extents {
            let point = self.b.fresh(Kind::Unknown);
            let lengths = self.lengths_of(&extents.into());
            self.lengths.insert(point, lengths);
            self.whole_points.insert(point, extents);
            let (body, parsed) = self.inner(|p| parse(p, &Point::Whole(point)));
            return Ok((Domain::Whole { point, extents }, body, parsed?));
        }
        let axes: Vec<_> = (ranges.iter().zip(view.extents.vars()))
            .map(|(range, count)| match range.step {
                Some(_) => self.b.axis_below(*count),
                None => {
                    Axis { counter: self.b.fresh(Kind::Usize), start: range.start, end: range.end }
                }
            })
            .collect();
        let (body, parsed) = self.inner(|p| {
            let coordinates = ranges.iter().zip(&axes).map(|(range, axis)| {
                let Some(step) = range.step else { return axis.counter };
                let distance = p.b.exact(Op::Mul, &[axis.counter, step]);
                let coordinate = p.b.exact(Op::Add, &[range.start, distance]);
                p.b.push(Action::Assume { low: coordinate, gap: 1, high: range.end });
                coordinate
            });
            let point = Point::Axes(coordinates.collect());
            parse(p, &point)
        });
        Ok((Domain::Axes(axes), body, parsed?))
    }

    /// As `over_points`, for the indices of any view.
    pub(super) fn over_indices<T>(
        &mut self,
        view: &View,
        parse: impl FnOnce(&mut Self, &Point) -> Parsed<T>,
    ) -> Parsed<(Domain, crate::ir::Block, T)> {
        let ranges = view
            .extents
            .vars()
            .iter()
            .map(|&end| Range { start: self.b.index(0), end, step: None })
            .collect();
        self.over_points(
            &View::of_points(
                Space { ranges, is_scalar: false, proved: true },
                view.extents.clone(),
            ),
            parse,
        )
    }

    /// The point that has these positions among those of each axis.
    pub(super) fn point_at(&mut self, view: &View, positions: Point) -> Point {
        let ranges = view.space.iter().flat_map(|space| &space.ranges);
        let coordinates = ranges.zip(positions.vars()).map(|(range, &position)| {
            let distance =
                range.step.map_or(position, |step| self.b.exact(Op::Mul, &[position, step]));
            self.b.exact(Op::Add, &[range.start, distance])
        });
        Point::Axes(coordinates.collect())
    }

    pub(super) fn parallel_loop(
        &mut self,
        view: &Rc<View>,
        source: &syn::ExprForLoop,
        run: impl FnOnce(&mut Self, Val) -> Parsed<()>,
    ) -> Parsed<()> {
        let Some(space) = view.space.as_ref().filter(|_| matches!(view.backing, Backing::Points))
        else {
            let message =
                "a computed tensor cannot be looped over; loop over `par(..)`, and `read` it";
            return self.error(&source.expr, message);
        };
        // The pattern shows a rank that only rustc knew.
        if let (syn::Pat::Slice(names), Point::Whole(extents)) = (&*source.pat, &view.extents)
            && !names.elems.iter().any(|name| matches!(name, syn::Pat::Rest(_)))
        {
            let axes = self.axes_with_rank(*extents, names.elems.len());
            let axes = axes.vars().iter().map(|extent| Val::Data(*extent)).collect();
            if let Val::View(view) = self.space(axes, false, space.proved, &source.expr)? {
                return self.parallel_loop(&view, source, run);
            }
        }
        if let syn::Pat::Slice(names) = &*source.pat
            && !names.elems.iter().any(|name| matches!(name, syn::Pat::Rest(_)))
            && let Point::Axes(axes) = &view.extents
            && (space.is_scalar || axes.len() != names.elems.len())
        {
            let message = if space.is_scalar {
                "this `par` gives a bare index; list its axes, as in `par([m, n])`, to get an array"
                    .into()
            } else {
                format!(
                    "this `par` has {} axes, and the pattern names {}",
                    axes.len(),
                    names.elems.len()
                )
            };
            return self.error(names, message);
        }
        let (domain, body, ()) = self.over_points(view, |p, point| {
            let item = p.load_element(view, point)?;
            run(p, item)
        })?;
        self.b.push(Action::Par { domain, body, proved: space.proved });
        Ok(())
    }

    fn collect(&mut self, view: &Rc<View>, call: &syn::ExprMethodCall) -> Parsed<Val> {
        if !view.extents.vars().iter().all(|extent| self.is_fixed_at_launch(*extent)) {
            let message = "the size of a `collect` must follow from shapes and scalar parameters, so \
                           that it is known at the launch; without `collect`, elements are recomputed";
            return self.error(&call.method, message);
        }
        self.b.span = call.method.span();
        let len = self.product(&view.extents);
        let memory = MemoryId(self.memories.len());
        let name = syn::Ident::new("scratch", call.method.span());
        let (mut own, mut extents) = (Memory::local(name, Origin::Scratch, vec![len]), vec![len]);
        if self.hints.keeps_axes {
            own.extents = view.extents.clone();
            if let Point::Axes(axes) = &view.extents
                && !axes.is_empty()
            {
                extents = axes.clone();
            }
        }
        self.memories.push(own);
        self.b.push(Action::Scratch { memory, extents, element: None });
        let (domain, body, ()) = self.over_points(view, |p, point| {
            let element = p.load_element(view, point)?;
            let value = p.data(element, call)?;
            let index = p.collected_index(view, point);
            p.b.push(Action::store(memory, index, value));
            Ok::<_, Stop>(())
        })?;
        self.b.push(Action::Par { domain, body, proved: true });
        Ok(Val::View(Rc::new(View {
            backing: Backing::Collected(memory),
            writable: false,
            ..(**view).clone()
        })))
    }

    /// The position of each coordinate among the points of its axis.
    fn positions_in(&mut self, view: &View, index: &Point) -> Point {
        let (Some(space), Point::Axes(coordinates)) = (&view.space, index) else {
            return index.clone();
        };
        let positions = space.ranges.iter().zip(coordinates).map(|(range, &coordinate)| {
            let from_start = self.distance(range.start, coordinate);
            range.step.map_or(from_start, |step| self.b.exact(Op::Div, &[from_start, step]))
        });
        Point::Axes(positions.collect())
    }

    fn distance(&mut self, start: Var, coordinate: Var) -> Var {
        if self.b.is_zero(start) { coordinate } else { self.b.exact(Op::Sub, &[coordinate, start]) }
    }

    pub(super) fn collected_index(&mut self, view: &View, index: &Point) -> Point {
        if self.hints.keeps_axes {
            self.positions_in(view, index)
        } else {
            self.flat_index(view, index)
        }
    }

    pub(super) fn flat_index(&mut self, view: &View, index: &Point) -> Point {
        let positions = self.positions_in(view, index);
        Point::Axes(vec![self.row_major(&positions, &view.extents)])
    }

    /// Whether the points of a computed tensor are simply the indices below its extents.
    pub(super) fn counts_from_zero(&self, space: &Space) -> bool {
        space.ranges.iter().all(|range| range.step.is_none() && self.b.is_zero(range.start))
    }

    /// Faults unless `index` is one of the points of a space that does not count from zero.
    pub(super) fn check_point(&mut self, space: &Space, index: &Point, subject: &str) {
        let extents = Point::Axes(space.ranges.iter().map(|range| range.end).collect());
        let (subject, safety) = (subject.to_owned(), Safety::Unknown);
        self.b.push(Action::CheckIndex {
            index: index.clone(),
            extents,
            subject,
            derived: true,
            safety,
        });
        let message = "a computed tensor was read at a point that its `par` does not have";
        for (range, &coordinate) in space.ranges.iter().zip(index.vars()) {
            let started = self.b.op(Op::Ge, &[coordinate, range.start]);
            self.b.require(started, Problem::Assertion, message.into());
            if let Some(step) = range.step {
                let from_start = self.distance(range.start, coordinate);
                let (left_over, zero) =
                    (self.b.exact(Op::Rem, &[from_start, step]), self.b.index(0));
                let on_grid = self.b.op(Op::Eq, &[left_over, zero]);
                self.b.require(on_grid, Problem::Assertion, message.into());
            }
        }
    }
}

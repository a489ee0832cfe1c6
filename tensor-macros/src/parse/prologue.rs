//! Binds the parameters, and the extents that their contracts name.

use std::collections::VecDeque;
use std::rc::Rc;

use quote::ToTokens;

use super::location::Location;
use super::value::{Len, Val};
use super::view::View;
use super::{Parsed, Parser};
use crate::ir::{Action, Expr, Kind, Memory, MemoryId, Op, Origin, Point, Problem, Var, accesses};
use crate::signature::contract::{Comparison, Contract, Entry, Expected, Extents};
use crate::signature::{Parameter, Role, ViewType};
use crate::source::text;

/// The launcher refuses a longer axis, so small sums of indices provably cannot overflow.
const MAX_EXTENT: usize = 1 << 56;
#[cfg(test)]
const _: () = assert!(MAX_EXTENT == tensor_core::__private::MAX_EXTENT);

impl Parser<'_> {
    /// Gives the variables that hold the value parameters.
    pub(super) fn prologue(&mut self) -> Parsed<Vec<Var>> {
        let (mut inputs, mut live_parts) = (Vec::new(), VecDeque::new());
        for parameter in &self.signature.parameters {
            self.b.span = parameter.name.span();
            let value = match &parameter.role {
                Role::View(view) => {
                    if view.tile.is_some() {
                        let live = self.b.fresh(Kind::Unknown);
                        inputs.push(live);
                        live_parts.push_back(live);
                    }
                    continue;
                }
                Role::Device => Val::Device,
                Role::Closure { inputs, .. } => Val::Callback(parameter.name.clone(), inputs.len()),
                Role::Value(ty) | Role::Mutable(ty) => {
                    let var = self.b.fresh(Kind::Unknown);
                    self.note_type(var, ty);
                    inputs.push(var);
                    if matches!(parameter.role, Role::Mutable(_)) {
                        self.b.variables[var].mutable = true;
                        Val::Reference(Location::local(var.into(), &parameter.name))
                    } else {
                        self.fixed_at_launch.insert(var);
                        Val::Data(var)
                    }
                }
            };
            self.bind_pattern(&parameter.pattern, value)?;
        }
        for (parameter, ty) in self.signature.views() {
            self.b.span = parameter.name.span();
            let memory = MemoryId(self.memories.len());
            let layout = ty.layout.as_ref().map(|_| [(); 2].map(|()| self.b.fresh(Kind::Unknown)));
            inputs.extend(layout.iter().flatten());
            self.fixed_at_launch.extend(layout.iter().flatten());
            let extents = match layout {
                Some(_) => Point::Whole(self.extent(memory, None)),
                None => self.bind_extents(memory, parameter, ty)?,
            };
            self.memories.push(Memory {
                name: parameter.name.clone(),
                origin: if self.signature.is_helper { Origin::Passed } else { Origin::Argument },
                element: self.signature.kind_of(&ty.element),
                is_narrow: ["i8", "u8", "i16", "u16"].contains(&&*text(&ty.element)),
                extents: extents.clone(),
            });
            let mut view = View::of_memory(memory, &parameter.name, extents, ty.writable);
            if let Some([layout, shape]) = layout {
                let laid = self.lay(Rc::new(view), layout, false);
                self.laid_shapes.insert(memory, shape);
                view = laid.into_view(
                    parameter.name.to_string(),
                    self.bind_extents(memory, parameter, ty)?,
                );
            }
            if let Some(sizes) = &ty.tile {
                let passed = live_parts.pop_front().expect("each tile has one");
                let mut live = view.rows_and_columns();
                for (axis, count) in live.iter_mut().enumerate().filter(|_| !ty.writable) {
                    let axis = self.b.index(axis);
                    let passed = self.b.coordinate(passed, axis);
                    *count = self.b.op(Op::Min, &[*count, passed]);
                }
                view = view.into_tile(sizes.clone(), live);
            }
            self.bind_pattern(&parameter.pattern, Val::View(Rc::new(view)))?;
        }
        Ok(inputs)
    }

    /// Whether a launcher sees this view's shape, and so compares it.
    fn is_seen_at_launch(&self, memory: MemoryId) -> bool {
        !self.signature.is_helper && !self.laid_shapes.contains_key(&memory)
    }

    fn bind_extents(
        &mut self,
        memory: MemoryId,
        parameter: &Parameter,
        ty: &ViewType,
    ) -> Parsed<Point> {
        let name = &parameter.name;
        if let Some(Contract::Whole(whole)) = &ty.contract
            && let Some(known) = self.scope.find(whole)
        {
            let array = self.data(known, whole)?;
            if let (Some(rank), Some(Len::Literal(named))) =
                (ty.literal_rank(), self.lengths_of(&array.into()).first())
                && rank != *named
            {
                return self.error(
                    whole,
                    format!("`{whole}` has {named} axes, but `{name}` has rank {rank}"),
                );
            }
            self.compare_at_launch(whole, array, memory, None);
            let extents = match ty.literal_rank() {
                Some(rank) => self.axes_of(array, rank),
                None => Point::Whole(array),
            };
            if !self.is_seen_at_launch(memory) {
                let actual = self.extent(memory, None);
                let axis = self.axes_below(array);
                let (body, ()) = self.inner(|p| {
                    let [a, b] = [array, actual].map(|it| p.b.coordinate(it, axis.counter));
                    p.require_equal(a, b, format!("the shape of `{name}` is not `{whole}`"));
                });
                self.b.push(Action::For { axis, body });
            }
            return Ok(extents);
        }
        let extents = match (ty.literal_rank(), &ty.contract) {
            (_, Some(Contract::Axes(entries))) => {
                let axes = entries
                    .iter()
                    .enumerate()
                    .map(|(axis, it)| self.bind_axis(memory, name, axis, it));
                Point::Axes(axes.collect::<Parsed<_>>()?)
            }
            (Some(rank), _) => {
                Point::Axes((0..rank).map(|axis| self.extent(memory, Some(axis))).collect())
            }
            (None, _) => {
                let array = self.extent(memory, None);
                self.lengths.insert(array, vec![Len::Constant(ty.rank.to_token_stream())]);
                Point::Whole(array)
            }
        };
        if let Some(Contract::Whole(whole)) = &ty.contract {
            let array = self.point_as_array(&extents);
            self.bind_name(whole, array, memory, None);
        }
        Ok(extents)
    }

    fn bind_axis(
        &mut self,
        memory: MemoryId,
        view: &syn::Ident,
        axis: usize,
        entry: &Entry,
    ) -> Parsed<Var> {
        let (expected, written) = match entry {
            Entry::Any => return Ok(self.extent(memory, Some(axis))),
            Entry::Name(name) => {
                let Some(known) = self.scope.find(name) else {
                    let extent = self.extent(memory, Some(axis));
                    self.bind_name(name, extent, memory, Some(axis));
                    return Ok(extent);
                };
                (self.data(known, name)?, name.to_token_stream())
            }
            Entry::Constant(expr) | Entry::Formula(expr) => {
                (self.formula(expr)?, expr.to_token_stream())
            }
        };
        let expected = self.as_index(expected);
        self.compare_at_launch(&written, expected, memory, Some(axis));
        // A launcher has compared its own copy of a formula, and no access may rest on that.
        if !self.is_seen_at_launch(memory)
            || (matches!(entry, Entry::Formula(_)) && !self.is_for_launcher)
        {
            let actual = self.extent(memory, Some(axis));
            self.require_equal(
                expected,
                actual,
                format!("axis {axis} of `{view}` is not `{}`", text(&written)),
            );
        }
        if self.is_seen_at_launch(memory) {
            self.assume_addressable(expected);
        }
        Ok(expected)
    }

    /// The launcher computes a kernel's formulas on the host, which cannot reach a device's memory.
    fn formula(&mut self, formula: &syn::Expr) -> Parsed<Var> {
        let (statements, value) = self.inner(|p| p.eval_data(formula));
        let mut memories = accesses(&statements).into_iter().map(|(it, ..)| &self.memories[it.0]);
        if let Some(Memory { name, .. }) = memories.find(|it| it.origin == Origin::Argument) {
            let message = format!(
                "a shape cannot depend on the elements of `{name}`; write `_`, and `assert!` the \
                 extent in the body"
            );
            return self.error(formula, message);
        }
        self.b.extend(statements);
        value
    }

    fn compare_at_launch(
        &mut self,
        written: &impl ToTokens,
        value: Var,
        memory: MemoryId,
        axis: Option<usize>,
    ) {
        if !self.is_seen_at_launch(memory) {
            return;
        }
        let expected = self
            .named_extents
            .get(&value)
            .map_or(Expected::Value(value), |first| Expected::SameAs(*first));
        let actual = Extents { view: memory.0, axis };
        self.comparisons.push(Comparison { written: written.to_token_stream(), actual, expected });
    }

    fn bind_name(&mut self, name: &syn::Ident, var: Var, memory: MemoryId, axis: Option<usize>) {
        if self.is_seen_at_launch(memory) {
            self.named_extents.insert(var, Extents { view: memory.0, axis });
        }
        self.b.variables[var].name = Some(name.to_string());
        self.bind(name, Val::Data(var));
    }

    fn extent(&mut self, memory: MemoryId, axis: Option<usize>) -> Var {
        let kind = if axis.is_some() { Kind::Usize } else { Kind::Unknown };
        let extent = match (self.laid_shapes.get(&memory), axis) {
            (Some(&shape), Some(axis)) => {
                let axis = self.b.index(axis);
                self.b.coordinate(shape, axis)
            }
            (Some(&shape), None) => shape,
            (None, _) => self.b.define(kind, Expr::Extent { memory, axis }),
        };
        self.fixed_at_launch.insert(extent);
        if axis.is_some() && self.is_seen_at_launch(memory) {
            self.assume_addressable(extent);
        }
        extent
    }

    fn assume_addressable(&mut self, extent: Var) {
        let high = self.b.index(MAX_EXTENT);
        self.b.push(Action::Assume { low: extent, gap: 0, high });
    }

    pub(super) fn require_equal(&mut self, a: Var, b: Var, message: String) {
        let equal = self.b.op(Op::Eq, &[a, b]);
        self.b.require(equal, Problem::Assertion, message);
    }
}

//! Binds the extents that contracts name, and has those that must agree compared.

use proc_macro2::TokenStream;
use quote::ToTokens;

use super::value::{Len, Val};
use super::view::View;
use super::{Parsed, Parser};
use crate::ir::{Action, Expr, Kind, Memory, MemoryId, Op, Origin, Point, Problem, Var, accesses};
use crate::signature::contract::{Comparison, Contract, Entry, Expected, Extents};
use crate::signature::{Parameter, ViewType};
use crate::source::{mention, text};

/// The launcher refuses a longer axis, so small sums of indices provably cannot overflow.
const MAX_EXTENT: usize = 1 << 56;
#[cfg(test)]
const _: () = assert!(MAX_EXTENT == tensor_core::__private::MAX_EXTENT);

impl Parser<'_> {
    /// Binds the names that this view's formulas use, and that only it or a later view gives a value.
    pub(super) fn bind_names_ahead(&mut self, own: MemoryId) {
        let views = || self.signature.views().map(|(_, view)| view).enumerate().skip(own.0);
        let formulas = views().take(1).flat_map(|(_, it)| &it.contract).flat_map(Contract::entries);
        let formulas: Vec<_> = formulas
            .filter_map(|it| if let Entry::Formula(it) = it { Some(it) } else { None })
            .collect();
        let mut named = Vec::new();
        for (memory, view) in views().filter(|(_, it)| it.layout.is_none() && !it.is_optional) {
            let (Some(rank), Some(contract)) = (view.literal_rank(), &view.contract) else {
                continue;
            };
            for (axis, entry) in (rank - contract.entries().len()..).zip(contract.entries()) {
                if let Entry::Name(name) = entry
                    && formulas.iter().any(|it| mention(it, name).is_some())
                {
                    named.push((name, MemoryId(memory), axis));
                }
            }
        }
        for (name, memory, axis) in named {
            if self.scope.find(name).is_none() {
                let extent = self.extent(memory, Some(axis));
                self.bind_name(name, extent, memory, Some(axis));
            }
        }
    }

    pub(super) fn own_extents(&mut self, memory: MemoryId, ty: &ViewType) -> Point {
        if let Some(rank) = ty.literal_rank() {
            return Point::Axes((0..rank).map(|axis| self.extent(memory, Some(axis))).collect());
        }
        let array = self.extent(memory, None);
        self.lengths.insert(array, vec![Len::Constant(ty.rank.to_token_stream())]);
        Point::Whole(array)
    }

    /// Checks an optional view's contract. Gives whether it is there, in terms from which the proofs
    /// learn its extents. One that is not there has none, and names that only it has are zero.
    pub(super) fn fits_if_given(
        &mut self,
        is_given: Var,
        view: &View,
        ty: &ViewType,
    ) -> Parsed<Var> {
        let (axes, entries) = match (&view.extents, &ty.contract) {
            (_, None) => return Ok(is_given),
            (Point::Axes(axes), Some(Contract::Axes(entries))) => (axes, entries),
            (_, Some(Contract::Whole(name) | Contract::Batch(name, _))) => {
                let (Some(known), Some(Contract::Whole(_))) = (self.scope.find(name), &ty.contract)
                else {
                    return self.error(
                        name,
                        "name each axis of an optional view, or give it the whole shape of another",
                    );
                };
                let shapes = [self.data(known, name)?, self.point_as_array(&view.extents)];
                let message = format!("the shape of `{}` is not `{name}`", view.name);
                self.only_if(is_given, |p| {
                    p.require_same_shape(shapes, message);
                    Ok(())
                })?;
                return Ok(is_given);
            }
            (Point::Whole(_), Some(Contract::Axes(_))) => {
                unreachable!("a generic rank has no list of axes")
            }
        };
        let mut is_some = is_given;
        for (axis, (entry, &own)) in entries.iter().zip(axes).enumerate() {
            let Some((expected, written)) = self.expected_extent(entry, own)? else { continue };
            let message = format!("axis {axis} of `{}` is not `{}`", view.name, text(&written));
            let fits = self.b.op(Op::Eq, &[own, expected]);
            self.b.when(is_given, |b| b.require(fits, Problem::Shape, message));
            is_some = self.b.op(Op::And, &[is_some, fits]);
        }
        Ok(is_some)
    }

    /// The value of an entry and its source, unless it allows anything, or names `own`.
    fn expected_extent(&mut self, entry: &Entry, own: Var) -> Parsed<Option<(Var, TokenStream)>> {
        let (expected, written) = match entry {
            Entry::Any => return Ok(None),
            Entry::Name(name) => match self.scope.find(name) {
                Some(known) => (self.data(known, name)?, name.to_token_stream()),
                None => {
                    self.b.variables[own].name = Some(name.to_string());
                    self.bind(name, Val::Data(own));
                    return Ok(None);
                }
            },
            Entry::Constant(expr) | Entry::Formula(expr) => {
                (self.formula(expr)?, expr.to_token_stream())
            }
        };
        Ok(Some((self.as_index(expected), written)))
    }

    /// Whether a launcher sees this view's shape, and so compares it.
    fn is_seen_at_launch(&self, memory: MemoryId) -> bool {
        !self.signature.is_helper && !self.laid_shapes.contains_key(&memory)
    }

    /// For `..batch` and then `entries`.
    fn bind_batch(
        &mut self,
        memory: MemoryId,
        (view, ty): (&syn::Ident, &ViewType),
        batch: &syn::Ident,
        entries: &[Entry],
    ) -> Parsed<Point> {
        let known = self.scope.find(batch).map(|it| self.data(it, batch)).transpose()?;
        let Some(rank) = ty.literal_rank() else {
            let shape = self.own_extents(memory, ty).vars()[0];
            let mut last = self.last_extents(shape, entries.len())?;
            for (entry, extent) in entries.iter().zip(&mut last) {
                if let Some((expected, written)) = self.expected_extent(entry, *extent)? {
                    self.require_shape(
                        expected,
                        *extent,
                        format!("an axis of `{view}` is not `{}`", text(&written)),
                    );
                    *extent = expected;
                }
            }
            self.named_last_axes.insert(shape, last);
            let ones = vec![self.b.index(1); entries.len()];
            let own = self.with_last_axes(shape, &ones)?;
            if let Some(known) = known {
                self.require_same_shape(
                    [known, own],
                    format!("the first axes of `{view}` are not `{batch}`"),
                );
            } else {
                let marks = [own, self.b.read(own)];
                self.batches.insert(own, (entries.len(), marks));
                self.bind(batch, Val::Data(own));
            }
            return Ok(Point::Whole(shape));
        };
        let count = rank - entries.len();
        let mut axes = match known {
            None => (0..count).map(|axis| self.extent(memory, Some(axis))).collect(),
            Some(known) => {
                if matches!(self.lengths_of(&known.into()).first(), Some(Len::Literal(len)) if *len != count)
                {
                    return self.error(batch, format!("`{batch}` has another number of axes than the {count} that it has in `{view}`"));
                }
                let axes = self.axes_of(known, count).vars().to_vec();
                for (axis, expected) in axes.iter().enumerate() {
                    let at = proc_macro2::Literal::usize_unsuffixed(axis);
                    self.compare_axis(
                        memory,
                        (view, axis),
                        (*expected, &quote::quote!(#batch[#at])),
                        false,
                    );
                }
                axes
            }
        };
        if known.is_none() {
            let array = self.point_as_array(&Point::Axes(axes.clone()));
            self.bind(batch, Val::Data(array));
        }
        for (axis, entry) in (count..).zip(entries) {
            axes.push(self.bind_axis(memory, view, axis, entry)?);
        }
        Ok(Point::Axes(axes))
    }

    pub(super) fn bind_extents(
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
                self.require_same_shape(
                    [array, actual],
                    format!("the shape of `{name}` is not `{whole}`"),
                );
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
            (_, Some(Contract::Batch(batch, entries))) => {
                self.bind_batch(memory, (name, ty), batch, entries)?
            }
            _ => self.own_extents(memory, ty),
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
        if self.named_extents.get(&expected) != Some(&Extents { view: memory.0, axis: Some(axis) })
        {
            self.compare_axis(
                memory,
                (view, axis),
                (expected, &written),
                matches!(entry, Entry::Formula(_)),
            );
        }
        Ok(expected)
    }

    fn compare_axis(
        &mut self,
        memory: MemoryId,
        (view, axis): (&syn::Ident, usize),
        (expected, written): (Var, &TokenStream),
        is_formula: bool,
    ) {
        self.compare_at_launch(written, expected, memory, Some(axis));
        // A launcher has compared its own copy of a formula, and no access may rest on that.
        if !self.is_seen_at_launch(memory) || (is_formula && !self.is_for_launcher) {
            let actual = self.extent(memory, Some(axis));
            self.require_equal(
                expected,
                actual,
                format!("axis {axis} of `{view}` is not `{}`", text(written)),
            );
        }
        if self.is_seen_at_launch(memory) {
            self.assume_addressable(expected);
        }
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

    pub(super) fn extent(&mut self, memory: MemoryId, axis: Option<usize>) -> Var {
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

    /// A helper's caller is a kernel that is already running, so there it is an assertion.
    fn require_shape(&mut self, a: Var, b: Var, message: String) {
        let (equal, problem) = (
            self.b.op(Op::Eq, &[a, b]),
            if self.signature.is_helper { Problem::Assertion } else { Problem::Shape },
        );
        self.b.require(equal, problem, message);
    }

    pub(super) fn require_same_shape(&mut self, shapes: [Var; 2], message: String) {
        let witness = self.b.witness();
        shapes.into_iter().for_each(|it| self.b.same_type(witness, it));
        let axis = self.axes_below(shapes[0]);
        let (body, ()) = self.inner(|p| {
            let [a, b] = shapes.map(|it| p.b.coordinate(it, axis.counter));
            p.require_shape(a, b, message);
        });
        self.b.push(Action::For { axis, body });
    }

    pub(super) fn require_equal(&mut self, a: Var, b: Var, message: String) {
        let equal = self.b.op(Op::Eq, &[a, b]);
        self.b.require(equal, Problem::Assertion, message);
    }
}

//! Views of views. Each is a rule that takes its own index to its parent's.

use std::rc::Rc;

use syn::Expr as Source;

use super::chain::Chain;
use super::sequence::Range;
use super::value::{Len, Val};
use super::view::{Backing, Coordinate, View};
use super::{Parsed, Parser};
use crate::ir::{Op, Point, Problem, Safety, Var};
use crate::signature::MAX_RANK;
use crate::source::{text, ungrouped};

const DERIVING: &str = "at at_mut index_axis remove_axis insert_axis narrow split_at window \
                        window_mut transpose permute flip reshape broadcast_to";

/// The other methods that a view has in a kernel.
const ACCESSING: &str = "shape dim len is_empty get read read_unchecked read_masked read_checked read_wrapped write \
                         write_unchecked write_checked is_in_bounds load store atomic_add atomic_min atomic_max atomic_or \
                         atomic_and fetch_add fetch_or fetch_and compare_exchange scatter fill copy_from iter iter_mut \
                         slice last_axes last_axes_mut through through_mut view reborrow tile store_tile";

/// Those whose last argument is a value. The others take only numbers of axes, or cannot fail.
const WITH_OPERAND: &str = "at at_mut index_axis narrow split_at reshape broadcast_to";

/// A call of one of those methods, whose operand has been evaluated.
pub struct Derivation {
    parent: Rc<View>,
    call: syn::ExprMethodCall,
    operand: Val,
}

/// The extents of a new view, and one rule for each axis of its parent.
#[derive(Clone)]
pub struct Mapping {
    pub extents: Vec<Var>,
    pub coordinates: Vec<Coordinate>,
}

impl Mapping {
    fn drop_axis(&mut self, axis: usize, at: Var) {
        self.extents.remove(axis);
        self.coordinates.pop();
        self.coordinates.insert(axis, Coordinate::Fixed(at));
    }

    pub fn into_view(self, parent: &Rc<View>, call: &syn::ExprMethodCall) -> Val {
        let only_reads = ["at", "window", "broadcast_to"].iter().any(|it| call.method == it);
        Val::View(Rc::new(View {
            name: text(call),
            extents: Point::Axes(self.extents),
            writable: parent.writable && !only_reads,
            backing: Backing::Derived { parent: parent.clone(), coordinates: self.coordinates },
            space: None,
            tile: None,
        }))
    }
}

impl Parser<'_> {
    pub(super) fn derived_view(
        &mut self,
        parent: &Rc<View>,
        call: &syn::ExprMethodCall,
        arguments: &[&Source],
    ) -> Parsed<Val> {
        let name = call.method.to_string();
        if !DERIVING.split(' ').any(|it| it == name) {
            let message = format!(
                "{}; index the view inside a `par` loop, or reduce it, as in `par(n).map(|i| x[[i]]).sum()`",
                if ACCESSING.split_whitespace().any(|it| it == name) {
                    format!("`{name}` does not take these arguments")
                } else {
                    format!("in a kernel, a view has no method `{name}`")
                }
            );
            return self.error(&call.method, message);
        }
        let operand = match arguments.last() {
            Some(last) if WITH_OPERAND.split(' ').any(|it| it == name) => self.eval(last)?,
            _ => Val::UNIT,
        };
        let derivation = Derivation { parent: parent.clone(), call: call.clone(), operand };
        if name.starts_with("at") || name.starts_with("window") {
            return self.derive(&derivation);
        }
        Ok(Val::Fallible(Rc::new(derivation)))
    }

    /// As on the host, it is here that a wrong argument is a fault.
    pub(super) fn unwrap(&mut self, derivation: &Derivation) -> Parsed<Val> {
        self.sourced(&derivation.call, |p| p.derive(derivation))
    }

    fn derive(&mut self, derivation: &Derivation) -> Parsed<Val> {
        let Derivation { parent, call, operand } = derivation;
        let extents = self.written_axes(&parent.extents, call)?.to_vec();
        let coordinates = (0..extents.len()).map(Coordinate::Same).collect();
        let mut mapping = Mapping { extents, coordinates };
        let arguments: Vec<_> = call.args.iter().collect();
        match (call.method.to_string().as_str(), &arguments[..]) {
            ("reshape", [shape]) => {
                let extents = self.shape_of(operand, shape)?;
                Ok(self.reshaped(parent, extents, call))
            }
            ("split_at", [axis, at]) => {
                let (axis, at) = (self.axis_number(axis, parent)?, self.data(operand.clone(), at)?);
                let halves = [[self.b.index(0), at], [at, mapping.extents[axis]]].map(|range| {
                    let mut half = mapping.clone();
                    self.narrow(&mut half, axis, range, parent, call);
                    half.into_view(parent, call)
                });
                Ok(Val::Tuple(halves.into()))
            }
            _ => {
                self.change(&mut mapping, derivation, &arguments)?;
                Ok(mapping.into_view(parent, call))
            }
        }
    }

    fn change(
        &mut self,
        mapping: &mut Mapping,
        Derivation { parent, call, operand }: &Derivation,
        arguments: &[&Source],
    ) -> Parsed<()> {
        let (name, subject, rank) = (call.method.to_string(), &parent.name, mapping.extents.len());
        match (name.as_str(), arguments) {
            ("at" | "at_mut", [_]) if rank == 0 => {
                let message = format!("`{subject}` has rank 0, so it has no axis to drop");
                return self.error(&call.method, message);
            }
            ("at" | "at_mut", [at]) => {
                let at = self.data(operand.clone(), at)?;
                self.index_axis(mapping, 0, at, parent);
            }
            ("index_axis", [axis, at]) => {
                let (axis, at) = (self.axis_number(axis, parent)?, self.data(operand.clone(), at)?);
                self.index_axis(mapping, axis, at, parent);
            }
            ("remove_axis", [axis]) => {
                let axis = self.axis_number(axis, parent)?;
                let [zero, one] = [0, 1].map(|it| self.b.index(it));
                let message = format!("axis {axis} of `{subject}` is not of extent 1");
                self.require_equal(mapping.extents[axis], one, message);
                mapping.drop_axis(axis, zero);
            }
            ("insert_axis", [axis]) => {
                mapping.extents.push(self.b.index(1));
                let larger =
                    View { extents: Point::Axes(mapping.extents.clone()), ..(**parent).clone() };
                let axis = self.axis_number(axis, &View { name: text(call), ..larger })?;
                mapping.extents[axis..].rotate_right(1);
                for later in axis..rank {
                    mapping.coordinates[later] = Coordinate::Same(later + 1);
                }
            }
            ("narrow", [axis, range]) => {
                let axis = self.axis_number(axis, parent)?;
                let range = match operand {
                    Val::Chain(Chain::Indexed(items))
                        if let Some(Range { start, end: Some(end), inclusive: false, .. }) =
                            items.plain_range() =>
                    {
                        [start, end]
                    }
                    _ => return self.error(range, "`narrow` takes a range such as `2..5`"),
                };
                self.narrow(mapping, axis, range, parent, call);
            }
            ("window" | "window_mut", [at, size]) => {
                let (at, size) = (self.eval_point(at, parent)?, self.eval_point(size, parent)?);
                for (axis, (&start, &size)) in at.vars().iter().zip(size.vars()).enumerate() {
                    let room = self.b.op(Op::Span, &[start, mapping.extents[axis]]);
                    mapping.extents[axis] = self.b.op(Op::Min, &[size, room]);
                    mapping.coordinates[axis] = Coordinate::Shifted(axis, start);
                }
            }
            ("transpose", [a, b]) => {
                let (a, b) = (self.axis_number(a, parent)?, self.axis_number(b, parent)?);
                mapping.extents.swap(a, b);
                mapping.coordinates.swap(a, b);
            }
            ("permute", [Source::Array(order)]) => self.permute(mapping, order, parent)?,
            ("flip", [axis]) => {
                let axis = self.axis_number(axis, parent)?;
                mapping.coordinates[axis] = Coordinate::Flipped(axis);
            }
            ("broadcast_to", [shape]) => {
                let extents = self.shape_of(operand, shape)?;
                self.broadcast(mapping, extents, shape, parent)?;
            }
            _ => {
                let message = format!(
                    "in a kernel, `{name}` takes its arguments written out, as on the host"
                );
                return self.error(call, message);
            }
        }
        Ok(())
    }

    fn index_axis(&mut self, mapping: &mut Mapping, axis: usize, at: Var, parent: &View) {
        let at = self.as_index(at);
        let line = View { extents: Point::Axes(vec![mapping.extents[axis]]), ..parent.clone() };
        self.check_index(&line, &Point::Axes(vec![at]), Safety::Unknown);
        mapping.drop_axis(axis, at);
    }

    fn narrow(
        &mut self,
        mapping: &mut Mapping,
        axis: usize,
        range: [Var; 2],
        parent: &View,
        call: &syn::ExprMethodCall,
    ) {
        let [start, end] = range.map(|it| self.as_index(it));
        for pair in [[start, end], [end, mapping.extents[axis]]] {
            let (ordered, method, subject) = (self.b.op(Op::Le, &pair), &call.method, &parent.name);
            let message = format!("the range of `{method}` is outside axis {axis} of `{subject}`");
            self.b.require(ordered, Problem::Assertion, message);
        }
        mapping.extents[axis] = self.b.exact(Op::Sub, &[end, start]);
        mapping.coordinates[axis] = Coordinate::Shifted(axis, start);
    }

    fn permute(
        &mut self,
        mapping: &mut Mapping,
        order: &syn::ExprArray,
        parent: &View,
    ) -> Parsed<()> {
        let axes = order.elems.iter().map(|it| self.axis_number(it, parent));
        let (axes, rank) = (axes.collect::<Parsed<Vec<_>>>()?, mapping.extents.len());
        if axes.len() != rank || (0..rank).any(|axis| !axes.contains(&axis)) {
            return self
                .error(order, format!("name each of the {rank} axes of `{}` once", parent.name));
        }
        for (axis, from) in axes.into_iter().enumerate() {
            mapping.extents[axis] = parent.extents.vars()[from];
            mapping.coordinates[from] = Coordinate::Same(axis);
        }
        Ok(())
    }

    fn broadcast(
        &mut self,
        mapping: &mut Mapping,
        extents: Vec<Var>,
        shape: &Source,
        parent: &View,
    ) -> Parsed<()> {
        let subject = &parent.name;
        let Some(added) = extents.len().checked_sub(mapping.extents.len()) else {
            return self.error(shape, format!("this shape has fewer axes than `{subject}`"));
        };
        for (from, &old) in mapping.extents.iter().enumerate() {
            let one = self.b.index(1);
            let [same, single] =
                [extents[added + from], one].map(|it| self.b.op(Op::Eq, &[old, it]));
            let fits = self.b.op(Op::Or, &[same, single]);
            let message = format!("axis {from} of `{subject}` cannot be broadcast");
            self.b.require(fits, Problem::Assertion, message);
            mapping.coordinates[from] = Coordinate::Broadcast(added + from);
        }
        mapping.extents = extents;
        Ok(())
    }

    fn reshaped(
        &mut self,
        parent: &Rc<View>,
        extents: Vec<Var>,
        call: &syn::ExprMethodCall,
    ) -> Val {
        let extents = Point::Axes(extents);
        let [new, old] = [self.product(&extents), self.product(&parent.extents)];
        self.require_equal(new, old, format!("`reshape` changes the size of `{}`", parent.name));
        let backing = Backing::Reshaped(parent.clone());
        Val::View(Rc::new(View { name: text(call), extents, backing, ..(**parent).clone() }))
    }

    fn shape_of(&mut self, operand: &Val, shape: &Source) -> Parsed<Vec<Var>> {
        let array = self.data(operand.clone(), shape)?;
        match self.lengths_of(&array.into()).first() {
            Some(&Len::Literal(rank @ ..=MAX_RANK)) => {
                Ok(self.axes_of(array, rank).vars().to_vec())
            }
            _ => self.error(shape, format!("list up to {MAX_RANK} extents, as in `[m, n]`")),
        }
    }

    fn axis_number(&mut self, axis: &Source, view: &View) -> Parsed<usize> {
        let (name, rank) = (&view.name, view.extents.vars().len());
        match Len::of(ungrouped(axis)) {
            Len::Literal(number) if number < rank => Ok(number),
            Len::Literal(number) => {
                self.error(axis, format!("`{name}` has rank {rank}, so it has no axis {number}"))
            }
            _ => self
                .error(axis, "in a kernel, an axis is a literal number; choose it in the caller"),
        }
    }
}

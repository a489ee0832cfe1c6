//! `#[shape(..batch, n)]`, and the views of a view's last axes.
//!
//! No array can be one shorter than a generic rank, so there `batch` keeps the named axes, as ones.

use std::rc::Rc;

use super::location::Location;
use super::value::{Len, Val};
use super::view::{Backing, Coordinate, View};
use super::{Parsed, Parser};
use crate::ir::{Action, Expr, Kind, Op, Point, Safety, Var};
use crate::signature::ViewType;
use crate::signature::contract::Contract;
use crate::source::text;

/// The last axes of a view of generic rank, at one point of the others.
#[derive(Clone)]
pub struct LastAxes {
    pub parent: Rc<View>,
    point: Var,
    /// Two variables that mark the batch, if the point is that of a loop over it.
    marks: Option<[Var; 2]>,
}

/// How many axes of a batch of generic rank are ones, and its two marks.
pub type Batch = (usize, [Var; 2]);

impl Parser<'_> {
    pub(super) fn batch_and_last(&self, ty: &ViewType, extents: &Point) -> Option<[Var; 2]> {
        let (Some(Contract::Batch(name, _)), Point::Whole(shape)) = (&ty.contract, extents) else {
            return None;
        };
        match (self.scope.find(name)?, &self.named_last_axes.get(shape)?[..]) {
            (Val::Data(batch), [last]) => Some([batch, *last]),
            _ => None,
        }
    }

    /// Where the last `count` elements of an array are.
    pub(super) fn last_of_array(&mut self, array: Var, count: usize) -> Parsed<Vec<Location>> {
        let (whole, len) =
            (Location::local(array, &quote::quote!(shape)), self.length(&array.into()));
        let last = (1..=count).rev().map(|back| {
            let back = self.b.index(back);
            let at = self.b.op(Op::WrappingSub, &[len, back]);
            self.checked_element(whole.clone(), at, "the axes of a view".into())
        });
        last.collect()
    }

    pub(super) fn with_last_axes(&mut self, array: Var, last: &[Var]) -> Parsed<Var> {
        let changed = self.mutable_like(array);
        for (location, value) in self.last_of_array(changed, last.len())?.into_iter().zip(last) {
            self.b.assign(location.place().expect("it is local"), *value);
        }
        let result = self.read_place(changed.into());
        self.inherit_fixedness(result, &[&[array], last].concat());
        Ok(result)
    }

    pub(super) fn last_axes(
        &mut self,
        parent: &Rc<View>,
        at: &syn::Expr,
        call: &syn::ExprMethodCall,
    ) -> Parsed<Val> {
        let rank = parent.extents.vars().len();
        let count = match call.turbofish.as_ref().and_then(|it| it.args.first()).map(Len::of) {
            Some(Len::Literal(count @ 1..))
                if matches!(parent.extents, Point::Whole(_)) || count <= rank =>
            {
                count
            }
            _ => {
                return self.error(
                    &call.method,
                    format!(
                        "say how many axes `{}` keeps, as in `{}::<1>(b)`",
                        parent.name, call.method
                    ),
                );
            }
        };
        let point = self.eval_data(at)?;
        self.b.span = call.method.span();
        let (extents, backing) = match &parent.extents {
            Point::Axes(axes) => {
                let (leading, kept) = axes.split_at(rank - count);
                // The host ignores the coordinates after these, and panics if there are too few.
                let whole = Location::local(point, at);
                let coordinates = (0..leading.len()).map(|axis| {
                    let axis = self.b.index(axis);
                    let coordinate = self
                        .checked_element(whole.clone(), axis, text(at))
                        .and_then(|it| self.load(&it))?;
                    Ok(self.as_index(coordinate))
                });
                let coordinates = coordinates.collect::<Parsed<Vec<_>>>()?;
                let batch = View { extents: Point::Axes(leading.into()), ..(**parent).clone() };
                self.check_index(&batch, &Point::Axes(coordinates.clone()), Safety::Unknown);
                let coordinates = coordinates
                    .into_iter()
                    .map(Coordinate::Fixed)
                    .chain((0..count).map(Coordinate::Same))
                    .collect();
                (kept.to_vec(), Backing::Derived { parent: parent.clone(), coordinates })
            }
            Point::Whole(shape) => {
                let batch = self.whole_points.get(&point).and_then(|it| self.batches.get(it));
                let marks = batch.filter(|(ones, _)| *ones >= count).map(|(_, marks)| *marks);
                let [zero, one] = [0, 1].map(|it| vec![self.b.index(it); count]);
                let (index, extents) =
                    (self.with_last_axes(point, &zero)?, self.with_last_axes(*shape, &one)?);
                self.check_index(
                    &View { extents: Point::Whole(extents), ..(**parent).clone() },
                    &Point::Whole(index),
                    Safety::Unknown,
                );
                let kept = match self.named_last_axes.get(shape).filter(|it| it.len() >= count) {
                    Some(named) => named[named.len() - count..].to_vec(),
                    None => self.last_extents(*shape, count)?,
                };
                (kept, Backing::LastAxes(LastAxes { parent: parent.clone(), point, marks }))
            }
        };
        let writable = parent.writable && call.method == "last_axes_mut";
        Ok(Val::View(Rc::new(View {
            name: text(call),
            extents: Point::Axes(extents),
            writable,
            backing,
            space: None,
            tile: None,
        })))
    }

    pub(super) fn last_extents(&mut self, shape: Var, count: usize) -> Parsed<Vec<Var>> {
        let extents = self.last_of_array(shape, count)?.into_iter().map(|it| {
            let extent = self.load(&it)?;
            self.inherit_fixedness(extent, &[shape]);
            Ok(self.as_index(extent))
        });
        extents.collect()
    }

    /// The parent's index. Distinct points of a batch differ before its last axes, which are all zero.
    pub(super) fn index_in_batch(
        &mut self,
        LastAxes { point, marks, .. }: &LastAxes,
        index: &Point,
    ) -> Point {
        let (&last, _) = index.vars().split_last().expect("it keeps an axis");
        let mut earlier = index.vars().to_vec();
        *earlier.last_mut().expect("it keeps an axis") = self.b.index(0);
        let array =
            if earlier.len() == 1 { Ok(*point) } else { self.with_last_axes(*point, &earlier) };
        let whole =
            self.b.define(Kind::Unknown, Expr::WithLast { array: array.unwrap_or(*point), last });
        for (view, index) in marks.iter().flatten().zip([Point::Whole(*point), index.clone()]) {
            self.b.push(Action::Injected { view: *view, index, of: None });
        }
        Point::Whole(whole)
    }
}

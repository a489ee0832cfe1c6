//! Iterators whose items have positions: ranges, arrays and views, and what reorders, pairs or maps those.

use std::rc::Rc;

use proc_macro2::TokenStream;
use quote::ToTokens;

use super::location::Location;
use super::value::Val;
use super::view::View;
use super::{Parsed, Parser};
use crate::ir::{Action, Axis, Kind, Op, Point, Problem, Step, Var};

#[derive(Clone)]
pub enum Indexed {
    Range(Range),
    /// The elements at these positions, or with `true` references to them.
    Of(Range, Container, bool),
    Map(Rc<Indexed>, Rc<Val>, TokenStream),
    /// Both have the same count, unless one has no end.
    Zip(Rc<[Indexed; 2]>),
}

#[derive(Clone)]
pub enum Container {
    Array(Location),
    /// Of rank 1.
    View(Rc<View>, TokenStream),
}

#[derive(Clone, Copy)]
pub struct Range {
    pub start: Var,
    pub end: Option<Var>,
    pub inclusive: bool,
    /// Set once it is reversed, stepped or shortened.
    walk: Option<Walk>,
}

#[derive(Clone, Copy)]
struct Walk {
    first: Var,
    count: Option<Var>,
    step: Option<Var>,
    descends: bool,
}

/// A change to which items come, or in what order.
#[derive(Clone, Copy)]
pub enum Change {
    Reverse,
    Skip(Var),
    Take(Var),
    StepBy(Var),
}

impl Indexed {
    pub fn plain_range(&self) -> Option<Range> {
        if let Self::Range(range @ Range { walk: None, .. }) = self { Some(*range) } else { None }
    }

    /// Whether an item that is passed over may still have an effect.
    pub fn runs_closures(&self) -> bool {
        match self {
            Self::Map(..) => true,
            Self::Zip(both) => both.iter().any(Self::runs_closures),
            Self::Range(_) | Self::Of(..) => false,
        }
    }
}

impl Parser<'_> {
    pub(super) fn range(&mut self, range: &syn::ExprRange) -> Parsed<Indexed> {
        let Some(start) = &range.start else {
            return self.error(range, "this range needs its start, as in `0..n`");
        };
        let (start, end) =
            (self.eval_data(start)?, range.end.as_ref().map(|it| self.eval_data(it)).transpose()?);
        let inclusive = matches!(range.limits, syn::RangeLimits::Closed(_));
        Ok(Indexed::Range(Range { start, end, inclusive, walk: None }))
    }

    pub(super) fn positions_below(&mut self, end: Option<Var>) -> Range {
        Range { start: self.b.index(0), end, inclusive: false, walk: None }
    }

    /// The elements of an array or a view. An array that is not borrowed is copied.
    pub(super) fn elements_of(
        &mut self,
        whole: Val,
        is_mutable: bool,
        at: &impl ToTokens,
    ) -> Parsed<Indexed> {
        let (len, container) = match whole {
            Val::View(view) if view.space.is_some() => {
                return self.error(
                    at,
                    "a computed tensor is no iterator; loop over `par(..)`, and `read` it",
                );
            }
            Val::View(view) => {
                let line = self.as_line(view, at)?;
                (line.extents.vars()[0], Container::View(line, at.to_token_stream()))
            }
            other => {
                let array = self.location_of(other, at)?;
                (self.length_at(&array)?, Container::Array(array))
            }
        };
        Ok(Indexed::Of(self.positions_below(Some(len)), container, is_mutable))
    }

    pub(super) fn count_of(&mut self, items: &Indexed) -> Option<Var> {
        match items {
            Indexed::Range(range) | Indexed::Of(range, ..) => self.walk(range).count,
            Indexed::Map(inner, ..) => self.count_of(inner),
            Indexed::Zip(both) => self.count_of(&both[0]),
        }
    }

    pub(super) fn zipped(&mut self, both: [Indexed; 2]) -> Indexed {
        let count = match both.each_ref().map(|it| self.count_of(it)) {
            [Some(a), Some(b)] if a != b => Some(self.operate(Op::Min, &[a, b])),
            [a, b] => a.or(b),
        };
        Indexed::Zip(Rc::new(
            both.map(|it| self.each_range(&it, &mut |p, range| Walk { count, ..p.walk(range) })),
        ))
    }

    /// `Reverse` needs an end.
    pub(super) fn changed(&mut self, items: &Indexed, change: Change) -> Indexed {
        let count = self.count_of(items);
        let left = match change {
            Change::Reverse => count,
            Change::Skip(by) => count.map(|count| self.b.op(Op::Span, &[by, count])),
            Change::Take(most) => {
                Some(count.map_or(most, |count| self.b.op(Op::Min, &[count, most])))
            }
            // Its count may be one more than a `usize` holds.
            Change::StepBy(by)
                if let Some(Range { start, end: Some(end), inclusive: true, .. }) =
                    items.plain_range() =>
            {
                self.require_step(by);
                let (gap, one) = (self.b.op(Op::Span, &[start, end]), self.b.index(1));
                let counts = [
                    self.b.exact(Op::Div, &[gap, by]),
                    self.b.op(Op::Min, &[count.unwrap_or(one), one]),
                ];
                Some(self.b.op(Op::SaturatingAdd, &counts))
            }
            Change::StepBy(by) => {
                let all = count.unwrap_or(by);
                Some(self.stepped_count(all, by)).filter(|_| count.is_some())
            }
        };
        self.each_range(items, &mut |p, range| {
            let walk = Walk { count: left, ..p.walk(range) };
            match change {
                Change::Reverse => {
                    Walk { first: p.last_of(range, walk), descends: !walk.descends, ..walk }
                }
                Change::Skip(by) => Walk { first: p.nth(walk, by), ..walk },
                Change::Take(_) => walk,
                Change::StepBy(by) => Walk {
                    step: Some(walk.step.map_or(by, |step| p.b.op(Op::SaturatingMul, &[step, by]))),
                    ..walk
                },
            }
        })
    }

    fn each_range(
        &mut self,
        items: &Indexed,
        change: &mut dyn FnMut(&mut Self, &Range) -> Walk,
    ) -> Indexed {
        let mut changed = items.clone();
        match &mut changed {
            Indexed::Range(range) | Indexed::Of(range, ..) => {
                range.walk = Some(change(self, range))
            }
            Indexed::Map(inner, ..) => *inner = Rc::new(self.each_range(inner, change)),
            Indexed::Zip(both) => {
                *both = Rc::new(both.each_ref().map(|it| self.each_range(it, change)))
            }
        }
        changed
    }

    /// How many of `count` items remain when only each `step`th is kept.
    pub(super) fn stepped_count(&mut self, count: Var, step: Var) -> Var {
        self.require_step(step);
        let stepped = self.b.exact(Op::DivCeil, &[count, step]);
        self.inherit_fixedness(stepped, &[count, step]);
        stepped
    }

    pub(super) fn require_step(&mut self, step: Var) {
        if self.b.variables[step].literal.is_none_or(|step| step == 0) {
            let zero = self.b.index(0);
            let positive = self.b.op(Op::Gt, &[step, zero]);
            self.b.require(positive, Problem::Assertion, "`step_by` was given zero".into());
        }
    }

    fn is_from_zero(&self, first: Var) -> bool {
        self.b.is_zero(first) && self.b.variables[first].kind == Kind::Usize
    }

    fn walk(&mut self, range: &Range) -> Walk {
        range.walk.unwrap_or_else(|| {
            let count = range.end.map(|end| match range.inclusive {
                true => self.b.op(Op::SpanInclusive, &[range.start, end]),
                false if self.is_from_zero(range.start) => end,
                false => self.b.op(Op::Span, &[range.start, end]),
            });
            Walk { first: range.start, count, step: None, descends: false }
        })
    }

    fn last_of(&mut self, range: &Range, walk: Walk) -> Var {
        let one = self.b.index(1);
        match (range.walk, range.end, walk.count) {
            (None, Some(end), _) if range.inclusive => end,
            (None, Some(end), _) => self.b.op(Op::Retreat, &[end, one]),
            (.., count) => {
                let last = self.b.exact(Op::Sub, &[count.expect("the caller has checked"), one]);
                self.nth(walk, last)
            }
        }
    }

    /// It is used only if the walk has that many.
    fn nth(&mut self, walk: Walk, position: Var) -> Var {
        let distance = walk.step.map_or(position, |step| self.b.exact(Op::Mul, &[position, step]));
        if !walk.descends && self.is_from_zero(walk.first) {
            return distance;
        }
        self.b.op(if walk.descends { Op::Retreat } else { Op::Advance }, &[walk.first, distance])
    }

    fn number_at(&mut self, range: &Range, position: Var) -> Var {
        let walk = range.walk.unwrap_or(Walk {
            first: range.start,
            count: None,
            step: None,
            descends: false,
        });
        let Some(end) = range.end else {
            // Without an end it may wrap, so nothing is known of it.
            let distance =
                walk.step.map_or(position, |step| self.b.op(Op::WrappingMul, &[position, step]));
            return self.nth(Walk { step: None, ..walk }, distance);
        };
        let item = self.nth(walk, position);
        self.b.push(Action::Assume { low: range.start, gap: 0, high: item });
        self.b.push(Action::Assume { low: item, gap: (!range.inclusive).into(), high: end });
        item
    }

    /// `position` is below the count.
    pub(super) fn item_at(&mut self, items: &Indexed, position: Var) -> Parsed<Val> {
        match items {
            Indexed::Range(range) => Ok(Val::Data(self.number_at(range, position))),
            Indexed::Of(range, container, is_mutable) => {
                let at = self.number_at(range, position);
                let element = Val::Reference(match container {
                    Container::Array(array) => array.clone().then(Step::Index(at)),
                    Container::View(view, source) => {
                        Location::element(view.clone(), Point::Axes(vec![at]), source)
                    }
                });
                if *is_mutable { Ok(element) } else { self.settle(element) }
            }
            Indexed::Map(inner, function, source) => {
                let item = self.item_at(inner, position)?;
                self.apply_in_order(function, vec![item], source)
            }
            Indexed::Zip(both) => Ok(Val::Tuple(vec![
                self.item_at(&both[0], position)?,
                self.item_at(&both[1], position)?,
            ])),
        }
    }

    pub(super) fn serial_loop(
        &mut self,
        items: &Indexed,
        run: &mut dyn FnMut(&mut Self, Val) -> Parsed<()>,
    ) -> Parsed<()> {
        // A range that is only mapped counts itself, as the proofs like it to.
        if let Indexed::Map(inner, function, source) = items {
            return self.serial_loop(inner, &mut |p, item| {
                let item = p.apply_in_order(function, vec![item], source)?;
                run(p, item)
            });
        }
        let (axis, counts_itself) = match items.plain_range() {
            Some(Range { start, end: Some(end), inclusive: false, .. }) => {
                (Axis { counter: self.b.fresh(Kind::Unknown), start, end }, true)
            }
            _ => {
                let count = self.count_of(items).unwrap_or_else(|| self.b.index(usize::MAX));
                (self.b.axis_below(count), false)
            }
        };
        let (body, parsed) = self.inner(|p| {
            let item = if counts_itself {
                Val::Data(axis.counter)
            } else {
                p.item_at(items, axis.counter)?
            };
            run(p, item)
        });
        self.b.push(Action::For { axis, body });
        super::control::reported(&parsed)
    }

    /// An axis over the positions of an array.
    pub(super) fn axes_below(&mut self, array: Var) -> Axis {
        let len = self.length(&array.into());
        self.b.axis_below(len)
    }
}

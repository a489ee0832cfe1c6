//! What a serial `for` loops over: ranges and arrays, reversed or stepped.

use super::value::Val;
use super::{Parsed, Parser};
use crate::ir::{Action, Axis, Kind, Op, Place, Problem, Step, Var};

#[derive(Clone)]
pub struct Sequence {
    pub start: Var,
    pub end: Var,
    pub inclusive: bool,
    /// Set once it is reversed or stepped.
    walk: Option<Walk>,
    /// If set, the range indexes this array, and the items are its elements.
    array: Option<Var>,
    /// Whether each item comes with its position.
    enumerated: bool,
}

#[derive(Clone, Copy)]
struct Walk {
    first: Var,
    count: Var,
    step: Option<Var>,
    descends: bool,
}

impl Sequence {
    fn between(start: Var, end: Var, inclusive: bool) -> Self {
        Self { start, end, inclusive, walk: None, array: None, enumerated: false }
    }

    pub fn is_plain_range(&self) -> bool {
        self.walk.is_none() && self.array.is_none() && !self.enumerated
    }
}

impl Parser<'_> {
    pub(super) fn range(&mut self, range: &syn::ExprRange) -> Parsed<Sequence> {
        let (Some(start), Some(end)) = (&range.start, &range.end) else {
            return self.error(range, "a range in a kernel needs both its ends, as in `0..n`");
        };
        let (start, end) = (self.eval_data(start)?, self.eval_data(end)?);
        Ok(Sequence::between(start, end, matches!(range.limits, syn::RangeLimits::Closed(_))))
    }

    pub(super) fn sequence_of(
        &mut self,
        value: Val,
        at: &impl quote::ToTokens,
    ) -> Parsed<Sequence> {
        match value {
            Val::Sequence(sequence) => Ok(sequence),
            Val::Reference(_) => {
                self.error(at, "a loop cannot borrow an array mutably; loop over its indices")
            }
            other => {
                let array = self.data(other, at)?;
                let (start, end) = (self.b.index(0), self.length(&array.into()));
                Ok(Sequence { array: Some(array), ..Sequence::between(start, end, false) })
            }
        }
    }

    pub(super) fn sequence_method(
        &mut self,
        mut sequence: Sequence,
        call: &syn::ExprMethodCall,
    ) -> Parsed<Val> {
        let name = call.method.to_string();
        match (name.as_str(), call.args.first()) {
            ("copied" | "cloned" | "into_iter" | "clone", None) => {}
            ("contains", Some(item)) if sequence.is_plain_range() => {
                let item = self.eval_data(item)?;
                let above = self.b.op(Op::Le, &[sequence.start, item]);
                let below = self
                    .b
                    .op(if sequence.inclusive { Op::Le } else { Op::Lt }, &[item, sequence.end]);
                return Ok(Val::Data(self.b.op(Op::And, &[above, below])));
            }
            ("enumerate" | "rev" | "step_by", _) if sequence.enumerated => {
                return self.error(&call.method, "`enumerate` must come last in a kernel");
            }
            ("enumerate", None) => sequence.enumerated = true,
            ("rev", None) => sequence.walk = Some(self.reversed(&sequence)),
            ("step_by", Some(step)) => {
                let walk = self.walk(&sequence);
                let by = self.eval_index(step)?;
                let count = self.stepped_count(walk.count, by);
                let step = walk.step.map_or(by, |step| self.b.op(Op::SaturatingMul, &[step, by]));
                sequence.walk = Some(Walk { count, step: Some(step), ..walk });
            }
            _ => {
                let message = format!(
                    "a kernel has no iterator method `{name}`; write a `for` loop, or a computed \
                     tensor such as `par(n).map(..).sum()`"
                );
                return self.error(&call.method, message);
            }
        }
        Ok(Val::Sequence(sequence))
    }

    /// How many of `count` items remain when only each `step`th is kept.
    pub(super) fn stepped_count(&mut self, count: Var, step: Var) -> Var {
        if self.b.variables[step].literal.is_none_or(|step| step == 0) {
            let zero = self.b.index(0);
            let positive = self.b.op(Op::Gt, &[step, zero]);
            self.b.require(positive, Problem::Assertion, "`step_by` was given zero".into());
        }
        let stepped = self.b.exact(Op::DivCeil, &[count, step]);
        self.inherit_fixedness(stepped, &[count, step]);
        stepped
    }

    fn walk(&mut self, sequence: &Sequence) -> Walk {
        sequence.walk.unwrap_or_else(|| {
            let span = if sequence.inclusive { Op::SpanInclusive } else { Op::Span };
            let count = self.b.op(span, &[sequence.start, sequence.end]);
            Walk { first: sequence.start, count, step: None, descends: false }
        })
    }

    fn reversed(&mut self, sequence: &Sequence) -> Walk {
        let walk = self.walk(sequence);
        let one = self.b.index(1);
        let first = match sequence.walk {
            None if sequence.inclusive => sequence.end,
            None => self.b.op(Op::Retreat, &[sequence.end, one]),
            Some(_) => {
                let last = self.b.exact(Op::Sub, &[walk.count, one]);
                self.nth(walk, last)
            }
        };
        Walk { first, descends: !walk.descends, ..walk }
    }

    fn nth(&mut self, walk: Walk, position: Var) -> Var {
        let distance = walk.step.map_or(position, |step| self.b.exact(Op::Mul, &[position, step]));
        self.b.op(if walk.descends { Op::Retreat } else { Op::Advance }, &[walk.first, distance])
    }

    pub(super) fn serial_loop(
        &mut self,
        sequence: &Sequence,
        run: impl FnOnce(&mut Self, Val) -> Parsed<()>,
    ) -> Parsed<()> {
        let counts_itself = sequence.walk.is_none() && !sequence.inclusive && !sequence.enumerated;
        let walk = (!counts_itself).then(|| self.walk(sequence));
        let axis = match walk {
            Some(walk) => self.b.axis_below(walk.count),
            None => Axis {
                counter: self.b.fresh(Kind::Unknown),
                start: sequence.start,
                end: sequence.end,
            },
        };
        let (body, parsed) = self.inner(|p| {
            let mut item = axis.counter;
            if let Some(walk) = walk {
                item = p.nth(walk, axis.counter);
                p.b.push(Action::Assume { low: sequence.start, gap: 0, high: item });
                p.b.push(Action::Assume {
                    low: item,
                    gap: (!sequence.inclusive).into(),
                    high: sequence.end,
                });
            }
            if let Some(array) = sequence.array {
                item = p.read_place(Place::from(array).then(Step::Index(item)));
            }
            let pair = || Val::Tuple(vec![Val::Data(axis.counter), Val::Data(item)]);
            run(p, if sequence.enumerated { pair() } else { Val::Data(item) })
        });
        self.b.push(Action::For { axis, body });
        parsed
    }

    /// An axis over the positions of an array.
    pub(super) fn axes_below(&mut self, array: Var) -> Axis {
        let len = self.length(&array.into());
        self.b.axis_below(len)
    }
}

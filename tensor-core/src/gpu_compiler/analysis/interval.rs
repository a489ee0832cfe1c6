//! Bounds on integers and `bool`s.

use crate::element::{ElementType, Scalar};
use crate::gpu_compiler::plan::evaluate::{bit_width, limits, to_integer};
use crate::program::Primitive;

/// Both ends are included.
///
/// A variable's interval holds its *pattern*: 64-bit types are all read as signed, so `usize::MAX`
/// and `-1isize as usize` lie next to zero and still fit 32-bit code. [`Self::values`] gives the
/// numbers that the patterns stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub low: i128,
    pub high: i128,
}

const PATTERNS: i128 = 1 << 64;

impl Interval {
    pub const fn new(low: i128, high: i128) -> Self {
        Self { low, high }
    }

    /// Every pattern. Floats are not followed, and get an interval that fits nothing narrow.
    pub fn any(ty: ElementType) -> Self {
        let (low, high) =
            limits(if ty.size() == 8 || ty.is_float() { ElementType::I64 } else { ty });
        Self { low, high }
    }

    pub fn of(value: Scalar) -> Self {
        if value.ty.is_float() {
            return Self::any(value.ty);
        }
        let number = to_integer(value);
        Self::new(number, number).patterns(value.ty)
    }

    pub fn within(self, other: Self) -> bool {
        other.low <= self.low && self.high <= other.high
    }

    pub fn hull(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    pub fn meet(self, other: Self) -> Option<Self> {
        let both = Self::new(self.low.max(other.low), self.high.min(other.high));
        (both.low <= both.high).then_some(both)
    }

    pub fn values(self, ty: ElementType) -> Self {
        if self.low >= 0 || ty.is_signed_integer() || ty.is_float() {
            self
        } else if self.high < 0 {
            Self::new(self.low + PATTERNS, self.high + PATTERNS)
        } else {
            Self::new(0, PATTERNS - 1)
        }
    }

    /// The patterns that these numbers wrap to.
    pub fn patterns(self, ty: ElementType) -> Self {
        let any = Self::any(ty);
        let lowered =
            Self::new(self.low.saturating_sub(PATTERNS), self.high.saturating_sub(PATTERNS));
        if self.within(any) {
            self
        } else if ty.size() == 8 && lowered.within(any) {
            lowered
        } else {
            any
        }
    }

    /// The exact results of `Add`, `Sub` or `Mul`, checked or not.
    pub fn exact(op: Primitive, a: Self, b: Self) -> Self {
        match op {
            Primitive::Add | Primitive::CheckedAdd => Self::new(a.low + b.low, a.high + b.high),
            Primitive::Sub | Primitive::CheckedSub => Self::new(a.low - b.high, a.high - b.low),
            _ => Self::corners(a, b, i128::saturating_mul),
        }
    }

    /// For an operation that is monotonic in each operand.
    fn corners(a: Self, b: Self, op: impl Fn(i128, i128) -> i128) -> Self {
        let [p, q, r, s] =
            [op(a.low, b.low), op(a.low, b.high), op(a.high, b.low), op(a.high, b.high)];
        Self::new(p.min(q).min(r).min(s), p.max(q).max(r).max(s))
    }

    /// The patterns of type `to` that an unchecked primitive can give. `a` has type `from`.
    pub fn after(op: Primitive, to: ElementType, from: ElementType, a: Self, b: Self) -> Self {
        use Primitive as P;
        let any = Self::any(to);
        if from.is_float() || to.is_float() {
            return any;
        }
        let (x, y) = (a.values(from), b.values(from));
        let truth = |always: bool, never: bool| Self::new(always.into(), (!never).into());
        let is_shift = b.within(Self::new(0, i128::from(bit_width(to)) - 1));
        let is_bool = to == ElementType::Bool;
        let result = match op {
            P::Copy | P::Cast | P::BitCast => a,
            P::Add | P::Sub | P::Mul => Self::exact(op, a, b),
            P::Neg => Self::new(-a.high, -a.low),
            P::Eq => truth(a == b && a.low == a.high, a.meet(b).is_none()),
            P::Lt => truth(x.high < y.low, x.low >= y.high),
            P::Le => truth(x.high <= y.low, x.low > y.high),
            P::Min => Self::corners(x, y, i128::min),
            P::Max => Self::corners(x, y, i128::max),
            P::Div if y.low > 0 => Self::corners(x, y, |x, y| x / y),
            P::Rem if y.low > 0 => {
                Self::new(x.low.clamp(1 - y.high, 0), x.high.clamp(0, y.high - 1))
            }
            P::Shl if is_shift => Self::corners(a, b, |x, by| x << by),
            P::Shr if is_shift => Self::corners(x, b, |x, by| x >> by),
            P::Not if is_bool => Self::new(1 - a.high, 1 - a.low),
            P::And if is_bool => Self::corners(a, b, i128::min),
            P::Or if is_bool => Self::corners(a, b, i128::max),
            P::And if a.low >= 0 && b.low >= 0 => Self::new(0, a.high.min(b.high)),
            P::And if a.low >= 0 || b.low >= 0 => {
                Self::new(0, if a.low >= 0 { a.high } else { b.high })
            }
            P::Or | P::Xor if a.low >= 0 && b.low >= 0 => {
                Self::new(0, (a.high.max(b.high) as u128 + 1).next_power_of_two() as i128 - 1)
            }
            P::CountOnes | P::LeadingZeros => Self::new(0, 32),
            _ => any,
        };
        result.patterns(to)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu_compiler::plan::evaluate::{evaluate, wrapped};
    use ElementType::{Bool, I8, I32, Isize, U8, U32, Usize};
    use Primitive as P;

    /// Checks are dropped on the word of these bounds, so memory safety rests on them.
    #[test]
    fn every_result_lies_in_its_interval() {
        let ends = [i64::MIN.into(), -129, -3, -1, 0, 1, 5, 255, 1 << 31, 1 << 32, i64::MAX.into()];
        let same = [P::Add, P::Sub, P::Mul, P::Neg, P::Min, P::Max, P::Div, P::Rem, P::And, P::Or];
        for from in [I8, U8, I32, U32, Isize, Usize] {
            let ends: Vec<i128> = ends
                .into_iter()
                .filter(|&end| Interval::new(end, end).within(Interval::any(from)))
                .collect();
            let spans: Vec<&[i128]> =
                (1..=3).chain([ends.len()]).flat_map(|len| ends.windows(len)).collect();
            let cases = (same.into_iter().chain([P::Xor, P::Shl, P::Shr]).map(|op| (op, from)))
                .chain([P::Eq, P::Lt, P::Le].map(|op| (op, Bool)))
                .chain([I8, U32, Usize].map(|to| (P::Cast, to)));
            for (op, to) in cases {
                for (xs, ys) in spans.iter().flat_map(|xs| spans.iter().map(move |ys| (xs, ys))) {
                    let [a, b] = [xs, ys].map(|span| Interval::new(span[0], span[span.len() - 1]));
                    let bound = Interval::after(op, to, from, a, b);
                    for (&x, &y) in xs.iter().flat_map(|x| ys.iter().map(move |y| (x, y))) {
                        let result =
                            evaluate(op, to, &[wrapped(from, x), wrapped(from, y)]).unwrap();
                        assert!(
                            Interval::of(result).within(bound),
                            "{op:?} {from} {x} {y}: {bound:?}"
                        );
                    }
                }
            }
        }
    }
}

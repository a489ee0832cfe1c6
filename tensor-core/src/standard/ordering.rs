use std::cmp::Ordering;

use crate::dispatch::{Compound, OrderedByParts, TotalByParts};

#[crate::kernel(inline)]
fn order<T: TotalByParts + PartialOrd>(a: T, b: T) -> Ordering {
    if a < b {
        Ordering::Less
    } else if a > b {
        Ordering::Greater
    } else {
        Ordering::Equal
    }
}

methods! {
    OfOrdered[] for [T: OrderedByParts + PartialOrd] T as OfOrdered {
        fn __partial_cmp(&self, other: &Self) -> Option<Ordering> {
            if *self == *other {
                Some(Ordering::Equal)
            } else if *self < *other {
                Some(Ordering::Less)
            } else if *self > *other {
                Some(Ordering::Greater)
            } else {
                None
            }
        }
    }

    OfTotallyOrdered[] for [T: TotalByParts + PartialOrd] T as OfTotallyOrdered {
        fn __cmp(&self, other: &Self) -> Ordering { order(*self, *other) }
        fn __order_by_ord(&self, other: &Self) -> Ordering { order(*self, *other) }
    }

    OfCompounds[] for [T: Compound + PartialOrd] T as OfCompounds {
        fn __min(self, other: Self) -> Self { if other < self { other } else { self } }
        fn __max(self, other: Self) -> Self { if other < self { self } else { other } }
        fn __clamp(self, min: Self, max: Self) -> Self {
            assert!(min <= max, "`clamp` needs `min <= max`");
            if self < min { min } else if self > max { max } else { self }
        }
    }

    OfOrdering[] for [] Ordering as OfOrdering {
        fn __is_lt(self) -> bool { (self as i32) < 0 }
        fn __is_le(self) -> bool { self as i32 <= 0 }
        fn __is_eq(self) -> bool { self as i32 == 0 }
        fn __is_ne(self) -> bool { self as i32 != 0 }
        fn __is_ge(self) -> bool { self as i32 >= 0 }
        fn __is_gt(self) -> bool { self as i32 > 0 }
        fn __then(self, other: Self) -> Self { if self as i32 == 0 { other } else { self } }
        fn __then_with(self, other: impl Fn() -> Self) -> Self { if self as i32 == 0 { other() } else { self } }
        fn __reverse(self) -> Self {
            match self {
                Self::Less => Self::Greater,
                Self::Equal => Self::Equal,
                Self::Greater => Self::Less,
            }
        }
    }
}

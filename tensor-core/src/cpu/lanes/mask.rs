//! Sets of lanes.

use std::ops::{BitAnd, BitOr, BitXor, Not};

use super::emulated::flags_not;
use super::primitives::Lanes;
use super::register::lane_numbers;
use super::wide::Wide;

/// A `bool` in each lane.
pub type Mask<L> = Wide<bool, L>;

/// What a [`Mask`] holds. It carries its proof, since operators have no other way to get one.
#[derive(Clone, Copy)]
pub struct Truths<L: Lanes> {
    lanes: L,
    flags: L::Flags,
}

impl<L: Lanes> Mask<L> {
    #[inline(always)]
    pub(super) fn new(lanes: L, flags: L::Flags) -> Self {
        Wide(Truths { lanes, flags })
    }

    #[inline(always)]
    pub(crate) fn flags(self) -> L::Flags {
        self.0.flags
    }

    #[inline(always)]
    pub(super) fn lanes(self) -> L {
        self.0.lanes
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn all(l: L) -> Self {
        Self::new(l, l.flags_splat(true))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn none(l: L) -> Self {
        Self::new(l, l.flags_splat(false))
    }

    /// The lowest `n` lanes, or all of them if there are fewer.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn first(l: L, n: usize) -> Self {
        Self::new(l, l.i32_lt(lane_numbers::<L>(), l.splat32(n.min(L::WIDTH) as u32)))
    }

    /// For flags that LLVM would trace back to an earlier choice.
    #[inline(always)]
    pub(crate) fn opaque(self) -> Self {
        Self::new(self.lanes(), self.lanes().flags_opaque(self.flags()))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn any(self) -> bool {
        self.lanes().flags_any(self.flags())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn is_full(self) -> bool {
        self.lanes().flags_all(self.flags())
    }

    /// Lane 0 is bit 0.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn bits(self) -> u64 {
        self.lanes().flags_bits(self.flags())
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $primitive:ident;)*) => {$(
        impl<L: Lanes> $trait for Mask<L> {
            type Output = Self;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn $method(self, other: Self) -> Self {
                Self::new(self.lanes(), self.lanes().$primitive(self.flags(), other.flags()))
            }
        }
    )*};
}

operators! {
    BitAnd bitand flags_and;
    BitOr bitor flags_or;
    BitXor bitxor flags_xor;
}

impl<L: Lanes> Not for Mask<L> {
    type Output = Self;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn not(self) -> Self {
        Self::new(self.lanes(), flags_not(self.lanes(), self.flags()))
    }
}

/// The positions of the ones in `bits`, from the lowest.
#[inline]
pub(super) fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then_some(bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

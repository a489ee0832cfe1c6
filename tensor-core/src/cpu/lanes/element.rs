//! How each element type lies in registers.

use std::mem::ManuallyDrop;

use half::{bf16, f16};

use super::emulated::{f32_to_bf16, flags_not};
use super::index::{Index, Line};
use super::mask::{Mask, Truths};
use super::memory::{self, Unit};
use super::primitives::{Lanes, Long};
use super::register::{lane_numbers, lanes32, lanes64};
use super::twice::Twice;
use super::wide::{Leaves, Wide, Widen};
use crate::element::{Bits, Element, ElementType, Packing};

/// The ways in which elements are held.
///
/// They are numbers because rustc compiles only the arm taken by `match const { .. }` on a number,
/// and every arm of one on an enum.
pub(super) mod kind {
    /// `f32`, and `f16` and `bf16` as `f32`, in a `Word`.
    pub const SINGLE: u8 = 0;
    /// `f64` in a `Long`.
    pub const DOUBLE: u8 = 1;
    /// Integers of up to 32 bits in a `Word`, extended as their sign asks.
    pub const SHORT: u8 = 2;
    /// `i64` and `u64` in a `Long`.
    pub const LONG: u8 = 3;
    /// `isize` and `usize` in an `Index`.
    pub const INDEX: u8 = 4;
    /// `bool` in `Truths`.
    pub const BOOL: u8 = 5;
}

use kind::{BOOL, DOUBLE, INDEX, LONG, SHORT, SINGLE};

pub(super) const fn kind_of<T: Element>() -> u8 {
    match T::TYPE {
        ElementType::F16 | ElementType::Bf16 | ElementType::F32 => SINGLE,
        ElementType::F64 => DOUBLE,
        ElementType::I64 | ElementType::U64 => LONG,
        ElementType::Isize | ElementType::Usize => INDEX,
        ElementType::Bool => BOOL,
        _ => SHORT,
    }
}

pub(super) const fn same<T: Element, U: Element>() -> bool {
    T::TYPE as u8 == U::TYPE as u8
}

/// # Safety
///
/// `A` and `B` are one type, or differ only by [`Wide`], which is transparent.
#[inline(always)]
unsafe fn rename<A, B>(from: A) -> B {
    #[repr(C)]
    union Either<A, B> {
        from: ManuallyDrop<A>,
        to: ManuallyDrop<B>,
    }
    // SAFETY: the caller's promise.
    ManuallyDrop::into_inner(unsafe { Either { from: ManuallyDrop::new(from) }.to })
}

/// Defines the conversions to and from the representation of some kinds. They panic on others.
macro_rules! representations {
    ($($kinds:pat => $repr:ty: $get:ident, $new:ident;)*) => {
        impl<T: Element, L: Lanes> Wide<T, L> {$(
            #[inline(always)]
            pub(super) fn $get(self) -> $repr {
                assert!(const { matches!(kind_of::<T>(), $kinds) });
                // SAFETY: `elements!` gives those kinds this representation.
                unsafe { rename(self) }
            }

            #[inline(always)]
            pub(super) fn $new(repr: $repr) -> Self {
                assert!(const { matches!(kind_of::<T>(), $kinds) });
                // SAFETY: `elements!` gives those kinds this representation.
                unsafe { rename(repr) }
            }
        )*}
    };
}

representations! {
    SINGLE | SHORT => L::Word: word, from_word;
    DOUBLE | LONG => Long<L>: plain_long, from_plain_long;
    INDEX => Index<L>: index, from_index;
    BOOL => Mask<L>: mask, from_mask;
}

impl<T: Element, L: Lanes> Wide<T, L> {
    /// The lanes of any 64-bit type.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn long(self, l: L) -> Long<L> {
        match const { kind_of::<T>() } {
            INDEX => self.index().lanes(l),
            _ => self.plain_long(),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn from_long(long: Long<L>) -> Self {
        match const { kind_of::<T>() } {
            INDEX => Self::from_index(Index::varying(long)),
            _ => Self::from_plain_long(long),
        }
    }

    /// The integers that the low bits of each lane make.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn wrapped(l: L, word: L::Word) -> Self {
        Self::from_word(if const { size_of::<T>() >= 4 } {
            word
        } else if const { T::TYPE.is_signed_integer() } {
            let spare = l.splat32(32 - 8 * size_of::<T>() as u32);
            l.i32_shr(l.i32_shl(word, spare), spare)
        } else {
            l.and(word, l.splat32(!(u32::MAX << (8 * size_of::<T>() as u32 % 32))))
        })
    }

    /// From the zero-extended bits that a type of up to 32 bits has in memory.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn decode(l: L, bits: L::Word) -> Self {
        if const { same::<T, f16>() } {
            Self::from_word(l.f16_to_f32(bits))
        } else if const { same::<T, bf16>() } {
            Self::from_word(l.i32_shl(bits, l.splat32(16)))
        } else if const { same::<T, bool>() } {
            Self::from_mask(Mask::new(l, flags_not(l, l.i32_eq(bits, l.splat32(0)))))
        } else if const { T::TYPE.is_signed_integer() } {
            Self::wrapped(l, bits)
        } else {
            Self::from_word(bits)
        }
    }

    /// The reverse of `decode`, except that a signed integer stays sign-extended.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn encode(self, l: L) -> L::Word {
        if const { same::<T, f16>() } {
            l.f32_to_f16(self.word())
        } else if const { same::<T, bf16>() } {
            f32_to_bf16(l, self.word())
        } else if const { same::<T, bool>() } {
            l.select(self.mask().flags(), l.splat32(1), l.splat32(0))
        } else {
            self.word()
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode_long(_: L, bits: Long<L>) -> Self {
        Self::from_long(bits)
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn splat<T: Element, L: Lanes>(l: L, value: T) -> Wide<T, L> {
    let raw = Bits::__to_raw(value);
    match const { kind_of::<T>() } {
        SINGLE | SHORT => Wide::decode(l, l.splat32(raw as u32)),
        DOUBLE | LONG => Wide::from_plain_long(Twice(l).splat64(raw)),
        INDEX => Wide::from_index(Index::linear(Line { base: raw.cast_signed(), step: 0 })),
        _ => Wide::from_mask(Mask::new(l, l.flags_splat(raw != 0))),
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn select<T: Element, L: Lanes>(l: L, on: Mask<L>, yes: Wide<T, L>, no: Wide<T, L>) -> Wide<T, L> {
    match const { kind_of::<T>() } {
        SINGLE | SHORT => Wide::from_word(l.select(on.flags(), yes.word(), no.word())),
        BOOL => Wide::from_mask(on & yes.mask() | !on & no.mask()),
        _ => Wide::from_long(l.select_long(on.flags(), yes.long(l), no.long(l))),
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn lane<T: Element, L: Lanes>(l: L, of: &Wide<T, L>, lane: usize) -> T {
    T::__from_raw(match const { kind_of::<T>() } {
        SINGLE | SHORT => lanes32::<L>(&of.encode(l))[lane].into(),
        DOUBLE | LONG => lanes64::<L>(&of.plain_long())[lane],
        INDEX => of.index().lane(lane),
        _ => of.mask().bits() >> lane & 1,
    })
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn hand_up<T: Element, L: Lanes>(l: L, of: Wide<T, L>, by: usize, fill: T) -> Wide<T, L> {
    debug_assert!(by.is_power_of_two() && by < L::WIDTH);
    let fill = splat(l, fill);
    match const { kind_of::<T>() } {
        SINGLE | SHORT => Wide::from_word(l.hand_up(fill.word(), of.word(), 2 * by, by, 1)),
        BOOL => Wide::decode(l, l.hand_up(fill.encode(l), of.encode(l), 2 * by, by, 1)),
        _ => Wide::from_long(Twice(l).hand_up(fill.long(l), of.long(l), 4 * by, 2 * by, 2)),
    }
}

/// The lower lanes and the upper lanes.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn split<T: Element, L: Lanes>(w: Wide<T, Twice<L>>) -> [Wide<T, L>; 2] {
    match const { kind_of::<T>() } {
        SINGLE | SHORT => {
            let [low, high] = w.word();
            [Wide::from_word(low), Wide::from_word(high)]
        }
        DOUBLE | LONG => {
            let [low, high] = w.plain_long();
            [Wide::from_plain_long(low), Wide::from_plain_long(high)]
        }
        INDEX => {
            let [low, high] = w.index().split();
            [Wide::from_index(low), Wide::from_index(high)]
        }
        _ => {
            let (Twice(l), [low, high]) = (w.mask().lanes(), w.mask().flags().0);
            [Wide::from_mask(Mask::new(l, low)), Wide::from_mask(Mask::new(l, high))]
        }
    }
}

macro_rules! elements {
    ($($repr:ty, $decode:ident, $encode:ident { $($type:ident in $unit:ident),* })*) => {$($(
        impl Widen for $type {
            type Repr<L: Lanes> = $repr;
            const __PACKING: Packing = Packing::scalar(Self::TYPE);

            #[inline(always)]
            fn __zero() -> Self {
                Self::default()
            }

            #[inline(always)]
            fn __zip<L: Lanes>(ours: &mut Wide<Self, L>, theirs: &Wide<Self, L>, visit: &mut impl Leaves<L>) {
                visit.leaf(ours, theirs);
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn __splat<L: Lanes>(l: L, value: Self) -> Wide<Self, L> {
                splat(l, value)
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn __select<L: Lanes>(
                l: L,
                on: Mask<L>,
                yes: Wide<Self, L>,
                no: Wide<Self, L>,
            ) -> Wide<Self, L> {
                select(l, on, yes, no)
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn __lane<L: Lanes>(l: L, of: &Wide<Self, L>, at: usize) -> Self {
                lane(l, of, at)
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn __set_lane<L: Lanes>(l: L, of: &mut Wide<Self, L>, lane: usize, value: Self) {
                let only = l.i32_eq(lane_numbers::<L>(), l.splat32(lane as u32));
                *of = select(l, Mask::new(l, only), splat(l, value), *of);
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn __hand_up<L: Lanes>(
                l: L,
                of: Wide<Self, L>,
                by: usize,
                fill: Self,
            ) -> Wide<Self, L> {
                hand_up(l, of, by, fill)
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            unsafe fn __load_at<L: Lanes>(
                l: L,
                mask: Mask<L>,
                base: *const Self,
                offsets: Wide<isize, L>,
            ) -> Wide<Self, L> {
                if const { kind_of::<Self>() == INDEX }
                    && let Some(Line { base: offset, step: 0 }) = offsets.0.line()
                {
                    // SAFETY: the caller's promise. As a splat, the index still lies on a line.
                    return Self::__splat(l, unsafe { base.wrapping_offset(offset as isize).read() });
                }
                // SAFETY: the caller's promise, for a unit of this type's size.
                let bits = unsafe { memory::load_at::<$unit, L>(l, mask, base.cast(), offsets.0) };
                Wide::$decode(l, bits)
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            unsafe fn __store_at<L: Lanes>(
                l: L,
                mask: Mask<L>,
                base: *mut Self,
                offsets: Wide<isize, L>,
                value: Wide<Self, L>,
            ) {
                let bits = value.$encode(l);
                // SAFETY: the caller's promise, and the unit holds a valid value of this type.
                unsafe { memory::store_at::<$unit, L>(l, mask, base.cast(), offsets.0, bits) }
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            unsafe fn __load_part<L: Lanes>(l: L, mask: Mask<L>, from: *const Self) -> Wide<Self, L> {
                // SAFETY: as in `__load_at`.
                Wide::$decode(l, unsafe { memory::load_part::<$unit, L>(l, mask, from.cast()) })
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            unsafe fn __store_part<L: Lanes, const IS_TAIL: bool>(l: L, mask: Mask<L>, to: *mut Self, value: Wide<Self, L>) {
                // SAFETY: as in `__store_at`.
                unsafe { memory::store_part::<$unit, L, IS_TAIL>(l, mask, to.cast(), value.$encode(l)) }
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            unsafe fn __load<L: Lanes>(l: L, from: *const Self) -> Wide<Self, L> {
                if const { same::<Self, f16>() } {
                    // SAFETY: the caller's promise.
                    return Wide::from_word(unsafe { l.load_f16(from.cast()) });
                }
                // SAFETY: as in `__load_at`.
                Wide::$decode(l, unsafe { $unit::load(l, from.cast()) })
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            unsafe fn __store<L: Lanes>(l: L, to: *mut Self, value: Wide<Self, L>) {
                // SAFETY: as in `__store_at`.
                unsafe { $unit::store(l, to.cast(), value.$encode(l)) }
            }
        }
    )*)*};
}

elements! {
    L::Word, decode, encode { f16 in u16, bf16 in u16, f32 in u32 }
    L::Word, decode, encode { i8 in u8, u8 in u8, i16 in u16, u16 in u16, i32 in u32, u32 in u32 }
    Long<L>, decode_long, long { f64 in u64, i64 in u64, u64 in u64 }
    Index<L>, decode_long, long { isize in u64, usize in u64 }
    Truths<L>, decode, encode { bool in u8 }
}

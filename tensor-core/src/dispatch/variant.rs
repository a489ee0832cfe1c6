//! Enums. In lanes and on a GPU, one is its tag and the fields of all its variants, of which those of
//! the other variants are zero.

use std::cmp::Ordering;

use super::method::name_of;
use crate::cpu::Vector;
use crate::cpu::lanes::{Lanes, Leaves, Mask, Twice, Wide, Widen};
use crate::element::{NotArray, Packing, Scalar, Structure, zeroed};
use crate::{Element, Value};

/// Only `#[derive(Value)]` implements it.
pub trait Enum: Copy + Send + Sync + 'static {
    type Payloads: Value;
    /// As for `Value`.
    type Gradient: Enum<Payloads = <Self::Payloads as Value>::__Gradient>;
    const WIDENS: bool;

    /// The first variant's tag is zero, and tags are in the order of the discriminants.
    fn into_parts(self) -> (i32, Self::Payloads);
    /// Any other tag gives the first variant.
    fn from_parts(parts: (i32, Self::Payloads)) -> Self;
}

/// The tag of a variant whose discriminant is this far from the first one's.
///
/// # Panics
/// If that is too far, which rustc reports where the enum is derived.
#[must_use]
pub const fn tag(distance: i128) -> i32 {
    assert!(
        distance as i32 as i128 == distance,
        "the discriminants of a `Value` must be within 2^31 of the first"
    );
    distance as i32
}

type Tags<L> = Option<Wide<i32, L>>;
type Parts<T> = (i32, <T as Enum>::Payloads);

/// What a struct literal or a pattern means whose path ends in this name. A struct is its own
/// payload, under any name.
///
/// # Safety
///
/// `__PLACE` leads to a `Payload`.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot find this variant of `{Self}`",
    note = "write the variant's own name, not one from `use .. as`"
)]
pub unsafe trait Variant<const NAME: u64>: Value {
    type Payload: Value;

    /// The tag, and the fields that lead to the payload. `None` for a struct.
    const __PLACE: Option<(i32, &'static [usize])>;

    fn __make(payload: Self::Payload) -> Self;
    /// Whether it is this variant, and its payload or zero.
    fn __take(value: Self) -> (bool, Self::Payload);
    /// Also gives the tag, unless it is a struct.
    fn __take_lanes<L: Lanes>(wide: &mut Wide<Self, L>) -> (Tags<L>, &mut Wide<Self::Payload, L>);
}

/// What may stand before `as`. Its value is its number plus `BASE`.
///
/// # Safety
///
/// Its first scalar is a `Number`.
#[diagnostic::on_unimplemented(
    message = "`as` casts numbers and enums without fields, not `{Self}`"
)]
pub unsafe trait Castable: Value {
    type Number: Element;
    const BASE: i64;

    fn __number(value: Self) -> Self::Number;
    fn __numbers<L: Lanes>(wide: Wide<Self, L>) -> Wide<Self::Number, L>;
}

#[diagnostic::do_not_recommend]
// SAFETY: it is its own scalar.
unsafe impl<T: Element> Castable for T {
    type Number = Self;
    const BASE: i64 = 0;

    #[inline(always)]
    fn __number(value: Self) -> Self {
        value
    }

    #[inline(always)]
    fn __numbers<L: Lanes>(wide: Wide<Self, L>) -> Wide<Self, L> {
        wide
    }
}

// SAFETY: an enum starts with its tag.
unsafe impl Castable for Ordering {
    type Number = i32;
    const BASE: i64 = Self::Less as i64;

    #[inline(always)]
    fn __number(value: Self) -> i32 {
        value.into_parts().0
    }

    #[inline(always)]
    fn __numbers<L: Lanes>(wide: Wide<Self, L>) -> Wide<i32, L> {
        wide.0.0.0
    }
}

#[diagnostic::do_not_recommend]
impl<T: Enum> NotArray for T {}

#[diagnostic::do_not_recommend]
impl<T: Enum> Widen for T {
    type Repr<L: Lanes> = Wide<Parts<T>, L>;
    const __PACKING: Packing = {
        let mut packing = <Parts<T>>::__PACKING;
        packing.is_verbatim = false;
        packing
    };

    #[inline(always)]
    fn __zero() -> Self {
        Self::from_parts(zeroed())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn __splat<L: Lanes>(l: L, value: Self) -> Wide<Self, L> {
        Wide(Widen::__splat(l, value.into_parts()))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn __select<L: Lanes>(
        l: L,
        on: Mask<L>,
        yes: Wide<Self, L>,
        no: Wide<Self, L>,
    ) -> Wide<Self, L> {
        Wide(Widen::__select(l, on, yes.0, no.0))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn __lane<L: Lanes>(l: L, of: &Wide<Self, L>, lane: usize) -> Self {
        Self::from_parts(Widen::__lane(l, &of.0, lane))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn __set_lane<L: Lanes>(l: L, of: &mut Wide<Self, L>, lane: usize, value: Self) {
        Widen::__set_lane(l, &mut of.0, lane, value.into_parts());
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn __hand_up<L: Lanes>(l: L, of: Wide<Self, L>, by: usize, fill: Self) -> Wide<Self, L> {
        Wide(Widen::__hand_up(l, of.0, by, fill.into_parts()))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn __zip<L: Lanes>(
        ours: &mut Wide<Self, L>,
        theirs: &Wide<Self, L>,
        visit: &mut impl Leaves<L>,
    ) {
        Widen::__zip(&mut ours.0, &theirs.0, visit);
    }
}

#[diagnostic::do_not_recommend]
// SAFETY: its parts are a `Value`, and it is not verbatim, so only `from_parts` ever makes one.
unsafe impl<T: Enum> Value for T {
    type __Fields = ();
    const __FIELDS: () = ();
    type __Number = u8;
    type __Gradient = T::Gradient;
    const __WIDENS: bool = T::WIDENS;

    #[inline(always)]
    fn __lift(value: Self) -> T::Gradient {
        Enum::from_parts(Value::__lift(value.into_parts()))
    }

    #[inline(always)]
    fn __lower(gradient: T::Gradient) -> Self {
        Self::from_parts(<Parts<T>>::__lower(gradient.into_parts()))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn __lift_lanes<L: Lanes>(on: Vector<'_, L>, wide: Wide<Self, L>) -> Wide<T::Gradient, L> {
        Wide(Value::__lift_lanes(on, wide.0))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn __lower_lanes<L: Lanes>(on: Vector<'_, L>, wide: Wide<T::Gradient, L>) -> Wide<Self, L> {
        Wide(<Parts<T>>::__lower_lanes(on, wide.0))
    }

    #[inline(always)]
    fn __plus(a: Self, b: Self) -> Self {
        Self::from_parts(Value::__plus(a.into_parts(), b.into_parts()))
    }

    fn __structure() -> Structure {
        <Parts<T>>::__structure()
    }

    fn __flatten(value: &Self, into: &mut Vec<Scalar>) {
        Value::__flatten(&value.into_parts(), into);
    }

    fn __unflatten(from: &mut std::vec::IntoIter<Scalar>) -> Self {
        Self::from_parts(Value::__unflatten(from))
    }

    #[inline(always)]
    fn __equals(a: &Self, b: &Self) -> bool {
        Value::__equals(&a.into_parts(), &b.into_parts())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn __split<L: Lanes>(l: L, wide: Wide<Self, Twice<L>>) -> [Wide<Self, L>; 2] {
        let [low, high] = Value::__split(l, wide.0);
        [Wide(low), Wide(high)]
    }
}

impl<T: Value> Enum for Option<T> {
    type Payloads = ((), (T,));
    type Gradient = Option<T::__Gradient>;
    const WIDENS: bool = T::__WIDENS;

    #[inline(always)]
    fn into_parts(self) -> Parts<Self> {
        match self {
            None => (0, zeroed()),
            Some(value) => (1, ((), (value,))),
        }
    }

    #[inline(always)]
    fn from_parts((tag, ((), (value,))): Parts<Self>) -> Self {
        if tag == 1 { Some(value) } else { None }
    }
}

impl Enum for Ordering {
    type Payloads = ((), (), ());
    type Gradient = Self;
    const WIDENS: bool = false;

    #[inline(always)]
    fn into_parts(self) -> Parts<Self> {
        (self as i32 + 1, zeroed())
    }

    #[inline(always)]
    fn from_parts((tag, _): Parts<Self>) -> Self {
        match tag {
            1 => Self::Equal,
            2 => Self::Greater,
            _ => Self::Less,
        }
    }
}

macro_rules! variants {
    ($([$($generics:tt)*] $type:ty: $name:ident $tag:tt $payload:ty;)*) => {$(
        // SAFETY: the payloads are a tuple in the order of the tags.
        unsafe impl<$($generics)*> Variant<{ name_of(stringify!($name)) }> for $type {
            type Payload = $payload;
            const __PLACE: Option<(i32, &'static [usize])> = Some(($tag, &[1, $tag]));

            #[inline(always)]
            fn __make(payload: $payload) -> Self {
                let mut payloads: <Self as Enum>::Payloads = zeroed();
                payloads.$tag = payload;
                Self::from_parts(($tag, payloads))
            }

            #[inline(always)]
            fn __take(value: Self) -> (bool, $payload) {
                let (tag, payloads) = value.into_parts();
                (tag == $tag, payloads.$tag)
            }

            #[inline(always)]
            fn __take_lanes<L: Lanes>(
                wide: &mut Wide<Self, L>,
            ) -> (Option<Wide<i32, L>>, &mut Wide<$payload, L>) {
                let (tag, payloads) = &mut wide.0.0;
                (Some(*tag), &mut payloads.0.$tag)
            }
        }
    )*};
}

variants! {
    [T: Value] Option<T>: None 0 ();
    [T: Value] Option<T>: Some 1 (T,);
    [] Ordering: Less 0 ();
    [] Ordering: Equal 1 ();
    [] Ordering: Greater 2 ();
}

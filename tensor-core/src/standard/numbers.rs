use std::cmp::Ordering;

use crate::{Float, Number, Value};

methods! {
    #[grad] OfNumbers[] for [T: Number] T as OfNumbers {
        fn __cast<U: Number>(self) -> U { self.cast() }
        fn __of(value: f64) -> Self { T::of(value) }
        fn __to_f32(self) -> f32 { self.cast() }
        fn __to_f64(self) -> f64 { self.cast() }
        fn __from_f32(value: f32) -> Self { value.cast() }
        fn __from_f64(value: f64) -> Self { value.cast() }
    }

    #[grad] OfFloats[] for [T: Float] T as OfFloats {
        fn __sin_cos(self) -> (Self, Self) { self.sin_cos() }
    }

    OfOrderedFloats[] for [T: Float] T as OfOrderedFloats {
        fn __total_cmp(&self, other: &Self) -> Ordering {
            // Numbers of one sign are in the order of their bits.
            let (a, b) = if self.is_sign_negative() { (*other, *self) } else { (*self, *other) };
            let signs = (other.is_sign_negative(), self.is_sign_negative());
            if signs.0 == signs.1 { a.to_bits().partial_cmp(&b.to_bits()).unwrap_or(Ordering::Equal) } else { signs.0.cmp(&signs.1) }
        }
    }
}

#[crate::kernel(inline)]
pub trait OfFloatBits<Bits: Value>: Value {
    fn __from_bits(bits: Bits) -> Self;
}

#[crate::kernel(inline)]
impl<T: Float<__Bits = Bits>, Bits: crate::Integer> OfFloatBits<Bits> for T {
    fn __from_bits(bits: Bits) -> Self {
        T::from_bits(bits)
    }
}

#[crate::kernel(inline, grad)]
pub trait OfValues: Value {
    fn __into<U: Value + From<Self>>(self) -> U {
        U::from(self)
    }
}

#[crate::kernel(inline)]
impl<T: Value> OfValues for T {}

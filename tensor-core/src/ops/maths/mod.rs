//! Maths functions built from a machine's primitives, for `f32` and `f64`.
//!
//! `docs/numbers.md` states the bound that each one keeps. The rules that they follow:
//!
//! - They hold their bounds whether or not `mul_add` rounds once.
//! - They give the same bits whether or not a machine has its optional instructions.
//! - The `f32` forms use no 64-bit type, which some GPUs lack.
//! - They rely on nothing that GPU drivers simplify, such as `x != x`, `x * 0.0` or `(x + c) - c`.

mod elementary;
mod error_function;
mod exponential;
mod format;
mod inverse_trigonometric;
mod logarithm;
mod pair;
mod polynomials;
mod power;
mod trigonometric;

pub use elementary::*;
pub use error_function::*;
pub use exponential::*;
pub use format::{Format, bits_of, magnitude_bits, signed_bits};
pub use inverse_trigonometric::*;
pub use logarithm::*;
pub use power::*;
pub use trigonometric::*;

/// Defines functions that are compiled once for each machine and type, not once for each call.
macro_rules! outlined {
    ($(
        $(#[$doc:meta])*
        $visibility:vis fn $name:ident($first:ident $(, $other:ident)*) $body:block
    )*) => {$(
        $(#[$doc])*
        #[cfg_attr(not(debug_assertions), inline(always))]
        $visibility fn $name<M: Machine, T: Format>(
            $first: Val<M, T> $(, $other: Val<M, T>)*
        ) -> Val<M, T> {
            let (m, $first $(, $other)*) = ($first.m, $first.raw $(, $other.raw)*);
            let raw = m.function(#[inline(always)] move |m| {
                let $first = Val::<M, T> { m, raw: $first };
                $(let $other = Val::<M, T> { m, raw: $other };)*
                $body.raw
            });
            Val { m, raw }
        }
    )*};
}
use outlined;

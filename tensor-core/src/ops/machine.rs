//! The few primitives from which every operation is built.

use crate::Element;
use crate::fault::Problem;

/// Something that computes on many values at once: SIMD lanes, or the record of a GPU kernel.
///
/// Methods are grouped by the types that they take, and callers keep to those groups. Every
/// primitive is total: an input outside its domain gives some value, and never a trap. Each result is
/// a value of its type: `f16` and `bf16` are computed in `f32` and then rounded.
pub trait Machine: Copy {
    type Of<T: Element>: Copy;

    // Any element.

    fn constant<T: Element>(self, value: T) -> Self::Of<T>;
    fn select<T: Element>(
        self,
        on: Self::Of<bool>,
        yes: Self::Of<T>,
        no: Self::Of<T>,
    ) -> Self::Of<T>;
    /// False if either side is NaN, as are `lt` and `le`.
    fn eq<T: Element>(self, a: Self::Of<T>, b: Self::Of<T>) -> Self::Of<bool>;
    /// As Rust's `as`, from a number or a `bool` to a number. Free when `T` is `U`.
    fn cast<T: Element, U: Element>(self, a: Self::Of<T>) -> Self::Of<U>;

    // Numbers. Integers wrap, `usize` and `isize` too.

    fn lt<T: Element>(self, a: Self::Of<T>, b: Self::Of<T>) -> Self::Of<bool>;
    fn le<T: Element>(self, a: Self::Of<T>, b: Self::Of<T>) -> Self::Of<bool>;
    fn add<T: Element>(self, a: Self::Of<T>, b: Self::Of<T>) -> Self::Of<T>;
    fn sub<T: Element>(self, a: Self::Of<T>, b: Self::Of<T>) -> Self::Of<T>;
    fn mul<T: Element>(self, a: Self::Of<T>, b: Self::Of<T>) -> Self::Of<T>;
    /// For integers, division by zero and `MIN / -1` are outside the domain.
    fn div<T: Element>(self, a: Self::Of<T>, b: Self::Of<T>) -> Self::Of<T>;
    fn neg<T: Element>(self, a: Self::Of<T>) -> Self::Of<T>;
    /// Either operand if one is NaN or both are zeros, as with `max`.
    fn min<T: Element>(self, a: Self::Of<T>, b: Self::Of<T>) -> Self::Of<T>;
    fn max<T: Element>(self, a: Self::Of<T>, b: Self::Of<T>) -> Self::Of<T>;
    /// The same bits, between numbers of one size.
    fn bit_cast<T: Element, U: Element>(self, a: Self::Of<T>) -> Self::Of<U>;

    // `usize` and `isize`. Overflow is a fault.

    fn checked_add<T: Element>(self, a: Self::Of<T>, b: Self::Of<T>) -> Self::Of<T>;
    fn checked_sub<T: Element>(self, a: Self::Of<T>, b: Self::Of<T>) -> Self::Of<T>;
    fn checked_mul<T: Element>(self, a: Self::Of<T>, b: Self::Of<T>) -> Self::Of<T>;

    // Integers and `bool`.

    fn and<T: Element>(self, a: Self::Of<T>, b: Self::Of<T>) -> Self::Of<T>;
    fn or<T: Element>(self, a: Self::Of<T>, b: Self::Of<T>) -> Self::Of<T>;
    fn xor<T: Element>(self, a: Self::Of<T>, b: Self::Of<T>) -> Self::Of<T>;
    fn not<T: Element>(self, a: Self::Of<T>) -> Self::Of<T>;

    // Integers.

    /// It has the domain of `div` and the sign of `a`.
    fn rem<T: Element>(self, a: Self::Of<T>, b: Self::Of<T>) -> Self::Of<T>;
    /// `by` is below the width of `T`, as with `shr`.
    fn shl<T: Element>(self, a: Self::Of<T>, by: Self::Of<u32>) -> Self::Of<T>;
    /// Signed types shift their sign in.
    fn shr<T: Element>(self, a: Self::Of<T>, by: Self::Of<u32>) -> Self::Of<T>;
    fn count_ones(self, a: Self::Of<u32>) -> Self::Of<u32>;
    fn leading_zeros(self, a: Self::Of<u32>) -> Self::Of<u32>;

    // Floats.

    /// `a * b + c`, with one rounding on every CPU. A GPU's driver may round twice.
    fn mul_add<T: Element>(self, a: Self::Of<T>, b: Self::Of<T>, c: Self::Of<T>) -> Self::Of<T>;
    fn sqrt<T: Element>(self, a: Self::Of<T>) -> Self::Of<T>;
    fn abs<T: Element>(self, a: Self::Of<T>) -> Self::Of<T>;
    fn floor<T: Element>(self, a: Self::Of<T>) -> Self::Of<T>;
    fn ceil<T: Element>(self, a: Self::Of<T>) -> Self::Of<T>;
    fn trunc<T: Element>(self, a: Self::Of<T>) -> Self::Of<T>;
    fn round_ties_even<T: Element>(self, a: Self::Of<T>) -> Self::Of<T>;
    fn is_nan<T: Element>(self, a: Self::Of<T>) -> Self::Of<bool>;
    /// `cast` to `i32` for a value that is known to fit, without the cost of saturating.
    fn to_i32_in_range<T: Element>(self, a: Self::Of<T>) -> Self::Of<i32>;

    // Control.

    /// Whether `mul_add` always rounds once.
    const FUSED: bool;

    /// Faults where `on` holds.
    fn fail_if(self, on: Self::Of<bool>, problem: Problem);

    /// `then()` where `on` holds and `otherwise` elsewhere. `then` is skipped if it is not needed.
    fn when<T: Element>(
        self,
        on: Self::Of<bool>,
        otherwise: Self::Of<T>,
        then: impl FnOnce(Self) -> Self::Of<T>,
    ) -> Self::Of<T>;

    /// Replaces `state` by `step(state)` for as long as `go(state)` holds.
    fn repeat<T: Element, const N: usize>(
        self,
        state: [Self::Of<T>; N],
        go: impl Fn(Self, [Self::Of<T>; N]) -> Self::Of<bool>,
        step: impl Fn(Self, [Self::Of<T>; N]) -> [Self::Of<T>; N],
    ) -> [Self::Of<T>; N];

    /// Runs `body` as a function of its own, which is optimised once however many kernels use it.
    fn function<R>(self, body: impl FnOnce(Self) -> R) -> R;

    // What some machines have an instruction for. `None` asks the caller to do without.

    /// `a * b + c`, with one rounding or with two, whichever is quicker.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn quick_mul_add<T: Element>(
        self,
        a: Self::Of<T>,
        b: Self::Of<T>,
        c: Self::Of<T>,
    ) -> Self::Of<T> {
        self.mul_add::<T>(a, b, c)
    }

    /// `a * 2^n` for an `n` that is a whole number, with overflow and gradual underflow.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn scale_by_power_of_two(self, _a: Self::Of<f32>, _n: Self::Of<f32>) -> Option<Self::Of<f32>> {
        None
    }

    /// `min` of floats that gives NaN if `a` is NaN. `limit` never is.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn min_keeping_nan<T: Element>(self, a: Self::Of<T>, limit: Self::Of<T>) -> Self::Of<T> {
        self.select::<T>(self.lt::<T>(limit, a), limit, a)
    }
}

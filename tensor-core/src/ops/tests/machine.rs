//! A machine with one lane, which insists that callers keep to the primitives' contracts.

use std::cell::Cell;

use crate::element::{concretely, convert, retype};
use crate::fault::Problem;
use crate::ops::Machine;
use crate::{Element, ElementType, Float, bf16, f16};

#[derive(Default)]
pub struct State {
    fault: Cell<Option<Problem>>,
    /// Set while a branch runs only because another lane might need it.
    inactive: Cell<bool>,
    /// Whether a 64-bit type was used.
    pub went_wide: Cell<bool>,
}

/// `FUSED` has every optional instruction and skips branches. The other has none, and takes every
/// branch as a vector does.
#[derive(Clone, Copy)]
pub struct Lane<'a, const FUSED: bool>(pub &'a State);

impl<const FUSED: bool> Lane<'_, FUSED> {
    /// `value`, unless computing it faulted.
    pub fn outcome<T>(self, value: T) -> Result<T, Problem> {
        self.0.fault.take().map_or(Ok(value), Err)
    }

    fn made<T: Element>(self, value: T) -> T {
        if size_of::<T>() == 8 {
            self.0.went_wide.set(true);
        }
        value
    }
}

macro_rules! floats {
    ($T:ty, $($rest:tt)*) => {
        concretely!($T as [F16 f16, Bf16 bf16, F32 f32, F64 f64], $($rest)*)
    };
}

macro_rules! arithmetic {
    ($($name:ident $operator:tt $wrapping:ident $checked:ident $overflowing:ident;)*) => {$(
        fn $name<T: Element>(self, a: T, b: T) -> T {
            if const { T::TYPE.is_float() } {
                floats!(T, (a, b) => retype(a $operator b))
            } else {
                concretely!(T as integer, (a, b) => retype(a.$wrapping(b)))
            }
        }

        fn $checked<T: Element>(self, a: T, b: T) -> T {
            let overflowed =
                concretely!(T as [Usize usize, Isize isize], (a, b) => a.$overflowing(b).1);
            self.fail_if(overflowed, Problem::Overflow);
            self.$name(a, b)
        }
    )*};
}

macro_rules! bitwise {
    ($($name:ident $operator:tt)*) => {$(
        fn $name<T: Element>(self, a: T, b: T) -> T {
            assert!(!T::TYPE.is_float());
            T::__from_raw(a.__to_raw() $operator b.__to_raw())
        }
    )*};
}

macro_rules! float_functions {
    ($($name:ident)*) => {$(
        fn $name<T: Element>(self, a: T) -> T {
            floats!(T, (a) => retype(Float::$name(a)))
        }
    )*};
}

impl<const FUSED: bool> Machine for Lane<'_, FUSED> {
    type Of<T: Element> = T;
    const FUSED: bool = FUSED;

    arithmetic! {
        add + wrapping_add checked_add overflowing_add;
        sub - wrapping_sub checked_sub overflowing_sub;
        mul * wrapping_mul checked_mul overflowing_mul;
    }
    bitwise!(and & or | xor ^);
    float_functions!(sqrt floor ceil trunc round_ties_even);

    fn constant<T: Element>(self, value: T) -> T {
        self.made(value)
    }

    fn select<T: Element>(self, on: bool, yes: T, no: T) -> T {
        if on { yes } else { no }
    }

    fn eq<T: Element>(self, a: T, b: T) -> bool {
        a == b
    }

    fn cast<T: Element, U: Element>(self, a: T) -> U {
        assert_ne!(U::TYPE, ElementType::Bool);
        self.made(convert(a))
    }

    fn lt<T: Element>(self, a: T, b: T) -> bool {
        assert_ne!(T::TYPE, ElementType::Bool);
        a < b
    }

    fn le<T: Element>(self, a: T, b: T) -> bool {
        assert_ne!(T::TYPE, ElementType::Bool);
        a <= b
    }

    fn div<T: Element>(self, a: T, b: T) -> T {
        if const { T::TYPE.is_float() } {
            floats!(T, (a, b) => retype(a / b))
        } else {
            concretely!(T as integer, (a, b) => retype(a.checked_div(b).unwrap_or(77)))
        }
    }

    fn rem<T: Element>(self, a: T, b: T) -> T {
        concretely!(T as integer, (a, b) => retype(a.checked_rem(b).unwrap_or(77)))
    }

    fn neg<T: Element>(self, a: T) -> T {
        if const { T::TYPE.is_float() } {
            floats!(T, (a) => retype(-a))
        } else {
            self.sub(T::default(), a)
        }
    }

    // The two machines choose opposite operands when one is NaN.
    fn min<T: Element>(self, a: T, b: T) -> T {
        if FUSED { self.select(a < b, a, b) } else { self.select(b < a, b, a) }
    }

    fn max<T: Element>(self, a: T, b: T) -> T {
        if FUSED { self.select(a > b, a, b) } else { self.select(b > a, b, a) }
    }

    fn bit_cast<T: Element, U: Element>(self, a: T) -> U {
        assert_eq!(size_of::<T>(), size_of::<U>());
        retype(a)
    }

    fn not<T: Element>(self, a: T) -> T {
        self.xor(a, retype(if T::TYPE == ElementType::Bool { 1 } else { u64::MAX }))
    }

    fn shl<T: Element>(self, a: T, by: u32) -> T {
        concretely!(T as integer, (a) => retype(a.checked_shl(by).unwrap()))
    }

    fn shr<T: Element>(self, a: T, by: u32) -> T {
        concretely!(T as integer, (a) => retype(a.checked_shr(by).unwrap()))
    }

    fn count_ones(self, a: u32) -> u32 {
        a.count_ones()
    }

    fn leading_zeros(self, a: u32) -> u32 {
        a.leading_zeros()
    }

    fn mul_add<T: Element>(self, a: T, b: T, c: T) -> T {
        floats!(T, (a, b, c) => retype(if FUSED { a.mul_add(b, c) } else { a * b + c }))
    }

    fn abs<T: Element>(self, a: T) -> T {
        floats!(T, (a) => retype(crate::Number::abs(a)))
    }

    fn is_nan<T: Element>(self, a: T) -> bool {
        floats!(T, (a) => a.is_nan())
    }

    fn to_i32_in_range<T: Element>(self, a: T) -> i32 {
        if convert::<T, f64>(a).abs() <= f64::from(i32::MAX) { convert(a) } else { 77 }
    }

    fn fail_if(self, on: bool, problem: Problem) {
        if on && !self.0.inactive.get() && self.0.fault.get().is_none() {
            self.0.fault.set(Some(problem));
        }
    }

    fn when<T: Element>(self, on: bool, otherwise: T, then: impl FnOnce(Self) -> T) -> T {
        if on {
            return then(self);
        }
        if !FUSED {
            let before = self.0.inactive.replace(true);
            then(self);
            self.0.inactive.set(before);
        }
        otherwise
    }

    fn repeat<T: Element, const N: usize>(
        self,
        mut state: [T; N],
        go: impl Fn(Self, [T; N]) -> bool,
        step: impl Fn(Self, [T; N]) -> [T; N],
    ) -> [T; N] {
        while go(self, state) {
            state = step(self, state);
        }
        state
    }

    fn function<R>(self, body: impl FnOnce(Self) -> R) -> R {
        body(self)
    }

    fn scale_by_power_of_two(self, a: f32, n: f32) -> Option<f32> {
        FUSED.then(|| if n.is_nan() { n } else { libm::ldexpf(a, n as i32) })
    }
}

/// Defines `$name(op, ..)`, which gives the outcomes of `scalar` and of `on` on both machines.
macro_rules! outcomes {
    ($($name:ident $trait:ident($($operand:ident: $T:ident),+);)*) => {$(
        pub fn $name<O: crate::ops::$trait<$($T),+>, $($T: Element),+>(
            _: O,
            $($operand: $T),+
        ) -> [Result<O::Out, Problem>; 3] {
            let state = State::default();
            let (fused, plain) = (Lane::<true>(&state), Lane::<false>(&state));
            let outcomes = [
                O::scalar($($operand),+),
                fused.outcome(O::on(fused, $($operand),+)),
                plain.outcome(O::on(plain, $($operand),+)),
            ];
            let may_go_wide = [size_of::<O::Out>(), $(size_of::<$T>()),+].contains(&8);
            let name = std::any::type_name::<O>();
            assert!(may_go_wide || !state.went_wide.get(), "{name} used a 64-bit type");
            outcomes
        }
    )*};
}

outcomes! {
    unary Unary(a: A);
    binary Binary(a: A, b: B);
    ternary Ternary(a: A, b: B, c: C);
}

/// Asserts that `on` gives what `scalar` does, bit for bit but for the sign and payload of a NaN.
macro_rules! agree {
    ($arity:ident($($operand:expr),+): $($name:ident)+) => {
        let operands = ($($operand,)+);
        $crate::ops::tests::machine::agree!(@each $arity operands ($($operand),+) $($name)+);
    };
    (@each $arity:ident $all:ident $operands:tt $($name:ident)+) => {
        $($crate::ops::tests::machine::agree!(@one $arity $all $operands $name);)+
    };
    (@one $arity:ident $all:ident ($($operand:expr),+) $name:ident) => {
        $crate::ops::tests::machine::assert_same(
            stringify!($name),
            &$all,
            $crate::ops::tests::machine::$arity($crate::ops::op::$name, $($operand),+),
        );
    };
}
pub(super) use agree;

pub fn assert_same<T: Element>(
    name: &str,
    operands: &dyn std::fmt::Debug,
    outcomes: [Result<T, Problem>; 3],
) {
    let [scalar, fused, plain] =
        outcomes.map(|outcome| outcome.map(|x| x.partial_cmp(&x).map(|_| x.__to_raw())));
    assert!(scalar == fused && scalar == plain, "{name}{operands:?} as {}: {outcomes:?}", T::TYPE);
}

//! The shorthand in which operations are written.

/// Defines a unit struct for each entry, and implements `Unary`, `Binary` or `Ternary` for it.
///
/// After `on(m):` the operands are the machine's own values, which is the least for rustc to
/// compile. After `on:` they are [`Val`](super::val::Val)s, which have operators.
macro_rules! operations {
    ($(
        $(#[$doc:meta])*
        fn $name:ident<$($T:ident: $bound:ident),*>($($operand:ident: $type:ty),+) -> $out:ty {
            scalar: $scalar:expr,
            on $(($m:ident))?: $on:expr $(,)?
        }
    )*) => {$(
        $(#[$doc])*
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Default)]
        pub struct $name;

        operations!(@arity ($($operand)+) [$($T: $bound),*] $name<$($type),+> {
            type Out = $out;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn scalar($($operand: $type),+) -> Result<$out, $crate::fault::Problem> {
                $scalar
            }

            operations!(@on ($($m)?) ($($operand: $type),+) -> $out, $on);
        });
    )*};
    (@arity ($a:tt) $($rest:tt)*) => { operations!(@impl Unary $($rest)*); };
    (@arity ($a:tt $b:tt) $($rest:tt)*) => { operations!(@impl Binary $($rest)*); };
    (@arity ($a:tt $b:tt $c:tt) $($rest:tt)*) => { operations!(@impl Ternary $($rest)*); };
    (@impl $trait:ident [$($generics:tt)*] $name:ident<$($type:ty),+> { $($items:tt)* }) => {
        impl<$($generics)*> $crate::ops::$trait<$($type),+> for $name {
            $($items)*
        }
    };
    (@on ($m:ident) ($($operand:ident: $type:ty),+) -> $out:ty, $on:expr) => {
        #[cfg_attr(not(debug_assertions), inline(always))]
        fn on<M: $crate::ops::Machine>($m: M, $($operand: M::Of<$type>),+) -> M::Of<$out> {
            $on
        }
    };
    (@on () ($($operand:ident: $type:ty),+) -> $out:ty, $on:expr) => {
        #[cfg_attr(not(debug_assertions), inline(always))]
        fn on<M: $crate::ops::Machine>(m: M, $($operand: M::Of<$type>),+) -> M::Of<$out> {
            $(let $operand = $crate::ops::val::Val::<M, $type> { m, raw: $operand };)+
            $on.raw
        }
    };
}
pub(super) use operations;

/// Calls a function of `maths` in `f64` if that is `$T`, and otherwise in `f32`.
macro_rules! in_f32_or_f64 {
    ($T:ty, $function:path, $($operand:ident),+ $(; $extra:expr)?) => {
        if const { matches!(<$T>::TYPE, $crate::ElementType::F64) } {
            $function($($operand.cast::<f64>()),+ $(, $extra)?).cast::<$T>()
        } else {
            $function($($operand.cast::<f32>()),+ $(, $extra)?).cast::<$T>()
        }
    };
}
pub(super) use in_f32_or_f64;

//! The methods of `std`'s types that kernels call as helpers, written in the kernel language.
//!
//! A kernel comes here for a receiver whose type the macro cannot see. Where a body only calls the
//! method of its own name, the macro does see the type, and writes that out. Ordinary Rust calls none.

/// Defines a marked trait and its one impl. A kernel finds `__name` as `name`.
macro_rules! methods {
    ($(
        $(#[$option:ident])? $trait:ident[$($parameters:tt)*] for [$($generics:tt)*] $type:ty as $bound:path {$(
            fn $name:ident $(<$($T:ident: $first:ident $(<$of:ty>)? $(+ $second:ident)?),*>)? ($($inputs:tt)*) $(-> $output:ty)? $body:block
        )*}
    )*) => {$(
        #[crate::kernel(inline $(, $option)?)]
        pub trait $trait<$($parameters)*>: crate::Value {
            $(fn $name $(<$($T: $first $(<$of>)? $(+ $second)?),*>)? ($($inputs)*) $(-> $output)?;)*
        }

        #[crate::kernel(inline)]
        impl<$($generics)*> $bound for $type {
            $(fn $name $(<$($T: $first $(<$of>)? $(+ $second)?),*>)? ($($inputs)*) $(-> $output)? $body)*
        }
    )*};
}

mod arrays;
#[cfg(feature = "num-complex")]
mod complex;
mod float8;
mod integers;
mod numbers;
mod options;
mod ordering;

pub use arrays::*;
#[cfg(feature = "num-complex")]
pub use complex::*;
pub use integers::{OfFloatBytes, OfIntegerBytes, OfIntegers, OfUnsigned};
pub use numbers::*;
pub use options::*;
pub use ordering::*;

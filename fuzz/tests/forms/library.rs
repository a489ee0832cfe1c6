//! What every generated kernel may name.

pub use tensor_core::layout::Padded;
pub use tensor_core::prelude::*;
use tensor_core::{Injective, Layout};

pub use crate::types::*;

pub const LARGE: u32 = 0xdead_beef;
/// A loop of this length looks like enough work for threads, however soon it ends.
pub const LONG: usize = 1 << 16;
pub const TABLE: [u32; 5] = [3, 1, 4, 1, 5];

/// The transpose, with its rows in reverse.
#[derive(Clone, Copy, Value)]
pub struct Turned {}

#[kernel(inline)]
impl Layout<2, 2> for Turned {
    fn shape(self, parent: [usize; 2]) -> [usize; 2] {
        [parent[1], parent[0]]
    }

    fn locate(self, index: [usize; 2], parent: [usize; 2]) -> [usize; 2] {
        [index[1], parent[1] - 1 - index[0]]
    }
}

// SAFETY: swapping and reversing axes never joins two indices.
unsafe impl Injective<2, 2> for Turned {}

/// Gives ordinary Rust the kernels' own maths functions, where it would call the platform's.
macro_rules! own_functions {
    ($($own:ident: $name:ident($($argument:ident),*);)*) => {
        $(#[kernel(inline)] fn $own(x: f32 $(, $argument: f32)*) -> f32 { x.$name($($argument),*) })*

        #[allow(dead_code, reason = "a batch may not call them all")]
        pub trait OwnFunctions {
            $(fn $own(self $(, $argument: f32)*) -> f32;)*
        }

        impl OwnFunctions for f32 {
            $(fn $own(self $(, $argument: f32)*) -> f32 { $own(self $(, $argument)*) })*
        }
    };
}

own_functions! {
    own_exp: exp();
    own_exp2: exp2();
    own_ln: ln();
    own_ln_1p: ln_1p();
    own_sin: sin();
    own_cos: cos();
    own_tanh: tanh();
    own_erfc: erfc();
    own_atan2: atan2(other);
    own_powf: powf(exponent);
}

/// Declares each function as a helper and as ordinary Rust.
macro_rules! in_both {
    ($($function:item)*) => {
        pub mod compiled {
            use super::*;
            $(#[kernel(inline)] $function)*
        }

        pub mod plain {
            use super::*;
            $($function)*
        }
    };
}

in_both! {
    pub fn then(first: Pair, second: Pair) -> Pair {
        Pair(first.0 * second.0, first.1 * second.0 + second.1)
    }

    pub fn lowest_digit(x: u32) -> u32 {
        for place in 0..4 {
            let digit = (x >> (2 * place)) & 3;
            if digit != 0 {
                return digit + 4 * place;
            }
        }
        x
    }

    pub fn quarter(x: u32) -> Option<u32> {
        let half = |x: u32| x.is_multiple_of(2).then_some(x / 2);
        half(half(x)?)
    }

    pub fn twice(x: u32, step: impl Fn(u32) -> u32) -> u32 {
        let once = step(x);
        if once.is_multiple_of(4) { once } else { step(once) }
    }

    pub fn weigh(x: impl View<u32, 1>) -> u32 {
        par(x.shape()[0]).map(|i| x.read([i]) * (i as u32 + 1)).sum()
    }

    // Rust leaves a NaN's bits open, and a GPU may lose a subnormal number or the sign of a zero.
    pub fn bits(x: f32) -> u32 {
        if x.is_nan() || x.abs() < 1e-30 { 7 } else { x.to_bits() }
    }

    pub fn tidy(x: f16) -> f16 {
        if x.widen().abs() > 1e-4 { x } else { f16::of(1.0) }
    }

    pub fn blend(x: f32, y: f32) -> f32 {
        x * 0.3 + y * 0.7
    }

    pub fn take_corner(tile: &mut Tile<u32, 2, 2>) -> u32 {
        let corner = tile[[0, 1]];
        tile[[0, 1]] = 1;
        corner
    }

    pub fn scaled_corner(tile: &Tile<u32, 2, 2>, factor: u32) -> u32 {
        tile[[1, 0]] * factor
    }

    pub fn add_product<T: Number, U: Number, const M: usize, const N: usize, const K: usize>(
        total: &mut Tile<T, M, N>,
        left: &Tile<U, M, K>,
        right: &Tile<U, K, N>,
    ) {
        total.mma(left, right);
    }

    pub fn add_to(row: &mut SliceMut<u32, 1>, term: impl Fn(usize) -> u32) {
        for i in par(row.len()) {
            row[[i]] += term(i);
        }
    }
}

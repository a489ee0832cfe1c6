//! What every generated kernel may name.

pub use tensor_core::prelude::*;

pub const LARGE: u32 = 0xdead_beef;
pub const TABLE: [u32; 5] = [3, 1, 4, 1, 5];

/// The map `x -> self.0 * x + self.1`.
#[derive(Clone, Copy, Value)]
pub struct Pair(pub u32, pub u32);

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

    pub fn twice(x: u32, step: impl Fn(u32) -> u32) -> u32 {
        let once = step(x);
        if once.is_multiple_of(4) { once } else { step(once) }
    }

    pub fn weigh(x: impl View<u32, 1>) -> u32 {
        par(x.shape()[0]).map(|i| x.read([i]) * (i as u32 + 1)).sum()
    }

    pub fn add_to(row: &mut SliceMut<u32, 1>, term: impl Fn(usize) -> u32) {
        for i in par(row.len()) {
            row[[i]] += term(i);
        }
    }
}

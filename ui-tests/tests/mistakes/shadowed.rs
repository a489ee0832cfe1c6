//! Items of the user's under the names of built-ins. rustc finds these, once the macro has passed.

use tensor_core::prelude::*;

#[allow(non_upper_case_globals)]
const limit: u32 = 3;

#[kernel]
fn lower_case_constant(x: u32) -> bool {
    matches!(x, limit if limit > 0) //~
}

mod own_par {
    fn par(n: usize) -> std::ops::Range<usize> {
        1..n
    }

    #[tensor_core::kernel]
    fn clear(#[shape(n)] mut x: tensor_core::SliceMut<u32, 1>) {
        for i in par(n) { //~
            x[[i]] = 0;
        }
    }
}

mod own_tile {
    struct Tile<T, const M: usize, const N: usize>(T);

    impl Tile<f32, 2, 2> {
        fn zeros() -> Self {
            Self(1.0)
        }
    }

    #[tensor_core::kernel]
    fn make() {
        let _ = Tile::<f32, 2, 2>::zeros(); //~
    }
}

mod own_comparison {
    mod cmp {
        pub fn max(a: usize, _: usize) -> usize {
            a
        }
    }

    #[tensor_core::kernel]
    fn larger(a: usize, b: usize) -> usize {
        cmp::max(a, b) //~
    }
}

mod own_macro {
    macro_rules! assert {
        ($condition:expr) => {
            let _ = $condition;
        };
    }

    #[tensor_core::kernel]
    fn check(x: u32) {
        assert!(x > 0); //~
    }
}

fn main() {}

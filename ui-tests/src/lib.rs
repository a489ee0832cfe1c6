//! Kernels in the places where users put them, under the strictest lints. The mistakes that the
//! compiler refuses are in `tests/mistakes`.
//!
//! A kernel may be declared in a doctest:
//!
//! ```
//! use tensor_core::prelude::*;
//!
//! #[kernel(inline)]
//! fn square(x: u32) -> u32 {
//!     x * x
//! }
//!
//! #[kernel]
//! fn sum_of_squares(#[shape(n)] x: Slice<u32, 1>) -> u32 {
//!     par(n).map(|i| square(x[[i]])).sum()
//! }
//!
//! assert_eq!(sum_of_squares(Slice::new(&[3, 4], [2])?)?, 25);
//! # Ok::<(), Error>(())
//! ```

#![forbid(unsafe_code)]
#![deny(warnings, missing_docs, unused_qualifications, unreachable_pub, unused_results)]
#![deny(single_use_lifetimes, unused_lifetimes, trivial_casts, trivial_numeric_casts)]
#![deny(clippy::pedantic, clippy::nursery)]

use tensor_core::prelude::*;

/// The least and the greatest of some numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Value)]
pub struct Span<T> {
    /// The least.
    pub low: T,
    /// The greatest.
    pub high: T,
}

/// The smallest span that holds both.
#[kernel(inline)]
pub fn union<T: Number>(a: Span<T>, b: Span<T>) -> Span<T> {
    Span { low: a.low.min(b.low), high: a.high.max(b.high) }
}

/// Sets each element of `row` from the same element of `from`, and counts the call.
#[kernel(inline)]
pub fn apply<T: Number>(
    #[shape(n)] from: impl View<T, 1>,
    #[shape(n)] row: &mut SliceMut<T, 1>,
    calls: &mut u32,
    change: impl Fn(T) -> T,
) {
    for i in par(n) {
        row[[i]] = change(from.read([i]));
    }
    *calls += 1;
}

/// Subtracts from each row its least element, and gives the span of all the elements.
#[kernel(cpu(STEP = 1), gpu(STEP = 1))]
pub fn lower_rows<T: Number, const STEP: usize>(
    #[shape(rows, cols)] x: Slice<T, 2>,
    #[shape(rows, cols)] mut out: SliceMut<T, 2>,
    #[shape(rows + 1)] mut counts: SliceMut<u32, 1>,
) -> Span<T> {
    for i in par(rows).step_by(STEP) {
        let (least, mut calls) = (par(cols).map(|j| x[[i, j]]).min(), 0);
        apply(x.at(i), &mut out.at_mut(i), &mut calls, |value| value - least);
        counts[[i + 1]] = calls;
    }
    let spans = par([rows, cols]).map(|p| Span { low: x[p], high: x[p] });
    spans.reduce(Span { low: T::MAX, high: T::MIN }, union)
}

/// Needs a turbofish, and has no view.
#[kernel]
pub fn triangle<const N: usize>() -> usize {
    par(0..=N).map(|i| i).sum()
}

/// Kernels that a macro writes, in a module that imports nothing and gives names other meanings.
#[no_implicit_prelude]
pub mod bare {
    /// Not the standard one.
    #[derive(Debug)]
    pub struct Result;

    macro_rules! elementwise {
        ($name:ident: $type:ty, |$value:ident| $formula:expr) => {
            /// Applies a formula in place.
            #[::tensor_core::kernel]
            pub fn $name(#[shape(n)] mut x: ::tensor_core::SliceMut<$type, 1>) {
                for i in ::tensor_core::par(n) {
                    let ($value, scale) = (x[[i]], 10);
                    x[[i]] = scale * $formula;
                }
            }
        };
    }

    // These names are the macro's own too.
    elementwise!(add_one: i32, |scale| scale + 1);
    elementwise!(square: u8, |i| i * i);
}

#[cfg(test)]
mod tests {
    use super::{Device, Error, Span, Tensor, bare, kernel, lower_rows, triangle};

    #[test]
    fn kernels_work_under_strict_lints() -> Result<(), Error> {
        let (cpu, x) = (&Device::cpu(), Tensor::from_vec(vec![3, 5, 9, 8], [2, 2])?);
        let (mut out, mut counts) = (Tensor::zeros([2, 2], cpu)?, Tensor::zeros([3], cpu)?);
        assert_eq!(lower_rows(&x, &mut out, &mut counts)?, Span { low: 3, high: 9 });
        assert_eq!((out.to_vec()?, counts.to_vec()?), (vec![0, 2, 1, 0], vec![0, 1, 1]));
        assert_eq!(triangle::<4>(cpu)?, 10);
        Ok(())
    }

    #[test]
    fn a_macro_keeps_its_hygiene_and_its_grouping() -> Result<(), Error> {
        let (mut x, mut bytes) = (Tensor::from_vec(vec![2], [1])?, Tensor::from_vec(vec![3], [1])?);
        bare::add_one(&mut x)?;
        bare::square(&mut bytes)?;
        assert_eq!((x[[0]], bytes[[0]]), (30, 90));
        Ok(())
    }

    #[test]
    fn a_kernel_and_its_helper_may_be_inside_a_function() -> Result<(), Error> {
        const FACTOR: u32 = 3;

        #[kernel(inline)]
        fn scaled(x: u32) -> u32 {
            x * FACTOR
        }

        #[kernel]
        fn twice(x: u32) -> u32 {
            const OFFSET: u32 = 1;
            scaled(scaled(x)) + OFFSET
        }

        assert_eq!(twice(&Device::cpu(), 2)?, 19);
        Ok(())
    }
}

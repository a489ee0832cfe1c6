//! A function gives the same bits wherever in a kernel it is computed, and in every form on the host.

use std::cell::OnceCell;

use tensor_core::prelude::*;

use crate::support::{everywhere, poisoned, vector};

const FUNCTIONS: usize = 12;

#[kernel(inline)]
fn functions<T: Float>(x: T) -> [T; FUNCTIONS] {
    [
        x.exp(),
        x.ln(),
        x.sin(),
        x.tanh(),
        x.erf(),
        x.atan(),
        x.cbrt(),
        x.rsqrt(),
        x.to_radians(),
        x.powi(-5),
        x.powf(T::of(1.7)),
        x.mul_add(x, T::of(-0.3)),
    ]
}

/// The rows of `out` are from a parameter, from a value that lanes share, and from lanes.
#[kernel]
fn in_three_places<T: Float>(
    given: T,
    #[shape(n)] x: Slice<T, 1>,
    #[shape(3, FUNCTIONS, n)] mut out: SliceMut<T, 3>,
) {
    let early = functions(given);
    for i in par(n) {
        let (shared, own) = (functions(x[[0]]), functions(x[[i]]));
        for which in 0..FUNCTIONS {
            out[[0, which, i]] = early[which];
            out[[1, which, i]] = shared[which];
            out[[2, which, i]] = own[which];
        }
    }
}

fn check<T: Float>() {
    for argument in (1..40).map(|step| T::of(f64::from(step * step) * 0.0071)) {
        let in_reference = OnceCell::new();
        everywhere(|device| {
            if !device.supports::<T>() {
                return Ok(());
            }
            let mut out = poisoned([3, FUNCTIONS, 2], device)?;
            in_three_places(argument, &vector([argument; 2], device)?, &mut out)?;
            let out = out.to_vec()?;
            let rows: Vec<_> = out.chunks(2 * FUNCTIONS).collect();
            assert_eq!([rows[0], rows[1]], [rows[2]; 2], "of {argument}");
            if !device.is_gpu() {
                assert_eq!(&out, in_reference.get_or_init(|| out.clone()), "of {argument}");
            }
            Ok(())
        });
    }
}

#[test]
fn a_function_has_one_result_for_one_argument() {
    check::<f32>();
    check::<f64>();
    check::<f16>();
}

#[test]
fn a_constant_argument_changes_nothing() {
    #[kernel]
    fn differences(#[shape(n)] x: Slice<f32, 1>) -> u32 {
        par(n)
            .map(|i| {
                let (known, loaded) = (functions(2.37f32), functions(x[[i]]));
                let mut differences = 0;
                for which in 0..FUNCTIONS {
                    differences |= u32::from(known[which] != loaded[which]) << which;
                }
                differences
            })
            .max()
    }

    everywhere(|device| {
        assert_eq!(differences(&vector([2.37; 20], device)?)?, 0);
        Ok(())
    });
}

#[test]
fn the_maximum_is_found_by_its_exponential() {
    #[kernel]
    fn count_peaks(#[shape(n)] x: Slice<f32, 1>) -> u32 {
        let max = par(n).map(|i| x[[i]]).max();
        par(n).map(|i| u32::from(x[[i]].exp() == max.exp())).sum()
    }

    everywhere(|device| {
        for case in 0..50 {
            let x = vector((0..64).map(|i| case as f32 * 0.037 - i as f32), device)?;
            assert_eq!(count_peaks(&x)?, 1, "in case {case}");
        }
        Ok(())
    });
}

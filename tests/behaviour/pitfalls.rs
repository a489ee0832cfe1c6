//! Inputs on which other tensor libraries and kernel languages have gone wrong.

use tensor_core::ErrorKind;
use tensor_core::prelude::*;
use tensor_workspace::examples::{argmax, axpy, softmax};

use crate::support::{
    assert_close, assert_each, everywhere, gpus, iota, on_the_host, poisoned, vector,
};

#[kernel]
fn copy<const R: usize>(
    #[shape(..dims)] x: Slice<i32, R>,
    #[shape(..dims)] mut out: SliceMut<i32, R>,
) {
    for p in par(dims) {
        out[p] = x[p];
    }
}

#[kernel]
fn row_sums<T: Float>(#[shape(h, w)] x: Slice<T, 2>, #[shape(h)] mut out: SliceMut<f32, 1>) {
    for i in par(h) {
        out[[i]] = par(w).map(|j| x[[i, j]]).sum().cast();
    }
}

#[test]
fn rows_that_overlap_and_axes_that_only_look_dense() {
    on_the_host(|device| {
        let data: Vec<_> = (0..72).collect();
        let (mut rows, mut sparse) =
            (poisoned([1, 9, 4], device)?, poisoned([1, 1, 1, 9], device)?);
        copy(Slice::with_strides(&data[..12], [1, 9, 4], [12, 1, 1], 0)?, &mut rows)?;
        copy(Slice::with_strides(&data, [1, 1, 1, 9], [72, 1, 72, 8], 0)?, &mut sparse)?;
        assert_each(&rows, |[_, i, j]| (i + j) as i32);
        assert_each(&sparse, |[.., j]| 8 * j as i32);
        Ok(())
    });
}

#[test]
fn negative_steps_and_empty_launches() {
    everywhere(|device| {
        copy(&iota([0, 0], device)?, &mut poisoned([0, 0], device)?)?;
        copy(iota([0], device)?.view().flip(0)?, &mut poisoned([0], device)?)?;
        let (mut out, mut sums) = (poisoned([5], device)?, poisoned([2], device)?);
        copy(iota([5], device)?.view().flip(0)?, &mut out)?;
        row_sums(&iota::<f32, 2>([2, 0], device)?, &mut sums)?;
        assert_eq!((out.to_vec()?, sums.to_vec()?), (vec![4, 3, 2, 1, 0], vec![0.0; 2]));
        Ok(())
    });
}

/// Only the pages that are touched take memory.
#[test]
fn an_offset_beyond_31_bits() {
    #[kernel]
    fn pick(
        #[shape(n)] rows: Slice<u32, 1>,
        x: Slice<u8, 1>,
        #[shape(n)] mut out: SliceMut<u8, 1>,
    ) {
        for i in par(n) {
            out[[i]] = x[[rows[[i]] as usize]] + x[[i + 300]];
        }
    }

    let mut data = vec![0; 2_508_718_081];
    data[2_508_718_080] = 7;
    on_the_host(|device| {
        let (x, mut out) =
            (Slice::with_strides(&data, [320], [7_864_320], 0)?, poisoned([20], device)?);
        pick(&vector((300..320).rev(), device)?, x, &mut out)?;
        assert_each(&out, |[i]| if i % 19 == 0 { 7 } else { 0 });
        Ok(())
    });
    for device in gpus() {
        let picked = || {
            let mut x = Tensor::zeros_with_strides([320], [7_864_320], &device)?;
            x.view_mut().narrow(0, 319..320)?.fill(7)?;
            let mut out = poisoned([20], &device)?;
            pick(&vector((300..320).rev(), &device)?, &x, &mut out)?;
            out.to(&Device::cpu())
        };
        match picked() {
            Ok(out) => assert_each(&out, |[i]| if i % 19 == 0 { 7 } else { 0 }),
            Err(error) => assert_eq!(error.kind(), ErrorKind::Limit, "{error}"),
        }
    }
}

#[test]
fn a_first_launch_updates_in_place_once() {
    #[kernel]
    fn double(mut x: SliceMut<f32, 1>) {
        for i in par(x.len()) {
            x[[i]] *= 2.0;
        }
    }

    everywhere(|device| {
        let mut x = vector([1.0], device)?;
        double(&mut x)?;
        axpy(1.0, &vector([0.5], device)?, &mut x)?;
        assert_eq!(x.to_vec()?, [2.5]);
        Ok(())
    });
}

#[test]
fn an_output_that_is_not_read_may_hold_nan() {
    #[kernel]
    fn blend(beta: f32, #[shape(n)] mut out: SliceMut<f32, 1>) {
        for i in par(n) {
            out[[i]] = 1.0 + if beta == 0.0 { 0.0 } else { beta * out[[i]] };
        }
    }

    everywhere(|device| {
        let mut out = poisoned([20], device)?;
        blend(0.0, &mut out)?;
        assert_each(&out, |_| 1.0);
        Ok(())
    });
}

#[test]
fn softmax_and_argmax_of_masked_values() {
    const MASKED: f32 = f32::NEG_INFINITY;
    everywhere(|device| {
        let chunk = Tensor::from_fn([1, 4097], |[_, j]| if j < 4096 { MASKED } else { 0.0 })?;
        let (mut weights, mut row) = (poisoned([1, 4097], device)?, iota([1, 64], device)?);
        softmax(&chunk.to(device)?, &mut weights)?;
        assert_each(&weights, |[_, j]| f32::from(j == 4096));
        let masked = vector([MASKED; 64], device)?;
        softmax(masked.view().reshape([1, 64])?, &mut row)?;
        assert_close(&row, 0.0, |_| f64::NAN);
        assert_eq!(argmax(&masked)?.1, 0);
        assert_eq!(argmax(&vector([3.0, f32::NAN, 1.0, 5.0], device)?)?.1, 1);
        Ok(())
    });
}

#[test]
fn a_layer_norm_far_from_zero() {
    #[kernel]
    fn layer_norm(#[shape(n)] x: Slice<f32, 1>, #[shape(n)] mut out: SliceMut<f32, 1>) {
        let mean = par(n).map(|i| x[[i]]).sum() / n as f32;
        let centred = par(n).map(|i| x[[i]] - mean);
        let scale = (centred.map(|d| d * d).sum() / n as f32 + 1e-5).rsqrt();
        for i in par(n) {
            out[[i]] = centred.read(i) * scale;
        }
    }

    everywhere(|device| {
        let mut out = poisoned([4], device)?;
        layer_norm(&vector([40_000.0, 40_001.0, 40_002.0, 40_003.0], device)?, &mut out)?;
        assert_close(&out, 1e-5, |[i]| [-1.34164, -0.44721, 0.44721, 1.34164][i]);
        Ok(())
    });
}

#[test]
fn halves_are_summed_in_single_precision() {
    everywhere(|device| {
        let ones = Tensor::from_fn([4096, 16], |_| f16::ONE)?.to(device)?;
        let (mut columns, mut total) = (poisoned([16], device)?, poisoned([1], device)?);
        row_sums(ones.view().transpose(0, 1)?, &mut columns)?;
        row_sums(ones.view().reshape([1, 65_536])?.narrow(1, 0..65_520)?, &mut total)?;
        assert_each(&columns, |_| 4096.0);
        assert_each(&total, |_| 65_520.0);
        Ok(())
    });
}

#[test]
fn constants_and_memory_give_the_same_edge_cases() {
    #[kernel]
    fn edges(x: Slice<f32, 1>, #[shape(2, 6, n)] mut out: SliceMut<f32, 3>) {
        let cases = |[minus_five, large, minus_one, nan, low]: [f32; 5]| {
            let casts = [large as u8 as f32, minus_one as u32 as f32, nan as i32 as f32];
            [minus_five % 3.0, casts[0], casts[1], casts[2], low, (large / 6.0).tanh()]
        };
        for i in par(n) {
            let constant = cases([-5.0, 300.0, -1.0, f32::NAN, f32::NEG_INFINITY]);
            let loaded = cases(x.load::<5>([i / n]));
            for k in 0..6 {
                (out[[0, k, i]], out[[1, k, i]]) = (constant[k], loaded[k]);
            }
        }
    }

    everywhere(|device| {
        let mut out = poisoned([2, 6, 20], device)?;
        edges(&vector([-5.0, 300.0, -1.0, f32::NAN, f32::NEG_INFINITY], device)?, &mut out)?;
        assert_each(&out, |[_, k, _]| [-2.0, 255.0, 0.0, 0.0, f32::NEG_INFINITY, 1.0][k]);
        Ok(())
    });
}

/// These are names that generated code uses, or that shaders reserve.
#[test]
fn no_name_is_taken() {
    #[kernel]
    fn launch(
        (kernel, scope, client, simd): (i32, i32, i32, i32),
        cx: i32,
        r#loop: i32,
        #[shape(form)] views: Slice<i32, 1>,
        #[shape(form)] mut launch: SliceMut<i32, 1>,
    ) {
        for first in par(form) {
            let (on, l, r, lane) = (kernel + scope, client + simd, cx + r#loop, views[[first]]);
            launch[[first]] = if lane > 0 { 1 } else { 0 } + on * l * r;
        }
    }

    everywhere(|device| {
        let mut out = poisoned([2], device)?;
        launch((1, 2, 3, 4), 5, 6, &iota([2], device)?, &mut out)?;
        assert_eq!(out.to_vec()?, [231, 232]);
        Ok(())
    });
}

#[test]
fn variables_may_have_the_upper_case_names_of_a_formula() {
    #[kernel]
    #[allow(non_snake_case)]
    fn scale(K: i32, A: Slice<i32, 1>, mut C: SliceMut<i32, 1>) {
        let (N, F) = (A.len(), |X: i32| K * X);
        for I in par(N) {
            C[[I]] = F(A[[I]]);
        }
    }

    everywhere(|device| {
        let mut out = poisoned([3], device)?;
        scale(5, &iota([3], device)?, &mut out)?;
        assert_eq!(out.to_vec()?, [0, 5, 10]);
        Ok(())
    });
}

#[test]
#[deny(warnings)]
#[rustfmt::skip]
fn a_body_on_one_line_raises_no_warning() -> Result<(), Error> {
    #[kernel]
    fn double(v: u32) -> u32 { 2 * v }
    assert_eq!(double(&Device::cpu(), 4)?, 8);
    Ok(())
}

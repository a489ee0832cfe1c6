//! Tiles: loading, storing, converting and multiplying them.

use tensor_core::ErrorKind;
use tensor_core::prelude::*;
use tensor_workspace::examples::{attention, calling, matmul};

use crate::support::{
    assert_close, assert_each, assert_mentions, everywhere, failure, gpus, iota, poisoned, random,
};

#[test]
fn the_calling_example_runs() {
    calling().unwrap();
}

#[test]
fn matmul_pads_and_clips() {
    everywhere(|device| {
        for [m, n, k] in [[0, 3, 2], [2, 3, 0], [1, 1, 1], [17, 37, 5], [3, 257, 4], [5, 2, 259]] {
            let (a, b, mut c) = (random([m, k], 1), random([n, k], 2), poisoned([m, n], device)?);
            matmul(&a.to(device)?, b.to(device)?.view().transpose(0, 1)?, &mut c)?;
            assert_close(&c, 1e-5, |[i, j]| (0..k).map(|p| f64::from(a[[i, p]] * b[[j, p]])).sum());
        }
        Ok(())
    });
}

#[test]
fn attention_is_causal() {
    let (len, depth) = (67, 8);
    let [q, k, v] = [1, 2, 3].map(|seed| random([2, len, depth], seed));
    everywhere(|device| {
        let mut out = poisoned([2, len, depth], device)?;
        attention::<f32, 8>(&q.to(device)?, &k.to(device)?, &v.to(device)?, &mut out)?;
        assert_close(&out, 1e-5, |[h, i, d]| {
            let weight = |j| {
                ((0..depth).map(|e| f64::from(q[[h, i, e]] * k[[h, j, e]])).sum::<f64>()
                    / 8f64.sqrt())
                .exp()
            };
            (0..=i).map(|j| weight(j) * f64::from(v[[h, j, d]])).sum::<f64>()
                / (0..=i).map(weight).sum::<f64>()
        });
        Ok(())
    });
}

#[kernel]
fn transposed_products<T: Number, A: Number>(
    a: Slice<T, 2>,
    b: Slice<T, 2>,
    mut out: SliceMut<A, 3>,
) {
    for only in par(1) {
        let (left, right) = (a.tile::<19, 21>([0, 0]), b.tile::<35, 19>([0, 0]));
        let mut total = Tile::<A, 21, 35>::zeros();
        total.mma(&left.t(), &right.t());
        out.store_tile([only, 0, 0], &total);
    }
}

fn check_transposed_products<T: Number, A: Number>() {
    let element = |[i, j]: [usize; 2]| ((i * 5 + j * 3) % 7) as f64 - 3.0;
    everywhere(|device| {
        if !(device.supports::<T>() && device.supports::<A>()) {
            return Ok(());
        }
        let [a, b] = [[19, 21], [35, 19]]
            .map(|shape| Tensor::from_fn(shape, |p| T::of(element(p)))?.to(device));
        let mut out = poisoned::<A, 3>([1, 21, 35], device)?;
        transposed_products(&a?, &b?, &mut out)?;
        assert_close(&out, 0.0, |[_, i, j]| {
            (0..19).map(|p| element([p, i]) * element([j, p])).sum()
        });
        Ok(())
    });
}

#[test]
fn operands_may_be_transposed_and_narrower() {
    check_transposed_products::<f32, f32>();
    check_transposed_products::<f16, f32>();
    check_transposed_products::<f32, f64>();
    check_transposed_products::<i8, i32>();
}

#[kernel]
fn summaries(x: Slice<i32, 2>, #[shape(2, 4)] mut out: SliceMut<i32, 2>) {
    let squares = x.tile::<4, 8>([1, 2]).map(|v| v * v);
    let (sums, peaks) = (squares.row_sum(), squares.cast::<u8>().row_max());
    for row in par(4) {
        out[[0, row]] = sums[row];
        out[[1, row]] = peaks[row] as i32;
    }
}

#[test]
fn map_cast_and_row_reductions_see_the_padding() {
    everywhere(|device| {
        let (x, mut out) =
            (Tensor::from_vec((0..20).collect(), [4, 5])?.to(device)?, poisoned([2, 4], device)?);
        summaries(&x, &mut out)?;
        assert_eq!(out.to_vec()?, [194, 509, 974, 0, 81, 196, 105, 0]);
        Ok(())
    });
}

#[kernel(inline)]
fn add_square(total: &mut Tile<i32, 2, 2>, of: &Tile<i32, 2, 2>) {
    total.mma(of, of);
}

#[kernel]
fn copies(#[shape(n, 2, 2)] x: Slice<i32, 3>, #[shape(n, 2, 6)] mut out: SliceMut<i32, 3>) {
    for i in par(n) {
        let mut changing = x.tile::<2, 2>([i, 0, 0]);
        let before = changing.t();
        changing = changing.t();
        changing[[0, 0]] = 10;
        out.store_tile([i, 0, 0], &before);
        out.store_tile([i, 0, 2], &changing);
        add_square(&mut changing, &before);
        out.store_tile([i, 0, 4], &changing);
    }
}

#[test]
fn a_tile_is_a_value_that_helpers_may_borrow() {
    let expected = [[1, 3, 10, 3, 17, 18], [2, 4, 2, 4, 12, 26]];
    everywhere(|device| {
        let x = Tensor::from_fn([3, 2, 2], |[_, i, j]| (2 * i + j + 1) as i32)?.to(device)?;
        let mut out = poisoned([3, 2, 6], device)?;
        copies(&x, &mut out)?;
        assert_each(&out, |[_, i, j]| expected[i][j]);
        Ok(())
    });
}

#[kernel]
fn corner<const SIDE: usize>(x: Slice<f32, 3>, layer: usize, mut out: SliceMut<f32, 3>) {
    for only in par(1) {
        out.store_tile([only, 0, 0], &x.tile::<SIDE, SIDE>([layer, 0, 0]).t());
    }
}

#[test]
fn only_the_last_two_axes_are_padded() {
    everywhere(|device| {
        let (x, mut out) = (random([2, 3, 3], 1).to(device)?, poisoned([1, 3, 3], device)?);
        assert_eq!(failure(corner::<4>(&x, 2, &mut out), device).kind(), ErrorKind::OutOfBounds);
        Ok(())
    });
}

#[test]
fn a_huge_tile_fits_the_cpu_and_is_refused_by_a_gpu() -> Result<(), Error> {
    let (x, mut out) = (random([1, 3, 3], 1), poisoned([1, 3, 3], &Device::cpu())?);
    corner::<2048>(&x, 0, &mut out)?;
    assert_each(&out, |[_, i, j]| x[[0, j, i]]);
    for gpu in gpus() {
        let error = failure(corner::<2048>(&x.to(&gpu)?, 0, &mut out.to(&gpu)?), &gpu);
        assert_eq!(error.kind(), ErrorKind::Limit);
        assert_mentions(&error, &["bytes"]);
    }
    Ok(())
}

#[kernel]
fn wider_than_its_step(#[shape(m, n)] x: Slice<f32, 2>, mut out: SliceMut<f32, 2>) {
    for [i, j] in par([m, n]).step_by([4, 4]) {
        out.store_tile([i, j], &x.tile::<4, 8>([i, j]));
    }
}

#[test]
fn tiles_that_would_overlap_fail_as_the_loop_starts() {
    everywhere(|device| {
        let (x, mut out) = (random([4, 8], 1).to(device)?, poisoned([4, 8], device)?);
        assert_eq!(failure(wider_than_its_step(&x, &mut out), device).kind(), ErrorKind::Race);
        Ok(())
    });
}

#[kernel]
fn swapped(#[shape(n, 2, 2)] x: Slice<i32, 3>, #[shape(n, 2, 6)] mut out: SliceMut<i32, 3>) {
    for i in par(n) {
        let (mut a, mut b) = (x.tile::<2, 2>([i, 0, 0]), Tile::<i32, 2, 2>::zeros());
        let old = &a.t();
        (a, b) = (b, a);
        out.store_tile([i, 0, 0], &a);
        out.store_tile([i, 0, 2], &b);
        out.store_tile([i, 0, 4], old);
    }
}

#[test]
fn tuples_and_transposes_keep_what_a_tile_held() {
    everywhere(|device| {
        let (x, mut out) = (
            Tensor::from_vec(vec![1, 2, 3, 4], [1, 2, 2])?.to(device)?,
            poisoned([1, 2, 6], device)?,
        );
        swapped(&x, &mut out)?;
        assert_eq!(out.to_vec()?, [0, 0, 1, 2, 1, 3, 0, 0, 3, 4, 2, 4]);
        Ok(())
    });
}

#[test]
fn tf32_products_are_exact_for_short_mantissas() {
    #[kernel]
    fn square(x: Slice<f32, 2>, mut out: SliceMut<f32, 2>) {
        let (tile, mut total) = (x.tile::<16, 16>([0, 0]), Tile::<f32, 16, 16>::zeros());
        total.mma_tf32(&tile, &tile);
        out.store_tile([0, 0], &total);
    }
    everywhere(|device| {
        let mut out = poisoned([9, 9], device)?;
        square(&crate::support::iota([9, 9], device)?, &mut out)?;
        assert_each(&out, |[i, j]| (0..9).map(|p| (9 * i + p) * (9 * p + j)).sum::<usize>() as f32);
        Ok(())
    });
}

#[test]
fn a_closure_may_write_its_own_tile_and_load_it_through_a_layout() {
    use tensor_core::layout::Padded;

    #[kernel]
    fn corners(x: Slice<u32, 2>) -> u32 {
        let corner = |shift: usize| {
            let mut tile =
                x.through(Padded { before: [0, shift], after: [0, 0] }).tile::<2, 2>([0, 0]);
            tile[[0, 0]] += 1;
            tile.mma(&tile.t(), &tile.map(|e| e + 1));
            tile[[1, 1]]
        };
        par(2).map(corner).sum()
    }

    everywhere(|device| {
        // The tiles are [[1, 1], [2, 3]] and [[1, 0], [0, 2]].
        assert_eq!(corners(&iota([2, 2], device)?)?, (3 + 2 + 3 * 4) + (2 + 2 * 3));
        Ok(())
    });
}

#[test]
fn a_helpers_sizes_follow_from_its_tiles() {
    #[kernel(inline)]
    fn last<const M: usize, const N: usize>(tile: &Tile<u32, M, N>) -> u32 {
        tile[[M - 1, N - 1]] + 100 * M as u32
    }

    #[kernel]
    fn corners(x: Slice<u32, 2>) -> [u32; 2] {
        [last(&x.tile::<2, 3>([0, 0])), last(&x.tile::<1, 4>([0, 0]).t())]
    }

    everywhere(|device| {
        assert_eq!(corners(&iota([4, 4], device)?)?, [206, 403]);
        Ok(())
    });
}

//! A value keeps what it had when it was made, although a kernel may read it later.

use tensor_core::ErrorKind;
use tensor_core::prelude::*;

use crate::support::{assert_fails, everywhere, vector};

#[kernel(inline)]
fn take_corner(tile: &mut Tile<f32, 2, 2>) -> f32 {
    let corner = tile[[0, 1]];
    tile[[0, 1]] = 0.0;
    corner
}

#[kernel(inline)]
fn scaled_corner(tile: &Tile<f32, 2, 2>, factor: f32) -> f32 {
    tile[[1, 0]] * factor
}

#[kernel(inline)]
fn clear_and_read(tile: &Tile<f32, 2, 2>, other: &mut Tile<f32, 2, 2>) -> f32 {
    take_corner(other) + tile[[1, 0]]
}

#[kernel(inline)]
fn through_a_reference(tile: &mut Tile<f32, 2, 2>) -> f32 {
    scaled_corner(&tile.t(), take_corner(tile))
}

/// Each body starts with the tile `[[1, 2], [3, 4]]`, and must give what it does as ordinary Rust.
macro_rules! tiles_as_in_rust {
    ($($name:ident: |$tile:ident| $body:expr;)*) => {$(
        #[test]
        #[allow(unused_assignments, reason = "the assignment must go unseen")]
        fn $name() {
            #[kernel]
            fn compiled(x: Slice<f32, 2>) -> f32 {
                let mut $tile = x.tile::<2, 2>([0, 0]);
                $body
            }

            let x = Tensor::from_vec(vec![1.0, 2.0, 3.0, 4.0], [2, 2]).unwrap();
            let mut $tile = x.view().tile::<2, 2>([0, 0]);
            let expected: f32 = $body;
            everywhere(|device| {
                assert_eq!(compiled(&x.to(device)?)?, expected);
                Ok(())
            });
        }
    )*};
}

tiles_as_in_rust! {
    a_transpose_before_another_argument: |a| scaled_corner(&a.t(), take_corner(&mut a));
    a_transpose_of_a_borrowed_tile: |a| through_a_reference(&mut a);
    a_transpose_of_what_the_helper_writes: |a| clear_and_read(&a.t(), &mut a);
    a_transpose_that_a_closure_is_given: |a| {
        let scaled = |tile: &Tile<f32, 2, 2>, factor: f32| tile[[1, 0]] * factor;
        scaled(&a.t(), take_corner(&mut a))
    };
    a_transpose_before_its_index: |a| a.t()[[take_corner(&mut a) as usize - 1, 0]];
    a_transpose_before_its_methods_argument: |a| a.t().read([take_corner(&mut a) as usize - 1, 0]);
    a_transpose_before_the_other_operand: |a| {
        let mut total = Tile::<f32, 2, 2>::zeros();
        total.mma(&a.t(), { a[[0, 1]] = 7.0; &a });
        total[[1, 0]]
    };
    a_transpose_before_a_guard: |a| match a.t() {
        _ if take_corner(&mut a) < 0.0 => 0.0,
        tile => tile[[1, 0]],
    };
    a_tile_that_a_block_has_moved: |a| {
        let moved = &{ a };
        a = Tile::<f32, 2, 2>::zeros();
        moved[[0, 1]]
    };
    a_tile_that_a_closure_has_taken: |a| {
        let corner = move || a[[0, 1]];
        a = Tile::<f32, 2, 2>::zeros();
        corner()
    };
}

#[kernel]
fn running_totals(#[shape(n)] x: Slice<u32, 1>, #[shape(n)] mut out: SliceMut<u32, 1>) {
    let totals = par(n).map(|i| x[[i]]).scan(0, |a, b| a + b);
    out[[0]] = 9;
    for (i, total) in totals {
        out[[i]] += total;
    }
}

#[test]
fn a_scan_may_wait_while_other_memory_is_written() {
    everywhere(|device| {
        let mut out = Tensor::zeros([3], device)?;
        running_totals(&vector([1, 2, 3], device)?, &mut out)?;
        assert_eq!(out.to_vec()?, [10, 3, 6]);
        Ok(())
    });
}

#[kernel]
fn product_if(wanted: bool, x: Slice<f32, 2>, mut out: SliceMut<f32, 2>) {
    let mut total = Tile::<f32, 4, 4>::zeros();
    let left = par([4, 4]).map(|p| x[p]).tile::<4, 4>([0, 0]);
    if !wanted {
        return;
    }
    total.mma(&left, &x.tile::<4, 4>([0, 0]));
    out.store_tile([0, 0], &total);
}

#[test]
fn a_load_that_faults_does_not_wait_for_its_product() {
    everywhere(|device| {
        let (x, mut out) = (Tensor::zeros([2, 2], device)?, Tensor::zeros([4, 4], device)?);
        assert_fails(product_if(false, &x, &mut out), device, ErrorKind::OutOfBounds, &["`x`"]);
        Ok(())
    });
}

#[test]
fn a_result_is_a_fault_only_where_it_is_unwrapped() {
    #[kernel]
    fn fifth(x: Slice<u32, 1>, mut start: usize, is_wanted: bool) -> u32 {
        let part = x.narrow(0, start..start + 5);
        start += 100;
        if is_wanted { part.unwrap()[[4]] } else { start as u32 }
    }

    everywhere(|device| {
        let x = vector(0..8, device)?;
        assert_eq!([fifth(&x, 2, true)?, fifth(&x, 4, false)?], [6, 104]);
        assert_fails(fifth(&x, 4, true), device, ErrorKind::Assertion, &["`narrow`"]);
        Ok(())
    });
}

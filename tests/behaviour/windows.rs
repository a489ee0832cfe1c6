//! The CPU copies a window of a view by its strides, or multiplies it where it is.

use tensor_core::prelude::*;

use crate::support::{Outcome, assert_close, iota, on_the_host, poisoned};

const M: usize = 19;
const K: usize = 35;
/// Wider than one block of the micro-kernel.
const N: usize = 70;

#[kernel(inline)]
fn product<T: Number>(a: impl View<T, 2>, b: impl View<T, 2>, mut out: SliceMut<T::Acc, 2>) {
    let mut total = Tile::<T::Acc, M, N>::zeros();
    total.mma(&a.tile::<M, K>([1, 0]), &b.tile::<K, N>([0, 2]));
    out.store_tile([0, 0], &total);
}

#[kernel(inline)]
fn of_transposes<T: Number>(a: Slice<T, 2>, b: Slice<T, 2>, out: SliceMut<T::Acc, 2>) {
    product(a.transpose(0, 1)?, b.transpose(0, 1)?, out);
}

/// The same product in five ways. The last is no window, and doubles it.
#[kernel]
fn products<T: Number>(
    #[shape(m, k)] a: Slice<T, 2>,
    #[shape(k, _)] b: Slice<T, 2>,
    mut out: SliceMut<T::Acc, 3>,
) {
    let (mut plain, mut turned) = (Tile::<T::Acc, M, N>::zeros(), Tile::<T::Acc, M, N>::zeros());
    plain.mma(&a.tile::<M, K>([1, 0]), &b.tile::<K, N>([0, 2]));
    out.store_tile([0, 0, 0], &plain);
    turned.mma(&a.transpose(0, 1)?.tile::<K, M>([0, 1]).t(), &b.tile::<K, N>([0, 2]));
    out.store_tile([1, 0, 0], &turned);
    product(a, b, out.at_mut(2));
    of_transposes(a.transpose(0, 1)?, b.transpose(0, 1)?, out.at_mut(3));
    product(par([m, k]).map(|p| a[p] + a[p]), b, out.at_mut(4));
}

fn check_products<T: Number>() -> Outcome {
    let stored = Tensor::from_fn([80, 80], |[i, j]| T::of(((i * 5 + j * 3) % 7) as f64 - 3.0))?;
    let whole = stored.view();
    let layouts = [
        whole,
        whole.transpose(0, 1)?,
        whole.flip(0)?,
        whole.slice(s![..;2, ..;-2])?,
        whole.narrow(1, 3..4)?.broadcast_to([80, 80])?,
    ];
    on_the_host(|device| {
        for (layout, [m, k, n]) in
            layouts.into_iter().flat_map(|it| [[18, 33, 72], [8, 3, 5]].map(|size| (it, size)))
        {
            let (a, b) =
                (layout.window([1, 2], [m, k]), whole.transpose(0, 1)?.window([3, 1], [k, n]));
            let mut out = poisoned([5, M, N], device)?;
            products(a, b, &mut out)?;
            assert_close(&out, 0.0, |[way, i, j]| {
                let term = |p| {
                    a.read_checked([i + 1, p]).cast::<f64>()
                        * b.read_checked([p, j + 2]).cast::<f64>()
                };
                (0..k).map(term).sum::<f64>() * if way == 4 { 2.0 } else { 1.0 }
            });
        }
        Ok(())
    });
    Ok(())
}

#[test]
fn a_product_is_the_same_for_any_strides() -> Outcome {
    check_products::<f32>()?;
    check_products::<f16>()
}

#[test]
fn a_helper_keeps_the_operand_that_it_then_overwrites() {
    #[kernel(inline)]
    fn square_the_old(mut x: SliceMut<f32, 2>) {
        let (old, right) = (x.tile::<2, 2>([0, 0]), x.tile::<2, 2>([0, 0]));
        let mut total = Tile::<f32, 2, 2>::zeros();
        x[[0, 1]] = 100.0;
        total.mma(&old, &right);
        x.store_tile([0, 0], &total);
    }

    #[kernel]
    fn in_place(mut x: SliceMut<f32, 2>) {
        square_the_old(x.reborrow());
    }

    on_the_host(|device| {
        let mut x = iota([2, 2], device)?;
        in_place(&mut x)?;
        assert_eq!(x.to_vec()?, [2.0, 3.0, 6.0, 11.0]);
        Ok(())
    });
}

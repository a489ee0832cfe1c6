//! Padding adds nothing to a product, and neither does what attention masks.

use tensor_core::prelude::*;
use tensor_kernels::Mask;

use crate::support::{assert_close, everywhere, poisoned, random};

#[kernel(inline)]
fn add_product<T: Float>(total: &mut Tile<f32, 16, 16>, a: &Tile<T, 16, 16>, b: &Tile<T, 16, 16>) {
    total.mma(a, b);
}

/// Each layer of `out` is the whole tile of one way to multiply.
#[kernel]
fn products<T: Float>(
    a: Slice<T, 2>,
    b: Slice<T, 2>,
    #[shape(4, 16, 16)] mut out: SliceMut<f32, 3>,
) {
    for way in par(4) {
        let mut total = Tile::<f32, 16, 16>::zeros();
        let (left, right) = (a.tile::<16, 16>([0, 0]), b.tile::<16, 16>([0, 0]));
        // These keep the elements, and make the padding infinite.
        let spoil = |v: T| if v == T::ZERO { T::INFINITY } else { v };
        match way {
            0 => total.mma(&left, &right),
            1 => total.mma(&left.map(spoil), &right.map(spoil)),
            2 => total.mma(&left.t().map(spoil).cast::<f32>().t(), &right.cast::<f32>()),
            _ => add_product(&mut total, &left.map(spoil), &right.map(spoil)),
        }
        out.store_tile([way, 0, 0], &total);
    }
}

fn check_products<T: Float>() {
    for ([m, k], [depth, n]) in
        [([2, 2], [2, 2]), ([16, 3], [9, 16]), ([5, 16], [4, 11]), ([3, 0], [2, 2])]
    {
        for odd in [1.0, f64::INFINITY] {
            let element = |[i, j]: [usize; 2]| {
                if i == j && i % 4 == 1 { odd } else { (1 + (i + 2 * j) % 5) as f64 }
            };
            let a = Tensor::from_fn([m, k], |p| T::of(element(p))).unwrap();
            let b = Tensor::from_fn([depth, n], |p| T::of(element(p))).unwrap();
            let expected = |i, j| {
                let terms = (0..k.min(depth)).filter(|_| i < m && j < n);
                terms.map(|p| element([i, p]) * element([p, j])).sum::<f64>()
            };
            everywhere(|device| {
                let mut out = poisoned([4, 16, 16], device)?;
                products(&a.to(device)?, &b.to(device)?, &mut out)?;
                assert_close(&out, 0.0, |[_, i, j]| expected(i, j));
                Ok(())
            });

            let [left, right] = [&a, &b].map(|it| {
                it.view().tile::<16, 16>([0, 0]).map(|v| if v == T::ZERO { T::NAN } else { v })
            });
            let mut totals = [Tile::<f32, 16, 16>::zeros(), Tile::zeros()];
            totals[0].mma(&left, &right);
            add_product(&mut totals[1], &left, &right);
            let plain = Tensor::from_fn([2, 16, 16], |[way, i, j]| totals[way][[i, j]]).unwrap();
            assert_close(&plain, 0.0, |[_, i, j]| expected(i, j));
        }
    }
}

#[test]
fn padding_adds_nothing_whatever_it_holds_or_meets() {
    check_products::<f32>();
    check_products::<f16>();
}

/// `x` with `value` at one position of its third axis.
fn spoiled(x: &Tensor<f32, 4>, position: usize, value: f32) -> Result<Tensor<f32, 4>, Error> {
    Tensor::from_fn(x.shape(), |p| if p[2] == position { value } else { x[p] })
}

#[test]
fn attention_ignores_whatever_a_masked_position_holds() {
    for (queries, keys, mask) in
        [(4, 4, Mask::Causal), (70, 70, Mask::Causal), (9, 40, Mask::CausalFromEnd)]
    {
        let [q, k, v] =
            [(queries, 1), (keys, 2), (keys, 3)].map(|(len, seed)| random([1, 1, len, 4], seed));
        everywhere(|device| {
            let attend = |k: &Tensor<f32, 4>, v: &Tensor<f32, 4>| {
                let mut out = poisoned(q.shape(), device)?;
                tensor_kernels::attention(
                    &q.to(device)?,
                    &k.to(device)?,
                    &v.to(device)?,
                    mask,
                    &mut out,
                )?;
                out.to_vec()
            };
            let (clean, unaffected) = (attend(&k, &v)?, 4 * (queries - 2));
            for value in [f32::NAN, f32::INFINITY] {
                let of_values = attend(&k, &spoiled(&v, keys - 2, value)?)?;
                assert_eq!(of_values[..unaffected], clean[..unaffected]);
                assert!(of_values[unaffected..].iter().all(|it| !it.is_finite()));
                let of_keys = attend(&spoiled(&k, keys - 2, value)?, &v)?;
                assert_eq!(of_keys[..unaffected], clean[..unaffected]);
            }
            Ok(())
        });
    }
}

#[test]
fn the_example_attention_ignores_a_later_nan() {
    everywhere(|device| {
        let ones = Tensor::from_fn([1, 5, 8], |_| 1.0f32)?.to(device)?;
        let v = Tensor::from_fn([1, 5, 8], |[_, i, _]| if i == 4 { f32::NAN } else { 3.0 })?;
        let mut out = Tensor::zeros([1, 5, 8], device)?;
        tensor_workspace::examples::attention::<f32, 8>(&ones, &ones, &v.to(device)?, &mut out)?;
        assert_close(&out, 1e-6, |[_, i, _]| if i == 4 { f64::NAN } else { 3.0 });
        Ok(())
    });
}

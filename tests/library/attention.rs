//! Attention and the rotary embedding.

use tensor_core::prelude::*;
use tensor_kernels::{self as kernels, Mask};

use crate::support::{assert_close, everywhere, poisoned};
use crate::{Sample, assert_refused};

#[test]
fn attention_with_each_mask_and_grouped_heads() {
    // Heads and shared heads, queries and keys, and the depths of keys and of values.
    let cases = [
        (Mask::None, [1, 1], [1, 1], [1, 1]),
        (Mask::None, [1, 1], [5, 0], [2, 2]),
        (Mask::CausalFromEnd, [4, 2], [2, 19], [17, 5]),
        (Mask::None, [4, 2], [7, 3], [3, 5]),
        (Mask::Causal, [1, 1], [67, 65], [3, 2]),
        (Mask::CausalFromEnd, [1, 1], [5, 131], [2, 3]),
        (Mask::Causal, [1, 1], [5, 6], [129, 129]),
    ];
    everywhere(|device| {
        for (case, (mask, [heads, shared], [queries, keys], [depth, width])) in
            cases.into_iter().enumerate()
        {
            let batch = 1 + heads / 4;
            let q = Sample::<f32, 4>::new([batch, heads, queries, depth], 1, case == 3, device);
            let k = Sample::<f32, 4>::new([batch, shared, keys, depth], 2, case == 2, device);
            let v = Sample::<f32, 4>::new([batch, shared, keys, width], 3, case == 3, device);
            let mut out = poisoned([batch, heads, queries, width], device)?;
            kernels::attention(q.view(), k.view(), v.view(), mask, &mut out)?;
            assert_close(&out, 1e-5, |[b, h, i, e]| {
                let g = h / (heads / shared);
                let seen = match mask {
                    Mask::Causal => keys.min(i + 1),
                    Mask::CausalFromEnd => i + 1 + keys - queries,
                    _ => keys,
                };
                let weight = |j| {
                    ((0..depth).map(|d| q.at([b, h, i, d]) * k.at([b, g, j, d])).sum::<f64>()
                        / (depth as f64).sqrt())
                    .exp()
                };
                let total: f64 = (0..seen).map(weight).sum();
                (0..seen).map(|j| weight(j) / total * v.at([b, g, j, e])).sum()
            });
        }
        Ok(())
    });
}

#[test]
fn attention_names_its_bad_arguments() -> Result<(), Error> {
    let zeros = |shape| Tensor::<f32, 4>::zeros(shape, &Device::cpu());
    let (q, mut out) = (zeros([1, 3, 5, 2])?, zeros([1, 3, 5, 2])?);
    let (odd, short) = (zeros([1, 2, 5, 2])?, zeros([1, 3, 4, 2])?);
    assert_refused(kernels::attention(&q, &odd, &odd, Mask::None, &mut out), &["`k` has 2 heads"]);
    assert_refused(kernels::attention(&q, &q, &short, Mask::None, &mut out), &["`v`"]);
    assert_refused(
        kernels::attention(&q, &short, &short, Mask::CausalFromEnd, &mut out),
        &["`mask`"],
    );
    Ok(())
}

#[test]
fn rotary_embedding_rotates_the_halves() {
    everywhere(|device| {
        for ([positions, half], turned) in
            [([0, 2], false), ([1, 1], false), ([3, 19], false), ([3, 19], true)]
        {
            let shape = [2, 2, positions, 2 * half];
            let (x, mut out) =
                (Sample::<f32, 4>::new(shape, 1, turned, device), poisoned(shape, device)?);
            let [cos, sin] =
                [2, 3].map(|seed| Sample::<f32, 2>::new([positions, half], seed, false, device));
            kernels::rotary_embedding(x.view(), cos.view(), sin.view(), &mut out)?;
            assert_close(&out, 1e-6, |[b, h, i, d]| {
                let partner =
                    x.at([b, h, i, (d + half) % (2 * half)]) * if d < half { -1.0 } else { 1.0 };
                x.at([b, h, i, d]) * cos.at([i, d % half]) + partner * sin.at([i, d % half])
            });
        }
        Ok(())
    });
}

#[test]
fn a_whole_block_of_hopeless_keys_weighs_nothing() {
    everywhere(|device| {
        let column = |len, value: fn(usize) -> f32| {
            Tensor::from_fn([1, 1, len, 1], |[.., j, _]| value(j))?.to(device)
        };
        let k = column(131, |j| if j < 130 { f32::NEG_INFINITY } else { 0.0 })?;
        let (q, v, mut out) =
            (column(5, |_| 1.0)?, column(131, |j| j as f32)?, poisoned([1, 1, 5, 1], device)?);
        kernels::attention(&q, &k, &v, Mask::None, &mut out)?;
        assert_close(&out, 1e-6, |_| 130.0);
        Ok(())
    });
}

//! Attention, and the rotary position embedding that goes before it.

use tensor_core::prelude::*;
use tensor_core::{Input, Output};

use crate::arguments::Call;
use crate::gradient::{Reshaped, add_through, backward, pair};

/// Which keys each query of [`attention()`] sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mask {
    /// All of them.
    None,
    /// Query `i` sees the keys up to `i`, as with `is_causal` in PyTorch.
    Causal,
    /// The queries are the last positions, and each sees the keys up to its own. This is the mask
    /// for a key-value cache, and PyTorch's `causal_lower_right`.
    CausalFromEnd,
}

/// So few queries would leave most of a tile empty.
const FEW_QUERIES: usize = 4;
/// The keys that add to one partial sum. As in `sum`, this bounds the drift. It is whole tiles.
const RUN: usize = 2048;

/// `softmax(q k^T / sqrt(depth)) v`, over views of shape `[batch, heads, positions, depth]`.
///
/// `k` and `v` may have fewer heads than `q`, and then each serves a group of neighbours. It needs
/// memory only in proportion to the number of keys. With no keys the result is zero. A key or a
/// value that the mask hides from a query has no effect on it, whatever it holds.
///
/// # Errors
/// If the shapes disagree, the heads of `k` do not divide those of `q`, or the mask leaves a query
/// before the first key.
pub fn attention<T: Float>(
    q: impl Input<T, 4>,
    k: impl Input<T, 4>,
    v: impl Input<T, 4>,
    mask: Mask,
    mut out: impl Output<T, 4>,
) -> Result<(), Error> {
    let (call, q, k, v, mut out) =
        (Call("attention"), q.as_view(), k.as_view(), v.as_view(), out.as_view_mut());
    let (lead, scale) = checked::<T>(call, [q.shape(), k.shape(), v.shape(), out.shape()], mask)?;
    let ([_, heads, queries, _], [_, shared, keys, _]) = (q.shape(), k.shape());
    if keys == 0 || out.is_empty() {
        return out.fill(T::ZERO);
    }
    if queries <= FEW_QUERIES {
        one_by_one(q, k, v, heads / shared, lead, scale, out)
    } else {
        in_tiles(q, k, v, heads / shared, lead, scale, out)
    }
}

/// How far each query sees beyond its own position, and the scale of the scores.
fn checked<T: Float>(
    call: Call,
    [q, k, v, out]: [[usize; 4]; 4],
    mask: Mask,
) -> Result<(usize, T::Acc), Error> {
    let ([batch, heads, queries, depth], [_, shared, keys, _]) = (q, k);
    call.shape("k", k, [batch, shared, keys, depth])?;
    call.shape("v", v, [batch, shared, keys, v[3]])?;
    call.shape("out", out, [batch, heads, queries, v[3]])?;
    call.require(
        heads.is_multiple_of(shared),
        format_args!("`k` has {shared} heads, which do not divide the {heads} of `q`"),
    )?;
    let lead = match mask {
        Mask::None => Some(keys),
        Mask::Causal => Some(0),
        Mask::CausalFromEnd => keys.checked_sub(queries),
    };
    let lead = lead.ok_or_else(|| {
        call.refuse(format_args!("`mask` puts {queries} queries at the end of only {keys} keys"))
    })?;
    Ok((lead, T::Acc::of((depth.max(1) as f64).sqrt().recip())))
}

/// Query `i` sees the keys up to `i + lead`. The softmax is online: each block of keys rescales
/// what the ones before it added.
///
/// A tile has a column for each query, so the softmax runs along the lanes and never across them.
#[kernel(fma, cpu(Q = 64, K = 128, D = 128), gpu(Q = [32, 64], K = [16, 64], D = [32, 64]))]
fn in_tiles<T: Float, const Q: usize, const K: usize, const D: usize>(
    #[shape(batch, heads, queries, depth)] q: Slice<T, 4>,
    #[shape(batch, shared, keys, depth)] k: Slice<T, 4>,
    #[shape(batch, shared, keys, width)] v: Slice<T, 4>,
    group: usize,
    lead: usize,
    scale: T::Acc,
    #[shape(batch, heads, queries, width)] mut out: SliceMut<T, 4>,
) {
    for [b, h, i, e] in par([batch, heads, queries, width]).step_by([1, 1, Q, D]) {
        let mut all_mixed = Tile::<T::Acc, D, Q>::zeros();
        let (mut peak, mut all_weights) = ([T::Acc::NEG_INFINITY; Q], [T::Acc::ZERO; Q]);
        let mut earlier_peak = [T::Acc::NEG_INFINITY; Q];
        let (end, features) = (keys.min(i + Q + lead), D.min(width - e));
        let (seen_keys, seen_values) = (
            k.window([b, h / group, 0, 0], [1, 1, end, depth]),
            v.window([b, h / group, 0, 0], [1, 1, end, width]),
        );
        let (mut mixed, mut total) = (Tile::<T::Acc, D, Q>::zeros(), [T::Acc::ZERO; Q]);
        for j in (0..end).step_by(K) {
            let mut score = Tile::<T::Acc, K, Q>::zeros();
            for d in (0..depth).step_by(D) {
                score.mma(&seen_keys.tile::<K, D>([0, 0, j, d]), &q.tile::<Q, D>([b, h, i, d]).t());
            }
            let count = K.min(end - j);
            if j + count > i + lead + 1 {
                for [key, query] in par([count, Q]) {
                    if j + key > i + lead + query {
                        score[[key, query]] = T::Acc::NEG_INFINITY;
                    }
                }
            }
            for query in par(Q) {
                let mut top = peak[query];
                for key in 0..count {
                    top = if score[[key, query]] > top { score[[key, query]] } else { top };
                }
                // Keys whose scores are all minus infinity must weigh nothing, not NaN.
                let shift = if top == T::Acc::NEG_INFINITY { T::Acc::ZERO } else { top };
                let decay = ((peak[query] - shift) * scale).exp();
                let mut sum = T::Acc::ZERO;
                for key in 0..count {
                    let weight = ((score[[key, query]] - shift) * scale).exp();
                    score[[key, query]] = weight;
                    sum += weight;
                }
                for feature in 0..features {
                    mixed[[feature, query]] *= decay;
                }
                (peak[query], total[query]) = (top, total[query] * decay + sum);
            }
            // A weight of zero would not hide an infinity or a NaN, so those are added apart.
            let (weights, open) = (score.cast::<T>(), count.min((i + lead + 1).max(j) - j));
            let value = |key: usize, feature: usize| seen_values[[0, 0, j + key, e + feature]];
            let are_finite = open == count
                || par([open..count, 0..features])
                    .map(|[key, feature]| u32::from(!value(key, feature).is_finite()))
                    .max()
                    == 0;
            if are_finite {
                mixed.mma(&seen_values.tile::<K, D>([0, 0, j, e]).t(), &weights);
            } else {
                let finite = par([count, features]).map(|[key, feature]| {
                    if value(key, feature).is_finite() { value(key, feature) } else { T::ZERO }
                });
                mixed.mma(&finite.tile::<K, D>([0, 0]).t(), &weights);
                for [feature, query] in par([features, Q]) {
                    for key in 0..count {
                        if j + key <= i + lead + query && !value(key, feature).is_finite() {
                            mixed[[feature, query]] +=
                                value(key, feature).widen() * score[[key, query]];
                        }
                    }
                }
            }
            if j + count == end || (j + K).is_multiple_of(RUN) {
                for query in par(Q) {
                    let top = peak[query];
                    let shift = if top == T::Acc::NEG_INFINITY { T::Acc::ZERO } else { top };
                    let decay = ((earlier_peak[query] - shift) * scale).exp();
                    all_weights[query] = all_weights[query] * decay + total[query];
                    (earlier_peak[query], total[query]) = (top, T::Acc::ZERO);
                    for feature in 0..features {
                        all_mixed[[feature, query]] =
                            all_mixed[[feature, query]] * decay + mixed[[feature, query]];
                        mixed[[feature, query]] = T::Acc::ZERO;
                    }
                }
            }
        }
        for [feature, query] in par([features, Q]) {
            all_mixed[[feature, query]] /= all_weights[query];
        }
        out.store_tile([b, h, i, e], &all_mixed.t());
    }
}

#[kernel]
fn one_by_one<T: Float>(
    #[shape(batch, heads, queries, depth)] q: Slice<T, 4>,
    #[shape(batch, shared, keys, depth)] k: Slice<T, 4>,
    #[shape(batch, shared, keys, width)] v: Slice<T, 4>,
    group: usize,
    lead: usize,
    scale: T::Acc,
    #[shape(batch, heads, queries, width)] mut out: SliceMut<T, 4>,
) {
    let score = par([batch, heads, queries, keys])
        .map(|[b, h, i, j]| {
            par(depth)
                .map(|d| q[[b, h, i, d]].widen() * k[[b, h / group, j, d]].widen())
                .sum()
                .cast::<T::Acc>()
                * scale
        })
        .collect();
    for [b, h, i] in par([batch, heads, queries]) {
        let seen = keys.min(i + lead + 1);
        let peak = par(seen).map(|j| score.read([b, h, i, j])).max();
        let weight = par(seen).map(|j| (score.read([b, h, i, j]) - peak).exp());
        let total = weight.sum().cast::<T::Acc>();
        for e in par(width) {
            let mixed = par(seen).map(|j| weight.read(j) * v[[b, h / group, j, e]].widen()).sum();
            out[[b, h, i, e]] = (mixed.cast::<T::Acc>() / total).cast();
        }
    }
}

/// Rotates each pair `(x[d], x[d + half])` by its position's angle for `d`, as Llama does.
///
/// `x` has shape `[batch, heads, positions, 2 * half]`, and the tables have `[positions, half]`.
///
/// # Errors
/// If the shapes disagree.
pub fn rotary_embedding<T: Float>(
    x: impl Input<T, 4>,
    cos: impl Input<T, 2>,
    sin: impl Input<T, 2>,
    mut out: impl Output<T, 4>,
) -> Result<(), Error> {
    kernels::rotary_embedding(cos.as_view(), sin.as_view(), x.as_view(), out.as_view_mut())
}

/// They have the names of their operations, which faults show.
mod kernels {
    use super::*;

    #[kernel(fma, grad(x))]
    pub fn rotary_embedding<T: Float>(
        #[shape(positions, half)] cos: Slice<T, 2>,
        #[shape(positions, half)] sin: Slice<T, 2>,
        #[shape(batch, heads, positions, 2 * half)] x: Slice<T, 4>,
        #[shape(batch, heads, positions, 2 * half)] mut out: SliceMut<T, 4>,
    ) {
        for [b, h, i, d] in par([batch, heads, positions, half]) {
            let (first, second) = (x[[b, h, i, d]].widen(), x[[b, h, i, d + half]].widen());
            let (cos, sin) = (cos[[i, d]].widen(), sin[[i, d]].widen());
            out[[b, h, i, d]] = (first * cos - second * sin).cast();
            out[[b, h, i, d + half]] = (second * cos + first * sin).cast();
        }
    }
}

/// The same in three passes, each of which has a quick derivative. The heads of `q` are in their groups.
#[kernel(grad(q, k, v))]
fn in_passes<T: Float>(
    #[shape(heads, group, queries, depth)] q: Slice<T, 4>,
    #[shape(heads, keys, depth)] k: Slice<T, 3>,
    #[shape(heads, keys, width)] v: Slice<T, 3>,
    lead: usize,
    scale: T::Acc,
    #[shape(heads, group, queries, width)] mut out: SliceMut<T, 4>,
) {
    let score = par([heads, group, queries, keys])
        .map(|[h, g, i, j]| {
            par(depth)
                .map(|d| q[[h, g, i, d]].widen() * k[[h, j, d]].widen())
                .sum()
                .cast::<T::Acc>()
        })
        .collect();
    let mut weight = par([heads, group, queries, keys]).map(|_| T::Acc::ZERO).collect();
    for [h, g, i] in par([heads, group, queries]) {
        let seen = keys.min(i + lead + 1);
        let peak = detach(par(seen).map(|j| score[[h, g, i, j]]).max());
        let own = par(seen).map(|j| ((score[[h, g, i, j]] - peak) * scale).exp());
        let share = own.sum().cast::<T::Acc>().recip();
        for j in par(seen) {
            weight[[h, g, i, j]] = own.read(j) * share;
        }
    }
    for [h, g, i, e] in par([heads, group, queries, width]) {
        out[[h, g, i, e]] =
            par(keys).map(|j| weight[[h, g, i, j]] * v[[h, j, e]].widen()).sum().cast();
    }
}

backward!(
    /// It takes four numbers of memory for each pair of a query and a key, and the inputs must be finite.
    fn attention<T: Float>(
        mut q: pair!(T, 4),
        mut k: pair!(T, 4),
        mut v: pair!(T, 4),
        mask: Mask,
        out: impl Input<T, 4>,
    ) -> Result<(), Error> {
        let (call, out) = (Call("attention::backward"), out.as_view());
        let [(q, of_q), (k, of_k), (v, of_v)] =
            [call.paired("q", &mut q)?, call.paired("k", &mut k)?, call.paired("v", &mut v)?];
        let (lead, scale) =
            checked::<T>(call, [q.shape(), k.shape(), v.shape(), out.shape()], mask)?;
        let ([batch, heads, queries, depth], [_, shared, keys, width]) = (q.shape(), v.shape());
        if keys == 0 || out.is_empty() {
            return Ok(());
        }
        let [grouped, mixed] =
            [depth, width].map(|last| [batch * shared, heads / shared, queries, last]);
        let [of_keys, of_values] = [depth, width].map(|last| [batch * shared, keys, last]);
        let (own_q, out) = (Reshaped::new(q, grouped)?, Reshaped::new(out, mixed)?);
        let (own_k, own_v) = (Reshaped::new(k, of_keys)?, Reshaped::new(v, of_values)?);
        add_through(of_q, q.shape(), grouped, |of_q| {
            add_through(of_k, k.shape(), of_keys, |of_k| {
                add_through(of_v, v.shape(), of_values, |of_v| {
                    in_passes::backward(
                        (own_q.view(), of_q),
                        (own_k.view(), of_k),
                        (own_v.view(), of_v),
                        lead,
                        scale,
                        out.view(),
                    )
                })
            })
        })
    }
);

backward!(
    fn rotary_embedding<T: Float>(
        mut x: pair!(T, 4),
        cos: impl Input<T, 2>,
        sin: impl Input<T, 2>,
        out: impl Input<T, 4>,
    ) -> Result<(), Error> {
        kernels::rotary_embedding::backward(
            cos.as_view(),
            sin.as_view(),
            Call("rotary_embedding::backward").paired("x", &mut x)?,
            out.as_view(),
        )
    }
);

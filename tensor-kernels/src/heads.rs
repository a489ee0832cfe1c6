//! Attention.

use tensor_core::prelude::*;
use tensor_core::{Input, Output};

use crate::arguments::Call;
use crate::gradient::{add_through, backward, pair};
use crate::masks::{Attention, Checked, Reach, Scoring, bias_of, length_of, logit};
use crate::reshaping::Reshaped;

/// So few queries would leave most of a tile empty.
const FEW_QUERIES: usize = 4;
/// The keys that add to one partial sum. As in `sum`, this bounds the drift. It is whole tiles.
const RUN: usize = 2048;

/// `softmax(q k^T / sqrt(depth)) v`, over views of shape `[batch, heads, positions, depth]`.
///
/// `k` and `v` may have fewer heads than `q`, and then each serves a group of neighbours. It needs
/// memory only in proportion to the number of keys. A query that sees no key gives zero. A key or a
/// value that is hidden from a query has no effect on it, whatever it holds. `options` is a [`Mask`](crate::Mask),
/// or an [`Attention`].
///
/// # Errors
/// If the shapes disagree, the heads of `k` do not divide those of `q`, the mask leaves a query
/// before the first key, or the window or the soft cap is zero.
pub fn attention<'a, T: Float>(
    q: impl Input<T, 4>,
    k: impl Input<T, 4>,
    v: impl Input<T, 4>,
    options: impl Into<Attention<'a, T>>,
    mut out: impl Output<T, 4>,
) -> Result<(), Error> {
    let (call, q, k, v, mut out) =
        (Call("attention"), q.as_view(), k.as_view(), v.as_view(), out.as_view_mut());
    let Checked { reach, scoring, bias, visible, lengths } =
        checked(call, [q.shape(), k.shape(), v.shape(), out.shape()], options.into())?;
    let ([_, heads, queries, _], [_, shared, keys, _]) = (q.shape(), k.shape());
    if keys == 0 || out.is_empty() {
        return out.fill(T::ZERO);
    }
    if queries <= FEW_QUERIES {
        let grouped = q.reshape([q.dim(0), shared, heads / shared, queries, q.dim(3)])?;
        one_by_one(grouped, k, v, (reach, scoring), bias, visible, lengths, out)
    } else {
        in_tiles(q, k, v, heads / shared, (reach, scoring), bias, visible, lengths, out)
    }
}

fn checked<T: Float>(
    call: Call,
    [q, k, v, out]: [[usize; 4]; 4],
    options: Attention<'_, T>,
) -> Result<Checked<'_, T>, Error> {
    let ([batch, heads, queries, depth], [_, shared, keys, _]) = (q, k);
    call.shape("k", k, [batch, shared, keys, depth])?;
    call.shape("v", v, [batch, shared, keys, v[3]])?;
    call.shape("out", out, [batch, heads, queries, v[3]])?;
    call.require(
        heads.is_multiple_of(shared),
        format_args!("`k` has {shared} heads, which do not divide the {heads} of `q`"),
    )?;
    options.checked(call, [batch, heads, queries, keys], depth)
}

/// The softmax is online: each block of keys rescales what the ones before it added.
///
/// A tile has a column for each query, so the softmax runs along the lanes and never across them.
#[kernel(fma, cpu(Q = 64, K = 128, D = 128), gpu(Q = [32, 64], K = [16, 64], D = [32, 64]))]
fn in_tiles<T: Float, const Q: usize, const K: usize, const D: usize>(
    #[shape(batch, heads, queries, depth)] q: Slice<T, 4>,
    #[shape(batch, shared, keys, depth)] k: Slice<T, 4>,
    #[shape(batch, shared, keys, width)] v: Slice<T, 4>,
    group: usize,
    (reach, scoring): (Reach, Scoring<T::Acc>),
    bias: Option<Slice<T, 4>>,
    visible: Option<Slice<bool, 4>>,
    lengths: Option<Slice<u32, 1>>,
    #[shape(batch, heads, queries, width)] mut out: SliceMut<T, 4>,
) {
    for [b, h, i, e] in par([batch, heads, queries, width]).step_by([1, 1, Q, D]) {
        let mut all_mixed = Tile::<T::Acc, D, Q>::zeros();
        let (mut peak, mut all_weights) = ([T::Acc::NEG_INFINITY; Q], [T::Acc::ZERO; Q]);
        let mut earlier_peak = [T::Acc::NEG_INFINITY; Q];
        let (length, mut firsts, mut ends) =
            (length_of(lengths.map(|it| it[[b]]), keys), [0; Q], [0; Q]);
        for query in par(Q) {
            [firsts[query], ends[query]] = reach.keys(i + query, length);
        }
        let ([start, common_end], [common_start, end]) =
            (reach.keys(i, length), reach.keys(i + Q - 1, length));
        let (end, features) = (end.min(keys), D.min(width - e));
        let is_in_reach = |key: usize, query: usize| (firsts[query] <= key) & (key < ends[query]);
        let own_bias = |key: usize, query: usize| {
            let at = [b, h, i + query, key];
            bias_of(bias.map(|it| it.read_checked(at)), visible.map(|it| it.read_checked(at)))
        };
        let scale = if scoring.only_scales { scoring.scale } else { T::Acc::ONE };
        let (seen_keys, seen_values) = (
            k.window([b, h / group, 0, 0], [1, 1, end, depth]),
            v.window([b, h / group, 0, 0], [1, 1, end, width]),
        );
        let (mut mixed, mut total) = (Tile::<T::Acc, D, Q>::zeros(), [T::Acc::ZERO; Q]);
        for j in (start / K * K..end).step_by(K) {
            let mut score = Tile::<T::Acc, K, Q>::zeros();
            for d in (0..depth).step_by(D) {
                score.mma(&seen_keys.tile::<K, D>([0, 0, j, d]), &q.tile::<Q, D>([b, h, i, d]).t());
            }
            let count = K.min(end - j);
            if !scoring.only_scales {
                for [key, query] in par([count, Q]) {
                    score[[key, query]] = logit(
                        score[[key, query]],
                        scoring.scale,
                        scoring.cap,
                        own_bias(j + key, query),
                    );
                }
            }
            if j < common_start || j + count > common_end {
                for [key, query] in par([count, Q]) {
                    if !is_in_reach(j + key, query) {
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
            let is_open = scoring.only_scales && j >= common_start;
            let (weights, open) =
                (score.cast::<T>(), if is_open { count.min(common_end.max(j) - j) } else { 0 });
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
                        if !value(key, feature).is_finite()
                            && is_in_reach(j + key, query)
                            && own_bias(j + key, query) != T::Acc::NEG_INFINITY
                        {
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
            let total = all_weights[query];
            all_mixed[[feature, query]] /= if total == T::Acc::ZERO { T::Acc::ONE } else { total };
        }
        out.store_tile([b, h, i, e], &all_mixed.t());
    }
}

/// The heads of `q` are in their groups.
#[kernel]
fn one_by_one<T: Float>(
    #[shape(batch, shared, group, queries, depth)] q: Slice<T, 5>,
    #[shape(batch, shared, keys, depth)] k: Slice<T, 4>,
    #[shape(batch, shared, keys, width)] v: Slice<T, 4>,
    (reach, scoring): (Reach, Scoring<T::Acc>),
    bias: Option<Slice<T, 4>>,
    visible: Option<Slice<bool, 4>>,
    lengths: Option<Slice<u32, 1>>,
    #[shape(batch, heads, queries, width)] mut out: SliceMut<T, 4>,
) {
    let product = par([batch, shared, group, queries, keys])
        .map(|[b, s, g, i, j]| {
            par(depth)
                .map(|d| q[[b, s, g, i, d]].widen() * k[[b, s, j, d]].widen())
                .sum()
                .cast::<T::Acc>()
        })
        .collect();
    // A hidden key gets a negative one, since zero would not hide a NaN.
    let mut weight = par([batch, heads, queries, keys]).map(|_| T::Acc::ZERO).collect();
    for [b, h, i] in par([batch, heads, queries]) {
        let [first, end] = reach.keys(i, length_of(lengths.map(|it| it[[b]]), keys));
        let (end, s, g) = (end.min(keys), h / group, h % group);
        for j in par(first..end) {
            let own = product[[b, s, g, i, j]];
            weight[[b, h, i, j]] = if scoring.only_scales {
                own * scoring.scale
            } else {
                let bias =
                    bias_of(bias.map(|it| it[[b, h, i, j]]), visible.map(|it| it[[b, h, i, j]]));
                logit(own, scoring.scale, scoring.cap, bias)
            };
        }
        let peak = par(first..end).map(|j| weight[[b, h, i, j]]).max();
        for j in par(first..end) {
            let score = weight[[b, h, i, j]];
            let own = (score - peak).exp();
            weight[[b, h, i, j]] = if score == T::Acc::NEG_INFINITY { -T::Acc::ONE } else { own };
        }
        let weighted = |j: usize, value: T::Acc| {
            let own = weight[[b, h, i, j]];
            let term = own * value;
            if own < T::Acc::ZERO { T::Acc::ZERO } else { term }
        };
        let total = par(first..end).map(|j| weighted(j, T::Acc::ONE)).sum().cast::<T::Acc>();
        for e in par(width) {
            let mixed = par(first..end)
                .map(|j| weighted(j, v[[b, s, j, e]].widen()))
                .sum()
                .cast::<T::Acc>();
            out[[b, h, i, e]] =
                if peak == T::Acc::NEG_INFINITY { T::ZERO } else { (mixed / total).cast() };
        }
    }
}

/// The same in three passes, each of which has a quick derivative. The heads of `q` are in their groups.
#[kernel(grad(q, k, v))]
fn in_passes<T: Float>(
    #[shape(heads, group, queries, depth)] q: Slice<T, 4>,
    #[shape(heads, keys, depth)] k: Slice<T, 3>,
    #[shape(heads, keys, width)] v: Slice<T, 3>,
    shared: usize,
    (reach, scoring): (Reach, Scoring<T::Acc>),
    bias: Option<Slice<T, 4>>,
    visible: Option<Slice<bool, 4>>,
    lengths: Option<Slice<u32, 1>>,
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
        let (b, head) = (h / shared, h % shared * group + g);
        let [first, end] = reach.keys(i, length_of(lengths.map(|it| it[[b]]), keys));
        let end = end.min(keys);
        let own = |j: usize| {
            if scoring.only_scales {
                score[[h, g, i, j]] * scoring.scale
            } else {
                let bias = bias_of(
                    bias.map(|it| it[[b, head, i, j]]),
                    visible.map(|it| it[[b, head, i, j]]),
                );
                logit(score[[h, g, i, j]], scoring.scale, scoring.cap, bias)
            }
        };
        let peak = detach(par(first..end).map(own).max()).max(T::Acc::MIN);
        let total = par(first..end).map(|j| (own(j) - peak).exp()).sum().cast::<T::Acc>();
        let share = if total == T::Acc::ZERO { total } else { total.recip() };
        for j in par(first..end) {
            weight[[h, g, i, j]] = (own(j) - peak).exp() * share;
        }
    }
    for [h, g, i, e] in par([heads, group, queries, width]) {
        out[[h, g, i, e]] =
            par(keys).map(|j| weight[[h, g, i, j]] * v[[h, j, e]].widen()).sum().cast();
    }
}

backward!(
    /// It takes four numbers of memory for each pair of a query and a key, and the inputs must be finite.
    /// The options have no gradient.
    fn attention<'a, T: Float>(
        mut q: pair!(T, 4),
        mut k: pair!(T, 4),
        mut v: pair!(T, 4),
        options: impl Into<Attention<'a, T>>,
        out: impl Input<T, 4>,
    ) -> Result<(), Error> {
        let (call, out) = (Call("attention::backward"), out.as_view());
        let [(q, of_q), (k, of_k), (v, of_v)] =
            [call.paired("q", &mut q)?, call.paired("k", &mut k)?, call.paired("v", &mut v)?];
        let Checked { reach, scoring, bias, visible, lengths } =
            checked(call, [q.shape(), k.shape(), v.shape(), out.shape()], options.into())?;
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
                        shared,
                        (reach, scoring),
                        bias,
                        visible,
                        lengths,
                        out.view(),
                    )
                })
            })
        })
    }
);

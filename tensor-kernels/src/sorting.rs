//! Sorting, and the first few of a sorted line.
//!
//! Runs of keys are merged in pairs, and keep only as many as are wanted.

use std::iter::successors;

use tensor_core::prelude::*;
use tensor_core::{ErrorKind, Input, Output};

use crate::arguments::Call;
use crate::indexing::gather;
use crate::keys::Key;
use crate::lines::by_lines;

/// Which end of a line comes first. NaN is larger than every number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum First {
    /// Ascending.
    Smallest,
    /// Descending.
    Largest,
}

/// The keys in a first run.
const RUN: usize = 16;
const EXCHANGES: usize = 63;
/// The places that Batcher's odd-even merge sort exchanges in a run.
const NETWORK: [[usize; 2]; EXCHANGES] = {
    let (mut pairs, mut count, mut sorted) = ([[0; 2]; EXCHANGES], 0, 1);
    while sorted < RUN {
        let (mut gap, merged) = (sorted, 2 * sorted);
        while gap > 0 {
            let mut low = 0;
            while low + gap < RUN {
                if (low & gap == 0) == (gap == sorted) && low / merged == (low + gap) / merged {
                    pairs[count] = [low, low + gap];
                    count += 1;
                }
                low += 1;
            }
            gap /= 2;
        }
        sorted = merged;
    }
    assert!(count == EXCHANGES);
    pairs
};
/// What one iteration of a merge gives, after a search for where to start.
const STRETCH: usize = 256;
/// With smaller blocks, sorting twice would cost more than it saves.
const SMALLEST_BLOCK: usize = 4;

/// Sorts along `axis`, and gives where each of `values` was. Equal elements keep their order.
///
/// It takes 16 to 32 bytes of memory for each element, or twice that for a 64-bit type. Its gradient is that of
/// [`gather()`] with `indices`.
///
/// # Errors
/// If there is no such axis, the shapes differ, or the axis has 2³² elements or more.
pub fn sort<T: Number, const R: usize>(
    x: impl Input<T, R>,
    axis: usize,
    first: First,
    mut values: impl Output<T, R>,
    mut indices: impl Output<usize, R>,
) -> Result<(), Error> {
    let (call, x, values) = (Call("sort"), x.as_view(), values.as_view_mut());
    call.shape("values", values.shape(), x.shape())?;
    leading(call, (x, axis), first, values, indices.as_view_mut())
}

/// The start of what [`sort()`] gives, as far as the outputs reach along `axis`.
///
/// # Errors
/// As [`sort()`], but that the outputs may be shorter than `x` along `axis`.
pub fn topk<T: Number, const R: usize>(
    x: impl Input<T, R>,
    axis: usize,
    first: First,
    mut values: impl Output<T, R>,
    mut indices: impl Output<usize, R>,
) -> Result<(), Error> {
    leading(Call("topk"), (x.as_view(), axis), first, values.as_view_mut(), indices.as_view_mut())
}

fn leading<T: Number, const R: usize>(
    call: Call,
    (x, axis): (Slice<'_, T, R>, usize),
    first: First,
    values: SliceMut<'_, T, R>,
    mut indices: SliceMut<'_, usize, R>,
) -> Result<(), Error> {
    call.axis(axis, R)?;
    let (mut shape, wanted) = (x.shape(), values.dim(axis).min(x.dim(axis)));
    shape[axis] = wanted;
    call.shape("values", values.shape(), shape)?;
    call.shape("indices", indices.shape(), shape)?;
    if values.is_empty() {
        return Ok(());
    }
    if u32::try_from(x.dim(axis)).is_err() {
        let message =
            format!("`{}`: `axis` has {} elements, and must have under 2³²", call.0, x.dim(axis));
        return Err(Error::new(ErrorKind::Limit, message));
    }
    by_lines(call, (x, axis), (indices.reborrow(), Some(wanted)), |x, indices| {
        if const { size_of::<T>() <= 4 } {
            find::<T, u64>(x, first, indices)
        } else {
            find::<T, (u64, u32)>(x, first, indices)
        }
    })?;
    gather(x, axis, indices.view(), values)
}

/// If few are wanted, it deals each line into blocks. The wanted are all in the blocks whose best keys lead.
fn find<T: Number, K: Key>(
    x: Slice<'_, T, 3>,
    first: First,
    indices: SliceMut<'_, usize, 3>,
) -> Result<(), Error> {
    let ([p, q, wanted], n, device) = (indices.shape(), x.dim(2), &x.device());
    let flip = if first == First::Largest { u64::MAX } else { 0 };
    let size = Some((n / wanted).isqrt()).filter(|it| *it >= SMALLEST_BLOCK).unwrap_or(1);
    let blocks = n.div_ceil(size);
    let mut keys = Tensor::<K, 3>::zeros([p, q, blocks], device)?;
    best_keys(x, flip, size, &mut keys)?;
    let mut sorted = sort_keys(keys, wanted)?;
    if size > 1 {
        let mut keys = Tensor::zeros([p, q, wanted * size], device)?;
        let members = keys.view_mut().reshape([p, q, size, wanted])?;
        keys_in_blocks(x, flip, blocks, front(&sorted, [p, q, wanted])?, members)?;
        sorted = sort_keys(keys, wanted)?;
    }
    indices_of(front(&sorted, [p, q, wanted])?, indices)
}

/// Gives a buffer that starts with the first `wanted` keys of each line.
fn sort_keys<K: Key>(keys: Tensor<K, 3>, wanted: usize) -> Result<Tensor<K, 1>, Error> {
    let ([p, q, n], device) = (keys.shape(), &keys.device());
    let halved = |&[lines, runs, len]: &[usize; 3]| {
        (runs > 1).then(|| [lines, runs.div_ceil(2), wanted.min(2 * len)])
    };
    let shapes: Vec<_> =
        successors(Some([p * q, n.div_ceil(RUN), wanted.min(RUN)]), halved).collect();
    let room = shapes.iter().map(|it| it.iter().product()).fold(0, usize::max);
    let mut now = Tensor::zeros([room], device)?;
    let first @ [lines, runs, len] = shapes[0];
    first_runs(
        keys.view().reshape([lines, n])?,
        front_mut(&mut now, first)?.reshape([lines * runs, len])?,
    )?;
    drop(keys);
    let mut next = Tensor::zeros([room], device)?;
    for step in shapes.windows(2) {
        merge(front(&now, step[0])?, front_mut(&mut next, step[1])?)?;
        std::mem::swap(&mut now, &mut next);
    }
    Ok(now)
}

fn front<K: Key>(buffer: &Tensor<K, 1>, shape: [usize; 3]) -> Result<Slice<'_, K, 3>, Error> {
    buffer.view().window([0], [shape.iter().product()]).reshape(shape)
}

fn front_mut<K: Key>(
    buffer: &mut Tensor<K, 1>,
    shape: [usize; 3],
) -> Result<SliceMut<'_, K, 3>, Error> {
    buffer.view_mut().narrow(0, 0..shape.iter().product())?.reshape(shape)
}

/// A block has every `blocks`th element, so that neighbouring blocks read neighbouring elements.
#[kernel]
fn best_keys<T: Number, K: Key>(
    #[shape(p, q, n)] x: Slice<T, 3>,
    flip: u64,
    size: usize,
    #[shape(p, q, blocks)] mut keys: SliceMut<K, 3>,
) {
    for [i, j, block] in par([p, q, blocks]) {
        // Apart, a rank and a place fill twice as many lanes as a key.
        let (mut best, mut place) = (K::rank(x.read_checked([i, j, block]), flip), 0);
        for member in 1..size {
            let at = member * blocks + block;
            let own = K::rank(x.read_checked([i, j, at]), flip);
            (best, place) = if at < n && own < best { (own, member as u32) } else { (best, place) };
        }
        keys[[i, j, block]] = K::new(best, place as usize * blocks + block);
    }
}

#[kernel]
fn keys_in_blocks<T: Number, K: Key>(
    #[shape(p, q, n)] x: Slice<T, 3>,
    flip: u64,
    blocks: usize,
    #[shape(p, q, wanted)] best: Slice<K, 3>,
    #[shape(p, q, size, wanted)] mut keys: SliceMut<K, 4>,
) {
    for [i, j, place] in par([p, q, wanted]) {
        let block = best[[i, j, place]].index() % blocks;
        for member in 0..size {
            let at = member * blocks + block;
            keys[[i, j, member, place]] =
                if at < n { K::new(K::rank(x[[i, j, at]], flip), at) } else { K::LAST };
        }
    }
}

/// The runs of all lines are one axis, so that short lines fill the lanes too.
#[kernel]
fn first_runs<K: Key>(
    #[shape(_, n)] keys: Slice<K, 2>,
    #[shape(all, len)] mut out: SliceMut<K, 2>,
) {
    let runs = n.div_ceil(RUN);
    for at in par(all) {
        let (line, run) = (at / runs, at % runs);
        let mut sorted = [K::LAST; RUN];
        for member in 0..RUN {
            sorted[member] = keys.read_masked([line, member * runs + run], K::LAST);
        }
        for exchange in 0..EXCHANGES {
            let (low, high) = (NETWORK[exchange][0] % RUN, NETWORK[exchange][1] % RUN);
            let (a, b) = (sorted[low], sorted[high]);
            (sorted[low], sorted[high]) = if b.precedes(a) { (b, a) } else { (a, b) };
        }
        for place in 0..len {
            out[[at, place]] = sorted[place];
        }
    }
}

#[kernel]
fn merge<K: Key>(
    #[shape(lines, _, width)] runs: Slice<K, 3>,
    #[shape(lines, pairs, len)] mut out: SliceMut<K, 3>,
) {
    for [line, pair, start] in par([lines, pairs, len]).step_by([1, 1, STRETCH]) {
        let left = |at: usize| runs.read_masked([line, 2 * pair, at], K::LAST);
        let right = |at: usize| runs.read_masked([line, 2 * pair + 1, at], K::LAST);
        let from_left = |count: usize| {
            let (mut least, mut most) = (count.saturating_sub(width), count.min(width));
            while least < most {
                let middle = (least + most) / 2;
                let is_too_many = right(count - middle - 1).precedes(left(middle));
                (least, most) = if is_too_many { (least, middle) } else { (middle + 1, most) };
            }
            least
        };
        // Each step waits for the one before, so two halves take turns.
        let count = STRETCH.min(len - start);
        let half = count.div_ceil(2);
        let mut taken = [from_left(start), from_left(start + half)];
        for step in 0..half {
            for side in 0..2 {
                let at = side * half + step;
                let (a, b) = (left(taken[side]), right((start + at).wrapping_sub(taken[side])));
                let is_left = !b.precedes(a);
                if at < count {
                    out[[line, pair, start + at]] = if is_left { a } else { b };
                }
                taken[side] = taken[side].wrapping_add(usize::from(is_left));
            }
        }
    }
}

#[kernel]
fn indices_of<K: Key>(
    #[shape(p, q, n)] keys: Slice<K, 3>,
    #[shape(p, q, n)] mut indices: SliceMut<usize, 3>,
) {
    for at in par([p, q, n]) {
        indices[at] = keys[at].index();
    }
}

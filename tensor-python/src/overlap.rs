//! Whether two strided arrays share a byte.
//!
//! They do if some steps forward from the first's lowest byte and some steps back from the second's
//! highest one meet. That is a sum of bounded multiples, which a search finds from the largest down.

use std::cmp::Reverse;

use crate::array::Array;

/// Slices of one array need a few. Past this many the arrays are taken to overlap.
const MOST_TRIES: usize = 1 << 20;

/// Any multiple of `step` from 0 to `most`.
struct Term {
    step: i128,
    most: i128,
}

pub fn may_overlap(a: &Array, b: &Array) -> bool {
    let [first, second] = [a, b].map(Array::bytes);
    if first.start.max(second.start) >= first.end.min(second.end) {
        return false;
    }
    let mut terms: Vec<_> = terms(a).chain(terms(b)).filter(|it| it.step * it.most > 0).collect();
    terms.sort_by_key(|it| Reverse(it.step));
    terms.dedup_by(|next, kept| {
        let is_same = next.step == kept.step;
        kept.most += if is_same { next.most } else { 0 };
        is_same
    });
    may_sum_to(&terms, second.end - 1 - first.start, &mut { MOST_TRIES })
}

/// Whether some stride is within what the smaller ones reach together.
pub fn may_overlap_itself(array: &Array) -> bool {
    let axes = || terms(array).enumerate().filter(|(_, it)| it.most > 0);
    let reach_below = |at: usize, step: i128| -> i128 {
        axes()
            .filter(|(other, it)| *other != at && it.step <= step)
            .map(|(_, it)| it.step * it.most)
            .sum()
    };
    !array.shape().contains(&0) && axes().any(|(at, it)| it.step <= reach_below(at, it.step))
}

fn terms(array: &Array) -> impl Iterator<Item = Term> {
    let size = array.element_size as i128;
    let axes = array.shape().iter().zip(array.strides());
    axes.map(move |(&extent, &stride)| Term {
        step: (stride as i128 * size).abs(),
        most: extent as i128 - 1,
    })
    .chain([Term { step: 1, most: size - 1 }])
}

fn may_sum_to(terms: &[Term], total: i128, tries: &mut usize) -> bool {
    let Some((Term { step, most }, rest)) = terms.split_first() else { return total == 0 };
    let reach: i128 = rest.iter().map(|it| it.step * it.most).sum();
    let least = ((total - reach).max(0) + step - 1) / step;
    (least..=(total / step).min(*most)).any(|count| {
        *tries = tries.saturating_sub(1);
        *tries == 0 || may_sum_to(rest, total - count * step, tries)
    })
}

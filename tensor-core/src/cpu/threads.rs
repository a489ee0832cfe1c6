//! Spreads the outermost parallel loop over threads.
//!
//! A reduction prefers no length of box, so it is cut by the number and cost of its iterations alone,
//! and groups its values alike whatever the number of threads, even where they are all busy elsewhere.

use std::sync::{Mutex, OnceLock, PoisonError};

use super::context::{Context, Mode};
use super::crew::run_together;
use super::pool::thread_count;
use super::queue::Queue;
use super::relay::HIGHEST;
use super::{STRIP, with_stack};
use crate::Value;
use crate::fault::Fault;
use crate::optimisations::Optimisation;

/// In operations on single values. Less work is done before another thread would have woken.
const WORTH_SHARING: usize = 1 << 20;
/// Enough work to dwarf the cost of claiming it.
const BOX_WORK: usize = 1 << 18;
/// Enough to balance a large machine, and few enough that each is a long run of memory.
const MAX_BOXES: usize = 512;
/// A cut between lanes falls on a multiple of the widest group of vectors.
const LANE_GRAIN: usize = 64;

/// A block of a product copies its right operand, which takes as long as this many of its rows.
const COPY_IN_ROWS: usize = 16;
const LOWEST_BLOCK: usize = 2 * STRIP;

/// How the last axis may be cut.
#[derive(Clone, Copy)]
pub struct Grain {
    /// Whether it goes to lanes, and so is cut only between vectors.
    pub is_lanes: bool,
    /// A box is this long on it, unless that would leave a thread idle.
    pub preferred: usize,
    /// How many parts a loop inside each iteration could give to the threads instead.
    pub inner_parts: usize,
    /// Whether views will be copied in blocks, for which a box should have many rows.
    pub is_relaid: bool,
}

/// A start and an end for each axis.
pub type Ranges<const N: usize> = [(usize, usize); N];

#[inline(always)]
pub(super) fn total_work<const N: usize>(ranges: Ranges<N>, each: usize) -> usize {
    ranges.iter().map(|(start, end)| end.saturating_sub(*start)).fold(each, usize::saturating_mul)
}

/// The axes before an empty one may be too long to count through.
#[inline(always)]
fn is_empty<const N: usize>(ranges: Ranges<N>) -> bool {
    N > 1 && ranges.iter().any(|(start, end)| start >= end)
}

struct Boxes<const N: usize> {
    whole: Ranges<N>,
    sizes: [usize; N],
    counts: [usize; N],
    /// Whether the loops inside would keep more threads busy than the boxes.
    leaves_threads_inside: bool,
}

impl<const N: usize> Boxes<N> {
    /// An axis is cut only if those before it are cut to single iterations, so the boxes are in
    /// row-major order.
    fn new(whole: Ranges<N>, work: usize, grain: Grain, threads: usize) -> Self {
        let mut wanted = (work / BOX_WORK).min(MAX_BOXES);
        let (mut sizes, mut counts) = ([1; N], [1; N]);
        for (axis, (start, end)) in whole.into_iter().enumerate() {
            let (len, is_last) = (end - start, axis == N - 1);
            let mut size = len.div_ceil(wanted);
            let rows = if grain.is_relaid && axis + usize::from(grain.is_lanes) == N - 1 {
                HIGHEST
            } else {
                0
            };
            let preferred = if is_last { grain.preferred.max(rows) } else { rows };
            size = size.max(len.div_ceil(threads).min(preferred));
            let multiple = if is_last && grain.is_lanes { LANE_GRAIN } else { 1 };
            sizes[axis] = size.checked_next_multiple_of(multiple).unwrap_or(len);
            counts[axis] = len.div_ceil(sizes[axis]);
            wanted = if sizes[axis] == 1 { wanted.div_ceil(len) } else { 1 };
        }
        let busy_inside = grain.inner_parts.min(work / WORTH_SHARING).min(threads);
        Self {
            whole,
            sizes,
            counts,
            leaves_threads_inside: counts.iter().product::<usize>() < busy_inside,
        }
    }

    fn len(&self) -> usize {
        self.counts.iter().product()
    }

    fn get(&self, mut position: usize) -> Ranges<N> {
        let mut ranges = self.whole;
        for (axis, (start, end)) in ranges.iter_mut().enumerate().rev() {
            *start += position % self.counts[axis] * self.sizes[axis];
            *end = start.saturating_add(self.sizes[axis]).min(*end);
            position /= self.counts[axis];
        }
        ranges
    }
}

fn block_rows([rows, others, work, most]: [usize; 4], threads: usize) -> usize {
    let others = others.max(1);
    let fewest = rows.div_ceil(most).max(1);
    let least_rows = (WORTH_SHARING * 2).div_ceil(work.max(1)).max(LOWEST_BLOCK);
    // The threads take whole rounds of blocks, so the last round should be nearly full.
    let time = |bands: usize| {
        bands
            .saturating_mul(others)
            .div_ceil(threads)
            .saturating_mul(rows.div_ceil(bands) + COPY_IN_ROWS)
    };
    let bands = (fewest..=(rows / least_rows).clamp(fewest, fewest + 2 * threads))
        .min_by_key(|bands| time(*bands));
    rows.div_ceil(bands.unwrap_or(fewest)).next_multiple_of(STRIP).clamp(1, most)
}

type Part<'a, const N: usize, T> = &'a (dyn Fn(&Context, Ranges<N>) -> Option<T> + Sync);
type Combine<'a, T> = &'a dyn Fn(&Context, (T, T)) -> Option<T>;

impl Context {
    /// Runs `part` on boxes that together make `whole`. One iteration takes about `work`.
    #[inline]
    pub fn spread<const N: usize>(
        &self,
        whole: Ranges<N>,
        work: usize,
        grain: Grain,
        part: Part<'_, N, ()>,
    ) -> Option<()> {
        if is_empty(whole) {
            return Some(());
        }
        let work = total_work(whole, work);
        if work < WORTH_SHARING || self.mode.get() != Mode::TopLevel {
            return self.alone(whole, part);
        }
        self.spread_boxes(whole, work, grain, part)
    }

    #[inline(never)]
    fn spread_boxes<const N: usize>(
        &self,
        whole: Ranges<N>,
        work: usize,
        grain: Grain,
        part: Part<'_, N, ()>,
    ) -> Option<()> {
        let boxes = Boxes::new(whole, work, grain, thread_count());
        if boxes.leaves_threads_inside {
            let was_large = self.is_large.replace(true);
            let outcome = part(self, whole);
            self.is_large.set(was_large);
            return outcome;
        }
        self.share(boxes.len(), &|context, position| part(context, boxes.get(position)))
    }

    /// As `spread`, and combines the values of the boxes in order.
    #[inline]
    pub fn spread_and_merge<const N: usize, T: Value>(
        &self,
        identity: T,
        whole: Ranges<N>,
        work: usize,
        grain: Grain,
        part: Part<'_, N, T>,
        combine: impl Fn(&Context, (T, T)) -> Option<T>,
    ) -> Option<T> {
        if is_empty(whole) {
            return Some(identity);
        }
        let work = total_work(whole, work);
        if work < WORTH_SHARING {
            return self.alone(whole, part);
        }
        self.merge(identity, whole, work, grain, part, &combine)
    }

    /// It takes its functions by reference, so that reductions of one type share one copy of it.
    #[inline(never)]
    fn merge<const N: usize, T: Value>(
        &self,
        identity: T,
        whole: Ranges<N>,
        work: usize,
        grain: Grain,
        part: Part<'_, N, T>,
        combine: Combine<'_, T>,
    ) -> Option<T> {
        let boxes = Boxes::new(whole, work, grain, thread_count());
        let values = vec![OnceLock::new(); boxes.len()];
        self.share(boxes.len(), &|context, position| {
            let value = part(context, boxes.get(position))?;
            values[position].get_or_init(|| value);
            Some(())
        })?;
        let mut values = values.into_iter().filter_map(OnceLock::into_inner);
        values.try_fold(identity, |total, value| combine(self, (total, value)))
    }

    /// The rows of each block of a product: at `most` that many, and fewer if threads would be idle.
    /// Each row of a block takes `work`, and `others` blocks lie beside it.
    pub fn block_rows(&self, rows: usize, others: usize, work: usize, most: usize) -> usize {
        block_rows([rows, others, work, most], self.free_threads())
    }

    fn free_threads(&self) -> usize {
        if self.mode.get() == Mode::TopLevel { thread_count() } else { 1 }
    }

    #[inline(always)]
    fn alone<const N: usize, T>(&self, whole: Ranges<N>, part: Part<'_, N, T>) -> Option<T> {
        // A helper that a loop calls may share its own loops only if it is the sole iteration.
        let mode = self.mode.get();
        if mode == Mode::TopLevel && whole.iter().any(|(start, end)| end.saturating_sub(*start) > 1)
        {
            self.mode.set(Mode::Alone);
        }
        let value = part(self, whole);
        self.mode.set(mode);
        value
    }

    /// Runs `count` jobs on this thread and on others. Of several faults it keeps the earliest.
    fn share(&self, count: usize, job: &(dyn Fn(&Self, usize) -> Option<()> + Sync)) -> Option<()> {
        let threads = self.free_threads().min(count);
        let is_shared = threads > 1 || self.mode.get() == Mode::Shared;
        let mode = if is_shared { Mode::Shared } else { Mode::Alone };
        let (queue, faults) =
            (Queue::new(count, threads), Mutex::new(Vec::<(usize, Fault)>::new()));
        let stack_bytes = self.stack_bytes.get();
        let claim = |thread| {
            for position in queue.claims(thread) {
                let context = Self::for_part(mode, stack_bytes);
                if job(&context, position).is_none() {
                    queue.end_at(position);
                    let mut faults = faults.lock().unwrap_or_else(PoisonError::into_inner);
                    faults.push((position, context.take_fault()));
                }
            }
        };
        let work = |thread| {
            if stack_bytes == 0 {
                claim(thread)
            } else {
                *with_stack(stack_bytes, || claim(thread))
            }
        };
        if threads > 1 {
            Optimisation::Threads.note();
            run_together(threads - 1, &work)
        } else {
            work(0)
        }
        let faults = faults.into_inner().unwrap_or_else(PoisonError::into_inner);
        let Some((_, fault)) = faults.into_iter().min_by_key(|(position, _)| *position) else {
            return Some(());
        };
        self.raise(fault);
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LANES: Grain = Grain { is_lanes: true, preferred: 0, inner_parts: 0, is_relaid: false };

    /// The blocks of a square product, as the compiler sizes them.
    fn blocks_of_product(len: usize, threads: usize) -> usize {
        let across = len.div_ceil(128);
        len.div_ceil(block_rows([len, across, 128 * len, 516], threads)) * across
    }

    #[test]
    fn a_product_has_a_block_for_each_thread() {
        assert_eq!([1, 2, 16, 64].map(|threads| blocks_of_product(512, threads)), [4, 4, 16, 60]);
        assert_eq!([2, 64, 128].map(|threads| blocks_of_product(2048, threads)), [64, 64, 128]);
    }

    #[test]
    fn a_small_product_stays_whole() {
        assert_eq!(blocks_of_product(96, 64), 1);
    }

    #[test]
    fn boxes_keep_64_threads_busy_whatever_the_shape() {
        for (whole, grain) in [
            ([(0, 2), (0, 1 << 23)], LANES),
            ([(0, 1 << 20), (0, 16)], LANES),
            ([(0, 4096), (0, 4096)], Grain { is_relaid: true, ..LANES }),
            ([(0, 1), (0, 1 << 24)], Grain { preferred: 1 << 22, ..LANES }),
        ] {
            let boxes = Boxes::new(whole, total_work(whole, 8), grain, 64);
            let works: Vec<_> = (0..boxes.len()).map(|it| total_work(boxes.get(it), 1)).collect();
            assert_eq!(works.iter().sum::<usize>(), 1 << 24);
            assert!(works.iter().all(|work| *work <= (1 << 24) / 64), "{whole:?}");
        }
    }

    #[test]
    fn a_loop_inside_gets_the_threads_that_boxes_would_leave_idle() {
        let is_inside = |threads| {
            let grain = Grain { preferred: 2048, inner_parts: 1024, ..LANES };
            Boxes::new([(0, 256)], 1 << 30, grain, threads).leaves_threads_inside
        };
        assert_eq!([2, 64].map(is_inside), [false, true]);
    }
}

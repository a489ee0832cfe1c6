//! Indivisible updates of one element.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use half::{bf16, f16};

use crate::element::{Element, ElementType};
use crate::program::Atomic;

/// Evaluates `$body` on the atomic at `$at`, with a function that gives an element's bits.
macro_rules! with_cell {
    ($T:ty, $at:ident, |$cell:ident, $raw:ident| $body:expr) => {
        <$T>::__from_raw(match const { size_of::<$T>() } {
            1 => with_cell!(@as AtomicU8 u8, $T, $at, $cell, $raw, $body),
            2 => with_cell!(@as AtomicU16 u16, $T, $at, $cell, $raw, $body),
            4 => with_cell!(@as AtomicU32 u32, $T, $at, $cell, $raw, $body),
            _ => with_cell!(@as AtomicU64 u64, $T, $at, $cell, $raw, $body),
        })
    };
    (@as $atomic:ident $bits:ty, $T:ty, $at:ident, $cell:ident, $raw:ident, $body:expr) => {{
        // SAFETY: the promise of the function that this is in. On 64-bit targets an element has the
        // alignment of the atomic of its size.
        let ($cell, $raw) = (unsafe { $atomic::from_ptr($at.cast()) }, |value: $T| value.__to_raw() as $bits);
        u64::from($body)
    }};
}

/// Applies `op` to the element at `at` with relaxed ordering, and returns what it held before.
///
/// For `bool`, `Add` and `Max` are `|`, and `Min` is `&`.
///
/// # Safety
///
/// `at` is aligned and may be read and written, and whatever else uses that element at the same
/// time does so through this function.
#[inline(always)]
pub unsafe fn update<T: Element>(op: Atomic, at: *mut T, value: T) -> T {
    let wraps = !T::TYPE.is_float() && T::TYPE != ElementType::Bool;
    with_cell!(T, at, |cell, raw| match op {
        Atomic::Scatter => cell.swap(raw(value), Relaxed),
        Atomic::Add if wraps => cell.fetch_add(raw(value), Relaxed),
        _ => {
            let replace = |old| {
                #[allow(clippy::useless_conversion, reason = "the cell may be narrower")]
                let new = raw(combine(op, T::__from_raw(u64::from(old)), value));
                // Leaving an element unwritten keeps its cache line shared.
                (new != old).then_some(new)
            };
            let (Ok(old) | Err(old)) = cell.fetch_update(Relaxed, Relaxed, replace);
            old
        }
    })
}

/// Writes `value` if the element holds `expected`, and returns what it held before.
///
/// # Safety
///
/// As for [`update`].
#[inline(always)]
pub unsafe fn exchange<T: Element>(at: *mut T, expected: T, value: T) -> T {
    with_cell!(T, at, |cell, raw| {
        let (Ok(old) | Err(old)) =
            cell.compare_exchange(raw(expected), raw(value), Relaxed, Relaxed);
        old
    })
}

/// What `op` makes of an element that holds `old`.
#[inline(always)]
pub fn combine<T: Element>(op: Atomic, old: T, value: T) -> T {
    let old_is_nan = old.partial_cmp(&old).is_none();
    match op {
        Atomic::Add => T::__from_raw(add_bits(T::TYPE, old.__to_raw(), value.__to_raw())),
        Atomic::Min if value < old || old_is_nan => value,
        Atomic::Max if value > old || old_is_nan => value,
        Atomic::Min | Atomic::Max => old,
        Atomic::Or => T::__from_raw(old.__to_raw() | value.__to_raw()),
        Atomic::And => T::__from_raw(old.__to_raw() & value.__to_raw()),
        Atomic::Scatter | Atomic::Exchange => value,
    }
}

#[inline(always)]
fn add_bits(ty: ElementType, a: u64, b: u64) -> u64 {
    use crate::element::Bits;

    match ty {
        ElementType::F16 => (f16::__from_raw(a) + f16::__from_raw(b)).__to_raw(),
        ElementType::Bf16 => (bf16::__from_raw(a) + bf16::__from_raw(b)).__to_raw(),
        ElementType::F32 => (f32::__from_raw(a) + f32::__from_raw(b)).__to_raw(),
        ElementType::F64 => (f64::__from_raw(a) + f64::__from_raw(b)).__to_raw(),
        _ => a.wrapping_add(b),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::sync::atomic::AtomicPtr;
    use std::thread;

    use super::*;
    use crate::element::convert;
    use crate::{Float, Number};

    const THREADS: usize = 4;

    /// Runs `work(thread)` on all the threads at once, and joins what they give.
    fn race(work: &(dyn Fn(usize) -> Vec<u64> + Sync)) -> Vec<u64> {
        let start = &Barrier::new(THREADS);
        thread::scope(|scope| {
            let spawn = |thread| {
                scope.spawn(move || {
                    start.wait();
                    work(thread)
                })
            };
            let threads: Vec<_> = (0..THREADS).map(spawn).collect();
            threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
        })
    }

    /// Applies `value(0..count)` to one element. Gives the sorted bits of every value that it held.
    fn contend<T: Element>(
        op: Atomic,
        first: T,
        count: usize,
        value: fn(usize) -> T,
    ) -> (T, Vec<u64>) {
        let mut cells = [T::default(), first, T::default()];
        let at = AtomicPtr::new(&raw mut cells[1]);
        let mut held = race(&|thread| {
            // SAFETY: until the threads end, nothing else uses the element.
            let apply = |turn| unsafe { update(op, at.load(Relaxed), value(turn)) }.__to_raw();
            (thread..count).step_by(THREADS).map(apply).collect()
        });
        assert!(cells[0] == T::default() && cells[2] == T::default(), "a neighbour changed");
        held.push(cells[1].__to_raw());
        held.sort_unstable();
        (cells[1], held)
    }

    fn sorted<T: Element>(values: impl Iterator<Item = T>) -> Vec<u64> {
        let mut bits: Vec<_> = values.map(T::__to_raw).collect();
        bits.sort_unstable();
        bits
    }

    /// `count` is a number up to which `T` counts exactly, or else wraps.
    fn check<T: Number>(count: usize) {
        let (_, held) = contend(Atomic::Add, T::ZERO, count, |_| T::ONE);
        assert!(held == sorted((0..=count).map(convert::<_, T>)), "an addition in {}", T::TYPE);

        let (_, held) = contend(Atomic::Scatter, convert(count), count, convert::<_, T>);
        assert!(held == sorted((0..=count).map(convert::<_, T>)), "a scatter in {}", T::TYPE);

        // Some of these are negative, or have the top bit set.
        let value = |turn: usize| convert::<_, T>(turn as i64 % 201 - 100);
        let (least, greatest) = (0..count)
            .map(value)
            .fold((T::ONE, T::ONE), |(low, high), x| (low.min(x), high.max(x)));
        assert_eq!(contend(Atomic::Min, T::ONE, count, value).0, least);
        assert_eq!(contend(Atomic::Max, T::ONE, count, value).0, greatest);
    }

    #[test]
    fn no_update_is_lost_between_threads() {
        macro_rules! check {
            ($($type:ty)*) => { $(check::<$type>(8000);)* };
        }
        check!(f32 f64 i8 u8 i16 u16 i32 u32 i64 u64 isize usize);
        check::<f16>(2048);
        check::<bf16>(256);
    }

    #[test]
    fn booleans_stay_valid() {
        for (op, first, last) in
            [(Atomic::Add, false, true), (Atomic::Max, false, true), (Atomic::Min, true, false)]
        {
            assert_eq!(contend(op, first, 512, |turn| turn % 2 == 0).0, last);
        }
        let mut byte = 1u8;
        // SAFETY: 1 is a `bool`, and nothing else uses it.
        assert!(unsafe { update(Atomic::Add, (&raw mut byte).cast(), true) });
        assert_eq!(byte, 1);
    }

    #[test]
    fn extremes_ignore_nan_and_sums_keep_it() {
        fn check<T: Float>() {
            let value = |turn: usize| if turn % 3 == 1 { convert(turn) } else { T::NAN };
            assert_eq!(contend(Atomic::Min, T::NAN, 99, value).0, T::ONE);
            assert_eq!(contend(Atomic::Max, T::NAN, 99, value).0, T::of(97.0));
            assert!(contend(Atomic::Add, T::ZERO, 99, value).0.is_nan());
        }
        check::<f16>();
        check::<bf16>();
        check::<f32>();
        check::<f64>();
    }
}

//! Indivisible updates of one element.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use half::{bf16, f16};

use crate::element::{Element, ElementType};
use crate::program::Atomic;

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
    macro_rules! update_as {
        ($atomic:ident, $raw:ty) => {{
            // SAFETY: the caller's promise. On 64-bit targets an element has the alignment of the
            // atomic of its size, and every branch below leaves a valid `T`.
            let cell = unsafe { $atomic::from_ptr(at.cast()) };
            let bits = value.__to_raw() as $raw;
            let wraps = !T::TYPE.is_float() && T::TYPE != ElementType::Bool;
            u64::from(match op {
                Atomic::Scatter => cell.swap(bits, Relaxed),
                Atomic::Add if wraps => cell.fetch_add(bits, Relaxed),
                _ => {
                    let replace = |old: $raw| {
                        let new = combine(op, T::__from_raw(old.into()), value).__to_raw() as $raw;
                        // Leaving an element unwritten keeps its cache line shared.
                        (new != old).then_some(new)
                    };
                    let (Ok(old) | Err(old)) = cell.fetch_update(Relaxed, Relaxed, replace);
                    old
                }
            })
        }};
    }

    T::__from_raw(match const { size_of::<T>() } {
        1 => update_as!(AtomicU8, u8),
        2 => update_as!(AtomicU16, u16),
        4 => update_as!(AtomicU32, u32),
        _ => update_as!(AtomicU64, u64),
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
        Atomic::Scatter => value,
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

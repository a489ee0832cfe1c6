//! Plain arrays, for architectures whose vectors we have no code for.

use std::array::from_fn;

use crate::cpu::lanes::Twice;
use crate::cpu::lanes::emulated;
use crate::cpu::lanes::memory::ShortUnit;
use crate::cpu::lanes::primitives::{Lanes, Sealed, register};
use crate::cpu::lanes::register::{lanes32, lanes32_mut};

#[derive(Clone, Copy, Debug)]
pub struct Portable;

type Word = [u64; 2];
type Flags = [bool; 4];
type F32 = [f32; 4];
type F64 = [f64; 2];
type I32 = [i32; 4];
type U32 = [u32; 4];
type U64 = [u64; 2];
type F64Pair = [f64; 4];
type I64Pair = [i64; 4];

#[inline(always)]
fn zip<A: Copy, R, const N: usize>(a: [A; N], b: [A; N], op: impl Fn(A, A) -> R) -> [R; N] {
    from_fn(|k| op(a[k], b[k]))
}

impl Sealed for Portable {}

impl Lanes for Portable {
    const WIDTH: usize = 4;
    const FUSED: bool = false;

    type Word = Word;
    type Flags = Flags;

    entries!(|it| -> Twice<Twice<Self>> { Twice(Twice(it)) });

    // There are no target features to turn on.
    primitives! {
        #[cfg(true)] Portable;

        fn(bits: u32) -> Word { splat32 => [bits; 4], }
        fn(bits: u64) -> Word { splat64 => [bits; 2], }
        fn(on: bool) -> Flags { flags_splat => [on; 4], }
        fn(flags: Flags) -> u64 {
            flags_bits => (0..4).map(|k| u64::from(flags[k]) << k).sum::<u64>(),
        }
        fn(a: Flags, b: Flags) -> Flags {
            flags_and => zip(a, b, |a, b| a & b),
            flags_or => zip(a, b, |a, b| a | b),
            flags_xor => zip(a, b, |a, b| a ^ b),
        }
        fn(on: Flags, yes: U32, no: U32) -> Word {
            select => from_fn::<_, 4, _>(|k| if on[k] { yes[k] } else { no[k] }),
        }
        fn(on: Flags, yes: I64Pair, no: I64Pair) -> Long {
            select_long => from_fn::<_, 4, _>(|k| if on[k] { yes[k] } else { no[k] }),
        }
        fn(fill: U32, of: U32, run: usize, start: usize, unit: usize) -> Word {
            hand_up => from_fn::<_, 4, _>(|k| {
                let given = k - k % run + (start + run - unit) % run + k % unit;
                if k % run < start { fill[k] } else { of[given] }
            }),
        }
        fn(a: F32, b: F32) -> Long {
            interleave => [
                [a[0], b[0], a[1], b[1]],
                [a[2], b[2], a[3], b[3]],
            ],
        }
        fn(a: U32, b: U32) -> Word {
            and => zip(a, b, |a, b| a & b),
            or => zip(a, b, |a, b| a | b),
            xor => zip(a, b, |a, b| a ^ b),
            i32_add => zip(a, b, u32::wrapping_add),
            i32_sub => zip(a, b, u32::wrapping_sub),
            i32_mul => zip(a, b, u32::wrapping_mul),
            i16_dot => zip(a, b, |a, b| {
                let product = |shift: u32| i32::from((a >> shift) as i16) * i32::from((b >> shift) as i16);
                product(0).wrapping_add(product(16))
            }),
            i32_shl => zip(a, b, u32::wrapping_shl),
            i32_shr => zip(a, b, |a, b| a.cast_signed().wrapping_shr(b)),
            u32_shr => zip(a, b, u32::wrapping_shr),
        }
        fn(a: U64, b: U64) -> Word {
            i64_add => zip(a, b, u64::wrapping_add),
            i64_sub => zip(a, b, u64::wrapping_sub),
            i64_mul => zip(a, b, u64::wrapping_mul),
            i64_shl => zip(a, b, |a, b| a.wrapping_shl(b as u32)),
            u64_shr => zip(a, b, |a, b| a.wrapping_shr(b as u32)),
        }
        fn(a: F32, b: F32) -> Word {
            f32_add => zip(a, b, |a, b| a + b),
            f32_sub => zip(a, b, |a, b| a - b),
            f32_mul => zip(a, b, |a, b| a * b),
            f32_div => zip(a, b, |a, b| a / b),
            f32_min => zip(a, b, f32::min),
            f32_max => zip(a, b, f32::max),
        }
        fn(a: F64, b: F64) -> Word {
            f64_add => zip(a, b, |a, b| a + b),
            f64_sub => zip(a, b, |a, b| a - b),
            f64_mul => zip(a, b, |a, b| a * b),
            f64_div => zip(a, b, |a, b| a / b),
            f64_min => zip(a, b, f64::min),
            f64_max => zip(a, b, f64::max),
        }
        fn(a: F32, b: F32, c: F32) -> Word {
            f32_mul_add => from_fn::<_, 4, _>(|k| a[k] * b[k] + c[k]),
        }
        fn(a: F64, b: F64, c: F64) -> Word {
            f64_mul_add => from_fn::<_, 2, _>(|k| a[k] * b[k] + c[k]),
        }
        fn(a: F32) -> Word {
            reverse => [a[3], a[2], a[1], a[0]],
            f32_sqrt => a.map(f32::sqrt),
            f32_floor => a.map(f32::floor),
            f32_ceil => a.map(f32::ceil),
            f32_trunc => a.map(f32::trunc),
            f32_round_ties_even => a.map(f32::round_ties_even),
            f32_to_i32 => a.map(|a| a as i32),
        }
        fn(a: F64) -> Word {
            f64_sqrt => a.map(f64::sqrt),
            f64_floor => a.map(f64::floor),
            f64_ceil => a.map(f64::ceil),
            f64_trunc => a.map(f64::trunc),
            f64_round_ties_even => a.map(f64::round_ties_even),
        }
        fn(a: Word) -> Word {
            f32_to_f16 => emulated::f32_to_f16(Portable, a),
            f16_to_f32 => emulated::f16_to_f32(Portable, a),
        }
        fn(a: I32, b: I32) -> Flags {
            i32_eq => zip(a, b, |a, b| a == b),
            i32_lt => zip(a, b, |a, b| a < b),
        }
        fn(a: F32, b: F32) -> Flags {
            f32_eq => zip(a, b, |a, b| a == b),
            f32_lt => zip(a, b, |a, b| a < b),
            f32_le => zip(a, b, |a, b| a <= b),
        }
        fn(a: I64Pair, b: I64Pair) -> Flags {
            i64_eq => zip(a, b, |a, b| a == b),
            i64_lt => zip(a, b, |a, b| a < b),
        }
        fn(a: F64Pair, b: F64Pair) -> Flags {
            f64_eq => zip(a, b, |a, b| a == b),
            f64_lt => zip(a, b, |a, b| a < b),
            f64_le => zip(a, b, |a, b| a <= b),
        }
        fn(a: I32) -> Word { i32_to_f32 => a.map(|a| a as f32), }
        fn(a: U32) -> Word { u32_to_f32 => a.map(|a| a as f32), }
        fn(a: I32) -> Long { i32_to_f64 => a.map(f64::from), }
        fn(a: F32) -> Long { f32_to_f64 => a.map(f64::from), }
        fn(a: F64Pair) -> Word {
            f64_to_i32 => a.map(|a| a as i32),
            f64_to_f32 => a.map(|a| a as f32),
        }
        fn(a: I64Pair) -> Word {
            low_halves => a.map(|a| a as i32),
            high_halves => a.map(|a| (a >> 32) as i32),
        }
        fn(low: U32, high: U32) -> Long {
            join_halves => zip(low, high, |low, high| u64::from(low) | u64::from(high) << 32),
        }
    }

    /// Tests then reach what uses the instruction on any CPU.
    #[inline(always)]
    fn has_dot_instruction() -> bool {
        cfg!(test)
    }

    #[inline]
    unsafe fn load<U: ShortUnit>(self, from: *const U) -> Word {
        let mut loaded = Word::default();
        for (k, lane) in lanes32_mut::<Self>(&mut loaded).iter_mut().enumerate() {
            // SAFETY: the caller's promise.
            *lane = unsafe { from.add(k).read() }.into();
        }
        loaded
    }

    #[inline]
    unsafe fn store<U: ShortUnit>(self, to: *mut U, value: Word) {
        for (k, &lane) in lanes32::<Self>(&value).iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe { to.add(k).write(U::truncate(lane)) };
        }
    }
}

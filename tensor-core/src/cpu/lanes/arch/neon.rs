//! NEON, which is part of AArch64.

use std::arch::aarch64::*;

use crate::cpu::lanes::Twice;
use crate::cpu::lanes::memory::ShortUnit;
use crate::cpu::lanes::primitives::{Lanes, Sealed, register};

#[derive(Clone, Copy, Debug)]
pub struct Neon;

/// Every bit of a lane is set, or none.
type Flags = uint32x4_t;
type F32 = float32x4_t;
type F64 = float64x2_t;
type I32 = int32x4_t;
type I16 = int16x8_t;
type U32 = uint32x4_t;
type I64 = int64x2_t;
type U64 = uint64x2_t;
type Long = [U32; 2];
type F64Pair = [F64; 2];
type I64Pair = [I64; 2];

#[target_feature(enable = "neon")]
#[inline]
fn join_flags(low: U64, high: U64) -> Flags {
    vuzp1q_u32(vreinterpretq_u32_u64(low), vreinterpretq_u32_u64(high))
}

impl Sealed for Neon {}

impl Lanes for Neon {
    const WIDTH: usize = 4;
    const FUSED: bool = true;
    const DOTS_LEFT_SIGNED: bool = true;

    type Word = F32;
    type Flags = Flags;

    entries!(|it| -> Twice<Twice<Self>> { Twice(Twice(it)) });

    #[inline(always)]
    fn has_dot_instruction() -> bool {
        std::arch::is_aarch64_feature_detected!("dotprod")
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn byte_dots(self, by_instruction: bool, total: F32, a: &[F32], b: &[F32]) -> F32 {
        // SAFETY: NEON is always there, and the caller promises the instruction. As that is not
        // `pure`, it never runs ahead of the test.
        unsafe {
            let mut total = vreinterpretq_s32_f32(total);
            if by_instruction {
                for (&a, &b) in a.iter().zip(b) {
                    std::arch::asm!(
                        ".arch_extension dotprod",
                        "sdot {:v}.4s, {:v}.16b, {:v}.16b",
                        inout(vreg) total,
                        in(vreg) a,
                        in(vreg) b,
                        options(nomem, nostack, preserves_flags),
                    );
                }
                return vreinterpretq_f32_s32(total);
            }
            let (mut low, mut high) = (vdupq_n_s32(0), vdupq_n_s32(0));
            for (&a, &b) in a.iter().zip(b) {
                let (a, b) = (vreinterpretq_s8_f32(a), vreinterpretq_s8_f32(b));
                low = vpadalq_s16(low, vmull_s8(vget_low_s8(a), vget_low_s8(b)));
                high = vpadalq_s16(high, vmull_high_s8(a, b));
            }
            vreinterpretq_f32_s32(vaddq_s32(total, vpaddq_s32(low, high)))
        }
    }

    primitives! {
        #[target_feature(enable = "neon")] Neon;

        fn(bits: u32) -> Word { splat32 => vdupq_n_u32(bits), }
        fn(bits: u64) -> Word { splat64 => vdupq_n_u64(bits), }
        fn(on: bool) -> Flags { flags_splat => vdupq_n_s32(-i32::from(on)), }
        fn(flags: Flags) -> u64 {
            flags_bits => {
                let weights = vcombine_u32(vcreate_u32(1 | 2 << 32), vcreate_u32(4 | 8 << 32));
                u64::from(vaddvq_u32(vandq_u32(flags, weights)))
            },
        }
        fn(flags: Flags) -> bool {
            flags_any => vget_lane_u64::<0>(vreinterpret_u64_u16(vmovn_u32(flags))) != 0,
            flags_all => vget_lane_u64::<0>(vreinterpret_u64_u16(vmovn_u32(flags))) == u64::MAX,
        }
        fn(a: Flags, b: Flags) -> Flags {
            flags_and => vandq_u32(a, b),
            flags_or => vorrq_u32(a, b),
            flags_xor => veorq_u32(a, b),
        }
        fn(on: Flags, yes: F32, no: F32) -> Word { select => vbslq_f32(on, yes, no), }
        fn(on: Flags, yes: Long, no: Long) -> Long {
            select_long => [
                vbslq_u32(vzip1q_u32(on, on), yes[0], no[0]),
                vbslq_u32(vzip2q_u32(on, on), yes[1], no[1]),
            ],
        }
        fn(fill: F32, of: F32, run: usize, start: usize, unit: usize) -> Word {
            hand_up => match (run, start, unit) {
                (2, 1, _) => vtrn1q_f32(fill, of),
                (_, 2, 1) => vcombine_f32(vget_low_f32(fill), vdup_laneq_f32::<1>(of)),
                (_, 2, _) => vcombine_f32(vget_low_f32(fill), vget_low_f32(of)),
                (.., 1) => vdupq_laneq_f32::<3>(of),
                _ => vcombine_f32(vget_high_f32(of), vget_high_f32(of)),
            },
        }
        fn(a: F32, b: F32) -> Long {
            interleave => [
                vzip1q_f32(a, b),
                vzip2q_f32(a, b),
            ],
        }
        fn(a: U32, b: U32) -> Word {
            and => vandq_u32(a, b),
            or => vorrq_u32(a, b),
            xor => veorq_u32(a, b),
            i32_add => vaddq_u32(a, b),
            i32_sub => vsubq_u32(a, b),
            i32_mul => vmulq_u32(a, b),
        }
        fn(a: I32, b: I32) -> Word {
            i32_shl => vshlq_s32(a, b),
            i32_shr => vshlq_s32(a, vnegq_s32(b)),
        }
        fn(a: I16, b: I16) -> Word {
            i16_dot => vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b)),
        }
        fn(a: U32, b: I32) -> Word { u32_shr => vshlq_u32(a, vnegq_s32(b)), }
        fn(a: U64, b: U64) -> Word {
            i64_add => vaddq_u64(a, b),
            i64_sub => vsubq_u64(a, b),
            i64_mul => [
                vgetq_lane_u64::<0>(a).wrapping_mul(vgetq_lane_u64::<0>(b)),
                vgetq_lane_u64::<1>(a).wrapping_mul(vgetq_lane_u64::<1>(b)),
            ],
        }
        fn(a: U64, b: I64) -> Word {
            i64_shl => vshlq_u64(a, b),
            u64_shr => vshlq_u64(a, vnegq_s64(b)),
        }
        fn(a: F32, b: F32) -> Word {
            f32_add => vaddq_f32(a, b),
            f32_sub => vsubq_f32(a, b),
            f32_mul => vmulq_f32(a, b),
            f32_div => vdivq_f32(a, b),
            f32_min => vminq_f32(a, b),
            f32_max => vmaxq_f32(a, b),
        }
        fn(a: F64, b: F64) -> Word {
            f64_add => vaddq_f64(a, b),
            f64_sub => vsubq_f64(a, b),
            f64_mul => vmulq_f64(a, b),
            f64_div => vdivq_f64(a, b),
            f64_min => vminq_f64(a, b),
            f64_max => vmaxq_f64(a, b),
        }
        fn(a: F32, b: F32, c: F32) -> Word { f32_mul_add => vfmaq_f32(c, a, b), }
        fn(a: F64, b: F64, c: F64) -> Word { f64_mul_add => vfmaq_f64(c, a, b), }
        fn(a: F32) -> Word {
            reverse => vrev64q_f32(vextq_f32::<2>(a, a)),
            f32_sqrt => vsqrtq_f32(a),
            f32_floor => vrndmq_f32(a),
            f32_ceil => vrndpq_f32(a),
            f32_trunc => vrndq_f32(a),
            f32_round_ties_even => vrndnq_f32(a),
            f32_to_i32 => vcvtq_s32_f32(a),
            f32_to_f16 => vmovl_u16(vreinterpret_u16_f16(vcvt_f16_f32(a))),
        }
        fn(a: F64) -> Word {
            f64_sqrt => vsqrtq_f64(a),
            f64_floor => vrndmq_f64(a),
            f64_ceil => vrndpq_f64(a),
            f64_trunc => vrndq_f64(a),
            f64_round_ties_even => vrndnq_f64(a),
        }
        fn(a: I32, b: I32) -> Flags {
            i32_eq => vceqq_s32(a, b),
            i32_lt => vcltq_s32(a, b),
        }
        fn(a: F32, b: F32) -> Flags {
            f32_eq => vceqq_f32(a, b),
            f32_lt => vcltq_f32(a, b),
            f32_le => vcleq_f32(a, b),
        }
        fn(a: I64Pair, b: I64Pair) -> Flags {
            i64_eq => join_flags(vceqq_s64(a[0], b[0]), vceqq_s64(a[1], b[1])),
            i64_lt => join_flags(vcltq_s64(a[0], b[0]), vcltq_s64(a[1], b[1])),
        }
        fn(a: F64Pair, b: F64Pair) -> Flags {
            f64_eq => join_flags(vceqq_f64(a[0], b[0]), vceqq_f64(a[1], b[1])),
            f64_lt => join_flags(vcltq_f64(a[0], b[0]), vcltq_f64(a[1], b[1])),
            f64_le => join_flags(vcleq_f64(a[0], b[0]), vcleq_f64(a[1], b[1])),
        }
        fn(a: I32) -> Word { i32_to_f32 => vcvtq_f32_s32(a), }
        fn(a: U32) -> Word {
            u32_to_f32 => vcvtq_f32_u32(a),
            f16_to_f32 => vcvt_f32_f16(vreinterpret_f16_u16(vmovn_u32(a))),
        }
        fn(a: I32) -> Long {
            i32_to_f64 => [
                vcvtq_f64_s64(vmovl_s32(vget_low_s32(a))),
                vcvtq_f64_s64(vmovl_high_s32(a)),
            ],
        }
        fn(a: F32) -> Long { f32_to_f64 => [vcvt_f64_f32(vget_low_f32(a)), vcvt_high_f64_f32(a)], }
        fn(a: F64Pair) -> Word {
            f64_to_i32 => vqmovn_high_s64(vqmovn_s64(vcvtq_s64_f64(a[0])), vcvtq_s64_f64(a[1])),
            f64_to_f32 => vcvt_high_f32_f64(vcvt_f32_f64(a[0]), a[1]),
        }
        fn(a: Long) -> Word {
            low_halves => vuzp1q_u32(a[0], a[1]),
            high_halves => vuzp2q_u32(a[0], a[1]),
        }
        fn(low: U32, high: U32) -> Long {
            join_halves => [vzip1q_u32(low, high), vzip2q_u32(low, high)],
        }
    }

    #[target_feature(enable = "neon")]
    #[inline]
    unsafe fn load<U: ShortUnit>(self, from: *const U) -> F32 {
        // SAFETY: the caller's promise, for four `U`s.
        vreinterpretq_f32_u32(unsafe {
            match const { size_of::<U>() } {
                1 => {
                    let bytes = vcreate_u8(from.cast::<u32>().read_unaligned().into());
                    vmovl_u16(vget_low_u16(vmovl_u8(bytes)))
                }
                2 => vmovl_u16(vld1_u16(from.cast())),
                _ => vld1q_u32(from.cast()),
            }
        })
    }

    #[target_feature(enable = "neon")]
    #[inline]
    unsafe fn store<U: ShortUnit>(self, to: *mut U, value: F32) {
        let value = vreinterpretq_u32_f32(value);
        // SAFETY: the caller's promise, for four `U`s.
        unsafe {
            match const { size_of::<U>() } {
                1 => {
                    let shorts = vmovn_u32(value);
                    let bytes = vreinterpret_u32_u8(vmovn_u16(vcombine_u16(shorts, shorts)));
                    to.cast::<u32>().write_unaligned(vget_lane_u32::<0>(bytes));
                }
                2 => vst1_u16(to.cast(), vmovn_u32(value)),
                _ => vst1q_u32(to.cast(), value),
            }
        }
    }
}

//! AVX2 with FMA and F16C.

use std::arch::x86_64::*;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::cpu::lanes::Twice;
use crate::cpu::lanes::emulated;
use crate::cpu::lanes::memory::{ShortUnit, by_lane};
use crate::cpu::lanes::primitives::{Lanes, Long, Sealed, register};

static HAS_VNNI: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, Debug)]
pub struct Avx2(());

impl Avx2 {
    pub(super) fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c");
        HAS_VNNI.store(is_x86_feature_detected!("avxvnni"), Relaxed);
        present.then_some(Self(()))
    }
}

/// Every bit of a lane is set, or none.
type Flags = __m256i;
type F32 = __m256;
type F64 = __m256d;
type Int = __m256i;
type F64Pair = [F64; 2];
type I64Pair = [Int; 2];

const NEAREST: i32 = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;
const TO_ZERO: i32 = _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC;
const EVEN_LANES: i32 = 0b10_00_10_00;
const ODD_LANES: i32 = 0b11_01_11_01;

#[target_feature(enable = "avx2")]
#[inline]
fn pick_halves<const WHICH: i32>(low: Int, high: Int) -> Int {
    let mixed = _mm256_shuffle_ps::<WHICH>(_mm256_castsi256_ps(low), _mm256_castsi256_ps(high));
    _mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_castps_si256(mixed))
}

#[target_feature(enable = "avx2")]
#[inline]
fn split_flags(flags: Flags) -> I64Pair {
    [
        _mm256_cvtepi32_epi64(_mm256_castsi256_si128(flags)),
        _mm256_cvtepi32_epi64(_mm256_extracti128_si256::<1>(flags)),
    ]
}

#[target_feature(enable = "avx2")]
#[inline]
fn compare_f64<const HOW: i32>(a: F64Pair, b: F64Pair) -> Flags {
    let half = |i: usize| _mm256_castpd_si256(_mm256_cmp_pd::<HOW>(a[i], b[i]));
    pick_halves::<EVEN_LANES>(half(0), half(1))
}

#[target_feature(enable = "avx2")]
#[inline]
fn truncate_to_16(a: Int) -> __m128i {
    // Written as shuffles, which cancel against the widening of a load.
    let low_bytes = _mm256_setr_epi64x(0x0d0c_0908_0504_0100, -1, 0x0d0c_0908_0504_0100, -1);
    _mm256_castsi256_si128(_mm256_permute4x64_epi64::<0b10_00>(_mm256_shuffle_epi8(a, low_bytes)))
}

#[target_feature(enable = "avx2")]
#[inline]
fn opaque(mut value: Int) -> Int {
    // SAFETY: it has no instruction.
    unsafe {
        std::arch::asm!("/* {0} */", inout(ymm_reg) value, options(pure, nomem, nostack, preserves_flags))
    };
    value
}

impl Sealed for Avx2 {}

impl Lanes for Avx2 {
    const WIDTH: usize = 8;
    const FUSED: bool = true;

    type Word = F32;
    type Flags = Flags;

    entries!(
        #[target_feature(enable = "avx2,fma,f16c")]
        |it| -> Twice<Self> { Twice(it) }
    );

    super::vnni::byte_dots! {
        #[target_feature(enable = "avx2,fma,f16c")] HAS_VNNI, "{{vex}} vpdpbusd {}, {}, {}" in ymm_reg:
        _mm256_set1_epi32 _mm256_set1_epi16 _mm256_and_si256 _mm256_add_epi16 _mm256_add_epi32
        _mm256_maddubs_epi16 _mm256_madd_epi16
    }

    primitives! {
        #[target_feature(enable = "avx2,fma,f16c")] Avx2;

        fn(bits: u32) -> Word { splat32 => _mm256_set1_epi32(bits.cast_signed()), }
        fn(bits: u64) -> Word { splat64 => _mm256_set1_epi64x(bits.cast_signed()), }
        fn(on: bool) -> Flags { flags_splat => _mm256_set1_epi32(-i32::from(on)), }
        fn(flags: Flags) -> u64 {
            flags_bits => _mm256_movemask_ps(_mm256_castsi256_ps(flags)) as u64,
        }
        fn(a: Flags, b: Flags) -> Flags {
            flags_and => _mm256_and_si256(a, b),
            flags_or => _mm256_or_si256(a, b),
            flags_xor => _mm256_xor_si256(a, b),
        }
        fn(on: Flags, yes: F32, no: F32) -> Word {
            select => _mm256_blendv_ps(no, yes, _mm256_castsi256_ps(on)),
        }
        fn(on: Flags, yes: F64Pair, no: F64Pair) -> Long {
            select_long => {
                let on = split_flags(on);
                let half = |i: usize| _mm256_blendv_pd(no[i], yes[i], _mm256_castsi256_pd(on[i]));
                [half(0), half(1)]
            },
        }
        fn(fill: Int, of: Int, run: usize, start: usize, unit: usize) -> Word {
            hand_up => {
                let (lanes, all) = (_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), |it| _mm256_set1_epi32(it as i32));
                let kept = _mm256_and_si256(lanes, all(!(run - 1) | (unit - 1)));
                let given = _mm256_or_si256(kept, all((start + run - unit) & (run - 1)));
                let is_early = _mm256_cmpgt_epi32(all(start), _mm256_and_si256(lanes, all(run - 1)));
                _mm256_blendv_epi8(_mm256_permutevar8x32_epi32(of, given), fill, is_early)
            },
        }
        fn(a: F32, b: F32) -> Long {
            interleave => [
                _mm256_permute2f128_ps::<0x20>(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b)),
                _mm256_permute2f128_ps::<0x31>(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b)),
            ],
        }
        fn(a: Int, b: Int) -> Word {
            and => _mm256_and_si256(a, b),
            or => _mm256_or_si256(a, b),
            xor => _mm256_xor_si256(a, b),
            i32_add => _mm256_add_epi32(a, b),
            i32_sub => _mm256_sub_epi32(a, b),
            i32_mul => _mm256_mullo_epi32(a, b),
            i16_dot => _mm256_madd_epi16(a, b),
            i32_shl => _mm256_sllv_epi32(a, b),
            i32_shr => _mm256_srav_epi32(a, b),
            u32_shr => _mm256_srlv_epi32(a, b),
            i64_add => _mm256_add_epi64(a, b),
            i64_sub => _mm256_sub_epi64(a, b),
            i64_mul => {
                let crossed = _mm256_add_epi64(
                    _mm256_mul_epu32(_mm256_srli_epi64::<32>(a), b),
                    _mm256_mul_epu32(a, _mm256_srli_epi64::<32>(b)),
                );
                _mm256_add_epi64(_mm256_mul_epu32(a, b), _mm256_slli_epi64::<32>(crossed))
            },
            i64_shl => _mm256_sllv_epi64(a, b),
            u64_shr => _mm256_srlv_epi64(a, b),
        }
        fn(a: F32, b: F32) -> Word {
            f32_add => _mm256_add_ps(a, b),
            f32_sub => _mm256_sub_ps(a, b),
            f32_mul => _mm256_mul_ps(a, b),
            f32_div => _mm256_div_ps(a, b),
            f32_min => _mm256_min_ps(a, b),
            f32_max => _mm256_max_ps(a, b),
        }
        fn(a: F64, b: F64) -> Word {
            f64_add => _mm256_add_pd(a, b),
            f64_sub => _mm256_sub_pd(a, b),
            f64_mul => _mm256_mul_pd(a, b),
            f64_div => _mm256_div_pd(a, b),
            f64_min => _mm256_min_pd(a, b),
            f64_max => _mm256_max_pd(a, b),
        }
        fn(a: F32, b: F32, c: F32) -> Word { f32_mul_add => _mm256_fmadd_ps(a, b, c), }
        fn(a: F64, b: F64, c: F64) -> Word { f64_mul_add => _mm256_fmadd_pd(a, b, c), }
        fn(a: F32) -> Word {
            reverse => _mm256_permutevar8x32_ps(a, _mm256_setr_epi32(7, 6, 5, 4, 3, 2, 1, 0)),
            f32_sqrt => _mm256_sqrt_ps(a),
            f32_floor => _mm256_floor_ps(a),
            f32_ceil => _mm256_ceil_ps(a),
            f32_trunc => _mm256_round_ps::<TO_ZERO>(a),
            f32_round_ties_even => _mm256_round_ps::<NEAREST>(a),
            f32_to_i32 => _mm256_cvttps_epi32(a),
            f32_to_f16 => _mm256_cvtepu16_epi32(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(a)),
            u32_to_f32 => emulated::u32_to_f32(Avx2(()), a),
        }
        fn(a: F64) -> Word {
            f64_sqrt => _mm256_sqrt_pd(a),
            f64_floor => _mm256_floor_pd(a),
            f64_ceil => _mm256_ceil_pd(a),
            f64_trunc => _mm256_round_pd::<TO_ZERO>(a),
            f64_round_ties_even => _mm256_round_pd::<NEAREST>(a),
        }
        fn(a: Int, b: Int) -> Flags {
            i32_eq => _mm256_cmpeq_epi32(a, b),
            i32_lt => _mm256_cmpgt_epi32(b, a),
        }
        fn(a: F32, b: F32) -> Flags {
            f32_eq => _mm256_cmp_ps::<_CMP_EQ_OQ>(a, b),
            f32_lt => _mm256_cmp_ps::<_CMP_LT_OQ>(a, b),
            f32_le => _mm256_cmp_ps::<_CMP_LE_OQ>(a, b),
        }
        fn(a: I64Pair, b: I64Pair) -> Flags {
            i64_eq => pick_halves::<EVEN_LANES>(
                _mm256_cmpeq_epi64(a[0], b[0]),
                _mm256_cmpeq_epi64(a[1], b[1]),
            ),
            i64_lt => pick_halves::<EVEN_LANES>(
                _mm256_cmpgt_epi64(b[0], a[0]),
                _mm256_cmpgt_epi64(b[1], a[1]),
            ),
        }
        fn(a: F64Pair, b: F64Pair) -> Flags {
            f64_eq => compare_f64::<_CMP_EQ_OQ>(a, b),
            f64_lt => compare_f64::<_CMP_LT_OQ>(a, b),
            f64_le => compare_f64::<_CMP_LE_OQ>(a, b),
        }
        fn(a: Int) -> Word {
            i32_to_f32 => _mm256_cvtepi32_ps(a),
            f16_to_f32 => _mm256_cvtph_ps(truncate_to_16(a)),
        }
        fn(a: Int) -> Long {
            i32_to_f64 => [
                _mm256_cvtepi32_pd(_mm256_castsi256_si128(a)),
                _mm256_cvtepi32_pd(_mm256_extracti128_si256::<1>(a)),
            ],
        }
        fn(a: F32) -> Long {
            f32_to_f64 => [
                _mm256_cvtps_pd(_mm256_castps256_ps128(a)),
                _mm256_cvtps_pd(_mm256_extractf128_ps::<1>(a)),
            ],
        }
        fn(a: F64Pair) -> Word {
            f64_to_i32 => _mm256_setr_m128i(_mm256_cvttpd_epi32(a[0]), _mm256_cvttpd_epi32(a[1])),
            f64_to_f32 => _mm256_setr_m128(_mm256_cvtpd_ps(a[0]), _mm256_cvtpd_ps(a[1])),
        }
        fn(a: I64Pair) -> Word {
            low_halves => pick_halves::<EVEN_LANES>(a[0], a[1]),
            high_halves => pick_halves::<ODD_LANES>(a[0], a[1]),
        }
        fn(low: Int, high: Int) -> Long {
            join_halves => {
                let (a, b) = (_mm256_unpacklo_epi32(low, high), _mm256_unpackhi_epi32(low, high));
                [_mm256_permute2x128_si256::<0x20>(a, b), _mm256_permute2x128_si256::<0x31>(a, b)]
            },
        }
    }

    #[inline(always)]
    fn flags_opaque(self, flags: Flags) -> Flags {
        // SAFETY: `self` shows that the CPU has AVX2.
        unsafe { opaque(flags) }
    }

    #[target_feature(enable = "avx2,fma,f16c")]
    #[inline]
    unsafe fn load<U: ShortUnit>(self, from: *const U) -> F32 {
        // SAFETY: the caller's promise, for eight `U`s.
        _mm256_castsi256_ps(unsafe {
            match const { size_of::<U>() } {
                1 => _mm256_cvtepu8_epi32(_mm_loadu_si64(from.cast())),
                2 => _mm256_cvtepu16_epi32(_mm_loadu_si128(from.cast())),
                _ => _mm256_loadu_si256(from.cast()),
            }
        })
    }

    #[target_feature(enable = "avx2,fma,f16c")]
    #[inline]
    unsafe fn load_f16(self, from: *const u16) -> F32 {
        // SAFETY: the caller's promise, for eight of them.
        _mm256_cvtph_ps(unsafe { _mm_loadu_si128(from.cast()) })
    }

    #[target_feature(enable = "avx2,fma,f16c")]
    #[inline]
    unsafe fn store<U: ShortUnit>(self, to: *mut U, value: F32) {
        let value = _mm256_castps_si256(value);
        // SAFETY: the caller's promise, for eight `U`s.
        unsafe {
            match const { size_of::<U>() } {
                1 => {
                    let even_bytes = _mm_cvtsi64_si128(0x0e0c_0a08_0604_0200);
                    _mm_storeu_si64(to.cast(), _mm_shuffle_epi8(truncate_to_16(value), even_bytes));
                }
                2 => _mm_storeu_si128(to.cast(), truncate_to_16(value)),
                _ => _mm256_storeu_si256(to.cast(), value),
            }
        }
    }

    #[target_feature(enable = "avx2,fma,f16c")]
    #[inline]
    unsafe fn load_masked<U: ShortUnit>(self, on: Flags, from: *const U) -> F32 {
        // SAFETY: the caller's promise. Lanes that are off neither read nor fault.
        unsafe {
            match const { size_of::<U>() } {
                4 => _mm256_maskload_ps(from.cast(), on),
                _ => by_lane::load_masked(self, on, from),
            }
        }
    }

    #[target_feature(enable = "avx2,fma,f16c")]
    #[inline]
    unsafe fn store_masked<U: ShortUnit>(self, on: Flags, to: *mut U, value: F32) {
        // SAFETY: the caller's promise. Lanes that are off neither write nor fault.
        unsafe {
            match const { size_of::<U>() } {
                4 => _mm256_maskstore_ps(to.cast(), on, value),
                _ => by_lane::store_masked(self, on, to, value),
            }
        }
    }

    #[target_feature(enable = "avx2,fma,f16c")]
    #[inline]
    unsafe fn load_long_masked(self, on: Flags, from: *const u64) -> Long<Self> {
        let on = split_flags(on);
        // SAFETY: as in `load_masked`.
        unsafe {
            [
                _mm256_castpd_ps(_mm256_maskload_pd(from.cast(), on[0])),
                _mm256_castpd_ps(_mm256_maskload_pd(from.wrapping_add(4).cast(), on[1])),
            ]
        }
    }

    #[target_feature(enable = "avx2,fma,f16c")]
    #[inline]
    unsafe fn store_long_masked(self, on: Flags, to: *mut u64, value: Long<Self>) {
        let on = split_flags(on);
        // SAFETY: as in `store_masked`.
        unsafe {
            _mm256_maskstore_pd(to.cast(), on[0], _mm256_castps_pd(value[0]));
            _mm256_maskstore_pd(to.wrapping_add(4).cast(), on[1], _mm256_castps_pd(value[1]));
        }
    }

    #[target_feature(enable = "avx2,fma,f16c")]
    #[inline]
    unsafe fn gather_near(self, on: Flags, base: *const u32, at: F32) -> F32 {
        let (on, at) = (_mm256_castsi256_ps(on), _mm256_castps_si256(at));
        // SAFETY: as in `load_masked`.
        unsafe { _mm256_mask_i32gather_ps::<4>(_mm256_setzero_ps(), base.cast(), at, on) }
    }

    #[target_feature(enable = "avx2,fma,f16c")]
    #[inline]
    unsafe fn gather(self, on: Flags, base: *const u32, at: Long<Self>) -> F32 {
        let (zero, on) = (_mm_setzero_ps(), _mm256_castsi256_ps(on));
        let on = [_mm256_castps256_ps128(on), _mm256_extractf128_ps::<1>(on)];
        // SAFETY: as in `load_masked`.
        let half = |i: usize| unsafe {
            _mm256_mask_i64gather_ps::<4>(zero, base.cast(), _mm256_castps_si256(at[i]), on[i])
        };
        _mm256_setr_m128(half(0), half(1))
    }

    #[target_feature(enable = "avx2,fma,f16c")]
    #[inline]
    unsafe fn gather_long(self, on: Flags, base: *const u64, at: Long<Self>) -> Long<Self> {
        let (zero, on) = (_mm256_setzero_si256(), split_flags(on));
        // SAFETY: as in `load_masked`.
        let half = |i: usize| unsafe {
            _mm256_mask_i64gather_epi64::<8>(zero, base.cast(), _mm256_castps_si256(at[i]), on[i])
        };
        [_mm256_castsi256_ps(half(0)), _mm256_castsi256_ps(half(1))]
    }
}

//! AVX-512 as Skylake-X has it: F, VL, BW and DQ.

use std::arch::x86_64::*;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::cpu::lanes::memory::ShortUnit;
use crate::cpu::lanes::primitives::{Lanes, Long, Sealed, register};

static HAS_VNNI: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, Debug)]
pub struct Avx512(());

impl Avx512 {
    pub(super) fn detect() -> Option<Self> {
        let present = super::avx2::Avx2::detect().is_some()
            && is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq");
        HAS_VNNI.store(is_x86_feature_detected!("avx512vnni"), Relaxed);
        present.then_some(Self(()))
    }
}

type Flags = __mmask16;
type F32 = __m512;
type F64 = __m512d;
type Int = __m512i;
type F64Pair = [F64; 2];
type I64Pair = [Int; 2];

const NEAREST: i32 = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;
const DOWN: i32 = _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC;
const UP: i32 = _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC;
const TO_ZERO: i32 = _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC;

#[inline(always)]
fn join_flags(low: __mmask8, high: __mmask8) -> Flags {
    Flags::from(low) | Flags::from(high) << 8
}

#[inline(always)]
fn split_flags(flags: Flags) -> [__mmask8; 2] {
    [flags as __mmask8, (flags >> 8) as __mmask8]
}

#[target_feature(enable = "avx512f")]
#[inline]
fn counting_from(first: i32, step: i32) -> Int {
    let lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    _mm512_add_epi32(_mm512_set1_epi32(first), _mm512_mullo_epi32(lanes, _mm512_set1_epi32(step)))
}

/// Picks lane `first` of each of two vectors, then the next of each, and so on.
#[target_feature(enable = "avx512f")]
#[inline]
fn interleaved(first: i32) -> Int {
    let pairs = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    _mm512_add_epi32(_mm512_set1_epi32(first), pairs)
}

#[target_feature(enable = "avx512dq")]
#[inline]
fn join_f32(low: __m256, high: __m256) -> F32 {
    _mm512_insertf32x8::<1>(_mm512_castps256_ps512(low), high)
}

impl Sealed for Avx512 {}

impl Lanes for Avx512 {
    const WIDTH: usize = 16;
    const FUSED: bool = true;
    const MASKS_ARE_FREE: bool = true;

    type Word = F32;
    type Flags = Flags;

    entries!(
        #[target_feature(enable = "avx512f,avx512vl,avx512bw,avx512dq")]
        |it| -> Self { it }
    );

    super::vnni::byte_dots! {
        #[target_feature(enable = "avx512f,avx512vl,avx512bw,avx512dq")] HAS_VNNI, "vpdpbusd {}, {}, {}" in zmm_reg:
        _mm512_set1_epi32 _mm512_set1_epi16 _mm512_and_si512 _mm512_add_epi16 _mm512_add_epi32
        _mm512_maddubs_epi16 _mm512_madd_epi16
    }

    primitives! {
        #[target_feature(enable = "avx512f,avx512vl,avx512bw,avx512dq")] Avx512;

        fn(bits: u32) -> Word { splat32 => _mm512_set1_epi32(bits.cast_signed()), }
        fn(bits: u64) -> Word { splat64 => _mm512_set1_epi64(bits.cast_signed()), }
        fn(on: bool) -> Flags { flags_splat => if on { Flags::MAX } else { 0 }, }
        fn(flags: Flags) -> u64 { flags_bits => u64::from(flags), }
        fn(a: Flags, b: Flags) -> Flags {
            flags_and => a & b,
            flags_or => a | b,
            flags_xor => a ^ b,
        }
        fn(on: Flags, yes: F32, no: F32) -> Word { select => _mm512_mask_blend_ps(on, no, yes), }
        fn(on: Flags, yes: F64Pair, no: F64Pair) -> Long {
            select_long => {
                let on = split_flags(on);
                [
                    _mm512_mask_blend_pd(on[0], no[0], yes[0]),
                    _mm512_mask_blend_pd(on[1], no[1], yes[1]),
                ]
            },
        }
        fn(fill: F32, of: F32, run: usize, start: usize, unit: usize) -> Word {
            hand_up => {
                let (lanes, all) = (counting_from(0, 1), |it| _mm512_set1_epi32(it as i32));
                let kept = _mm512_and_si512(lanes, all(!(run - 1) | (unit - 1)));
                let given = _mm512_or_si512(kept, all((start + run - unit) & (run - 1)));
                let is_late = _mm512_cmple_epi32_mask(all(start), _mm512_and_si512(lanes, all(run - 1)));
                _mm512_mask_permutexvar_ps(fill, is_late, given, of)
            },
        }
        fn(a: F32, b: F32) -> Long {
            interleave => [
                _mm512_permutex2var_ps(a, interleaved(0), b),
                _mm512_permutex2var_ps(a, interleaved(8), b),
            ],
        }
        fn(a: Int, b: Int) -> Word {
            and => _mm512_and_si512(a, b),
            or => _mm512_or_si512(a, b),
            xor => _mm512_xor_si512(a, b),
            i32_add => _mm512_add_epi32(a, b),
            i32_sub => _mm512_sub_epi32(a, b),
            i32_mul => _mm512_mullo_epi32(a, b),
            i16_dot => _mm512_madd_epi16(a, b),
            i32_shl => _mm512_sllv_epi32(a, b),
            i32_shr => _mm512_srav_epi32(a, b),
            u32_shr => _mm512_srlv_epi32(a, b),
            i64_add => _mm512_add_epi64(a, b),
            i64_sub => _mm512_sub_epi64(a, b),
            i64_mul => _mm512_mullo_epi64(a, b),
            i64_shl => _mm512_sllv_epi64(a, b),
            u64_shr => _mm512_srlv_epi64(a, b),
        }
        fn(a: F32, b: F32) -> Word {
            f32_add => _mm512_add_ps(a, b),
            f32_sub => _mm512_sub_ps(a, b),
            f32_mul => _mm512_mul_ps(a, b),
            f32_div => _mm512_div_ps(a, b),
            f32_min => _mm512_min_ps(a, b),
            f32_max => _mm512_max_ps(a, b),
        }
        fn(a: F64, b: F64) -> Word {
            f64_add => _mm512_add_pd(a, b),
            f64_sub => _mm512_sub_pd(a, b),
            f64_mul => _mm512_mul_pd(a, b),
            f64_div => _mm512_div_pd(a, b),
            f64_min => _mm512_min_pd(a, b),
            f64_max => _mm512_max_pd(a, b),
        }
        fn(a: F32, b: F32, c: F32) -> Word { f32_mul_add => _mm512_fmadd_ps(a, b, c), }
        fn(a: F64, b: F64, c: F64) -> Word { f64_mul_add => _mm512_fmadd_pd(a, b, c), }
        fn(a: F32) -> Word {
            reverse => _mm512_permutexvar_ps(counting_from(15, -1), a),
            f32_sqrt => _mm512_sqrt_ps(a),
            f32_floor => _mm512_roundscale_ps::<DOWN>(a),
            f32_ceil => _mm512_roundscale_ps::<UP>(a),
            f32_trunc => _mm512_roundscale_ps::<TO_ZERO>(a),
            f32_round_ties_even => _mm512_roundscale_ps::<NEAREST>(a),
            f32_to_i32 => _mm512_cvttps_epi32(a),
            f32_to_f16 => _mm512_cvtepu16_epi32(_mm512_cvtps_ph::<NEAREST>(a)),
        }
        fn(a: F64) -> Word {
            f64_sqrt => _mm512_sqrt_pd(a),
            f64_floor => _mm512_roundscale_pd::<DOWN>(a),
            f64_ceil => _mm512_roundscale_pd::<UP>(a),
            f64_trunc => _mm512_roundscale_pd::<TO_ZERO>(a),
            f64_round_ties_even => _mm512_roundscale_pd::<NEAREST>(a),
        }
        fn(a: Int, b: Int) -> Flags {
            i32_eq => _mm512_cmpeq_epi32_mask(a, b),
            i32_lt => _mm512_cmplt_epi32_mask(a, b),
        }
        fn(a: F32, b: F32) -> Flags {
            f32_eq => _mm512_cmp_ps_mask::<_CMP_EQ_OQ>(a, b),
            f32_lt => _mm512_cmp_ps_mask::<_CMP_LT_OQ>(a, b),
            f32_le => _mm512_cmp_ps_mask::<_CMP_LE_OQ>(a, b),
        }
        fn(a: I64Pair, b: I64Pair) -> Flags {
            i64_eq => join_flags(
                _mm512_cmpeq_epi64_mask(a[0], b[0]),
                _mm512_cmpeq_epi64_mask(a[1], b[1]),
            ),
            i64_lt => join_flags(
                _mm512_cmplt_epi64_mask(a[0], b[0]),
                _mm512_cmplt_epi64_mask(a[1], b[1]),
            ),
        }
        fn(a: F64Pair, b: F64Pair) -> Flags {
            f64_eq => compare_f64::<_CMP_EQ_OQ>(a, b),
            f64_lt => compare_f64::<_CMP_LT_OQ>(a, b),
            f64_le => compare_f64::<_CMP_LE_OQ>(a, b),
        }
        fn(a: Int) -> Word {
            i32_to_f32 => _mm512_cvtepi32_ps(a),
            u32_to_f32 => _mm512_cvtepu32_ps(a),
            f16_to_f32 => _mm512_cvtph_ps(_mm512_cvtepi32_epi16(a)),
        }
        fn(a: Int) -> Long {
            i32_to_f64 => [
                _mm512_cvtepi32_pd(_mm512_castsi512_si256(a)),
                _mm512_cvtepi32_pd(_mm512_extracti32x8_epi32::<1>(a)),
            ],
        }
        fn(a: F32) -> Long {
            f32_to_f64 => [
                _mm512_cvtps_pd(_mm512_castps512_ps256(a)),
                _mm512_cvtps_pd(_mm512_extractf32x8_ps::<1>(a)),
            ],
        }
        fn(a: F64Pair) -> Word {
            f64_to_i32 => [_mm512_cvttpd_epi32(a[0]), _mm512_cvttpd_epi32(a[1])],
            f64_to_f32 => join_f32(_mm512_cvtpd_ps(a[0]), _mm512_cvtpd_ps(a[1])),
        }
        fn(a: I64Pair) -> Word {
            low_halves => _mm512_permutex2var_epi32(a[0], counting_from(0, 2), a[1]),
            high_halves => _mm512_permutex2var_epi32(a[0], counting_from(1, 2), a[1]),
        }
        fn(low: Int, high: Int) -> Long {
            join_halves => {
                let first = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
                let second = _mm512_add_epi32(first, _mm512_set1_epi32(8));
                [
                    _mm512_permutex2var_epi32(low, first, high),
                    _mm512_permutex2var_epi32(low, second, high),
                ]
            },
        }
    }

    #[inline(always)]
    fn f32_scale(self, a: F32, n: F32) -> Option<F32> {
        // SAFETY: `self` proves that the CPU has the features.
        Some(unsafe { _mm512_scalef_ps(a, n) })
    }

    #[target_feature(enable = "avx512f,avx512vl,avx512bw,avx512dq")]
    #[inline]
    unsafe fn load<U: ShortUnit>(self, from: *const U) -> F32 {
        // SAFETY: the caller's promise, for sixteen `U`s.
        _mm512_castsi512_ps(unsafe {
            match const { size_of::<U>() } {
                1 => _mm512_cvtepu8_epi32(_mm_loadu_si128(from.cast())),
                2 => _mm512_cvtepu16_epi32(_mm256_loadu_si256(from.cast())),
                _ => _mm512_loadu_si512(from.cast()),
            }
        })
    }

    #[target_feature(enable = "avx512f,avx512vl,avx512bw,avx512dq")]
    #[inline]
    unsafe fn store<U: ShortUnit>(self, to: *mut U, value: F32) {
        let value = _mm512_castps_si512(value);
        // SAFETY: the caller's promise, for sixteen `U`s.
        unsafe {
            match const { size_of::<U>() } {
                1 => _mm_storeu_si128(to.cast(), _mm512_cvtepi32_epi8(value)),
                2 => _mm256_storeu_si256(to.cast(), _mm512_cvtepi32_epi16(value)),
                _ => _mm512_storeu_si512(to.cast(), value),
            }
        }
    }

    #[target_feature(enable = "avx512f,avx512vl,avx512bw,avx512dq")]
    #[inline]
    unsafe fn load_masked<U: ShortUnit>(self, on: Flags, from: *const U) -> F32 {
        // SAFETY: the caller's promise. Lanes that are off neither read nor fault.
        _mm512_castsi512_ps(unsafe {
            match const { size_of::<U>() } {
                1 => _mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(on, from.cast())),
                2 => _mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi16(on, from.cast())),
                // As floats, since LLVM then folds a select with the same mask into it.
                _ => return _mm512_maskz_loadu_ps(on, from.cast()),
            }
        })
    }

    #[target_feature(enable = "avx512f,avx512vl,avx512bw,avx512dq")]
    #[inline]
    unsafe fn store_masked<U: ShortUnit>(self, on: Flags, to: *mut U, value: F32) {
        let value = _mm512_castps_si512(value);
        // SAFETY: the caller's promise. Lanes that are off neither write nor fault.
        unsafe {
            match const { size_of::<U>() } {
                1 => _mm_mask_storeu_epi8(to.cast(), on, _mm512_cvtepi32_epi8(value)),
                2 => _mm256_mask_storeu_epi16(to.cast(), on, _mm512_cvtepi32_epi16(value)),
                _ => _mm512_mask_storeu_epi32(to.cast(), on, value),
            }
        }
    }

    #[target_feature(enable = "avx512f,avx512vl,avx512bw,avx512dq")]
    #[inline]
    unsafe fn load_long_masked(self, on: Flags, from: *const u64) -> Long<Self> {
        let on = split_flags(on);
        // SAFETY: as in `load_masked`.
        unsafe {
            [
                _mm512_castpd_ps(_mm512_maskz_loadu_pd(on[0], from.cast())),
                _mm512_castpd_ps(_mm512_maskz_loadu_pd(on[1], from.wrapping_add(8).cast())),
            ]
        }
    }

    #[target_feature(enable = "avx512f,avx512vl,avx512bw,avx512dq")]
    #[inline]
    unsafe fn store_long_masked(self, on: Flags, to: *mut u64, value: Long<Self>) {
        let on = split_flags(on);
        // SAFETY: as in `store_masked`.
        unsafe {
            _mm512_mask_storeu_pd(to.cast(), on[0], _mm512_castps_pd(value[0]));
            _mm512_mask_storeu_pd(to.wrapping_add(8).cast(), on[1], _mm512_castps_pd(value[1]));
        }
    }

    #[target_feature(enable = "avx512f,avx512vl,avx512bw,avx512dq")]
    #[inline]
    unsafe fn gather_near(self, on: Flags, base: *const u32, at: F32) -> F32 {
        let (zero, at) = (_mm512_setzero_ps(), _mm512_castps_si512(at));
        // SAFETY: as in `load_masked`.
        unsafe { _mm512_mask_i32gather_ps::<4>(zero, on, at, base.cast()) }
    }

    #[target_feature(enable = "avx512f,avx512vl,avx512bw,avx512dq")]
    #[inline]
    unsafe fn gather(self, on: Flags, base: *const u32, at: Long<Self>) -> F32 {
        let (zero, on) = (_mm256_setzero_ps(), split_flags(on));
        // SAFETY: as in `load_masked`.
        let half = |i: usize| unsafe {
            _mm512_mask_i64gather_ps::<4>(zero, on[i], _mm512_castps_si512(at[i]), base.cast())
        };
        join_f32(half(0), half(1))
    }

    #[target_feature(enable = "avx512f,avx512vl,avx512bw,avx512dq")]
    #[inline]
    unsafe fn gather_long(self, on: Flags, base: *const u64, at: Long<Self>) -> Long<Self> {
        let (zero, on) = (_mm512_setzero_pd(), split_flags(on));
        // SAFETY: as in `load_masked`.
        let half = |i: usize| unsafe {
            _mm512_mask_i64gather_pd::<8>(zero, on[i], _mm512_castps_si512(at[i]), base.cast())
        };
        [_mm512_castpd_ps(half(0)), _mm512_castpd_ps(half(1))]
    }
}

#[target_feature(enable = "avx512f")]
#[inline]
fn compare_f64<const HOW: i32>(a: F64Pair, b: F64Pair) -> Flags {
    join_flags(_mm512_cmp_pd_mask::<HOW>(a[0], b[0]), _mm512_cmp_pd_mask::<HOW>(a[1], b[1]))
}

//! SSE2, which is part of x86-64.

use std::arch::x86_64::*;

use crate::cpu::lanes::Twice;
use crate::cpu::lanes::emulated;
use crate::cpu::lanes::memory::ShortUnit;
use crate::cpu::lanes::primitives::{Lanes, Sealed, register};

#[derive(Clone, Copy, Debug)]
pub struct Sse;

/// Every bit of a lane is set, or none.
type Flags = __m128;
type F32 = __m128;
type F64 = __m128d;
type Int = __m128i;
type Long = [F32; 2];
type F64Pair = [F64; 2];

const EVEN_LANES: i32 = 0b10_00_10_00;
const ODD_LANES: i32 = 0b11_01_11_01;

#[target_feature(enable = "sse2")]
#[inline]
fn join_flags(low: F64, high: F64) -> Flags {
    _mm_shuffle_ps::<EVEN_LANES>(_mm_castpd_ps(low), _mm_castpd_ps(high))
}

// SSE2 shifts all lanes by one count, so these shift once for each lane and keep that lane. With a
// constant count LLVM folds them back into one instruction.

#[target_feature(enable = "sse2")]
#[inline]
fn shift_each_32(by: Int, shift: impl Fn(Int) -> Int) -> F32 {
    let zero = _mm_setzero_si128();
    let low = shift_each_64(_mm_unpacklo_epi32(by, zero), |by| {
        _mm_shuffle_epi32::<0b01_01_00_00>(shift(by))
    });
    let high = shift_each_64(_mm_unpackhi_epi32(by, zero), |by| {
        _mm_shuffle_epi32::<0b11_11_10_10>(shift(by))
    });
    _mm_shuffle_ps::<EVEN_LANES>(_mm_castpd_ps(low), _mm_castpd_ps(high))
}

#[target_feature(enable = "sse2")]
#[inline]
fn shift_each_64(by: Int, shift: impl Fn(Int) -> Int) -> F64 {
    _mm_move_sd(_mm_castsi128_pd(shift(_mm_unpackhi_epi64(by, by))), _mm_castsi128_pd(shift(by)))
}

/// Defines the rounding functions that came with SSE4.1.
macro_rules! rounding {
    (
        $module:ident, $float:ident in $type:ty:
        $splat:ident $add:ident $sub:ident $lt:ident $and:ident $and_not:ident $or:ident $xor:ident
    ) => {
        mod $module {
            use super::*;

            #[target_feature(enable = "sse2")]
            #[inline]
            pub fn round_ties_even(a: $type) -> $type {
                // From this power of two on, every float is whole, so adding it rounds.
                let whole = $splat(1.0 / $float::EPSILON);
                let magnitude = $and_not($splat(-0.0), a);
                let bias = $and($lt(magnitude, whole), whole);
                $or($sub($add(magnitude, bias), bias), $and($splat(-0.0), a))
            }

            #[target_feature(enable = "sse2")]
            #[inline]
            pub fn floor(a: $type) -> $type {
                let nearest = round_ties_even(a);
                $sub(nearest, $and($lt(a, nearest), $splat(1.0)))
            }

            #[target_feature(enable = "sse2")]
            #[inline]
            pub fn ceil(a: $type) -> $type {
                $xor(floor($xor(a, $splat(-0.0))), $splat(-0.0))
            }

            #[target_feature(enable = "sse2")]
            #[inline]
            pub fn trunc(a: $type) -> $type {
                $or(floor($and_not($splat(-0.0), a)), $and($splat(-0.0), a))
            }
        }
    };
}

rounding! {
    single, f32 in F32:
    _mm_set1_ps _mm_add_ps _mm_sub_ps _mm_cmplt_ps _mm_and_ps _mm_andnot_ps _mm_or_ps _mm_xor_ps
}
rounding! {
    double, f64 in F64:
    _mm_set1_pd _mm_add_pd _mm_sub_pd _mm_cmplt_pd _mm_and_pd _mm_andnot_pd _mm_or_pd _mm_xor_pd
}

impl Sealed for Sse {}

impl Lanes for Sse {
    const WIDTH: usize = 4;
    const FUSED: bool = false;

    type Word = F32;
    type Flags = Flags;

    entries!(|it| -> Twice<Twice<Self>> { Twice(Twice(it)) });

    primitives! {
        #[target_feature(enable = "sse2")] Sse;

        fn(bits: u32) -> Word { splat32 => _mm_set1_epi32(bits.cast_signed()), }
        fn(bits: u64) -> Word { splat64 => _mm_set1_epi64x(bits.cast_signed()), }
        fn(on: bool) -> Flags { flags_splat => _mm_set1_epi32(-i32::from(on)), }
        fn(flags: Flags) -> u64 { flags_bits => _mm_movemask_ps(flags) as u64, }
        fn(a: Flags, b: Flags) -> Flags {
            flags_and => _mm_and_ps(a, b),
            flags_or => _mm_or_ps(a, b),
            flags_xor => _mm_xor_ps(a, b),
        }
        fn(on: Flags, yes: F32, no: F32) -> Word {
            select => _mm_or_ps(_mm_and_ps(on, yes), _mm_andnot_ps(on, no)),
        }
        fn(on: Flags, yes: Long, no: Long) -> Long {
            select_long => [
                Sse.select(_mm_unpacklo_ps(on, on), yes[0], no[0]),
                Sse.select(_mm_unpackhi_ps(on, on), yes[1], no[1]),
            ],
        }
        fn(fill: F32, of: F32, run: usize, start: usize, unit: usize) -> Word {
            hand_up => match (run, start, unit) {
                (2, 1, _) => _mm_movelh_ps(_mm_unpacklo_ps(fill, of), _mm_unpackhi_ps(fill, of)),
                (_, 2, 1) => _mm_shuffle_ps::<0b01_01_01_00>(fill, of),
                (_, 2, _) => _mm_movelh_ps(fill, of),
                (.., 1) => _mm_shuffle_ps::<0b11_11_11_11>(of, of),
                _ => _mm_movehl_ps(of, of),
            },
        }
        fn(a: F32, b: F32) -> Long {
            interleave => [
                _mm_unpacklo_ps(a, b),
                _mm_unpackhi_ps(a, b),
            ],
        }
        fn(a: Int, b: Int) -> Word {
            and => _mm_and_si128(a, b),
            or => _mm_or_si128(a, b),
            xor => _mm_xor_si128(a, b),
            i32_add => _mm_add_epi32(a, b),
            i32_sub => _mm_sub_epi32(a, b),
            i16_dot => _mm_madd_epi16(a, b),
            i32_mul => {
                let even = _mm_mul_epu32(a, b);
                let odd = _mm_mul_epu32(_mm_srli_epi64::<32>(a), _mm_srli_epi64::<32>(b));
                _mm_unpacklo_epi32(
                    _mm_shuffle_epi32::<EVEN_LANES>(even),
                    _mm_shuffle_epi32::<EVEN_LANES>(odd),
                )
            },
            i32_shl => shift_each_32(b, |by| _mm_sll_epi32(a, by)),
            i32_shr => shift_each_32(b, |by| _mm_sra_epi32(a, by)),
            u32_shr => shift_each_32(b, |by| _mm_srl_epi32(a, by)),
            i64_add => _mm_add_epi64(a, b),
            i64_sub => _mm_sub_epi64(a, b),
            i64_mul => {
                let crossed = _mm_add_epi64(
                    _mm_mul_epu32(_mm_srli_epi64::<32>(a), b),
                    _mm_mul_epu32(a, _mm_srli_epi64::<32>(b)),
                );
                _mm_add_epi64(_mm_mul_epu32(a, b), _mm_slli_epi64::<32>(crossed))
            },
            i64_shl => shift_each_64(b, |by| _mm_sll_epi64(a, by)),
            u64_shr => shift_each_64(b, |by| _mm_srl_epi64(a, by)),
        }
        fn(a: F32, b: F32) -> Word {
            f32_add => _mm_add_ps(a, b),
            f32_sub => _mm_sub_ps(a, b),
            f32_mul => _mm_mul_ps(a, b),
            f32_div => _mm_div_ps(a, b),
            f32_min => _mm_min_ps(a, b),
            f32_max => _mm_max_ps(a, b),
        }
        fn(a: F64, b: F64) -> Word {
            f64_add => _mm_add_pd(a, b),
            f64_sub => _mm_sub_pd(a, b),
            f64_mul => _mm_mul_pd(a, b),
            f64_div => _mm_div_pd(a, b),
            f64_min => _mm_min_pd(a, b),
            f64_max => _mm_max_pd(a, b),
        }
        fn(a: F32, b: F32, c: F32) -> Word { f32_mul_add => _mm_add_ps(_mm_mul_ps(a, b), c), }
        fn(a: F64, b: F64, c: F64) -> Word { f64_mul_add => _mm_add_pd(_mm_mul_pd(a, b), c), }
        fn(a: F32) -> Word {
            reverse => _mm_shuffle_ps::<0b00_01_10_11>(a, a),
            f32_sqrt => _mm_sqrt_ps(a),
            f32_floor => single::floor(a),
            f32_ceil => single::ceil(a),
            f32_trunc => single::trunc(a),
            f32_round_ties_even => single::round_ties_even(a),
            f32_to_i32 => _mm_cvttps_epi32(a),
            f32_to_f16 => emulated::f32_to_f16(Sse, a),
            f16_to_f32 => emulated::f16_to_f32(Sse, a),
            u32_to_f32 => emulated::u32_to_f32(Sse, a),
        }
        fn(a: F64) -> Word {
            f64_sqrt => _mm_sqrt_pd(a),
            f64_floor => double::floor(a),
            f64_ceil => double::ceil(a),
            f64_trunc => double::trunc(a),
            f64_round_ties_even => double::round_ties_even(a),
        }
        fn(a: Int, b: Int) -> Flags {
            i32_eq => _mm_cmpeq_epi32(a, b),
            i32_lt => _mm_cmplt_epi32(a, b),
        }
        fn(a: F32, b: F32) -> Flags {
            f32_eq => _mm_cmpeq_ps(a, b),
            f32_lt => _mm_cmplt_ps(a, b),
            f32_le => _mm_cmple_ps(a, b),
        }
        fn(a: Long, b: Long) -> Flags {
            i64_eq => _mm_and_ps(
                Sse.i32_eq(Sse.low_halves(a), Sse.low_halves(b)),
                Sse.i32_eq(Sse.high_halves(a), Sse.high_halves(b)),
            ),
            i64_lt => {
                let (high_a, high_b) = (Sse.high_halves(a), Sse.high_halves(b));
                let low = emulated::u32_lt(Sse, Sse.low_halves(a), Sse.low_halves(b));
                _mm_or_ps(Sse.i32_lt(high_a, high_b), _mm_and_ps(Sse.i32_eq(high_a, high_b), low))
            },
        }
        fn(a: F64Pair, b: F64Pair) -> Flags {
            f64_eq => join_flags(_mm_cmpeq_pd(a[0], b[0]), _mm_cmpeq_pd(a[1], b[1])),
            f64_lt => join_flags(_mm_cmplt_pd(a[0], b[0]), _mm_cmplt_pd(a[1], b[1])),
            f64_le => join_flags(_mm_cmple_pd(a[0], b[0]), _mm_cmple_pd(a[1], b[1])),
        }
        fn(a: Int) -> Word { i32_to_f32 => _mm_cvtepi32_ps(a), }
        fn(a: Int) -> Long {
            i32_to_f64 => [_mm_cvtepi32_pd(a), _mm_cvtepi32_pd(_mm_unpackhi_epi64(a, a))],
        }
        fn(a: F32) -> Long { f32_to_f64 => [_mm_cvtps_pd(a), _mm_cvtps_pd(_mm_movehl_ps(a, a))], }
        fn(a: F64Pair) -> Word {
            f64_to_i32 => _mm_unpacklo_epi64(_mm_cvttpd_epi32(a[0]), _mm_cvttpd_epi32(a[1])),
            f64_to_f32 => _mm_movelh_ps(_mm_cvtpd_ps(a[0]), _mm_cvtpd_ps(a[1])),
        }
        fn(a: Long) -> Word {
            low_halves => _mm_shuffle_ps::<EVEN_LANES>(a[0], a[1]),
            high_halves => _mm_shuffle_ps::<ODD_LANES>(a[0], a[1]),
        }
        fn(low: Int, high: Int) -> Long {
            join_halves => [_mm_unpacklo_epi32(low, high), _mm_unpackhi_epi32(low, high)],
        }
    }

    #[target_feature(enable = "sse2")]
    #[inline]
    unsafe fn load<U: ShortUnit>(self, from: *const U) -> F32 {
        let zero = _mm_setzero_si128();
        // SAFETY: the caller's promise, for four `U`s.
        _mm_castsi128_ps(unsafe {
            match const { size_of::<U>() } {
                1 => _mm_unpacklo_epi16(_mm_unpacklo_epi8(_mm_loadu_si32(from.cast()), zero), zero),
                2 => _mm_unpacklo_epi16(_mm_loadu_si64(from.cast()), zero),
                _ => _mm_loadu_si128(from.cast()),
            }
        })
    }

    #[target_feature(enable = "sse2")]
    #[inline]
    unsafe fn store<U: ShortUnit>(self, to: *mut U, value: F32) {
        let value = _mm_castps_si128(value);
        // SAFETY: the caller's promise, for four `U`s.
        unsafe {
            // The packs saturate, so each lane is first brought into their range.
            match const { size_of::<U>() } {
                1 => {
                    let bytes = _mm_and_si128(value, _mm_set1_epi32(0xff));
                    let shorts = _mm_packs_epi32(bytes, bytes);
                    _mm_storeu_si32(to.cast(), _mm_packus_epi16(shorts, shorts));
                }
                2 => {
                    let shorts = _mm_srai_epi32::<16>(_mm_slli_epi32::<16>(value));
                    _mm_storeu_si64(to.cast(), _mm_packs_epi32(shorts, shorts));
                }
                _ => _mm_storeu_si128(to.cast(), value),
            }
        }
    }
}

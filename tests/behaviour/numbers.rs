//! Arithmetic in kernels, for every element type. The operations have unit tests of their own.

use tensor_core::ErrorKind;
use tensor_core::prelude::*;

use crate::support::{
    as_in_rust, assert_close, assert_each, assert_fails, everywhere, iota, poisoned, vector,
};

as_in_rust! {
    fn casts_truncate_extend_and_saturate(v: u32) -> u32 {
        let (wide, real) = (v.wrapping_mul(0x0123_4567), v as f32 * 3.75 - 200.0);
        let narrow = (wide as u8 as u32) ^ (wide as i8 as u32) ^ ((wide as i16 as u32) << 1);
        narrow ^ ((real as u8 as u32) << 8) ^ ((real as i8 as u32) << 16) ^ (real * 1e8) as u32
    }

    fn signed_division_rounds_towards_zero(v: u32) -> i32 {
        let (a, b) = (v as i32 - 128, v as i32 % 7 * 2 - 7);
        a / b + 300 * (a % b) + 9000 * a.rem_euclid(b) + 90_000 * a.div_euclid(b) + (a >> 2)
    }

    fn floats_round_as_in_rust(v: u32) -> f32 {
        let x = (v as f32 - 128.0) / 4.0;
        x.round() + x.round_ties_even() * 128.0 + x.floor() - x.ceil() + x.trunc() + x % 3.0
    }

    fn bits_are_counted_and_moved(v: u32) -> u32 {
        let x = v.wrapping_mul(0x9e37_79b9) >> (v % 32);
        let counts = x.count_ones() + 64 * x.leading_zeros() + 4096 * x.trailing_zeros();
        counts ^ x.rotate_left(v) ^ !x.reverse_bits() ^ (v as f32).to_bits() ^ f32::from_bits(v | 1 << 30) as u32
    }

    fn indices_have_sixty_four_bits(v: u32) -> u32 {
        let big = (v as usize + 1) * 5_000_000_000;
        let negative = -(big as isize) / 7;
        (big >> 20) as u32 ^ (big % 1_000_003) as u32 ^ (negative >> 9) as u32
    }

    fn conversions_by_name(v: u32) -> f32 {
        let byte: u32 = (v as u8).into();
        f32::from(v as u16) + u32::from(v > 9) as f32 + byte.cast::<f32>() + f16::from_f32(v as f32).to_f32()
    }
}

#[test]
fn narrow_integers_wrap_in_debug_builds_too() {
    #[kernel]
    fn overflow(#[shape(n)] x: Slice<i32, 1>, #[shape(4, n)] mut out: SliceMut<i32, 2>) {
        for i in par(n) {
            let v = x[[i]];
            out[[0, i]] = v + i32::MAX;
            out[[1, i]] = -(v * v);
            out[[2, i]] = (v as u8 * 3 - 200) as i32;
            out[[3, i]] = 1 << v;
        }
    }

    let values = [0, 1, -1, 33, 50_000, i32::MIN, i32::MAX];
    everywhere(|device| {
        let mut out = poisoned([4, 7], device)?;
        overflow(&vector(values, device)?, &mut out)?;
        assert_each(&out, |[row, i]| {
            let v = values[i];
            let byte = (v as u8).wrapping_mul(3).wrapping_sub(200).into();
            [
                v.wrapping_add(i32::MAX),
                v.wrapping_mul(v).wrapping_neg(),
                byte,
                1i32.wrapping_shl(v as u32),
            ][row]
        });
        Ok(())
    });
}

#[kernel]
fn exercise<T: Number>(
    bias: T,
    #[shape(n)] x: Slice<T, 1>,
    #[shape(n)] mut out: SliceMut<T, 1>,
) -> (T::Acc, T) {
    for i in par(n) {
        let mirrored = x[[n - 1 - i]];
        out[[i]] =
            if x[[i]] < mirrored { (x[[i]] + bias) / T::of(2.0) } else { mirrored.min(T::of(9.0)) };
    }
    let all = par(n).map(|i| x[[i]]);
    (all.sum(), all.max())
}

/// A device that lacks the type must say so.
fn check_type<T: Number>() {
    everywhere(|device| {
        let mut inside = iota::<T, 1>([103], &Device::cpu())?;
        let run = |inside: &mut Tensor<T, 1>| {
            let mut all = inside.to(device)?;
            let totals =
                exercise(T::of(3.0), &iota([101], device)?, all.view_mut().narrow(0, 1..102)?)?;
            *inside = all.to(&Device::cpu())?;
            Ok(totals)
        };
        let launch = run(&mut inside);
        if !device.supports::<T>() {
            assert_fails(launch, device, ErrorKind::Unsupported, &[&T::TYPE.to_string()]);
            return Ok(());
        }
        assert_eq!(launch?, (5050.cast(), T::of(100.0)), "in {}", T::TYPE);
        assert_each(&inside, |[i]| match i {
            0 | 102 => i.cast(),
            1..=50 => T::of((i + 2) as f64 / 2.0),
            _ => (101 - i).min(9).cast(),
        });
        Ok(())
    });
}

macro_rules! each_type {
    ($($name:ident: $($type:ty),*;)*) => {$(
        #[test]
        fn $name() {
            $(check_type::<$type>();)*
        }
    )*};
}

each_type! {
    every_float_type_works: f16, bf16, f32, f64;
    every_signed_type_works: i8, i16, i32, i64, isize;
    every_unsigned_type_works: u8, u16, u32, u64, usize;
}

#[test]
fn booleans_are_elements() {
    #[kernel]
    fn edges(#[shape(n)] x: Slice<bool, 1>, #[shape(n)] mut out: SliceMut<bool, 1>) -> bool {
        for i in par(n) {
            out[[i]] = x[[i]] ^ x.read_masked([i + 1], true);
        }
        par(n).map(|i| x[[i]]).reduce(true, |a, b| a & b)
    }

    everywhere(|device| {
        let mut out = Tensor::zeros([70], device)?;
        assert!(!edges(&vector((0..70).map(|i| i % 3 == 0), device)?, &mut out)?);
        assert_each(&out, |[i]| i % 3 != 1 && i != 69);
        assert!(edges(&vector([true; 70], device)?, &mut out)?);
        Ok(())
    });
}

#[test]
fn a_sum_is_kept_in_blocks() {
    #[kernel]
    fn repeated(n: usize, term: f32) -> f32 {
        par(n).map(|_| term).sum()
    }

    // Added one by one, these are 1% out.
    everywhere(|device| {
        let sum = repeated(device, 1 << 20, 0.1)?;
        assert!((sum / 104_857.6 - 1.0).abs() < 2e-4, "{sum}");
        Ok(())
    });
    assert_eq!(repeated(&Device::cpu(), 1 << 25, 1.0), Ok(33_554_432.0));
}

#[test]
fn an_empty_reduction_gives_its_identity() {
    #[kernel]
    fn extremes(#[shape(n)] x: Slice<f32, 1>) -> ([f32; 3], [i32; 2]) {
        let (reals, whole) = (par(n).map(|i| x[[i]]), par(n).map(|i| x[[i]] as i32));
        ([reals.sum(), reals.max(), reals.min()], [whole.max(), whole.min()])
    }

    everywhere(|device| {
        let expected = ([0.0, f32::NEG_INFINITY, f32::INFINITY], [i32::MIN, i32::MAX]);
        assert_eq!(extremes(&vector([], device)?)?, expected);
        for at in [0, 1, 69] {
            let x = vector((0..70).map(|i| if i == at { f32::NAN } else { i as f32 }), device)?;
            assert!(extremes(&x)?.0.into_iter().all(f32::is_nan));
        }
        Ok(())
    });
}

/// Compares each function with the `f64` one, on ordinary and on special arguments.
macro_rules! maths {
    ($($position:literal $name:ident)*) => {
        #[test]
        fn maths_functions_agree_with_f64() {
            #[kernel]
            fn table(#[shape(n)] x: Slice<f32, 1>, #[shape(_, n)] mut out: SliceMut<f32, 2>) {
                for i in par(n) {
                    $(out[[$position, i]] = x[[i]].$name();)*
                }
            }

            let exact: &[fn(f64) -> f64] = &[$(<f64 as Float>::$name),*];
            let special = [0.0, -0.0, 1.0, -1.0, 50.0, -50.0, 1e-30, f32::NAN, f32::INFINITY, f32::NEG_INFINITY];
            let x: Vec<_> = (0..40).map(|i| i as f32 * 0.173 - 3.0).chain(special).collect();
            everywhere(|device| {
                let mut out = poisoned([exact.len(), x.len()], device)?;
                table(&vector(x.clone(), device)?, &mut out)?;
                assert_close(&out, 1e-6, |[row, i]| exact[row](x[i].into()));
                Ok(())
            });
        }
    };
}

maths! {
    0 sqrt 1 rsqrt 2 cbrt 3 recip 4 exp 5 exp2 6 exp_m1 7 ln 8 ln_1p 9 log2 10 log10 11 sin 12 cos
    13 tan 14 asin 15 acos 16 atan 17 sinh 18 cosh 19 tanh 20 asinh 21 acosh 22 atanh 23 erf 24 erfc
}

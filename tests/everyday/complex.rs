//! `num_complex::Complex`, against what that crate gives.

use num_complex::{Complex, Complex32};
use tensor_core::prelude::*;

use crate::support::{as_in_rust, everywhere, vector};

as_in_rust! {
    fn integer_parts(v: u32) -> i32 {
        let mut z = Complex::new(v as i32, 3) * Complex::i() - 4;
        z *= z.conj() + Complex::from(2);
        z /= Complex::new(2, 1);
        z.re + 3 * z.im + i32::from(z == Complex::ZERO)
    }
}

#[kernel(inline)]
fn everything(a: Complex32, b: Complex32) -> [Complex32; 22] {
    let (x, mut changed) = (b.im, a);
    changed += b;
    changed -= x;
    changed *= b;
    changed /= 2.0;
    let (radius, angle) = a.to_polar();
    [
        a + b,
        a - b,
        a * b,
        a / b,
        a + x,
        x - a,
        x * a,
        x / a,
        -a,
        changed,
        a.conj(),
        a.inv(),
        a.scale(x).unscale(3.0),
        a.exp(),
        a.ln(),
        a.sqrt(),
        Complex::new(a.norm(), a.arg()),
        Complex::new(a.norm_sqr(), a.l1_norm()),
        Complex::from_polar(radius, angle),
        Complex32::cis(x),
        x.into(),
        Complex::new(a.is_nan().into(), a.is_finite().into()),
    ]
}

#[test]
fn operators_and_methods_give_what_the_crate_gives() {
    #[kernel]
    fn each(#[shape(n)] x: Slice<Complex32, 1>, #[shape(n)] mut out: SliceMut<[Complex32; 22], 1>) {
        for i in par(n) {
            out[[i]] = everything(x[[i]], Complex::new(0.5, -1.25));
        }
    }

    let parts = [0.0, -0.0, 1.5, -0.3, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];
    let x: Vec<_> = parts.iter().flat_map(|&re| parts.map(|im| Complex::new(re, im))).collect();
    let is_close = |a: f32, b: f32| a == b || (a.is_nan() && b.is_nan()) || (a - b).abs() < 1e-5;
    everywhere(|device| {
        let mut out = Tensor::zeros([x.len()], device)?;
        each(&vector(x.clone(), device)?, &mut out)?;
        for (&a, got) in x.iter().zip(out.to_vec()?) {
            let wanted = everything(a, Complex::new(0.5, -1.25));
            for (at, (got, wanted)) in got.into_iter().zip(wanted).enumerate() {
                let is_same = is_close(got.re, wanted.re) && is_close(got.im, wanted.im);
                assert!(is_same, "result {at} for {a} is {got}, not {wanted}");
            }
        }
        Ok(())
    });
}

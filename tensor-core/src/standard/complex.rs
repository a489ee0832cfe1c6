//! `num_complex::Complex` as a value. Each operator and method rounds as that crate's does.

use std::ops::Neg;

use num_complex::Complex;

use crate::dispatch::EqualByParts;
use crate::{Float, Number};

tensor_macros::foreign! {
    struct Complex<T> { re: T, im: T }
}

impl<T: EqualByParts> EqualByParts for Complex<T> {}

#[crate::kernel(inline, grad)]
fn quotient<T: Number>(a: Complex<T>, b: Complex<T>) -> Complex<T> {
    let square = b.re * b.re + b.im * b.im;
    Complex { re: (a.re * b.re + a.im * b.im) / square, im: (a.im * b.re - a.re * b.im) / square }
}

#[crate::kernel(inline, grad)]
fn polar<T: Float>(radius: T, angle: T) -> Complex<T> {
    Complex { re: radius * angle.cos(), im: radius * angle.sin() }
}

/// Each row has what the operator gives for two complex numbers, a real one on the right, and one on the left.
macro_rules! operators {
    ($($trait:ident $method:ident $assigning:ident $assign:ident |$a:ident, $b:ident| $both:expr, $right:expr, $left:expr;)*) => {$(
        operators!(@one $trait $method $assigning $assign |$a, $b: Complex<T>| $both);
        operators!(@one $trait $method $assigning $assign |$a, $b: T| $right);
        tensor_macros::foreign! {
            impl<T: Number> $trait<Complex<T>> for T {
                fn $method($a: T, $b: Complex<T>) -> Complex<T> { $left }
            }
        }
    )*};
    (@one $trait:ident $method:ident $assigning:ident $assign:ident |$a:ident, $b:ident: $other:ty| $result:expr) => {
        tensor_macros::foreign! {
            impl<T: Number> $trait<$other> for Complex<T> {
                fn $method($a: Self, $b: $other) -> Self { $result }
            }
            impl<T: Number> $assigning<$other> for Complex<T> {
                fn $assign(own: &mut Self, $b: $other) {
                    let $a = *own;
                    *own = $result;
                }
            }
        }
    };
}

operators! {
    Add add AddAssign add_assign |a, b|
        Complex { re: a.re + b.re, im: a.im + b.im },
        Complex { re: a.re + b, im: a.im },
        Complex { re: a + b.re, im: b.im };
    Sub sub SubAssign sub_assign |a, b|
        Complex { re: a.re - b.re, im: a.im - b.im },
        Complex { re: a.re - b, im: a.im },
        Complex { re: a - b.re, im: T::ZERO - b.im };
    Mul mul MulAssign mul_assign |a, b|
        Complex { re: a.re * b.re - a.im * b.im, im: a.re * b.im + a.im * b.re },
        Complex { re: a.re * b, im: a.im * b },
        Complex { re: a * b.re, im: a * b.im };
    Div div DivAssign div_assign |a, b|
        quotient(a, b),
        Complex { re: a.re / b, im: a.im / b },
        {
            let square = b.re * b.re + b.im * b.im;
            Complex { re: a * b.re / square, im: T::ZERO - a * b.im / square }
        };
}

tensor_macros::foreign! {
    impl<T: Number + Neg<Output = T>> Neg for Complex<T> {
        fn neg(self) -> Self { Complex { re: -self.re, im: -self.im } }
    }
    impl<T: Number> From<T> for Complex<T> {
        fn from(re: T) -> Self { Complex { re, im: T::ZERO } }
    }
}

methods! {
    #[grad] OfComplexNumbers[T: Number] for [T: Number] Complex<T> as OfComplexNumbers<T> {
        fn __new(re: T, im: T) -> Self { Complex { re, im } }
        fn __i() -> Self { Complex { re: T::ZERO, im: T::ONE } }
        fn __norm_sqr(&self) -> T { self.re * self.re + self.im * self.im }
        fn __scale(&self, by: T) -> Self { Complex { re: self.re * by, im: self.im * by } }
        fn __unscale(&self, by: T) -> Self { Complex { re: self.re / by, im: self.im / by } }
    }

    #[grad] OfSignedComplexNumbers[] for [T: Number + Neg<Output = T>] Complex<T> as OfSignedComplexNumbers {
        fn __conj(&self) -> Self { Complex { re: self.re, im: -self.im } }
        fn __inv(&self) -> Self {
            let square = self.re * self.re + self.im * self.im;
            Complex { re: self.re / square, im: -self.im / square }
        }
    }

    #[grad] OfComplexFloats[T: Float] for [T: Float] Complex<T> as OfComplexFloats<T> {
        fn __norm(self) -> T { self.re.hypot(self.im) }
        fn __l1_norm(&self) -> T { self.re.abs() + self.im.abs() }
        fn __arg(self) -> T { self.im.atan2(self.re) }
        fn __to_polar(self) -> (T, T) { (self.re.hypot(self.im), self.im.atan2(self.re)) }
        fn __from_polar(radius: T, angle: T) -> Self { polar(radius, angle) }
        fn __cis(angle: T) -> Self { Complex { re: angle.cos(), im: angle.sin() } }
        fn __is_nan(self) -> bool { self.re.is_nan() || self.im.is_nan() }
        fn __is_finite(self) -> bool { self.re.is_finite() && self.im.is_finite() }
        fn __ln(self) -> Self { Complex { re: self.re.hypot(self.im).ln(), im: self.im.atan2(self.re) } }
        fn __exp(self) -> Self {
            // A zero or an infinite radius would turn these into NaNs.
            let Complex { re, im } = self;
            if im == T::ZERO && (re == T::INFINITY || re.is_nan()) {
                self
            } else if re.is_infinite() && !im.is_finite() {
                if re < T::ZERO { Complex { re: T::ZERO, im: T::ZERO } } else { Complex { re, im: T::NAN } }
            } else {
                polar(re.exp(), im)
            }
        }
        fn __sqrt(self) -> Self {
            let (Complex { re, im }, two) = (self, T::of(2.0));
            if im == T::ZERO && re.is_sign_negative() {
                Complex { re: T::ZERO, im: (-re).sqrt().copysign(im) }
            } else if im == T::ZERO {
                Complex { re: re.sqrt(), im }
            } else if re == T::ZERO {
                let side = (im.abs() / two).sqrt();
                Complex { re: side, im: side.copysign(im) }
            } else {
                polar(re.hypot(im).sqrt(), im.atan2(re) / two)
            }
        }
    }
}

//! Minimax polynomials. Written by `scripts/fit_polynomials.py`.

#![allow(clippy::approx_constant)]

/// Coefficients from the constant term up, for `f32` and for `f64`.
pub struct Polynomial {
    pub single: &'static [f64],
    pub double: &'static [f64],
}

/// e^x, on [-0.3467, 0.3467].
/// Relative errors 9.2e-08 and 3.7e-18.
pub const EXP: Polynomial = Polynomial {
    single: &[1.0, 0.9999997, 0.49999148, 0.16667649, 0.041898157, 0.008289619],
    double: &[
        1.0,
        1.0,
        0.5000000000000011,
        0.16666666666666444,
        0.041666666666527685,
        0.008333333333479142,
        0.0013888888944104283,
        0.00019841269533883054,
        2.4801492702575067e-05,
        2.755756533390892e-06,
        2.7630370124671003e-07,
        2.5006001636614977e-08,
    ],
};

/// tanh(x) / x in x², on [0, 0.0301].
/// Relative errors 5.6e-08 and 4.2e-18.
pub const TANH: Polynomial = Polynomial {
    single: &[1.0, -0.33331263, 0.13110143],
    double: &[
        1.0,
        -0.33333333333332477,
        0.13333333332778768,
        -0.05396825277303617,
        0.021869370029745705,
        -0.008857285500677022,
        0.0034445476608893377,
    ],
};

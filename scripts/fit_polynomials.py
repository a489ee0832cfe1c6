"""Fits the polynomials of the vector maths. Needs numpy and mpmath.

python scripts/fit_polynomials.py > tensor-core/src/ops/maths/polynomials.rs && cargo fmt
"""

from collections.abc import Callable
from typing import NamedTuple

import mpmath as mp
import numpy as np

mp.mp.dps = 60
POINTS = 200


Function = Callable[[mp.mpf], mp.mpf]


class Fit(NamedTuple):
    """A function to approximate with the least relative error, times `weight`."""

    name: str
    formula: str
    function: Function
    low: float
    high: float
    terms: tuple[int, int]  # for f32 and for f64
    exact: tuple[float, ...] = ()  # leading coefficients that are given
    weight: Function = lambda _: 1


def odd(name: str, f: Function, limit: float, terms: tuple[int, int]) -> Fit:
    """What follows the first term of an odd function that starts as x."""
    formula = f"({name}(x) - x) / x³ in x²"
    return Fit(name.upper(), formula, in_square(lambda x: (f(x) - x) / x**3), 0, limit, terms,
               weight=in_square(lambda x: 1 - x / f(x)))  # fmt: skip


def in_square(function: Function) -> Function:
    return lambda s: function(mp.sqrt(s))


def scaled_erfc(t: mp.mpf) -> mp.mpf:
    x = 3 * (1 + t) / (1 - t)
    return mp.erfc(x) * mp.exp(x * x) * (1 + 2 * x)


def log_series(x: mp.mpf) -> mp.mpf:
    return (3 * mp.atanh(x) / x - 3 - x * x) / x**4


# fmt: off
FITS = [
    Fit("EXP", "e^x", mp.exp, -0.3467, 0.3467, (6, 12), (1,)),
    Fit("EXP2", "2^x", lambda x: 2**x, -0.501, 0.501, (7, 12), (1,)),
    Fit("EXP_M1", "(e^x - 1 - x) / x²", lambda x: (mp.expm1(x) - x) / x**2,
        -0.3467, 0.3467, (5, 11), weight=lambda x: 1 - x / mp.expm1(x)),
    odd("sinh", mp.sinh, 0.1202, (2, 5)),
    Fit("COSH", "(cosh(x) - 1) / x² in x²", in_square(lambda x: (mp.cosh(x) - 1) / x**2),
        0, 0.1202, (3, 5), weight=in_square(lambda x: 1 - mp.sech(x))),
    Fit("TANH", "tanh(x) / x in x²", in_square(lambda x: mp.tanh(x) / x), 0, 0.0301, (3, 7), (1,)),
    Fit("LN_1P", "(ln(1 + x) - x) / x²", lambda x: (mp.log1p(x) - x) / x**2,
        -0.293, 0.4143, (8, 20), weight=lambda x: 1 - x / mp.log1p(x)),
    Fit("LOG_SERIES", "(3 atanh(x) / x - 3 - x²) / x⁴ in x²", in_square(log_series),
        0, 0.0295, (3, 7), weight=lambda s: s * s / 5),
    Fit("CBRT", "A first guess at the cube root", mp.cbrt, 0.35, 2.83, (5, 5)),
    odd("sin", mp.sin, 0.64, (3, 6)),
    Fit("COS", "cos(x) in x²", in_square(mp.cos), 0, 0.64, (5, 8), (1,)),
    odd("asin", mp.asin, 0.25, (5, 12)),
    odd("atan", mp.atan, 1, (8, 20)),
    Fit("ERF", "erf(x) / x - 1 in x²", in_square(lambda x: mp.erf(x) / x - 1),
        0, 1, (6, 12), weight=in_square(lambda x: 1 - x / mp.erf(x))),
    Fit("ERFC_ROOT", "erfc(x)^(1/8), for `f32` only", lambda x: mp.root(mp.erfc(x), 8),
        1, 4, (7, 0), weight=lambda x: 8 * mp.erfc(x) / mp.erf(x)),
    Fit("ERFC", "(1 + 2x) e^(x²) erfc(x) in (x - 3) / (x + 3)", scaled_erfc, -1, 0.802, (11, 24)),
]
# fmt: on


def minimax(basis: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Lawson's algorithm: least squares, reweighted towards the worst points."""
    scale = np.abs(basis).max(axis=0)
    weight = np.ones(POINTS)
    for _ in range(40):
        root = np.sqrt(weight)
        solution = np.linalg.lstsq(basis / scale * root[:, None], target * root)[0] / scale
        weight *= np.abs(basis @ solution - target) + 1e-40
        weight /= weight.max()
    return solution


def solve(fit: Fit, terms: int, rounded: type[np.floating]) -> tuple[list[np.floating], float]:
    """Rounds one coefficient at a time, and lets the later ones make up for it."""
    angles = (mp.pi * (i + 0.5) / POINTS for i in range(POINTS))
    xs = [fit.low + (fit.high - fit.low) * (1 + mp.cos(angle)) / 2 for angle in angles]
    ys = [fit.function(x) for x in xs]
    scales = [fit.weight(x) / y for x, y in zip(xs, ys, strict=True)]
    found = [mp.mpf(c) for c in fit.exact] + [mp.mpf(0)] * (terms - len(fit.exact))

    def errors() -> np.ndarray:
        points = zip(xs, ys, scales, strict=True)
        return np.array([float((y - mp.polyval(found[::-1], x)) * scale) for x, y, scale in points])

    # Powers of the distance from the middle are far better conditioned than powers of x.
    middle = mp.mpf(fit.low + fit.high) / 2
    grid, factor = np.array(xs, dtype=float), np.array(scales, dtype=float)
    for first in range(len(fit.exact), terms):
        powers = np.vander(grid - float(middle), terms - first, increasing=True)
        for _ in range(2):
            changes = minimax(powers * (factor * grid**first)[:, None], errors())
            for k, change in enumerate(changes):
                for j in range(k + 1):
                    found[first + j] += mp.binomial(k, j) * (-middle) ** (k - j) * float(change)
        found[first] = mp.mpf(float(rounded(float(found[first]))))
    return [rounded(float(c)) for c in found], np.abs(errors()).max()


print("""//! Minimax polynomials. Written by `scripts/fit_polynomials.py`.

#![allow(clippy::approx_constant)]

/// Coefficients from the constant term up, for `f32` and for `f64`.
pub struct Polynomial {
    pub single: &'static [f64],
    pub double: &'static [f64],
}""")
for fit in FITS:
    single, single_error = solve(fit, fit.terms[0], np.float32)
    double, double_error = solve(fit, fit.terms[1], np.float64)
    print(f"\n/// {fit.formula}, on [{fit.low}, {fit.high}].")
    errors = f"{single_error:.1e}" + (f" and {double_error:.1e}" if double else "")
    print(f"/// The fit adds a relative error of {errors}.")
    print(f"pub const {fit.name}: Polynomial = Polynomial {{")
    print(f"single: &[{', '.join(map(str, single))}], double: &[{', '.join(map(str, double))}] }};")

"""Fits the polynomials of the vector maths. Needs numpy and mpmath.

python scripts/fit_polynomials.py > tensor-core/src/ops/maths/polynomials.rs && cargo fmt
"""

from collections.abc import Callable
from typing import NamedTuple

import mpmath as mp
import numpy as np

mp.mp.dps = 60
POINTS = 200


class Fit(NamedTuple):
    """A function to approximate with the least relative error."""

    name: str
    formula: str
    function: Callable[[mp.mpf], mp.mpf]
    low: float
    high: float
    terms: tuple[int, int]  # for f32 and for f64
    exact: tuple[float, ...] = ()  # leading coefficients that are given


def of_root(function: Callable[[mp.mpf], mp.mpf]) -> Callable[[mp.mpf], mp.mpf]:
    return lambda s: function(mp.sqrt(s))


FITS = [
    Fit("EXP", "e^x", mp.exp, -0.3467, 0.3467, (6, 12), (1,)),
    Fit("TANH", "tanh(x) / x in x²", of_root(lambda x: mp.tanh(x) / x), 0, 0.0301, (3, 7), (1,)),
]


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
    basis = np.array([[float(x**k / y) for k in range(terms)] for x, y in zip(xs, ys, strict=True)])
    found = [mp.mpf(c) for c in fit.exact] + [mp.mpf(0)] * (terms - len(fit.exact))

    def errors() -> np.ndarray:
        values = (mp.polyval(found[::-1], x) for x in xs)
        return np.array([float(1 - value / y) for value, y in zip(values, ys, strict=True)])

    for first in range(len(fit.exact), terms):
        for _ in range(2):
            for k, change in enumerate(minimax(basis[:, first:], errors()), first):
                found[k] += float(change)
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
    print(f"/// Relative errors {single_error:.1e} and {double_error:.1e}.")
    print(f"pub const {fit.name}: Polynomial = Polynomial {{")
    print(f"single: &[{', '.join(map(str, single))}], double: &[{', '.join(map(str, double))}] }};")

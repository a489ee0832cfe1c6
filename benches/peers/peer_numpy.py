"""NumPy, with `out=` wherever it has one. Only the BLAS calls use both threads."""

from typing import Any

import harness
import numpy as np
import workloads
from threadpoolctl import threadpool_info
from workloads import BINS, EPS, SOFTENING, A, Array, Call, buffer


def saxpy(x: Array, y: Array) -> Call:
    t, a = buffer(x.shape), np.float32(A)
    return lambda: np.add(y, np.multiply(x, a, out=t), out=y)


saxpy_small = saxpy


def bias_gelu(x: Array, b: Array) -> Call:
    v, out = buffer(x.shape), buffer(x.shape)

    def call() -> Any:
        np.add(x, b, out=v)
        t = np.multiply(v, v, out=out)
        t *= 0.7978845608 * 0.044715
        t += 0.7978845608
        t *= v
        np.tanh(t, out=t)
        t += 1
        t *= v
        t *= 0.5
        return t

    return call


def softmax_into(x: Array, out: Array) -> Any:
    np.subtract(x, x.max(-1, keepdims=True), out=out)
    np.exp(out, out=out)
    out *= 1 / out.sum(-1, keepdims=True)
    return out


def softmax(x: Array) -> Call:
    out = buffer(x.shape)
    return lambda: softmax_into(x, out)


def layer_norm(x: Array, w: Array, b: Array) -> Call:
    out = buffer(x.shape)

    def call() -> Any:
        t = np.subtract(x, x.mean(1, keepdims=True), out=out)
        t *= 1 / np.sqrt(np.vecdot(t, t) / x.shape[1] + EPS)[:, None]
        t *= w
        t += b
        return t

    return call


def sum(x: Array) -> Call:
    return x.sum


def column_sum(x: Array) -> Call:
    out = buffer(x.shape[1])
    return lambda: x.sum(0, out=out)


def transpose(x: Array) -> Call:
    out = buffer(x.T.shape)
    return lambda: np.positive(x.T, out=out)


def jacobi(x: Array) -> Call:
    out = buffer(x[1:-1, 1:-1].shape)

    def call() -> Any:
        t = np.add(x[1:-1, 1:-1], x[:-2, 1:-1], out=out)
        t += x[2:, 1:-1]
        t += x[1:-1, :-2]
        t += x[1:-1, 2:]
        t *= 0.2
        return t

    return call


def mandelbrot(re: Array, im: Array) -> Call:
    return lambda: workloads.mandelbrot(re, im)  # the reference's method, in f32


def nbody(pos: Array, mass: Array) -> Call:
    out, block = buffer(pos.shape), 4  # a block's temporaries stay in the L2 cache

    def call() -> Any:
        for i in range(0, len(mass), block):
            d = pos[:, None] - pos[:, i : i + block, None]
            r2 = np.einsum("kij,kij->ij", d, d) + SOFTENING
            np.vecdot(d, mass / (r2 * np.sqrt(r2)), out=out[:, i : i + block])
        return out

    return call


def histogram(x: Array) -> Call:
    return lambda: np.bincount(x, minlength=BINS)


def cumsum(x: Array) -> Call:
    out = buffer(x.shape)
    return lambda: np.cumsum(x, 1, out=out)


def matmul(a: Array, b: Array) -> Call:
    out = buffer(a.shape[:1] + b.shape[1:])
    return lambda: np.matmul(a, b, out=out)


gemv = matmul


def attention(q: Array, k: Array, v: Array) -> Call:
    _, heads, seq, dim = q.shape
    out, scores = buffer(q.shape), buffer((seq, seq))
    mask = np.triu(np.full((seq, seq), -np.inf, np.float32), 1)

    def call() -> Any:
        for h in range(heads):
            s = np.matmul(q[0, h] * dim**-0.5, k[0, h].T, out=scores)
            s += mask
            np.matmul(softmax_into(s, s), v[0, h], out=out[0, h])
        return out

    return call


blas = threadpool_info()[0]
harness.main(globals(), f"{np.__version__}, OpenBLAS {blas['version']} {blas['architecture']}")

"""Numba: plain loops under `parallel=True, fastmath=True`."""

from typing import Any

import harness
import numba
import numpy as np
from numba import float32 as f32
from numba import prange
from workloads import BINS, EPS, MAX_ITER, SOFTENING, THREADS, A, Array, Call, buffer

serial = numba.njit(fastmath=True, error_model="numpy")
parallel = numba.njit(fastmath=True, error_model="numpy", parallel=True)


def saxpy_loop(a: Any, x: Array, y: Array) -> None:
    for i in prange(x.size):
        y[i] += a * x[i]


def saxpy(x: Array, y: Array, jit: Any = parallel) -> Call:
    kernel, a = jit(saxpy_loop), np.float32(A)
    return lambda: kernel(a, x, y) or y


def saxpy_small(x: Array, y: Array) -> Call:
    return saxpy(x, y, serial)


def into(shape: Any = None, dtype: Any = np.float32) -> Any:
    """Makes a workload of `loop(*inputs, out)`; `out` defaults to the first input's shape."""

    def decorate(loop: Any) -> Any:
        def prepare(*args: Any) -> Call:
            out = buffer(shape(*args) if shape else args[0].shape, dtype)
            kernel = parallel(loop)
            return lambda: kernel(*args, out) or out

        return prepare

    return decorate


@into()
def bias_gelu(x: Array, b: Array, out: Array) -> None:
    for i in prange(x.shape[0]):
        for j in range(x.shape[1]):
            v = x[i, j] + b[j]
            u = f32(0.7978845608) * (v + f32(0.044715) * v * v * v)
            # 0.5 v (1 + tanh u). Both are scalar libm calls here, and exp is the cheaper.
            out[i, j] = v / (f32(1) + np.exp(f32(-2) * u))


@into()
def softmax(x: Array, out: Array) -> None:
    for i in prange(x.shape[0]):
        top, total = x[i, 0], f32(0)
        for j in range(x.shape[1]):
            top = max(top, x[i, j])
        for j in range(x.shape[1]):
            out[i, j] = np.exp(x[i, j] - top)
            total += out[i, j]
        for j in range(x.shape[1]):
            out[i, j] /= total


@into()
def layer_norm(x: Array, w: Array, b: Array, out: Array) -> None:
    n = x.shape[1]
    for i in prange(x.shape[0]):
        total, squares = f32(0), f32(0)
        for j in range(n):
            total += x[i, j]
        mean = total / f32(n)
        for j in range(n):
            squares += (x[i, j] - mean) * (x[i, j] - mean)
        scale = f32(1) / np.sqrt(squares / f32(n) + f32(EPS))
        for j in range(n):
            out[i, j] = (x[i, j] - mean) * scale * w[j] + b[j]


@into(lambda x: ())
def sum(x: Array, out: Array) -> None:
    total = f32(0)
    for i in prange(x.size):
        total += x[i]
    out[()] = total


@into(lambda x: x.shape[1])
def column_sum(x: Array, out: Array) -> None:
    rows = x.shape[0] // THREADS
    parts = np.empty((THREADS, x.shape[1]), np.float32)
    for t in prange(THREADS):
        part, block = np.zeros(x.shape[1], np.float32), x[t * rows : (t + 1) * rows]
        for i in range(rows):
            for j in range(x.shape[1]):
                part[j] += block[i, j]
        parts[t] = part
    for j in range(x.shape[1]):
        out[j] = 0
        for t in range(THREADS):
            out[j] += parts[t, j]


@into(lambda x: x.T.shape)
def transpose(x: Array, out: Array) -> None:
    for tile_j in prange(x.shape[1] // 16):
        for tile_i in range(x.shape[0] // 8):
            for j in range(16):
                for i in range(8):
                    out[tile_j * 16 + j, tile_i * 8 + i] = x[tile_i * 8 + i, tile_j * 16 + j]


@into(lambda x: x[1:-1, 1:-1].shape)
def jacobi(x: Array, out: Array) -> None:
    for i in prange(out.shape[0]):
        up, mid, down = x[i], x[i + 1], x[i + 2]
        for j in range(out.shape[1]):
            out[i, j] = f32(0.2) * (mid[j + 1] + up[j + 1] + down[j + 1] + mid[j] + mid[j + 2])


@into(lambda re, im: (im.size, re.size), np.uint32)
def mandelbrot(re: Array, im: Array, out: Array) -> None:
    for i in prange(im.size):
        for j in range(re.size):
            x, y, n = f32(0), f32(0), 0
            while n < MAX_ITER and x * x + y * y <= f32(4):
                x, y = x * x - y * y + re[j], f32(2) * x * y + im[i]
                n += 1
            out[i, j] = n


@into()
def nbody(pos: Array, mass: Array, out: Array) -> None:
    x, y, z = pos[0], pos[1], pos[2]
    for i in prange(mass.size):
        ax, ay, az = f32(0), f32(0), f32(0)
        for j in range(mass.size):
            dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
            r2 = dx * dx + dy * dy + dz * dz + f32(SOFTENING)
            s = mass[j] / (r2 * np.sqrt(r2))
            ax += s * dx
            ay += s * dy
            az += s * dz
        out[0, i], out[1, i], out[2, i] = ax, ay, az


@into(lambda x: BINS, np.uint32)
def histogram(x: Array, out: Array) -> None:
    n = x.size // THREADS
    parts = np.empty((THREADS, BINS), np.uint32)
    for t in prange(THREADS):
        part = np.zeros(BINS, np.uint32)
        for v in x[t * n : (t + 1) * n]:
            part[v] += 1
        parts[t] = part
    for b in range(BINS):
        out[b] = 0
        for t in range(THREADS):
            out[b] += parts[t, b]


@into()
def cumsum(x: Array, out: Array) -> None:
    for i in prange(x.shape[0]):
        total = f32(0)
        for j in range(x.shape[1]):
            total += x[i, j]
            out[i, j] = total


@into(lambda a, x: a.shape[0])
def gemv(a: Array, x: Array, out: Array) -> None:
    for i in prange(a.shape[0]):
        total = f32(0)
        for j in range(a.shape[1]):
            total += a[i, j] * x[j]
        out[i] = total


numba.set_num_threads(THREADS)
svml = "SVML" if numba.config.USING_SVML else "no SVML"
harness.main(globals(), f"{numba.__version__}, {numba.threading_layer()}, {svml}")

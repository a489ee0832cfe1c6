"""Mojo: builds kernels.mojo as a shared library and calls it on the harness's arrays."""

import ctypes
import importlib.metadata
import os
import subprocess
import sys
import time
import types
from pathlib import Path
from typing import Any

import harness
import numpy as np
from workloads import EPS, MAX_ITER, SOFTENING, A, Array, Call, buffer

source = Path(__file__).with_name("kernels.mojo")
built = Path(os.environ["PEERS_DIR"], "cache", "kernels.so")
mojo = Path(sys.executable).with_name("mojo")
if not built.exists() or built.stat().st_mtime < max(p.stat().st_mtime for p in (source, mojo)):
    subprocess.run([mojo, "build", "--emit", "shared-lib", source, "-o", built], check=True)
lib = ctypes.CDLL(str(built))
lib.start()


def bind(function: Any, *args: Any) -> Call:
    """The call `function(*args)`, which returns the last array in `args`."""

    def convert(arg: Any) -> Any:
        if isinstance(arg, np.ndarray):
            return arg.ctypes.data_as(ctypes.c_void_p)
        return ctypes.c_float(arg) if isinstance(arg, float) else ctypes.c_int64(arg)

    function.restype = None
    c_args, out = [convert(a) for a in args], [a for a in args if isinstance(a, np.ndarray)][-1]
    return lambda: function(*c_args) or out


def saxpy(x: Array, y: Array) -> Call:
    return bind(lib.saxpy, A, x, y, x.size)


def saxpy_small(x: Array, y: Array) -> Call:
    def timeit(calls: int) -> float:  # loops in Mojo: a Mojo program pays nothing for ctypes
        loop = bind(lib.saxpy_small_loop, A, x, y, x.size, calls)
        start = time.perf_counter()
        loop()
        return time.perf_counter() - start

    call: Any = bind(lib.saxpy_small_loop, A, x, y, x.size, 1)
    call.timer = types.SimpleNamespace(timeit=timeit)
    return call


def bias_gelu(x: Array, b: Array) -> Call:
    return bind(lib.bias_gelu, x, b, buffer(x.shape), *x.shape)


def softmax(x: Array) -> Call:
    return bind(lib.softmax, x, buffer(x.shape), *x.shape)


def layer_norm(x: Array, w: Array, b: Array) -> Call:
    return bind(lib.layer_norm, x, w, b, buffer(x.shape), *x.shape, EPS)


def sum(x: Array) -> Call:
    return bind(lib.sum, x, buffer(()), x.size)


def jacobi(x: Array) -> Call:
    return bind(lib.jacobi, x, buffer(x[1:-1, 1:-1].shape), *x.shape)


def mandelbrot(re: Array, im: Array) -> Call:
    out = buffer((im.size, re.size), np.uint32)
    return bind(lib.mandelbrot, re, im, out, *out.shape, MAX_ITER)


def nbody(pos: Array, mass: Array) -> Call:
    return bind(lib.nbody, pos, mass, buffer(pos.shape), mass.size, SOFTENING)


def gemv(a: Array, x: Array) -> Call:
    return bind(lib.gemv, a, x, buffer(a.shape[0]), *a.shape)


def matmul(a: Array, b: Array) -> Call:
    assert a.shape == b.shape == (1024, 1024)
    return bind(lib.matmul_1024, a, b, buffer(a.shape))


harness.main(globals(), importlib.metadata.version("mojo"))

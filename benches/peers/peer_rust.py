"""Our kernels and the Rust peers. $VARIANT picks one from the library that `run` has built."""

import ctypes
import math
import os
import types
from collections.abc import Callable
from functools import partial
from typing import Any

import harness
import numpy as np
import workloads
from workloads import Array

library = ctypes.CDLL(os.environ["RUST_LIBRARY"])
library.run.restype = ctypes.c_double


class Described(ctypes.Structure):
    _fields_ = [
        ("origin", ctypes.c_void_p),
        ("shape", ctypes.c_size_t * 4),
        ("strides", ctypes.c_ssize_t * 4),
    ]


def output_for(name: str, inputs: tuple[Array, ...]) -> Array:
    first, last = inputs[0].shape, inputs[-1].shape
    shape = {
        "sum": (),
        "column_sum": first[1:],
        "transpose": first[::-1],
        "jacobi": tuple(extent - 2 for extent in first),
        "mandelbrot": (*last, *first),
        "histogram": (workloads.BINS,),
        "gemv": first[:1],
        "matmul": (first[0], last[-1]),
        "conv2d": (first[0], last[0], *first[2:]),
    }.get(name, first)
    return workloads.buffer(shape, np.uint32 if name in ("mandelbrot", "histogram") else np.float32)


def prepare(variant: str, name: str, *inputs: Array) -> Callable[[], Array]:
    arrays = inputs if name in workloads.IN_PLACE else (*inputs, output_for(name, inputs))
    described = (Described * len(arrays))(
        *(Described(a.ctypes.data, a.shape, tuple(s // 4 for s in a.strides)) for a in arrays)
    )

    def timeit(calls: int) -> float:  # loops in Rust: a Rust program pays nothing for ctypes
        counts = map(ctypes.c_size_t, (len(arrays), calls))
        seconds: float = library.run(variant.encode(), name.encode(), described, *counts)
        if math.isnan(seconds):
            raise RuntimeError(f"{variant} failed on {name}")
        if seconds < 0:
            raise NotImplementedError
        return seconds

    call: Any = lambda: (timeit(1), arrays[-1])[1]  # noqa: E731
    call.timer = types.SimpleNamespace(timeit=timeit)
    return call


if __name__ == "__main__":
    chosen = os.environ["VARIANT"]
    harness.main({name: partial(prepare, chosen, name) for name in workloads.SHAPES}, "this build")

"""torch.compile (Inductor, default mode, static shapes), which allocates its outputs."""

import ctypes
import sys
from functools import partial
from typing import Any

import peer_torch
import torch
import torch.nn.functional as F
from torch._inductor import config, cpu_vec_isa
from workloads import EPS, SOFTENING, A

# conda-forge's PyTorch keeps Sleef in a library that Inductor doesn't link, so its SIMD
# probe fails and it silently emits scalar code. Load Sleef, and go by the CPU's flags.
ctypes.CDLL(f"{sys.prefix}/lib/libsleef.so", ctypes.RTLD_GLOBAL)
config.cpp.vec_isa_ok = True
isa = cpu_vec_isa.pick_vec_isa()
assert isa, "Inductor found no SIMD instruction set"

jit = partial(torch.compile, fullgraph=True, dynamic=False)


def compiled(function: Any) -> Any:
    return lambda *args: partial(jit(function), *args)


def jacobi(x: torch.Tensor) -> Any:
    return 0.2 * (x[1:-1, 1:-1] + x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:])


def nbody(pos: torch.Tensor, mass: torch.Tensor) -> Any:
    dx, dy, dz = (p - p[:, None] for p in pos)
    s = mass * torch.rsqrt(dx * dx + dy * dy + dz * dz + SOFTENING) ** 3
    return torch.stack([(s * dx).sum(1), (s * dy).sum(1), (s * dz).sum(1)])


peer_torch.main(
    {
        "saxpy": compiled(lambda x, y: y.add_(x, alpha=A)),
        "saxpy_small": compiled(lambda x, y: y.add_(x, alpha=A)),
        "bias_gelu": compiled(lambda x, b: F.gelu(x + b, approximate="tanh")),
        "softmax": compiled(lambda x: x.softmax(1)),
        "layer_norm": compiled(lambda x, w, b: F.layer_norm(x, w.shape, w, b, EPS)),
        "sum": compiled(lambda x: x.sum()),
        "column_sum": compiled(lambda x: x.sum(0)),
        "transpose": compiled(lambda x: x.T.contiguous()),
        "jacobi": compiled(jacobi),
        "mandelbrot": partial(peer_torch.mandelbrot, advance=jit(peer_torch.mandelbrot_steps)),
        "nbody": compiled(nbody),
        "cumsum": compiled(lambda x: x.cumsum(1)),
        "gemv": compiled(lambda a, x: a @ x),
        "matmul": compiled(lambda a, b: a @ b),
        "attention": compiled(lambda *qkv: F.scaled_dot_product_attention(*qkv, is_causal=True)),
        "conv2d": compiled(lambda x, w: F.conv2d(x, w, padding=1)),
    },
    isa,
)

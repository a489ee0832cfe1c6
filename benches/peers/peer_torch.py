"""PyTorch eager: the fused operator where there is one, with `out=` where it has one."""

from typing import Any

import harness
import torch
import torch.nn.functional as F
from workloads import BINS, EPS, MAX_ITER, SOFTENING, THREADS, A, Call, buffer

torch.set_num_threads(THREADS)
torch.set_grad_enabled(False)


def empty(shape: Any) -> Any:
    return torch.from_numpy(buffer(tuple(shape)))


def saxpy(x: torch.Tensor, y: torch.Tensor) -> Call:
    return lambda: y.add_(x, alpha=A)


saxpy_small = saxpy


def bias_gelu(x: torch.Tensor, b: torch.Tensor) -> Call:
    out = empty(x.shape)
    return lambda: torch.ops.aten.gelu_(torch.add(x, b, out=out), approximate="tanh")


def softmax(x: torch.Tensor) -> Call:
    out = empty(x.shape)
    return lambda: torch.softmax(x, 1, out=out)


def layer_norm(x: torch.Tensor, w: torch.Tensor, b: torch.Tensor) -> Call:
    return lambda: F.layer_norm(x, w.shape, w, b, EPS)


def sum(x: torch.Tensor) -> Call:
    return x.sum


def column_sum(x: torch.Tensor) -> Call:
    out = empty(x.shape[1:])
    return lambda: torch.sum(x, 0, out=out)


def transpose(x: torch.Tensor) -> Call:
    out = empty(x.T.shape)
    return lambda: out.copy_(x.T)


def jacobi(x: torch.Tensor) -> Call:
    out = empty(x[1:-1, 1:-1].shape)

    def call() -> Any:
        torch.add(x[1:-1, 1:-1], x[:-2, 1:-1], out=out)
        return out.add_(x[2:, 1:-1]).add_(x[1:-1, :-2]).add_(x[1:-1, 2:]).mul_(0.2)

    return call


def mandelbrot_steps(
    x: torch.Tensor,
    y: torch.Tensor,
    n: torch.Tensor,
    re: torch.Tensor,
    im: torch.Tensor,
    steps: int,
) -> Any:
    for _ in range(steps):
        xx, yy = x * x, y * y
        n = n + (xx + yy <= 4)  # an escaped point runs off to inf or NaN and stays out
        x, y = xx - yy + re, 2 * x * y + im
    return x, y, n


def mandelbrot(
    re: torch.Tensor, im: torch.Tensor, advance: Any = mandelbrot_steps, steps: int = 8
) -> Call:
    def call() -> Any:
        x, y, n = (torch.zeros(len(im), len(re)) for _ in range(3))
        for _ in range(MAX_ITER // steps):
            x, y, n = advance(x, y, n, re, im[:, None], steps)
        return n.to(torch.uint32)

    return call


def nbody(pos: torch.Tensor, mass: torch.Tensor) -> Call:
    out, block = empty(pos.shape), 16  # a block's temporaries stay in the cache

    def call() -> Any:
        for i in range(0, len(mass), block):
            d = pos[:, None] - pos[:, i : i + block, None]
            s = (d * d).sum(0).add_(SOFTENING).rsqrt_().pow_(3).mul_(mass)
            out[:, i : i + block] = d.mul_(s).sum(2)
        return out

    return call


def histogram(x: torch.Tensor) -> Call:
    x = x.view(torch.int32)  # bincount has no uint32 kernel
    return lambda: torch.bincount(x, minlength=BINS)


def cumsum(x: torch.Tensor) -> Call:
    out = empty(x.shape)
    return lambda: torch.cumsum(x, 1, out=out)


def gemv(a: torch.Tensor, x: torch.Tensor) -> Call:
    out = empty(a.shape[:1])
    return lambda: torch.mv(a, x, out=out)


def matmul(a: torch.Tensor, b: torch.Tensor) -> Call:
    out = empty((a.shape[0], b.shape[1]))
    return lambda: torch.mm(a, b, out=out)


def attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> Call:
    return lambda: F.scaled_dot_product_attention(q, k, v, is_causal=True)


def conv2d(x: torch.Tensor, w: torch.Tensor) -> Call:
    return lambda: F.conv2d(x, w, padding=1)


def main(kernels: dict[str, Any], isa: str) -> None:
    def on_tensors(prepare: Any) -> Any:
        return lambda *args: prepare(*map(torch.from_numpy, args))

    harness.main(
        {name: on_tensors(k) for name, k in kernels.items()}, f"{torch.__version__}, {isa}"
    )


if __name__ == "__main__":
    main(globals(), torch.backends.cpu.get_cpu_capability())

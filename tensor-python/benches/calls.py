"""Times calls of the template's kernels, each in turns with what it is compared with.

Name some of `small`, `large`, `layers` and `block`, or none for all.
"""

import ctypes
import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import my_ops
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

Timer = Callable[[], float]


def timer(call: Callable[[], Any], repeats: int = 1) -> Timer:
    def seconds() -> float:
        start = time.perf_counter()
        for _ in range(repeats):
            call()
        return (time.perf_counter() - start) / repeats

    return seconds


def compare(title: str, rounds: int, ours: Timer, theirs: Timer, whose: str) -> None:
    """The order alternates, and the ratio is the median of those of the rounds."""
    ours(), theirs()
    pairs = [(ours(), theirs()) if at % 2 else (theirs(), ours())[::-1] for at in range(rounds)]
    own, other = (statistics.median(it) * 1e6 for it in zip(*pairs, strict=True))
    ratio = statistics.median(a / b for a, b in pairs)
    print(f"| {title} | {own:.2f} | {whose} | {other:.2f} | {ratio:.3f} |", flush=True)


@torch.library.custom_op("peer::product", mutates_args=())
def product(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    """About the least that an operator with this signature can do."""
    return x * weight


product.register_autograd(
    lambda ctx, grad: (grad * ctx.saved_tensors[1], grad * ctx.saved_tensors[0], None),
    setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs[:2]),
)


def small() -> None:
    x, weight, out = (np.ones(256, np.float32) for _ in range(3))
    multiply = timer(lambda: np.multiply(x, weight), 2000)
    for title, call in [
        ("NumPy, 256 elements", lambda: my_ops.rms_norm(x, weight, 1e-5)),
        ("the same with `out`", lambda: my_ops.rms_norm(x, weight, 1e-5, out=out)),
    ]:
        compare(title, 51, timer(call, 2000), multiply, "`np.multiply`")
    for title, has_grad in [("PyTorch, 256 elements", False), ("the same, recorded", True)]:
        a, b = (torch.ones(256, requires_grad=has_grad) for _ in range(2))
        ours, theirs = (timer(partial(it, a, b, 1e-5), 500) for it in (my_ops.rms_norm, product))
        compare(title, 51, ours, theirs, "`custom_op` of `x * weight`")


def large() -> None:
    from_rust = ctypes.CDLL(my_ops.__file__).time_rms_norm
    from_rust.argtypes = [ctypes.c_void_p] * 3 + [ctypes.c_size_t] * 2
    from_rust.restype = ctypes.c_double
    shape = (4096, 4096)
    arrays = [np.ones(it, np.float32) for it in (shape, shape[1], shape)]
    for library, (x, weight, out) in [
        ("NumPy", arrays),
        ("PyTorch", map(torch.from_numpy, arrays)),
    ]:
        for title, given, address in [
            ("`out`", out, arrays[2].ctypes.data),
            ("allocating", None, 0),
        ]:
            ours = timer(partial(my_ops.rms_norm, x, weight, 1e-5, out=given))
            theirs = partial(from_rust, *(it.ctypes.data for it in arrays[:2]), address, *shape)
            title = f"{library}, 4096 x 4096, {title}"
            if library == "NumPy":
                compare(title, 301, ours, theirs, "Rust")
            else:
                compare(title, 31, settled(ours), settled(theirs), "Rust")


def settled(seconds: Timer) -> Timer:
    """Lets the other pool's threads go to sleep first."""

    def median() -> float:
        time.sleep(0.25)
        return statistics.median(seconds() for _ in range(9))

    return median


class Block(nn.Module):
    """As in Llama, without the rotary positions."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.norms = nn.Parameter(torch.ones(width)), nn.Parameter(torch.ones(width))
        sizes = [
            (width, 3 * width),
            (width, width),
            (width, hidden),
            (width, hidden),
            (hidden, width),
        ]
        self.linears = nn.ModuleList(nn.Linear(*it, bias=False) for it in sizes)

    def forward(self, x: Tensor, norm: Any, swiglu: Any) -> Tensor:
        project, mix, gate, up, down = self.linears
        heads = (
            project(norm(x, self.norms[0], 1e-5)).unflatten(-1, (3, -1, 64)).permute(2, 0, 3, 1, 4)
        )
        attended = functional.scaled_dot_product_attention(*heads, is_causal=True)
        x = x + mix(attended.transpose(1, 2).flatten(2))
        normed = norm(x, self.norms[1], 1e-5)
        return x + down(swiglu(gate(normed), up(normed)))


OURS = my_ops.rms_norm, my_ops.swiglu
EAGER = (
    lambda x, weight, eps: functional.rms_norm(x, weight.shape, weight, eps),
    lambda gate, up: functional.silu(gate) * up,
)


def layers() -> None:
    x, up, weight = (
        torch.randn(it, requires_grad=True) for it in ((1024, 1536), (1024, 1536), 1536)
    )
    cotangent = torch.randn_like(x)
    for at, (title, arguments) in enumerate([("RMS norm", (x, weight, 1e-5)), ("SwiGLU", (x, up))]):

        def both(layer: Any) -> Any:
            return torch.autograd.grad(layer(*arguments), arguments[:2], cotangent)

        ours, theirs = (timer(partial(both, it[at])) for it in (OURS, EAGER))
        compare(f"{title}, 1024 x 1536, forward and backward", 101, ours, theirs, "eager")


def block() -> None:
    for batch, tokens, width, hidden in [
        (8, 128, 256, 704),
        (32, 128, 256, 704),
        (4, 256, 576, 1536),
    ]:
        model, x = Block(width, hidden), torch.randn(batch, tokens, width, requires_grad=True)

        def forward(pair: Any) -> Tensor:
            with torch.no_grad():
                return model(x, *pair)

        def both(pair: Any) -> tuple[Tensor, ...]:
            inputs = (x, *model.norms, *model.linears.parameters())
            return torch.autograd.grad(model(x, *pair).sum(), inputs)

        for title, step in [("forward", forward), ("forward and backward", both)]:
            torch.testing.assert_close(step(OURS), step(EAGER), rtol=1e-3, atol=1e-2)
            ours, theirs = (timer(partial(step, it)) for it in (OURS, EAGER))
            compare(f"Block, {batch} x {tokens} x {width}, {title}", 41, ours, theirs, "eager")


if __name__ == "__main__":
    threads = torch.get_num_threads()
    print(f"NumPy {np.__version__}, PyTorch {torch.__version__}, {threads} threads\n")
    print("| Call | Microseconds | Beside | Microseconds | Ratio |\n" + "| --- " * 5 + "|")
    sys.stdout.flush()
    # Each has a new process, since large arrays change how malloc treats all later ones.
    for part in (small, large, layers, block):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            process = multiprocessing.get_context("spawn").Process(target=part)
            process.start()
            process.join()
            if process.exitcode:
                sys.exit(process.exitcode)

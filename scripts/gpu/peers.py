"""Times one workload of benches/gpu_report.rs in PyTorch: peers.py DEVICE NAME EXTENT...

It prints the seconds in eager mode, where a product is cuBLAS's, and then under torch.compile.
"""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

BATCH_SECONDS = 0.05
BATCHES = 5


def workload(name: str, shape: list[int], device: str) -> tuple[Callable[..., Any], list[Any]]:
    """A function and its arguments."""

    def random(*extents: int, dtype: Any = torch.float32) -> Any:
        return (torch.rand(extents, device=device) * 2 - 1).to(dtype)

    if name.startswith("matmul"):
        dtype = torch.float16 if name.endswith("f16") else torch.float32
        return torch.matmul, [random(shape[0], shape[0], dtype=dtype) for _ in range(2)]
    if name.startswith("attention"):
        heads = [random(1, *shape, dtype=torch.float16) for _ in range(3)]
        return lambda *qkv: functional.scaled_dot_product_attention(*qkv, is_causal=True), heads
    if name == "histogram":
        values = torch.randint(256, shape, device=device, dtype=torch.int32)
        return lambda x: torch.bincount(x, minlength=256), [values]
    functions: dict[str, Callable[[Any, Any, Any], Any]] = {
        "copy": lambda x, y, _: y.copy_(x),
        "axpy": lambda x, y, _: y.add_(x, alpha=0.5),
        "bias_gelu": lambda x, _, row: functional.gelu(x + row, approximate="tanh"),
        "transpose": lambda x, *_: x.t().contiguous(),
        "softmax": lambda x, *_: x.softmax(1),
        "layer_norm": lambda x, _, row: functional.layer_norm(x, row.shape, row, row),
        "cumsum": lambda x, *_: x.cumsum(1),
        "column_sum": lambda x, *_: x.sum(0),
        "argmax": lambda x, *_: x.argmax().item(),
    }
    return functions[name], [random(*shape), random(*shape), random(shape[-1])]


def seconds(function: Callable[..., Any], arguments: list[Any], device: str) -> float:
    """The median of a few batches, timed as ours are."""

    def batch(times: int) -> float:
        start = time.perf_counter()
        for _ in range(times):
            function(*arguments)
        if device == "cuda":
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / times

    batch(1)
    times = min(max(int(BATCH_SECONDS / batch(1)), 1), 500)
    return statistics.median(batch(times) for _ in range(BATCHES))


def main() -> None:
    """Prints each time as soon as it is known, since compiling may fail or take too long."""
    device, name, *extents = sys.argv[1:]
    function, arguments = workload(name, [int(extent) for extent in extents], device)
    print(seconds(function, arguments, device), flush=True)
    if not name.startswith(("matmul", "attention", "histogram", "argmax", "copy")):
        print(seconds(torch.compile(function), arguments, device), flush=True)


if __name__ == "__main__":
    main()

"""Times one peer's gradient, as `peer-gradients` does ours: `peer.py PEER NAME FOLDER`."""

import ctypes
import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import problems

Call = Callable[[], Any]


def with_torch(name: str, arrays: list[Any], is_compiled: bool) -> Call:
    import torch

    given = [torch.from_numpy(it) for it in arrays]
    if name in problems.OPERATIONS:
        return problems.operation(torch, name, *given)
    if name == "ba":

        def blocks() -> Any:
            columns = problems.observe(torch, *given[:4]).requires_grad_()
            sums = [it.sum() for it in problems.ba(torch, columns, given[4])]
            return [torch.stack([torch.autograd.grad(it, columns, None, True)[0] for it in sums])]

        return blocks
    if name in problems.GRADBENCH:
        varied = [it.requires_grad_() for it in given[: problems.GRADBENCH[name][1]]]
        return lambda: torch.autograd.grad(getattr(problems, name)(torch, *given), varied)
    function, varied = problems.layer(torch, name), [it.requires_grad_() for it in given[:-1]]
    if is_compiled:
        from torch._inductor import config

        # As in `peer_torch_compile.py`, which says why.
        ctypes.CDLL(f"{sys.prefix}/lib/libsleef.so", ctypes.RTLD_GLOBAL)
        config.cpp.vec_isa_ok = True
        function = torch.compile(function, fullgraph=True, dynamic=False)
    return lambda: torch.autograd.grad(function(*varied), varied, given[-1])


def with_jax(name: str, arrays: list[Any]) -> Call:
    import jax

    jax.config.update("jax_enable_x64", True)
    xp = jax.numpy

    def blocks(*given: Any) -> Any:
        columns = problems.observe(xp, *given[:4])
        errors, back = jax.vjp(lambda it: xp.stack(problems.ba(xp, it, given[4])), columns)
        return [xp.stack([back(xp.zeros_like(errors).at[it].set(1))[0] for it in range(3)])]

    varied = tuple(range(problems.GRADBENCH[name][1]))
    gradient = blocks if name == "ba" else jax.grad(partial(getattr(problems, name), xp), varied)
    compiled, given = jax.jit(gradient), [xp.asarray(it) for it in arrays]
    return lambda: jax.block_until_ready(compiled(*given))


def main(peer: str, name: str, folder: str) -> None:
    arrays = [np.load(it) for it in sorted(Path(folder).glob("?.npy"))]
    arrays = [it.astype(np.int64) if it.dtype == np.uint32 else it for it in arrays]
    call = with_jax(name, arrays) if peer == "jax" else with_torch(name, arrays, peer != "torch")
    for position, gradient in enumerate(call()):
        np.save(Path(folder, f"result_{position}.npy"), np.asarray(gradient))
    for period, least in ((0.1, 1), (0.4, 3)):
        times: list[float] = []
        while len(times) < least or sum(times) < period:
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
    print(json.dumps({peer: statistics.median(times) * 1e3}))


if __name__ == "__main__":
    main(*sys.argv[1:])

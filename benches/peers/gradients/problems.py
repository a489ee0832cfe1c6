"""The workloads of the comparison of gradients: their inputs, and each as PyTorch and JAX run it.

A definition takes the library, `torch` or `jax.numpy`, and works on whole arrays.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

# The shapes of the inputs, and then of the output.
LAYERS: dict[str, list[tuple[int, ...]]] = {
    "softmax": [(4096, 1024), (4096, 1024)],
    "rms_norm": [(4096, 1024), (1024,), (4096, 1024)],
    "gelu": [(4096, 1024), (4096, 1024)],
    "stencil": [(2048, 2048), (2046, 2046)],
    "matmul": [(1024, 1024)] * 3,
    "nbody": [(3, 4096), (4096,), (3, 4096)],
}
# The shapes of the inputs, and how many of the first have gradients.
GRADBENCH: dict[str, tuple[list[tuple[int, ...]], int]] = {
    "lse": ([(1_280_000,)], 1),
    "llsq": ([(128,), (16392,)], 1),
    "gmm": ([(50,), (50, 64), (50, 64), (50, 2016), (1000, 64)], 4),
    "lstm": ([(4, 8, 14), (3, 14), (4, 2, 14), (1024, 14)], 2),
    "ba": ([(49, 11), (7776, 3), (31843,), (31843, 2), (31843, 2)], 0),
}
# The shapes of the input, and of the values that are kept or of the targets.
OPERATIONS: dict[str, list[tuple[int, ...]]] = {
    "sort_short": [(16384, 64)] * 2,
    "sort_rows": [(256, 4096)] * 2,
    "sort_long": [(1, 1 << 20)] * 2,
    "topk_experts": [(16384, 64), (16384, 4)],
    "topk_words": [(64, 50257), (64, 50)],
    "topk_many": [(256, 4096), (256, 256)],
    "cross_entropy": [(256, 50257), (256,)],
    "cross_entropy_both": [(256, 50257), (256,)],
}


def inputs(name: str) -> list[NDArray[Any]]:
    rng = np.random.default_rng(0)
    if name in LAYERS:
        return [rng.standard_normal(shape, dtype=np.float32) for shape in LAYERS[name]]
    if name in OPERATIONS:
        first, second = OPERATIONS[name]
        other = rng.integers(first[1], size=second, dtype=np.uint32)
        is_loss = name.startswith("cross_entropy")
        return [rng.standard_normal(first, np.float32), other if is_loss else other.astype("f4")]
    arrays: list[NDArray[Any]] = [rng.uniform(-1, 1, shape) for shape in GRADBENCH[name][0]]
    if name == "lse":
        arrays[0] *= 100
    if name == "llsq":
        arrays[1] = -1 + np.arange(len(arrays[1])) * 2 / (len(arrays[1]) - 1)
    if name == "ba":
        arrays[0][:, :3] *= 0.2
        arrays[1][:, 2] += 9
        arrays[3] = (np.arange(len(arrays[2]))[:, None] % [49, 7776]).astype(np.uint32)
    return arrays


def operation(torch: Any, name: str, x: Any, other: Any) -> Callable[[], Any]:
    loss = torch.nn.functional.cross_entropy
    if name == "cross_entropy":
        return lambda: [loss(x, other)]
    if name == "cross_entropy_both":
        return lambda: torch.autograd.grad(loss(x.requires_grad_(), other), x)
    if name.startswith("sort"):
        return lambda: x.sort(descending=True)[:1]
    return lambda: x.topk(other.shape[1])[:1]


def layer(torch: Any, name: str) -> Callable[..., Any]:
    """With PyTorch's own operator, where it has one."""

    def stencil(x: Any) -> Any:
        return 0.2 * (x[1:-1, 1:-1] + x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:])

    def nbody(position: Any, mass: Any) -> Any:
        dx, dy, dz = (p - p[:, None] for p in position)
        scale = mass * torch.rsqrt(dx * dx + dy * dy + dz * dz + 1e-2) ** 3
        return torch.stack([(scale * dx).sum(1), (scale * dy).sum(1), (scale * dz).sum(1)])

    functional = torch.nn.functional
    layers: dict[str, Callable[..., Any]] = {
        "softmax": lambda x: x.softmax(1),
        "rms_norm": lambda x, weight: functional.rms_norm(x, weight.shape, weight, 1e-5),
        "gelu": lambda x: functional.gelu(x, approximate="tanh"),
        "stencil": stencil,
        "matmul": lambda a, b: a @ b,
        "nbody": nbody,
    }
    return layers[name]


def lse(xp: Any, x: Any) -> Any:
    peak = xp.amax(x, 0)
    return peak + xp.log(xp.exp(x - peak).sum(0))


def llsq(xp: Any, x: Any, t: Any) -> Any:
    factors = xp.broadcast_to(t[:, None], (len(t), len(x) - 1))
    return 0.5 * ((xp.sign(t) - x[0] - xp.cumprod(factors, 1) @ x[1:]) ** 2).sum()


def gmm(xp: Any, alpha: Any, mu: Any, q: Any, lower: Any, x: Any) -> Any:
    d = x.shape[1]
    places = np.zeros((d, d), np.int64)
    places[np.triu_indices(d, 1)] = 1 + np.arange(lower.shape[1])
    places[np.diag_indices(d)] = 1 + lower.shape[1] + np.arange(d)
    factor = xp.concatenate([0 * q[:, :1], lower, xp.exp(q)], 1)[:, places]
    scaled = (x[None] - mu[:, None]) @ factor
    score = (alpha + q.sum(1))[:, None] - 0.5 * (scaled**2).sum(2)
    return lse(xp, score).sum() - len(x) * lse(xp, alpha) - 0.5 * (factor**2).sum()


def lstm(xp: Any, main: Any, extra: Any, start: Any, sequence: Any) -> Any:
    layers = [list(gates) for gates in main]

    def sigmoid(v: Any) -> Any:
        return xp.sigmoid(v) if hasattr(xp, "sigmoid") else 1 / (1 + xp.exp(-v))

    def step(state: list[tuple[Any, Any]], given: Any) -> tuple[list[tuple[Any, Any]], Any]:
        after = []
        for w, (hidden, cell) in zip(layers, state, strict=True):
            change = sigmoid(hidden * w[1] + w[5]) * xp.tanh(hidden * w[3] + w[7])
            cell = cell * sigmoid(given * w[0] + w[4]) + change
            given = sigmoid(given * w[2] + w[6]) * xp.tanh(cell)
            after.append((given, cell))
        return after, given

    state, steps = [(it[0], it[1]) for it in start], sequence[:-1] * extra[0]
    if xp.__name__ == "torch":
        tops = []
        for given in steps:
            state, top = step(state, given)
            tops.append(top)
        last = xp.stack(tops)
    else:
        from jax import lax

        last = lax.scan(step, state, steps)[1]
    predicted = last * extra[1] + extra[2]
    level = xp.log(xp.exp(predicted).sum(1) + 2)
    return -(sequence[1:] * (predicted - level[:, None])).mean()


def observe(xp: Any, cameras: Any, points: Any, weights: Any, seen: Any) -> Any:
    return xp.concatenate([cameras.T[:, seen[:, 0]], points.T[:, seen[:, 1]], weights[None]], 0)


def ba(xp: Any, columns: Any, features: Any) -> Any:
    """No camera in the inputs has a turn of zero."""
    a, b, c, cx, cy, cz, focus, u0, v0, k1, k2, px, py, pz, weight = columns
    x, y, z = px - cx, py - cy, pz - cz
    square = a * a + b * b + c * c
    angle = xp.sqrt(square)
    cos, across = xp.cos(angle), xp.sin(angle) / angle
    along = (a * x + b * y + c * z) * (1 - cos) / square
    depth = z * cos + (a * y - b * x) * across + c * along
    u = (x * cos + (b * z - c * y) * across + a * along) / depth
    v = (y * cos + (c * x - a * z) * across + b * along) / depth
    radius = u * u + v * v
    zoom = (1 + k1 * radius + k2 * radius * radius) * focus
    misses = (u * zoom + u0 - features[:, 0], v * zoom + v0 - features[:, 1])
    return weight * misses[0], weight * misses[1], 1 - weight * weight

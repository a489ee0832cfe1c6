"""Writes PyTorch's gradients for tests/library/gradients.rs. Needs torch and safetensors.

python scripts/make_gradients.py
"""

from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor

FILE = Path(__file__).resolve().parent.parent / "tests" / "library" / "gradients.safetensors"
SAVED: dict[str, Tensor] = {}


def normal(*shape: int) -> Tensor:
    return torch.randn(shape)


def coarse(*shape: int) -> Tensor:
    """Few distinct values, with zero among them, so that there are ties and kinks."""
    return torch.randint(-2, 3, shape).float()


def case(name: str, function: Callable[..., Tensor], *inputs: Tensor) -> None:
    """Saves the inputs, a cotangent and each float input's gradient, which is computed in `f64`."""
    wide = [it.double().requires_grad_() if it.is_floating_point() else it for it in inputs]
    out = function(*wide)
    SAVED[f"{name}.out"] = cotangent = normal(*out.shape)
    out.backward(cotangent.double())
    for position, (own, widened) in enumerate(zip(inputs, wide, strict=True)):
        SAVED[f"{name}.{position}"] = own
        if widened.grad is not None:
            SAVED[f"{name}.d{position}"] = widened.grad.float().contiguous()


def elementwise() -> None:
    for name, unary in {"neg": torch.neg, "abs": torch.abs, "relu": F.relu}.items():
        case(name, unary, coarse(2, 19))
    for name, unary in {"sigmoid": F.sigmoid, "silu": F.silu, "gelu": F.gelu}.items():
        case(name, unary, 4 * normal(2, 19))
    case("gelu_tanh", lambda x: F.gelu(x, approximate="tanh"), 4 * normal(2, 19))
    for name in ("add", "sub", "mul", "maximum", "minimum"):
        case(name, getattr(torch, name), coarse(3, 1, 19), coarse(2, 19))
    case("div", torch.div, normal(3, 1, 19), normal(2, 19).abs() + 0.5)
    case("axpy", lambda x: 0.5 * x, normal(2, 19))
    case("select", torch.where, normal(2, 19) > 0, normal(2, 19), normal(19))


def lines() -> None:
    case("sum", lambda x: x.sum(1, keepdim=True), normal(2, 19, 3))
    case("mean", lambda x: x.mean(1, keepdim=True), normal(2, 19, 3))
    case("variance", lambda x: x.var(1, keepdim=True), normal(2, 19, 3))
    case("max", lambda x: x.amax(1, keepdim=True), coarse(2, 19, 3))
    case("min", lambda x: x.amin(1, keepdim=True), coarse(2, 19, 3))
    for name in ("cumsum", "softmax", "log_softmax"):
        case(name, lambda x: getattr(x, name)(1), normal(2, 19, 3))
    case("layer_norm", lambda x, *p: F.layer_norm(x, [19], *p), normal(5, 19), *normal(2, 19))
    case("rms_norm", lambda x, w: F.rms_norm(x, [19], w, 1e-5), normal(5, 19), normal(19))
    case("gather", lambda x, i: x.gather(1, i), normal(3, 5), torch.randint(5, (3, 19)))
    add_to = torch.zeros(3, 5, dtype=torch.float64).scatter_add
    case("scatter_add", lambda x, i: add_to(1, i, x), normal(3, 19), torch.randint(5, (3, 19)))


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    cos, sin = cos.detach(), sin.detach()
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


def products() -> None:
    case("dot", torch.dot, normal(37), normal(37))
    case("gemv", lambda a, x: 0.5 * a @ x, normal(7, 19), normal(19))
    case("gemm", lambda a, b: 0.5 * a @ b, normal(5, 19), normal(2, 19, 7))
    case("matmul", torch.matmul, normal(2, 5, 19), normal(19, 7))
    case("linear", lambda a, b, c: F.gelu(a @ b + c), normal(2, 5, 9), normal(9, 7), normal(7))
    for name, is_causal in {"attention": False, "causal": True}.items():
        case(
            name,
            lambda *all: F.scaled_dot_product_attention(*all, is_causal=is_causal, enable_gqa=True),
            *(normal(2, 4, 5, 4), normal(2, 2, 7, 4), normal(2, 2, 7, 3)),
        )
    case("rotary_embedding", rotate, normal(1, 2, 5, 6), normal(5, 3), normal(5, 3))


def pictures() -> None:
    case(
        "conv2d",
        lambda x, filter: F.conv2d(x, filter, None, (2, 1), (1, 2), (1, 2), 2),
        *(normal(2, 4, 6, 5), normal(6, 2, 3, 2)),
    )
    case("max_pool2d", lambda x: F.max_pool2d(x, (3, 2), (2, 1), (1, 1)), coarse(1, 2, 7, 6))
    case("avg_pool2d", lambda x: F.avg_pool2d(x, (3, 2), (2, 1), (1, 1)), normal(1, 2, 7, 6))


def copies() -> None:
    case("copy", lambda x: x.expand(3, 2, 19), normal(1, 19))
    case("transpose", lambda x: x.transpose(0, 2), normal(2, 3, 19))
    case("cast", lambda x: x.float().expand(2, 19), normal(19))


if __name__ == "__main__":
    torch.manual_seed(0)
    elementwise()
    lines()
    products()
    pictures()
    copies()
    save_file({name: it.clone() for name, it in SAVED.items()}, FILE, {"torch": torch.__version__})

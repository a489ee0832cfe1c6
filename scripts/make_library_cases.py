"""Writes PyTorch's results for tests/library/pytorch.rs. Needs torch and safetensors.

python scripts/make_library_cases.py
"""

from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor

FILE = Path(__file__).resolve().parent.parent / "tests" / "library" / "pytorch.safetensors"
SAVED: dict[str, Tensor] = {}


def normal(*shape: int) -> Tensor:
    return torch.randn(shape)


def coarse(*shape: int) -> Tensor:
    """Few distinct values, with zero among them, so that there are ties and kinks."""
    return torch.randint(-2, 3, shape).float()


def case(name: str, function: Callable[..., Tensor], *inputs: Tensor) -> None:
    """Saves the inputs, the result, a cotangent and the gradients, all computed in `f64`."""
    wide = [it.double().requires_grad_() if it.is_floating_point() else it for it in inputs]
    out = function(*wide)
    SAVED[f"{name}.result"] = out.detach().float()
    SAVED[f"{name}.out"] = cotangent = normal(*out.shape)
    out.backward(cotangent.double())
    for position, (own, widened) in enumerate(zip(inputs, wide, strict=True)):
        SAVED[f"{name}.{position}"] = own
        if widened.grad is not None:
            SAVED[f"{name}.d{position}"] = widened.grad.float()


def exact(name: str, function: Callable[..., Tensor | tuple[Tensor, ...]], *inputs: Tensor) -> None:
    """Saves the inputs and then the results, which have no gradient, in one numbering."""
    results = function(*inputs)
    results = results if isinstance(results, tuple) else (results,)
    for position, it in enumerate([*inputs, *results]):
        SAVED[f"{name}.{position}"] = it


def uniform(low: float, high: float, *shape: int) -> Tensor:
    return low + (high - low) * torch.rand(shape)


def maths() -> None:
    domains = {
        (-3.0, 3.0): "exp exp2 expm1 sin cos atan sinh cosh tanh asinh erf erfc",
        (0.1, 9.0): "log log2 log10 log1p sqrt rsqrt reciprocal",
        (-0.9, 0.9): "tan asin acos atanh",
        (1.1, 9.0): "acosh",
    }
    for (low, high), names in domains.items():
        for name in names.split():
            case(name, getattr(torch, name), uniform(low, high, 2, 19))
    for name in ("floor", "ceil", "trunc", "round", "sign"):
        case(name, getattr(torch, name), torch.randint(-12, 13, (2, 19)) / 4)
    case("pow", torch.pow, uniform(0.1, 3, 3, 1, 19), coarse(2, 19) * 0.75)
    case("atan2", torch.atan2, normal(3, 1, 19), normal(2, 19))
    divisors = torch.where(normal(2, 19) > 0, 1, -1) * uniform(0.5, 2, 2, 19)
    for name in ("remainder", "fmod"):
        case(name, getattr(torch, name), 3 * normal(3, 1, 19), divisors)
    case("clamp", lambda x: x.clamp(-1, 1), coarse(2, 19))


def integers() -> None:
    left, right = torch.randint(-128, 128, (2, 3, 19), dtype=torch.int8)
    left[0, :2], right[0, :2] = -128, -1
    for name in ("bitwise_and", "bitwise_or", "bitwise_xor"):
        exact(name, getattr(torch, name), left, right)
    for name in ("remainder", "fmod"):
        exact(f"integer_{name}", getattr(torch, name), left, torch.where(right == 0, 3, right))
    for name in ("bitwise_left_shift", "bitwise_right_shift"):
        exact(name, getattr(torch, name), left, right % 12 - 2)
    exact("bitwise_not", torch.bitwise_not, left)
    exact("logical_xor", torch.bitwise_xor, left > 0, right > 0)


def orders() -> None:
    x = coarse(3, 150, 2) * torch.randint(1, 9, (3, 150, 2))
    x[0, :4, 0] = torch.tensor([torch.nan, -0.0, torch.inf, -torch.inf])
    x[0, 77, 0] = -torch.nan
    exact("isnan", torch.isnan, x)
    exact("isinf", torch.isinf, x)
    exact("argmin", lambda x: x.argmin(1, keepdim=True), x)
    exact("ascending", lambda x: tuple(x.sort(dim=1, stable=True)), x)
    exact("descending", lambda x: tuple(x.sort(dim=1, stable=True, descending=True)), x)
    places = torch.rand(3, 19).argsort(1)[:, :7]
    exact("scatter", lambda x, i, out: out.scatter(1, i, x), normal(3, 7), places, normal(3, 19))


def norms() -> None:
    x, weight, bias = 2 + normal(3, 4, 2, 5), normal(4), normal(4)
    running = (normal(4), uniform(0.5, 2, 4))
    case(
        "batch_norm",
        lambda x, mean, var, *p: F.batch_norm(x, mean.detach(), var.detach(), *p),
        *(x, *running, weight, bias),
    )
    case("training", lambda x, *p: F.batch_norm(x, None, None, *p, True), x, weight, bias)

    def moved(x: Tensor, mean: Tensor, variance: Tensor) -> tuple[Tensor, ...]:
        mean, variance = mean.clone(), variance.clone()
        F.batch_norm(x, mean, variance, training=True, momentum=0.25)
        return mean, variance

    exact("running", moved, x, *running)
    case("group_norm", lambda x, *p: F.group_norm(x, 2, *p), x, weight, bias)


def losses() -> None:
    logits, targets = 3 * normal(7, 19), torch.tensor([3, -100, 18, 0, 3, 5, 11])
    case("mean_loss", F.cross_entropy, logits, targets)
    case("each_loss", lambda x, t: F.cross_entropy(x, t, reduction="none"), logits, targets)
    for reduction in ("mean", "sum"):
        case(
            f"smoothed_{reduction}",
            lambda x, t, w: F.cross_entropy(
                x, t, w.detach(), ignore_index=3, reduction=reduction, label_smoothing=0.2
            ),
            *(logits, targets.abs() % 19, uniform(0.5, 2, 19)),
        )


def attend(q: Tensor, k: Tensor, v: Tensor, bias: Tensor, visible: Tensor, ends: Tensor) -> Tensor:
    """With a scale of 0.75, a cap of 2 and a window of 9, from the end of each sequence."""
    scores = 2 * torch.tanh(0.75 * q @ k.repeat_interleave(2, 1).mT / 2) + bias.detach()
    positions = torch.arange(q.shape[2])[:, None] + ends.view(-1, 1, 1, 1) - q.shape[2]
    behind = positions - torch.arange(k.shape[2])
    seen = visible & (behind >= 0) & (behind < 9)
    weights = scores.masked_fill(~seen, -1e300).softmax(-1) * seen
    return weights @ v.repeat_interleave(2, 1)


def masks() -> None:
    for name, queries in {"many_masked": 6, "few_masked": 2}.items():
        case(
            name,
            attend,
            *(normal(3, 4, queries, 4), normal(3, 2, 21, 4), normal(3, 2, 21, 3)),
            *(normal(4, 1, 21), normal(queries, 21) > -0.8, torch.tensor([21, 13, 1])),
        )
    near = (torch.arange(140)[:, None] - torch.arange(140)).abs() < 5
    case(
        "window",
        lambda *all: F.scaled_dot_product_attention(*all, attn_mask=near, scale=-0.5),
        *normal(3, 1, 1, 140, 2),
    )


def convolutions() -> None:
    case(
        "conv1d",
        lambda x, *p: F.conv1d(F.pad(x, (3, 1)), *p, stride=2, dilation=2),
        *(normal(2, 3, 19), normal(4, 3, 3), normal(4)),
    )
    case(
        "conv2d",
        lambda *all: F.conv2d(*all, (2, 1), (1, 2), (1, 2), 2),
        *(normal(2, 4, 6, 5), normal(6, 2, 3, 2), normal(6)),
    )
    case(
        "conv3d",
        lambda x, *p: F.conv3d(F.pad(x, (0, 1, 1, 1, 2, 0)), *p, stride=(2, 1, 1), groups=2),
        *(normal(2, 2, 4, 3, 5), normal(4, 1, 2, 3, 2), normal(4)),
    )
    case(
        "conv_transpose1d",
        lambda *all: F.conv_transpose1d(*all, stride=4, dilation=2)[..., 7:-1],
        *(normal(2, 3, 9), normal(3, 2, 5), normal(2)),
    )
    case(
        "conv_transpose2d",
        lambda *all: F.conv_transpose2d(*all, (2, 3), (1, 2), (1, 2), 2, (1, 2)),
        *(normal(2, 4, 4, 5), normal(4, 3, 3, 2), normal(6)),
    )
    case(
        "conv_transpose3d",
        lambda *all: F.conv_transpose3d(*all, (2, 1, 1), (0, 1, 1)),
        *(normal(1, 2, 3, 4, 5), normal(2, 3, 2, 2, 3), normal(3)),
    )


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
    case("product", lambda x: x.prod(1, keepdim=True), coarse(9, 4, 3) * 0.75)
    case("logsumexp", lambda x: x.logsumexp((0, 2), keepdim=True), 100 * normal(2, 19, 3))
    case("two_sums", lambda x: x.sum((2, 0), keepdim=True), normal(2, 19, 3))
    case("two_variances", lambda x: x.var((1, 2), keepdim=True), normal(2, 19, 3))
    case("whole_max", lambda x: x.amax((), keepdim=True), coarse(2, 19, 3))
    case("max", lambda x: x.amax(1, keepdim=True), coarse(2, 19, 3))
    case("min", lambda x: x.amin(1, keepdim=True), coarse(2, 19, 3))
    for name in ("cumsum", "softmax", "log_softmax"):
        case(name, lambda x: getattr(x, name)(1), normal(2, 19, 3))
    case("layer_norm", lambda x, *p: F.layer_norm(x, [19], *p), normal(5, 19), *normal(2, 19))
    case("rms_norm", lambda x, w: F.rms_norm(x, [19], w, 1e-5), normal(5, 19), normal(19))
    case("gather", lambda x, i: x.gather(1, i), normal(3, 5), torch.randint(5, (3, 19)))
    signed = torch.randint(-5, 5, (3, 19))
    case("from_the_end", lambda x, i: x.gather(1, i % 5), normal(3, 5), signed)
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
    modes = {
        "nearest": ("nearest", None),
        "nearest_exact": ("nearest-exact", None),
        "bilinear": ("bilinear", False),
        "aligned_bilinear": ("bilinear", True),
        "bicubic": ("bicubic", False),
        "aligned_bicubic": ("bicubic", True),
    }
    for name, (mode, aligns) in modes.items():
        case(name, lambda x: F.interpolate(x, (3, 19), None, mode, aligns), normal(1, 2, 7, 6))
    case("dilated_max", lambda x: F.max_pool2d(x, (2, 3), (3, 2), 1, 2, True), normal(1, 2, 9, 8))
    case("ceiling_mean", lambda x: F.avg_pool2d(x, (3, 2), (2, 2), 1, True), normal(1, 2, 6, 5))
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
    maths()
    integers()
    orders()
    norms()
    losses()
    masks()
    convolutions()
    dense = {name: it.contiguous().clone() for name, it in SAVED.items()}
    save_file(dense, FILE, {"torch": torch.__version__})

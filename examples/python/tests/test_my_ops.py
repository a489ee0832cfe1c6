"""Compares the kernels with plain NumPy and PyTorch. Run `maturin develop`, then `pytest`."""

import my_ops
import numpy as np
import pytest
import torch
from torch.nn import functional

SHAPES = [(8,), (3, 8), (2, 5, 40)]


def tensors(*shapes):
    torch.manual_seed(0)
    return [torch.randn(it, dtype=torch.float64, requires_grad=True) for it in shapes]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", SHAPES)
def test_numpy(shape, dtype):
    random = np.random.default_rng(0)
    x, weight = random.normal(size=shape).astype(dtype), random.random(shape[-1]).astype(dtype)
    expected = x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * weight
    normed = my_ops.rms_norm(x, weight, 1e-5)
    assert (normed.shape, normed.dtype) == (shape, dtype)
    np.testing.assert_allclose(normed, expected, 1e-5)

    out = np.empty_like(x)
    assert my_ops.swiglu(x, expected, out=out) is out
    np.testing.assert_allclose(out, x / (1 + np.exp(-x)) * expected, 1e-5)


@pytest.mark.parametrize("shape", SHAPES)
def test_values_and_gradients_match_pytorch(shape):
    x, weight, up = inputs = tensors(shape, shape[-1:], shape)
    ours = my_ops.swiglu(my_ops.rms_norm(x, weight, 1e-5), up)
    theirs = functional.silu(functional.rms_norm(x, shape[-1:], weight, 1e-5)) * up
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(it.sum(), inputs) for it in (ours, theirs)))


def test_gradients_of_saturated_gates_are_finite():
    gate = torch.tensor([-1e4, -100.0, 0.0, 100.0, 1e4], requires_grad=True)
    my_ops.swiglu(gate, torch.ones(5)).sum().backward()
    torch.testing.assert_close(gate.grad, torch.tensor([0.0, 0.0, 0.5, 1.0, 1.0]))


def test_operators_keep_the_rules_of_pytorch():
    x, weight, up = tensors((3, 8), (8,), (3, 8))
    for name, arguments in [("rms_norm", (x, weight, 1e-5)), ("swiglu", (x, up))]:
        torch.library.opcheck(getattr(torch.ops.my_ops, name), arguments)
        assert torch.autograd.gradcheck(getattr(my_ops, name), arguments)


def test_one_compiled_graph_serves_every_size():
    def layer(x, weight):
        return my_ops.swiglu(my_ops.rms_norm(x, weight, 1e-5), x + 1).sum(0)

    compiled = torch.compile(layer, fullgraph=True, dynamic=True)
    for stance, rows, width in [("default", 3, 8), ("fail_on_recompile", 7, 20)]:
        inputs = tensors((rows, width), (width,))
        with torch.compiler.set_stance(stance):
            both = compiled(*inputs), layer(*inputs)
        torch.testing.assert_close(*both)
        torch.testing.assert_close(*(torch.autograd.grad(it.sum(), inputs) for it in both))

"""The operators, under autograd, torch.compile and PyTorch's own checks."""

import kernels as k
import numpy as np
import pytest
import torch
from torch.autograd import forward_ad, gradcheck
from torch.testing import assert_close

ops, hidden = torch.ops.kernels, torch.ops._kernels


def leaf(*shape):
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


def zeros(*shape):
    return torch.zeros(shape, dtype=torch.float64)


@pytest.mark.parametrize(
    ("op", "arguments"),
    [
        (ops.scale, (leaf(2, 3), leaf())),
        (ops.scale, (leaf(3, 2).T, leaf(), zeros(3))),
        (ops.axpy, (2, torch.ones(3, dtype=torch.int32), torch.ones(3, dtype=torch.int32))),
        (ops.copy, (torch.ones(2, 3, dtype=torch.bfloat16),)),
        (ops.laplace, (leaf(6),)),
        (ops.every, (torch.ones(7), 3)),
        (ops.triangle, (torch.ones(3),)),
        (ops.ramp, ([2, 3], [0.5, 1])),
        (ops.repeat, (leaf(3), zeros(7))),
        (ops.parts, (leaf(3),)),
        (ops.peak, (torch.randn(5), torch.zeros(1))),
        (ops.lengths, (torch.ones(4, 3),)),
        (hidden.parts_out, (zeros(3) + 1, zeros(3))),
        (hidden.laplace_backward, (zeros(6), zeros(4) + 1)),
    ],
)
def test_opcheck(op, arguments):
    assert set(torch.library.opcheck(op, arguments).values()) == {"SUCCESS"}


def floats(results):
    return [it for it in results if it.is_floating_point()]


def sliced_output(x):
    around = zeros(6)
    k.laplace(x, out=around[1:4])
    return around


def reused_output(x):
    return k.laplace(x, out=k.laplace(x * x))


@pytest.mark.parametrize(
    ("function", "inputs"),
    [
        (k.scale, (leaf(2, 3), leaf())),
        (lambda x: k.scale(x, 0.1, zeros(3) + 1), (leaf(2, 3),)),
        (lambda x: k.repeat(x, zeros(7)), (leaf(3),)),
        (lambda x: k.add_at(x, torch.tensor([1, 0, 1]), zeros(2) + 1), (leaf(3),)),
        (lambda x: floats(k.parts(x)), (leaf(3),)),
        (lambda x: floats(k.parts(x, cubes=zeros(3))), (leaf(3),)),
        (sliced_output, (leaf(5),)),
        (reused_output, (leaf(5),)),
    ],
)
def test_gradcheck(function, inputs):
    assert gradcheck(function, inputs)


def test_results_are_tensors():
    x = torch.tensor([1.0, 5.0, 2.0])
    assert_close(k.peak(x), (torch.tensor(5.0), torch.tensor(1)))
    assert_close(k.positive(x - 2), torch.tensor([0.0, 3.0, 0.0]))
    assert_close(k.scale(zeros(1, 1) + 3, 0.1), zeros(1, 1) + 3 * 0.1, rtol=0, atol=0)
    assert_close(ops.divide(7, 2, False), torch.tensor(3, dtype=torch.int32))
    assert_close(k.axpy(np.float32(2), x, k.axpy(torch.tensor(1), x, 0 * x)), 3 * x)
    assert k.every(torch.ones(7, device="meta"), 3).shape == (3,)


def test_a_negated_view_has_its_values():
    negated = torch.tensor([1 - 2j, 1 + 3j]).conj().imag
    assert_close(k.positive(negated), torch.tensor([2.0, 0.0]))
    assert list(k.positive(negated, out=np.zeros(2, np.float32))) == [2, 0]


def test_compiled_calls_have_symbolic_shapes_and_write_their_outputs():
    def function(x, y):
        smooth = k.repeat(k.laplace(x), torch.empty_like(x))
        sines, cubes, signs, total = k.parts(smooth, cubes=torch.empty_like(x))
        k.axpy(2.0, k.every(x.detach().float(), 2), y)
        return k.scale((sines + cubes)[None], 0.5) * signs + total + k.peak(y)[0]

    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend="aot_eager")
    for stance, n in [("default", 7), ("fail_on_recompile", 12)]:
        x, ys = leaf(n), [torch.ones((n + 1) // 2) for _ in range(2)]
        with torch.compiler.set_stance(stance):
            both = compiled(x, ys[0]), function(x, ys[1])
        assert_close(*both)
        assert_close(ys, [1 + 2 * x.detach().float()[::2]] * 2)
        assert_close(*(torch.autograd.grad(it.sum(), x) for it in both))


@pytest.mark.filterwarnings("error:Dynamo")
def test_an_operator_is_not_traced_where_its_caller_is_skipped():
    def function(x):
        for _ in range(2):
            x = k.laplace(ops.laplace(x))
            torch._dynamo.graph_break()
        return x

    x = leaf(10)
    assert_close(torch.compile(function, backend="eager")(x), function(x))


def test_vmap_runs_each_example():
    x = torch.randn(3, 5)
    assert_close(torch.vmap(k.positive)(x), x.relu())


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("x", [torch.ones(2), np.ones(2, np.float32)])
def test_autograd_sees_a_write_to_what_it_saved(mode, x):
    weight, y = torch.ones(2, requires_grad=True), torch.ones(2)
    loss = (weight * y).sum()
    with mode():
        assert k.axpy(1, x, y) is y
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_no_gradient_is_dropped_in_silence():
    def twice(x):
        return torch.autograd.grad(k.parts(x)[0].sum(), x, create_graph=True)[0] + x

    for result, message in [
        (k.positive(leaf(2).float()), r"positive\(\) has no derivative"),
        (k.scale(leaf(2, 2), 1, leaf(2)), "`lambda_` needs a gradient"),
        (k.add_at(leaf(1), torch.tensor([0]), leaf(1) * 2), "`sums` needs a gradient"),
        (twice(leaf(2)), "no second ones"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            result.sum().backward()
    with pytest.raises(TypeError, match="`x` needs a gradient.* `lambda_` is ndarray"):
        k.scale(leaf(2, 2), 1, np.ones(2))
    with pytest.raises(TypeError, match="`a` needs a gradient"):
        k.axpy(leaf(), torch.ones(2), torch.ones(2))
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="forward-mode"):
        k.laplace(forward_ad.make_dual(zeros(3), zeros(3)))
    with pytest.raises(NotImplementedError, match="forward-mode"):
        torch.func.jvp(k.laplace, (zeros(3),), (zeros(3),))


def test_mistakes_are_the_same_as_from_numpy():
    x = torch.ones(4)
    for call, error, message in [
        (lambda: k.positive(x.double()), TypeError, "`x` must be float32, but is float64"),
        (lambda: k.every(x, "2"), TypeError, "`step` must be an integer, but is str"),
        (lambda: k.scale(zeros(1, 1), "2"), TypeError, "`in_` must be a number, but is str"),
        (lambda: k.every(x, -1), OverflowError, "`step` must be from 0"),
        (lambda: k.axpy(1, x, None), TypeError, "`y` must be an array"),
        (lambda: k.positive(x, out=x), ValueError, "overlaps `x`"),
        (lambda: k.positive(x, out=torch.ones(1).expand(4)), ValueError, "not overlap itself"),
        (lambda: k.positive(x, out=x.to("meta")), ValueError, "`out` must be on cpu"),
        (lambda: k.positive(x.to_sparse()), TypeError, "`x` is an array of torch.float32 that"),
        (lambda: k.gather(x, torch.tensor([9])), IndexError, r"index \[9\]"),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_values_mean_the_same_as_from_numpy():
    x = torch.ones(7, requires_grad=True)
    assert k.rest(x, (np.float32(2), torch.tensor(1)), np.True_).tolist() == [3, 3, 3]
    assert k.scale(zeros(1, 1) + 3, np.array(2.0)).item() == 6
    for truth in (None, 0.5):
        with pytest.raises(TypeError, match="`is_on`"):
            k.rest(x, [2, 1], truth)
    with pytest.raises(TypeError, match="`line` needs a gradient"):
        k.rest(x, [leaf(), 1], True)
    with pytest.raises(ValueError, match="`in_` must be on cpu"):
        k.scale(zeros(2, 3), torch.tensor(2.0, device="meta"))


def test_outputs_are_checked_while_autograd_records():
    x, line = leaf(2, 2) * 1, zeros(2)
    with pytest.raises(ValueError, match="`out`.*itself"):
        k.scale(x, 2.0, out=zeros(3).as_strided((2, 2), (1, 1)))
    with pytest.raises(ValueError, match="overlaps `x`"):
        k.scale(x, 2.0, out=x)
    with pytest.raises(ValueError, match="overlaps `cubes`"):
        k.parts(x[0], sines=line, cubes=line)


def test_a_negated_view_is_read_and_never_written():
    negated = (torch.arange(5.0, dtype=torch.float64) ** 2 * 1j).conj().imag
    assert k.laplace(negated, out=zeros(3)).tolist() == [-2, -2, -2]
    with pytest.raises(ValueError, match="`out` must be writable"):
        k.laplace(zeros(7), out=negated)

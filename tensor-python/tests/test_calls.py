"""Calls from NumPy and JAX: signatures, outputs, strides and values."""

import ast
import inspect
import pickle
import subprocess
import sys
import threading
import time
from importlib.resources import files

import kernels
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

TABLE = np.arange(24, dtype=np.float32).reshape(4, 6)
SIGNATURES = {
    "scale": "(x, in_, lambda_=None, *, out=None)",
    "axpy": "(a, x, y)",
    "laplace": "(x, *, out=None)",
    "repeat": "(x, out)",
    "add_at": "(x, at, sums)",
    "ramp": "(size, line, cap=None, *, out=None)",
    "parts": "(x, *, sines=None, cubes=None, signs=None)",
    "peak": "(x, seen=None)",
}
DOC = 'Quotes """ and \\N{escapes} and {braces} stay text.\n\n    So does this é, indented. "'


def floats(*values):
    return np.array(values, np.float32)


def test_each_pub_kernel_is_a_function():
    assert {it: str(inspect.signature(getattr(kernels, it))) for it in SIGNATURES} == SIGNATURES
    assert not any(hasattr(kernels, it) for it in ("private", "pairs", "left_out"))
    assert kernels.scale.__doc__ == DOC
    assert kernels.__doc__ == 'Says """nothing""" \\ that could end its docstring.'
    assert pickle.loads(pickle.dumps(kernels.scale)) is kernels.scale


def test_the_stub_agrees_with_the_functions():
    stub = ast.parse(files(kernels).joinpath("__init__.pyi").read_text(encoding="utf-8"))
    functions = {it.name: it for it in stub.body if isinstance(it, ast.FunctionDef)}
    assert ast.get_docstring(stub) == kernels.__doc__
    assert ast.get_docstring(functions["scale"], clean=False) == DOC.replace("\n", "\n    ")
    for name in kernels.__all__:
        declared = functions[name].args
        for argument in declared.args + declared.kwonlyargs:
            argument.annotation = None
        assert f"({ast.unparse(declared)})" == str(inspect.signature(getattr(kernels, name)))


def test_a_type_checker_takes_right_calls_and_refuses_wrong_ones(tmp_path):
    (tmp_path / "user.py").write_text(
        "import kernels, numpy as np\n"
        "x = np.ones(4)\n"
        "kernels.laplace(x, out=x).reshape(2, 1)\n"
        "kernels.every(x, 1.5)\n"
        "kernels.laplace([1.0])\n"
    )
    command = [sys.executable, "-m", "mypy", "--strict", "user.py"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    blamed = [it.partition(": ")[0] for it in output.splitlines() if ": error:" in it]
    assert blamed == ["user.py:4", "user.py:5"], output


@pytest.mark.parametrize(
    "x",
    [
        TABLE,
        TABLE.T,
        TABLE[::-1, 1::2],
        TABLE[:0],
        np.broadcast_to(TABLE[0], (3, 6)),
        TABLE[1, 2, ...],
    ],
)
def test_inputs_and_outputs_have_any_strides(x):
    assert_array_equal(kernels.copy(x), x, strict=True)
    if x.ndim:
        around = np.full((2 * x.shape[1], x.shape[0]), -1, np.float32)
        out = around[::-2].T
        assert kernels.copy(x, out=out) is out
        assert_array_equal(out, x)
        assert (around[::2] == -1).all()


def test_an_input_is_not_copied():
    huge = np.broadcast_to(floats(7), (1 << 50,))
    assert kernels.gather(huge, np.array([(1 << 50) - 1])) == [7]


@pytest.mark.parametrize("dtype", [np.float16, np.uint8, np.bool_])
def test_the_dtype_picks_the_instance(dtype):
    assert_array_equal(kernels.copy(TABLE.astype(dtype)), TABLE.astype(dtype), strict=True)


def test_an_extent_picks_a_constant():
    assert_allclose(kernels.lengths(np.ones((4, 2), np.float32)), [-(2**0.5)] * 4)
    assert_allclose(kernels.lengths(np.ones((4, 3), np.float32)), [-(3**0.5)] * 4)


def test_an_output_that_is_read_is_updated():
    y = np.array([10, 20], np.int32)
    assert kernels.axpy(-2, np.array([1, 2], np.int32), y) is y
    assert_array_equal(y, [8, 16])


def test_elements_that_are_not_written_are_zero():
    x = floats(*[-1, 2] * 50)
    for _ in range(20):
        # NumPy gives a freed block to the next array of its size.
        np.full(100, np.nan, np.float32)
        assert_array_equal(kernels.positive(x), [0, 2] * 50)


def test_shapes_follow_from_formulas():
    assert_array_equal(kernels.laplace(np.arange(5.0) ** 2), [2, 2, 2])
    assert_array_equal(kernels.every(TABLE[0], 4), [0, 4])
    assert_array_equal(kernels.triangle(TABLE[0]), np.ones(21, np.uint8), strict=True)
    assert_array_equal(kernels.ramp((2, 2), (2, -1)), floats([-1, 1], [1, 3]), strict=True)
    assert_array_equal(kernels.ramp([1, np.int8(3)], (2, -1), cap=2), [[-1, 1, 2]])


def test_optional_views_and_several_results():
    x, cubes, seen = np.array([-2.0, 3.0]), np.empty(2), floats(0)
    assert_array_equal(kernels.scale(x[None], 2), [[-4, 6]])
    assert_array_equal(kernels.scale(x[None], in_=2, lambda_=x), [[-6, 9]])
    sines, given, signs, total = kernels.parts(x, cubes=cubes)
    assert_allclose(sines, np.sin(x))
    assert_array_equal(signs, np.array([-1, 1], np.int32), strict=True)
    assert (given is cubes, list(cubes), total) == (True, [-8, 27], 13)
    assert kernels.peak(floats(1, 5, 2)) == kernels.peak(floats(1, 5, 2), seen) == (5, 1)
    assert seen == [5]
    assert kernels.divide(-7, 2, False) == -3


def test_jax_gets_its_own_arrays_back_and_is_never_written():
    import jax

    x = jax.numpy.asarray(TABLE, dtype="bfloat16")
    for given in (x, x.astype("float32"), x[:0]):
        copied = kernels.copy(given)
        assert isinstance(copied, jax.Array)
        assert_array_equal(copied, given, strict=True)
    with pytest.raises(ValueError, match="`out` must be writable, but is read-only"):
        kernels.copy(x, out=jax.numpy.zeros_like(x))
    with pytest.raises(TypeError, match="`out` is float64.*jax_enable_x64"):
        kernels.rest(jax.numpy.ones(7), [2, 1], True)


def test_a_library_from_before_dlpack_had_flags_is_only_read():
    class Older:
        __dlpack_device__ = TABLE.__dlpack_device__

        def __dlpack__(self, stream=None):
            return TABLE.__dlpack__()

    assert_array_equal(np.from_dlpack(kernels.copy(Older())), TABLE)
    with pytest.raises(ValueError, match="`out` must be writable"):
        kernels.copy(TABLE + 1, out=Older())


def test_other_threads_run_during_a_long_kernel():
    ticks, state, turns, took = [], np.ones(1, np.uint32), 1 << 16, 0
    while took < 0.3:
        worker, start = (
            threading.Thread(target=kernels.churn, args=(turns, state)),
            time.monotonic(),
        )
        worker.start()
        ticks.clear()
        while worker.is_alive():
            ticks.append(time.sleep(0.001))
        took, turns = time.monotonic() - start, 2 * turns
    # With the lock held, this thread would have no turn between the kernel's start and its end.
    assert len(ticks) > 10

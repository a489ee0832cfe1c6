"""CUDA arrays, on a card or the emulator. It needs no pytest, so that the GPU report can run it."""

import ctypes
import os
import sys
import unittest
from unittest import mock

import kernels as k
import my_ops
import torch

try:
    from cuda_arrays import Array, OfCuPy, WithTable, cuda, cupy, driver, made, new_stream, state
except OSError as error:
    if os.environ.get("TENSOR_REQUIRE_CUDA"):
        raise
    raise unittest.SkipTest(f"there is no CUDA driver: {error}") from error

IS_EMULATED = "CUDA_EMULATOR" in os.environ


def waits():
    return sum(driver.cudaEmulatorCalls(it) for it in (b"cuStreamSynchronize", b"cuCtxSynchronize"))


class ThroughDLPack(unittest.TestCase):
    def setUp(self):
        state.stream = new_stream()

    def tearDown(self):
        self.assertEqual(state.lent, {})

    def test_a_kernel_runs_in_the_order_of_the_current_stream(self):
        for state.stream in (new_stream(), new_stream(), 0):
            x, y = WithTable.of([1, 2, 3]), WithTable.of([10, 20, 30])
            self.assertIs(k.axpy(2, x, y), y)
            self.assertEqual(y.read(), [12, 24, 36])

    @unittest.skipUnless(IS_EMULATED, "only the emulator counts calls")
    def test_a_kernel_that_cannot_fault_is_not_waited_for(self):
        x, y = WithTable.of([1]), WithTable.of([0])
        k.axpy(1, x, y)
        before = waits()
        k.axpy(1, x, y)
        self.assertEqual(waits(), before)
        self.assertEqual(y.read(), [2])
        self.assertGreater(waits(), before)

    def test_a_fault_is_raised_by_its_own_call(self):
        x, out = WithTable.of([5, 6]), WithTable(1)
        with self.assertRaisesRegex(IndexError, r"index \[2\] is out of bounds for `x`"):
            k.gather(x, WithTable.of([2], "int64"), out=out)
        self.assertEqual(k.gather(x, WithTable.of([1], "int64"), out=out).read(), [6])

    def test_calls_join_a_graph(self):
        x, at, y = WithTable.of([5, 6]), WithTable.of([1], "int64"), WithTable.of([0])
        out, graph = WithTable(1), ctypes.c_uint64()
        cuda("cuStreamBeginCapture_v2", state.stream, 0)
        k.axpy(1, k.gather(x, at, out=out), y)
        cuda("cuStreamEndCapture", state.stream, ctypes.byref(graph))
        replay = made("cuGraphInstantiateWithFlags", graph, 0)
        for _ in range(3):
            cuda("cuGraphLaunch", replay, state.stream)
        self.assertEqual(y.read(), [18])

    def test_a_library_with_no_stream_to_tell_gets_finished_arrays(self):
        result = k.positive(Array.of([-1, 2]))
        self.assertEqual((type(result), result.read()), (Array, [0, 2]))
        self.assertEqual(k.axpy(1, WithTable.of([1, 1]), result).read(), [1, 3])
        self.assertEqual(k.positive(WithTable.of([4, -4])).read(), [4, 0])
        self.assertEqual(k.peak(result), (3, 1))

    def test_cupy_allocates_on_its_stream(self):
        with mock.patch.dict(sys.modules, cupy=cupy):
            result = k.positive(OfCuPy.of([-1, 2]))
        self.assertEqual((type(result), result.read()), (OfCuPy, [0, 2]))

    def test_mistakes(self):
        x = WithTable.of([1, 2])
        with self.assertRaisesRegex(
            ValueError, "`y` must be on cuda:0, as `x` is, but is on the CPU"
        ):
            k.axpy(1, x, torch.ones(2))
        with self.assertRaisesRegex(ValueError, "overlaps `x`"):
            k.axpy(1, x, WithTable(2, pointer=x.pointer + 4))

    def test_a_fork_is_refused(self):
        x, y = WithTable.of([1]), WithTable.of([1])
        k.axpy(1, x, y)
        if not (child := os.fork()):
            try:
                k.axpy(1, x, y)
            except RuntimeError as error:
                os._exit("spawn" not in str(error))
            finally:
                os._exit(2)
        self.assertEqual(os.waitpid(child, 0)[1], 0)


@unittest.skipUnless(torch.cuda.is_available(), "this PyTorch has no CUDA device")
class WithPyTorch(unittest.TestCase):
    def test_values_and_gradients_on_a_busy_stream_match_the_cpu(self):
        def layer(x, weight):
            y = my_ops.swiglu(my_ops.rms_norm(x, weight, 1e-5), x)
            return y, *torch.autograd.grad(y.sum(), (x, weight))

        inputs = [torch.randn(it, dtype=torch.float64, requires_grad=True) for it in ((9, 64), 64)]
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(2):
                moved = [it.cuda() for it in inputs]
                # On any other stream, the kernels would run before their inputs exist.
                torch.cuda._sleep(200_000_000)
                results = [it.cpu() for it in layer(*(it + 0 for it in moved))]
                torch.testing.assert_close(results, list(layer(*inputs)))
            torch.library.opcheck(torch.ops.my_ops.rms_norm, (*[it.detach() for it in moved], 1e-5))

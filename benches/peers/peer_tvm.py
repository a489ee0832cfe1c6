"""TVM tensor expressions with simple schedules. Nothing is auto-tuned."""

from typing import Any

import harness
import tvm
from tvm import s_tir, te, topi
from tvm.s_tir import dlight
from tvm.target.codegen import llvm_get_system_cpu
from workloads import Array, Call, buffer

target = tvm.target.Target({"kind": "llvm", "mcpu": llvm_get_system_cpu()})


def bind(schedule: Any, *arrays: Array) -> Call:
    kernel = tvm.compile(schedule.mod, target=target).jit()["main"]
    tensors = [tvm.runtime.from_dlpack(a) for a in arrays]
    return lambda: kernel(*tensors) or arrays[-1]


def softmax(x: Array) -> Call:
    """TVM's own softmax under its own rule for CPU reductions."""
    X = te.placeholder(x.shape)
    function = te.create_prim_func([X, topi.nn.softmax(X)])
    return bind(dlight.cpu.Reduction().apply(function, target, False), x, buffer(x.shape))


def matmul(a: Array, b: Array) -> Call:
    """B is packed into panels 64 wide, and a 4 x 64 tile of C stays in registers."""
    (m, depth), n = a.shape, b.shape[1]
    A, B, k = te.placeholder(a.shape), te.placeholder(b.shape), te.reduce_axis((0, depth))
    P = te.compute((n // 64, depth, 64), lambda p, k, j: B[k, p * 64 + j], name="P")
    C = te.compute((m, n), lambda i, j: te.sum(A[i, k] * P[j // 64, k, j % 64], k), name="C")

    s = s_tir.Schedule(te.create_prim_func([A, B, C]))
    panel, _, lane = s.get_loops(s.get_sblock("P"))
    s.parallel(panel)
    s.vectorize(lane)

    block = s.get_sblock("C")
    store = s.cache_write(block, 0, "local")
    i, j, k = s.get_loops(block)
    (io, ii), (jo, ji) = s.split(i, [None, 4]), s.split(j, [None, 64])
    s.reorder(jo, io, k, ii, ji)
    s.reverse_compute_at(store, io)
    s.vectorize(s.get_loops(store)[-1])
    s.parallel(jo)
    s.unroll(ii)
    s.vectorize(ji)
    s.decompose_reduction(block, k)
    return bind(s, a, b, buffer((m, n)))


harness.main(globals(), tvm.__version__)

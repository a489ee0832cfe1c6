"""ONNX Runtime's CPU provider, with inputs and output bound ahead of the call."""

from typing import Any

import harness
import numpy as np
import onnx
import onnx.parser
import onnxruntime as ort
from workloads import EPS, THREADS, A, Array, Call, buffer


def graph(body: str, inputs: Any, out: Array, **constants: Any) -> Call:
    """Builds a model of `body`, in ONNX's text syntax, whose result is called `out`."""

    def declare(name: str, array: Array) -> str:
        return f"float{list(array.shape) or ''} {name}"

    model = onnx.parser.parse_model(
        '<ir_version: 11, opset_import: ["" : 23, "com.microsoft" : 1]>'
        f"g ({', '.join(declare(*i) for i in inputs.items())}) => ({declare('out', out)})"
        f"{{ {body} }}"
    )
    for name, value in constants.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))

    options = ort.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    binding.bind_output("out", "cpu", 0, np.float32, out.shape, out.ctypes.data)
    return lambda: session.run_with_iobinding(binding) or out


def saxpy(x: Array, y: Array) -> Call:
    return graph("t = Mul(x, a) out = Add(t, y)", dict(x=x, y=y), y, a=np.float32(A))


saxpy_small = saxpy


def bias_gelu(x: Array, b: Array) -> Call:
    return graph("out = com.microsoft.FastGelu(x, b)", dict(x=x, b=b), buffer(x.shape))


def softmax(x: Array) -> Call:
    return graph("out = Softmax(x)", dict(x=x), buffer(x.shape))


def layer_norm(x: Array, w: Array, b: Array) -> Call:
    body = f"out = LayerNormalization<epsilon = {EPS:f}>(x, w, b)"
    return graph(body, dict(x=x), buffer(x.shape), w=w, b=b)


def sum(x: Array) -> Call:
    return graph("out = ReduceSum<keepdims = 0>(x)", dict(x=x), buffer(()))


def column_sum(x: Array) -> Call:
    return graph("out = ReduceSum<keepdims = 0>(x, axes)", dict(x=x), buffer(x.shape[1]), axes=[0])


def transpose(x: Array) -> Call:
    return graph("out = Transpose(x)", dict(x=x), buffer(x.T.shape))


def jacobi(x: Array) -> Call:
    w = np.array([[[[0, 0.2, 0], [0.2, 0.2, 0.2], [0, 0.2, 0]]]], np.float32)
    out = buffer(x[1:-1, 1:-1].shape)
    call = graph("out = Conv(x, w)", dict(x=x[None, None]), out[None, None], w=w)
    return lambda: call()[0, 0]


def cumsum(x: Array) -> Call:
    return graph("out = CumSum(x, axis)", dict(x=x), buffer(x.shape), axis=1)


def matmul(
    a: Array, b: Array
) -> Call:  # both are inputs: a constant would be packed outside the timing
    return graph("out = MatMul(a, b)", dict(a=a, b=b), buffer(a.shape[:1] + b.shape[1:]))


gemv = matmul


def attention(q: Array, k: Array, v: Array) -> Call:
    return graph("out = Attention<is_causal = 1>(q, k, v)", dict(q=q, k=k, v=v), buffer(q.shape))


def conv2d(
    x: Array, w: Array
) -> Call:  # constant filters, as in a model: they are repacked once, untimed
    out = buffer((x.shape[0], w.shape[0], *x.shape[2:]))
    return graph("out = Conv<pads = [1, 1, 1, 1]>(x, w)", dict(x=x), out, w=w)


harness.main(globals(), ort.__version__)

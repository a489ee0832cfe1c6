"""Arrays in CUDA's memory, on the driver alone, which speak DLPack as three kinds of library do."""

import ctypes
import struct
from contextlib import nullcontext
from ctypes import CFUNCTYPE, POINTER, PYFUNCTYPE, byref, c_int32, c_int64, c_uint64, c_void_p
from types import SimpleNamespace

driver = ctypes.CDLL("libcuda.so.1")
CUDA, NON_BLOCKING = 2, 1
TYPES = {"float32": (2, "f"), "int64": (0, "q")}


def cuda(name, *arguments):
    wide = (c_uint64(it) if isinstance(it, int) else it for it in arguments)
    status = getattr(driver, name)(*wide)
    assert status == 0, f"{name} gave {status}"


def made(name, *arguments):
    result = c_uint64()
    cuda(name, byref(result), *arguments)
    return result.value


def python(name, result, *arguments):
    return PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


new_capsule = python("PyCapsule_New", ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)
capsule_pointer = python("PyCapsule_GetPointer", c_void_p, ctypes.py_object, ctypes.c_char_p)
rename_capsule = python("PyCapsule_SetName", ctypes.c_int, ctypes.py_object, ctypes.c_char_p)
# A capsule keeps the address of its name.
FRESH, USED, TABLE = b"dltensor_versioned", b"used_dltensor_versioned", b"dlpack_exchange_api"

cuda("cuInit", 0)
cuda("cuCtxSetCurrent", made("cuDevicePrimaryCtxRetain", 0))
state = SimpleNamespace(stream=0, lent={})


def new_stream():
    return made("cuStreamCreate", NON_BLOCKING)


class Tensor(ctypes.Structure):
    _fields_ = [
        ("data", c_uint64),
        ("device", c_int32 * 2),
        ("rank", c_int32),
        ("dtype", ctypes.c_uint8 * 4),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    ]


Deleter = CFUNCTYPE(None, c_void_p)


class Managed(ctypes.Structure):
    _fields_ = [
        ("version", c_int32 * 2),
        ("context", c_void_p),
        ("deleter", Deleter),
        ("flags", c_uint64),
        ("tensor", Tensor),
    ]


@Deleter
def delete(managed):
    del state.lent[managed]


class Array:
    """One of a library that tells nothing of its stream, as JAX does not. It has one axis."""

    def __init__(self, length, dtype="float32", pointer=None):
        (code, self.letter), self.length = TYPES[dtype], length
        self.size = struct.calcsize(self.letter)
        self.pointer = pointer or made("cuMemAlloc_v2", length * self.size)
        shape, strides = (c_int64 * 1)(length), (c_int64 * 1)(1)
        self.tensor = Tensor(
            self.pointer, (CUDA, 0), 1, (code, 8 * self.size, 1, 0), shape, strides
        )

    @classmethod
    def of(cls, values, dtype="float32"):
        """The values arrive only in the order of the current stream."""
        array = cls(len(values), dtype)
        words = memoryview(struct.pack(f"{len(values)}{array.letter}", *values)).cast("I")
        for at, word in enumerate(words):
            cuda("cuMemsetD32Async", array.pointer + 4 * at, word, 1, state.stream)
        return array

    def read(self):
        """It waits for the current stream and no other."""
        host = ctypes.create_string_buffer(self.length * self.size)
        cuda("cuMemcpyDtoHAsync_v2", host, self.pointer, len(host), state.stream)
        cuda("cuStreamSynchronize", state.stream)
        return list(memoryview(host.raw).cast(self.letter))

    def lend(self):
        managed = Managed((1, 0), None, delete, 0, self.tensor)
        state.lent[ctypes.addressof(managed)] = managed, self
        return ctypes.addressof(managed)

    def __dlpack_device__(self):
        return CUDA, 0

    def __dlpack__(self, *, stream, **_options):
        if stream != state.stream:
            event = made("cuEventCreate", 0)
            cuda("cuEventRecord", event, state.stream)
            cuda("cuStreamWaitEvent", stream, event, 0)
        return new_capsule(self.lend(), FRESH, None)

    def __array_namespace__(self):
        return SimpleNamespace(from_dlpack=adopt)


def adopt(output):
    assert output.__dlpack_device__() == (CUDA, 0)
    capsule = output.__dlpack__(max_version=(1, 0), stream=state.stream)
    tensor = Managed.from_address(capsule_pointer(capsule, FRESH)).tensor
    rename_capsule(capsule, USED)
    return Array(tensor.shape[0], pointer=tensor.data + tensor.byte_offset)


def filling(value):
    """A function of the exchange table, which writes its last argument."""

    def function(*arguments):
        arguments[-1][0] = value(*arguments[:-1])
        return 0

    return function


class Table(ctypes.Structure):
    _fields_ = [
        ("version", c_int32 * 2),
        ("previous", c_void_p),
        ("allocator", c_void_p),
        ("lend", PYFUNCTYPE(ctypes.c_int, ctypes.py_object, POINTER(c_void_p))),
        ("to_python", c_void_p),
        ("view", PYFUNCTYPE(ctypes.c_int, ctypes.py_object, POINTER(Tensor))),
        ("stream", PYFUNCTYPE(ctypes.c_int, c_int32, c_int32, POINTER(c_void_p))),
    ]


table, types = Table((1, 3)), dict(Table._fields_)
table.lend = types["lend"](filling(Array.lend))
table.view = types["view"](filling(lambda array: array.tensor))
table.stream = types["stream"](filling(lambda _kind, _index: state.stream))


class WithTable(Array):
    """One that gives its memory and its current stream through DLPack's table, as PyTorch does."""

    __dlpack_c_exchange_api__ = new_capsule(ctypes.addressof(table), TABLE, None)


class OfCuPy(Array):
    __module__ = "cupy"
    device = nullcontext()


cupy = SimpleNamespace(
    __spec__=None,
    dtype=str,
    empty=lambda shape, dtype: OfCuPy(*shape, dtype),
    zeros=lambda shape, dtype: OfCuPy.of([0] * shape[0], dtype),
    cuda=SimpleNamespace(get_current_stream=lambda: SimpleNamespace(ptr=state.stream)),
)

"""What DLPack leaves to each library: its current stream, and how it makes an array."""

import ctypes
import importlib
import mmap
import sys
from collections.abc import Callable
from functools import cache, partial
from types import NoneType
from typing import Any

# Their arrays can be written unless DLPack's flag says otherwise.
MUTABLE = ("numpy", "torch", "cupy")
# JAX may set no flag, though a write would change a value that it takes to be constant.
IMMUTABLE = ("jax", "jaxlib")
HUGE_PAGE = 2 << 20


def library(kind: type) -> str:
    """The package that a type of array is from, or the known one that it derives from."""
    packages = [base.__module__.partition(".")[0] for base in kind.__mro__]
    return next((it for it in packages if it in MUTABLE + IMMUTABLE), packages[0])


def is_mutable(array: Any, has_flags: bool) -> bool:
    name = library(type(array))
    return name in MUTABLE or (has_flags and name not in IMMUTABLE)


def current_stream(array: Any, index: int) -> int | None:
    """For a library that DLPack's exchange table does not tell it of."""
    name = library(type(array))
    if name == "torch":
        return sys.modules[name].cuda.current_stream(index).cuda_stream
    if name == "cupy":
        with array.device:
            return sys.modules[name].cuda.get_current_stream().ptr
    return None


def allocate(like: Any, shape: tuple[int, ...], dtype: str, is_zeroed: bool) -> Any:
    """A new row-major array, or None if the library has none that a kernel may write."""
    return allocator(like.__class__, dtype, is_zeroed)(shape, like)


@cache
def allocator(kind: type, dtype: str, is_zeroed: bool) -> Callable[[tuple[int, ...], Any], Any]:
    name = "numpy" if kind is NoneType else library(kind)
    if name not in MUTABLE:
        return lambda shape, like: None
    package = importlib.import_module(name)
    if name == "torch":
        return partial(new_tensor, getattr(package, dtype), is_zeroed)
    make, element = package.zeros if is_zeroed else package.empty, package.dtype(dtype)

    def on_device(shape: tuple[int, ...], like: Any) -> Any:
        with like.device:
            return make(shape, element)

    return on_device if name == "cupy" else lambda shape, like: make(shape, element)


def new_tensor(dtype: Any, is_zeroed: bool, shape: tuple[int, ...], like: Any) -> Any:
    tensor = like.new_empty(shape, dtype=dtype)
    if tensor.nbytes >= 2 * HUGE_PAGE and tensor.is_cpu and hasattr(mmap, "MADV_HUGEPAGE"):
        # NumPy asks for these too. The first touches of small pages take longer than most kernels.
        skipped = -tensor.data_ptr() % HUGE_PAGE
        whole = (tensor.nbytes - skipped) // HUGE_PAGE * HUGE_PAGE
        start, length = ctypes.c_void_p(tensor.data_ptr() + skipped), ctypes.c_size_t(whole)
        ctypes.CDLL(None).madvise(start, length, mmap.MADV_HUGEPAGE)
    return tensor.zero_() if is_zeroed else tensor


def adopt(like: Any, output: Any) -> Any:
    """Makes `output` an array of the library of `like`, if that can take one."""
    if hasattr(like, "__array_namespace__"):
        package = like.__array_namespace__()
    else:
        package = sys.modules.get(library(type(like)))
    return package.from_dlpack(output) if hasattr(package, "from_dlpack") else output

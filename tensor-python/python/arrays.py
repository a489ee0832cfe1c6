"""What DLPack leaves to each library: its current stream, and how it makes an array."""

import sys
from collections.abc import Callable
from typing import Any

Allocator = Callable[[Any, tuple[int, ...], str, bool], Any]

# Their arrays can be written unless DLPack's flag says otherwise.
MUTABLE = ("numpy", "torch", "cupy")
# JAX may set no flag, though a write would change a value that it takes to be constant.
IMMUTABLE = ("jax", "jaxlib")

allocators: dict[type, Allocator] = {}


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
    kind = type(like)
    if kind not in allocators:
        allocators[kind] = allocator("numpy" if like is None else library(kind))
    return allocators[kind](like, shape, dtype, is_zeroed)


def allocator(name: str) -> Allocator:
    if name not in MUTABLE:
        return lambda *_: None
    package = __import__(name)
    empty, zeros = package.empty, package.zeros

    def for_numpy(like: Any, shape: tuple[int, ...], dtype: str, is_zeroed: bool) -> Any:
        return (zeros if is_zeroed else empty)(shape, dtype)

    def for_torch(like: Any, shape: tuple[int, ...], dtype: str, is_zeroed: bool) -> Any:
        make = like.new_zeros if is_zeroed else like.new_empty
        return make(shape, dtype=getattr(package, dtype))

    def for_cupy(like: Any, shape: tuple[int, ...], dtype: str, is_zeroed: bool) -> Any:
        with like.device:
            return for_numpy(like, shape, dtype, is_zeroed)

    return {"numpy": for_numpy, "torch": for_torch, "cupy": for_cupy}[name]


def adopt(like: Any, output: Any) -> Any:
    """Makes `output` an array of the library of `like`, if that can take one."""
    if hasattr(like, "__array_namespace__"):
        package = like.__array_namespace__()
    else:
        package = sys.modules.get(library(type(like)))
    return package.from_dlpack(output) if hasattr(package, "from_dlpack") else output

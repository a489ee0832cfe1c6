"""A kernel's parameters, and an operator's schema."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple


class Parameter(NamedTuple):
    name: str
    # One of value, cotangents, input, output and allocated: an output that may be left out.
    role: str
    # As a schema has it, with no `?`.
    type: str
    may_be_none: bool
    varies: bool
    is_replaced: bool

    def is_view(self) -> bool:
        return self.role == "input" or self.is_written()

    def is_written(self) -> bool:
        return self.role in ("output", "allocated")

    def is_allocated(self) -> bool:
        return self.role == "allocated"

    def is_returned(self) -> bool:
        return self.is_allocated() or (self.is_written() and not self.may_be_none)

    def is_boxed(self) -> bool:
        """Whether it is a value that travels as tensors, so that autograd can see it."""
        return not self.is_view() and self.type.startswith("Tensor")


def positions(
    parameters: Sequence[Parameter], test: Callable[[Parameter], bool]
) -> tuple[int, ...]:
    return tuple(at for at, it in enumerate(parameters) if test(it))


def schema(parameters: Sequence[Parameter], results: int) -> str:
    arguments = []
    for at, it in enumerate(parameters):
        marks = (f"(a{at}!)" if it.is_written() else "") + ("?" if it.may_be_none else "")
        default = "=None" if all(later.may_be_none for later in parameters[at:]) else ""
        arguments.append(f"{it.type}{marks} {it.name}{default}")
    return f"({', '.join(arguments)}) -> ({', '.join(['Tensor'] * results)})"


def packed(results: Sequence[Any]) -> Any:
    """Nothing, one thing, or a tuple, as a function returns them."""
    return tuple(results) if len(results) > 1 else results[0] if results else None


def unpacked(results: Any) -> tuple[Any, ...]:
    return () if results is None else results if isinstance(results, tuple) else (results,)

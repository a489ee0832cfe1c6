"""Gives each kernel a Python function, which has its signature and which Dynamo can trace."""

import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

from .importing import after_import

# Only names go in, and the macro has checked that each is an identifier and has no leading `__`.
TEMPLATE = """
def __make(__native, __isinstance):
    def {name}({signature}):
        if {has_tensor}:
            return __operators["{name}"].call({arguments})
        return __native({arguments})
    return {name}
"""

# Nothing is a tensor until PyTorch is imported.
__tensor: Any = ()
__operators: dict[str, Any] = {}


def use_operators(register: Callable[[], dict[str, Any]]) -> None:
    global __tensor
    # It comes first, so that if `register` fails no tensor gets past autograd.
    __tensor = sys.modules["torch"].Tensor
    __operators.update(register())


def define_all(
    module: ModuleType, kernels: list[tuple[str, str, Any, Any]], register: Callable[..., Any]
) -> None:
    """`register` takes each kernel's native function and its backward, and gives its operators."""
    for doc, signature, native, _ in kernels:
        function = define(native, signature)
        function.__doc__, function.__module__ = doc or None, module.__name__
        function.__qualname__ = native.name
        setattr(module, native.name, function)
    vars(module)["__all__"] = [native.name for _, _, native, _ in kernels]
    natives = [(native, backward) for _, _, native, backward in kernels]
    after_import("torch", partial(use_operators, partial(register, natives)))


def define(native: Any, signature: str) -> Any:
    parameters = native.parameters()
    tests = [f"__isinstance({it[0]}, __tensor)" for it in parameters if it[2].startswith("Tensor")]
    source = TEMPLATE.format(
        name=native.name,
        signature=signature,
        has_tensor=" or ".join(tests) or "False",
        arguments=", ".join(it[0] for it in parameters),
    )
    made: dict[str, Any] = {}
    exec(compile(source, f"<kernel {native.name}>", "exec"), globals(), made)
    return made["__make"](native, isinstance)

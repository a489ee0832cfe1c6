"""What a kernel's function does when it is given a tensor, and the operators that this takes."""

import ctypes
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor
from torch.autograd.graph import increment_version
from torch.library import Library

from .gradients import Autograd, Recorded, refuse_tangents
from .operators import Operator
from .parameters import Parameter, packed, positions, unpacked

# An operator lasts as long as its library does.
libraries: list[Library] = []
# The dispatcher takes these as they are.
EXACT_TYPES = {"float": float, "SymInt": int, "bool": bool}


def register(namespace: str, natives: list[Any]) -> dict[str, "Kernel"]:
    # The other operators have a namespace of their own, so that no kernel's name can clash.
    public, private = Library(namespace, "FRAGMENT"), Library(f"_{namespace}", "FRAGMENT")
    libraries.extend((public, private))
    # It only spares warnings, so a PyTorch that lacks these calls can do without.
    with suppress(AttributeError, TypeError):
        hide_from_dynamo(Operator.run, Autograd.dispatch, Recorded.backward)
    return {it.name: Kernel(public, private, it, backward) for it, backward in natives}


def hide_from_dynamo(*functions: Any) -> None:
    """It would trace an operator's insides where it has given up on the caller.

    `torch.compiler.disable` takes a second to import, and a microsecond at each call.
    """
    frames = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    for it in functions:
        frames.set_code_exec_strategy(it.__code__, frames._FrameExecStrategy(skip, skip))


def define(
    library: Library, name: str, native: Any, backward: Operator | None, takes_outputs: bool = False
) -> Operator:
    operator = Operator(library, name, native, takes_outputs)
    library.impl(name, Autograd(operator, backward).dispatch, "Autograd", with_keyset=True)
    return operator


def find_openmp() -> tuple[int, int] | None:
    """Two functions of the OpenMP that PyTorch is linked with, of any that are loaded."""
    if not torch.backends.openmp.is_available():
        return None
    try:
        library = ctypes.CDLL(torch._C.__file__)
        found = library.GOMP_parallel, library.omp_get_thread_num
    except (OSError, AttributeError):
        return None
    parallel, thread_num = (ctypes.cast(it, ctypes.c_void_p).value or 0 for it in found)
    return parallel, thread_num


def boxed(value: Any) -> Tensor:
    if isinstance(value, Tensor):
        return value.reshape(())
    if hasattr(value, "__array__"):
        return torch.as_tensor(value, device="cpu").double().reshape(())
    return torch.scalar_tensor(value, dtype=torch.float64, device="cpu")


def is_bools(value: Any) -> bool:
    return all(isinstance(it, bool) for it in (value if isinstance(value, list) else [value]))


class Kernel:
    """torch.compile traces `call`, so that keeps to plain Python."""

    def __init__(self, public: Library, private: Library, native: Any, of_backward: Any) -> None:
        name, self.native = native.name, native
        backward = of_backward and define(private, f"{name}_backward", of_backward, None)
        main = define(public, name, native, backward)
        self.op = self.op_with_outputs = main.op
        if main.allocated:
            self.op_with_outputs = define(private, f"{name}_out", native, backward, True).op
        self.parameters, self.taken, self.boxed = main.all, main.taken, main.boxed
        self.views, self.allocated, self.returned = main.views, main.allocated, main.returned
        self.unboxed = positions(main.all, lambda it: not (it.is_view() or it.is_boxed()))
        self.exact_types = [EXACT_TYPES.get(it.type) for it in main.all]
        self.may_be_none = positions(main.all, lambda it: it.may_be_none)
        self.returns_tuple = main.returns_tuple and main.numbers > 0
        self.returns_the_same = main.returned == main.allocated and not self.returns_tuple

    def call(self, *given: Any) -> Any:
        has_outputs = False
        for at in self.views:
            if isinstance(given[at], Tensor):
                has_outputs = has_outputs or at in self.allocated
            elif given[at] is not None or at not in self.may_be_none:
                return self.call_with_other_arrays(given, at)
        arguments = list(given)
        for at in self.unboxed:
            if type(given[at]) is not self.exact_types[at]:
                arguments[at] = self.constant(at, given[at])
                if "bool" in self.parameters[at].type and not is_bools(arguments[at]):
                    # The dispatcher would take anything's truth.
                    self.native.check_values(given)
        try:
            for at in self.boxed:
                arguments[at] = boxed(given[at])
            if has_outputs:
                results = self.op_with_outputs(*arguments)
            else:
                results = self.op(*[arguments[at] for at in self.taken])
        except (RuntimeError, TypeError):
            # The dispatcher refuses a value of the wrong type in its own terms.
            self.native.check_values(given)
            raise
        if self.returns_the_same and not has_outputs:
            return results
        results = unpacked(results)
        made = dict(zip(self.allocated, results))
        outputs = [made[at] if given[at] is None else given[at] for at in self.returned]
        numbers = results[len(self.allocated) :]
        return packed([*outputs, numbers] if self.returns_tuple else [*outputs, *numbers])

    def constant(self, at: int, value: Any) -> Any:
        """A tensor's or NumPy's numbers, as Python's own."""
        if isinstance(value, (tuple, list)):
            return [self.constant(at, it) for it in value]
        if not hasattr(value, "tolist"):
            return value
        if isinstance(value, Tensor) and value.requires_grad and torch.is_grad_enabled():
            subject = f"{self.native.name}(): `{self.parameters[at].name}`"
            raise TypeError(f"{subject} needs a gradient: name it in `grad(..)`, or detach it")
        return value.item() if getattr(value, "ndim", 1) == 0 else value.tolist()

    def call_with_other_arrays(self, given: Sequence[Any], other: int) -> Any:
        """The dispatcher takes only tensors, so this is a call as from NumPy, with no autograd."""
        refuse_tangents(self.native.name, given)
        found = f"`{self.parameters[other].name}` is {type(given[other]).__name__}"
        pairs = zip(self.parameters, given, strict=True)
        return self.native(*(self.lent(it, argument, found) for it, argument in pairs))

    def lent(self, parameter: Parameter, argument: Any, found: str) -> Any:
        if not isinstance(argument, Tensor):
            return argument
        subject = f"{self.native.name}(): `{parameter.name}`"
        if argument.requires_grad and torch.is_grad_enabled():
            raise TypeError(
                f"{subject} needs a gradient, so each array must be a tensor, but {found}"
            )
        if not parameter.is_written():
            return argument.detach().resolve_neg()
        if argument.is_neg():
            raise ValueError(f"{subject} must be writable, but is a negated view")
        increment_version(argument)
        return argument

"""A kernel, or its backward, as an operator of PyTorch's dispatcher."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.graph import increment_version

from .parameters import Parameter, packed, positions, schema, unpacked

# Before DLPack's exchange table, PyTorch would share no tensor that needs a gradient.
MUST_DETACH = not hasattr(Tensor, "__dlpack_c_exchange_api__")


class Operator:
    """Returns a tensor for each output that may be left out, and for each number of the result.

    With `takes_outputs` those outputs are arguments too. For one that is given it returns an empty
    tensor, since an operator that torch.compile can follow returns none of its arguments.
    """

    def __init__(
        self, library: torch.library.Library, name: str, native: Any, takes_outputs: bool = False
    ) -> None:
        self.native = native
        self.all = [Parameter(*it) for it in native.parameters()]
        self.taken = positions(self.all, lambda it: takes_outputs or not it.is_allocated())
        self.left_out = [at for at in range(len(self.all)) if at not in self.taken]
        self.parameters = [self.all[at] for at in self.taken]
        self.written = positions(self.parameters, Parameter.is_written)
        self.views = positions(self.all, Parameter.is_view)
        self.allocated = positions(self.all, Parameter.is_allocated)
        self.returned = positions(self.all, Parameter.is_returned)
        self.boxed = positions(self.all, Parameter.is_boxed)
        self.numbers, self.returns_tuple = native.result()
        has_input = any(it.role == "input" and not it.may_be_none for it in self.all)
        self.is_plain = has_input and not (self.written or self.boxed or self.numbers)

        tags = (torch.Tag.pt2_compliant_tag, torch.Tag.flexible_layout)
        results = len(self.allocated) + self.numbers
        library.define(name + schema(self.parameters, results), tags=tags)
        self.op = getattr(getattr(torch.ops, library.ns), name).default
        library.impl(name, self.run, "CompositeExplicitAutograd")
        if self.written:
            library.impl(name, self.with_negated_views, "Negative")
        torch.library.register_fake(self.op, self.fake, lib=library)

    def spread(self, arguments: Sequence[Any]) -> list[Any]:
        """One for each of the kernel's parameters. The dispatcher drops Nones at the end."""
        given = list(arguments)
        for at in self.left_out:
            given.insert(at, None)
        return given + [None] * (len(self.all) - len(given))

    def given_outputs(self, arguments: Sequence[Any]) -> list[int]:
        return [at for at in self.written if at < len(arguments) and arguments[at] is not None]

    def like(self, given: Sequence[Any]) -> Tensor:
        """A tensor on the device where the kernel runs."""
        views = [given[at] for at in self.views if given[at] is not None]
        return views[0] if views else torch.empty(0, device="cpu")

    def subject(self, parameter: Parameter) -> str:
        return f"{self.native.name}(): `{parameter.name}`"

    def check_memory(self, arguments: Sequence[Any]) -> None:
        given = self.spread(arguments)
        given = [it.detach() if isinstance(it, Tensor) else it for it in given]
        self.native.check_memory(tuple(given))

    def with_negated_views(self, *arguments: Any) -> Any:
        """PyTorch's own way with these fails for an operator that writes an argument."""
        for at in self.given_outputs(arguments):
            if arguments[at].is_neg():
                subject = self.subject(self.parameters[at])
                raise ValueError(f"{subject} must be writable, but is a negated view")
        return self.op(*(it.resolve_neg() if isinstance(it, Tensor) else it for it in arguments))

    def run(self, *arguments: Any) -> Any:
        given = self.spread(arguments)
        if MUST_DETACH:
            given = [it.detach() if isinstance(it, Tensor) else it for it in given]
        if self.is_plain:
            return packed(self.native.call_for_torch(tuple(given), None, torch.get_num_threads()))
        for at in self.boxed:
            value = given[at]
            given[at] = value.item() if isinstance(value, Tensor) else [it.item() for it in value]
        for at in self.given_outputs(arguments):
            increment_version(arguments[at])
        like = self.like(given)
        results = self.native.call_for_torch(tuple(given), like, torch.get_num_threads())
        outputs = dict(zip(self.returned, results))
        made = [outputs[at] if given[at] is None else like.new_empty(0) for at in self.allocated]
        if self.numbers:
            inferred = self.native.infer(tuple(given))[-self.numbers :]
            for number, (_, dtype) in zip(unpacked(results[-1]), inferred, strict=True):
                made.append(torch.tensor(number, dtype=getattr(torch, dtype), device=like.device))
        return packed(made)

    def fake(self, *arguments: Any) -> Any:
        given = self.spread(arguments)
        like = self.like(given)
        for parameter, own in zip(self.all, given, strict=True):
            if not isinstance(own, Tensor) or own.device == like.device:
                continue
            # A scalar is read from any device that has values.
            if parameter.is_view() or own.device.type == "meta":
                first = next((self.all[at].name for at in self.views if given[at] is like), None)
                expected = f"must be on {like.device}" + (f", as `{first}` is" if first else "")
                raise ValueError(f"{self.subject(parameter)} {expected}, but is on {own.device}")
        inferred = self.native.infer(tuple(given))
        new = (like.new_empty(shape, dtype=getattr(torch, dtype)) for shape, dtype in inferred)
        made = [next(new) if given[at] is None else like.new_empty(0) for at in self.allocated]
        return packed([*made, *new])

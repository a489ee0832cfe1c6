"""An operator's autograd. `torch.library.register_autograd` refuses one that writes an argument."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C import DispatchKey as Key
from torch._C import DispatchKeySet
from torch.autograd import forward_ad

from .operators import Operator
from .parameters import packed, unpacked

# The dispatch keys of plain tensors, with no mode, subclass or transform below autograd.
ONLY_AUTOGRAD = {
    DispatchKeySet(device).add(autograd).raw_repr()
    for device, autograd in [(Key.CPU, Key.AutogradCPU), (Key.CUDA, Key.AutogradCUDA)]
}


class Autograd:
    def __init__(self, operator: Operator, backward: Operator | None) -> None:
        self.operator, self.backward = operator, backward
        # The class gives `grad_fn` its name.
        self.function: Any = type(operator.op.name().partition("::")[2], (Recorded,), {})

    def dispatch(self, keys: Any, *arguments: Any) -> Any:
        if forward_ad._current_level >= 0:
            refuse_tangents(self.operator.native.name, arguments)
        if not (torch.is_grad_enabled() and needs_gradient(arguments)):
            return self.below(keys, arguments)
        written = self.operator.given_outputs(arguments)
        if written and keys.raw_repr() in ONLY_AUTOGRAD:
            # The kernel itself will see only copies of those.
            self.operator.check_memory(arguments)
        # Autograd sees no tensor inside a list, so those are passed again.
        listed = [it for each in arguments if isinstance(each, list) for it in each]
        results = self.function.apply((self, keys, len(arguments)), *arguments, *listed)
        for at, new in zip(written, results):
            arguments[at].copy_(new)
        return packed(results[len(written) :])

    def below(self, keys: Any, arguments: Sequence[Any]) -> Any:
        # A second dispatch would take as long as all the rest of a small call.
        if keys.raw_repr() in ONLY_AUTOGRAD:
            return self.operator.run(*arguments)
        with torch._C._AutoDispatchBelowAutograd():
            return self.operator.op.redispatch(keys & torch._C._after_autograd_keyset, *arguments)

    def backward_for(self, needed: Sequence[bool]) -> Operator:
        """A gradient that is left out in silence would be a wrong one."""
        name = self.operator.native.name
        if self.backward is None:
            advice = (
                "there are no second ones" if "." in name else "give its `#[kernel]` `grad(..)`"
            )
            raise RuntimeError(f"{name}() has no derivative: {advice}")
        for it, is_needed in zip(self.operator.parameters, needed):
            if is_needed and not (it.varies or it.is_replaced):
                advice = "name it in `grad(..)`, or detach it"
                if it.is_written():
                    advice = "the kernel may keep what it held, so pass a tensor that needs none"
                raise RuntimeError(
                    f"{name}(): `{it.name}` needs a gradient, and has none: {advice}"
                )
        return self.backward

    def gradients(
        self,
        arguments: Sequence[Any],
        written: list[int],
        cotangents: Sequence[Any],
        needed: Sequence[bool],
    ) -> list[Any]:
        """`cotangents` has one for each output that was given, and then for each result."""
        operator, backward = self.operator, self.backward_for(needed)
        names, results = [it.name for it in operator.parameters], cotangents[len(written) :]
        named = dict(zip(names, arguments))
        named.update(zip((operator.all[at].name for at in operator.allocated), results))
        named.update(zip((names[at] for at in written), cotangents))
        of_result = list(results[len(operator.allocated) :])
        passed = [
            of_result if it.role == "cotangents" else named.get(it.name)
            for it in backward.parameters
        ]
        found = iter(unpacked(backward.op(*passed)))
        gradients = [next(found) if it.varies else None for it in operator.parameters]
        return (gradients + [None] * len(needed))[: len(needed)]


def needs_gradient(arguments: Sequence[Any]) -> bool:
    for it in arguments:
        if needs_gradient(it) if type(it) is list else getattr(it, "requires_grad", False):
            return True
    return False


def refuse_tangents(name: str, arguments: Sequence[Any]) -> None:
    tensors = (it for it in arguments if isinstance(it, Tensor))
    if any(forward_ad.unpack_dual(it).tangent is not None for it in tensors):
        raise NotImplementedError(f"{name}() has no forward-mode derivative in PyTorch")


class Recorded(torch.autograd.Function):
    """Writes copies of the outputs that were given, and returns those before the other results."""

    @staticmethod
    def forward(ctx: Any, call: tuple[Autograd, Any, int], *given: Any) -> tuple[Any, ...]:
        ctx.autograd, keys, count = call
        arguments = list(given[:count])
        ctx.written = ctx.autograd.operator.given_outputs(arguments)
        inputs = [None if at in ctx.written else it for at, it in enumerate(arguments)]
        ctx.save_for_backward(*[it if isinstance(it, Tensor) else None for it in inputs])
        ctx.values = [None if isinstance(it, Tensor) else it for it in inputs]
        for at in ctx.written:
            arguments[at] = arguments[at].clone()
        results = unpacked(ctx.autograd.below(keys, arguments))
        return (*[arguments[at] for at in ctx.written], *results)

    @staticmethod
    def backward(ctx: Any, *cotangents: Any) -> tuple[Any, ...]:
        kept = zip(ctx.saved_tensors, ctx.values, strict=True)
        arguments = [value if tensor is None else tensor for tensor, value in kept]
        needed = ctx.needs_input_grad[1:]
        return (None, *ctx.autograd.gradients(arguments, ctx.written, cotangents, needed))

"""The GRU's recurrence over a whole ensemble, with its gradient written out.

Three choices make it faster than autograd or a loop over `torch.nn.GRU`:

- Tensors are (members, features, batch), so each gate is one contiguous block.
- A step has one large product, with the stack [state; input; 1]. Only this runs in the `products`
  type, which may be bfloat16: states, gates and sums keep full precision.
- tanh(x) is 2 sigmoid(2x) - 1, since PyTorch's CPU tanh can be ten times slower than its sigmoid.
"""

from typing import Any

import torch
from torch import Tensor

_sigmoid_slope = torch.ops.aten.sigmoid_backward.grad_input
_tanh_slope = torch.ops.aten.tanh_backward.default


class _Forward:
    """One pass through time, which keeps what its gradient will need."""

    def __init__(self, inputs: Tensor, weight: Tensor, products: torch.dtype) -> None:
        steps, members, _, batch = inputs.shape
        self.units = units = weight.shape[1] // 3
        self.gated = weight.to(products, copy=True)
        self.gated[:, 2 * units :, units:] = 0  # The reset gate acts on the recalled state alone.
        self.direct = weight[:, 2 * units :, units:].contiguous()
        self.drivers = torch.cat([inputs, inputs.new_ones(steps, members, 1, batch)], 2)
        self.stack = self.gated.new_empty(steps, members, weight.shape[2], batch)
        self.stack[:, :, units:] = self.drivers
        self.states = [inputs.new_zeros(members, units, batch)]
        self.minus_one = inputs.new_full((), -1.0)
        self.kept: list[tuple[Tensor, ...]] = []
        for operand, driver in zip(self.stack, self.drivers, strict=True):
            self.step(operand, driver)

    def step(self, operand: Tensor, driver: Tensor) -> None:
        """Append the next state."""
        state = operand[:, : self.units] = self.states[-1]
        gates = torch.bmm(self.gated, operand).to(state.dtype)
        switches = gates[:, : 2 * self.units].sigmoid_()
        reset, update, recalled = gates.chunk(3, 1)
        doubled = (reset * recalled).baddbmm_(self.direct, driver, beta=2, alpha=2)
        candidate = torch.add(self.minus_one, doubled.sigmoid_(), alpha=2, out=doubled)
        self.states.append(torch.lerp(candidate, state, update))
        self.kept.append((operand, driver, state, switches, reset, update, recalled, candidate))


class _Backward:
    """The way back through a pass, gathering the gradients of the weights and the inputs."""

    def __init__(self, tape: _Forward, inputs_too: bool) -> None:
        self.tape, self.inputs_too, units = tape, inputs_too, tape.units
        self.transposed = tape.gated[:, :, : -1 if inputs_too else units].mT.contiguous()
        self.weight = torch.zeros_like(tape.gated, dtype=tape.direct.dtype)
        self.direct = torch.zeros_like(tape.direct.mT, memory_format=torch.contiguous_format)
        self.inputs: list[Tensor] = []
        self.slopes = torch.cat([tape.states[0]] * 3, 1)
        self.parts = (self.slopes[:, : 2 * units], *self.slopes.chunk(3, 1))

    def step(self, gradient: Tensor) -> Tensor:
        """Take the gradient of a state back to the state before it."""
        operand, driver, before, switches, reset, update, recalled, candidate = self.tape.kept.pop()
        to_switches, to_reset, to_update, to_recalled = self.parts
        carried = gradient * update
        drive = _tanh_slope(gradient - carried, candidate)
        torch.mul(drive, recalled, out=to_reset)
        torch.sub(before, candidate, out=to_update).mul_(gradient)
        torch.mul(drive, reset, out=to_recalled)
        _sigmoid_slope(to_switches, switches, grad_input=to_switches)
        self.direct.baddbmm_(driver, drive.mT)
        return carried.add_(self.through_product(operand, drive))

    def through_product(self, operand: Tensor, drive: Tensor) -> Tensor:
        """Share the gates' gradient among the weights, the input and the state, which it gives."""
        slopes, units = self.slopes.to(operand.dtype), self.tape.units
        self.weight += torch.bmm(slopes, operand.mT)
        gradient = torch.bmm(self.transposed, slopes).to(drive.dtype)
        if self.inputs_too:
            self.inputs.append(gradient[:, units:].baddbmm(self.tape.direct[:, :, :-1].mT, drive))
        return gradient[:, :units]


class GRUSteps(torch.autograd.Function):
    """Maps (time, members, features, batch) to (members, units, [time,] batch).

    The weights' rows are the reset gate, the update gate and the candidate.
    """

    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, weight: Tensor, sequences: bool, products: torch.dtype
    ) -> Tensor:
        """Every state or the last. Popping it leaves the tape no reference to its own output."""
        tape = _Forward(inputs, weight, products)
        ctx.tape, ctx.sequences = tape, sequences
        return torch.stack(tape.states[1:], 2) if sequences else tape.states.pop()

    @staticmethod
    def backward(ctx: Any, *output_gradients: Tensor) -> tuple[Tensor | None, ...]:
        """The gradients of the inputs, if they need one, and of the weights."""
        back, units = _Backward(ctx.tape, ctx.needs_input_grad[0]), ctx.tape.units
        from_above = output_gradients[0].contiguous()
        gradient = ctx.tape.states[0] if ctx.sequences else from_above
        for step in reversed(range(len(ctx.tape.kept))):
            gradient = back.step(gradient + from_above[:, :, step] if ctx.sequences else gradient)
        back.weight[:, 2 * units :, units:] = back.direct.mT
        return torch.stack(back.inputs[::-1]) if back.inputs else None, back.weight, None, None

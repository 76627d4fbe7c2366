"""The LSTM and GRU recurrences over a whole ensemble, with their gradients written out.

Three choices make them faster than autograd or a loop over `torch.nn.LSTM`:

- Tensors are (members, features, batch), so each gate is one contiguous block.
- A step multiplies once, by the stack [state; input; 1]. Only the products with this stack run in
  the `products` type, which may be bfloat16: states, gates and sums keep full precision.
- tanh(x) is 2 sigmoid(2x) - 1, since PyTorch's CPU tanh can be ten times slower than its sigmoid.
  Callers pass the candidate's weights already doubled.
"""

from typing import Any

import torch
from torch import Tensor

_sigmoid_slope = torch.ops.aten.sigmoid_backward.grad_input
_tanh_slope = torch.ops.aten.tanh_backward.default


def _operands(inputs: Tensor, weight: Tensor, units: int) -> Tensor:
    """The stack [state; input; 1] of every step, with the states still to be written."""
    steps, members, _, batch = inputs.shape
    stack = weight.new_empty(steps, members, weight.shape[2], batch)
    stack[0, :, :units] = 0
    stack[:, :, units:-1] = inputs
    stack[:, :, -1] = 1
    return stack


class _Tape:
    """The products of one pass through time, and of its way back."""

    def __init__(self, inputs: Tensor, weight: Tensor, units: int, sequences: bool) -> None:
        self.weight, self.units, self.sequences = weight, units, sequences
        self.stack = _operands(inputs, weight, units)
        self.operands = self.stack.unbind()
        self.state_slots = self.stack[:, :, :units].unbind()
        self.dtype = inputs.dtype
        self.zero = inputs.new_zeros(inputs.shape[1], units, inputs.shape[3])
        self.minus_one = inputs.new_full((), -1.0)
        self.states: list[Tensor] = []
        self.kept: list[tuple[Tensor, ...]] = []

    def gates(self, step: int) -> Tensor:
        """The gates of a step before their activation."""
        return torch.bmm(self.weight, self.operands[step]).to(self.dtype)

    def centre(self, sigmoid: Tensor) -> Tensor:
        """Turn sigmoid(2x) into tanh(x)."""
        return torch.add(self.minus_one, sigmoid, alpha=2)

    def advance(self, state: Tensor, *kept: Tensor) -> None:
        """Record a step's new state, and what its gradient will need."""
        self.states.append(state)
        self.kept.append(kept)
        if len(self.states) < len(self.operands):
            self.state_slots[len(self.states)].copy_(state)

    def output(self) -> Tensor:
        """Every state, or a copy of the last, so that the tape holds no output of its own node."""
        return torch.stack(self.states) if self.sequences else self.states[-1].clone()

    def rewind(self, gradient: Tensor, inputs_too: bool) -> Tensor:
        """Prepare the way back, and give the gradient of the last state."""
        rows = self.weight.shape[2] - 1 if inputs_too else self.units
        self.transposed = self.weight[:, :, :rows].mT.contiguous()
        self.from_above = gradient.contiguous().unbind() if self.sequences else ()
        self.weight_gradient = torch.zeros_like(self.weight, dtype=self.dtype)
        self.input_gradients: list[Tensor] = []
        return self.from_above[-1] if self.sequences else gradient.contiguous()

    def retreat(self, step: int, gate_gradient: Tensor) -> Tensor:
        """Take a step's gate gradients back to the state before it."""
        lowered = gate_gradient.to(self.weight.dtype)
        if self.weight.dtype == self.dtype:
            self.weight_gradient.baddbmm_(lowered, self.operands[step].mT)
        else:
            self.weight_gradient += torch.bmm(lowered, self.operands[step].mT)
        gradient = torch.bmm(self.transposed, lowered).to(self.dtype)
        if gradient.shape[1] > self.units:
            self.input_gradients.append(gradient[:, self.units :])
            gradient = gradient[:, : self.units]
        return gradient.add_(self.from_above[step - 1]) if self.sequences and step else gradient

    def gradients(self) -> tuple[Tensor | None, Tensor]:
        """The gradients of the inputs, if they were asked for, and of the weights."""
        inputs = torch.stack(self.input_gradients[::-1]) if self.input_gradients else None
        return inputs, self.weight_gradient


class LSTMSteps(torch.autograd.Function):
    """Inputs are (time, members, features, batch). Gate rows: input, forget, candidate, output."""

    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, weight: Tensor, sequences: bool, products: torch.dtype
    ) -> Tensor:
        """Run through time."""
        tape = ctx.tape = _Tape(inputs, weight.to(products), weight.shape[1] // 4, sequences)
        cell = tape.zero
        for step in range(len(inputs)):
            gates = tape.gates(step).sigmoid_()
            admit, forget, candidate, emit = gates.chunk(4, 1)
            candidate, before = tape.centre(candidate), cell
            cell = (forget * cell).addcmul_(admit, candidate)
            squashed = tape.centre((cell + cell).sigmoid_())
            tape.advance(emit * squashed, gates, admit, forget, emit, candidate, before, squashed)
        return tape.output()

    @staticmethod
    def backward(ctx: Any, *output_gradients: Tensor) -> tuple[Tensor | None, ...]:
        """Run back through time."""
        tape: _Tape = ctx.tape
        state = tape.rewind(output_gradients[0], ctx.needs_input_grad[0])
        cell, slopes = torch.zeros_like(state), torch.empty_like(tape.kept[0][0])
        to_admit, to_forget, to_candidate, to_emit = slopes.chunk(4, 1)
        for step in reversed(range(len(tape.kept))):
            gates, admit, forget, emit, candidate, before, squashed = tape.kept.pop()
            cell.addcmul_(_tanh_slope(state, squashed), emit)
            torch.mul(cell, candidate, out=to_admit)
            torch.mul(cell, before, out=to_forget)
            torch.addcmul(tape.zero, cell, admit, value=2, out=to_candidate)
            torch.mul(state, squashed, out=to_emit)
            cell.mul_(forget)
            state = tape.retreat(step, _sigmoid_slope(slopes, gates, grad_input=slopes))
        return *tape.gradients(), None, None


def _split_candidate(weight: Tensor, units: int) -> tuple[Tensor, Tensor]:
    """Take out the candidate's input weights and bias, on which the reset gate does not act."""
    gated = weight.clone()
    gated[:, 2 * units :, units:] = 0
    return gated, weight[:, 2 * units :, units:].contiguous()


class GRUSteps(torch.autograd.Function):
    """Inputs are (time, members, features, batch). Gate rows: reset, update, candidate."""

    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, weight: Tensor, sequences: bool, products: torch.dtype
    ) -> Tensor:
        """Run through time."""
        units = weight.shape[1] // 3
        gated, ctx.direct = _split_candidate(weight, units)
        tape = ctx.tape = _Tape(inputs, gated.to(products), units, sequences)
        state, ctx.drivers = tape.zero, tape.stack[:, :, units:].to(inputs.dtype).contiguous()
        for step, driver in enumerate(ctx.drivers):
            gates = tape.gates(step)
            switches = gates[:, : 2 * units].sigmoid_()
            reset, update, recalled = gates.chunk(3, 1)
            drive = torch.bmm(ctx.direct, driver).addcmul_(reset, recalled)
            candidate = tape.centre(drive.sigmoid_())
            state = torch.lerp(candidate, state, update)
            tape.advance(state, switches, reset, update, recalled, candidate)
        return tape.output()

    @staticmethod
    def backward(ctx: Any, *output_gradients: Tensor) -> tuple[Tensor | None, ...]:
        """Run back through time."""
        tape: _Tape = ctx.tape
        state = tape.rewind(output_gradients[0], ctx.needs_input_grad[0])
        slopes, direct = state.repeat(1, 3, 1), torch.zeros_like(ctx.direct)
        to_reset, to_update, to_recalled = slopes.chunk(3, 1)
        to_switches, before = slopes[:, : 2 * tape.units], [tape.zero, *tape.states]
        for step in reversed(range(len(tape.kept))):
            switches, reset, update, recalled, candidate = tape.kept.pop()
            carried = state * update
            drive = _tanh_slope(state - carried, candidate).mul_(0.5)
            torch.mul(drive, recalled, out=to_reset)
            torch.sub(before[step], candidate, out=to_update).mul_(state)
            torch.mul(drive, reset, out=to_recalled)
            _sigmoid_slope(to_switches, switches, grad_input=to_switches)
            state = carried.add_(tape.retreat(step, slopes))
            direct.baddbmm_(drive, ctx.drivers[step].mT)
            if tape.input_gradients:
                tape.input_gradients[-1] += torch.bmm(ctx.direct[:, :, :-1].mT, drive)
        tape.weight_gradient[:, 2 * tape.units :, tape.units :] = direct
        return *tape.gradients(), None, None

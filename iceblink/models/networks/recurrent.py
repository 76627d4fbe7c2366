"""LSTM and GRU layers that hold a whole ensemble. They compute what PyTorch's own do."""

from collections.abc import Callable
from itertools import chain

import torch
from torch import Tensor, nn

from iceblink.models.networks.gru_steps import GRUSteps
from iceblink.models.networks.layers import Layer, fill_uniform


class Recurrent(Layer):
    """Maps (members, batch, time, inputs) to the last state or, with `sequences`, to every state.

    A bidirectional layer gives twice `units` features.
    """

    gates: int

    def __init__(
        self,
        members: int,
        inputs: int,
        units: int,
        *,
        sequences: bool = False,
        bidirectional: bool = False,
    ) -> None:
        super().__init__()
        self.units, self.sequences, self.bidirectional = units, sequences, bidirectional
        self.training_products = torch.float32
        shape = (members, 2 if bidirectional else 1, self.gates * units, units + inputs + 1)
        self.weight = nn.Parameter(torch.zeros(shape))  # Columns: state, input, bias.

    def reset(self, generator: torch.Generator) -> None:
        """Glorot's bounds, taken apart for the state and the input so that a lone input counts."""
        rows, columns = self.weight.shape[2:]
        inputs = columns - self.units - 1
        fill_uniform(self.weight[..., : self.units], self.units**-0.5, generator)
        fill_uniform(self.weight[..., self.units :], (6 / (inputs + rows)) ** 0.5, generator)
        self.weight.detach()[..., -1] = 0

    def forward(self, values: Tensor) -> Tensor:
        """Run every member, in each direction, through the sequence."""
        lowered = self.training and self.training_products != torch.float32
        return self.run(values, self.training_products if lowered else values.dtype)

    def run(self, values: Tensor, products: torch.dtype) -> Tensor:
        """The layer's output, with its matrix products in the given type."""
        raise NotImplementedError


class LSTM(Recurrent):
    """Long short-term memory (Hochreiter and Schmidhuber 1997), with a forget gate.

    PyTorch has a fused LSTM kernel that beats batched products even when called per member.
    """

    gates = 4

    def reset(self, generator: torch.Generator) -> None:
        """Start with the forget gate open, so that early gradients reach old steps."""
        super().reset(generator)
        self.weight.detach()[:, :, self.units : 2 * self.units, -1] = 1

    def run(self, values: Tensor, products: torch.dtype) -> Tensor:
        """Call the kernel that `torch.nn.LSTM` calls."""
        inputs = values.transpose(1, 2).to(products).contiguous()
        zero = inputs.new_zeros(self.weight.shape[1], values.shape[1], self.units)
        outputs = []
        for own, weights in zip(inputs.unbind(), self.kernel_weights(products), strict=True):
            every, last, _ = torch.lstm(
                own, (zero, zero), weights, True, 1, 0.0, self.training, self.bidirectional, False
            )
            outputs.append(every if self.sequences else last)
        states = torch.stack(outputs).to(values.dtype).transpose(1, 2)
        return states if self.sequences else states.flatten(2)

    def kernel_weights(self, products: torch.dtype) -> list[list[Tensor]]:
        """For each member and direction: input weights, state weights and two biases."""
        widths = [self.units, self.weight.shape[3] - self.units - 1, 1]
        parts = torch.split(self.weight.to(products).flatten(0, 1), widths, 2)
        state, inputs, bias = (part.contiguous() for part in parts)
        bias = bias.squeeze(2)
        by_direction = zip(inputs, state, bias, torch.zeros_like(bias), strict=True)
        flat, each = list(chain.from_iterable(by_direction)), 4 * self.weight.shape[1]
        return [flat[start : start + each] for start in range(0, len(flat), each)]


class GRU(Recurrent):
    """Gated recurrent unit (Cho et al. 2014), reset after the product as in MATLAB and PyTorch.

    PyTorch has no fused GRU on the CPU, so all members and directions step together in `GRUSteps`.
    """

    gates = 3

    def run(self, values: Tensor, products: torch.dtype) -> Tensor:
        """Step through time."""
        inputs = values.permute(2, 0, 3, 1)
        if self.bidirectional:
            inputs = torch.stack([inputs, inputs.flip(0)], 2).flatten(1, 2)
        steps: Callable[..., Tensor] = GRUSteps.apply
        states = steps(inputs, self.weight.flatten(0, 1), self.sequences, products)
        if not self.sequences:
            return states.view(len(values), -1, values.shape[1]).mT
        if self.bidirectional:
            states = torch.cat([states[0::2], states[1::2].flip(2)], 1)
        return states.permute(0, 3, 2, 1)

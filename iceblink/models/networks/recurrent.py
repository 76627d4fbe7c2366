"""LSTM and GRU layers that hold a whole ensemble. They compute what PyTorch's own do."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from iceblink.models.networks.cells import GRUSteps, LSTMSteps
from iceblink.models.networks.layers import Layer, fill_uniform


class Recurrent(Layer):
    """Maps (members, batch, time, inputs) to the last state or, with `sequences`, to every state.

    A bidirectional layer runs its backward direction as further members of the same batch, and
    gives twice `units` features.
    """

    gates: int
    steps: Callable[[Tensor, Tensor, bool, torch.dtype], Tensor]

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
        inputs = values.permute(2, 0, 3, 1)
        if self.bidirectional:
            inputs = torch.stack([inputs, inputs.flip(0)], 2).flatten(1, 2)
        lowered = self.training and self.training_products != torch.float32
        products = self.training_products if lowered else values.dtype
        states = self.steps(inputs, self.doubled_candidate(), self.sequences, products)
        if not self.sequences:
            return states.view(len(values), -1, values.shape[1]).mT
        if self.bidirectional:
            states = torch.cat([states[:, 0::2], states[:, 1::2].flip(0)], 2)
        return states.permute(1, 3, 0, 2)

    def doubled_candidate(self) -> Tensor:
        """The weights with the third gate's doubled, as the recurrences expect."""
        factor = self.weight.new_ones(self.weight.shape[2], 1)
        factor[2 * self.units : 3 * self.units] = 2
        return self.weight.flatten(0, 1) * factor


class LSTM(Recurrent):
    """Long short-term memory (Hochreiter and Schmidhuber 1997), with a forget gate."""

    gates = 4
    steps = LSTMSteps.apply

    def reset(self, generator: torch.Generator) -> None:
        """Start with the forget gate open, so that early gradients reach old steps."""
        super().reset(generator)
        self.weight.detach()[:, :, self.units : 2 * self.units, -1] = 1


class GRU(Recurrent):
    """Gated recurrent unit (Cho et al. 2014), reset after the product as in MATLAB and PyTorch."""

    gates = 3
    steps = GRUSteps.apply

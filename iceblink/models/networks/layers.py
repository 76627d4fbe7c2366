"""Layers that hold a whole ensemble: every parameter and activation starts with a member axis.

Activations are (members, batch, features) or (members, batch, time, features). Layers are built
without drawing a random number; the trainer seeds them through `reset`.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn


class Layer(nn.Module):
    """A layer whose state is drawn from a generator that the trainer owns."""

    def reset(self, generator: torch.Generator) -> None:
        """Return to a fresh, untrained state."""
        raise NotImplementedError


def fill_uniform(parameter: Tensor, bound: float, generator: torch.Generator) -> None:
    """Draw a parameter between -bound and bound."""
    parameter.detach().uniform_(-bound, bound, generator=generator)


class Dense(Layer):
    """An affine map of the last axis."""

    def __init__(self, members: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(members, inputs, outputs))
        self.bias = nn.Parameter(torch.zeros(members, 1, outputs))

    def reset(self, generator: torch.Generator) -> None:
        """Glorot's initialisation, as in Keras, which the papers used."""
        _, inputs, outputs = self.weight.shape
        fill_uniform(self.weight, (6 / (inputs + outputs)) ** 0.5, generator)
        self.bias.detach().zero_()

    def forward(self, values: Tensor) -> Tensor:
        """Map (members, ..., inputs) to (members, ..., outputs)."""
        if values.dim() == 3:
            return self.of_rows(values)
        if values.stride(2) > values.stride(1):  # Recurrent layers leave time outermost: no copy.
            return Dense.forward(self, values.transpose(1, 2)).transpose(1, 2)
        return self.of_rows(values.flatten(1, -2)).view(*values.shape[:-1], -1)

    def of_rows(self, rows: Tensor) -> Tensor:
        """Map (members, rows, inputs). Products run fastest along the axis that is contiguous."""
        if rows.stride(1) == 1:
            return torch.baddbmm(self.bias.mT, self.weight.mT, rows.mT).mT
        return torch.baddbmm(self.bias, rows, self.weight)


class Conv1D(Dense):
    """A convolution along time with no padding: a dense layer over each run of `kernel` steps."""

    def __init__(self, members: int, inputs: int, filters: int, kernel: int) -> None:
        super().__init__(members, inputs * kernel, filters)
        self.kernel = kernel

    def forward(self, values: Tensor) -> Tensor:
        """Map (members, batch, time, inputs) to (members, batch, time - kernel + 1, filters)."""
        return super().forward(values.unfold(2, self.kernel, 1).flatten(3))


class MaxPool(nn.Module):
    """The largest value in each run of `size` steps."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size

    def forward(self, values: Tensor) -> Tensor:
        """Pool from the end, so that a remainder drops the oldest steps and never the newest."""
        start = values.shape[2] % self.size
        pooled = nn.functional.max_pool2d(values[:, :, start:].flatten(0, 1), (self.size, 1))
        return pooled.view(*values.shape[:2], *pooled.shape[1:])


class BatchNorm(Layer):
    """Batch normalisation of the last axis, with separate statistics for each member."""

    running_mean: Tensor
    running_variance: Tensor

    def __init__(self, members: int, features: int) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.ones(members, features))
        self.shift = nn.Parameter(torch.zeros(members, features))
        self.register_buffer("running_mean", torch.zeros(members, features))
        self.register_buffer("running_variance", torch.ones(members, features))

    def reset(self, generator: torch.Generator) -> None:
        """Start as the identity."""
        for tensor in (self.scale, self.running_variance):
            tensor.detach().fill_(1)
        for tensor in (self.shift, self.running_mean):
            tensor.detach().zero_()

    def forward(self, values: Tensor) -> Tensor:
        """Treat each member's features as channels of their own."""
        by_row = values.movedim(0, -2)
        channels = by_row.reshape(-1, self.scale.numel())
        state = (self.running_mean, self.running_variance, self.scale, self.shift)
        mean, variance, scale, shift = (tensor.view(-1) for tensor in state)
        learning = self.training and len(channels) > 1
        normal = nn.functional.batch_norm(channels, mean, variance, scale, shift, learning)
        return normal.view(by_row.shape).movedim(-2, 0)


class Dropout(Layer):
    """Dropout that draws from the trainer's generator and leaves PyTorch's global one alone."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        if not 0 <= rate < 1:
            raise ValueError(f"a dropout rate must be at least 0 and below 1, not {rate}")
        self.rate = rate
        self.generator = torch.Generator()

    def reset(self, generator: torch.Generator) -> None:
        """Draw future masks from this generator."""
        self.generator = generator

    def forward(self, values: Tensor) -> Tensor:
        """Zero a share of the values while training, and scale the rest to keep the mean."""
        if not self.training or self.rate == 0:
            return values
        kept = torch.empty_like(values).bernoulli_(1 - self.rate, generator=self.generator)
        return values * kept.div_(1 - self.rate)


def mlp(
    members: int,
    widths: Sequence[int],
    activation: Callable[[], nn.Module] = nn.ReLU,
    dropout: float = 0.0,
) -> nn.Sequential:
    """A feed-forward network from `widths[0]` inputs to `widths[-1]` linear outputs."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths[:-1]):
        layers += [Dense(members, inputs, outputs), activation(), Dropout(dropout)]
    return nn.Sequential(*layers, Dense(members, widths[-2], widths[-1]))

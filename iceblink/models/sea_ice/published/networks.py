"""The four recurrent networks: Ali et al.'s LSTM, and Sureja's CNN+LSTM, BiLSTM and LSTM."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import nn

from iceblink.models.arrays import Array, Arrays, nest, unnest
from iceblink.models.baselines import Normal
from iceblink.models.networks.layers import BatchNorm, Conv1D, Dense, Dropout, MaxPool, mlp
from iceblink.models.networks.recurrent import LSTM
from iceblink.models.networks.samples import Samples
from iceblink.models.networks.trainer import Training, predict, train
from iceblink.models.sea_ice.published.fitting import HELD_OUT_MONTHS
from iceblink.models.sea_ice.published.rows import Rows


@dataclass(frozen=True)
class Shape:
    """The sizes of an ensemble. `units` is the first layer's width; the others follow from it."""

    members: int
    channels: int
    units: int
    leads: int


def _stack(shape: Shape, dropouts: Sequence[float], both_ways: bool) -> list[nn.Module]:
    """Three LSTMs, each half as wide as the one before and followed by its dropout."""
    layers: list[nn.Module] = []
    inputs = shape.channels
    for depth, rate in enumerate(dropouts):
        units = shape.units >> depth
        lstm = LSTM(shape.members, inputs, units, sequences=depth < 2, bidirectional=both_ways)
        layers += [lstm, Dropout(rate)]
        inputs = units * (1 + both_ways)
    return layers


def ali_lstm(shape: Shape) -> nn.Module:
    """Two many-to-many LSTMs, a many-to-one LSTM, dropout and three dense layers."""
    head = mlp(shape.members, [shape.units // 4, shape.units // 2, shape.units // 2, shape.leads])
    return nn.Sequential(*_stack(shape, (0, 0, 0.1), both_ways=False), head)


def lstm(shape: Shape) -> nn.Module:
    """LSTM, dropout 0.5, LSTM, dropout 0.2, LSTM, dense."""
    head = Dense(shape.members, shape.units // 4, shape.leads)
    return nn.Sequential(*_stack(shape, (0.5, 0.2, 0), both_ways=False), head)


def bilstm(shape: Shape) -> nn.Module:
    """Sureja's LSTM with every layer run in both directions."""
    head = Dense(shape.members, shape.units // 4 * 2, shape.leads)
    return nn.Sequential(*_stack(shape, (0.5, 0.2, 0), both_ways=True), head)


def cnn_lstm(shape: Shape) -> nn.Module:
    """A convolution over three months, pooling by two, an LSTM, batch normalisation, dense."""
    members, half = shape.members, shape.units // 2
    return nn.Sequential(
        Conv1D(members, shape.channels, shape.units, kernel=3),
        nn.ReLU(),
        MaxPool(2),
        LSTM(members, shape.units, half),
        BatchNorm(members, half),
        Dense(members, half, shape.leads),
    )


@dataclass(frozen=True)
class Network:
    """An ensemble of one architecture. Its spread is its error, plus its members' disagreement.

    With `hold_out`, the last origins stop the training and measure that error.
    """

    architecture: Callable[[Shape], nn.Module]
    units: int
    members: int
    training: Training
    hold_out: bool = True

    def fit(self, rows: Rows, seed: int) -> Arrays:
        fitting, recent = rows.split(HELD_OUT_MONTHS) if self.hold_out else (rows, rows)
        samples, checks = (Samples(_inputs(part), part.targets) for part in (fitting, recent))
        network, validation = self._network(rows), checks if self.hold_out else None
        # A home with few series would otherwise get too few steps to learn anything.
        batch = min(self.training.batch_size, max(32, len(fitting) // 32))
        training, label = replace(self.training, batch_size=batch), self.architecture.__name__
        fitted = train(network, samples, training, seed=seed, validation=validation, label=label)
        errors = predict(network, fitted.weights, checks.inputs).mean(axis=0) - recent.targets
        return nest("network", fitted.weights) | {"errors": (errors**2).mean(axis=0)}

    def predict(self, fitted: Arrays, rows: Rows) -> Normal:
        outputs = predict(self._network(rows), unnest("network", fitted), _inputs(rows))
        return Normal(outputs.mean(axis=0), np.sqrt(fitted["errors"] + outputs.var(axis=0)))

    def _network(self, rows: Rows) -> nn.Module:
        channels = _inputs(rows.take(slice(1))).shape[2]
        return self.architecture(Shape(self.members, channels, self.units, rows.targets.shape[1]))


def _inputs(rows: Rows) -> Array:
    """The window, with the season and weather repeated in each month if the form has them."""
    fixed = np.hstack([rows.season, rows.weather])
    repeated = np.broadcast_to(fixed[:, None], (*rows.window.shape[:2], fixed.shape[1]))
    return np.concatenate([rows.window, repeated], axis=2, dtype=np.float32)

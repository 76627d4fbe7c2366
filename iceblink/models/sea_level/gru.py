"""The paper's forecaster: for each region, the median of five GRUs on its signal and its height."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from torch import nn

from iceblink.models.arrays import Arrays, Floats
from iceblink.models.networks.layers import Dense, Dropout
from iceblink.models.networks.recurrent import GRU
from iceblink.models.networks.samples import Samples
from iceblink.models.networks.trainer import Training, predict, train
from iceblink.models.sea_level.climate import calendar_means, slopes, trend_and_season

DROPOUT = 0.2
FEWEST_MONTHS = 96
# Where the height says less than this about the gauges, as over canyons, they are used alone.
LEAST_CORRELATION = 0.5
PAPER_TRAINING = Training(epochs=2000, batch_size=128, learning_rate=1e-4, patience=75)


@dataclass(frozen=True)
class Design:
    training: Training
    units: int = 80
    window: int = 12
    repetitions: int = 5
    horizon: int = 36

    def network(self, regions: int) -> nn.Module:
        members = regions * self.repetitions
        layers = GRU(members, 2, self.units), Dropout(DROPOUT)
        return nn.Sequential(*layers, Dense(members, self.units, self.horizon))


@dataclass(frozen=True)
class Scaled:
    """[month, region], less a straight line and over the standard deviation."""

    values: Floats
    line: Floats
    """It goes on for `horizon` months beyond the values."""
    scale: Floats

    @property
    def gapless(self) -> Floats:
        return np.nan_to_num(
            np.where(np.isnan(self.values), calendar_means(self.values), self.values)
        )


def scaled(values: Floats, horizon: int = 0) -> Scaled:
    rise = np.outer(np.arange(len(values) + horizon), slopes(values))
    flat = pd.DataFrame(values - rise[: len(values)])
    scale = flat.std().fillna(1).clip(lower=1).to_numpy()
    return Scaled((flat - flat.mean()).to_numpy() / scale, rise + flat.mean().to_numpy(), scale)


def heights_help(signals: Floats, heights: Floats) -> np.ndarray:
    signal, height = (pd.DataFrame(each - trend_and_season(each)) for each in (signals, heights))
    shared = (signal.notna() & height.notna()).sum() >= FEWEST_MONTHS / 2
    helps = signal.loc[:, shared].corrwith(height) >= LEAST_CORRELATION
    return helps.reindex(signal.columns, fill_value=False).to_numpy(bool)


def windows(signals: Floats, heights: Floats, window: int) -> Floats:
    """[region, last month, step, input]. A region with no heights has zeros for them."""
    inputs = np.stack([scaled(signals).gapless, scaled(heights).gapless], axis=-1)
    padded = np.pad(inputs, ((window - 1, 0), (0, 0), (0, 0)))
    return sliding_window_view(padded, window, axis=0).transpose(1, 0, 3, 2)


def split(signals: Floats, shares: tuple[float, ...]) -> list[np.ndarray]:
    """Masks that cut each region's observed months, in order, at these cumulative shares."""
    known = np.isfinite(signals)
    part = np.searchsorted(shares, known.cumsum(axis=0) / known.sum(axis=0))
    return [known & (part == number) for number in range(len(shares) + 1)]


def fit(
    inputs: Floats, training: Floats, validation: Floats, design: Design, seed: int
) -> tuple[Arrays, Floats]:
    """Targets are scaled [month, region]. Gives the weights and each region's validation RMSE."""
    samples, held_out = (_samples(inputs, each, design) for each in (training, validation))
    network = design.network(len(inputs))
    trained = train(network, samples, design.training, seed=seed, validation=held_out, label="gru")
    return trained.weights, np.sqrt(np.median(trained.losses.reshape(len(inputs), -1), axis=1))


def forecast(inputs: Floats, weights: Arrays, design: Design) -> Floats:
    """From [region, origin, step, input] to scaled [region, origin, horizon]."""
    each = np.repeat(inputs, design.repetitions, axis=0)
    outputs = predict(design.network(len(inputs)), weights, each, per_member=True)
    return np.asarray(np.median(outputs.reshape(len(inputs), -1, *outputs.shape[1:]), axis=1))


def _samples(inputs: Floats, targets: Floats, design: Design) -> Samples:
    regions, months = inputs.shape[:2]
    padded = np.pad(targets[1:], ((0, design.horizon), (0, 0)), constant_values=np.nan)
    ahead = sliding_window_view(padded, design.horizon, axis=0).transpose(1, 0, 2)
    own = np.repeat(np.repeat(np.eye(regions, dtype=bool), months, axis=1), design.repetitions, 0)
    return Samples(
        inputs.reshape(-1, *inputs.shape[2:]),
        ahead.reshape(-1, design.horizon),
        rows=own,
    )

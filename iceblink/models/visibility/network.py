"""The paper's diagnosis: for each calendar month, the mean level of 30 networks of five units."""

import numpy as np
import pandas as pd
from torch import nn

from iceblink.errors import NotEnoughData
from iceblink.models.arrays import Array, Arrays, nest, unnest
from iceblink.models.networks.layers import mlp
from iceblink.models.networks.samples import Samples
from iceblink.models.networks.trainer import Training, predict, train
from iceblink.models.visibility import features, levels

MEMBERS, HIDDEN_UNITS, MONTHS = 30, 5, 12
FEWEST_IN_A_MONTH, MOST_IN_A_MONTH, BATCH = 50, 4000, 256
ITERATIONS, LEARNING_RATE = 100, 0.1
SURFACE_FACTORS = [1, 5]


def _networks(members: int) -> nn.Module:
    return mlp(members, [len(features.FACTORS), HIDDEN_UNITS, 1], nn.Sigmoid)


def fit_network(reports: pd.DataFrame, seed: int, members: int = MEMBERS) -> Arrays:
    """A regression cannot use capped reports. A month with few reports learns from all months."""
    factors = features.six_factors(reports)
    measured = np.isfinite(np.delete(factors, SURFACE_FACTORS, axis=1)).all(1)
    usable = np.flatnonzero(measured & ~reports["visibility_capped"].to_numpy(bool))
    if len(usable) < FEWEST_IN_A_MONTH:
        raise NotEnoughData(f"the network needs {FEWEST_IN_A_MONTH} complete, uncapped reports")
    usable = np.random.default_rng(seed).permutation(usable)
    month = reports["time"].dt.month.to_numpy()[usable]
    seen = np.ma.masked_invalid(factors[usable])
    # A factor that was never reported gets an infinite spread, and so no say.
    scale = {"mean": seen.mean(0).filled(0), "spread": seen.std(0).filled(np.inf).clip(min=1e-3)}
    level = levels.level_of(reports["visibility_km"].to_numpy())
    fitted = scale | {"members": np.array(members), "level": np.array(level[usable].mean())}
    for number in range(1, MONTHS + 1):
        own = usable[month == number]
        rows = (own if len(own) >= FEWEST_IN_A_MONTH else usable)[:MOST_IN_A_MONTH]
        samples = Samples(_scaled(scale, factors[rows]), level[rows] - fitted["level"])
        fitted |= nest(str(number), _train(samples, members, seed + number))
    return fitted


def _train(samples: Samples, members: int, seed: int) -> Arrays:
    epochs = max(1, ITERATIONS // -(-len(samples.targets) // BATCH))
    training = Training(epochs, BATCH, LEARNING_RATE, anneal=True)
    return train(_networks(members), samples, training, seed=seed, label="network").weights


def _scaled(scale: Arrays, factors: Array) -> Array:
    return np.asarray(np.nan_to_num((factors - scale["mean"]) / scale["spread"]))


def infer_level(fitted: Arrays, conditions: pd.DataFrame) -> Array:
    """The level of each row, counted from 0. A missing factor is taken at its mean."""
    inputs = _scaled(fitted, features.six_factors(conditions))
    month, network = conditions["time"].dt.month.to_numpy(), _networks(int(fitted["members"]))
    level = np.empty(len(inputs))
    for number in np.unique(month):
        rows = month == number
        level[rows] = predict(network, unnest(str(number), fitted), inputs[rows]).mean(0)[:, 0]
    return np.asarray(np.rint(level + fitted["level"]).clip(0, levels.COUNT - 1), int)

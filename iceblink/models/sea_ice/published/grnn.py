"""The general regression neural network (Specht 1991): a kernel-weighted mean of past outcomes."""

from dataclasses import dataclass

import numpy as np

from iceblink.models.arrays import Arrays, Floats
from iceblink.models.baselines import Normal
from iceblink.models.sea_ice.published.rows import Rows

TUNING_MONTHS = 24


@dataclass(frozen=True)
class GeneralRegression:
    """Weights are exp(-distance^2 / width). Given several widths, each lead takes the one that did
    best on the last two years. With `relevance`, inputs are stretched by their linear effect, so
    that weak predictors do not scatter the neighbours.
    """

    widths: tuple[float, ...] = (0.1, 0.3, 1.0)
    relevance: bool = True

    def fit(self, rows: Rows, seed: int) -> Arrays:
        stretch = _relevance(rows) if self.relevance else np.ones(rows.flat.shape[1])
        early, late = rows.split(TUNING_MONTHS)
        distances = _squared_distances(late.flat * stretch, early.flat * stretch)
        means = np.array([_local(distances, early.targets, width).mean for width in self.widths])
        errors = ((means - late.targets) ** 2).mean(axis=1)
        return {
            "stretch": stretch,
            "patterns": (rows.flat * stretch).astype(np.float32),
            "outcomes": rows.targets.astype(np.float32),
            "widths": np.array(self.widths)[errors.argmin(axis=0)],
            "errors": errors.min(axis=0),
        }

    def predict(self, fitted: Arrays, rows: Rows) -> Normal:
        distances = _squared_distances(rows.flat * fitted["stretch"], fitted["patterns"])
        mean, spread = np.empty((2, *rows.targets.shape))
        for width in np.unique(fitted["widths"]):
            leads = fitted["widths"] == width
            local = _local(distances, fitted["outcomes"][:, leads], width, fitted["errors"][leads])
            mean[:, leads], spread[:, leads] = local.mean, local.spread
        return Normal(mean, spread)


def _relevance(rows: Rows) -> Floats:
    inputs = rows.flat
    ridge = 0.03 * len(inputs) * np.eye(inputs.shape[1])
    effects = np.linalg.solve(inputs.T @ inputs + ridge, inputs.T @ rows.targets)
    size = np.sqrt((effects**2).mean(axis=1))
    return np.asarray(size / (size.max() + 1e-12))


def _squared_distances(queries: Floats, patterns: Floats) -> Floats:
    """Less each query's smallest, so that a far query still has a neighbour of weight 1."""
    distances = (patterns.astype(float) ** 2).sum(axis=1) - 2 * queries @ patterns.T
    return np.asarray(distances - distances.min(axis=1, keepdims=True))


def _local(distances: Floats, outcomes: Floats, width: float, usual: Floats | float = 0) -> Normal:
    """The neighbours' mean and scatter. Few neighbours show little, so `usual` fills the gap."""
    weights = np.exp(-np.minimum(distances / width, 80))
    weights /= weights.sum(axis=1, keepdims=True)
    mean, loneliness = weights @ outcomes, (weights**2).sum(axis=1, keepdims=True)
    variance = (weights @ outcomes**2 - mean**2).clip(min=0)
    return Normal(mean, np.sqrt(variance + loneliness * usual))

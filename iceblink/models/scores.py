"""Scores of forecasts given as the seven quantiles, along the last axis."""

from statistics import NormalDist

import numpy as np

from iceblink.models.arrays import Floats
from iceblink.models.contract import LEVELS

_LEVELS = np.array(LEVELS)
NORMAL_QUANTILES = np.array([NormalDist().inv_cdf(level) for level in LEVELS])
# Each level stands for the probabilities nearer to it than to its neighbours.
CRPS_WEIGHTS = np.diff([0, *(_LEVELS[1:] + _LEVELS[:-1]) / 2, 1])


def pinball(quantiles: Floats, observed: Floats) -> Floats:
    miss = observed[..., None] - quantiles
    return np.asarray(np.maximum(_LEVELS * miss, (_LEVELS - 1) * miss))


def crps(quantiles: Floats, observed: Floats) -> Floats:
    """The CRPS is twice the pinball loss integrated over all levels."""
    return np.asarray(2 * pinball(quantiles, observed) @ CRPS_WEIGHTS)


def probability_beyond(quantiles: Floats, thresholds: Floats, below: bool) -> Floats:
    """The chance of a value strictly below, or strictly above, each row's threshold.

    Interpolated on the normal scale, which is exact for a normal distribution and gives the
    tails beyond the outer quantiles a reasonable shape.
    """
    if not below:
        quantiles, thresholds = -quantiles[:, ::-1], -thresholds
    upper = (quantiles < thresholds[:, None]).sum(axis=1).clip(1, len(LEVELS) - 1)
    rows = np.arange(len(quantiles))
    low, high = quantiles[rows, upper - 1], quantiles[rows, upper]
    beyond_a_bound = np.where(thresholds > low, np.inf, -np.inf)
    share = np.divide(thresholds - low, high - low, out=beyond_a_bound, where=high > low)
    deviates = NORMAL_QUANTILES[upper - 1] + share * np.diff(NORMAL_QUANTILES)[upper - 1]
    return np.array([NormalDist().cdf(deviate) for deviate in deviates])


def block_bootstrap_skill(
    losses: Floats, baseline_losses: Floats, block: int, draws: int = 1000
) -> tuple[float, float]:
    """The 90% interval of 1 - losses / baseline_losses, given one sum per issue, in order.

    Errors of neighbouring issues are alike, so issues are drawn in blocks of `block`.
    """
    count = len(losses)
    if count < 2 * block or not baseline_losses.any():
        return np.nan, np.nan
    starts = np.random.default_rng(0).integers(count, size=(draws, -(-count // block)))
    drawn = ((starts[..., None] + np.arange(block)) % count).reshape(draws, -1)[:, :count]
    with np.errstate(divide="ignore", invalid="ignore"):
        skill = 1 - losses[drawn].sum(axis=1) / baseline_losses[drawn].sum(axis=1)
    low, high = np.quantile(skill[np.isfinite(skill)], [0.05, 0.95])
    return float(low), float(high)

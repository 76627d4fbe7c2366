"""The ten visibility levels of the ship code, and distributions over them along the last axis.

Levels count from 0 here; the paper and the docs count from 1. A level includes its lower bound.
"""

import numpy as np
import pandas as pd

from iceblink.models.arrays import Array

EDGES_KM = np.array([0.05, 0.2, 0.5, 1.0, 2.0, 4.0, 10.0, 20.0, 50.0])
BOUNDS_KM = np.array([0.0, *EDGES_KM, 75.0])
MIDDLES_KM = (BOUNDS_KM[1:] + BOUNDS_KM[:-1]) / 2
COUNT = len(MIDDLES_KM)
BELOW = tuple(
    f"p_below_{edge:g}km" if edge >= 1 else f"p_below_{edge * 1000:g}m" for edge in EDGES_KM
)
"""The name of the chance of being under each edge."""
HEADLINE = {1.0: "p_below_1km", 2.0: "p_below_2km", 4.0: "p_below_4km"}
REPORTS_BEHIND_THE_ANNUAL_PRIOR = 50


def level_of(visibility_km: Array) -> Array:
    # Single precision would put 0.05 km just over or under its edge.
    return np.searchsorted(EDGES_KM, np.round(np.asarray(visibility_km, float), 5), side="right")


def possible_levels(reports: pd.DataFrame) -> Array:
    """The levels that each report allows: one, or all from its cap upwards."""
    level = level_of(reports["visibility_km"].to_numpy())[:, None]
    capped = reports["visibility_capped"].to_numpy(bool)[:, None]
    return np.where(capped, np.arange(COUNT) >= level, np.arange(COUNT) == level)


def hazard_outcomes(possible: Array) -> Array:
    """For each edge: 1 if a report stopped at it, 0 if it passed, NaN if it tells nothing."""
    lowest, edge = possible.argmax(-1)[..., None], np.arange(COUNT - 1)
    exact = possible.sum(-1, keepdims=True) == 1
    return np.where(edge < lowest, 0.0, np.where((edge == lowest) & exact, 1.0, np.nan))


def from_hazards(hazards: Array) -> Array:
    return from_cumulative(1 - np.cumprod(1 - hazards, axis=-1))


def cumulative(chances: Array) -> Array:
    """The chance of being under each inner edge."""
    return np.asarray(chances[..., :-1].cumsum(-1).clip(0, 1))


def from_cumulative(below: Array) -> Array:
    zero = np.zeros_like(below[..., :1])
    return np.diff(below, prepend=zero, append=zero + 1, axis=-1)


def normalised(weights: Array) -> Array:
    return np.asarray(weights / weights.sum(-1, keepdims=True))


def chance_below(below: Array, km: float) -> Array:
    """From the chances under the edges, taking visibility as uniform within a level."""
    covered = ((km - BOUNDS_KM[:-1]) / np.diff(BOUNDS_KM)).clip(0, 1)
    return np.asarray(from_cumulative(below) @ covered)


def quantiles_km(chances: Array, probabilities: tuple[float, ...]) -> list[Array]:
    under, widths = chances.cumsum(-1) - chances, np.diff(BOUNDS_KM).astype(chances.dtype)
    steepness = 1 / np.maximum(chances, 1e-12)
    return [((each - under) * steepness).clip(0, 1) @ widths for each in probabilities]


def monthly_frequencies(reports: pd.DataFrame) -> Array:
    """How often each level is reported in each month, as (12, levels); caps are respected."""
    outcomes = hazard_outcomes(possible_levels(reports))
    in_month = (reports["time"].dt.month.to_numpy() == np.arange(1, 13)[:, None]).astype(float)
    stopped, reached = in_month @ (outcomes == 1), in_month @ np.isfinite(outcomes)
    annual = (stopped.sum(0) + 0.5) / (reached.sum(0) + 1)
    prior = REPORTS_BEHIND_THE_ANNUAL_PRIOR
    return from_hazards((stopped + prior * annual) / (reached + prior))

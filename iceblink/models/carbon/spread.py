"""How large an error to expect: by season, depth of bloom, past errors nearby and remoteness."""

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.spatial import KDTree

from iceblink.models.arrays import Arrays, Floats
from iceblink.models.carbon.estimates import error_shape
from iceblink.models.carbon.features import FOLDS, assign_folds, season
from iceblink.models.carbon.geography import position_km

SEASON_KM = 200.0
"""The radius of the year's circle: a sample one month away counts as about 100 km away."""
NEAREST, NEIGHBOURS = 5, 100
LEAST_GROWTH_WITH_DISTANCE = 0.1
DEGREES_OF_FREEDOM = 5
RIDGE = 10.0


def fit_spread(samples: pd.DataFrame, mean: Floats, variance: Floats, errors: Floats) -> Arrays:
    """From out-of-sample means and errors. `variance` is what the Gaussian process accounts for."""
    places, misses, around = _places(samples), np.abs(errors), np.empty((len(samples), 2))
    for own in assign_folds(samples) == np.arange(FOLDS)[:, None]:
        around[own] = _surroundings(places[~own], misses[~own], places[own])
    design = _design(samples, mean, around)
    coefficients = _fit_coefficients(design, variance, errors)
    standard = errors / _scale(design, coefficients, variance)
    size = max(np.sqrt(np.mean(standard**2)), 1e-6)
    return {
        "coefficients": coefficients,
        "size": np.array(size),
        "shape": error_shape(standard / size),
        "places": places.astype(np.float32),
        "misses": misses.astype(np.float32),
    }


def expected_deviation(state: Arrays, rows: pd.DataFrame, mean: Floats, variance: Floats) -> Floats:
    places, which = np.unique(_places(rows), axis=0, return_inverse=True)
    around = _surroundings(state["places"], state["misses"], places)[which]
    scale = _scale(_design(rows, mean, around), state["coefficients"], variance)
    return np.asarray(state["size"] * scale)


def _fit_coefficients(design: Floats, variance: Floats, errors: Floats) -> Floats:
    """By Student's t, so that a few wild cells do not set the width for all.

    Ships keep to their tracks, so the samples alone would understate how remoteness hurts.
    """

    def loss(coefficients: Floats) -> float:
        scale = _scale(design, coefficients, variance)
        misfit = (DEGREES_OF_FREEDOM + 1) / 2 * np.log1p((errors / scale) ** 2 / DEGREES_OF_FREEDOM)
        return float((np.log(scale) + misfit).sum() + RIDGE * coefficients @ coefficients)

    bounds = [(-5.0, 5.0)] * (design.shape[1] - 1) + [(LEAST_GROWTH_WITH_DISTANCE, 1.0)]
    return np.asarray(minimize(loss, np.zeros(design.shape[1]), bounds=bounds).x)


def _places(rows: pd.DataFrame) -> Floats:
    return np.hstack([position_km(rows), SEASON_KM * season(rows)])


def _surroundings(sampled: Floats, misses: Floats, asked: Floats) -> Floats:
    """As logarithms: the size of the errors around each place, and how far the nearest are."""
    ranks = np.arange(min(NEIGHBOURS, len(sampled))) + 1
    distance_km, neighbours = KDTree(sampled).query(asked, ranks)
    remoteness = np.log1p(distance_km[:, :NEAREST].mean(axis=1) / 100)
    return np.column_stack([np.log(misses[neighbours].mean(axis=1) + 1e-6), remoteness])


def _design(rows: pd.DataFrame, mean: Floats, surroundings: Floats) -> Floats:
    seasons = (season(rows), season(rows, 2))
    return np.column_stack([np.ones(len(rows)), *seasons, mean.clip(-3, 3), surroundings])


def _scale(design: Floats, coefficients: Floats, variance: Floats) -> Floats:
    return np.asarray(np.sqrt(np.exp(2 * design @ coefficients) + variance))

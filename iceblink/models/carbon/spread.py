"""How large an error to expect: by season, depth of bloom, past errors nearby and remoteness."""

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.spatial import KDTree

from iceblink.models.arrays import Arrays, Floats
from iceblink.models.carbon.estimates import error_shape
from iceblink.models.carbon.features import FOLDS, assign_folds, month_number, recency, season
from iceblink.models.carbon.geography import position_km

SEASON_KM = 200.0
"""The radius of the year's circle: a sample one month away counts as about 100 km away."""
NEAREST, NEIGHBOURS = 5, 100
LEAST_GROWTH_WITH_DISTANCE = 0.1
DEGREES_OF_FREEDOM = 5
RIDGE = 10.0
SEASON_SHARPNESS = 4.0
"""In a month's shape of errors, those of two months away count for a seventh of its own."""


def fit_spread(samples: pd.DataFrame, mean: Floats, variance: Floats, errors: Floats) -> Arrays:
    """From out-of-sample means and errors. `variance` is what the Gaussian process accounts for."""
    places, misses, around = _places(samples), np.abs(errors), np.empty((len(samples), 2))
    for own in assign_folds(samples) == np.arange(FOLDS)[:, None]:
        around[own] = _surroundings(places[~own], misses[~own], places[own])
    design, weights = _design(samples, mean, around), recency(samples)
    coefficients = _fit_coefficients(design, variance, errors, weights / weights.mean())
    standard = errors / _scale(design, coefficients, variance)
    size = max(np.sqrt(np.average(standard**2, weights=weights)), 1e-6)
    return {
        "coefficients": coefficients,
        "size": np.array(size),
        "shapes": _monthly_shapes(samples, standard / size, weights),
        "places": places.astype(np.float32),
        "misses": misses.astype(np.float32),
    }


def expected_deviation(state: Arrays, rows: pd.DataFrame, mean: Floats, variance: Floats) -> Floats:
    places, which = np.unique(_places(rows), axis=0, return_inverse=True)
    around = _surroundings(state["places"], state["misses"], places)[which]
    scale = _scale(_design(rows, mean, around), state["coefficients"], variance)
    return np.asarray(state["size"] * scale)


def expected_shape(state: Arrays, rows: pd.DataFrame) -> Floats:
    return np.asarray(state["shapes"][month_number(rows) % 12])


def _monthly_shapes(samples: pd.DataFrame, standard: Floats, weights: Floats) -> Floats:
    """An early bloom gives spring a long tail below, and an early mixing gives autumn one above."""
    apart = (month_number(samples) - np.arange(12)[:, None]) * np.pi / 6
    nearness = np.exp(SEASON_SHARPNESS * np.cos(apart))
    return np.stack([error_shape(standard, weights * month) for month in nearness])


def _fit_coefficients(design: Floats, variance: Floats, errors: Floats, weights: Floats) -> Floats:
    """By Student's t, so that a few wild cells do not set the width for all.

    Ships keep to their tracks, so the samples alone would understate how remoteness hurts.
    """

    def loss(coefficients: Floats) -> float:
        scale = _scale(design, coefficients, variance)
        misfit = (DEGREES_OF_FREEDOM + 1) / 2 * np.log1p((errors / scale) ** 2 / DEGREES_OF_FREEDOM)
        return float(weights @ (np.log(scale) + misfit) + RIDGE * coefficients @ coefficients)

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
    seasons, bloom = (season(rows), season(rows, 2)), mean.clip(-3, 3)
    return np.column_stack([np.ones(len(rows)), *seasons, bloom, bloom**2, surroundings])


def _scale(design: Floats, coefficients: Floats, variance: Floats) -> Floats:
    return np.asarray(np.sqrt(np.exp(2 * design @ coefficients) + variance))

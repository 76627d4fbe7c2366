"""How large an error to expect: by season, by depth of bloom and by distance from the samples."""

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.spatial import KDTree

from iceblink.models.arrays import Arrays
from iceblink.models.carbon.estimates import error_shape
from iceblink.models.carbon.features import FOLDS, assign_folds, season
from iceblink.models.carbon.geography import position_km
from iceblink.models.scores import Floats

SEASON_KM = 200.0
"""The radius of the year's circle: a sample one month away counts as about 100 km away."""
NEIGHBOURS = 5
LEAST_GROWTH_WITH_DISTANCE = 0.1
DEGREES_OF_FREEDOM = 5
RIDGE = 10.0


def fit_spread(samples: pd.DataFrame, mean: Floats, variance: Floats, errors: Floats) -> Arrays:
    """From out-of-sample means and errors. `variance` is what the Gaussian process accounts for."""
    places, folds, distance = _places(samples), assign_folds(samples), np.empty(len(samples))
    for held_out in folds == np.arange(FOLDS)[:, None]:
        distance[held_out] = _distance_km(places[~held_out], places[held_out])
    design = _design(samples, mean, distance)

    def loss(coefficients: Floats) -> float:
        """Student's t, so that a few wild cells do not set the width for all."""
        scale = _scale(design, coefficients, variance)
        misfit = (DEGREES_OF_FREEDOM + 1) / 2 * np.log1p((errors / scale) ** 2 / DEGREES_OF_FREEDOM)
        return float((np.log(scale) + misfit).sum() + RIDGE * np.square(coefficients[1:]).sum())

    bounds = [(-5.0, 5.0)] * (design.shape[1] - 1) + [(LEAST_GROWTH_WITH_DISTANCE, 1.0)]
    coefficients = minimize(loss, np.zeros(design.shape[1]), bounds=bounds).x
    standard = errors / _scale(design, coefficients, variance)
    size = max(np.sqrt(np.mean(standard**2)), 1e-6)
    return {
        "coefficients": coefficients,
        "size": np.array(size),
        "shape": error_shape(standard / size),
        "places": np.unique(places, axis=0).astype(np.float32),
    }


def expected_deviation(state: Arrays, rows: pd.DataFrame, mean: Floats, variance: Floats) -> Floats:
    design = _design(rows, mean, _distance_km(state["places"], _places(rows)))
    return np.asarray(state["size"] * _scale(design, state["coefficients"], variance))


def _places(rows: pd.DataFrame) -> Floats:
    return np.hstack([position_km(rows), SEASON_KM * season(rows)])


def _distance_km(sampled: Floats, asked: Floats) -> Floats:
    ranks = np.arange(min(NEIGHBOURS, len(sampled))) + 1
    return np.asarray(KDTree(sampled).query(asked, ranks)[0].mean(axis=1))


def _design(rows: pd.DataFrame, mean: Floats, distance_km: Floats) -> Floats:
    seasons = (season(rows), season(rows, 2))
    level = mean.clip(-3, 3)
    return np.column_stack([np.ones(len(rows)), *seasons, level, np.log1p(distance_km / 100)])


def _scale(design: Floats, coefficients: Floats, variance: Floats) -> Floats:
    return np.asarray(np.sqrt(np.exp(2 * design @ coefficients) + variance))

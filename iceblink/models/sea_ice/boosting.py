"""Boosted trees on the Gaussian process's misses, pooled over all series, months and leads.

They learn what a linear model cannot: that a sea near full or empty can only miss one way.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from iceblink.models.arrays import nest, unnest
from iceblink.models.contract import Forecast, Job, Model, Weights
from iceblink.models.scores import NORMAL_QUANTILES, Floats
from iceblink.models.sea_ice import members
from iceblink.models.sea_ice.history import LEADS, valid_months
from iceblink.models.sea_ice.predictors import IS_NORTHERN, Cases, Correction
from iceblink.models.trees import predict_trees, store_trees

NAME = "boosting"
MEAN = {"max_iter": 30, "learning_rate": 0.05, "max_leaf_nodes": 8}
QUANTILE = {"loss": "quantile", "max_iter": 30, "learning_rate": 0.25, "max_leaf_nodes": 12}
# Trees fit their own sample too closely: these levels hold 80% of later misses.
LEVELS_FOR_80 = {"low": 0.085, "median": 0.5, "high": 0.915}
SIDE_MULTIPLES = NORMAL_QUANTILES / NORMAL_QUANTILES[-2]


def learn(cases: Cases) -> Weights:
    return _grow(cases, MEAN)


def learn_quantiles(cases: Cases) -> Weights:
    weights: Weights = {}
    for name, level in LEVELS_FOR_80.items():
        weights |= nest(name, _grow(cases, {**QUANTILE, "quantile": level}))
    return weights


def expected_miss(weights: Weights, cases: Cases) -> Floats:
    rows = features(cases)
    return predict_trees(weights, rows.reshape(-1, rows.shape[-1])).reshape(cases.miss.shape)


def quantiles(weights: Weights, cases: Cases) -> Floats:
    """(issue, lead, series, level): each side of the median is half a normal distribution."""
    heads = [expected_miss(unnest(name, weights), cases) for name in LEVELS_FOR_80]
    low, median, high = np.sort(heads, axis=0)[..., None]
    miss = median + SIDE_MULTIPLES * np.where(SIDE_MULTIPLES < 0, median - low, high - median)
    return np.asarray(cases.first_guess[..., None] + cases.scale[..., None] * miss)


def _grow(cases: Cases, settings: Mapping[str, Any]) -> Weights:
    known = np.isfinite(cases.miss)
    trees = HistGradientBoostingRegressor(
        **settings,
        min_samples_leaf=200,
        max_features=0.5,
        max_bins=63,
        early_stopping=False,
        random_state=0,
    )
    return store_trees(trees.fit(features(cases)[known], cases.miss[known]))


def features(cases: Cases) -> Floats:
    where_and_when = (
        np.arange(LEADS)[:, None],
        IS_NORTHERN,
        valid_months(cases.issues)[..., None] % 12,
        np.nan_to_num(cases.scale / cases.scale.mean(axis=1, keepdims=True)),
    )
    return np.stack(np.broadcast_arrays(*cases.predictors.values(), *where_and_when), axis=-1)


def fit(job: Job) -> Weights:
    heads = learn_quantiles(job.view.once(members.past_cases))
    return members.fit_correction(CORRECTION, job.view) | heads


def predict(job: Job) -> Forecast:
    weights, case = job.weights(NAME), job.view.once(members.current_case)
    mean = members.corrected_mean(CORRECTION, job.view, weights)
    notes = members.weather_notes(job.view)
    return members.calibrated(job.view, mean, weights, notes, (quantiles(weights, case)[0], 1.0))


CORRECTION = Correction(learn, expected_miss)
MODEL = Model(NAME, predict, fit)

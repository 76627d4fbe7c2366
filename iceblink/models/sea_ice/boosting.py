"""Boosted trees on the regression's misses, pooled over all series, months and leads.

They learn what a linear model cannot: that a sea near full or empty can only miss one way.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from iceblink.errors import NotEnoughData
from iceblink.models.arrays import Floats, nest, unnest
from iceblink.models.contract import Forecast, Job, Model, Weights
from iceblink.models.scores import NORMAL_QUANTILES
from iceblink.models.sea_ice import members, regression
from iceblink.models.sea_ice.history import LEADS, history, valid_months
from iceblink.models.sea_ice.issue import distribution_of
from iceblink.models.sea_ice.predictors import IS_NORTHERN, Cases, Correction, describe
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
    past = members.long_history(job.view)
    first_guess = job.weights(regression.NAME)["backtest"].astype(np.float64)
    cases = describe(past, np.arange(len(first_guess)), first_guess)
    return members.fit_correction(CORRECTION, job.view, cases) | learn_quantiles(cases)


def predict(job: Job) -> Forecast:
    if regression.NAME not in job.members:
        raise NotEnoughData(f"{regression.NAME} gave no forecast to correct")
    weights, past = job.weights(NAME), job.view.once(history)
    first_guess = distribution_of(job.members[regression.NAME])[None, ..., 0]
    case = describe(past, np.array([past.issue]), first_guess)
    mean = members.corrected_mean(CORRECTION, job.view, weights, case)
    notes = members.weather_notes(job.view)
    return members.calibrated(job.view, mean, weights, notes, (quantiles(weights, case)[0], 1.0))


CORRECTION = Correction(learn, expected_miss, blocks_tested=4)
MODEL = Model(NAME, predict, fit, members=(regression.NAME,))

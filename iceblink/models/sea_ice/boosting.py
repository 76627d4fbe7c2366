"""Boosted trees on the Gaussian process's misses, pooled over all series, months and leads.

They learn what a linear model cannot: that a sea near full or empty can only miss one way.
"""

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from iceblink.models.contract import Weights
from iceblink.models.scores import Floats
from iceblink.models.sea_ice.history import LEADS, valid_months
from iceblink.models.sea_ice.predictors import IS_NORTHERN, Cases, Correction
from iceblink.models.trees import predict_trees, store_trees

ROUNDS = 30
LEAVES = 8
LEARNING_RATE = 0.05


def learn(cases: Cases) -> Weights:
    known = np.isfinite(cases.miss)
    trees = HistGradientBoostingRegressor(
        max_iter=ROUNDS,
        learning_rate=LEARNING_RATE,
        max_leaf_nodes=LEAVES,
        min_samples_leaf=200,
        max_features=0.5,
        max_bins=63,
        early_stopping=False,
        random_state=0,
    )
    return store_trees(trees.fit(features(cases)[known], cases.miss[known]))


def expected_miss(weights: Weights, cases: Cases) -> Floats:
    rows = features(cases)
    return predict_trees(weights, rows.reshape(-1, rows.shape[-1])).reshape(cases.miss.shape)


def features(cases: Cases) -> Floats:
    where_and_when = (
        np.arange(LEADS)[:, None],
        IS_NORTHERN,
        valid_months(cases.issues)[..., None] % 12,
        np.nan_to_num(cases.scale / cases.scale.mean(axis=1, keepdims=True)),
    )
    return np.stack(np.broadcast_arrays(*cases.predictors.values(), *where_and_when), axis=-1)


CORRECTION = Correction(learn, expected_miss)

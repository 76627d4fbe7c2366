"""Trees and networks, each fitted without one fold of the years.

The members that missed a fold give its out-of-sample errors, so calibration costs no extra fit.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from sklearn.ensemble import ExtraTreesRegressor
from torch import Tensor, nn

from iceblink.models.arrays import Arrays, Floats, nest, unnest
from iceblink.models.carbon.features import (
    FOLDS,
    assign_folds,
    fit_scaling,
    month_number,
    recency,
    scaled,
    smooth_inputs,
)
from iceblink.models.carbon.geography import position_km
from iceblink.models.networks.layers import mlp
from iceblink.models.networks.samples import Samples
from iceblink.models.networks.trainer import Training, predict, train
from iceblink.models.trees import predict_trees, store_trees

HIDDEN_UNITS = 48
TREE_SHARE = 0.8
PATCH_KM = 200.0


@dataclass(frozen=True)
class Effort:
    """How much a fit may cost."""

    trees_per_fold: int = 24
    epochs: int = 16
    inducing_points: int = 400
    kernel_steps: int = 40


def fit_members(
    samples: pd.DataFrame, names: tuple[str, ...], target: Floats, effort: Effort, seed: int
) -> Arrays:
    inputs, weights = smooth_inputs(samples, names), sample_weights(samples)
    seen = assign_folds(samples) != np.arange(FOLDS)[:, None]
    scaling = fit_scaling(inputs)
    networks = train(
        _network(inputs),
        Samples(scaled(scaling, inputs), target, weights, seen),
        Training(effort.epochs, learning_rate=0.01, weight_decay=0.05, anneal=True),
        seed=seed,
        loss=_huber,
        label="fCO2 networks",
    )
    state = nest("scaling", scaling) | nest("networks", networks.weights)
    split_on = _tree_inputs(samples, inputs)
    for fold, rows in enumerate(seen):
        forest = ExtraTreesRegressor(
            effort.trees_per_fold,
            min_samples_leaf=6,
            max_features=0.8,
            n_jobs=-1,
            random_state=(seed + fold) % 2**32,
        ).fit(split_on[rows], target[rows], weights[rows])
        state |= nest(f"forest{fold}", store_trees(forest))
    return state


def predict_by_fold(state: Arrays, rows: pd.DataFrame, names: tuple[str, ...]) -> Floats:
    """The blend of each fold's forest and network, (folds, rows)."""
    inputs = smooth_inputs(rows, names)
    standard, split_on = scaled(unnest("scaling", state), inputs), _tree_inputs(rows, inputs)
    networks = predict(_network(inputs), unnest("networks", state), standard)[..., 0]
    forests = [predict_trees(unnest(f"forest{fold}", state), split_on) for fold in range(FOLDS)]
    return np.asarray(TREE_SHARE * np.stack(forests) + (1 - TREE_SHARE) * networks)


def sample_weights(samples: pd.DataFrame) -> Floats:
    """Recent years count for more, and the cells of one patch and month together count as one."""
    places = np.column_stack([position_km(samples), 2 * PATCH_KM * month_number(samples)])
    company = KDTree(places).query_ball_point(places, PATCH_KM, return_length=True)
    return np.asarray(recency(samples) / company)


def _network(inputs: Floats) -> nn.Module:
    return mlp(FOLDS, [inputs.shape[1], HIDDEN_UNITS, HIDDEN_UNITS, 1], activation=nn.SiLU)


def _huber(prediction: Tensor, target: Tensor) -> Tensor:
    return nn.functional.huber_loss(prediction.reshape(target.shape), target, reduction="none")


def _tree_inputs(rows: pd.DataFrame, inputs: Floats) -> Floats:
    """With turned axes as well, because fronts and blooms do not follow a tree's own."""
    x, y, _, sine, cosine = inputs[:, :5].T
    return np.column_stack([inputs, rows["lon"], x + y, x - y, sine + cosine, sine - cosine])

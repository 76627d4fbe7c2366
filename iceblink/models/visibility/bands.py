"""Trees for the chances of the four bands that matter at sea: under 1, 2 and 4 km, and above.

Boosting learns the three thresholds in one model, so that rare fog borrows from commoner mist.
Extra trees err differently, and the mean of the two beats either.
"""

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingClassifier

from iceblink.models.arrays import Array, Arrays, nest, unnest
from iceblink.models.trees import predict_trees, store_trees
from iceblink.models.visibility import levels

EDGES = np.array([3, 4, 5])
"""The bands' edges among those of the levels."""
TRAINING_EDGES = np.array([2, *EDGES])
BAND_OF_LEVEL = np.searchsorted(EDGES, np.arange(levels.COUNT))
BOOSTING_ROUNDS, FOREST_TREES = 200, 60


def is_banded(possible: Array) -> Array:
    """False for a report capped so low that its band is unknown."""
    return np.asarray((possible.sum(-1) == 1) | (possible.argmax(-1) > EDGES[-1]))


def fit_bands(copies: list[Array], level: Array, seed: int, effort: float = 1.0) -> Arrays:
    """`copies` of the features, all for the same rows, may each hide different ones."""
    under = level[:, None] <= TRAINING_EDGES
    filler = pd.DataFrame(copies[0]).median().fillna(0).to_numpy()
    trees = max(5, round(FOREST_TREES * effort))
    forest = ExtraTreesRegressor(
        trees, min_samples_leaf=5, max_features=0.33, n_jobs=-1, random_state=seed
    )
    forest.fit(_filled(copies[0], filler), under[:, 1:])
    fitted = nest("forest", store_trees(forest)) | {"filler": filler}
    if under.all() or not under.any():
        return fitted
    stacked = [_with_edge(copies[at % len(copies)], edge) for at, edge in enumerate(TRAINING_EDGES)]
    boosted = _booster(seed, effort).fit(np.vstack(stacked), under.T.ravel())
    return fitted | nest("boosted", store_trees(boosted))


def _booster(seed: int, effort: float) -> HistGradientBoostingClassifier:
    return HistGradientBoostingClassifier(
        max_iter=max(10, round(BOOSTING_ROUNDS * effort)),
        learning_rate=min(0.3, 0.055 / effort),
        max_leaf_nodes=15,
        min_samples_leaf=150,
        l2_regularization=20,
        max_features=0.3,
        max_bins=63,
        early_stopping=False,
        random_state=seed,
    )


def _filled(features: Array, filler: Array) -> Array:
    return np.where(np.isnan(features), filler, features)


def _with_edge(features: Array, edge: int) -> Array:
    return np.column_stack([features, np.full(len(features), edge, features.dtype)])


def predict_bands(fitted: Arrays, features: Array) -> Array:
    below = predict_trees(unnest("forest", fitted), _filled(features, fitted["filler"]))
    if boosted := unnest("boosted", fitted):
        each = [predict_trees(boosted, _with_edge(features, edge))[:, 1] for edge in EDGES]
        below = (below + np.sort(np.column_stack(each))) / 2
    return levels.from_cumulative(below).clip(min=0)


def with_bands(chances: Array, bands: Array) -> Array:
    """Give each band its chance, shared among its levels as `chances` shares it."""
    shape = chances + 1e-9
    totals = shape @ (BAND_OF_LEVEL[:, None] == BAND_OF_LEVEL)
    return np.asarray(bands[..., BAND_OF_LEVEL] * shape / totals)

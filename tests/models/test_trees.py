import io

import numpy as np
import pytest
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)

from iceblink.models.trees import predict_trees, store_trees

RANDOM = np.random.default_rng(0)
FULL = RANDOM.normal(size=(2400, 4)).round(2)
SIGNAL = FULL[:, 0] + FULL[:, 1] * FULL[:, 2] + RANDOM.normal(size=2400)
ROWS = np.where(RANDOM.random(FULL.shape) < [0.1, 0.1, 0, 0], np.nan, FULL)
ROWS[-50:, 2] = np.nan  # Missing in a feature that was complete in training.
NAMES = np.array(["fog", "mist", "clear"], dtype=object)[np.digitize(SIGNAL, [-1, 1])]
FIT = slice(0, 900)


def through_a_file(arrays):
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return dict(np.load(io.BytesIO(buffer.getvalue()), allow_pickle=False))


def boosting(**options):
    return HistGradientBoostingRegressor(max_iter=6, min_samples_leaf=3, **options)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        *[(boosting(max_leaf_nodes=leaves), SIGNAL) for leaves in (2, 8, 31, 64, 65)],
        (boosting(), np.ones(2400)),
        (boosting(), np.isnan(ROWS[:, 0]) * 1.0),
        (boosting(loss="quantile", quantile=0.9), SIGNAL),
        (boosting(loss="poisson"), np.abs(SIGNAL)),
        (HistGradientBoostingClassifier(max_iter=6), SIGNAL > 0),
        (HistGradientBoostingClassifier(max_iter=6), NAMES),
        (ExtraTreesRegressor(4, random_state=0), SIGNAL),
        (ExtraTreesClassifier(4, min_samples_leaf=3, random_state=0), NAMES),
        (RandomForestRegressor(4, random_state=0), np.c_[SIGNAL, SIGNAL**2]),
    ],
)
def test_stored_trees_predict_what_the_model_does(model, target):
    model.fit(ROWS[FIT], target[FIT])
    arrays = through_a_file(store_trees(model))
    expected = getattr(model, "predict_proba", model.predict)(ROWS)
    for rows in (slice(None), slice(-70, None), slice(0)):
        np.testing.assert_allclose(predict_trees(arrays, ROWS[rows]), expected[rows], atol=1e-12)
    assert list(arrays.get("classes", [])) == list(getattr(model, "classes_", []))


def test_wrong_rows_and_damaged_trees_are_refused():
    arrays = store_trees(boosting().fit(FULL[FIT], SIGNAL[FIT]))
    with pytest.raises(ValueError, match="4 features"):
        predict_trees(arrays, FULL[:, :3])
    arrays["right"][0] = 10**6
    with pytest.raises(ValueError, match="damaged"):
        predict_trees(arrays, FULL)


def test_models_that_cannot_be_stored_say_why():
    with pytest.raises(TypeError, match="not a fitted"):
        store_trees(ExtraTreesRegressor())
    with pytest.raises(ValueError, match="categorical"):
        store_trees(boosting(categorical_features=[0]).fit(FULL > 0, SIGNAL))
    with pytest.raises(ValueError, match="several outputs"):
        store_trees(ExtraTreesClassifier(1).fit(FULL, FULL > 0))

import numpy as np
import pytest

from iceblink.models.blending import blend, blend_weights


def noise(members=2):
    return np.random.default_rng(0).normal(size=(members, 600, 2, 10))


def test_independent_members_are_weighted_by_precision_at_each_lead():
    errors = noise()
    errors[1, :, 0] *= 2
    errors[0, :, 1] *= 2
    weights = blend_weights(errors, 0, shrinkage=0)
    np.testing.assert_allclose(weights.mean(axis=0), [[0.8, 0.2], [0.2, 0.8]], atol=0.06)


def test_weights_follow_the_season_of_issue():
    errors = noise()
    errors[1, np.isin((3 + np.arange(600)) % 12, [5, 6, 7])] *= 3
    second = blend_weights(errors, first_month=3)[:, 0, 1]
    assert second[2] < second[[0, 1, 3]].min() - 0.08


def test_a_member_that_only_exaggerates_gets_nothing_rather_than_a_negative_weight():
    errors = noise(1)
    weights = blend_weights(np.concatenate([errors, 3 * errors]), 0, shrinkage=0)
    np.testing.assert_allclose(weights, np.broadcast_to([1, 0], weights.shape), atol=1e-6)


def test_a_large_series_does_not_outvote_the_rest():
    errors = noise()
    errors[1, ..., 1:] *= 3
    errors[..., 0] *= np.array([3000, 1000])[:, None, None]
    assert (blend_weights(errors, 0)[..., 0] > 0.7).all()


def test_without_errors_weights_are_equal():
    np.testing.assert_allclose(blend_weights(np.full((4, 24, 2, 3), np.nan), 0), 0.25, atol=1e-3)


def test_a_missing_member_hands_its_weight_to_the_others():
    forecasts = np.array([[[1, 1, np.nan]], [[2, np.nan, np.nan]], [[4, 4, np.nan]]])
    found = blend(forecasts, np.array([[0.25, 0.5, 0.25]]))
    assert found[0] == pytest.approx([2.25, 2.5, np.nan], nan_ok=True)

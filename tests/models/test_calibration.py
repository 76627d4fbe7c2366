import numpy as np
import pytest

from iceblink.models.calibration import Calibration, Smoothing, calibrate
from iceblink.models.contract import LEVELS
from iceblink.models.scores import NORMAL_QUANTILES

NO_BORROWING = Smoothing(half_life_years=1000, next_month=0, lead_width=0.01)


def noise(issues, leads=3, series=20, seed=0):
    return np.random.default_rng(seed).normal(size=(issues, leads, series))


def test_scales_follow_the_valid_month_lead_and_series():
    first_month, errors = 5, noise(3600, series=2) * np.array([1, 2, 3])[:, None] * [1, 10]
    valid = (first_month + np.arange(3600)[:, None] + np.arange(3)) % 12
    errors[valid == 8] *= 4
    scale = calibrate(errors, first_month, NO_BORROWING).scale
    expected = np.outer([1, 2, 3], [1, 10])
    np.testing.assert_allclose(scale[8], 4 * expected, rtol=0.15)
    np.testing.assert_allclose(scale[9], expected, rtol=0.15)


def test_heavy_tailed_errors_are_covered_at_every_level():
    errors = np.random.default_rng(0).standard_t(3, size=(1200, 3, 20))
    quantiles = calibrate(errors[:360], 0).quantiles(np.zeros((3, 20)), 0)
    below = (errors[360:, ..., None] < quantiles).mean(axis=(0, 1, 2))
    assert below == pytest.approx(LEVELS, abs=0.025)


def test_recent_errors_count_most():
    errors = noise(480)
    growing, shrinking = errors.copy(), errors.copy()
    growing[240:] *= 3
    shrinking[:240] *= 3
    assert calibrate(growing, 0).scale.mean() > 1.5 * calibrate(shrinking, 0).scale.mean()


def test_late_data_get_the_spread_of_a_longer_lead():
    shape = np.broadcast_to(NORMAL_QUANTILES, (4, 3, 7))
    calibration = Calibration(np.ones((12, 3, 2)) * np.array([1, 2, 3])[:, None], shape)
    stored = Calibration.from_weights(calibration.to_weights())
    quantiles = stored.quantiles(np.zeros((3, 2)), 11, late=np.array([0, 1]))
    np.testing.assert_allclose(quantiles[..., -1] / NORMAL_QUANTILES[-1], [[1, 2], [2, 3], [3, 3]])


@pytest.mark.filterwarnings("error")
def test_a_series_without_errors_gets_no_quantiles():
    errors = noise(24, series=2)
    errors[..., 1] = np.nan
    quantiles = calibrate(errors, 0).quantiles(np.zeros((3, 2)), 0)
    assert (np.diff(quantiles[:, 0]) > 0).all()
    assert np.isnan(quantiles[:, 1]).all()

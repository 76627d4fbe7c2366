import numpy as np
import pandas as pd
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from iceblink.models.sea_level.process import DATUM_VARIANCE, Process, learn_variances, time_kernels

KERNELS = time_kernels(np.ones(120))
VARIANCES = {"seasons": 900.0, "noise": 400.0}


def draw(count, seed=0):
    covariance = sum(variance * KERNELS[name] for name, variance in VARIANCES.items())
    return np.random.default_rng(seed).multivariate_normal(np.full(120, 7000), covariance, count)


def test_predictions_equal_scikit_learns():
    values, unknown = draw(1)[0], np.r_[30:34, 100:120]
    values[unknown] = np.nan
    mean, covariance, _ = Process(values, KERNELS, VARIANCES).predict(unknown)
    known, centre = np.flatnonzero(np.isfinite(values)), np.nanmean(values)
    kernel = 900 * Matern(6, nu=0.5) + WhiteKernel(400) + ConstantKernel(DATUM_VARIANCE)
    peer = GaussianProcessRegressor(kernel, alpha=1, optimizer=None)
    expected = peer.fit(known[:, None], values[known] - centre).predict(
        unknown[:, None], return_cov=True
    )
    np.testing.assert_allclose(mean - centre, expected[0], atol=1e-5)
    np.testing.assert_allclose(covariance, expected[1], atol=1e-4)


@pytest.mark.parametrize(("month", "horizon"), [(90, 1), (90, 12), (64, 3)])
def test_past_errors_are_those_of_a_forecast_that_saw_nothing_later(month, horizon):
    values = draw(1)[0]
    values[60:63] = np.nan
    errors, sizes = Process(values, KERNELS, VARIANCES).past_errors(np.arange(1, 13))
    cut = np.where(np.arange(120) <= month - horizon, values, np.nan)
    mean, variance, _ = Process(cut, KERNELS, VARIANCES).predict(np.array([month]))
    assert errors[horizon - 1, month] == pytest.approx(values[month] - mean[0], abs=0.01)
    assert sizes[horizon - 1, month] ** 2 == pytest.approx(variance[0, 0] + 1)


def test_variances_are_recovered_and_a_noisy_series_gets_its_own():
    series = pd.DataFrame(draw(20).T)
    series[0] += np.random.default_rng(1).normal(0, 70, 120)
    learnt = learn_variances(series, lambda _: KERNELS, {"seasons": 100, "noise": 3000})
    assert learnt.loc[range(1, 20)].median().to_dict() == pytest.approx(VARIANCES, rel=0.2)
    assert learnt.loc[0, "noise"] > 3000

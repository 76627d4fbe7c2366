import numpy as np
import pytest
from scipy.signal import lfilter

from iceblink.models.baselines import damped_persistence, trend_and_season, trend_season


def red_noise(months, memory=0.8):
    return lfilter([1], [1, -memory], np.random.default_rng(1).normal(size=(months, 2)), axis=0)


def test_each_calendar_month_continues_its_own_line_across_gaps():
    months = np.arange(137)
    line = (np.sin(months * np.pi / 6) + 0.01 * (months % 12) * months)[:, None]
    values = line[:125].copy()
    values[[3, 40, 124]] = np.nan
    np.testing.assert_allclose(trend_and_season(values, 12), line, atol=1e-9)


def test_trend_season_spreads_as_the_noise_does():
    noise = np.random.default_rng(0).normal(size=(6000, 1))
    noise[2::12] *= 3
    assert trend_season(noise, 3).spread[:, 0] == pytest.approx([1, 1, 3], rel=0.1)


def test_damping_recovers_the_memory_of_red_noise():
    values = red_noise(24_000)
    values[-1] = 5
    found = damped_persistence(values, 3)
    assert found.mean[:, 0] == pytest.approx(5 * 0.8 ** np.arange(1, 4), abs=0.25)
    assert found.spread[:, 0] == pytest.approx(np.sqrt([1, 1.64, 2.05]), rel=0.05)


def test_a_series_that_ends_early_starts_from_its_own_last_month():
    values = red_noise(300)
    stale = values.copy()
    stale[-2:, 1] = np.nan
    found = damped_persistence(stale, 4)
    np.testing.assert_allclose(found.mean[:, 1], damped_persistence(values[:-2], 6).mean[2:, 1])
    np.testing.assert_allclose(found.mean[:, 0], damped_persistence(values, 4).mean[:, 0])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", [trend_season, damped_persistence])
def test_too_few_years_give_nan_and_a_constant_gives_itself(method):
    values = np.full((120, 3), 2.0)
    values[:-30, 0] = values[:, 1] = np.nan
    found = method(values, 12)
    assert np.isnan(found.mean[:, :2]).all()
    np.testing.assert_allclose(found.quantiles[:, 2], 2)

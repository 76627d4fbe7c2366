from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from ice_tables import tables

from iceblink.models.baselines import damped_persistence
from iceblink.models.sea_ice import boosting, gaussian_process, regression
from iceblink.models.sea_ice.history import History
from iceblink.models.sea_ice.observations import from_tables
from iceblink.models.sea_ice.predictors import describe
from iceblink.models.sea_ice.regions import TARGETS, columns

SPLIT = 168


@pytest.fixture(scope="module")
def past():
    return History.of(from_tables(tables(), pd.Timestamp("1997-01-01")))


@pytest.fixture(scope="module")
def cases(past):
    return describe(past, np.arange(past.issue), gaussian_process.backtest(past))


def cut(past, issue):
    return History(past.means[:issue], past.ends[:issue], past.weather[:issue], past.area[:issue])


def rms(values):
    return np.sqrt(np.nanmean(values**2))


@pytest.mark.parametrize("issue", [168, 175])
def test_a_backtested_issue_is_the_one_made_without_later_months(past, cases, issue):
    alone = gaussian_process.forecast(cut(past, issue), np.array([issue]))[0]
    np.testing.assert_allclose(cases.first_guess[issue], alone, atol=1e-8)


def test_the_factor_gives_the_textbook_conditional_mean():
    values = np.random.default_rng(0).normal(size=(200, 1))
    known = ~np.isin(np.arange(200), [40, 41, 77, 198, 199])
    kernel = gaussian_process.KERNEL
    covariance = gaussian_process._covariance(kernel, 3, 240)[:, np.flatnonzero(known)]
    expected = covariance[200:224:2] @ np.linalg.solve(covariance[:200][known], values[known])
    found = gaussian_process._continue(values, known, np.array([100]), kernel, 3)
    np.testing.assert_allclose(found[0], expected, atol=1e-8)


def test_last_days_sharpen_the_first_lead(past, cases):
    issues = np.arange(120, past.issue)
    monthly_only = gaussian_process.backtest(replace(past, ends=past.ends * np.nan))[issues, 0]
    damped = np.array([damped_persistence(past.means[:issue], 1).mean[0] for issue in issues])
    error = rms(cases.first_guess[issues, 0] - past.means[issues])
    assert error < 0.85 * rms(monthly_only - past.means[issues])
    assert error < 0.85 * rms(damped - past.means[issues])


def test_training_cases_hold_no_outcome_from_their_end_on(cases):
    known = np.isfinite(cases.between(0, SPLIT).miss[-12:, :, 0])
    assert known.sum(axis=1).tolist() == list(range(12, 0, -1))


def test_anomalies_are_read_from_the_right_neighbour(cases):
    kara, barents, laptev = columns("kara", "barents", "laptev")
    own = cases.predictors["last_day"]
    np.testing.assert_array_equal(cases.predictors["west"][..., kara], own[..., barents])
    np.testing.assert_array_equal(cases.predictors["east"][..., kara], own[..., laptev])


def test_loose_ice_shows_as_open_water_in_its_sea_and_the_total(past, cases):
    area = past.area.copy()
    area[-1, columns("laptev", "central-arctic")] *= 0.5
    before, after = (
        describe(each, np.array([past.issue]), cases.first_guess[-1:]).predictors["open_water"]
        for each in (past, replace(past, area=area))
    )
    assert np.flatnonzero((after > before)[0, 0]).tolist() == columns("north", "laptev")


def test_regression_shares_a_signal_within_a_hemisphere_and_season(cases):
    summer = np.isin(cases.issues % 12, [5, 6, 7])[:, None, None]
    miss = cases.predictors["west"] * summer
    miss[..., columns("kara")] = np.nan
    miss[..., TARGETS.index("bell-amundsen") :] = 0
    found = regression.learn(replace(cases, miss=miss))["coefficients"]
    west = found[:, 0, :, regression.PREDICTORS.index("west")]
    kara, ross = columns("kara", "ross")
    assert west[6, kara] > west[0, kara] + 0.15
    assert west[6, ross] == 0


def test_warm_months_enter_for_northern_series_only(past, cases):
    weather = np.random.default_rng(0).normal(size=past.weather.shape)
    weather[-2] += 10
    weather[-1] = np.nan
    issue = np.array([past.issue])
    case = describe(replace(past, weather=weather), issue, cases.first_guess[-1:])
    kara, ross = case.predictors["warmth"][0, 0, columns("kara", "ross")]
    assert kara > 1
    assert ross == 0


def test_boosted_quantiles_widen_where_misses_are_large(cases):
    large = cases.predictors["east"] > 0
    miss = np.random.default_rng(0).normal(size=large.shape) * np.where(large, 2, 0.5)
    noisy = replace(cases, miss=miss)
    later = noisy.between(SPLIT, 1000)
    quantiles = boosting.quantiles(boosting.learn_quantiles(noisy.between(96, SPLIT)), later)
    low, high = ((quantiles[..., level] - later.first_guess) / later.scale for level in (1, 5))
    assert 0.78 < ((low < later.miss) & (later.miss < high)).mean() < 0.86
    assert (high - low)[large[SPLIT:]].mean() > 3 * (high - low)[~large[SPLIT:]].mean()

"""The models on simulated gauges. This checks mechanisms; skill is measured in benchmarks/."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from iceblink.models.sea_level.altimetry import read_altimetry
from iceblink.models.sea_level.bridge import (
    Setting,
    Variances,
    learn_altimetry_variances,
    learn_gauge_variances,
)
from iceblink.models.sea_level.coast import MEDITERRANEAN
from iceblink.models.sea_level.outlook import estimate
from iceblink.models.sea_level.records import Gauges, build_records

MONTHS = pd.date_range("2000-01", periods=180, freq="MS")
RANDOM = np.random.default_rng(0)
SEA = 0.25 * np.arange(180) + 60 * np.sin(np.arange(180) * np.pi / 6) + RANDOM.normal(0, 45, 180)
LEVELS = pd.DataFrame(7000 + SEA[:, None] + RANDOM.normal(0, 8, (180, 4)), MONTHS, list("abcd"))
GRID = {"time": MONTHS, "lat": [42.0, 42.5], "lon": [5.0, 5.5, 6.0]}
HEIGHTS = xr.DataArray(SEA[:, None, None] + RANDOM.normal(0, 10, (180, 2, 3)), GRID) / 1000


def forecast(levels, heights=None, lon=5.0):
    sites = pd.DataFrame({"name": "", "lat": 43.0, "lon": lon, "flagged": False}, levels.columns)
    records = build_records(Gauges(sites, levels, levels, [], {}), {})
    altimetry = None if heights is None else read_altimetry(heights, MEDITERRANEAN, MONTHS)
    setting = Setting(records, altimetry)
    beside = None if altimetry is None else learn_altimetry_variances(setting)
    return estimate(setting, Variances(learn_gauge_variances(setting), beside))


def late(columns):
    levels = LEVELS.copy()
    levels.loc[MONTHS[165] :, list(columns)] = np.nan
    return levels


def gap_error(result, column=0):
    return np.sqrt(np.mean((result.mean[165:180, column] - LEVELS.iloc[165:, column]) ** 2))


def test_altimetry_bridges_the_gap_and_narrows_it():
    alone, bridged = forecast(late("abcd")), forecast(late("abcd"), HEIGHTS)
    assert gap_error(bridged) < 13 < 30 < gap_error(alone)
    assert bridged.spread[165:180].max() < 15 < 35 < bridged.spread[180:].min()


def test_gauges_that_report_sooner_bridge_it_too():
    assert gap_error(forecast(late("a"))) < 0.5 * gap_error(forecast(late("abcd")))


def test_an_empty_month_of_altimetry_is_forecast_without_it():
    heights = HEIGHTS.copy()
    heights[[20, 170]] = np.nan
    heights[175, 0, 0] = np.nan
    result = forecast(late("abcd"), heights)
    assert np.isfinite(result.mean[165:]).all()
    assert result.spread[170, 0] > 3 * result.spread[175, 0]


def test_a_gauge_far_from_the_altimetry_does_without():
    result = forecast(late("abcd"), HEIGHTS, lon=[5, 5, 5, 16])
    assert result.spread[175, 3] > 2 * result.spread[175, 0]


def test_a_young_gauge_takes_the_trend_of_its_neighbours():
    levels = LEVELS.copy()
    levels.loc[: MONTHS[149], "a"] = np.nan
    usual = forecast(levels).usual
    assert usual[-1, 0] - usual[-37, 0] == pytest.approx(0.25 * 36, abs=4)


def test_intervals_widen_with_the_uncertainty_of_the_trend():
    levels = LEVELS[["a"]].copy()
    levels[:156] = np.nan
    spread = forecast(levels).spread[:, 0]
    assert spread[-1] > spread[-13] > spread[-25]


@pytest.mark.parametrize("fault", [np.full(180, 7000.0), RANDOM.uniform(1000, 15000, 180)])
def test_a_stuck_or_raving_gauge_hardly_moves_the_others(fault):
    sound = forecast(late("abc"), HEIGHTS)
    spoilt = forecast(late("abc").assign(e=fault), HEIGHTS)
    assert np.abs(spoilt.mean - np.c_[sound.mean, spoilt.mean[:, 4]])[165:, :4].max() < 20
    assert spoilt.spread[180:, :4] == pytest.approx(sound.spread[180:], rel=0.2)

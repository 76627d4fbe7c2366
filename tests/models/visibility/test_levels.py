import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scores.categorical import BinaryContingencyManager

from iceblink.models.contract import LEVELS
from iceblink.models.visibility import levels, metrics


def reports(km, capped=False):
    time = pd.Timestamp("2020-07-01")
    return pd.DataFrame({"visibility_km": km, "visibility_capped": capped, "time": time})


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_level_includes_its_lower_bound(dtype):
    km = np.array([0, 0.05, 0.2, 0.5, 0.99, 1, 2, 4, 10, 20, 50, 90], dtype)
    assert list(levels.level_of(km)) == [0, 1, 2, 3, 3, 4, 5, 6, 7, 8, 9, 9]


def test_capped_reports_are_shared_out_as_the_uncapped_ones_above_the_cap():
    rows = pd.concat(
        [reports([0.7] * 2000 + [15] * 1000 + [30] * 3000), reports([10] * 4000, True)]
    )
    july = levels.monthly_frequencies(rows)[6]
    assert july[[3, 7, 8]] == pytest.approx([0.2, 0.2, 0.6], abs=0.002)


def test_quantiles_invert_the_chances_and_stay_in_order():
    chances = np.random.default_rng(0).dirichlet(np.full(10, 0.3), 200)
    quantiles = np.array(levels.quantiles_km(chances, (0.05, 0.5, 0.95)))
    assert (np.diff(quantiles, axis=0) >= 0).all() and quantiles.min() >= 0
    pairs = zip(levels.cumulative(chances), quantiles[1], strict=True)
    assert [levels.chance_below(below, km) for below, km in pairs] == pytest.approx([0.5] * 200)


def test_a_capped_report_does_not_punish_a_forecast_above_its_cap():
    below = levels.cumulative(np.eye(10)[[9]])
    assert metrics.ranked_probability(below, levels.possible_levels(reports([10], True))) == 0
    assert metrics.ranked_probability(below, levels.possible_levels(reports([10]))) == 2


def test_the_threat_score_agrees_with_the_scores_package():
    chance, luck = np.random.default_rng(0).random((2, 500))
    warned, happened = chance > 0.6, luck < chance**2
    oracle = BinaryContingencyManager(xr.DataArray(warned * 1.0), xr.DataArray(happened * 1.0))
    expected = float(oracle.equitable_threat_score())
    assert metrics.equitable_threat(warned, happened) == pytest.approx(expected)


def test_hit_rate_and_relative_error_count_levels_from_one():
    possible = levels.possible_levels(reports([1.5, 15, 10], [False, False, True]))
    assert metrics.level_errors(np.eye(10)[[3, 7, 0]], possible) == pytest.approx((0.5, 0.1))


def test_scores_are_split_by_season_and_surface():
    def columns(fog, prefix=""):
        return {prefix + name: fog for name in levels.BELOW}

    rows = pd.DataFrame(
        {"valid": pd.to_datetime(["2020-01-05", "2020-07-05"]), "observed": [0.6, 0.6]}
        | {"capped": False, "sea": 1, "ice_fraction": [0.9, 0.0]}
        | columns([0.5, 1.0])
        | columns(0.5, "baseline_")
    )
    found = metrics.scores(rows)
    assert found["brier_skill_1km"] == pytest.approx(0.5)
    assert (found["brier_skill_1km_winter"], found["brier_skill_1km_ice"]) == (0, 0)
    assert (found["brier_skill_1km_summer"], found["brier_skill_1km_water"]) == (1, 1)
    assert found["reliability_1km"] == pytest.approx(0.125)


@given(st.lists(st.sampled_from([0, 1e-9, 0.01, 0.3, 1]), min_size=10, max_size=10).filter(any))
@settings(max_examples=200)
def test_any_chances_give_ordered_quantiles_within_the_bounds(weights):
    chances = levels.normalised(np.array([weights], np.float32))
    km = np.ravel(levels.quantiles_km(chances, LEVELS))
    assert (np.diff([0, *km, levels.BOUNDS_KM[-1]]) >= 0).all()

import carbon_data
import numpy as np
import pandas as pd
import pytest

from iceblink.errors import NotEnoughData
from iceblink.models.arrays import unnest
from iceblink.models.carbon import ensemble, paper
from iceblink.models.carbon.anomalies import anomaly_effect, fit_anomalies
from iceblink.models.carbon.baseline import estimate_baseline, fit_baseline
from iceblink.models.carbon.features import assign_folds, fit_scaling, scaled, transformed
from iceblink.models.carbon.members import Effort, sample_weights
from iceblink.models.carbon.process import Process
from iceblink.models.carbon.spread import expected_shape, fit_spread

pytestmark = pytest.mark.xdist_group("fco2")  # One worker, so one fit.
EFFORT = Effort(trees_per_fold=3, epochs=8, inducing_points=60, kernel_steps=1)


def rmse(found, rows):
    return np.sqrt(np.mean((found.mean - rows["fco2_uatm"]) ** 2))


@pytest.fixture(scope="module")
def past():
    rows = carbon_data.rows(2005, 2012)
    return rows.assign(chl_mg_m3=rows["chl_mg_m3"].where(rows["time"].dt.month.between(3, 9)))


@pytest.fixture(scope="module")
def state(past):
    return ensemble.fit_ensemble(past, EFFORT, seed=1)


@pytest.fixture(scope="module")
def later():
    return carbon_data.rows(2024, 2025)


def test_it_follows_the_air_into_unseen_years_with_fair_intervals(state, past, later):
    found = ensemble.estimate(state, later)
    assert abs((found.mean - later["fco2_uatm"]).mean()) < 5  # The sea has gained 30 uatm.
    assert rmse(found, later) < 0.9 * rmse(estimate_baseline(fit_baseline(past), later), later)
    low, high = found.quantiles[:, [1, 5]].T
    assert 0.7 < later["fco2_uatm"].between(low, high).mean() < 0.9
    assert (np.diff(found.quantiles) > 0).all()


def test_each_row_gets_the_best_variant_that_it_can(state, later):
    rows = later.iloc[:6].copy()
    lacking = [[], ["chl_mg_m3"], ["mld_m"], ["chl_mg_m3", "mld_m"], ["sss"], ["sst_c"]]
    for at, names in enumerate(lacking):
        rows.loc[at, names] = np.nan
    chosen = ["satellite", "physical", "surface", "water-mass", "temperature", "position"]
    assert ensemble.best_variant(state, rows).tolist() == chosen
    assert np.isfinite(ensemble.estimate(state, rows).quantiles).all()


def test_cells_far_from_any_sample_get_wider_intervals(state, later):
    near = ensemble.without_predictors(later)
    far = near.assign(lat=88.5, lon=170.5)
    widths = [ensemble.estimate(state, rows).deviation for rows in (near, far)]
    assert (widths[1] > widths[0]).all()


def test_a_sample_moves_and_narrows_only_what_is_near_it(state, later):
    seen = later.iloc[[40]]
    rows = pd.concat([seen, seen.assign(lat=50.5), seen.assign(time=pd.Timestamp("2025-03"))])
    before = ensemble.estimate(state, rows)
    after = ensemble.estimate(state, rows, seen.assign(fco2_uatm=before.mean[0] - 60))
    moved = before.mean - after.mean
    assert moved[0] > 40 and 0 < moved[1] < 5 and moved[2] == 0
    assert after.deviation[0] < 0.6 * before.deviation[0]


def test_forecast_predictors_count_for_less(state, later):
    blind = ensemble.estimate(state, ensemble.without_predictors(later))
    known, forecast = (ensemble.estimate(state, later, forecast=it) for it in (False, True))
    assert (np.abs(forecast.mean - blind.mean) < np.abs(known.mean - blind.mean)).all()
    np.testing.assert_allclose(forecast.deviation, blind.deviation)


def test_a_warm_anomaly_is_learnt_and_counts_only_where_the_usual_is_known(state, past, later):
    process, random = Process(unnest("position/process", state), ()), np.random.default_rng(0)
    warming = random.normal(0, 2, len(past))
    samples = ensemble.without_predictors(past).assign(sst_c=past["sst_c"] + warming)
    fitted = fit_anomalies(process, samples, np.zeros(len(past)), 0.3 * warming)

    def effect(rows, warmer):
        rows = rows.assign(sst_c=rows["sst_c"] + warmer)
        return anomaly_effect(fitted, process, rows, np.zeros(len(rows)))

    assert (effect(later, 1) - effect(later, -1)).mean() == pytest.approx(0.6, abs=0.2)
    assert not effect(later, np.nan).any()
    assert np.abs(effect(later.assign(lat=-60.5), 1)).mean() < 0.2


def test_each_season_has_its_own_skew(past):
    is_spring = past["time"].dt.month.between(3, 6).to_numpy()
    errors = np.where(is_spring, -1, 1) * (np.random.default_rng(0).exponential(size=len(past)) - 1)
    spread = fit_spread(past, np.zeros(len(past)), np.zeros(len(past)), errors)
    may, november = expected_shape(spread, pd.DataFrame({"time": ["2020-05", "2020-11"]}))
    assert may[0] + may[-1] < -0.5 and november[0] + november[-1] > 0.5


def test_a_cruise_counts_no_more_than_a_lone_sample():
    lat = [70.5, 70.5, 71.5, 78.5]
    rows = pd.DataFrame({"time": pd.Timestamp("2020-05"), "lat": lat, "lon": [0.5, 1.5, 0.5, 0.5]})
    np.testing.assert_allclose(sample_weights(rows), [1 / 3, 1 / 3, 1 / 3, 1])


def test_a_short_record_fits_the_same_twice_and_a_shorter_one_is_refused():
    year = ensemble.without_predictors(carbon_data.rows(2010, 2010))
    first, second = (ensemble.fit_ensemble(year, EFFORT, seed=3) for _ in range(2))
    assert all(np.array_equal(first[name], second[name]) for name in first)
    with pytest.raises(NotEnoughData, match="needs 100 fCO2 samples"):
        ensemble.fit_ensemble(year[:50], EFFORT, seed=3)


def test_inputs_are_standardised_and_skewed_ones_logged():
    values = np.array([10.0, 1000.0])
    assert list(transformed("mld_m", values)) == [1, 3]
    assert list(transformed("sss", values)) == [10, 1000]
    assert scaled(fit_scaling(values[:, None]), values[:, None]).tolist() == [[-1], [1]]


def test_folds_hold_whole_years(past):
    assert (pd.Series(assign_folds(past)).groupby(past["time"].dt.year).nunique() == 1).all()


def test_the_papers_search_keeps_its_best_network_within_the_space(past):
    rows = paper.usable(past.assign(chl_model_mg_m3=0.5), "z1")
    held_out = assign_folds(rows) == 0
    one, four = (
        paper.fit_network(rows, "z1", held_out, paper.Search(trials, 2, 3, 24, 15), seed=1)
        for trials in (1, 4)
    )
    assert four["trial_rmse"] < one["trial_rmse"]
    inputs, *hidden, _ = four["widths"]
    assert inputs == 8 and 2 <= len(hidden) <= 3 and all(8 <= units <= 24 for units in hidden)
    found = paper.estimate_network(four, rows[held_out], "z1")
    assert rmse(found, rows[held_out]) == pytest.approx(four["rmse"], rel=0.01)
    assert four["rmse"] < 0.7 * rows["fco2_uatm"].std()


def test_the_papers_variants_keep_their_own_rows(past):
    rows = past.assign(fco2_uatm=past["fco2_uatm"].mask(past.index == 0, 190))
    assert len(paper.usable(rows, "z3")) == len(rows) - 1
    assert set(paper.usable(rows, "z2")["time"].dt.month) == set(range(3, 10))
    assert paper.usable(rows, "z1").empty

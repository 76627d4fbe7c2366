import numpy as np
import pandas as pd
import pytest

from benchmarks.visibility import diagnosis as benchmark
from benchmarks.visibility import stations
from iceblink.errors import NotEnoughData
from iceblink.models.visibility import features, levels
from iceblink.models.visibility.diagnosis import diagnose, diagnose_table, fit_diagnosis
from iceblink.models.visibility.network import fit_network, infer_level

EFFORT = 0.15


@pytest.fixture(scope="module")
def fitted(make_reports):
    return fit_diagnosis(make_reports(), 0, EFFORT)


def test_skill_on_real_stations_after_2012(real_data):
    early, late = stations.split(stations.read_stations(real_data))
    chances = diagnose(fit_diagnosis(early, 0, 0.3), late.drop(columns="visibility_km"))
    skill = benchmark.skill(chances, stations.climatology(early, late), late)
    assert skill["Brier skill 1 km"] >= 0.27 and skill["Brier skill 2 km"] >= 0.31


def test_neither_visibility_nor_the_order_of_rows_matters(fitted, make_reports):
    rows = make_reports("2021-06-01", 30)
    shuffled = rows.sample(frac=1, random_state=0).assign(visibility_km=0.1)
    assert diagnose(fitted, shuffled) == pytest.approx(
        diagnose(fitted, rows)[shuffled.index], abs=1e-5
    )


def test_any_gaps_give_a_distribution_unless_all_weather_is_missing(fitted, make_reports):
    rows = make_reports("2021-06-01", 30)
    names = ["time", "lat", "lon", *features.WEATHER]
    rows[names] = rows[names].mask(np.random.default_rng(0).random((len(rows), 7)) < 0.5)
    empty = rows[list(features.WEATHER)].isna().all(axis="columns").to_numpy()
    chances = diagnose_table(fitted, rows)
    assert empty.any() and np.isnan(chances[empty]).all()
    assert chances[~empty].min() >= 0 and chances[~empty].sum(1) == pytest.approx(1, abs=1e-5)
    assert diagnose_table(fitted, rows[:0]).shape == (0, 10)


def test_capped_reports_do_not_pile_up_at_their_cap(make_reports):
    rows = make_reports()
    capped = (rows["visibility_km"] >= 10) & (rows.index % 4 > 0)
    airports = rows.assign(
        visibility_km=rows["visibility_km"].mask(capped, 10), visibility_capped=capped
    )
    above_20 = diagnose(fit_diagnosis(airports, 0, EFFORT), rows)[:, 8:].sum(1).mean()
    assert above_20 == pytest.approx((rows["visibility_km"] >= 20).mean(), abs=0.04)


def test_surface_temperature_counts_over_water_and_not_over_ice(make_reports):
    rows = make_reports(days=200)
    cold = np.random.default_rng(0).random(len(rows)) < 0.5
    rows = rows.assign(
        surface_temperature_c=np.where(cold, 0, 8), visibility_km=np.where(cold, 0.3, 30)
    )
    model = fit_diagnosis(rows, 0, EFFORT)
    fog = {
        surface: diagnose(model, rows.assign(surface_temperature_c=surface))[:, :4].sum(1).mean()
        for surface in (0, 8, -20, np.nan)
    }
    assert fog[8] + 0.1 < fog[np.nan] < fog[0] - 0.1
    assert fog[-20] == fog[np.nan]


def test_neighbours_come_from_the_same_place_and_not_across_gaps():
    hours = pd.to_timedelta([0, 6, 30, 6, 12], unit="h")
    rows = pd.DataFrame({"time": pd.Timestamp("2020") + hours, "station": "SHIP", "lon": 0.0})
    rows = rows.assign(lat=[70, 70, 70, 80, 80], wind_speed_ms=[2.0, 8, 5, 20, 10])
    change = features.changes(rows, (features.WIND,))[features.WIND]
    assert change[3] == pytest.approx([3, np.nan, np.nan, -5, np.nan], nan_ok=True)
    assert change[-6] == pytest.approx([np.nan, -6, np.nan, np.nan, 10], nan_ok=True)


def test_a_home_that_has_seen_no_fog_still_fits(make_reports):
    rows = make_reports(days=40).assign(visibility_km=10.0, visibility_capped=True)
    assert diagnose(fit_diagnosis(rows, 0, EFFORT), rows)[:, 7:].sum(1).min() > 0.9


def test_too_few_reports_are_named(make_reports):
    with pytest.raises(NotEnoughData, match="has 16"):
        fit_diagnosis(make_reports(days=2), 0)


def test_the_papers_network_learns_each_month_apart(make_reports):
    rows = make_reports(days=60)
    wet, january = rows["relative_humidity_pct"] > 88, rows["time"].dt.month == 1
    rows["visibility_km"] = np.where(wet == january, 1.5, 15)
    inferred = infer_level(fit_network(rows, 0, members=2), rows)
    assert np.abs(inferred - levels.level_of(rows["visibility_km"])).mean() < 0.5

import numpy as np
import pandas as pd
import pytest

from iceblink.errors import NotEnoughData
from iceblink.models.sea_level.coast import MEDITERRANEAN
from iceblink.models.sea_level.quality import clean
from iceblink.models.sea_level.records import build_records, observed_signals, read_gauges
from iceblink.models.sea_level.signal import fill_short_gaps, fit_offsets, unify

MONTHS = pd.date_range("2000-01", "2019-12", freq="MS")
ISSUED = pd.Timestamp("2020-01-01")
SEA = pd.Series(
    60 * np.sin(np.arange(240) * np.pi / 6) + np.random.default_rng(0).normal(0, 40, 240), MONTHS
)


def gauges(count=5, noise=8):
    errors = np.random.default_rng(1).normal(0, noise, (len(MONTHS), count))
    return pd.DataFrame(SEA.to_numpy()[:, None] + errors + 7000 + 150 * np.arange(count), MONTHS)


def tables(levels):
    stations = pd.DataFrame(
        {"station": levels.columns, "lat": 43.0, "lon": 5.0 + levels.columns / 9}
    )
    values = levels.rename_axis(index="time", columns="station").stack().dropna()
    values = values.rename("level_mm").reset_index().assign(missing_days=0, attention=False)
    return stations.assign(name="PORT", flagged=False, problem=""), values


def test_modified_akima_fills_short_gaps_only_and_does_not_overshoot():
    step = [np.nan, 0, 0, 0, np.nan, 0, 9, 9, np.nan, 9, 9, *[np.nan] * 4, 9, 9, np.nan]
    filled = fill_short_gaps(pd.DataFrame({"a": step, "empty": np.nan}))["a"]
    assert filled.index[filled.isna()].tolist() == [0, 11, 12, 13, 14, 17]
    assert filled[[4, 8]].tolist() == pytest.approx([0, 9], abs=1e-9)


def test_offsets_hide_a_gauge_joining_or_leaving():
    levels = gauges(3, noise=0)
    levels.iloc[130:, 0] = levels.iloc[:100, 1] = levels.iloc[:200, 2] = np.nan
    signal = unify(levels, fit_offsets(levels))
    np.testing.assert_allclose(signal, SEA - SEA[:60].mean(), atol=1e-6)


def test_a_gauge_that_overlaps_no_other_is_not_tied_in():
    levels = gauges(2)
    levels.iloc[100:, 0] = levels.iloc[:110, 1] = np.nan
    assert fit_offsets(levels).index.tolist() == [1]


def test_an_outlier_and_a_datum_jump_are_mended_but_a_shared_storm_is_not():
    true = gauges()
    true.iloc[40] += 350
    faulty = true.copy()
    faulty.iloc[80, 1] += 400
    faulty.iloc[150:, 2] -= 300
    cleaned = clean(faulty, np.zeros((5, 5)))
    found = [(fault["target"], fault["kind"], fault["month"]) for fault in cleaned.faults]
    assert found == [("1", "outlier", "2006-09"), ("2", "datum jump", "2012-07")]
    assert cleaned.levels.isna().sum().tolist() == [0, 1, 0, 0, 0]
    np.testing.assert_allclose(cleaned.levels[2], true[2] - 300, atol=12)


def test_flagged_and_interpolated_values_are_not_observations():
    stations, values = tables(gauges(1))
    values.loc[3, "attention"], values.loc[7, "missing_days"] = True, 99
    read = read_gauges(stations, values, MEDITERRANEAN, ISSUED)
    assert MONTHS.difference(read.reported.index).tolist() == [MONTHS[3], MONTHS[7]]
    records = build_records(read, {"region-a": ["gauge-0"]})
    assert records.levels.loc[MONTHS[3]].isna().all()
    assert records.filled.loc[MONTHS[3]].notna().all()


def test_who_gets_no_forecast_and_why():
    levels = gauges(6)
    levels.loc["2015-01":, 1] = levels.loc["2015-02":, 2] = np.nan
    levels.loc[:"2019-05", 3] = levels[4] = np.nan
    stations, values = tables(levels)
    stations.loc[5, "flagged"] = True
    regions = {
        "empty": [],
        "flagged": ["gauge-5"],
        "old": ["gauge-1"],
        "fine": ["gauge-1", "gauge-0"],
    }
    records = build_records(read_gauges(stations, values, MEDITERRANEAN, ISSUED), regions)
    assert list(records.levels) == ["gauge-0", "gauge-2", "gauge-5", "fine"]
    assert records.left_out == {
        "gauge-1": "dormant since 2014-12",
        "old": "dormant since 2014-12",
        "gauge-3": "it has fewer than 12 months of data",
        "gauge-4": "it has no usable value",
        "empty": "no usable gauge lies in it",
        "flagged": "no usable gauge lies in it",
    }


@pytest.mark.parametrize(
    ("year", "cause"), [(1999, "had reported"), (2026, "a report in"), (2060, "a report in")]
)
def test_a_coast_without_an_active_gauge_says_so(year, cause):
    with pytest.raises(NotEnoughData, match=cause):
        build_records(read_gauges(*tables(gauges()), MEDITERRANEAN, pd.Timestamp(year, 1, 1)), {})


@pytest.mark.parametrize(("members", "step"), [(1, 300), (4, 0)])
def test_a_regions_truth_keeps_only_a_jump_that_it_cannot_confirm(members, step):
    levels = gauges()
    levels.iloc[150:, 0] += 300
    read = read_gauges(*tables(levels), MEDITERRANEAN, ISSUED)
    regions = {"region": [f"gauge-{number}" for number in range(members)]}
    truth = observed_signals(read, regions)["region"][MONTHS]
    modelled = build_records(read, regions).levels["region"][MONTHS]
    assert (truth - SEA)[150:].mean() - (truth - SEA)[:150].mean() == pytest.approx(step, abs=10)
    assert (modelled - SEA).std() < 12
    np.testing.assert_allclose(modelled[150:], truth[150:], atol=1)

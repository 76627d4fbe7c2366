import numpy as np
import pandas as pd
import pytest
from ice_tables import daily, tables, until

from benchmarks.sea_ice import data
from benchmarks.sea_ice.memory import TableView
from iceblink.errors import NotEnoughData
from iceblink.models.sea_ice.observations import from_tables, observe, truth
from iceblink.models.sea_ice.regions import SOUTHERN, TARGETS

ISSUED = pd.Timestamp("1995-07-01")
JUNE = daily().loc["1995-06"]


def test_trailing_means_are_centred_and_the_last_day_is_recovered():
    ice = from_tables(tables("regional-daily"), ISSUED)
    seas = [target for target in ice.targets if target != "south"]
    np.testing.assert_allclose(ice.monthly[seas].iloc[-1], JUNE[seas].mean(), atol=0.006)
    last_days = daily()[seas].reindex(ice.monthly.index + pd.offsets.MonthEnd())
    lagging = daily()[seas].rolling(5).mean().reindex(last_days.index)
    error = np.nanstd(ice.month_end[seas].to_numpy() - last_days.to_numpy())
    assert error < 0.5 * np.nanstd(lagging - last_days)


def test_nothing_from_the_issue_date_on_is_read():
    whole = from_tables(tables(), ISSUED)
    cut = from_tables({name: until(t, "1995-06-30") for name, t in tables().items()}, ISSUED)
    pd.testing.assert_frame_equal(whole.monthly, cut.monthly, check_exact=True)
    pd.testing.assert_frame_equal(whole.month_end, cut.month_end, check_exact=True)
    assert whole.issued == ISSUED
    assert whole.targets == list(TARGETS)


@pytest.mark.parametrize(
    ("series", "targets", "has_last_days"),
    [
        ("daily/north", ["north"], True),
        ("monthly", ["north", "south"], False),
        ("regional-monthly/south", ["south", *SOUTHERN], False),
        ("regional-daily/south", ["south", *SOUTHERN], True),
    ],
)
def test_any_subset_gives_what_it_can(series, targets, has_last_days):
    ice = from_tables(tables(series), ISSUED)
    assert ice.targets == targets
    np.testing.assert_allclose(ice.monthly.iloc[-1], JUNE[targets].mean(), atol=0.01)
    assert ice.month_end.iloc[-1].notna().all() == has_last_days


@pytest.mark.parametrize(("last_day", "complete"), [("1995-06-27", True), ("1995-06-26", False)])
def test_only_a_short_stall_is_bridged(last_day, complete):
    stalled = {"daily/north": until(tables()["daily/north"], last_day)}
    june = from_tables(stalled, ISSUED).monthly["north"].iloc[-1]
    assert june == pytest.approx(
        JUNE["north"].mean() if complete else np.nan, abs=0.02, nan_ok=True
    )


def test_every_other_day_gives_a_mean_but_a_long_hole_does_not():
    days = tables()["daily/north"][::2]
    holed = days[~days["time"].between("1995-05-10", "1995-05-20")]
    north = from_tables({"daily/north": holed}, ISSUED).monthly["north"]
    assert np.isnan(north["1995-05-01"])
    assert north["1995-06-01"] == pytest.approx(JUNE["north"].mean(), abs=0.02)


def test_monthly_files_carry_on_where_daily_ones_stop():
    nsidc = tables("daily/south", "monthly/south")
    nsidc["daily/south"] = until(nsidc["daily/south"], "1995-02-12")
    ice = from_tables(nsidc, ISSUED)
    assert ice.monthly["south"].notna().all()
    assert ice.month_end["south"].last_valid_index() == pd.Timestamp("1995-01-01")


def test_truth_holds_observed_months_only():
    rows = truth(
        TableView({"nsidc": {"daily/north": until(tables()["daily/north"], "1979-03-15")}}, ISSUED)
    )
    assert rows["valid"].dt.month.tolist() == [1, 2]
    assert rows.iloc[0].tolist() == [
        "north",
        pd.Timestamp("1979-01"),
        pytest.approx(daily().loc["1979-01", "north"].mean()),
    ]


@pytest.mark.parametrize("issued", [ISSUED, pd.Timestamp("1970-01-01")])
def test_no_data_says_what_to_run(issued):
    nsidc = {} if issued == ISSUED else tables()
    with pytest.raises(NotEnoughData, match="iceblink ingest nsidc"):
        observe(TableView({"nsidc": nsidc}, issued))


def test_real_daily_files_rebuild_the_published_monthly_values(real_data):
    nsidc, end = data.nsidc(real_data), pd.Timestamp("2025-09-01")
    rebuilt, published = (
        from_tables({name: t for name, t in nsidc.items() if step in name}, end).monthly["1989":]
        for step in ("daily", "monthly")
    )
    assert rebuilt.notna().all(axis=None)
    assert len(published.columns) == 16
    assert (rebuilt[published.columns] - published).abs().mean().max() < 0.005

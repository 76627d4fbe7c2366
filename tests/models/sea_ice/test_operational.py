from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from ice_tables import HUDSON_AREA, daily, runner, tables, until

from benchmarks.sea_ice.memory import TableView
from iceblink.errors import NotEnoughData
from iceblink.models.contract import DISTRIBUTION, QUANTILES, Job
from iceblink.models.sea_ice import operational
from iceblink.models.sea_ice.catalogue import MODELS
from iceblink.models.sea_ice.issue import to_forecast
from iceblink.models.sea_ice.members import ICE_ALONE
from iceblink.models.sea_ice.observations import from_tables
from iceblink.models.sea_ice.regions import SOUTHERN, TARGETS

pytestmark = pytest.mark.filterwarnings("error")
ISSUED = pd.Timestamp("1994-07-01")


@pytest.fixture(scope="module")
def fitted():
    made = runner(tables())
    made.forecast("operational", ISSUED)
    return made


def issue_from(nsidc, fitted, name="operational", **others):
    """Data that differ after January leave the year's fits as they were."""
    other = runner(nsidc, **others)
    other.fits = fitted.fits
    return other.forecast(name, ISSUED)


def width(forecast, target, lead=1):
    row = forecast.series.set_index(["target", "lead"]).loc[target, lead]
    return row["q90"] - row["q10"]


@pytest.mark.parametrize("name", [model.name for model in MODELS])
def test_every_model_gives_ordered_bounded_quantiles_for_all_series(fitted, name):
    forecast = fitted.forecast(name, ISSUED)
    rows = forecast.series.set_index(["target", "lead"])
    assert rows.index.tolist() == [(target, lead) for target in TARGETS for lead in range(1, 13)]
    assert rows.loc["kara", "valid"].tolist() == list(pd.date_range(ISSUED, periods=12, freq="MS"))
    assert (np.diff(rows[list(QUANTILES)]) >= 0).all()
    assert rows.loc["bering", list(DISTRIBUTION)].min(axis=None) == 0
    assert rows.loc["hudson", list(DISTRIBUTION)].max(axis=None) == pytest.approx(HUDSON_AREA)
    assert forecast.last_observed == pd.Timestamp("1994-06-01")
    assert not forecast.degraded


def test_an_open_sea_may_exceed_its_record_but_an_enclosed_one_not_its_area():
    ice = from_tables(tables(), ISSUED)
    high = np.tile(1.1 * ice.monthly.max(), (12, 1))
    rows = to_forecast(ice, high, np.repeat(high[..., None], 7, axis=-1)).series
    shares = rows.groupby("target")["q95"].max() / ice.monthly.max()
    assert shares[["south", "hudson"]].tolist() == pytest.approx([1.1, 1])


def test_southern_regions_add_up_to_the_total(fitted):
    means = fitted.forecast("operational", ISSUED).series.pivot(
        index="lead", columns="target", values="mean"
    )
    np.testing.assert_allclose(means[list(SOUTHERN)].sum(axis=1), means["south"])


def test_stale_regions_follow_a_fresh_total(fitted):
    nsidc = {
        name: until(t, "1994-02-28") if "regional" in name else t for name, t in tables().items()
    }
    both, alone = (
        issue_from(each, fitted).series.pivot(index="lead", columns="target", values="mean")
        for each in (nsidc, tables("daily"))
    )
    np.testing.assert_allclose(both[list(SOUTHERN)].sum(axis=1), both["south"])
    np.testing.assert_allclose(both["south"], alone["south"], atol=0.01)


def test_later_values_leave_the_issue_identical(fitted):
    changed = tables()
    for table in changed.values():
        table.loc[table["time"] >= ISSUED, table.columns[1:]] *= 3
    found = runner(changed).forecast("operational", ISSUED).series
    pd.testing.assert_frame_equal(
        found, fitted.forecast("operational", ISSUED).series, check_exact=True
    )


def test_a_stale_hemisphere_is_issued_wider_and_flagged(fitted):
    nsidc = {name: until(t, "1994-04-30") if "south" in name else t for name, t in tables().items()}
    stale, sound = issue_from(nsidc, fitted), fitted.forecast("operational", ISSUED)
    assert stale.degraded
    assert f"Observed only to 1994-04: south, {', '.join(SOUTHERN)}." in stale.notes
    assert width(stale, "ross") > 1.3 * width(sound, "ross")
    assert width(stale, "kara") == pytest.approx(width(sound, "kara"))


def test_a_stalled_daily_file_falls_back_on_the_monthly_mean(fitted):
    nsidc = tables()
    nsidc["daily/north"] = until(nsidc["daily/north"], "1994-06-15")
    stalled = issue_from(nsidc, fitted)
    assert stalled.degraded
    assert stalled.notes[0].endswith("stands in: north.")
    assert width(stalled, "north") > width(fitted.forecast("operational", ISSUED), "north")


def test_monthly_files_alone_issue_their_targets_and_name_the_rest():
    forecast = runner(tables("monthly")).forecast("operational", ISSUED)
    assert set(forecast.series["target"]) == {"north", "south"}
    assert forecast.notes[0].startswith("Not issued for lack of data: baffin, barents")
    assert not forecast.degraded


def test_era5_is_used_when_stored_and_its_absence_is_noted(fitted):
    assert ICE_ALONE in fitted.forecast("operational", ISSUED).notes
    # A sea temperature that gives away the ice of two months later.
    north = daily()["north"].resample("MS").mean()
    era5 = {"arctic": (280 - north.shift(-2)).to_frame("sst").reset_index()}
    issues = pd.date_range("1996-01-01", periods=11, freq="MS")
    errors = []
    for each in runner(tables("daily"), era5=era5), runner(tables("daily")):
        rows = each.hindcast(["regression"], issues).query("target == 'north' and lead == 2")
        errors.append(np.square(rows["mean"].to_numpy() - north[rows["valid"]]).mean())
    assert errors[0] < errors[1]
    assert ICE_ALONE not in issue_from(tables(), fitted, era5=era5).notes


def test_members_that_fail_are_left_out(fitted):
    def weights(name):
        if name == "boosting":
            raise MemoryError
        return fitted.weights(name, ISSUED)

    refit = Job(TableView(fitted.tables, pd.Timestamp("1994-01-01")), 0, weights)
    assert "boosting" not in operational.fit(refit)["members"]
    member = fitted.forecast("seasonal-gp", ISSUED)
    job = Job(TableView(fitted.tables, ISSUED), 0, weights, {"seasonal-gp": member})
    kara = (
        each.series.query("target == 'kara'")["mean"] for each in (operational.predict(job), member)
    )
    np.testing.assert_allclose(*kara)
    with pytest.raises(NotEnoughData, match="none of"):
        operational.predict(replace(job, members={}))


@pytest.mark.parametrize(
    ("name", "issued", "cause"),
    [
        ("seasonal-gp", "1988-01-01", "needs 12 years"),
        ("damped-persistence", "1981-01-01", "too short"),
        ("damped-persistence", "2001-01-01", "end in 1996-12"),
    ],
)
def test_too_short_or_too_old_a_record_names_the_cause(name, issued, cause):
    with pytest.raises(NotEnoughData, match=cause):
        runner(tables()).forecast(name, pd.Timestamp(issued))

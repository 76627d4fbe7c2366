import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import discharge

from iceblink.service import ingest
from iceblink.storage.content import Content


@pytest.fixture
def three_vintages(river_home, tmp_path):
    """Each holds its own number as every value."""
    home = river_home()
    for number, month in enumerate(["2010-01", "2012-01", "2014-01"]):
        path = tmp_path / "discharge.csv"
        discharge(month).assign(discharge=number).to_csv(path, index=False)
        ingest.load_files(home, "discharge", [path], pd.Timestamp(month) + pd.Timedelta(days=32))
    return home


def shown(view):
    rows = view.table("discharge", "monthly")
    return f"{rows.time.max():%Y-%m}", set(rows.discharge)


def view_of(home, issued, run_time):
    return home.view(home.product("river"), pd.Timestamp(issued), pd.Timestamp(run_time))


@pytest.mark.usefixtures("each_database")
def test_the_view_takes_the_newest_vintage_known_at_run_time(three_vintages):
    assert shown(view_of(three_vintages, "2013-06", "2013-06-04")) == ("2012-01", {1})
    assert shown(view_of(three_vintages, "2011-06", "2020-01-01")) == ("2011-05", {2})


def test_before_every_vintage_the_newest_is_cut_by_its_delay(three_vintages):
    assert shown(view_of(three_vintages, "2005-06", "2005-06-04")) == ("2005-05", {2})
    assert shown(view_of(three_vintages, "2005-06", "2005-05-20")) == ("2005-04", {2})


def test_a_back_test_sees_no_vintage_that_its_issue_does_not(three_vintages):
    view = view_of(three_vintages, "2013-06", "2013-06-04")
    assert shown(view.earlier(pd.Timestamp("2005-06"))) == ("2005-05", {1})
    assert shown(view.earlier(pd.Timestamp("2019-06"))) == shown(view)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(month=st.integers(2, 200), days_late=st.integers(0, 2000))
def test_no_view_shows_anything_after_its_cutoff(three_vintages, month, days_late):
    issued = pd.Timestamp("2000-01") + pd.DateOffset(months=month)
    view = view_of(three_vintages, issued, issued + pd.Timedelta(days=days_late))
    assert view.table("discharge", "monthly").time.max() < issued


def test_a_digest_depends_on_the_values_up_to_its_time_only(tmp_path):
    times = pd.date_range("2020-01-01", periods=4)
    grid = xr.Dataset({"sst": (("lat", "time"), np.arange(8.0).reshape(2, 4))}, {"time": times})
    whole, spoilt = Content.ordered(grid), Content.ordered(grid.where(grid.sst != 7, 0))
    assert whole.digest(times[2]) == spoilt.digest(times[2])
    assert whole.digest(times[2]) == Content.ordered(grid.isel(time=[2, 0, 1])).digest()
    assert whole.digest() != spoilt.digest()
    whole.write(tmp_path / "grid.nc")
    xr.testing.assert_equal(Content.read(tmp_path / "grid.nc").data, grid)

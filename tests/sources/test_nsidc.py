import re

import numpy as np
import pandas as pd
import pytest
from sqlmodel import select

from iceblink.service import ingest
from iceblink.simulation import nsidc as simulated
from iceblink.sources.nsidc import read_series
from iceblink.storage.tables import Refusal, Vintage

DAILY = "/north/daily/data/N_seaice_extent_daily_v4.0.csv"
REGIONAL = "/seaice_analysis/S_Sea_Ice_Index_Regional_Daily_Data_G02135_v4.0.xlsx"
SOUTH = simulated.regional_extents().loc["2023":"2024", list(simulated.SOUTHERN)]
NORTH = simulated.regional_extents().loc["2023":"2024", list(simulated.NORTHERN)].sum(axis=1)
GOOD = {
    DAILY: simulated.daily_csv(NORTH),
    REGIONAL: simulated.workbook(SOUTH, simulated.daily_sheet),
}


def spoilt(values, value):
    values = values.copy()
    values.loc["2024-06-01"] = value
    return values


@pytest.fixture
def pulled(make_home, server):
    server.files.update(GOOD)
    home = make_home(sources={"nsidc": {"url": server.url}}, enabled=["sea-ice"])
    intake = ingest.pull(home, "nsidc")
    assert (intake.stored, intake.problems) == (2, [])
    return home


@pytest.mark.parametrize(
    ("path", "content", "cause"),
    [
        (DAILY, GOOD[DAILY][:-9], "truncated"),
        (DAILY, GOOD[DAILY][:-36], "truncated"),
        (DAILY, b"", "empty"),
        (DAILY, b"\n<!DOCTYPE html><html>Maintenance</html>", "HTML page"),
        (DAILY, simulated.daily_csv(spoilt(NORTH, 0)), "all-zero extent.*2024-06-01"),
        (DAILY, simulated.daily_csv(spoilt(NORTH, 20)), "jump.*2024-06-01"),
        (DAILY, simulated.daily_csv(NORTH * 1e6), "outside 0 to 25"),
        (DAILY, simulated.daily_csv(NORTH[:-3]), "ends on 2024-12-28, earlier than the stored"),
        (DAILY, simulated.daily_csv(NORTH[200:]), "531 values"),
        (REGIONAL, GOOD[REGIONAL][:-500], "truncated"),
        (REGIONAL, simulated.workbook(spoilt(SOUTH, 0), simulated.daily_sheet), "all-zero"),
        (REGIONAL, simulated.workbook(SOUTH.iloc[:, 1:], simulated.daily_sheet), "lacks bell"),
    ],
    ids=lambda value: value[-24:] if isinstance(value, str) else "",
)
def test_a_bad_file_is_set_aside_and_the_last_good_one_stays(pulled, server, path, content, cause):
    server.files[path] = content
    (problem,) = ingest.pull(pulled, "nsidc").problems
    assert re.search(cause, problem) and path in problem
    assert len(pulled.store.all(select(Vintage))) == 2
    assert pulled.store.files.path(pulled.store.first(select(Refusal)).file).read_bytes() == content


def test_only_changed_values_make_a_vintage(pulled, server):
    assert ingest.pull(pulled, "nsidc").stored == 0
    assert [code for call, code in server.log if call.path == DAILY] == [200, 304]
    server.files[DAILY] = GOOD[DAILY].replace(b"\n", b"\r\n")
    assert ingest.pull(pulled, "nsidc").stored == 0
    server.files[DAILY] = simulated.daily_csv(NORTH + 0.01)
    assert ingest.pull(pulled, "nsidc").stored == 1


def test_a_renamed_release_is_reported(pulled, server, make_home):
    server.files.clear()
    assert "renamed" in ingest.pull(pulled, "nsidc").problems[0]
    new = make_home(sources={"nsidc": {"url": server.url}}, enabled=["sea-ice"])
    assert "sources.nsidc.version" in ingest.pull(new, "nsidc").problems[0]


def test_workbooks_and_both_monthly_layouts_give_back_their_values(tmp_path):
    def read(content):
        (path := tmp_path / "download").write_bytes(content)
        ((series, table),) = read_series(path).items()
        return series, table.set_index("time")

    months = SOUTH.resample("MS").mean()
    for extents, layout, step in (
        (SOUTH, simulated.daily_sheet, "daily"),
        (months, simulated.monthly_sheet, "monthly"),
    ):
        series, table = read(simulated.workbook(extents, layout))
        assert series == f"regional-{step}/south" and table.index.equals(extents.index)
        np.testing.assert_allclose(table[extents.columns], extents, atol=1e-8)
    for version in ("3.0", "4.0"):
        extent = pd.Series([3.5, np.nan], pd.to_datetime(["1987-01", "1988-01"]))
        series, table = read(simulated.monthly_csv(extent, "S", version))
        assert (series, table.south.tolist()) == ("monthly/south", [3.5])
    assert read(GOOD[DAILY])[0] == "daily/north"


def test_real_files_of_both_versions_load_in_any_order(make_home, real_data):
    home = make_home(enabled=["sea-ice"])
    paths = sorted(real_data.glob("nsidc/*/*"), reverse=True)
    assert ingest.load_files(home, "nsidc", paths).problems == []
    view = home.present_view(home.product("sea-ice"))
    north = view.table("nsidc", "daily/north").set_index("time").north
    assert (north.index[-1], north.iloc[-1]) == (pd.Timestamp("2025-10-05"), 5.667)
    regions = view.table("nsidc", "regional-daily/north").set_index("time")
    assert regions.shape[1] == 14 and regions.baffin["1979-01-01"] == pytest.approx(0.903186035)
    months = view.table("nsidc", "monthly/north").set_index("time").north
    assert months["2024-09-01"] == 4.35 and "1987-12-01" not in months

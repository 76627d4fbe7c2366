import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
from compliance_checker.runner import CheckSuite
from hypothesis import given
from hypothesis import strategies as st
from small_archive import MARKUP, ROUTE

from iceblink import exports
from iceblink.errors import BadInput

QUERIES = [
    ("sea-ice",),
    ("sea-ice", "--model=all", "--issued=all"),
    ("sea-level", "--issued=all"),
    ("carbon", "--target=box"),
    ("carbon", "--at=70,2", "--issued=all"),
    ("visibility", "--at=70,60"),
]
GRIDS = [("carbon",), ("visibility",), ("visibility", "--valid=2025-10-11")]


def as_text(value):
    return "" if value is None else str(value)


@pytest.mark.parametrize("asked", QUERIES, ids=" ".join)
def test_json_and_csv_hold_the_same_values(small_home, command, asked):
    records = json.loads(command("query", *asked, "--format=json"))
    lines = csv.DictReader(io.StringIO(command("query", *asked, "--format=csv").decode()))
    assert [{k: as_text(v) for k, v in row.items()} for row in records] == [
        {name: cell.removeprefix("'") for name, cell in line.items()} for line in lines
    ]
    assert {row["simulated"] for row in records} == {True}


@given(st.lists(st.floats(allow_infinity=False), min_size=1, max_size=5))
def test_no_digit_is_lost(values):
    rows = pd.DataFrame({"q50": values, "lead": 1})
    from_csv = pd.read_csv(io.StringIO(exports.to_csv(rows)), float_precision="round_trip")
    from_json = pd.DataFrame(json.loads(exports.to_json(rows)))
    for read in (from_csv, from_json):
        np.testing.assert_array_equal(read["q50"].astype(float), values)


def test_a_name_is_no_formula_in_csv_and_a_negative_number_stays_a_number():
    rows = pd.DataFrame({"name": [MARKUP, "@a", "-b", "c\rd", None], "q50": -1.5})
    lines = list(csv.reader(io.StringIO(exports.to_csv(rows), newline="")))
    assert [line[0] for line in lines[1:]] == [f"'{MARKUP}", "'@a", "'-b", "c\nd", ""]
    assert {line[1] for line in lines[1:]} == {"-1.5"}


def test_the_table_heads_what_all_rows_share(small_home, command):
    heading, columns, *lines = command("query", "sea-ice", "--target=north").decode().splitlines()
    assert "unit: million km2" in heading and "simulated: True" in heading
    assert columns.split()[:3] == ["valid", "lead", "mean"] and len(lines) == 12


def cf_complaints(path):
    suite = CheckSuite()
    suite.load_all_available_checkers()
    with suite.load_dataset(str(path)) as opened:
        results, crashes = suite.run_all(opened, ["cf:1.8"], skip_checks=[])["cf:1.8"]
    return [*crashes, *(m for each in results if each.value[0] < each.value[1] for m in each.msgs)]


@pytest.mark.parametrize("asked", [*QUERIES, *GRIDS], ids=" ".join)
def test_netcdf_passes_the_cf_checker(small_home, command, tmp_path, asked):
    command("query", *asked, "--format=netcdf", "--output", tmp_path / "out.nc")
    assert cf_complaints(tmp_path / "out.nc") == []
    with xr.open_dataset(tmp_path / "out.nc") as data:
        assert data.attrs["title"].startswith("SIMULATED")


def test_the_cf_checker_can_fail(tmp_path):
    xr.Dataset({"q50": ("x", [1.0], {"units": "million km2"})}).to_netcdf(tmp_path / "bad.nc")
    assert any("million km2" in complaint for complaint in cf_complaints(tmp_path / "bad.nc"))


def test_netcdf_holds_the_rows(archive, command, tmp_path):
    (tmp_path / "out.nc").write_bytes(
        command("query", "sea-ice", "--issued=all", "--format=netcdf")
    )
    with xr.open_dataset(tmp_path / "out.nc") as data:
        series = data.sel(target="south", issued="2025-06-01")
        rows = archive.query("sea-ice", "south", issued="2025-06")
        np.testing.assert_array_equal(series["q90"], rows["q90"])
        np.testing.assert_array_equal(series["valid"], rows["valid"])
        assert (series["q90"].attrs["units"], float(series["live"][0])) == ("1e6 km2", 0)


def test_a_point_keeps_each_field_in_its_own_unit(archive):
    point, whole = archive.dataset("carbon", at="70,2"), archive.dataset("carbon")
    for name in ("fco2_q50", "flux_q05"):
        assert point[name].attrs["units"] == whole[name].attrs["units"]
        np.testing.assert_allclose(point[name].squeeze(), whole[name].sel(lat=70, lon=2))


def test_several_grids_are_refused(archive):
    with pytest.raises(BadInput, match="one issue of one model"):
        archive.dataset("visibility", issued="all")


def test_alert_areas_are_geojson_cut_at_the_date_line(small_home, command):
    collection = json.loads(command("alerts", "areas"))
    shapes = {each["properties"]["target"]: each["geometry"] for each in collection["features"]}
    assert collection["simulated"] is True and shapes["north"] is None
    assert shapes["kara-gate"] == {"type": "Point", "coordinates": [58.0, 70.4]}
    assert shapes[ROUTE.target]["coordinates"] == [
        [[170, 70], [180, 70.5]],
        [[-180, 70.5], [-170, 71]],
    ]
    sector = shapely.geometry.shape(shapes["metarea-xxi"])
    assert [sector.contains(shapely.Point(lon, 75)) for lon in (170, -175, 0)] == [
        True,
        True,
        False,
    ]
    assert all(part.exterior.is_ccw for part in sector.geoms)

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
from small_archive import grid, sea_ice, stand_ins, store

from iceblink import Archive
from iceblink.arguments import parse_point, parse_span, parse_time
from iceblink.errors import BadInput, IceblinkError
from iceblink.service import verifying
from iceblink.storage import points, queries

DAY = pd.Timestamp("2025-01-01")


def test_the_default_is_the_latest_operational_issue(archive):
    rows = archive.query("sea-ice")
    assert set(zip(rows["model"], rows["issued"], strict=True)) == {
        ("operational", pd.Timestamp("2025-10-01"))
    }
    assert list(rows["lead"]) == [*range(1, 13)] * 2


@pytest.mark.parametrize(
    ("asked", "leads"),
    [
        ({"issued": "all", "valid": "2025-09"}, [5, 4, 3, 2, 1]),
        ({"issued": "2025-06..2025-07", "valid": "2025-09-01"}, [4, 3]),
        ({"issued": "2025-08..", "valid": "2025-10"}, [3, 2, 1]),
        ({"model": "ALL", "valid": "2025-12"}, [3, 3]),
    ],
)
def test_one_date_is_followed_through_the_issues(archive, asked, leads):
    assert list(archive.query("sea-ice", "north", **asked)["lead"]) == leads


def test_names_may_be_typed_in_any_case(archive):
    typed = archive.query("Sea_Ice", " North", "Damped_Persistence", "Latest")
    assert typed.equals(archive.query("sea-ice", "north", "damped-persistence"))
    assert set(archive.query("visibility", "Kara Gate")["target"]) == {"kara-gate"}
    assert set(archive.query("carbon", "FCO2", at=(70, 2))["target"]) == {"fco2"}
    assert set(archive.skill("SEA-ICE", "Lead", "North", "Operational")["model"]) == {
        "operational",
        "damped-persistence",
    }


@pytest.mark.parametrize(
    ("product", "asked", "message"),
    [
        ("seaice", {}, "did you mean sea-ice"),
        ("sea-ice", {"target": "Nort"}, "did you mean north"),
        ("sea-ice", {"model": "operatonal"}, "did you mean operational"),
        ("sea-ice", {"issued": "lastest"}, "did you mean latest"),
        ("sea-ice", {"issued": "2025-07-04"}, "the nearest is 2025-07-01"),
        ("sea-ice", {"issued": "1700"}, "the nearest is 2025-05-01"),
        ("sea-ice", {"issued": "2001..2002"}, "from 2025-05-01 to 2025-10-01"),
        ("sea-ice", {"valid": "2025-06"}, "has steps from 2025-10-01 to 2026-09-01"),
        ("sea-ice", {"at": "70,0"}, "no grid"),
        ("carbon", {"target": "Flux"}, "flux is a field of the grid"),
        ("carbon", {"at": "70,-2"}, "on land"),
        ("carbon", {"at": "50,0"}, "outside the grid, whose cells lie at latitudes 68 to 72"),
        ("carbon", {"at": "70,2", "target": "flax"}, "did you mean flux"),
        ("visibility", {"at": "70,60", "valid": "2025-10-10T01"}, "valid at 2025-10-10T01:00"),
        ("visibility", {"at": "70,60", "valid": "2020"}, "valid at 2020-01-01"),
        ("river", {}, "`iceblink run river` makes one"),
    ],
)
def test_an_empty_answer_names_its_cause(archive, product, asked, message):
    with pytest.raises(IceblinkError, match=message):
        archive.query(product, **asked)


def test_reading_makes_no_archive(tmp_path):
    with pytest.raises(IceblinkError, match="no archive"):
        Archive(tmp_path / "typo").query("sea-ice")
    assert not list(tmp_path.iterdir())


@pytest.mark.usefixtures("each_database")
def test_live_comes_before_hindcast_and_then_the_newest_revision(make_home):
    home = make_home()
    for miss, kind in ((1, "hindcast"), (2, "live"), (3, "live"), (4, "hindcast")):
        store(home, "sea-ice", DAY, *sea_ice(DAY, miss), kind=kind)
    archive, expected = Archive(home.settings.home), sea_ice(DAY, 3)[0]
    assert list(archive.query("sea-ice")["q50"]) == list(expected["q50"])
    assert list(archive.query("sea-ice", "North", issued="2025..", valid=DAY)["revision"]) == [2]
    assert list(archive.issues("sea-ice")["revision"]) == [2]


def test_an_answer_is_kept_until_the_next_issue(make_home, monkeypatch):
    home, reads, read = make_home(), [], queries.forecasts
    monkeypatch.setattr(queries, "forecasts", lambda *asked: reads.append(asked) or read(*asked))
    store(home, "sea-ice", DAY, *sea_ice(DAY, 0))
    archive = Archive(home.settings.home)
    spoilt = archive.query("sea-ice")
    spoilt.loc[:, "q50"] = -1.0
    assert (archive.query("sea-ice")["q50"] > 0).all() and len(reads) == 1
    store(home, "sea-ice", DAY, *sea_ice(DAY, 1))
    assert set(archive.query("sea-ice")["revision"]) == {1}


def test_a_target_that_the_latest_issue_lacks_is_not_called_unknown(make_home):
    home, later = make_home(), pd.Timestamp("2025-02-01")
    store(home, "sea-ice", DAY, *sea_ice(DAY, 0))
    store(home, "sea-ice", later, sea_ice(later, 0)[0].query("target == 'north'"))
    archive = Archive(home.settings.home)
    with pytest.raises(IceblinkError, match="has no series for south"):
        archive.query("sea-ice", "south")
    assert len(archive.query("sea-ice", "south", issued="all")) == 12


def test_a_point_gives_its_cell_of_the_grid(archive):
    rows = archive.query("visibility", at="71.2N, 297E")
    cell = archive.dataset("visibility").sel(lat=70, lon=-60)
    assert set(zip(rows["lat"], rows["lon"], strict=True)) == {(70, -60)}
    np.testing.assert_allclose(rows["q90"], cell["visibility_q90"])
    np.testing.assert_allclose(rows["p_below_1km"], cell["p_below_1km"])


def test_a_grid_across_the_date_line_has_no_cell_in_its_gap():
    lon = np.array([-179.5, -178.5, 178.5, 179.5])
    data = grid([DAY], [1], np.array([70.0, 71]), lon, {"x": (1, "m")})
    asked = pd.DataFrame({"field": "x", "valid": DAY, "lat": 70, "lon": [179.9, 181.4, 170, 0]})
    assert list(points.sample(data, asked)["lon"]) == [179.5, -178.5]


def test_a_point_does_not_load_the_grid(make_home):
    home, valid = make_home(), pd.date_range(DAY, periods=4, freq="MS")
    data = grid(
        valid, [1, 2, 3, 4], np.arange(40.0, 90), np.arange(-180, 180, 0.25), {"x": (1, "m")}
    )
    store(home, "sea-ice", DAY, sea_ice(DAY, 0)[0], data)
    archive = Archive(home.settings.home)
    archive.query("sea-ice", at=(60, 0))
    tracemalloc.start()
    archive.query("sea-ice", at=(70, 10))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data["x_q50"].astype("float32").nbytes / 2


@pytest.mark.parametrize(
    "asked", [{}, {"target": "north", "issued": "all", "valid": "2025-09"}, {"model": "all"}]
)
def test_the_usual_queries_scan_no_table(archive, asked):
    engine, statements = archive.home.store.engine, []
    sa.event.listen(engine, "before_cursor_execute", lambda *call: statements.append(call[2:4]))
    archive.query("sea-ice", **asked)
    statement, values = next(each for each in statements if "FROM forecasts" in each[0])
    with engine.connect() as connection:
        plan = [
            row[3] for row in connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {statement}", values)
        ]
    assert [step for step in plan if step.startswith("SCAN") and "identity" not in step] == []


def test_skill_keeps_live_and_hindcast_apart_and_matches_a_sum_by_hand(archive):
    table = archive.skill("sea-ice", by=()).set_index(["kind", "model"])
    assert list(table["count"]) == [28, 28, 2, 2]
    own = table.loc["hindcast", "operational"]
    assert own["rmse"] == pytest.approx(0.1)
    assert own["rmse_skill"] == pytest.approx(1 - 0.1 / 0.8)
    assert list(table["coverage_80"]) == [0, 1, 0, 1]
    assert list(archive.skill("sea-ice", (), "north", issued="2025-08")["count"]) == [2, 2]


@pytest.mark.parametrize("asked", [{"by": "leed"}, {"target": "nort"}, {"model": "operatonal"}])
def test_skill_offers_the_nearest_name(archive, asked):
    with pytest.raises(BadInput, match="did you mean"):
        archive.skill("sea-ice", **asked)


@pytest.mark.parametrize(
    "text",
    ["2025/10/1 06:00", "2025-10-01t06:00z", "2025-10-01 06:00 UTC", "2025-10-01T08:00+02:00"],
)
def test_times_as_people_type_them(text):
    assert parse_time(text) == pd.Timestamp("2025-10-01 06:00")


@pytest.mark.parametrize(
    "text", ["01/02/2024", "2025-13-01", "2025-02-30", "9999", "", "now", "nat"]
)
def test_a_doubtful_time_is_refused(text):
    with pytest.raises(BadInput, match="not a date"):
        parse_time(text)


def test_a_period_includes_all_of_its_last_month():
    assert parse_span("2024..2024-02") == (
        pd.Timestamp("2024"),
        pd.Timestamp("2024-02-29 23:59:59"),
    )
    with pytest.raises(BadInput, match="ends before"):
        parse_span("2025..2024")


@pytest.mark.parametrize(
    "text", ["66.5,-57.5", "66.5 -57.5", "66.5°N, 57.5°W", "(66.5; \u221257.5)"]
)
def test_positions_as_people_type_them(text):
    assert parse_point(text) == (66.5, -57.5)


@pytest.mark.parametrize("text", ["66,5,57,5", "66.5", "57W,66N", "66,-57W", "100,0", "nan,0"])
def test_a_doubtful_position_is_refused(text):
    with pytest.raises(BadInput):
        parse_point(text)


def test_skill_counts_what_a_model_failed_to_forecast(make_home):
    home, months = make_home(), pd.date_range("2022-01", periods=30, freq="MS")
    with stand_ins():
        for issued in months:
            store(home, "sea-ice", issued, sea_ice(issued, 0.8)[0][:1], model="damped-persistence")
            if issued not in months[3:5]:
                store(home, "sea-ice", issued, sea_ice(issued, issued.month / 20)[0][:1])
        verifying.verify(home, "sea-ice")
    own = Archive(home.settings.home).skill("sea-ice").set_index("model").loc["operational"]
    assert list(own[["count", "missing", "missing_issues"]]) == [28, 2, 2]
    assert 0 < own["crps_skill_low"] < own["crps_skill"] < own["crps_skill_high"] < 1

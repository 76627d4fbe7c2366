import numpy as np
import pandas as pd
import pytest

from iceblink.errors import BadInput, NotPublished
from iceblink.simulation.ghcnh import AIRPORT, simulate, station_file
from iceblink.sources.ghcnh import SOURCE, STATIONS

DAY = pd.Timestamp("2025-01-01")


def edited(*changes):
    """An airport's file, with one row for each set of changes to its first."""
    header, first = (
        line.split("|") for line in station_file(AIRPORT, DAY).decode().split("\n")[:2]
    )
    rows = [
        dict(zip(header, first, strict=True)) | {"DATE": f"2025-01-01T{hour:02d}:00:00"} | change
        for hour, change in enumerate(changes)
    ]
    return pd.DataFrame(rows).to_csv(sep="|", index=False)


def test_both_layouts_give_the_same_reports(shelf):
    (new,), (old,) = (shelf.read(SOURCE, station_file(AIRPORT, DAY, old=o)) for o in (False, True))
    pd.testing.assert_frame_equal(new.data, old.data)
    assert new.data["time"].dt.hour.tolist() == [0, 6, 12, 18]
    assert new.part == f"{AIRPORT}-2025"


def test_airport_ceilings_are_lower_bounds(shelf):
    cases = [("9.999", "FM15"), ("16.093", ""), ("24.14", "FM15"), ("8", "FM15"), ("10", "FM12")]
    content = edited(*({"visibility": km, "visibility_Report_Type": kind} for km, kind in cases))
    reports = shelf.read(SOURCE, content)[0].data
    assert reports["visibility_km"].tolist() == [10, 16.093, 24.14, 8, 10]
    assert reports["visibility_capped"].tolist() == [True, True, True, False, False]


def test_failed_and_absurd_values_are_blanked(shelf):
    content = edited(
        *({"wind_speed_Quality_Code": code} for code in ("", "A", "2", "s", "5")),
        {"wind_speed_Quality_Code": "5", "wind_speed_Source_Code": "343"},
        {"wind_speed": "999.9"},
        {"visibility_Quality_Code": "7"},
    )
    kept = shelf.read(SOURCE, content)[0].data["wind_speed_ms"].notna()
    assert kept.tolist() == [True, True, False, False, False, True, False]


def test_one_routine_report_is_kept_for_each_hour(shelf):
    content = edited(
        {"DATE": "2025-01-01T00:53:00"},
        {"DATE": "2025-01-01T01:02:00", "visibility_Report_Type": "FM16"},
        {"DATE": "2025-01-01T01:20:00"},
        {"DATE": "2025-01-01T01:53:00"},
    )
    assert shelf.read(SOURCE, content)[0].data["time"].dt.minute.tolist() == [53, 53]


def test_a_file_that_breaks_off_is_refused(shelf):
    with pytest.raises(BadInput, match="line 5 has"):
        shelf.read(SOURCE, station_file(AIRPORT, DAY)[:-60])


def test_settled_years_are_pulled_once_and_fog_follows_humidity(server, shelf):
    settings = simulate(server, shelf.now) | {"stations": [STATIONS[0], "XXM00000000"]}
    assert shelf.pull(SOURCE, settings) == []
    reports = pd.concat(shelf.parts["ghcnh", "reports"].values())
    assert pd.Timedelta(0) < shelf.now - reports["time"].max() < pd.Timedelta(days=3)
    fog = (reports["visibility_km"] < 1).groupby(reports["relative_humidity_pct"] > 97).mean()
    np.testing.assert_array_less([fog[False], 0.8], [0.05, fog[True]])
    server.log.clear()
    shelf.pull(SOURCE, settings)
    assert [call.path[-8:] for call, status in server.log if status == 200] == ["2026.psv"]
    assert "has a file" in SOURCE.probe(shelf.request(SOURCE, settings))


def test_a_moved_archive_is_a_failure(server, shelf):
    with pytest.raises(NotPublished, match="no station gave reports for 2023-2026"):
        shelf.pull(SOURCE, {"url": server.url})

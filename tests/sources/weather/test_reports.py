import pandas as pd
import pytest

from iceblink.errors import BadInput
from iceblink.sources.reports import REPORT_COLUMNS, SOURCE, read_conditions

HEADER = "time,station,lat,lon,air_temperature_c,relative_humidity_pct,wind_speed_ms,pressure_hpa"


def log(*visibilities, month="2024-07", header=HEADER + ",visibility_km"):
    rows = (
        f"{month}-{day:02d}T06:00Z,Aurora,71.5,190,2.0,93,6.5,1008,{visibility}\n"
        for day, visibility in enumerate(visibilities, start=1)
    )
    return header + "\n" + "".join(rows)


def test_reports_are_completed_and_rows_without_visibility_left_out(shelf, caplog):
    (batch,) = shelf.read(SOURCE, log(0, "", 20))
    assert tuple(batch.data) == REPORT_COLUMNS
    assert batch.data["visibility_km"].tolist() == [0, 20]
    assert batch.data.loc[0, ["lon", "dew_point_c"]].tolist() == pytest.approx([-170, 1], abs=0.02)
    assert "left out 1 rows" in caplog.text


def test_a_dew_point_serves_for_humidity(shelf):
    content = log(5).replace("relative_humidity_pct", "Dew point (°C)").replace(",93,", ",1.0,")
    (batch,) = shelf.read(SOURCE, content)
    assert batch.data["relative_humidity_pct"][0] == pytest.approx(93, abs=0.2)


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        ("lat,lon", "71°30.0'N,170 15 W"),
        ("lat,N/S,lon,E/W", "71.5,N,170.25,W"),
        ("lat_deg,lat_min,lon_deg,lon_min", "71,30,-170,15"),
    ],
)
def test_positions_as_a_bridge_writes_them(names, cells, shelf):
    (batch,) = shelf.read(SOURCE, log(5).replace("lat,lon", names).replace("71.5,190", cells))
    assert batch.data.loc[0, ["lat", "lon"]].tolist() == [71.5, -170.25]


def test_a_time_of_day_beside_the_date_is_never_lost(shelf):
    def read(title, clock="06:30"):
        content = log(5).replace("time,", f"date,{title},").replace("T06:00Z", f",{clock}")
        return shelf.read(SOURCE, content)[0].data["time"][0]

    assert read("Time (GMT)") == pd.Timestamp("2024-07-01 06:30")
    assert read("time", "00:00") == pd.Timestamp("2024-07-01")
    assert read("time_utc", "2024-07-01T00:00Z") == pd.Timestamp("2024-07-01")
    for clock in ("06:30", "0630", "2024-07-01 06:30"):
        with pytest.raises(BadInput, match="'Local time' looks like the time of day"):
            read("Local time", clock)


@pytest.mark.parametrize(
    ("names", "first", "second"),
    [
        ("date,hour,minute", "2024-07-01,0,15", "2024-07-01,6,0"),
        ("Year,Month,Day,Hour,Minute", "2024,7,1,0,15", "2024,7,1,6,0"),
        ("year,month,day,time", "2024,07,01,00:15", "2024,07,01,06:00"),
        ("date,time,tz", "2024-07-01,15,UTC", "2024-07-01,600,+00:00"),
        ("date,time", "2024-07-01T00:00:00,00:15", "2024-07-01T00:00:00,06:00"),
        ("date,time,UTC", "2024-07-01,02:15,00:15", "2024-07-01,08:00,06:00"),
        ("time,time_utc", "2024-07-01 02:15,2024-07-01 00:15", "2024-07-01 08:00,2024-07-01 06:00"),
    ],
)
def test_a_time_spread_over_columns(names, first, second, shelf):
    content = log(5, 5).replace("time,", f"{names},").replace("2024-07-01T06:00Z", first)
    (batch,) = shelf.read(SOURCE, content.replace("2024-07-02T06:00Z", second))
    assert list(batch.data["time"].astype(str)) == ["2024-07-01 00:15:00", "2024-07-01 06:00:00"]


def test_ways_of_saying_or_more(shelf):
    def capped(content):
        return (
            shelf.read(SOURCE, content)[0].data.query("visibility_capped")["visibility_km"].tolist()
        )

    assert capped(log(">10", "20+", "≥ 4 km", 9.999, 10, 3)) == [10, 20, 4, 10]
    assert capped(log("10,Yes", "10,", header=HEADER + ",visibility_km,capped")) == [10]
    assert capped(log(2, *[10] * 12)) == [10] * 12
    assert capped(log(30, *[10] * 12)) == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (log(9999), "line 2, column visibility_km: '9999' is outside 0 to 200 km"),
        (log(5).replace(",93,", ",0.93,"), "is a fraction"),
        (log(5).replace("relative_humidity_pct", "x"), "needs a column relative_humidity_pct"),
        (log(5).replace("wind_speed_ms", "wind_speed_kt"), "no column named wind_speed_ms"),
        (log("5,perhaps", header=HEADER + ",visibility_km,capped"), "neither yes nor no"),
        (log(), "no row"),
        (log("5,+02:00", header=HEADER + ",visibility_km,Time zone"), "zone other than UTC"),
        (log(5).replace("km\n", "km\nUTC,,N,deg W,C,%,m/s,hPa,km\n"), "lon in 'deg W'"),
        (log(5).replace("km\n", "km\nUTC,,N,E,C,%,Bft,hPa,km\n"), "wind_speed_ms in 'Bft'"),
    ],
)
def test_refusals(content, message, shelf):
    with pytest.raises(BadInput, match=message):
        shelf.read(SOURCE, content)


def test_a_grown_log_replaces_itself_and_next_months_adds(shelf):
    contents = log(1, 2), log(1, 2, 3), log(1, 2, month="2024-08")
    short, grown, following = (shelf.read(SOURCE, content)[0] for content in contents)
    assert short.part == grown.part != following.part
    SOURCE.check(grown, short.data)
    with pytest.raises(BadInput, match="would replace a file that had 3"):
        SOURCE.check(short, grown.data)


def test_conditions_keep_every_row_and_need_no_visibility(tmp_path):
    path = tmp_path / "voyage.csv"
    path.write_text(log("b", "a", header=HEADER + ",note").replace(",71.5,", ",,", 1))
    table = read_conditions(path)
    assert table.rows["note"].tolist() == ["b", "a"]
    assert table.values["lat"].isna().tolist() == [True, False]


def test_real_station_reports(real_data, shelf):
    path = real_data / "visibility/station_reports.csv.gz"
    (batch,), expected = shelf.read(SOURCE, path), pd.read_csv(path).drop_duplicates()
    for name in expected.select_dtypes("number"):
        assert batch.data[name].sum() == pytest.approx(expected[name].sum())
    assert not batch.data["visibility_capped"].any()

import gzip
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from iceblink.errors import BadInput, NotPublished
from iceblink.simulation.icoads import record, simulate
from iceblink.sources.icoads import SOURCE, newest_files, read_ships
from iceblink.sources.weather import imma

SHIP = {"YR": 2020, "MO": 7, "DY": 4, "HR": 6.5, "LAT": 71.3, "LON": 338.8, "ID": "LAHV"} | {
    "W": 0,
    "VV": 94,
    "SLP": 1010.2,
    "AT": -5.9,
    "DPT": -6.9,
    "SST": 0,
}


def ships(shelf, *changes):
    batches = shelf.read(SOURCE, b"".join(record(SHIP | change) for change in changes))
    return batches[0].data if batches else pd.DataFrame()


def test_a_record_is_decoded_and_zero_is_a_value(shelf):
    report = ships(shelf, {}).iloc[0]
    assert report[["time", "station"]].tolist() == [pd.Timestamp("2020-07-04 06:30"), "LAHV"]
    assert report.iloc[2:].tolist() == pytest.approx(
        [71.3, -21.2, -5.9, -6.9, 92.6, 0, 0, 1010.2, 1, False], abs=0.05
    )


@pytest.mark.parametrize(
    "change",
    [
        {"LAT": 64.9},
        {"PT": 7},
        {"VV": 5},
        {"MO": 2, "DY": 30},
        {"HR": 25},
        {"VV_NCDC": "4"},
        {"LAT_NCDC": "7"},
        {"VV_MQCS": "3"},
        {"LAT_MQCS": "4"},
    ],
)
def test_unwanted_records_are_dropped(change, shelf):
    assert ships(shelf, change).empty


def test_a_failed_factor_is_blanked_and_the_report_kept(shelf):
    flags = [{"AT_NCDC": "3"}, {"AT_MQCS": "1"}, {"AT_NCDC": "5"}, {"AT_MQCS": "2"}]
    reports = ships(shelf, *(flag | {"HR": hour} for hour, flag in enumerate(flags)))
    assert reports["air_temperature_c"].notna().tolist() == [True, True, False, False]


def test_a_wet_bulb_serves_for_a_missing_dew_point(shelf):
    values = {name: value for name, value in SHIP.items() if name != "DPT"} | {"WBT": -5.9}
    (batch,) = shelf.read(SOURCE, record(values))
    assert batch.data["relative_humidity_pct"][0] == pytest.approx(100)


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.text(" -019x", min_size=4, max_size=4), st.integers(23, 240)), min_size=1)
)
def test_cells_of_lines_cut_anywhere_are_read_as_python_reads_them(tmp_path_factory, cases):
    line, path = record(SHIP), tmp_path_factory.getbasetemp() / "cut.imma"
    lines = [(line[:69] + cell.encode() + line[73:-1])[:length] for cell, length in cases]
    path.write_bytes(b"\r\n".join(lines))
    cells = pd.Series([each.ljust(73)[69:73].decode() for each in lines])
    expected = cells.where(cells.str.fullmatch(r" *-?\d+")).astype(float) / 10
    np.testing.assert_array_equal(pd.concat(imma.read_records(path))["AT"], expected)


def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(imma, "BLOCK_BYTES", 2**20)

    def peak(megabytes):
        path = tmp_path / "month.imma"
        path.write_bytes((record(SHIP | {"LAT": 10}) * 5000 + record(SHIP)) * megabytes)
        tracemalloc.start()
        assert len(read_ships(path)) == 1
        result = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return result

    assert peak(20) < 1.5 * peak(4)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not in the IMMA format"),
        (b"<html>Down for maintenance</html>\n", "not in the IMMA format"),
        (gzip.compress(record(SHIP) * 50)[:-10], "cut short"),
        (gzip.compress(bytes(6 * 2**20)), "line of over 1 MB"),
    ],
    ids=["empty", "page", "cut", "endless line"],
)
def test_refusals(content, message, shelf):
    with pytest.raises(BadInput, match=message):
        shelf.read(SOURCE, content)


def test_the_highest_release_wins_and_then_the_newest_date():
    names = [
        "icoads-nrt_r3.0.10_final_d202403_c20240402.dat.gz",
        "icoads-nrt_r3.0.10_final_d202403_c20240401.dat.gz",
        "icoads-nrt_r3.0.2_final_d202403_c20240501.dat.gz",
        "icoads-nrt_r3.1.0_total_d202403_c20240501.dat.gz",
    ]
    assert newest_files("".join(f'<a href="{n}">' for n in names)) == {"2024-03": names[0]}


def test_only_a_backfill_or_a_setting_downloads(server, shelf):
    served = simulate(server, shelf.now, records=100)
    assert (shelf.pull(SOURCE, served), server.log) == ([], [])
    shelf.pull(SOURCE, served, period=(pd.Timestamp("2014-12-20"), pd.Timestamp("2015-01-02")))
    shelf.pull(SOURCE, served | {"recent_months": 1})
    assert list(shelf.parts["icoads", "reports"]) == ["2014-12", "2015-01", "2026-06"]
    with pytest.raises(NotPublished, match="1 of the months, from 2026-08"):
        shelf.pull(SOURCE, served, period=(shelf.now, shelf.now))


def test_real_listings_and_records(real_data):
    folder = real_data / "icoads"
    assert "_c20240428" in newest_files((folder / "nrt-monthly.html").read_text())["2024-03"]
    assert len(newest_files((folder / "final-untrim.html").read_text())) == 3
    reports = read_ships(folder / "nrt_d792_2017-02-01.imma1")
    assert sorted(reports["visibility_km"]) == [2, 10, 20]
    assert read_ships(folder / "nrt_d794_2021-11-01.imma1", south=-90).empty  # buoys

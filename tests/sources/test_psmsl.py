import struct
from dataclasses import replace
from io import BytesIO
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from iceblink.errors import BadInput
from iceblink.service.ingest import load_files, pull
from iceblink.simulation import psmsl as simulated
from iceblink.simulation.psmsl import Station, data_file, extraction
from iceblink.sources.psmsl import Options, read_extraction

DATE = pd.Timestamp("2020-06-01")
STATIONS = [Station(1, "BRÅVIK", 43.0, 5.0), Station(2, "SECOND", 44.0, 355.0, flagged=True)]
GOOD = b"  2001.0417;  7012; 0;000\n  2001.1250;-99999;00;000\n  2001.9583;  6990; 3;000\n"


@pytest.fixture
def read(tmp_path):
    def read(files, stations=STATIONS, **options):
        path = tmp_path / "rlr_monthly.zip"
        path.write_bytes(files if isinstance(files, bytes) else extraction(stations, files, DATE))
        return read_extraction(path, Options(**options))

    return read


def packed(members, method=ZIP_DEFLATED):
    sink = BytesIO()
    with ZipFile(sink, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return sink.getvalue()


def test_stations_and_values(read):
    stations, values = read({1: GOOD, 2: b""})
    assert stations["name"].tolist() == ["BRÅVIK", "SECOND"]
    assert stations["lon"].tolist() == [5, -5]
    assert stations["flagged"].tolist() == [False, True]
    assert set(stations["coastline"]) == {"XXX"}
    assert set(stations["problem"]) == {""}
    assert set(stations["extracted"]) == {"01 Jun 2020"}
    assert values["time"].dt.strftime("%Y-%m-%d").tolist() == ["2001-01-01", "2001-12-01"]
    assert values[["level_mm", "missing_days"]].to_numpy().tolist() == [[7012, 0], [6990, 3]]


def test_every_flag_is_kept(read):
    series = pd.Series(7000.0, pd.date_range("2001-01", periods=4, freq="MS"))
    marks = {"2001-01": (0, "001"), "2001-02": (0, "010"), "2001-03": (99, "011")}
    _, values = read({1: data_file(series, marks)})
    assert values["attention"].tolist() == [True, False, True, False]
    assert values["mean_tide_level"].tolist() == [False, True, True, False]
    assert values["missing_days"].tolist() == [0, 0, 99, 0]


@pytest.mark.parametrize(
    "text", [GOOD.replace(b"\n", b"\r\n"), GOOD.rstrip(), GOOD.replace(b"\n", b"\n \r\n\n")]
)
def test_line_ends_change_nothing(read, text):
    pd.testing.assert_frame_equal(read({1: text, 2: text})[1], read({1: GOOD, 2: GOOD})[1])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"2001.0417; seven; 0;000", "damaged"),
        (b"2001.0417; 7000", "damaged"),
        (b"\xff\xfe\x00;", "damaged"),
        (b"2001.0417;700000; 0;000", "not on the RLR datum"),
        (b"2001.0417; 7000; 0;007", "unknown flag"),
        (b"2001; 7000; 0;000", "middle of a month"),
        (b"inf; 7000; 0;000", "middle of a month"),
        (GOOD + GOOD, "repeat"),
        (None, "missing"),
    ],
)
def test_one_bad_gauge_does_not_stop_the_others(read, text, cause):
    stations, values = read({2: GOOD} | ({} if text is None else {1: text}))
    assert cause in stations["problem"][0]
    assert values["station"].tolist() == [2, 2]


def test_a_station_without_a_position_is_named(read):
    stations, _ = read({1: GOOD, 2: GOOD}, [replace(STATIONS[0], lat=99.0), STATIONS[1]])
    assert stations["problem"].tolist() == ["its position is unreadable", ""]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"<html>moved</html>", "not a readable ZIP"),
        (extraction(STATIONS, {1: GOOD}, DATE)[:-40], "not a readable ZIP"),
        (packed({"readme.txt": b"hello"}), "no filelist.txt"),
        (packed({"filelist.txt": b"1;2;3"}), "expected station; lat"),
        (packed({"filelist.txt": b"1;2;3"}, ZIP_BZIP2), "deflate"),
        (extraction(STATIONS, {1: b"2001; 7000;N;000"}, DATE), "monthly RLR"),
    ],
)
def test_other_files_are_refused_with_the_cause(read, content, cause):
    with pytest.raises(BadInput, match=cause):
        read(content)


def test_expansion_is_limited_even_if_the_sizes_lie(read):
    big = packed({"filelist.txt": b" " * 2_000_000})
    with pytest.raises(BadInput, match="max_expanded_megabytes"):
        read(big, max_expanded_megabytes=1)
    lying = big.replace(struct.pack("<I", 2_000_000), struct.pack("<I", 10))
    with pytest.raises(BadInput, match="Bad CRC"):
        read(lying, max_expanded_megabytes=1)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(1800, 2100), st.lists(st.integers(2000, 12000), min_size=1, max_size=30))
def test_what_is_written_is_read_back(tmp_path_factory, year, levels):
    series = pd.Series(levels, pd.date_range(f"{year}-03", periods=len(levels), freq="MS"))
    path = tmp_path_factory.mktemp("psmsl") / "a.zip"
    path.write_bytes(extraction(STATIONS, {2: data_file(series)}, DATE))
    values = read_extraction(path, Options())[1]
    assert list(zip(values["time"], values["level_mm"], strict=True)) == list(series.items())


def test_an_unchanged_extraction_costs_a_conditional_request(make_home, server):
    home = make_home(sources={"psmsl": simulated.simulate(server, DATE)})
    assert [pull(home, "psmsl").stored for _ in range(2)] == [2, 0]
    assert [status for _, status in server.log] == [200, 304]


def test_a_withdrawn_value_goes_but_a_gutted_extraction_is_refused(make_home, tmp_path):
    home, levels = make_home(), simulated.levels(STATIONS[0], DATE).dropna()
    intakes = []
    for day, kept in enumerate((levels, levels.drop(levels.index[5]), levels[:50]), start=1):
        path = tmp_path / f"{day}.zip"
        path.write_bytes(extraction(STATIONS, {1: data_file(kept)}, DATE))
        intakes.append(load_files(home, "psmsl", [path], DATE + pd.Timedelta(days=day)))
    assert "withdrawn" in intakes[2].problems[0]
    values = home.present_view(home.product("sea-level")).table("psmsl", "monthly")
    assert values["time"].tolist() == list(levels.index.delete(5))


def test_real_extraction_with_crlf(real_data):
    stations, values = read_extraction(real_data / "psmsl/rlr_monthly_2023-08-28.zip", Options())
    assert (len(stations), len(values)) == (1576, 699_164)
    assert not stations["problem"].any()
    assert np.isclose(values["level_mm"].mean(), 7011.504)

import gzip
import io
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from iceblink.errors import BadInput
from iceblink.sources.tables import Column, read_table, text

COLUMNS = (
    Column("time", "time", aliases=("date",)),
    Column("station", "text", required=False),
    Column("air_c", bounds=(-90, 60), missing=(-9999,), unit="C"),
    Column("pressure_hpa", aliases=("slp",), unit="hPa"),
)
HEADER = "time,station,air_c,pressure_hpa\n"
FIRST, SECOND = "2024-03-01T06:00Z,Hopen,-1.5,1012.5\n", "2024-03-21T18:00Z,Hopen,,998\n"
CLEAN = HEADER + FIRST + SECOND
SEMICOLONS = CLEAN.replace(",", ";")
NSIDC = (Column("year"), Column("month"), Column("day"), Column("extent"))
QUICK = settings(derandomize=True, max_examples=40, deadline=None, database=None)


def values(content, columns=COLUMNS, **options):
    content = content.encode() if isinstance(content, str) else content
    return read_table(content, columns, **options).values.reset_index(drop=True)


def times(*cells, **options):
    return list(values("time\n" + "\n".join(cells), COLUMNS[:1], **options)["time"])


def test_a_clean_table_is_typed_and_indexed_by_line():
    table = read_table(CLEAN.encode(), COLUMNS)
    assert table.values.loc[2].tolist() == [pd.Timestamp("2024-03-01 06:00"), "Hopen", -1.5, 1012.5]
    assert np.isnan(table.values.loc[3, "air_c"])


SAME = {
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces after separators": CLEAN.replace(",", ", "),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace("-1.5", "-1,5").replace("1012.5", "1.012,5"),
    "thousands commas": CLEAN.replace("1012.5", '"1,012.5"'),
    "thousands spaces": SEMICOLONS.replace("1012.5", "1\u00a0012,5"),
    "minus sign": CLEAN.replace("-1.5", "\u22121.5"),
    "brackets": CLEAN.replace("-1.5", "(1.5)"),
    "unit in cell": CLEAN.replace("-1.5", "-1.5 °C"),
    "words for gaps": CLEAN.replace(",,", ",N/A,"),
    "fill value": CLEAN.replace(",,", ",-9999,"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "UTF-16": CLEAN.encode("utf-16"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows": CLEAN.replace("air_c", "Air (°C)").replace("\n", "\r\n").encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "aliases": "Date ,STATION,Air C,SLP\n" + FIRST + SECOND,
    "titles": "sep=,\nBridge log\nstation,Hopen\n\n" + CLEAN,
    "units row": HEADER + "UTC,,°C,mb\n" + FIRST + SECOND,
    "empty rows and remarks": HEADER + FIRST + "\n  \n,,,\n# new watch\n" + SECOND + ",,,\n",
    "joined files": HEADER + FIRST + HEADER + SECOND,
    "totals": CLEAN + "Total,,-1.5,2010.5\n",
    "trailing separator": HEADER + (FIRST + SECOND).replace("\n", ",\n"),
    "date and hour apart": "date," + CLEAN.replace("T", ",").replace(":00Z", ":00"),
}


@pytest.mark.parametrize("form", SAME)
def test_ordinary_forms_give_the_clean_result(form):
    pd.testing.assert_frame_equal(values(SAME[form]), values(CLEAN))


@pytest.mark.parametrize(("name", "encoding"), [("Bjørnøya", "cp1252"), ("Диксон", "utf-16")])
def test_names_survive_windows_encodings(name, encoding):
    assert values(CLEAN.replace("Hopen", name).encode(encoding))["station"][0] == name


def test_a_workbook_is_searched_sheet_by_sheet():
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    sheet.append(HEADER.strip().split(","))
    sheet.append([datetime(2024, 3, 1, 6), "Hopen", -1.5, 1012.5])
    sheet.append([datetime(2024, 3, 21, 18), "Hopen", None, 998])
    book.save(file)
    pd.testing.assert_frame_equal(values(file.getvalue()), values(CLEAN))


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-21 18:00",
        "2024-03-21T23:30+05:30",
        "2024-03-21 19:00 UTC+1",
        "2024/3/21 18:00",
        "21/03/2024 18:00",
        "3/21/24 6:00 PM",
        "21.03.2024 18:00",
        "21.03.2024 18.00.00",
        "21 Mar 2024 18:00 UTC",
        "2024032118",
        "45372.75",
        "1711044000",
        "1711044000000",
    ],
)
def test_date_spellings(cell):
    assert times(cell) == [pd.Timestamp("2024-03-21 18:00")]


@pytest.mark.parametrize("cell", ["1982-02", "Feb-82", "February 1982", "198202", "01.02.1982"])
def test_month_spellings(cell):
    assert times(cell) == [pd.Timestamp("1982-02-01")]


def test_day_and_month_order_comes_from_the_column_or_the_caller():
    assert times("01/02/2024", "13/02/2024")[0] == pd.Timestamp("2024-02-01")
    assert times("01/02/2024", "01/13/2024")[0] == pd.Timestamp("2024-01-02")
    assert times("01/02/2024", date_order="month-first") == [pd.Timestamp("2024-01-02")]
    with pytest.raises(BadInput, match=r"line 2.*'01/02/2024'.*day or the month first; write"):
        times("01/02/2024")


MONTHS_END = ("29/03/21", "30/03/21", "31/03/21", "01/04/21", "02/04/21")


@pytest.mark.parametrize(
    ("others", "order", "day"),
    [
        ((), "day-first", "2021-03-24"),
        ((), "year-first", "2024-03-21"),
        (("24/03/99",), None, "2021-03-24"),
        (("25/03/2021",), None, "2021-03-24"),
        (("1/04/21",), None, "2021-03-24"),
        (MONTHS_END, None, "2021-03-24"),
        (("99/03/21",), None, "2024-03-21"),
        (("24/4/1",), None, "2024-03-21"),
    ],
)
def test_a_short_years_place_comes_from_the_column_or_the_caller(others, order, day):
    assert times("24/03/21", *others, date_order=order)[0] == pd.Timestamp(day)


@pytest.mark.parametrize(
    "others", [(), ("24/03/22",), ("32/03/21",), ("01/04/21",), sorted(MONTHS_END)]
)
def test_a_short_year_that_may_stand_first_or_last_is_refused(others):
    with pytest.raises(BadInput, match=r"line 2.*'24/03/21'.*year first or last.*date_order"):
        times("24/03/21", *others)


@pytest.mark.parametrize("cell", ["21/03/2024", "21/03/2024 06:00", "1/03/24"])
def test_a_date_that_contradicts_year_first_is_refused(cell):
    with pytest.raises(BadInput, match="not a clear date"):
        times(cell, date_order="year-first")


@pytest.mark.parametrize(
    "cell",
    [
        "06:00",
        "2024-02-30",
        "2024-13-01",
        "2024.5",
        "2024-03-21 18:00 CST",
        "9999-01-01",
        "24-03-21",
        "06:00 01/02/2024",
        "Thu 24/03/21",
        "3/4/5",
    ],
)
def test_unclear_dates_are_refused(cell):
    with pytest.raises(BadInput, match=r"line 3, column time"):
        times("2024-01-01", cell)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4, "no column"),
        (gzip.compress(CLEAN.encode())[:-12], "cut short"),
        (b"PK\x03\x04 and no more", "workbook"),
        (CLEAN.replace("air_c", "air_f"), "no column named air_c; if 'air_f'"),
        (CLEAN.replace("station", "Air C"), "air_c twice"),
        (CLEAN.replace("-1.5", "271.6"), r"line 2, column air_c: '271.6' is outside -90 to 60 C"),
        (CLEAN.replace("-1.5", "29 F"), "'29 F' is not a number in C"),
        (CLEAN.replace("998", "inf"), "line 3.*not a finite number"),
        (CLEAN.replace("998", "#DIV/0!"), "line 3.*not a number"),
        (CLEAN.replace("-1.5", "-1,5"), "line 2 has 5 cells"),
        (CLEAN.replace(",,", ","), "line 3 has 3 cells"),
        (CLEAN.replace("Hopen,-", '"Hopen,-'), "line 2 has a quotation mark"),
        (HEADER + ",,F,hPa\n" + FIRST, "line 2 gives air_c in 'F'"),
        (HEADER + '2024-01-01,a,1,"1,012"\n', "line 2.*'1,012' could be a decimal or"),
        (HEADER + '2024-01-01,"a\nb",1,2\n2024-01-01,a,x,2\n', "line 4, column air_c"),
    ],
)
def test_refusals_name_the_cause(content, message):
    with pytest.raises(BadInput, match=f"^log.csv: .*({message})"):
        values(content, name="log.csv")


def test_other_columns_settle_what_three_decimals_mean():
    header = "time;air_c;slp\n"
    assert values(header + "2024-01-01;1,5;1.012")["pressure_hpa"][0] == 1012
    assert values(header + "2024-01-01;1.5;1,012")["pressure_hpa"][0] == 1012
    assert values(header + "2024-01-01;1.5;1.012")["pressure_hpa"][0] == 1.012
    assert values(header + "2024-01-01;1,5;1,012")["pressure_hpa"][0] == 1.012


def test_a_full_row_that_starts_with_a_hash_is_data():
    content = "station,time,air_c,slp\n#A1,2024-01-01,1,2\n#remark,,,\n# A2,2024-01-01,1,2\n"
    assert values(content)["station"].tolist() == ["#A1"]


def test_expansion_is_limited(monkeypatch):
    monkeypatch.setattr(text, "MAX_BYTES", 2**20)
    with pytest.raises(BadInput, match="more than 1 MB"):
        values(gzip.compress(bytes(2**22)))


def test_endless_empty_rows_are_refused():
    with pytest.raises(BadInput, match="more than 5,000,000 lines"):
        values(HEADER + "\n" * 5_000_001)


def test_nsidc_daily_layout():
    content = (
        "Year, Month, Day,     Extent,    Missing, Source Data\n"
        "YYYY,    MM,  DD, 10^6 sq km, 10^6 sq km, Source data product web sites\n"
        "2001,    01,  02,     13.125,      0.000, ['/a.nc']\n"
        "2001,    01,  03,     13.250,      0.000,\"['/a.nc', '/b.nc']\"\n"
        "2001,    01,  04,     13.375,      0.000, ['/a.nc', '/b.nc']\n"
    )
    for saved in (content, content.replace(",", ";").replace("3.", "3,").replace("0.0", "0,0")):
        assert values(saved, NSIDC)["extent"].tolist() == [13.125, 13.25, 13.375]


def test_real_nsidc_daily_file(real_data):
    path = real_data / "nsidc/2025-10/N_seaice_extent_daily_v4.0.csv"
    expected = pd.read_csv(path, skiprows=2, header=None, usecols=range(4))
    np.testing.assert_array_equal(read_table(path, NSIDC).values, expected)


def test_rows_come_back_as_written_with_formulas_disarmed():
    content = "Log\nTime;Air C;SLP;Note;\n21.3.2024;-1,50;998;=1+1;\n\n1.3.2024;;0998;a, b;\n"
    table = read_table(content.encode(), COLUMNS)
    assert table.found == {"time", "air_c", "pressure_hpa"}
    assert table.with_columns({"p": [0.5, np.nan]}).to_csv(index=False).splitlines() == [
        "Time,Air C,SLP,Note,p",
        '21.3.2024,"-1,50",998,\'=1+1,0.5',
        '1.3.2024,,0998,"a, b",',
    ]


@QUICK
@given(
    st.lists(st.integers(-(10**8), 10**8), min_size=1, max_size=8),
    st.sampled_from([(",", "."), (";", ","), ("\t", ","), ("|", ".")]),
    st.sampled_from(["utf-8", "utf-16", "utf-8-sig"]),
)
def test_saved_numbers_come_back(cents, dialect, encoding):
    frame = pd.DataFrame({"a": np.array(cents) / 100, "b": 1.0})
    saved = frame.to_csv(sep=dialect[0], decimal=dialect[1], index=False).encode(encoding)
    pd.testing.assert_frame_equal(values(saved, (Column("a"), Column("b"))), frame)


@QUICK
@given(st.integers(0, len(CLEAN)), st.text('",;\n\0#-.e9/: é', max_size=4))
def test_damage_is_read_or_refused_but_never_crashes(position, insert):
    try:
        table = values(CLEAN[:position] + insert + CLEAN[position:])
    except BadInput as error:
        assert str(error).startswith("table: ")
    else:
        assert table["air_c"].dropna().between(-90, 60).all()


def test_a_stray_cell_far_from_the_table_is_refused_before_the_sheet_is_read(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "stray.xlsx") as book:
        book.add_worksheet().write("CL1000000", "x")
    with pytest.raises(BadInput, match="reaches to cell CL1000000"):
        read_table(path, [Column("lat")])

"""The daily and monthly CSV files of one hemisphere."""

from pathlib import Path

import pandas as pd

from iceblink.errors import BadInput
from iceblink.sources.tables import Column, Table, read_table

COLUMNS = (
    Column("year", bounds=(1978, 2200)),
    Column("month", aliases=("mo",), bounds=(1, 12)),
    Column("day", required=False, bounds=(1, 31)),
    Column("extent", missing=(-9999.0,)),
    Column("region", "text", required=False),
    # These follow the extent, and so show whether its last value is whole.
    Column("missing", "text", required=False),
    Column("area", "text", required=False),
    Column("source data", "text", required=False),
)
BY_LETTER = {"N": "north", "S": "south"}


def read_hemispheric(path: Path) -> tuple[str, pd.DataFrame]:
    table = read_table(path, COLUMNS)
    _check_complete(table)
    rows = table.values.dropna(subset="extent")
    daily = "day" in table.found
    dates = rows[["year", "month", "day"]] if daily else rows[["year", "month"]].assign(day=1)
    time = pd.to_datetime(dates, errors="coerce")
    if time.isna().any():
        raise BadInput(f"line {time.index[time.isna()][0]} has no valid date")
    hemisphere = _hemisphere(path, rows)
    extents = pd.DataFrame({"time": time, hemisphere: rows["extent"]}).sort_values("time")
    return f"{'daily' if daily else 'monthly'}/{hemisphere}", extents.drop_duplicates()


def _check_complete(table: Table) -> None:
    if table.values.empty:
        raise BadInput("it is truncated: it has a header and no rows")
    last = table.values.iloc[-1]
    following = table.values[sorted(table.found & {"missing", "area", "source data"})]
    lacks_a_cell = (following.iloc[-1] == "") & (following.iloc[:-1] != "").all()
    files = last["source data"]
    if lacks_a_cell.any() or (files.startswith("[") and not files.endswith("]")):
        raise BadInput(f"it is truncated: line {last.name} breaks off")


def _hemisphere(path: Path, rows: pd.DataFrame) -> str:
    letters = set(rows["region"].str[:1].str.upper()) - {""}
    if len(letters) > 1:
        raise BadInput("it mixes hemispheres; keep each in a file of its own")
    if letters <= BY_LETTER.keys() and letters:
        return BY_LETTER[letters.pop()]
    if path.name[:1].upper() in BY_LETTER and path.name[1:2] in "_-":
        return BY_LETTER[path.name[:1].upper()]
    by_month = rows.groupby("month")["extent"].mean()
    if {3, 9} <= set(by_month.index):
        return "north" if by_month[3] > by_month[9] else "south"
    raise BadInput("its hemisphere is unclear; begin the file's name with N_ or S_")

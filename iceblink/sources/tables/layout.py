"""Finding the header, the separator and the rows of data in a table's text."""

import csv
import difflib
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from iceblink.errors import BadInput
from iceblink.sources.tables.columns import EMPTY, Column, plain

MAX_TITLE_LINES = 2000
MAX_COLUMNS, MAX_LINES, MAX_CELLS = 2000, 5_000_000, 60_000_000
_MAX_TITLE_LENGTH = 1_000_000
_MAX_HEADER_LENGTH = 50_000
_SEPARATORS = (",", ";", "\t", "|", " ")
_BACKWARDS = re.compile("(deg(ree)?s?)?(s|w|south|west)")
_SUMMARY = re.compile(r"\s*(grand )?(totals?|sum|mean|average)\W*", re.IGNORECASE)
_VALUE = {"number": re.compile(r"\W*\d(?!0\^)"), "time": re.compile(r"(?!.*8601)\D*\d")}


@dataclass(frozen=True)
class Header:
    """A line read as column names, and where each expected column is in it."""

    line: int
    separator: str
    names: list[str]
    positions: dict[str, int]
    body: str = ""

    def lacks(self, columns: Sequence[Column]) -> list[str]:
        """The required columns that are not in this line."""
        return [each.name for each in columns if each.required and each.name not in self.positions]


def find_header(texts: Iterable[str], columns: Sequence[Column]) -> Header:
    """The first line that names every required column, whatever stands above it."""
    nearest = None
    for text in texts:
        for header, end in _candidates(text, columns):
            if header.positions and not header.lacks(columns):
                return _accept(header, text[end:])
            if nearest is None or len(header.positions) > len(nearest.positions):
                nearest = header
    raise BadInput(_explain(nearest, columns))


def _candidates(text: str, columns: Sequence[Column]) -> Iterator[tuple[Header, int]]:
    """Each line, split by the separator that suits it best, and where the line ends."""
    spellings = {
        each.name: [plain(name) for name in (each.name, *each.aliases)] for each in columns
    }
    # Where a log has both, UTC comes before the ship's own time.
    spellings = {
        name: sorted(own, key=lambda key: key != "timeutc") for name, own in spellings.items()
    }
    lines = re.finditer(r"(.*)\n?", text[:_MAX_TITLE_LENGTH])
    for number, line in zip(range(1, MAX_TITLE_LINES), lines, strict=False):
        if line[1].strip() and len(line[1]) < _MAX_HEADER_LENGTH:
            splits = (_read_names(number, line[1], mark, spellings) for mark in _SEPARATORS)
            yield max(splits, key=lambda header: len(header.positions)), line.end()


def _read_names(number: int, line: str, separator: str, spellings: dict[str, list[str]]) -> Header:
    names = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    keys = [plain(name) for name in names]
    positions = {}
    for column, accepted in spellings.items():
        if present := [keys.index(key) for key in accepted if key in keys]:
            positions[column] = present[0]
    return Header(number, separator, names, positions)


def _accept(header: Header, body: str) -> Header:
    if len(header.names) > MAX_COLUMNS:
        raise BadInput(f"it has more than {MAX_COLUMNS} columns")
    if body.count("\n") > (most := min(MAX_LINES, MAX_CELLS // len(header.names))):
        raise BadInput(f"it has more than {most:,} lines; split it into smaller files")
    keys = [plain(name) for name in header.names]
    for column, position in header.positions.items():
        if keys.count(keys[position]) > 1:
            raise BadInput(f"line {header.line} names column {column} twice; remove one")
    return replace(header, body=body)


def _explain(nearest: Header | None, columns: Sequence[Column]) -> str:
    if nearest is None:
        return "the file is empty, or has no line that could be a header"
    lacking = nearest.lacks(columns) or [column.name for column in columns]
    unused = [name for at, name in enumerate(nearest.names) if at not in nearest.positions.values()]
    message = f"the header (line {nearest.line}) has no column named {', '.join(lacking)}"
    if close := difflib.get_close_matches(lacking[0], unused, n=1):
        return f"{message}; if {close[0]!r} is {lacking[0]}, in that unit, rename it"
    return f"{message}; it reads {nearest.separator.join(nearest.names)[:120]!r}"


def data_rows(header: Header, columns: Sequence[Column]) -> pd.DataFrame:
    """The cells below the header as text, by line and position, without rows that hold no data."""
    rows = _split_regular(header)
    if rows is None:
        rows = _split_any(header, columns)
    # Only a row whose first measured cell is not a value needs a closer look.
    measured = [each for each in columns if each.kind != "text" and each.name in header.positions]
    probe = rows[header.positions[measured[0].name] if measured else 0]
    odd = rows[~probe.str.match(" *[-+]?[0-9]") | rows[0].str.startswith("#")]
    idle = [line for line, *cells in odd.itertuples(name=None) if _is_idle(cells, header)]
    rows = rows.drop(index=idle) if idle else rows
    return _without_summary(_without_units(rows, header, measured))


def _split_regular(header: Header) -> pd.DataFrame | None:
    """Split at Arrow's speed when each line is one full row."""
    names = [str(position) for position in range(len(header.names))]
    if header.separator == " " or f'{header.separator} "' in header.body:
        return None
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(header.body.encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=header.separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != header.body.count("\n") + (not header.body.endswith("\n")):
        return None
    rows: pd.DataFrame = table.to_pandas().set_axis(range(len(names)), axis="columns")
    return rows.set_axis(pd.RangeIndex(len(rows)) + header.line + 1)


def _split_any(header: Header, columns: Sequence[Column]) -> pd.DataFrame:
    width = len(header.names)
    needed = max((header.positions[each.name] + 1 for each in columns if each.required), default=1)
    rows = {}
    for line, cells in _records(header):
        if len(cells) == width:
            rows[line] = cells
        elif not _is_idle(cells, header):
            rows[line] = _fit(line, cells, header, needed)
    return pd.DataFrame(list(rows.values()), list(rows), range(width), dtype="str")


def _records(header: Header) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(header.body), delimiter=header.separator, skipinitialspace=True)
    line = header.line + 1
    try:
        for cells in reader:
            following = header.line + reader.line_num + 1
            if following > line + 1 and _swallowed_rows(cells, header):
                raise csv.Error
            yield line, cells
            line = following
    except csv.Error as error:
        problem = "has a quotation mark that is not closed, or a cell of over 128 kB"
        raise BadInput(f"line {line} {problem}") from error


def _swallowed_rows(cells: list[str], header: Header) -> bool:
    """Whether a cell that spans lines holds what looks like the next row."""
    inner = [line for cell in cells for line in cell.split("\n")[1:]]
    return any(line.count(header.separator) >= max(len(header.names) - 1, 1) for line in inner)


def _fit(line: int, cells: list[str], header: Header, needed: int) -> list[str]:
    """A row of another length than the header, unless its cells may have shifted."""
    width = len(header.names)
    if needed <= len(cells) < width:
        return cells + [""] * (width - len(cells))
    if len(cells) > width and not "".join(cells[width:]).strip():
        return cells[:width]
    if len(cells) > width and cells[width - 1].startswith("["):  # NSIDC's unquoted list
        return [*cells[: width - 1], header.separator.join(cells[width - 1 :])]
    raise BadInput(
        f"line {line} has {len(cells)} cells and the header has {width}: "
        f"{header.separator.join(cells)[:80]!r}; give every column a cell, put quotes around "
        f"cells that hold {header.separator!r}, and start remarks with #"
    )


def _is_idle(cells: list[str], header: Header) -> bool:
    """An empty row, a remark, or the header again where files were joined."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    if not filled or filled[0].startswith("```"):
        return True
    # A full row that starts with #12 or #N/A is data.
    if cells[0].startswith("# ") or (
        cells[0].startswith("#") and len(filled) * 2 <= len(header.names)
    ):
        return True
    return all(plain(cell) == plain(name) for cell, name in zip(cells, header.names, strict=False))


def _without_units(rows: pd.DataFrame, header: Header, measured: list[Column]) -> pd.DataFrame:
    if rows.empty:
        return rows
    _check_directions(rows, header)
    first = {each: str(rows.iat[0, header.positions[each.name]]).strip() for each in measured}
    valued = any(_VALUE[column.kind].match(cell) for column, cell in first.items())
    if valued or all(cell.lower() in EMPTY for cell in first.values()):
        return rows
    for column, unit in first.items():
        if column.contradicts(unit):
            raise BadInput(
                f"line {rows.index[0]} gives {column.name} in {unit!r}; convert it to {column.unit}"
            )
    return rows.iloc[1:]


def _check_directions(rows: pd.DataFrame, header: Header) -> None:
    for name, at in header.positions.items():
        if name in ("lat", "lon") and _BACKWARDS.fullmatch(plain(unit := str(rows.iat[0, at]))):
            fix = "write south and west as negative, or with their letter in each cell"
            raise BadInput(f"line {rows.index[0]} gives {name} in {unit!r}; {fix}")


def _without_summary(rows: pd.DataFrame) -> pd.DataFrame:
    while len(rows) and _SUMMARY.fullmatch(str(rows.iat[-1, 0])):
        rows = rows.iloc[:-1]
    return rows

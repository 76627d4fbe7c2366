"""The one reader for tables that people save or type: CSV in any dialect, gzip and .xlsx."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from iceblink.errors import BadInput
from iceblink.sources.tables.angles import HEMISPHERES, with_parts
from iceblink.sources.tables.clocks import with_clock
from iceblink.sources.tables.columns import Column
from iceblink.sources.tables.layout import Header, data_rows, find_header
from iceblink.sources.tables.numbers import Notation, parse_numbers
from iceblink.sources.tables.text import check_size, sheets
from iceblink.sources.tables.times import DateOrder, parse_times

__all__ = ["Column", "DateOrder", "Table", "read_table"]

_DTYPES = {"number": "float64", "time": "datetime64[ns]", "text": "str"}
_FORMULA = r"^(\s*(?:[=@]|[-+].*[(|!]))"


@dataclass(frozen=True)
class Table:
    """A table's parsed `values` and the writer's own `rows`, both indexed by line number."""

    values: pd.DataFrame
    rows: pd.DataFrame
    found: frozenset[str]

    def with_columns(self, added: pd.DataFrame | Mapping[str, Any]) -> pd.DataFrame:
        """The writer's rows, in order, followed by `added`, which has one value a row.

        A cell that a spreadsheet would run as a formula gets an apostrophe in front.
        """
        extra = pd.DataFrame(added).set_axis(self.rows.index)
        kept = self.rows.loc[:, ~self.rows.columns.isin(extra.columns)]
        kept = kept.replace(_FORMULA, r"'\1", regex=True)
        kept.columns = kept.columns.str.replace(_FORMULA, r"'\1", regex=True)
        return pd.concat([kept, extra], axis="columns")


def read_table(
    source: Path | bytes,
    columns: Sequence[Column],
    *,
    name: str | None = None,
    date_order: DateOrder | None = None,
) -> Table:
    """Read the expected `columns`; what cannot be read with certainty raises `BadInput`."""
    name = name or (source.name if isinstance(source, Path) else "table")
    try:
        header = find_header(sheets(_content(source)), columns)
        rows = data_rows(header, columns)
        values = {each.name: _values(each, rows, header, date_order) for each in columns}
    except BadInput as error:
        raise BadInput(f"{name}: {error}") from error
    parsed = pd.DataFrame(values, index=rows.index)
    return Table(parsed, _named(rows, header), frozenset(header.positions))


def _content(source: Path | bytes) -> bytes:
    if isinstance(source, bytes):
        return source
    try:
        check_size(source.stat().st_size)
        return source.read_bytes()
    except OSError as error:
        raise BadInput(f"it cannot be read ({error.strerror})") from error


def _values(
    column: Column, rows: pd.DataFrame, header: Header, order: DateOrder | None
) -> "pd.Series[Any]":
    if column.name not in header.positions:
        return pd.Series("" if column.kind == "text" else None, rows.index, _DTYPES[column.kind])
    cells = rows[header.positions[column.name]].str.strip().rename(column.name)
    if column.name in HEMISPHERES:
        cells = with_parts(cells, rows, header)
    if column.kind == "text":
        codes, spellings = cells.factorize()
        return pd.Series(pd.Index(spellings).str.normalize("NFC").take(codes), rows.index)
    if column.kind == "time":
        cells = with_clock(cells, rows, header)
        return parse_times(cells[cells != ""], order).reindex(rows.index)
    notation = Notation(rows, header.separator)
    return parse_numbers(cells[cells != ""], column, notation).reindex(rows.index)


def _named(rows: pd.DataFrame, header: Header) -> pd.DataFrame:
    """The rows under their own headers, without the empty columns that spreadsheets append."""
    used = [at for at, name in enumerate(header.names) if name or (rows[at] != "").any()]
    return rows[used].set_axis([header.names[at] for at in used], axis="columns")

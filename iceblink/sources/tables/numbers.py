"""Numbers as people and spreadsheets write them."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from iceblink.sources.tables.angles import HEMISPHERES, degrees
from iceblink.sources.tables.columns import EMPTY, Column, refuse

_EITHER_WAY = "[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_NAUTICAL = re.compile("[NSEW°º]", re.IGNORECASE)
_NUMBER_AND_UNIT = re.compile(r"([-+]?[\d.,' ]*\d[.,]?(?:[eE][-+]?\d+)?) *(.*)", re.ASCII)


def _pattern(decimal: str) -> str:
    group = "[,' ]" if decimal == "." else "[.' ]"
    whole = rf"(?:[1-9]\d{{0,2}}(?:{group}\d{{3}})+|\d*)"
    return rf"[-+]?{whole}(?:[{decimal}]\d*)?(?:[eE][-+]?\d+)?"


_WRITTEN_WITH = {mark: re.compile(_pattern(mark)) for mark in ".,"}


@dataclass(frozen=True)
class Notation:
    """What all the cells of a table say about its decimal mark, which decides `1,234`."""

    rows: pd.DataFrame
    separator: str

    @cached_property
    def marks(self) -> set[str]:
        """The decimal marks that some cell is certain to use."""
        return set().union(*(_certain_marks(self.rows[at].str.strip()) for at in self.rows))

    def mark_for(self, cells: "pd.Series[str]") -> str | None:
        """The decimal mark of a column, or None if the table does not settle it."""
        marks = _certain_marks(cells) or self.marks
        if not marks and not cells.str.contains(",", regex=False).any():
            return "."
        if not marks and self.separator == ";":
            return ","
        return next(iter(marks)) if len(marks) == 1 else None


def _certain_marks(cells: "pd.Series[str]") -> set[str]:
    decided = cells[~cells.str.fullmatch(_EITHER_WAY)]
    return {
        mark
        for mark, number in _WRITTEN_WITH.items()
        if decided[decided.str.contains(rf"[{mark}]\d")].str.fullmatch(number.pattern).any()
    }


def parse_numbers(
    cells: "pd.Series[str]", column: Column, notation: Notation
) -> "pd.Series[float]":
    """Floats for the non-empty `cells`, checked against the column's bounds."""
    values = _plain_numbers(cells)
    # 1.013 among whole numbers may be a thousand and thirteen where commas are decimal.
    if values is None or (notation.separator != "," and cells.str.fullmatch(_EITHER_WAY).any()):
        values = _written_numbers(cells, column, notation)
    values = values.mask(np.isin(values, column.missing))
    low, high = column.bounds or (-np.inf, np.inf)
    if np.isinf(values).any():
        refuse(cells[values.index[np.isinf(values)]], "is not a finite number; empty the cell")
    if not (inside := values.between(low, high) | values.isna()).all():
        limits = f"{low:g} to {high:g} {column.unit}".strip()
        refuse(cells[values.index[~inside]], f"is outside {limits}; check its unit or empty it")
    return values


def _plain_numbers(cells: "pd.Series[str]") -> "pd.Series[float] | None":
    try:
        return pd.Series(pa.array(cells).cast(pa.float64()).to_numpy(), cells.index, dtype=float)
    except pa.ArrowInvalid:
        return None


def _written_numbers(
    cells: "pd.Series[str]", column: Column, notation: Notation
) -> "pd.Series[float]":
    codes, distinct = cells.factorize()
    spellings = cells[~pd.Series(codes).duplicated().to_numpy()]
    spellings = spellings[~spellings.str.lower().isin(EMPTY)]
    tidy = spellings.map(lambda cell: _tidy(cell, column)).astype("str")
    mark = notation.mark_for(tidy)
    if mark is None and (unclear := tidy.str.fullmatch(_EITHER_WAY)).any():
        fix = "write decimals with a point and no thousands separator throughout"
        refuse(spellings[unclear], f"could be a decimal or a number of thousands; {fix}")
    values = tidy.map(lambda cell: _number(cell, mark or ".")).astype(float)
    if values.isna().any():
        unit = f" in {column.unit}" if column.unit else ""
        refuse(spellings[values.isna()], f"is not a number{unit}; correct it or empty the cell")
    by_code = values.set_axis(pd.Index(spellings)).reindex(distinct).to_numpy()
    return pd.Series(by_code[codes], cells.index, dtype=float)


def _tidy(cell: str, column: Column) -> str:
    """The cell with an ordinary sign and digits, and without the column's own unit."""
    sides = HEMISPHERES.get(column.name)
    if sides and _NAUTICAL.search(cell) and (angle := degrees(cell, sides)) is not None:
        return f"{angle:.9f}"
    text = unicodedata.normalize("NFKC", cell).replace("\u2212", "-").replace("\u2013", "-")
    if column.open_ended:
        text = text.lstrip(">≥= ").removesuffix("+")
    if negative := re.fullmatch(r"\(([\d., ]+)\)|([\d., ]+)-", text):
        return f"-{negative[1] or negative[2]}"
    parts = _NUMBER_AND_UNIT.fullmatch(text) if len(text) < 100 else None
    if parts and (parts[2] == "°" or column.has_unit(parts[2])):
        return parts[1]
    return text


def _number(text: str, preferred: str) -> float:
    for mark in (preferred, "." if preferred == "," else ","):
        if _WRITTEN_WITH[mark].fullmatch(text) and re.match(r"[-+]?[.,]?\d", text):
            return float(re.sub(rf"[^-+\deE{mark}]", "", text).replace(",", "."))
    return np.nan

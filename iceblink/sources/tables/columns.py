"""What a table is expected to hold, and how people spell its names and units."""

import unicodedata
from dataclasses import dataclass
from typing import Literal, NoReturn

import pandas as pd

from iceblink.errors import BadInput

EMPTY = ("", "-", "--", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none")

# Each group spells one unit, as `plain` leaves it.
_UNIT_SPELLINGS = (
    ("c", "degc", "degreesc", "celsius", "degreescelsius"),
    ("k", "kelvin"),
    ("f", "degf", "fahrenheit"),
    ("pct", "percent"),
    ("ms", "ms1", "mps"),
    ("kt", "kts", "kn", "knot", "knots"),
    ("kmh", "kph"),
    ("mph",),
    ("bft", "beaufort"),
    ("hpa", "mb", "mbar"),
    ("pa",),
    ("kpa",),
    ("inhg",),
    ("mmhg",),
    ("km", "kilometres", "kilometers"),
    ("m", "metres", "meters"),
    ("ft", "feet"),
    ("nm", "nmi", "nauticalmiles"),
    ("mi", "sm", "miles", "statutemiles"),
    ("uatm", "μatm"),
)
_UNITS = {spelling: group[0] for group in _UNIT_SPELLINGS for spelling in group}


@dataclass(frozen=True)
class Column:
    """One expected column. A value outside `bounds` is refused; one in `missing` is a gap."""

    name: str
    kind: Literal["number", "time", "text"] = "number"
    aliases: tuple[str, ...] = ()
    required: bool = True
    bounds: tuple[float, float] | None = None
    missing: tuple[float, ...] = ()
    unit: str = ""
    open_ended: bool = False
    """Whether `>10` and `10+` are read as 10."""

    def has_unit(self, text: str) -> bool:
        """Whether `text` spells this column's unit."""
        return bool(self.unit) and _unit(text) == _unit(self.unit)

    def contradicts(self, text: str) -> bool:
        """Whether `text` is a known unit other than this column's."""
        return bool(self.unit) and plain(text) in _UNITS and not self.has_unit(text)


def plain(text: str) -> str:
    """A name without case, spacing or punctuation, so that `Wind speed (m/s)` is `windspeedms`."""
    folded = unicodedata.normalize("NFKC", text).casefold().replace("%", "pct")
    return "".join(filter(str.isalnum, folded.replace("μ", "u")))


def _unit(text: str) -> str:
    return _UNITS.get(plain(text), plain(text))


def refuse(cells: "pd.Series[str]", problem: str) -> NoReturn:
    """Raise for the first of the offending `cells`, which are indexed by line."""
    others = f" ({len(cells) - 1} more like it)" if len(cells) > 1 else ""
    value = cells.iloc[0][:60]
    raise BadInput(f"line {cells.index[0]}, column {cells.name}: {value!r} {problem}{others}")

"""A moment that is spread over several columns, from the year to the minute."""

from dataclasses import dataclass

import pandas as pd

from iceblink.sources.tables.columns import plain, refuse
from iceblink.sources.tables.layout import Header

# Where a log has both, UTC comes before the ship's own time.
_CLOCK_NAMES = ("timeutc", "timegmt", "timez", "utc", "gmt", "hourutc", "time", "hhmm", "hour")
_DATE_NAMES = ("dateutc", "date")
_CLOCK = r"\d\d?(:\d\d.*|\d\d ?[zZ]?)?"


@dataclass(frozen=True)
class _Named:
    rows: pd.DataFrame
    keys: list[str]

    def first(self, *names: str) -> "pd.Series[str] | None":
        found = (self.rows[self.keys.index(name)] for name in names if name in self.keys)
        return next((cells.str.strip() for cells in found), None)


def with_clock(cells: "pd.Series[str]", rows: pd.DataFrame, header: Header) -> "pd.Series[str]":
    """Join the date and the time of day where they have columns of their own."""
    named, name = _Named(rows, [plain(name) for name in header.names]), str(cells.name)
    own = named.keys[header.positions[name]]
    if own not in (*_DATE_NAMES, *_CLOCK_NAMES, "year", "month"):
        return cells
    date, clock = _date(named, monthly=own == "month"), _clock(named)
    if date is None:
        return cells
    if clock is None or date.str.contains(r"[1-9]\d?:|:[1-9]|T\d?[1-9]").any():
        return date.rename(name) if own in ("year", "month") else cells
    if (untimed := (clock == "") & (date != "")).any():
        refuse(date[untimed].rename(name), "has no time of day beside it; add one")
    day = date.str.replace(r"[ T]0?0:00(:00)?Z?$", "", regex=True)  # a workbook adds a midnight
    return (day + " " + clock).str.strip().rename(name)


def _date(named: _Named, monthly: bool) -> "pd.Series[str] | None":
    if (date := named.first(*_DATE_NAMES)) is not None:
        return date
    year, month, day = map(named.first, ("year", "month", "day"))
    if year is None or month is None or (day is None and not monthly):
        return None
    if not month.str.fullmatch(r"\d{0,2}").all():
        return None
    date = year + "-" + month.str.zfill(2) + "-" + ("01" if day is None else day.str.zfill(2))
    return date.where(year != "", "")


def _clock(named: _Named) -> "pd.Series[str] | None":
    clock, minute = named.first(*_CLOCK_NAMES), named.first("minute")
    if clock is None or not clock.str.fullmatch(_CLOCK).any():
        return None
    short = clock.str.fullmatch(r"\d\d?")
    if clock.str.fullmatch(r"\d{3,4}").any():  # a spreadsheet has made 15 of 0015
        clock = clock.mask(short, clock.str.zfill(4))
    else:
        clock = clock.mask(short, clock + ":" + ("00" if minute is None else minute.str.zfill(2)))
    return clock.str.replace(r"^(\d\d?)(\d\d) ?[zZ]?$", r"\1:\2", regex=True)

"""Dates and times as people and spreadsheets write them. Without an offset they are UTC."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Literal

import dateutil.parser
import pandas as pd
import pyarrow as pa

from iceblink.sources.tables.columns import EMPTY, refuse

DateOrder = Literal["day-first", "month-first", "year-first"]

_THREE_NUMBERS = re.compile(r"(\d{1,2})([-/.]) ?(\d{1,2})\2 ?(\d{4}|\d{1,2})(?!\d)(.*)")
_SHORT_DATE = re.compile(r"(?<!\d)\d\d([-/])\d\d?\1\d\d?(?!\d)")
_YEAR_MONTH_DAY = {"day-first": (4, 3, 1), "month-first": (4, 1, 3), "year-first": (1, 3, 4)}
_MONTH_AND_YEAR = re.compile(r"([A-Za-z]{3,9})[-/ ](\d{2})")
_ISO_START = r"\d{4}(-\d\d|[-/.]\d\d?[-/.]\d\d?([T ].*)?)"
_PACKED = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_FIRST_YEAR, _LAST_YEAR = 1678, 2261  # what nanosecond timestamps hold
_FEWEST_DAYS_IN_ORDER = 5
_FIX = "write it as 2024-03-31 or 2024-03-31T06:00Z"
_OR_SET = f"{_FIX}, or set date_order to"


def parse_times(cells: "pd.Series[str]", order: DateOrder | None) -> "pd.Series[pd.Timestamp]":
    """Naive UTC times for the non-empty `cells`."""
    for zone in ("UTC", None):
        try:
            times = pa.array(cells).cast(pa.timestamp("ns", zone))
        except pa.ArrowInvalid:
            continue
        return pd.Series(times.to_numpy(), cells.index, dtype="datetime64[ns]")
    cells = cells[~cells.str.lower().isin(EMPTY)]
    spellings = cells.drop_duplicates()
    times = _written_times(spellings, order)
    if (unread := ~times.dt.year.between(_FIRST_YEAR, _LAST_YEAR)).any():
        refuse(spellings[unread], f"is not a clear date and time zone; {_FIX}")
    by_spelling = times.dt.tz_localize(None).dt.as_unit("ns").set_axis(pd.Index(spellings))
    return by_spelling.reindex(pd.Index(cells)).set_axis(cells.index)


def _written_times(cells: "pd.Series[str]", order: DateOrder | None) -> "pd.Series[pd.Timestamp]":
    texts = [unicodedata.normalize("NFKC", cell) for cell in cells]
    order = order or _date_order(cells, texts)
    iso = pd.Series([_year_first(text, order) for text in texts], cells.index, dtype="str")
    times = pd.to_datetime(
        iso.where(iso.str.fullmatch(_ISO_START)), format="ISO8601", utc=True, errors="coerce"
    ).dt.as_unit("us")
    if (rest := times.isna()).any():
        times[rest] = pd.to_datetime(iso[rest].astype(object).map(_free_time), utc=True)
    return times


def _date_order(cells: "pd.Series[str]", texts: list[str]) -> DateOrder:
    """Which of day, month and year comes first, if the column proves it."""
    dates = {at: date for at, text in enumerate(texts) if (date := _THREE_NUMBERS.fullmatch(text))}
    if all(map(_may_start_with_year, dates.values())):
        # 32 to 49 would be years to come, and so are likelier to be mistyped days.
        if any(not "01" <= date[1] < "50" or len(date[4]) == 1 for date in dates.values()):
            return "year-first"
        unclear = [at for at, date in dates.items() if date[1] != date[4]]
        if unclear and not _only_in_order_if_day_first(dates.values()):
            problem = f"could have the year first or last; {_OR_SET} day-first or year-first"
            refuse(cells.iloc[unclear], problem)
    if any(int(date[1]) > 12 for date in dates.values()):
        return "day-first"
    if any(int(date[3]) > 12 for date in dates.values()):
        return "month-first"
    # Dates with points are day first wherever they are written.
    unclear = [at for at, date in dates.items() if date[2] != "." and int(date[1]) != int(date[3])]
    if unclear:
        problem = f"could have the day or the month first; {_OR_SET} day-first or month-first"
        refuse(cells.iloc[unclear], problem)
    return "day-first"


def _may_start_with_year(date: re.Match[str]) -> bool:
    return date[2] != "." and len(date[1]) == 2 and int(date[3]) <= 12 and 0 < int(date[4]) <= 31


def _only_in_order_if_day_first(dates: Iterable[re.Match[str]]) -> bool:
    """The converse proves nothing: dates that were sorted as text are in order if year first."""
    days = list(dict.fromkeys((int(date[1]), int(date[3]), int(date[4])) for date in dates))
    in_order = days == sorted(days, key=lambda day: day[::-1])
    return len(days) >= _FEWEST_DAYS_IN_ORDER and in_order and days != sorted(days)


def _year_first(text: str, order: DateOrder) -> str:
    if date := _THREE_NUMBERS.fullmatch(text):
        year, month, day = date.group(*_YEAR_MONTH_DAY[order])
        clock = re.sub(r"^ (\d\d?)\.(\d\d)\b", r" \1:\2", date[5])  # 06.30, as in Norway
        clock = re.sub(r"^( \d\d?:\d\d)\.(\d\d)$", r"\1:\2", clock)
        return f"{_full_year(year)}-{month:0>2}-{day:0>2}{clock}"
    if short := _MONTH_AND_YEAR.fullmatch(text):  # a spreadsheet shows 1982-02 as Feb-82
        return f"{short[1]} {_full_year(short[2])}"
    return text


def _full_year(year: str) -> str:
    return year if len(year) != 2 else ("19" if year >= "50" else "20") + year


def _free_time(text: str) -> datetime | None:
    try:
        if re.fullmatch(r"\d+([.,]\d+)?", text):
            return _counted_time(text.replace(",", "."))
        if re.match(r"\d{4}-(1[3-9]|[2-9]\d)", text):  # dateutil would swap day and month
            return None
        # dateutil reads UTC+1 the POSIX way, as an hour behind.
        text = re.sub(r"(UTC|GMT) ?(?=[-+])", "", text[:100])
        parse = partial(dateutil.parser.parse, text, default=datetime(1, 1, 1), tzinfos=_offset)
        time = parse()
        if not text[:4].isdigit() and time != parse(dayfirst=True):
            return None
        if _SHORT_DATE.search(text) and time != parse(yearfirst=True):
            return None
        return time.astimezone(UTC) if time.year >= _FIRST_YEAR else None
    except (ValueError, OverflowError, OSError):
        return None


def _offset(name: str | None, seconds: int | None) -> int:
    if name and seconds is None:
        raise ValueError(f"{name} may mean several time zones")
    return seconds or 0


def _counted_time(number: str) -> datetime | None:
    """Packed digits, a spreadsheet's day count, or Unix seconds or milliseconds."""
    digits = len(number.partition(".")[0])
    if number.isdigit() and digits in _PACKED and number.startswith(("19", "20")):
        return datetime.strptime(number, _PACKED[digits]).replace(tzinfo=UTC)
    if digits == 5:
        # Saved day fractions have few decimals, so their seconds are noise.
        return _SPREADSHEET_EPOCH + timedelta(minutes=round(float(number) * 1440))
    if digits in (9, 10, 12, 13):
        return datetime.fromtimestamp(float(number) / (1000 if digits > 10 else 1), UTC)
    return None

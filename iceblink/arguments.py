"""Dates and positions as users type them, for the commands, the web app and Python alike."""

import re
from datetime import date

import pandas as pd

from iceblink.errors import BadInput

When = str | date | pd.Timestamp
Point = str | tuple[float, float]
Span = tuple[pd.Timestamp, pd.Timestamp]

_DEGREES = r"([+-]?(?:\d+\.?\d*|\.\d+))\s*°?"
_POSITION = re.compile(rf"\(?{_DEGREES}\s*([NS]?)(?:\s*[,;]\s*|\s+){_DEGREES}\s*([EW]?)\)?")


def parse_time(value: When) -> pd.Timestamp:
    """The year comes first and then the month, since 01/02/2024 is two different days."""
    try:
        if isinstance(value, str):
            text = value.strip().upper().removesuffix("UTC").strip()
            if not text[:4].isdigit():
                raise ValueError
            time = pd.to_datetime(text, format="ISO8601")
        else:
            time = pd.Timestamp(value.isoformat() if isinstance(value, date) else str(value))
        time = time.tz_convert("UTC").tz_localize(None) if time.tzinfo else time
        return time.as_unit("ns")
    except (ValueError, OverflowError):
        raise BadInput(f"{value!r} is not a date such as 2025-10-01 or 2025-10-01T06:00") from None


def parse_span(value: str) -> Span:
    """FIRST..LAST, either of which may be left out. A last year, month or day counts whole."""
    first, last = (part.strip() for part in value.split("..", 1))
    start, end = parse_time(first or "1700"), parse_time(last or "2200")
    if whole := {4: "Y", 6: "M", 7: "M", 8: "D", 9: "D", 10: "D"}.get(len(last)):
        end = end.to_period(whole).end_time.floor("s")
    if start > end:
        raise BadInput(f"the period {value!r} ends before it starts")
    return start, end


def parse_point(value: Point) -> tuple[float, float]:
    text = value if isinstance(value, str) else ",".join(f"{part:f}" for part in value)
    found = _POSITION.fullmatch(text.strip().upper().replace("\u2212", "-")[:60])
    if not found or any(found[at][0] == "-" and found[at + 1] for at in (1, 3)):
        raise BadInput(f"{value!r} is not a position in degrees such as 70.4,58.0 or 66.5N,57.5W")
    lat, lon = (float(found[at]) * (-1 if found[at + 1] in ("S", "W") else 1) for at in (1, 3))
    if not (-90 <= lat <= 90 and -180 <= lon <= 360):
        raise BadInput(f"{lat:g},{lon:g} is not on the globe; the latitude comes first")
    return lat, lon

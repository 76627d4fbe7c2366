"""Dates and positions as users type them, for the commands, the web app and Python alike."""

import re
from datetime import date

import pandas as pd

from iceblink.errors import BadInput

When = str | date | pd.Timestamp


def parse_time(value: When) -> pd.Timestamp:
    """The year comes first, since 01/02/2024 is two different days."""
    try:
        if isinstance(value, str) and not re.match(r"\s*\d{4}", value):
            raise ValueError
        time = pd.Timestamp(value)
        time = time.tz_convert("UTC").tz_localize(None) if time.tzinfo else time
        return time.as_unit("ns")
    except (ValueError, OverflowError):
        raise BadInput(f"{value!r} is not a date such as 2025-10-01 or 2025-10-01T06:00") from None


def parse_point(value: str | tuple[float, float]) -> tuple[float, float]:
    try:
        lat, lon = map(float, value.split(",") if isinstance(value, str) else value)
    except ValueError:
        raise BadInput(f"{value!r} is not a position in degrees such as 70.4,58.0") from None
    if not (-90 <= lat <= 90 and -180 <= lon <= 360):
        raise BadInput(f"{lat:g},{lon:g} is not on the globe; the latitude comes first")
    return lat, lon

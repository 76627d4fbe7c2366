"""Latitudes and longitudes as navigators write them."""

import re

import pandas as pd

from iceblink.sources.tables.columns import plain
from iceblink.sources.tables.layout import Header

HEMISPHERES = {"lat": "NS", "lon": "EW"}
"""By the name of the expected column."""
_NUMBER = r"(\d{1,3}(?:\.\d*)?|\.\d+)"
_ANGLE = re.compile(
    rf"([NSEW+-]?)\s*{_NUMBER}(?:[°º\s:-]+{_NUMBER}(?:['\u2032\u2019\s:-]+{_NUMBER})?)?"
    r"[°º'\"\u2032\u2033\u2019\u201d\s]*([NSEW]?)"
)
_PART_NAMES = ("(min|minute)s?", "(sec|second)s?")
_SIDE_NAME = re.compile(r"(la|lo).*|ns|ew|hem.*|dir|direction|")


def degrees(text: str, hemispheres: str) -> float | None:
    """Reads 70.4, -57,5, 70.4N, N70 24.0 and 70°24'00"N."""
    text = text.strip().lstrip("'").upper().replace(",", ".").replace("\u2212", "-")
    if re.fullmatch(r"[+-]?\d*\.?\d+(E[+-]\d+)?", text):
        return float(text)
    if len(text) > 60 or not (match := _ANGLE.fullmatch(text)):
        return None
    whole, minutes, seconds = (float(part or 0) for part in match.groups()[1:4])
    sign = match[1] + match[5]
    if sign not in ("", "+", "-", "-S", "-W", *hemispheres) or max(minutes, seconds) >= 60:
        return None
    if match[5] not in hemispheres:
        return None
    return (-1 if sign[:1] in ("-", "S", "W") else 1) * (whole + minutes / 60 + seconds / 3600)


def with_parts(cells: "pd.Series[str]", rows: pd.DataFrame, header: Header) -> "pd.Series[str]":
    """Join the minutes, seconds and hemisphere where they follow in a column each."""
    name, joined = str(cells.name), cells
    following = list(range(header.positions[name] + 1, len(header.names)))
    for part, mark in zip(_PART_NAMES, "°'", strict=True):
        if following and re.fullmatch(f"((la|lo).*)?{part}", plain(header.names[following[0]])):
            joined = joined + mark + rows[following.pop(0)].str.strip()
    if following and _SIDE_NAME.fullmatch(plain(header.names[following[0]])):
        side = rows[following[0]].str.strip().str.upper()
        if side.str.fullmatch(f"[{HEMISPHERES[name]}]|NORTH|SOUTH|EAST|WEST").any():
            joined = joined + side.str[:1]
    return joined.where(cells != "", "").rename(name)

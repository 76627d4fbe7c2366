"""Numbers, units and times as pages and figures show them."""

import math
import re
from datetime import datetime

import pandas as pd
from markupsafe import Markup, escape

from iceblink.models.box import wrap_longitude
from iceblink.products.product import Product

SUPERSCRIPTS = str.maketrans("-123", "⁻¹²³")


def unit(text: str) -> str:
    raised = re.sub(r"(?<=[a-z])-?[123]\b", lambda power: power[0].translate(SUPERSCRIPTS), text)
    return raised.replace("uatm", "µatm")


def decimals(largest: float) -> int:
    """Enough for values up to this size, and no more than a forecast can tell."""
    return sum(abs(largest) < limit for limit in (100, 20))


def number(value: float | None, places: int = 2, signed: bool = False) -> str:
    if value is None or math.isnan(value):
        return ""
    text = f"{value:{'+' if signed else ''}z.{places}f}"
    return (text if float(text) else text.lstrip("+")).replace("-", "\u2212")


def percent(share: float | None, signed: bool = False) -> str:
    text = number(None if share is None else 100 * share, 0, signed)
    return text and f"{text}%"


def is_monthly(product: Product) -> bool:
    return product.calendar.lead_unit == "months"


def when(product: Product, time: datetime) -> str:
    return f"{time:%b %Y}" if is_monthly(product) else f"{time:%d %b %Y %H:%M} UTC"


def clock(time: datetime | None) -> str:
    return "" if time is None or pd.isna(time) else f"{time:%Y-%m-%d %H:%M}".removesuffix(" 00:00")


def position(lat: float, lon: float) -> str:
    return f"{latitude(lat)} {longitude(lon)}"


def latitude(degrees: float) -> str:
    return f"{abs(degrees):g}°{'S' if degrees < 0 else 'N'}"


def longitude(degrees: float) -> str:
    east = float(wrap_longitude(degrees))
    return f"{abs(east):g}°{'' if east % 180 == 0 else 'W' if east < 0 else 'E'}"


def with_code(text: str) -> Markup:
    """Messages put commands in backticks."""
    return Markup(re.sub(r"`([^`]*)`", r"<code>\1</code>", str(escape(text))))


def name_of(target: str) -> str:
    return " ".join(capitalised(word) if word.isalpha() else word for word in target.split("-"))


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]

"""Addresses. The pages ask for each by name, so that a static copy can give its own."""

from collections.abc import Callable
from typing import TypeAlias
from urllib.parse import quote, urlencode

import pandas as pd

from iceblink.models.contract import OPERATIONAL
from iceblink.storage.queries import LATEST, Query, label

Link: TypeAlias = Callable[[str, Query | None], str]
"""From a name (`front`, `outlook`, `fan.png`, `style.css`) and what it shows, to an address."""
PATHS = {
    "front": "/",
    "api": "/api",
    "outlook": "/products/{}",
    "skill": "/products/{}/skill",
    "origin": "/products/{}/origin",
    "alerts.geojson": "/api/alerts.geojson",
}


def served(name: str, query: Query | None) -> str:
    if query is None:
        return PATHS.get(name, f"/static/{name}")
    product, given = quote(query.product), parameters(query)
    path = PATHS.get(name, f"/figures/{{}}/{name}").format(product)
    if name.startswith("forecasts."):
        path, given["format"] = f"/api/products/{product}/forecasts", name.partition(".")[2]
    return f"{path}?{urlencode(given, safe=':,')}" if given else path


def parameters(query: Query) -> dict[str, str]:
    """Those that differ from their defaults, as users would type them."""
    given = {
        "target": query.target,
        "model": None if query.model == OPERATIONAL else query.model,
        "issued": None if query.issued == LATEST else query.issued,
        "valid": query.valid,
        "at": query.at
        and ",".join(f"{degrees:.4f}".rstrip("0").rstrip(".") for degrees in query.at),
    }
    return {
        name: label(value) if isinstance(value, pd.Timestamp) else str(value)
        for name, value in given.items()
        if value is not None
    }

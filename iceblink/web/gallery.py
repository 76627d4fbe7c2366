"""The figures by name, for the pages, `iceblink plot` and Prefect's artifacts."""

from collections.abc import Callable
from contextlib import suppress

import pandas as pd

from iceblink.errors import NotEnoughData
from iceblink.service.home import Home
from iceblink.service.memory import remembered
from iceblink.storage import queries
from iceblink.storage.queries import Query
from iceblink.web.charts import maps, scores, series
from iceblink.web.charts.chart import Chart, png
from iceblink.web.editions import areas, edition

CHARTS: dict[str, Callable[[Home, Query], Chart]] = {
    "fan": series.fan,
    "map": maps.grid_map,
    "places": maps.places_map,
    "evolution": series.evolution,
    "skill": scores.skill,
    "reliability": scores.reliability,
}


def chart(home: Home, kind: str, query: Query) -> Chart:
    return CHARTS[queries.spelled_like("figure", kind, list(CHARTS))](home, query)


@remembered(200)
def picture(home: Home, kind: str, query: Query) -> bytes:
    return png(chart(home, kind, query), home.store.simulated)


def numbers(home: Home, kind: str, query: Query) -> pd.DataFrame:
    return chart(home, kind, query).rows().assign(simulated=home.store.simulated)


def leading_kind(home: Home, query: Query) -> str:
    """The figure that says most about what is asked for."""
    shown = edition(home, query)
    known = [*shown.names, *shown.fields]
    if query.at or (
        query.target and queries.spelled_like("target", query.target, known) in shown.names
    ):
        return "fan"
    if shown.fields:
        return "map"
    return "places" if areas(home, query.product).keys() & shown.names.keys() else "fan"


def issue_pictures(home: Home, product: str, issued: pd.Timestamp) -> list[tuple[str, bytes]]:
    """The title and PNG of an `operational` issue's map, if it has one, and first fan chart."""
    query, found = Query(product, issued=issued), []
    for kind in dict.fromkeys([leading_kind(home, query), "fan"]):
        with suppress(NotEnoughData):
            found.append((chart(home, kind, query).title, picture(home, kind, query)))
    return found

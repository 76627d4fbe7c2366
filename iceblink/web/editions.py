"""One model's issue, with all that the pages need to know of it and of its product."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import pandas as pd
from sqlmodel import col, select

from iceblink.errors import BadInput, NotEnoughData
from iceblink.models.visibility.levels import HEADLINE
from iceblink.products.product import Product
from iceblink.service import verifying
from iceblink.service.home import Home
from iceblink.service.memory import remembered
from iceblink.storage import forecasts, points, queries
from iceblink.storage.queries import ALL, Query
from iceblink.storage.tables import Fit, Issue, Vintage
from iceblink.web import words

if TYPE_CHECKING:
    from iceblink.alerts.areas import Area

CHANCES = {column: km for km, column in HEADLINE.items()}
"""Columns that give the chance of a value under some limit, the gravest first."""
GRAVEST = next(iter(CHANCES))


@dataclass(frozen=True, eq=False)
class Edition:
    product: Product
    issue: Issue
    series: pd.DataFrame
    names: dict[str, str]
    """Each target's name for people, in the order in which targets are shown."""
    fields: dict[str, str]
    """Each field of the grid, with what it is."""
    steps: list[pd.Timestamp]
    """The valid times of the grid, or else of the series."""
    maps_chances: bool
    credits: list[str]

    @property
    def query(self) -> Query:
        issue = self.issue
        return Query(issue.product, model=issue.model, issued=pd.Timestamp(issue.issued))

    @property
    def first_ahead(self) -> pd.Timestamp:
        return next((time for time in self.steps if time >= self.issue.issued), self.steps[-1])

    def when(self, time: pd.Timestamp) -> str:
        return words.when(self.product, time)


def edition(home: Home, query: Query) -> Edition:
    if query.model == ALL or query.issued == ALL or isinstance(query.issued, tuple):
        raise BadInput("a page or a figure shows one issue of one model; choose one")
    return _edition(home, Query(query.product, model=query.model, issued=query.issued))


def settled(shown: Edition, query: Query) -> Query:
    """With the issue's own date, and the series or field that is meant."""
    known = list(shown.names if query.at is None else shown.fields)
    if not known:
        lacking, other = ("series", "point") if query.at is None else ("grid", "target")
        raise NotEnoughData(f"this {query.product} issue has no {lacking}; choose a {other}")
    target = queries.spelled_like("target", query.target or _foremost(shown, known), known)
    return replace(shown.query, target=target, valid=query.valid, at=query.at)


def _foremost(shown: Edition, known: list[str]) -> str:
    if GRAVEST not in shown.series or known != list(shown.names):
        return known[0]
    return str(shown.series.groupby("target")[GRAVEST].max().idxmax())


@remembered(8)
def observations(home: Home, product: str) -> pd.DataFrame:
    with suppress(NotEnoughData), points.NETCDF:
        return verifying.observations(home, product)
    return pd.DataFrame({"target": "", "valid": pd.DatetimeIndex([]), "value": 0.0})


@remembered(8)
def areas(home: Home, name: str) -> Mapping[str, Area]:
    product = home.product(name)
    with suppress(NotEnoughData), points.NETCDF:
        if product.areas is not None:
            return product.areas(home.present_view(product))
    return {}


def fits_of(home: Home, issue: Issue) -> list[Fit]:
    used = select(Fit).where(queries.among(col(Fit.id), issue.fits.values()))
    return home.store.all(used.order_by(col(Fit.model)))


def vintages_of(home: Home, issue: Issue) -> list[Vintage]:
    """What the forecast read, and what its models were fitted on."""
    ids = set(issue.vintages).union(*(fit.vintages for fit in fits_of(home, issue)))
    return home.store.all(select(Vintage).where(queries.among(col(Vintage.id), ids)))


@remembered(32)
def _edition(home: Home, query: Query) -> Edition:
    (issue,) = queries.issues(home.store, query)
    product, series = home.product(issue.product), forecasts.series_of(home.store, issue)
    fields, steps, maps_chances = {}, sorted(series["valid"].unique()), False
    if issue.grid_file is not None:
        with points.opened(home.store, issue.grid_file) as grid:
            titles = {f: grid[f"{f}_q50"].attrs.get("long_name", f) for f in points.fields_of(grid)}
            fields = {field: title.removesuffix(", q50") for field, title in titles.items()}
            steps, maps_chances = list(grid.indexes["valid"]), {GRAVEST, "sea"} <= set(grid)
    names = _names(product, series, areas(home, product.name))
    return Edition(
        product, issue, series, names, fields, steps, maps_chances, _credits(home, issue)
    )


def _names(product: Product, series: pd.DataFrame, places: Mapping[str, Area]) -> dict[str, str]:
    """In the product's own order; failing that, regions first and then by name."""
    own = series.reindex(columns=["target", "name"]).dropna().set_index("target")["name"].to_dict()
    titles = {target: area.title for target, area in places.items()}
    titles |= {str(target): name for target, name in own.items() if name not in ("", target)}
    names = {
        target: titles.get(target) or words.name_of(target) for target in set(series["target"])
    }
    regions = {target for target, area in places.items() if area.outline.polygons}
    others = sorted(names, key=lambda target: (target not in regions, names[target], target))
    return {target: names[target] for target in (*product.targets, *others) if target in names}


def _credits(home: Home, issue: Issue) -> list[str]:
    """No provider is credited with simulated data."""
    if home.store.simulated:
        return ["simulated providers"]
    used = {vintage.source for vintage in vintages_of(home, issue)}
    sources = [name for name in home.product(issue.product).sources if name in used]
    return [home.source(name)[0].credit for name in sources]

"""The archive from Python."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from iceblink import exports, plugins
from iceblink.arguments import Point, Span, When, parse_point, parse_span, parse_time
from iceblink.errors import UnknownName
from iceblink.models.contract import OPERATIONAL
from iceblink.service import skill, verifying
from iceblink.service.home import Home
from iceblink.service.memory import remembered
from iceblink.settings import load_settings
from iceblink.storage import queries
from iceblink.storage.queries import ALL, LATEST, Query

if TYPE_CHECKING:
    import xarray as xr

KEPT_ROWS = 100_000


def parse_issued(value: When) -> pd.Timestamp | Span | str:
    word = str(value).strip().lower()
    if word in (LATEST, ALL):
        return word
    if word[:1].isalpha():
        raise UnknownName.among("issue", word, [LATEST, ALL, "a date such as 2025-10-01"])
    return parse_span(word) if ".." in word else parse_time(value)


def parse_query(
    product: str,
    target: str | None = None,
    model: str = OPERATIONAL,
    issued: When = LATEST,
    valid: When | None = None,
    at: Point | None = None,
) -> Query:
    return Query(
        product=plugins.known("product", product),
        target=target,
        model=model.strip().lower(),
        issued=parse_issued(issued),
        valid=None if valid is None else parse_time(valid),
        at=None if at is None else parse_point(at),
    )


@remembered(KEPT_ROWS, size=len)
def _forecasts(home: Home, query: Query) -> pd.DataFrame:
    return queries.forecasts(home.store, query)


class Archive:
    """Reads the archive of `home`, by default that of ICEBLINK_HOME or the user's data folder.

    Bad arguments and empty results raise `iceblink.errors.IceblinkError`.
    """

    def __init__(self, home: Path | str | None = None) -> None:
        self.home = Home(load_settings(home), creates_archive=False)

    def query(
        self,
        product: str,
        target: str | None = None,
        model: str = OPERATIONAL,
        issued: When = LATEST,
        valid: When | None = None,
        at: Point | None = None,
    ) -> pd.DataFrame:
        """The rows of `iceblink query`."""
        query = parse_query(product, target, model, issued, valid, at)
        return _forecasts(self.home, query).copy()

    def dataset(
        self,
        product: str,
        target: str | None = None,
        model: str = OPERATIONAL,
        issued: When = LATEST,
        valid: When | None = None,
        at: Point | None = None,
    ) -> xr.Dataset:
        """The issue's grid, if it has one and no target or point is given; else the series."""
        query = parse_query(product, target, model, issued, valid, at)
        return exports.dataset(self.home.store, query)

    def issues(self, product: str, model: str = OPERATIONAL, issued: When = ALL) -> pd.DataFrame:
        """How each forecast was made: its kind, notes, versions, seed, vintages and fits."""
        query = parse_query(product, model=model, issued=issued)
        return exports.issue_rows(self.home.store, queries.issues(self.home.store, query))

    def observations(self, product: str) -> pd.DataFrame:
        """What the forecasts are scored against."""
        return verifying.observations(self.home, product)

    def skill(
        self,
        product: str,
        by: Sequence[str] | None = skill.DETAIL,
        target: str | None = None,
        model: str | None = None,
        issued: When = ALL,
    ) -> pd.DataFrame:
        """The rows of `iceblink skill`. With `by` None, the few that its table shows."""
        return skill.skill(self.home, product, by, target, model, parse_issued(issued))

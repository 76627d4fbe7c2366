"""Writing issues, whole or not at all, and reading one back."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd
import sqlalchemy as sa
from sqlmodel import col, delete, select

from iceblink.models.contract import OPERATIONAL, Forecast
from iceblink.storage import vintages
from iceblink.storage.content import open_grid, write_grid
from iceblink.storage.rows import insert_rows, read_rows
from iceblink.storage.store import Store
from iceblink.storage.tables import LIVE, Gap, Issue, Prediction

if TYPE_CHECKING:
    import xarray as xr

TILE = {"lat": 16, "lon": 64}


def append(store: Store, made: Sequence[tuple[Issue, Forecast]], gaps: Sequence[Gap]) -> None:
    """Give each issue its grid's file, and store all in one transaction."""
    for issue, forecast in made:
        if forecast.grid is not None:
            write = partial(write_grid, single_precision(forecast.grid), tile=TILE)
            issue.grid_file = store.files.put(f"forecasts/{issue.product}", ".nc", write)
    read = {vintage for issue, _ in made for vintage in issue.vintages}
    with vintages.held(store, read), store.writing() as session:
        for issue, forecast in made:
            key = {"product": issue.product, "model": issue.model, "issued": issue.issued}
            session.add(issue)
            session.flush()
            insert_rows(session, Prediction, forecast.series.assign(issue_id=issue.id))
            session.exec(delete(Gap).filter_by(**key))
        for gap in gaps:
            session.merge(gap)


def single_precision(grid: xr.Dataset) -> xr.Dataset:
    doubles = {name: data for name, data in grid.data_vars.items() if data.dtype == "float64"}
    return grid.assign({name: data.astype("float32") for name, data in doubles.items()})


def issues_of(store: Store, product: str, issued: pd.Timestamp) -> list[Issue]:
    """Every model's, oldest revision first."""
    query = select(Issue).where(Issue.product == product, Issue.issued == issued)
    return store.all(query.order_by(col(Issue.revision)))


def newest_live(store: Store, product: str) -> Issue | None:
    return store.first(
        select(Issue)
        .where(Issue.product == product, Issue.model == OPERATIONAL, Issue.kind == LIVE)
        .order_by(col(Issue.issued).desc(), col(Issue.revision).desc())
    )


def issue_dates(store: Store, product: str, kind: str | None = None) -> list[pd.Timestamp]:
    """Those that have an `operational` forecast, oldest first."""
    query = select(Issue.issued).where(Issue.product == product, Issue.model == OPERATIONAL)
    if kind is not None:
        query = query.where(Issue.kind == kind)
    return sorted(map(pd.Timestamp, store.all(query.distinct())))


def series_of(store: Store, issue: Issue) -> pd.DataFrame:
    query = sa.select(Prediction).filter_by(issue_id=issue.id)
    ordered = query.order_by(col(Prediction.target), col(Prediction.valid))
    return read_rows(store, ordered).drop(columns="issue_id")


def load(store: Store, issue: Issue) -> Forecast:
    grid = None
    if issue.grid_file:
        with open_grid(store.files.path(issue.grid_file)) as opened:
            grid = opened.load()
    return Forecast(
        series=series_of(store, issue),
        last_observed=pd.Timestamp(issue.last_observed),
        grid=grid,
        notes=tuple(issue.notes),
        degraded=issue.degraded,
        details=issue.details,
    )

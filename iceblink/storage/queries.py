"""The one query layer under the commands, the web app and `iceblink.Archive`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd
import sqlalchemy as sa
from sqlmodel import col, func, select

from iceblink.errors import BadInput, NotEnoughData, UnknownName
from iceblink.models.contract import DISTRIBUTION, OPERATIONAL
from iceblink.storage import points
from iceblink.storage.content import open_grid
from iceblink.storage.rows import read_rows
from iceblink.storage.store import Store
from iceblink.storage.tables import LIVE, Issue, Prediction

if TYPE_CHECKING:
    import xarray as xr

LATEST, ALL = "latest", "all"
COLUMNS = ["product", "target", "model", "issued", "valid", "lead", "unit", *DISTRIBUTION]
COLUMNS += ["kind", "revision", "degraded", "simulated"]

# The views that users query are the ones that the product does, so the two cannot differ.
FORECASTS = sa.table(
    "forecasts",
    *(sa.column(name, sa.DateTime if name in {"issued", "valid"} else None) for name in COLUMNS),
    sa.column("extras"),
)
SCORES = sa.table(
    "scores",
    *(sa.column(name) for name in COLUMNS if name not in {"revision", "degraded"}),
    *map(sa.column, ("place", "observed", "crps", "extras")),
)


@dataclass(frozen=True)
class Query:
    product: str
    target: str | None = None
    model: str = OPERATIONAL
    """Or `all`."""
    issued: pd.Timestamp | str = LATEST
    """Or `all`."""
    valid: pd.Timestamp | None = None
    at: tuple[float, float] | None = None


def forecasts(
    store: Store, query: Query, limit: int | None = None, offset: int = 0
) -> pd.DataFrame:
    """One row per target, model, issue and lead: live before hindcast, then newest revision."""
    if query.at is not None:
        rows = _at_point(store, query, *query.at)
        return rows.iloc[offset : None if limit is None else offset + limit]
    columns = FORECASTS.c
    given = {"target": query.target, "valid": query.valid}
    wanted = _issue_filter(store, query) | {key: at for key, at in given.items() if at is not None}
    order = columns.issued, columns.model, columns.target, columns.valid
    chosen = sa.select(FORECASTS).filter_by(**wanted).order_by(*order)
    rows = read_rows(store, chosen.limit(limit).offset(offset))
    if rows.empty and not offset:
        raise _why_empty(store, query)
    return rows.astype({"degraded": bool, "simulated": bool})


def issues(store: Store, query: Query) -> list[Issue]:
    """The preferred revision of each issue that the query covers, oldest first."""
    found = store.all(select(Issue).filter_by(**_issue_filter(store, query)))
    if not found:
        raise _why_empty(store, query)
    found.sort(key=lambda issue: (issue.issued, issue.model, issue.kind == LIVE, issue.revision))
    return list({(issue.issued, issue.model): issue for issue in found}.values())


def grid(store: Store, query: Query) -> xr.Dataset | None:
    """The grid of the query's one issue and model, or None if it has none."""
    issue, *others = issues(store, query)
    if issue.grid_file is None:
        return None
    if others:
        raise BadInput("a grid holds one issue of one model; choose one, or a point")
    with open_grid(store.files.path(issue.grid_file)) as opened:
        if query.valid is None:
            return opened.load().assign_coords(issued=issue.issued)
        if query.valid not in opened.indexes["valid"]:
            raise _no_such_valid_time(query)
        return opened.sel(valid=[query.valid]).load().assign_coords(issued=issue.issued)


def scores(store: Store, product: str, **equal: object) -> pd.DataFrame:
    """Scored rows. Live forecasts and hindcasts of the same issue both appear."""
    return read_rows(store, sa.select(SCORES).filter_by(product=product, **equal))


def models(store: Store, product: str) -> list[str]:
    return sorted(store.all(select(Issue.model).where(Issue.product == product).distinct()))


def targets(store: Store, product: str) -> list[str]:
    query = select(Prediction.target).join(Issue).where(Issue.product == product)
    return sorted(store.all(query.distinct()))


def _issue_filter(store: Store, query: Query) -> dict[str, Any]:
    wanted: dict[str, Any] = {"product": query.product}
    if query.model != ALL:
        wanted["model"] = query.model
    if query.issued == LATEST:
        wanted["issued"] = store.first(select(func.max(Issue.issued)).filter_by(**wanted))
    elif query.issued != ALL:
        wanted["issued"] = query.issued
    return wanted


def _at_point(store: Store, query: Query, lat: float, lon: float) -> pd.DataFrame:
    gridded = [issue for issue in issues(store, query) if issue.grid_file]
    if not gridded:
        raise BadInput(f"{query.product} has no grid to read a point from; choose a target")
    rows = pd.concat([_point_rows(store, issue, query, lat, lon) for issue in gridded])
    if rows.empty:
        when = "" if query.valid is None else f" valid {query.valid}"
        raise NotEnoughData(
            f"no {query.product} forecast at {lat:g},{lon:g}{when}: "
            "the point is on land or outside the forecast's grid and times"
        )
    ordered = rows.assign(simulated=store.simulated).reset_index(drop=True)
    return ordered[[*COLUMNS, *ordered.columns.difference(COLUMNS, sort=False)]]


def _point_rows(store: Store, issue: Issue, query: Query, lat: float, lon: float) -> pd.DataFrame:
    with open_grid(store.files.path(str(issue.grid_file))) as opened:
        fields = points.fields_of(opened)
        if query.target is not None and query.target not in fields:
            raise UnknownName.among("target at a point", query.target, fields)
        times = opened.indexes["valid"] if query.valid is None else [query.valid]
        asked = pd.MultiIndex.from_product(
            [[query.target] if query.target else fields, times], names=["field", "valid"]
        )
        rows = points.sample(opened, asked.to_frame(index=False).assign(lat=lat, lon=lon))
    about = {"product", "model", "issued", "kind", "revision", "degraded"}
    return rows.assign(**issue.model_dump(include=about))


def _why_empty(store: Store, query: Query) -> Exception:
    product = query.product
    if not (known := models(store, product)):
        return NotEnoughData(f"no {product} forecast yet; `iceblink run {product}` makes one")
    if query.model not in (*known, ALL):
        return UnknownName.among(f"model in the {product} archive", query.model, known)
    if query.target is not None and query.target not in (known := targets(store, product)):
        return UnknownName.among("target", query.target, known)
    if isinstance(query.issued, pd.Timestamp):
        dated = select(col(Issue.issued)).where(Issue.product == product)
        dates = store.all(dated if query.model == ALL else dated.filter_by(model=query.model))
        if query.issued not in dates:
            nearest = min(dates, key=lambda date: abs(date - query.issued))
            return NotEnoughData(f"no issue dated {query.issued}; the nearest is {nearest}")
    if query.valid is not None:
        return _no_such_valid_time(query)
    return NotEnoughData(f"that {product} issue has no series for {query.target or 'any target'}")


def _no_such_valid_time(query: Query) -> Exception:
    return NotEnoughData(f"no such {query.product} forecast is valid at {query.valid}")

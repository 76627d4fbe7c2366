"""The one query layer under the commands, the web app and `iceblink.Archive`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

import pandas as pd
import sqlalchemy as sa
from sqlmodel import col, func, select

from iceblink.arguments import Span
from iceblink.errors import BadInput, NotEnoughData, UnknownName
from iceblink.models.contract import DISTRIBUTION, OPERATIONAL
from iceblink.storage import points
from iceblink.storage.rows import read_rows
from iceblink.storage.store import Store
from iceblink.storage.tables import LIVE, Issue, Prediction, Score

if TYPE_CHECKING:
    import xarray as xr

LATEST, ALL = "latest", "all"
COLUMNS = ["product", "target", "model", "issued", "valid", "lead", "unit", *DISTRIBUTION]
COLUMNS += ["kind", "revision", "degraded", "simulated"]


def _view(name: str, columns: Iterable[str]) -> sa.TableClause:
    times = {"issued": sa.DateTime, "valid": sa.DateTime}
    return sa.table(name, *(sa.column(each, times.get(each)) for each in [*columns, "issue_id"]))


# The views that users query are the ones that the product does, so the two cannot differ.
FORECASTS = _view("forecasts", [*COLUMNS, "extras"])
SCORES = _view("scores", [*COLUMNS[:-3], "simulated", "place", "observed", "crps", "extras"])


@dataclass(frozen=True)
class Query:
    product: str
    target: str | None = None
    """A series, or with a point a field of the grid."""
    model: str = OPERATIONAL
    """Or `all`."""
    issued: pd.Timestamp | Span | str = LATEST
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
    rows = _series(store, query, limit, offset)
    if rows.empty and (not offset or _series(store, query, 1, 0).empty):
        if (respelled := _respelled(store, query)) != query:
            return forecasts(store, respelled, limit, offset)
        raise _why_empty(store, query)
    return rows


def issues(store: Store, query: Query, limit: int | None = None, offset: int = 0) -> list[Issue]:
    """The preferred revision of each issue that the query covers, oldest first."""
    ids = _preferred_ids(store, query)[offset : None if limit is None else offset + limit]
    chosen = select(Issue).where(among(col(Issue.id), ids))
    return store.all(chosen.order_by(col(Issue.issued), col(Issue.model)))


def count_issues(store: Store, query: Query) -> int:
    return len(_preferred_ids(store, query))


def grid(store: Store, query: Query, names: Sequence[str] | None = None) -> xr.Dataset | None:
    """The grid of the query's one issue and model, or some of its variables; None without one."""
    issue, *others = issues(store, query, limit=2)
    if issue.grid_file is None:
        return None
    if others:
        raise BadInput("a grid holds one issue of one model; choose one, a target or a point")
    with points.opened(store, issue.grid_file) as opened:
        chosen = opened if names is None else opened[[name for name in names if name in opened]]
        if query.valid is not None:
            if query.valid not in opened.indexes["valid"]:
                raise _no_such_valid_time(query, [issue])
            chosen = chosen.sel(valid=[query.valid])
        return chosen.load().assign_coords(issued=issue.issued)


def scores(
    store: Store, query: Query, beside: Sequence[str] = (), extras: bool = True
) -> pd.DataFrame:
    """Scored rows, with those of the models `beside`. Live forecasts and hindcasts both appear."""
    chosen = _scores(query, beside)
    kept = [column for column in chosen.selected_columns if extras or column.name != "extras"]
    return read_rows(store, chosen.with_only_columns(*kept))


def has_more_scores(store: Store, query: Query, than: int, beside: Sequence[str] = ()) -> bool:
    return _has_more(store, _scores(query, beside), than)


def has_more_forecasts(store: Store, query: Query, than: int) -> bool:
    return _has_more(store, _chosen(query, FORECASTS), than)


def dates(store: Store, product: str, model: str, scored: bool = False) -> list[pd.Timestamp]:
    """Of a model's issues, oldest first."""
    chosen = select(Issue.issued).where(*_conditions(Query(product, None, model, ALL)))
    if scored:
        chosen = chosen.where(sa.exists().where(col(Score.issue_id) == Issue.id))
    return list(pd.DatetimeIndex(store.all(chosen.distinct().order_by(col(Issue.issued)))))


def models(store: Store, product: str, issued: datetime | None = None) -> list[str]:
    chosen = select(Issue.model).where(Issue.product == product).distinct()
    return sorted(store.all(chosen if issued is None else chosen.filter_by(issued=issued)))


def targets(store: Store, query: Query, scored: bool = False) -> list[str]:
    table: type[Score | Prediction] = Score if scored else Prediction
    chosen = select(table.target).join(Issue).where(*_conditions(query))
    return sorted(store.all(chosen.distinct()))


def among(column: Any, ids: Iterable[int]) -> sa.ColumnElement[bool]:
    """Written into the statement, since drivers limit the number of parameters."""
    listed = sa.bindparam(None, list(ids), sa.Integer, expanding=True, literal_execute=True)
    condition: sa.ColumnElement[bool] = column.in_(listed)
    return condition


def spelled_like(kind: str, name: str, known: Sequence[str]) -> str:
    """The known name, whatever case, spaces and dashes it was typed with."""
    alike = [each for each in known if _folded(each) == _folded(name)]
    if name not in known and len(alike) != 1:
        raise UnknownName.among(kind, name, known)
    return name if name in known else alike[0]


def label(time: datetime) -> str:
    return f"{time:%Y-%m-%dT%H:%M}".removesuffix("T00:00")


def _has_more(store: Store, rows: sa.Select[Any], than: int) -> bool:
    """Without counting them all."""
    with store.engine.connect() as connection:
        return connection.execute(rows.offset(than).limit(1)).first() is not None


def _folded(name: str) -> str:
    return "-".join(name.casefold().replace("_", " ").split())


def _conditions(query: Query, columns: Any = Issue) -> list[Any]:
    """On the product, model and date, for `Issue` or the columns of a view."""
    conditions = [columns.product == query.product]
    if query.model != ALL:
        conditions.append(columns.model == query.model)
    if isinstance(query.issued, tuple):
        return [*conditions, columns.issued.between(*query.issued)]
    if query.issued == LATEST:
        newest = select(func.max(Issue.issued)).where(*_conditions(_every_issue(query)))
        return [*conditions, columns.issued == newest.correlate(None).scalar_subquery()]
    return conditions if query.issued == ALL else [*conditions, columns.issued == query.issued]


def _every_issue(query: Query) -> Query:
    return replace(query, issued=ALL)


def _covering(query: Query) -> list[Any]:
    conditions = _conditions(query)
    if query.valid is not None:
        conditions += [Issue.last_valid >= query.valid, Issue.first_valid <= query.valid]
    return conditions


def _chosen(query: Query, view: sa.TableClause) -> sa.Select[Any]:
    chosen = sa.select(*(column for column in view.c if column.name != "issue_id"))
    if query.target is not None:
        chosen = chosen.where(view.c.target == query.target)
    if query.valid is None:
        return chosen.where(*_conditions(query, view.c))
    # Few issues reach any one time, and an index finds them without visiting the others.
    covering = select(Issue.id).where(*_covering(query))
    return chosen.where(view.c.issue_id.in_(covering), view.c.valid == query.valid)


def _series(store: Store, query: Query, limit: int | None, offset: int) -> pd.DataFrame:
    order = (FORECASTS.c[name] for name in ("issued", "model", "target", "valid"))
    chosen = _chosen(query, FORECASTS).order_by(*order).limit(limit).offset(offset)
    return read_rows(store, chosen)


def _scores(query: Query, beside: Sequence[str]) -> sa.Select[Any]:
    if not beside or query.model == ALL:
        return _chosen(query, SCORES)
    every_model = _chosen(replace(query, model=ALL), SCORES)
    return every_model.where(SCORES.c.model.in_([query.model, *beside]))


def _preferred_ids(store: Store, query: Query) -> list[int]:
    keys = map(col, (Issue.issued, Issue.model, Issue.kind, Issue.revision, Issue.id))
    with store.engine.connect() as connection:
        found = connection.execute(sa.select(*keys).where(*_covering(query))).all()
    if not found:
        plain = replace(query, target=None)
        if (respelled := _respelled(store, plain)) != plain:
            return _preferred_ids(store, respelled)
        raise _why_empty(store, plain)
    ranked = sorted(found, key=lambda row: (row.issued, row.model, row.kind == LIVE, row.revision))
    return list({(row.issued, row.model): row.id for row in ranked}.values())


def _at_point(store: Store, query: Query, lat: float, lon: float) -> pd.DataFrame:
    gridded = [issue for issue in issues(store, query) if issue.grid_file]
    if not gridded:
        raise BadInput(f"{query.product} has no grid to read a point from; choose a target")
    rows = pd.concat([_point_rows(store, issue, query, lat, lon) for issue in gridded])
    if rows.empty:
        raise _why_no_point(store, query, gridded, lat, lon)
    ordered = rows.assign(simulated=store.simulated).reset_index(drop=True)
    ordered = ordered.astype({"issued": "datetime64[us]", "valid": "datetime64[us]"})
    return ordered[[*COLUMNS, *ordered.columns.difference(COLUMNS, sort=False)]]


def _point_rows(store: Store, issue: Issue, query: Query, lat: float, lon: float) -> pd.DataFrame:
    with points.opened(store, str(issue.grid_file)) as opened:
        fields = points.fields_of(opened)
        if query.target is not None:
            fields = [spelled_like("target at a point", query.target, fields)]
        times = opened.indexes["valid"] if query.valid is None else [query.valid]
        asked = pd.MultiIndex.from_product([fields, times], names=["field", "valid"])
        rows = points.sample(opened, asked.to_frame(index=False).assign(lat=lat, lon=lon))
    about = {"product", "model", "issued", "kind", "revision", "degraded"}
    return rows.assign(**issue.model_dump(include=about))


def _why_no_point(
    store: Store, query: Query, gridded: list[Issue], lat: float, lon: float
) -> Exception:
    with points.opened(store, str(gridded[-1].grid_file)) as opened:
        if query.valid is not None and query.valid not in opened.indexes["valid"]:
            return _no_such_valid_time(query, gridded)
        cause = points.why_nothing_at(opened, lat, lon)
    return NotEnoughData(f"no {query.product} forecast at {lat:g},{lon:g}: {cause}")


def _respelled(store: Store, query: Query) -> Query:
    """With the archive's own spelling of the model and target; an unknown one is refused."""
    product = query.product
    if not (known := models(store, product)):
        raise NotEnoughData(f"no {product} forecast yet; `iceblink run {product}` makes one")
    model = spelled_like(f"{product} model", query.model, [*known, ALL])
    if query.target is None:
        return replace(query, model=model)
    return replace(query, model=model, target=_known_target(store, query, query.target))


def _known_target(store: Store, query: Query, target: str) -> str:
    # Only these issues' targets are listed, as reading all of them would take seconds.
    asked = query.issued if isinstance(query.issued, pd.Timestamp) else LATEST
    issued = (Query(query.product, None, ALL, date) for date in {LATEST, asked})
    known = sorted({name for each in issued for name in targets(store, each)})
    if target not in known and _was_ever_forecast(store, query):
        return target
    fields = []
    if file := issues(store, Query(query.product, model=ALL), limit=1)[0].grid_file:
        with points.opened(store, file) as opened:
            fields = [field for field in points.fields_of(opened) if field not in known]
    if (name := spelled_like("target", target, [*known, *fields])) in fields:
        raise BadInput(
            f"{name} is a field of the grid: give a point, or take NetCDF with no target"
        )
    return name


def _was_ever_forecast(store: Store, query: Query) -> bool:
    chosen = select(Issue.id).join(Prediction).where(*_conditions(_every_issue(query)))
    return store.first(chosen.where(Prediction.target == query.target)) is not None


def _why_empty(store: Store, query: Query) -> Exception:
    asked, known = query.issued, dates(store, query.product, query.model)
    extent = f"{query.product} has issues from {label(known[0])} to {label(known[-1])}"
    if isinstance(asked, tuple) and not any(asked[0] <= date <= asked[1] for date in known):
        return NotEnoughData(f"no issue in that period; {extent}")
    if isinstance(asked, pd.Timestamp) and asked not in known:
        nearest = min(known, key=lambda date: abs(date.timestamp() - asked.timestamp()))
        return NotEnoughData(f"no issue dated {label(asked)}; the nearest is {label(nearest)}")
    timeless = replace(query, valid=None)
    if query.valid is not None and not (query.target and _series(store, timeless, 1, 0).empty):
        return _no_such_valid_time(query, issues(store, timeless, limit=2))
    return NotEnoughData(
        f"that {query.product} issue has no series for {query.target or 'any target'}; "
        "`all` in place of its date gives those that do"
    )


def _no_such_valid_time(query: Query, found: list[Issue]) -> Exception:
    assert query.valid is not None
    message = f"no such {query.product} forecast is valid at {label(query.valid)}"
    if len(found) == 1:
        issue = found[0]
        message += (
            f"; the issue of {label(issue.issued)} has steps from {label(issue.first_valid)} to "
            f"{label(issue.last_valid)}, and `all` in place of its date searches every issue"
        )
    return NotEnoughData(message)

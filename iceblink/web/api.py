"""The JSON API: the queries of the commands, bounded and paged."""

from dataclasses import asdict
from typing import Annotated, Any, NamedTuple

import fastapi
import pandas as pd
from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import ConfigDict, create_model

from iceblink import exports
from iceblink.models.contract import DISTRIBUTION
from iceblink.service import skill, status
from iceblink.service.home import Home
from iceblink.service.memory import remembered
from iceblink.storage import queries
from iceblink.web import alerts, editions, parameters
from iceblink.web.parameters import MOST_ROWS, TheHome

MOST_GRIDS, MOST_ISSUES, MOST_SCORES, MOST_GROUPS = 62, 1000, 500_000, 5000
TOO_LARGE = 413
KEPT_BYTES = 32_000_000
_KINDS: dict[str, type] = dict.fromkeys(DISTRIBUTION, float)
_KINDS |= {"lead": int, "revision": int, "degraded": bool, "simulated": bool}
_FIELDS: dict[str, Any] = {name: (_KINDS.get(name, str), ...) for name in queries.COLUMNS}
Row = create_model("Forecast", __config__=ConfigDict(extra="allow"), **_FIELDS)

router = APIRouter(prefix="/api")


@router.get("/products")
def products(home: TheHome) -> list[dict[str, Any]]:
    """The enabled products, with the models and targets of their latest issues."""
    return [
        {
            "name": name,
            "title": home.product(name).title,
            "lead_unit": home.product(name).calendar.lead_unit,
            "baselines": home.product(name).baselines,
            "models": queries.models(home.store, name),
            "targets": queries.targets(home.store, queries.Query(name)),
            "simulated": home.store.simulated,
        }
        for name in home.enabled
    ]


@router.get("/products/{product}/forecasts", responses={200: {"model": list[Row]}})  # type: ignore[valid-type]
def forecasts(
    product: str,
    asked: Annotated[parameters.Forecasts, fastapi.Query()],
    home: TheHome,
    request: Request,
) -> Response:
    """The rows of `iceblink query`, or its NetCDF."""
    query, store = asked.query(product), home.store
    if query.at is not None and queries.count_issues(store, query) > MOST_GRIDS:
        raise _too_large(f"a point is read from at most {MOST_GRIDS} issues")
    if asked.format != "netcdf":
        return _response(request, asked, _forecast_page(home, query, asked))
    if asked.limit or asked.offset:
        raise HTTPException(400, "NetCDF comes whole: leave out `limit` and `offset`")
    if query.at is None and queries.has_more_forecasts(store, query, MOST_ROWS):
        raise _too_large(f"that is more than {MOST_ROWS} rows")
    content = exports.to_netcdf(exports.dataset(store, query))
    return download(request, content, "application/x-netcdf", f"{query.product}.nc")


@router.get("/products/{product}/issues")
def issues(
    product: str,
    asked: Annotated[parameters.Issues, fastapi.Query()],
    home: TheHome,
    request: Request,
) -> Response:
    """How each forecast was made: its kind, notes, versions, seed, vintages and fits."""
    if (asked.limit or 0) > MOST_ISSUES:
        raise HTTPException(400, f"limit: at most {MOST_ISSUES} issues make a page")
    most = asked.limit or MOST_ISSUES
    found = queries.issues(home.store, asked.query(product), most + 1, asked.offset)
    return _response(request, asked, _page(asked, exports.issue_rows(home.store, found), most))


@router.get("/products/{product}/observations")
def observations(
    product: str,
    asked: Annotated[parameters.Observations, fastapi.Query()],
    home: TheHome,
    request: Request,
) -> Response:
    """What the forecasts are scored against."""
    rows = editions.observations(home, home.product(product).name)
    if asked.target is not None:
        known = list(rows["target"].unique())
        rows = rows[rows["target"] == queries.spelled_like("observed target", asked.target, known)]
    rows = rows[asked.offset :].assign(simulated=home.store.simulated)
    return _response(request, asked, _page(asked, rows))


@router.get("/products/{product}/skill")
def scores(
    product: str,
    asked: Annotated[parameters.Skill, fastapi.Query()],
    home: TheHome,
    request: Request,
) -> Response:
    """The rows of `iceblink skill`."""
    query, declared = asked.query(product), home.product(product)
    if queries.has_more_scores(home.store, query, MOST_SCORES, declared.baselines):
        raise _too_large(f"that sums up more than {MOST_SCORES} scores")
    rows = skill.scored_rows(home, query)
    if rows.groupby(["model", *skill.grouping(rows, asked.by)]).ngroups > MOST_GROUPS:
        raise _too_large(f"that makes more than {MOST_GROUPS} groups")
    summary = skill.summarise(declared, rows, asked.by)
    return _response(request, asked, _page(asked, summary[asked.offset :]))


@router.get("/alerts")
def alerts_in_force(home: TheHome) -> list[dict[str, Any]]:
    """The alerts in force."""
    return alerts.in_force(home)


@router.get("/alerts.geojson")
def alert_areas(home: TheHome) -> Response:
    """The same with their areas, routes and points."""
    return Response(alerts.as_geojson(home), media_type="application/geo+json")


@router.get("/status")
def freshness(home: TheHome) -> dict[str, Any]:
    """How fresh each product and source is. Times are UTC."""
    return {
        "simulated": home.store.simulated,
        "products": [asdict(status.product(home, name)) for name in home.enabled],
        "sources": [asdict(source) for source in status.sources(home)],
        "undelivered": len(status.undelivered(home)),
    }


def download(request: Request, content: str | bytes, kind: str, name: str) -> Response:
    mark = "SIMULATED-" if request.app.state.home.settings.simulated else ""
    saved_as = {"Content-Disposition": f'attachment; filename="{mark}{name}"'}
    return Response(content, media_type=kind, headers=saved_as)


class _Page(NamedTuple):
    body: bytes
    next_offset: int | None


@remembered(KEPT_BYTES, size=lambda page: len(page.body))
def _forecast_page(home: Home, query: queries.Query, asked: parameters.Paged) -> _Page:
    """Dashboards ask the same many times between two issues."""
    rows = queries.forecasts(home.store, query, (asked.limit or MOST_ROWS) + 1, asked.offset)
    return _page(asked, rows)


def _page(asked: parameters.Paged, rows: pd.DataFrame, most: int | None = None) -> _Page:
    """`rows` start at the offset. Nothing is cut off unless a page was asked for."""
    if asked.limit is None and len(rows) > (most := most or MOST_ROWS):
        raise _too_large(f"that is more than {most} rows; take pages with `limit` and `offset`")
    shown = rows[: asked.limit]
    text = exports.to_csv(shown) if asked.format == "csv" else exports.to_json(shown)
    return _Page(text.encode(), asked.offset + len(shown) if len(rows) > len(shown) else None)


def _response(request: Request, asked: parameters.Paged, page: _Page) -> Response:
    if asked.format == "csv":
        name = f"{request.url.path.rpartition('/')[2]}.csv"
        response = download(request, page.body, "text/csv", name)
    else:
        response = Response(page.body, media_type="application/json")
    if page.next_offset is not None:
        following = request.url.include_query_params(offset=page.next_offset)
        response.headers["Link"] = f'<{following}>; rel="next"'
    return response


def _too_large(reason: str) -> HTTPException:
    return HTTPException(
        TOO_LARGE, f"{reason}. A target, a model or `issued=FIRST..LAST` narrows it"
    )

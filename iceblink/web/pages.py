"""The pages. Each works from a product's declaration and its stored data alone."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import jinja2
import pandas as pd

from iceblink import __version__
from iceblink.errors import BadInput, IceblinkError, NotEnoughData
from iceblink.models.contract import OPERATIONAL
from iceblink.service import status
from iceblink.service.home import Home
from iceblink.storage import queries
from iceblink.storage.queries import ALL, Query
from iceblink.web import alerts, editions, gallery, tables, timelines, words
from iceblink.web.charts.maps import checked_step
from iceblink.web.editions import Edition, edition, settled
from iceblink.web.links import Link, parameters, served
from iceblink.web.records import MEASURES, Record, record

TARGETS_ON_THE_FRONT = 3
TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("iceblink.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals.update(
    words=words, version=__version__, Query=Query, but=replace, parameters=parameters,
    label=queries.label, measures=MEASURES, zip=zip,
)  # fmt: skip
TEMPLATES.filters["code"] = words.with_code


@dataclass(frozen=True)
class Site:
    home: Home
    link: Link = served
    is_served: bool = True
    """A static copy has no forms and no other issues, and shows no path or setting."""
    prefect_url: str | None = None

    def render(self, template: str, **values: Any) -> str:
        home = self.home
        names = [name for name in home.enabled if self.is_served or _has_issues(home, name)]
        titles = {name: home.product(name).title for name in names}
        about = {"titles": titles, "now": self.home.now(), "query": None}
        page = TEMPLATES.get_template(f"{template}.html")
        return page.render(site=self, link=self.link, **about | values)


@dataclass(frozen=True)
class Panel:
    """A figure with its downloads, or the reason why there is none."""

    text: str
    picture: str = ""
    numbers: str = ""
    steps: Sequence["Panel"] = field(default=())


def front(site: Site) -> str:
    home = site.home
    try:
        in_force, sources = alerts.in_force(home), status.sources(home)
    except NotEnoughData as error:
        return site.render("message", heading="No forecasts yet", text=str(error))
    cards = sorted((_card(site, name) for name in home.enabled), key=lambda each: not each["shown"])
    # Without this, the absence of alerts would read as an all-clear.
    unwatched = [card["product"].title for card in cards if not _is_watched(home, card["status"])]
    return site.render("front", alerts=in_force, sources=sources, cards=cards, unwatched=unwatched)


def outlook(site: Site, query: Query) -> str:
    shown = edition(site.home, query)
    query = replace(query, issued=shown.query.issued, valid=checked_step(shown, query.valid))
    in_force = [each for each in alerts.in_force(site.home) if each["product"] == query.product]
    is_latest = (
        shown.issue.issued == edition(site.home, replace(query, issued="latest")).issue.issued
    )
    return site.render(
        "outlook",
        **_heading(site, shown, query),
        **_one_series(site, shown, query),
        alerts=in_force if is_latest else [],
        step=(step := _step_shown(site.home, shown, query.valid)),
        maps=_maps(site, shown, query.valid, step),
        overview=_overview(site, shown, query.valid),
        past=_past(site, replace(shown.query, issued=ALL)),
    )


def skill(site: Site, query: Query) -> str:
    store, shown = site.home.store, edition(site.home, Query(query.product, model=query.model))
    query = Query(query.product, query.target, shown.issue.model)
    try:
        past = record(site.home, query)
    except NotEnoughData as error:
        return site.render("skill", query=query, shown=shown, past=None, reason=str(error))
    recent = replace(query, issued=(past.first, past.last))
    return site.render(
        "skill",
        query=past.query,
        shown=shown,
        past=past,
        panels=[_panel(site, kind, past.query) for kind in ("skill", "reliability")],
        table=tables.skill_table(past),
        targets=queries.targets(store, recent, scored=True),
        models=queries.models(store, query.product),
    )


def origin(site: Site, query: Query) -> str:
    shown = edition(site.home, query)
    return site.render(
        "origin",
        **_heading(site, shown, shown.query),
        data=tables.vintages_table(editions.vintages_of(site.home, shown.issue)),
        fits=editions.fits_of(site.home, shown.issue),
        options=json.dumps(shown.issue.options, ensure_ascii=False),
        details=json.dumps(shown.issue.details, indent=1, ensure_ascii=False),
    )


PRODUCT_PAGES: dict[str, Callable[[Site, Query], str]] = {
    "outlook": outlook,
    "skill": skill,
    "origin": origin,
}


def _is_watched(home: Home, state: status.ProductStatus) -> bool:
    calendar = home.product(state.name).calendar
    return bool(state.issued and home.now() < calendar.superseded_at(pd.Timestamp(state.issued)))


def _has_issues(home: Home, name: str) -> bool:
    return OPERATIONAL in queries.models(home.store, name)


def _card(site: Site, name: str) -> dict[str, Any]:
    home, query = site.home, Query(name)
    card = {"product": home.product(name), "status": status.product(home, name), "shown": None}
    try:
        shown = edition(home, query)
    except IceblinkError as error:
        return card | {"reason": str(error)}
    return card | {
        "shown": shown,
        "superseded": _is_superseded(home, shown),
        "panel": _panel(site, gallery.leading_kind(home, shown.query), shown.query),
        "overview": _overview(site, shown, None, TARGETS_ON_THE_FRONT),
        "past": _past(site, query),
    }


def _heading(site: Site, shown: Edition, query: Query) -> dict[str, Any]:
    store, issued = site.home.store, pd.Timestamp(shown.issue.issued)
    dates = queries.dates(store, query.product, shown.issue.model)
    return {
        "query": query,
        "shown": shown,
        "superseded": _is_superseded(site.home, shown),
        "dates": dates,
        "earlier": max((date for date in dates if date < issued), default=None),
        "later": min((date for date in dates if date > issued), default=None),
        "models": queries.models(store, query.product, issued),
    }


def _is_superseded(home: Home, shown: Edition) -> bool:
    return home.now() >= shown.product.calendar.superseded_at(pd.Timestamp(shown.issue.issued))


def _past(site: Site, query: Query) -> Record | None:
    with suppress(NotEnoughData):
        return record(site.home, query)
    return None


def _panel(site: Site, kind: str, query: Query) -> Panel:
    try:
        chart = gallery.chart(site.home, kind, query)
    except NotEnoughData as error:
        return Panel(f"{words.capitalised(str(error))}.")
    picture, numbers = (site.link(f"{kind}.{suffix}", query) for suffix in ("png", "csv"))
    return Panel(f"{chart.title}. {chart.subtitle}", picture, numbers)


def _step_shown(home: Home, shown: Edition, valid: pd.Timestamp | None) -> int:
    """The one asked for; else that under way, or for a past issue its first step ahead."""
    begun = [time for time in shown.steps if shown.first_ahead <= time <= home.now()]
    under_way = begun[-1] if begun and not _is_superseded(home, shown) else shown.first_ahead
    return shown.steps.index(valid or under_way)


def _maps(site: Site, shown: Edition, valid: pd.Timestamp | None, step: int) -> list[Panel]:
    """Each with all its steps, so that a slider can move through them."""
    kind = gallery.leading_kind(site.home, shown.query)
    if kind != "map":
        return [] if kind == "fan" else [_panel(site, kind, replace(shown.query, valid=valid))]
    panels = []
    for name in reversed(shown.fields):
        asked = [replace(shown.query, target=name, valid=time) for time in shown.steps]
        steps = [_panel(site, kind, each) for each in asked]
        panels.append(replace(steps[step], steps=steps))
    return panels


def _one_series(site: Site, shown: Edition, query: Query) -> dict[str, Any]:
    if query.at is None and not shown.names:
        return {"series": None}
    if query.at is not None and not shown.fields:
        raise BadInput(f"{query.product} has no grid to read a point from; choose a target")
    chosen = settled(shown, query)
    whole = replace(chosen, valid=None)
    series = {"query": chosen, "fan": _panel(site, "fan", whole), "table": None}
    with suppress(NotEnoughData):
        rows = timelines.timeline(site.home, whole).dropna(subset="q50")
        ahead = rows["valid"] >= min(shown.first_ahead, rows["valid"].max())
        series |= {
            "table": _steps(site, shown, chosen, rows[ahead]),
            "before": _steps(site, shown, chosen, rows[~ahead]),
            "unit": words.unit(rows["unit"].iloc[0]),
            "evolution": _panel(site, "evolution", chosen),
            "usual": rows["usual"].notna().any() and _what_is_usual(shown),
        }
    return {"series": series}


def _steps(site: Site, shown: Edition, query: Query, rows: pd.DataFrame) -> tables.Table:
    times = rows["valid"] if site.is_served else ()
    links = [site.link("outlook", replace(query, valid=time)) + "#changes" for time in times]
    return tables.steps_table(shown, rows, links)


def _what_is_usual(shown: Edition) -> str:
    if timelines.has_own_usual(shown):
        return "what the model expects of the season, with the long-term trend"
    return (
        f"the same month over the {timelines.USUAL_YEARS} years before the issue, or all on record"
    )


def _overview(
    site: Site, shown: Edition, valid: pd.Timestamp | None, most: int | None = None
) -> dict[str, Any] | None:
    if shown.series.empty or (rows := tables.overview(site.home, shown, valid)[:most]).empty:
        return None
    asked = (replace(shown.query, target=target, valid=valid) for target in rows["target"])
    links = [site.link("outlook", each) + "#series" for each in asked]
    one_time, one_unit = rows["valid"].nunique() == 1, rows["unit"].nunique() == 1
    caption = shown.when(rows["valid"].iloc[0]) if one_time else "Each target at its worst"
    caption += f", in {words.unit(rows['unit'].iloc[0])}" if one_unit else ""
    caption += ". For an area: at any one spot of it" if editions.GRAVEST in rows else ""
    return {"table": tables.targets_table(shown, rows, links), "caption": caption}

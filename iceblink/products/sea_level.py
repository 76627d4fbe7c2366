"""Monthly sea level at a coast's tide gauges and in its regions, up to 36 months ahead."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
import pandas as pd
import shapely
from pydantic import Field, field_validator, model_validator

from iceblink.alerts.assess import Finding, Outlook, assess_against_usual
from iceblink.alerts.rules import Rule
from iceblink.models.box import Box
from iceblink.models.contract import Model, View
from iceblink.models.sea_level import coast as coasts
from iceblink.products.calendar import Calendar
from iceblink.products.product import Product
from iceblink.section import HomePath, Section, keyword
from iceblink.sources.source import Want

if TYPE_CHECKING:
    from iceblink.alerts.areas import Area
    from iceblink.models.sea_level.inputs import Plan
    from iceblink.models.sea_level.published import Published

NAME = "sea-level"
HIGH_WATER = Rule(name="unusually-high-sea-level", product=NAME, above_percentile=90, within=3)
RAREST = 0.01
FOOTER = "Monthly means: no warning of tides or storm surges."
CALENDAR = Calendar(
    frequency="MS", cron="40 5 5 * *", runs_after=pd.Timedelta(days=4), pull_cron="40 4 * * 2"
)


class Edges(Section):
    south: float
    north: float
    west: float
    east: float

    @model_validator(mode="after")
    def _is_a_box(self) -> Self:
        Box(**self.model_dump())
        return self


class Options(Section):
    coast: Literal["mediterranean", "norway"] | Edges | HomePath = "mediterranean"
    """A named coast, a box, or a GeoJSON file (relative to the home) that holds the sea too."""
    regions: Annotated[int, Field(ge=5, le=25)] = 22
    regions_from: Annotated[str, keyword("[a-z_]+")] = "sst"
    """The role of the gridded field that is clustered."""
    regions_edition: Annotated[int, Field(ge=1)] = 1
    """Raise it to have the regions made anew, from all the months stored by then."""
    fields_since: Annotated[int, Field(ge=1982, le=2100)] = 1993
    """The first year of temperature and height to download."""
    gru_units: Annotated[int, Field(ge=2, le=150)] = 80
    gru_window: Annotated[int, Field(ge=1, le=36)] = 12
    gru_epochs: Annotated[int, Field(ge=1)] = 40

    @field_validator("coast", mode="before")
    @classmethod
    def _named_box_or_file(cls, given: object) -> object:
        if isinstance(given, dict | Edges):
            return Edges.model_validate(given)
        if isinstance(given, str) and given.strip().lower() in coasts.NAMED:
            return given.strip().lower()
        if isinstance(given, str | Path) and Path(given).suffix:
            return Path(given)
        raise ValueError(
            f"give {' or '.join(coasts.NAMED)}, a GeoJSON file, or a box such as "
            "{south = 43, north = 52, west = -10, east = 2}"
        )


DEMO = {"regions": 6, "fields_since": 2012, "gru_units": 8, "gru_epochs": 3}


def declare(options: Options) -> Product:
    coast = _coast(options.coast)
    return Product(
        name=NAME,
        title="Coastal sea level",
        calendar=CALENDAR,
        inputs=_inputs(options, coasts.bounds(coast)),
        models=partial(_models, options, coast),
        baselines=("trend-season", "damped-persistence"),
        observe=lambda view: plan_for(options, coast).observe(view),
        areas=lambda view: _areas(plan_for(options, coast), view),
        rules=(HIGH_WATER,),
        assess=_assess,
        alert_footer=FOOTER,
    )


def _coast(setting: str | Edges | Path) -> coasts.Coast:
    if isinstance(setting, Edges):
        return coasts.from_box(Box(**setting.model_dump()))
    if isinstance(setting, Path):
        from iceblink.alerts.geojson import read_region

        return read_region(setting)
    return coasts.NAMED[setting]


def _inputs(options: Options, box: Box) -> tuple[Want, ...]:
    since = pd.Timestamp(options.fields_since, 1, 1)
    roles = {
        "oisst": ("sst",),
        "altimetry": ("sla",),
        "copernicus": ("sst", "sst_error", "sla", "ssh"),
    }
    fields = [Want(source, variables=own, box=box, since=since) for source, own in roles.items()]
    return Want("psmsl"), *fields, Want("grid")


def plan_for(options: Options, coast: coasts.Coast) -> Plan:
    from iceblink.models.sea_level.inputs import Plan
    from iceblink.models.sea_level.regions import Clustering

    division = Clustering(options.regions), options.regions_from, _suffix(options)
    return Plan(coast, coasts.bounds(coast), *division, options.regions_edition == 1)


def _suffix(options: Options) -> str:
    """Other regions get other names, so that an old forecast or rule never changes its meaning."""
    marks = {"regions": "k", "regions_from": "", "regions_edition": "e"}
    changed = options.model_dump(include=set(marks), exclude_defaults=True)
    return "".join(f"-{marks[name]}{value}" for name, value in changed.items())


def _models(options: Options, coast: coasts.Coast) -> Sequence[Model]:
    from iceblink.models.sea_level.catalogue import catalogue

    plan = plan_for(options, coast)

    def published() -> Published:
        from iceblink.models.sea_level.published import Published, design

        return Published(plan, design(options.gru_units, options.gru_window, options.gru_epochs))

    gru = Model("gru", lambda job: published().predict(job), lambda job: published().fit(job))
    return [plan.with_definitions(model) for model in (*catalogue(plan), gru)]


def _areas(plan: Plan, view: View) -> dict[str, Area]:
    from iceblink.alerts.areas import Area
    from iceblink.alerts.geojson import Feature
    from iceblink.models.sea_level.places import title

    gauges, regions = view.once(plan.gauges), plan.stored_regions(view)
    areas = {
        target: Area(name, Feature(points=(np.array([place]),)))
        for target, name, place in zip(
            gauges.sites.index, gauges.sites["name"], gauges.places, strict=True
        )
    }
    for target, outline in (regions.outlines() if regions else {}).items():
        areas[target] = Area(title(target), Feature(polygons=tuple(shapely.get_parts(outline))))
    return areas


def _assess(rule: Rule, outlook: Outlook) -> Sequence[Finding]:
    """Percentiles are of the anomaly: raw levels would alert every autumn, and ever more often."""
    return assess_against_usual(rule, outlook, RAREST)

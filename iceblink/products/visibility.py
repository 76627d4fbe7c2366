"""Visibility over the sea north of 65N, every 6 hours to 72 hours ahead."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated

import pandas as pd
from pydantic import Field, field_validator

from iceblink.alerts.areas import Area, Sea, by_target, default_areas, read_areas
from iceblink.alerts.assess import Finding, Outlook
from iceblink.alerts.rules import Rule
from iceblink.errors import BadInput
from iceblink.models.arrays import Array
from iceblink.models.contract import Job, Model, View
from iceblink.models.visibility import levels, metrics
from iceblink.products.calendar import Calendar
from iceblink.products.product import Product
from iceblink.section import HomePath, Section
from iceblink.sources.source import Want
from iceblink.sources.tables import DateOrder

NAME = "visibility"
# Repeated with every second daily run, so that each foggy hour is named a day ahead or more.
FOG = Rule(name="fog", product=NAME, below=1, probability=0.4, repeat_hours=42)
FOOTER = "Automatic guidance, not an official warning. Untested over pack ice and in blowing snow."
# GFS is complete 5.5 hours after its start, and ECMWF, its fallback, after 7.6.
RUNS_AFTER_HOURS, WAITS_HOURS = 6, 2


class Options(Section):
    every_run: bool = False
    """Issue from each of the day's four weather runs, not only from that of 00 UTC."""
    areas: tuple[HomePath, ...] = ()
    """GeoJSON files of further areas, routes and points, relative to the home folder."""
    default_areas: bool = True
    date_order: DateOrder | None = None
    """For dates such as 01/02/2024 in a table given to `estimate`."""
    effort: Annotated[float, Field(ge=0.01, le=5)] = 1.0
    """Scales the number of trees, networks and training steps."""

    @field_validator("areas", mode="before")
    @classmethod
    def _one_or_several(cls, given: object) -> object:
        return given if isinstance(given, list | tuple) else [given]


DEMO = {"effort": 0.15}


@dataclass(frozen=True)
class Watched:
    areas: dict[str, Area]
    faults: tuple[str, ...]
    """A user's broken file costs its own areas, and not everybody's forecast."""


def watched(options: Options) -> Watched:
    areas, faults = default_areas() if options.default_areas else [], []
    for path in options.areas:
        try:
            areas += read_areas(path)
        except BadInput as error:
            faults.append(f"The areas of {path.name} are not watched: {error}")
    return Watched(by_target(areas), tuple(faults))


def declare(options: Options) -> Product:
    starts = (0, 6, 12, 18) if options.every_run else (0,)
    runs, watch = tuple(f"{hour:02}" for hour in starts), cache(lambda: watched(options))
    return Product(
        name=NAME,
        title="Arctic visibility",
        calendar=_calendar(starts),
        inputs=(
            *(Want(source, "runs", runs) for source in ("gfs", "ecmwf")),
            Want("era5", "weather"),
            *(Want(source) for source in ("ghcnh", "icoads", "reports")),
        ),
        models=lambda: _models(watch(), options.effort),
        baselines=("climatology", "persistence", "gfs"),
        observe=_observe,
        targets=() if options.areas else tuple(watch().areas),
        ready=_has_a_weather_run,
        rules=(FOG,),
        assess=lambda rule, outlook: _assess(rule, outlook, watch()),
        faults=lambda: watch().faults,
        alert_footer=FOOTER,
        alert_picture=lambda outlook: _picture(outlook, watch().areas),
        metrics=metrics.scores,
        areas=lambda view: watch().areas,
        estimate=lambda path, job: _estimate(path, job, options),
    )


def _calendar(starts: tuple[int, ...]) -> Calendar:
    ticks = {
        (start + RUNS_AFTER_HOURS + late) % 24 for start in starts for late in (0, WAITS_HOURS)
    }
    return Calendar(
        frequency=f"{24 // len(starts)}h",
        cron=f"0 {','.join(map(str, sorted(ticks)))} * * *",
        runs_after=pd.Timedelta(hours=RUNS_AFTER_HOURS),
        waits=pd.Timedelta(hours=WAITS_HOURS),
        observes_until=pd.Timedelta(0),
        pull_cron=None,
        lead_unit="hours",
    )


def _models(watch: Watched, effort: float) -> Sequence[Model]:
    from iceblink.models.visibility.forecasts import catalogue

    def weights(lat: Array, lon: Array, mask: Array) -> dict[str, tuple[Array, Array]]:
        sea = Sea(lat, lon, mask)
        return {target: sea.weights(area) for target, area in watch.areas.items()}

    return catalogue(weights, effort, watch.faults)


def _has_a_weather_run(view: View) -> bool:
    from iceblink.models.visibility.weather import current_run

    return view.once(current_run)[0] is not None


def _observe(view: View) -> pd.DataFrame:
    from iceblink.models.visibility.weather import synoptic_reports

    reports = view.once(synoptic_reports)
    # Ships share masked call signs, so a report is known by its position too.
    where = reports["lat"].round(2).astype(str) + "," + reports["lon"].round(2).astype(str)
    names = {"time": "valid", "visibility_km": "value", "visibility_capped": "capped"}
    rows = reports[[*names, "lat", "lon"]].rename(columns=names)
    return rows.assign(target=reports["station"] + "@" + where, field=NAME)


def _assess(rule: Rule, outlook: Outlook, watch: Watched) -> list[Finding]:
    from iceblink.alerts.navigation import assess

    known = tuple(target for target in rule.targets if target in watch.areas)
    if watch.faults and known:
        rule = rule.model_copy(update={"targets": known})
    return assess(rule, outlook, watch.areas)


def _picture(outlook: Outlook, areas: Mapping[str, Area]) -> bytes:
    from iceblink.web.polar import alert_map

    return alert_map(outlook, list(areas.values()))


def _estimate(path: Path, job: Job, options: Options) -> pd.DataFrame:
    from iceblink.models.visibility.diagnosis import diagnose_table
    from iceblink.sources.reports import read_conditions

    table = read_conditions(path, options.date_order)
    below = levels.cumulative(diagnose_table(job.weights("diagnosis"), table.values))
    chances = {name: levels.chance_below(below, km) for km, name in levels.HEADLINE.items()}
    return table.with_columns(pd.DataFrame(chances).round(4))

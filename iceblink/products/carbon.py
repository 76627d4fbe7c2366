"""Monthly maps of surface pCO2 and air-sea CO2 flux, from a year back to a year ahead."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field, field_validator

from iceblink.alerts.assess import Finding, Outlook, assess_against_usual
from iceblink.alerts.rules import Rule
from iceblink.models.box import Box
from iceblink.models.carbon.flux import Transfer
from iceblink.models.carbon.geography import SEAS, TITLES, WHOLE_BOX, sea_masks
from iceblink.models.carbon.observations import BASELINE, truth, within
from iceblink.models.contract import QUANTILES, Job, Model, View
from iceblink.products.calendar import Calendar
from iceblink.products.product import Product
from iceblink.section import Section
from iceblink.sources.pco2 import read_conditions
from iceblink.sources.source import Want
from iceblink.sources.tables import DateOrder

if TYPE_CHECKING:
    from iceblink.alerts.areas import Area
    from iceblink.models.carbon.catalogue import Setup

log = logging.getLogger(__name__)

NAME = "carbon"
REGIONS = (*SEAS, WHOLE_BOX)
# OISST and ERA5 have the past month by about the 7th.
RUN_DAY, WAIT_DAYS = 9, 3
MOST_CELLS = 6000
MONTHS_STILL_NEWS = 3
RAREST = 0.001
FIELDS = {
    "oisst": ("sst", "ice"),
    "wind": ("wind", "pressure"),
    "era5": ("wind", "wind_squared", "pressure"),
    "copernicus": ("salinity", "mld", "chl_model"),
}
RULES = (
    Rule(name="carbon-strong-uptake", product=NAME, targets=SEAS, below_percentile=2.5),
    Rule(name="carbon-weak-uptake", product=NAME, targets=SEAS, above_percentile=97.5),
)


class Options(Section):
    box: Box = Box(65, 85, -30, 50)
    margin: Annotated[int, Field(ge=0, le=15)] = 5
    """Degrees around the box whose samples are learnt from too."""
    first_year: Annotated[int, Field(ge=1982, le=2100)] | Literal["recent"] = 2000
    """Of the fields that are pulled; `recent` is the last ten years."""
    months_back: Annotated[int, Field(ge=1, le=120)] = 12
    transfer: Transfer = "nightingale"
    sea_ice_forecast: bool = True
    """Whether a forecast of NSIDC's regional extents moves the ice cover of coming months."""
    effort: Literal["full", "small"] = "full"
    published: Literal["full", "small", "none"] = "small"
    """The architecture search of the paper's three networks; `full` takes hours."""
    date_order: DateOrder | None = None
    """Of the tables given to `estimate`."""

    @field_validator("box")
    @classmethod
    def _fits_the_cells(cls, box: Box) -> Box:
        if any(edge % 1 for edge in (box.south, box.north, box.west, box.east)):
            raise ValueError("the edges must be whole degrees, as those of SOCAT's cells are")
        if (box.north - box.south) * box.width > MOST_CELLS:
            raise ValueError(f"it may hold at most {MOST_CELLS} cells of one degree")
        return box

    @property
    def wide(self) -> Box:
        return self.box.widened(self.margin)


DEMO = {"effort": "small", "published": "none", "first_year": "recent", "sea_ice_forecast": False}


def declare(options: Options) -> Product:
    since = None if options.first_year == "recent" else pd.Timestamp(options.first_year, 1, 1)
    fields = [Want(name, "", roles, options.wide, since) for name, roles in FIELDS.items()]
    sea_ice = ("nsidc",) if options.sea_ice_forecast else ()
    return Product(
        name=NAME,
        title="Ocean CO2",
        calendar=Calendar(
            frequency="MS",
            cron=f"0 6 {RUN_DAY}-{RUN_DAY + WAIT_DAYS} * *",
            runs_after=pd.Timedelta(days=RUN_DAY - 1, hours=6),
            waits=pd.Timedelta(days=WAIT_DAYS),
        ),
        inputs=(*map(Want, ("socat", "pco2", "co2", "grid", *sea_ice)), *fields),
        models=partial(_models, options),
        baselines=(BASELINE,),
        observe=partial(truth, box=options.box),
        targets=(*REGIONS, *(f"{region}-pco2" for region in REGIONS)),
        ready=partial(_has_last_month, options),
        rules=RULES,
        assess=assess,
        alert_footer="Uptake by the sea is negative. The usual range is modelled, not observed.",
        estimate=partial(_estimate, options),
        areas=partial(_areas, options.box),
    )


def setup_for(options: Options) -> Setup:
    from iceblink.models.carbon.catalogue import Setup
    from iceblink.models.carbon.members import Effort
    from iceblink.models.carbon.paper import Search

    small_search = Search(trials=4, executions=2, most_layers=4, most_units=64, epochs=40)
    search = {"full": Search(), "small": small_search, "none": None}[options.published]
    effort = Effort() if options.effort == "full" else Effort(2, 3, 60, 2)
    return Setup(options.box, options.wide, options.months_back, options.transfer, effort, search)


def assess(rule: Rule, outlook: Outlook) -> list[Finding]:
    """Nobody observes a sea's total, so percentiles are those of the issue's own usual range.

    The months just past are judged too: their weather, which moves the flux most, is the news.
    """
    since = outlook.issued - pd.DateOffset(months=MONTHS_STILL_NEWS)
    return assess_against_usual(rule, replace(outlook, issued=since), RAREST)


def _areas(box: Box, view: View) -> dict[str, Area]:
    """Each sea as the union of its cells, land included."""
    import shapely

    from iceblink.alerts.areas import Area
    from iceblink.alerts.geojson import Feature

    lat, lon = (each.ravel() for each in np.meshgrid(*box.centres(1.0)))
    cells = shapely.box(lon - 0.5, lat - 0.5, lon + 0.5, lat + 0.5)
    areas = {}
    for name, mask in (sea_masks(lat, lon) | {WHOLE_BOX: np.ones(len(lat), bool)}).items():
        if mask.any():
            outline = shapely.get_parts(shapely.union_all(cells[mask]))
            areas[name] = Area(TITLES[name], Feature(TITLES[name], tuple(outline)))
    return areas


def _models(options: Options) -> Sequence[Model]:
    from iceblink.models.carbon.catalogue import catalogue

    return catalogue(setup_for(options))


def _has_last_month(options: Options, view: View) -> bool:
    from iceblink.models.fields import all_fields

    return bool(all_fields(view, "sst", options.box, view.issued - pd.DateOffset(months=1)))


def _estimate(options: Options, path: Path, job: Job) -> pd.DataFrame:
    from iceblink.models.carbon.catalogue import estimate_rows

    table = read_conditions(path, options.date_order)
    placed = table.values.dropna(subset=["time", "lat", "lon"])
    if outside := len(placed) - len(within(placed, options.wide)):
        message = "%d rows lie beyond %s, where the model has learnt nothing: do not rely on them"
        log.warning(message, outside, options.wide.label)
    found = estimate_rows(setup_for(options), job, placed)
    columns = {f"fco2_{name}": found.quantiles[:, QUANTILES.index(name)] for name in ("q10", "q90")}
    added = pd.DataFrame({"fco2_mean": found.mean, **columns}, placed.index).round(2)
    return table.with_columns(added.reindex(table.values.index))

"""Monthly sea-ice extent of both hemispheres and 19 regions, 1 to 12 months ahead."""

from collections.abc import Sequence
from typing import Annotated, Literal

import pandas as pd
from pydantic import Field

from iceblink.alerts.rules import Rule
from iceblink.models.contract import Model, View
from iceblink.models.sea_ice.history import history
from iceblink.models.sea_ice.observations import FIRST_MONTH, WEATHER_SERIES, observe, truth
from iceblink.models.sea_ice.regions import TARGETS, columns
from iceblink.products.calendar import Calendar
from iceblink.products.product import Product
from iceblink.section import Section
from iceblink.sources.source import Want

NAME = "sea-ice"
# NSIDC posts a day's value by about 16:40 UTC on the next.
RUN_HOUR = 18
RECORD_LOW = Rule(
    name="sea-ice-record-low",
    product=NAME,
    below_percentile=0,
    within=3,
    probability=0.66,
    # A sea that sits at zero, or is full, sets no record that means anything.
    margin=0.01,
)


class Options(Section):
    published: Literal["full", "small", "none"] = "full"
    """The size of the papers' nine models, which are issued beside ours."""
    run_day: Annotated[int, Field(ge=1, le=15)] = 3
    """The day of the month of the issue's run. From the 7th, ERA5 has the month before."""
    wait_days: Annotated[int, Field(ge=0, le=10)] = 2
    """How long a live issue waits for the last days of the month before."""


DEMO = {"published": "small"}


def declare(options: Options) -> Product:
    return Product(
        name=NAME,
        title="Sea-ice extent",
        calendar=Calendar(
            frequency="MS",
            cron=f"0 {RUN_HOUR} {options.run_day}-{options.run_day + options.wait_days} * *",
            runs_after=pd.Timedelta(days=options.run_day - 1, hours=RUN_HOUR),
            waits=pd.Timedelta(days=options.wait_days),
        ),
        inputs=(Want("nsidc"), Want("era5", WEATHER_SERIES, since=FIRST_MONTH)),
        models=lambda: _models(options),
        baselines=("damped-persistence", "trend-season"),
        observe=truth,
        targets=TARGETS,
        ready=_last_month_is_complete,
        rules=(RECORD_LOW,),
    )


def _models(options: Options) -> Sequence[Model]:
    from iceblink.models.sea_ice.catalogue import MODELS

    if options.published == "none":
        return MODELS
    from iceblink.models.sea_ice.published.catalogue import catalogue

    return (*MODELS, *catalogue(options.published))


def _last_month_is_complete(view: View) -> bool:
    return not view.once(history).late[columns(*view.once(observe).targets)].any()

"""NOAA's blended sea-level anomaly: daily maps from 2015, stored as monthly means. No key."""

from collections.abc import Iterator
from typing import Annotated

import pandas as pd
from pydantic import Field

from iceblink.section import Section
from iceblink.sources.gridded.batches import check_not_emptied
from iceblink.sources.gridded.erddap import Griddap
from iceblink.sources.gridded.files import file_reader
from iceblink.sources.source import Remote, Request, Source

PRODUCT = "noaa_blended"
DELAY = pd.Timedelta(days=32)


class Options(Section):
    url: str = "https://coastwatch.noaa.gov/erddap/griddap/noaacwBLENDEDsshDaily"
    variable: str = "sla"
    day_stride: Annotated[int, Field(ge=1, le=7)] = 3
    """Each map blends more than a week of tracks, so neighbouring days add little."""


def _dataset(request: Request[Options]) -> Griddap:
    url, variable, stride = (
        request.options.url,
        request.options.variable,
        request.options.day_stride,
    )
    return Griddap(request, url, variable, "sla", PRODUCT, DELAY, daily=True, time_stride=stride)


def remotes(request: Request[Options]) -> Iterator[Remote]:
    return _dataset(request).remotes("altimetry")


SOURCE = Source(
    name="altimetry",
    credit="NOAA Laboratory for Satellite Altimetry, through CoastWatch",
    options=Options,
    read=file_reader("altimetry", ["sla"], DELAY),
    remotes=remotes,
    check=check_not_emptied,
    stale_after=pd.Timedelta(days=80),
    probe=lambda request: _dataset(request).probe(),
)

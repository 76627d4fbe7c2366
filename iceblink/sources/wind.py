"""Monthly wind speed (NOAA Blended Seawinds) and sea-level pressure (FNMOC). No key."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from iceblink.errors import ProviderError
from iceblink.models.box import Box
from iceblink.section import Section
from iceblink.sources.gridded.batches import check_not_emptied
from iceblink.sources.gridded.erddap import Griddap
from iceblink.sources.gridded.files import file_reader
from iceblink.sources.gridded.subsets import fetch_pieces, joined
from iceblink.sources.gridded.years import each_despite_failures
from iceblink.sources.source import Remote, Request, Source

WIND_DELAY = pd.Timedelta(days=75)
PRESSURE_DELAY = pd.Timedelta(days=40)
# Here the wind turns with every storm, so the mean vector is far shorter than the mean speed.
STORM_TRACK = Box(50, 62, -40, -20)
LEAST_SPEED_TO_VECTOR = 1.05


class Options(Section):
    url: str = "https://coastwatch.noaa.gov/erddap/griddap/noaacwBlendedWindsMonthly"
    variable: str = "windspeed"
    components: tuple[str, str] = ("u_wind", "v_wind")
    cell_stride: Annotated[int, Field(ge=1, le=8)] = 2
    pressure_url: str = "https://coastwatch.pfeg.noaa.gov/erddap/griddap/erdlasFnWPr"
    pressure_variable: str = "pmsl"


def remotes(request: Request[Options]) -> Iterator[Remote]:
    return each_despite_failures([_wind_remotes(request), _pressure(request).remotes("wind")])


def probe(request: Request[Options]) -> str:
    _check_mean_of_speeds(wind := _wind(request), request)
    return f"{wind.probe()}, {_pressure(request).probe()}"


def _wind(request: Request[Options]) -> Griddap:
    url, variable, stride = (
        request.options.url,
        request.options.variable,
        request.options.cell_stride,
    )
    return Griddap(request, url, variable, "wind", "seawinds", WIND_DELAY, True, cell_stride=stride)


def _pressure(request: Request[Options]) -> Griddap:
    url, variable = request.options.pressure_url, request.options.pressure_variable
    return Griddap(request, url, variable, "pressure", "fnmoc", PRESSURE_DELAY)


def _wind_remotes(request: Request[Options]) -> Iterator[Remote]:
    wind = _wind(request)
    if due := list(wind.remotes("wind")):
        _check_mean_of_speeds(wind, request)
    yield from due


def _check_mean_of_speeds(wind: Griddap, request: Request[Options]) -> None:
    """Gas transfer goes with the speed squared, so a mean of vectors would lose most of it."""
    names = (wind.variable, *request.options.components)
    urls = wind.urls(STORM_TRACK, np.array([len(wind.times) - 1]), *names)
    with TemporaryDirectory() as folder:
        fetch_pieces(request.downloader, urls, path := Path(folder) / "sample.zip")
        speed, east, north = (joined(path, name)[name] for name in names)
    if speed.mean() < LEAST_SPEED_TO_VECTOR * ((east**2 + north**2) ** 0.5).mean():
        raise ProviderError(f"{wind.variable} is the length of the mean wind, not its mean speed")


SOURCE = Source(
    name="wind",
    credit="NOAA NCEI Blended Seawinds; FNMOC pressure through NOAA SWFSC",
    options=Options,
    read=file_reader("wind", ["wind", "wind_squared", "pressure"], WIND_DELAY),
    remotes=remotes,
    check=check_not_emptied,
    stale_after=pd.Timedelta(days=150),
    probe=probe,
)

"""NOAA OISST v2.1: monthly temperature and ice cover from September 1981. No key."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import xarray as xr

from iceblink.models.box import Box
from iceblink.section import Section
from iceblink.sources.gridded.batches import check_not_emptied, of_year, pulled
from iceblink.sources.gridded.files import file_reader, ice_with_open_water
from iceblink.sources.gridded.normalise import NoValues, normalise
from iceblink.sources.gridded.roles import ROLES
from iceblink.sources.gridded.subsets import fetch_pieces, joined
from iceblink.sources.gridded.years import due_years, last_whole_month, wanted
from iceblink.sources.source import Batch, Remote, Request, Source

FIRST = pd.Timestamp("1981-09-01")
DELAY = pd.Timedelta(days=33)
VARIABLES = {"sst": "sst", "ice": "icec"}
OPEN_ATLANTIC = Box(40, 46, 320, 326)


class Options(Section):
    url: str = "https://psl.noaa.gov/thredds/ncss/grid/Datasets/noaa.oisst.v2.highres"
    file_name: str = "{variable}.mon.mean.nc"


def remotes(request: Request[Options]) -> Iterator[Remote]:
    newest = last_whole_month(request.now)
    for box, want in wanted(request, "oisst", VARIABLES):
        roles = list(dict.fromkeys(("sst", *want.variables)))  # the ice needs its sea mask
        due = {
            months[0].year: months
            for role in roles
            for months in due_years(request, want, f"{role}/oisst/{box.label}", FIRST, newest)
        }
        for year, months in due.items():
            urls = [url for role in roles for url in _urls(request.options, role, box, months)]
            fetch = partial(fetch_pieces, request.downloader, urls)
            name = f"{request.options.url}/{box.label}-{year}.zip"
            yield Remote(name, fetch, partial(_read_year, roles, box, year))


def probe(request: Request[Options]) -> str:
    months = pd.date_range(end=last_whole_month(request.now), periods=12, freq="MS")
    urls = _urls(request.options, "sst", OPEN_ATLANTIC, months)
    with TemporaryDirectory() as folder:
        fetch_pieces(request.downloader, urls, path := Path(folder) / "sample.zip")
        return f"sst reaches {_field(path, 'sst').indexes['time'][-1]:%Y-%m}"


def _urls(options: Options, role: str, box: Box, months: pd.DatetimeIndex) -> list[str]:
    """Starts a month early, since the server refuses a period of which it holds nothing."""
    west = box.west % 360
    east = west + box.width
    sides = [(west, east)] if east <= 360 else [(west, 360), (0, east - 360)]
    start = months[0] - pd.DateOffset(months=1)
    asked = {"var": VARIABLES[role], "south": box.south, "north": box.north, "accept": "netcdf"}
    asked |= {
        "time_start": f"{start:%Y-%m-%d}T00:00:00Z",
        "time_end": f"{months[-1]:%Y-%m}-02T00:00:00Z",
    }
    address = f"{options.url}/{options.file_name.replace('{variable}', VARIABLES[role])}"
    # Staying off the seam itself keeps the server from wrapping round it.
    edges = [{"west": max(left, 0.01), "east": min(right, 359.99)} for left, right in sides]
    return [f"{address}?{urlencode(asked | side)}" for side in edges]


def _read_year(roles: list[str], box: Box, year: int, path: Path) -> Iterator[Batch]:
    sst = _field(path, "sst")
    land = sst.isnull().all("time").astype(np.float32).rename("land").assign_attrs(units="1")
    yield from pulled(land, "oisst", box, DELAY)
    yield from pulled(of_year(sst, year), "oisst", box, DELAY)
    if "ice" in roles:
        yield from pulled(of_year(_ice(path, sst), year), "oisst", box, DELAY)


def _field(path: Path, role: str) -> xr.DataArray:
    dataset, name = joined(path, VARIABLES[role]), VARIABLES[role]
    if role == "ice":  # labelled as percent, though it is a fraction
        dataset[name].attrs["units"] = "1"
    return normalise(dataset, name, ROLES[role])


def _ice(path: Path, sst: xr.DataArray) -> xr.DataArray:
    try:
        ice = _field(path, "ice")
    except NoValues:
        ice = xr.full_like(sst, np.nan).rename("ice").assign_attrs(units="1")
    return ice_with_open_water(ice, sst)


SOURCE = Source(
    name="oisst",
    credit="NOAA OISST v2.1 (Huang et al. 2021), through NOAA PSL",
    options=Options,
    read=file_reader("oisst", ["sst", "sst_error", "ice", "land"], DELAY),
    remotes=remotes,
    check=check_not_emptied,
    stale_after=pd.Timedelta(days=80),
    probe=probe,
)

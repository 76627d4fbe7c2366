"""A cheap daily provider: a coarse NetCDF run each day, and a table that is revised in place."""

import pandas as pd
import xarray as xr

from iceblink.errors import BadInput
from iceblink.section import Section
from iceblink.sources.source import Batch, Remote, Source
from iceblink.sources.tables import Column, read_table

COLUMNS = Column("time", "time"), Column("station", "text"), Column("celsius", bounds=(-60, 40))
DAYS_ON_OFFER = 5
DELAY = pd.Timedelta(hours=5)


class Options(Section):
    url: str


def remotes(request):
    yield Remote(f"{request.options.url}/stations.csv")
    held = request.stored("frost-runs", "runs")
    for day in pd.date_range(end=(request.now - DELAY).normalize(), periods=DAYS_ON_OFFER)[::-1]:
        if f"{day:%Y-%m-%d}" not in held:
            yield Remote(f"{request.options.url}/{day:%Y-%m-%d}.nc")


def read(path, _):
    if path.suffix == ".csv":
        return [Batch("stations", read_table(path, COLUMNS).values, DELAY)]
    return [Batch("runs", xr.load_dataset(path, engine="scipy"), DELAY, path.stem)]


def check(batch, before):
    if batch.series == "stations" and len(batch.data) < len(before):
        raise BadInput("it has fewer rows than the one before")


SOURCE = Source("frost-runs", "Simulated", Options, read, remotes, check, pd.Timedelta(days=2))

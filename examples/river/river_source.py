"""A source: one CSV of monthly discharge, with the columns time, river and discharge."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from iceblink.section import Section
from iceblink.sources.source import Batch, Remote, Request, Source
from iceblink.sources.tables import Column, read_table

COLUMNS = Column("time", "time"), Column("river", "text"), Column("discharge", bounds=(0, 1e6))


class Options(Section):
    url: str | None = None


def remotes(request: Request[Options]) -> Iterator[Remote]:
    if request.options.url:
        yield Remote(request.options.url)


def read(path: Path, _: Request[Options]) -> Iterator[Batch]:
    yield Batch("monthly", read_table(path, COLUMNS).values, delay=pd.Timedelta(days=28))


SOURCE = Source(
    "discharge", "Your own gauges", Options, read, remotes, stale_after=pd.Timedelta(days=70)
)

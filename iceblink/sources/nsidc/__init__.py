"""The NSIDC Sea Ice Index (G02135): extent in million km2, by day and month, and by region."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from iceblink.errors import BadInput, NotPublished
from iceblink.section import Section
from iceblink.sources.nsidc.checks import check_revision, check_values
from iceblink.sources.nsidc.hemispheric import read_hemispheric
from iceblink.sources.nsidc.regional import read_regional
from iceblink.sources.source import Batch, Remote, Request, Source

HEMISPHERES = {"north": "N", "south": "S"}
# A day's value comes by 16:40 UTC on the next; a month's by noon on the 2nd, as after February.
DAILY_DELAY = pd.Timedelta(days=1, hours=17)
MONTHLY_DELAY = pd.Timedelta(days=29, hours=12)


class Options(Section):
    url: str = "https://noaadata.apps.nsidc.org/NOAA/G02135"
    version: str = "4.0"


def paths(version: str) -> Iterator[str]:
    for name, letter in HEMISPHERES.items():
        yield f"{name}/daily/data/{letter}_seaice_extent_daily_v{version}.csv"
        for month in range(1, 13):
            yield f"{name}/monthly/data/{letter}_{month:02}_extent_v{version}.csv"
        for step in ("Daily", "Monthly"):
            workbook = f"{letter}_Sea_Ice_Index_Regional_{step}_Data_G02135_v{version}.xlsx"
            yield f"seaice_analysis/{workbook}"


def remotes(request: Request[Options]) -> Iterator[Remote]:
    options = request.options
    for path in paths(options.version):
        yield Remote(f"{options.url.rstrip('/')}/{path}", optional=True)
    kinds = "daily", "monthly", "regional-daily", "regional-monthly"
    if not any(request.stored("nsidc", f"{kind}/{name}") for kind in kinds for name in HEMISPHERES):
        raise NotPublished(
            f"no file of version {options.version} was taken from NSIDC; if it has released "
            "another, set sources.nsidc.version"
        )


def read_series(path: Path) -> dict[str, pd.DataFrame]:
    """The checked tables in any of the provider's files, by series."""
    with path.open("rb") as file:
        opening = file.read(512)
    if opening.lstrip().startswith(b"<"):
        raise BadInput("it is an HTML page and not data; the provider may be down")
    tables = read_regional(path) if opening.startswith(b"PK") else {}
    tables = tables or dict([read_hemispheric(path)])
    for series, table in tables.items():
        check_values(series, table)
    return tables


def read(path: Path, _: Request[Options]) -> Iterator[Batch]:
    for series, table in read_series(path).items():
        if series.startswith("monthly"):
            # The provider has a file for each calendar month, so each is a part.
            for month, rows in table.groupby(table["time"].dt.month):
                yield Batch(series, rows, MONTHLY_DELAY, f"{month:02}")
        else:
            yield Batch(series, table, DAILY_DELAY if "daily" in series else MONTHLY_DELAY)


def probe(request: Request[Options]) -> str:
    path = request.workspace / "N_probe.csv"
    september = list(paths(request.options.version))[9]
    request.downloader.save(f"{request.options.url.rstrip('/')}/{september}", path)
    return f"September extent up to {read_series(path)['monthly/north']['time'].max():%Y}"


SOURCE = Source(
    name="nsidc",
    credit="Sea Ice Index, National Snow and Ice Data Center, doi:10.7265/a98x-0f50",
    options=Options,
    read=read,
    remotes=remotes,
    check=check_revision,
    stale_after=pd.Timedelta(days=5),
    probe=probe,
)

"""SOCAT's monthly means of fCO2 in cells of one degree, released each June."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from iceblink.errors import BadInput
from iceblink.models.box import wrap_longitude
from iceblink.models.carbon.features import as_times, month_number
from iceblink.models.carbon.observations import SAMPLES
from iceblink.section import Section
from iceblink.sources.pco2 import (
    BOUNDS,
    PLACE,
    require_micro_atmospheres,
    without_huge_fills,
)
from iceblink.sources.source import Batch, Remote, Request, Source, check_not_shrunk
from iceblink.sources.tables import Column, read_table

# A January is published in the June of the next year.
DELAY = pd.Timedelta(days=530)
MOST_STRAY_SHARE = 0.01


def _column(name: str, stem: str, required: bool = False) -> Column:
    """v2026 names them after the month; v2025 after the year, though its values are monthly."""
    spellings = (f"valid_{stem}_ave_weighted_month", f"{stem}_ave_weighted_year")
    return Column(name, aliases=spellings, required=required)


COLUMNS = (
    Column("time", "time", ("valid_tax_date", "date")),
    Column("lat", aliases=("valid_lat_month",), bounds=BOUNDS["lat"]),
    Column("lon", aliases=("valid_lon_month",), bounds=BOUNDS["lon"]),
    _column("fco2_uatm", "fco2", required=True),
    _column("sst_c", "sst"),
    _column("sss", "salinity"),
)


class Options(Section):
    url: str = (
        "https://www.ncei.noaa.gov/data/oceans/ncei/ocads/data/0315110/"
        "SOCATv2026_Gridded_Data/SOCATv2026_tracks_gridded_monthly.csv"
    )
    """Each release has a new address, which cannot be derived from the last."""


def _remotes(request: Request[Options]) -> Iterator[Remote]:
    yield Remote(request.options.url)


def _read(path: Path, request: Request[Options]) -> list[Batch]:
    rows = without_huge_fills(read_table(path, COLUMNS).values)
    require_micro_atmospheres(rows["fco2_uatm"], path.name)
    rows = rows.assign(
        **{name: _plausible(rows[name], path) for name in ("fco2_uatm", "sst_c", "sss")}
    )
    rows = rows.dropna(subset=[*PLACE, "fco2_uatm"])
    if rows.empty:
        raise BadInput(f"{path.name} holds no value of fCO2")
    rows = rows.assign(time=as_times(month_number(rows)), lon=wrap_longitude(rows["lon"]))
    return [Batch(SAMPLES, rows.sort_values(PLACE, ignore_index=True), DELAY)]


def _plausible(values: "pd.Series[float]", path: Path) -> "pd.Series[float]":
    """A stray value is blanked, as nobody can correct it. Many mean another unit."""
    low, high = BOUNDS[str(values.name)]
    stray = (values < low) | (values > high)
    if stray.sum() > max(1, MOST_STRAY_SHARE * values.count()):
        hint = "; is it in kelvin?" if values.name == "sst_c" else ""
        raise BadInput(
            f"{path.name}: {stray.sum()} values of {values.name} are outside {low} to {high}{hint}"
        )
    return values.mask(stray)


def _probe(request: Request[Options]) -> str:
    start = request.downloader.get(request.options.url, 0, 65536)
    if b"fco2_ave_weighted" not in start.lower():
        raise BadInput("sources.socat.url is not SOCAT's gridded monthly CSV")
    return "the gridded monthly CSV is there"


SOURCE = Source(
    name="socat",
    credit="Surface Ocean CO2 Atlas (Bakker et al. 2016, Sabine et al. 2013), CC BY 4.0",
    options=Options,
    read=_read,
    remotes=_remotes,
    check=check_not_shrunk,
    # December's values are 19 months old when the next release is due.
    stale_after=pd.Timedelta(days=620),
    probe=_probe,
)

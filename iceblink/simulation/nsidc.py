"""Invented sea ice, in NSIDC's own file layouts."""

import calendar
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
from xlsxwriter import Workbook

from iceblink.models.sea_ice.regions import NORTHERN, SOUTHERN
from iceblink.simulation.server import Server
from iceblink.sources.nsidc import DAILY_DELAY, paths

FIRST_DAY, LAST_DAY = "2003-01-01", "2060-12-31"
MEMORY_DAYS = 70
REGIONS = {"north": NORTHERN, "south": SOUTHERN}
Rows = list[Sequence[Any]]


def simulate(server: Server, now: pd.Timestamp) -> dict[str, Any]:
    for path, content in files(now.floor("h")).items():
        server.files[f"/nsidc/{path}"] = content
    return {"url": f"{server.url}/nsidc"}


@lru_cache(maxsize=1)
def regional_extents() -> pd.DataFrame:
    """A season, a decline and a wandering anomaly, between open water and a full sea."""
    days = pd.date_range(FIRST_DAY, LAST_DAY)
    years = np.arange(len(days)) / 365.25
    generator = np.random.default_rng(1979)
    noise = pd.DataFrame(generator.normal(size=(len(days), 19)), days, NORTHERN + SOUTHERN)
    anomalies = noise.ewm(span=2 * MEMORY_DAYS).mean()
    season = np.cos(2 * np.pi * (years - 0.2))
    extents = {}
    for region, anomaly in anomalies.clip(-0.3, 0.3).items():
        southern = region in SOUTHERN
        full = generator.uniform(2.5, 5.5) if southern else generator.uniform(0.5, 1.3)
        share = generator.uniform(0.45, 0.7) + (-0.35 if southern else 0.5) * season
        extents[region] = full * (share - 0.003 * years + 0.6 * anomaly).clip(0, 1)
    # One sea shrinks so steadily that the default rule has a record to warn of on any date.
    steady = 3.1 + 0.1 * season - 0.03 * years + 0.06 * anomalies["central-arctic"]
    return pd.DataFrame(extents | {"central-arctic": steady})


@lru_cache(maxsize=2)
def files(now: pd.Timestamp, version: str = "4.0") -> dict[str, bytes]:
    published = regional_extents().loc[: now - DAILY_DELAY]
    contents = (
        content
        for name, regions in REGIONS.items()
        for content in hemisphere_files(published[list(regions)], name[0].upper(), version)
    )
    return dict(zip(paths(version), contents, strict=True))


def hemisphere_files(regions: pd.DataFrame, letter: str, version: str) -> Iterator[bytes]:
    total = regions.sum(axis=1)
    yield daily_csv(total)
    months = regions.resample("MS").mean()
    months = months if regions.index[-1].is_month_end else months.iloc[:-1]
    for _, rows in months.sum(axis=1).groupby(lambda month: month.month):
        yield monthly_csv(rows, letter, version)
    trailing = regions.rolling(5).mean().clip(lower=0)
    yield workbook(trailing, daily_sheet)
    yield workbook(months, monthly_sheet)


def daily_csv(extent: pd.Series) -> bytes:
    lines = [
        "Year, Month, Day,     Extent,    Missing, Source Data",
        "YYYY,    MM,  DD, 10^6 sq km, 10^6 sq km, Source data product web sites: simulated",
    ]
    for day, value in zip(pd.DatetimeIndex(extent.index), extent, strict=True):
        # The list of files is quoted only when it has several.
        inputs = " ['/simulated/a.nc']" if day.day > 1 else "\"['/simulated/a.nc', 'b.nc']\""
        lines.append(
            f"{day.year},    {day.month:02},  {day.day:02},{value:11.3f},{0:11.3f},{inputs}"
        )
    return "\n".join([*lines, ""]).encode()


def monthly_csv(extent: pd.Series, letter: str, version: str = "4.0") -> bytes:
    origin = "    data-type" if version < "4" else "source_dataset"
    lines = [f"year, mo,{origin}, region, extent,   area"]
    for month, value in zip(pd.DatetimeIndex(extent.index), extent, strict=True):
        numbers = "  -9999,  -9999" if np.isnan(value) else f"{value:7.2f},{0.8 * value:7.2f}"
        lines.append(f"{month.year},{month.month:3},     simulated,      {letter},{numbers}")
    return "\n".join([*lines, ""]).encode()


def _km2(extent: pd.Series, rows: list[Any], columns: Any) -> pd.DataFrame:
    table = (extent * 1e6).round(3).groupby([*rows, columns]).first().unstack()
    return table.astype(object).where(table.notna(), None)


def daily_sheet(extent: pd.Series) -> Rows:
    days = pd.DatetimeIndex(extent.index)
    table = _km2(extent, [days.month, days.day], days.year)
    body = [
        [calendar.month_name[int(month)] if day == 1 else None, day, *values]
        for (month, day), *values in table.itertuples(name=None)
    ]
    return [["month", "day", *table.columns], *body]


def monthly_sheet(extent: pd.Series) -> Rows:
    months = pd.DatetimeIndex(extent.index)
    table = _km2(extent, [months.year], months.month)
    ranks = table.astype(float).rank().astype(object).where(table.notna(), None)
    pairs = np.stack([table.to_numpy(), ranks.to_numpy()], axis=-1).reshape(len(table), -1)
    names = [cell for month in table.columns for cell in (calendar.month_name[int(month)], None)]
    body = [[year, *cells] for year, cells in zip(table.index, pairs, strict=True)]
    return [[None, *names], [None, *["extent", "rank"] * table.shape[1]], [], *body]


def workbook(extents: pd.DataFrame, layout: Callable[[pd.Series], Rows]) -> bytes:
    """Without the provider's sheets of area, which are optional and would double the wait."""
    buffer = BytesIO()
    with Workbook(buffer, {"in_memory": True}) as book:
        for region, extent in extents.items():
            name = str(region).title().replace("Canadian-", "Canadian")
            sheet = book.add_worksheet(f"{name}-Extent-km^2")
            for number, row in enumerate(layout(extent)):
                sheet.write_row(number, 0, row)
        book.add_worksheet("Documentation").write(0, 0, "Simulated data")
    return buffer.getvalue()

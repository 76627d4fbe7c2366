"""Ships' visibility reports from ICOADS. A month is up to 390 MB, so it is pulled on request."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from iceblink.errors import NotPublished
from iceblink.section import Section
from iceblink.sources.reports import provider_reports, report_batches
from iceblink.sources.source import Batch, Remote, Request, Source, check_not_shrunk
from iceblink.sources.weather.grid import SOUTH
from iceblink.sources.weather.humidity import dew_point_from_wet_bulb
from iceblink.sources.weather.imma import FLAGS, read_records

DELAY = pd.Timedelta(days=45)  # from mid-month, for a file that comes 2-4 weeks after its end
FINAL, RECENT = "final-untrim", "nrt/monthly"
LAST_FINAL_YEAR = 2014
# The lower bound of each of the codes VV = 90 to 99.
VISIBILITY_KM = dict(zip(range(90, 100), (0, 0.05, 0.2, 0.5, 1, 2, 4, 10, 20, 50), strict=True))
_LAST_SHIP_PLATFORM = 5
_NCDC_PASSED = list(b" 123")  # not checked, correct, or correctable
_MQCS_PASSED = list(b" 01")  # not checked, or correct
_FILE = re.compile(
    r"(?:IMMA1_R|icoads-nrt_r)(?P<release>\d+\.\d+\.\d+)_(?:final_d)?"
    r"(?P<year>\d{4})-?(?P<month>\d\d)(?:_c(?P<created>\d{8})\.dat)?\.gz"
)


class Options(Section):
    url: str = (
        "https://www.ncei.noaa.gov/data/international-comprehensive-ocean-atmosphere/v3/archive"
    )
    south: Annotated[float, Field(ge=-90, lt=90)] = SOUTH
    recent_months: Annotated[int, Field(ge=0, le=120)] = 0


def newest_files(listing: str) -> dict[str, str]:
    """For each month, as YYYY-MM, the file of the highest release and then the newest date."""

    def rank(name: re.Match[str]) -> tuple[list[int], str]:
        return [int(part) for part in name["release"].split(".")], name["created"] or ""

    links = re.findall(r'href="(?:[^"]*/)?([^"/]+)"', listing, re.IGNORECASE)
    names = sorted(filter(None, map(_FILE.fullmatch, links)), key=rank)
    return {f"{name['year']}-{name['month']}": name[0] for name in names}


def read_ships(path: Path, south: float = SOUTH) -> pd.DataFrame:
    """Ships' reports of visibility, without the values that failed a check."""
    return provider_reports(pd.concat(map(_reports, read_records(path, south)), ignore_index=True))


def _reports(records: pd.DataFrame) -> pd.DataFrame:
    ships = records[~(records["PT"] > _LAST_SHIP_PLATFORM) & records["VV"].between(90, 99)]
    passed = {name: _passed(ships, name) for name in FLAGS}
    from_wet_bulb = pd.Series(dew_point_from_wet_bulb(passed["AT"], passed["WBT"]), ships.index)
    return pd.DataFrame(
        {
            "time": _times(ships),
            "station": ships["ID"].astype("str"),
            "lat": passed["LAT"],
            "lon": ships["LON"],
            "air_temperature_c": passed["AT"],
            "dew_point_c": passed["DPT"].where(ships["DPT"].notna(), from_wet_bulb),
            "surface_temperature_c": passed["SST"],
            "wind_speed_ms": passed["W"],
            "pressure_hpa": passed["SLP"],
            "visibility_km": passed["VV"].map(VISIBILITY_KM).astype(float),
            "visibility_capped": ships["VV"] == max(VISIBILITY_KM),
        }
    )


def _passed(ships: pd.DataFrame, name: str) -> "pd.Series[float]":
    ncdc, mqcs = (ships[f"{name}_{scheme}"].to_numpy() for scheme in ("NCDC", "MQCS"))
    return ships[name].where(np.isin(ncdc, _NCDC_PASSED) & np.isin(mqcs, _MQCS_PASSED))


def _times(ships: pd.DataFrame) -> "pd.Series[pd.Timestamp]":
    parts = ships[["YR", "MO", "DY"]].set_axis(["year", "month", "day"], axis="columns")
    days = pd.to_datetime(parts, errors="coerce")
    days = days.where(days.dt.year.between(1678, 2261) & ships["HR"].between(0, 23.99))
    return days.dt.as_unit("ns") + pd.to_timedelta((ships["HR"] * 60).round(), unit="min")


def _read(path: Path, request: Request[Options]) -> list[Batch]:
    # A month's later release replaces the earlier one; any other file is a part of its own.
    name = _FILE.fullmatch(path.name)
    part = f"{name['year']}-{name['month']}" if name else path.name
    return report_batches(read_ships(path, request.options.south), DELAY, part)


def _remotes(request: Request[Options]) -> Iterator[Remote]:
    if request.period:
        yield from _backfill(request, pd.period_range(*request.period, freq="M"))
    elif count := request.options.recent_months:
        yield from (Remote(url) for _, url in sorted(_listed(request, RECENT).items())[-count:])


def _backfill(request: Request[Options], months: pd.PeriodIndex) -> Iterator[Remote]:
    urls: dict[str, str] = {}
    if any(months.year > LAST_FINAL_YEAR):
        urls |= _listed(request, RECENT)
    if any(months.year <= LAST_FINAL_YEAR):
        urls |= _listed(request, FINAL)
    yield from (Remote(urls[str(month)]) for month in months if str(month) in urls)
    if absent := [str(month) for month in months if str(month) not in urls]:
        raise NotPublished(f"ICOADS has no file for {len(absent)} of the months, from {absent[0]}")


def _listed(request: Request[Options], folder: str) -> dict[str, str]:
    url = f"{request.options.url.rstrip('/')}/{folder}/"
    files = newest_files(request.downloader.get(url).decode(errors="replace"))
    if not files:
        raise NotPublished(f"ICOADS lists no IMMA file under {folder}; they may have been renamed")
    return {month: url + name for month, name in files.items()}


def _probe(request: Request[Options]) -> str:
    return f"the newest month is {max(_listed(request, RECENT))}"


SOURCE = Source(
    name="icoads",
    credit="ICOADS, NOAA NCEI (Freeman et al. 2017; Liu et al. 2022)",
    options=Options,
    read=_read,
    remotes=_remotes,
    check=check_not_shrunk,
    probe=_probe,
)

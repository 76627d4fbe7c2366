"""NOAA's monthly CO2 in the air: a station's flasks, and the global mean, which is fresher."""

import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from iceblink.errors import BadInput
from iceblink.models.carbon.observations import GLOBAL
from iceblink.section import Section
from iceblink.sources.pco2 import BOUNDS
from iceblink.sources.source import Batch, Data, Remote, Request, Source, check_not_shrunk
from iceblink.sources.tables.text import decode

STATION_DELAY, GLOBAL_DELAY = pd.Timedelta(days=400), pd.Timedelta(days=125)
LARGEST_FILE_BYTES = 5_000_000
LARGEST_REVISION_PPM = 3.0
# Site (flasks only), year, month, decimal year (global only), value.
ROW = re.compile(
    r"(?:(?P<site>[A-Za-z]{3}\w*)[\s,]+)?(?P<year>(?:19|20)\d\d)[\s,]+(?P<month>0?[1-9]|1[0-2])[\s,]+"
    r"(?:(?P<decimal>(?P=year)\.\d+)[\s,]+)?(?P<value>-?\d+(?:\.\d+)?)(?:[\s,].*)?"
)
STARTS_LIKE_A_ROW = re.compile(r"(?:[A-Za-z]{3}[\s,]+)?(?:19|20)\d\d")
SITE_IN_HEADER = re.compile(r"co2_([a-z]{3})_surface")


class Options(Section):
    station_url: str = (
        "https://gml.noaa.gov/aftp/data/trace_gases/co2/flask/surface/txt/"
        "co2_zep_surface-flask_1_ccgg_month.txt"
    )
    global_url: str = "https://gml.noaa.gov/webdata/ccgg/trends/co2/co2_mm_gl.csv"


def _remotes(request: Request[Options]) -> Iterator[Remote]:
    yield Remote(request.options.station_url)
    yield Remote(request.options.global_url)


def _read(path: Path, request: Request[Options]) -> list[Batch]:
    if path.stat().st_size > LARGEST_FILE_BYTES:
        raise BadInput(f"{path.name} is larger than a monthly CO2 record can be (5 MB)")
    return [_parse(decode(path.read_bytes()), path.name)]


def _parse(text: str, name: str) -> Batch:
    found = pd.DataFrame(_rows(text, name))
    if found.empty:
        raise BadInput(f"{name} has no rows of year, month and CO2, as NOAA's monthly files have")
    times = pd.to_datetime(found[["year", "month"]].astype(int).assign(day=1))
    rows = pd.DataFrame({"time": times, "xco2_ppm": found["value"].astype(float)})
    rows = rows[rows["xco2_ppm"] > 0].sort_values("time", ignore_index=True)  # Fills are negative.
    if rows.empty or not rows["xco2_ppm"].between(*BOUNDS["xco2_ppm"]).all():
        raise BadInput(f"{name}: its values are not CO2 in ppm, or it is cut short")
    if rows["time"].duplicated().any():
        raise BadInput(f"{name} has a month twice; give the monthly means, not single flasks")
    if found["decimal"].notna().all():
        return Batch(GLOBAL, rows, GLOBAL_DELAY)
    sites = [*found["site"].dropna(), *SITE_IN_HEADER.findall(text), "own"]
    return Batch(f"station/{sites[0].lower()}", rows, STATION_DELAY)


def _rows(text: str, name: str) -> Iterator[dict[str, str | None]]:
    for number, line in enumerate(map(str.strip, text.splitlines()), start=1):
        if row := ROW.fullmatch(line):
            yield row.groupdict()
        elif STARTS_LIKE_A_ROW.match(line):
            raise BadInput(f"{name}: line {number} is not a year, a month and CO2: {line[:40]!r}")


def _check(batch: Batch, before: Data) -> None:
    check_not_shrunk(batch, before)
    assert isinstance(batch.data, pd.DataFrame) and isinstance(before, pd.DataFrame)
    both = batch.data.merge(before, on="time")
    if (moved := (both["xco2_ppm_x"] - both["xco2_ppm_y"]).abs().median()) > LARGEST_REVISION_PPM:
        raise BadInput(f"it moves the stored months by {moved:.1f} ppm, which no revision does")


def _probe(request: Request[Options]) -> str:
    urls = (remote.url for remote in _remotes(request))
    batches = (_parse(decode(request.downloader.get(url)), Path(url).name) for url in urls)
    return ", ".join(f"{each.series} to {max(each.data['time']):%Y-%m}" for each in batches)


SOURCE = Source(
    name="co2",
    credit="NOAA Global Monitoring Laboratory, Carbon Cycle Greenhouse Gases",
    options=Options,
    read=_read,
    remotes=_remotes,
    check=_check,
    stale_after=pd.Timedelta(days=270),
    probe=_probe,
)

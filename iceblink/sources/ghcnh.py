"""Hourly reports from Arctic land stations, from NOAA's GHCNh."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import pandas as pd
from pydantic import Field, StringConstraints

from iceblink.errors import BadInput, NotPublished
from iceblink.section import Section
from iceblink.sources.reports import SERIES, provider_reports, report_batches
from iceblink.sources.source import Batch, Remote, Request, Source, check_not_shrunk
from iceblink.sources.tables import Column, Table, read_table

DELAY = pd.Timedelta(days=10)
STATIONS = (
    "NOI0000ENJA",  # Jan Mayen
    "NOI0000ENBJ",  # Bjornoya
    "NOM00001003",  # Hornsund
    "NOI0000ENAS",  # Ny-Alesund
    "USW00027502",  # Utqiagvik
    "CAN02403498",  # Resolute
    "CAN02400601",  # Cambridge Bay
    "RSM00021432",  # Kotelny
)
ELEMENTS = {
    "temperature": "air_temperature_c",
    "dew_point_temperature": "dew_point_c",
    "relative_humidity": "relative_humidity_pct",
    "wind_speed": "wind_speed_ms",
    "sea_level_pressure": "pressure_hpa",
    "visibility": "visibility_km",
}
_DATE_PARTS = ["year", "month", "day", "hour", "minute"]
_FLAGGED = ("altimeter", *ELEMENTS)
# Version 1.0 has Station_ID and the parts of the date; 1.1 has STATION and DATE.
_COLUMNS = (
    Column("station", "text", ("station_id",)),
    Column("date", "time", required=False),
    *(Column(part, required=False) for part in _DATE_PARTS),
    Column("latitude"),
    Column("longitude"),
    *(Column(element, required=element in ELEMENTS) for element in _FLAGGED),
    *(Column(f"{element}_quality_code", "text", required=False) for element in _FLAGGED),
    *(Column(f"{element}_source_code", "text", required=False) for element in _FLAGGED),
    Column("visibility_report_type", "text", required=False),
)
_FAILED = r"^[2367]|[a-z]"  # suspect or wrong at the source, or failed one of GHCNh's own checks
_FIVE_MEANS_REMOVED = ("220", "221", "222", "223", "347", "348")
_AIRPORT, _SPECIAL = r"FM-?15|SAO|SA-?AU|SY-?MT", r"FM-?16|SAOSP"
_LOWEST_CAP_KM = 9.9
_SETTLED_AFTER = pd.Timedelta(days=60)


class Options(Section):
    url: str = "https://www.ncei.noaa.gov/oa/global-historical-climatology-network/hourly"
    stations: Annotated[
        tuple[Annotated[str, StringConstraints(pattern=r"^[\w-]{11}$", to_upper=True)], ...],
        Field(min_length=1),
    ] = STATIONS
    years: Annotated[int, Field(ge=0, le=100)] = 3


def path_of(station: str, year: int) -> str:
    return f"access/by-year/{year}/psv/GHCNh_{station}_{year}.psv"


def read_station(path: Path) -> pd.DataFrame:
    """The routine report nearest each hour, without the values that failed a check."""
    table = read_table(path, _COLUMNS)
    rows = table.values
    kind = rows["visibility_report_type"]
    frame = pd.DataFrame({name: _passed(rows, element) for element, name in ELEMENTS.items()})
    frame = frame.assign(
        time=_times(table, path),
        station=rows["station"],
        lat=rows["latitude"],
        lon=rows["longitude"],
        # At the coast, an airport's altimeter setting is the sea-level pressure to about 1 hPa.
        pressure_hpa=frame["pressure_hpa"].fillna(_passed(rows, "altimeter")),
        visibility_capped=(kind.str.match(_AIRPORT) & (rows["visibility"] >= _LOWEST_CAP_KM))
        | (rows["visibility"] == 16.093),
    )
    # Special reports are made when the weather is bad, so they would overstate fog.
    return _hourly(provider_reports(frame[~kind.str.match(_SPECIAL)]))


def _times(table: Table, path: Path) -> "pd.Series[pd.Timestamp]":
    if "date" in table.found:
        return table.values["date"]
    if not table.found.issuperset(_DATE_PARTS):
        raise BadInput(f"{path.name} has neither DATE nor Year, Month, Day, Hour and Minute")
    return pd.to_datetime(table.values[_DATE_PARTS], errors="coerce").dt.as_unit("ns")


def _passed(rows: pd.DataFrame, element: str) -> "pd.Series[float]":
    code = rows[f"{element}_quality_code"]
    removed = (code == "5") & rows[f"{element}_source_code"].isin(_FIVE_MEANS_REMOVED)
    return rows[element].mask(code.str.contains(_FAILED) | removed)


def _hourly(reports: pd.DataFrame) -> pd.DataFrame:
    hour = (reports["time"] + pd.Timedelta(minutes=30)).dt.floor("h")
    ranked = reports.assign(hour=hour, off=(reports["time"] - hour).abs())
    nearest = ranked.sort_values(["off", "visibility_capped"]).drop_duplicates(["station", "hour"])
    return reports.loc[nearest.index.sort_values()].reset_index(drop=True)


def _read(path: Path, request: Request[Options]) -> list[Batch]:
    reports = read_station(path)
    if reports.empty:
        return report_batches(reports, DELAY, path.name)
    return [
        Batch(SERIES, rows.reset_index(drop=True), DELAY, f"{station}-{year}")
        for (station, year), rows in reports.groupby(["station", reports["time"].dt.year])
    ]


def _remotes(request: Request[Options]) -> Iterator[Remote]:
    options, now = request.options, request.now
    first, last = now.year - options.years, now.year
    if request.period:
        first, last = request.period[0].year, min(request.period[1].year, last)
    held = {} if request.period else request.stored("ghcnh", SERIES)
    for year in range(last, first - 1, -1):
        settled = year < (now - _SETTLED_AFTER).year
        for station in options.stations:
            if not (settled and f"{station}-{year}" in held):
                yield Remote(_url(options, station, year), optional=True)
    # A silent station has no file, but they are never all silent.
    if not request.stored("ghcnh", SERIES):
        raise NotPublished(f"no station gave reports for {first}-{last}; check sources.ghcnh.url")


def _url(options: Options, station: str, year: int) -> str:
    return f"{options.url.rstrip('/')}/{path_of(station, year)}"


def _probe(request: Request[Options]) -> str:
    station, year = request.options.stations[0], (request.now - _SETTLED_AFTER).year
    header = request.downloader.get(_url(request.options, station, year), 0, 30_000).split(b"\n")[0]
    read_table(header, _COLUMNS, name=station)
    return f"{station} has a file for {year} with the columns we read"


SOURCE = Source(
    name="ghcnh",
    credit="NOAA NCEI Global Historical Climatology Network hourly, and the stations' operators",
    options=Options,
    read=_read,
    remotes=_remotes,
    check=check_not_shrunk,
    stale_after=3 * DELAY,
    probe=_probe,
)

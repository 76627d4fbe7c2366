"""Simulated GHCNh station files, in either column layout."""

import re
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from iceblink.simulation.atmosphere import observed
from iceblink.simulation.server import Call, Server
from iceblink.sources.ghcnh import ELEMENTS, STATIONS, path_of

_PLACES = (
    (70.93, -8.67),
    (74.52, 19.02),
    (77.0, 15.5),
    (78.92, 11.93),
    (71.29, -156.74),
    (74.72, -94.97),
    (69.11, -105.14),
    (76.0, 137.87),
)
POSITIONS = dict(zip(STATIONS, _PLACES, strict=True))
AIRPORT = "USW00027502"
_LAG = pd.Timedelta(days=2)
_VERSION_1_0 = {"STATION": "Station_ID", "LATITUDE": "Latitude", "LONGITUDE": "Longitude"}


def simulate(server: Server, now: pd.Timestamp, full: bool = False) -> dict[str, Any]:
    """Reports every six hours for a year or two; if `full`, hourly and for the default years."""
    last = pd.Timestamp(now - _LAG).floor("D")

    def answer(call: Call) -> bytes | None:
        name = re.search(r"GHCNh_(\w{11})_(\d{4})", call.path)
        if not name or name[1] not in POSITIONS or int(name[2]) > last.year:
            return None
        if call.path != f"/ghcnh/{path_of(name[1], int(name[2]))}":
            return None
        return station_file(name[1], min(last, pd.Timestamp(f"{name[2]}-12-31")), 1 if full else 6)

    server.route("/ghcnh/", answer)
    return {"url": f"{server.url}/ghcnh", **({} if full else {"years": 1})}


@lru_cache(maxsize=32)
def station_file(station: str, last_day: pd.Timestamp, hours: int = 6, old: bool = False) -> bytes:
    """From New Year to the end of `last_day`. `old` is the layout before March 2026."""
    end = last_day + pd.Timedelta(hours=23)
    times = pd.date_range(f"{last_day.year}-01-01", end, freq=f"{hours}h")
    lat, lon = POSITIONS[station]
    parts = {part.title(): getattr(times, part) for part in ("year", "month", "day", "hour")}
    rows = pd.DataFrame(
        {"STATION": station, "Station_name": "SIMULATED"}
        | {"DATE": np.datetime_as_string(times.to_numpy(), "s"), **parts, "Minute": 0}
        | {"LATITUDE": lat, "LONGITUDE": lon, "ELEVATION": 10.0}
        | _elements(station, times)
    )
    rows = rows.drop(columns="DATE").rename(columns=_VERSION_1_0) if old else rows
    return rows.to_csv(sep="|", index=False, lineterminator="\n").encode()


def _elements(station: str, times: pd.DatetimeIndex) -> dict[str, Any]:
    weather = observed(times, *POSITIONS[station])
    values = {element: weather[name].round(1) for element, name in ELEMENTS.items()}
    if station == AIRPORT:
        values["visibility"] = np.minimum(values["visibility"], 16.093)
    attributes = {
        "Measurement_Code": "",
        "Quality_Code": "1",
        "Report_Type": "FM15" if station == AIRPORT else "FM12",
        "Source_Code": "223",
        "Source_Station_ID": station[-5:],
    }
    columns: dict[str, Any] = {}
    for element, series in values.items():
        columns |= {element: series} | {f"{element}_{k}": v for k, v in attributes.items()}
    return columns

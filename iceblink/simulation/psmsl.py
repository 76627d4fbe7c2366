"""A simulated PSMSL extraction: made-up gauges on the simulated ocean, each with its own delay."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import numpy as np
import pandas as pd

from iceblink.simulation.ocean import field
from iceblink.simulation.server import Server
from iceblink.sources.psmsl import MISSING

PATH = "/psmsl/rlr_monthly.zip"
EPOCH = pd.Timestamp("1950-01-01")


@dataclass(frozen=True)
class Station:
    id: int
    name: str
    lat: float
    lon: float
    first_year: int = 1995
    last_year: int = 2200
    months_late: int = 10
    flagged: bool = False


STATIONS = (
    Station(9001, "SIMULATED ALBORAN", 36.6, -4.2),
    Station(9002, "SIMULATED CATALONIA", 41.2, 2.1, months_late=8),
    Station(9003, "SIMULATED PROVENCE", 43.1, 5.5, months_late=14),
    Station(9004, "SIMULATED LIGURIA", 44.2, 8.9, first_year=2004),
    Station(9005, "SIMULATED SICILY", 37.1, 13.5, months_late=20),
    Station(9006, "SIMULATED ISTRIA", 45.1, 13.4, months_late=12),
    Station(9007, "SIMULATED CYCLADES", 37.4, 24.9),
    Station(9008, "SIMULATED LEVANT", 32.5, 34.7, months_late=9),
    Station(9009, "SIMULATED CLOSED PIER", 41.3, 2.3, first_year=1985, last_year=2003),
    Station(9010, "SIMULATED BISCAY", 43.5, -3.0),
    Station(9011, "SIMULATED LOFOTEN", 68.2, 14.5),
)


def simulate(server: Server, now: pd.Timestamp) -> dict[str, Any]:
    files = {station.id: data_file(levels(station, now)) for station in STATIONS}
    server.files[PATH] = extraction(STATIONS, files, pd.Timestamp(now).replace(day=1))
    return {"url": server.url + PATH}


def levels(station: Station, now: pd.Timestamp) -> pd.Series:
    """Millimetres by month, NaN for the odd missing one. The past is the same for any `now`."""
    last = pd.Timestamp(now) - pd.DateOffset(months=station.months_late + 1)
    months = pd.date_range(EPOCH, min(last, pd.Timestamp(station.last_year, 12, 1)), freq="MS")
    height = 1000 * field("sla", months + pd.Timedelta(days=14), station.lat, station.lon)
    pressure = np.random.default_rng(0).normal(0, 12, len(months))
    noise, luck = np.random.default_rng(station.id).normal(size=(len(months), 2)).T
    values = pd.Series(6900 + 17 * (station.id % 13) + height + pressure + 8 * noise, months)
    return values.mask(luck > 2.2)[months.year >= station.first_year].round()


def data_file(values: pd.Series, marks: Mapping[str, tuple[int, str]] | None = None) -> bytes:
    """`marks` gives the missing days and the flag of some months, such as `2001-03`."""
    lines = []
    for month, value in zip(pd.DatetimeIndex(values.index), values.fillna(MISSING), strict=True):
        days, flag = (marks or {}).get(f"{month:%Y-%m}", (0, "000"))
        year = month.year + (month.month - 0.5) / 12
        lines.append(f"{year:11.4f};{int(value):6d};{days:2d};{flag}\n")
    return "".join(lines).encode()


def extraction(
    stations: Sequence[Station], files: Mapping[int, bytes], date: pd.Timestamp
) -> bytes:
    listing = "".join(
        f"{s.id:5d};{s.lat:11.6f};{s.lon:12.6f}; {s.name:40}; XXX; XXX; {'NY'[s.flagged]}\n"
        for s in stations
    )
    members = {
        "filelist.txt": listing.encode(),
        "extracted_from_database": f"{date:%d %b %Y}".encode(),
    }
    members |= {f"data/{station}.rlrdata": content for station, content in files.items()}
    packed = BytesIO()
    with ZipFile(packed, "w") as archive:
        for name, content in members.items():
            archive.writestr(ZipInfo(f"rlr_monthly/{name}"), content, ZIP_DEFLATED)
    return packed.getvalue()

"""A simulated ICOADS archive: listing pages, and IMMA files of ships and buoys."""

import gzip
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from iceblink.simulation.atmosphere import is_land, observed
from iceblink.simulation.server import Call, Server
from iceblink.sources.icoads import FINAL, LAST_FINAL_YEAR, RECENT, VISIBILITY_KM
from iceblink.sources.weather.imma import CORE, FLAGS

_FIRST_MONTH = "2000-01"
_LAG = pd.Timedelta(days=20)
_MEASURED = {
    "W": "wind_speed_ms",
    "SLP": "pressure_hpa",
    "AT": "air_temperature_c",
    "DPT": "dew_point_c",
    "SST": "surface_temperature_c",
}


def simulate(server: Server, now: pd.Timestamp, records: int = 1500) -> dict[str, Any]:
    """Each month has about `records` lines, of which a third are Arctic ships'."""
    months = pd.period_range(_FIRST_MONTH, now - _LAG, freq="M")[:-1]
    files = {f"/icoads/{_path(month)}": month for month in months}

    def answer(call: Call) -> bytes | None:
        if call.path in files:
            return gzip.compress(month_file(files[call.path], records), 1, mtime=0)
        names = [path.removeprefix(call.path) for path in files if path.startswith(call.path)]
        rows = "".join(f'<tr><td><a href="{name}">{name}</a></td></tr>\n' for name in names)
        return f"<html><body><table>\n{rows}</table></body></html>".encode() if names else None

    server.route("/icoads/", answer)
    return {"url": f"{server.url}/icoads"}


def month_file(month: pd.Period, records: int) -> bytes:
    random = np.random.default_rng(month.ordinal)
    hours = np.sort(random.integers(0, month.days_in_month * 4, records)) * 6
    times = month.start_time + pd.to_timedelta(hours, unit="h")
    lat, lon = random.uniform((55, 0), (82, 359.9), (records, 2)).round(1).T
    weather = observed(times, lat, lon)
    level = np.searchsorted(list(VISIBILITY_KM.values()), weather["visibility_km"], "right")
    rows = pd.DataFrame(
        {"YR": times.year, "MO": times.month, "DY": times.day, "HR": times.hour}
        | {"LAT": lat, "LON": lon, "VV": 89 + level, "PT": random.choice([5, 5, 7], records)}
        | {field: weather[name] for field, name in _MEASURED.items()}
    )
    return b"".join(record(row) for row in rows[~is_land(lat, lon)].to_dict("records"))


def record(values: Mapping[Any, Any]) -> bytes:
    """One IMMA1 line, from fields and flags named as the reader names them."""
    core, first, fifth = bytearray(b" " * 108), bytearray(b" 165".ljust(65)), bytearray(b" 594")
    fifth += b" " * 90
    for name in CORE.keys() & values.keys():
        start, stop, divisor = CORE[name]
        core[start:stop] = b"%*d" % (stop - start, round(values[name] * divisor))
    core[23:26], core[34:43] = b" 12", values.get("ID", "MASKSTID").encode().ljust(9)
    first[16:18] = b"%2d" % values.get("PT", 5)
    for name, (ncdc, mqcs) in FLAGS.items():
        first[ncdc] = ord(values.get(f"{name}_NCDC", "1" if name in values else "A"))
        fifth[mqcs] = ord(values.get(f"{name}_MQCS", " "))
    return bytes(core + first + fifth).rstrip() + b"\n"


def _path(month: pd.Period) -> str:
    if month.year <= LAST_FINAL_YEAR:
        return f"{FINAL}/IMMA1_R3.1.0_{month}.gz"
    created = month.end_time + _LAG
    return f"{RECENT}/icoads-nrt_r3.0.3_final_d{month.start_time:%Y%m}_c{created:%Y%m%d}.dat.gz"

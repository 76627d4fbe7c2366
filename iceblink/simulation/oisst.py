"""OISST behind a THREDDS subset service, at 1 degree, with longitudes from 0 to 360."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from iceblink.simulation.gridded import MID_MONTH, as_dataset, maps, months_until, netcdf_bytes
from iceblink.simulation.server import Call, Reply, Server

PATH = "/thredds/ncss/grid/Datasets/noaa.oisst.v2.highres"
LAT, LON = np.arange(-89.5, 90), np.arange(0.5, 360)


def simulate(server: Server, now: pd.Timestamp) -> dict[str, Any]:
    server.route(PATH, partial(_subset, months_until("1981-09-01", now, days_late=2)))
    return {"url": server.url + PATH}


def _subset(published: pd.DatetimeIndex, call: Call) -> Reply | bytes:
    asked = {name: values[0] for name, values in call.parameters.items()}
    start, end = (pd.Timestamp(asked[key]).tz_localize(None) for key in ("time_start", "time_end"))
    months = published[(published >= start) & (published <= end)]
    lat = LAT[(float(asked["south"]) <= LAT) & (float(asked["north"]) >= LAT)]
    lon = LON[(float(asked["west"]) <= LON) & (float(asked["east"]) >= LON)]
    if not (len(months) and len(lat) and len(lon)):
        return Reply(b"The request does not intersect the dataset", 400)
    if asked["var"] == "sst":
        field = maps("sst", months + MID_MONTH, lat, lon), "degC"
    else:  # as the real file: a fraction that calls itself percent, and missing in open water
        ice = maps("ice", months + MID_MONTH, lat, lon)
        field = np.where(ice > 0, ice, np.nan), "percent"
    return netcdf_bytes(as_dataset({asked["var"]: field}, {"time": months, "lat": lat, "lon": lon}))

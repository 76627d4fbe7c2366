"""Monthly Seawinds and FNMOC pressure, coarse, with longitudes from 0 to 360."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from iceblink.simulation.gridded import MID_MONTH, Erddap, Maps, maps, months_until
from iceblink.simulation.server import Server

WIND_PATH = "/erddap/griddap/noaacwBlendedWindsMonthly"
PRESSURE_PATH = "/erddap/griddap/erdlasFnWPr"


def simulate(server: Server, now: pd.Timestamp, steadiness: float = 0.4) -> dict[str, Any]:
    """`steadiness` is the length of the mean vector over the mean speed."""
    shares = {"windspeed": 1, "u_wind": 0.8 * steadiness, "v_wind": 0.6 * steadiness}
    winds = {name: (_wind(share), "m s-1") for name, share in shares.items()}
    months = months_until("1987-07-01", now, days_late=40) + MID_MONTH
    server.route(WIND_PATH, Erddap(months, np.arange(-89.0, 90), np.arange(360.0), winds, level=10))
    pressure = {"pmsl": (partial(maps, "pressure", sea_only=False), "hPa")}
    months = months_until("1967-01-01", now, days_late=5) + MID_MONTH
    lat, lon = np.arange(-89.0, 90, 2), np.arange(1.0, 360, 2)
    server.route(PRESSURE_PATH, Erddap(months, lat, lon, pressure))
    return {"url": server.url + WIND_PATH, "pressure_url": server.url + PRESSURE_PATH}


def _wind(share: float) -> Maps:
    return lambda times, lat, lon: share * maps("wind", times, lat, lon)

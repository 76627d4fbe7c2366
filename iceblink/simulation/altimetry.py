"""NOAA's daily sea-level anomaly, on a 1 degree grid with longitudes from -180."""

from functools import partial
from typing import Any

import pandas as pd

from iceblink.models.box import Box
from iceblink.simulation.gridded import Erddap, maps
from iceblink.simulation.server import Server

PATH = "/erddap/griddap/noaacwBLENDEDsshDaily"


def simulate(server: Server, now: pd.Timestamp) -> dict[str, Any]:
    days = pd.date_range("2015-01-01", now - pd.Timedelta(days=2))
    lat, lon = Box(-90, 90, -180, 180).centres(1)
    server.route(PATH, Erddap(days, lat, lon, {"sla": (partial(maps, "sla"), "m")}))
    return {"url": server.url + PATH}

"""NOAA's two CO2 files, for a made-up atmosphere."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from iceblink.models.arrays import Floats
from iceblink.simulation.server import Server

STATION_PATH = "/gml/co2_zep_surface-flask_1_ccgg_month.txt"
GLOBAL_PATH = "/gml/co2_mm_gl.csv"


def xco2_ppm(times: ArrayLike, amplitude: float = 7.0) -> Floats:
    years = np.asarray(times, "datetime64[M]").astype(int) / 12 - 30
    return np.asarray(
        370 + 1.8 * years + 0.013 * years**2 + amplitude * np.cos(2 * np.pi * (years - 0.15))
    )


def simulate(server: Server, now: pd.Timestamp) -> dict[str, str]:
    months = pd.date_range("1994-02-01", now - pd.DateOffset(months=4), freq="MS")
    sampled = months[(months <= now - pd.DateOffset(months=13)) & (months != "2001-03-01")]
    flasks = ["# number_of_header_lines: 3", "# Simulated", "# data_fields: site year month value"]
    flasks += [
        f"ZEP {m.year} {m.month:2d} {v:8.2f}"
        for m, v in zip(sampled, xco2_ppm(sampled), strict=True)
    ]
    means = ["# Simulated", "#", "year,month,decimal,average,average_unc,trend,trend_unc"]
    means += [
        f"{m.year},{m.month},{m.year + (m.month - 0.5) / 12:.3f},"
        f"{mean - 2:.2f},0.10,{trend - 2:.2f},0.06"
        for m, mean, trend in zip(months, xco2_ppm(months, 2), xco2_ppm(months, 0), strict=True)
    ]
    for path, lines in ((STATION_PATH, flasks), (GLOBAL_PATH, means)):
        server.files[path] = "\n".join([*lines, ""]).encode()
    return {"station_url": server.url + STATION_PATH, "global_url": server.url + GLOBAL_PATH}

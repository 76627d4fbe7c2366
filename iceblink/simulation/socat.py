"""SOCAT's gridded CSV in either layout, from made-up cruises on the simulated ocean."""

import csv
from typing import Literal

import numpy as np
import pandas as pd

from iceblink.simulation import ocean
from iceblink.simulation.co2 import xco2_ppm
from iceblink.simulation.server import Server

PATH = "/socat/SOCAT_tracks_gridded_monthly.csv"
FIRST_YEAR = 2005
CELLS_PER_CRUISE = 14
FILL = "-1.E+34"
CONDITIONS = {"sst_c": "sst", "sss": "salinity", "mld_m": "mld", "chl_mg_m3": "chl"}
PREAMBLE = (
    "netcdf SOCAT_tracks_gridded_monthly {\nvariables:\n"
    "\tfloat FCO2_AVE_WEIGHTED_YEAR(TMNTH, YLAT, XLON) ;\n"
    '\t\tFCO2_AVE_WEIGHTED_YEAR:long_name = "fCO2 mean, per cruise weighted, simulated" ;\n'
    "\t\tFCO2_AVE_WEIGHTED_YEAR:missing_value = -1.e+34f ;\n}\n"
)


def samples(first_year: int, last_year: int) -> pd.DataFrame:
    """One cruise a month, with the columns of a `pco2` table."""
    months = pd.date_range(f"{first_year}-01", f"{last_year}-12", freq="MS")
    rows = pd.concat(map(_cruise, months), ignore_index=True).drop_duplicates(
        ["time", "lat", "lon"]
    )
    rows = rows[~ocean.is_land(rows["lat"], rows["lon"])].reset_index(drop=True)
    where = rows["time"].to_numpy(), rows["lat"], rows["lon"]
    rows = rows.assign(**{name: ocean.field(role, *where) for name, role in CONDITIONS.items()})
    bloom = 0.13 * np.log1p(4 * rows["chl_mg_m3"])
    ratio = 0.92 + 0.012 * rows["sst_c"] - bloom + rows.pop("noise")
    return rows.assign(xco2_ppm=xco2_ppm(where[0]), fco2_uatm=ratio * xco2_ppm(where[0], 0)).round(
        dict.fromkeys([*CONDITIONS, "xco2_ppm", "fco2_uatm"], 3)
    )


def gridded_csv(rows: pd.DataFrame, layout: Literal[2025, 2026] = 2026) -> bytes:
    dates = rows["time"].dt.strftime("%Y-%m-16")
    measures = {"count_ncruise": 1, "fco2_ave_weighted": rows["fco2_uatm"]}
    measures["sst_ave_weighted"] = rows["sst_c"]
    measures["salinity_ave_weighted"] = rows["sss"].where(rows.index % 7 > 0)
    if layout == 2026:
        place = {
            "valid_tax_date": dates,
            "valid_lat_month": rows["lat"],
            "valid_lon_month": rows["lon"],
        }
        table = pd.DataFrame(place | {f"valid_{name}_month": it for name, it in measures.items()})
        return table.to_csv(index=False, na_rep=FILL).encode()
    place = {"DATE": '"' + dates + '"', " LAT": rows["lat"], " LON": rows["lon"]}
    table = pd.DataFrame(place | {f" {name.upper()}_YEAR": it for name, it in measures.items()})
    return (PREAMBLE + table.to_csv(index=False, na_rep=FILL, quoting=csv.QUOTE_NONE)).encode()


def simulate(
    server: Server, now: pd.Timestamp, layout: Literal[2025, 2026] = 2026
) -> dict[str, str]:
    released = now.year if (now.month, now.day) >= (6, 18) else now.year - 1
    server.files[PATH] = gridded_csv(samples(FIRST_YEAR, released - 1), layout)
    return {"url": server.url + PATH}


def _cruise(month: pd.Timestamp) -> pd.DataFrame:
    random = np.random.default_rng(12 * month.year + month.month)
    start, end = random.uniform((63, -22), (79, 45), (2, 2))
    lat, lon = (np.floor(np.linspace(start, end, CELLS_PER_CRUISE)) + 0.5).T
    noise = random.normal(0, 0.015) + random.normal(0, 0.025, CELLS_PER_CRUISE)
    return pd.DataFrame({"time": month, "lat": lat, "lon": lon, "noise": noise})

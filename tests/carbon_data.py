"""Simulated samples and fields for the carbon tests, in a small box."""

import numpy as np
import pandas as pd
import xarray as xr

from iceblink.service.ingest import load_files
from iceblink.simulation import ocean, socat
from iceblink.simulation.co2 import xco2_ppm
from iceblink.sources.gridded.roles import role_named

BOX = {"south": 68, "north": 76, "west": -10, "east": 30}
SETTINGS = {"box": BOX, "effort": "small", "published": "none", "sea_ice_forecast": False}
LAT, LON = np.arange(62.5, 82), np.arange(-15.5, 36)


def rows(first=2005, last=2014):
    """Samples as the models take them."""
    table = socat.samples(first, last)
    return table.assign(co2_ppm=xco2_ppm(table["time"].to_numpy(), 0), chl_model_mg_m3=np.nan)


def field(role, first="2005-01", last="2014-12"):
    months = pd.date_range(first, last, freq="MS")
    values = ocean.field(role, months.to_numpy()[:, None, None], LAT[:, None], LON)
    values = np.where(ocean.is_land(LAT[:, None], LON), np.nan, values)
    return xr.DataArray(values, {"time": months, "lat": LAT, "lon": LON}, name=role)


def load(home, source, data, name="file"):
    """Ingest a table, a field or text as a user's file."""
    path = home.settings.home / f"{name}.{'nc' if source == 'grid' else 'csv'}"
    if isinstance(data, xr.DataArray):
        data.assign_attrs(units=role_named(data.name).units[0].name).to_netcdf(path)
    else:
        path.write_text(data if isinstance(data, str) else data.to_csv(index=False))
    return load_files(home, source, [path])


def stored(home, source, series="samples"):
    return home.present_view(home.product("carbon")).table(source, series)

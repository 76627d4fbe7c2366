"""What the products take from ERA5: Arctic means, monthly wind and pressure, and weather."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from iceblink.errors import BadInput
from iceblink.models.box import Box
from iceblink.models.regridding import cell_areas_m2, crop
from iceblink.sources.gridded.normalise import normalise
from iceblink.sources.gridded.roles import ROLES
from iceblink.sources.weather.humidity import saturation_hpa

ARCTIC = Box(60, 90, -180, 180)
SECONDS_A_DAY = 86_400
# Ali et al.'s predictors, each with limits that no month passes but any other unit does.
PREDICTORS = {
    "wind_10m": ("m/s", 2, 15),
    "specific_humidity": ("g/kg", 0.1, 15),
    "LW_down": ("W/m2", 100, 420),
    "SW_down": ("W/m2", -1, 400),
    "rainfall": ("mm/day", -0.01, 10),
    "snowfall": ("mm/day", -0.01, 10),
    "sst": ("K", 268, 290),
    "t2m": ("K", 225, 300),
    "surface_pressure": ("hPa", 930, 1040),
}
_GRIB_UNITS = {"wind": "m s-1", "wind_squared": "m2 s-2", "pressure": "Pa"}
# Daily accumulations, and the mean rates a second that some files have in their place.
_RATES = {
    "strd": ("avg_sdlwrf", "msdwlwrf"),
    "ssrd": ("avg_sdswrf", "msdwswrf"),
    "tp": ("avg_tprate", "mtpr"),
    "sf": ("avg_tsrwe", "msr"),
}


def covers_arctic(fields: xr.Dataset) -> bool:
    inside = crop(fields, ARCTIC)
    if min(inside.sizes["lat"], inside.sizes["lon"]) < 2:
        return False
    area, whole = cell_areas_m2(inside["lat"], inside["lon"]), cell_areas_m2(*ARCTIC.centres(5))
    return bool(area.sum() > 0.95 * whole.sum() and inside["lat"].max() > 85)


def arctic_means(fields: xr.Dataset) -> pd.DataFrame:
    """Whichever predictors the monthly means allow, weighted by area north of 60N."""
    fields = crop(fields, ARCTIC)
    areas = cell_areas_m2(fields["lat"], fields["lon"])
    means = {
        name: field.weighted(areas).mean(["lat", "lon"]).to_numpy()
        for name, field in _predictors(fields)
    }
    table = pd.DataFrame(means, index=fields.indexes["time"].rename("time")).dropna(how="all")
    for name, column in table.items():
        unit, low, high = PREDICTORS[str(name)]
        if len(wrong := column[(column < low) | (column > high)]):
            month = f"{wrong.index[0]:%Y-%m}"
            raise BadInput(f"{name} comes to {wrong.iloc[0]:.4g} {unit} in {month}: check its unit")
    return table[[name for name in PREDICTORS if name in table]].reset_index()


def surface_months(fields: xr.Dataset) -> Iterator[xr.DataArray]:
    """Monthly wind, its square and pressure, as far as the fields allow.

    Speeds are formed step by step: the length of a month's mean vector is far too small.
    """
    found = {"wind": fields.get("si10"), "pressure": fields.get("msl")}
    if not fields.attrs["monthly"] and {"u10", "v10"} <= set(fields):
        squared = fields["u10"] ** 2 + fields["v10"] ** 2
        found["wind"] = (squared**0.5).assign_attrs(units="m s-1", long_name="speed")
        found["wind_squared"] = squared.assign_attrs(units="m2 s-2", long_name="squared speed")
    for role, field in found.items():
        if field is not None:
            label = {"units": field.attrs.get("units", _GRIB_UNITS[role])}
            yield normalise(field.assign_attrs(label).to_dataset(name=role), role, ROLES[role])


def _predictors(fields: xr.Dataset) -> Iterator[tuple[str, xr.DataArray]]:
    for name, own in (("wind_10m", "si10"), ("sst", "sst"), ("t2m", "t2m")):
        if own in fields:
            yield name, fields[own]
    if "sp" in fields:
        yield "surface_pressure", fields["sp"] / 100
    if "sp" in fields and "d2m" in fields:
        vapour = xr.apply_ufunc(saturation_hpa, fields["d2m"] - 273.15)
        yield "specific_humidity", 622 * vapour / (fields["sp"] / 100 - 0.378 * vapour)
    yield from _fluxes({name: rate for name in _RATES if (rate := _rate(fields, name)) is not None})


def _fluxes(rates: dict[str, xr.DataArray]) -> Iterator[tuple[str, xr.DataArray]]:
    for name, own in (("LW_down", "strd"), ("SW_down", "ssrd")):
        if own in rates:
            yield name, rates[own]
    if "sf" in rates:
        yield "snowfall", rates["sf"] * SECONDS_A_DAY
    if "sf" in rates and "tp" in rates:
        yield "rainfall", (rates["tp"] - rates["sf"]).clip(min=0) * SECONDS_A_DAY


def _rate(fields: xr.Dataset, name: str) -> xr.DataArray | None:
    """In W/m2 or mm/s. Monthly means of accumulations are in J/m2 or metres a day."""
    if name in fields:
        return fields[name] * np.float32((1000 if name in {"tp", "sf"} else 1) / SECONDS_A_DAY)
    return next((fields[rate] for rate in _RATES[name] if rate in fields), None)

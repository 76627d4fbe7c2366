"""The one Arctic grid, and the one set of variables, on which all weather is stored."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from iceblink.errors import BadInput
from iceblink.sources.weather.humidity import dew_point, relative_humidity

SOUTH = 65.0
STEP_DEG = 0.5
FREEZING_K = 273.15
THINNEST_ICE_M = 0.05
_ROUNDING_DEG = 1e-3

# A provider's field: its unit, and limits that no weather passes but any other unit does.
FIELDS = {
    "t2m": ("K", 180, 330),
    "d2m": ("K", 150, 320),
    "r2": ("%", 0, 105),
    "skt": ("K", 170, 350),
    "sst": ("K", 260, 320),
    "u10": ("m/s", -100, 100),
    "v10": ("m/s", -100, 100),
    "msl": ("Pa", 85_000, 112_000),
    "vis": ("m", -1, 500_000),
    "lsm": ("0-1", -0.01, 1.01),
    "siconc": ("0-1", -0.01, 1.01),
    "sithick": ("m", -0.01, 50),
}
# A stored variable: its unit and resolution. Powers of two leave zero bits, which compress well.
VARIABLES = {
    "air_temperature_c": ("degC", 1 / 32),
    "dew_point_c": ("degC", 1 / 32),
    "relative_humidity_pct": ("%", 1 / 8),
    "surface_temperature_c": ("degC", 1 / 32),
    "wind_speed_ms": ("m s-1", 1 / 16),
    "wind_east_ms": ("m s-1", 1 / 8),
    "wind_north_ms": ("m s-1", 1 / 8),
    "pressure_hpa": ("hPa", 1 / 8),
    "ice_fraction": ("1", 1 / 128),
    "model_visibility_km": ("km", 1 / 64),
}


def axes(step: float = STEP_DEG) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Latitudes from 65N to the pole and longitudes from 180W, both ascending."""
    return np.arange(SOUTH, 90 + step / 2, step), np.arange(-180, 180 - step / 2, step)


LAT, LON = axes()


def to_weather(fields: xr.Dataset, step: float = STEP_DEG) -> xr.Dataset:
    """A provider's `FIELDS`, on any grid of `lat` and `lon`, as `VARIABLES` and `sea` on ours.

    Cells outside the provider's grid are NaN and not sea.
    """
    _check_present(fields)
    fields = fields[[name for name in FIELDS if name in fields]]
    for name in {"siconc", "sithick"} & set(fields):
        fields[name] = fields[name].fillna(0)  # undefined over land
    fields = _interpolate(fields, *axes(step))
    for field in fields.values():
        _check_unit(field)
    weather = xr.Dataset({name: _rounded(name, data) for name, data in _derive(fields).items()})
    weather["sea"] = _sea(fields)
    weather["lat"].attrs = {"standard_name": "latitude", "units": "degrees_north"}
    weather["lon"].attrs = {"standard_name": "longitude", "units": "degrees_east"}
    return weather


def _check_present(fields: xr.Dataset) -> None:
    needs = (("t2m",), ("d2m", "r2"), ("u10",), ("v10",), ("msl",), ("lsm", "sst"))
    if lacking := [" or ".join(names) for names in needs if not set(names) & set(fields)]:
        raise BadInput(f"the weather lacks {', '.join(lacking)}")
    if min(fields.sizes["lat"], fields.sizes["lon"]) < 2 or fields["lat"].max() < SOUTH:
        raise BadInput(f"the weather holds no grid north of {SOUTH:g}N")


def _check_unit(field: xr.DataArray) -> None:
    unit, low, high = FIELDS[str(field.name)]
    least, most = np.fmin.reduce(field.values, None), np.fmax.reduce(field.values, None)
    # Visibility in km and humidity as a fraction stay inside the limits, but are tiny everywhere.
    if least < low or most > high or most < {"vis": 200, "r2": 2}.get(str(field.name), low):
        raise BadInput(f"{field.name} runs from {least:g} to {most:g}, so it is not in {unit}")


def _derive(fields: xr.Dataset) -> dict[str, xr.DataArray]:
    air = fields["t2m"] - FREEZING_K
    absent = xr.full_like(air, np.nan)
    if "d2m" in fields:
        dew = fields["d2m"] - FREEZING_K
    else:
        dew = xr.apply_ufunc(dew_point, air, fields["r2"])
    thickness = fields.get("sithick", absent)
    iced = (thickness > THINNEST_ICE_M).where(thickness.notnull())
    return {
        "air_temperature_c": air,
        "dew_point_c": dew.clip(max=air),
        "relative_humidity_pct": xr.apply_ufunc(relative_humidity, air, dew),
        "surface_temperature_c": fields.get("skt", fields.get("sst", absent)) - FREEZING_K,
        "wind_speed_ms": (fields["u10"] ** 2 + fields["v10"] ** 2) ** 0.5,
        "wind_east_ms": fields["u10"],
        "wind_north_ms": fields["v10"],
        "pressure_hpa": fields["msl"] / 100,
        "ice_fraction": fields.get("siconc", iced).clip(0, 1),
        "model_visibility_km": fields.get("vis", absent).clip(min=0) / 1000,
    }


def _sea(fields: xr.Dataset) -> xr.DataArray:
    sea = fields["lsm"] < 0.5 if "lsm" in fields else fields["sst"].notnull()
    sea = sea.any("step") if "step" in sea.dims else sea
    if "time" in fields.dims and "time" not in sea.dims:
        sea = sea.expand_dims(time=fields["time"])
    return sea.drop_attrs()


def _rounded(name: str, data: xr.DataArray) -> xr.DataArray:
    unit, resolution = VARIABLES[name]
    rounded: xr.DataArray = ((data / resolution).round() * resolution).astype(np.float32)
    return rounded.drop_attrs(deep=False).assign_attrs(units=unit)


def _interpolate(
    fields: xr.Dataset, lat: NDArray[np.float64], lon: NDArray[np.float64]
) -> xr.Dataset:
    """Bilinear, so a 0.25 degree grid is sampled: a mean would blend fog away at its edges."""
    rows = _neighbours(fields["lat"].to_numpy().astype(float), lat, turns=(0,))
    columns = _neighbours(fields["lon"].to_numpy().astype(float), lon, turns=(-360, 0, 360))
    result = fields.drop_dims(["lat", "lon"]).assign_coords(lat=lat, lon=lon)
    for name, field in fields.items():
        ordered = field.transpose(..., "lat", "lon")
        along_meridians = _blend(ordered.to_numpy().swapaxes(-1, -2), *rows).swapaxes(-1, -2)
        result[name] = (ordered.dims, _blend(along_meridians, *columns))
    return result


def _neighbours(
    source: NDArray[np.float64], target: NDArray[np.float64], turns: tuple[int, ...]
) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float32]]:
    """For each target, the source points on either side and the second's weight; NaN outside."""
    points, first = np.unique(np.add.outer(turns, source), return_index=True)
    below = np.searchsorted(points, target + _ROUNDING_DEG).clip(1) - 1
    exact = np.abs(target - points[below]) <= _ROUNDING_DEG
    above = np.where(exact, below, (below + 1).clip(max=len(points) - 1))
    gap = points[above] - points[below]
    inside = (target > points[below]) & (gap > 0) & (gap < 1.5 * np.median(np.diff(points)))
    weight = np.where(inside, (target - points[below]) / np.where(inside, gap, 1), np.nan)
    index = first % len(source)
    return index[below], index[above], np.where(exact, 0, weight).astype(np.float32)


def _blend(
    values: NDArray[Any], below: NDArray[np.intp], above: NDArray[np.intp], weight: NDArray[Any]
) -> NDArray[Any]:
    return np.asarray(values[..., below] * (1 - weight) + values[..., above] * weight)

"""Simulated ERA5, in the files that the Climate Data Store makes for a request."""

from io import BytesIO
from itertools import product
from typing import Any
from zipfile import ZipFile, ZipInfo

import numpy as np
import pandas as pd
import xarray as xr

from iceblink.models.arrays import Floats
from iceblink.simulation import atmosphere
from iceblink.simulation.gridded import MID_MONTH, as_dataset, maps, netcdf_bytes

EMBARGO = pd.Timedelta(days=5)
FINAL_AFTER = pd.DateOffset(months=3)
PRELIMINARY_ERROR_K = 0.2
KELVIN = 273.15
Fields = dict[str, tuple[Floats, str]]


def published_times(inputs: dict[str, Any], now: pd.Timestamp) -> pd.DatetimeIndex:
    """The cross product of the lists, less impossible dates and whatever is under embargo."""
    lists = (inputs["year"], inputs["month"], inputs.get("day", ["01"]), inputs["time"])
    stamps = ["{}-{}-{}T{}".format(*parts) for parts in product(*lists)]
    times = pd.to_datetime(stamps, format="%Y-%m-%dT%H:%M", errors="coerce").dropna()
    ends = times if "day" in inputs else times + pd.DateOffset(months=1)
    return times[ends <= now - EMBARGO].sort_values()


def result(inputs: dict[str, Any], now: pd.Timestamp) -> bytes:
    """NetCDF, or a ZIP where means and accumulations are mixed, whatever was asked."""
    times = published_times(inputs, now)
    preliminary = np.asarray(times + FINAL_AFTER > now)
    if "day" not in inputs:
        return _monthly_zip(times, preliminary, *_axes(inputs, 5, 15))
    is_weather = "skin_temperature" in inputs["variable"]
    lat, lon = _axes(inputs, 0.5, 2) if is_weather else _axes(inputs, 5, 10)
    fields = _weather(times, lat, lon) if is_weather else _surface(times, lat, lon)
    return _file(fields, times, lat, lon, preliminary, "instant")


def _axes(inputs: dict[str, Any], lat_step: float, lon_step: float) -> tuple[Floats, Floats]:
    north, west, south, east = inputs["area"]
    lon = np.arange(west, min(east + lon_step / 2, west + 359), lon_step, dtype=float)
    return np.arange(north, south - lat_step / 2, -lat_step, dtype=float), lon


def _file(
    fields: Fields, times: pd.DatetimeIndex, lat: Floats, lon: Floats, early: Any, step_type: str
) -> bytes:
    dataset = as_dataset(fields, {"valid_time": times, "latitude": lat, "longitude": lon})
    if "t2m" in dataset:
        dataset["t2m"] += xr.DataArray(PRELIMINARY_ERROR_K * early, dims="valid_time")
    for field in dataset.values():
        field.attrs["GRIB_stepType"] = step_type
    expver = ("valid_time", np.where(early, "0005", "0001"))
    return netcdf_bytes(dataset.assign_coords(number=0, expver=expver))


def _monthly_zip(times: pd.DatetimeIndex, early: Any, lat: Floats, lon: Floats) -> bytes:
    means, sums = _monthly(times + MID_MONTH, lat, lon)
    archive = BytesIO()
    with ZipFile(archive, "w") as files:
        for kind, fields, hours in (("avgua", means, 0), ("avgad", sums, 6)):
            content = _file(fields, times + pd.Timedelta(hours=hours), lat, lon, early, kind)
            files.writestr(ZipInfo(f"data_stream-moda_stepType-{kind}.nc"), content)
    return archive.getvalue()


def _monthly(times: pd.DatetimeIndex, lat: Floats, lon: Floats) -> tuple[Fields, Fields]:
    sst = maps("sst", times, lat, lon, sea_only=False)
    summer = -np.cos(2 * np.pi * (times.month.to_numpy() - 1) / 12)[:, None, None] + 0 * sst
    air = 262 + 13 * summer + sst
    means = {
        "t2m": (air, "K"),
        "d2m": (air - 2.5, "K"),
        "si10": (0.7 * maps("wind", times, lat, lon, sea_only=False), "m s**-1"),
        "sst": (maps("sst", times, lat, lon) + KELVIN, "K"),
        "sp": (98 * maps("pressure", times, lat, lon, sea_only=False), "Pa"),
    }
    sums = {
        "strd": (86_400 * 0.85 * 5.67e-8 * air**4, "J m**-2"),
        "ssrd": (86_400 * 55 * (1 + summer) ** 2, "J m**-2"),
        "tp": (0.0014 + 0.0004 * summer + 2e-5 * sst, "m"),
        "sf": (0.0005 - 0.0003 * summer, "m of water equivalent"),
    }
    return means, sums


def _surface(times: pd.DatetimeIndex, lat: Floats, lon: Floats) -> Fields:
    """Gusts make the mean square 1.25 times the squared mean."""
    days = ((times - pd.Timestamp("2000")) / pd.Timedelta(days=1)).to_numpy()[:, None, None]
    speed = maps("wind", times, lat, lon, sea_only=False) * (1 + np.sin(2.1 * days) / np.sqrt(2))
    pressure = 100 * maps("pressure", times, lat, lon, sea_only=False)
    return _components(speed, heading=days) | {"msl": (pressure, "Pa")}


def _weather(times: pd.DatetimeIndex, lat: Floats, lon: Floats) -> Fields:
    weather = atmosphere.conditions(times.to_numpy()[:, None, None], lat[:, None], lon)
    land = atmosphere.is_land(lat[:, None], lon) + 0.0 * weather["pressure_hpa"]
    return _components(weather["wind_speed_ms"].astype(float), heading=np.ones(())) | {
        "t2m": (weather["air_temperature_c"] + KELVIN, "K"),
        "d2m": (weather["dew_point_c"] + KELVIN, "K"),
        "skt": (weather["surface_temperature_c"] + KELVIN, "K"),
        "msl": (100 * weather["pressure_hpa"], "Pa"),
        "siconc": (np.where(land, np.nan, weather["ice_fraction"]), "(0 - 1)"),
        "lsm": (land, "(0 - 1)"),
    }


def _components(speed: Floats, heading: Floats) -> Fields:
    return {
        "u10": (speed * np.sin(heading), "m s**-1"),
        "v10": (speed * np.cos(heading), "m s**-1"),
    }

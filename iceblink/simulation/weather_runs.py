"""Simulated weather runs as real GRIB 2, served with an index as a centre serves them."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import eccodes
import numpy as np
import pandas as pd

from iceblink.models.arrays import Floats
from iceblink.simulation.atmosphere import conditions, is_land
from iceblink.simulation.server import Call, Server
from iceblink.sources.weather.fetch import Centre
from iceblink.sources.weather.grid import FREEZING_K

COARSE_DEG, FULL_DEG = 2.5, 0.25
_SOUTHERN_EDGE = 60  # further south, each column repeats its last value
_SURFACE, _SEA_LEVEL, _PRESSURE, _HEIGHT = 1, 101, 100, 103
_KEYS = (
    "discipline",
    "parameterCategory",
    "parameterNumber",
    "typeOfFirstFixedSurface",
    "scaledValueOfFirstFixedSurface",
)
_CODES = {
    "t2m": (0, 0, 0, _HEIGHT, 2),
    "d2m": (0, 0, 6, _HEIGHT, 2),
    "u10": (0, 2, 2, _HEIGHT, 10),
    "v10": (0, 2, 3, _HEIGHT, 10),
    "msl": (0, 3, 1, _SEA_LEVEL, 0),
    "skt": (0, 0, 0, _SURFACE, 0),
    "vis": (0, 19, 0, _SURFACE, 0),
    "lsm": (2, 0, 0, _SURFACE, 0),
    "siconc": (10, 2, 0, _SURFACE, 0),
    "sithick": (10, 2, 1, _SURFACE, 0),
    "stratosphere": (0, 0, 0, _PRESSURE, 200),
}
_ECMWF_PARAMETERS = {"msl": 151, "skt": 235}

Change = Callable[[int, dict[str, Floats]], dict[str, Floats]]
"""Alters the fields of a step, given in hours, to stage a fault."""


@dataclass(frozen=True)
class Layout:
    """How a centre lays out its files."""

    centre: Centre
    first_lon: float
    packing: str
    fields: tuple[str, ...]
    address: str
    """A pattern for its paths, with the groups `day`, `cycle` and `hour`."""
    write_index: Callable[[pd.Timestamp, int, Mapping[str, bytes]], str]


def publish(
    layout: Layout, server: Server, now: pd.Timestamp, resolution: float, change: Change | None
) -> dict[str, Any]:
    """Serve every run that is out by `now`, making each step when it is first asked for."""
    prefix = f"/{layout.centre.name}/"

    @lru_cache(maxsize=16)
    def files(run: pd.Timestamp, hour: int) -> dict[str, bytes]:
        step = messages(layout, run, hour, resolution, change)
        grib, index = (prefix + path for path in layout.centre.paths(run, hour))
        return {grib: b"".join(step.values()), index: layout.write_index(run, hour, step).encode()}

    def answer(call: Call) -> bytes | None:
        if not (address := re.search(layout.address, call.path)):
            return None
        run = pd.Timestamp(f"{address['day']}T{address['cycle']}")
        published = run + layout.centre.delay <= now
        return files(run, int(address["hour"])).get(call.path) if published else None

    server.route(prefix, answer)
    small = {"grid_step": 1, "analysis_days": 4} if resolution > FULL_DEG else {}
    return {"urls": [server.url + prefix], **small}


def messages(
    layout: Layout,
    run: pd.Timestamp,
    hour: int,
    resolution: float = COARSE_DEG,
    change: Change | None = None,
) -> dict[str, bytes]:
    """The global GRIB messages of one step, by field."""
    lat = np.arange(90, _SOUTHERN_EDGE - resolution / 2, -resolution)[:, None]
    fields = _fields(run, hour, lat, layout.first_lon + np.arange(0, 360, resolution))
    fields = change(hour, fields) if change else fields
    timing = {"dataDate": int(f"{run:%Y%m%d}"), "dataTime": run.hour * 100, "forecastTime": hour}
    return {
        name: _encode(_template(layout, name, resolution), timing, fields[name])
        for name in layout.fields
        if name in fields
    }


def _fields(run: pd.Timestamp, hour: int, lat: Floats, lon: Floats) -> dict[str, Floats]:
    weather = conditions((run + pd.Timedelta(hours=hour)).to_datetime64(), lat, lon, hour)
    return {
        "t2m": weather["air_temperature_c"] + FREEZING_K,
        "d2m": weather["dew_point_c"] + FREEZING_K,
        "u10": weather["wind_speed_ms"] * 0.8,
        "v10": weather["wind_speed_ms"] * -0.6,
        "msl": weather["pressure_hpa"] * 100,
        "skt": weather["surface_temperature_c"] + FREEZING_K,
        # As in the real model, fog is overdone and the scale stops at 24 km.
        "vis": np.minimum(weather["visibility_km"] * 600, 24_135),
        "lsm": is_land(lat, lon).astype(float),
        "siconc": weather["ice_fraction"],
        "sithick": weather["ice_fraction"] * 2,
        "stratosphere": weather["air_temperature_c"] + 235,
    }


@lru_cache
def _template(layout: Layout, name: str, resolution: float) -> bytes:
    columns, rows = round(360 / resolution), round(180 / resolution) + 1
    keys: dict[str, Any] = {
        "centre": layout.centre.code,
        "tablesVersion": 30,
        "Ni": columns,
        "Nj": rows,
        "latitudeOfFirstGridPointInDegrees": 90.0,
        "latitudeOfLastGridPointInDegrees": -90.0,
        "longitudeOfFirstGridPointInDegrees": float(layout.first_lon),
        "longitudeOfLastGridPointInDegrees": (layout.first_lon - resolution) % 360.0,
        "iDirectionIncrementInDegrees": float(resolution),
        "jDirectionIncrementInDegrees": float(resolution),
    }
    if layout.centre.name == "ecmwf" and name in _ECMWF_PARAMETERS:
        keys["paramId"] = _ECMWF_PARAMETERS[name]
    else:
        keys |= dict(zip(_KEYS, _CODES[name], strict=True)) | {"scaleFactorOfFirstFixedSurface": 0}
    handle = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
    _set(handle, keys)
    eccodes.codes_set_values(handle, np.arange(columns * rows, dtype=float) % 2)
    _set(handle, {"packingType": layout.packing})
    return _finish(handle)


def _encode(template: bytes, timing: Mapping[str, int], north: Floats) -> bytes:
    handle = eccodes.codes_new_from_message(template)
    _set(handle, {**timing, "bitsPerValue": 14})
    southern_rows = eccodes.codes_get(handle, "Nj") - len(north)
    eccodes.codes_set_values(handle, np.pad(north, ((0, southern_rows), (0, 0)), "edge").ravel())
    return _finish(handle)


def _set(handle: int, keys: Mapping[str, Any]) -> None:
    for key, value in keys.items():
        eccodes.codes_set(handle, key, value)


def _finish(handle: int) -> bytes:
    message: bytes = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return message

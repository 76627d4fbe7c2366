"""GRIB 1 and 2, through ecCodes, which is imported only when a message is decoded."""

from collections.abc import Collection, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from iceblink.errors import BadInput
from iceblink.models.box import wrap_longitude
from iceblink.sources.weather.grid import FIELDS

MOST_POINTS = 30_000_000
# ecCodes' short names, where they differ from those in ECMWF's NetCDF files.
_NAMES = {
    "2t": "t2m",
    "2d": "d2m",
    "2r": "r2",
    "10u": "u10",
    "10v": "v10",
    "10si": "si10",
    "prmsl": "msl",
    "ci": "siconc",
}
_AT_SURFACE_ONLY = {"t": "skt", "vis": "vis"}


@dataclass(frozen=True)
class Label:
    """What a message says it is. The name stands for a parameter on a level."""

    name: str
    run: pd.Timestamp
    step: pd.Timedelta

    def __str__(self) -> str:
        return f"{self.name} of {self.run:%Y-%m-%d %H}Z +{self.step / pd.Timedelta(hours=1):g} h"


def label_of(message: bytes) -> Label:
    """The label of exactly one whole GRIB 2 message."""
    import eccodes

    framed = message.startswith(b"GRIB") and message.endswith(b"7777")
    if not framed or int.from_bytes(message[8:16]) != len(message):
        raise BadInput("the bytes are not one whole GRIB message")
    with _explained():
        handle = eccodes.codes_new_from_message(message)
        try:
            return _label(handle)
        finally:
            eccodes.codes_release(handle)


def read_grib(path: Path, names: Collection[str] = FIELDS, south: float = -90) -> xr.Dataset:
    """The named fields north of `south`, by `time` (the run), `step`, `lat` and `lon`.

    A field that the file lacks at some run or step is NaN there. `attrs` name the `centre`.
    """
    import eccodes

    layers: dict[Label, NDArray[np.float32]] = {}
    grids: dict[tuple[str, str], tuple[NDArray[np.float64], NDArray[np.float64]]] = {}
    with _explained(), closing(_messages(path)) as messages:
        for handle in messages:
            if (label := _label(handle)).name in names:
                key = (eccodes.codes_get(handle, "centre"), _grid_key(handle))
                lat, lon = grids[key] = grids.get(key) or _axes(handle)
                layers[label] = _values(handle, len(lat))[lat >= south]
    if not layers:
        raise BadInput(f"{path.name} holds no GRIB message of {', '.join(names)}")
    if len(grids) > 1:
        raise BadInput(f"{path.name} mixes grids or centres; give one file for each")
    return _stack(layers).assign_coords(lat=lat[lat >= south], lon=lon).assign_attrs(centre=key[0])


@contextmanager
def _explained() -> Iterator[None]:
    import eccodes

    try:
        yield
    except (eccodes.GribInternalError, ValueError) as error:
        raise BadInput(f"the GRIB data are damaged or cut short ({error})") from error


def _messages(path: Path) -> Generator[int, None, None]:
    import eccodes

    eccodes.codes_grib_multi_support_on()  # NCEP may put both wind components in one message
    with path.open("rb") as file:
        try:
            while (handle := eccodes.codes_grib_new_from_file(file)) is not None:
                try:
                    yield handle
                finally:
                    eccodes.codes_release(handle)
        finally:
            eccodes.codes_grib_multi_support_reset_file(file)


def _label(handle: int) -> Label:
    import eccodes

    name = eccodes.codes_get(handle, "shortName")
    if name in _AT_SURFACE_ONLY:
        level = eccodes.codes_get(handle, "typeOfLevel")
        name = _AT_SURFACE_ONLY[name] if level == "surface" else f"{name} on {level}"
    run, valid = (
        pd.Timestamp(f"{eccodes.codes_get(handle, day)}T{eccodes.codes_get(handle, clock):04d}")
        for day, clock in (("dataDate", "dataTime"), ("validityDate", "validityTime"))
    )
    return Label(_NAMES.get(name, name), run, valid - run)


def _grid_key(handle: int) -> str:
    import eccodes

    kind = eccodes.codes_get(handle, "gridType")
    if kind not in {"regular_ll", "regular_gg"}:
        raise BadInput(f"the GRIB grid is {kind}; convert it to regular latitudes and longitudes")
    if eccodes.codes_get(handle, "numberOfPoints") > MOST_POINTS:
        raise BadInput(f"a GRIB message has more than {MOST_POINTS} points")
    if eccodes.codes_get(handle, "scanningMode") & 0b110000:
        raise BadInput("the GRIB grid is not stored row by row")
    corners = (
        f"{axis}Of{end}GridPoint" for axis in ("latitude", "longitude") for end in ("First", "Last")
    )
    return " ".join(str(eccodes.codes_get(handle, key)) for key in ("Ni", "Nj", *corners))


def _axes(handle: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    import eccodes

    columns = eccodes.codes_get(handle, "Ni")
    lat = eccodes.codes_get_array(handle, "latitudes")[::columns].copy()
    lon = eccodes.codes_get_array(handle, "longitudes")[:columns]
    return lat, wrap_longitude(lon)


def _values(handle: int, rows: int) -> NDArray[np.float32]:
    import eccodes

    missing = 1e30  # the default, 9999, is a visibility in metres
    eccodes.codes_set(handle, "missingValue", missing)
    values = eccodes.codes_get_values(handle).reshape(rows, -1)
    return np.where(values == missing, np.nan, values).astype(np.float32)


def _stack(layers: dict[Label, NDArray[np.float32]]) -> xr.Dataset:
    runs = pd.DatetimeIndex(sorted({label.run for label in layers})).as_unit("ns")
    steps = pd.TimedeltaIndex(sorted({label.step for label in layers})).as_unit("ns")
    shape = (len(runs), len(steps), *next(iter(layers.values())).shape)
    names = sorted({label.name for label in layers})
    cubes = {name: np.full(shape, np.nan, np.float32) for name in names}
    for label, layer in layers.items():
        cubes[label.name][runs.get_loc(label.run), steps.get_loc(label.step)] = layer
    dims = ("time", "step", "lat", "lon")
    return xr.Dataset({name: (dims, cubes[name]) for name in names}, {"time": runs, "step": steps})

"""What the simulated gridded providers share: coarse maps, NetCDF bytes and an ERDDAP."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from iceblink.models.arrays import Floats
from iceblink.models.box import wrap_longitude
from iceblink.simulation import ocean
from iceblink.simulation.server import Call, Reply

Maps = Callable[[pd.DatetimeIndex, Floats, Floats], Floats]
MID_MONTH = pd.Timedelta(days=15)


def maps(role: str, times: ArrayLike, lat: Floats, lon: Floats, sea_only: bool = True) -> Floats:
    """The simulated ocean by `(time, lat, lon)`."""
    east = wrap_longitude(lon)
    values = ocean.field(role, np.asarray(times)[:, None, None], lat[:, None], east)
    return np.where(ocean.is_land(lat[:, None], east) & sea_only, np.nan, values)


def months_until(first: str, now: pd.Timestamp, days_late: int) -> pd.DatetimeIndex:
    """The starts of the months that had ended `days_late` before now."""
    return pd.date_range(first, now - pd.Timedelta(days=days_late), freq="MS")[:-1]


def as_dataset(
    fields: Mapping[str, tuple[Floats, str]], axes: Mapping[str, ArrayLike]
) -> xr.Dataset:
    """From each variable's values and unit."""
    variables = {
        name: (tuple(axes), values.astype(np.float32), {"units": unit})
        for name, (values, unit) in fields.items()
    }
    return xr.Dataset(variables, axes)


def netcdf_bytes(dataset: xr.Dataset) -> bytes:
    """Through SciPy, since the C library is not safe in a server's threads."""
    seconds = {"units": "seconds since 1970-01-01T00:00:00Z", "dtype": "float64"}
    encoding: dict[Any, Any] = {n: seconds for n in dataset.coords if dataset[n].dtype.kind == "M"}
    return bytes(dataset.to_netcdf(engine="scipy", encoding=encoding))


@dataclass(frozen=True)
class Erddap:
    """One griddap dataset, as a route: its axes as `csv0`, and subsets by index as NetCDF."""

    times: pd.DatetimeIndex
    lat: Floats
    lon: Floats
    variables: Mapping[str, tuple[Maps, str]]
    level: float | None = None

    def __call__(self, call: Call) -> Reply | bytes:
        query = unquote(call.query)
        if call.path.endswith(".csv0"):
            stamps = self.times.strftime("%Y-%m-%dT%H:%M:%SZ")
            axes: dict[str, Any] = {"time": stamps, "latitude": self.lat, "longitude": self.lon}
            return "".join(f"{value}\n" for value in axes[query]).encode()
        try:
            return netcdf_bytes(self._subset(query))
        except (KeyError, IndexError, ValueError):
            return Reply(
                b'Error {code=404; message="Your query produced no matching results."}', 404
            )

    def _subset(self, query: str) -> xr.Dataset:
        constraints = [part.partition("[") for part in query.split(",")]
        spans = [_indices(span) for span in re.findall(r"([\d:]+)]", constraints[0][2])]
        if self.level is not None and spans.pop(1).tolist() != [0]:
            raise IndexError("there is one level")
        steps, rows, columns = spans
        where = self.times[steps], self.lat[rows], self.lon[columns]
        asked = {name: self.variables[name] for name, _, _ in constraints}
        fields = {name: (draw(*where), unit) for name, (draw, unit) in asked.items()}
        dataset = as_dataset(
            fields, dict(zip(("time", "latitude", "longitude"), where, strict=True))
        )
        return dataset if self.level is None else dataset.expand_dims(zlev=[self.level], axis=1)


def _indices(span: str) -> np.ndarray:
    start, stride, stop = map(int, span.split(":") if ":" in span else (span, "1", span))
    return np.arange(start, stop + 1, stride)

"""Reading a forecast grid at points, without loading the rest of it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from iceblink.models.box import wrap_longitude
from iceblink.models.contract import DISTRIBUTION
from iceblink.storage.content import open_grid
from iceblink.storage.store import Store

if TYPE_CHECKING:
    import xarray as xr

LARGEST_CELL_DEGREES = 30
NETCDF = RLock()
"""The NetCDF library is not safe for threads, and the web app has many."""


@contextmanager
def opened(store: Store, file: str) -> Iterator[xr.Dataset]:
    path = store.files.path(file)
    with NETCDF, open_grid(path) as grid:
        yield grid


def fields_of(grid: xr.Dataset) -> list[str]:
    names = map(str, grid.data_vars)
    return [name.removesuffix("_q50") for name in names if name.endswith("_q50")]


def sample(grid: xr.Dataset, points: pd.DataFrame) -> pd.DataFrame:
    """Forecast rows for `field, valid, lat, lon`, under the same index.

    A point outside the grid, or whose cell has no forecast, has no row.
    """
    step = grid.indexes["valid"].get_indexer(pd.DatetimeIndex(points["valid"]))
    row, column = cells_of(grid, points["lat"].to_numpy(float), points["lon"].to_numpy(float))
    at = {"valid": step, "lat": row, "lon": column}
    inside = np.all([index >= 0 for index in at.values()], axis=0)
    pieces = []
    for field in fields_of(grid):
        chosen = inside & (points["field"] == field).to_numpy()
        if chosen.any():
            cells = {axis: index[chosen] for axis, index in at.items()}
            pieces.append(_rows(grid, field, cells).set_index(points.index[chosen]))
    return pd.concat(pieces).dropna(subset=list(DISTRIBUTION)) if pieces else pd.DataFrame()


def cells_of(grid: xr.Dataset, lat: npt.NDArray[Any], lon: npt.NDArray[Any]) -> npt.NDArray[Any]:
    """The rows and the columns that hold these positions; -1 outside."""
    return np.array([_nearest(grid["lat"].to_numpy(), lat), _nearest(grid["lon"].to_numpy(), lon)])


def why_nothing_at(grid: xr.Dataset, lat: float, lon: float) -> str:
    lats, lons = grid["lat"].to_numpy(), grid["lon"].to_numpy()
    if cells_of(grid, np.array([lat]), np.array([lon])).min() >= 0:
        return "the point is on land, or its cell has no forecast; try one further out"
    return (
        f"the point is outside the grid, whose cells lie at latitudes {lats.min():g} to "
        f"{lats.max():g} and longitudes {lons.min():g} to {lons.max():g}"
    )


def _nearest(centres: npt.NDArray[Any], degrees: npt.NDArray[Any]) -> npt.NDArray[Any]:
    """The index of the cell that holds each value, or -1. Longitudes wrap around."""
    apart = np.abs(wrap_longitude(degrees[:, None] - centres))
    # The smallest step, as a grid across the date line has one great gap.
    half_a_cell = np.abs(np.diff(centres)).min(initial=LARGEST_CELL_DEGREES) / 2 + 1e-4
    return np.where(apart.min(axis=1) <= half_a_cell, apart.argmin(axis=1), -1)


def _rows(grid: xr.Dataset, field: str, cells: dict[str, npt.NDArray[Any]]) -> pd.DataFrame:
    distributions = {f"{each}_{name}" for each in fields_of(grid) for name in DISTRIBUTION}
    names = {name: name for name in ("valid", "lead", "lat", "lon")}
    names |= {name: f"{field}_{name}" for name in DISTRIBUTION}
    names |= {
        str(name): str(name)
        for name, data in grid.data_vars.items()
        if name not in distributions and set(data.dims) <= cells.keys()
    }
    columns = {column: _pick(grid.variables[name], cells) for column, name in names.items()}
    unit = grid[f"{field}_q50"].attrs.get("units", "")
    return pd.DataFrame(columns).assign(target=field, unit=unit)


def _pick(variable: xr.Variable, cells: dict[str, npt.NDArray[Any]]) -> Any:
    indexes = [cells[str(axis)] for axis in variable.dims]
    window = variable[tuple(slice(index.min(), index.max() + 1) for index in indexes)].to_numpy()
    values = window[tuple(index - index.min() for index in indexes)]
    # Through text, so that 0.1 in single precision does not become 0.10000000149.
    return values.astype(str).astype(float) if values.dtype == "float32" else values

"""Conservative regridding between rectilinear latitude-longitude grids.

On such grids the area shared by two cells is a latitude overlap times a longitude
overlap, so regridding is two small matrix products.
"""

from typing import TypeVar

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from iceblink.models.arrays import Floats
from iceblink.models.box import Box
from iceblink.models.earth import EARTH_RADIUS_KM

Data = TypeVar("Data", xr.DataArray, xr.Dataset)

EARTH_RADIUS_M = 1000 * EARTH_RADIUS_KM


def crop(data: Data, box: Box) -> Data:
    """The cells whose centres lie in the box."""
    return data.isel(lat=box.holds_lat(data["lat"]), lon=box.holds_lon(data["lon"]))


def cell_areas_m2(lat: ArrayLike, lon: ArrayLike) -> xr.DataArray:
    """The area of each cell of a grid, on a sphere."""
    south, north = _latitude_edges(lat)
    west, east = _edges(lon)
    areas = EARTH_RADIUS_M**2 * np.outer(north - south, np.radians(east - west))
    return xr.DataArray(areas, coords={"lat": np.asarray(lat), "lon": np.asarray(lon)})


def regrid(
    field: xr.DataArray,
    lat: ArrayLike,
    lon: ArrayLike,
    *,
    land: xr.DataArray | None = None,
    min_cover: float = 0.1,
) -> xr.DataArray:
    """The area-weighted mean of `field` over the sea in each cell of another grid.

    Missing cells carry no weight, so a coast does not drag its neighbours towards
    zero. For fields that have values over land, such as wind, `land` (a fraction, on
    any grid) weights each cell by its share of sea. A cell is NaN if less than
    `min_cover` of its area has a value.
    """
    field = field.transpose(..., "lat", "lon")
    rows, columns = _row_shares(field["lat"], lat), _column_shares(field["lon"], lon).T
    sea = np.ones(field.shape[-2:]) if land is None else _sea_share(land, field)
    layers = field.to_numpy().reshape(-1, *field.shape[-2:])
    result = np.full((len(layers), len(rows), columns.shape[1]), np.nan, dtype=np.float32)
    for layer, mean in zip(layers, result, strict=True):
        known = np.isfinite(layer)
        cover = rows @ (known * sea) @ columns
        total = rows @ (np.where(known, layer, 0) * sea) @ columns
        np.divide(total, cover, out=mean, where=cover > max(min_cover - 1e-9, 1e-9))
    return _on_grid(field, result, lat, lon)


def _on_grid(
    field: xr.DataArray, layers: NDArray[np.float32], lat: ArrayLike, lon: ArrayLike
) -> xr.DataArray:
    kept = {k: c for k, c in field.coords.items() if not {"lat", "lon"} & set(c.dims)}
    return xr.DataArray(
        layers.reshape(*field.shape[:-2], *layers.shape[-2:]),
        coords={**kept, "lat": np.asarray(lat), "lon": np.asarray(lon)},
        dims=field.dims,
        name=field.name,
        attrs=field.attrs,
    )


def _sea_share(land: xr.DataArray, field: xr.DataArray) -> Floats:
    """Beyond the land field's own extent, everything counts as sea."""
    on_field = regrid(land, field["lat"], field["lon"], min_cover=0)
    return np.asarray(1 - on_field.fillna(0), dtype=float)


def _edges(centres: ArrayLike) -> tuple[Floats, Floats]:
    """Lower and upper edges, halfway to each neighbour but never across a hole.

    A box over the date line has such a hole once its longitudes are sorted.
    """
    values = np.asarray(centres, dtype=float)
    if len(values) == 1:
        return values - 0.5, values + 0.5
    order = np.argsort(values)
    gaps = np.diff(values[order])
    beside = np.minimum(np.append(gaps[1:], np.inf), np.append(np.inf, gaps[:-1]))
    gaps = np.where(gaps > 2.5 * beside, beside, gaps)
    rank = np.argsort(order)
    below, above = np.append(gaps[0], gaps)[rank], np.append(gaps, gaps[-1])[rank]
    return values - below / 2, values + above / 2


def _latitude_edges(lat: ArrayLike) -> tuple[Floats, Floats]:
    """Edges as sines, in which equal steps enclose equal areas."""
    south, north = np.sin(np.radians(np.clip(_edges(lat), -90, 90)))
    return south, north


def _shares(source: tuple[Floats, Floats], target: tuple[Floats, Floats]) -> Floats:
    """The part of each target interval (rows) that each source interval covers."""
    low, high = target[0][:, None], target[1][:, None]
    overlap = np.minimum(high, source[1]) - np.maximum(low, source[0])
    shares: Floats = np.maximum(overlap, 0) / (high - low)
    return shares


def _row_shares(source: ArrayLike, target: ArrayLike) -> Floats:
    return _shares(_latitude_edges(source), _latitude_edges(target))


def _column_shares(source: ArrayLike, target: ArrayLike) -> Floats:
    (west, east), cells = _edges(source), _edges(target)
    turns = [_shares((west + turn, east + turn), cells) for turn in (-360, 0, 360)]
    shares: Floats = np.sum(turns, axis=0)
    return shares

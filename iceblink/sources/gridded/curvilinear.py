"""Polar-stereographic, rotated and ocean-model grids, sampled onto latitudes and longitudes."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from iceblink.models.arrays import Floats
from iceblink.models.box import Box

STEPS_DEG = np.array([0.25, 0.5, 1.0])


def rectilinear(field: xr.DataArray) -> xr.DataArray:
    """Each cell of a regular grid takes the nearest value, if that is within a cell's width."""
    field = field.transpose(..., "row", "column")
    points = _on_sphere(field["lat"], field["lon"])
    spacing = max(
        float(np.median(np.linalg.norm(np.diff(points, axis=a), axis=-1))) for a in (0, 1)
    )
    step = float(STEPS_DEG[np.abs(STEPS_DEG - np.degrees(spacing)).argmin()])
    lat, lon = Box(-90, 90, -180, 180).centres(step)
    lat = lat[(lat > float(field["lat"].min()) - step) & (lat < float(field["lat"].max()) + step)]
    distance, nearest = KDTree(points.reshape(-1, 3)).query(
        _on_sphere(lat[:, None], lon), distance_upper_bound=spacing
    )
    near = np.isfinite(distance)
    flat = field.to_numpy().reshape(*field.shape[:-2], -1)
    values = np.where(near, flat[..., np.where(near, nearest, 0)], np.nan)
    coords = {dim: field[dim] for dim in field.dims[:-2]} | {"lat": lat, "lon": lon}
    sampled = xr.DataArray(values, coords, tuple(coords), name=field.name, attrs=field.attrs)
    return sampled.isel(lat=near.any(axis=1), lon=near.any(axis=0))


def _on_sphere(lat: ArrayLike, lon: ArrayLike) -> Floats:
    north, east = np.broadcast_arrays(np.radians(np.asarray(lat)), np.radians(np.asarray(lon)))
    parts = [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    return np.stack(parts, axis=-1).astype(float)

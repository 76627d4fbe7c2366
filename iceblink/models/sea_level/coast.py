"""Where a coast is, and how far apart things on it are."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt
import shapely

from iceblink.models.arrays import Floats
from iceblink.models.box import Box, wrap_longitude
from iceblink.models.earth import positions_of, unit_vectors

if TYPE_CHECKING:
    import xarray as xr

Coast = Any  # a shapely polygon, or several, within 180W-180E
KM_PER_DEGREE = 111.2

# Drawn over land, so that the Atlantic, the Sea of Marmara, the Black Sea and Suez stay out.
MEDITERRANEAN = shapely.Polygon(
    [
        *[(-5.65, 35.0), (-5.65, 37.0), (-1.0, 41.5), (3.0, 44.5), (10.0, 46.0), (15.0, 46.0)],
        *[(22.0, 42.0), (26.6, 41.3), (26.6, 39.9), (30.0, 38.5), (37.0, 37.5), (37.0, 30.5)],
        *[(31.0, 30.5), (28.0, 30.0), (10.0, 30.0)],
    ]
)
# The mainland coast and its shelf seas, without the Baltic or the far side of the Skagerrak.
NORWAY = shapely.Polygon(
    [
        *[(0.0, 57.75), (9.0, 57.75), (11.1, 58.9), (12.5, 61.0), (15.0, 65.5), (21.0, 68.5)],
        *[(31.5, 69.3), (34.0, 73.0), (14.0, 73.0), (0.0, 65.0)],
    ]
)
NAMED = {"mediterranean": MEDITERRANEAN, "norway": NORWAY}


def from_box(box: Box) -> Coast:
    west = float(wrap_longitude(box.west))
    turns = [shapely.box(west + t, box.south, west + t + box.width, box.north) for t in (0, -360)]
    return shapely.union_all(turns).intersection(shapely.box(-180, -90, 180, 90)).buffer(0)


def bounds(coast: Coast) -> Box:
    """In whole degrees, and the short way round if the coast crosses the date line."""
    west, south, east, north = coast.bounds
    parts = shapely.bounds(shapely.get_parts(coast))
    if (west, east) == (-180, 180) and not ((parts[:, 0] < 0) & (parts[:, 2] > 0)).any():
        west, east = parts[parts[:, 0] >= 0, 0].min(), parts[parts[:, 0] < 0, 2].max()
    return Box(*map(float, (np.floor(south), np.ceil(north), np.floor(west), np.ceil(east))))


def holds(coast: Coast, lat: npt.ArrayLike, lon: npt.ArrayLike) -> npt.NDArray[np.bool_]:
    return np.asarray(shapely.intersects_xy(coast, lon, lat))


def distances_km(places: Floats, others: Floats) -> Floats:
    """Great-circle distances between two lists of (lat, lon)."""
    cosines = unit_vectors(places) @ unit_vectors(others).T
    return np.asarray(KM_PER_DEGREE * np.degrees(np.arccos(cosines.clip(-1, 1))))


def centre(places: Floats) -> Floats:
    """The mean of some (lat, lon), right across the date line too."""
    return positions_of(unit_vectors(places).mean(axis=0))


def cells_within(field: xr.DataArray, coast: Coast, most: int) -> tuple[Floats, Floats]:
    """The field as [month, cell] and the cells' (lat, lon), thinned to about `most` cells."""
    values = field.transpose("time", "lat", "lon").to_numpy()
    lat, lon = np.meshgrid(field["lat"], field["lon"], indexing="ij")
    sea = np.isfinite(values).any(axis=0) & holds(coast, lat, lon)
    stride = max(1, int(np.ceil(np.sqrt(sea.sum() / most))))
    sea &= (np.indices(sea.shape) % stride == 0).all(axis=0)
    return values[:, sea].astype(float), np.column_stack([lat[sea], lon[sea]]).astype(float)

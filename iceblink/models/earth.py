"""Positions, as rows of latitude and longitude in degrees, and the vectors that point at them."""

import numpy as np

from iceblink.models.arrays import Array

EARTH_RADIUS_KM = 6371.0


def unit_vectors(positions: Array) -> Array:
    lat, lon = np.radians(np.asarray(positions, float)).T
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def positions_of(vectors: Array) -> Array:
    """The vectors may have any length."""
    x, y, z = vectors.T
    return np.asarray(np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]).T)

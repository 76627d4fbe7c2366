"""Great circles. Positions are rows of latitude and longitude, in degrees."""

import numpy as np

from iceblink.models.arrays import Array
from iceblink.models.earth import EARTH_RADIUS_KM, positions_of, unit_vectors

KM_PER_DEGREE = EARTH_RADIUS_KM * np.pi / 180
KM_PER_NAUTICAL_MILE = 1.852


def arc_km(chord: Array) -> Array:
    """The distance over the surface between two unit vectors that are `chord` apart."""
    return np.asarray(2 * EARTH_RADIUS_KM * np.arcsin((chord / 2).clip(max=1)))


def distances_km(waypoints: Array) -> Array:
    """How far along the track each waypoint lies."""
    chords = np.linalg.norm(np.diff(unit_vectors(waypoints), axis=0), axis=1)
    return np.concatenate([[0], arc_km(chords).cumsum()])


def along(waypoints: Array, km: Array) -> Array:
    """The positions at these distances along a track of great circles."""
    reached, vectors = distances_km(waypoints), unit_vectors(waypoints)
    leg = (np.searchsorted(reached, km, side="right") - 1).clip(0, len(waypoints) - 2)
    gone, left = (km - reached[leg]) / EARTH_RADIUS_KM, (reached[leg + 1] - km) / EARTH_RADIUS_KM
    # The small term keeps a leg of no length at its waypoint.
    start, end = np.sin(left)[:, None] + 1e-15, np.sin(gone)[:, None]
    return positions_of(start * vectors[leg] + end * vectors[leg + 1])


def sampled(waypoints: Array, every_km: float, most: int = 20_000) -> Array:
    """Evenly spaced positions from the first waypoint to the last."""
    length = distances_km(waypoints)[-1]
    return along(waypoints, np.linspace(0, length, min(most, int(length / every_km) + 2)))

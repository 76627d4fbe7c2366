"""A rectangle on the globe."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from iceblink.models.arrays import Floats

# Coordinates stored in single precision miss their nominal values by this much.
ROUNDING_DEG = 1e-4


@dataclass(frozen=True)
class Box:
    """A rectangle in degrees. It crosses the date line if `west` exceeds `east`."""

    south: float
    north: float
    west: float
    east: float

    def __post_init__(self) -> None:
        if not -90 <= self.south < self.north <= 90:
            raise ValueError(f"a box needs -90 <= south < north <= 90, not {self}")
        if self.west == self.east or not all(-180 <= x <= 360 for x in (self.west, self.east)):
            raise ValueError(f"a box needs two different longitudes from -180 to 360, not {self}")

    @property
    def width(self) -> float:
        """Degrees of longitude from the western edge to the eastern."""
        return (self.east - self.west) % 360 or 360.0

    @property
    def label(self) -> str:
        """Such as `30N-46N-6W-37E`."""
        return edges_label(self.south, self.north, self.west, self.east)

    def centres(self, step: float) -> tuple[Floats, Floats]:
        """Latitudes and longitudes, both ascending, of the cells that tile the box."""
        lat = self.south + step * (np.arange(round((self.north - self.south) / step)) + 0.5)
        lon = self.west + step * (np.arange(round(self.width / step)) + 0.5)
        return lat, np.sort(wrap_longitude(lon))

    def widened(self, margin: float) -> "Box":
        """The box with `margin` degrees added on every side."""
        south, north = max(self.south - margin, -90), min(self.north + margin, 90)
        if self.width + 2 * margin >= 360:
            return Box(south, north, -180, 180)
        west, east = wrap_longitude([self.west - margin, self.east + margin]).tolist()
        return Box(south, north, west, east)

    def holds_lat(self, lat: ArrayLike) -> NDArray[np.bool_]:
        """Which latitudes lie in the box, edges included."""
        values = np.asarray(lat, dtype=float)
        return (values >= self.south - ROUNDING_DEG) & (values <= self.north + ROUNDING_DEG)

    def holds_lon(self, lon: ArrayLike) -> NDArray[np.bool_]:
        """Which longitudes, in either convention, lie in the box, edges included."""
        east_of_edge = (np.asarray(lon, dtype=float) - self.west + ROUNDING_DEG) % 360
        return np.asarray(east_of_edge <= self.width + 2 * ROUNDING_DEG)


def wrap_longitude(lon: ArrayLike) -> Floats:
    """Longitudes from -180 up to, but not including, 180."""
    return np.asarray((np.asarray(lon, dtype=float) + 180) % 360 - 180)


def edges_label(south: float, north: float, west: float, east: float) -> str:
    edges = ((south, "NS"), (north, "NS"), (west, "EW"), (east, "EW"))
    return "-".join(f"{abs(edge):g}{signs[int(edge < 0)]}" for edge, signs in edges)

"""Cells, distances and the seas for which totals are issued."""

import numpy as np
import pandas as pd

from iceblink.models.arrays import Array, Floats
from iceblink.models.earth import EARTH_RADIUS_KM, unit_vectors

SEAS = ("greenland", "norwegian", "barents")
WHOLE_BOX = "box"
TITLES = {sea: f"{sea.title()} Sea" for sea in SEAS} | {WHOLE_BOX: "Whole box"}


def position_km(rows: pd.DataFrame) -> Floats:
    """Earth-centred coordinates, in which distance is right at the pole and the date line too."""
    return np.asarray(EARTH_RADIUS_KM * unit_vectors(np.column_stack([rows["lat"], rows["lon"]])))


def in_baltic(lat: Floats, lon: Floats) -> Array:
    """Its brackish water obeys other relations than the ocean next to it."""
    return (lat > 53) & (lat < 66) & (lon > 15) & (lon < 31)


def sea_masks(lat: Floats, lon: Floats) -> dict[str, Array]:
    """Straight-line versions of the usual limits. The Barents Sea includes the White Sea.

    The Barents Sea lies east of North Cape, Bear Island and Svalbard. The other two meet on a
    line from eastern Iceland over Jan Mayen to the south cape of Svalbard. All end at about 81N.
    """
    nordic = (lat > 62) & (lat < 81) & (lon > -30) & (lon < 68) & ~in_baltic(lat, lon)
    barents = lon > np.interp(lat, (71, 74.5, 76.5, 80), (25.8, 19, 16.5, 17))
    greenland = lon < np.interp(lat, (65, 71, 76.5, 80), (-13.5, -8.5, 16.5, 17))
    return {
        "greenland": nordic & greenland & (lat > 65),
        "norwegian": nordic & ~greenland & ~barents,
        "barents": nordic & barents,
    }

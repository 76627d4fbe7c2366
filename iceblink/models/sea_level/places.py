"""Readable names for regions."""

import re
import unicodedata

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from iceblink.models.arrays import Floats
from iceblink.models.sea_level.coast import distances_km

FARTHEST_KM = 400
# Roughly the middle of each sea: (lat, lon).
SEAS = {
    "alboran": (36.0, -3.5),
    "oran": (36.8, -0.5),
    "valencia": (39.3, 0.5),
    "balearic": (40.5, 2.5),
    "west-algerian": (37.8, 3.0),
    "east-algerian": (38.0, 6.5),
    "gulf-of-lion": (42.6, 4.2),
    "provencal": (41.5, 6.0),
    "west-sardinian": (40.0, 7.5),
    "ligurian": (43.4, 8.8),
    "north-tyrrhenian": (41.3, 11.0),
    "south-tyrrhenian": (39.3, 13.8),
    "sardinia-channel": (38.3, 9.8),
    "sicily-channel": (36.8, 12.8),
    "gulf-of-gabes": (34.3, 11.3),
    "tripoli": (33.8, 14.2),
    "malta": (35.8, 15.5),
    "gulf-of-sirte": (31.8, 18.0),
    "north-adriatic": (44.7, 13.3),
    "central-adriatic": (43.0, 15.3),
    "south-adriatic": (41.6, 18.0),
    "north-ionian": (38.8, 18.5),
    "south-ionian": (35.3, 18.8),
    "peloponnese": (36.5, 21.3),
    "cyrenaica": (33.6, 22.0),
    "north-aegean": (39.8, 24.8),
    "central-aegean": (37.9, 25.3),
    "cretan": (36.0, 25.0),
    "south-cretan": (34.0, 25.3),
    "rhodes": (35.6, 28.7),
    "marsa-matruh": (32.4, 27.5),
    "nile-delta": (32.2, 31.2),
    "antalya": (35.8, 31.2),
    "cilician": (35.9, 34.6),
    "levant": (33.2, 34.2),
    "skagerrak": (58.3, 9.8),
    "rogaland": (58.6, 5.0),
    "vestland": (60.8, 4.0),
    "more": (63.0, 6.0),
    "trondelag": (64.4, 9.0),
    "helgeland": (66.2, 11.3),
    "lofoten": (68.3, 13.0),
    "troms": (70.1, 17.8),
    "west-finnmark": (71.3, 23.5),
    "east-finnmark": (71.0, 30.0),
}


def name_regions(centres: Floats, gauges: pd.DataFrame) -> list[str]:
    """Each gets a different sea's name, else a nearby gauge's, else its position."""
    ports = {
        _slug(name): (lat, lon) for name, lat, lon in gauges[["name", "lat", "lon"]].to_numpy()
    }
    names = [_position(lat, lon) for lat, lon in centres]
    unnamed = np.arange(len(centres))
    for known in (SEAS, {f"off-{name}": place for name, place in ports.items() if name}):
        distances = distances_km(centres[unnamed], np.reshape(list(known.values()), (-1, 2)))
        rows, columns = linear_sum_assignment(np.minimum(distances, FARTHEST_KM) ** 2)
        near = distances[rows, columns] < FARTHEST_KM
        for row, column in zip(rows[near], columns[near], strict=True):
            names[unnamed[row]] = list(known)[column]
        unnamed = np.delete(unnamed, rows[near])
    return [name + (f"-{i}" if name in names[:i] else "") for i, name in enumerate(names)]


def title(region: str) -> str:
    return region.removeprefix("region-").replace("-", " ").title().replace(" Of ", " of ")


def _slug(name: str) -> str:
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return "-".join(re.findall("[a-z0-9]+", plain.lower())[:3])


def _position(lat: float, lon: float) -> str:
    return f"{abs(lat):.0f}{'ns'[int(lat < 0)]}-{abs(lon):.0f}{'ew'[int(lon < 0)]}"

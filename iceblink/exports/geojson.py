"""Alerts with the places that they are about, as GeoJSON (RFC 7946)."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import shapely
from shapely.affinity import translate

from iceblink.alerts.areas import Area
from iceblink.models.arrays import Array
from iceblink.models.box import wrap_longitude

WORLD = shapely.box(-180, -90, 180, 90)


def geometry_of(area: Area) -> Any:
    """In longitude and latitude, cut at the date line, with outer rings anticlockwise."""
    outline = area.outline
    if outline.polygons:
        return shapely.orient_polygons(shapely.union_all(outline.polygons))
    if outline.lines:
        return shapely.MultiLineString([part for line in outline.lines for part in _cut(line)])
    lat, lon = np.vstack(outline.points).T
    points = shapely.points(np.where(np.abs(lon) > 180, wrap_longitude(lon), lon), lat)
    return points[0] if len(points) == 1 else shapely.MultiPoint(points)


def feature_collection(items: Iterable[tuple[Area | None, Mapping[str, Any]]], **about: Any) -> str:
    features = [
        {
            "type": "Feature",
            "geometry": None if area is None else shapely.geometry.mapping(geometry_of(area)),
            "properties": properties,
        }
        for area, properties in items
    ]
    return json.dumps({"type": "FeatureCollection", **about, "features": features}) + "\n"


def _cut(positions: Array) -> list[Any]:
    line = shapely.LineString(
        np.column_stack([np.unwrap(positions[:, 1], period=360), positions[:, 0]])
    )
    if WORLD.covers(line):
        return [line]
    pieces = shapely.get_parts([translate(line, turn) & WORLD for turn in (0, -360, 360)])
    return [piece for piece in pieces if piece.length]

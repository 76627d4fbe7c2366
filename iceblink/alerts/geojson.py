"""Users' GeoJSON, read within limits, with polygons cut at the date line and closed at the pole."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.affinity import translate

from iceblink.errors import BadInput
from iceblink.models.arrays import Array
from iceblink.sources.tables.text import decode

LARGEST_FILE_BYTES = 5_000_000
DEEPEST_NESTING = 32
MOST_TURNS_ROUND_THE_GLOBE = 3
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_KINDS = ("featurecollection", "feature", "geometrycollection", "point", "linestring", "polygon")
_NAME_KEYS = ("name", "title", "id")
_LONGITUDE_LATITUDE = ("CRS84", "4326", "4269", "4258")


@dataclass(frozen=True)
class Feature:
    """A named thing. Lines and points are rows of latitude and longitude."""

    name: str = ""
    polygons: tuple[Any, ...] = ()
    lines: tuple[Array, ...] = ()
    points: tuple[Array, ...] = ()


def read_limited(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{path} cannot be read ({error.strerror})") from None
    if len(content) > LARGEST_FILE_BYTES:
        raise BadInput(f"{path.name} is larger than {LARGEST_FILE_BYTES // 10**6} MB; simplify it")
    return content


def read_features(path: Path) -> list[Feature]:
    content = read_limited(path)
    try:
        return list(_features(_parse(decode(content))))
    except BadInput as error:
        raise BadInput(f"{path.name}: {error}") from None


def read_region(path: Path) -> Any:
    """The union of the file's polygons, as a shapely geometry within 180W-180E."""
    polygons = [polygon for feature in read_features(path) for polygon in feature.polygons]
    if not polygons:
        raise BadInput(f"{path.name} holds no polygon")
    return shapely.union_all(polygons)


def enclosed(ring: Array) -> Any:
    """What a ring of latitudes and longitudes encloses. Each edge goes the short way round."""
    lat, lon = np.vstack([ring, ring[:1]]).T
    lon = _unwrapped(lon)
    if np.ptp(lon) > 360 * MOST_TURNS_ROUND_THE_GLOBE:
        raise BadInput("a polygon winds round the globe again and again")
    outline = np.column_stack([lon, lat])
    if abs(lon[-1] - lon[0]) > 180:
        pole = 90 if lat.mean() >= 0 else -90
        outline = np.vstack([outline, [lon[-1], pole], [lon[0], pole]])
    shape = shapely.make_valid(shapely.Polygon(outline), method="structure", keep_collapsed=False)
    turns = range(int((lon.min() + 180) // 360), int((lon.max() + 180) // 360) + 1)
    world = shapely.box(-180, -90, 180, 90)
    parts = shapely.get_parts([translate(shape, -360 * turn) & world for turn in turns])
    return shapely.union_all(parts[shapely.area(parts) > 0])


def _unwrapped(lon: Array) -> Array:
    steps = np.diff(lon)
    turns = np.round(steps / 360)
    # A box from 180W to 180E has two edges that do go the whole way round.
    moving = np.flatnonzero(steps)
    meridian_before = np.diff(moving, prepend=moving[-1:] - len(steps)) > 1
    between_meridians = moving[meridian_before & np.roll(meridian_before, -1)]
    turns[between_meridians[np.abs(steps[between_meridians]) == 360]] = 0
    return np.asarray(lon - 360 * np.concatenate([[0], turns.cumsum()]))


def _parse(text: str) -> Any:
    marks = np.frombuffer(_STRING.sub("", text).encode(errors="replace"), np.uint8)
    opening, closing = np.isin(marks, list(b"[{")), np.isin(marks, list(b"]}"))
    if (
        np.cumsum(opening.astype(np.int32) - closing, dtype=np.int32).max(initial=0)
        > DEEPEST_NESTING
    ):
        raise BadInput(f"it is nested more than {DEEPEST_NESTING} levels deep")
    try:
        return json.loads(text)
    except ValueError as error:
        raise BadInput(f"it is not valid JSON ({error})") from None


def _kind(node: Any) -> str:
    if not isinstance(node, dict) or not isinstance(node.get("type"), str):
        raise BadInput('it is not GeoJSON: an object with a "type" is expected')
    if node.get("crs") and not any(code in str(node["crs"]) for code in _LONGITUDE_LATITUDE):
        raise BadInput("its coordinates are projected; save it in WGS 84 (EPSG:4326)")
    kind = str(node["type"]).strip().lower()
    if kind.removeprefix("multi") not in _KINDS:
        raise BadInput(f"{node['type'][:40]!r} is no GeoJSON type")
    return kind


def _listed(value: Any, what: str) -> list[Any]:
    if not isinstance(value, list):
        raise BadInput(f'"{what}" must be a list')
    return value


def _features(node: Any) -> Iterator[Feature]:
    if isinstance(node, list) or _kind(node) == "featurecollection":
        for member in node if isinstance(node, list) else _listed(node.get("features"), "features"):
            yield from _features(member)
    elif _kind(node) != "feature":
        yield _geometry(node)
    elif node.get("geometry") is not None:
        yield replace(_geometry(node["geometry"]), name=_name(node))


def _name(feature: dict[str, Any]) -> str:
    given = feature.get("properties")
    properties = {key.lower(): given[key] for key in given} if isinstance(given, dict) else {}
    names = [*(properties.get(key) for key in _NAME_KEYS), feature.get("id")]
    return next((str(name) for name in names if name not in (None, "")), "")


def _geometry(node: Any) -> Feature:
    kind = _kind(node)
    if kind == "geometrycollection":
        return joined([_geometry(each) for each in _listed(node.get("geometries"), "geometries")])
    coordinates = _listed(node.get("coordinates"), "coordinates")
    parts = coordinates if kind.startswith("multi") else [coordinates]
    match kind.removeprefix("multi"):
        case "point":
            return Feature(points=tuple(_positions([part], 1) for part in parts))
        case "linestring":
            return Feature(lines=tuple(_positions(part, 2) for part in parts))
        case "polygon":
            return Feature(polygons=tuple(_polygon(part) for part in parts))
    raise BadInput(f"a {kind} stands where a geometry should")


def joined(parts: list[Feature]) -> Feature:
    return Feature(
        polygons=tuple(each for part in parts for each in part.polygons),
        lines=tuple(each for part in parts for each in part.lines),
        points=tuple(each for part in parts for each in part.points),
    )


def _polygon(rings: Any) -> Any:
    shapes = [enclosed(_positions(ring, 3)) for ring in _listed(rings, "coordinates")]
    if not shapes or shapes[0].is_empty:
        raise BadInput("a polygon encloses nothing")
    return shapes[0] - shapely.union_all(shapes[1:]) if shapes[1:] else shapes[0]


def _positions(listed: Any, fewest: int) -> Array:
    rows = [_listed(position, "coordinates")[:2] for position in _listed(listed, "coordinates")]
    if len(rows) < fewest:
        raise BadInput(f"a line or ring has {len(rows)} positions but needs at least {fewest}")
    try:
        lon, lat = np.array(rows, float).T
    except (ValueError, TypeError, OverflowError):
        raise BadInput("each position must be two numbers: longitude, then latitude") from None
    return checked_positions(lat, lon, "GeoJSON gives longitude first")


def checked_positions(lat: Array, lon: Array, hint: str) -> Array:
    for row in np.flatnonzero(~((np.abs(lat) <= 90) & (np.abs(lon) <= 360)))[:1]:
        raise BadInput(f"latitude {lat[row]:g}, longitude {lon[row]:g} is not on Earth; {hint}")
    return np.column_stack([lat, lon])

"""The waypoints of a voyage, from GPX, GeoJSON or a table."""

import re
from pathlib import Path
from xml.parsers import expat

import numpy as np

from iceblink.alerts.geojson import (
    DEEPEST_NESTING,
    checked_positions,
    joined,
    read_features,
    read_limited,
)
from iceblink.errors import BadInput
from iceblink.models.arrays import Array
from iceblink.models.box import wrap_longitude
from iceblink.sources.tables import Column, read_table
from iceblink.sources.tables.angles import degrees
from iceblink.sources.tables.text import decode

MOST_WAYPOINTS = 50_000
COLUMNS = (
    Column("lat", "text", aliases=("latitude", "lat_deg", "latitude_deg", "lat_n", "latitude_n")),
    Column(
        "lon", "text", aliases=("longitude", "long", "lng", "lon_deg", "longitude_deg", "lon_e")
    ),
)
_UNIT = re.compile(r"[(\[]?(-|°[NE]?|deg[\w .]*|dd[\w .]*)[)\]]?", re.IGNORECASE)


def read_route(path: Path) -> Array:
    """Rows of latitude and longitude, in the order sailed."""
    content = read_limited(path)
    first = content[:200].lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1]
    if first in (b"{", b"[") or path.suffix.lower() in (".json", ".geojson"):
        waypoints = _from_geojson(path)
    elif first == b"<":
        waypoints = _from_gpx(content, path.name)
    else:
        waypoints = _from_table(content, path.name)
    if not 2 <= len(waypoints) <= MOST_WAYPOINTS:
        raise BadInput(
            f"{path.name} has {len(waypoints)} waypoints; a route has 2 to {MOST_WAYPOINTS}"
        )
    return waypoints


def _from_geojson(path: Path) -> Array:
    shapes = joined(read_features(path))
    if not shapes.lines:
        return np.vstack([np.empty((0, 2)), *shapes.points])
    for before, after in zip(shapes.lines, shapes.lines[1:], strict=False):
        # A line cut at the date line goes on from where it stopped; an alternative does not.
        if np.abs(wrap_longitude(after[0] - before[-1])).max() > 0.01:
            raise BadInput(f"{path.name} holds lines that do not join; keep one route in a file")
    return np.vstack(shapes.lines)


class _Gpx:
    """Collects points as the parser meets them, so that no tree is built."""

    def __init__(self) -> None:
        self.depth = 0
        self.courses = {"rte": 0, "trk": 0}
        self.points: dict[str, list[tuple[str, str]]] = {"rtept": [], "trkpt": [], "wpt": []}

    def enter(self, tag: str, attributes: dict[str, str]) -> None:
        self.depth += 1
        if self.depth > DEEPEST_NESTING:
            raise BadInput(f"it is nested more than {DEEPEST_NESTING} levels deep")
        name = tag.rpartition(":")[2].lower()
        if name in self.courses:
            self.courses[name] += 1
        elif name in self.points:
            self.points[name].append((attributes.get("lat", ""), attributes.get("lon", "")))

    def leave(self, tag: str) -> None:
        self.depth -= 1

    def refuse_entities(self, *_: object) -> None:
        raise BadInput("it declares XML entities, which GPX does not use")

    def waypoints(self) -> Array:
        """The route if there is one, else the track, else the loose waypoints."""
        kind = next((kind for kind, found in self.points.items() if found), "wpt")
        if self.courses.get(kind.removesuffix("pt"), 0) > 1:
            raise BadInput("it holds several routes or tracks; keep one in a file")
        numbered = enumerate(self.points[kind][: MOST_WAYPOINTS + 1], 1)
        return _positions({f"point {number}": pair for number, pair in numbered})


def _from_gpx(content: bytes, name: str) -> Array:
    gpx, parser = _Gpx(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = gpx.enter, gpx.leave
    parser.EntityDeclHandler = gpx.refuse_entities
    try:
        parser.Parse(decode(content).lstrip(), True)
        return gpx.waypoints()
    except expat.ExpatError as error:
        raise BadInput(f"{name} is not valid GPX ({error})") from None
    except BadInput as error:
        raise BadInput(f"{name}: {error}") from None


def _from_table(content: bytes, name: str) -> Array:
    rows = read_table(content, COLUMNS, name=name).values.head(MOST_WAYPOINTS + 2)
    if len(rows) and all(_UNIT.fullmatch(cell) for cell in rows.iloc[0]):
        rows = rows.iloc[1:]
    try:
        return _positions({f"line {line}": (lat, lon) for line, lat, lon in rows.itertuples()})
    except BadInput as error:
        raise BadInput(f"{name}: {error}") from None


def _positions(written: dict[str, tuple[str, str]]) -> Array:
    angles = [(_degrees(y, "NS", at), _degrees(x, "EW", at)) for at, (y, x) in written.items()]
    lat, lon = np.array(angles, float).reshape(-1, 2).T
    return checked_positions(lat, lon, "check that latitude and longitude are not swapped")


def _degrees(text: str, hemispheres: str, place: str) -> float:
    if (angle := degrees(text, hemispheres)) is not None:
        return angle
    axis = "latitude" if hemispheres == "NS" else "longitude"
    raise BadInput(f"{place}: {text[:30]!r} is no {axis}; write 70.4 or 70 24.0 {hemispheres[0]}")

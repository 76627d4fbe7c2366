"""The named waters that are watched, and the sea cells of a grid that stand for each."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import shapely

from iceblink.alerts import sphere
from iceblink.alerts.geojson import Feature, enclosed, joined, read_features
from iceblink.errors import BadInput
from iceblink.models.arrays import Array
from iceblink.models.box import wrap_longitude
from iceblink.models.earth import EARTH_RADIUS_KM, unit_vectors

STRAIT_RADIUS_KM, COAST_REACH_KM, ROUTE_STEP_KM = 25, 30, 10
MOST_AREAS, LONGEST_TITLE = 500, 48
# Corners along the southern limit, from west to east. Approximate: not for navigation.
METAREAS = {
    "XVII": [(67, -169), (67, -120)],
    "XVIII": [(67, -120), (67, -35)],
    "XIX": [(75, -35), (75, -5), (65, -5), (65, 30)],
    "XX": [(65, 30), (65, 125)],
    "XXI": [(67, 125), (67, -169)],
}
STRAITS = {
    "Kara Gate": (70.4, 58.0),
    "Vilkitsky Strait": (77.9, 104.0),
    "Sannikov Strait": (74.6, 139.5),
    "Long Strait": (70.3, 178.5),
    "Bering Strait": (65.8, -169.0),
    "Davis Strait": (66.5, -57.5),
    "Lancaster Sound": (74.1, -84.0),
    "Peel Sound": (73.0, -96.5),
    "Victoria Strait": (69.5, -100.5),
    "Dease Strait": (68.9, -107.0),
    "Amundsen Gulf": (70.5, -123.0),
}


@dataclass(frozen=True)
class Area:
    title: str
    outline: Feature

    @property
    def target(self) -> str:
        return "-".join(re.findall(r"\w+", self.title.casefold()))

    @property
    def kind(self) -> Literal["area", "route", "strait"]:
        return "area" if self.outline.polygons else "route" if self.outline.lines else "strait"

    @property
    def southmost(self) -> float:
        edges = [shape.bounds[1] for shape in self.outline.polygons]
        edges += [rows[:, 0].min() for rows in (*self.outline.lines, *self.outline.points)]
        return float(min(edges))


def default_areas() -> list[Area]:
    rings = {name: [*edge, (90, edge[-1][1]), (90, edge[0][1])] for name, edge in METAREAS.items()}
    shapes = {name: enclosed(np.array(ring, float)) for name, ring in rings.items()}
    return [
        *(Area(f"METAREA {name}", Feature(polygons=(shape,))) for name, shape in shapes.items()),
        *(Area(name, Feature(points=(np.array([at]),))) for name, at in STRAITS.items()),
    ]


def read_areas(path: Path) -> list[Area]:
    """Polygons are areas, lines routes and points straits. Features of one name are one area."""
    features = [each for each in read_features(path) if each.polygons or each.lines or each.points]
    if not 0 < len(features) <= MOST_AREAS:
        raise BadInput(f"{path.name} holds {len(features)} shapes; 1 to {MOST_AREAS} are allowed")
    by_target: dict[str, list[Area]] = {}
    for number, feature in enumerate(features, 1):
        area = Area(_one_line(feature.name), feature)
        if not area.target:
            stem = _one_line(path.stem)[: LONGEST_TITLE - 4]
            area = Area(f"{stem} {number}" if len(features) > 1 else stem, feature)
        by_target.setdefault(area.target, []).append(area)
    return [Area(same[0].title, joined([a.outline for a in same])) for same in by_target.values()]


def _one_line(name: str) -> str:
    printable = "".join(c if c.isprintable() else " " for c in unicodedata.normalize("NFC", name))
    return " ".join(printable.split())[:LONGEST_TITLE]


def by_target(areas: Iterable[Area]) -> dict[str, Area]:
    """A later area takes the place of an earlier one of the same name."""
    return {area.target: area for area in areas}


@dataclass(frozen=True)
class Sea:
    """The sea cells of a regular grid, known by their flat index in (lat, lon)."""

    lat: Array
    lon: Array
    mask: Array

    @cached_property
    def _cells(self) -> Array:
        return np.flatnonzero(self.mask)

    @cached_property
    def _centres(self) -> Array:
        row, column = np.divmod(self._cells, len(self.lon))
        return np.column_stack([self.lat[row], self.lon[column]]).astype(float)

    @cached_property
    def _half(self) -> Array:
        return np.array([(axis[1] - axis[0]) / 2 for axis in (self.lat, self.lon)], float)

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(unit_vectors(self._centres))

    def nearest(self, positions: Array) -> Array:
        """Each position's cell, or -1 inland and off the grid.

        The mask calls a strait narrower than a cell land, so the search reaches past the cell.
        """
        if not len(self._cells):
            return np.full(len(positions), -1)
        chord, found = self._tree.query(unit_vectors(positions))
        reach = COAST_REACH_KM + self._half[0] * sphere.KM_PER_DEGREE
        covered = (sphere.arc_km(chord) <= reach) & (positions[:, 0] >= self.lat[0] - self._half[0])
        return np.where(covered, self._cells[found], -1)

    def weights(self, area: Area) -> tuple[Array, Array]:
        """The area's cells and their shares: by sea surface, or for a route by length."""
        cells, sizes = {"area": self._inside, "route": self._along, "strait": self._around}[
            area.kind
        ](area.outline)
        totals = np.bincount(cells[cells >= 0], sizes[cells >= 0])
        found = np.flatnonzero(totals)
        return found, totals[found] / totals.sum()

    def _along(self, outline: Feature) -> tuple[Array, Array]:
        positions = np.vstack([sphere.sampled(line, ROUTE_STEP_KM) for line in outline.lines])
        return self.nearest(positions), np.ones(len(positions))

    def _around(self, outline: Feature) -> tuple[Array, Array]:
        positions = np.vstack(outline.points)
        nearest = self.nearest(positions)
        radius = STRAIT_RADIUS_KM / EARTH_RADIUS_KM
        near = self._tree.query_ball_point(unit_vectors(positions[nearest >= 0]), radius)
        cells = np.union1d(nearest, self._cells[[at for each in near for at in each]])
        return cells, np.ones(len(cells))

    def _inside(self, outline: Feature) -> tuple[Array, Array]:
        shape = shapely.union_all(outline.polygons)
        west, south, east, north = shape.bounds
        lat, lon = self._centres.T
        spans = np.abs(wrap_longitude(lon - (west + east) / 2)) <= (east - west) / 2 + self._half[1]
        near = np.flatnonzero(spans & (lat + self._half[0] > south) & (lat - self._half[0] < north))
        sizes = self._overlap(shape, self._centres[near])
        if sizes.any():
            return self._cells[near], sizes
        inner = shapely.get_coordinates(shape.representative_point())
        return self.nearest(inner[:, ::-1]), np.ones(1)

    def _overlap(self, shape: Any, centres: Array) -> Array:
        (south, west), (north, east) = (centres - self._half).T, (centres + self._half).T
        north, degrees = north.clip(max=90), np.zeros(len(centres))
        shapely.prepare(shape)
        # The cells on the date line reach into both ends of the map.
        for turn, rows in ((0, np.s_[:]), (360, west < -180), (-360, east > 180)):
            boxes = shapely.box(west[rows] + turn, south[rows], east[rows] + turn, north[rows])
            covered = shapely.contains(shape, boxes) * shapely.area(boxes)
            cut = shapely.intersects(shape, boxes) & (covered == 0)
            covered[cut] = shapely.area(shapely.intersection(shape, boxes[cut]))
            degrees[rows] += covered
        return np.asarray(degrees * np.cos(np.radians((south + north) / 2)))

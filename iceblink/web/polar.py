"""Maps around the North Pole. Coasts are contoured from the sea mask, so nothing is downloaded."""

import io
from collections.abc import Sequence

import numpy as np
import pandas as pd
import shapely
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from PIL import Image

from iceblink.alerts import sphere
from iceblink.alerts.areas import Area, Sea
from iceblink.alerts.assess import Outlook
from iceblink.alerts.navigation import chance_field, coming_steps, sea_of
from iceblink.models.arrays import Array

CHANCE_STEPS = (0, 5, 10, 20, 35, 50, 65, 80, 100)
LAND, INK = "#cfc8b8", "#c2410c"
PICTURE_COLOURS = 48


def project(lat: Array, lon: Array) -> tuple[Array, Array]:
    """Polar stereographic, with Greenwich at the bottom."""
    radius, angle = np.tan(np.radians(90 - lat) / 2), np.radians(lon)
    return radius * np.sin(angle), -radius * np.cos(angle)


def polar_map(sea: Sea, chances: Array, title: str, areas: Sequence[Area] = ()) -> Figure:
    """`chances` of under 1 km, from 0 to 1, as (lat, lon)."""
    figure = Figure(figsize=(6.4, 7.2), layout="constrained")
    axes = figure.subplots()
    colours = ListedColormap(colormaps["PuBu"](np.linspace(0, 1, len(CHANCE_STEPS) - 1)))
    mesh = axes.pcolormesh(
        *_corners(sea),
        np.where(sea.mask, 100 * chances, np.nan),
        cmap=colours,
        norm=BoundaryNorm(CHANCE_STEPS, colours.N),
    )
    _draw_land(axes, sea)
    _draw_graticule(axes, float(sea.lat[0]))
    for area in areas:
        _draw_area(axes, area, float(sea.lat[0]))
    axes.set_title(title, fontsize=10, parse_math=False)
    label = "Chance of visibility under 1 km (%). Sand: land or no forecast."
    figure.colorbar(mesh, location="bottom", shrink=0.8, pad=0.01, aspect=35, label=label)
    return figure


def _corners(sea: Sea) -> tuple[Array, Array]:
    lat, lon = (
        np.append(axis, 2 * axis[-1] - axis[-2]) - (axis[1] - axis[0]) / 2
        for axis in (sea.lat, sea.lon)
    )
    return project(lat.clip(max=90)[:, None], lon)


def _draw_land(axes: Axes, sea: Sea) -> None:
    south = 1.5 * sea.lat[0] - 0.5 * sea.lat[1]
    axes.add_patch(Circle((0, 0), np.tan(np.radians(90 - south) / 2), color=LAND, zorder=0))
    # The first column comes again at the end, so that coasts cross the date line.
    mask, lon = np.hstack([sea.mask, sea.mask[:, :1]]), np.append(sea.lon, sea.lon[0] + 360)
    if mask.any() and not mask.all():
        axes.contour(
            *project(sea.lat[:, None], lon), mask * 1.0, [0.5], colors="0.25", linewidths=0.5
        )


def _draw_graticule(axes: Axes, south: float) -> None:
    for lat in (70, 80):
        axes.plot(*project(np.array(lat), np.arange(361)), color="0.45", linewidth=0.3)
        axes.annotate(f"{lat}N", project(np.array(lat), np.array(-42)), fontsize=7, color="0.25")
    for lon in range(-150, 181, 30):
        axes.plot(*project(np.array([south, 85]), np.array(lon)), color="0.45", linewidth=0.3)
        name = f"{abs(lon)}{'' if lon % 180 == 0 else 'E' if lon > 0 else 'W'}"
        at = project(np.array(south - 1.5), np.array(lon))
        axes.annotate(name, at, fontsize=7, ha="center", va="center", color="0.25")
    reach = np.tan(np.radians(92.5 - south) / 2)
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    axes.set_axis_off()


def _draw_area(axes: Axes, area: Area, south: float) -> None:
    outline = area.outline
    tracks = [sphere.sampled(line, every_km=25) for line in outline.lines]
    tracks += [edge for polygon in outline.polygons for edge in _edges(polygon)]
    for track in tracks:
        lat = np.where(track[:, 0] < south - 0.5, np.nan, track[:, 0])
        axes.plot(*project(lat, track[:, 1]), color=INK, linewidth=0.7)
    for point in outline.points:
        axes.plot(
            *project(*point.T),
            "o",
            color=INK,
            markersize=3.5,
            markeredgecolor="white",
            markeredgewidth=0.5,
        )
    if (anchor := _anchor(area, tracks))[0] >= south:
        style = {"boxstyle": "round,pad=0.1", "facecolor": "white", "alpha": 0.7, "linewidth": 0}
        axes.annotate(
            area.title.removeprefix("METAREA "), project(*anchor), (3, 3),
            textcoords="offset points", fontsize=6.5, color=INK, bbox=style, parse_math=False,
        )  # fmt: skip


def _edges(polygon: object) -> list[Array]:
    """The boundary, less the cut along the date line, which is no limit of the area."""
    seam = shapely.MultiLineString([[(lon, -90), (lon, 90)] for lon in (-180, 180)])
    lines = shapely.get_parts(shapely.segmentize(shapely.boundary(polygon) - seam, 1))
    return [shapely.get_coordinates(line)[:, ::-1] for line in lines]


def _anchor(area: Area, tracks: list[Array]) -> Array:
    if area.outline.polygons:
        return np.asarray(
            shapely.get_coordinates(area.outline.polygons[0].representative_point())[0, ::-1]
        )
    positions = np.vstack([*tracks, *area.outline.points])
    return np.asarray(positions[len(positions) // 2])


def small_png(figure: Figure) -> bytes:
    """With a palette, as satellite mail is paid for by the kilobyte."""
    whole, small = io.BytesIO(), io.BytesIO()
    figure.savefig(whole, format="png", dpi=100)
    Image.open(whole).convert("RGB").quantize(PICTURE_COLOURS, Image.Quantize.FASTOCTREE).save(
        small, "png", optimize=True
    )
    return small.getvalue()


def alert_map(outlook: Outlook, areas: Sequence[Area]) -> bytes:
    """The worst of the coming hours in each cell."""
    grid = outlook.forecast.grid
    assert grid is not None
    coming, sea = coming_steps(grid, outlook.now), sea_of(grid)
    valid = pd.DatetimeIndex(grid["valid"].to_numpy())[coming]
    title = (
        f"{'SIMULATED. ' if outlook.simulated else ''}"
        f"Highest chance of fog, {valid[0]:%d %b %H:%M} to {valid[-1]:%d %b %Y %H:%M} UTC\n"
        "Guidance, not an official warning. Areas are approximate."
    )
    worst = chance_field(grid, 1)[coming].max(0).reshape(sea.mask.shape)
    return small_png(polar_map(sea, worst, title, areas))

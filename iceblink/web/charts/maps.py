"""Maps: of a grid's field or chances, and of targets that have places."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import shapely
import shapely.plotting
import xarray as xr
from matplotlib import colormaps, patheffects
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from iceblink.alerts.areas import Area
from iceblink.alerts.navigation import sea_of
from iceblink.errors import NotEnoughData
from iceblink.exports.geojson import geometry_of
from iceblink.models.arrays import Array
from iceblink.service.home import Home
from iceblink.service.memory import remembered
from iceblink.storage import queries
from iceblink.storage.queries import Query
from iceblink.web import polar, words
from iceblink.web.charts.chart import INK, WIDTH_INCHES, Chart, blank, legend_above
from iceblink.web.charts.globe import COAST_CREDIT, Globe
from iceblink.web.charts.series import issue_line
from iceblink.web.editions import CHANCES, GRAVEST, Edition, areas, edition
from iceblink.web.timelines import with_usual

NO_FORECAST = "0.8"


def grid_map(home: Home, query: Query) -> Chart:
    shown = edition(home, query)
    if not shown.fields:
        raise NotEnoughData(f"this {query.product} issue has no grid to map")
    field = queries.spelled_like("field", query.target or [*shown.fields][-1], [*shown.fields])
    query = replace(shown.query, target=field, valid=checked_step(shown, query.valid))
    return (_chance_map if shown.maps_chances else _field_map)(home, shown, query)


def places_map(home: Home, query: Query) -> Chart:
    shown, places = edition(home, query), areas(home, query.product)
    if not places.keys() & shown.names.keys():
        raise NotEnoughData(f"the targets of this {query.product} issue have no places to map")
    valid = checked_step(shown, query.valid) or shown.first_ahead
    rows = with_usual(home, shown, queries.forecasts(home.store, replace(shown.query, valid=valid)))
    rows = rows[rows["target"].isin(places)]
    rows = rows[rows["unit"] == rows["unit"].iloc[0]]
    departs = rows["usual"].notna().any()
    values = (rows["q50"] - (rows["usual"] if departs else 0)).set_axis(rows["target"])
    label = f"Median{', from usual' if departs else ''} ({words.unit(rows['unit'].iloc[0])})"
    title, credits = f"{shown.product.title}, {shown.when(valid)}", [*shown.credits, COAST_CREDIT]
    draw = partial(_draw_places, places, values, label, departs)
    return Chart(title, issue_line(shown), credits, lambda: rows, draw)


def checked_step(shown: Edition, valid: pd.Timestamp | None) -> pd.Timestamp | None:
    if valid is not None and valid not in shown.steps:
        first, last = shown.when(shown.steps[0]), shown.when(shown.steps[-1])
        raise NotEnoughData(
            f"this issue has no step at {queries.label(valid)}; they run from {first} to {last}"
        )
    return valid


@remembered(8)
def _variables(home: Home, query: Query, *names: str) -> xr.Dataset:
    grid = queries.grid(home.store, query, names)
    assert grid is not None
    return grid


def _scored(home: Home, query: Query) -> pd.DataFrame:
    """The observations that have been compared with this step."""
    rows = queries.scores(home.store, query) if query.valid else pd.DataFrame()
    return rows.reindex(columns=["lat", "lon", "observed"]).astype(float).dropna()


def _cells(data: xr.DataArray) -> pd.DataFrame:
    return data.to_dataframe().dropna(subset=[data.name]).reset_index()


def _chance_map(home: Home, shown: Edition, query: Query) -> Chart:
    """Without a valid time, the highest chance of all steps."""
    grid, valid = _variables(home, shown.query, GRAVEST, "sea"), query.valid
    chances = grid[GRAVEST].max("valid") if valid is None else grid[GRAVEST].sel(valid=valid)
    title = f"Highest chance until {shown.when(shown.steps[-1])}"
    if valid is not None:
        title = f"{shown.when(valid)}, +{int(chances['lead'])} {shown.product.calendar.lead_unit}"

    def draw() -> Figure:
        places = list(areas(home, query.product).values())
        figure = polar.polar_map(sea_of(grid), chances.to_numpy(), "", places)
        _draw_reports(figure.axes[0], _scored(home, query))
        return figure

    subtitle = f"{shown.product.title}. {issue_line(shown)}"
    return Chart(title, subtitle, shown.credits, partial(_cells, chances), draw)


def _draw_reports(axes: Axes, reports: pd.DataFrame) -> None:
    limit = CHANCES[GRAVEST]
    for under, own in reports.groupby(reports["observed"] < limit):
        label = f"Reported under {limit:g} km" if under else f"Reported {limit:g} km or more"
        at = polar.project(own["lat"].to_numpy(), own["lon"].to_numpy())
        axes.plot(*at, "^", mec=INK, mfc=INK if under else "white", ms=6, zorder=5, label=label)
    if len(reports):
        legend_above(axes)


def _field_map(home: Home, shown: Edition, query: Query) -> Chart:
    name, valid = f"{query.target}_q50", query.valid or shown.first_ahead
    medians = _variables(home, shown.query, *(f"{field}_q50" for field in shown.fields))
    data = medians[name].sel(valid=valid)
    if not data.notnull().any():
        raise NotEnoughData(f"this issue has no {query.target} for {shown.when(valid)}")

    def draw() -> Figure:
        seen = _scored(home, replace(query, valid=valid))
        label = f"Median ({words.unit(data.attrs.get('units', ''))})"
        dots = "; dots: observed" if len(seen) else ""
        # One scale for all steps and all fields of a unit, so that they can be compared.
        alike = medians.filter_by_attrs(units=data.attrs.get("units")).to_array().to_numpy()
        return _draw_field(data, _colours(alike), seen, label + dots)

    title = f"{words.capitalised(shown.fields[str(query.target)])}, {shown.when(valid)}"
    credits = [*shown.credits, COAST_CREDIT]
    return Chart(title, issue_line(shown), credits, partial(_cells, data), draw)


def _colours(values: Array, diverging: bool = False) -> ScalarMappable:
    low, high = np.nanpercentile(values, [2.5, 97.5])
    if diverging := diverging or low < 0:
        low, high = -max(-low, high), max(-low, high)
    edges = MaxNLocator(12, steps=[1, 2, 2.5, 5, 10], symmetric=diverging).tick_values(low, high)
    colours = colormaps["RdBu_r" if diverging else "viridis"]
    return ScalarMappable(BoundaryNorm(edges, colours.N, extend="both"), colours)


def _sheet(
    globe: Globe, colours: ScalarMappable, label: str, key: Sequence[str] = ()
) -> tuple[Figure, Axes]:
    figure = blank(0.75 + 0.13 * len(key) + min(globe.tallness, 0.95) * (WIDTH_INCHES - 0.1))
    axes = figure.subplots()
    axes.set_xlabel("\n".join(key), size=7)
    globe.draw(axes)
    figure.colorbar(colours, ax=axes, location="bottom", aspect=35, pad=0.02, label=label)
    return figure, axes


def _draw_field(
    data: xr.DataArray, colours: ScalarMappable, seen: pd.DataFrame, label: str
) -> Figure:
    globe = Globe(np.stack(np.meshgrid(data["lat"], data["lon"]), axis=-1).reshape(-1, 2))
    data = data.assign_coords(lon=globe.around_centre(data["lon"].to_numpy())).sortby("lon")
    figure, axes = _sheet(globe, colours, label)
    lat, lon = (_edges(data[axis].to_numpy()) for axis in ("lat", "lon"))
    paint: dict[str, Any] = {"cmap": colours.cmap, "norm": colours.norm}
    corners = globe.project(lat.clip(-90, 90)[:, None], lon)
    axes.pcolormesh(*corners, data.transpose("lat", "lon").to_numpy(), **paint)
    at = globe.project(seen["lat"].to_numpy(), seen["lon"].to_numpy())
    axes.scatter(*at, 16, seen["observed"], edgecolors="white", linewidths=0.5, zorder=5, **paint)
    return figure


def _edges(centres: Array) -> Array:
    step = centres[1] - centres[0] if len(centres) > 1 else 1
    return np.asarray(np.append(centres, centres[-1] + step) - step / 2)


def _draw_places(
    places: Mapping[str, Area], values: "pd.Series[float]", label: str, diverging: bool
) -> Figure:
    shapes = {target: shapely.segmentize(geometry_of(area), 1) for target, area in places.items()}
    globe = Globe(shapely.get_coordinates(list(shapes.values()))[:, ::-1])
    colours = _colours(values.to_numpy(), diverging)
    lacking = "; grey: no forecast" if len(values.dropna()) < len(places) else ""
    # Regions are numbered, as their names would hide the map.
    regions = sorted(target for target, area in places.items() if area.outline.polygons)
    numbers = {target: str(number) for number, target in enumerate(regions, 1)}
    entries = (f"{numbers[target]} {places[target].title}" for target in regions)
    key = textwrap.wrap(",  ".join(entry.replace(" ", "\xa0") for entry in entries), 92)
    figure, axes = _sheet(globe, colours, label + lacking, key)
    for target, shape in shapes.items():
        value = values.get(target, np.nan)
        colour = NO_FORECAST if np.isnan(value) else colours.to_rgba(np.array(value))
        flat = shapely.transform(shape, lambda xy: np.column_stack(globe.project(*xy.T[::-1])))
        _draw_shape(axes, flat, colour, numbers.get(target, ""))
    return figure


def _draw_shape(axes: Axes, shape: Any, colour: Any, name: str) -> None:
    if shapely.get_dimensions(shape) == 2:
        style = {"facecolor": colour, "edgecolor": "0.3", "linewidth": 0.4, "zorder": 1}
        for part in shapely.get_parts(shape):
            axes.add_patch(shapely.plotting.patch_from_polygon(part, **style))
        largest = max(shapely.get_parts(shape), key=shapely.area)
        halo = [patheffects.withStroke(linewidth=1.6, foreground="white")]
        x, y = shapely.get_coordinates(shapely.make_valid(largest).representative_point())[0]
        axes.text(x, y, name, size=7, ha="center", va="center", zorder=6, path_effects=halo)
    elif shapely.get_dimensions(shape) == 1:
        for part in shapely.get_parts(shape):
            axes.plot(*shapely.get_coordinates(part).T, color=colour, linewidth=2, zorder=4)
    else:
        is_grey = colour == NO_FORECAST
        style = (
            {"ms": 2, "mew": 0.3, "zorder": 4} if is_grey else {"ms": 4.5, "mew": 0.5, "zorder": 5}
        )
        axes.plot(*shapely.get_coordinates(shape).T, "o", mfc=colour, mec=INK, **style)

"""Chances of the levels at the cells, laid out as a forecast's grid and its rows by area."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from iceblink.models.arrays import Array
from iceblink.models.contract import LEVELS, QUANTILES
from iceblink.models.visibility import levels
from iceblink.models.visibility.weather import Cells

FIELD = "visibility"
# Values on a binary lattice have few significant bits, so stored grids shrink several times.
CHANCE_STEP, KM_SIGNIFICANT_BITS = 1 / 1024, 6

AreaWeights: TypeAlias = Callable[[Array, Array, Array], Mapping[str, tuple[Array, Array]]]
"""From latitudes, longitudes and the sea mask to each area's flat cells and their shares."""


def summary(chances: Array) -> dict[str, Array]:
    """The mean and the quantiles in km."""
    quantiles = levels.quantiles_km(chances, LEVELS)
    return {"mean": chances @ levels.MIDDLES_KM} | dict(zip(QUANTILES, quantiles, strict=True))


def _few_bits(km: Array) -> Array:
    mantissa, exponent = np.frexp(km)
    scale = 2**KM_SIGNIFICANT_BITS
    return np.asarray(np.ldexp(np.round(mantissa * scale) / scale, exponent))


def as_grid(
    chances: Array, cells: Cells, issued: pd.Timestamp, leads: Array, ice: Array
) -> xr.Dataset:
    """`chances` is (leads, cells, levels), or (1, cells, levels) for the same at every lead."""

    def spread(values: Array, units: str, title: str) -> xr.Variable:
        field = np.full((len(np.atleast_2d(values)), *cells.sea.shape), np.nan, np.float32)
        field[:, cells.row, cells.column] = values
        field = np.broadcast_to(field, (len(leads), *cells.sea.shape))
        return xr.Variable(("valid", "lat", "lon"), field, {"units": units, "long_name": title})

    below = np.round(levels.cumulative(chances) / CHANCE_STEP) * CHANCE_STEP
    variables = {
        f"{FIELD}_{name}": spread(_few_bits(km), "km", f"visibility, {name}")
        for name, km in summary(chances).items()
    }
    for edge, (name, km) in enumerate(zip(levels.BELOW, levels.EDGES_KM, strict=True)):
        variables[name] = spread(below[..., edge], "1", f"chance of visibility under {km:g} km")
    variables["ice_fraction"] = spread(np.round(ice * 32) / 32, "1", "sea-ice cover")
    variables["sea"] = xr.Variable(("lat", "lon"), cells.sea.astype(np.int8), {"long_name": "sea"})
    valid = issued + pd.to_timedelta(leads, unit="h")
    axes = {"valid": valid, "lead": ("valid", leads), "lat": cells.lat, "lon": cells.lon}
    return xr.Dataset(variables, axes)


def as_series(
    chances: Array,
    cells: Cells,
    issued: pd.Timestamp,
    leads: Array,
    areas: Mapping[str, tuple[Array, Array]],
) -> pd.DataFrame:
    """For each area, the visibility at a spot drawn at random from its sea."""
    flat = np.ravel_multi_index((cells.row, cells.column), cells.sea.shape)
    pooled = [shares @ chances[:, np.searchsorted(flat, own)] for own, shares in areas.values()]
    pooled = [np.broadcast_to(each, (len(leads), levels.COUNT)) for each in pooled]
    rows = np.reshape(pooled, (-1, levels.COUNT))
    lead = np.tile(leads, len(areas))
    keys = {"target": np.repeat(list(areas), len(leads)).astype(str), "lead": lead, "unit": "km"}
    below = {
        name: levels.chance_below(levels.cumulative(rows), km)
        for km, name in levels.HEADLINE.items()
    }
    table = pd.DataFrame(keys | summary(rows) | below)
    return table.assign(valid=issued + pd.to_timedelta(lead, unit="h")).dropna(subset="mean")

"""Grids, series and points as datasets that follow the CF conventions."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from iceblink import __version__
from iceblink.errors import BadInput
from iceblink.models.contract import DISTRIBUTION, LEVELS, QUANTILES
from iceblink.storage import points, queries
from iceblink.storage.queries import COLUMNS, Query
from iceblink.storage.store import Store

if TYPE_CHECKING:
    import xarray as xr

UDUNITS = {"million km2": "1e6 km2", "TgC": "Tg"}
"""Those of our units that UDUNITS spells otherwise."""
STATISTICS = {"mean": "mean"} | {
    name: f"{level:.0%} quantile" for name, level in zip(QUANTILES, LEVELS, strict=True)
}
DESCRIPTIONS = {
    "issued": {"standard_name": "forecast_reference_time", "long_name": "date of issue"},
    "valid": {"standard_name": "time", "long_name": "valid time, or start of the valid month"},
    "lat": {"standard_name": "latitude", "units": "degrees_north"},
    "lon": {"standard_name": "longitude", "units": "degrees_east"},
    "lead": {"long_name": "lead, in the product's unit of lead", "units": "1"},
}
TIME_ENCODING = {"units": "seconds since 1970-01-01", "calendar": "standard", "dtype": "float64"}
MOST_VALUES = 20_000_000


def dataset(store: Store, query: Query) -> xr.Dataset:
    data = queries.grid(store, query) if query.target is None and query.at is None else None
    if data is not None:
        data = _with_provenance(store, query, data)
    elif query.at is None:
        data = _series(queries.forecasts(store, query))
    else:
        data = _as_on_the_grid(store, query, _point(queries.forecasts(store, query)))
    for name, variable in data.variables.items():
        variable.attrs = _described(str(name), variable.attrs)
    mark = "SIMULATED " if store.simulated else ""
    return data.assign_attrs(
        Conventions="CF-1.8",
        title=f"{mark}{query.product} forecast, model {query.model}",
        source=f"iceblink {__version__}",
        history=f"exported from the archive by iceblink {__version__}",
        simulated=int(store.simulated),
    )


def to_netcdf(data: xr.Dataset) -> bytes:
    encoding = {name: _encoding(str(name), data) for name in data.variables}
    with points.NETCDF, TemporaryDirectory() as folder:
        path = Path(folder, "export.nc")
        data.drop_encoding().to_netcdf(path, engine="netcdf4", encoding=encoding)
        return path.read_bytes()


def _with_provenance(store: Store, query: Query, grid: xr.Dataset) -> xr.Dataset:
    (issue,) = queries.issues(store, query)
    return grid.assign_attrs(
        kind=issue.kind,
        revision=issue.revision,
        degraded=int(issue.degraded),
        comment=" ".join(issue.notes) or "The issue has no notes.",
    )


def _series(rows: pd.DataFrame) -> xr.Dataset:
    if len(units := rows["unit"].unique()) > 1:
        raise BadInput(f"these series are in {' and '.join(units)}; choose a target")
    data = _cube(rows, ["target"], rows.columns.difference(COLUMNS, sort=False))
    for name in DISTRIBUTION:
        data[name].attrs["units"] = units[0]
    return data


def _point(rows: pd.DataFrame) -> xr.Dataset:
    import xarray as xr

    extras, fields = rows.columns.difference([*COLUMNS, "lat", "lon"], sort=False), []
    for field, own in rows.groupby("target", sort=False):
        data = _cube(own, [], extras)
        fields.append(data.rename({name: f"{field}_{name}" for name in DISTRIBUTION}))
    whole = xr.merge(fields, join="outer", compat="no_conflicts")
    return whole.assign_coords(lat=rows["lat"].iloc[-1], lon=rows["lon"].iloc[-1])


def _as_on_the_grid(store: Store, query: Query, point: xr.Dataset) -> xr.Dataset:
    """With the units and descriptions of the grid's variables."""
    for file in {issue.grid_file for issue in queries.issues(store, query) if issue.grid_file}:
        with points.opened(store, file) as grid:
            for name in set(grid) & set(point):
                point[name].attrs = grid[name].attrs
    return point


def _cube(rows: pd.DataFrame, labels: list[str], extras: pd.Index[str]) -> xr.Dataset:
    """CF wants time after the other dimensions. Text that changes by row stays in the CSV."""
    axes = [*(["model"] if rows["model"].nunique() > 1 else []), *labels, "lead", "issued"]
    numbers = [*DISTRIBUTION, *rows[extras].select_dtypes("number"), "revision", "degraded", "live"]
    if np.prod(rows[axes].nunique().to_numpy(float)) * len(numbers) > MOST_VALUES:
        raise BadInput("too many values for one dataset; choose a model, a target or a period")
    cases = rows.assign(live=rows["kind"] == "live").set_index(axes)
    data = cases[numbers].astype(float).to_xarray()
    valid = rows.groupby(["lead", "issued"])["valid"].first().to_xarray()
    return data.assign_coords(valid=valid)


def _described(name: str, given: dict[str, Any]) -> dict[str, Any]:
    field, _, statistic = name.rpartition("_")
    title = name.replace("_", " ")
    if statistic in STATISTICS:
        subject = str(given.get("long_name", field or "forecast")).removesuffix(f", {statistic}")
        given = given | {"long_name": f"{subject}, {STATISTICS[statistic]}"}
    if (unit := given.get("units")) in UDUNITS:
        given = given | {"units": UDUNITS[str(unit)], "comment": f"in {unit}"}
    return {"long_name": title} | given | DESCRIPTIONS.get(name, {})


def _encoding(name: str, data: xr.Dataset) -> dict[str, Any]:
    variable = data.variables[name]
    kind, is_axis = variable.dtype.kind, name in data.coords and variable.ndim < 2
    encoding: dict[str, Any] = {"_FillValue": None} if is_axis else {}
    if kind in "OUT":
        # As characters: a variable of strings that is named as its dimension breaks CF.
        return {"dtype": "S1"}
    if kind == "M":
        return encoding | TIME_ENCODING
    if kind in "iu" and variable.dtype.itemsize > 4:
        encoding["dtype"] = "int32"
    return encoding | ({"zlib": True, "complevel": 1} if variable.ndim > 1 else {})

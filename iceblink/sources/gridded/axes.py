"""Any file's axes as `(time | month | nothing, lat, lon)`."""

import re
from collections.abc import Hashable, Iterable

import numpy as np
import xarray as xr

from iceblink.errors import BadInput
from iceblink.models.box import wrap_longitude
from iceblink.models.regridding import Data
from iceblink.sources.gridded.times import decode_time, is_climatology

# An axis is known by its standard name, its unit or, failing both, its own name.
_AXES = {
    "lat": ("latitude", r"degrees?[_ ]?n(orth)?", r"(nav_)?lat(itude)?s?(_?\d*)"),
    "lon": ("longitude", r"degrees?[_ ]?e(ast)?", r"(nav_)?lon(g|gitude)?s?(_?\d*)"),
    "time": ("time", r"\w+ since .*", r"(valid_)?time(_counter)?|date"),
}
_VERTICAL = r"(n?depth|lev|zlev|z_t|z|altitude|height)\w*"


def surface_field(dataset: xr.Dataset, name: Hashable) -> xr.DataArray:
    """One variable, still unread, with our names for its axes and the level nearest the surface.

    On a curvilinear grid `lat` and `lon` are two-dimensional coordinates.
    """
    field = dataset[name]
    lat, lon, time = (_find_axis(dataset, field, axis) for axis in _AXES)
    if lat is None or lon is None:
        dims = ", ".join(map(str, field.dims)) or "none"
        raise BadInput(f"{name} has no latitude and longitude; its dimensions are {dims}")
    field = _with_place(field.drop_vars(list(field.coords)), dataset[lat], dataset[lon])
    field = _with_time(field, dataset, time)
    across = {*field["lat"].dims, *field["lon"].dims, "time", "month", "expver"}
    return field.isel({dim: _surface(dataset, dim) for dim in field.dims if dim not in across})


def is_gridded(dataset: xr.Dataset, name: Hashable) -> bool:
    axes = [_find_axis(dataset, dataset[name], axis) for axis in ("lat", "lon")]
    return None not in axes and name not in axes and dataset[name].dtype.kind in "fiub"


def arranged(field: xr.DataArray) -> xr.DataArray:
    """A rectilinear field with both axes ascending, and longitudes from -180 to 180."""
    lat = field["lat"].to_numpy().astype(float).round(4)
    lon = wrap_longitude(field["lon"].to_numpy().astype(float).round(4)).round(4)
    # Taking unique values also drops the column that some global grids repeat at the seam.
    (lat, rows), (lon, columns) = (np.unique(axis, return_index=True) for axis in (lat, lon))
    field = field.isel(lat=rows, lon=columns).transpose(..., "lat", "lon")
    return field.assign_coords(
        lat=("lat", lat, {"standard_name": "latitude", "units": "degrees_north"}),
        lon=("lon", lon, {"standard_name": "longitude", "units": "degrees_east"}),
    )


def thinned(data: Data, axes: Iterable[str], step_deg: float) -> Data:
    """Every so many cells, where the grid is at least twice as fine as `step_deg`."""
    steps = {axis: np.median(np.abs(np.diff(data[axis]))) for axis in axes}
    return data.thin({axis: max(1, int(step_deg / step + 0.01)) for axis, step in steps.items()})


def _find_axis(dataset: xr.Dataset, field: xr.DataArray, axis: str) -> Hashable | None:
    standard_name, unit, spelling = _AXES[axis]
    found = [
        name
        for name, variable in dataset.variables.items()
        if set(variable.dims) <= set(field.dims)
        and (variable.ndim <= 1 if axis == "time" else variable.ndim > 0)
        and (
            variable.attrs.get("standard_name") == standard_name
            or re.fullmatch(unit, str(variable.attrs.get("units", "")).strip(), re.IGNORECASE)
            or re.fullmatch(spelling, str(name), re.IGNORECASE)
        )
    ]
    return min(found, key=lambda n: (n not in field.dims, -dataset[n].ndim), default=None)


def _with_place(field: xr.DataArray, lat: xr.DataArray, lon: xr.DataArray) -> xr.DataArray:
    if not (np.abs(lat) <= 90.001).all() or not (np.abs(lon) <= 720).all():
        raise BadInput(f"{lat.name} and {lon.name} are not all in degrees north and east")
    if np.ptp(lat.to_numpy()) == 0 or np.ptp(lon.to_numpy()) == 0:
        raise BadInput(f"{field.name} is a point or a line, not a grid")
    if lat.ndim == lon.ndim == 1 and lat.dims != lon.dims:
        names = {lat.dims[0]: "lat", lon.dims[0]: "lon"}
        return field.rename(names).assign_coords(lat=lat.to_numpy(), lon=lon.to_numpy())
    if lat.ndim == 2 and lat.dims == lon.dims:
        across = ("row", "column")
        field = field.rename(dict(zip(lat.dims, across, strict=True)))
        return field.assign_coords(lat=(across, lat.to_numpy()), lon=(across, lon.to_numpy()))
    raise BadInput(f"{field.name} is a list of points, not a grid")


def _with_time(field: xr.DataArray, dataset: xr.Dataset, name: Hashable | None) -> xr.DataArray:
    if name is None or (dataset[name].ndim == 0 and "month" in field.dims):
        return _with_months(field, dataset)
    axis = dataset[name]
    if axis.size == 0:
        raise BadInput(f"{field.name} has no time step")
    field = field.rename({axis.dims[0]: "time"}) if axis.ndim else field.expand_dims("time")
    if "units" not in axis.attrs and np.array_equal(axis, np.arange(1, 13)):
        return field.rename(time="month").assign_coords(month=axis.to_numpy().astype(int))
    times = decode_time(dataset, str(name))
    if is_climatology(axis, times):
        months = times.astype("datetime64[M]").astype(int) % 12 + 1
        return _checked_months(field.rename(time="month").assign_coords(month=months))
    return field.assign_coords(time=times)


def _with_months(field: xr.DataArray, dataset: xr.Dataset) -> xr.DataArray:
    dim = next((d for d in field.dims if re.fullmatch("(?i)mon(th)?s?", str(d))), None)
    if dim is None:
        if "time" in field.dims and field.sizes["time"] > 1:
            raise BadInput(f"{field.name} has a time dimension but no dates")
        return field.squeeze("time") if "time" in field.dims else field
    months = dataset[dim].to_numpy()
    months = months + 1 if np.array_equal(months, np.arange(12)) else months
    return _checked_months(field.rename({dim: "month"}).assign_coords(month=months))


def _checked_months(field: xr.DataArray) -> xr.DataArray:
    months = field["month"].to_numpy().tolist()
    if len(set(months)) < len(months) or not set(months) <= set(range(1, 13)):
        raise BadInput(f"{field.name} is a climatology, which needs one step for each month 1-12")
    return field.assign_coords(month=field["month"].astype(int)).sortby("month")


def _surface(dataset: xr.Dataset, dim: Hashable) -> int:
    axis = dataset[dim]
    if axis.size == 1:
        return 0
    in_pressure = str(axis.attrs.get("units", "")).lower() in {"pa", "hpa", "millibars", "mb"}
    vertical = axis.attrs.get("axis") == "Z" or re.fullmatch(_VERTICAL, str(dim), re.IGNORECASE)
    if in_pressure or not vertical or axis.size == 0:
        raise BadInput(f"the dimension {dim!r} has {axis.size} entries; keep only one of them")
    return int(np.abs(axis.to_numpy()).argmin())

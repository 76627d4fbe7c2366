"""One variable of any CF dataset as a clean monthly, typical-month or static field."""

import logging
from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd
import xarray as xr

from iceblink.errors import BadInput
from iceblink.models.box import Box
from iceblink.models.regridding import crop
from iceblink.sources.gridded.axes import arranged, surface_field
from iceblink.sources.gridded.netcdf import check_size, loaded
from iceblink.sources.gridded.roles import Role
from iceblink.sources.gridded.times import month_starts
from iceblink.sources.gridded.units import in_stored_unit, without_fills

log = logging.getLogger(__name__)

VALUES_AT_ONCE = 10_000_000
LEAST_OF_A_MONTH = 2 / 3
SHORTEST_MONTHLY_STEP_DAYS = 20


class NoValues(BadInput):
    """A well-formed field that is missing everywhere."""


def normalise(
    dataset: xr.Dataset, name: Hashable, role: Role, unit: str | None = None, box: Box | None = None
) -> xr.DataArray:
    """The variable under its role's name and in its unit, with days averaged into months.

    A file of one day keeps its date and gains `attrs["daily"]`, to be averaged with its fellows.
    """
    field = _rows_of(surface_field(dataset, name), box)
    daily = field.sizes.get("time") == 1 and _says_daily(dataset)
    if "time" in field.dims and not daily:
        field = _without_empty_months(monthly_means(field, box))
    else:
        field = _in_memory(field, box)
    if field.isnull().all():
        raise NoValues(f"{name} has no value" + (f" in {box.label}" if box else ""))
    return in_stored_unit(field, role, unit).assign_attrs({"daily": 1} if daily else {})


def monthly_means(field: xr.DataArray, box: Box | None = None) -> xr.DataArray:
    """A `surface_field` by month, read a few months at a time. Thin months are left out."""
    months = month_starts(field["time"])
    whole = _whole_months(field, months)
    check_size(str(field.name), len(whole) * field.size // len(months))
    means = [
        _mean_by_month(_in_memory(field.isel(time=steps), box))
        for steps in _blocks(months, whole, field.size)
    ]
    return xr.concat(means, "time")


def _says_daily(dataset: xr.Dataset) -> bool:
    names = [str(field.attrs.get("long_name")) for field in dataset.values()]
    said = " ".join([*names, str(dataset.attrs.get("time_coverage_duration"))])
    words = set(said.lower().split())
    return bool(words & {"daily", "p1d"}) and "monthly" not in words


def _rows_of(field: xr.DataArray, box: Box | None) -> xr.DataArray:
    """Rows are cut before reading. Columns are not, since those across the seam read slowly."""
    if box is None or "lat" not in field.dims:
        return field
    if not box.holds_lat(field["lat"]).any() or not box.holds_lon(field["lon"]).any():
        raise NoValues(f"{field.name} has no cell in {box.label}")
    return field.isel(lat=box.holds_lat(field["lat"]))


def _in_memory(field: xr.DataArray, box: Box | None) -> xr.DataArray:
    field = without_fills(loaded(field))
    if "expver" in field.dims:  # ERA5 and ERA5T side by side, each NaN where the other is not
        field = field.max("expver", keep_attrs=True)
    if "lat" not in field.dims:
        from iceblink.sources.gridded.curvilinear import rectilinear  # SciPy is slow to import

        field = rectilinear(field)
    return crop(arranged(field), box) if box else arranged(field)


def _blocks(months: pd.DatetimeIndex, whole: pd.DatetimeIndex, size: int) -> Iterator[np.ndarray]:
    at_once = max(1, VALUES_AT_ONCE * months.nunique() // size)
    for start in range(0, len(whole), at_once):
        yield np.flatnonzero(months.isin(whole[start : start + at_once]))


def _mean_by_month(field: xr.DataArray) -> xr.DataArray:
    field = field.drop_duplicates("time", keep="last")
    field = field.assign_coords(time=month_starts(field["time"]))
    if field.indexes["time"].is_unique:
        return field.sortby("time")
    return field.groupby("time").mean(keep_attrs=True)


def _whole_months(field: xr.DataArray, months: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """The months whose steps stand for at least two thirds of their days."""
    times = field.indexes["time"]
    steps_days = np.diff(np.unique(times)) / np.timedelta64(1, "D")
    if not steps_days.size or np.median(steps_days) >= SHORTEST_MONTHLY_STEP_DAYS:
        return months.unique().sort_values()
    counts = months[~times.duplicated()].value_counts().sort_index()
    seen = pd.DatetimeIndex(counts.index)
    enough = counts.to_numpy() * np.median(steps_days) >= LEAST_OF_A_MONTH * seen.days_in_month
    if not enough.any():
        raise BadInput(f"{field.name} covers too few days of {_named(seen)} for a monthly mean")
    if not enough.all():
        log.warning("%s: too few days in %s, left out", field.name, _named(seen[~enough]))
    return pd.DatetimeIndex(seen.to_numpy()[enough])


def _without_empty_months(field: xr.DataArray) -> xr.DataArray:
    """An empty month is no observation, and must not replace a stored one."""
    filled = field.notnull().any(["lat", "lon"]).to_numpy()
    empty = _named(field.indexes["time"][~filled])
    if not filled.any():
        raise NoValues(f"{field.name} has no value: it is all NaN in {empty}")
    if empty:
        log.warning("%s is all NaN in %s, left out", field.name, empty)
    return field.isel(time=filled)


def _named(months: pd.DatetimeIndex) -> str:
    names = list(months.strftime("%Y-%m"))
    return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "")

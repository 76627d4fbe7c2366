"""CF time axes, in any calendar, as ordinary timestamps."""

import re

import cftime
import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from iceblink.errors import BadInput

# Climatologies are commonly dated in year 0 or 1.
FIRST_REAL_YEAR = 1700
_LONG_FEBRUARY = ("360_day", "all_leap")
_ORIGIN = re.compile(r"\s*(\w+) since (\d+)-(\d+)")


def decode_time(dataset: xr.Dataset, name: str) -> NDArray[np.datetime64]:
    """The axis as timestamps, each inside the period that its step stands for."""
    axis = dataset[name]
    if axis.dtype.kind == "M":
        return np.atleast_1d(axis.to_numpy()).astype("datetime64[s]")
    units, calendar = str(axis.attrs.get("units", "")), str(axis.attrs.get("calendar", "standard"))
    try:
        return _decode(_numbers(dataset, axis), units.lower(), calendar.lower())
    except (ValueError, OverflowError, TypeError) as error:
        raise BadInput(f"the times in {name!r} (unit {units!r}) cannot be read: {error}") from None


def is_climatology(axis: xr.DataArray, times: NDArray[np.datetime64]) -> bool:
    """Twelve typical months, as opposed to the months of one year."""
    undated = times.max() < np.datetime64(str(FIRST_REAL_YEAR))
    return bool(undated) or ("climatology" in axis.attrs and len(times) == 12)


def time_index(data: xr.DataArray | xr.Dataset) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(data["time"].to_numpy())


def month_starts(times: xr.DataArray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(times.to_numpy().astype("datetime64[M]").astype("datetime64[ns]"))


def _numbers(dataset: xr.Dataset, axis: xr.DataArray) -> NDArray[np.float64]:
    """Some models stamp a mean with the end of its period, which is the next month's start."""
    numbers = np.atleast_1d(axis.to_numpy()).astype(float)
    if not np.isfinite(numbers).all():
        raise ValueError("one is missing")
    if (bounds := axis.attrs.get("bounds")) in dataset.variables:
        periods = dataset[bounds].to_numpy().reshape(len(numbers), -1).astype(float)
        return np.where(numbers == periods[:, -1], periods.mean(axis=1), numbers)
    return numbers


def _decode(numbers: NDArray[np.float64], units: str, calendar: str) -> NDArray[np.datetime64]:
    origin = _ORIGIN.match(units)
    if origin is None:
        return _from_digits(numbers)
    if origin[1].startswith("month"):
        first = np.datetime64(f"{int(origin[2]):04d}-{int(origin[3]):02d}")
        return np.asarray(first + np.floor(numbers).astype(int), "datetime64[s]")
    calendar = "proleptic_gregorian" if int(origin[2]) == 0 else calendar
    dates = cftime.num2date(numbers, _spelled(units), calendar)
    return np.array([_timestamp(date) for date in dates], "datetime64[s]")


def _spelled(units: str) -> str:
    """Lower case but for the letters of an ISO 8601 time."""
    unit, since, origin = units.partition(" since ")
    return unit + since + origin.upper()


def _from_digits(numbers: NDArray[np.float64]) -> NDArray[np.datetime64]:
    """Dates written as 20240131 or 202401."""
    texts = [f"{number:.0f}" for number in np.floor(numbers)]
    layout = {8: "%Y%m%d", 6: "%Y%m"}.get(len(texts[0]))
    if layout is None:
        raise ValueError("they need a unit such as 'days since 1970-01-01'")
    return pd.to_datetime(texts, format=layout).to_numpy().astype("datetime64[s]")


def _timestamp(date: cftime.datetime) -> str:
    day = min(date.day, 28) if date.month == 2 and date.calendar in _LONG_FEBRUARY else date.day
    return f"{date.year:04d}-{date.month:02d}-{day:02d}T{date.hour:02d}:{date.minute:02d}"

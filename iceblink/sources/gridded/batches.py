"""Normalised fields as the batches that `iceblink.models.fields` reads back."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from iceblink.errors import BadInput
from iceblink.models.box import Box, edges_label
from iceblink.sources.gridded.times import time_index
from iceblink.sources.source import Batch, Data

# From a month's first day until its mean is usually out.
USUAL_DELAY = pd.Timedelta(days=32)
LEAST_KEPT = 0.5


def pulled(field: xr.DataArray, product: str, box: Box, delay: pd.Timedelta) -> Iterator[Batch]:
    """A download, as one part for each year."""
    series = f"{field.name}/{product}/{box.label}"
    if "time" not in field.dims:
        yield Batch(series, field.to_dataset(), delay)
        return
    for year in time_index(field).year.unique():
        yield Batch(series, of_year(field, year).to_dataset(), delay, part=str(year))


def of_year(field: xr.DataArray, year: int) -> xr.DataArray:
    return field.isel(time=time_index(field).year == year)


def from_file(field: xr.DataArray, product: str, delay: pd.Timedelta = USUAL_DELAY) -> Batch:
    """A user's file. Files of one variable and grid join up, and the same months replace."""
    name = re.sub(r"[^a-z0-9]+", "_", product.lower()).strip("_")[:40] or "field"
    name += "_climatology" if "month" in field.dims else ""
    part = span_label(field)
    if field.attrs.get("daily"):
        name, part = f"{name}_days", f"{time_index(field)[0]:%Y-%m-%d}"
        delay -= pd.Timedelta(days=30)
    return Batch(f"{field.name}/{name}/{grid_label(field)}", field.to_dataset(), delay, part)


def grid_label(data: xr.DataArray | xr.Dataset) -> str:
    """Such as `60.5N-89.5N-35.5W-55.5E-30x92`: the outer centres, then rows by columns."""
    lat, lon = data["lat"].to_numpy(), data["lon"].to_numpy()
    edges = edges_label(lat[0], lat[-1], lon[0], lon[-1])
    return f"{edges}-{len(lat)}x{len(lon)}"


def span_label(data: xr.DataArray | xr.Dataset) -> str:
    if "time" in data.dims:
        months = time_index(data).strftime("%Y-%m")
        return f"{months[0]}_{months[-1]}_{len(months)}"
    return ""


def check_not_emptied(batch: Batch, before: Data) -> None:
    """Refuse a revision that has lost months, or most of its values, as outages produce."""
    now, then = _counts(batch.data), _counts(before)
    lost = then.index[now.reindex(then.index, fill_value=0) < LEAST_KEPT * then]
    if len(lost):
        raise BadInput(f"{batch.series} has lost most of the values stored for {lost[0]}")


def _counts(data: Data) -> "pd.Series[Any]":
    """How many values each month has."""
    if isinstance(data, pd.DataFrame):
        return data.set_index(data["time"].dt.strftime("%Y-%m")).drop(columns="time").count(axis=1)
    if "time" not in data.dims:
        return pd.Series([], dtype=int)
    counts = np.sum([field.count(["lat", "lon"]) for field in data.values()], axis=0)
    return pd.Series(counts, time_index(data).strftime("%Y-%m")).groupby(level=0).sum()

"""Monthly ocean and weather fields by role, from whichever sources a view has.

A gridded series is named `<role>/<product>/<extent>` and holds one variable, named
after its role, in the role's unit.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from iceblink.models.box import Box
from iceblink.models.contract import View
from iceblink.models.regridding import cell_areas_m2, crop

# Between fields that are otherwise as good: a user's own, then the better product.
SOURCES = ("grid", "copernicus", "era5", "oisst", "altimetry", "wind")
KINDS = ("monthly", "climatology", "static")
SHORT_RECORD_MONTHS = 24
BEHIND = pd.Timedelta(days=366)


@dataclass(frozen=True, eq=False)
class Field:
    """One product's values: `(time | month | nothing, lat, lon)`, with gaps as NaN."""

    source: str
    series: str
    values: xr.DataArray

    @property
    def name(self) -> str:
        """Stays the same from issue to issue, so that a fit can ask for its own field."""
        return f"{self.source}:{self.series}"

    @property
    def product(self) -> str:
        return self.series.split("/")[1]

    @property
    def kind(self) -> Literal["monthly", "climatology", "static"]:
        if "time" in self.values.dims:
            return "monthly"
        return "climatology" if "month" in self.values.dims else "static"

    @property
    def last_month(self) -> pd.Timestamp | None:
        return self.values.indexes["time"][-1] if self.kind == "monthly" else None


def all_fields(view: View, role: str, box: Box, since: pd.Timestamp | None = None) -> list[Field]:
    """Every stored field of the role with values in the box, cut to it, the best first."""
    found = [
        Field(source, series, values)
        for source in SOURCES
        for series in view.series(source)
        if series.startswith(f"{role}/")
        and (values := _values(view.grid(source, series, since), role, box)) is not None
    ]
    return _ranked(found)


def _values(stored: xr.Dataset | None, role: str, box: Box) -> xr.DataArray | None:
    if stored is None:
        return None
    values = crop(stored[role], box)
    if "time" in values.dims:
        values = values.resample(time="MS").mean() if values.attrs.get("daily") else values
        values = values.isel(time=values.notnull().any(["lat", "lon"]))
    return values if values.notnull().any() else None


def _ranked(fields: list[Field]) -> list[Field]:
    """Wide before partial, dated before typical, long before short, current before ended."""
    widest = max(map(_extent_m2, fields), default=0.0)
    newest = max(filter(None, (field.last_month for field in fields)), default=pd.Timestamp.min)

    def rank(field: Field) -> tuple[int, ...]:
        months = field.values.sizes.get("time", 0)
        return (
            _extent_m2(field) < 0.7 * widest,
            KINDS.index(field.kind),
            months < SHORT_RECORD_MONTHS,
            field.last_month is not None and newest - field.last_month > BEHIND,
            SOURCES.index(field.source),
            -months,
        )

    return sorted(fields, key=rank)


def _extent_m2(field: Field) -> float:
    return float(np.sum(cell_areas_m2(field.values["lat"], field.values["lon"])))

"""The stored fields on the cells of a box: which cells are sea, and a record of each variable."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr
from scipy.ndimage import median_filter

from iceblink.models.arrays import Array, Floats
from iceblink.models.box import Box
from iceblink.models.carbon.features import (
    GAP_FREE_CHLOROPHYLL,
    SATELLITE_CHLOROPHYLL,
    as_month_numbers,
    transformed,
)
from iceblink.models.carbon.flux import WEIBULL_MOMENT_RATIO, wind_second_moment_m2_s2
from iceblink.models.carbon.records import Record, mean_of_known
from iceblink.models.contract import View
from iceblink.models.fields import Field, all_fields
from iceblink.models.regridding import regrid

ROLES = {
    "sst_c": "sst",
    "sss": "salinity",
    "mld_m": "mld",
    SATELLITE_CHLOROPHYLL: "chl",
    GAP_FREE_CHLOROPHYLL: "chl_model",
}
KM_PER_DEGREE = 111.2
NEAR_KM = (60.0,)
"""Predictors are carried only as far as a coast or a cloud hides them."""
EVERYWHERE_KM = (60.0, 150.0, 400.0, 1500.0, 6000.0)
ICE_THAT_BLINDS_A_SATELLITE = 0.15


@dataclass(frozen=True, eq=False)
class Surface:
    """Longitudes run east from the box's western edge, so neighbours stay so at the date line."""

    view: View
    box: Box

    @cached_property
    def lat(self) -> Floats:
        return self.box.centres(1.0)[0]

    @cached_property
    def lon(self) -> Floats:
        centres = self.box.centres(1.0)[1]
        return centres[np.argsort((centres - self.box.west) % 360)]

    def cells_of(self, rows: pd.DataFrame) -> tuple[Array, Array]:
        """The row and column of the cell that holds each position, which must be in the box."""
        north = np.floor(rows["lat"].to_numpy() - self.box.south).astype(int)
        east = np.floor((rows["lon"].to_numpy() - self.box.west + 0.5) % 360 - 0.5).astype(int)
        return north.clip(0, len(self.lat) - 1), east.clip(0, len(self.lon) - 1)

    @cached_property
    def sea_fraction(self) -> Floats | None:
        """From a land field, else from where there is a sea temperature; None without either."""
        if self._land is not None:
            land = regrid(self._land, self.lat, self.lon).to_numpy().astype(float)
            return np.asarray(1 - np.nan_to_num(land, nan=1.0))
        if not (fields := all_fields(self.view, "sst", self.box)):
            return None
        known = fields[0].values.notnull()
        sea = known.any([name for name in known.dims if name not in ("lat", "lon")])
        return np.asarray(
            np.nan_to_num(regrid(sea.astype(float), self.lat, self.lon).to_numpy().astype(float))
        )

    @cached_property
    def predictors(self) -> dict[str, Record]:
        """In the scale in which models use them, so that anomalies of logarithms stay positive."""
        records = {name: self._record(role, name) for name, role in ROLES.items()}
        return {name: self._fill(each, NEAR_KM) for name, each in records.items() if each}

    @cached_property
    def drivers(self) -> dict[str, Record]:
        """What the flux is made from, by role, with no gap left in a month that has any value."""
        records = {
            "sst": self.predictors.get("sst_c"),
            "salinity": self.predictors.get("sss"),
            "ice": self._record("ice"),
            "pressure": self._record("pressure"),
        }
        found = {role: self._fill(each, EVERYWHERE_KM) for role, each in records.items() if each}
        return found | self._winds(found.get("ice"))

    @cached_property
    def _land(self) -> xr.DataArray | None:
        static = (each for each in all_fields(self.view, "land", self.box) if each.kind == "static")
        return next((each.values for each in static), None)

    def _fill(self, record: Record, reaches: tuple[float, ...]) -> Record:
        east_km = KM_PER_DEGREE * np.cos(np.radians(self.lat.mean()))
        return record.filled(reaches, (KM_PER_DEGREE, east_km))

    def _on_cells(self, field: Field, name: str) -> Floats:
        values = regrid(field.values, self.lat, self.lon, land=self._land)
        if field.kind == "climatology":
            values = values.reindex(month=np.arange(1, 13))
        return transformed(name, values.to_numpy().astype(float))

    def _record(self, role: str, predictor: str = "") -> Record | None:
        """The best product, with the months that only others have."""
        fields = all_fields(self.view, role, self.box)
        if not fields:
            return None
        shape = (len(self.lat), len(self.lon))
        record = Record(fields[0].name, np.empty(0, int), np.empty((0, *shape)))
        for field in fields:
            if field.kind == "monthly":
                months = as_month_numbers(field.values["time"])
                other = Record(field.name, months, self._on_cells(field, predictor))
                record = _joined(record, other, measured_only=bool(predictor))
            elif record.climatology is None and not (predictor and len(record.months)):
                usual = np.broadcast_to(self._on_cells(field, predictor), (12, *shape))
                record = replace(record, climatology=usual)
        return record

    def _winds(self, ice: Record | None) -> dict[str, Record]:
        """The mean speed and its second moment; either stands in for the other."""
        wind, squared = (
            record and self._fill(self._steadied(record, ice), EVERYWHERE_KM)
            for record in (self._record("wind"), self._record("wind_squared"))
        )
        if wind is None and squared is None:
            return {}
        if squared is not None:
            rooted = _mapped(squared, lambda values: np.sqrt(values / WEIBULL_MOMENT_RATIO))
            wind = rooted if wind is None else _joined(wind, rooted)
        assert wind is not None
        implied = _mapped(wind, wind_second_moment_m2_s2)
        if squared is not None:
            usual = implied.climatology if squared.climatology is None else squared.climatology
            implied = replace(_joined(squared, implied), climatology=usual)
        return {"wind": wind, "wind_squared": implied}

    def _steadied(self, wind: Record, ice: Record | None) -> Record:
        """A satellite's winds, known by their gaps, are wild near ice and with few passes."""
        sea = np.ones(wind.values.shape[1:]) if self.sea_fraction is None else self.sea_fraction
        patchy = (np.isnan(wind.values) & (sea > 0.9)).any(axis=(1, 2))
        if not patchy.any():
            return wind
        seen = wind.values[patchy]
        if ice is not None:
            blind = ice.expected(wind.months[patchy]) > ICE_THAT_BLINDS_A_SATELLITE
            seen = np.where(blind, np.nan, seen)
        filled = self._fill(Record(wind.name, wind.months[patchy], seen), EVERYWHERE_KM).values
        values = wind.values.copy()
        values[patchy] = np.where(np.isnan(seen), np.nan, median_filter(filled, (1, 3, 5)))
        return replace(wind, values=values)


def _mapped(record: Record, convert: Callable[[Floats], Floats]) -> Record:
    usual = None if record.climatology is None else convert(record.climatology)
    return replace(record, values=convert(record.values), climatology=usual)


def _joined(best: Record, other: Record, measured_only: bool = False) -> Record:
    """`best` with the months that only `other` has.

    A predictor takes another product only after a shift by their measured difference.
    """
    extra, shared = other.months[~best.has(other.months)], other.months[best.has(other.months)]
    values = other.observed(extra)
    if measured_only and other.name != best.name:
        if len(shared):
            values += np.nan_to_num(mean_of_known(best.observed(shared) - other.observed(shared)))
        else:
            return best
    months = np.concatenate([best.months, extra])
    order = np.argsort(months)
    return replace(best, months=months[order], values=np.concatenate([best.values, values])[order])

"""Samples and map cells with their predictors, both read from the same fields."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from iceblink.models.arrays import Array, Floats
from iceblink.models.box import Box
from iceblink.models.carbon.atmosphere import Air
from iceblink.models.carbon.features import (
    PREDICTORS,
    as_times,
    month_number,
    restored,
    transformed,
)
from iceblink.models.carbon.geography import in_baltic
from iceblink.models.carbon.observations import air_of, cell_samples, within
from iceblink.models.carbon.records import Record
from iceblink.models.carbon.surface import Surface
from iceblink.models.contract import View

FEWEST_PAIRS = 20
LEAST_SEA_FRACTION = 0.25
"""Less water is often lakes, so such a cell is mapped only if a ship has been there."""


@dataclass(frozen=True, eq=False)
class Scene:
    """All that one view shows of the box, and of the wider one whose samples are learnt from."""

    view: View
    box: Box
    wide: Box

    @cached_property
    def surface(self) -> Surface:
        return Surface(self.view, self.wide)

    @cached_property
    def air(self) -> Air:
        return self.view.once(air_of)

    @cached_property
    def _own_samples(self) -> pd.DataFrame:
        rows = within(self.view.once(cell_samples), self.wide)
        baltic = in_baltic(rows["lat"].to_numpy(), rows["lon"].to_numpy())
        rows = rows[~baltic | rows.index.isin(within(rows, self.box).index)]
        return rows.assign(co2_ppm=self.air.trend_ppm(month_number(rows))).reset_index(drop=True)

    @cached_property
    def _matches(self) -> dict[str, Floats]:
        """Each field at the samples, if it meets enough of them for a model to learn it."""
        rows, records = self._own_samples, self.surface.predictors
        found = {name: self._at(record, rows) for name, record in records.items()}
        return {
            name: each for name, each in found.items() if np.isfinite(each).sum() >= FEWEST_PAIRS
        }

    @cached_property
    def samples(self) -> pd.DataFrame:
        rows = self._own_samples
        return rows.assign(**{name: _matched(rows, name, at) for name, at in self._matches.items()})

    @property
    def matched_fields(self) -> list[str]:
        return [self.surface.predictors[name].name for name in self._matches]

    @cached_property
    def sea_fraction(self) -> Floats:
        """Without any field, only the cells that a ship has sampled are known to be sea."""
        known = self.surface.sea_fraction
        return self._sampled.astype(float) if known is None else known

    @cached_property
    def _sampled(self) -> Array:
        sampled = np.zeros((len(self.surface.lat), len(self.surface.lon)), bool)
        sampled[self.surface.cells_of(self._own_samples)] = True
        return sampled

    @cached_property
    def mapped(self) -> Array:
        """Which of the surface's cells, (lat, lon), are sea in the box."""
        inside = np.outer(
            self.box.holds_lat(self.surface.lat), self.box.holds_lon(self.surface.lon)
        )
        return inside & (self.sea_fraction >= np.where(self._sampled, 0.01, LEAST_SEA_FRACTION))

    @cached_property
    def cells(self) -> pd.DataFrame:
        north, east = np.nonzero(self.mapped)
        return pd.DataFrame({"lat": self.surface.lat[north], "lon": self.surface.lon[east]})

    def rows(self, months: Array, fields: list[str]) -> pd.DataFrame:
        """Every mapped cell in each month in turn, with predictors from the named fields only."""
        every_month = np.repeat(months, len(self.cells))
        columns = {name: np.full(len(every_month), np.nan) for name in PREDICTORS}
        for name, record in self.surface.predictors.items():
            if record.name in fields:
                values = record.known(months) if record.is_short else record.expected(months)
                columns[name] = restored(name, values[:, self.mapped].ravel())
        return pd.concat([self.cells] * len(months), ignore_index=True).assign(
            time=as_times(every_month),
            co2_ppm=self.air.trend_ppm(every_month),
            **columns,
        )

    def _at(self, record: Record, rows: pd.DataFrame) -> Floats:
        months, which = np.unique(month_number(rows), return_inverse=True)
        return record.known(months)[which, *self.surface.cells_of(rows)]


def _matched(rows: pd.DataFrame, name: str, field: Floats) -> Floats:
    """The field; beyond its reach a sample's own value, shifted by their measured difference."""
    own = pd.Series(transformed(name, rows[name].to_numpy(float)))
    differences = (pd.Series(field) - own).groupby(rows["source"])
    shift = differences.transform("median").where(differences.transform("count") >= FEWEST_PAIRS)
    return restored(name, np.where(np.isnan(field), own + shift, field))

"""Sea-surface height around a coast, as the models use it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from iceblink.models.arrays import Floats
from iceblink.models.sea_level.climate import cell_anomalies, complete_cells
from iceblink.models.sea_level.coast import Coast, cells_within, distances_km

MOST_CELLS = 6000
FEWEST_MONTHS = 36
FARTHEST_KM = 150
LOCAL_KM = 60
NEARBY_KM = 100
NEARBY_CELLS = 120


@dataclass(frozen=True)
class Altimetry:
    """Millimetres as [month, cell] on the records' rows; a month is whole or all NaN."""

    heights: Floats
    places: Floats
    product: str = ""

    @cached_property
    def months(self) -> np.ndarray:
        """Whether each month has heights."""
        return np.asarray(np.isfinite(self.heights[:, 0]))

    @property
    def last_row(self) -> int:
        return int(np.flatnonzero(self.months)[-1])

    @cached_property
    def anomalies(self) -> Floats:
        """From each cell's trend and season; zero in a month without heights."""
        return cell_anomalies(self.heights)

    @cached_property
    def pattern(self) -> Floats:
        """Departures from the basin's mean, scaled so that eddies do not drown the quiet cells."""
        departures = self.anomalies - self.anomalies.mean(axis=1, keepdims=True)
        return np.asarray(departures / np.maximum(departures[self.months].std(axis=0), 1.0))

    def reaches(self, gauges: Floats) -> bool:
        return bool(distances_km(gauges, self.places).min() < FARTHEST_KM)

    def local(self, gauges: Floats) -> Floats:
        """The height off some gauges, averaged over enough cells to lose the mapping noise."""
        weights = np.exp(-0.5 * (self._beyond_nearest_km(gauges) / LOCAL_KM) ** 2)
        return np.asarray(
            self.heights @ (weights / weights.sum(axis=1, keepdims=True)).mean(axis=0)
        )

    def slopes(self, gauges: Floats) -> Floats:
        """Nearby cells less their mean: currents and wind tilt the sea towards a coast."""
        weights = np.exp(-self._beyond_nearest_km(gauges) / NEARBY_KM).mean(axis=0)
        cells = np.argsort(-weights)[:NEARBY_CELLS]
        weights, nearby = weights[cells] / weights[cells].sum(), self.anomalies[:, cells]
        return np.asarray((nearby - (nearby @ weights)[:, None]) * np.sqrt(weights))

    def _beyond_nearest_km(self, gauges: Floats) -> Floats:
        distances = distances_km(gauges, self.places)
        return np.asarray(distances - distances.min(axis=1, keepdims=True))


def read_altimetry(
    metres: xr.DataArray, coast: Coast, months: pd.Index, product: str = ""
) -> Altimetry | None:
    """None if too little of the field lies on the coast and in the months."""
    heights, places = cells_within(metres, coast, MOST_CELLS)
    table = pd.DataFrame(1000 * heights, metres.indexes["time"]).reindex(months)
    heights, kept = complete_cells(table)
    if np.isfinite(heights).any(axis=1).sum() < FEWEST_MONTHS:
        return None
    return Altimetry(heights, places[kept], product)

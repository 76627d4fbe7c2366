"""What each month was expected to bring, judged from the same calendar month of earlier years.

No value informs its own expectation, so anomalies in training are like those of a live forecast.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from iceblink.models.arrays import Floats
from iceblink.models.baselines import FEWEST_YEARS, by_year, ratio

# Chosen on the years before 2011. The level follows recent years; the slope needs them all.
LEVEL_HALF_LIFE_YEARS = 6.0
SLOPE_SHRINKAGE = 600.0
SCATTER_HALF_LIFE_YEARS = 12.0
# A sea that is empty or full has almost no scatter, and its rare anomalies must not dominate.
SHARED_VARIANCE = 0.1
LARGEST_ANOMALY = 5.0


@dataclass(frozen=True)
class Climate:
    """Each array is (month, series), and runs twelve months past the values it was made from."""

    expected: Floats
    scatter: Floats
    unit: Floats

    def standardise(self, values: Floats) -> Floats:
        """Anomalies in units; NaN where the value or its expectation is unknown."""
        anomalies = (values - self.expected[: len(values)]) / self.unit[: len(values)]
        return anomalies.clip(-LARGEST_ANOMALY, LARGEST_ANOMALY)


def climate(values: Floats) -> Climate:
    """A recent level carried forward by a shrunk trend, for quantities that are never negative."""
    table = by_year(values, 12)
    line = _line(table).clip(min=0)
    variance = _earlier_mean((table - line) ** 2, SCATTER_HALF_LIFE_YEARS, fewest=2)
    expected, variance = (np.concatenate(part)[: len(values) + 12] for part in (line, variance))
    shared = pd.DataFrame(variance).rolling(12, min_periods=1).mean().to_numpy()
    unit = np.sqrt(variance + SHARED_VARIANCE * shared + 1e-24)
    return Climate(expected, np.sqrt(variance), unit)


def _line(table: Floats) -> Floats:
    now = np.arange(len(table), dtype=float)[:, None, None]
    years = np.where(np.isfinite(table), now, np.nan)
    year, value, square, product = (
        _earlier_mean(part, np.inf) for part in (years, table, years**2, years * table)
    )
    count = np.maximum(np.isfinite(table).cumsum(axis=0) - np.isfinite(table), 1)
    slope = (product - year * value) / (square - year**2 + SLOPE_SHRINKAGE / count)
    level, centre = (_earlier_mean(part, LEVEL_HALF_LIFE_YEARS) for part in (table, years))
    return np.asarray(level + slope * (now - centre))


def _earlier_mean(table: Floats, half_life: float, fewest: int = FEWEST_YEARS) -> Floats:
    """For each year, the weighted mean of the years before it."""
    age = np.subtract.outer(np.arange(len(table)), np.arange(len(table)))
    weights, known = np.tril(0.5 ** (np.abs(age) / half_life), -1), np.isfinite(table)
    total = np.tensordot(weights, np.where(known, table, 0.0), 1)
    enough = known.cumsum(axis=0) - known >= fewest
    return ratio(total, np.tensordot(weights, known, 1) * enough)

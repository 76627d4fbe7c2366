"""The air's CO2 for any month, from records that end before the present."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from iceblink.errors import NotEnoughData
from iceblink.models.arrays import Array, Floats
from iceblink.models.carbon.features import month_number

STIFFNESS = 30_000.0
"""Of the trend. It then bends over about two years, and not with the seasons."""
GROWTH_MONTHS = 72
USUAL_GROWTH_PPM_MONTH = 0.2
FEWEST_MONTHS_FOR_A_SEASON = 24


@dataclass(frozen=True)
class Air:
    """A smooth trend from the month numbered `first` on, and a seasonal cycle about it."""

    first: int
    trend: Floats
    season: Floats
    is_local: bool = True

    @property
    def last_month(self) -> pd.Timestamp:
        return pd.Timestamp(np.datetime64(self.first + len(self.trend) - 1, "M"))

    def trend_ppm(self, months: Array) -> Floats:
        """Beyond either end of the record, growth goes on as in the six years nearest."""
        step, last = months - self.first, len(self.trend) - 1
        early, late = _growth(self.trend[:GROWTH_MONTHS]), _growth(self.trend[-GROWTH_MONTHS:])
        beyond = early * np.minimum(step, 0) + late * np.maximum(step - last, 0)
        return np.asarray(self.trend[step.clip(0, last)] + beyond)

    def xco2_ppm(self, months: Array) -> Floats:
        return np.asarray(self.trend_ppm(months) + self.season[months % 12])


def fit_air(records: Sequence[pd.DataFrame]) -> Air:
    """From tables of `time, xco2_ppm`, the most local first.

    They share one trend, so the one that is most up to date carries the others forward. Level
    and season are those of the first that is long enough to show them.
    """
    series = [rows["xco2_ppm"].groupby(month_number(rows)).mean().dropna() for rows in records]
    series = sorted(filter(len, series), key=lambda each: not _shows_the_season(each))
    if not series:
        raise NotEnoughData("carbon needs the air's CO2: run `iceblink ingest co2`")
    first = int(min(each.index[0] for each in series))
    length = max(each.index[-1] for each in series) - first + 1
    design = np.vstack([_design(series, at, first, length) for at in range(len(series))])
    expected = [each - USUAL_GROWTH_PPM_MONTH * (each.index - first) for each in series]
    values = np.concatenate(expected)
    solution = np.linalg.solve(
        design.T @ design + _penalty(length, len(series)), design.T @ (values - values.mean())
    )
    offsets = solution[length : length + 12]
    trend = solution[:length] + USUAL_GROWTH_PPM_MONTH * np.arange(length) + values.mean()
    return Air(first, trend + offsets.mean(), offsets - offsets.mean())


def _shows_the_season(series: "pd.Series[float]") -> bool:
    return len(series) >= FEWEST_MONTHS_FOR_A_SEASON and len(set(series.index % 12)) == 12


def _design(series: Sequence["pd.Series[float]"], at: int, first: int, length: int) -> Floats:
    """Unknowns: the trend in each month, then each record's offset in each calendar month."""
    months = series[at].index.to_numpy()
    offsets = np.eye(12 * len(series))[12 * at + months % 12]
    return np.hstack([np.eye(length)[months - first], offsets])


def _penalty(length: int, records: int) -> Floats:
    """Weak terms beside the stiffness keep a short record at the usual growth."""
    steps, bends = (np.diff(np.eye(length), order, axis=0) for order in (1, 2))
    penalty = 1e-3 * np.eye(length + 12 * records)
    penalty[:length, :length] = STIFFNESS * bends.T @ bends + steps.T @ steps
    return penalty


def _growth(trend: Floats) -> float:
    if len(trend) < FEWEST_MONTHS_FOR_A_SEASON:
        return USUAL_GROWTH_PPM_MONTH
    return float(trend[-1] - trend[0]) / (len(trend) - 1)

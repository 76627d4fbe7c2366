"""The forecasts to beat, for any monthly series.

`values` is (month, series): consecutive months up to the one before the issue, NaN where
missing. Results are NaN for a series and calendar month with too few years.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from iceblink.models.arrays import Floats, Integers
from iceblink.models.scores import NORMAL_QUANTILES

Line = Callable[[Floats, int], Floats]
"""A way to fit trend and season, with the arguments and result of `trend_and_season`."""

FEWEST_YEARS = 5


@dataclass(frozen=True)
class Normal:
    """Normal forecasts, (lead, series)."""

    mean: Floats
    spread: Floats

    @property
    def quantiles(self) -> Floats:
        return np.asarray(self.mean[..., None] + self.spread[..., None] * NORMAL_QUANTILES)


def by_year(values: Floats, extra_months: int = 0) -> Floats:
    """(year, month, ...), padded at the end with NaN to whole years."""
    years = -(-(len(values) + extra_months) // 12)
    padded = np.full((12 * years, *values.shape[1:]), np.nan)
    padded[: len(values)] = values
    return padded.reshape(years, 12, *values.shape[1:])


def ratio(numerator: Floats, denominator: Floats, otherwise: float = np.nan) -> Floats:
    """The quotient where the denominator is positive."""
    result = np.full(np.broadcast(numerator, denominator).shape, otherwise)
    return np.asarray(np.divide(numerator, denominator, out=result, where=denominator > 0))


def trend_and_season(values: Floats, horizon: int = 0) -> Floats:
    """A straight line through each calendar month: (month + horizon, series)."""
    table = by_year(values, horizon)
    known = np.isfinite(table)
    years = np.arange(len(table), dtype=np.float64)[:, None, None]
    count = np.where(known.sum(axis=0) >= FEWEST_YEARS, known.sum(axis=0), 0.0)
    table = np.where(known, table, 0.0)
    centred = years - ratio((years * known).sum(axis=0), count)
    slope = ratio((centred * table).sum(axis=0), (centred**2 * known).sum(axis=0))
    line = ratio(table.sum(axis=0), count) + slope * centred
    return line.reshape(-1, values.shape[1])[: len(values) + horizon]


def months_behind(values: Floats) -> Integers:
    """How many of each series' newest months are missing."""
    known = np.isfinite(values[::-1])
    return np.where(known.any(axis=0), known.argmax(axis=0), len(values))


def trend_season(values: Floats, horizon: int, line: Line = trend_and_season) -> Normal:
    """Trend and season, with the scatter of each calendar month about its line."""
    usual = line(values, horizon)
    spread = _scatter(by_year(values - usual[: len(values)]), fitted=2)
    return Normal(usual[len(values) :], spread[np.arange(len(values), len(usual)) % 12])


def damped_persistence(values: Floats, horizon: int, line: Line = trend_and_season) -> Normal:
    """Trend and season, plus the last anomaly times its regression coefficient.

    The coefficient belongs to the pair of calendar months. A series that ends early starts
    from its own last month.
    """
    usual = line(values, horizon)
    anomalies = np.vstack([values, np.full((horizon, values.shape[1]), np.nan)]) - usual
    mean, spread = np.full((2, horizon, values.shape[1]), np.nan)
    behind = months_behind(values)
    for gap in np.unique(behind[behind < len(values)]):
        last, columns = len(values) - 1 - gap, behind == gap
        damped = _damp(anomalies[:, columns], last, gap + np.arange(1, horizon + 1))
        mean[:, columns], spread[:, columns] = damped.mean, damped.spread
    return Normal(usual[len(values) :] + mean, spread)


def _damp(anomalies: Floats, last: int, steps: Integers) -> Normal:
    starts = np.arange(last % 12, last + 1, 12)
    after = anomalies[starts[:, None] + steps]
    before = np.where(np.isfinite(after), anomalies[starts][:, None], np.nan)
    covariance, variance = np.nansum(before * after, axis=0), np.nansum(before**2, axis=0)
    # The small term keeps rounding noise in a sea that is always full from being amplified.
    damping = np.maximum(covariance / (variance + 1e-9), 0)
    return Normal(damping * anomalies[last], _scatter(after - damping * before, fitted=3))


def _scatter(residuals: Floats, fitted: int) -> Floats:
    freedom = np.isfinite(residuals).sum(axis=0) - float(fitted)
    return np.sqrt(ratio(np.nansum(residuals**2, axis=0), freedom))

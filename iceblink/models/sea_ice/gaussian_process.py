"""A seasonal Gaussian process through each series' monthly means and month-end values.

Both are put on one calendar of half months: the mean of month `m` at step `2m`, its last day at
`2m + 1`. The covariance does not depend on the values, and the Cholesky factor of a shorter
record is a corner of a longer one's. So one factor serves every issue, each from its own past.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, lapack, solve_triangular, toeplitz

from iceblink.models.arrays import Floats, Integers
from iceblink.models.baselines import by_year, ratio
from iceblink.models.sea_ice.history import LEADS, History, valid_months, variability
from iceblink.models.sea_ice.regions import NORTHERN, SOUTHERN, TARGETS, columns

FEWEST_YEARS = 8
SCALE_FLOOR = 0.15
SCALE_POWER = 0.85
SCALE_SMOOTHING = 0.4
CALENDAR_STEP = 120
"""Factors are made for five years at a time, so that issues share them."""
ARCTIC_SEAS_IN_THE_TOTAL = 4
"""The northern total trends as clearly as the mean of this many seas."""
UNKNOWN_MEAN = 100.0

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Kernel:
    """Variances in units of the month's own variability, and memories in months."""

    trend: float = 0.04**2
    """Of a series' own slope per year."""
    arctic_trend: float = 0.07**2
    """Of the slope that all northern seas share."""
    trend_width: float = 2.0
    """How alike the calendar months are; at 2, opposite months correlate at 0.6."""
    level: float = 0.32
    level_memory: float = 75.0
    level_width: float = 3.0
    edge: float = 0.5
    """Re-emergence: the ocean keeps an anomaly until the ice edge returns to the same place."""
    edge_memory: float = 12.0
    edge_width: float = 0.6
    weather: float = 0.6
    weather_memory: float = 2.2
    noise: float = 0.02


KERNEL = Kernel()


def forecast(history: History, issues: Integers, kernel: Kernel = KERNEL) -> Floats:
    """The mean, (issue, lead, series), of each issue from the months before it.

    Scales come from the years before the first issue's. A series with too few years is NaN.
    """
    if issues[0] < 12 * FEWEST_YEARS:
        return np.full((len(issues), LEADS, len(TARGETS)), np.nan)
    standard, centre, scale = _standardise(history, int(issues[0]) // 12 * 12)
    mean = np.full((len(issues), LEADS, len(TARGETS)), np.nan)
    for group, known, seas in _alike(standard):
        mean[..., group] = _continue_together(standard[:, group], known, issues, kernel, seas)
    steps = 2 * valid_months(issues) % 24
    return np.asarray(np.clip(centre[steps] + scale[steps] * mean, 0, history.ceiling))


def backtest(history: History, kernel: Kernel = KERNEL) -> Floats:
    """Every past issue, with scales renewed each January; NaN for the first years."""
    means = np.full((history.issue, LEADS, len(TARGETS)), np.nan)
    for january in range(12 * FEWEST_YEARS, history.issue, 12):
        issues = np.arange(january, min(january + 12, history.issue))
        means[issues] = forecast(history, issues, kernel)
    return means


def _standardise(history: History, first: int) -> tuple[Floats, Floats, Floats]:
    """All half-month steps, by the centre and scale of the months before `first`; and those."""
    parts = history.means[:first], history.ends[:first]
    scale = np.stack([variability(part, SCALE_FLOOR) for part in parts], axis=1)
    table = by_year(np.stack(parts, axis=1))
    years = np.isfinite(table).sum(axis=0)
    centre = ratio(np.nansum(table, axis=0), np.where(years >= FEWEST_YEARS, years, 0.0))
    centre, scale = centre.reshape(24, -1), _smoothed(scale.reshape(24, -1)) ** SCALE_POWER
    values = np.stack([history.means, history.ends], axis=1).reshape(2 * history.issue, -1)
    steps = np.arange(len(values)) % 24
    return (values - centre[steps]) / scale[steps], centre, scale


def _smoothed(scale: Floats) -> Floats:
    """Noise in the ratio of adjacent scales would pass straight into the first lead."""
    half_month, month = ((np.roll(scale, k, 0) + np.roll(scale, -k, 0)) / 2 for k in (1, 2))
    either_side = np.where(np.isnan(half_month), 0.75 * month + 0.25 * scale, half_month)
    return np.asarray(scale + SCALE_SMOOTHING * np.nan_to_num(either_side - scale))


def _alike(standard: Floats) -> Iterator[tuple[list[int], Flags, int]]:
    """Series with the same covariance and gaps, and how many seas' Arctic trend they hold."""
    known = np.isfinite(standard)
    for names in (("north",), NORTHERN, ("south", *SOUTHERN)):
        groups: dict[bytes, list[int]] = {}
        for column in columns(*names):
            groups.setdefault(known[:, column].tobytes(), []).append(column)
        for group in groups.values():
            seas = {"north": ARCTIC_SEAS_IN_THE_TOTAL, "south": 0}.get(names[0], len(group))
            if known[::2, group[0]].any():
                yield group, known[:, group[0]], seas


def _continue_together(
    values: Floats, known: Flags, issues: Integers, kernel: Kernel, seas: int
) -> Floats:
    """A trend that series share lies wholly in their mean, which is continued on its own."""
    if not seas or values.shape[1] == 1:
        return _continue(values, known, issues, kernel, seas)
    shared = values.mean(axis=1, keepdims=True)
    own = _continue(values - shared, known, issues, kernel, 0)
    return own + _continue(shared, known, issues, kernel, seas)


def _continue(values: Floats, known: Flags, issues: Integers, kernel: Kernel, seas: int) -> Floats:
    """Each issue's expected monthly means, from the innovations of the steps before it."""
    steps = CALENDAR_STEP * (1 + (len(known) + 2 * LEADS) // CALENDAR_STEP)
    # A guess at the steps to come changes no result, but lets the next issue reuse the factor.
    calendar = np.tile([True, known[1::2].any()], steps // 2)
    calendar[: len(known)] = known
    factor, loadings = _factorise(kernel, seas, calendar.tobytes())
    seen = (np.cumsum(calendar) - calendar)[2 * issues]
    # Unlike solve_triangular, LAPACK's own call takes the factor's corner without copying it.
    innovations, _ = lapack.dtrtrs(factor[:, : seen[-1]], values[known][: seen[-1]], lower=True)
    return np.array(
        [
            loadings[issue : issue + LEADS, :count] @ innovations[:count]
            for issue, count in zip(issues, seen, strict=True)
        ]
    )


@lru_cache(maxsize=8)
def _factorise(kernel: Kernel, seas: int, calendar: bytes) -> tuple[Floats, Floats]:
    """The factor of the known steps, and how each month's mean loads on their innovations."""
    known = np.frombuffer(calendar, dtype=bool)
    rows = _covariance(kernel, seas, len(known))[known]
    factor = cholesky(rows[:, known], lower=True, check_finite=False)
    return factor, solve_triangular(factor, rows[:, ::2], lower=True, check_finite=False).T


def _covariance(kernel: Kernel, seas: int, steps: int) -> Floats:
    months = np.arange(steps) / 2

    def same_season(width: float) -> Floats:
        return np.asarray(np.exp(-2 * (np.sin(np.pi * months / 12) / width) ** 2))

    level = kernel.level * np.exp(-months / kernel.level_memory) * same_season(kernel.level_width)
    covariance = toeplitz(level + UNKNOWN_MEAN * (months % 12 == 0))
    years = months / 12 - 20
    slope = kernel.trend + seas * kernel.arctic_trend
    covariance += slope * np.outer(years, years) * toeplitz(same_season(kernel.trend_width))
    remembered = toeplitz(kernel.edge * np.exp(-months / kernel.edge_memory))
    covariance += remembered * _same_edge(kernel, steps)
    covariance += kernel.weather * _passing_weather(months, kernel.weather_memory)
    return np.asarray(covariance + kernel.noise * np.eye(steps))


def _same_edge(kernel: Kernel, steps: int) -> Floats:
    """In both hemispheres the edge turns in March and September."""
    edge = np.cos((np.arange(24) / 2 - 2) * np.pi / 6)
    year = np.exp(-0.5 * (np.subtract.outer(edge, edge) / kernel.edge_width) ** 2)
    return np.tile(year, (steps // 24, steps // 24))


def _passing_weather(months: Floats, memory: float) -> Floats:
    """Red noise, averaged over the month at even steps and read on one day at odd ones."""
    means = np.arange(0, len(months), 2)
    averaging = np.ones(len(months))
    averaging[means] = 2 * memory * np.sinh(0.5 / memory)
    covariance = toeplitz(np.exp(-months / memory)) * np.outer(averaging, averaging)
    covariance[means, means] = 2 * memory * (1 - memory * (1 - np.exp(-1 / memory)))
    return np.asarray(covariance)

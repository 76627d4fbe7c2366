"""Bring every record up to date, from altimetry and from the gauges that report sooner.

A gauge is the height off its coast, plus its own datum, season, land motion and drift, plus the
air pressure and wind that altimetry leaves out. Pressure and wind also tilt the whole basin, so
the basin's pattern gives part of them back.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from iceblink.models.arrays import Floats
from iceblink.models.sea_level.altimetry import FEWEST_MONTHS, Altimetry
from iceblink.models.sea_level.pooling import Pool, borrow_weather, pool
from iceblink.models.sea_level.process import (
    Kernels,
    Process,
    learn_variances,
    time_kernels,
    variances_of,
)
from iceblink.models.sea_level.records import DORMANT_AFTER_MONTHS, Records

# Where the search for the variances starts, in mm2 (trend: per year squared).
GAUGE_START = {
    **{"trend": 5, "annual": 1500, "semiannual": 200, "calendar": 10},
    **{"years": 500, "seasons": 300, "months": 1500, "noise": 400, "storms": 500},
}
ALTIMETRY_START = {
    **{"trend": 2, "annual": 300, "semiannual": 100, "calendar": 30},
    **{"years": 300, "seasons": 300, "months": 30, "noise": 150, "storms": 200},
    **{"basin": 0.2, "pattern": 50, "stormy pattern": 150, "change": 100, "slopes": 0.3},
}
# All gauges may share an error in the pooled trend, which no scatter between them would show.
POOLED_TREND_VARIANCE = 1.0
WEATHER = ("months", "noise", "storms")
GAP_MONTHS = np.arange(1, DORMANT_AFTER_MONTHS + 1)


@dataclass(frozen=True)
class Bridged:
    """One target's record with its unobserved months estimated, as far as anything tells."""

    values: Floats
    months: np.ndarray
    """The rows that are estimates."""
    covariance: Floats
    """Of their errors."""
    by_altimetry: bool
    weather: Floats
    """The short-lived part of each observed month, in units of `weather_size`."""
    weather_size: Floats
    past_errors: Floats
    """In units of their expected size, as [length of gap, month]."""


@dataclass(frozen=True)
class Setting:
    """The records of one issue with all that is derived from them once for every target."""

    records: Records
    altimetry: Altimetry | None

    @cached_property
    def pool(self) -> Pool:
        return pool(self.records)

    @cached_property
    def future_kernels(self) -> Kernels:
        return time_kernels(self.pool.storminess)

    @cached_property
    def kernels(self) -> Kernels:
        months = len(self.records.levels)
        kernels = time_kernels(self.pool.storminess[:months])
        if self.altimetry is None:
            return kernels
        return kernels | _basin_kernels(self.altimetry, self.pool.storminess[:months])

    @cached_property
    def heights(self) -> pd.DataFrame:
        """The height off each target that has enough months in common with the altimetry."""
        records, altimetry = self.records, self.altimetry
        if altimetry is None:
            return records.levels[[]]
        shared = records.levels[altimetry.months].count()
        local = {
            name: altimetry.local(records.members[name])
            for name in shared.index[shared >= FEWEST_MONTHS // 2]
            if altimetry.reaches(records.members[name])
        }
        return pd.DataFrame(local, records.levels.index)

    def kernels_with_slopes(self, target: str) -> Kernels:
        assert self.altimetry is not None
        slopes = self.altimetry.slopes(self.records.members[target])
        return {**self.kernels, "slopes": slopes @ slopes.T}

    def expected_rise(self, target: str, months: int) -> Floats:
        return np.asarray(np.arange(months) * self.pool.trends[target])


@dataclass(frozen=True)
class Variances:
    """What a fit learns: one table for gauges alone, and one beside altimetry if there is any."""

    gauge: pd.DataFrame
    altimetry: pd.DataFrame | None = None


def learn_gauge_variances(setting: Setting) -> pd.DataFrame:
    levels = setting.records.levels
    rise = np.outer(np.arange(len(levels)), setting.pool.trends)
    learnt = learn_variances(levels - rise, lambda _: setting.kernels, GAUGE_START)
    return learnt.assign(trend=learnt["trend"] + POOLED_TREND_VARIANCE)


def learn_altimetry_variances(setting: Setting) -> pd.DataFrame:
    unexplained = setting.records.levels[setting.heights.columns] - setting.heights
    return learn_variances(unexplained, setting.kernels_with_slopes, ALTIMETRY_START)


def bridge(setting: Setting, variances: Variances) -> dict[str, Bridged]:
    records = setting.records
    alone = {str(name): _bridge_one(setting, variances, str(name)) for name in records.levels}
    weather = np.column_stack([each.weather for each in alone.values()])
    borrowed, explained = np.zeros((2, *weather.shape))
    for month in range(max(0, len(weather) - DORMANT_AFTER_MONTHS), len(weather)):
        borrowed[month], explained[month] = borrow_weather(weather[month], records)
    return {
        name: _with_weather(each, borrowed[:, column], explained[:, column])
        for column, (name, each) in enumerate(alone.items())
    }


def _bridge_one(setting: Setting, variances: Variances, target: str) -> Bridged:
    levels = setting.records.levels[target].to_numpy()
    by_altimetry = variances.altimetry is not None and target in setting.heights
    if variances.altimetry is not None and by_altimetry:
        guide, kernels = setting.heights[target].to_numpy(), setting.kernels_with_slopes(target)
        own, informed = variances_of(variances.altimetry, target), np.isfinite(guide)
    else:
        guide, kernels = setting.expected_rise(target, len(levels)), setting.kernels
        own, informed = variances_of(variances.gauge, target), _reported_since(setting, levels)
    process = Process(levels - guide, kernels, own)
    months = np.flatnonzero(informed & np.isnan(levels))
    estimate, covariance, _ = process.predict(months)
    values = levels.copy()
    values[months] = guide[months] + estimate
    size = process.size(WEATHER)
    weather = np.where(np.isnan(process.values), np.nan, process.part(WEATHER) / size)
    errors, expected = process.past_errors(GAP_MONTHS)
    return Bridged(values, months, covariance, by_altimetry, weather, size, errors / expected)


def _reported_since(setting: Setting, levels: Floats) -> np.ndarray:
    """The months after a record's end up to the newest report of any gauge."""
    month = np.arange(len(levels))
    newest = month[setting.records.levels.notna().any(axis=1)].max()
    return np.asarray((month > month[np.isfinite(levels)].max()) & (month <= newest))


def _with_weather(bridged: Bridged, weather: Floats, explained: Floats) -> Bridged:
    months, values = bridged.months, bridged.values.copy()
    size = bridged.weather_size[months]
    values[months] += size * weather[months]
    # Next to an observed month, part of the weather is known already.
    known = np.minimum(
        explained[months] * size**2, explained[months] * bridged.covariance.diagonal()
    )
    return replace(bridged, values=values, covariance=bridged.covariance - np.diag(known))


def _basin_kernels(altimetry: Altimetry, storminess: Floats) -> dict[str, Floats]:
    basin = altimetry.anomalies.mean(axis=1)
    pattern = altimetry.pattern @ altimetry.pattern.T / altimetry.pattern.shape[1]
    # Eddies last for months and weather does not, so the change since last month shows the weather.
    difference = np.eye(len(basin)) - np.eye(len(basin), k=-1)
    stormy = np.outer(storminess, storminess)
    return {
        "basin": np.outer(basin, basin),
        "pattern": pattern,
        "stormy pattern": pattern * stormy**2,
        "change": difference @ pattern @ difference.T * stormy,
    }

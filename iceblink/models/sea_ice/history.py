"""The observations as arrays of all 21 series, with the statistics that our models share.

Row 0 is January 1979. Issue `i` is the one dated month `i`: it sees the rows before `i`, and its
lead index 0 is row `i`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from iceblink.models.arrays import Floats, Integers
from iceblink.models.baselines import FEWEST_YEARS, by_year, months_behind, ratio
from iceblink.models.contract import View
from iceblink.models.sea_ice.observations import Observations, observe
from iceblink.models.sea_ice.regions import TARGETS

LEADS = 12
WEATHER_COLUMNS = ("sst", "t2m")
MONTHS_AT_A_CEILING = 6
HEADROOM = 1.25


@dataclass(frozen=True)
class History:
    means: Floats
    """(month, series), NaN where missing."""
    ends: Floats
    weather: Floats
    """(month, WEATHER_COLUMNS)."""
    area: Floats

    @classmethod
    def of(cls, ice: Observations) -> "History":
        means, ends, area = (
            table.reindex(index=ice.monthly.index, columns=TARGETS).to_numpy(np.float64)
            for table in (ice.monthly, ice.month_end, ice.area)
        )
        weather = ice.weather.reindex(index=ice.monthly.index, columns=WEATHER_COLUMNS)
        return cls(means, ends, weather.to_numpy(np.float64), area)

    @property
    def issue(self) -> int:
        return len(self.means)

    @cached_property
    def ceiling(self) -> Floats:
        return ceiling(self.means)

    @property
    def has_weather(self) -> bool:
        known = np.isfinite(self.weather).sum(axis=1) > 0
        return bool(known[-2:].any() and known.sum() >= 12 * FEWEST_YEARS)

    @cached_property
    def late(self) -> Integers:
        """Months by which each series' newest news is older than in its back-test."""
        behind = months_behind(self.means)
        usually_daily = np.isfinite(self.ends[-120:]).mean(axis=0) > 0.5
        return np.asarray(behind + (usually_daily & np.isnan(self.ends[-1]) & (behind == 0)))

    def outcomes(self, issues: Integers) -> Floats:
        """What came after each issue, as far as known: (issue, lead, series)."""
        padded = np.vstack([self.means, np.full((LEADS, len(TARGETS)), np.nan)])
        return np.asarray(padded[valid_months(issues)])


def history(view: View) -> History:
    return History.of(view.once(observe))


def valid_months(issues: Integers) -> Integers:
    return issues[:, None] + np.arange(LEADS)


def ceiling(means: Floats) -> Floats:
    """The most ice that a series can hold.

    An enclosed sea that often freezes over has shown its area. An open one may set a record.
    """
    most = np.fmax.reduce(means, axis=0)
    fills_up = (means >= 0.999 * most).sum(axis=0) >= MONTHS_AT_A_CEILING
    return np.asarray(np.where(fills_up, most, HEADROOM * most))


def variability(values: Floats, floor: float) -> Floats:
    """Each calendar month's scatter from year to year, which no trend inflates: (12, series).

    `floor` is a share of the series' usual scatter, for months spent full or empty.
    """
    changes = np.diff(by_year(values), axis=0)
    variance = ratio(np.nansum(changes**2, axis=0), 2.0 * np.isfinite(changes).sum(axis=0))
    usual = np.nan_to_num(variance).mean(axis=0)
    return np.asarray(np.sqrt(variance + floor**2 * usual + 1e-10))

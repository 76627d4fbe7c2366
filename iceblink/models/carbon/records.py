"""A monthly field as observed, as it usually is, and as it is expected where not yet observed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter

from iceblink.models.arrays import Array, Floats
from iceblink.models.baselines import ratio

RECENT_YEARS = 15
FEWEST_YEARS_FOR_A_USUAL = 3
LONGEST_MEMORY_MONTHS = 24
LEAST_WEIGHT = 0.02


@dataclass(frozen=True, eq=False)
class Record:
    """`values` is (month, lat, lon) for the ascending month numbers `months`; there may be none.

    `climatology` is (calendar month, lat, lon), where a product gives one.
    """

    name: str
    months: Array
    values: Floats
    climatology: Floats | None = None

    def has(self, months: Array) -> Array:
        return np.isin(months, self.months)

    def observed(self, months: Array) -> Floats:
        """NaN in the months that the record lacks."""
        found = np.full((len(months), *self.values.shape[1:]), np.nan)
        found[self.has(months)] = self.values[
            np.searchsorted(self.months, months[self.has(months)])
        ]
        return found

    def known(self, months: Array) -> Floats:
        """What samples are matched to: the month itself, or a product that is a climatology."""
        if len(self.months) or self.climatology is None:
            return self.observed(months)
        return np.asarray(self.climatology[months % 12])

    def recent(self, month: int) -> Array:
        """The last years' months that share the calendar month of `month`."""
        return np.asarray(self.months[self.months % 12 == month % 12][-RECENT_YEARS:])

    @property
    def is_short(self) -> bool:
        return len(self.months) < 12 * FEWEST_YEARS_FOR_A_USUAL

    @cached_property
    def usual(self) -> Floats:
        """(calendar month, lat, lon). A short record only fills the gaps of a climatology."""
        own = np.stack([mean_of_known(self.observed(self.recent(month))) for month in range(12)])
        if self.climatology is None:
            return own
        first, second = (self.climatology, own) if self.is_short else (own, self.climatology)
        return np.where(np.isnan(first), second, first)

    @cached_property
    def memory(self) -> Floats:
        """The share of an anomaly that is left after 0, 1, 2... months, pooled over the cells."""
        shares = np.zeros(LONGEST_MEMORY_MONTHS + 2)
        if not self.is_short:
            months = np.arange(self.months[0], self.months[-1] + 1)[-12 * RECENT_YEARS :]
            anomalies = np.nan_to_num(self.observed(months) - self.usual[months % 12])
            for lag in range(LONGEST_MEMORY_MONTHS + 1):
                early, late = anomalies[: len(months) - lag], anomalies[lag:]
                shares[lag] = np.vdot(early, late) / max(float(np.vdot(early, early)), 1e-12)
        return shares.clip(0, 1)

    def carried(self, months: Array) -> Floats:
        """For each month, the share left of the last anomaly observed by then."""
        latest = np.searchsorted(self.months, months, side="right") - 1
        lags = months - np.append(self.months, months.min() - len(self.memory))[latest]
        return np.asarray(self.memory[lags.clip(max=len(self.memory) - 1)])

    def expected(self, months: Array) -> Floats:
        """The month as observed; else the usual, plus what is left of the last anomaly."""
        found = self.usual[months % 12]
        if len(self.months):
            latest = (np.searchsorted(self.months, months, side="right") - 1).clip(min=0)
            anomalies = np.nan_to_num(self.values[latest] - self.usual[self.months[latest] % 12])
            found = found + self.carried(months)[:, None, None] * anomalies
        return np.where(self.has(months)[:, None, None], self.observed(months), found)

    def filled(self, reaches: tuple[float, ...], cell_km: tuple[float, float]) -> "Record":
        """With gaps taken from the cells around them, over each reach in km in turn."""
        values, climatology = self.values, self.climatology
        for reach in reaches:
            sigma = (0, reach / cell_km[0], reach / cell_km[1])
            values = _filled(values, sigma)
            climatology = None if climatology is None else _filled(climatology, sigma)
        return replace(self, values=values, climatology=climatology)


def mean_of_known(values: Floats) -> Floats:
    """Over the first axis; NaN where nothing is known."""
    return ratio(np.nansum(values, axis=0), np.isfinite(values).sum(axis=0))


def _filled(values: Floats, sigma: tuple[float, ...]) -> Floats:
    known = np.isfinite(values)
    if known.all():
        return values
    weight, total = (
        gaussian_filter(each, sigma, mode="constant", truncate=3)
        for each in (known.astype(float), np.nan_to_num(values))
    )
    # A wide kernel spreads most of its weight beyond the box, so the least is relative.
    reached = weight > LEAST_WEIGHT * weight.max(axis=(1, 2), keepdims=True)
    return np.where(known, values, total / np.where(reached, weight, np.nan))

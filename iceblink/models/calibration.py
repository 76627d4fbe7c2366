"""Quantiles from a model's past out-of-sample errors.

`errors` is (issue, lead, series): observed less forecast, for consecutive monthly issues, NaN
where unknown. Lead 0 is the issue's own month. Calendar months count from 0 for January.
"""

from dataclasses import dataclass

import numpy as np

from iceblink.models.arrays import Floats, Integers
from iceblink.models.baselines import by_year, ratio
from iceblink.models.contract import LEVELS, Weights
from iceblink.models.scores import NORMAL_QUANTILES

FEWEST_ERRORS_FOR_A_SHAPE = 200
YEARS_BEFORE_A_SCALE_COUNTS = 4


@dataclass(frozen=True)
class Smoothing:
    """How far errors are borrowed, since one series, month and lead gives one error a year."""

    half_life_years: float = 10.0
    next_month: float = 0.05
    """The weight of each adjacent calendar month."""
    lead_width: float = 0.3
    """The width of the kernel over the logarithm of the lead."""


@dataclass(frozen=True)
class Calibration:
    scale: Floats
    """The typical error: (valid month, lead, series)."""
    shape: Floats
    """Quantiles of the error over its scale, pooled over series: (valid season, lead, level)."""

    def quantiles(self, mean: Floats, issue_month: int, late: Integers | None = None) -> Floats:
        """(lead, series, level) about `mean`.

        A series whose data are `late` by some months gets the spread of as much longer a lead.
        """
        leads, series = np.indices(mean.shape)
        months: Integers = (issue_month + np.arange(len(mean))[:, None]) % 12
        reach = leads if late is None else np.minimum(leads + late, len(mean) - 1)
        offsets = self.scale[months, reach, series][..., None] * self.shape[season(months), reach]
        return np.asarray(mean[..., None] + offsets)

    def to_weights(self) -> Weights:
        return {"scale": self.scale, "shape": self.shape}

    @classmethod
    def from_weights(cls, weights: Weights) -> "Calibration":
        return cls(weights["scale"], weights["shape"])


def season(months: Integers) -> Integers:
    """0 for December to February, and so on."""
    return (months + 1) % 12 // 3


def lead_kernel(leads: int, width: float) -> Floats:
    """How much each lead borrows from each other: short leads differ most, so they share least."""
    logs = np.log(np.arange(1, leads + 1))
    return np.asarray(np.exp(-0.5 * ((logs[:, None] - logs) / width) ** 2))


def calibrate(
    errors: Floats,
    first_month: int,
    smoothing: Smoothing | None = None,
    negligible: float = 0.0,
) -> Calibration:
    """Scales by series, month and lead, and a shape that absorbs how far such scales mislead.

    Each error is divided by the scale known in the year before, so a variance that grows or is
    badly sampled widens the shape. Scales up to `negligible` have no say in the shape.
    """
    table = by_year(_by_valid_month(errors, first_month))
    scales = _running_scales(table, smoothing or Smoothing())
    known_before = np.where(scales[:-1] > negligible, scales[:-1], np.nan)
    standard = (table[1:] / known_before)[YEARS_BEFORE_A_SCALE_COUNTS - 1 :]
    seasons = season(np.arange(12))
    shape = [
        [_shape(standard[:, seasons == part, lead]) for lead in range(errors.shape[1])]
        for part in range(4)
    ]
    return Calibration(scales[-1], np.array(shape))


def _by_valid_month(errors: Floats, first_month: int) -> Floats:
    """Rows become valid months, from a January to the last one with an error."""
    issues, leads, series = errors.shape
    moved = np.full((first_month + issues + leads, leads, series), np.nan)
    for lead in range(leads):
        moved[first_month + lead : first_month + lead + issues, lead] = errors[:, lead]
    return moved[: np.flatnonzero(np.isfinite(moved).any(axis=(1, 2))).max(initial=0) + 1]


def _running_scales(table: Floats, smoothing: Smoothing) -> Floats:
    """The recency-weighted RMS error as it stood after each year."""
    age = np.subtract.outer(np.arange(len(table)), np.arange(len(table)))
    years = np.tril(0.5 ** (np.abs(age) / smoothing.half_life_years))
    months = np.eye(12) + smoothing.next_month * (
        np.roll(np.eye(12), 1, 0) + np.roll(np.eye(12), -1, 0)
    )
    leads = lead_kernel(table.shape[2], smoothing.lead_width)
    squares, counts = (
        np.einsum("xy,nm,kl,ymls->xnks", years, months, leads, part, optimize=True)
        for part in (np.nan_to_num(table) ** 2, np.isfinite(table).astype(float))
    )
    return np.sqrt(ratio(squares, counts))


def _shape(standard: Floats) -> Floats:
    """Empirical quantiles, drawn towards the normal ones while errors are few."""
    known = standard[np.isfinite(standard)]
    if not known.size:
        return NORMAL_QUANTILES
    found = np.quantile(known, LEVELS)
    trust = known.size / (known.size + FEWEST_ERRORS_FOR_A_SHAPE)
    # Half of a past lean to one side is kept: it is as often luck as bias.
    return np.asarray(trust * (0.75 * found - 0.25 * found[::-1]) + (1 - trust) * NORMAL_QUANTILES)

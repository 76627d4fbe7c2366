"""What might tell that a forecast is about to be wrong, in units of variability."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from iceblink.models.arrays import Floats, Integers
from iceblink.models.baselines import by_year, ratio, trend_and_season
from iceblink.models.contract import Weights
from iceblink.models.sea_ice.history import LEADS, History, valid_months, variability
from iceblink.models.sea_ice.regions import (
    EASTERN_NEIGHBOUR,
    HEMISPHERE,
    INNER_SEAS,
    TARGETS,
    WESTERN_NEIGHBOUR,
    columns,
)

SCALE_FLOOR = 0.25
NORMAL_YEARS = 10
LARGEST_ANOMALY = 3.0
LARGEST_MISS = 4.0
IS_NORTHERN = np.array([HEMISPHERE[target] == "north" for target in TARGETS])
BLOCK_MONTHS = 60
WARM_LEADS = 3
FEWEST_ISSUES = 48


@dataclass(frozen=True)
class Cases:
    """Forecasts to be corrected. Arrays are (issue, lead, series)."""

    issues: Integers
    first_guess: Floats
    scale: Floats
    predictors: dict[str, Floats]
    miss: Floats
    """Observed less the first guess, over the scale; NaN where unknown."""

    def stacked(self, names: tuple[str, ...]) -> Floats:
        return np.stack([self.predictors[name] for name in names], axis=-1)

    def between(self, first: int, end: int) -> "Cases":
        """The issues from `first` up to `end`, with the outcomes known by `end`."""
        rows = slice(*np.searchsorted(self.issues, [first, end]))
        arrived = (valid_months(self.issues[rows]) < end)[..., None]
        return Cases(
            self.issues[rows],
            self.first_guess[rows],
            self.scale[rows],
            {name: values[rows] for name, values in self.predictors.items()},
            np.where(arrived, self.miss[rows], np.nan),
        )


@dataclass(frozen=True)
class Correction:
    learn: Callable[[Cases], Weights]
    expected_miss: Callable[[Weights, Cases], Floats]
    blocks_tested: int

    def forecast(self, weights: Weights, cases: Cases, history: History) -> Floats:
        corrected = cases.first_guess + cases.scale * self.expected_miss(weights, cases)
        return np.asarray(np.clip(corrected, 0, history.ceiling))

    def backtest(self, cases: Cases, history: History) -> Floats:
        """The last decades in blocks, each learnt from those before; earlier, the first guess."""
        means = cases.first_guess.copy()
        for start in list(range(0, len(means), BLOCK_MONTHS))[-self.blocks_tested :]:
            past = cases.between(0, start)
            if np.isfinite(past.miss).any(axis=(1, 2)).sum() >= FEWEST_ISSUES:
                block = cases.between(start, start + BLOCK_MONTHS)
                means[block.issues] = self.forecast(self.learn(past), block, history)
        return means


def describe(history: History, issues: Integers, first_guess: Floats) -> Cases:
    valid = valid_months(issues)
    scale = variability(history.means, SCALE_FLOOR)[valid % 12]
    normal, year_before = _normal(history.means)[valid], _last_year(history.means)[valid]
    anomalies = {name: rows[issues - 1][:, None] for name, rows in _anomalies(history).items()}
    anomalies["warmth"] = anomalies["warmth"] * (np.arange(LEADS) < WARM_LEADS)[:, None]
    anomalies["above_normal"] = (first_guess - normal) / scale
    anomalies["last_year"] = (year_before - first_guess) / scale
    anomalies["room_above"] = (history.ceiling - first_guess) / scale
    anomalies["room_below"] = first_guess / scale
    predictors = {
        name: np.broadcast_to(
            np.nan_to_num(values).clip(-LARGEST_ANOMALY, LARGEST_ANOMALY), scale.shape
        )
        for name, values in anomalies.items()
    }
    miss = ((history.outcomes(issues) - first_guess) / scale).clip(-LARGEST_MISS, LARGEST_MISS)
    return Cases(issues, first_guess, scale, predictors, miss)


def _anomalies(history: History) -> dict[str, Floats]:
    """(month, series) as known at each month's end."""
    month = _standard_anomaly(history.means)
    last_day = _standard_anomaly(history.ends)
    newest = np.nan_to_num(np.where(np.isnan(last_day), month, last_day))
    return {
        "month": month,
        "last_day": newest,
        "west": newest @ _picking(WESTERN_NEIGHBOUR),
        "east": newest @ _picking(EASTERN_NEIGHBOUR),
        "hemisphere": newest @ _picking(HEMISPHERE),
        "warmth": _warmth(history.weather)[:, None] * IS_NORTHERN,
        **_compactness(history),
    }


def _compactness(history: History) -> dict[str, Floats]:
    """Open water and melt ponds inside the edge: loose ice goes first."""
    both = np.stack([(history.means + history.ends) / 2, history.area])
    both[..., columns("north")] = both[..., columns(*INNER_SEAS)].sum(axis=-1, keepdims=True)
    # Its area jumps whenever a new sensor shrinks the blind spot at the pole.
    both[..., columns("central-arctic")] = np.nan
    extent, area = both
    now = {"area": _standard_anomaly(area), "open_water": _standard_anomaly(extent - area)}
    return now | {f"{name}_all_year": _over_a_year(values) for name, values in now.items()}


def _over_a_year(anomalies: Floats) -> Floats:
    """A year of loose ice stands in for thin ice. The divisor keeps the variance near one."""
    sums = np.nancumsum(anomalies, axis=0)
    return np.asarray((sums - np.nan_to_num(_last_year(sums)[: len(sums)])) / 12**0.75)


def _warmth(weather: Floats) -> Floats:
    """Sea and air temperature anomalies over two months, since ERA5's last one is often late."""
    anomalies = (weather - trend_and_season(weather)) / _per_month(weather)
    warmth = np.nan_to_num(anomalies).mean(axis=1)
    return np.asarray(np.convolve(warmth, [0.5, 0.5])[: len(warmth)])


def _standard_anomaly(values: Floats) -> Floats:
    return (values - _normal(values)[: len(values)]) / _per_month(values)


def _per_month(values: Floats) -> Floats:
    return variability(values, SCALE_FLOOR)[np.arange(len(values)) % 12]


def _normal(values: Floats) -> Floats:
    """For each month, to a year ahead, the mean of the ten years before it."""
    table = by_year(values, LEADS)
    age = np.subtract.outer(np.arange(len(table)), np.arange(len(table)))
    window = ((age >= 1) & (age <= NORMAL_YEARS)).astype(float)
    table = table.reshape(len(table), -1)
    normal = ratio(window @ np.nan_to_num(table), window @ np.isfinite(table))
    return normal.reshape(-1, values.shape[1])


def _last_year(values: Floats) -> Floats:
    return np.vstack([np.full((12, values.shape[1]), np.nan), values])


def _picking(other: dict[str, str]) -> Floats:
    """The matrix that puts in each series' column that of its `other`, or zero."""
    return np.array([[other.get(to) == source for to in TARGETS] for source in TARGETS], float)

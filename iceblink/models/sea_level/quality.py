"""Outliers and datum jumps, caught by comparing each gauge with its neighbours.

Weather moves a whole coast together, so what one gauge does alone is the instrument's doing.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import pandas as pd

from iceblink.models.arrays import Floats

JUMP = "datum jump"
NEIGHBOURS = 6
NEIGHBOUR_KM = 600
OUTLIER_SIGMAS = 6
JUMP_SIGMAS = 4
SMALLEST_FAULT_MM = 120
VALUES_EACH_SIDE = 18
FEWEST_VALUES_EACH_SIDE = 6
MOST_JUMPS = 6
MAD_TO_SIGMA = 1.4826


class Fault(TypedDict):
    target: str
    kind: str
    month: str
    mm: int


@dataclass(frozen=True)
class Cleaned:
    """Levels without outliers and on each gauge's present datum, and what was changed."""

    levels: pd.DataFrame
    faults: list[Fault]


def clean(levels: pd.DataFrame, distances_km: Floats) -> Cleaned:
    anomalies = _robust_anomalies(levels)
    cleaned, faults = levels.to_numpy(copy=True), []
    for column, name in enumerate(levels):
        near = np.argsort(distances_km[column], kind="stable")
        near = near[(near != column) & (distances_km[column, near] < NEIGHBOUR_KM)][:NEIGHBOURS]
        alone = anomalies[:, column] - _row_medians(anomalies[:, near])
        for kind, month, size in _mend(cleaned[:, column], anomalies[:, column], alone):
            when = f"{levels.index[month]:%Y-%m}"
            faults.append(Fault(target=str(name), kind=kind, month=when, mm=round(size)))
    return Cleaned(pd.DataFrame(cleaned, levels.index, levels.columns), faults)


def with_unconfirmed_jumps(levels: pd.DataFrame, faults: list[Fault]) -> pd.DataFrame:
    """Put back each jump that fewer than two of the other columns reported across."""
    levels = levels.copy()
    for fault in faults:
        if fault["kind"] == JUMP and fault["target"] in levels:
            start = levels.index.searchsorted(pd.Timestamp(fault["month"]))
            others = levels.drop(columns=fault["target"])
            sides = (
                others.iloc[:start].tail(VALUES_EACH_SIDE),
                others.iloc[start:].head(VALUES_EACH_SIDE),
            )
            across = np.min([side.count() for side in sides], axis=0) >= FEWEST_VALUES_EACH_SIDE
            if across.sum() < 2:
                levels.loc[levels.index[:start], fault["target"]] -= fault["mm"]
    return levels


def _robust_anomalies(levels: pd.DataFrame) -> Floats:
    """The median change over a year gives a trend that a datum jump cannot bend."""
    slopes = levels.diff(12).median().fillna(0).to_numpy() / 12
    flat = pd.DataFrame(levels.to_numpy() - np.outer(np.arange(len(levels)), slopes))
    return (flat - flat.groupby(flat.index % 12).transform("median")).to_numpy()


def _row_medians(values: Floats) -> Floats:
    """Zero for a row without values."""
    values = np.column_stack([values, np.where(np.isnan(values).all(axis=1), 0, np.nan)])
    return np.asarray(np.nanmedian(values, axis=1))


def _mend(levels: Floats, anomaly: Floats, alone: Floats) -> Iterator[tuple[str, int, float]]:
    """Change `levels` in place, and tell each fault's kind, row and size."""
    months = np.flatnonzero(np.isfinite(alone))
    if len(months) < 2 * VALUES_EACH_SIDE:
        return
    sigma = MAD_TO_SIGMA * float(np.median(np.abs(np.diff(alone[months])))) / np.sqrt(2)
    spikes = _spikes(anomaly[months], alone[months], sigma)
    for place in np.flatnonzero(spikes).tolist():
        levels[months[place]] = np.nan
        yield "outlier", months[place], spikes[place]
    months = months[spikes == 0]
    for place, size in _jumps(alone[months], max(SMALLEST_FAULT_MM, JUMP_SIGMAS * sigma)):
        levels[: months[place]] += size
        yield JUMP, months[place], size


def _spikes(anomaly: Floats, alone: Floats, sigma: float) -> Floats:
    """Zero but for outliers. One must be odd in itself too, or a faulty neighbour would do."""
    spike = alone - pd.Series(alone).rolling(25, center=True, min_periods=1).median().to_numpy()
    own_sigma = MAD_TO_SIGMA * np.median(np.abs(anomaly))
    odd = np.abs(spike) > max(SMALLEST_FAULT_MM, OUTLIER_SIGMAS * sigma)
    return np.where(odd & (np.abs(anomaly) > OUTLIER_SIGMAS / 2 * own_sigma), spike, 0)


def _jumps(values: Floats, threshold: float) -> Iterator[tuple[int, float]]:
    """The first value on each new datum, with the size of its step."""
    if len(values) < 2 * FEWEST_VALUES_EACH_SIDE:
        return
    starts = np.arange(FEWEST_VALUES_EACH_SIDE, len(values) - FEWEST_VALUES_EACH_SIDE + 1)
    first = np.maximum(starts - VALUES_EACH_SIDE, 0)
    last = np.minimum(starts + VALUES_EACH_SIDE, len(values))
    for _ in range(MOST_JUMPS):
        sums = np.concatenate([[0], np.cumsum(values)])
        before, after = starts - first, last - starts
        steps = (sums[last] - sums[starts]) / after - (sums[starts] - sums[first]) / before
        best = int(np.argmax(np.abs(steps) * np.sqrt(before * after / (before + after))))
        start = starts[best]
        size = np.median(values[start : last[best]]) - np.median(values[first[best] : start])
        if abs(size) < threshold:
            break
        values[:start] += size
        yield int(start), float(size)

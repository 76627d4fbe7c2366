"""Carry the bridged records forward: trend, season and memory, each with its uncertainty."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from iceblink.models.arrays import Floats
from iceblink.models.contract import LEVELS
from iceblink.models.scores import NORMAL_QUANTILES
from iceblink.models.sea_level.bridge import Bridged, Setting, Variances, bridge
from iceblink.models.sea_level.issue import Estimate
from iceblink.models.sea_level.pooling import neighbours_mean
from iceblink.models.sea_level.process import Process, variances_of
from iceblink.models.sea_level.records import DORMANT_AFTER_MONTHS, LEADS, Records

CLIMATE = ("trend", "annual", "semiannual", "calendar")
HORIZONS = np.arange(1, LEADS + 1)
SEASONAL_HORIZONS = 3
NEIGHBOURS_KM = 500
RIDGE = 3
WARM_UP_MONTHS = 48
CALIBRATION_MONTHS = 180


@dataclass(frozen=True)
class _Carried:
    mean: Floats
    variance: Floats
    usual: Floats
    usual_spread: Floats
    errors: Floats
    """[horizon, month], with bridged months counted as known."""
    expected: Floats
    frontier: int
    """The last month that is observed or bridged."""


def estimate(setting: Setting, variances: Variances) -> Estimate:
    bridged = bridge(setting, variances)
    carried = [_carry(setting, variances, name, each) for name, each in bridged.items()]
    mean, variance, usual, usual_spread, errors, expected = (
        np.stack([getattr(each, part) for each in carried], axis=-1)
        for part in ("mean", "variance", "usual", "usual_spread", "errors", "expected")
    )
    frontiers = np.array([each.frontier for each in carried])
    corrections, remaining = _persistence(setting.records, errors, expected, frontiers)
    spread = np.sqrt(variance) * _calibration(setting.records, bridged, remaining, frontiers)
    return Estimate(mean + corrections, spread, usual, usual_spread)


def _carry(setting: Setting, variances: Variances, target: str, bridged: Bridged) -> _Carried:
    own, kernels = variances_of(variances.gauge, target), setting.future_kernels
    rise = setting.expected_rise(target, len(bridged.values) + LEADS)
    mean = np.concatenate([bridged.values, np.full(LEADS, np.nan)])
    process = Process(mean - rise, kernels, own)
    last_observed = np.setdiff1d(process.known, bridged.months)[-1]
    ahead = np.setdiff1d(np.arange(last_observed, len(mean)), process.known)
    forecast, covariance, gain = process.predict(ahead)
    mean[ahead] = rise[ahead] + forecast
    # The bridged months were taken as known, so their errors pass into the forecast.
    passed = gain[:, np.searchsorted(process.known, bridged.months)]
    variance = np.zeros(len(mean))
    variance[bridged.months] = bridged.covariance.diagonal()
    variance[ahead] = covariance.diagonal() + ((passed @ bridged.covariance) * passed).sum(axis=1)
    usual = rise + process.datum + process.part(CLIMATE)
    errors, expected = process.past_errors(HORIZONS)
    unusual = process.size(name for name in own if name not in CLIMATE)
    return _Carried(mean, variance, usual, unusual, errors, expected, int(process.known[-1]))


def _persistence(
    records: Records, errors: Floats, expected: Floats, frontiers: np.ndarray
) -> tuple[Floats, Floats]:
    """Regress past errors on the state before them, for all gauges together.

    An autumn anomaly lasts and a spring one does not; a gauge's departure from its neighbours
    outlasts what it shares with them. Gives the corrections, and the standardised errors left.
    """
    states = _states(records, errors[-1])
    month, target = np.nonzero(_scorable(records))
    corrections, remaining = np.zeros_like(errors[0]), np.full_like(errors, np.nan)
    every = np.arange(len(frontiers))
    for step, horizon in enumerate(HORIZONS):
        state = states if horizon <= SEASONAL_HORIZONS else states[..., :-2]
        size = expected[step, month, target]
        x, y = state[month - horizon, target] / size[:, None], errors[step, month, target] / size
        slopes = _ridge(x, y, RIDGE * np.sqrt(horizon) * len(records.gauges))
        remaining[step, month, target] = y - np.nan_to_num(x @ slopes)
        corrections[frontiers + horizon, every] = np.nan_to_num(state[frontiers, every] @ slopes)
    return corrections, remaining


def _ridge(x: Floats, y: Floats, penalty: float) -> Floats:
    whole = np.isfinite(x.sum(axis=1))
    x, y = x[whole], y[whole]
    return np.asarray(np.linalg.solve(x.T @ x + penalty * np.eye(x.shape[1]), x.T @ y))


def _states(records: Records, anomalies: Floats) -> Floats:
    """[month, target, feature], the seasonal two last. No anomaly knew of the months after it."""
    shared = neighbours_mean(anomalies, records, NEIGHBOURS_KM)
    alone, angle = anomalies - shared, 2 * np.pi * np.arange(len(anomalies))[:, None] / 12
    recent = [
        pd.DataFrame(a).rolling(n, min_periods=1).mean() for a, n in ((alone, 6), (shared, 12))
    ]
    seasonal = [shared * np.cos(angle), shared * np.sin(angle)]
    return np.stack([shared, alone, *recent, *seasonal], axis=-1)


def _scorable(records: Records) -> np.ndarray:
    """Months of the calendar that a gauge observed, once its record was long enough to forecast."""
    observed = records.levels.notna().reindex(records.calendar, fill_value=False)
    mature = observed & (observed.cumsum() > WARM_UP_MONTHS)
    return np.asarray(mature.to_numpy() & records.sites["is_gauge"].to_numpy())


def _calibration(
    records: Records, bridged: dict[str, Bridged], remaining: Floats, frontiers: np.ndarray
) -> Floats:
    """The factor that would have given past 80% intervals their cover, as [month, target]."""
    months = len(records.levels)
    recent = slice(max(0, months - CALIBRATION_MONTHS), months)
    gaps = np.stack([each.past_errors for each in bridged.values()], axis=-1)
    gaps = np.where(_scorable(records)[:months], gaps, np.nan)
    by_gap, by_horizon = _widening(gaps[:, recent]), _widening(remaining[:, recent])
    month = np.arange(months + LEADS)[:, None]
    last = records.levels.index.get_indexer(pd.Index(records.sites["last_observed"]))
    gap, horizon = (month - last).clip(1, DORMANT_AFTER_MONTHS), (month - frontiers).clip(1, LEADS)
    return np.asarray(np.where(month <= frontiers, by_gap[gap - 1], by_horizon[horizon - 1]))


def _widening(errors: Floats) -> Floats:
    """For each horizon; near 1 where there are few errors to go by."""
    factors = []
    for row in errors:
        sizes = np.abs(row[np.isfinite(row)])
        factor = np.quantile(sizes, 0.8) / NORMAL_QUANTILES[LEVELS.index(0.9)] if len(sizes) else 1
        factors.append((len(sizes) * factor + 100) / (len(sizes) + 100))
    return np.array(factors)

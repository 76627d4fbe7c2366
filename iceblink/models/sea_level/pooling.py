"""What the gauges of a coast have in common: a trend, a stormy season and each month's weather."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from iceblink.models.arrays import Floats
from iceblink.models.sea_level.climate import calendar_means, slopes, trend_and_season
from iceblink.models.sea_level.records import Records

# Correlation of monthly weather between gauges: at no distance, and its e-folding length.
SHARED_WEATHER = 0.85
WEATHER_KM = 1200
TREND_KM = 500
# A trend counts half when the scatter of its months equals that of this many unbroken ones.
HALF_TRUSTED_MONTHS = 240


@dataclass(frozen=True)
class Pool:
    trends: pd.Series
    """The millimetres a month that each target's neighbours lead one to expect."""
    storminess: Floats
    """The relative size of anomalies, for the records' calendar."""


def pool(records: Records) -> Pool:
    levels = records.levels[records.gauges].to_numpy()
    storminess = _storminess(levels - trend_and_season(levels))
    return Pool(_expected_trends(records, levels), np.resize(storminess, len(records.calendar)))


def _expected_trends(records: Records, levels: Floats) -> pd.Series:
    """A median, so that one subsiding harbour does not tilt its neighbours."""
    months = 0 * levels + np.arange(len(levels))[:, None]
    scatter = np.nansum((months - np.nanmean(months, axis=0)) ** 2, axis=0)
    trust = scatter / (scatter + HALF_TRUSTED_MONTHS**3 / 12)
    distances = records.distances_km[:, records.sites["is_gauge"]]
    weights, own = trust * (np.exp(-distances / TREND_KM) + 1e-3), slopes(levels)
    trends = [np.quantile(own, 0.5, weights=row, method="inverted_cdf") for row in weights]
    # Young gauges alone say little about a trend, and then the expected one fades to none.
    return pd.Series(np.array(trends) * trust.sum() / (trust.sum() + 0.1), records.sites.index)


def _storminess(anomalies: Floats) -> Floats:
    squares = anomalies**2 / np.maximum(np.nanmean(anomalies**2, axis=0), 1)
    by_month = pd.DataFrame(calendar_means(squares)[:12]).mean(axis=1).fillna(1).to_numpy() + 0.05
    smooth = (np.roll(by_month, 1) + 2 * by_month + np.roll(by_month, -1)) / 4
    return np.asarray(np.sqrt(smooth / smooth.mean()))


def borrow_weather(weather: Floats, records: Records) -> tuple[Floats, Floats]:
    """Krige one month's standardised weather from the gauges that have reported it.

    Gives each target's expected weather, and the share of its variance that this explains.
    """
    donors = np.flatnonzero(np.isfinite(weather) & records.sites["is_gauge"].to_numpy())
    across = SHARED_WEATHER * np.exp(-records.distances_km[:, donors] / WEATHER_KM)
    among = across[donors] + (1 - SHARED_WEATHER) * np.eye(len(donors))
    gain = np.linalg.solve(among, across.T).T
    return gain @ weather[donors], (gain * across).sum(axis=1)


def neighbours_mean(values: Floats, records: Records, scale_km: float) -> Floats:
    """For [month, target], the distance-weighted mean over the gauges that have a value."""
    weights = np.exp(-records.distances_km / scale_km) * records.sites["is_gauge"].to_numpy()
    total = np.isfinite(values) @ weights.T
    return np.asarray(np.nan_to_num(values) @ weights.T / np.maximum(total, 1e-9))

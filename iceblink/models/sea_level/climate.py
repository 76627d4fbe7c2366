"""Trend and season by least squares, for series with gaps. Arrays are [month, series]."""

import numpy as np
import pandas as pd

from iceblink.models.arrays import Floats
from iceblink.models.baselines import by_year, ratio

LEAST_COVER = 0.9


def slopes(values: Floats) -> Floats:
    """The rise in a month, fitted together with a mean for each calendar month."""
    time = _from_calendar_means(0 * values + np.arange(len(values))[:, None])
    products = np.nansum(time * _from_calendar_means(values), axis=0)
    return ratio(products, np.nansum(time**2, axis=0), 0.0)


def calendar_means(values: Floats, horizon: int = 0) -> Floats:
    """For every row, and `horizon` more; NaN for a calendar month that was never observed."""
    table = by_year(values)
    means = ratio(np.nansum(table, axis=0), np.isfinite(table).sum(axis=0).astype(float))
    return means[np.arange(len(values) + horizon) % 12]


def trend_and_season(values: Floats, horizon: int = 0) -> Floats:
    """One slope for all calendar months: twelve would mostly fit the weather."""
    rise = np.outer(np.arange(len(values) + horizon), slopes(values))
    return rise + calendar_means(values - rise[: len(values)], horizon)


def cell_anomalies(values: Floats) -> Floats:
    """From trend and season; zero in a month without values."""
    return np.nan_to_num(values - trend_and_season(values))


def complete_cells(field: pd.DataFrame) -> tuple[Floats, np.ndarray]:
    """A field whose months are whole or all NaN, and which of the cells it keeps.

    Cells under winter ice go. The odd hole in the others takes the month's mean departure.
    """
    counts = field.count(axis=1)
    whole = field[counts > counts.max() / 2]
    kept = (whole.notna().mean() >= LEAST_COVER).to_numpy()
    whole = whole.loc[:, kept]
    usual = whole.mean()
    guess = np.add.outer((whole - usual).mean(axis=1).fillna(0).to_numpy(), usual.to_numpy())
    filled = pd.DataFrame(np.where(whole.isna(), guess, whole), whole.index)
    return filled.reindex(field.index).to_numpy(float), kept


def _from_calendar_means(values: Floats) -> Floats:
    return values - calendar_means(values)

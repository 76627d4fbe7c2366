"""Ice cover in coming months, moved by the sea-ice forecast where that knows better."""

import numpy as np
import pandas as pd

from iceblink.models.arrays import Array
from iceblink.models.carbon.features import as_month_numbers
from iceblink.models.carbon.records import Record
from iceblink.models.scores import NORMAL_QUANTILES, Floats

REGIONS = ("barents", "greenland")
FEWEST_YEARS = 8
LEAST_CORRELATION = 0.5


def ice_shift(
    ice: Record, extent: "pd.Series[float]", forecast: pd.DataFrame, months: Array
) -> Floats:
    """What to add to the expected cover, (month, lat, lon), given one region's forecast rows.

    Persistence has its own idea of the region's extent. In a month for which the forecast is the
    sharper of the two, each cell that has followed the extent in past years follows the difference.
    """
    known = extent.dropna()
    past = Record(
        "extent", as_month_numbers(known.index), np.asarray(known, np.float64)[:, None, None]
    )
    shift = np.zeros((len(months), *ice.values.shape[1:]))
    rows = forecast.set_index(as_month_numbers(forecast["valid"]))
    for at in np.flatnonzero(np.isin(months, rows.index) & ~ice.has(months)):
        month, row = months[at : at + 1], rows.loc[months[at]]
        years = np.intersect1d(ice.recent(months[at]), past.months)
        if len(years) < FEWEST_YEARS:
            continue
        extents = past.observed(years)
        own_error = extents.std(ddof=1) * np.sqrt(1 - past.carried(month)[0] ** 2)
        if (row["q90"] - row["q10"]) / (2 * NORMAL_QUANTILES[-2]) < own_error:
            news = row["mean"] - past.expected(month).item()
            shift[at] = news * _slopes(ice.observed(years), extents)
    return shift


def _slopes(cover: Floats, extents: Floats) -> Floats:
    """Of each cell's cover on the extent; zero where the two have little in common."""
    covariance = ((cover - cover.mean(axis=0)) * (extents - extents.mean())).mean(axis=0)
    follows = covariance > LEAST_CORRELATION * cover.std(axis=0) * extents.std() + 1e-12
    return np.where(follows, covariance / extents.var(), 0.0)

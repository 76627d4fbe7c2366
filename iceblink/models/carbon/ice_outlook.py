"""Ice cover in coming months, moved by a sea-ice forecast where that knows better.

The forecast is the sea-ice product's regression, run in the carbon issue's own view, so that the
order in which the two products run changes nothing.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from iceblink.errors import NotEnoughData
from iceblink.models.arrays import Array, Floats
from iceblink.models.carbon.features import as_month_numbers
from iceblink.models.carbon.geography import sea_masks
from iceblink.models.carbon.matching import Scene
from iceblink.models.carbon.records import Record
from iceblink.models.contract import Job, Model
from iceblink.models.scores import NORMAL_QUANTILES
from iceblink.models.sea_ice import regression
from iceblink.models.sea_ice.observations import observe

COMPONENT = Model("sea-ice-extent", fit=regression.fit)
REGIONS = ("barents",)
"""In the Greenland Sea the forecast is no better than persistence."""
FEWEST_YEARS = 8
LEAST_CORRELATION = 0.5


def ice_shift(job: Job, scene: Scene, months: Array) -> Floats:
    """What to add to the expected cover, (month, cell); zero without NSIDC's regional files."""
    shift, ice = np.zeros((len(months), len(scene.cells))), scene.surface.drivers.get("ice")
    seas = sea_masks(scene.cells["lat"].to_numpy(), scene.cells["lon"].to_numpy())
    if ice is None or ice.is_short:
        return shift
    for sea, (extent, forecast) in regional_forecasts(job).items():
        news = extent_news(extent, forecast, months)
        for at in np.flatnonzero(news):
            shift[at] += news[at] * slopes(ice, extent, months[at])[scene.mapped] * seas[sea]
    return shift


def regional_forecasts(job: Job) -> dict[str, tuple[Record, pd.DataFrame]]:
    """Each sea's past extent, as a record of one cell, and its forecast rows."""
    try:
        weights = job.weights(COMPONENT.name)
        rows = regression.predict(replace(job, weights=lambda _: weights)).series
    except NotEnoughData:
        return {}
    past = job.view.once(observe).monthly
    return {
        sea: (_as_record(past[sea].dropna()), rows[rows["target"] == sea])
        for sea in REGIONS
        if sea in past
    }


def extent_news(extent: Record, forecast: pd.DataFrame, months: Array) -> Floats:
    """The forecast less what persistence expects, in the months for which it is the sharper."""
    rows = forecast.set_index(as_month_numbers(forecast["valid"])).reindex(months)
    scatter = np.array([extent.observed(extent.recent(month)).std(ddof=1) for month in months])
    persistence_error = scatter * np.sqrt(1 - extent.carried(months) ** 2)
    sharper = (rows["q90"] - rows["q10"]) / (2 * NORMAL_QUANTILES[-2]) < persistence_error
    return np.where(sharper, rows["mean"] - extent.expected(months).ravel(), 0.0)


def slopes(ice: Record, extent: Record, month: int) -> Floats:
    """Of each cell's cover on the extent in past years; zero where they have little in common."""
    years = np.intersect1d(ice.recent(month), extent.months)
    if len(years) < FEWEST_YEARS:
        return np.zeros(ice.values.shape[1:])
    cover, extents = ice.observed(years), extent.observed(years)
    covariance = ((cover - cover.mean(axis=0)) * (extents - extents.mean())).mean(axis=0)
    follows = covariance > LEAST_CORRELATION * cover.std(axis=0) * extents.std() + 1e-12
    return np.where(follows, covariance / max(extents.var(), 1e-12), 0.0)


def _as_record(extent: "pd.Series[float]") -> Record:
    values = np.asarray(extent, np.float64)[:, None, None]
    return Record("extent", as_month_numbers(extent.index), values)

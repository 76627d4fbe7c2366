"""Each paper's data, split, scale and metrics, for scoring any model on the paper's own terms."""

from pathlib import Path

import numpy as np
import pandas as pd

from iceblink.models.arrays import Floats
from iceblink.models.sea_ice.observations import Observations
from iceblink.sources.nsidc.regional import read_regional

ALI_LEADS = 6
ALI_TARGETS = pd.date_range("2019-03", "2021-08", freq="MS")

SUREJA_REGIONS = (
    *("bering", "barents", "baffin", "kara", "greenland"),
    *("bell-amundsen", "indian", "pacific", "ross", "weddell"),
)
SUREJA_MONTHS = pd.date_range("1979-01", "2023-10", freq="MS")
# Of 515 windows, 420 train, 52 validate and 43 test. A window's issue is its first target month.
SUREJA_TRAINING_ENDS = SUREJA_MONTHS[420 + 23]
SUREJA_ISSUES = SUREJA_MONTHS[420 + 52 + 12 : -11]
_WORKBOOKS = (
    "2025-10/N_Sea_Ice_Index_Regional_Monthly_Data_G02135_v4.0.xlsx",
    "2024-05/S_Sea_Ice_Index_Regional_Monthly_Data_G02135_v3.0.xlsx",
)


def ali_observations(data: Path) -> Observations:
    """The authors' table. Its extent is NASA's, about 0.23 above the Sea Ice Index."""
    path = data / "sea-ice" / "Arctic_domain_mean_monthly_1979_2021.csv"
    table = pd.read_csv(path, index_col="Date", parse_dates=True)
    extent = (table.pop("sea_ice_extent") / 1e6).to_frame("north")
    return Observations(extent, extent * np.nan, table)


def ali_scores(ice: Observations, predicted: Floats) -> pd.DataFrame:
    """RMSE, NRMSE and R2 by lead, for predictions of (ALI_TARGETS, lead)."""
    observed = ice.monthly["north"][ALI_TARGETS].to_numpy()
    rmse = np.sqrt(((predicted - observed[:, None]) ** 2).mean(axis=0))
    scores = {"RMSE": rmse, "NRMSE": rmse / observed.mean(), "R2": 1 - rmse**2 / observed.var()}
    return pd.DataFrame(scores, index=range(1, ALI_LEADS + 1)).T


def sureja_observations(data: Path) -> Observations:
    """NSIDC's regional monthly extent, with the outage of winter 1987-88 bridged by a line."""
    workbooks = (read_regional(data / "nsidc" / name) for name in _WORKBOOKS)
    tables = [table.set_index("time") for workbook in workbooks for table in workbook.values()]
    extent = pd.concat(tables, axis=1, sort=True).reindex(SUREJA_MONTHS)[list(SUREJA_REGIONS)]
    return Observations(extent.interpolate(), extent * np.nan)


def sureja_scores(ice: Observations, predicted: Floats) -> pd.DataFrame:
    """RMSE and MAE by region, averaged over leads, in units of the whole series' range.

    Predictions are (SUREJA_ISSUES, lead, SUREJA_REGIONS), in million km2.
    """
    extent = ice.monthly.to_numpy()
    observed = extent[SUREJA_MONTHS.get_indexer(SUREJA_ISSUES)[:, None] + np.arange(12)]
    errors = (predicted - observed) / np.ptp(extent, axis=0)
    rmse, mae = np.sqrt((errors**2).mean(axis=0)), np.abs(errors).mean(axis=0)
    return pd.DataFrame([rmse.mean(axis=0), mae.mean(axis=0)], ["RMSE", "MAE"], ice.targets)

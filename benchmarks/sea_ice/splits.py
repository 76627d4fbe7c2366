"""Our models on the test splits of Ali et al. (2022) and Sureja (2024).

Weights are fitted once, on what precedes the split's first issue.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.papers_sea_ice import printed, protocols
from benchmarks.sea_ice import data
from benchmarks.sea_ice.memory import Runner, Tables
from benchmarks.sea_ice.scoring import with_outcomes
from iceblink.models.contract import OPERATIONAL
from iceblink.models.sea_ice.catalogue import MODELS
from iceblink.models.sea_ice.observations import WEATHER_SERIES, Observations, from_tables
from iceblink.models.sea_ice.published.catalogue import catalogue

ALI_CHOICE = pd.date_range("2006-01", "2019-02", freq="MS")
REFIT_MONTHS = 48
"""Longer than either test, so each is forecast from one fit."""
WITH_NSIDC = "operational on NSIDC's files"


def hindcast(tables: Tables, names: Sequence[str], issues: pd.DatetimeIndex) -> pd.DataFrame:
    refits = issues[::REFIT_MONTHS]
    models = [replace(model, refit=refits.asof) for model in (*MODELS, *catalogue())]
    return Runner(tables, models).hindcast(names, list(issues))


def on_table(ice: Observations, names: Sequence[str], issues: pd.DatetimeIndex) -> pd.DataFrame:
    tables = {
        "nsidc": {"monthly/north": ice.monthly.reset_index(names="time")},
        "era5": {WEATHER_SERIES: ice.weather.reset_index(names="time")},
    }
    return hindcast(tables, names, issues)


def on_nsidc(ice: Observations, folder: Path, issues: pd.DatetimeIndex) -> pd.DataFrame:
    """The service's own forecast, plus the table's usual excess over NSIDC in that month."""
    nsidc = data.nsidc(folder)
    rows = hindcast({"nsidc": nsidc}, [OPERATIONAL], issues).query("target == 'north'")
    excess = (ice.monthly - from_tables(nsidc, ice.issued).monthly)["north"].dropna()
    by_month = excess.groupby(excess.index.month)
    usual = by_month.transform(lambda years: years.rolling(10, min_periods=1).mean())
    known = usual.reindex(rows["valid"] - pd.DateOffset(years=1)).to_numpy()
    return rows.assign(model=WITH_NSIDC, mean=rows["mean"] + known)


def ali_rmse(folder: Path, names: Sequence[str], targets: pd.DatetimeIndex) -> pd.DataFrame:
    """By model and lead, best first."""
    ice = protocols.ali_observations(folder)
    issues = targets.union(targets.shift(1 - protocols.ALI_LEADS))
    forecasts = pd.concat([on_table(ice, names, issues), on_nsidc(ice, folder, issues)])
    rows = with_outcomes(forecasts, ice.monthly)
    rows = rows[rows["valid"].isin(targets) & (rows["lead"] <= protocols.ALI_LEADS)]
    table = rows.pivot_table("squared", "model", "lead") ** 0.5
    return table.assign(mean=table.mean(axis=1)).sort_values("mean")


def ali(folder: Path) -> None:
    choice = ali_rmse(folder, [model.name for model in (*MODELS, *catalogue())], ALI_CHOICE)
    print("Ali's split, RMSE in million km2. The choice, on 2006-01 to 2019-02:")
    print(choice.round(3).to_string(), "The test, on the last 30 months:", sep="\n")
    best_on_the_table = choice.index.drop(WITH_NSIDC)[0]
    print(ali_rmse(folder, [best_on_the_table], protocols.ALI_TARGETS).round(3).to_string())


def sureja(folder: Path) -> None:
    regions = list(protocols.SUREJA_REGIONS)
    forecasts = hindcast({"nsidc": data.nsidc(folder)}, [OPERATIONAL], protocols.SUREJA_ISSUES)
    means = forecasts.pivot(index=["issued", "lead"], columns="target", values="mean")[regions]
    predicted = means.to_numpy().reshape(len(protocols.SUREJA_ISSUES), -1, len(regions))
    ours = protocols.sureja_scores(protocols.sureja_observations(folder), predicted).loc["RMSE"]
    best = np.min([rmse for rmse, _ in printed.SUREJA.values()], axis=0)
    # The paper's Bering figures are misprinted.
    table = pd.DataFrame({OPERATIONAL: ours, "paper": best}).drop("bering")
    print("Sureja's 43 windows, mean RMSE over leads in min-max units:")
    print(table.round(4).to_string())
    print(f"ahead in {(table[OPERATIONAL] < table['paper']).sum()} of {len(table)} regions")


def main() -> None:
    folder = data.parser(__doc__).parse_args().data
    ali(folder)
    sureja(folder)


if __name__ == "__main__":
    main()

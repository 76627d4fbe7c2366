"""Our models on the test splits of Ali et al. (2022) and Sureja (2024).

Weights are fitted once, on what precedes the split's first issue.
"""

from collections.abc import Callable, Sequence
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
Forecaster = Callable[[Path, Sequence[str], pd.DatetimeIndex], pd.DataFrame]


def hindcast(tables: Tables, names: Sequence[str], issues: pd.DatetimeIndex) -> pd.DataFrame:
    refits = issues[::REFIT_MONTHS]
    models = [replace(model, refit=refits.asof) for model in (*MODELS, *catalogue())]
    return Runner(tables, models).hindcast(names, list(issues))


def on_table(folder: Path, names: Sequence[str], issues: pd.DatetimeIndex) -> pd.DataFrame:
    ice = protocols.ali_observations(folder)
    nsidc = {"monthly/north": ice.monthly.reset_index(names="time")}
    return hindcast({"nsidc": nsidc, "era5": _weather(ice)}, names, issues)


def on_nsidc(folder: Path, names: Sequence[str], issues: pd.DatetimeIndex) -> pd.DataFrame:
    """The service's own forecasts, plus the table's usual excess over NSIDC in that month."""
    ice, nsidc = protocols.ali_observations(folder), data.nsidc(folder)
    rows = hindcast({"nsidc": nsidc, "era5": _weather(ice)}, names, issues)
    rows = rows[rows["target"] == "north"]
    excess = (ice.monthly - from_tables(nsidc, ice.issued).monthly)["north"].dropna()
    by_month = excess.groupby(excess.index.month)
    usual = by_month.transform(lambda years: years.rolling(10, min_periods=1).mean())
    known = usual.reindex(rows["valid"] - pd.DateOffset(years=1)).to_numpy()
    return rows.assign(mean=rows["mean"] + known)


def _weather(ice: Observations) -> dict[str, pd.DataFrame]:
    return {WEATHER_SERIES: ice.weather.reset_index(names="time")}


def ali_rmse(
    folder: Path, forecast: Forecaster, names: Sequence[str], targets: pd.DatetimeIndex
) -> pd.DataFrame:
    """By model and lead, best first."""
    issues = targets.union(targets.shift(1 - protocols.ALI_LEADS))
    observed = protocols.ali_observations(folder).monthly
    rows = with_outcomes(forecast(folder, names, issues), observed)
    rows = rows[rows["valid"].isin(targets) & (rows["lead"] <= protocols.ALI_LEADS)]
    table = rows.pivot_table("squared", "model", "lead") ** 0.5
    return table.assign(mean=table.mean(axis=1)).sort_values("mean")


def ali(folder: Path) -> None:
    """For each kind of input, only the model that was best before the test meets the test."""
    names = [model.name for model in (*MODELS, *catalogue())]
    for inputs, forecast in (("the table alone", on_table), ("NSIDC's files", on_nsidc)):
        choice = ali_rmse(folder, forecast, names, ALI_CHOICE)
        test = ali_rmse(folder, forecast, [choice.index[0]], protocols.ALI_TARGETS)
        print(f"Ali's split from {inputs}, RMSE in million km2. The choice, on 2006-01 to 2019-02:")
        print(choice.round(3).to_string(), "The test, on the last 30 months:", sep="\n")
        print(test.round(3).to_string())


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

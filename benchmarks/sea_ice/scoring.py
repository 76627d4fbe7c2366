"""Ratios to damped persistence, taken for each series and lead and then averaged."""

import pandas as pd

from iceblink.models.contract import QUANTILES
from iceblink.models.scores import pinball

KEY = ["target", "issued", "lead"]
REFERENCE = "damped-persistence"
NARROWEST_FREE_INTERVAL = 0.01


def with_outcomes(forecasts: pd.DataFrame, monthly: pd.DataFrame) -> pd.DataFrame:
    """The rows whose month is in `monthly`, with `observed` and `squared` error."""
    truth = monthly.reset_index(names="valid").melt(
        "valid", var_name="target", value_name="observed"
    )
    rows = forecasts.merge(truth.dropna(), on=["target", "valid"])
    return rows.assign(squared=(rows["mean"] - rows["observed"]) ** 2)


def skill(forecasts: pd.DataFrame, monthly: pd.DataFrame) -> pd.DataFrame:
    """A row per model, each against the reference's forecasts of the same issues."""
    rows = with_outcomes(forecasts, monthly)
    losses = pinball(rows[list(QUANTILES)].to_numpy(float), rows["observed"].to_numpy(float))
    rows = rows.assign(pinball=losses.sum(axis=1))
    reference = rows[rows["model"] == REFERENCE]
    paired = rows.merge(reference, on=KEY, suffixes=("", "_reference"))
    table = {name: _ratios(own) for name, own in paired.groupby("model", sort=False)}
    return pd.DataFrame(table).T


def _ratios(rows: pd.DataFrame) -> dict[str, float]:
    cells = rows.groupby(["target", "lead"]).mean(numeric_only=True)
    cells = cells[cells["squared_reference"] > 0]
    rmse = (cells["squared"] / cells["squared_reference"]) ** 0.5
    # Coverage says nothing where a sea sits on a bound.
    free = rows[rows["q90_reference"] - rows["q10_reference"] > NARROWEST_FREE_INTERVAL]
    return {
        "issues": rows["issued"].nunique(),
        "rmse": rmse.mean(),
        "lead 1": rmse.xs(1, level="lead").mean(),
        "worst series": rmse.groupby("target").mean().max(),
        "quantile score": (cells["pinball"] / cells["pinball_reference"]).mean(),
        "coverage": free["observed"].between(free["q10"], free["q90"]).mean(),
    }

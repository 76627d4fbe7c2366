"""Forecast rows beside what was observed and what is usual."""

import numpy as np
import pandas as pd

from iceblink.models.contract import LEVELS
from iceblink.models.scores import NORMAL_QUANTILES
from iceblink.service.home import Home
from iceblink.service.memory import remembered
from iceblink.storage import points, queries
from iceblink.storage.queries import Query
from iceblink.web import words
from iceblink.web.editions import Edition, edition, observations

USUAL = ["usual_low", "usual", "usual_high"]
IDENTITY = ["target", "definition"]
USUAL_YEARS, FEWEST_YEARS, STEPS_OF_HISTORY = 30, 10, 24


@remembered(64)
def timeline(home: Home, query: Query) -> pd.DataFrame:
    """One row for each time of a series or point, from some way before the forecast to its end."""
    shown, seen = edition(home, query), observed(home, query)
    rows = queries.forecasts(home.store, query)
    if words.is_monthly(shown.product):
        past = pd.date_range(end=rows["valid"].min(), periods=STEPS_OF_HISTORY + 1, freq="MS")[:-1]
    else:
        past = pd.DatetimeIndex(seen.index[seen.index < rows["valid"].min()][-STEPS_OF_HISTORY:])
    if past.isin(seen.index).any():
        same = rows[["product", "target", "model", "issued", "unit", "simulated"]].iloc[0]
        earlier = pd.DataFrame({"valid": past}).assign(**{str(k): v for k, v in same.items()})
        rows = pd.concat([earlier, rows], ignore_index=True)[list(rows)]
    return with_usual(home, shown, rows).assign(observed=rows["valid"].map(seen.to_dict()) * 1.0)


def observed(home: Home, query: Query) -> "pd.Series[float]":
    """By valid time. A grid's observations are many, so only those scored are looked at."""
    shown = edition(home, query)
    if (file := shown.issue.grid_file) is None:
        rows, own = observations(home, query.product), shown.series["target"] == query.target
        # A target that has since been defined otherwise is no longer what was forecast.
        keys = list(shown.series.columns.intersection(rows.columns).intersection(IDENTITY))
        return rows.merge(shown.series.loc[own, keys][:1], on=keys).set_index("valid")["value"]
    scored = queries.scores(
        home.store, Query(query.product, query.target, query.model, query.issued)
    )
    if query.at is not None and len(scored):
        with points.opened(home.store, file) as grid:
            cells = points.cells_of(
                grid, scored["lat"].to_numpy(float), scored["lon"].to_numpy(float)
            )
            asked = points.cells_of(grid, *np.array([query.at]).T)
        scored = scored[(cells == asked).all(axis=0)]
    return scored.astype({"observed": float}).groupby("valid")["observed"].median()


def with_usual(home: Home, shown: Edition, rows: pd.DataFrame) -> pd.DataFrame:
    """The product's own idea of usual, or else the same month of the 30 years before the issue."""
    if has_own_usual(shown):
        own = rows.reindex(columns=["usual", "usual_spread"]).astype(float)
        reach = own["usual_spread"] * NORMAL_QUANTILES[LEVELS.index(0.9)]
        usual = own["usual"]
        return rows.assign(usual=usual, usual_low=usual - reach, usual_high=usual + reach)
    if shown.issue.grid_file is not None or not words.is_monthly(shown.product):
        return rows.assign(**dict.fromkeys(USUAL, np.nan))
    climate = _climate(home, shown.product.name, pd.Timestamp(shown.issue.issued))
    found = climate.reindex(pd.MultiIndex.from_arrays([rows["target"], rows["valid"].dt.month]))
    return rows.assign(**{name: found[name].to_numpy() for name in USUAL})


def has_own_usual(shown: Edition) -> bool:
    return {"usual", "usual_spread"} <= set(shown.series)


@remembered(16)
def _climate(home: Home, product: str, issued: pd.Timestamp) -> pd.DataFrame:
    rows = observations(home, product)
    rows = rows[rows["valid"].between(issued - pd.DateOffset(years=USUAL_YEARS), issued, "left")]
    by_month = rows.groupby(["target", rows["valid"].dt.month])["value"]
    levels = dict(zip(USUAL, (0.1, 0.5, 0.9), strict=True))
    table = pd.DataFrame({name: by_month.quantile(level) for name, level in levels.items()})
    return table[by_month.count() >= FEWEST_YEARS]

"""Scores summed up beside the baseline's. Live forecasts and hindcasts are never pooled."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from iceblink.arguments import Span
from iceblink.errors import NotEnoughData
from iceblink.models.contract import DISTRIBUTION
from iceblink.models.scores import block_bootstrap_skill
from iceblink.products.product import Product
from iceblink.service.home import Home
from iceblink.storage import queries
from iceblink.storage.queries import ALL, Query

CASE = ["kind", "target", "place", "issued", "valid"]
ISSUES_IN_A_BLOCK = 12


def skill(
    home: Home,
    name: str,
    by: Sequence[str] = ("target", "lead"),
    target: str | None = None,
    model: str | None = None,
    issued: pd.Timestamp | Span | str = ALL,
) -> pd.DataFrame:
    product = home.product(name)
    query = Query(product.name, target, model or ALL, issued)
    return summarise(product, scored_rows(home, query), by)


def scored_rows(home: Home, query: Query, extras: bool = True) -> pd.DataFrame:
    """Those of the query's model and the baselines, each beside the first baseline's."""
    product = home.product(query.product)
    rows = queries.scores(home.store, query, product.baselines, extras)
    if rows.empty or query.model not in (ALL, *rows["model"].unique()):
        if (respelled := _respelled(home, query)) == query:
            raise NotEnoughData(f"no such {product.name} forecast has met its observation yet")
        return scored_rows(home, respelled, extras)
    baseline = rows[rows["model"] == product.baselines[0]].set_index(CASE)
    beside = baseline if product.metrics else baseline[[*DISTRIBUTION, "crps"]]
    joined = rows.join(beside.add_prefix("baseline_"), on=CASE)
    return joined.assign(month=joined["valid"].dt.month).sort_values("issued", kind="stable")


def summarise(product: Product, rows: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    groups = grouping(rows, by)
    summaries = [
        dict(zip(groups, key, strict=True))
        | {"model": model, "missing": cases - len(own), **_summary(product, own)}
        for key, group in rows.groupby(groups, dropna=False)
        for cases in [group.groupby(CASE).ngroups]
        for model, own in group.groupby("model")
    ]
    simulated = bool(rows["simulated"].iloc[0])
    table = pd.DataFrame(summaries).assign(product=product.name, simulated=simulated)
    first = list(dict.fromkeys(["product", "kind", "model", *groups[1:], "count", "missing"]))
    table = table[[*first, *table.columns.difference(first, sort=False)]]
    return table.sort_values(["kind", "model", *groups[1:]], ignore_index=True)


def grouping(rows: pd.DataFrame, by: Sequence[str]) -> list[str]:
    names = by.replace(",", " ").split() if isinstance(by, str) else by
    asked = [queries.spelled_like("column to group by", name, list(rows)) for name in names]
    # Errors in different units do not add up.
    return [name for name in dict.fromkeys(["kind", *asked, "unit"]) if name != "model"]


def _respelled(home: Home, query: Query) -> Query:
    store, product = home.store, query.product
    if not queries.dates(store, product, ALL, scored=True):
        raise NotEnoughData(
            f"no {product} forecast has met its observation yet; "
            "`iceblink hindcast` scores past ones"
        )
    model = queries.spelled_like("model", query.model, [*queries.models(store, product), ALL])
    if query.target is None:
        return replace(query, model=model)
    known = queries.targets(store, Query(product, None, ALL, ALL), scored=True)
    target = queries.spelled_like("scored target", query.target, known)
    return replace(query, model=model, target=target)


def _summary(product: Product, rows: pd.DataFrame) -> dict[str, Any]:
    """Skill is 1 - loss / the baseline's loss, on the cases that both forecast."""
    names = "observed", "mean", "q10", "q90", "crps", "baseline_mean", "baseline_crps"
    observed, mean, low, high, crps, base_mean, base_crps = (rows[n].to_numpy(float) for n in names)
    shared = np.isfinite(base_crps)
    dates, issue = np.unique(rows["issued"].to_numpy(), return_inverse=True)
    own, base = (np.bincount(issue[shared], loss[shared]) * 1.0 for loss in (crps, base_crps))
    interval = block_bootstrap_skill(own, base, ISSUES_IN_A_BLOCK)
    errors, base_errors = (mean - observed) ** 2, (base_mean - observed) ** 2
    expected = pd.date_range(dates[0], dates[-1], freq=product.calendar.frequency)
    return {
        "count": len(rows),
        "missing_issues": len(expected) - len(dates),
        "rmse": np.sqrt(errors.mean()),
        "crps": crps.mean(),
        "coverage_80": ((low <= observed) & (observed <= high)).mean(),
        "rmse_skill": 1 - np.sqrt(_ratio(errors[shared], base_errors[shared])),
        "crps_skill": 1 - _ratio(crps[shared], base_crps[shared]),
        "crps_skill_low": interval[0],
        "crps_skill_high": interval[1],
        **(product.metrics(rows) if product.metrics else {}),
    }


def _ratio(losses: np.ndarray, baseline: np.ndarray) -> float:
    return float(losses.sum() / baseline.sum()) if baseline.any() else np.nan

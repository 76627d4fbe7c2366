"""Scores summed up beside the baseline's. Live forecasts and hindcasts are never pooled."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from iceblink.errors import NotEnoughData, UnknownName
from iceblink.models.contract import DISTRIBUTION
from iceblink.models.scores import block_bootstrap_skill
from iceblink.products.product import Product
from iceblink.service.home import Home
from iceblink.storage import queries

CASE = ["kind", "target", "place", "issued", "valid"]
ISSUES_IN_A_BLOCK = 12


def skill(
    home: Home,
    name: str,
    by: Sequence[str] = ("target", "lead"),
    target: str | None = None,
    model: str | None = None,
) -> pd.DataFrame:
    product = home.product(name)
    rows = _scored_rows(home, product, target, model)
    for column in set(by) - set(rows.columns):
        raise UnknownName.among("column to group by", column, rows.columns)
    # Errors in different units do not add up.
    groups = list(dict.fromkeys(["kind", *by, "unit"]))
    summaries = [
        dict(zip(groups, key, strict=True))
        | {"model": each, "missing": cases - len(own), **_summary(product, own)}
        for key, group in rows.groupby(groups)
        for cases in [group.groupby(CASE).ngroups]
        for each, own in group.groupby("model")
        if model in (None, each) or each in product.baselines
    ]
    table = pd.DataFrame(summaries).assign(product=product.name, simulated=home.store.simulated)
    first = ["product", "kind", "model", *groups[1:], "count", "missing"]
    table = table[[*first, *table.columns.difference(first, sort=False)]]
    return table.sort_values(["kind", "model", *groups[1:]], ignore_index=True)


def _scored_rows(
    home: Home, product: Product, target: str | None, model: str | None
) -> pd.DataFrame:
    rows = queries.scores(home.store, product.name)
    if rows.empty:
        raise NotEnoughData(
            f"no {product.name} forecast has met its observation yet; "
            "`iceblink hindcast` scores past ones"
        )
    for column, asked in {"target": target, "model": model}.items():
        if asked is not None and not (rows[column] == asked).any():
            raise UnknownName.among(f"scored {column}", asked, rows[column].unique())
    rows = rows if target is None else rows[rows["target"] == target]
    baseline = rows[rows["model"] == product.baselines[0]].set_index(CASE)
    beside = baseline if product.metrics else baseline[[*DISTRIBUTION, "crps"]]
    joined = rows.join(beside.add_prefix("baseline_"), on=CASE)
    return joined.assign(month=joined["valid"].dt.month).sort_values("issued", kind="stable")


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

"""Scores summed up beside the baseline's. Live forecasts and hindcasts are never pooled."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from iceblink.arguments import Span
from iceblink.errors import NotEnoughData
from iceblink.models.arrays import Array
from iceblink.models.baselines import ratio
from iceblink.models.contract import DISTRIBUTION
from iceblink.models.scores import block_bootstrap_skill
from iceblink.products.product import Product
from iceblink.service.home import Home
from iceblink.storage import queries
from iceblink.storage.queries import ALL, Query

CASE = ["kind", "target", "place", "issued", "valid"]
COLUMNS = ["count", "missing", "missing_issues", "rmse", "crps", "coverage_80", "rmse_skill"]
COLUMNS += ["crps_skill", "crps_skill_low", "crps_skill_high"]
ISSUES_IN_A_BLOCK = 12
DETAIL = ("target", "lead")
ROWS_AT_A_GLANCE = 60


def skill(
    home: Home,
    name: str,
    by: Sequence[str] | None = DETAIL,
    target: str | None = None,
    model: str | None = None,
    issued: pd.Timestamp | Span | str = ALL,
) -> pd.DataFrame:
    """With `by` None, only as many rows and columns as can be taken in at a glance."""
    product = home.product(name)
    rows = scored_rows(home, Query(product.name, target, model or ALL, issued))
    if by is None:
        return summarise(replace(product, metrics=None), rows, _at_a_glance(rows))
    return summarise(product, rows, by)


def _at_a_glance(rows: pd.DataFrame) -> tuple[str, ...]:
    for by in (DETAIL, ("lead",)):
        if rows.groupby(["model", *grouping(rows, by)], dropna=False).ngroups <= ROWS_AT_A_GLANCE:
            return by
    return ()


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
    grouped = rows.groupby(["model", *groups], dropna=False)
    labels, keys = grouped.ngroup().to_numpy(), grouped.size().reset_index(name="count")
    cases = rows.drop_duplicates(CASE).groupby(groups, dropna=False).size().rename("cases")
    keys["missing"] = keys.join(cases, on=groups)["cases"] - keys["count"]
    parts = [keys, _over_issues(product, rows, labels), _scores(rows, labels)]
    if (metrics := product.metrics) is not None:
        parts.append(pd.DataFrame([dict(metrics(own)) for _, own in rows.groupby(labels)]))
    table = pd.concat(parts, axis=1)
    table = table.assign(product=product.name, simulated=bool(rows["simulated"].iloc[0]))
    order = ["kind", "model", *groups[1:]]
    first = list(dict.fromkeys(["product", *order, *COLUMNS]))
    return table[[*first, *table.columns.difference(first, sort=False)]].sort_values(
        order, ignore_index=True
    )


def grouping(rows: pd.DataFrame, by: Sequence[str]) -> list[str]:
    names = by.replace(",", " ").split() if isinstance(by, str) else by
    known = [
        name for name in rows.columns if name not in COLUMNS and not name.startswith("baseline_")
    ]
    asked = [queries.spelled_like("column to group by", name, known) for name in names]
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


def _scores(rows: pd.DataFrame, labels: Array) -> pd.DataFrame:
    """Skill is 1 - loss / the baseline's loss, on the cases that both forecast."""
    observed, shared = rows["observed"], rows["baseline_crps"].notna()
    errors, base_errors = ((rows[name] - observed) ** 2 for name in ("mean", "baseline_mean"))

    def mean(values: pd.Series) -> Array:
        return np.bincount(labels, values.to_numpy(float)) / np.bincount(labels)

    def relative(losses: pd.Series, baseline: pd.Series) -> Array:
        return ratio(mean(losses.where(shared, 0)), mean(baseline.where(shared, 0)))

    return pd.DataFrame(
        {
            "rmse": np.sqrt(mean(errors)),
            "crps": mean(rows["crps"]),
            "coverage_80": mean(observed.between(rows["q10"], rows["q90"])),
            "rmse_skill": 1 - np.sqrt(relative(errors, base_errors)),
            "crps_skill": 1 - relative(rows["crps"], rows["baseline_crps"]),
        }
    )


def _over_issues(product: Product, rows: pd.DataFrame, labels: Array) -> pd.DataFrame:
    """The gaps among each group's issues, and the interval of its skill."""
    losses = rows[["crps", "baseline_crps"]].where(rows["baseline_crps"].notna(), 0, axis=0)
    sums = losses.astype(float).groupby([labels, rows["issued"]]).sum()
    dates = pd.DatetimeIndex(sums.index.get_level_values(1))
    calendar = pd.date_range(dates.min(), dates.max(), freq=product.calendar.frequency)
    table = np.column_stack([calendar.searchsorted(dates), sums.to_numpy()])
    starts = np.flatnonzero(np.diff(sums.index.get_level_values(0))) + 1
    found = [
        (
            max(0, int(np.ptp(at)) + 1 - len(at)),
            *block_bootstrap_skill(own, base, ISSUES_IN_A_BLOCK),
        )
        for at, own, base in (part.T for part in np.split(table, starts))
    ]
    return pd.DataFrame(found, columns=["missing_issues", "crps_skill_low", "crps_skill_high"])

"""How likely a rule's event is, read off a forecast's quantiles."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import pandas as pd

from iceblink.alerts.rules import Rule
from iceblink.models.contract import QUANTILES, Forecast
from iceblink.models.scores import probability_beyond

FEWEST_YEARS_FOR_A_PERCENTILE = 10


@dataclass(frozen=True)
class Outlook:
    """The newest live `operational` forecast, as alert rules see it."""

    issued: pd.Timestamp
    now: pd.Timestamp
    forecast: Forecast
    history: Callable[[], pd.DataFrame]
    """The product's observations up to the issue's cut-off."""
    label: Callable[[pd.Timestamp], str]
    simulated: bool = False


@dataclass(frozen=True)
class Finding:
    target: str
    probability: float
    text: str
    """One line that says where, when, what and how likely. It is sent for an all-clear too."""


def assess_quantiles(
    rule: Rule, outlook: Outlook, thresholds: Callable[[pd.DataFrame], pd.Series] | None = None
) -> list[Finding]:
    """For each target, the first coming time at which the event is likeliest.

    A product that has its own idea of what is usual gives the `thresholds` of those rows.
    """
    rows = _coming_rows(rule, outlook)
    limits = thresholds(rows) if thresholds else _thresholds(rule, rows, outlook)
    rows = rows.assign(threshold=pd.Series(limits, rows.index, float)).dropna(subset="threshold")
    rows["threshold"] += -rule.margin if rule.looks_low else rule.margin
    chance = probability_beyond(
        rows[list(QUANTILES)].to_numpy(float), rows["threshold"].to_numpy(float), rule.looks_low
    )
    rows = rows.assign(chance=chance, percent=(100 * chance).round())
    ranked = rows.sort_values(["percent", "lead"], ascending=[False, True])
    return [
        Finding(row["target"], row["chance"], _describe(rule, row, outlook))
        for _, row in ranked.drop_duplicates("target").iterrows()
    ]


def assess_against_usual(rule: Rule, outlook: Outlook, rarest: float) -> list[Finding]:
    """For a product whose percentiles are those of its own usual range."""
    if (percentile := rule.percentile) is None:
        return assess_quantiles(rule, outlook)
    return assess_quantiles(rule, outlook, lambda rows: usual_level(rows, percentile, rarest))


def usual_level(rows: pd.DataFrame, percentile: float, rarest: float) -> pd.Series:
    """By each row's `usual` and `usual_spread`. Percentiles 0 and 100 are a chance of `rarest`."""
    deviate = NormalDist().inv_cdf(min(max(percentile / 100, rarest), 1 - rarest))
    usual = rows.reindex(columns=["usual", "usual_spread"])
    return usual["usual"] + deviate * usual["usual_spread"]


def _coming_rows(rule: Rule, outlook: Outlook) -> pd.DataFrame:
    rows = outlook.forecast.series
    chosen = rows["valid"] >= outlook.issued
    if rule.within is not None:
        chosen &= rows["lead"] <= rule.within
    if rule.targets:
        chosen &= rows["target"].isin(rule.targets)
    return rows[chosen]


def _thresholds(rule: Rule, rows: pd.DataFrame, outlook: Outlook) -> list[float | None]:
    percentile = rule.percentile
    if percentile is None:
        return [rule.below if rule.looks_low else rule.above] * len(rows)
    past = outlook.history()
    by_month = past.groupby([past["target"], past["valid"].dt.month])["value"]
    enough = by_month.count() >= FEWEST_YEARS_FOR_A_PERCENTILE
    usual = by_month.quantile(percentile / 100)[enough].to_dict()
    return [usual.get(key) for key in zip(rows["target"], rows["valid"].dt.month, strict=True)]


def _describe(rule: Rule, row: pd.Series, outlook: Outlook) -> str:
    side = "below" if rule.looks_low else "above"
    percentile = rule.percentile
    origin = ""
    if percentile is not None:
        name = {0.0: "record low", 100.0: "record high"}.get(
            percentile, f"percentile {percentile:g}"
        )
        past = f"{rule.margin:g} past " if rule.margin else ""
        origin = f" ({past}the month's {name})"
    place = f"{row['target']} {row.dropna().get('name', '')}".strip()
    return (
        f"{place}, {outlook.label(row['valid'])}: {row['chance']:.0%} chance {side} "
        f"{row['threshold']:.4g} {row['unit']}{origin}; median {row['q50']:.4g}"
    )

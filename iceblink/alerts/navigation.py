"""When visibility is worth a message to a bridge, and the words for it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from iceblink.alerts.areas import Area, Sea
from iceblink.alerts.assess import Finding, Outlook
from iceblink.alerts.rules import Rule
from iceblink.alerts.sphere import KM_PER_NAUTICAL_MILE
from iceblink.errors import BadInput, UnknownName
from iceblink.models.arrays import Array
from iceblink.models.visibility import levels

TERMS = {"very poor": 1.0, "poor": 2 * KM_PER_NAUTICAL_MILE, "moderate": 5 * KM_PER_NAUTICAL_MILE}
"""Each term of the shipping forecast reaches up to this many km; above them it is good."""
DEFAULT_OPTIONS = {"hours": 6.0, "area_share": 0.25, "route_share": 0.1, "strait_share": 0.5}
STEP = pd.Timedelta(hours=6)


@dataclass(frozen=True)
class Spell:
    start: pd.Timestamp
    end: pd.Timestamp


def sea_of(grid: xr.Dataset) -> Sea:
    mask = grid["sea"].isel(valid=0, missing_dims="ignore").to_numpy() > 0
    return Sea(grid["lat"].to_numpy(), grid["lon"].to_numpy(), mask)


def coming_steps(grid: xr.Dataset, now: pd.Timestamp) -> Array:
    """The step under way and those after it."""
    return np.asarray(grid["valid"].to_numpy() > now - STEP)


def chance_field(grid: xr.Dataset, km: float) -> Array:
    """The chance of under `km`, as (valid times, flat cells)."""
    shares = levels.chance_below(np.eye(levels.COUNT, len(levels.BELOW)), km)
    terms = zip(levels.BELOW, shares[:-1] - shares[-1], strict=True)
    field = sum((share * grid[name].to_numpy() for name, share in terms if abs(share) > 1e-9), 0)
    return np.asarray(field + shares[-1] + 0 * grid[levels.BELOW[0]].to_numpy()).reshape(
        grid.sizes["valid"], -1
    )


def rule_options(rule: Rule) -> dict[str, float]:
    if rule.below is None or not 0 < rule.below <= levels.EDGES_KM[-1]:
        raise BadInput(f"rule {rule.name!r}: a visibility rule needs `below`, from 0 to 50 km")
    for name in rule.options.keys() - DEFAULT_OPTIONS.keys():
        raise UnknownName.among(f"option of rule {rule.name!r}", name, DEFAULT_OPTIONS)
    options = DEFAULT_OPTIONS | rule.options
    shares = [value for name, value in options.items() if name != "hours"]
    if not (0 <= options["hours"] <= 48 and all(0 < share <= 1 for share in shares)):
        raise BadInput(f"rule {rule.name!r}: hours go from 0 to 48, and shares from above 0 to 1")
    return options


def reached_over(chances: Array, weights: Array, share: float) -> Array:
    """At each time, the highest chance that at least this share of the cells reaches."""
    order = np.argsort(-chances, axis=1)
    enough = (weights[order].cumsum(1) >= share - 1e-9).argmax(1)
    times = np.arange(len(chances))
    return np.asarray(chances[times, order[times, enough]])


def sustained(chances: "pd.Series[float]", hours: float) -> "pd.Series[float]":
    """At each time, the highest chance that holds throughout some `hours` around it."""
    steps = min(int(np.ceil(pd.Timedelta(hours=hours) / STEP)) + 1, len(chances))
    return chances.rolling(steps).min()[::-1].rolling(steps, min_periods=1).max()[::-1]


def spells(chances: "pd.Series[float]", threshold: float) -> list[Spell]:
    edges = np.flatnonzero(np.diff(chances >= threshold, prepend=False, append=False))
    return [Spell(chances.index[a], chances.index[b - 1]) for a, b in edges.reshape(-1, 2)]


def assess(rule: Rule, outlook: Outlook, areas: Mapping[str, Area]) -> list[Finding]:
    """One finding for each area that has a forecast. The others are neither warned nor cleared."""
    options, grid = rule_options(rule), outlook.forecast.grid
    for name in set(rule.targets) - areas.keys():
        raise UnknownName.among(f"area in rule {rule.name!r}", name, areas)
    if grid is None:
        return []
    valid = pd.DatetimeIndex(grid["valid"].to_numpy())
    coming = coming_steps(grid, outlook.now) & (grid["lead"].to_numpy() <= (rule.within or np.inf))
    sea, field = sea_of(grid), chance_field(grid, rule.below or 0)[coming]
    findings = []
    for area in (areas[target] for target in rule.targets or areas):
        cells, weights = sea.weights(area)
        if field[:, cells].size and np.isfinite(field[:, cells]).all():
            reached = reached_over(field[:, cells], weights, options[f"{area.kind}_share"])
            momentary = pd.Series(reached, valid[coming])
            chances = sustained(momentary, options["hours"])
            event = _describe(rule, area, chances, momentary)
            text = f"{_title(area, sea)}: {event} ({_origin(outlook)})"
            findings.append(Finding(area.target, float(chances.max()), text))
    return findings


def _title(area: Area, sea: Sea) -> str:
    """What lies south of the grid is not judged, so no all-clear may seem to cover it."""
    edge = sea.lat[0]
    return f"{area.title}, north of {edge:g}N only" if area.southmost < edge else area.title


def _describe(
    rule: Rule, area: Area, chances: "pd.Series[float]", momentary: "pd.Series[float]"
) -> str:
    share = rule_options(rule)[f"{area.kind}_share"]
    extent = {
        "area": f" over {share:.0%}+ of its sea",
        "route": f" on {share:.0%}+ of it",
    }
    event = f"{_how_poor(rule.below or 0)}{extent.get(area.kind, '')}"
    peak, last = chances.max(), chances.index[-1]
    found = spells(chances, rule.probability) or spells(chances, rule.clears_at)
    if not found:
        return _describe_calm(rule, event, momentary)
    until = "until at least" if found[0].end == last else "until"
    again = f", again from {_clock(found[1].start)}" if found[1:] else ""
    period = f"from {_clock(found[0].start)} {until} {_clock(found[0].end)}{again} UTC"
    return f"{event}, chance up to {peak:.0%}, {period}"


def _describe_calm(rule: Rule, event: str, momentary: "pd.Series[float]") -> str:
    """Fog too brief to hold an alert is fog all the same, and an all-clear must not hide it."""
    peak, until = momentary.max(), f"until {_clock(momentary.index[-1])} UTC"
    if peak < rule.clears_at:
        return f"{peak:.0%} chance at most of {event} {until}"
    when = _clock(momentary.index[int(momentary.argmax())])
    return f"no lasting {event} {until}, but briefly a {peak:.0%} chance around {when}"


def _how_poor(km: float) -> str:
    term = next((term for term, limit in TERMS.items() if km <= limit * 1.1), "reduced")
    worse = " or worse" if term in ("poor", "moderate") else ""
    return f"{term} visibility{worse} (under {km:g} km)"


def _clock(time: pd.Timestamp) -> str:
    return f"{time:%d %b %H:%M}"


def _origin(outlook: Outlook) -> str:
    provider = outlook.forecast.details.get("weather")
    return f"{provider.upper()} run {outlook.issued:%d %b %H}Z" if provider else "no weather run"

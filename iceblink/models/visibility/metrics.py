"""Scores of visibility forecasts. A capped report counts only for the edges that it passed."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from iceblink.models.arrays import Array
from iceblink.models.visibility import levels

SEASONS = ("winter", "spring", "summer", "autumn")
WARNING_CHANCE = 0.35
ICE_FRACTION = 0.15
RELIABILITY_BINS = 10


def brier_skill(chance: Array, reference: Array, happened: Array) -> float:
    loss = ((reference - happened) ** 2).sum()
    return float(1 - ((chance - happened) ** 2).sum() / loss) if loss else np.nan


def equitable_threat(warned: Array, happened: Array) -> float:
    hits, by_luck = (warned & happened).sum(), warned.sum() * happened.sum() / max(len(warned), 1)
    room = (warned | happened).sum() - by_luck
    return float((hits - by_luck) / room) if room else np.nan


def outcomes(possible: Array) -> Array:
    """Whether each report is under each edge; NaN above its cap."""
    under = possible.argmax(-1)[..., None] <= np.arange(levels.COUNT - 1)
    return np.where(under & (possible.sum(-1, keepdims=True) > 1), np.nan, under)


def ranked_probability(below: Array, possible: Array) -> float:
    return float(np.nansum((below - outcomes(possible)) ** 2, axis=-1).mean())


def level_errors(chances: Array, possible: Array) -> tuple[float, float]:
    """The paper's hit rate and relative error of the likeliest level, on uncapped reports."""
    exact = possible.sum(-1) == 1
    if not exact.any():
        return np.nan, np.nan
    said, seen = chances[exact].argmax(-1) + 1, possible[exact].argmax(-1) + 1
    return float((said == seen).mean()), float((np.abs(said - seen) / seen).mean())


def reliability(chance: Array, happened: Array) -> pd.DataFrame:
    """The mean forecast, the observed frequency and the count in each tenth of chance."""
    tenth = (chance * RELIABILITY_BINS).astype(int).clip(max=RELIABILITY_BINS - 1)
    grouped = pd.DataFrame({"forecast": chance, "observed": happened}).groupby(tenth)
    return grouped.mean().assign(count=grouped.size())


def reliability_error(chance: Array, happened: Array) -> float:
    """The reliability term of the Brier score; 0 is perfect."""
    table = reliability(chance, happened)
    squares = (table["forecast"] - table["observed"]) ** 2
    return float(np.average(squares, weights=table["count"])) if len(table) else np.nan


def scores(rows: pd.DataFrame) -> Mapping[str, float]:
    """From archived forecasts beside their reports and the first baseline."""
    rows = rows.dropna(subset=list(levels.BELOW)) if levels.BELOW[0] in rows else rows[:0]
    if rows.empty:
        return {}
    reports = {"visibility_km": rows["observed"], "visibility_capped": rows["capped"]}
    possible = levels.possible_levels(pd.DataFrame(reports))
    below = rows[list(levels.BELOW)].to_numpy(float)
    hit_rate, relative_error = level_errors(levels.from_cumulative(below), possible)
    found = {"rps": ranked_probability(below, possible)}
    found |= {"hit_rate": hit_rate, "relative_error": relative_error}
    happened = pd.DataFrame(outcomes(possible), rows.index, levels.BELOW)
    return found | _event_scores(rows, happened)


def _event_scores(rows: pd.DataFrame, happened: pd.DataFrame) -> dict[str, float]:
    fog = levels.HEADLINE[1]
    known = happened[fog].notna()
    chance, foggy = rows.loc[known, fog].to_numpy(float), happened.loc[known, fog].to_numpy() == 1
    found = {
        "ets_1km": equitable_threat(chance >= WARNING_CHANCE, foggy),
        "reliability_1km": reliability_error(chance, foggy),
    }
    for km, name in levels.HEADLINE.items():
        found[f"brier_skill_{km:g}km"] = _skill(rows, happened, name)
    for strata in _strata(rows):
        for label, part in rows.groupby(strata):
            found[f"brier_skill_1km_{label}"] = _skill(part, happened, fog)
    return found


def _skill(rows: pd.DataFrame, happened: pd.DataFrame, name: str) -> float:
    table = rows.reindex(columns=[name, f"baseline_{name}"]).assign(happened=happened[name])
    return brier_skill(*table.dropna().to_numpy(float).T)


def _strata(rows: pd.DataFrame) -> tuple[Array, Array]:
    season = np.array(SEASONS)[rows["valid"].dt.month % 12 // 3]
    water = np.where(rows["ice_fraction"] >= ICE_FRACTION, "ice", "water")
    return season, np.where(rows["sea"].astype(bool), water, "coast")

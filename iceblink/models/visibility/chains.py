"""Reports as sequences of equally spaced slices, which is what the DBN learns from."""

import numpy as np
import pandas as pd

from iceblink.models.arrays import Array
from iceblink.models.visibility import dbn, features, levels

SLICES = 32
ON_TIME = pd.Timedelta(minutes=30)
NOON = pd.Timedelta(hours=12)
MOST_CHAINS = 6000


def on_the_hour(reports: pd.DataFrame, hours: int = 6) -> pd.DataFrame:
    """Each station's report nearest to each synoptic hour, stamped with that hour."""
    hour = (reports["time"] - NOON).dt.round(f"{hours}h") + NOON
    rows = reports.assign(time=hour, late=(reports["time"] - hour).abs())
    rows = rows[rows["late"] <= ON_TIME].sort_values("late", kind="stable")
    return rows.drop_duplicates(["station", "time", "lat", "lon"]).drop(columns="late").sort_index()


def report_chains(reports: pd.DataFrame, hours: int) -> dbn.Chains:
    rows = on_the_hour(reports, hours)
    return chains_of(rows, levels.possible_levels(rows), hours)


def chains_of(rows: pd.DataFrame, possible: Array, hours: int) -> dbn.Chains:
    """Cut each track into chains within a calendar month. Slices with no row stay unknown."""
    time = rows["time"].dt
    block, at = np.divmod((((time.day - 1) * 24 + time.hour) // hours).to_numpy(), SLICES)
    keys = np.column_stack([time.year, time.month, block, features.tracks(rows)])
    labels, chain, sizes = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
    kept = np.sort(np.argsort(-sizes, kind="stable")[:MOST_CHAINS])
    chosen = np.isin(chain, kept)
    place = at[chosen], np.searchsorted(kept, chain[chosen])
    bins = np.full((SLICES, len(kept), len(features.FACTORS)), dbn.MISSING, np.uint8)
    allowed = np.ones((SLICES, len(kept), levels.COUNT), bool)
    bins[place] = dbn.discretise(features.six_factors(rows))[chosen]
    allowed[place] = possible[chosen]
    return dbn.Chains(bins, allowed, labels[kept, 1] - 1)


def paper_prior(hours: int) -> dbn.Prior:
    """Table 5, for a step of up to a day: over a part of a day, fewer levels change."""
    changed = np.sqrt(hours / 24)
    return dbn.Prior(changed * dbn.PAPER_TRANSITIONS + (1 - changed) * np.eye(levels.COUNT))

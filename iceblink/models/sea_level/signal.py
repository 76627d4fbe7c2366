"""One signal for a region, from gauges that each have their own datum and their own gaps."""

import numpy as np
import pandas as pd
from scipy.interpolate import Akima1DInterpolator
from scipy.sparse.csgraph import connected_components

LONGEST_FILLED_GAP = 3
DATUM_MONTHS = 60


def fill_short_gaps(levels: pd.DataFrame) -> pd.DataFrame:
    """Modified Akima across gaps of up to three months, and never beyond a record's ends."""
    filled = levels.to_numpy(copy=True)
    for column in filled.T:
        known = np.flatnonzero(np.isfinite(column))
        if len(known) < 3:
            continue
        gaps = np.flatnonzero(np.isnan(column[: known[-1]]))
        gaps = gaps[gaps > known[0]]
        after = np.searchsorted(known, gaps)
        short = gaps[known[after] - known[after - 1] - 1 <= LONGEST_FILLED_GAP]
        column[short] = Akima1DInterpolator(known, column[known], method="makima")(short)
    return pd.DataFrame(filled, levels.index, levels.columns)


def fit_offsets(levels: pd.DataFrame) -> pd.Series:
    """Least squares for level = signal(month) + offset(gauge), so that no gauge's arrival shows.

    The signal averages zero over its first five years, which later data hardly move. A gauge that
    shares no month with the chain leading to the newest report cannot be tied in, and is left out.
    """
    levels = _tied_to_the_newest(levels.dropna(how="all"))
    present = levels.notna().to_numpy(float)
    share = present / present.sum(axis=1, keepdims=True)
    departures = levels.sub(levels.mean(axis=1), axis=0).sum().to_numpy()
    normal = np.diag(present.sum(axis=0)) - present.T @ share
    offsets = np.linalg.lstsq(normal, departures, rcond=1e-10)[0]
    datum = (levels - offsets).mean(axis=1).iloc[:DATUM_MONTHS].mean()
    return pd.Series(offsets + datum, levels.columns)


def unify(levels: pd.DataFrame, offsets: pd.Series) -> pd.Series:
    return (levels[offsets.index] - offsets).mean(axis=1)


def _tied_to_the_newest(levels: pd.DataFrame) -> pd.DataFrame:
    present = levels.notna().to_numpy(float)
    chain = connected_components(present.T @ present > 0)[1]
    return levels.drop(columns=levels.columns[chain != chain[present[-1].argmax()]]).dropna(
        how="all"
    )

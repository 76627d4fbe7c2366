"""One signal for a region, from gauges that each have their own datum and their own gaps."""

import numpy as np
import pandas as pd
from scipy.interpolate import Akima1DInterpolator
from scipy.sparse.csgraph import connected_components

from iceblink.models.baselines import ratio

LONGEST_FILLED_GAP = 3
DATUM_MONTHS = 60


def fill_short_gaps(levels: pd.DataFrame) -> pd.DataFrame:
    """Modified Akima across gaps of up to three months, and never beyond a record's ends."""
    filled = levels.to_numpy(copy=True)
    for column in filled.T:
        known = np.flatnonzero(np.isfinite(column))
        if len(known) < 3 or known[-1] - known[0] < len(known):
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
    values = levels.to_numpy()
    tied = _tied_to_the_newest(np.isfinite(values))
    values = values[np.isfinite(values[:, tied]).any(axis=1)][:, tied]
    present = np.isfinite(values).astype(float)
    departures = np.nansum(values - np.nanmean(values, axis=1, keepdims=True), axis=0)
    normal = np.diag(present.sum(axis=0)) - (present.T / present.sum(axis=1)) @ present
    offsets = np.linalg.lstsq(normal, departures, rcond=1e-10)[0]
    datum = np.nanmean(values[:DATUM_MONTHS] - offsets, axis=1).mean()
    return pd.Series(offsets + datum, levels.columns[tied])


def unify(levels: pd.DataFrame, offsets: pd.Series) -> pd.Series:
    values = levels[offsets.index].to_numpy() - offsets.to_numpy()
    return pd.Series(
        ratio(np.nansum(values, axis=1), np.isfinite(values).sum(axis=1)), levels.index
    )


def _tied_to_the_newest(present: np.ndarray) -> np.ndarray:
    chain = connected_components(present.T @ present)[1]
    newest = np.argwhere(present)[-1, 1]
    return np.asarray(chain == chain[newest])

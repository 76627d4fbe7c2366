"""What a sound NSIDC file looks like, by itself and beside the one before it."""

import pandas as pd

from iceblink.errors import BadInput
from iceblink.sources.source import Batch, Data

# In million km2, each well beyond anything on record.
LARGEST_EXTENT = 25.0
LARGEST_DAILY_CHANGE = 1.5
LARGEST_MEAN_REVISION = 0.3
SMALLEST_SHARE_KEPT = 0.95


def check_values(series: str, table: pd.DataFrame) -> None:
    if table.empty:
        raise BadInput("it holds no extent")
    extents = table.set_index("time")
    _refuse(extents.index.to_series().duplicated(), "two different extents")
    impossible = (extents < 0) | (extents > LARGEST_EXTENT)
    _refuse(impossible.any(axis=1), f"an extent outside 0 to {LARGEST_EXTENT:g} million km2")
    # Some seas melt out, but never a hemisphere: a day of zeros is a satellite outage.
    if not series.startswith("regional") or extents.shape[1] >= 5:
        _refuse(extents.max(axis=1) == 0, "an all-zero extent, which is missing data and no melt,")
    if series.startswith("daily"):
        days = extents.index.to_series().diff().dt.days
        change = extents.iloc[:, 0].diff().abs() / days
        _refuse(change > LARGEST_DAILY_CHANGE, f"a jump of over {LARGEST_DAILY_CHANGE} million km2")


def _refuse(faulty: pd.Series, fault: str) -> None:
    if faulty.any():
        raise BadInput(f"it has {fault} on {faulty.idxmax():%Y-%m-%d}")


def check_revision(batch: Batch, stored: Data) -> None:
    assert isinstance(batch.data, pd.DataFrame) and isinstance(stored, pd.DataFrame)
    new, old = batch.data.set_index("time"), stored.set_index("time")
    for name in old.columns:
        if name not in new or new[name].isna().all():
            raise BadInput(f"it lacks {name}, which the stored file has")
        now, before = new[name].dropna(), old[name].dropna()
        if len(before) and now.index.max() < before.index.max():
            raise BadInput(
                f"{name} ends on {now.index.max():%Y-%m-%d}, earlier than the stored series "
                f"({before.index.max():%Y-%m-%d}): it is truncated, or an older copy, which "
                "`--available DATE` would admit"
            )
        if len(now) < SMALLEST_SHARE_KEPT * len(before):
            raise BadInput(f"{name} has {len(now)} values, and the stored series {len(before)}")
        if (revision := (now - before).abs().mean()) > LARGEST_MEAN_REVISION:
            raise BadInput(f"{name} differs from the stored series by {revision:.2f} on average")

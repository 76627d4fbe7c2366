"""Turn whichever NSIDC tables are at hand into monthly means and month-end values."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from iceblink.errors import NotEnoughData
from iceblink.models.arrays import Floats
from iceblink.models.contract import View
from iceblink.models.sea_ice.regions import HEMISPHERES, SOUTHERN, TARGETS, columns

FIRST_MONTH = pd.Timestamp("1979-01-01")
# Best first: daily files give the month's last day too, and the regions add up to `south`.
EXTENT_SERIES = tuple(
    f"{kind}/{hemisphere}"
    for kind in ("regional-daily", "daily", "monthly", "regional-monthly")
    for hemisphere in HEMISPHERES
)
AREA_SERIES = tuple(f"regional-daily-area/{hemisphere}" for hemisphere in HEMISPHERES)
LONGEST_HOLE_DAYS = 5
LONGEST_STALL_DAYS = 3
TRAILING_DAYS = 5
UNSMOOTHING_DAYS = 20
WEATHER_SERIES = "arctic"


@dataclass(frozen=True)
class Observations:
    """Extent in million km2: a row per month from 1979 to the cut-off, a column per target."""

    monthly: pd.DataFrame
    month_end: pd.DataFrame
    """The extent on each month's last day; NaN without daily files."""
    weather: pd.DataFrame = field(default_factory=pd.DataFrame)
    """ERA5's Arctic means on the same months; empty without a CDS key."""
    area: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Ice area, half way between the month's mean and its last day; from the daily workbooks."""

    @property
    def targets(self) -> list[str]:
        return list(self.monthly.columns)

    @property
    def issued(self) -> pd.Timestamp:
        return FIRST_MONTH + pd.DateOffset(months=len(self.monthly))

    def before(self, month: pd.Timestamp) -> "Observations":
        months = int((self.monthly.index < month).sum())
        tables = self.monthly, self.month_end, self.weather, self.area
        return Observations(*(table[:months] for table in tables))


def observe(view: View) -> Observations:
    names = EXTENT_SERIES + AREA_SERIES
    tables = {name: table for name in names if (table := view.table("nsidc", name)) is not None}
    ice = from_tables(tables, view.issued)
    if not ice.targets:
        raise NotEnoughData(
            f"no sea-ice observations before {view.issued:%Y-%m}: run `iceblink ingest nsidc`"
        )
    weather = view.table("era5", WEATHER_SERIES)
    if weather is None:
        return ice
    # Users' files may each hold some of the columns.
    return replace(ice, weather=weather.groupby("time").first().reindex(ice.monthly.index))


def truth(view: View) -> pd.DataFrame:
    """The monthly means as `target, valid, value`."""
    months = view.once(observe).monthly.reset_index(names="valid")
    rows = months.melt("valid", var_name="target").dropna(ignore_index=True)
    return rows[["target", "valid", "value"]]


def from_tables(tables: Mapping[str, pd.DataFrame], issued: pd.Timestamp) -> Observations:
    """Merge the `nsidc` tables, by series name, as they stand before `issued`."""
    steps = np.arange(np.datetime64(FIRST_MONTH, "M"), np.datetime64(issued, "M"))
    months = pd.DatetimeIndex(steps.astype("M8[ns]"))
    extent, area = (_merged(tables, names, steps) for names in (EXTENT_SERIES, AREA_SERIES))
    present = np.isfinite(extent[0]).any(axis=0)
    targets = pd.Index(TARGETS)[present]
    monthly, month_end, late_area = (
        pd.DataFrame(part[:, present], months, targets) for part in (*extent, area.mean(axis=0))
    )
    return Observations(monthly, month_end, area=late_area)


def _merged(
    tables: Mapping[str, pd.DataFrame], names: tuple[str, ...], months: NDArray[np.datetime64]
) -> Floats:
    """(mean or month-end, month, target), each value from the first table that has it."""
    merged = np.full((2, len(months), len(TARGETS)), np.nan)
    for name in (name for name in names if name in tables):
        found = _means_and_ends(name, tables[name], months)
        total = found[..., TARGETS.index("south")]
        total[:] = np.where(np.isnan(total), found[..., columns(*SOUTHERN)].sum(axis=-1), total)
        merged = np.where(np.isnan(merged), found, merged)
    return merged


def _means_and_ends(name: str, table: pd.DataFrame, months: NDArray[np.datetime64]) -> Floats:
    """(mean or month-end, month, target) from one table."""
    found = np.full((2, len(months), len(TARGETS)), np.nan)
    if not months.size:
        return found
    targets = [target for target in TARGETS if target in table]
    if "monthly" in name:
        found[0][:, columns(*targets)] = _on_calendar(table, targets, months).T
        return found
    edges = np.append(months, months[-1] + 1).astype("M8[D]")
    days = _on_calendar(table, targets, np.arange(edges[0], edges[-1]))
    starts = (edges - edges[0]).astype(np.int64)
    for column, daily in zip(columns(*targets), days, strict=True):
        found[..., column] = _summarise(daily, starts, trailing=name.startswith("regional"))
    return found


def _on_calendar(table: pd.DataFrame, targets: list[str], steps: NDArray[np.datetime64]) -> Floats:
    """(target, step) on consecutive days or months; later rows are dropped here."""
    rows = (table["time"].to_numpy().astype(steps.dtype) - steps[0]).astype(np.int64)
    # Rows outside the calendar all land on one spare step.
    rows[(rows < 0) | (rows > len(steps))] = len(steps)
    values = np.full((len(targets), len(steps) + 1), np.nan)
    for series, target in zip(values, targets, strict=True):
        series[rows] = table[target].to_numpy(np.float64)
    return values[:, :-1]


def _summarise(daily: Floats, starts: NDArray[np.int64], *, trailing: bool) -> Floats:
    """Each month's mean and last day; a month with a long hole has no mean."""
    lag = TRAILING_DAYS // 2 if trailing else 0
    filled = _bridged(np.append(daily, np.full(lag, np.nan)), LONGEST_STALL_DAYS + lag)
    means = np.add.reduceat(filled[lag:], starts[:-1]) / np.diff(starts)
    last_days = starts[1:] - 1
    if trailing:
        windows = last_days[:, None] + np.arange(1 - UNSMOOTHING_DAYS, 1)
        ends = filled[windows] @ _unsmoothing_weights()
    else:
        ends = filled[last_days]
    return np.array([means, ends]).clip(0, daily[np.isfinite(daily)].max(initial=0))


def _bridged(daily: Floats, days_ahead: int) -> Floats:
    """Fill short holes linearly, and continue the last days' slope over a short stall."""
    known = np.flatnonzero(np.isfinite(daily))
    if len(known) < TRAILING_DAYS:
        return daily
    filled, missing = daily.copy(), np.flatnonzero(np.isnan(daily[: known[-1]]))
    following = np.searchsorted(known, missing)
    hole = known[following] - known[following - 1] - 1
    short = missing[(following > 0) & (hole <= LONGEST_HOLE_DAYS)]
    filled[short] = np.interp(short, known, daily[known])
    last, earlier = known[-1], known[-TRAILING_DAYS]
    ahead = np.arange(last + 1, min(last + 1 + days_ahead, len(daily)))
    filled[ahead] = daily[last] + (ahead - last) * (daily[last] - daily[earlier]) / (last - earlier)
    return filled


@cache
def _unsmoothing_weights() -> Floats:
    """Weights that recover the newest day from the trailing means that end on it.

    A trailing mean lags two days, which is much of what is known about next month. Of all
    daily paths with those means, the one with the smallest day-to-day changes is taken.
    """
    days = UNSMOOTHING_DAYS + TRAILING_DAYS - 1
    averaging = sum(np.eye(UNSMOOTHING_DAYS, days, k) for k in range(TRAILING_DAYS))
    averaging = np.asarray(averaging) / TRAILING_DAYS
    changes = np.diff(np.eye(days), axis=0)
    normal = averaging.T @ averaging + 0.003 * changes.T @ changes
    return np.asarray(np.linalg.solve(normal, averaging.T)[-1])

"""What a model is given and what it gives back. All times are UTC, without a time zone."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

import pandas as pd

from iceblink.models.arrays import Arrays

if TYPE_CHECKING:
    import xarray as xr

LEVELS = (0.05, 0.10, 0.25, 0.50, 0.75, 0.90, 0.95)
QUANTILES = ("q05", "q10", "q25", "q50", "q75", "q90", "q95")
DISTRIBUTION = ("mean", *QUANTILES)
OPERATIONAL = "operational"

Weights: TypeAlias = Arrays
"""Everything a fit learnt, as numeric, boolean or fixed-width text arrays."""

T = TypeVar("T")


class View(Protocol):
    """The stored data as they were known for one issue. Treat what it returns as read-only."""

    @property
    def issued(self) -> pd.Timestamp: ...

    @property
    def cutoff(self) -> pd.Timestamp:
        """The latest `time` that the view shows."""

    def series(self, source: str) -> list[str]:
        """The names of the source's series that have data in this view."""

    def table(
        self, source: str, series: str, since: pd.Timestamp | None = None
    ) -> pd.DataFrame | None:
        """The series' parts joined in order of `time`, or None if it has no row.

        Where parts overlap, the rows of the one that came last stand first.
        """

    def grid(
        self, source: str, series: str, since: pd.Timestamp | None = None
    ) -> xr.Dataset | None:
        """The same for a gridded series. Parts that end before `since` are not read."""

    def grids(
        self, source: str, series: str, since: pd.Timestamp | None = None
    ) -> Mapping[str, xr.Dataset]:
        """The parts one by one, oldest first, each read only when it is looked up."""

    def earlier(self, issued: pd.Timestamp) -> View:
        """The view of an earlier issue, for back-tests."""

    def pinned(self, model: str, version: str) -> Weights | None:
        """The stored fit of a pinned model that serves this view, if there is one yet."""

    def once(self, derive: Callable[[View], T]) -> T:
        """`derive(view)`, computed once however many models ask. Pass a long-lived function."""


@dataclass(frozen=True)
class Forecast:
    """One model's issue.

    `series` has one row per target and valid time: `target, valid, lead, unit, mean, q05..q95`.
    Further columns (numbers, times or text) are archived and appear in queries. Two have a
    meaning: `last_observed` stands in for the forecast's, up to which nothing is scored, and a
    row with a `definition` is scored only against an observation that has the same.

    `grid` has the dimensions `valid, lat, lon` and a `lead` coordinate along `valid`. Each field
    is the variables `<field>_mean, <field>_q05 .. <field>_q95`, with `units`. Other variables are
    archived too and become further columns of a point's query.

    `degraded` says that data which should be there are missing or stale. Such a forecast clears
    no alert, and is revised when the data arrive. `notes` say why, and whatever else users need.
    """

    series: pd.DataFrame
    last_observed: pd.Timestamp
    grid: xr.Dataset | None = None
    notes: tuple[str, ...] = ()
    degraded: bool = False
    details: Mapping[str, Any] = field(default_factory=dict)  # JSON


@dataclass(frozen=True)
class Job:
    """The arguments of a fit or a forecast. For a fit, the view is that of the refit date."""

    view: View
    seed: int
    weights: Callable[[str], Weights]
    """The version in use of any of the product's models, by name; fitted if there is none."""
    members: Mapping[str, Forecast] = field(default_factory=dict)
    """The members' forecasts of this issue, less those that failed. Empty for a fit."""


def yearly(issued: pd.Timestamp) -> pd.Timestamp:
    return pd.Timestamp(issued.year, 1, 1)


def monthly(issued: pd.Timestamp) -> pd.Timestamp:
    return pd.Timestamp(issued.year, issued.month, 1)


@dataclass(frozen=True)
class Model:
    """A named forecast method. Its functions raise `NotEnoughData` when they cannot work.

    Without `predict` it is a component: fitted and stored for other models, but never issued.
    A stored fit is reused until the data that its refit date sees, the product's options or
    `version` change.
    """

    name: str
    predict: Callable[[Job], Forecast] | None = None
    fit: Callable[[Job], Weights] | None = None
    refit: Callable[[pd.Timestamp], pd.Timestamp] = yearly
    """The refit date whose fit serves an issue."""
    score: Callable[[Job, Weights], float] | None = None
    """The loss of some weights on the recent data that the job's own fit holds out. A refit
    that scores worse than the one before it is not promoted."""
    members: tuple[str, ...] = ()
    pinned: bool = False
    """Keep the first fit for all later issues, until `version` changes."""
    version: str = "1"

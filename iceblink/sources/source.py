"""What a source declares. Each provider's module holds one `SOURCE`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeAlias, TypeVar

import pandas as pd

from iceblink.errors import BadInput
from iceblink.models.box import Box as Box
from iceblink.section import Section

if TYPE_CHECKING:
    import xarray as xr

    from iceblink.sources.download import Downloader

Data: TypeAlias = "pd.DataFrame | xr.Dataset"
OptionsT = TypeVar("OptionsT", bound=Section)


@dataclass(frozen=True)
class Want:
    """A product's use of a source. A source that several products share reads the details."""

    source: str
    series: str = ""
    variables: tuple[str, ...] = ()
    box: Box | None = None
    since: pd.Timestamp | None = None


@dataclass(frozen=True)
class Batch:
    """One vintage of one part of a series.

    `data` has a `time` column or dimension (UTC, no zone; a month is stamped on its 1st; a
    weather run with its start). Data without `time`, such as a land mask, are never cut.

    A batch replaces the earlier one of the same series and part. So a snapshot has one part,
    and an increment a new part for each run, month or file.
    """

    series: str
    data: Data
    delay: pd.Timedelta
    """From a value's `time` until the provider usually publishes it."""
    part: str = ""


@dataclass(frozen=True)
class Request(Generic[OptionsT]):
    """What a source knows while it pulls or reads."""

    options: OptionsT
    now: pd.Timestamp
    downloader: Downloader
    stored: Callable[[str, str], Mapping[str, pd.Timestamp | None]]
    """For a source and series, each stored part with its last time."""
    workspace: Path
    """A folder of the source's own that outlives the run, for such things as job ids."""
    wants: tuple[Want, ...] = ()
    period: tuple[pd.Timestamp, pd.Timestamp] | None = None
    """The backfill asked for with `--from` and `--to`, both days included."""
    arguments: Mapping[str, str] = field(default_factory=dict)
    """Those given of `--role`, `--unit` and `--variable`."""


@dataclass(frozen=True)
class Remote:
    """One thing to download. Its batches are stored together or not at all."""

    url: str
    """Also its name in messages, so it holds no secret."""
    fetch: Callable[[Path], None] | None = None
    """Writes the file to the given path, where one conditional GET of `url` will not do."""
    read: Callable[[Path], Iterable[Batch]] | None = None
    """In place of the source's `read`."""
    optional: bool = False
    """`NotPublished` is then no failure, unless the file was there before."""


@dataclass(frozen=True)
class Source(Generic[OptionsT]):
    """`read` and `check` raise `BadInput` to refuse a file, which is then set aside."""

    name: str
    credit: str
    options: type[OptionsT]
    """The table `[sources.<name>]` of the settings."""
    read: Callable[[Path, Request[OptionsT]], Iterable[Batch]]
    """Parses a user's file, or a download, which is named after the end of its URL."""
    remotes: Callable[[Request[OptionsT]], Iterable[Remote]] | None = None
    """What to pull now. Each is stored before the next is asked for, and one that fails does
    not stop the others. Yields nothing if the source needs an account that is not set."""
    check: Callable[[Batch, Data], None] | None = None
    """Compares a changed batch with the vintage that it would replace."""
    stale_after: pd.Timedelta | None = None
    """The age of the newest value at which the source counts as stale."""
    probe: Callable[[Request[OptionsT]], str] | None = None
    """A cheap check of the provider's reachability and layout, for `iceblink doctor`."""


def check_not_shrunk(batch: Batch, before: Data) -> None:
    """A table that replaces another may correct it, but not lose much of it."""
    if (rows := len(batch.data)) < 0.9 * len(before):
        raise BadInput(f"its {rows} rows would replace a file that had {len(before)}: cut short?")

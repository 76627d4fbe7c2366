"""Finding and reading vintages."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from threading import Lock
from typing import Any

from cachetools import TTLCache, cached
from sqlmodel import col, func, select

from iceblink.storage.content import Content
from iceblink.storage.failures import ArchiveError
from iceblink.storage.store import Store
from iceblink.storage.tables import Vintage

CACHE_BYTES, CACHE_SECONDS = 300_000_000, 300
"""A process that lives on must not hoard each day's superseded snapshot."""
IDS_IN_A_QUERY = 10_000
IN_USE = "vintages-in-use"
"""The lock under which vintages gain a user, or are pruned for having none."""
PartKey = tuple[str, str, str]


_CACHE: TTLCache[Any, Content] = TTLCache(
    CACHE_BYTES, CACHE_SECONDS, getsizeof=lambda content: content.size_bytes
)


@cached(_CACHE, lock=Lock())
def _read(path: Path) -> Content:
    return Content.read(path)


def content_of(store: Store, vintage: Vintage) -> Content:
    return _read(store.files.path(vintage.file))


def histories(store: Store, sources: Iterable[str]) -> dict[PartKey, list[Vintage]]:
    """Each part's vintages, oldest first."""
    query = select(Vintage).where(col(Vintage.source).in_(set(sources)))
    return by_part(store.all(query))


def by_part(vintages: Iterable[Vintage]) -> dict[PartKey, list[Vintage]]:
    parts = defaultdict(list)
    for vintage in sorted(vintages, key=lambda vintage: (vintage.available, vintage.id)):
        parts[vintage.source, vintage.series, vintage.part].append(vintage)
    return dict(parts)


@contextmanager
def held(store: Store, ids: Collection[int]) -> Iterator[None]:
    """For storing what was made from these vintages, unless one was pruned in the meantime."""
    counted = select(func.count()).select_from(Vintage)
    with store.lock(IN_USE):
        counts = (store.all(counted.where(col(Vintage.id).in_(some)))[0] for some in batched(ids))
        if sum(counts) != len(ids):
            raise ArchiveError("an old vintage was pruned while it was being read; run again")
        yield


def batched(ids: Iterable[int]) -> list[list[int]]:
    """A statement takes only so many values."""
    ordered = sorted(ids)
    return [ordered[at : at + IDS_IN_A_QUERY] for at in range(0, len(ordered), IDS_IN_A_QUERY)]


def was_downloaded(vintage: Vintage) -> bool:
    """Its origin is then an address, and otherwise the name of a user's file."""
    return "://" in vintage.origin


def in_use_at(store: Store, key: PartKey, time: datetime) -> Vintage | None:
    source, series, part = key
    return store.first(
        select(Vintage)
        .where(Vintage.source == source, Vintage.series == series, Vintage.part == part)
        .where(Vintage.available <= time)
        .order_by(col(Vintage.available).desc(), col(Vintage.id).desc())
    )


def last_times(store: Store, source: str, series: str) -> dict[str, datetime | None]:
    query = select(Vintage).where(Vintage.source == source, Vintage.series == series)
    return {key[2]: history[-1].last_time for key, history in by_part(store.all(query)).items()}

"""Finding and reading vintages."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from threading import Lock

from cachetools import LRUCache, cached
from sqlmodel import col, select

from iceblink.storage.content import Content
from iceblink.storage.store import Store
from iceblink.storage.tables import Vintage

CACHE_BYTES = 300_000_000
PartKey = tuple[str, str, str]


@cached(LRUCache(CACHE_BYTES, getsizeof=lambda content: content.size_bytes), lock=Lock())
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

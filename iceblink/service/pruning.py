"""Freeing the space that nothing needs. Whatever rebuilds a forecast stays."""

import math
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

from sqlmodel import Session, col, delete, select

from iceblink.service.home import Home
from iceblink.storage import vintages
from iceblink.storage.backup import COPYING, named_files
from iceblink.storage.files import is_key
from iceblink.storage.store import Store
from iceblink.storage.tables import Fit, Issue, Refusal, Vintage

ABANDONED_AFTER = timedelta(days=2)
"""A download that still runs, or waits in a provider's queue, is never this old."""


@dataclass(frozen=True)
class Pruned:
    vintages: int
    refused: int
    orphans: int
    scratch: int

    def __str__(self) -> str:
        return (
            f"pruned {self.vintages} superseded vintages, {self.orphans} orphaned files, "
            f"{self.refused} refused files and {self.scratch} scratch folders"
        )


def prune(home: Home) -> Pruned:
    store, before = home.store, home.now() - timedelta(days=home.settings.keep_days)
    # Scratch goes first: on a full disk, that makes room for the transactions.
    scratch, superseded, refused = _prune_scratch(store.files.scratch), 0, 0
    sources = {*store.all(select(Vintage.source).distinct()), *store.all(select(Refusal.source))}
    with store.lock(COPYING):
        for source in sorted(sources):
            # A pull that is under way may be about to reuse a file of the same content.
            with store.lock(f"source-{source}"):
                superseded += _prune_vintages(store, source, before)
                refused += _prune_refused(store, source, before)
        orphans = _prune_orphans(store)
    return Pruned(superseded, refused, orphans, scratch)


def _prune_vintages(store: Store, source: str, before: datetime) -> int:
    if not (old := _superseded(store, source, before)):
        return 0
    with store.lock(vintages.IN_USE):
        unused = old.keys() - _in_use(store)
        with store.writing() as session:
            for ids in vintages.batched(unused):
                session.exec(delete(Vintage).where(col(Vintage.id).in_(ids)))
    # Rows go before files, so that a crash between them leaves no row without its file.
    kept = store.all(select(Vintage.file).where(Vintage.source == source))
    for file in {old[vintage] for vintage in unused}.difference(kept):
        store.files.remove(file)
    return len(unused)


def _superseded(store: Store, source: str, before: datetime) -> dict[int, str]:
    """Downloads only: users load their own old copies precisely so that hindcasts see them."""
    return {
        vintage.id: vintage.file
        for history in vintages.histories(store, [source]).values()
        for vintage, successor in pairwise(history)
        if successor.available < before and vintages.was_downloaded(vintage)
    }


def _in_use(store: Store) -> set[int]:
    used: set[int] = set()
    with Session(store.engine) as session:
        for query in (select(Issue.vintages), select(Fit.vintages)):
            for read in session.exec(query.execution_options(yield_per=500)):
                used.update(read)
    return used


def _prune_refused(store: Store, source: str, before: datetime) -> int:
    old = col(Refusal.source) == source, col(Refusal.refused) < before
    files = store.all(select(Refusal.file).where(*old))
    with store.writing() as session:
        session.exec(delete(Refusal).where(*old))
    for file in files:
        store.files.remove(file)
    return len(files)


def _prune_orphans(store: Store) -> int:
    """Files whose writer died before it committed their rows."""
    files = store.files
    # At a URL, a file that is stored again keeps its age, so none is known to be abandoned.
    if files.url is not None:
        return 0
    stored, named = files.keys(), named_files(store)
    # What is older than this archive's first file is another's, as after a lost database_url.
    born = min((files.written_at(key) for key in stored & named), default=math.inf)
    abandoned, removed = time.time() - ABANDONED_AFTER.total_seconds(), 0
    for key in filter(is_key, stored - named):
        if born <= files.written_at(key) < abandoned:
            files.remove(key)
            removed += 1
    return removed


def _prune_scratch(scratch: Path) -> int:
    abandoned = [folder for folder in scratch.glob("*/") if _is_abandoned(folder)]
    for folder in abandoned:
        shutil.rmtree(folder, ignore_errors=True)
    return len(abandoned)


def _is_abandoned(folder: Path) -> bool:
    with suppress(FileNotFoundError):
        touched = max(path.stat().st_mtime for path in (folder, *folder.rglob("*")))
        return time.time() - touched > ABANDONED_AFTER.total_seconds()
    return False

"""A copy of an archive as of one instant: an SQLite file, and the files that it names.

The layout is the same whatever the archive runs on, so a backup also moves an archive between
SQLite and PostgreSQL, or between a folder and S3.
"""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock
from sqlmodel import SQLModel, func, select
from tqdm import tqdm

from iceblink.errors import BadInput, IceblinkError
from iceblink.settings import Settings
from iceblink.storage import database, options
from iceblink.storage.failures import ArchiveError
from iceblink.storage.files import Files, move_durably
from iceblink.storage.store import Store, open_store
from iceblink.storage.tables import Fit, Identity, Issue, Message, Refusal, Vintage

DATABASE_NAME, MARKER = "backup.sqlite", ".iceblink-backup"
COPYING = "backup"
"""The lock that keeps pruning from removing a file that a backup is about to copy."""
ROWS_AT_ONCE = 5000


@dataclass(frozen=True)
class Copied:
    forecasts: int
    files: int
    problems: list[str]
    """The files that were missing or damaged. All else was copied."""

    def __str__(self) -> str:
        return f"{self.forecasts} forecasts and {self.files} files"


def named_files(store: Store) -> set[str]:
    """The key of every file that the database refers to."""
    columns: tuple[Any, ...] = (
        *(Vintage.file, Fit.file, Refusal.file),
        *(Issue.grid_file, Message.picture_file),
    )
    keys = {key for column in columns for key in store.all(select(column)) if key}
    return keys.union(*map(options.file_keys, store.all(select(Issue.options))))


def back_up(store: Store, folder: Path) -> Copied:
    """Bring `folder` up to date. Until the last step, it remains the backup that it was."""
    _claim(folder)
    files = Files(folder / "files", folder / "scratch")
    with FileLock(folder / "backup.lock"), store.lock(COPYING):
        shutil.rmtree(files.scratch, ignore_errors=True)
        with files.temporary_folder() as scratch:
            _snapshot(store, draft := Path(scratch, DATABASE_NAME))
            with _opened(draft, store.files) as snapshot:
                _check_continues(snapshot, folder / DATABASE_NAME)
                copied = _copy_files(snapshot, files)
            move_durably(draft, folder / DATABASE_NAME)
    return copied


def restore(folder: Path, settings: Settings) -> Copied:
    """Fill an empty archive, whole or not at all. The backup is only read."""
    if not (folder / DATABASE_NAME).is_file():
        raise BadInput(f"{folder} holds no finished backup: it has no {DATABASE_NAME}")
    files = Files(folder / "files", settings.home / "scratch")
    with files.temporary_folder() as scratch:
        draft = shutil.copyfile(folder / DATABASE_NAME, Path(scratch, DATABASE_NAME))
        with _opened(draft, files) as saved:
            _check_fits(saved, settings)
            store = open_store(settings)
            _check_empty(store)
            copied = _copy_files(saved, store.files)
            _copy_rows(saved.engine, store.engine)
    return copied


def _claim(folder: Path) -> None:
    strangers = (path for path in folder.glob("*") if path.name != "lost+found")
    if not (folder / MARKER).exists() and any(strangers):
        raise BadInput(f"{folder} is in use and holds no backup; choose an empty folder")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARKER).touch()


@contextmanager
def _opened(path: Path, files: Files) -> Iterator[Store]:
    engine = database.connect(database.embedded(path))
    try:
        yield Store(path.parent, engine, files)
    finally:
        engine.dispose()


def _snapshot(store: Store, draft: Path) -> None:
    with _opened(draft, store.files) as copy:
        if store.engine.dialect.name == "sqlite":
            _copy_pages(store.engine, copy.engine)
        else:
            database.migrate(copy.engine)
            at_one_instant = store.engine.execution_options(isolation_level="REPEATABLE READ")
            _copy_rows(at_one_instant, copy.engine)
        # One file, which can be read from a medium that cannot be written.
        with closing(copy.engine.raw_connection()) as connection:
            connection.cursor().execute("PRAGMA journal_mode = DELETE")


def _copy_pages(source: sa.Engine, target: sa.Engine) -> None:

    with closing(source.raw_connection()) as reader, closing(target.raw_connection()) as writer:
        try:
            reader.backup(writer.driver_connection)
        except sqlite3.Error as error:
            raise ArchiveError(f"could not copy the archive's database: {error}") from None


def _copy_rows(source: sa.Engine, target: sa.Engine) -> None:
    """In one transaction on each side. Ids are kept, since issues name vintages by them."""
    tables = SQLModel.metadata.sorted_tables
    with source.begin() as reader, target.execution_options(writing=True).begin() as writer:
        for table in reversed(tables):
            writer.execute(table.delete())
        for table in tables:
            rows = reader.execute(table.select().execution_options(yield_per=ROWS_AT_ONCE))
            for batch in rows.mappings().partitions():
                writer.execute(table.insert(), list(map(dict, batch)))
            if target.dialect.name == "postgresql" and "id" in table.c:
                sequence = func.pg_get_serial_sequence(table.name, "id")
                writer.execute(sa.select(func.setval(sequence, func.max(table.c.id))))


def _copy_files(source: Store, target: Files) -> Copied:
    keys, problems = named_files(source), []
    for key in tqdm(sorted(keys - target.keys()), "files", unit="file", delay=1, disable=None):
        try:
            target.adopt(key, source.files.path(key))
        except ArchiveError:
            raise
        except IceblinkError as error:
            problems.append(str(error))
    forecasts = source.all(select(func.count()).select_from(Issue))[0]
    return Copied(forecasts, len(keys) - len(problems), problems)


def _check_continues(snapshot: Store, earlier: Path) -> None:
    """A scheduled backup of a home that was lost must not replace the copy that would save it."""
    if not earlier.exists():
        return
    with _opened(earlier, snapshot.files) as saved:
        database.is_current(saved.engine)
        lacking = _forecasts(saved) - _forecasts(snapshot)
    if lacking:
        raise BadInput(
            f"{earlier.parent} holds {len(lacking)} forecasts that this archive lacks, so it is "
            "left as it is; restore it, or choose another folder"
        )


def _forecasts(store: Store) -> set[tuple[Any, ...]]:
    names = "product", "model", "issued", "revision", "run_time", "inputs"
    with store.engine.connect() as connection:
        return set(map(tuple, connection.execute(sa.select(*(getattr(Issue, n) for n in names)))))


def _check_fits(saved: Store, settings: Settings) -> None:
    if not database.is_current(saved.engine):
        database.migrate(saved.engine)
    if saved.first(select(Identity.id)) is None:
        raise BadInput(f"the backup's {DATABASE_NAME} is empty")
    if saved.simulated != settings.simulated:
        held, value = ("simulated", "true") if saved.simulated else ("real", "false")
        raise BadInput(f"the backup holds {held} data; restore it with simulated = {value}")


def _check_empty(store: Store) -> None:
    if store.first(select(Vintage.id)) or store.first(select(Issue.id)):
        raise BadInput(
            f"the archive of {store.folder} is not empty, and a restore never overwrites one; "
            "use a new home or database"
        )

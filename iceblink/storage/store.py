"""One home's database, files and locks."""

import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from sqlalchemy import Engine, func
from sqlmodel import Session, select
from sqlmodel.sql.expression import SelectOfScalar

from iceblink.errors import BadInput, NotEnoughData
from iceblink.settings import Settings
from iceblink.storage import database
from iceblink.storage.files import Files
from iceblink.storage.tables import Identity

T = TypeVar("T")
DATABASE_NAME = "archive.sqlite"


@dataclass(frozen=True, eq=False)
class Store:
    folder: Path
    engine: Engine
    files: Files

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """One transaction. Keep it short: on SQLite it holds up every other writer."""
        engine = self.engine.execution_options(writing=True)
        with Session(engine, expire_on_commit=False) as session, session.begin():
            yield session

    def all(self, query: SelectOfScalar[T]) -> list[T]:
        with Session(self.engine) as session:
            return list(session.exec(query))

    def first(self, query: SelectOfScalar[T]) -> T | None:
        return next(iter(self.all(query.limit(1))), None)

    def get(self, table: type[T], key: object) -> T | None:
        with Session(self.engine) as session:
            return session.get(table, key)

    @property
    def simulated(self) -> bool:
        return bool(self.first(select(Identity.simulated)))

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Excludes every other user of this archive. A process that dies lets go."""
        if self.engine.dialect.name == "postgresql":
            with self.engine.begin() as connection:
                connection.execute(select(func.pg_advisory_xact_lock(zlib.crc32(name.encode()))))
                yield
        else:
            from filelock import FileLock

            with FileLock(self.folder / "locks" / f"{name}.lock"):
                yield


def open_store(settings: Settings, create: bool = True) -> Store:
    home, url = settings.home, settings.database_url
    if url is None and not create and not (home / DATABASE_NAME).exists():
        raise NotEnoughData(f"no archive in {home} yet; `iceblink run` makes the first forecasts")
    home.mkdir(parents=True, exist_ok=True)
    embedded = database.embedded(home / DATABASE_NAME)
    engine = database.connect(url.get_secret_value() if url else embedded)
    store = Store(home, engine, Files(home / "files", home / "scratch", settings.files_url))
    # Every task opens the home anew, and a server has only so many connections.
    weakref.finalize(store, engine.dispose)
    if not database.is_current(engine):
        with store.lock("migrate"):
            database.migrate(engine)
    _check_identity(store, settings.simulated)
    return store


def _check_identity(store: Store, simulated: bool) -> None:
    if store.get(Identity, 1) is None:
        with store.lock("migrate"), store.writing() as session:
            if session.get(Identity, 1) is None:
                session.add(Identity(id=1, simulated=simulated))
    if store.simulated != simulated:
        held = "simulated" if store.simulated else "real"
        raise BadInput(
            f"the archive of {store.folder} holds {held} data, which never mix with the other "
            "kind; check the setting `simulated`, or use another home"
        )

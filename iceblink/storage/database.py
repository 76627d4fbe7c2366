"""Opening the database, and bringing its format up to date."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, make_url, text
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import ArgumentError, DBAPIError, IntegrityError

from iceblink.errors import BadInput
from iceblink.storage.failures import ArchiveError

MIGRATIONS = Path(__file__).parent / "migrations"
FORMATS = sorted(path.name.partition("_")[0] for path in MIGRATIONS.glob("versions/[0-9]*.py"))
SQLITE_PATIENCE_SECONDS = 120
CONNECTION_PATIENCE_SECONDS = 10


def connect(url: str | URL) -> Engine:
    engine = _shared_engine(url, os.getpid())
    # An idle connection may be to a file that has since been replaced.
    engine.dispose()
    return engine


@lru_cache(maxsize=8)
def _shared_engine(url: str | URL, process: int) -> Engine:
    """SQLAlchemy compiles its statements anew for each engine, and keeps them all."""
    try:
        engine = _engine(_address(url))
    except (ArgumentError, ValueError):
        raise BadInput("bad setting database_url: not a database URL") from None
    except ImportError:
        raise BadInput("database_url needs its driver: install the `scale` extra") from None
    event.listen(engine, "handle_error", _in_one_line)
    return engine


def embedded(path: Path) -> URL:
    return URL.create("sqlite", database=str(path))


def _address(url: str | URL) -> URL:
    address = make_url(url)
    if address.get_backend_name() == "sqlite":
        return address
    if address.get_backend_name() not in ("postgres", "postgresql"):
        raise BadInput("bad setting database_url: use postgresql://USER:PASSWORD@HOST/DATABASE")
    # Otherwise the rest of the password is taken for the host, and messages name the host.
    if isinstance(url, str) and url.split(":", 2)[-1].count("@") > 1:
        raise BadInput("bad setting database_url: write an @ in the password as %40")
    patience = {"connect_timeout": str(CONNECTION_PATIENCE_SECONDS)}
    return address.set(drivername="postgresql+psycopg", query=patience | dict(address.query))


def _engine(address: URL) -> Engine:
    if address.get_backend_name() != "sqlite":
        # Each lock holds a connection, so a bounded pool could leave none for their holders.
        return create_engine(address, pool_pre_ping=True, max_overflow=-1, hide_parameters=True)
    engine = create_engine(
        address, connect_args={"timeout": SQLITE_PATIENCE_SECONDS}, hide_parameters=True
    )
    event.listen(engine, "connect", _prepare_sqlite)
    event.listen(engine, "begin", _begin_sqlite)
    return engine


def _in_one_line(context: ExceptionContext) -> None:
    """A database that is down, full or damaged is no fault of the statement that met it."""
    error = context.sqlalchemy_exception
    if context.is_pre_ping or not isinstance(error, DBAPIError):
        return
    if not isinstance(error, IntegrityError):
        cause = " ".join(str(context.original_exception).partition("\n")[0].split())
        raise ArchiveError(f"the archive's database failed: {cause}")


def _prepare_sqlite(connection: Any, _: object) -> None:
    # The driver's own transactions leave out schema changes, so `_begin_sqlite` replaces them.
    connection.isolation_level = None
    connection.execute("PRAGMA foreign_keys = ON")


def _begin_sqlite(connection: Connection) -> None:
    # A writer that began as a reader fails at once, without waiting, if another has written.
    writing = connection.get_execution_options().get("writing")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")


def is_current(engine: Engine) -> bool:
    with engine.connect() as connection:
        if not inspect(connection).has_table("alembic_version"):
            return False
        found = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if found is not None and found not in FORMATS:
        raise BadInput(
            f"the archive has format {found}, from a newer release of iceblink; this one reads "
            f"up to {FORMATS[-1]}. Nothing was changed: upgrade iceblink"
        )
    return bool(found == FORMATS[-1])


def migrate(engine: Engine) -> None:
    from alembic import command
    from alembic.config import Config

    if engine.dialect.name == "sqlite":
        # Readers then never wait for a writer. The mode cannot be set inside a transaction.
        raw = engine.raw_connection()
        raw.cursor().execute("PRAGMA journal_mode = WAL")
        raw.close()
    with engine.execution_options(writing=True).begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, "head")

"""Opening the database, and bringing its format up to date."""

from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import ArgumentError

from iceblink.errors import BadInput

MIGRATIONS = Path(__file__).parent / "migrations"
FORMATS = sorted(path.name.partition("_")[0] for path in MIGRATIONS.glob("versions/[0-9]*.py"))
SQLITE_PATIENCE_SECONDS = 120


def connect(url: str | URL) -> Engine:
    try:
        address = make_url(url)
        if address.get_backend_name() != "sqlite":
            return create_engine(address, pool_pre_ping=True, hide_parameters=True)
    except (ArgumentError, ValueError):
        raise BadInput("bad setting database_url: not a database URL") from None
    except ModuleNotFoundError as error:
        raise BadInput(f"database_url needs {error.name}: install the `scale` extra") from None
    engine = create_engine(
        address, connect_args={"timeout": SQLITE_PATIENCE_SECONDS}, hide_parameters=True
    )
    event.listen(engine, "connect", _prepare_sqlite)
    event.listen(engine, "begin", _begin_sqlite)
    return engine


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

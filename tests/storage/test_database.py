from threading import Thread

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlmodel import SQLModel

from iceblink.errors import BadInput
from iceblink.settings import load_settings
from iceblink.storage.failures import ArchiveError
from iceblink.storage.store import open_store
from iceblink.storage.tables import Issue


@pytest.mark.usefixtures("each_database")
def test_the_migrations_build_exactly_the_tables(make_home):
    ours = sa.MetaData()
    for table in SQLModel.metadata.sorted_tables:
        table.to_metadata(ours)
    assert Issue.__tablename__ in ours.tables
    with make_home().store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), ours) == []


@pytest.mark.usefixtures("each_database")
def test_an_archive_from_a_newer_release_is_refused_untouched(make_home):
    home = make_home()
    with home.store.writing() as session:
        session.exec(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(BadInput, match="newer release"):
        open_store(home.settings)
    with home.store.engine.connect() as connection:
        assert connection.scalar(sa.text("SELECT version_num FROM alembic_version")) == "9999"


@pytest.mark.parametrize("simulated", [True, False])
def test_simulated_and_real_data_never_share_a_home(make_home, simulated):
    home = make_home(simulated=simulated)
    assert home.store.simulated is simulated
    with pytest.raises(BadInput, match="never mix"):
        open_store(load_settings(home.settings.home, simulated=not simulated))


@pytest.mark.usefixtures("each_database")
def test_a_lock_excludes_other_users_of_the_archive(make_home):
    home, order = make_home(), []

    def second():
        with open_store(home.settings).lock("a"):
            order.append("second")

    with home.store.lock("a"), home.store.lock("b"):
        (waiting := Thread(target=second)).start()
        waiting.join(0.5)
        order.append("first")
    waiting.join()
    assert order == ["first", "second"]


def test_a_dropped_connection_is_replaced(make_home, postgres_url):
    home, other = (make_home(database_url=postgres_url) for _ in range(2))
    with home.store.writing() as session:
        process = session.exec(sa.text("SELECT pg_backend_pid()")).scalar()
    with other.store.writing() as session:
        session.exec(sa.select(sa.func.pg_terminate_backend(process, 60_000)))
    assert home.store.simulated is False


def test_a_damaged_database_is_one_line(make_home):
    home = make_home()
    (home.settings.home / "archive.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(ArchiveError, match=r"^the archive's database failed: file is not a .*e$"):
        open_store(home.settings)

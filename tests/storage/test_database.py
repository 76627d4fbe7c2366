import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlmodel import SQLModel

from iceblink.errors import BadInput
from iceblink.settings import load_settings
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
@pytest.mark.usefixtures("each_database")
def test_simulated_and_real_data_never_share_a_home(make_home, simulated):
    home = make_home(simulated=simulated)
    assert home.store.simulated is simulated
    with pytest.raises(BadInput, match="never mix"):
        open_store(load_settings(home.settings.home, simulated=not simulated))

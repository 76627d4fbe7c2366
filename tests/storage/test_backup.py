import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa
from sqlmodel import select
from support import at, command, discharge, publish, run_cycle

from iceblink import Archive
from iceblink.errors import BadInput
from iceblink.storage import backup
from iceblink.storage.tables import Fit, Message

FLOOD = {"name": "flood", "product": "river", "above": 10}


@pytest.fixture
def home(river_home):
    home = river_home(rules=[FLOOD])
    assert run_cycle(home, "river") == []
    return home


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "backup"


def everything(home):
    return Archive(home.settings.home).query("river", model="all", issued="all").to_csv()


def issue_april(home, server):
    publish(server, discharge("2020-03"))
    assert run_cycle(at(home, "2020-04-05"), "river") == []


@pytest.mark.usefixtures("each_database")
def test_a_restored_archive_is_the_same_and_carries_on(home, river_home, server, folder):
    assert "2 forecasts and 2 files" in command(home, "backup", folder).stdout
    restored = river_home(rules=[FLOOD])
    assert command(restored, "restore", folder).exit_code == 0
    for each in (home, restored):
        issue_april(each, server)
    assert everything(restored) == everything(home)
    assert len(restored.store.all(select(Message))) == 1, "nobody is alerted anew"


def test_a_backup_moves_an_archive_to_postgresql_and_s3(
    home, river_home, folder, postgres_url, s3_url
):
    backup.back_up(home.store, folder)
    moved = river_home(database_url=postgres_url, files_url=s3_url)
    backup.restore(folder, moved.settings)
    assert everything(moved) == everything(home)
    assert moved.store.files.keys() == home.store.files.keys()


@pytest.mark.usefixtures("each_database")
def test_an_issue_made_during_a_backup_is_left_out_whole(home, river_home, server, folder):
    before, interruptions = everything(home), [lambda: issue_april(home, server)]

    def interrupt(connection, cursor, statement, *_):
        if statement.startswith(("SELECT prediction.", "SELECT count(*)")):
            while interruptions:
                interruptions.pop()()

    sa.event.listen(sa.Engine, "before_cursor_execute", interrupt)
    try:
        backup.back_up(home.store, folder)
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", interrupt)
    assert backup.restore(folder, (restored := river_home()).settings).problems == []
    assert everything(restored) == before != everything(home)


def test_a_second_backup_copies_only_what_is_new(home, server, folder):
    backup.back_up(home.store, folder)
    first = {path: path.stat().st_ino for path in folder.glob("files/*/*/*")}
    issue_april(home, server)
    assert str(backup.back_up(home.store, folder)) == "4 forecasts and 3 files"
    assert len(first) == 2 and first == {path: path.stat().st_ino for path in first}


def test_nothing_is_ever_overwritten(home, river_home, folder):
    backup.back_up(home.store, folder)
    saved = (folder / backup.DATABASE_NAME).read_bytes()
    with pytest.raises(BadInput, match="2 forecasts that this archive lacks"):
        backup.back_up(river_home().store, folder)
    with pytest.raises(BadInput, match="in use and holds no backup"):
        backup.back_up(home.store, home.settings.home)
    with pytest.raises(BadInput, match="not empty"):
        backup.restore(folder, home.settings)
    assert (folder / backup.DATABASE_NAME).read_bytes() == saved


def test_a_damaged_file_is_named_and_the_rest_is_restored(home, river_home, folder):
    backup.back_up(home.store, folder)
    key = home.store.first(select(Fit.file))
    (folder / "files" / key).write_bytes(b"rot")
    result = command(restored := river_home(), "restore", folder)
    assert result.exit_code == 1 and f"{key} is damaged" in result.stderr
    assert everything(restored) == everything(home)


def test_an_unfit_backup_is_refused_before_the_home_is_touched(home, river_home, folder):
    target = river_home(simulated=True)
    with pytest.raises(BadInput, match="no finished backup"):
        backup.restore(folder, target.settings)
    backup.back_up(home.store, folder)
    with pytest.raises(BadInput, match="holds real data"):
        backup.restore(folder, target.settings)
    with closing(sqlite3.connect(folder / backup.DATABASE_NAME)) as saved, saved:
        saved.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(BadInput, match="newer release"):
        backup.restore(folder, target.settings)
    assert not (target.settings.home / "archive.sqlite").exists()

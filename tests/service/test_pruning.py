import os
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from sqlmodel import select
from support import at, command, discharge, publish, run_cycle

from iceblink.service import ingest, issuing, pruning, rebuilding
from iceblink.storage import backup, forecasts
from iceblink.storage.failures import ArchiveError
from iceblink.storage.tables import Issue, Refusal, Vintage


def revise(home, server, values, first_day=6):
    for day, value in enumerate(values, first_day):
        publish(server, discharge("2020-02", ob=value))
        ingest.pull(at(home, f"2020-03-{day:02}"), "discharge")


@pytest.mark.usefixtures("each_database")
def test_only_old_superseded_vintages_that_nothing_read_are_pruned(river_home, server):
    run_cycle(home := river_home(keep_days=10), "river")
    # The last has the content, and so the file, of the first of these.
    revise(home, server, [1, 2, 3, 1])
    assert pruning.prune(at(home, "2020-03-17")).vintages == 0
    assert pruning.prune(at(home, "2020-03-18T12:00")).vintages == 2
    assert pruning.prune(at(home, "2024-01-01")).vintages == 1
    assert sorted(home.store.all(select(Vintage.id))) == [1, 5]
    assert home.store.files.keys() == backup.named_files(home.store)
    issues = home.store.all(select(Issue))
    assert [rebuilding.compare(home, issue).agrees() for issue in issues] == [True, True]


def test_the_copies_that_a_user_loaded_are_never_pruned(river_home, tmp_path):
    home = river_home()
    for year in (2010, 2012):
        discharge(f"{year}-01").to_csv(path := tmp_path / "old.csv", index=False)
        ingest.load_files(home, "discharge", [path], pd.Timestamp(year, 3, 1))
    ingest.pull(home, "discharge")
    assert pruning.prune(at(home, "2024-01-01")).vintages == 0


def test_refused_files_and_dead_scratch_go_when_they_are_old(river_home, server):
    server.files["/discharge.csv"] = b"<html>"
    ingest.pull(home := river_home(), "discharge")
    dead, busy = (home.store.files.scratch / name for name in ("dead", "busy"))
    for folder in (dead, busy):
        folder.mkdir()
        (folder / "draft").touch()
        os.utime(folder, (0, 0))
    os.utime(dead / "draft", (0, 0))
    assert "0 refused files and 1 scratch" in command(home, "prune").stdout
    assert busy.exists() and not dead.exists()
    assert pruning.prune(at(home, "2020-07-01")).refused == 1
    assert home.store.files.keys() == set() and home.store.all(select(Refusal)) == []


def test_a_file_without_a_row_goes_only_if_it_is_ours_and_no_writer_can_own_it(river_home):
    ingest.pull(home := river_home(), "discharge")
    files = home.store.files
    (named,) = files.keys()
    orphan, fresh, retried, foreign = (
        files.put("pictures", ".png", partial(Path.write_text, data=text)) for text in "abcd"
    )
    (files.folder / "notes.txt").touch()
    for key, seconds in {foreign: 1, named: 2, orphan: 3, retried: 3, "notes.txt": 3}.items():
        os.utime(files.folder / key, (seconds, seconds))
    files.put("pictures", ".png", partial(Path.write_text, data="c"))
    assert pruning.prune(home).orphans == 1
    assert files.keys() == {named, fresh, retried, foreign, "notes.txt"}


def test_a_hindcast_whose_vintage_is_pruned_under_it_is_not_stored(river_home, server, monkeypatch):
    order, append = issuing.Order("river", pd.Timestamp("2020-04"), "hindcast"), forecasts.append
    run_cycle(home := river_home(), "river")
    revise(home, server, [1])
    publish(server, discharge("2020-03"))
    ingest.pull(at(home, "2020-04-10"), "discharge")
    late = at(home, "2021-01-01")
    monkeypatch.setattr(forecasts, "append", lambda *given: (pruning.prune(late), append(*given)))
    with pytest.raises(ArchiveError, match="pruned while"):
        issuing.issue(late, order)
    assert issuing.issue(late, order).stored == ["climatology", "operational"]

"""A sample of what `benchmarks/operations` measures in full."""

import sys
from contextlib import nullcontext

import pandas as pd
import pytest
import river_product
import sqlalchemy as sa
from sqlmodel import select
from support import at, discharge, publish, run_cycle

from benchmarks.operations import kills, limits, year
from benchmarks.operations.world import products_installed
from iceblink.alerts import outbox
from iceblink.errors import NotEnoughData
from iceblink.service import due, ingest, issuing
from iceblink.storage import forecasts
from iceblink.storage.failures import ArchiveError
from iceblink.storage.files import Files
from iceblink.storage.tables import Gap, Issue, Message

MARCH = issuing.Order("river", pd.Timestamp("2020-03-01"), "live")
FLOOD = {"name": "flood", "product": "river", "above": 10}
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def test_a_kill_in_any_phase_loses_and_doubles_nothing(each_database, tmp_path):
    product, seeds = ("river", (0, 3)) if each_database else ("frost", (1, 2))
    with products_installed():
        assert kills.measure(product, seeds, tmp_path, each_database)[0] == []


def test_a_kill_just_after_sending_repeats_the_message_unchanged(river_home, mailbox, monkeypatch):
    home, send = river_home(destinations={"bridge": mailbox.url}, rules=[FLOOD]), outbox.send
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(outbox, "send", lambda *given: sys.exit(send(*given)))
        run_cycle(home, "river")
    run_cycle(at(home, "2020-03-06"), "river")
    first, second = mailbox.texts
    assert first == second and "Ref " in first


def test_every_issue_is_made_or_reported_through_every_fault(tmp_path):
    faults = ["", *year.FAULTS, "disk full", "", ""]
    with products_installed():
        wrong, counts, _ = year.measure(tmp_path, faults)
    assert wrong == [] and counts["caught_up"] and counts["mails"]


@pytest.mark.parametrize("name", [name for name in limits.cases() if name != "reports gzip"])
def test_what_would_fill_the_memory_is_refused(name, tmp_path):
    limits.warm_up()
    assert limits.capped(limits.cases()[name], tmp_path).is_refusal


def test_a_full_disk_during_a_fit_is_no_failure_of_the_model(river_home, monkeypatch):
    ingest.pull(home := river_home(), "discharge")
    with monkeypatch.context() as patch, pytest.raises(ArchiveError, match="No space"):
        patch.setattr(Files, "_keep", lambda *_: raise_(OSError(28, "No space left on device")))
        issuing.issue(home, MARCH)
    assert home.store.all(select(Gap)) == [] and issuing.issue(home, MARCH).stored


def raise_(error):
    raise error


@pytest.mark.usefixtures("each_database")
def test_an_issue_is_not_doubled_even_if_its_lock_is_lost(river_home, monkeypatch):
    ingest.pull(home := river_home(), "discharge")
    append = forecasts.append

    def overtaken(*given):
        monkeypatch.setattr(forecasts, "append", append)
        assert issuing.issue(home, MARCH).stored
        append(*given)

    monkeypatch.setattr(type(home.store), "lock", lambda *_: nullcontext())
    monkeypatch.setattr(forecasts, "append", overtaken)
    with pytest.raises(sa.exc.IntegrityError):
        issuing.issue(home, MARCH)
    assert home.store.all(select(Issue.revision)) == [0, 0]


def test_a_missed_issue_that_cannot_be_made_fails_one_run_only(river_home, server, monkeypatch):
    def not_in_april(job, memory, predict=river_product.predict):
        return raise_(NotEnoughData("none")) if job.view.issued.month == 4 else predict(job, memory)

    monkeypatch.setattr(river_product, "predict", not_in_april)
    run_cycle(home := river_home(), "river")
    publish(server, discharge("2020-04"))
    later = at(home, "2020-05-05")
    assert run_cycle(later, "river") == ["river 2020-04-01 operational: none"]
    assert run_cycle(later, "river") == []
    assert due.missed_dates(later, later.product("river")) == [pd.Timestamp("2020-04")]


def test_a_mistyped_year_does_not_hide_the_rest_of_its_file(river_home, server, caplog):
    run_cycle(home := river_home(), "river")
    table = discharge("2020-03")
    table.loc[0, "time"] = pd.Timestamp("2200-01-01")
    publish(server, table)
    run_cycle(at(home, "2020-04-05"), "river")
    assert forecasts.newest_live(home.store, "river").last_observed == pd.Timestamp("2020-03")
    assert "left out 1 times in the future" in caplog.text


def test_a_pull_with_the_clock_set_back_does_not_hide_what_it_brings(river_home, server):
    ingest.pull(home := river_home(), "discharge")
    publish(server, discharge("2020-02", ob=7))
    ingest.pull(at(home, "2015-06-10"), "discharge")
    ingest.pull(home, "discharge")
    rows = home.present_view(home.product("river")).table("discharge", "monthly")
    assert rows["discharge"].iloc[-1] == 7


def test_a_waiting_alert_gives_way_to_a_newer_forecast(river_home, server, mailbox):
    mailbox.refusing = True
    run_cycle(home := river_home(destinations={"bridge": mailbox.url}, rules=[FLOOD]), "river")
    mailbox.refusing = False
    publish(server, discharge("2020-03"))
    run_cycle(at(home, "2020-04-04"), "river")
    [text] = mailbox.texts
    assert "issue of 2020-04" in text


def test_an_alert_goes_out_without_its_lost_picture(river_home, mailbox):
    mailbox.refusing = True
    run_cycle(home := river_home(destinations={"bridge": mailbox.url}, rules=[FLOOD]), "river")
    with home.store.writing() as session:
        session.exec(sa.update(Message).values(picture_file="pictures/lost.png"))
    mailbox.refusing = False
    assert outbox.deliver(home.store, home.settings.destinations, home.now()).sent == 1

import json
import logging
from datetime import datetime

import pandas as pd
import pytest
from sqlmodel import select
from support import at, discharge, free_port, publish, run_cycle

from iceblink.alerts.assess import Finding, Outlook, assess_quantiles
from iceblink.alerts.changes import News, Told, news
from iceblink.alerts.rules import Rule
from iceblink.alerts.wording import Envelope, compose
from iceblink.models.contract import DISTRIBUTION, Forecast
from iceblink.products.sea_ice import RECORD_LOW
from iceblink.service.alerting import active_alerts
from iceblink.service.home import Home
from iceblink.storage.tables import Message

FLOOD = {"name": "flood", "product": "river", "targets": ["ob"], "above": 130, "within": 1}


def changes(*steps):
    """Each step is a probability, None for no forecast, or (probability, "degraded")."""
    rule, told, said = Rule(**FLOOD), None, []
    for step in steps:
        chance, degraded = (step[0], True) if isinstance(step, tuple) else (step, False)
        item = news(
            rule, "ob", None if chance is None else Finding("ob", chance, ""), degraded, told
        )
        told = Told(item.change, item.probability, degraded) if item else told
        said.append(item.change if item else "-")
    return " ".join(said)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ((0.4, 0.55, 0.6, 0.8, 0.85, 0.4, 0.3, 0.45), "- alert - worse - - clear -"),
        ((0.6, (0.1, "degraded"), (0.1, "degraded"), 0.1), "alert unavailable - clear"),
        ((0.6, None, None, 0.6, 0.6), "alert unavailable - continues -"),
        (((0.6, "degraded"), (0.6, "degraded"), (0.1, "degraded")), "alert - unavailable"),
        ((0.1, None, (0.1, "degraded")), "- - -"),
    ],
)
def test_a_rule_speaks_only_when_there_is_news(steps, expected):
    assert changes(*steps) == expected


@pytest.fixture
def flooding(river_home, server, mailbox):
    def make(**table):
        home = river_home(**{"rules": [FLOOD], "destinations": {"mail": mailbox.url}} | table)
        publish(server, discharge("2020-02", ob=170))
        return home

    return make


def test_onset_and_all_clear_reach_the_mailbox_once_each(flooding, server, mailbox):
    home = flooding()
    run_cycle(home, "river")
    run_cycle(home, "river")
    publish(server, discharge("2020-03", ob=90))
    run_cycle(at(home, "2020-04-05"), "river")
    onset, clear = mailbox.texts
    assert onset.startswith("ALERT ob, 2020-03: 100% chance above 130 m3 s-1")
    assert "expires 2020-04-04 01:00 UTC" in onset
    assert clear.startswith("ALL CLEAR ob, 2020-04")


def test_each_rule_has_its_own_destinations_and_text_stays_text(flooding, mailbox, slack):
    rules = [
        FLOOD | {"name": "<!channel> <b>\nALL CLEAR"},
        FLOOD | {"name": "quiet", "to": ["mail"]},
    ]
    home = flooding(rules=rules, destinations={"mail": mailbox.url, "slack": slack.url})
    assert run_cycle(home, "river") == []
    (mail,), (post,) = mailbox.messages, map(json.dumps, slack.posts)
    assert "[quiet]" in mailbox.texts[0] and "quiet" not in post
    assert "&lt;!channel&gt;" in post and "<!channel>" not in post
    assert "\nALL CLEAR" not in mailbox.texts[0]
    assert not any(
        "<b>" in p.get_content() for p in mail.walk() if p.get_content_type() == "text/html"
    )


def test_a_percentile_is_of_the_same_calendar_month(flooding, mailbox):
    rule = {"name": "record", "product": "river", "above_percentile": 100, "within": 1}
    run_cycle(flooding(rules=[rule]), "river")
    past = discharge("2020-02").query("river == 'ob' and time.dt.month == 3")
    assert f"above {past.discharge.max():.4g} m3 s-1 (the month's record high)" in mailbox.texts[0]
    assert "lena" not in mailbox.texts[0]


def test_a_catch_up_alerts_nobody(flooding, server, mailbox):
    home = flooding()
    publish(server, table := discharge("2020-05"))
    run_cycle(home, "river")
    table.loc[(table.time == "2020-03-01") & (table.river == "ob"), "discharge"] = 200
    publish(server, table)
    run_cycle(at(home, "2020-06-05"), "river")
    assert mailbox.messages == []


def test_stale_data_give_no_all_clear(flooding, server, mailbox):
    run_cycle(home := flooding(), "river")
    publish(server, discharge("2020-02", ob=90))
    for day in ("2020-04-05", "2020-04-06"):
        run_cycle(at(home, day), "river")
    assert [text.split(" ob")[0] for text in mailbox.texts] == ["ALERT", "NO GUIDANCE"]


def test_a_dead_destination_holds_up_no_other_and_is_tried_again(flooding, mailbox, slack):
    home = flooding(destinations={"mail": mailbox.url, "slack": slack.url})
    mailbox.refusing = True
    assert "not delivered to mail" in run_cycle(home, "river")[0]
    mailbox.refusing = False
    assert run_cycle(at(home, "2020-03-06"), "river") == []
    assert (len(mailbox.messages), len(slack.posts)) == (1, 1)


def test_an_alert_that_expired_unsent_is_replaced_by_a_current_one(flooding, server, mailbox):
    mailbox.refusing = True
    run_cycle(home := flooding(), "river")
    mailbox.refusing = False
    publish(server, discharge("2020-03", ob=170))
    run_cycle(at(home, "2020-04-05"), "river")
    assert [text[:17] for text in mailbox.texts] == ["ALERT ob, 2020-04"]
    states = home.store.all(
        select(Message.state).filter_by(destination="mail").order_by(Message.id)
    )
    assert states == ["expired", "sent"]


@pytest.mark.parametrize("url", ["json://user:s3cret@127.0.0.1:{port}/s3cret", "nosuch://s3cret"])
def test_a_destinations_url_appears_nowhere(flooding, caplog, url):
    caplog.set_level(logging.DEBUG)
    home = flooding(destinations={"pager": url.format(port=free_port())})
    problems = run_cycle(home, "river")
    assert "not delivered to pager" in problems[0]
    stored = repr(home.store.all(select(Message)))
    assert "s3cret" not in caplog.text + repr(problems) + repr(home) + stored


def test_a_long_message_keeps_the_worst_and_counts_the_rest():
    items = [News("fog", f"t{n}", "alert", n / 40, f"target {n} " + "é" * 40) for n in range(40)]
    envelope = Envelope("Fog", "2020-03", datetime(2020, 4, 1), "abc", "Guidance.", True, True)
    subject, body = compose(envelope, items, 990)
    assert len((subject + body).encode()) < 990 and subject.startswith("SIMULATED")
    assert body.startswith("ALERT target 39") and f"And {40 - body.count('ALERT')} more" in body


@pytest.mark.parametrize(
    ("record", "forecast", "alerts"), [(0.0, 0.0, False), (0.872, 0.871, False), (0.5, 0.45, True)]
)
def test_the_default_sea_ice_rule_skips_empty_and_full_seas(record, forecast, alerts):
    months = pd.date_range("2000-01", "2019-12", freq="MS")
    history = pd.DataFrame({"target": "kara", "valid": months, "value": record})
    issued = pd.Timestamp("2020-01")
    row = {"target": "kara", "valid": issued, "lead": 1, "unit": "million km2"}
    series = pd.DataFrame([row | dict.fromkeys(DISTRIBUTION, forecast)])
    outlook = Outlook(issued, issued, Forecast(series, months[-1]), lambda: history, str)
    (finding,) = assess_quantiles(RECORD_LOW, outlook)
    assert (finding.probability >= RECORD_LOW.probability) == alerts


def test_a_standing_alert_is_repeated_only_if_its_rule_asks(flooding, mailbox):
    home = flooding(rules=[FLOOD, FLOOD | {"name": "again", "repeat_hours": 42}])
    for day in ("2020-03-05", "2020-03-06", "2020-03-07", "2020-03-08"):
        run_cycle(at(home, day), "river")
    _, repeat = mailbox.texts
    assert repeat.startswith("CONTINUES ob") and "[again]" in repeat and "[flood]" not in repeat


@pytest.mark.usefixtures("each_database")
def test_a_target_taken_out_of_a_rule_is_no_longer_under_alert(flooding, mailbox):
    run_cycle(home := flooding(), "river")
    narrowed = Home(home.settings.model_copy(update={"rules": (FLOOD | {"targets": ["lena"]},)}))
    run_cycle(narrowed, "river")
    assert len(mailbox.texts) == 1 and active_alerts(narrowed) == []

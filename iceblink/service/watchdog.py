"""What the operator should know: told once, and again on recovery."""

import shutil
from collections.abc import Iterator, Mapping
from uuid import uuid4

import httpx
import pandas as pd
import sqlalchemy as sa
from sqlmodel import Session, col, select

from iceblink.alerts.changes import CLEAR, ONSET, News
from iceblink.alerts.outbox import EXPIRED
from iceblink.alerts.wording import counted, cut
from iceblink.models.contract import OPERATIONAL
from iceblink.service import status
from iceblink.service.alerting import enqueue
from iceblink.service.home import Home
from iceblink.storage.queries import SCORES
from iceblink.storage.rows import read_rows
from iceblink.storage.tables import LIVE, Alert, Message

TOPIC = "watchdog"
OPERATOR = "operator"
LABELS = {ONSET: "PROBLEM", CLEAR: "RECOVERED"}
MESSAGE_LIFE = pd.Timedelta(days=3)
SKILL_WINDOW = pd.Timedelta(days=400)
FEWEST_ISSUES_FOR_SKILL = 6
Trouble = tuple[str, str]


def troubles(home: Home, failed_runs: Mapping[str, str]) -> dict[str, str]:
    """Each under a key that stays the same for as long as it lasts."""
    failed = ((f"run {name}", f"A {name} run failed: {why}") for name, why in failed_runs.items())
    return dict([*_sources(home), *_products(home), *failed, *_outbox(home), *_disk(home)])


def _sources(home: Home) -> Iterator[Trouble]:
    used = {source for name in home.enabled for source in home.product(name).sources}
    for source in status.sources(home):
        if source.stale and source.name in used:
            newest = f"its newest value is of {source.newest_value:%Y-%m-%d}"
            yield f"stale {source.name}", f"Source {source.name} is stale: {newest}."


def _products(home: Home) -> Iterator[Trouble]:
    for name in home.enabled:
        if (product := status.product(home, name)).overdue:
            late = f"The {name} issue due {product.next_due:%Y-%m-%d %H:%M} UTC is overdue."
            yield f"overdue {name}", " ".join([late, *product.notes])
        if (skill := _recent_live_skill(home, name)) < 0:
            worse = f"Live {name} forecasts score {-skill:.0%} worse than the baseline (CRPS)."
            yield f"skill {name}", worse


def _recent_live_skill(home: Home, name: str) -> float:
    """Zero until there are enough issues to tell."""
    case, columns = ["issued", "target", "place", "valid"], SCORES.c
    since = sa.literal((home.now() - SKILL_WINDOW).to_pydatetime(), sa.DateTime)
    query = sa.select(*(columns[column] for column in (*case, "crps")))
    query = query.filter_by(product=name, kind=LIVE).where(columns.valid >= since)
    ours, baseline = (
        read_rows(home.store, query.filter_by(model=model))
        for model in (OPERATIONAL, home.product(name).baselines[0])
    )
    both = ours.merge(baseline, on=case, suffixes=("", "_baseline"))
    if both["issued"].nunique() < FEWEST_ISSUES_FOR_SKILL or not both["crps_baseline"].any():
        return 0.0
    return float(1 - both["crps"].sum() / both["crps_baseline"].sum())


def _outbox(home: Home) -> Iterator[Trouble]:
    for name in home.settings.destinations:
        tried = select(Message).where(Message.destination == name, Message.attempts > 0)
        last = home.store.first(tried.order_by(col(Message.id).desc()))
        if last is not None and last.error:
            yield f"undelivered {name}", f"Messages to {name} cannot be delivered: {last.error}."


def _disk(home: Home) -> Iterator[Trouble]:
    free_gigabytes = shutil.disk_usage(home.settings.home).free / 1e9
    if free_gigabytes < home.settings.watchdog.min_free_gigabytes:
        yield "disk", f"The disk is nearly full: {free_gigabytes:.1f} GB are free."


def tell(home: Home, current: Mapping[str, str]) -> None:
    known = home.settings.destinations
    operators = home.settings.watchdog.to or ([OPERATOR] if OPERATOR in known else known)
    with home.store.writing() as session:
        for destination in operators:
            if items := _news(session, destination, current):
                enqueue(session, _message(home, destination, items), items)


def _news(session: Session, destination: str, current: Mapping[str, str]) -> list[News]:
    query = select(Alert, Message.state).join(Message).where(Alert.product == TOPIC)
    rows = session.exec(query.where(Alert.destination == destination)).all()
    standing = {alert.rule: alert.text for alert, _ in rows if alert.change == ONSET}
    heard = standing.keys() - {alert.rule for alert, state in rows if state == EXPIRED}
    begun = [News(key, "", ONSET, 1, text) for key, text in current.items() if key not in heard]
    ended = [News(key, "", CLEAR, 0, text) for key, text in standing.items() if key not in current]
    return begun + ended


def _message(home: Home, destination: str, items: list[News]) -> Message:
    now, reference = home.now(), uuid4().hex[:8]
    lines = [f"{LABELS[item.change]} {item.text}" for item in items]
    ending = f"This message expires {now + MESSAGE_LIFE:%Y-%m-%d %H:%M} UTC. Ref {reference}"
    mark = "SIMULATED " if home.settings.simulated else ""
    subject = f"{mark}iceblink watchdog: {counted(items, LABELS)}"
    room = home.settings.destinations[destination].max_bytes - len(subject + ending) - 3
    return Message(
        reference=reference,
        topic=TOPIC,
        destination=destination,
        subject=subject,
        body="\n".join([*(cut(line, room // len(lines) - 1) for line in lines), "", ending]),
        created=now,
        expires=now + MESSAGE_LIFE,
    )


def ping(home: Home) -> list[str]:
    """Tell an outside monitor that the service lives. Returns the problem, without the URL."""
    url = home.settings.watchdog.dead_man_url
    try:
        if url is not None:
            httpx.get(url.get_secret_value(), timeout=20, follow_redirects=True).raise_for_status()
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return [f"watchdog.dead_man_url did not take the ping: {type(error).__name__}"]
    return []

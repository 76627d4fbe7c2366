"""How fresh each source and product is, judged by the newest value and never by HTTP."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlmodel import Session, col, func, select

from iceblink.alerts.outbox import PENDING
from iceblink.service.home import Home
from iceblink.storage.forecasts import newest_live
from iceblink.storage.tables import Gap, Message, Pull, Vintage


@dataclass(frozen=True)
class SourceStatus:
    name: str
    newest_value: datetime | None
    pulled: datetime | None
    stale: bool
    problems: list[str]


@dataclass(frozen=True)
class ProductStatus:
    name: str
    issued: datetime | None
    next_due: datetime
    overdue: bool
    degraded: bool
    notes: list[str]


def sources(home: Home) -> list[SourceStatus]:
    """Those that hold data or have failed; one that waits for a key is neither."""
    query = select(Vintage.source, func.max(Vintage.last_time)).group_by(col(Vintage.source))
    with Session(home.store.engine) as session:
        newest: dict[str, datetime | None] = dict(session.exec(query).all())
    pulls = {pull.source: pull for pull in home.store.all(select(Pull))}
    names = sorted(newest.keys() | {name for name, pull in pulls.items() if pull.problems})
    return [_source(name, newest.get(name), pulls.get(name), home.now()) for name in names]


def _source(name: str, newest: datetime | None, pull: Pull | None, now: datetime) -> SourceStatus:
    if pull is None:
        return SourceStatus(name, newest, None, False, [])
    patience = pull.stale_after_seconds
    stale = bool(newest and patience and now - newest > timedelta(seconds=patience))
    return SourceStatus(name, newest, pull.pulled, stale, pull.problems)


def product(home: Home, name: str) -> ProductStatus:
    calendar, now = home.product(name).calendar, home.now()
    due = calendar.latest_due(now)
    issue = newest_live(home.store, name)
    if issue is not None and issue.issued >= due:
        next_due = calendar.due_at(calendar.following(due))
        return ProductStatus(name, issue.issued, next_due, False, issue.degraded, issue.notes)
    gap = home.store.get(Gap, (name, "operational", due))
    late = now >= calendar.overdue_at(due)
    # A product that has never been run is not late.
    overdue = late and (issue is not None or gap is not None)
    last = issue.issued if issue else None
    reasons = [gap.reason] if gap else []
    return ProductStatus(name, last, calendar.due_at(due), overdue, False, reasons)


def undelivered(home: Home) -> list[Message]:
    return home.store.all(select(Message).where(Message.state == PENDING))

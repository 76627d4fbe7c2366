"""Judging the newest live forecast by the rules, and queueing what is news."""

import logging
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any
from uuid import uuid4

import pandas as pd
from sqlalchemy import ColumnElement, false, or_
from sqlmodel import Session, col, delete, select

from iceblink.alerts import outbox
from iceblink.alerts.assess import Finding, Outlook
from iceblink.alerts.changes import CLEAR, News, Told, news
from iceblink.alerts.rules import Rule
from iceblink.alerts.wording import Envelope, compose
from iceblink.errors import describe
from iceblink.products.product import Product
from iceblink.service.home import Home
from iceblink.storage import forecasts
from iceblink.storage.tables import Alert, Issue, Message

log = logging.getLogger(__name__)
ARCHIVE = ""
"""The destination that hears everything and sends nothing: the record that users list."""


def raise_alerts(home: Home, name: str) -> list[str]:
    """Queue one message for each destination that has news. Returns the problems met."""
    product, store = home.product(name), home.store
    with store.lock(f"alerts-{product.name}"):
        issue = forecasts.newest_live(store, product.name)
        if issue is None or issue.run_time > home.now():
            return []
        outbox.expire(store, home.now())
        bulletin = _Bulletin(home, product, issue, home.rules(product), list(product.faults()))
        queued = [
            (bulletin.message(destination, items), items)
            for destination in (ARCHIVE, *home.settings.destinations)
            if (items := bulletin.news_for(destination))
        ]
        with store.writing() as session:
            watched = or_(false(), *map(_watched_by, bulletin.rules))
            session.exec(delete(Alert).filter_by(product=product.name).where(~watched))
            for message, items in queued:
                enqueue(session, message, items, issue.degraded)
    return bulletin.problems


def _watched_by(rule: Rule) -> ColumnElement[bool]:
    named = col(Alert.rule) == rule.name
    return named & col(Alert.target).in_(rule.targets) if rule.targets else named


def active_alerts(home: Home) -> list[Alert]:
    query = select(Alert).where(Alert.destination == ARCHIVE, Alert.change != CLEAR)
    return home.store.all(query.order_by(col(Alert.product), col(Alert.probability).desc()))


def enqueue(session: Session, message: Message, items: list[News], degraded: bool = False) -> None:
    """Add a message to the outbox, and with it what its destination will then have been told."""
    session.add(message)
    session.flush()
    about: dict[str, Any] = {"product": message.topic, "destination": message.destination}
    for item in items:
        session.merge(Alert(**vars(item), **about, degraded=degraded, message_id=message.id))


@dataclass(frozen=True)
class _Bulletin:
    home: Home
    product: Product
    issue: Issue
    rules: list[Rule]
    problems: list[str]

    @cached_property
    def outlook(self) -> Outlook | None:
        """None once the forecast is stale."""
        home, product, issued = self.home, self.product, pd.Timestamp(self.issue.issued)
        if home.now() >= product.calendar.superseded_at(issued):
            return None
        history = cache(lambda: product.observe(home.view(product, issued, home.now())))
        forecast = forecasts.load(home.store, self.issue)
        return Outlook(
            issued, home.now(), forecast, history, product.calendar.label, home.store.simulated
        )

    @cached_property
    def findings(self) -> dict[str, dict[str, Finding]]:
        return {rule.name: self._assess(rule) for rule in self.rules}

    def _assess(self, rule: Rule) -> dict[str, Finding]:
        if self.outlook is None:
            return {}
        try:
            found = {finding.target: finding for finding in self.product.assess(rule, self.outlook)}
        except Exception as error:
            self.problems.append(f"rule {rule.name!r} failed: {describe(error)}")
            return {}
        if unjudged := sorted(set(rule.targets) - found.keys()):
            log.warning("rule %r has no forecast to judge for %s", rule.name, ", ".join(unjudged))
        return found

    def news_for(self, destination: str) -> list[News]:
        told, items = self._told(destination), []
        for rule in self.rules:
            if rule.to and destination not in (ARCHIVE, *rule.to):
                continue
            found, heard = self.findings[rule.name], told.get(rule.name, {})
            for target in sorted(set(rule.targets) or found.keys() | heard.keys()):
                items.append(
                    news(rule, target, found.get(target), self.issue.degraded, heard.get(target))
                )
        return [item for item in items if item is not None]

    def _told(self, destination: str) -> dict[str, dict[str, Told]]:
        query = select(Alert, Message.state, Message.created).join(Message)
        query = query.where(Alert.product == self.product.name, Alert.destination == destination)
        told: dict[str, dict[str, Told]] = {}
        with Session(self.home.store.engine) as session:
            rows = session.exec(query).all()
        for alert, state, created in rows:
            hours = (self.home.now() - created) / pd.Timedelta(hours=1)
            heard = Told(
                alert.change, alert.probability, alert.degraded, state != outbox.EXPIRED, hours
            )
            told.setdefault(alert.rule, {})[alert.target] = heard
        return told

    @cached_property
    def envelope(self) -> Envelope:
        calendar, issued = self.product.calendar, pd.Timestamp(self.issue.issued)
        current = issued if self.outlook else calendar.latest_due(self.home.now())
        return Envelope(
            title=self.product.title,
            issued=calendar.label(issued),
            expires=calendar.superseded_at(current),
            reference=uuid4().hex[:8],
            footer=self.product.alert_footer,
            degraded=self.issue.degraded,
            simulated=self.home.store.simulated,
        )

    @cached_property
    def picture_file(self) -> str | None:
        if self.product.alert_picture is None or self.outlook is None:
            return None
        try:
            picture = self.product.alert_picture(self.outlook)
        except Exception as error:
            self.problems.append(f"the alert goes without its picture: {describe(error)}")
            return None
        return self.home.store.files.put("pictures", ".png", lambda path: path.write_bytes(picture))

    def message(self, name: str, items: list[News]) -> Message:
        destination = self.home.settings.destinations.get(name)
        subject, body = compose(
            self.envelope, items, destination.max_bytes if destination else None
        )
        return Message(
            reference=self.envelope.reference,
            topic=self.product.name,
            destination=name,
            subject=subject,
            body=body,
            picture_file=self.picture_file if destination and destination.pictures else None,
            created=self.home.now(),
            expires=self.envelope.expires,
            state=outbox.PENDING if destination else outbox.RECORDED,
        )

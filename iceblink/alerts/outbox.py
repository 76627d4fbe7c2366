"""Delivery through Apprise: at least once, in order for each destination, until expiry."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from sqlmodel import col, or_, select

from iceblink.alerts.rules import Destination
from iceblink.errors import IceblinkError
from iceblink.models.contract import OPERATIONAL
from iceblink.storage.store import Store
from iceblink.storage.tables import LIVE, Issue, Message

if TYPE_CHECKING:
    from apprise import Apprise

PENDING, SENT, EXPIRED, RECORDED = "pending", "sent", "expired", "recorded"
NOT_UNDERSTOOD = "its URL is not one that Apprise understands"
REPLY_SECONDS = 20.0
"""Apprise waits 4, so a slow service would take a message, and get it again with every retry."""
# By the name of Apprise's status. Its own explanations can quote the URL.
_FAILURES = {
    "PARTIAL": "only some of its URLs took the message; give each a destination of its own",
    "TIMEOUT": "the service did not finish within a minute",
}
_REFUSED = "the service could not be reached or refused the message"


@dataclass
class Delivery:
    sent: int = 0
    problems: list[str] = field(default_factory=list)


def client_for(destination: Destination) -> "Apprise | None":
    from apprise import Apprise

    # Their log lines can quote the URL, and with it the password.
    for name in ("apprise", "urllib3.connection", "urllib3.connectionpool"):
        logging.getLogger(name).disabled = True
    client = Apprise()
    try:
        if not client.add(destination.url.get_secret_value()):
            return None
    except Exception:
        # So can the errors of its parsers.
        return None
    for service in client:
        if service.socket_read_timeout == type(service).socket_read_timeout:
            service.socket_read_timeout = max(service.socket_read_timeout, REPLY_SECONDS)
    return client


def send(destination: Destination, subject: str, body: str, picture: Path | None) -> str | None:
    """Returns why it failed, or None."""
    import apprise

    if (client := client_for(destination)) is None:
        return NOT_UNDERSTOOD
    # Without the format, mail would be raw HTML and `<!channel>` would go live in Slack.
    result = client.notify(
        body, subject, body_format=apprise.NotifyFormat.TEXT, attach=picture and str(picture)
    )
    return None if result else _FAILURES.get(result.status.name, _REFUSED)


def expire(store: Store, now: datetime) -> list[Message]:
    """A newer forecast ends a waiting message early; what still holds is then told from it."""
    newer = select(Issue.id).filter_by(model=OPERATIONAL, kind=LIVE)
    newer = newer.where(Issue.product == Message.topic, Issue.run_time > Message.created)
    with store.writing() as session:
        over = or_(Message.expires <= now, newer.exists())
        query = select(Message).where(Message.state == PENDING, over)
        expired = list(session.exec(query))
        for message in expired:
            message.state = EXPIRED
    return expired


def deliver(store: Store, destinations: Mapping[str, Destination], now: datetime) -> Delivery:
    delivery, failed = Delivery(), set()
    with store.lock("outbox"):
        expire(store, now)
        waiting = select(Message).where(Message.state == PENDING).order_by(col(Message.id))
        for message in store.all(waiting):
            # After a failure the rest wait, lest an all-clear overtake its alert.
            if message.destination in failed or message.destination not in destinations:
                continue
            if error := _attempt(store, message, destinations[message.destination], now):
                failed.add(message.destination)
                delivery.problems.append(f"not delivered to {message.destination}: {error}")
            else:
                delivery.sent += 1
    return delivery


def _picture(store: Store, message: Message) -> Path | None:
    try:
        return store.files.path(message.picture_file) if message.picture_file else None
    except IceblinkError:
        return None


def _attempt(store: Store, message: Message, destination: Destination, now: datetime) -> str | None:
    picture = _picture(store, message)
    message.error = send(destination, message.subject, message.body, picture)
    if message.error and picture:
        # The words matter more than the map, which some services refuse.
        message.error = send(destination, message.subject, message.body, None)
    message.state = PENDING if message.error else SENT
    message.attempts += 1
    message.last_attempt = now
    with store.writing() as session:
        session.merge(message)
    return message.error

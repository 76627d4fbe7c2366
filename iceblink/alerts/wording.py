"""One short plain-text message from all of a run's news, worst first."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from iceblink.alerts.changes import CLEAR, CONTINUES, ONSET, UNAVAILABLE, WORSE, News

LABELS = {
    ONSET: "ALERT",
    WORSE: "WORSE",
    CONTINUES: "CONTINUES",
    UNAVAILABLE: "NO GUIDANCE",
    CLEAR: "ALL CLEAR",
}
URGENCY = {ONSET: 0, WORSE: 0, CONTINUES: 1, UNAVAILABLE: 2, CLEAR: 3}
NOUNS = ("alert", "problem")
LONGEST_LINE_BYTES = 330


@dataclass(frozen=True)
class Envelope:
    title: str
    issued: str
    expires: datetime
    reference: str
    footer: str
    degraded: bool
    simulated: bool


def compose(envelope: Envelope, items: Sequence[News], max_bytes: int | None) -> tuple[str, str]:
    """The subject and the text. What does not fit into `max_bytes` is counted."""
    ordered = sorted(items, key=lambda item: (URGENCY[item.change], -item.probability, item.target))
    mark = "SIMULATED " if envelope.simulated else ""
    subject = f"{mark}iceblink {envelope.title}: {counted(ordered)}"
    body = _body(envelope, ordered, 1)
    for shown in range(2, len(ordered) + 1) if max_bytes else [len(ordered)]:
        longer = _body(envelope, ordered, shown)
        if max_bytes and len(f"{subject}\n{longer}".encode()) > max_bytes:
            break
        body = longer
    return subject, body


def counted(items: Sequence[News], labels: Mapping[str, str] = LABELS) -> str:
    counts = Counter(labels[item.change].lower() for item in items)
    return ", ".join(
        f"{count} {label}{'s' * (count > 1 and label in NOUNS)}" for label, count in counts.items()
    )


def _body(envelope: Envelope, ordered: Sequence[News], shown: int) -> str:
    lines = [_line(item) for item in ordered[:shown]]
    if rest := ordered[shown:]:
        lines.append(f"And {len(rest)} more: {counted(rest)}.")
    notices = [
        "SIMULATED DATA." if envelope.simulated else "",
        f"From the issue of {envelope.issued}.",
        "Its inputs are incomplete." if envelope.degraded else "",
        envelope.footer,
        f"This message expires {envelope.expires:%Y-%m-%d %H:%M} UTC;",
        f"an alert stands until its all-clear. Ref {envelope.reference}",
    ]
    return "\n".join([*lines, "", " ".join(filter(None, notices))])


def _line(item: News) -> str:
    return cut(f"{LABELS[item.change]} {item.text} [{item.rule}]", LONGEST_LINE_BYTES)


def cut(text: str, max_bytes: int) -> str:
    """As one line: a line break in a user's name for something must not forge another."""
    return " ".join(text.split()).encode()[:max_bytes].decode(errors="ignore")

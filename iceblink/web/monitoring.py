"""`/health` and Prometheus's `/metrics`."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, generate_latest

from iceblink.errors import IceblinkError, NotEnoughData
from iceblink.service import status
from iceblink.service.alerting import active_alerts
from iceblink.service.home import Home
from iceblink.web.parameters import TheHome

GAUGES = {
    "issued_timestamp_seconds": ("product", "issued", "Date of the newest live issue"),
    "next_due_timestamp_seconds": ("product", "next_due", "When the next issue is due"),
    "issue_overdue": ("product", "overdue", "1 if an issue is overdue"),
    "issue_degraded": ("product", "degraded", "1 if the newest issue lacks inputs"),
    "source_newest_timestamp_seconds": ("source", "newest_value", "Time of the newest value"),
    "source_pulled_timestamp_seconds": ("source", "pulled", "Time of the last pull"),
    "source_stale": ("source", "stale", "1 if the newest value is too old"),
    "source_problems": ("source", "problems", "Problems in the last pull"),
}

router = APIRouter()


@router.get("/health")
def health(home: TheHome) -> JSONResponse:
    """`ok`, `empty` or `attention`; 503 and `down` if the archive cannot be read. No password."""
    try:
        return JSONResponse({"status": "attention" if _needs_attention(home) else "ok"})
    except NotEnoughData:
        return JSONResponse({"status": "empty"})
    except IceblinkError:
        return JSONResponse({"status": "down"}, 503)


@router.get("/metrics")
def metrics(home: TheHome) -> Response:
    """Freshness and alerts, in Prometheus's text format."""
    registry = CollectorRegistry()
    readable = Gauge("iceblink_archive_up", "1 if the archive can be read", registry=registry)
    with suppress(IceblinkError):
        _measure(home, partial(Gauge, namespace="iceblink", registry=registry))
        readable.set(1)
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)


def _measure(home: Home, gauge: Callable[..., Gauge]) -> None:
    states: dict[str, list[Any]] = {"source": status.sources(home)}
    states["product"] = [status.product(home, name) for name in home.enabled]
    for name, (label, attribute, meaning) in GAUGES.items():
        family = gauge(name, meaning, [label])
        for state in states[label]:
            if (value := getattr(state, attribute)) is not None:
                family.labels(state.name).set(_as_number(value))
    alerted = Counter(alert.product for alert in active_alerts(home))
    family = gauge("alerts", "Alerts in force", ["product"])
    for name in {*home.enabled, *alerted}:
        family.labels(name).set(alerted[name])
    gauge("undelivered_messages", "Messages not yet sent").set(len(status.undelivered(home)))
    gauge("simulated", "1 for simulated data").set(home.store.simulated)


def _as_number(value: datetime | list[str] | bool) -> float:
    if isinstance(value, datetime):
        return value.replace(tzinfo=UTC).timestamp()
    return len(value) if isinstance(value, list) else value


def _needs_attention(home: Home) -> bool:
    return (
        any(source.stale or source.problems for source in status.sources(home))
        or any(status.product(home, name).overdue for name in home.enabled)
        or bool(status.undelivered(home))
    )

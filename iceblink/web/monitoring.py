"""`/health` and Prometheus's `/metrics`."""

from datetime import UTC, datetime

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, generate_latest

from iceblink.errors import IceblinkError, NotEnoughData
from iceblink.service import status
from iceblink.service.alerting import active_alerts
from iceblink.service.home import Home
from iceblink.web.parameters import TheHome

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

    def gauge(name: str, meaning: str, label: str, values: dict[str, object]) -> None:
        family = Gauge(f"iceblink_{name}", meaning, [label], registry=registry)
        for key, value in values.items():
            if isinstance(value, datetime):
                family.labels(key).set(value.replace(tzinfo=UTC).timestamp())
            elif isinstance(value, int):
                family.labels(key).set(value)

    products = {name: status.product(home, name) for name in home.enabled}
    sources = {source.name: source for source in status.sources(home)}
    for name, (attribute, meaning) in PRODUCT_GAUGES.items():
        gauge(name, meaning, "product", {k: getattr(v, attribute) for k, v in products.items()})
    for name, (attribute, meaning) in SOURCE_GAUGES.items():
        gauge(name, meaning, "source", {k: getattr(v, attribute) for k, v in sources.items()})
    problems: dict[str, object] = {name: len(each.problems) for name, each in sources.items()}
    gauge("source_problems", "Problems in the last pull", "source", problems)
    alerted = [alert.product for alert in active_alerts(home)]
    gauge(
        "alerts", "Alerts in force", "product", {n: alerted.count(n) for n in [*products, *alerted]}
    )
    waiting = Gauge("iceblink_undelivered_messages", "Messages not yet sent", registry=registry)
    waiting.set(len(status.undelivered(home)))
    Gauge("iceblink_simulated", "1 for simulated data", registry=registry).set(home.store.simulated)
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)


PRODUCT_GAUGES = {
    "issued_timestamp_seconds": ("issued", "Date of the newest live issue"),
    "next_due_timestamp_seconds": ("next_due", "When the next issue is due"),
    "issue_overdue": ("overdue", "1 if an issue is overdue"),
    "issue_degraded": ("degraded", "1 if the newest issue lacks inputs"),
}
SOURCE_GAUGES = {
    "source_newest_timestamp_seconds": ("newest_value", "Time of the newest value"),
    "source_pulled_timestamp_seconds": ("pulled", "Time of the last pull"),
    "source_stale": ("stale", "1 if the newest value is too old"),
}


def _needs_attention(home: Home) -> bool:
    return (
        any(source.stale or source.problems for source in status.sources(home))
        or any(status.product(home, name).overdue for name in home.enabled)
        or bool(status.undelivered(home))
    )

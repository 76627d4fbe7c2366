"""The alerts in force, as rows and as GeoJSON."""

from typing import Any

from iceblink import plugins
from iceblink.alerts.wording import LABELS
from iceblink.exports.geojson import feature_collection
from iceblink.service.alerting import active_alerts
from iceblink.service.home import Home
from iceblink.storage.tables import Message
from iceblink.web.editions import areas

SHOWN = {"product", "rule", "target", "probability", "text", "degraded"}


def in_force(home: Home) -> list[dict[str, Any]]:
    alerts, simulated = active_alerts(home), home.store.simulated
    messages = {id_: home.store.get(Message, id_) for id_ in {each.message_id for each in alerts}}
    return [
        alert.model_dump(include=SHOWN)
        | {"state": LABELS[alert.change], "told": f"{message.created:%Y-%m-%dT%H:%M:%SZ}"}
        | {"simulated": simulated}
        for alert in alerts
        if (message := messages[alert.message_id])
    ]


def as_geojson(home: Home) -> str:
    """An alert whose target has no place has no geometry. The watchdog's are left out."""
    alerts = [alert for alert in in_force(home) if alert["product"] in plugins.names("product")]
    places = [areas(home, alert["product"]).get(alert["target"]) for alert in alerts]
    named = [
        (area, {"name": area.title if area else alert["target"], **alert})
        for area, alert in zip(places, alerts, strict=True)
    ]
    return feature_collection(named, simulated=home.store.simulated)

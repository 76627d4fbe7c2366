"""When a rule has news: on onset, on worsening and on all-clear, and not on every run."""

from dataclasses import dataclass

from iceblink.alerts.assess import Finding
from iceblink.alerts.rules import Rule

WORSE, ONSET, CONTINUES, UNAVAILABLE, CLEAR = "worse", "alert", "continues", "unavailable", "clear"


@dataclass(frozen=True)
class Told:
    """What a destination last heard about a rule and a target."""

    change: str
    probability: float
    degraded: bool
    arrived: bool = True
    """False if that message expired before it could be delivered."""
    hours_ago: float = 0


@dataclass(frozen=True)
class News:
    rule: str
    target: str
    change: str
    probability: float
    text: str


def news(
    rule: Rule, target: str, finding: Finding | None, degraded: bool, told: Told | None
) -> News | None:
    """`finding` is None when there is no current forecast for the target."""
    change = _change(rule, finding, degraded, told)
    if change is None:
        return None
    if finding is not None and change != UNAVAILABLE:
        return News(rule.name, target, change, float(finding.probability), finding.text)
    assert told is not None
    text = f"{target}: guidance is unavailable, so the alert is not cleared"
    return News(rule.name, target, change, told.probability, text)


def _change(rule: Rule, finding: Finding | None, degraded: bool, told: Told | None) -> str | None:
    under_alert = told is not None and (told.change != CLEAR or not told.arrived)
    if told is None or not under_alert:
        return ONSET if finding and finding.probability >= rule.probability else None
    if finding and finding.probability >= max(told.probability + rule.worsen_by, rule.probability):
        return WORSE
    if finding and finding.probability >= rule.clears_at and not told.arrived:
        return ONSET
    if finding is None:
        return None if told.change == UNAVAILABLE and told.arrived else UNAVAILABLE
    if degraded:
        below = finding.probability < rule.clears_at
        heard = told.change == UNAVAILABLE or (told.degraded and not below)
        return None if heard and told.arrived else UNAVAILABLE
    if finding.probability < rule.clears_at:
        return CLEAR
    # The hours that the last message named may be over, while others have taken their place.
    outdated = rule.repeat_hours is not None and told.hours_ago >= rule.repeat_hours
    return CONTINUES if told.change == UNAVAILABLE or outdated else None

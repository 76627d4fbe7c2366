"""What a product declares.

Each product's module holds `Options`, its table `[products.<name>]` of the settings, and
`declare(options) -> Product`. `DEMO`, if there, holds the options that the demo uses. The
module must import quickly: torch and scikit-learn are imported inside `models` and the hooks.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from iceblink.alerts.assess import Finding, Outlook, assess_quantiles
from iceblink.alerts.rules import Rule
from iceblink.models.contract import Job, Model, View
from iceblink.products.calendar import Calendar
from iceblink.sources.source import Want

if TYPE_CHECKING:
    from iceblink.alerts.areas import Area


@dataclass(frozen=True)
class Product:
    name: str
    title: str
    calendar: Calendar
    inputs: tuple[Want, ...]
    """Pulled in this order. The view shows these sources only."""
    models: Callable[[], Sequence[Model]]
    """Among them `operational` and the baselines."""
    baselines: tuple[str, ...]
    """Skill is measured against the first."""
    observe: Callable[[View], pd.DataFrame]
    """The truth, never filled in: `target, valid, value`, one row per target and time.

    With `field, lat, lon` filled in too, a row is compared with the nearest cell of the grid.
    Further columns are kept with the score, for `metrics`.
    """
    targets: tuple[str, ...] = ()
    """All targets, where they are known without data."""
    ready: Callable[[View], bool] | None = None
    """Whether the inputs are complete; a live issue waits for them as the calendar allows."""
    areas: Callable[[View], Mapping[str, Area]] | None = None
    """Where each target lies, for maps and GeoJSON."""
    rules: tuple[Rule, ...] = ()
    assess: Callable[[Rule, Outlook], Sequence[Finding]] = assess_quantiles
    """How likely a rule's event is: one finding for each target that could be judged."""
    faults: Callable[[], Sequence[str]] = tuple
    """What the product works around, but the operator must put right."""
    alert_footer: str = ""
    alert_picture: Callable[[Outlook], bytes] | None = None
    """A PNG for the destinations that want one."""
    metrics: Callable[[pd.DataFrame], Mapping[str, float]] | None = None
    """Scores beyond the usual, from one model's rows (forecast columns and `observed`).
    The first baseline's values on the same rows have the prefix `baseline_`."""
    estimate: Callable[[Path, Job], pd.DataFrame] | None = None
    """A user's table with the estimates added."""

    @property
    def sources(self) -> list[str]:
        return list(dict.fromkeys(want.source for want in self.inputs))

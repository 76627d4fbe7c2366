"""From a model's numbers to the rows and notes of an issue."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from iceblink.errors import NotEnoughData
from iceblink.models.arrays import Floats
from iceblink.models.contract import QUANTILES, Forecast
from iceblink.models.scores import NORMAL_QUANTILES
from iceblink.models.sea_level.records import Records

UNIT = "mm"
# Gauges usually arrive 8 to 20 months late. Beyond this, PSMSL itself has stalled.
STALE_AFTER_MONTHS = 30


@dataclass(frozen=True)
class Estimate:
    """Millimetres as [month of the records' calendar, target]; NaN where a model cannot tell."""

    mean: Floats
    spread: Floats
    usual: Floats
    """Trend and season."""
    usual_spread: Floats
    """The size of anomalies from them."""


def to_forecast(records: Records, estimate: Estimate, notes: Iterable[str] = ()) -> Forecast:
    """Each target from the month after its last report to the last lead."""
    rows = _rows(records, estimate)
    if rows.empty:
        raise NotEnoughData("no gauge or region has a long enough record for this model")
    last = pd.Timestamp(records.sites["last_observed"].max())
    stale = last < records.issued - pd.DateOffset(months=STALE_AFTER_MONTHS)
    warning = [f"No gauge has reported since {last:%Y-%m}."] if stale else []
    return Forecast(
        series=rows,
        last_observed=last,
        notes=(*notes, *warning, *_left_out(records)),
        degraded=stale,
        details={"left_out": dict(records.left_out)},
    )


def _rows(records: Records, estimate: Estimate) -> pd.DataFrame:
    calendar, sites = records.calendar, records.sites
    unreported = calendar.to_numpy() > sites["last_observed"].to_numpy()[:, None]
    target, month = np.nonzero(unreported & np.isfinite(estimate.mean + estimate.spread).T)
    mean, spread, usual = (
        part[month, target] for part in (estimate.mean, estimate.spread, estimate.usual)
    )
    quantiles = dict(zip(QUANTILES, mean + np.outer(NORMAL_QUANTILES, spread), strict=True))
    numbers = {"mean": mean, **quantiles, "anomaly": mean - usual}
    numbers |= {f"anomaly_{level}": quantiles[level] - usual for level in ("q10", "q90")}
    numbers |= {"usual": usual, "usual_spread": estimate.usual_spread[month, target]}
    return pd.DataFrame(
        {
            "target": sites.index[target],
            "valid": calendar[month],
            "lead": month - len(records.levels) + 1,
            "unit": UNIT,
            **{name: values.round(1) for name, values in numbers.items()},
            "last_observed": sites["last_observed"].dt.strftime("%Y-%m").to_numpy()[target],
            "name": sites["name"].to_numpy()[target],
        }
    )


def _left_out(records: Records) -> list[str]:
    """One note for each reason."""
    dormant = [name for name, reason in records.left_out.items() if reason.startswith("dormant")]
    others = {name: reason for name, reason in records.left_out.items() if name not in dormant}
    notes = [
        f"No forecast for {', '.join(n for n in others if others[n] == reason)}: {reason}."
        for reason in Counter(others.values())
    ]
    if dormant:
        notes.append(f"Dormant, with no report for five years: {', '.join(dormant)}.")
    return notes

"""Bound a model's numbers and say what they lack."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from iceblink.errors import NotEnoughData
from iceblink.models.arrays import Floats, Integers
from iceblink.models.baselines import months_behind
from iceblink.models.contract import DISTRIBUTION, Forecast
from iceblink.models.sea_ice.history import LEADS, ceiling
from iceblink.models.sea_ice.observations import Observations
from iceblink.models.sea_ice.regions import TARGETS, columns

UNIT = "million km2"
MOST_MONTHS_BEHIND = 24


def to_forecast(
    ice: Observations, mean: Floats, quantiles: Floats, notes: Sequence[str] = ()
) -> Forecast:
    """`mean` is (lead, target) and `quantiles` (lead, target, level), for `ice.targets`.

    A target with a NaN, or whose data are years old, is left out and named.
    """
    observed, targets = ice.monthly.to_numpy(np.float64), np.array(ice.targets)
    values = np.concatenate([mean[..., None], np.sort(quantiles, axis=-1)], axis=-1)
    values = np.clip(values, 0, ceiling(observed)[:, None])
    behind = months_behind(observed)
    kept = np.isfinite(values).all(axis=(0, 2)) & (behind <= MOST_MONTHS_BEHIND)
    if not kept.any():
        last = ice.monthly.index[-1 - behind.min()]
        cause = f"end in {last:%Y-%m}" if behind.min() > MOST_MONTHS_BEHIND else "are too short"
        raise NotEnoughData(f"the sea-ice observations {cause} for the {ice.issued:%Y-%m} issue")
    stale = _stale(ice, targets[kept].tolist(), behind[kept])
    absent = [target for target in TARGETS if target not in targets[kept]]
    lacking = [f"Not issued for lack of data: {', '.join(absent)}."] if absent else []
    return Forecast(
        _rows(ice.issued, targets[kept].tolist(), values[:, kept]),
        last_observed=ice.monthly.index[-1 - behind[kept].min()],
        notes=(*stale, *lacking, *notes),
        degraded=bool(stale),
    )


def _stale(ice: Observations, targets: list[str], behind: Integers) -> list[str]:
    return [
        f"Observed only to {ice.monthly.index[-1 - months]:%Y-%m}: "
        f"{', '.join(np.array(targets)[behind == months])}."
        for months in np.unique(behind[behind > 0])
    ]


def _rows(issued: pd.Timestamp, targets: list[str], values: Floats) -> pd.DataFrame:
    leads = np.tile(np.arange(LEADS), len(targets))
    flat = values.transpose(2, 1, 0).reshape(len(DISTRIBUTION), -1)
    return pd.DataFrame(
        {
            "target": np.repeat(targets, LEADS),
            "valid": (np.datetime64(issued, "M") + leads).astype("M8[ns]"),
            "lead": leads + 1,
            "unit": UNIT,
            **dict(zip(DISTRIBUTION, flat, strict=True)),
        }
    )


def distribution_of(forecast: Forecast) -> Floats:
    """A forecast's mean and quantiles as (lead, all 21 series, 8)."""
    rows = forecast.series
    values = np.full((LEADS, len(TARGETS), len(DISTRIBUTION)), np.nan)
    cells = rows["lead"].to_numpy() - 1, columns(*rows["target"].tolist())
    values[cells] = np.column_stack([rows[name] for name in DISTRIBUTION])
    return values

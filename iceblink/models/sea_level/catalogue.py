"""The sea-level models, as the service sees them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from iceblink.errors import NotEnoughData
from iceblink.models import baselines
from iceblink.models.contract import OPERATIONAL, Forecast, Job, Model, Weights
from iceblink.models.sea_level.bridge import (
    Setting,
    Variances,
    learn_altimetry_variances,
    learn_gauge_variances,
)
from iceblink.models.sea_level.climate import trend_and_season
from iceblink.models.sea_level.inputs import REGIONS, Plan, regions_of
from iceblink.models.sea_level.issue import Estimate, to_forecast
from iceblink.models.sea_level.outlook import estimate
from iceblink.models.sea_level.records import LEADS

POOLED, BRIDGE = "pooled", "bridge"
ALTIMETRY_STALE_AFTER_MONTHS = 12


def catalogue(plan: Plan) -> list[Model]:
    """All but the GRU, which needs PyTorch."""
    return [
        Model(REGIONS, fit=plan.fit_regions, pinned=True, version=plan.regions_version),
        Model("trend-season", partial(_baseline, plan, baselines.trend_season)),
        Model("damped-persistence", partial(_baseline, plan, baselines.damped_persistence)),
        Model(POOLED, partial(_pooled, plan), partial(_fit_pooled, plan)),
        Model(BRIDGE, partial(_bridge, plan), partial(_fit_bridge, plan)),
        Model(OPERATIONAL, partial(_operational, plan), members=(BRIDGE,)),
    ]


def _baseline(plan: Plan, method: Callable[..., baselines.Normal], job: Job) -> Forecast:
    records = plan.records(job)
    levels = records.levels.to_numpy()
    mean, spread, usual_spread = np.full((3, len(levels) + LEADS, levels.shape[1]), np.nan)
    behind = baselines.months_behind(levels)
    for gap in np.unique(behind):
        end, columns = len(levels) - gap, behind == gap
        arguments = levels[:end, columns], gap + LEADS
        normal = method(*arguments, line=trend_and_season)
        mean[end:, columns], spread[end:, columns] = normal.mean, normal.spread
        usual_spread[end:, columns] = baselines.trend_season(
            *arguments, line=trend_and_season
        ).spread
    return to_forecast(
        records, Estimate(mean, spread, trend_and_season(levels, LEADS), usual_spread)
    )


def _fit_pooled(plan: Plan, job: Job) -> Weights:
    return _to_weights(learn_gauge_variances(Setting(plan.records(job), None)))


def _pooled(plan: Plan, job: Job) -> Forecast:
    setting = Setting(plan.records(job), None)
    variances = Variances(_from_weights(job.weights(POOLED)))
    return to_forecast(setting.records, estimate(setting, variances))


def _with_altimetry(plan: Plan, job: Job) -> Setting:
    setting = Setting(plan.records(job), job.view.once(plan.altimetry))
    if setting.heights.empty:
        raise NotEnoughData("no sea-surface height covers the coast's gauges for three years")
    return setting


def _fit_bridge(plan: Plan, job: Job) -> Weights:
    return _to_weights(learn_altimetry_variances(_with_altimetry(plan, job)))


def _bridge(plan: Plan, job: Job) -> Forecast:
    setting = _with_altimetry(plan, job)
    records, altimetry = setting.records, setting.altimetry
    assert altimetry is not None
    variances = Variances(*(_from_weights(job.weights(name)) for name in (POOLED, BRIDGE)))
    notes = [
        f"Bridged with {altimetry.product} up to {records.calendar[altimetry.last_row]:%Y-%m}."
    ]
    if len(alone := records.levels.columns.difference(setting.heights.columns)):
        notes.append(f"Too far from altimetry, or too new, to use it: {', '.join(alone)}.")
    forecast = to_forecast(records, estimate(setting, variances), notes)
    stale = len(records.levels) - 1 - altimetry.last_row > ALTIMETRY_STALE_AFTER_MONTHS
    return replace(forecast, degraded=forecast.degraded or stale)


def _operational(plan: Plan, job: Job) -> Forecast:
    """`bridge` holds all that `pooled` knows, so it takes the whole weight wherever it works."""
    forecast = job.members.get(BRIDGE) or _pooled(plan, job)
    notes = (*_caveats(plan, job, forecast), *forecast.notes)
    return replace(forecast, notes=notes, details={**forecast.details, **_geography(plan, job)})


def _caveats(plan: Plan, job: Job, forecast: Forecast) -> Iterator[str]:
    if BRIDGE not in job.members:
        yield "Without altimetry, the months since each report are estimated from gauges alone."
    if regions_of(job) is None:
        yield f"There are no regions yet: they need four years of a {plan.role} field on the coast."
    sites = job.view.once(plan.gauges).sites
    if len(flagged := sites.index[sites["flagged"] & sites.index.isin(forecast.series["target"])]):
        yield f"PSMSL flags the whole record of {', '.join(flagged)} for attention."


def _geography(plan: Plan, job: Job) -> dict[str, Any]:
    """For maps, and for users who ask what was done to a record."""
    gauges, regions = job.view.once(plan.gauges), regions_of(job)
    members = {} if regions is None else regions.gauges(gauges.sites)
    region_of = {gauge: region for region, names in members.items() for gauge in names}
    sites = gauges.sites.assign(region=gauges.sites.index.map(lambda name: region_of.get(name, "")))
    return {"gauges": sites.to_dict("index"), "faults": gauges.faults}


def _to_weights(variances: pd.DataFrame) -> Weights:
    labels = {"series": variances.index, "terms": variances.columns}
    return {"variances": variances.to_numpy(), **{k: np.array(list(v)) for k, v in labels.items()}}


def _from_weights(weights: Weights) -> pd.DataFrame:
    return pd.DataFrame(weights["variances"], weights["series"].tolist(), weights["terms"].tolist())

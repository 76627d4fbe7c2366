"""The default forecast: members blended, made to add up, and calibrated on their back-tests."""

from dataclasses import replace

import numpy as np

from iceblink.errors import NotEnoughData
from iceblink.models.blending import blend, blend_weights
from iceblink.models.calibration import season
from iceblink.models.contract import OPERATIONAL, Forecast, Job, Model, Weights
from iceblink.models.scores import Floats
from iceblink.models.sea_ice.history import LEADS, History, history
from iceblink.models.sea_ice.issue import means_of
from iceblink.models.sea_ice.members import calibrated, from_backtest, weather_notes
from iceblink.models.sea_ice.regions import SOUTHERN, TARGETS, columns

MEMBERS = ("seasonal-gp", "regression", "boosting")
SHRINKAGE = 0.01
TRUST_IN_THE_TOTAL = 0.5


def fit(job: Job) -> Weights:
    past = job.view.once(history)
    backtests = {name: _backtest(job, name, past) for name in MEMBERS}
    tested = {name: means for name, means in backtests.items() if means is not None}
    if not tested:
        raise NotEnoughData(f"none of {', '.join(MEMBERS)} could be back-tested")
    means, issues = np.array(list(tested.values())), np.arange(past.issue)
    weights = blend_weights(past.outcomes(issues) - means, 0, SHRINKAGE)
    blended = add_up(blend(means, weights[season(issues)]), past.ceiling)
    return from_backtest(job.view, blended) | {"members": np.array(list(tested)), "blend": weights}


def predict(job: Job) -> Forecast:
    fitted, past = job.weights(OPERATIONAL), job.view.once(history)
    names = fitted["members"].tolist()
    used = [name for name in names if name in job.members]
    if not used:
        raise NotEnoughData(f"none of {', '.join(MEMBERS)} gave a forecast")
    weights = fitted["blend"][season(np.array(past.issue))][:, [names.index(name) for name in used]]
    mean = blend(np.array([means_of(job.members[name]) for name in used]), weights)
    left_out = [f"Left out of the blend: {name}." for name in MEMBERS if name not in used]
    notes = [*left_out, *weather_notes(past)]
    forecast = calibrated(job.view, add_up(mean, past.ceiling), fitted, notes)
    by_lead = dict(zip(used, weights.T.round(3).tolist(), strict=True))
    return replace(forecast, details={"weights_by_lead": by_lead})


def add_up(means: Floats, ceiling: Floats) -> Floats:
    """Make the southern regions sum to `south`, along the last axis, where all five are there.

    The total's own forecast and the regions' sum meet half way.
    """
    regions, (total,) = columns(*SOUTHERN), columns("south")
    parts = means[..., regions]
    summed = parts.sum(axis=-1, keepdims=True)
    gap = np.nan_to_num(means[..., [total]] - summed)
    moved = np.clip(parts + TRUST_IN_THE_TOTAL * gap / len(regions), 0, ceiling[regions])
    result = means.copy()
    result[..., regions] = moved
    result[..., total] = np.where(np.isnan(summed[..., 0]), means[..., total], moved.sum(axis=-1))
    return result


def _backtest(job: Job, name: str, past: History) -> Floats | None:
    try:
        stored = job.weights(name)["backtest"][: past.issue]
    except NotEnoughData:
        return None
    means = np.full((past.issue, LEADS, len(TARGETS)), np.nan)
    means[: len(stored)] = stored
    return means


MODEL = Model(OPERATIONAL, predict, fit, members=MEMBERS)

"""The default forecast: members blended, made to add up, and calibrated on their back-tests."""

from dataclasses import replace

import numpy as np

from iceblink.errors import NotEnoughData
from iceblink.models.arrays import Floats
from iceblink.models.baselines import damped_persistence
from iceblink.models.blending import blend, blend_weights
from iceblink.models.calibration import season
from iceblink.models.contract import OPERATIONAL, Forecast, Job, Model, Weights
from iceblink.models.sea_ice.gaussian_process import FEWEST_YEARS
from iceblink.models.sea_ice.history import LEADS, History, history
from iceblink.models.sea_ice.issue import distribution_of
from iceblink.models.sea_ice.members import calibrated, from_backtest, long_history, weather_notes
from iceblink.models.sea_ice.regions import SOUTHERN, TARGETS, columns

MEMBERS = ("damped-persistence", "seasonal-gp", "regression", "boosting")
SHRINKAGE = 0.003
"""With all 21 series; fewer give fewer errors to go by, and so get more."""
BOOSTED_SHARE = 0.5
"""Of the quantiles. Trees know today's state, and past errors each sea's own habits."""
TRUST_IN_THE_TOTAL = 0.5


def fit(job: Job) -> Weights:
    past = long_history(job.view)
    backtests = {name: _backtest(job, name, past) for name in MEMBERS}
    tested = {name: means for name, means in backtests.items() if means is not None}
    means, issues = np.array(list(tested.values())), np.arange(past.issue)
    shrinkage = SHRINKAGE / np.isfinite(past.means).any(axis=0).mean()
    weights = blend_weights(past.outcomes(issues) - means, 0, shrinkage)
    blended = add_up(blend(means, weights[season(issues)]), past)
    return from_backtest(job.view, blended) | {"members": np.array(list(tested)), "blend": weights}


def predict(job: Job) -> Forecast:
    fitted, past = job.weights(OPERATIONAL), job.view.once(history)
    names = fitted["members"].tolist()
    given = {name: distribution_of(job.members[name]) for name in names if name in job.members}
    if not given:
        raise NotEnoughData(f"none of {', '.join(MEMBERS)} gave a forecast")
    weights = fitted["blend"][season(np.array(past.issue))][:, list(map(names.index, given))]
    mean = add_up(blend(np.array(list(given.values()))[..., 0], weights), past)
    boosted = (given["boosting"][..., 1:], BOOSTED_SHARE) if "boosting" in given else None
    forecast = calibrated(job.view, mean, fitted, weather_notes(job.view), boosted)
    by_lead = dict(zip(given, weights.T.round(3).tolist(), strict=True))
    return replace(forecast, details={"weights_by_lead": by_lead})


def add_up(means: Floats, past: History) -> Floats:
    """Make the southern regions sum to `south`, along the last axis, where all five are there.

    The total's own forecast and the regions' sum meet half way, unless the total has newer data.
    """
    regions, (total,) = columns(*SOUTHERN), columns("south")
    parts = means[..., regions]
    summed = parts.sum(axis=-1, keepdims=True)
    gap = np.nan_to_num(means[..., [total]] - summed)
    trust = 1.0 if past.late[total] < past.late[regions].max() else TRUST_IN_THE_TOTAL
    moved = np.clip(parts + trust * gap / len(regions), 0, past.ceiling[regions])
    result = means.copy()
    result[..., regions] = moved
    result[..., total] = np.where(np.isnan(summed[..., 0]), means[..., total], moved.sum(axis=-1))
    return result


def _backtest(job: Job, name: str, past: History) -> Floats | None:
    means = np.full((past.issue, LEADS, len(TARGETS)), np.nan)
    if name == "damped-persistence":
        for issue in range(12 * FEWEST_YEARS, past.issue):
            means[issue] = damped_persistence(past.means[:issue], LEADS).mean
        return means.clip(0, past.ceiling)
    try:
        stored = job.weights(name)["backtest"][: past.issue]
    except Exception:  # The member's own issue reports why.
        return None
    means[: len(stored)] = stored
    return means


MODEL = Model(OPERATIONAL, predict, fit, members=MEMBERS)

"""The carbon models as the service runs them."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from iceblink.errors import NotEnoughData
from iceblink.models.arrays import Array
from iceblink.models.box import Box
from iceblink.models.carbon import ensemble, paper
from iceblink.models.carbon.baseline import estimate_baseline, fit_baseline
from iceblink.models.carbon.estimates import Estimates
from iceblink.models.carbon.exchange import Exchange
from iceblink.models.carbon.features import (
    PREDICTORS,
    as_month_numbers,
    assign_folds,
    has_all,
    month_number,
    require_enough,
)
from iceblink.models.carbon.flux import Transfer
from iceblink.models.carbon.ice_outlook import COMPONENT, ice_shift
from iceblink.models.carbon.issue import to_forecast
from iceblink.models.carbon.matching import Scene
from iceblink.models.carbon.members import Effort
from iceblink.models.carbon.observations import BASELINE, within
from iceblink.models.contract import OPERATIONAL, Forecast, Job, Model, View, Weights

LEADS = 12


@dataclass(frozen=True)
class Setup:
    box: Box
    wide: Box
    months_back: int
    law: Transfer
    effort: Effort
    search: paper.Search | None

    def __call__(self, view: View) -> Scene:
        """So that `view.once(setup)` gives all models one scene."""
        return Scene(view, self.box, self.wide)

    def months(self, view: View, ahead: int = LEADS) -> Array:
        return np.asarray(as_month_numbers(view.issued) + np.arange(-self.months_back, ahead))


def half_yearly(issued: pd.Timestamp) -> pd.Timestamp:
    """January has the past year whole, and July the SOCAT release of June."""
    return pd.Timestamp(issued.year, 1 if issued.month < 7 else 7, 1)


def catalogue(setup: Setup) -> list[Model]:
    methods = {
        BASELINE: (partial(_predict_baseline, setup), partial(_fit_baseline, setup)),
        OPERATIONAL: (partial(_predict_operational, setup), partial(_fit_operational, setup)),
    }
    for name in paper.VARIANTS if setup.search else ():
        methods[name] = partial(_predict_paper, setup, name), partial(_fit_paper, setup, name)
    return [*(Model(name, *pair, refit=half_yearly) for name, pair in methods.items()), COMPONENT]


def estimate_rows(setup: Setup, job: Job, given: pd.DataFrame) -> Estimates:
    """`operational` on a user's rows, whose own xCO2 counts where they give it."""
    state, scene = job.weights(OPERATIONAL), job.view.once(setup)
    months = month_number(given)
    own = given["xco2_ppm"].to_numpy() - scene.air.season[months % 12]
    air = np.where(np.isnan(own), scene.air.trend_ppm(months), own)
    rows = given.reindex(columns=["time", "lat", "lon", *PREDICTORS]).assign(co2_ppm=air)
    return ensemble.estimate(state, rows, scene.samples)


def operational_fco2(state: Weights, scene: Scene, months: Array) -> tuple[pd.DataFrame, Estimates]:
    """The rows of the months' maps, and their estimates."""
    fields = state["fields"].tolist()
    rows, sst = scene.rows(months, fields), scene.surface.predictors.get("sst_c")
    observed = sst is not None and sst.has(month_number(rows))
    # A product that is not the fit's own would give the samples misleading errors.
    foreign = [name for name, each in scene.surface.predictors.items() if each.name not in fields]
    samples = scene.samples.assign(**dict.fromkeys(foreign, np.nan))
    return rows, ensemble.estimate(state, rows, samples, forecast=np.logical_not(observed))


def _fields(scene: Scene) -> Weights:
    """A fit remembers the fields that it learnt, and is never fed another."""
    return {"fields": np.array(scene.matched_fields, dtype=str)}


def _scene_with_sea(setup: Setup, job: Job) -> Scene:
    scene = job.view.once(setup)
    if not scene.mapped.any():
        raise NotEnoughData(f"no cell of the box {setup.box.label} is known to be sea")
    return scene


def _fit_baseline(setup: Setup, job: Job) -> Weights:
    return fit_baseline(within(job.view.once(setup).samples, setup.box))


def _predict_baseline(setup: Setup, job: Job) -> Forecast:
    scene, months = _scene_with_sea(setup, job), setup.months(job.view)
    fco2 = estimate_baseline(job.weights(BASELINE), scene.rows(months, []))
    return to_forecast(Exchange(scene, months, setup.law), fco2)


def _fit_operational(setup: Setup, job: Job) -> Weights:
    scene = job.view.once(setup)
    return ensemble.fit_ensemble(scene.samples, setup.effort, job.seed) | _fields(scene)


def _predict_operational(setup: Setup, job: Job) -> Forecast:
    state, scene, months = (
        job.weights(OPERATIONAL),
        _scene_with_sea(setup, job),
        setup.months(job.view),
    )
    rows, fco2 = operational_fco2(state, scene, months)
    usual = ensemble.estimate(state, ensemble.without_predictors(rows))
    shift = ice_shift(job, scene, months)
    forecast = to_forecast(Exchange(scene, months, setup.law, shift), fco2, usual)
    unused = {each.name for each in scene.surface.predictors.values()} - set(state["fields"])
    notes = [
        f"{name} is no predictor: the last fit had too few samples in it."
        for name in sorted(unused)
    ]
    details = {
        "fields": state["fields"].tolist(),
        "variants": pd.Series(ensemble.best_variant(state, rows)).value_counts().to_dict(),
        "months_with_forecast_ice": int(shift.any(axis=1).sum()),
    }
    return replace(forecast, notes=(*forecast.notes, *notes), details=details)


def _fit_paper(setup: Setup, variant: str, job: Job) -> Weights:
    """Whole years are held out, so that the intervals hold in a new one."""
    assert setup.search is not None
    scene = job.view.once(setup)
    if absent := [name for name in paper.VARIANTS[variant] if name not in scene.surface.predictors]:
        raise NotEnoughData(f"{variant} needs fields of {', '.join(absent)}")
    samples = paper.usable(within(scene.samples, setup.box), variant)
    require_enough(samples, variant)
    held_out = assign_folds(samples) == 0
    return paper.fit_network(samples, variant, held_out, setup.search, job.seed) | _fields(scene)


def _predict_paper(setup: Setup, variant: str, job: Job) -> Forecast:
    """The past only, as in the paper. Z3 serves the cells that have no chlorophyll."""
    state, scene = job.weights(variant), _scene_with_sea(setup, job)
    months = setup.months(job.view, ahead=0)
    rows = scene.rows(months, state["fields"].tolist())
    covered = has_all(rows, paper.VARIANTS["z3"]).reshape(len(months), -1).mean(axis=1) > 0.5
    if not covered.any():
        raise NotEnoughData(f"no recent month has the fields that {variant} needs")
    rows = _with_month_medians(rows[np.repeat(covered, len(scene.cells))])
    fco2 = paper.estimate_network(job.weights("z3"), rows, "z3")
    own = has_all(rows, paper.VARIANTS[variant])
    better = paper.estimate_network(state, rows[own], variant)
    fco2.mean[own], fco2.deviation[own] = better.mean, better.deviation
    return to_forecast(Exchange(scene, months[covered], setup.law), fco2)


def _with_month_medians(rows: pd.DataFrame) -> pd.DataFrame:
    """The paper has no variant for the odd cell that lacks a physical field."""
    physical = list(paper.VARIANTS["z3"])
    return rows.fillna(rows.groupby("time")[physical].transform("median"))

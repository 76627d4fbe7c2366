"""The baselines and our own models, as the service fits and issues them.

A fit keeps the model's back-test, from which it calibrates itself and `operational` is blended.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from iceblink.errors import NotEnoughData
from iceblink.models import baselines
from iceblink.models.arrays import Floats, nest, unnest
from iceblink.models.calibration import Calibration, calibrate
from iceblink.models.contract import Forecast, Job, Model, View, Weights
from iceblink.models.sea_ice import gaussian_process
from iceblink.models.sea_ice.history import LEADS, History, history
from iceblink.models.sea_ice.issue import to_forecast
from iceblink.models.sea_ice.observations import observe
from iceblink.models.sea_ice.predictors import Cases, Correction, describe
from iceblink.models.sea_ice.regions import TARGETS, columns

NEGLIGIBLE_ERROR = 0.004
"""In million km2: six grid cells. A sea that errs by less sits on a bound."""
FEWEST_YEARS = gaussian_process.FEWEST_YEARS + 4
ICE_ALONE = "Ran on ice alone: no recent ERA5 monthly means are stored."


def baseline(name: str, method: Callable[[Floats, int], baselines.Normal]) -> Model:
    def predict(job: Job) -> Forecast:
        ice = job.view.once(observe)
        normal = method(ice.monthly.to_numpy(np.float64), LEADS)
        return to_forecast(ice, normal.mean, normal.quantiles)

    return Model(name, predict)


def seasonal_process(name: str) -> Model:
    def fit(job: Job) -> Weights:
        return from_backtest(job.view, job.view.once(past_cases).first_guess)

    def predict(job: Job) -> Forecast:
        return calibrated(job.view, job.view.once(current_case).first_guess[0], job.weights(name))

    return Model(name, predict, fit)


def fit_correction(correction: Correction, view: View, cases: Cases) -> Weights:
    backtest = correction.backtest(cases, view.once(history))
    return from_backtest(view, backtest) | nest("correction", correction.learn(cases))


def corrected_mean(correction: Correction, view: View, weights: Weights, case: Cases) -> Floats:
    learnt = unnest("correction", weights)
    return np.asarray(correction.forecast(learnt, case, view.once(history))[0])


def weather_notes(view: View) -> list[str]:
    return [] if view.once(history).has_weather else [ICE_ALONE]


def from_backtest(view: View, backtest: Floats) -> Weights:
    errors = view.once(history).outcomes(np.arange(len(backtest))) - backtest
    calibration = calibrate(errors, first_month=0, negligible=NEGLIGIBLE_ERROR)
    return {"backtest": backtest.astype(np.float32), **calibration.to_weights()}


def calibrated(
    view: View,
    mean: Floats,
    weights: Weights,
    notes: Sequence[str] = (),
    opinion: tuple[Floats, float] | None = None,
) -> Forecast:
    """The forecast about `mean`, (lead, all 21 series).

    `opinion` is other quantiles and their share. It holds only for series whose data are on time.
    """
    ice, past = view.once(observe), view.once(history)
    quantiles = Calibration.from_weights(weights).quantiles(mean, past.issue % 12, past.late)
    if opinion is not None:
        other, share = opinion
        quantiles += share * (past.late == 0)[:, None] * np.nan_to_num(other - quantiles)
    present = columns(*ice.targets)
    return _flag_stalls(to_forecast(ice, mean[:, present], quantiles[:, present], notes), past)


def _flag_stalls(forecast: Forecast, past: History) -> Forecast:
    stalled = np.array(TARGETS)[past.late > baselines.months_behind(past.means)]
    if not stalled.size:
        return forecast
    note = f"The daily values stop early, so the last monthly mean stands in: {', '.join(stalled)}."
    return replace(forecast, notes=(note, *forecast.notes), degraded=True)


def long_history(view: View) -> History:
    past = view.once(history)
    if np.isfinite(past.means).sum(axis=0).max() < 12 * FEWEST_YEARS:
        raise NotEnoughData(
            f"this model needs {FEWEST_YEARS} years of sea-ice observations before "
            f"{view.issued:%Y-%m}"
        )
    return past


def past_cases(view: View) -> Cases:
    past = long_history(view)
    return describe(past, np.arange(past.issue), gaussian_process.backtest(past))


def current_case(view: View) -> Cases:
    past = view.once(history)
    issues = np.array([past.issue])
    return describe(past, issues, gaussian_process.forecast(past, issues))

"""The baselines and our own models, as the service fits and issues them.

A fit keeps the model's back-test, from which it calibrates itself and `operational` is blended.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from iceblink.errors import NotEnoughData
from iceblink.models import baselines
from iceblink.models.arrays import nest, unnest
from iceblink.models.calibration import Calibration, calibrate
from iceblink.models.contract import Forecast, Job, Model, View, Weights
from iceblink.models.scores import Floats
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
        return calibrated(job.view, job.view.once(_current_case).first_guess[0], job.weights(name))

    return Model(name, predict, fit)


def corrected(name: str, correction: Correction) -> Model:
    def fit(job: Job) -> Weights:
        cases = job.view.once(past_cases)
        backtest = correction.backtest(cases, job.view.once(history))
        return from_backtest(job.view, backtest) | nest("correction", correction.learn(cases))

    def predict(job: Job) -> Forecast:
        weights, past = job.weights(name), job.view.once(history)
        case = job.view.once(_current_case)
        mean = correction.forecast(unnest("correction", weights), case, past)[0]
        return calibrated(job.view, mean, weights, weather_notes(past))

    return Model(name, predict, fit)


def weather_notes(past: History) -> list[str]:
    return [] if past.has_weather else [ICE_ALONE]


def from_backtest(view: View, backtest: Floats) -> Weights:
    errors = view.once(history).outcomes(np.arange(len(backtest))) - backtest
    calibration = calibrate(errors, first_month=0, negligible=NEGLIGIBLE_ERROR)
    return {"backtest": backtest.astype(np.float32), **calibration.to_weights()}


def calibrated(view: View, mean: Floats, weights: Weights, notes: Sequence[str] = ()) -> Forecast:
    """The forecast about `mean`, (lead, all 21 series)."""
    ice, past = view.once(observe), view.once(history)
    quantiles = Calibration.from_weights(weights).quantiles(mean, past.issue % 12, past.late)
    present = columns(*ice.targets)
    forecast = to_forecast(ice, mean[:, present], quantiles[:, present], notes)
    stalled = np.array(TARGETS)[past.late > baselines.months_behind(past.means)]
    if not stalled.size:
        return forecast
    note = f"The daily values stop early, so the last monthly mean stands in: {', '.join(stalled)}."
    return replace(forecast, notes=(note, *forecast.notes), degraded=True)


def past_cases(view: View) -> Cases:
    past = view.once(history)
    if np.isfinite(past.means).sum(axis=0).max() < 12 * FEWEST_YEARS:
        raise NotEnoughData(
            f"this model needs {FEWEST_YEARS} years of sea-ice observations before "
            f"{view.issued:%Y-%m}"
        )
    return describe(past, np.arange(past.issue), gaussian_process.backtest(past))


def _current_case(view: View) -> Cases:
    past = view.once(history)
    issues = np.array([past.issue])
    return describe(past, issues, gaussian_process.forecast(past, issues))

"""The nine published models, as the sea-ice product issues them."""

from functools import partial

import numpy as np

from iceblink.models.baselines import Normal, months_behind
from iceblink.models.contract import Forecast, Job, Model, Weights
from iceblink.models.sea_ice.issue import to_forecast
from iceblink.models.sea_ice.observations import Observations, observe
from iceblink.models.sea_ice.published import fitting
from iceblink.models.sea_ice.published.anomalies import climate
from iceblink.models.sea_ice.published.fitting import Recipe
from iceblink.models.sea_ice.published.networks import Network
from iceblink.models.sea_ice.published.recipes import Size, stronger
from iceblink.models.sea_ice.published.rows import WEATHER_DELAY_MONTHS


def catalogue(size: Size = "full") -> tuple[Model, ...]:
    """Networks are scored, since a refit of theirs can come out worse by chance."""
    return tuple(
        Model(
            name,
            predict=partial(_predict, name, recipe),
            fit=partial(_fit, recipe),
            score=partial(_score, recipe) if isinstance(recipe.method, Network) else None,
        )
        for name, recipe in stronger(size).items()
    )


def _fit(recipe: Recipe, job: Job) -> Weights:
    return fitting.fit(recipe, job.view.once(observe), job.seed)


def _score(recipe: Recipe, job: Job, weights: Weights) -> float:
    return fitting.held_out_loss(recipe, weights, job.view.once(observe))


def _predict(name: str, recipe: Recipe, job: Job) -> Forecast:
    ice, weights = job.view.once(observe), job.weights(name)
    found = _from_last_months(recipe, weights, ice)
    return to_forecast(ice, found.mean, found.quantiles, [_weather_note(weights, ice)])


def _from_last_months(recipe: Recipe, weights: Weights, ice: Observations) -> Normal:
    """Each series starts from its own last month. Past the model's reach, the usual is expected."""
    extent, leads = ice.monthly.to_numpy(float), recipe.form.leads
    usual, behind = climate(extent), months_behind(extent)
    mean, spread = usual.expected[len(extent) :], usual.scatter[len(extent) :]
    for gap in np.unique(behind[behind < leads]):
        found = fitting.forecast(recipe, weights, ice, np.array([len(extent) - 1 - gap]))
        reached = np.s_[: leads - gap, behind == gap]
        mean[reached] = found.mean[0, gap:][reached]
        spread[reached] = found.spread[0, gap:][reached]
    return Normal(mean, spread)


def _weather_note(weights: Weights, ice: Observations) -> str:
    if not weights["weather"].size:
        return "Fitted on ice alone, without ERA5 predictors."
    month = ice.monthly.index[-1 - WEATHER_DELAY_MONTHS]
    known = ice.weather.reindex(index=[month], columns=weights["weather"]).iloc[0].notna()
    if known.all():
        return f"Uses ERA5 predictors of {month:%Y-%m}."
    missing = ", ".join(known.index[~known])
    return f"ERA5 predictors missing for {month:%Y-%m}, taken as usual: {missing}."


MODELS = catalogue()

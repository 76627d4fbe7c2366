"""Fit any method in any form, and turn its outputs back into extent."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from iceblink.errors import NotEnoughData
from iceblink.models.arrays import Array, Arrays, nest, unnest
from iceblink.models.baselines import Normal
from iceblink.models.sea_ice.observations import Observations
from iceblink.models.sea_ice.published.rows import Form, Rows, make_rows
from iceblink.models.sea_ice.regions import TARGETS

FEWEST_ORIGINS = 60
FEWEST_WEATHER_MONTHS = 180
HELD_OUT_MONTHS = 36


class Method(Protocol):
    """A way to learn a mean and a spread, (row, lead), from complete rows."""

    def fit(self, rows: Rows, seed: int) -> Arrays: ...

    def predict(self, fitted: Arrays, rows: Rows) -> Normal: ...


@dataclass(frozen=True)
class Recipe:
    """A method and the form in which it sees the data."""

    method: Method
    form: Form


def fit(recipe: Recipe, ice: Observations, seed: int) -> Arrays:
    """One fit for each group of series and leads that has enough rows."""
    long_enough = ice.weather.columns[ice.weather.count() >= FEWEST_WEATHER_MONTHS]
    weather = list(long_enough) if recipe.form.weather else []
    rows = make_rows(ice, recipe.form, np.arange(len(ice.monthly)), weather)
    weights: Arrays = {}
    for name, members, leads in _groups(recipe.form, rows):
        known = rows.take(members, leads).complete()
        if len(np.unique(known.origin)) >= FEWEST_ORIGINS:
            weights |= nest(name, _fit_group(recipe, known, seed))
    if not weights:
        raise NotEnoughData("the published sea-ice models need about 13 years of monthly extent")
    return weights | {"weather": np.array(weather, dtype=str)}


def forecast(recipe: Recipe, weights: Arrays, ice: Observations, origins: Array) -> Normal:
    """Extent from each origin, (origin, lead, series); NaN where an input or a fit is missing."""
    rows = make_rows(ice, recipe.form, origins, weights["weather"].tolist())
    found = _predict(recipe, weights, rows)
    parts = (rows.centre + rows.unit * found.mean, rows.unit * found.spread)
    shape = (len(origins), len(ice.targets), recipe.form.leads)
    return Normal(*(part.reshape(shape).swapaxes(1, 2) for part in parts))


def held_out_loss(recipe: Recipe, weights: Arrays, ice: Observations) -> float:
    """The mean squared error, in units, over the last origins, which networks never train on."""
    origins = np.arange(len(ice.monthly))
    rows = make_rows(ice, recipe.form, origins, weights["weather"].tolist()).complete()
    _, recent = rows.split(HELD_OUT_MONTHS)
    return float(np.nanmean((_predict(recipe, weights, recent).mean - recent.targets) ** 2))


def _groups(form: Form, rows: Rows) -> Iterator[tuple[str, Array, slice]]:
    """The name, rows and leads of each separate fit."""
    series = {TARGETS[index]: rows.series == index for index in np.unique(rows.series)}
    step = form.leads if form.leads_together else 1
    for name, members in ({"all": np.ones(len(rows), bool)} if form.pooled else series).items():
        for first in range(0, form.leads, step):
            yield f"{name}-{first + 1}", members, slice(first, first + step)


def _fit_group(recipe: Recipe, rows: Rows, seed: int) -> Arrays:
    scales = {"scatter": np.sqrt(np.mean(rows.scatter**2) + 1e-12)}
    if recipe.form.values == "levels":
        span = np.ptp(rows.window, axis=(0, 1))
        scales |= {"low": rows.window.min(axis=(0, 1)), "span": np.where(span > 0, span, 1.0)}
    scales = {name: np.asarray(values) for name, values in scales.items()}
    return scales | nest("method", recipe.method.fit(_scaled(rows, scales), seed))


def _scaled(rows: Rows, fitted: Arrays) -> Rows:
    """Min-max scaling by the training rows, if the fit has one."""
    if "span" not in fitted:
        return rows
    low, span = fitted["low"], fitted["span"]
    window, targets = (rows.window - low) / span, (rows.targets - low[0]) / span[0]
    return replace(rows, window=window, summary=window.reshape(len(rows), -1), targets=targets)


def _predict(recipe: Recipe, weights: Arrays, rows: Rows) -> Normal:
    """The distribution of the rows' targets."""
    mean, spread = np.full((2, *rows.targets.shape), np.nan)
    seen = np.isfinite(rows.window).all(axis=(1, 2))
    for name, members, leads in _groups(recipe.form, rows):
        fitted, chosen = unnest(name, weights), members & seen
        if fitted and chosen.any():
            own = _scaled(rows.take(chosen, leads), fitted)
            found = recipe.method.predict(unnest("method", fitted), own)
            low, span = (fitted["low"][0], fitted["span"][0]) if "span" in fitted else (0, 1)
            mean[chosen, leads] = low + span * found.mean
            spread[chosen, leads] = span * found.spread * own.scatter / fitted["scatter"]
    return Normal(mean, spread)

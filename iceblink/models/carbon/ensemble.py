"""Our model of fCO2: trees, networks and a Gaussian process, for each set of predictors.

All of them learn the ratio of fCO2 to the air's CO2, so the model follows the atmosphere beyond
the years that it has seen: almost fully in winter, and less in the depth of a bloom.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from iceblink.models.arrays import Array, Arrays, Floats, nest, unnest
from iceblink.models.carbon.anomalies import anomaly_effect, fit_anomalies
from iceblink.models.carbon.estimates import LOWEST_FCO2_UATM, Estimates
from iceblink.models.carbon.features import (
    GAP_FREE_CHLOROPHYLL,
    PREDICTORS,
    SATELLITE_CHLOROPHYLL,
    assign_folds,
    has_all,
    is_enough,
    month_number,
    require_enough,
)
from iceblink.models.carbon.members import Effort, fit_members, predict_by_fold
from iceblink.models.carbon.process import Process, fit_process
from iceblink.models.carbon.spread import expected_deviation, expected_shape, fit_spread
from iceblink.models.contract import LEVELS

VARIANTS: dict[str, tuple[str, ...]] = {
    "gap-free": ("sst_c", "sss", "mld_m", GAP_FREE_CHLOROPHYLL),
    "satellite": ("sst_c", "sss", "mld_m", SATELLITE_CHLOROPHYLL),
    "physical": ("sst_c", "sss", "mld_m"),
    "surface": ("sst_c", "sss", SATELLITE_CHLOROPHYLL),
    "water-mass": ("sst_c", "sss"),
    "temperature": ("sst_c",),
    "position": (),
}
"""Best first. Every one has place, season and the air's CO2 too."""

UNIT_OF_RATIO = 0.1
MOST_UNITS = 5.0
MEMBERS_SHARE = 0.55
"""Of the trees and networks, against the lasting part of the Gaussian process."""
PREDICTORS_SHARE = 0.5
FORECAST_PREDICTORS_SHARE = 0.3
"""Of what a cell's best variant adds to the `position` one, and of what its anomalies add.

The two tell of much the same. Forecast predictors deserve less."""
LEAST_SHARE_OF_SAMPLES = 0.25


def fit_ensemble(samples: pd.DataFrame, effort: Effort, seed: int) -> Arrays:
    require_enough(samples, "the carbon model")
    state = {"level": np.array(np.median(_ratio(samples)))}
    target = _target(state, samples)
    position, general, variance = _fit_variant(samples, (), target, effort, seed)
    process = Process(unnest("process", position), ())
    anomalies = fit_anomalies(process, samples, general, target - general)
    effect = anomaly_effect(anomalies, process, samples, general)
    spread = fit_spread(samples, general, variance, target - general)
    state |= nest("position", position | nest("spread", spread) | nest("anomalies", anomalies))
    for variant, names in VARIANTS.items():
        has = has_all(samples, names)
        if names and is_enough(samples[has]) and has.mean() >= LEAST_SHARE_OF_SAMPLES:
            fitted, own, variance = _fit_variant(samples[has], names, target[has], effort, seed)
            errors = target[has] - _joined(general[has], own + effect[has], PREDICTORS_SHARE)
            spread = fit_spread(samples[has], own, variance, errors)
            state |= nest(variant, fitted | nest("spread", spread))
    return state


def best_variant(state: Arrays, rows: pd.DataFrame) -> Array:
    """For each row, the first fitted variant whose predictors it has."""
    fitted = [variant for variant in VARIANTS if unnest(variant, state)]
    return np.select([has_all(rows, VARIANTS[variant]) for variant in fitted], fitted, "position")


def estimate(
    state: Arrays,
    rows: pd.DataFrame,
    samples: pd.DataFrame | None = None,
    forecast: Array | bool = False,
) -> Estimates:
    """fCO2 in uatm. `forecast` marks the rows whose predictors are themselves forecasts.

    `samples` draw the rows near them in place and time towards what was seen.
    """
    mean, deviation, *shape = _blend(state, rows, forecast)
    position = _Variant(state, "position")
    if samples is not None:
        seen = samples[np.isin(month_number(samples) // 12, month_number(rows) // 12)]
        errors = _target(state, seen) - _blend(state, seen, False)[0]
        shift, left = position.process.passing(rows, seen, errors)
        mean, deviation = mean + shift, deviation * np.sqrt(left)
    air = rows["co2_ppm"].to_numpy(float)
    return Estimates(
        np.maximum(air * (state["level"] + UNIT_OF_RATIO * mean), LOWEST_FCO2_UATM),
        air * UNIT_OF_RATIO * deviation,
        np.column_stack(shape),
        position.process.coherence,
    )


def without_predictors(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(**dict.fromkeys(PREDICTORS, np.nan))


@dataclass(frozen=True)
class _Variant:
    state: Arrays
    name: str

    def part(self, part: str) -> Arrays:
        return unnest(f"{self.name}/{part}", self.state)

    @property
    def process(self) -> Process:
        return Process(self.part("process"), VARIANTS[self.name])

    def predict(self, rows: pd.DataFrame) -> Floats:
        """Means, standard deviations and the quantiles of the error's shape, (9, rows)."""
        if rows.empty:
            return np.empty((2 + len(LEVELS), 0))
        members = predict_by_fold(self.part("members"), rows, VARIANTS[self.name]).mean(axis=0)
        lasting, variance = self.process.lasting(rows)
        mean, spread = _mixed(members, lasting), self.part("spread")
        deviation = expected_deviation(spread, rows, mean, variance)
        return np.vstack([mean, deviation, expected_shape(spread, rows).T])


def _blend(state: Arrays, rows: pd.DataFrame, forecast: Array | bool) -> Floats:
    position, chosen = _Variant(state, "position"), best_variant(state, rows)
    general = position.predict(rows)
    best = general.copy()
    for variant in set(chosen) - {"position"}:
        best[:, chosen == variant] = _Variant(state, variant).predict(rows[chosen == variant])
    effect = anomaly_effect(position.part("anomalies"), position.process, rows, general[0])
    share = np.where(forecast, FORECAST_PREDICTORS_SHARE, PREDICTORS_SHARE)
    mean = _joined(general[0], best[0] + effect, share)
    # A variant's errors are those with true predictors, so a forecast cannot claim them.
    return np.vstack([mean, np.where(forecast, general[1:], best[1:])])


def _joined(general: Floats, informed: Floats, share: Floats | float) -> Floats:
    return general + share * (informed - general)


def _target(state: Arrays, samples: pd.DataFrame) -> Floats:
    """Extremes are kept, but capped so that one fjord cannot bend the whole fit."""
    return np.clip((_ratio(samples) - state["level"]) / UNIT_OF_RATIO, -MOST_UNITS, MOST_UNITS)


def _ratio(samples: pd.DataFrame) -> Floats:
    return (samples["fco2_uatm"] / samples["co2_ppm"]).to_numpy(float)


def _fit_variant(
    samples: pd.DataFrame, names: tuple[str, ...], target: Floats, effort: Effort, seed: int
) -> tuple[Arrays, Floats, Floats]:
    """The fit, and at each sample its mean and the process's variance with that fold left out."""
    members = fit_members(samples, names, target, effort, seed)
    unseen = predict_by_fold(members, samples, names)[assign_folds(samples), np.arange(len(target))]
    process, lasting, variance = fit_process(samples, names, target, effort, seed)
    return nest("members", members) | nest("process", process), _mixed(unseen, lasting), variance


def _mixed(members: Floats, lasting: Floats) -> Floats:
    return MEMBERS_SHARE * members + (1 - MEMBERS_SHARE) * lasting

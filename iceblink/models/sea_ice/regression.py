"""Month-specific regression on a series' own state, its neighbours' and the Arctic's warmth.

One series, month and lead has one case a year, far too few. So a coefficient is the sum of three
ridge fits, each to what the one before left: for the hemisphere, for the season, for the region.
All three borrow from nearby leads.
"""

import numpy as np

from iceblink.models.arrays import Floats
from iceblink.models.calibration import lead_kernel
from iceblink.models.contract import Forecast, Job, Model, Weights
from iceblink.models.sea_ice import members
from iceblink.models.sea_ice.history import LEADS
from iceblink.models.sea_ice.predictors import IS_NORTHERN, Cases, Correction

NAME = "regression"
OWN_STATE = ("month", "last_day", "area", "open_water", "area_all_year", "open_water_all_year")
PREDICTORS = (*OWN_STATE, "west", "east", "warmth")
LEAD_WIDTH = 0.3
HEMISPHERE_RIDGE, SEASON_RIDGE, REGION_RIDGE = 1000.0, 1000.0, 3000.0
# Misses are small at the first leads, and today's state says little about the last.
RIDGE_BY_LEAD = np.array([0.1, 0.2, 0.4, 0.6, 1, 2, 4, 4, 6, 6, 6, 6])[:, None, None, None]
_MONTHS = np.arange(12)
NEARBY_MONTHS = np.exp(5 * (np.cos(np.subtract.outer(_MONTHS, _MONTHS) * np.pi / 6) - 1))
HEMISPHERES = np.array([IS_NORTHERN, ~IS_NORTHERN], dtype=float)


def learn(cases: Cases) -> Weights:
    """Coefficients as (issue month, lead, series, predictor)."""
    moments = _moments(cases)
    pooled = np.einsum("gs,mlsij->mlgij", HEMISPHERES, moments, optimize=True)
    shared = _ridge(pooled.sum(axis=0), np.zeros(len(PREDICTORS)), HEMISPHERE_RIDGE)
    seasonal = _ridge(np.tensordot(NEARBY_MONTHS, pooled, 1), shared, SEASON_RIDGE)
    start = seasonal[:, :, np.where(IS_NORTHERN, 0, 1)]
    return {"coefficients": _ridge(np.tensordot(NEARBY_MONTHS, moments, 1), start, REGION_RIDGE)}


def expected_miss(weights: Weights, cases: Cases) -> Floats:
    coefficients = weights["coefficients"][cases.issues % 12]
    return np.asarray(np.einsum("nlsi,nlsi->nls", cases.stacked(PREDICTORS), coefficients))


def _moments(cases: Cases) -> Floats:
    """Sums of products, (issue month, lead, series, predictor, predictor and then the miss)."""
    rows = np.stack([*(cases.predictors[name] for name in PREDICTORS), cases.miss], axis=-1)
    rows[np.isnan(cases.miss)] = 0
    months = (rows[cases.issues % 12 == month].transpose(1, 2, 0, 3) for month in _MONTHS)
    sums = np.array([part[..., :-1].swapaxes(-1, -2) @ part for part in months])
    return np.asarray(
        np.einsum("kl,mlsij->mksij", lead_kernel(LEADS, LEAD_WIDTH), sums, optimize=True)
    )


def _ridge(moments: Floats, start: Floats, penalty: float) -> Floats:
    """Least squares, drawn towards `start`."""
    weight = penalty * RIDGE_BY_LEAD
    system = moments[..., :-1] + weight * np.eye(len(PREDICTORS))
    return np.linalg.solve(system, moments[..., -1:] + weight * start[..., None])[..., 0]


def fit(job: Job) -> Weights:
    return members.fit_correction(CORRECTION, job.view, job.view.once(members.past_cases))


def predict(job: Job) -> Forecast:
    weights, case = job.weights(NAME), job.view.once(members.current_case)
    mean = members.corrected_mean(CORRECTION, job.view, weights, case)
    return members.calibrated(job.view, mean, weights, members.weather_notes(job.view))


CORRECTION = Correction(learn, expected_miss, blocks_tested=8)
MODEL = Model(NAME, predict, fit)

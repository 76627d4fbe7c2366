"""The baseline: one mean for the whole box in each calendar month, and one trend."""

import numpy as np
import pandas as pd

from iceblink.models.arrays import Arrays, Floats
from iceblink.models.carbon.estimates import Estimates, error_shape
from iceblink.models.carbon.features import month_number, require_enough

PRIOR_SAMPLES = 1.0
"""Draws a month with few samples or none towards the mean of all."""


def fit_baseline(samples: pd.DataFrame) -> Arrays:
    require_enough(samples, "the baseline")
    months, fco2 = month_number(samples), samples["fco2_uatm"].to_numpy(float)
    state = {"middle": np.array(months.mean()), "level": np.array(fco2.mean())}
    design = _design(state, samples)
    normal = design.T @ design + PRIOR_SAMPLES * np.eye(design.shape[1])
    slopes = np.linalg.solve(normal, design.T @ (fco2 - fco2.mean()))
    errors = fco2 - fco2.mean() - design @ slopes
    squares = np.bincount(months % 12, errors**2, 12) + PRIOR_SAMPLES * errors.var()
    deviation = np.sqrt(squares / (np.bincount(months % 12, minlength=12) + PRIOR_SAMPLES)) + 1e-6
    shape = error_shape(errors / deviation[months % 12])
    return state | {"slopes": slopes, "deviation": deviation, "shape": shape}


def estimate_baseline(state: Arrays, rows: pd.DataFrame) -> Estimates:
    mean = state["level"] + _design(state, rows) @ state["slopes"]
    return Estimates(mean, state["deviation"][month_number(rows) % 12], state["shape"])


def _design(state: Arrays, rows: pd.DataFrame) -> Floats:
    months = month_number(rows)
    return np.column_stack([np.eye(12)[months % 12], (months - state["middle"]) / 12])

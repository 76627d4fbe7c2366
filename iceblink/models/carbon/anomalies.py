"""What it means for fCO2 that water is warmer, fresher or greener than usual for place and season.

Trees and networks spend most of their capacity on the usual pattern. This regression sees only
the departures from it, so a few coefficients hold for the whole box.
"""

import numpy as np
import pandas as pd

from iceblink.models.arrays import Arrays, Floats
from iceblink.models.carbon.features import PREDICTORS, is_enough, predictor_matrix, season
from iceblink.models.carbon.members import sample_weights
from iceblink.models.carbon.process import Process

USUAL_RIDGE, RESPONSE_RIDGE = 0.1, 2.0
LARGEST_ANOMALY = 2.5
UNKNOWN_AT_HALF_TRUST = 0.25
"""Along the ships' tracks the process leaves about a twentieth of its variance unknown."""


def fit_anomalies(process: Process, samples: pd.DataFrame, mean: Floats, errors: Floats) -> Arrays:
    """From the process, out-of-sample means and errors of a model of place and season alone."""
    basis = process.basis(samples).numpy()
    names = tuple(name for name in PREDICTORS if is_enough(samples[samples[name].notna()]))
    values = predictor_matrix(samples, names)
    centre, usual = np.nanmean(values, axis=0), np.zeros((basis.shape[1], len(names)))
    for at, column in enumerate((values - centre).T):
        known = np.isfinite(column)
        usual[:, at] = _ridge(basis[known], column[known], USUAL_RIDGE)
    deviation = np.maximum(np.nanstd(values - basis @ usual, axis=0), 1e-3)
    state = {
        "names": np.array(names, str),
        "centre": centre,
        "usual": usual,
        "deviation": deviation,
    }
    root = np.sqrt(sample_weights(samples))
    design = root[:, None] * _design(state, process, samples, mean)
    return state | {"responses": _ridge(design, root * errors, RESPONSE_RIDGE)}


def anomaly_effect(state: Arrays, process: Process, rows: pd.DataFrame, mean: Floats) -> Floats:
    """What to add to the `mean` of place and season. A missing predictor counts as usual."""
    told = rows[state["names"].tolist()].notna().to_numpy(bool).any(axis=1)
    effect, rows = np.zeros(len(rows)), rows[told]
    if told.any():
        effect[told] = _design(state, process, rows, mean[told]) @ state["responses"]
    return effect


def _anomalies(state: Arrays, process: Process, rows: pd.DataFrame) -> Floats:
    """In deviations. Far from the samples the usual is a guess, and they fade to nothing."""
    parts = [(part.numpy() @ state["usual"], process.unknown(part)) for part in process.bases(rows)]
    usual, unknown = map(np.concatenate, zip(*parts, strict=True))
    values = predictor_matrix(rows, tuple(state["names"].tolist()))
    standard = np.nan_to_num((values - state["centre"] - usual) / state["deviation"])
    trust = 1 / (1 + (unknown[:, None] / UNKNOWN_AT_HALF_TRUST) ** 2)
    return np.asarray(trust * standard.clip(-LARGEST_ANOMALY, LARGEST_ANOMALY))


def _design(state: Arrays, process: Process, rows: pd.DataFrame, mean: Floats) -> Floats:
    """Each response changes with the season and the depth of the usual bloom."""
    settings = np.column_stack([np.ones(len(rows)), season(rows), season(rows, 2), mean])
    products = _anomalies(state, process, rows)[:, :, None] * settings[:, None]
    return np.asarray(products.reshape(len(rows), -1))


def _ridge(design: Floats, targets: Floats, penalty: float) -> Floats:
    normal = design.T @ design + penalty * np.eye(design.shape[1])
    return np.asarray(np.linalg.solve(normal, design.T @ targets))

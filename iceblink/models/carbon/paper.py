"""The published feed-forward network, in its three variants and with its architecture search.

As published, it learns partial pressure from samples of 200 to 500 uatm, knows nothing of the
air's CO2, takes time as plain numbers, and has a ReLU output and a percentage loss.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from torch import Tensor, nn

from iceblink.models.arrays import Array, Arrays, Floats, nest, unnest
from iceblink.models.carbon.estimates import LOWEST_FCO2_UATM, Estimates, error_shape
from iceblink.models.carbon.features import (
    GAP_FREE_CHLOROPHYLL,
    SATELLITE_CHLOROPHYLL,
    fit_scaling,
    has_all,
    month_number,
    predictor_matrix,
    scaled,
)
from iceblink.models.carbon.flux import HPA_PER_ATM, fugacity_coefficient
from iceblink.models.networks.layers import mlp
from iceblink.models.networks.losses import percentage_error
from iceblink.models.networks.samples import Samples
from iceblink.models.networks.trainer import Training, predict, train

VARIANTS: dict[str, tuple[str, ...]] = {
    "z1": ("sst_c", "sss", "mld_m", GAP_FREE_CHLOROPHYLL),
    "z2": ("sst_c", "sss", "mld_m", SATELLITE_CHLOROPHYLL),
    "z3": ("sst_c", "sss", "mld_m"),
}
KEPT_UATM = (200, 500)
LEARNING_RATES = (1e-2, 1e-3, 1e-4)
FEWEST_LAYERS, FEWEST_UNITS = 2, 8
TYPICAL_UATM, TYPICAL_SPREAD_UATM = 320.0, 45.0


@dataclass(frozen=True)
class Search:
    """The space of the random search. The defaults are the paper's."""

    trials: int = 17
    executions: int = 5
    most_layers: int = 20
    most_units: int = 512
    epochs: int = 100


class _Output(nn.Module):
    """The ReLU output, centred so that training need not first climb to 300 uatm."""

    def forward(self, values: Tensor) -> Tensor:
        return (TYPICAL_UATM + TYPICAL_SPREAD_UATM * values).relu()


def usable(samples: pd.DataFrame, variant: str) -> pd.DataFrame:
    return samples[has_all(samples, VARIANTS[variant]) & samples["fco2_uatm"].between(*KEPT_UATM)]


def fit_network(
    samples: pd.DataFrame, variant: str, held_out: Array, search: Search, seed: int
) -> Arrays:
    """The best execution of the architecture whose executions have the least held-out RMSE."""
    last = month_number(samples).max()
    raw = _inputs(samples, variant, last)
    scaling = fit_scaling(raw[~held_out])
    inputs, pco2 = scaled(scaling, raw), samples["fco2_uatm"].to_numpy() / _coefficient(samples)
    fitting, validation = (Samples(inputs[rows], pco2[rows]) for rows in (~held_out, held_out))
    random = np.random.default_rng(seed)
    trials = (_trial(fitting, validation, search, random) for _ in range(search.trials))
    best = min(trials, key=lambda trial: float(trial["trial_rmse"]))
    return best | nest("scaling", scaling) | {"last_month": np.array(last)}


def estimate_network(state: Arrays, rows: pd.DataFrame, variant: str) -> Estimates:
    """As fugacity, for rows that have all of the variant's predictors."""
    inputs = scaled(unnest("scaling", state), _inputs(rows, variant, int(state["last_month"])))
    pco2 = predict(_network(1, state["widths"]), unnest("network", state), inputs)[0, :, 0]
    mean = np.maximum(pco2 * _coefficient(rows), LOWEST_FCO2_UATM)
    return Estimates(mean, np.full(len(rows), state["rmse"]), state["shape"])


def _trial(
    fitting: Samples, validation: Samples, search: Search, random: np.random.Generator
) -> Arrays:
    layers = random.integers(FEWEST_LAYERS, search.most_layers, endpoint=True)
    hidden = random.integers(FEWEST_UNITS, search.most_units, layers, endpoint=True)
    widths = np.array([np.shape(fitting.inputs)[1], *hidden, 1])
    network = _network(search.executions, widths)
    weights = train(
        network,
        fitting,
        Training(search.epochs, learning_rate=float(random.choice(LEARNING_RATES))),
        seed=int(random.integers(2**31)),
        validation=validation,
        loss=percentage_error,
        label="pCO2 architecture search",
    ).weights
    errors = validation.targets - predict(network, weights, validation.inputs)[..., 0]
    rmse = np.sqrt(np.mean(errors**2, axis=1))
    best = int(rmse.argmin())
    return nest("network", {name: each[best : best + 1] for name, each in weights.items()}) | {
        "widths": widths,
        "trial_rmse": np.array(rmse.mean()),
        "rmse": np.array(rmse[best]),
        "shape": error_shape(errors[best] / rmse[best]),
    }


def _network(members: int, widths: Array) -> nn.Module:
    return nn.Sequential(mlp(members, widths.tolist()), _Output())


def _coefficient(rows: pd.DataFrame) -> Floats:
    return fugacity_coefficient(rows["sst_c"].to_numpy(float), HPA_PER_ATM)


def _inputs(rows: pd.DataFrame, variant: str, last_month: int) -> Floats:
    """The year stops at the last one sampled: a ReLU network would run off beyond it."""
    year, month = np.divmod(month_number(rows), 12)
    place = rows[["lat", "lon"]].to_numpy(float)
    time = np.column_stack([np.minimum(year, last_month // 12), month])
    return np.hstack([predictor_matrix(rows, VARIANTS[variant]), place, time])

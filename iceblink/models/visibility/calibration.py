"""From a first guess on forecast weather to chances that hold at each lead.

The result is a mixture of three opinions: trees fitted on past forecast-report pairs, the first
guess, and climatology. Its weights depend on the lead and are chosen on weeks that the trees did
not see. With too few pairs there are no trees, and climatology's weight grows with the lead.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from iceblink.models.arrays import Array, Arrays, nest, unnest
from iceblink.models.visibility import bands, features, levels

LEADS = np.arange(0, 73, 6)
EAST, NORTH, MODEL_VISIBILITY = "wind_east_ms", "wind_north_ms", "model_visibility_km"
FEWEST_PAIRS, FEWEST_LOW_PAIRS, MOST_PAIRS = 1000, 50, 50_000
FOLDS, LEAD_SMOOTHING_HOURS, PAIRS_BEHIND_THE_PRIOR = 3, 12, 100
TRUST_AT_ONCE, TRUST_LASTS_HOURS = 0.95, 200
EFFORT = 0.6
_MIXTURES = np.array([(a, b, 20 - a - b) for a, b in product(range(21), repeat=2) if a + b <= 20])


@dataclass(frozen=True)
class Guess:
    """Rows of forecast weather, with a `lead` in hours, and two opinions of each."""

    weather: pd.DataFrame
    chances: Array
    climatology: Array


def trust(lead: Array) -> Array:
    """The weight of an uncalibrated guess. Forecast weather is never as good as a report's."""
    return np.asarray(TRUST_AT_ONCE * np.exp(-lead / TRUST_LASTS_HOURS))


def _prior_weights() -> Array:
    return np.column_stack([np.zeros(len(LEADS)), trust(LEADS), 1 - trust(LEADS)])


def uncalibrated(pairs: int = 0) -> Arrays:
    return {"weights": _prior_weights(), "pairs": np.array(0), "waiting": np.array(pairs)}


def _columns(guess: Guess) -> features.Columns:
    weather, below = guess.weather, levels.cumulative(guess.chances)
    columns = features.present(weather) | features.around(weather)
    columns |= {name: features.numbers(weather, name) for name in ("lead", EAST, NORTH)}
    columns |= {f"guess{edge}": below[:, edge] for edge in bands.EDGES}
    columns[MODEL_VISIBILITY] = features.numbers(weather, MODEL_VISIBILITY)
    for name, change in features.changes(weather, (EAST, NORTH, MODEL_VISIBILITY)).items():
        nearby = np.nan_to_num([change[-3], change[3]]).sum(0) / 3
        columns[f"{name}_6h"] = columns[name] + nearby
    return columns


def fit_calibration(guess: Guess, possible: Array, seed: int, effort: float = 1.0) -> Arrays:
    """`possible` holds the levels that each row's report allows; all, where there is none."""
    rows = np.flatnonzero(bands.is_banded(possible))
    rows = np.sort(np.random.default_rng(seed).permutation(rows)[:MOST_PAIRS])
    level = possible[rows].argmax(1)
    time = guess.weather["time"].iloc[rows]
    fold = np.unique((time - time.min()).dt.days // 7, return_inverse=True)[1] % FOLDS
    low = (level <= bands.EDGES[-1]).sum()
    if len(rows) < FEWEST_PAIRS or low < FEWEST_LOW_PAIRS or fold.max() < FOLDS - 1:
        return uncalibrated(len(rows))
    columns = {name: values[rows] for name, values in _columns(guess).items()}
    names = features.informative(columns)
    inputs, effort = features.matrix(columns, names), EFFORT * effort
    unseen = _held_out(inputs, level, fold, seed, effort / 2)
    given = [levels.cumulative(p[rows])[:, bands.EDGES] for p in (guess.chances, guess.climatology)]
    errors = np.stack([unseen, *given], axis=-1) - (level[:, None] <= bands.EDGES)[..., None]
    fitted = {"weights": _weights(errors, columns["lead"]), "pairs": np.array(len(rows))}
    return fitted | {"names": names} | nest("bands", bands.fit_bands([inputs], level, seed, effort))


def _held_out(inputs: Array, level: Array, fold: Array, seed: int, effort: float) -> Array:
    below = np.empty((len(inputs), len(bands.EDGES)))
    for out in (fold == number for number in range(FOLDS)):
        trees = bands.fit_bands([inputs[~out]], level[~out], seed, effort)
        below[out] = levels.cumulative(bands.predict_bands(trees, inputs[out]))
    return below


def _weights(errors: Array, lead: Array) -> Array:
    """For each lead, the mixture with the least Brier score on the pairs at about that lead."""
    nearness = np.exp(-0.5 * ((LEADS[:, None] - lead) / LEAD_SMOOTHING_HOURS) ** 2)
    products = np.einsum("ln,nij->lij", nearness, np.einsum("nei,nej->nij", errors, errors))
    best = _MIXTURES[np.einsum("mi,lij,mj->lm", _MIXTURES, products, _MIXTURES).argmin(1)] / 20
    pairs = nearness.sum(1, keepdims=True)
    prior = PAIRS_BEHIND_THE_PRIOR
    return np.asarray((pairs * best + prior * _prior_weights()) / (pairs + prior))


def calibrate(fitted: Arrays, guess: Guess) -> Array:
    lead = features.numbers(guess.weather, "lead")
    learnt, first, usual = (np.interp(lead, LEADS, each)[:, None] for each in fitted["weights"].T)
    widened = first * guess.chances + usual * guess.climatology
    if not fitted["pairs"]:
        return np.asarray(widened)
    inputs = features.matrix(_columns(guess), fitted["names"])
    chances = bands.predict_bands(unnest("bands", fitted), inputs)
    shape = trust(lead)[:, None] * (guess.chances - guess.climatology) + guess.climatology
    return np.asarray(widened + learnt * bands.with_bands(shape, chances))

"""The chances of all ten levels from the weather.

A small network gives, for each edge, the chance that visibility stops there once it has got so
far. A capped report then teaches the edges that it passed and nothing else. Trees sharpen the
bands under 4 km. Whole groups of features are hidden at random in training, so one model serves
with or without surface temperature, neighbouring hours or a known station.
"""

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from torch import nn

from iceblink.errors import NotEnoughData
from iceblink.models.arrays import Array, Arrays, nest, unnest
from iceblink.models.networks.layers import mlp
from iceblink.models.networks.losses import binary_cross_entropy
from iceblink.models.networks.samples import Samples
from iceblink.models.networks.trainer import Training, predict, train
from iceblink.models.visibility import bands, features, levels

FEWEST_REPORTS, MOST_REPORTS = 100, 50_000
MEMBERS, WIDTH, BATCH, STEPS = 3, 32, 256, 2000
NETWORK_SHARE = 0.2
HIDDEN_SHARE = {"local/": 0.25, "around/": 0.15, "surface/": 0.3}
HIDDEN_SHARE_OF_A_READING = 0.01
READINGS = (("humidity", "dryness", "dew"), ("air", "thaw", "dew"), ("wind",), ("pressure",))
ROWS_AT_ONCE = 25_000


def fit_diagnosis(reports: pd.DataFrame, seed: int, effort: float = 1.0) -> Arrays:
    """`effort` scales the number of trees, of training steps and, above 1, of reports used."""
    rows = np.flatnonzero(reports[features.HUMIDITY].notna())
    if len(rows) < FEWEST_REPORTS:
        raise NotEnoughData(
            f"the diagnosis needs {FEWEST_REPORTS} visibility reports with humidity and has "
            f"{len(rows)}; run `iceblink ingest ghcnh` or `iceblink ingest reports FILE`"
        )
    random = np.random.default_rng(seed)
    rows = random.permutation(rows)[: round(MOST_REPORTS * max(effort, 1))]
    sites = features.busiest_sites(reports)
    columns = {name: values[rows] for name, values in _columns(reports, sites).items()}
    names, possible = features.informative(columns), levels.possible_levels(reports)[rows]
    whole, banded = features.matrix(columns, names), bands.is_banded(possible)
    copies = [_partly_hidden(whole, names, random) for _ in bands.TRAINING_EDGES]
    trees = bands.fit_bands([x[banded] for x in copies], possible[banded].argmax(1), seed, effort)
    network = _fit_hazards(copies[-1], levels.hazard_outcomes(possible), seed, effort)
    learnt = {"sites": sites, "names": names, "reports": np.array(len(rows))}
    return learnt | nest("bands", trees) | nest("hazards", network)


def diagnose(fitted: Arrays, conditions: pd.DataFrame, local: bool = True) -> Array:
    """(rows, levels). Without `local`, no station's own habits are used: right for open sea."""
    whole = features.matrix(
        _columns(conditions, fitted["sites"] if local else None), fitted["names"]
    )
    chances = np.empty((len(whole), levels.COUNT), np.float32)
    for start in range(0, len(whole), ROWS_AT_ONCE):
        rows = whole[start : start + ROWS_AT_ONCE]
        smooth = _from_hazards(unnest("hazards", fitted), rows)
        sharp = bands.with_bands(smooth, bands.predict_bands(unnest("bands", fitted), rows))
        chances[start : start + len(rows)] = NETWORK_SHARE * smooth + (1 - NETWORK_SHARE) * sharp
    return chances


def diagnose_table(fitted: Arrays, rows: pd.DataFrame) -> Array:
    """For a user's rows. One without any weather gets no estimate, which is not a clear one."""
    empty = rows[list(features.WEATHER)].isna().all(axis="columns").to_numpy()
    return np.where(empty[:, None], np.nan, diagnose(fitted, rows))


def _columns(conditions: pd.DataFrame, sites: Array | None) -> features.Columns:
    columns = features.present(conditions) | features.around(conditions)
    if sites is None:
        return columns
    return columns | features.usual(conditions) | features.at_sites(conditions, sites)


def _partly_hidden(whole: Array, names: Array, random: np.random.Generator) -> Array:
    groups = [(np.char.startswith(names, start), share) for start, share in HIDDEN_SHARE.items()]
    groups += [(np.isin(names, reading), HIDDEN_SHARE_OF_A_READING) for reading in READINGS]
    hidden = [np.outer(random.random(len(whole)) < share, group) for group, share in groups]
    return np.where(np.any(hidden, axis=0), np.float32(np.nan), whole)


def _network(inputs: int) -> nn.Module:
    return mlp(MEMBERS, [2 * inputs, WIDTH, WIDTH, levels.COUNT - 1], nn.SiLU)


def _scaled(scale: Arrays, rows: Array) -> Array:
    """Held to the range of the training rows, with a flag for each missing value."""
    standard = (rows.clip(scale["least"], scale["most"]) - scale["mean"]) / scale["spread"]
    return np.hstack([np.nan_to_num(standard), np.isnan(rows)])


def _fit_hazards(rows: Array, outcomes: Array, seed: int, effort: float) -> Arrays:
    seen = np.ma.masked_invalid(rows)
    summary = {"least": seen.min(0), "most": seen.max(0), "mean": seen.mean(0)}
    scale = {name: np.ma.filled(values, 0).astype(np.float32) for name, values in summary.items()}
    scale["spread"] = np.ma.filled(seen.std(0), 1).clip(min=1e-3).astype(np.float32)
    epochs = int(np.clip(STEPS * effort * BATCH // len(rows), 2, 40))
    training = Training(epochs, BATCH, learning_rate=0.01, weight_decay=0.25, anneal=True)
    samples = Samples(_scaled(scale, rows), outcomes)
    usual = logit(((outcomes == 1).sum(0) + 0.5) / (np.isfinite(outcomes).sum(0) + 1))
    trained = train(
        _network(rows.shape[1]),
        samples,
        training,
        seed=seed,
        loss=lambda out, target: binary_cross_entropy(out + out.new_tensor(usual), target),
        label="visibility diagnosis",
    )
    # No report tells about an edge above every cap, so the network has learnt nothing there.
    taught = np.asarray(np.isfinite(outcomes).any(0))
    return scale | {"usual": usual, "taught": taught} | nest("network", trained.weights)


def _from_hazards(fitted: Arrays, rows: Array) -> Array:
    outputs = predict(_network(rows.shape[1]), unnest("network", fitted), _scaled(fitted, rows))
    return levels.from_hazards(expit(outputs.mean(0) * fitted["taught"] + fitted["usual"]))

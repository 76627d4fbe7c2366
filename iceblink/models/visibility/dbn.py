"""The dynamic Bayesian network: a hidden visibility level with six discretised children.

Inference and EM run on all chains at once. Arrays are (slices, chains, ...).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import imul
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from iceblink.models.arrays import Array, Arrays
from iceblink.models.visibility.levels import COUNT, normalised

BINS = 10
MISSING = BINS
RANGES = np.array([(50, 100), (-2, 13), (-30, 15), (0, 20), (970, 1040), (-5, 15)], float)
"""Each factor is cut into equal bins over this range; the outer bins are open."""
MONTHS, JOINED, CHAINS_IN_CACHE = 12, 3, 500
# The paper's Table 5: from the level of a row to that of a column, one day later.
PAPER_TRANSITIONS = normalised(np.array([
    [0.330, 0.221, 0.167, 0.143, 0.072, 0.034, 0.032, 0.000, 0.000, 0.000],
    [0.297, 0.175, 0.118, 0.143, 0.145, 0.055, 0.060, 0.007, 0.000, 0.000],
    [0.144, 0.107, 0.133, 0.197, 0.175, 0.176, 0.051, 0.017, 0.000, 0.000],
    [0.010, 0.014, 0.029, 0.267, 0.315, 0.270, 0.078, 0.016, 0.000, 0.000],
    [0.001, 0.001, 0.004, 0.036, 0.351, 0.434, 0.153, 0.018, 0.000, 0.000],
    [0.000, 0.000, 0.001, 0.006, 0.075, 0.564, 0.331, 0.023, 0.000, 0.000],
    [0.000, 0.000, 0.000, 0.001, 0.012, 0.137, 0.791, 0.057, 0.001, 0.000],
    [0.000, 0.000, 0.000, 0.001, 0.013, 0.091, 0.423, 0.459, 0.012, 0.001],
    [0.000, 0.000, 0.000, 0.000, 0.003, 0.062, 0.320, 0.325, 0.277, 0.012],
    [0.000, 0.000, 0.001, 0.003, 0.003, 0.257, 0.140, 0.188, 0.288, 0.121],
]))  # fmt: skip


@dataclass(frozen=True)
class Dbn:
    start: Array
    """(months, levels)"""
    transitions: Array
    """(months, from, to)"""
    emissions: Array
    """(factors, bins, levels): the chance of a bin, given a level."""

    def arrays(self) -> Arrays:
        return dict(vars(self))


@dataclass(frozen=True)
class Chains:
    """Training sequences. Any factor or level may be unknown."""

    bins: Array
    """(slices, chains, factors)"""
    possible: Array
    """(slices, chains, levels): the levels that a report allows."""
    month: Array
    """(chains,), from 0."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([part.bins for part in parts], axis=1),
            np.concatenate([part.possible for part in parts], axis=1),
            np.concatenate([part.month for part in parts]),
        )


@dataclass(frozen=True)
class Prior:
    """What EM starts from and is drawn towards, with strengths in observations per row."""

    transitions: Array
    strength: float = 10
    annual_strength: float = 100
    """Draws a season's transitions towards those of the whole year."""
    emission_strength: float = 20
    """Draws a level's children towards those of all levels, so a rare level proves nothing."""
    seasonal: bool = True

    def __post_init__(self) -> None:
        # A zero would rule a transition out for ever, whatever is observed.
        object.__setattr__(self, "transitions", normalised(self.transitions + 1e-3))


def discretise(factors: Array) -> Array:
    position = (factors - RANGES[:, 0]) / (RANGES[:, 1] - RANGES[:, 0]) * BINS
    return np.asarray(np.nan_to_num(position.clip(0, BINS - 1), nan=MISSING), np.uint8)


def likelihoods(dbn: Dbn, bins: Array, trust: float = 1.0) -> Array:
    """The children's evidence for each level. `trust` under 1 allows for their correlation."""
    return _looked_up(_joint_tables(dbn, trust), bins)


def _joint_tables(dbn: Dbn, trust: float) -> list[Array]:
    """One table for each three children, so that a slice costs two look-ups instead of six."""
    tables = np.pad(dbn.emissions**trust, ((0, 0), (0, 1), (0, 0)), constant_values=1)
    return [
        reduce(lambda a, b: (a[:, None] * b).reshape(-1, COUNT), tables[first : first + JOINED])
        for first in range(0, len(tables), JOINED)
    ]


def _looked_up(tables: list[Array], bins: Array) -> Array:
    found = []
    for number, table in enumerate(tables):
        own = np.moveaxis(bins[..., number * JOINED : (number + 1) * JOINED], -1, 0)
        found.append(table.take(reduce(lambda a, b: a * (BINS + 1) + b, own.astype(np.int16)), 0))
    return np.asarray(reduce(imul, found))


def forward(start: Array, transition: Array, evidence: Array) -> tuple[Array, Array]:
    """The belief after each slice, and the chance of each slice's evidence given the past."""
    beliefs, scales = np.empty_like(evidence), np.empty((*evidence.shape[:-1], 1))
    ones = np.ones((evidence.shape[-1], 1))
    for now, seen in enumerate(evidence):
        np.multiply(beliefs[now - 1] @ transition if now else start, seen, out=beliefs[now])
        scales[now] = beliefs[now] @ ones
        beliefs[now] /= scales[now]
    return beliefs, scales


def smooth(start: Array, transition: Array, evidence: Array) -> tuple[Array, Array, float]:
    """Beliefs given all slices, the expected count of each transition, and the log likelihood."""
    beliefs, scales = forward(start, transition, evidence)
    future, counts = np.ones_like(beliefs[0]), np.zeros_like(transition)
    for now in range(len(evidence) - 1, 0, -1):
        arriving = evidence[now] * future / scales[now]
        counts += beliefs[now - 1].T @ arriving
        future = arriving @ transition.T
        beliefs[now - 1] *= future
    return beliefs, counts * transition, float(np.log(scales).sum())


def predict_days(dbn: Dbn, month: int, bins: Array, days: int, trust: float = 1.0) -> Array:
    """The belief on the last day of evidence, and on each of the next `days`."""
    start, transition, tables = dbn.start[month], dbn.transitions[month], _joint_tables(dbn, trust)
    parts = np.array_split(bins, bins.shape[1] // CHAINS_IN_CACHE + 1, axis=1)
    last = [forward(start, transition, _looked_up(tables, part))[0][-1].copy() for part in parts]
    belief = np.concatenate(last)
    return np.stack([belief @ np.linalg.matrix_power(transition, day) for day in range(days + 1)])


@dataclass(frozen=True)
class _Group:
    """The chains of one month, with a row for each slice that marks its children's bins."""

    month: int
    bins: Array
    possible: Array
    marks: csr_array


def _groups(chains: Chains) -> list[_Group]:
    groups = []
    for month in np.unique(chains.month):
        bins = chains.bins[:, chains.month == month]
        factors = bins.shape[-1]
        columns = (bins + np.arange(factors) * (BINS + 1)).ravel()
        rows = np.arange(0, len(columns) + 1, factors)
        marks = csr_array(
            (np.ones(len(columns)), columns, rows), (len(rows) - 1, factors * (BINS + 1))
        )
        groups.append(_Group(month, bins, chains.possible[:, chains.month == month], marks))
    return groups


def fit_dbn(
    chains: Chains,
    prior: Prior,
    iterations: int = 15,
    tolerance: float = 1e-4,
    first: Dbn | None = None,
) -> tuple[Dbn, list[float]]:
    """EM, with the log likelihood before each step. Reported levels keep the states' meaning."""
    dbn = first or Dbn(
        np.full((MONTHS, COUNT), 1 / COUNT),
        np.tile(prior.transitions, (MONTHS, 1, 1)),
        np.full((chains.bins.shape[-1], BINS, COUNT), 1 / BINS),
    )
    groups, history = _groups(chains), list[float]()
    for _ in range(iterations):
        counts, log_likelihood = _expected_counts(dbn, groups)
        dbn = _maximised(counts, prior)
        history.append(log_likelihood)
        if len(history) > 1 and abs(history[-1] - history[-2]) < tolerance * abs(history[-1]):
            break
    return dbn, history


def _expected_counts(dbn: Dbn, groups: list[_Group]) -> tuple[Dbn, float]:
    counts, total = Dbn(*(np.zeros_like(table) for table in dbn.arrays().values())), 0.0
    for group in groups:
        evidence = likelihoods(dbn, group.bins) * group.possible
        month = group.month
        beliefs, moves, log_likelihood = smooth(dbn.start[month], dbn.transitions[month], evidence)
        counts.start[month], counts.transitions[month] = beliefs[0].sum(0), moves
        by_bin = group.marks.T @ beliefs.reshape(-1, COUNT)
        counts.emissions[:] += by_bin.reshape(-1, BINS + 1, COUNT)[:, :BINS]
        total += log_likelihood
    return counts, total


def _maximised(counts: Dbn, prior: Prior) -> Dbn:
    pooled = counts.emissions.sum(-1, keepdims=True) + 1
    emissions = counts.emissions + prior.emission_strength * pooled / pooled.sum(1, keepdims=True)
    return Dbn(
        _by_season(counts.start, np.full(COUNT, 1 / COUNT), prior),
        _by_season(counts.transitions, prior.transitions, prior),
        emissions / emissions.sum(1, keepdims=True),
    )


def _by_season(counts: Array, expected: Array, prior: Prior) -> Array:
    annual = normalised(counts.sum(0) + prior.strength * expected)
    if not prior.seasonal:
        return np.stack([annual] * MONTHS)
    season = counts + (np.roll(counts, 1, axis=0) + np.roll(counts, -1, axis=0)) / 2
    return normalised(season + prior.annual_strength * annual)


def updated(dbn: Dbn, month: int, recent: Chains, memory: float) -> Dbn:
    """Move a month's transitions towards new chains; the old count as `memory` a row."""
    evidence = likelihoods(dbn, recent.bins) * recent.possible
    transitions = dbn.transitions.copy()
    moves = smooth(dbn.start[month], transitions[month], evidence)[1]
    transitions[month] = normalised(moves + memory * transitions[month])
    return replace(dbn, transitions=transitions)

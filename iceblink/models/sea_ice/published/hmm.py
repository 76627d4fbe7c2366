"""A hidden Markov model with Gaussian emissions, fitted by Baum-Welch on many windows at once."""

from dataclasses import dataclass

import numpy as np

from iceblink.models.arrays import Arrays, Floats
from iceblink.models.baselines import Normal
from iceblink.models.sea_ice.published.rows import Rows

# Windows overlap, so every fifth origin will do; and five shares no factor with twelve.
ORIGIN_STRIDE = 5


@dataclass(frozen=True)
class HiddenMarkov:
    """Filters a row's window, and mixes what followed each state in the training rows.

    Ali et al.'s notebook searches changes of at most 10%; the mixture has no such cap.
    """

    states: int = 6
    iterations: int = 25

    def fit(self, rows: Rows, seed: int) -> Arrays:
        windows = rows.window[rows.origin % ORIGIN_STRIDE == 0]
        chain = _first_guess(windows, self.states)
        for _ in range(self.iterations):
            chain = _reestimate(chain, windows)
        shares = filtered(chain, _likelihoods(chain, rows.window))[:, -1] + 1e-12
        shares /= shares.sum(axis=0)
        return chain | {"outcomes": shares.T @ rows.targets, "squares": shares.T @ rows.targets**2}

    def predict(self, fitted: Arrays, rows: Rows) -> Normal:
        chances = filtered(fitted, _likelihoods(fitted, rows.window))[:, -1]
        mean = chances @ fitted["outcomes"]
        return Normal(mean, np.sqrt((chances @ fitted["squares"] - mean**2).clip(min=0)))


def filtered(chain: Arrays, likelihoods: Floats) -> Floats:
    """The chance of each state given the window so far, (row, month, state)."""
    chances, prior = np.empty_like(likelihoods), chain["start"]
    for month in range(likelihoods.shape[1]):
        joint = prior * likelihoods[:, month]
        chances[:, month] = joint / joint.sum(axis=1, keepdims=True)
        prior = chances[:, month] @ chain["transitions"]
    return chances


def _likelihoods(chain: Arrays, windows: Floats) -> Floats:
    """Relative to each month's likeliest state, so that an extreme month does not underflow."""
    misfit = (windows[:, :, None] - chain["means"]) ** 2 / chain["variances"]
    logs = -(misfit + np.log(chain["variances"])).sum(axis=3) / 2
    return np.asarray(np.exp(logs - logs.max(axis=2, keepdims=True)))


def _first_guess(windows: Floats, states: int) -> Arrays:
    """States spread over the quantiles, which needs no random start."""
    values = windows.reshape(-1, windows.shape[2])
    return {
        "start": np.full(states, 1 / states),
        "transitions": (np.eye(states) + 1 / states) / 2,
        "means": np.quantile(values, (np.arange(states) + 0.5) / states, axis=0),
        "variances": np.tile(values.var(axis=0) / states + 1e-9, (states, 1)),
    }


def _smoothed(chain: Arrays, windows: Floats) -> tuple[Floats, Floats]:
    """The chance of each state given the whole window, and the expected count of each move."""
    chances = filtered(chain, _likelihoods(chain, windows))
    transitions, moves = chain["transitions"], np.zeros_like(chain["transitions"])
    for month in reversed(range(windows.shape[1] - 1)):
        surprise = chances[:, month + 1] / (chances[:, month] @ transitions)
        moves += transitions * (chances[:, month].T @ surprise)
        chances[:, month] *= surprise @ transitions.T
    return chances, moves


def _reestimate(chain: Arrays, windows: Floats) -> Arrays:
    """Small counts and variances are added so that no move is impossible and no state a point."""
    chances, moves = _smoothed(chain, windows)
    values = windows.reshape(-1, windows.shape[2])
    shares = chances.reshape(len(values), -1) + 1e-12
    start, moves, shares = shares.mean(axis=0), moves + 1e-3, shares / shares.sum(axis=0)
    means = shares.T @ values
    return {
        "start": start,
        "transitions": moves / moves.sum(axis=1, keepdims=True),
        "means": means,
        "variances": shares.T @ values**2 - means**2 + 1e-3 * values.var(axis=0) + 1e-9,
    }

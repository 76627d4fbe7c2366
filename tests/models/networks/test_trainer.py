import io
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from iceblink.models.networks.layers import BatchNorm, Dense, Dropout, mlp
from iceblink.models.networks.recurrent import GRU, LSTM
from iceblink.models.networks.samples import Samples
from iceblink.models.networks.trainer import Training, predict, train

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(120, 2))
Y = X @ [1.0, -2.0] + RANDOM.normal(scale=0.5, size=120)
QUICK = Training(epochs=2, batch_size=32)
EXACT = Training(epochs=200, batch_size=120, learning_rate=0.2, anneal=True)


def least_squares(weights):
    root = np.sqrt(weights)
    return np.linalg.lstsq(X1 * root[:, None], Y * root, rcond=None)[0]


X1 = np.c_[X, np.ones(120)]


def test_a_seed_fixes_the_result_and_global_state_is_left_alone():
    before = torch.get_rng_state()
    network = mlp(3, [2, 8, 1], dropout=0.3)
    first, again, other = (
        predict(network, train(network, Samples(X, Y), QUICK, seed=seed).weights, X)
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)
    assert not np.allclose(first[0], first[1])
    assert torch.equal(before, torch.get_rng_state())


def test_weights_masks_and_own_rows_give_each_member_its_weighted_least_squares():
    weights, rows = RANDOM.uniform(0, 5, 120), np.arange(120) % 2 == [[0], [1]]
    seen = np.arange(120) >= 20
    samples = Samples(X, np.where(seen, Y, np.nan), weights, rows)
    found = predict(Dense(2, 2, 1), train(Dense(2, 2, 1), samples, EXACT, seed=0).weights, X)
    for member in range(2):
        expected = X1 @ least_squares(weights * seen * rows[member])
        np.testing.assert_allclose(found[member, :, 0], expected, atol=0.01)


def test_each_member_stops_at_its_own_best_epoch_and_keeps_those_weights():
    network = nn.Sequential(Dense(4, 2, 32), BatchNorm(4, 32), nn.ReLU(), Dense(4, 32, 1))
    held = np.arange(100) < [[100], [80], [60], [40]]
    validation = Samples(X[20:], Y[20:], rows=held)
    training = Training(epochs=500, batch_size=10, learning_rate=0.02, patience=4)
    fitted = train(network, Samples(X[:20], Y[:20]), training, seed=0, validation=validation)
    errors = (predict(network, fitted.weights, X[20:])[..., 0] - Y[20:]) ** 2
    np.testing.assert_allclose(fitted.losses, errors.mean(1, where=held), rtol=1e-4)
    assert len(set(fitted.epochs)) > 1
    assert fitted.epochs.max() < 100


def test_a_warm_start_is_kept_unless_it_is_bettered():
    network, samples = Dense(2, 2, 1), Samples(X, Y)
    start = train(network, samples, EXACT, seed=0).weights
    wild = replace(QUICK, learning_rate=5)
    kept = train(network, samples, wild, seed=1, validation=samples, start=start)
    assert kept.epochs.tolist() == [0, 0]
    assert np.array_equal(kept.weights["weight"], start["weight"])
    warm, cold = (train(network, samples, QUICK, seed=1, start=s).losses for s in (start, None))
    assert warm.max() < cold.min() / 2


@pytest.mark.parametrize("kind", [GRU, LSTM])
def test_recurrent_ensembles_learn_to_remember(kind):
    sequences = np.random.default_rng(1).normal(size=(300, 4, 1))
    network = nn.Sequential(kind(2, 1, 12), Dropout(0.05), Dense(2, 12, 1))
    samples = Samples(sequences[:200], sequences[:200, 0])
    fitted = train(network, samples, Training(30, 50, 0.03), seed=0)
    found = predict(network, fitted.weights, sequences[200:])
    assert ((found - sequences[200:, 0]) ** 2).mean() < 0.1


def test_large_lstms_take_turns_and_each_keeps_its_own_result():
    network, sequences = nn.Sequential(LSTM(2, 1, 128), Dense(2, 128, 1)), X[:, :, None]
    samples = Samples(sequences, Y)
    fitted = train(network, samples, Training(epochs=3), seed=0, validation=samples)
    errors = (predict(network, fitted.weights, sequences)[..., 0] - Y) ** 2
    np.testing.assert_allclose(fitted.losses, errors.mean(axis=1), rtol=1e-4)
    assert fitted.losses[0] != fitted.losses[1]


def test_predictions_take_inputs_per_member_many_rows_or_none():
    network = Dense(2, 2, 1)
    weights = train(network, Samples(X, Y), QUICK, seed=0).weights
    rows = RANDOM.normal(size=(2, 5000, 2))
    found = predict(network, weights, rows, per_member=True)
    np.testing.assert_allclose(found, rows @ weights["weight"] + weights["bias"], atol=1e-5)
    assert predict(network, weights, X[:0]).shape == (2, 0, 1)


@pytest.mark.parametrize("terminal", [False, True])
def test_the_progress_bar_shows_on_a_terminal_only(terminal, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr("sys.stderr", stream)
    train(Dense(1, 2, 1), Samples(X, Y), QUICK, seed=0, label="fog")
    assert ("fog" in stream.getvalue()) == terminal


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (Samples(X * [1, np.nan], Y), "input is NaN"),
        (Samples(X[:50], Y), "50 rows of inputs but 120"),
        (Samples(X, Y * np.nan), "no row with a target"),
        (Samples(X, Y * np.inf), "infinite"),
        (Samples(X, Y, weights=-np.ones(120)), "not negative"),
        (Samples(X, Y, rows=np.ones((3, 120), bool)), "rows must be"),
    ],
)
def test_bad_samples_are_refused_with_their_cause(samples, message):
    with pytest.raises(ValueError, match=message):
        train(Dense(2, 2, 1), samples, QUICK, seed=0)


def test_divergence_and_foreign_weights_are_errors():
    with pytest.raises(FloatingPointError, match="diverged"):
        train(Dense(1, 2, 1), Samples(X * 1e30, Y), QUICK, seed=0)
    weights = train(Dense(1, 2, 1), Samples(X, Y), QUICK, seed=0).weights
    with pytest.raises(ValueError, match="another network"):
        predict(Dense(2, 2, 1), weights, X)

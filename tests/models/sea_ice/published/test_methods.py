from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from scipy.stats import norm
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel
from sklearn.linear_model import LinearRegression

from benchmarks.papers_sea_ice import ali, mcmc, printed, protocols, sureja
from iceblink.models.sea_ice.published import networks
from iceblink.models.sea_ice.published.gaussian_process import GaussianProcess, _Prior
from iceblink.models.sea_ice.published.grnn import GeneralRegression
from iceblink.models.sea_ice.published.hmm import HiddenMarkov
from iceblink.models.sea_ice.published.linear import BayesianLinear, LeastSquares
from iceblink.models.sea_ice.published.recipes import PAPER
from iceblink.models.sea_ice.published.rows import Rows

RANDOM = np.random.default_rng(0)
X = RANDOM.random((70, 2))
Y = np.sin(4 * X[:, :1]) + X[:, 1:] + RANDOM.normal(0, 0.2, (70, 1))


def rows_of(inputs, targets):
    count, ones = np.arange(len(inputs)), np.ones_like(targets)
    flat = inputs.reshape(len(inputs), -1)
    return Rows(count, 0 * count, inputs, flat, flat[:, :0], flat[:, :0], targets, ones, ones, ones)


def fit_and_predict(method, count=60):
    return method.predict(method.fit(rows_of(X[:count], Y[:count]), 0), rows_of(X[60:], Y[60:]))


def test_mlr_matches_scikit_learn():
    expected = LinearRegression().fit(X[:60], Y[:60]).predict(X[60:])
    np.testing.assert_allclose(fit_and_predict(LeastSquares()).mean, expected)


def test_exact_blr_matches_mcmc():
    # Few rows and a tight prior, so that the prior and the coefficients' doubt both matter.
    exact = fit_and_predict(BayesianLinear(priors=(0.7,)), count=15)
    sampled = fit_and_predict(mcmc.Sampled(prior=0.7), count=15)
    np.testing.assert_allclose(sampled.mean, exact.mean, atol=0.03)
    np.testing.assert_allclose(sampled.spread, exact.spread, rtol=0.06)
    assert np.abs(fit_and_predict(LeastSquares(), count=15).mean - exact.mean).max() > 0.2


def test_blr_follows_the_prior_with_the_most_evidence():
    averaged, wide = (fit_and_predict(BayesianLinear(priors)) for priors in ((1e-3, 3.0), (3.0,)))
    np.testing.assert_allclose(averaged.mean, wide.mean, atol=1e-6)


def test_grnn_is_the_kernel_weighted_mean_even_far_from_the_data():
    method = GeneralRegression(widths=(0.01,), relevance=False)
    weights = np.exp(-((X[60:, None] - X[:60]) ** 2).sum(axis=2) / 0.01)
    expected = weights @ Y[:60] / weights.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(fit_and_predict(method).mean, expected, atol=1e-4)
    far = method.predict(method.fit(rows_of(X, Y), 0), rows_of(np.array([[1e4, 0]]), Y[:1]))
    assert far.mean.item() == pytest.approx(Y[X[:, 0].argmax()].item())
    assert far.spread.item() > 0.1


def test_the_papers_gpr_matches_scikit_learn():
    peer = GaussianProcessRegressor(ConstantKernel() * RBF(), alpha=0.1, normalize_y=True)
    mean, spread = peer.fit(X[:60], Y[:60]).predict(X[60:], return_std=True)
    found = fit_and_predict(replace(PAPER["gpr"].method, restarts=2))
    np.testing.assert_allclose(found.mean[:, 0], mean, atol=1e-3)
    np.testing.assert_allclose(found.spread[:, 0] ** 2, spread**2 + 0.1 * Y[:60].var(), rtol=1e-2)


def test_the_gradient_of_the_marginal_likelihood_matches_finite_differences():
    prior, settings = _Prior(GaussianProcess(), 2, 2), np.linspace(-1, 0.5, 6)
    data = torch.tensor(X.reshape(2, 35, 2)), torch.tensor(np.c_[Y, Y**2].reshape(2, 35, 2))
    loss, gradient = prior.misfit(settings, *data)
    nudged = np.array([prior.misfit(settings + step, *data)[0] for step in 1e-6 * np.eye(6)])
    np.testing.assert_allclose(gradient, (nudged - loss) / 1e-6, rtol=1e-3)


CHAIN = {
    "start": np.array([0.6, 0.4]),
    "transitions": np.array([[0.8, 0.2], [0.3, 0.7]]),
    "means": np.array([[-0.3], [0.4]]),
    "variances": np.array([[0.04], [0.01]]),
}


def test_baum_welch_recovers_a_known_chain():
    random, states = np.random.default_rng(1), np.zeros((3000, 12), int)
    states[:, 0] = random.random(3000) < CHAIN["start"][1]
    for month in range(1, 12):
        states[:, month] = random.random(3000) < CHAIN["transitions"][states[:, month - 1], 1]
    windows = random.normal(CHAIN["means"][states], np.sqrt(CHAIN["variances"][states]))
    fitted = HiddenMarkov(states=2).fit(rows_of(windows, windows[:, 0]), 0)
    for name, expected in CHAIN.items():
        np.testing.assert_allclose(fitted[name], expected, rtol=0.1)


def test_hmm_forecasts_match_a_sum_over_every_path():
    seen, paths = np.array([0.1, 0.3, 0.2]), np.array(list(product([0, 1], repeat=3)))
    means, variances = CHAIN["means"][paths, 0], CHAIN["variances"][paths, 0]
    chance = CHAIN["start"][paths[:, 0]] * CHAIN["transitions"][paths[:, :-1], paths[:, 1:]].prod(1)
    chance *= norm.pdf(seen, means, np.sqrt(variances)).prod(axis=1)
    second_state = np.average(paths[:, -1], weights=chance)
    certain = {"outcomes": np.array([[0.0], [1.0]]), "squares": np.array([[0.0], [1.0]])}
    found = HiddenMarkov(2).predict(CHAIN | certain, rows_of(seen.reshape(1, 3, 1), Y[:1]))
    assert found.mean.item() == pytest.approx(second_state)
    assert found.spread.item() ** 2 == pytest.approx(second_state * (1 - second_state))


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("cnn-lstm", 64 * 4 + 4 * 32 * 97 + 2 * 32 + 12 * 33),
        ("lstm", 4 * (128 * 130 + 64 * 193 + 32 * 97) + 12 * 33),
        ("bilstm", 8 * (128 * 130 + 64 * 321 + 32 * 161) + 12 * 65),
    ],
)
def test_surejas_networks_have_the_papers_sizes(name, parameters):
    method = PAPER[name].method
    network = method.architecture(networks.Shape(1, 1, method.units, 12))
    assert sum(part.numel() for part in network.parameters()) == parameters


@pytest.mark.parametrize(
    ("name", "expected", "tolerance"),
    [
        ("mlr", printed.ALI["mlr"][0], 0.01),
        ("grnn", printed.ALI["grnn"][0], 0.01),
        ("gpr", printed.ALI_GPR_NOTEBOOK, 0.05),
    ],
)
def test_alis_rows_are_reproduced(real_data, name, expected, tolerance):
    recipe = PAPER[name]
    if name == "gpr":
        recipe = replace(recipe, method=replace(recipe.method, restarts=0))
    found = ali.rerun(recipe, protocols.ali_observations(real_data))
    np.testing.assert_allclose(found.loc["RMSE"], expected, atol=tolerance)


def test_surejas_split_and_scale(real_data):
    issues = protocols.SUREJA_ISSUES
    assert (len(issues), f"{issues[0]:%Y-%m} {issues[-1]:%Y-%m}") == (43, "2019-05 2022-11")
    ice = protocols.sureja_observations(real_data)
    assert ice.monthly.loc["1979-01-01", "baffin"] == pytest.approx(1.1, abs=0.4)
    observed = np.stack([ice.monthly.loc[issue:].iloc[:12] for issue in issues])
    scores = protocols.sureja_scores(ice, observed + 0.1 * np.ptp(ice.monthly.to_numpy(), axis=0))
    np.testing.assert_allclose(scores, 0.1)
    assert sureja.last_ten_years(ice).loc["RMSE"].between(0.04, 0.1).all()

"""Gaussian process regression (Ali et al. 2022) on GPyTorch: a constant times an RBF kernel."""

from dataclasses import dataclass

import gpytorch
import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from iceblink.models.arrays import Arrays, Floats
from iceblink.models.baselines import Normal
from iceblink.models.sea_ice.published.linear import linear_predictive
from iceblink.models.sea_ice.published.rows import Rows

# Every setting of the kernel is searched on a log scale, within these bounds.
LOG_BOUNDS = (-7.0, 7.0)


@dataclass(frozen=True)
class GaussianProcess:
    """The leads share length scales, and each has its own signal and noise on normalised targets.

    The marginal likelihood is maximised over up to `blocks` random blocks of `block` rows. The
    posterior then uses every row, through `inducing` of them; with no more rows than that it is
    exact. A given `noise` is held fixed.
    """

    noise: float | None = None
    isotropic: bool = False
    restarts: int = 0
    iterations: int = 6  # More let the kernel learn the training years' bias by season.
    block: int = 128
    blocks: int = 24
    inducing: int = 128

    def fit(self, rows: Rows, seed: int) -> Arrays:
        random = np.random.default_rng(seed)
        offset, scale = rows.targets.mean(axis=0), rows.targets.std(axis=0) + 1e-9
        inputs, targets = rows.flat, (rows.targets - offset) / scale
        order, size = random.permutation(len(rows)), min(self.block, len(rows))
        blocks = order[: size * min(self.blocks, len(rows) // size)].reshape(-1, size)
        prior = _Prior(self, inputs.shape[1], targets.shape[1])
        settings = self._likeliest(prior, inputs[blocks], targets[blocks], random)
        posterior = _posterior(prior.at(settings), inputs[order[: self.inducing]], inputs, targets)
        return posterior | {"settings": settings, "offset": offset, "scale": scale}

    def predict(self, fitted: Arrays, rows: Rows) -> Normal:
        prior = _Prior(self, rows.flat.shape[1], len(fitted["offset"])).at(fitted["settings"])
        features = prior.correlation(rows.flat, fitted["inducing"]) @ fitted["whitening"]
        found = linear_predictive(fitted, features)
        unexplained = (1 - (features**2).sum(axis=1, keepdims=True)).clip(min=0) * fitted["signal"]
        spread = np.sqrt(found.spread**2 + unexplained)
        return Normal(fitted["offset"] + fitted["scale"] * found.mean, fitted["scale"] * spread)

    def _likeliest(
        self, prior: "_Prior", inputs: Floats, targets: Floats, random: np.random.Generator
    ) -> Floats:
        first = parameters_to_vector(prior.parameters()).detach().numpy()
        starts = [first, *(first + random.uniform(-3, 3, (self.restarts, len(first))))]
        options = {"jac": True, "bounds": [LOG_BOUNDS] * len(first), "method": "L-BFGS-B"}
        data, limit = (torch.tensor(inputs), torch.tensor(targets)), {"maxiter": self.iterations}
        found = [minimize(prior.misfit, start, data, options=limit, **options) for start in starts]
        return np.asarray(min(found, key=lambda result: result.fun).x)


class _Prior(torch.nn.Module):
    """The kernel and the variances, with all their logarithms as one vector of settings."""

    def __init__(self, method: GaussianProcess, width: int, leads: int) -> None:
        super().__init__()
        positive = gpytorch.constraints.Positive(torch.exp, torch.log)
        self.kernel = gpytorch.kernels.RBFKernel(
            ard_num_dims=None if method.isotropic else width, lengthscale_constraint=positive
        )
        self.kernel.lengthscale = 1.0 if method.isotropic else 8.0
        self.log_signal = torch.nn.Parameter(torch.zeros(leads))
        noise = torch.full((leads,), method.noise or 0.8, dtype=torch.float64).log()
        self.log_noise = noise if method.noise else torch.nn.Parameter(noise)
        self.double()

    def at(self, settings: Floats) -> "_Prior":
        vector_to_parameters(torch.tensor(settings), self.parameters())
        return self

    @torch.no_grad()
    def correlation(self, inputs: Floats, others: Floats) -> Floats:
        return np.asarray(self.kernel(torch.tensor(inputs), torch.tensor(others)).to_dense())

    def misfit(self, settings: Floats, inputs: Tensor, targets: Tensor) -> tuple[float, Floats]:
        """The negative log marginal likelihood and its gradient, for (block, row, ...) data.

        One eigendecomposition serves every lead. Its own gradient is unstable, so the kernel's
        comes from the closed form, (K^-1 - K^-1 y y' K^-1) / 2.
        """
        correlation = self.at(settings).kernel(inputs).to_dense()
        values, vectors = torch.linalg.eigh(correlation.detach())
        signal, rotated = self.log_signal.exp(), vectors.mT @ targets
        variances = values.clamp_min(0)[..., None] * signal + self.log_noise.exp()
        loss = (variances.log() + rotated**2 / variances).sum() / 2
        solved = vectors @ (rotated / variances)
        inverse = (vectors * (signal / variances).sum(2)[:, None]) @ vectors.mT
        slope = (inverse - (solved * signal) @ solved.mT).detach() / 2
        gradients = torch.autograd.grad(loss + (slope * correlation).sum(), list(self.parameters()))
        return loss.item(), parameters_to_vector(gradients).numpy()


def _posterior(prior: _Prior, inducing: Floats, inputs: Floats, targets: Floats) -> Arrays:
    """Condition on every row, as a linear model in the whitened kernel at the inducing rows."""
    signal, noise = (log.detach().exp().numpy() for log in (prior.log_signal, prior.log_noise))
    values, vectors = np.linalg.eigh(prior.correlation(inducing, inducing))
    whitening = vectors[:, values > 1e-10] / np.sqrt(values[values > 1e-10])
    features = prior.correlation(inputs, inducing) @ whitening
    ridge = (noise / signal)[:, None, None] * np.eye(features.shape[1])
    inverse = np.linalg.inv(features.T @ features + ridge)
    return {
        "coefficients": np.einsum("lij,jl->il", inverse, features.T @ targets),
        "covariance": noise[:, None, None] * inverse,
        "inducing": inducing,
        "whitening": whitening,
        "signal": signal,
        "noise": noise,
    }

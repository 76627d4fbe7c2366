"""A Gaussian process with a lasting part and a passing one.

The lasting part is a smooth function of place, season and predictors, and joins the trees and
networks as a member. The passing part is what they all leave over: the anomalies of one patch and
of the whole basin, which fade within months. It carries a sample's news to the cells near it, says
how cells err together, and stops one long cruise from counting as hundreds of independent samples.

The lasting part is held on inducing points and years are taken as independent, so the cost grows
linearly with the record.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import gpytorch
import numpy as np
import pandas as pd
import torch
from gpytorch.kernels import Kernel, MaternKernel, ScaleKernel
from sklearn.cluster import kmeans_plusplus
from torch import Tensor
from torch.linalg import cholesky, solve_triangular

from iceblink.models.arrays import Array, Arrays, Floats, nest, unnest
from iceblink.models.carbon.estimates import Coherence
from iceblink.models.carbon.features import (
    FOLDS,
    assign_folds,
    fit_scaling,
    month_number,
    scaled,
    smooth_inputs,
)
from iceblink.models.carbon.geography import position_km
from iceblink.models.carbon.members import Effort

UNIT_KM = 100.0
ROWS_PER_STEP = 400
LARGEST_BLOCK = 2000
ROWS_AT_ONCE = 4096
JITTER = 1e-6


def _fading(variance: float, length_km: float, months: float) -> Kernel:
    space = MaternKernel(0.5, active_dims=(0, 1, 2)).initialize(lengthscale=length_km / UNIT_KM)
    time = MaternKernel(0.5, active_dims=(3,)).initialize(lengthscale=months)
    return ScaleKernel(space * time).initialize(outputscale=variance)


class _Covariance(torch.nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        smooth = MaternKernel(1.5, ard_num_dims=inputs).initialize(lengthscale=2.5)
        self.lasting = ScaleKernel(smooth).initialize(outputscale=1.0)
        self.passing = _fading(0.22, 170, 1.0) + _fading(0.04, 1500, 3.0)
        self.likelihood = gpytorch.likelihoods.GaussianLikelihood(
            noise_constraint=gpytorch.constraints.GreaterThan(0.01)
        ).initialize(noise=0.04)
        self.double()

    def unexplained(self, places: Tensor) -> Tensor:
        """The covariance of samples about the lasting part."""
        noise = self.likelihood.noise * torch.eye(len(places))
        return torch.as_tensor(self.passing(places).to_dense() + noise)


@dataclass(frozen=True)
class Process:
    state: Arrays
    names: tuple[str, ...]

    @cached_property
    def covariance(self) -> _Covariance:
        module = _Covariance(self.state["inducing"].shape[1])
        stored = {name: torch.tensor(value) for name, value in unnest("kernel", self.state).items()}
        module.load_state_dict(module.state_dict() | stored)
        return module.requires_grad_(False)

    @property
    def coherence(self) -> Coherence:
        covariance = self.covariance
        scales = covariance.passing.kernels
        total = float(covariance.unexplained(torch.zeros(1, 4).double()))
        return Coherence(
            tuple(float(scale.outputscale) / total for scale in scales),
            tuple(float(scale.base_kernel.kernels[0].lengthscale) * UNIT_KM for scale in scales),
        )

    def basis(self, rows: pd.DataFrame) -> Tensor:
        """Features on which the lasting part is a linear model with a standard normal prior."""
        kernel, inducing = self.covariance.lasting, torch.tensor(self.state["inducing"])
        inputs = scaled(unnest("scaling", self.state), smooth_inputs(rows, self.names))
        root = cholesky(kernel(inducing).to_dense() + JITTER * torch.eye(len(inducing)))
        between = kernel(inducing, torch.tensor(inputs)).to_dense()
        return torch.as_tensor(solve_triangular(root, between, upper=False).T)

    def bases(self, rows: pd.DataFrame) -> Iterator[Tensor]:
        """The basis a few rows at a time: whole, that of two years' maps takes half a gigabyte."""
        for start in range(0, len(rows), ROWS_AT_ONCE):
            yield self.basis(rows[start : start + ROWS_AT_ONCE])

    def lasting(self, rows: pd.DataFrame) -> tuple[Floats, Floats]:
        """The lasting part's mean and variance."""
        root, weights = torch.tensor(self.state["root"]), torch.tensor(self.state["weights"])
        mean, variance = np.hstack([self.moments(part, root, weights) for part in self.bases(rows)])
        return mean, variance

    def unknown(self, basis: Tensor) -> Floats:
        """The share of the lasting part's variance that the samples leave at each row."""
        root, weights = torch.tensor(self.state["root"]), torch.tensor(self.state["weights"])
        prior = float(self.covariance.lasting.outputscale)
        return np.asarray(self.moments(basis, root, weights)[1] / prior)

    def moments(self, basis: Tensor, root: Tensor, weights: Tensor) -> Floats:
        """Far from every inducing point the basis fades, and the prior's variance comes back."""
        beyond = self.covariance.lasting.outputscale - basis.square().sum(1)
        variance = solve_triangular(root, basis.T, upper=False).square().sum(0) + beyond
        return np.asarray(torch.stack([basis @ weights, variance]).numpy())

    def passing(
        self, rows: pd.DataFrame, samples: pd.DataFrame, errors: Floats
    ) -> tuple[Floats, Floats]:
        """What samples of the same year say of each row: a shift, and the variance's share left."""
        covariance, known, asked = self.covariance, _places(samples), _places(rows)
        shift, left = np.zeros(len(rows)), np.ones(len(rows))
        total = float(covariance.unexplained(asked[:1]))
        for block in _blocks(samples):
            months = month_number(samples)[block]
            near = _served_by(month_number(rows), months, month_number(samples))
            root = cholesky(covariance.unexplained(known[block]))
            whitened = solve_triangular(root, torch.tensor(errors[block, None]), upper=False)
            for part in np.split(near, np.arange(ROWS_AT_ONCE, len(near), ROWS_AT_ONCE)):
                between = covariance.passing(known[block], asked[part]).to_dense()
                gain = solve_triangular(root, between, upper=False)
                shift[part] = (gain * whitened).sum(0).numpy()
                left[part] = 1 - gain.square().sum(0).numpy() / total
        return shift, left


def fit_process(
    samples: pd.DataFrame, names: tuple[str, ...], target: Floats, effort: Effort, seed: int
) -> tuple[Arrays, Floats, Floats]:
    """The fit, and the lasting part's mean and variance at each sample with its fold left out."""
    raw = smooth_inputs(samples, names)
    scaling = fit_scaling(raw)
    inputs = scaled(scaling, raw)
    distinct = np.unique(inputs, axis=0)
    count = min(effort.inducing_points, len(distinct))
    inducing, _ = kmeans_plusplus(distinct, count, random_state=seed % 2**32, n_local_trials=1)
    kernel = _fit_kernel(samples, inputs, target, effort.kernel_steps, seed)
    state = nest("scaling", scaling) | nest("kernel", kernel) | {"inducing": inducing}
    model = Process(state, names)
    basis, folds = model.basis(samples), assign_folds(samples)
    evidence = [
        _evidence(model.covariance, samples[rows], basis[rows], target[rows])
        for rows in folds == np.arange(FOLDS)[:, None]
    ]
    everything, held_out = torch.stack(evidence).sum(0), np.empty((2, len(samples)))
    for fold, own in enumerate(evidence):
        held_out[:, folds == fold] = model.moments(
            basis[folds == fold], *_posterior(everything - own)
        )
    root, weights = _posterior(everything)
    return state | {"root": root.numpy(), "weights": weights.numpy()}, held_out[0], held_out[1]


def _fit_kernel(
    samples: pd.DataFrame, inputs: Floats, target: Floats, steps: int, seed: int
) -> Arrays:
    """Marginal likelihood on a fresh random subset at each step."""
    covariance, random = _Covariance(inputs.shape[1]), np.random.default_rng(seed)
    places = _places(samples)
    optimiser = torch.optim.Adam(covariance.parameters(), 0.08)
    for _ in range(steps):
        rows = random.permutation(len(samples))[:ROWS_PER_STEP]
        lasting = covariance.lasting(torch.tensor(inputs[rows])).to_dense()
        root = cholesky(lasting + covariance.unexplained(places[rows]))
        whitened = solve_triangular(root, torch.tensor(target[rows, None]), upper=False)
        optimiser.zero_grad()
        (root.diagonal().log().sum() + whitened.square().sum() / 2).backward()
        optimiser.step()
    return {name: value.detach().numpy() for name, value in covariance.named_parameters()}


def _places(rows: pd.DataFrame) -> Tensor:
    return torch.tensor(np.column_stack([position_km(rows) / UNIT_KM, month_number(rows)]))


def _blocks(samples: pd.DataFrame) -> Iterator[Array]:
    """Each year's samples; a year with too many for one matrix is cut into runs of months."""
    months = month_number(samples)
    order = np.argsort(months, kind="stable")
    for year in np.unique(months // 12):
        rows = order[months[order] // 12 == year]
        yield from np.array_split(rows, -(-len(rows) // LARGEST_BLOCK))


def _served_by(asked: Array, block: Array, sampled: Array) -> Array:
    """The rows of the block's year that lie at least as near to it as to any other sample."""
    year = block[0] // 12
    rows = np.flatnonzero(asked // 12 == year)
    own, every = np.unique(block), np.unique(sampled[sampled // 12 == year])
    to_own, to_any = (np.abs(asked[rows, None] - months).min(axis=1) for months in (own, every))
    return np.asarray(rows[to_own == to_any])


def _evidence(
    covariance: _Covariance, samples: pd.DataFrame, basis: Tensor, target: Floats
) -> Tensor:
    """The normal equations of generalised least squares, with their right side as a last column."""
    joined, places = torch.cat([basis, torch.tensor(target[:, None])], 1), _places(samples)
    total = torch.zeros(basis.shape[1], joined.shape[1]).double()
    for block in _blocks(samples):
        root = cholesky(covariance.unexplained(places[block]))
        whitened = solve_triangular(root, joined[block], upper=False)
        total += whitened[:, :-1].T @ whitened
    return total


def _posterior(evidence: Tensor) -> tuple[Tensor, Tensor]:
    root = cholesky(evidence[:, :-1] + torch.eye(len(evidence)))
    return root, torch.cholesky_solve(evidence[:, -1:], root)[:, 0]

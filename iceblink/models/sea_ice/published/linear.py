"""Multiple linear regression and Bayesian linear regression (Ali et al. 2022)."""

from dataclasses import dataclass

import numpy as np

from iceblink.models.arrays import Array, Arrays, Floats
from iceblink.models.baselines import Normal
from iceblink.models.sea_ice.published.rows import Rows


def design(rows: Rows) -> Floats:
    """An intercept and the inputs. With a season, the ice's coefficients follow two harmonics."""
    cosine, sine = rows.season[:, :1], rows.season[:, 1:]
    ones = np.ones((len(rows), 1))
    harmonics = np.hstack([ones, cosine, sine, cosine**2 - sine**2, 2 * cosine * sine])
    seasonal = (rows.summary[:, :, None] * harmonics[:, None]).reshape(len(rows), -1)
    return np.hstack([ones, seasonal, rows.weather])


def linear_predictive(fitted: Arrays, inputs: Floats) -> Normal:
    """Noise plus the coefficients' own uncertainty, whose covariance is (lead, input, input)."""
    doubt = ((inputs @ fitted["covariance"]) * inputs).sum(axis=2).T
    return Normal(inputs @ fitted["coefficients"], np.sqrt(fitted["noise"] + doubt.clip(min=0)))


@dataclass(frozen=True)
class LeastSquares:
    """MLR, with the classical prediction interval."""

    def fit(self, rows: Rows, seed: int) -> Arrays:
        inputs = design(rows)
        coefficients, _, rank, _ = np.linalg.lstsq(inputs, rows.targets, rcond=1e-7)
        noise = ((rows.targets - inputs @ coefficients) ** 2).sum(axis=0) / (len(rows) - rank)
        covariance = noise[:, None, None] * np.linalg.pinv(inputs.T @ inputs, 1e-12, hermitian=True)
        return {"coefficients": coefficients, "covariance": covariance, "noise": noise}

    def predict(self, fitted: Arrays, rows: Rows) -> Normal:
        return linear_predictive(fitted, design(rows))


@dataclass(frozen=True)
class BayesianLinear:
    """BLR in closed form, so it needs no sampler.

    The noise variance has Jeffreys's prior. Each coefficient is normal about zero, with a standard
    deviation of `prior` times the noise's. Given several priors, each lead averages over them by
    their evidence. The mean and spread are those of the posterior predictive distribution.
    """

    priors: tuple[float, ...] = (0.003, 0.01, 0.02, 0.03, 0.05, 0.1, 0.3, 1.0)

    def fit(self, rows: Rows, seed: int) -> Arrays:
        inputs = design(rows)
        posteriors = [_posterior(inputs, rows.targets, prior) for prior in self.priors]
        evidence, means, covariances, noises = map(np.array, zip(*posteriors, strict=True))
        chance = np.exp(evidence - evidence.max(axis=0))
        chance /= chance.sum(axis=0)
        mean = np.einsum("pl,pil->il", chance, means)
        between = np.einsum("pl,pil,pjl->lij", chance, means - mean, means - mean)
        covariance = np.einsum("pl,plij->lij", chance, covariances) + between
        return {"coefficients": mean, "covariance": covariance, "noise": (chance * noises).sum(0)}

    def predict(self, fitted: Arrays, rows: Rows) -> Normal:
        return linear_predictive(fitted, design(rows))


def _posterior(inputs: Floats, targets: Floats, prior: float) -> tuple[Array, ...]:
    """For each lead: log evidence, the coefficients' mean and covariance, and the mean noise."""
    count, width = inputs.shape
    precision = inputs.T @ inputs + np.eye(width) / prior**2
    mean = np.linalg.solve(precision, inputs.T @ targets)
    misfit = ((targets - inputs @ mean) ** 2).sum(axis=0) + (mean**2).sum(axis=0) / prior**2 + 1e-12
    evidence = -(count * np.log(misfit) + np.linalg.slogdet(precision * prior**2)[1]) / 2
    noise = misfit / (count - 2)
    return evidence, mean, noise[:, None, None] * np.linalg.inv(precision), noise

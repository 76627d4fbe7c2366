"""Gaussian processes in time whose variances are learnt from many series at once.

scikit-learn and GPyTorch fit one series' kernel at a time. A tide gauge is too short for that, so
here all series share the variances, and each departs from them as far as its own record demands.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.linalg import blas, cho_solve, cholesky, lapack, solve_triangular, toeplitz

from iceblink.models.arrays import Floats

Kernels = Mapping[str, Floats]

SHARED = "shared"
# A gauge's datum is arbitrary, so the constant gets a prior far wider than any signal (mm2).
DATUM_VARIANCE = 1e6
SMALLEST_NOISE = 1.0  # mm2: levels are rounded to the millimetre
# Drift, land motion and instrument noise differ between gauges by a factor of ten or more.
OWN_TO_EACH_SERIES = ["trend", "years", "seasons", "noise", "storms"]
LEARNING_STEPS = 8


def time_kernels(storminess: Floats) -> dict[str, Floats]:
    """Covariances between consecutive months; `storminess` is each one's relative weather noise."""
    lag = np.arange(len(storminess), dtype=float)
    years = (lag - lag.mean()) / 12
    return {
        "trend": np.outer(years, years),
        "annual": toeplitz(np.cos(2 * np.pi * lag / 12)),
        "semiannual": toeplitz(np.cos(4 * np.pi * lag / 12)),
        "calendar": toeplitz((lag % 12 == 0).astype(float)),
        "years": toeplitz(np.exp(-lag / 48)),
        "seasons": toeplitz(np.exp(-lag / 6)),
        "months": toeplitz(np.exp(-lag / 1.2)) * np.outer(storminess, storminess),
        "noise": np.eye(len(lag)),
        "storms": np.diag(storminess**4),
    }


@dataclass(frozen=True)
class Process:
    """One series with NaN in its unknown months, as a sum of independent terms."""

    values: Floats
    kernels: Kernels
    variances: Mapping[str, float]
    """Of each term. A kernel without one takes no part."""

    @cached_property
    def covariance(self) -> Floats:
        total = np.full(len(self.values) ** 2, DATUM_VARIANCE)
        for name, variance in self.variances.items():
            total = blas.daxpy(self.kernels[name].ravel(), total, a=variance)
        return total.reshape(len(self.values), -1)

    @cached_property
    def known(self) -> np.ndarray:
        return np.flatnonzero(np.isfinite(self.values))

    @cached_property
    def factor(self) -> Floats:
        among_known = self.covariance[self.known].take(self.known, axis=1)
        among_known[np.diag_indices(len(self.known))] += SMALLEST_NOISE
        return np.asarray(cholesky(among_known.T, lower=True, overwrite_a=True, check_finite=False))

    @cached_property
    def centred(self) -> Floats:
        return np.asarray(self.values[self.known] - self.values[self.known].mean())

    @cached_property
    def coefficients(self) -> Floats:
        """For every month; zero for an unknown one."""
        solved = np.zeros(len(self.values))
        solved[self.known] = cho_solve((self.factor, True), self.centred, check_finite=False)
        return solved

    def part(self, terms: Iterable[str]) -> Floats:
        """What some terms add to the series in every month."""
        parts = [self.variances[name] * (self.kernels[name] @ self.coefficients) for name in terms]
        return np.asarray(np.sum(parts, axis=0))

    def size(self, terms: Iterable[str]) -> Floats:
        """The standard deviation of those terms in every month, before any value is seen."""
        parts = [self.variances[name] * self.kernels[name].diagonal() for name in terms]
        return np.asarray(np.sqrt(np.sum(parts, axis=0)))

    @cached_property
    def datum(self) -> float:
        return float(self.values[self.known].mean() + DATUM_VARIANCE * self.coefficients.sum())

    def predict(self, months: np.ndarray) -> tuple[Floats, Floats, Floats]:
        """The mean and covariance of some months, and each known month's weight in that mean."""
        across = self.covariance[months][:, self.known]
        gain = cho_solve((self.factor, True), across.T, check_finite=False).T
        prior = self.covariance[months][:, months]
        mean = self.values[self.known].mean() + gain @ self.centred
        return mean, prior - gain @ across.T, gain

    def past_errors(self, horizons: np.ndarray) -> tuple[Floats, Floats]:
        """Each month's error and its expected size, predicted only from `horizon` months before.

        Both are [horizon, month]. The Cholesky factor holds every such back-test at once: a
        value's error is the sum of the innovations that arrived after the forecast was made.
        """
        innovations = solve_triangular(self.factor, self.centred, lower=True, check_finite=False)
        unseen_from = np.searchsorted(self.known, self.known - horizons[:, None], side="right")
        rows = np.arange(len(self.known))
        columns = rows - np.arange(horizons.max())[:, None]
        weights = self.factor[rows, columns.clip(0)]
        errors, variances = np.full((2, len(horizons), len(self.values)), np.nan)
        for result, terms in (
            (errors, weights * innovations[columns.clip(0)]),
            (variances, weights**2),
        ):
            result[:, self.known] = np.cumsum(terms, axis=0)[rows - unseen_from, rows]
        return errors, np.sqrt(variances)


def learn_variances(
    series: pd.DataFrame, kernels: Callable[[str], Kernels], start: Mapping[str, float]
) -> pd.DataFrame:
    """Maximise the marginal likelihood by MacKay's updates: a row per series, and `SHARED`."""
    shared = pd.Series(start, dtype=float)
    factors = pd.DataFrame(1.0, series.columns, shared.index)
    own = shared.index.intersection(OWN_TO_EACH_SERIES)
    for _ in range(LEARNING_STEPS):
        found, expected = np.stack(
            [
                _evidence(series[name].to_numpy(), kernels(name), shared * factors.loc[name])
                for name in series.columns
            ],
            axis=1,
        )
        change = (found.sum(axis=0) + 1) / (expected.sum(axis=0) + 1)
        shared *= change
        # The added terms are a prior worth one observation, that a series is like the others.
        factors[own] *= ((found / change + 1) / (factors + expected))[own] ** 0.8
    factors.loc[SHARED] = 1.0
    return factors * shared


def variances_of(learnt: pd.DataFrame, name: str) -> dict[str, float]:
    """A series that the fit did not see gets the shared variances."""
    row = learnt.loc[name if name in learnt.index else SHARED]
    return dict(zip(learnt.columns, row.to_numpy(), strict=True))


def _evidence(values: Floats, kernels: Kernels, variances: pd.Series) -> Floats:
    """For each kernel, the squared size of its part, and the size that its variance expects."""
    process = Process(values, kernels, dict(variances))
    lower = lapack.dpotri(process.factor, lower=True)[0]
    precision, coefficients = np.zeros_like(process.covariance), process.coefficients
    precision[np.ix_(process.known, process.known)] = lower + np.tril(lower, -1).T
    found = [coefficients @ kernels[name] @ coefficients for name in variances.index]
    expected = [np.vdot(precision, kernels[name]) for name in variances.index]
    return np.asarray(np.array([found, expected]).clip(0) * variances.to_numpy())

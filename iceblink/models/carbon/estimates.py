"""What every fCO2 model gives back: a distribution for each row, and how rows err together."""

from dataclasses import dataclass

import numpy as np

from iceblink.models.arrays import Floats
from iceblink.models.contract import LEVELS

LOWEST_FCO2_UATM = 20.0


@dataclass(frozen=True)
class Coherence:
    """Shares of the error variance that fade over each distance; the rest is a cell's own."""

    shares: tuple[float, ...] = (0.6, 0.2)
    lengths_km: tuple[float, ...] = (200.0, 1500.0)

    def correlation(self, distance_km: Floats) -> Floats:
        scales = zip(self.shares, self.lengths_km, strict=True)
        shared = sum(share * np.exp(-distance_km / length) for share, length in scales)
        return np.where(distance_km == 0, 1.0, shared)


@dataclass(frozen=True)
class Estimates:
    """`shape` holds the seven quantiles of the error, in deviations: one set, or one a row."""

    mean: Floats
    deviation: Floats
    shape: Floats
    coherence: Coherence = Coherence()

    @property
    def quantiles(self) -> Floats:
        return np.maximum(
            self.mean[:, None] + self.deviation[:, None] * self.shape, LOWEST_FCO2_UATM
        )


def error_shape(standard_errors: Floats, weights: Floats | None = None) -> Floats:
    return np.quantile(standard_errors, LEVELS, weights=weights, method="inverted_cdf")

"""A weather model's humidity, mapped onto the distribution that observers report."""

import numpy as np

from iceblink.models.arrays import Array

QUANTILES = np.array([0.05, 0.25, 0.5, 0.75, 0.9, 0.97])
FEWEST_PAIRS, PAIRS_FOR_HALF_TRUST, LARGEST_SHIFT = 30, 100, 10.0
UNCHANGED = np.array([[0.0, 100.0], [0.0, 100.0]])


def fit_humidity(modelled: Array, observed: Array) -> Array:
    """Model humidities and what they become, as two rows. Few pairs move them only a little."""
    both = np.isfinite(modelled + observed)
    if both.sum() < FEWEST_PAIRS:
        return UNCHANGED
    before, after = (np.quantile(values[both], QUANTILES) for values in (modelled, observed))
    shift = (after - before).clip(-LARGEST_SHIFT, LARGEST_SHIFT)
    shift *= both.sum() / (both.sum() + PAIRS_FOR_HALF_TRUST)
    knots = np.concatenate([[0], np.unique(before[before < 100]), [100]])
    return np.array([knots, (knots + np.interp(knots, before, shift)).clip(0, 100)])


def adjusted(mapping: Array, humidity: Array) -> Array:
    return np.asarray(np.interp(humidity, *mapping), np.float32)

"""Losses. Each gives one value per target, which the trainer masks, weighs and averages.

A prediction is (members, batch, outputs) and a target (members, batch) or (members, batch, n).
"""

from collections.abc import Callable

from torch import Tensor, nn

Loss = Callable[[Tensor, Tensor], Tensor]


def squared_error(prediction: Tensor, target: Tensor) -> Tensor:
    """The loss whose best prediction is the mean."""
    error = prediction.reshape(target.shape) - target
    return error * error


def absolute_error(prediction: Tensor, target: Tensor) -> Tensor:
    """The loss whose best prediction is the median."""
    return (prediction.reshape(target.shape) - target).abs()


def percentage_error(prediction: Tensor, target: Tensor) -> Tensor:
    """The absolute error in per cent of the target."""
    return 100 * absolute_error(prediction, target) / target.abs().clamp_min(1e-7)


def binary_cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    """For one logit per target, and targets from 0 to 1."""
    return nn.functional.binary_cross_entropy_with_logits(
        logits.reshape(target.shape), target, reduction="none"
    )

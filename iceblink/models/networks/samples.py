"""Training samples, and the batches that each member of an ensemble draws from them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from iceblink.models.arrays import Array

Inputs = Array | tuple[Array, ...]


@dataclass(frozen=True)
class Samples:
    """Rows of inputs and targets, with no member axis.

    A tuple of `inputs` becomes the network's several arguments. A NaN target is left out of the
    loss. `weights` is one value per row or per target. `rows` is a boolean (members, rows) that
    gives each member rows of its own: a fold, a calendar month or a region.
    """

    inputs: Inputs
    targets: Array
    weights: Array | None = None
    rows: Array | None = None


def as_tensors(inputs: Inputs, device: str) -> tuple[Tensor, ...]:
    """Copy inputs to the device as float32."""
    parts = inputs if isinstance(inputs, tuple) else (inputs,)
    return tuple(
        torch.from_numpy(np.array(part, np.float32, order="C")).to(device) for part in parts
    )


def _target_weights(samples: Samples) -> Array:
    """One weight per target, zero where the target is missing."""
    targets = np.asarray(samples.targets, dtype=float)
    weights = np.asarray(1.0 if samples.weights is None else samples.weights, dtype=float)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("sample weights must be finite and not negative")
    if np.isinf(targets).any():
        raise ValueError("a target is infinite; mark a missing one with NaN")
    weights = weights.reshape(weights.shape + (1,) * (targets.ndim - weights.ndim))
    return np.where(np.isnan(targets), 0.0, weights)


def _rows_by_member(samples: Samples, weights: Array, members: int) -> list[Array]:
    """The rows from which each member can learn something."""
    usable = (weights > 0).any(axis=tuple(range(1, weights.ndim)))
    shape = (members, len(weights))
    allowed = np.ones(shape, bool) if samples.rows is None else np.asarray(samples.rows, bool)
    if allowed.shape != shape:
        raise ValueError(f"rows must be (members, rows) = {shape}, not {allowed.shape}")
    rows = [np.flatnonzero(mask) for mask in allowed & usable]
    if empty := [member for member, own in enumerate(rows) if not len(own)]:
        raise ValueError(f"members {empty} have no row with a target")
    return rows


@dataclass(frozen=True)
class Batch:
    """Samples with a member axis. Each member's weights average 1 over all its samples."""

    inputs: tuple[Tensor, ...]
    targets: Tensor
    weights: Tensor


class Feed:
    """Checked samples on the device, served as batches for the members still in training."""

    def __init__(self, samples: Samples, members: int, device: str) -> None:
        weights = _target_weights(samples)
        self.rows = _rows_by_member(samples, weights, members)
        self.inputs = as_tensors(samples.inputs, device)
        self.longest = max(len(own) for own in self.rows)
        means = np.array([weights[own].mean() for own in self.rows])
        self.targets, self.weights, self.mean_weights = as_tensors(
            (np.nan_to_num(samples.targets), weights, means), device
        )
        self._check_inputs()

    def _check_inputs(self) -> None:
        used = np.unique(np.concatenate(self.rows))
        for part in self.inputs:
            if len(part) != len(self.targets):
                raise ValueError(f"{len(part)} rows of inputs but {len(self.targets)} of targets")
            if not np.isfinite(part.cpu().numpy()[used]).all():
                raise ValueError("an input is NaN or infinite; fill it or drop its row")

    def shuffled(self, members: Array, size: int, random: np.random.Generator) -> Iterator[Batch]:
        """One epoch of equal batches. A member that runs out of rows starts on them again."""
        size = min(size, self.longest)
        length = -(-self.longest // size) * size
        order = np.stack([np.resize(random.permutation(self.rows[m]), length) for m in members])
        return self._batches(order, 1 / self.mean_weights[members, None].expand(-1, length), size)

    def in_order(self, members: Array, size: int) -> Iterator[Batch]:
        """Each row once, weighted so that a member's weights sum to 1 over all the batches."""
        order = np.stack([np.resize(self.rows[m], self.longest) for m in members])
        counts = np.array([len(self.rows[m]) for m in members])[:, None]
        share = (np.arange(self.longest) < counts) / (counts * self.targets[0].numel())
        scale = self.weights.new_tensor(share) / self.mean_weights[members, None]
        return self._batches(order, scale, size)

    def _batches(self, order: Array, scale: Tensor, size: int) -> Iterator[Batch]:
        index = torch.from_numpy(order).to(self.targets.device)
        scale = scale.reshape(*order.shape, *[1] * (self.targets.dim() - 1))
        for rows, factor in zip(
            torch.split(index, size, 1), torch.split(scale, size, 1), strict=True
        ):
            flat = rows.flatten()
            *inputs, targets, weights = (
                part.index_select(0, flat).view(*rows.shape, *part.shape[1:])
                for part in (*self.inputs, self.targets, self.weights)
            )
            yield Batch(tuple(inputs), targets, weights * factor)

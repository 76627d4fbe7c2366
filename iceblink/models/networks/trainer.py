"""The one trainer of every network: seeded Adam over a whole ensemble at once.

Members share nothing but the batched arithmetic. Each has its own initial weights, order of
samples and early stop, and leaves the batch when it stops, so that it costs nothing more.
Only LSTMs so large that one fills the processor's cache take turns.
"""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from tqdm import tqdm

from iceblink.models.arrays import Array, Arrays, retain_freed_memory
from iceblink.models.networks.device import DEVICE
from iceblink.models.networks.layers import Layer
from iceblink.models.networks.losses import Loss, squared_error
from iceblink.models.networks.recurrent import LSTM, Recurrent
from iceblink.models.networks.samples import Batch, Feed, Inputs, Samples, as_tensors

# Rows of all members together in one pass without gradients: enough to hide Python's overhead.
_ROWS_AT_ONCE = 4096
# With fewer multiplications than this in a step's product, converting costs more than it saves.
_BFLOAT16_FROM = 2_000_000
# With this many in one member's LSTMs, a batch of members only pushes each other out of the cache.
_ALONE_FROM = 8_000_000


@dataclass(frozen=True)
class Training:
    """How to train. `patience` counts epochs without a validation gain above `tolerance`.

    With `anneal` the learning rate falls along half a cosine to zero at the last epoch. With
    `precision="auto"`, large recurrent layers multiply in bfloat16 on processors built for it.
    """

    epochs: int = 100
    batch_size: int = 128
    learning_rate: float = 1e-3
    patience: int = 10
    weight_decay: float = 0.0
    device: str = ""
    tolerance: float = 0.0
    anneal: bool = False
    precision: Literal["auto", "float32"] = "auto"

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "learning_rate", "patience"):
            if not getattr(self, name) > 0:
                raise ValueError(f"{name} must be above 0, not {getattr(self, name)}")

    def rate(self, progress: float) -> float:
        """The learning rate when this share of the training is done."""
        return self.learning_rate * ((1 + math.cos(math.pi * progress)) / 2 if self.anneal else 1)


@dataclass(frozen=True)
class Trained:
    """Each member's weights at its best epoch, with that epoch and its loss.

    With no validation samples these are the last epoch and its training loss. Epoch 0 is a warm
    start that no later epoch improved on.
    """

    weights: Arrays
    losses: Array
    epochs: Array


class _Ensemble:
    """The members still in training, with their Adam moments."""

    def __init__(self, network: nn.Module, training: Training, loss: Loss) -> None:
        self.network, self.training, self.loss = network, training, loss
        self.members = np.arange(_member_count(network))
        self.parameters: list[Tensor] = list(network.parameters())
        self.first = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.second = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.steps = [parameter.new_zeros(()) for parameter in self.parameters]

    def weighted_loss(self, batch: Batch) -> Tensor:
        """The weighted loss of each target, as (members, targets)."""
        losses = self.loss(self.network(*batch.inputs), batch.targets)
        if losses.shape != batch.targets.shape:
            raise ValueError(f"the loss is {losses.shape}, but the targets {batch.targets.shape}")
        return (losses * batch.weights).flatten(1)

    def run_epoch(self, feed: Feed, epoch: int, random: np.random.Generator) -> Array:
        """Train on every row once, and give each member's mean loss."""
        self.network.train()
        size, losses = self.training.batch_size, []
        for step, batch in enumerate(feed.shuffled(self.members, size, random)):
            loss = self.weighted_loss(batch).mean(1)
            gradients = torch.autograd.grad(loss.sum(), self.parameters)
            progress = (epoch - 1 + step * size / feed.longest) / self.training.epochs
            self.descend([each.contiguous() for each in gradients], self.training.rate(progress))
            losses.append(loss.detach())
        return torch.stack(losses).mean(0).cpu().numpy()

    @torch.no_grad()
    def descend(self, gradients: list[Tensor], rate: float) -> None:
        """One AdamW step. The function spares the seconds that `torch.optim.Adam` takes to load."""
        adam(
            self.parameters, gradients, self.first, self.second, [], self.steps,
            fused=True, amsgrad=False, maximize=False, beta1=0.9, beta2=0.999, eps=1e-8,
            lr=rate, weight_decay=self.training.weight_decay, decoupled_weight_decay=True,
        )  # fmt: skip

    @torch.no_grad()
    def evaluate(self, feed: Feed) -> Array:
        """Each member's weighted mean loss."""
        self.network.eval()
        batches = feed.in_order(self.members, max(1, _ROWS_AT_ONCE // len(self.members)))
        return torch.stack([self.weighted_loss(b).sum(1) for b in batches]).sum(0).cpu().numpy()

    def keep(self, going_on: Array) -> None:
        """Drop the members that have stopped."""
        if going_on.all():
            return
        self.members, kept = self.members[going_on], torch.from_numpy(going_on)
        for module in self.network.modules():
            for name, parameter in list(module.named_parameters(recurse=False)):
                setattr(module, name, nn.Parameter(parameter.detach()[kept]))
            for name, buffer in list(module.named_buffers(recurse=False)):
                setattr(module, name, buffer[kept])
        self.parameters = list(self.network.parameters())
        self.first = [moment[kept] for moment in self.first]
        self.second = [moment[kept] for moment in self.second]


def train(
    network: nn.Module,
    samples: Samples,
    training: Training,
    *,
    seed: int,
    validation: Samples | None = None,
    loss: Loss = squared_error,
    start: Mapping[str, Array] | None = None,
    label: str = "training",
) -> Trained:
    """Fit an ensemble, from the weights `start` if given. `network` itself is left untouched."""
    random, count = np.random.default_rng(seed), _member_count(network)
    training = replace(training, device=training.device or DEVICE.get())
    retain_freed_memory()
    feed = Feed(samples, count, training.device)
    held_out = None if validation is None else Feed(validation, count, training.device)
    best = Trained(_weights(network), np.full(count, np.inf), np.zeros(count, int))
    for group in _groups(network, training):
        ensemble = _Ensemble(_prepare(network, training, random, start), training, loss)
        ensemble.keep(group)
        if start is not None and held_out is not None:
            _record(best, ensemble, ensemble.evaluate(held_out), 0)
        _run_epochs(best, ensemble, feed, held_out, random, label)
    return _checked(best, label)


def _run_epochs(
    best: Trained,
    ensemble: _Ensemble,
    feed: Feed,
    held_out: Feed | None,
    random: np.random.Generator,
    label: str,
) -> None:
    epochs, patience = ensemble.training.epochs, ensemble.training.patience
    for epoch in tqdm(range(1, epochs + 1), label, leave=False, disable=None, unit="epoch"):
        losses = ensemble.run_epoch(feed, epoch, random)
        if held_out is not None:
            _record(best, ensemble, ensemble.evaluate(held_out), epoch)
            going_on = epoch - best.epochs[ensemble.members] < patience
            if not going_on.any():
                return
            ensemble.keep(going_on)
    if held_out is None:
        _record(best, ensemble, losses, epochs)


def _groups(network: nn.Module, training: Training) -> Array:
    """The members that train together, as (group, member): all, unless each fills the cache."""
    count = _member_count(network)
    lstms = (layer for layer in network.modules() if isinstance(layer, LSTM))
    work = sum(layer.weight[0].numel() for layer in lstms) * training.batch_size
    alone = training.device == "cpu" and work >= _ALONE_FROM
    return np.eye(count, dtype=bool) if alone else np.ones((1, count), bool)


@torch.no_grad()
def predict(
    network: nn.Module,
    weights: Mapping[str, Array],
    inputs: Inputs,
    *,
    per_member: bool = False,
    device: str = "cpu",
) -> Array:
    """Every member's outputs, (members, rows, outputs). `per_member` inputs have a member axis."""
    network = copy.deepcopy(network).to(device).eval()
    _load(network, weights)
    members, parts = _member_count(network), as_tensors(inputs, device)
    if not per_member:
        parts = tuple(part.expand(members, *part.shape) for part in parts)
    if empty := parts[0].shape[1] == 0:  # One made-up row gives the shape of the outputs.
        parts = tuple(part.new_zeros(members, 1, *part.shape[2:]) for part in parts)
    size = max(1, _ROWS_AT_ONCE // members)
    chunks = zip(*(torch.split(part, size, 1) for part in parts), strict=True)
    outputs = torch.cat([network(*chunk) for chunk in chunks], 1).cpu().numpy()
    return outputs[:, :0] if empty else outputs


def _prepare(
    network: nn.Module,
    training: Training,
    random: np.random.Generator,
    start: Mapping[str, Array] | None,
) -> nn.Module:
    """A seeded copy of the network on the device."""
    network = copy.deepcopy(network).to(training.device)
    generator = torch.Generator(training.device).manual_seed(int(random.integers(2**63)))
    for layer in network.modules():
        if isinstance(layer, Layer):
            layer.reset(generator)
        if isinstance(layer, Recurrent) and _gains_from_bfloat16(layer, training):
            layer.training_products = torch.bfloat16
    if start is not None:
        _load(network, start)
    return network


def _gains_from_bfloat16(layer: Recurrent, training: Training) -> bool:
    """Processors without the instructions emulate bfloat16, many times slower than float32."""
    native = training.device == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    large = layer.weight.numel() * training.batch_size >= _BFLOAT16_FROM
    return training.precision == "auto" and native and large


def _member_count(network: nn.Module) -> int:
    counts = {len(tensor) if tensor.dim() else 0 for tensor in network.state_dict().values()}
    if len(counts) != 1:
        raise ValueError(f"every layer must hold the same number of members, not {sorted(counts)}")
    return counts.pop()


def _weights(network: nn.Module) -> Arrays:
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def _load(network: nn.Module, weights: Mapping[str, Array]) -> None:
    wanted = {name: tuple(tensor.shape) for name, tensor in network.state_dict().items()}
    given = {name: values.shape for name, values in weights.items()}
    if differing := sorted({name for name, _ in wanted.items() ^ given.items()}):
        raise ValueError(f"the weights belong to another network: {', '.join(differing)} differ")
    network.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})


def _record(best: Trained, ensemble: _Ensemble, losses: Array, epoch: int) -> None:
    """Keep the weights of each member that has just done better than ever."""
    improved = losses < best.losses[ensemble.members] - ensemble.training.tolerance
    members = ensemble.members[improved]
    best.losses[members], best.epochs[members] = losses[improved], epoch
    for name, tensor in ensemble.network.state_dict().items():
        best.weights[name][members] = tensor.cpu().numpy()[improved]


def _checked(best: Trained, label: str) -> Trained:
    finite = all(np.isfinite(values).all() for values in best.weights.values())
    if not (finite and np.isfinite(best.losses).all()):
        raise FloatingPointError(f"{label} diverged: scale the data or lower the learning rate")
    return best

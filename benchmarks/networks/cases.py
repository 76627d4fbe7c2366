"""The work that both sides of the training benchmark do. Needs NumPy alone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

SERIES, MONTHS, MEMBERS, LEARNING_RATE = 21, 540, 5, 1e-3


@dataclass(frozen=True)
class Case:
    """Recurrent layers, then one linear map of each of the last `horizon` states."""

    name: str
    cell: str
    units: int
    layers: int
    window: int
    horizon: int
    batch: int
    epochs: int

    @property
    def steps(self) -> int:
        """Optimiser steps for each member."""
        windows = SERIES * (MONTHS - self.window - self.horizon + 1)
        return self.epochs * -(-windows // self.batch)


CASES = (
    Case("LSTM, one layer", "LSTM", 32, 1, 12, 12, 128, 3),
    Case("LSTM, as many weights as the issued one", "LSTM", 20, 3, 12, 12, 128, 3),
    Case("LSTM, the peer's default size", "LSTM", 128, 2, 12, 12, 128, 2),
    Case("GRU, the sea-level paper's size", "GRU", 80, 1, 36, 36, 128, 2),
    Case("GRU, the same on 12 months", "GRU", 80, 1, 12, 12, 128, 2),
    Case("GRU, small", "GRU", 16, 1, 12, 12, 32, 1),
)


def series() -> NDArray[np.float32]:
    """Seasonal series with noise, (series, months). Only their size bears on the timing."""
    random = np.random.default_rng(0)
    phase = np.arange(MONTHS) / 12 + random.random((SERIES, 1))
    return (np.sin(2 * np.pi * phase) + random.normal(0, 0.3, phase.shape)).astype(np.float32)


def windows(case: Case) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Every window's inputs and targets."""
    length = case.window + case.horizon
    rows = np.lib.stride_tricks.sliding_window_view(series(), length, 1).reshape(-1, length)
    return rows[:, : case.window, None], rows[:, case.window :]

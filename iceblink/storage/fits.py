"""Fitted weights, kept as plain arrays."""

from datetime import datetime
from functools import lru_cache
from pathlib import Path

import numpy as np
from sqlmodel import col, select

from iceblink.models.contract import Weights
from iceblink.storage.store import Store
from iceblink.storage.tables import Fit


def put_weights(store: Store, product: str, weights: Weights) -> str:
    def write(path: Path) -> None:
        np.savez_compressed(path, allow_pickle=False, **weights)

    return store.files.put(f"fits/{product}", ".npz", write)


def weights_of(store: Store, fit: Fit) -> Weights:
    return dict(_read(store.files.path(fit.file)))


@lru_cache(maxsize=24)
def _read(path: Path) -> Weights:
    with np.load(path, allow_pickle=False) as arrays:
        return dict(arrays)


def first(store: Store, product: str, model: str, version: str, issued: datetime) -> Fit | None:
    """The first stored fit that saw nothing later than the issue does."""
    query = select(Fit).filter_by(product=product, model=model, version=version)
    return store.first(query.where(Fit.refit <= issued).order_by(col(Fit.id)))

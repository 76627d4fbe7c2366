"""Where networks train. Importing this does not import PyTorch."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

DEVICE = ContextVar("device", default="cpu")


@contextmanager
def training_on(device: str) -> Iterator[None]:
    """Every network trained within, of whichever product, unless its `Training` names another."""
    token = DEVICE.set(device)
    try:
        yield
    finally:
        DEVICE.reset(token)

"""Python's garbage collector, set for processes that import large libraries."""

import atexit
import gc

OBJECTS_BETWEEN_COLLECTIONS = 50_000


def collect_less_often() -> None:
    """By default a third of a short command goes on searching modules that are never freed."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)

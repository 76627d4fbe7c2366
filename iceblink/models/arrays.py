"""Array types, and fitted state as one flat mapping of arrays, which is stored without pickle."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Integers = NDArray[np.intp]
Arrays = dict[str, Array]


def nest(prefix: str, arrays: Mapping[str, Array]) -> Arrays:
    """Put the arrays of one part under a prefix, so that several parts share one mapping."""
    return {f"{prefix}/{name}": values for name, values in arrays.items()}


def unnest(prefix: str, arrays: Mapping[str, Array]) -> Arrays:
    """Take back the arrays that `nest` put under a prefix; empty if there are none."""
    start = f"{prefix}/"
    return {
        name.removeprefix(start): values
        for name, values in arrays.items()
        if name.startswith(start)
    }


def retain_freed_memory() -> None:
    """Once glibc has freed a block this large, it keeps a step's memory for the next step."""
    np.empty(31 << 20, np.uint8)

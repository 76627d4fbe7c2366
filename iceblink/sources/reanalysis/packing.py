"""Values that wrapped round their 16 bits.

Joining old ERA5 files with xarray keeps the first file's packing, so a later value outside its
range comes back at the other end: -57 C on the Greenland ice cap reads as 22 C.
"""

import logging

import numpy as np
import xarray as xr
from numpy.typing import NDArray

log = logging.getLogger(__name__)

# In these, neighbouring cells never differ by most of the whole field's range.
SMOOTH = ("t2m", "d2m", "sst", "msl", "u10", "v10")
LEAST_JUMP = 0.9
FEWEST_JUMPS = 8


def unwrapped(field: xr.DataArray) -> xr.DataArray:
    """A field as read from its file, with whole turns of the packing added back."""
    scale = field.encoding.get("scale_factor")
    if field.name not in SMOOTH or field.encoding.get("dtype") != np.int16 or not scale:
        return field
    period = 65_536 * float(scale)
    values = field.to_numpy()
    turns = np.reshape(
        [_turns(layer / period) for layer in values.reshape(-1, *values.shape[-2:])], values.shape
    )
    if not turns.any():
        return field
    log.warning("%s: %d values had overflowed their packing", field.name, np.count_nonzero(turns))
    return field.copy(data=values + period * turns)


def _turns(share: NDArray[np.float64]) -> NDArray[np.int8]:
    """Jumps cut a map into smooth patches. Of two that meet, the smaller one has wrapped."""
    cells, flat = np.arange(share.size).reshape(share.shape), share.ravel()
    first = np.concatenate([cells[:-1].ravel(), cells[:, :-1].ravel()])
    second = np.concatenate([cells[1:].ravel(), cells[:, 1:].ravel()])
    steps = flat[second] - flat[first]
    jumps, smooth = np.abs(steps) > LEAST_JUMP, np.abs(steps) < 0.5
    if np.count_nonzero(jumps) < FEWEST_JUMPS:
        return np.zeros(share.shape, np.int8)
    patch = _patches(first[smooth], second[smooth], share.size)
    sizes, here, there = np.bincount(patch), patch[first[jumps]], patch[second[jumps]]
    turns = np.zeros(len(sizes), np.int8)
    for own, other, rise in ((here, there, steps[jumps]), (there, here, -steps[jumps])):
        wrapped = sizes[own] < sizes[other]
        turns[own[wrapped]] = np.sign(rise[wrapped])
    return turns[patch].reshape(share.shape)


def _patches(first: NDArray[np.intp], second: NDArray[np.intp], cells: int) -> NDArray[np.intp]:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(first), bool), (first, second)), shape=(cells, cells))
    return np.asarray(connected_components(links, directed=False)[1])

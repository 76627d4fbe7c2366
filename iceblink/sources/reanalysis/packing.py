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
SMOOTH = ("t2m", "d2m", "msl", "u10", "v10")
LEAST_JUMP = 0.9
FEWEST_JUMPS = 8


def unwrapped(field: xr.DataArray) -> xr.DataArray:
    """A field as read from its file, with whole turns of the packing added back."""
    scale = field.encoding.get("scale_factor")
    if field.name not in SMOOTH or field.encoding.get("dtype") != np.int16 or not scale:
        return field
    period = 65_536 * float(scale)
    share = _gaps_bridged(field.to_numpy()) / period
    along_rows = _jumps(share, axis=-1)
    if np.count_nonzero(along_rows) < FEWEST_JUMPS:
        return field
    turns = along_rows.cumsum(-1) + _jumps(share[..., :1], axis=-2).cumsum(-2)
    turns = turns - np.round(np.median(turns, axis=(-2, -1), keepdims=True))
    log.warning("%s: %d values had overflowed their packing", field.name, np.count_nonzero(turns))
    return field.copy(data=field.to_numpy() - period * turns)


def _jumps(share: NDArray[np.float64], axis: int) -> NDArray[np.float64]:
    steps = np.diff(share, axis=axis, prepend=share.take([0], axis))
    return np.where(np.abs(steps) > LEAST_JUMP, np.sign(steps), 0.0)


def _gaps_bridged(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """A value that wraps onto the fill value is missing, and would hide the jump beside it."""
    places = np.where(np.isnan(values), 0, np.arange(values.shape[-1]))
    return np.take_along_axis(values, np.maximum.accumulate(places, axis=-1), axis=-1)

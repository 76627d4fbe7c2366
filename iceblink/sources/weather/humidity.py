"""Humidity over liquid water, as weather reports give it even in frost. Temperatures in C."""

import numpy as np
from numpy.typing import ArrayLike

from iceblink.models.arrays import Floats

# The Magnus formula with the WMO's constants.
_AT_ZERO_HPA, _SLOPE, _OFFSET_C = 6.112, 17.62, 243.12
_PSYCHROMETER_HPA_PER_K = 0.67  # an aspirated one, at sea level


def relative_humidity(air_c: ArrayLike, dew_c: ArrayLike) -> Floats:
    """In percent, at most 100."""
    return np.asarray(np.minimum(100 * saturation_hpa(dew_c) / saturation_hpa(air_c), 100))


def dew_point(air_c: ArrayLike, humidity_pct: ArrayLike) -> Floats:
    """The inverse of `relative_humidity`."""
    return _saturated_at(saturation_hpa(air_c) * np.asarray(humidity_pct) / 100)


def dew_point_from_wet_bulb(air_c: ArrayLike, wet_bulb_c: ArrayLike) -> Floats:
    """By the psychrometer equation."""
    cooling = np.asarray(air_c) - np.asarray(wet_bulb_c)
    return _saturated_at(saturation_hpa(wet_bulb_c) - _PSYCHROMETER_HPA_PER_K * cooling)


def saturation_hpa(temperature_c: ArrayLike) -> Floats:
    """The vapour pressure of saturated air."""
    temperature = np.asarray(temperature_c)
    return np.asarray(_AT_ZERO_HPA * np.exp(_SLOPE * temperature / (_OFFSET_C + temperature)))


def _saturated_at(vapour_hpa: Floats) -> Floats:
    exponent = np.log(np.where(vapour_hpa > 0, vapour_hpa, np.nan) / _AT_ZERO_HPA)
    return np.asarray(_OFFSET_C * exponent / (_SLOPE - exponent))

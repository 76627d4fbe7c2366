"""A made-up ocean: each role as a function of time and place, in the role's unit."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from iceblink.models.arrays import Floats
from iceblink.models.box import Box

# Just enough land to give the two default boxes a coast: Greenland, Svalbard,
# Scandinavia, central Europe and North Africa.
LAND = (
    Box(62, 82, -56, -24),
    Box(77, 80, 12, 22),
    Box(60, 69, 16, 32),
    Box(46, 52, 4, 40),
    Box(10, 30, -10, 32),
)
FREEZING_C = -1.8
PERIODS_YEARS = (0.37, 0.83, 1.7, 2.9, 6.1)


def is_land(lat: ArrayLike, lon: ArrayLike) -> NDArray[np.bool_]:
    land: NDArray[np.bool_] = np.any([b.holds_lat(lat) & b.holds_lon(lon) for b in LAND], axis=0)
    return land


def field(role: str, times: ArrayLike, lat: ArrayLike, lon: ArrayLike) -> Floats:
    """The role's values, over land too. The three arrays are broadcast together."""
    years = (np.asarray(times, "datetime64[s]") - np.datetime64("2000")) / np.timedelta64(8766, "h")
    lat, lon = np.asarray(lat, dtype=float), np.asarray(lon, dtype=float)
    return _ROLES[role](years, lat, lon) + np.zeros(np.broadcast(years, lat, lon).shape)


def _season(years: Floats, peak_month: float) -> Floats:
    return np.cos(2 * np.pi * (years - (peak_month - 1) / 12))


def _anomaly(years: Floats, lat: Floats, lon: Floats, phase: float) -> Floats:
    """Slow waves of unit variance whose phase drifts from place to place."""
    total = np.zeros(())
    for number, period in enumerate(PERIODS_YEARS, start=1):
        place = np.radians((-1) ** number * (2 + number) * lon + (9 - number) * lat)
        total = total + np.sin(2 * np.pi * years / period + place + number * phase)
    return np.asarray(total * np.sqrt(2 / len(PERIODS_YEARS)))


def _unfrozen_c(years: Floats, lat: Floats, lon: Floats) -> Floats:
    mean = np.interp(np.abs(lat), [0, 35, 65, 78, 90], [28, 20, 6, -1, -6])
    inflow = 2 * np.cos(np.radians(3 * (lon - 15))) * np.clip((lat - 50) / 15, 0, 1)
    season = 3.5 * _season(years, 8) * np.sign(lat)
    return np.asarray(mean + inflow + season + 0.02 * years + 0.6 * _anomaly(years, lat, lon, 0))


def _sst(years: Floats, lat: Floats, lon: Floats) -> Floats:
    return np.maximum(_unfrozen_c(years, lat, lon), FREEZING_C)


def _ice(years: Floats, lat: Floats, lon: Floats) -> Floats:
    return np.clip((-0.8 - _unfrozen_c(years, lat, lon)) / 2.5, 0, 1)


def _sla(years: Floats, lat: Floats, lon: Floats) -> Floats:
    return 0.003 * years + 0.07 * _season(years, 10) + 0.035 * _anomaly(years, lat, lon, 0.4)


def _wind(years: Floats, lat: Floats, lon: Floats) -> Floats:
    return 8 + 2 * _season(years, 1) + 0.7 * _anomaly(years, lat, lon, 2)


def _salinity(years: Floats, lat: Floats, lon: Floats) -> Floats:
    return 35 - 2 * _ice(years, lat, lon) + 0.15 * _anomaly(years, lat, lon, 3)


def _pressure(years: Floats, lat: Floats, lon: Floats) -> Floats:
    return 1010 + 4 * _season(years, 6) + 3 * _anomaly(years, lat, lon, 4)


def _chlorophyll(years: Floats, lat: Floats, lon: Floats) -> Floats:
    return 0.4 * np.exp(1.2 * _season(years, 6) + 0.2 * _anomaly(years, lat, lon, 5))


_ROLES: dict[str, Callable[[Floats, Floats, Floats], Floats]] = {
    "sst": _sst,
    "sst_error": lambda *where: 0.3 + 0.3 * _ice(*where),
    "ice": _ice,
    "sla": _sla,
    "ssh": lambda *where: _sla(*where) - 0.3,
    "salinity": _salinity,
    "mld": lambda years, *_: 70 + 55 * _season(years, 2),
    "chl": _chlorophyll,
    "chl_model": _chlorophyll,
    "wind": _wind,
    "wind_squared": lambda *where: 1.25 * _wind(*where) ** 2,
    "pressure": _pressure,
}

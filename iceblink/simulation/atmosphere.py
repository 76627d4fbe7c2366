"""A made-up Arctic, from which every simulated weather run and report is drawn.

It is a function of time and place alone, so that providers agree with each other and with what
they published earlier. Fog comes with saturated air, and a bank of it stands over the Kara Gate.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from iceblink.models.arrays import Floats
from iceblink.models.box import wrap_longitude
from iceblink.sources.weather.humidity import relative_humidity

FOG_BANK = (70.5, 57.0)
_FOG_BANK_RADIUS_DEG = 4.5
# The mainland's northern coast as (longitude, latitude), and islands as centres with half-widths.
_COAST = (
    *((-180, 68.5), (-172, 66), (-171, 59), (-167, 59), (-165, 68), (-157, 70.7), (-135, 68.5)),
    *((-108, 67.3), (-86, 67.5), (-80, 59), (3, 59), (15, 68), (26, 70.5), (41, 66), (62, 68.5)),
    *((80, 72), (103, 76.6), (114, 73), (140, 72), (160, 69.5), (180, 68.5)),
)
_ISLANDS = ((72, -40, 11, 15), (78.7, 17, 1.7, 7), (73.8, 57, 2.3, 3.5), (80, -82, 3, 10))


def conditions(
    times: ArrayLike, lat: ArrayLike, lon: ArrayLike, lead_hours: float = 0
) -> dict[str, Floats]:
    """The weather and the true `visibility_km`; with a lead, a forecast whose error grows."""
    days = np.asarray(times, "datetime64[s]").astype(float) / 86400
    north, east = np.asarray(lat, float), np.asarray(lon, float)
    x, y = _plane(north, east)
    error = min(lead_hours / 120, 1)

    def wave(seed: int) -> Floats:
        truth = _waves(days, x, y, seed)
        return np.cos(error) * truth + np.sin(error) * _waves(days, x, y, -seed) if error else truth

    summer = -np.cos(2 * np.pi * (days - 25) / 365.25)
    moist, bank = wave(1) + 0.3 * summer, _bank(x, y)
    ice = np.clip((north - 78 - 5 * summer - 3 * np.cos(np.radians(east - 15))) / 3, 0, 1)
    air = 7 * summer - 0.45 * (north - 68) + 1.5 * moist + 1.5 * wave(2)
    dryness = (1 - bank) * np.clip(2.6 - 1.7 * moist, 0, None)
    water = np.maximum(2 + 3 * summer - 0.4 * (north - 68), -1.8)
    frozen = np.where(is_land(north, east), 1, ice)
    wind = (1 - bank) * np.clip(6.5 + 2.5 * wave(3), 0.3, None) + 4 * bank
    return {
        "air_temperature_c": air,
        "dew_point_c": air - dryness,
        "relative_humidity_pct": relative_humidity(air, air - dryness),
        "surface_temperature_c": frozen * (air - 1) + (1 - frozen) * water,
        "wind_speed_ms": wind,
        "pressure_hpa": 1011 + 9 * wave(4) - 3 * moist,
        "ice_fraction": np.where(is_land(north, east), 0, ice),
        "visibility_km": 0.25 * 160 ** np.tanh(dryness / 2.4) * (wind / 6) ** 0.2,
    }


def observed(times: ArrayLike, lat: ArrayLike, lon: ArrayLike) -> dict[str, Floats]:
    """What an observer reports: the same weather, with a visibility that scatters."""
    weather = conditions(times, lat, lon)
    hours = np.asarray(times, "datetime64[h]").astype(float)
    uniform = (np.sin(hours * 12.9898 + np.asarray(lon, float) * 78.233) * 43758.5453) % 1
    scatter = (uniform.clip(0.01, 0.99) / (1 - uniform.clip(0.01, 0.99))) ** 0.3
    return weather | {"visibility_km": np.minimum(weather["visibility_km"] * scatter, 75)}


def is_land(lat: ArrayLike, lon: ArrayLike) -> NDArray[np.bool_]:
    """A sketch of the coasts that leaves the shipping straits open."""
    north, east = np.asarray(lat, float), wrap_longitude(lon)
    coast_lon, coast_lat = np.transpose(_COAST)
    land = north < np.interp(east, coast_lon, coast_lat)
    for centre_lat, centre_lon, height, width in _ISLANDS:
        land = land | (np.hypot((north - centre_lat) / height, (east - centre_lon) / width) < 1)
    return np.asarray(land)


def _plane(lat: ArrayLike, lon: ArrayLike) -> tuple[Floats, Floats]:
    """Degrees from the pole on a polar map, which has no seam at the date line."""
    distance, angle = 90 - np.asarray(lat, float), np.radians(lon)
    return distance * np.cos(angle), distance * np.sin(angle)


def _bank(x: Floats, y: Floats) -> Floats:
    centre_x, centre_y = _plane(*FOG_BANK)
    return np.asarray(np.exp(-((np.hypot(x - centre_x, y - centre_y) / _FOG_BANK_RADIUS_DEG) ** 4)))


def _waves(days: Floats, x: Floats, y: Floats, seed: int) -> Floats:
    """Travelling weather systems, with a mean of 0 and a variance of 1."""
    random = np.random.default_rng(seed + 100)
    periods, lengths = random.uniform(2.5, 12, 5), random.uniform(14, 40, 5)
    headings, phases = random.uniform(0, 2 * np.pi, (2, 5))
    total = sum(
        np.sin(phase + 2 * np.pi * ((x * np.cos(to) + y * np.sin(to)) / length - days / period))
        for period, length, to, phase in zip(periods, lengths, headings, phases, strict=True)
    )
    return np.asarray(total * np.sqrt(2 / len(periods)))

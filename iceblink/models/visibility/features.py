"""What the diagnosis looks at: the weather at a time, in the hours around it, and as usual there.

Conditions are a table with the columns of a report. Visibility itself is never a feature.
"""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd

from iceblink.models.arrays import Array

HUMIDITY, AIR, SURFACE = "relative_humidity_pct", "air_temperature_c", "surface_temperature_c"
WIND, PRESSURE = "wind_speed_ms", "pressure_hpa"
WEATHER = (HUMIDITY, AIR, WIND, PRESSURE)
FACTORS = (HUMIDITY, SURFACE, AIR, WIND, PRESSURE, "sea_minus_air_c")
"""The paper's six."""
COLDEST_SEA_C = -2.5
NEIGHBOUR_HOURS = (-6, -3, 3, 6)
LONGEST_GAP_HOURS = 12
USUAL_WINDOW, FEWEST_FOR_USUAL = "21D", 20
MOST_SITES, FEWEST_REPORTS_AT_A_SITE, SITE_DEGREES = 12, 500, 0.15

Columns: TypeAlias = dict[str, Array]


def numbers(conditions: pd.DataFrame, name: str) -> Array:
    if name not in conditions:
        return np.full(len(conditions), np.nan, np.float32)
    return conditions[name].to_numpy(np.float32)


def six_factors(conditions: pd.DataFrame) -> Array:
    """A surface too cold to be open sea counts as unknown: ships do not report ice."""
    humidity, surface, air, wind, pressure = (numbers(conditions, name) for name in FACTORS[:-1])
    surface = np.where(surface > COLDEST_SEA_C, surface, np.float32(np.nan))
    return np.column_stack([humidity, surface, air, wind, pressure, surface - air])


def tracks(conditions: pd.DataFrame) -> Array:
    """A number for each run of reports from one place. Ships share masked call signs."""
    if "track" in conditions:
        return conditions["track"].to_numpy()
    named = conditions["station"] != ""
    lat, lon = conditions["lat"], conditions["lon"]
    keys = [conditions["station"], (lat // 2).where(named, lat), (lon // 10).where(named, lon)]
    return conditions.groupby(keys, dropna=False).ngroup().to_numpy()


def present(conditions: pd.DataFrame) -> Columns:
    humidity, surface, air, wind, pressure, contrast = six_factors(conditions).T
    humidity = humidity.clip(max=100)
    return {
        "humidity": humidity,
        "dryness": np.log(103 - humidity),
        "air": air,
        "thaw": np.tanh(air / 2),  # Snow dims the view far more than rain does.
        "dew": air - (100 - humidity) / 6,
        "wind": wind,
        "pressure": pressure,
        "surface/temperature": surface,
        "surface/contrast": contrast,
    } | _sun(conditions)


def _sun(conditions: pd.DataFrame) -> Columns:
    time = conditions["time"].dt
    season = 2 * np.pi * time.day_of_year.to_numpy(np.float32, na_value=np.nan) / 365.25
    declination, lat = -0.409 * np.cos(season + 0.172), np.radians(numbers(conditions, "lat"))
    hour = time.hour.to_numpy(np.float32, na_value=np.nan)
    hour_angle = np.radians(15 * (hour - 12) + numbers(conditions, "lon"))
    sun = np.sin(lat) * np.sin(declination) + np.cos(lat) * np.cos(declination) * np.cos(hour_angle)
    return {"spring": np.sin(season), "winter": np.cos(season), "sun": sun}


def changes(conditions: pd.DataFrame, names: tuple[str, ...]) -> dict[str, dict[int, Array]]:
    """How much each variable differs some hours earlier and later on the same track."""
    hours = ((conditions["time"] - conditions["time"].min()) / pd.Timedelta(hours=1)).to_numpy()
    # Tracks laid end to end, far apart, make one axis along which all are interpolated at once.
    axis = hours + tracks(conditions) * (np.nan_to_num(hours).max(initial=0) + 100)
    order = np.argsort(axis, kind="stable")
    return {name: _changes_along(axis, order, numbers(conditions, name)) for name in names}


def _changes_along(axis: Array, order: Array, values: Array) -> dict[int, Array]:
    known = order[np.isfinite(values + axis)[order]]
    found = {hours: np.full(len(values), np.nan, np.float32) for hours in NEIGHBOUR_HOURS}
    at, seen = axis[known], values[known]
    for hours in found if len(known) else ():
        later = np.searchsorted(at, at + hours - 1e-4).clip(max=len(at) - 1)
        exact = np.abs(at[later] - at - hours) < 1e-3
        bridged = at[later] - at[np.maximum(later - 1, 0)] <= LONGEST_GAP_HOURS
        change = np.interp(at + hours, at, seen, np.nan, np.nan) - seen
        found[hours][known] = np.where(exact | bridged, change, np.nan)
    return found


def around(conditions: pd.DataFrame) -> Columns:
    """Fog is steady and saturated for hours, and one humidity reading is noisy."""
    wet, air, wind, pressure = changes(conditions, WEATHER).values()
    humidity, known = numbers(conditions, HUMIDITY), np.nan_to_num
    columns = {
        "humidity_6h": humidity + (known(wet[-3]) + known(wet[3])) / 3,
        "humidity_12h": humidity + (known(wet[-6]) + known(wet[6])) / 3,
        "wind_12h": numbers(conditions, WIND) + (known(wind[-6]) + known(wind[6])) / 3,
        "humidity_before": humidity + wet[-6],
        "humidity_after": humidity + wet[6],
        "unsteadiness": np.abs(air[-6]) + np.abs(air[6]),
        "warming": air[6] - air[-6],
        "freshening": wind[6] - wind[-6],
        "pressure_rise": pressure[6] - pressure[-6],
        "trough": pressure[6] + pressure[-6],
    }
    for name, change in {"humidity": wet, "air": air, "wind": wind}.items():
        columns |= {f"{name}{hours:+}h": change[hours] for hours in (-3, 3)}
    return {f"around/{name}": values for name, values in columns.items()}


def usual(conditions: pd.DataFrame) -> Columns:
    """Departures from the last three weeks. What a sensor reads at saturation drifts."""
    rows = conditions[["time", HUMIDITY, AIR]].assign(track=tracks(conditions))
    rows = rows.reset_index(drop=True).dropna(subset="time").sort_values(["track", "time"])
    rows = rows[rows.groupby("track")["time"].transform("size") >= FEWEST_FOR_USUAL]
    found = np.full((3, len(conditions)), np.nan, np.float32)
    if len(rows):
        by_track = rows.set_index("time").groupby("track")
        recent = by_track.rolling(USUAL_WINDOW, min_periods=FEWEST_FOR_USUAL)
        levels = [recent[HUMIDITY].quantile(0.95), recent[HUMIDITY].mean(), recent[AIR].mean()]
        found[:, rows.index] = rows[[HUMIDITY, HUMIDITY, AIR]].to_numpy().T - np.array(levels)
    return dict(zip(("local/saturation", "local/humidity", "local/air"), found, strict=True))


def busiest_sites(reports: pd.DataFrame) -> Array:
    """The positions that report often enough for their own habits to be learnt."""
    counts = reports[["lat", "lon"]].round(1).value_counts()
    busy = counts[counts >= FEWEST_REPORTS_AT_A_SITE].head(MOST_SITES)
    return np.array(sorted(busy.index), float).reshape(-1, 2)


def at_sites(conditions: pd.DataFrame, sites: Array) -> Columns:
    lat, lon = numbers(conditions, "lat"), numbers(conditions, "lon")
    near = [
        np.hypot(lat - site[0], (lon - site[1]) * np.cos(np.radians(lat))) < SITE_DEGREES
        for site in sites
    ]
    elsewhere = np.where(np.any(near, axis=0), 0, np.nan)
    return {f"local/site{number}": here + elsewhere for number, here in enumerate(near)}


def matrix(columns: Mapping[str, Array], names: Array) -> Array:
    """The named columns side by side; one that is absent is missing throughout."""
    missing = np.full(len(next(iter(columns.values()))), np.nan)
    return np.array([columns.get(name, missing) for name in names], np.float32).T


def informative(columns: Mapping[str, Array]) -> Array:
    return np.array([name for name, values in columns.items() if np.isfinite(values).any()])

"""The forecast along a voyage, at the time that the ship is there."""

import numpy as np
import pandas as pd
import xarray as xr

from iceblink.alerts import sphere
from iceblink.alerts.navigation import TERMS, chance_field, sea_of
from iceblink.errors import BadInput
from iceblink.models.arrays import Array
from iceblink.models.visibility.levels import HEADLINE

NO_FORECAST = "no forecast"
FASTEST_KNOTS, LONGEST_VOYAGE_HOURS = 60, 24 * 366
HOUR = pd.Timedelta(hours=1)


def timetable(waypoints: Array, departure: pd.Timestamp, knots: float) -> pd.DataFrame:
    """Where the ship is at each hour from departure, and on arrival."""
    if not 0 < knots <= FASTEST_KNOTS:
        raise BadInput(f"the speed must be above 0 and at most {FASTEST_KNOTS} knots")
    reached = sphere.distances_km(waypoints) / sphere.KM_PER_NAUTICAL_MILE
    if reached[-1] / knots > LONGEST_VOYAGE_HOURS:
        raise BadInput(f"at {knots:g} knots these {reached[-1]:.0f} miles take more than a year")
    miles = np.append(np.arange(0, reached[-1] - knots / 60, knots), reached[-1])
    lat, lon = sphere.along(waypoints, miles * sphere.KM_PER_NAUTICAL_MILE).T
    time = departure + pd.to_timedelta(np.round(miles / knots * 60), unit="min")
    leg = np.searchsorted(reached, miles, side="right").clip(1, len(waypoints) - 1)
    return pd.DataFrame({"time": time, "leg": leg, "distance_nm": miles, "lat": lat, "lon": lon})


def visibility_along(stops: pd.DataFrame, grid: xr.Dataset, worth_naming: float) -> pd.DataFrame:
    """Between two valid times the chances are interpolated; beyond them nothing is assumed.

    The term given is the worst whose chance is `worth_naming`, so that it agrees with the alerts.
    """
    cells = sea_of(grid).nearest(stops[["lat", "lon"]].to_numpy())
    valid = pd.DatetimeIndex(grid["valid"].to_numpy())
    hours, steps = (stops["time"] - valid[0]) / HOUR, (valid - valid[0]) / HOUR
    step = np.interp(hours.to_numpy(), steps.to_numpy(), np.arange(len(valid)), np.nan, np.nan)
    chances = {name: _at(chance_field(grid, km), step, cells) for km, name in HEADLINE.items()}
    terms = np.array([_at(chance_field(grid, km), step, cells) for km in TERMS.values()])
    likely = np.select(list(terms >= worth_naming), list(TERMS), "good")
    reason = np.select(
        [hours < 0, hours > steps[-1], stops["lat"] < float(grid["lat"][0]), cells < 0],
        ["before the forecast", f"past {steps[-1]:g} h", "outside the grid", "on land"],
        "no weather data",
    )
    known = np.isfinite(terms).all(0)
    return stops.assign(
        **chances,
        median_km=_at(grid["visibility_q50"].to_numpy().reshape(len(valid), -1), step, cells),
        visibility=np.where(known, likely, NO_FORECAST),
        note=np.where(known, "", reason),
    )


def _at(field: Array, step: Array, cells: Array) -> Array:
    before = np.nan_to_num(step).astype(int)
    after, share = np.minimum(before + 1, len(field) - 1), step - before
    return np.where(
        cells < 0, np.nan, (1 - share) * field[before, cells] + share * field[after, cells]
    )

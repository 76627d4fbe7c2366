"""What to ask the store for. Its years, months and days form a cross product."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

import pandas as pd

from iceblink.models.box import Box
from iceblink.sources.reanalysis.cds import Order
from iceblink.sources.reanalysis.series import ARCTIC
from iceblink.sources.weather.grid import SOUTH, STEP_DEG

MONTHLY_STEP_DEG = 1.0
_WIND = ("10m_u_component_of_wind", "10m_v_component_of_wind", "mean_sea_level_pressure")
_AIR = ("2m_temperature", "2m_dewpoint_temperature")
_WEATHER = (*_WIND, *_AIR, "skin_temperature", "sea_ice_cover", "land_sea_mask")
_PREDICTORS = (
    *_AIR,
    "10m_wind_speed",
    "sea_surface_temperature",
    "surface_pressure",
    "surface_thermal_radiation_downwards",
    "surface_solar_radiation_downwards",
    "total_precipitation",
    "snowfall",
)


def arctic_orders(dataset: str, years: Sequence[pd.DatetimeIndex], most: int) -> Iterator[Order]:
    """Whole years go several at a time; a year in progress goes alone."""
    for _, alike in groupby(years, key=len):
        group = list(alike)
        for start in range(0, len(group), most):
            months = pd.DatetimeIndex(
                [month for year in group[start : start + most] for month in year]
            )
            inputs = _inputs(_PREDICTORS, months, [0], ARCTIC, MONTHLY_STEP_DEG)
            yield Order(
                "arctic", dataset, inputs | {"product_type": ["monthly_averaged_reanalysis"]}
            )


def wind_order(dataset: str, months: pd.DatetimeIndex, box: Box) -> Order:
    """Two samples a day, since the monthly means hold no second moment."""
    inputs = _inputs(_WIND, months, [0, 12], box, MONTHLY_STEP_DEG)
    return Order("wind", dataset, inputs | {"day": _numbers(range(1, 32))})


def weather_orders(dataset: str, days: pd.DatetimeIndex, hours: Iterable[int]) -> Iterator[Order]:
    """One order for each month, the newest first."""
    for _, grouped in groupby(days.sort_values(ascending=False), key=lambda d: (d.year, d.month)):
        month = pd.DatetimeIndex(list(grouped))
        inputs = _inputs(_WEATHER, month, hours, Box(SOUTH, 90, -180, 180), STEP_DEG)
        yield Order("weather", dataset, inputs | {"day": _numbers(month.day)})


def days_of(order: Order) -> list[pd.Timestamp]:
    (year,), (month,) = order.inputs["year"], order.inputs["month"]
    return [pd.Timestamp(f"{year}-{month}-{day}") for day in order.inputs["day"]]


def box_of(order: Order) -> Box:
    north, west, south, east = order.inputs["area"]
    return Box(south, north, west, east - 360 if east > 180 else east)


def _inputs(
    variables: Sequence[str], dates: pd.DatetimeIndex, hours: Iterable[int], box: Box, step: float
) -> dict[str, Any]:
    return {
        "product_type": ["reanalysis"],
        "variable": list(variables),
        "year": _numbers(dates.year),
        "month": _numbers(dates.month),
        "time": [f"{hour}:00" for hour in _numbers(hours)],
        "area": [box.north, box.west, box.south, box.east + 360 * (box.east < box.west)],
        "grid": [step, step],
        "data_format": "netcdf",
        "download_format": "unarchived",
    }


def _numbers(values: Iterable[int]) -> list[str]:
    return [f"{value:02d}" for value in sorted(set(values))]

"""A stand-in for the Copernicus Marine client, which cannot be pointed at another host."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from iceblink.models.box import Box
from iceblink.simulation.gridded import MID_MONTH, as_dataset, maps, months_until
from iceblink.simulation.server import Server
from iceblink.sources.copernicus import OFFERS, Options

ACCOUNT = {"username": "simulated-user", "password": "simulated-password"}
STEP_DEG = 2
_FIRST = {"ostia": "1981-10-01", "duacs_nrt": "2022-01-01"}
_UNITS = {"sst": "degrees_C", "sst_error": "kelvin", "salinity": "1e-3", "ice": "1"}


def simulate(server: Server, now: pd.Timestamp) -> dict[str, Any]:
    return {**ACCOUNT, "open_dataset": f"{__name__}:open_dataset"}


def open_dataset(dataset_id: str, variables: list[str], **asked: Any) -> xr.Dataset:
    """What had been published by `end_datetime`."""
    if asked["password"] != ACCOUNT["password"]:
        raise PermissionError(f"invalid password {asked['password']} for {asked['username']}")
    offer = next(offer for offer in OFFERS if getattr(Options(), offer.name) == dataset_id)
    first = max(_FIRST.get(offer.name, "1993-01-01"), asked["start_datetime"][:10])
    months = months_until(first, pd.Timestamp(asked["end_datetime"]), offer.delay_days - 31)
    edges = (
        f"{end}_{axis}" for axis in ("latitude", "longitude") for end in ("minimum", "maximum")
    )
    lat, lon = Box(*(asked[edge] for edge in edges)).centres(STEP_DEG)
    roles = {name: role for role, name in offer.variables.items() if name in variables}
    fields = {name: _field(name, role, months, lat, lon) for name, role in roles.items()}
    dataset = as_dataset(fields, {"time": months, "latitude": lat, "longitude": lon})
    if offer.daily and len(months):
        days = pd.date_range(months[0], months[-1] + pd.offsets.MonthEnd())
        return dataset.reindex(time=days, method="ffill")
    return dataset.expand_dims(depth=[0.494], axis=1) if offer.has_depth else dataset


def _field(
    name: str, role: str, months: pd.DatetimeIndex, lat: np.ndarray, lon: np.ndarray
) -> tuple[np.ndarray, str]:
    values = maps(role, months + MID_MONTH, lat, lon)
    if name == "analysed_sst":
        return values + 273.15, "kelvin"
    return values, (_UNITS | {"chl_model": "mg m-3"}).get(role, "m")

"""One model's estimates as a `Forecast`: maps, totals and what users should know about them."""

import numpy as np
import pandas as pd
import xarray as xr

from iceblink.models.arrays import Array, Floats
from iceblink.models.carbon.estimates import Estimates
from iceblink.models.carbon.exchange import (
    Exchange,
    flux_maps,
    fugacity_coefficients,
    mean_partial_pressures,
    normal_quantiles,
    totals,
)
from iceblink.models.carbon.features import as_month_numbers, as_times
from iceblink.models.carbon.geography import TITLES
from iceblink.models.contract import DISTRIBUTION, QUANTILES, Forecast

FIELDS = {
    "fco2": ("uatm", "fugacity of CO2 in surface sea water"),
    "pco2": ("uatm", "partial pressure of CO2 in surface sea water"),
    "flux": ("mmol m-2 day-1", "flux of CO2 from sea to air"),
}
NAMES = {
    sea + suffix: f"{title} {quantity}"
    for sea, title in TITLES.items()
    for suffix, quantity in (("", "flux"), ("-pco2", "pCO2"))
}
TOTAL_UNIT = "TgC"
MONTHS_A_FIELD_MAY_LAG = 3
MONTHS_THE_AIR_MAY_LAG = 24


def to_forecast(exchange: Exchange, fco2: Estimates, usual: Estimates | None = None) -> Forecast:
    """`usual` is fCO2 under no particular year's conditions, from which the usual range follows."""
    sums = totals(exchange, fco2).assign(unit=TOTAL_UNIT)
    if usual is not None:
        typical = totals(exchange, usual, usual=True)
        sums = sums.assign(usual=typical["mean"], usual_spread=typical["deviation"])
    sums = pd.concat([sums, mean_partial_pressures(exchange, fco2).assign(unit="uatm")])
    faults = _faults(exchange)
    return Forecast(
        series=_series(exchange, sums),
        last_observed=exchange.scene.samples["time"].max(),
        grid=_grid(exchange, fco2),
        notes=(*faults, *_stand_ins(exchange)),
        degraded=bool(faults),
    )


def _leads(exchange: Exchange, months: Array) -> Array:
    return np.asarray(months - as_month_numbers(exchange.scene.view.issued) + 1)


def _series(exchange: Exchange, sums: pd.DataFrame) -> pd.DataFrame:
    months = sums["month"].to_numpy(int)
    rows = sums.assign(
        name=sums["target"].map(NAMES),
        valid=as_times(months),
        lead=_leads(exchange, months),
        **dict(zip(QUANTILES, normal_quantiles(sums).T, strict=True)),
    )
    extra = [name for name in rows if str(name).startswith("usual")]
    rows = rows[["target", "valid", "lead", "unit", *DISTRIBUTION, "name", *extra]]
    return rows.astype({"target": str}).sort_values(["target", "valid"], ignore_index=True)


def _grid(exchange: Exchange, fco2: Estimates) -> xr.Dataset:
    months, scene = exchange.months, exchange.scene
    fugacity = np.column_stack([fco2.mean, fco2.quantiles]).reshape(len(months), -1, 8)
    maps = {"fco2": fugacity, "pco2": fugacity / fugacity_coefficients(exchange)[..., None]}
    extras = {"air_fco2": (exchange.air_uatm, "uatm")}
    if exchange.has_flux.any():
        maps["flux"] = flux_maps(exchange, fco2)
        extras["ice_fraction"] = exchange.drivers["ice"], "1"
    variables = {
        f"{field}_{name}": _map(exchange, values[..., at], *FIELDS[field])
        for field, values in maps.items()
        for at, name in enumerate(DISTRIBUTION)
    }
    variables |= {name: _map(exchange, *each, name) for name, each in extras.items()}
    lat, lon = scene.surface.lat, scene.surface.lon
    coords = {"valid": as_times(months), "lead": ("valid", _leads(exchange, months))}
    whole = xr.Dataset(variables, coords | {"lat": lat, "lon": lon})
    return whole.isel(lat=scene.box.holds_lat(lat), lon=scene.box.holds_lon(lon)).sortby("lon")


def _map(exchange: Exchange, values: Floats, units: str, title: str) -> xr.Variable:
    mapped = exchange.scene.mapped
    whole = np.full((len(values), *mapped.shape), np.nan, np.float32)
    whole[:, mapped] = values
    return xr.Variable(("valid", "lat", "lon"), whole, {"units": units, "long_name": title})


def _faults(exchange: Exchange) -> list[str]:
    """What should be there and is not."""
    scene, faults = exchange.scene, []
    last_month = int(as_month_numbers(scene.view.issued)) - 1
    if scene.surface.sea_fraction is None:
        faults.append("No land mask or sea temperature is stored: only sampled cells are mapped.")
    for role in ("sst", "ice", "wind"):
        record = scene.surface.drivers.get(role)
        if (missing := exchange.missing[role]).any():
            faults.append(f"No flux for {missing.sum()} months, which have no {role} field.")
        elif (
            record is not None
            and record.months.max(initial=0) < last_month - MONTHS_A_FIELD_MAY_LAG
        ):
            since = f"after {_label(record.months[-1])}" if len(record.months) else "by year"
            faults.append(f"No {role} field {since}: its usual values stand in.")
    if (last_air := as_month_numbers(scene.air.last_month)) < last_month - MONTHS_THE_AIR_MAY_LAG:
        faults.append(f"The air's CO2 is extrapolated from {_label(last_air)}.")
    return faults


def _stand_ins(exchange: Exchange) -> list[str]:
    absent = [
        role for role in ("salinity", "pressure") if role not in exchange.scene.surface.drivers
    ]
    notes = [f"A fixed {role} stands in for a field in the flux." for role in absent]
    if not exchange.scene.air.is_local:
        notes.append(
            "The air's CO2 is the global mean, whose seasons are weaker than the Arctic's."
        )
    return notes


def _label(month: Array) -> str:
    return str(np.datetime64(int(month), "M"))

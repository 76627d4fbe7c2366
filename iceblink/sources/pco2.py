"""Users' own fCO2 samples, with the conditions in which each was taken."""

import logging
import zlib
from dataclasses import replace
from pathlib import Path

import pandas as pd

from iceblink.errors import BadInput
from iceblink.models.box import wrap_longitude
from iceblink.models.carbon.flux import HPA_PER_ATM, fugacity_uatm
from iceblink.models.carbon.observations import SAMPLES
from iceblink.section import Section
from iceblink.sources.source import Batch, Request, Source, check_not_shrunk
from iceblink.sources.tables import Column, DateOrder, Table, read_table
from iceblink.sources.tables.columns import refuse

log = logging.getLogger(__name__)

BOUNDS = {
    "lat": (-90, 90),
    "lon": (-180, 360),
    "sst_c": (-3, 40),
    "sss": (0, 45),
    "mld_m": (0, 6000),
    "chl_mg_m3": (0, 500),
    "xco2_ppm": (250, 1500),
    "fco2_uatm": (1, 9000),
    "pco2_uatm": (1, 9000),
}
FILLS = (-99999.0, -9999.0, -999.99, -999.9, -999.0, 9999.0, 99999.0)
MORE_FILLS = (-99.99, -99.9, -99.0)
"""These could be longitudes."""
SMALLEST_HUGE_FILL = 1e19
MOST_PASCALS = 80
"""Sea water has 15 to 60 Pa, or 150 to 600 uatm."""
PLACE = ["time", "lat", "lon"]
POSITION_DECIMALS = {"lat": 6, "lon": 6}
"""A longitude that was counted from 0 comes back with other last digits."""


def _measure(name: str, unit: str, aliases: str) -> Column:
    spellings = tuple(aliases.split())
    return Column(name, aliases=spellings, required=False, missing=FILLS + MORE_FILLS, unit=unit)


_CONDITIONS = (
    Column("time", "time", ("date", "month", "datetime", "time_utc", "timestamp")),
    Column("lat", aliases=("latitude",), missing=FILLS),
    Column("lon", aliases=("longitude", "long", "lng"), missing=FILLS),
    _measure("sst_c", "C", "sst temperature_c temperature sea_surface_temperature"),
    _measure("sss", "", "salinity sal sss_psu salinity_psu sea_surface_salinity"),
    _measure("mld_m", "m", "mld mixed_layer_depth mixed_layer_depth_m"),
    _measure("chl_mg_m3", "", "chl chla chlor_a chlorophyll chlorophyll_a"),
    _measure("xco2_ppm", "", "xco2 air_xco2_ppm"),
)
_CO2 = (_measure("fco2_uatm", "uatm", "fco2 fco2rec"), _measure("pco2_uatm", "uatm", "pco2"))


class Options(Section):
    date_order: DateOrder | None = None


def read_conditions(path: Path, date_order: DateOrder | None = None) -> Table:
    """A user's table with every row kept, for estimates. It needs no fCO2."""
    return _checked(read_table(path, _CONDITIONS, date_order=date_order), path.name)


def without_huge_fills(values: pd.DataFrame) -> pd.DataFrame:
    numbers = values.select_dtypes("number")
    return values.assign(**dict(numbers.mask(numbers.abs() >= SMALLEST_HUGE_FILL)))


def require_micro_atmospheres(values: "pd.Series[float]", name: str) -> None:
    if values.notna().any() and (median := values.median()) < MOST_PASCALS:
        raise BadInput(
            f"{name}: {values.name} is typically {median:.3g}, which is not uatm; "
            "if it is in Pa (pascals), multiply it by 9.869"
        )


def _checked(table: Table, name: str) -> Table:
    rows = without_huge_fills(table.values)
    if (rows["sst_c"] > 250).any() and rows["sst_c"].max() < 320:
        raise BadInput(f"{name}: sst_c is in kelvin; subtract 273.15 to give degrees Celsius")
    for column in rows.columns.intersection([each.name for each in _CO2]):
        require_micro_atmospheres(rows[column], name)
    for column in rows.columns.intersection(list(BOUNDS)):
        low, high = BOUNDS[column]
        if len(beyond := rows[column][(rows[column] < low) | (rows[column] > high)]):
            refuse(beyond.astype(str), f"of {name} is outside {low} to {high}")
    if absent := [each.name for each in _CONDITIONS if each.name not in table.found]:
        log.warning("%s has no column %s, so the model does without", name, ", ".join(absent))
    if rows[PLACE].isna().any(axis="columns").all():
        raise BadInput(f"{name} has no row with a time and a position")
    return replace(table, values=rows.assign(lon=wrap_longitude(rows["lon"])))


def _as_fugacity(rows: pd.DataFrame) -> "pd.Series[float]":
    """The coefficient hardly depends on temperature, so a row without one still converts."""
    sst = rows["sst_c"].fillna(5.0).to_numpy()
    converted = fugacity_uatm(rows["pco2_uatm"].to_numpy(), sst, HPA_PER_ATM)
    return rows["fco2_uatm"].fillna(pd.Series(converted, rows.index))


def _read(path: Path, request: Request[Options]) -> list[Batch]:
    table = read_table(path, (*_CONDITIONS, *_CO2), date_order=request.options.date_order)
    rows = _checked(table, path.name).values
    rows = rows.assign(fco2_uatm=_as_fugacity(rows)).drop(columns="pco2_uatm")
    samples = rows.dropna(subset=[*PLACE, "fco2_uatm"])
    if samples.empty:
        raise BadInput(f"{path.name} has no value in a column fco2_uatm or pco2_uatm")
    if len(left_out := rows.index.difference(samples.index)):
        message = "%s: left out %d rows without a time, position or fCO2, first line %d"
        log.warning(message, path.name, len(left_out), left_out[0])
    # Replicates become one sample, which another table's of that time and place can replace.
    samples = samples.round(POSITION_DECIMALS).groupby(PLACE, as_index=False).mean()
    # A table that has grown or been corrected replaces itself; another cruise adds to it.
    first = samples.iloc[0]
    origin = f"{path.name} {first['lat']:.4f} {first['lon']:.4f}".encode(errors="replace")
    part = f"{first['time']:%Y-%m}-{zlib.crc32(origin):08x}"
    return [Batch(SAMPLES, samples, pd.Timedelta(0), part)]


SOURCE = Source(
    name="pco2",
    credit="fCO2 samples supplied by the user",
    options=Options,
    read=_read,
    check=check_not_shrunk,
)

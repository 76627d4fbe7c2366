"""Visibility reports: the table that every source of them gives, and users' own files."""

import logging
import re
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from iceblink.errors import BadInput
from iceblink.section import Section
from iceblink.sources.source import Batch, Request, Source, check_not_shrunk
from iceblink.sources.tables import Column, DateOrder, Table, read_table
from iceblink.sources.tables.columns import plain
from iceblink.sources.weather.humidity import dew_point, relative_humidity

logger = logging.getLogger(__name__)

SERIES = "reports"
_FILLS = (-9999.0, -999.0, -999.9)


def _number(name: str, unit: str, bounds: tuple[float, float], aliases: str = "") -> Column:
    return Column(name, aliases=tuple(aliases.split()), bounds=bounds, missing=_FILLS, unit=unit)


_MEASURED = (
    _number("lat", "", (-90, 90), "latitude lat_deg latitude_deg"),
    _number("lon", "", (-180, 360), "longitude long lng lon_deg longitude_deg"),
    _number("air_temperature_c", "C", (-80, 60), "air_temp_c temperature_c temp_c"),
    _number("dew_point_c", "C", (-100, 45), "dew_point_temperature_c"),
    _number("relative_humidity_pct", "%", (0, 105), "relative_humidity humidity_pct rh_pct rh"),
    _number("surface_temperature_c", "C", (-80, 60), "sea_surface_temperature_c sst_c"),
    replace(
        _number("wind_speed_ms", "m/s", (0, 100), "wind_speed_mps wind_ms"),
        missing=(*_FILLS, 99.0, 99.9),
    ),
    _number("pressure_hpa", "hPa", (850, 1100), "pressure_mb sea_level_pressure_hpa slp_hpa"),
    replace(_number("visibility_km", "km", (0, 200), "vis_km"), open_ended=True),
)
_COLUMNS = (
    Column("time", "time", ("time_utc", "datetime", "timestamp", "date", "date_utc", "year")),
    Column("station", "text", ("station_name", "station_id", "ship", "call_sign")),
    *_MEASURED,
    Column("visibility_capped", "text", ("capped",)),
)
REPORT_COLUMNS = tuple(column.name for column in _COLUMNS)
_AS_TYPED = Column("visibility_as_typed", "text", ("visibility_km", "vis_km"), required=False)
_HUMIDITY = {"dew_point_c", "relative_humidity_pct"}
_OPTIONAL = {"station", "surface_temperature_c", "visibility_capped", *_HUMIDITY}
_ESSENTIAL = ["time", "lat", "lon", "visibility_km"]
_AFTER_MIDNIGHT = r" *(.*[ T](?=\d\d?:))?(?!0+[:.]?0*\b|00:00)\d\d?[:.]?\d{0,2}(:\d\d)?\D*"
_ZONE_NAMES = ("timezone", "tz", "utcoffset", "zonedescription", "zd")
_UTC = r" *(UTC|GMT|Z)?[-+]?[0:.]* *"
_YES, _NO = ("1", "1.0", "true", "yes", "y", "x"), ("", "0", "0.0", "false", "no", "n")


class Options(Section):
    date_order: DateOrder | None = None


def read_conditions(path: Path, date_order: DateOrder | None = None) -> Table:
    """A user's table with every row kept, for estimates. It needs no visibility."""
    return _read_table(path, date_order, [*_OPTIONAL, "visibility_km"])


def provider_reports(frame: pd.DataFrame) -> pd.DataFrame:
    """A provider's rows as reports. Its stray values are blanked, as nobody can correct them."""
    frame = frame.reindex(columns=REPORT_COLUMNS)
    for column in _MEASURED:
        assert column.bounds
        frame[column.name] = frame[column.name].where(frame[column.name].between(*column.bounds))
    return _usable(_completed(frame))


def report_batches(reports: pd.DataFrame, delay: pd.Timedelta, part: str) -> list[Batch]:
    """What to store of one provider's file."""
    if reports.empty:
        logger.warning("%s holds no usable report of visibility", part)
        return []
    return [Batch(SERIES, reports, delay, part)]


def _read(path: Path, request: Request[Options]) -> list[Batch]:
    rows = _read_table(path, request.options.date_order, list(_OPTIONAL)).values
    reports = _usable(rows)
    if reports.empty:
        raise BadInput(f"{path.name} has no row with a time, a position and a visibility")
    if len(left_out := rows.index[rows[_ESSENTIAL].isna().any(axis="columns")]):
        message = "%s: left out %d rows without a time, position or visibility, first line %d"
        logger.warning(message, path.name, len(left_out), left_out[0])
    # A log that has grown or been corrected replaces itself; next month's of the same name adds.
    first = reports.iloc[0]
    origin = f"{path.name} {first['station']} {first['lat']} {first['lon']}"
    part = f"{first['time']:%Y-%m-%dT%H%M}-{zlib.crc32(origin.encode(errors='replace')):08x}"
    return [Batch(SERIES, reports, pd.Timedelta(0), part)]


def _read_table(path: Path, date_order: DateOrder | None, optional: Sequence[str]) -> Table:
    columns = [replace(column, required=column.name not in optional) for column in _COLUMNS]
    table = read_table(path, [*columns, _AS_TYPED], date_order=date_order)
    if not table.found & _HUMIDITY:
        raise BadInput(f"{path.name} needs a column relative_humidity_pct or dew_point_c")
    if table.values["relative_humidity_pct"].max() <= 1.05:
        raise BadInput(f"{path.name}: relative_humidity_pct is a fraction; multiply it by 100")
    _check_clock(table, path.name)
    _check_zone(table, path.name)
    frame = table.values.assign(visibility_capped=_capped(table, path.name))
    return replace(table, values=_completed(frame[list(REPORT_COLUMNS)]))


def _check_clock(table: Table, name: str) -> None:
    """Dates beside a time of day that was not taken would put every report at midnight."""
    times = table.values["time"].dropna()
    if (times != times.dt.normalize()).any():
        return
    for title, cells in table.rows.items():
        named = re.search("time|hour|clock|utc|local", str(title), re.IGNORECASE)
        if named and cells.str.fullmatch(_AFTER_MIDNIGHT).any():
            raise BadInput(
                f"{name}: column {title!r} looks like the time of day; write it as 06:30 in UTC, "
                "name it time, and name the day's column date"
            )


def _check_zone(table: Table, name: str) -> None:
    for title, cells in table.rows.items():
        if plain(str(title)) in _ZONE_NAMES and not cells.str.fullmatch(_UTC, case=False).all():
            raise BadInput(
                f"{name}: column {title!r} gives a time zone other than UTC; remove it, and write "
                "the times in UTC or with their offset, as 2024-03-31T06:00+02:00"
            )


def _capped(table: Table, name: str) -> "pd.Series[bool]":
    rows = table.values
    typed = rows[_AS_TYPED.name].str.contains(r"^[>≥]|\+$")
    if "visibility_capped" not in table.found:
        return typed | _at_airport_ceiling(rows)
    flags = rows["visibility_capped"].str.lower()
    if len(odd := flags[~flags.isin(_YES + _NO)]):
        where = f"{name}: line {odd.index[0]}, column visibility_capped"
        raise BadInput(f"{where}: {odd.iloc[0][:60]!r} is neither yes nor no")
    return typed | flags.isin(_YES)


def _at_airport_ceiling(rows: pd.DataFrame) -> "pd.Series[bool]":
    """A station that often reports 10 km or 10 miles, and never more, stops there."""
    visibility = rows["visibility_km"]
    highest = visibility.groupby(rows["station"]).transform("max")
    ceiling = (visibility == highest) & highest.round(1).isin([10.0, 16.0, 16.1])
    return ceiling & (ceiling.groupby(rows["station"]).transform("sum") >= 10)


def _completed(frame: pd.DataFrame) -> pd.DataFrame:
    """Each measure of humidity filled from the other, and the conventions applied."""
    air, dew = frame["air_temperature_c"], frame["dew_point_c"]
    humidity = frame["relative_humidity_pct"].clip(upper=100)
    four_nines = frame["visibility_km"] == 9.999  # METAR's code for 10 km or more
    return frame.assign(
        lon=frame["lon"].where(frame["lon"] < 180, frame["lon"] - 360),
        dew_point_c=dew.where(dew.notna(), dew_point(air, humidity)),
        relative_humidity_pct=humidity.where(humidity.notna(), relative_humidity(air, dew)),
        visibility_km=frame["visibility_km"].mask(four_nines, 10.0),
        visibility_capped=frame["visibility_capped"].astype(bool) | four_nines,
    )


def _usable(frame: pd.DataFrame) -> pd.DataFrame:
    placed = frame.dropna(subset=_ESSENTIAL).drop_duplicates()
    return placed.sort_values(["time", "station"], kind="stable", ignore_index=True)


SOURCE = Source(
    name="reports",
    credit="Visibility reports supplied by the user",
    options=Options,
    read=_read,
    check=check_not_shrunk,
)

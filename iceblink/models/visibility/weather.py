"""What a view holds for visibility: reports, analyses and weather runs, as tables of cells."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from iceblink.errors import NotEnoughData
from iceblink.models.arrays import Array
from iceblink.models.contract import View
from iceblink.models.visibility import features
from iceblink.models.visibility.calibration import EAST, LEADS, MODEL_VISIBILITY, NORTH
from iceblink.models.visibility.chains import on_the_hour
from iceblink.models.visibility.metrics import ICE_FRACTION

REPORT_SOURCES = ("reports", "ghcnh", "icoads")
FORECASTERS = ("gfs", "ecmwf")
ANALYSES = {"era5": "weather", "gfs": "analyses", "ecmwf": "analyses"}
"""In order of preference."""
EVIDENCE_DAYS = 21
ICE = "ice_fraction"
VARIABLES = (*features.WEATHER, features.SURFACE, EAST, NORTH, MODEL_VISIBILITY, ICE)
STEPS = pd.to_timedelta(LEADS, unit="h")


@dataclass(frozen=True)
class Cells:
    """Some cells of a grid, by row and column, with the grid's sea mask."""

    lat: Array
    lon: Array
    sea: Array
    row: Array
    column: Array

    def __len__(self) -> int:
        return len(self.row)

    def take(self, chosen: Array) -> "Cells":
        return Cells(self.lat, self.lon, self.sea, self.row[chosen], self.column[chosen])

    def holding(self, reports: pd.DataFrame) -> Array:
        """Which of the cells each report lies in, or -1."""
        number = np.full(self.sea.shape, -1)
        number[self.row, self.column] = np.arange(len(self))
        row, column = _indices(self.lat, self.lon, reports["lat"], reports["lon"])
        return np.where(row < 0, -1, number[row, column])


def _indices(lats: Array, lons: Array, lat: object, lon: object) -> tuple[Array, Array]:
    """Rows and columns on a grid that goes round the pole; the row is -1 south of it."""
    row = np.rint((np.asarray(lat) - lats[0]) / (lats[1] - lats[0])).astype(int)
    column = np.rint((np.asarray(lon) - lons[0]) / (lons[1] - lons[0])).astype(int)
    return row.clip(-1, len(lats) - 1), column % len(lons)


def time_of(field: xr.Dataset) -> pd.Timestamp:
    return pd.DatetimeIndex(field["time"].to_numpy().ravel())[0]


def forecast_cells(field: xr.Dataset) -> Cells:
    """The sea and the coast beside it, where stations stand."""
    first = field.isel(time=0, step=0, missing_dims="ignore")
    sea = first["sea"].to_numpy() > 0
    beside = np.any([np.roll(sea, shift, axis=1) for shift in range(-2, 3)], axis=0)
    padded = np.pad(beside, ((1, 1), (0, 0)))
    covered = (padded[:-2] | beside | padded[2:]) & first[features.AIR].notnull().to_numpy()
    return Cells(
        first["lat"].to_numpy(), first["lon"].to_numpy(), sea & covered, *np.nonzero(covered)
    )


def conditions(field: xr.Dataset, cells: Cells, times: pd.DatetimeIndex) -> pd.DataFrame:
    """A field's weather, one row per time and cell, with all cells of a time together."""
    lat, lon = cells.lat[cells.row], cells.lon[cells.column]
    row, column = _indices(field["lat"].to_numpy(), field["lon"].to_numpy(), lat, lon)
    table = {
        name: field[name].to_numpy()[..., row, column].ravel().astype(np.float32)
        for name in VARIABLES
        if name in field
    }
    place = {"track": np.arange(len(cells)), "lat": lat, "lon": lon}
    table |= {name: np.tile(values, len(times)) for name, values in place.items()}
    rows = pd.DataFrame(table).assign(time=times.repeat(len(cells)))
    # No ship reports the skin temperature of ice or land, so no model has learnt it.
    water = np.tile(cells.sea[cells.row, cells.column], len(times))
    water &= ~(features.numbers(rows, ICE) >= ICE_FRACTION)
    rows[features.SURFACE] = np.where(water, features.numbers(rows, features.SURFACE), np.nan)
    return rows


def run_conditions(run: xr.Dataset, cells: Cells) -> pd.DataFrame:
    rows = conditions(run, cells, time_of(run) + STEPS)
    return rows.assign(lead=LEADS.repeat(len(cells)))


def all_reports(view: View) -> pd.DataFrame:
    tables = [view.table(source, name) for source in REPORT_SOURCES for name in view.series(source)]
    found = [table for table in tables if table is not None]
    if not found:
        raise NotEnoughData(
            "there are no visibility reports; run `iceblink ingest ghcnh` or "
            "`iceblink ingest reports FILE`"
        )
    joined = pd.concat(found, ignore_index=True)
    joined = joined.drop_duplicates(["time", "station", "lat", "lon"])
    return joined.sort_values(["time", "station"], kind="stable", ignore_index=True)


def synoptic_reports(view: View) -> pd.DataFrame:
    return on_the_hour(view.once(all_reports))


def fields(
    view: View, source: str, series: str, since: pd.Timestamp | None
) -> Iterator[xr.Dataset]:
    """Each run or analysis in turn, so that only one part is in memory."""
    for part in view.grids(source, series, since).values():
        for at, time in enumerate(part.indexes["time"]):
            if since is None or time >= since:
                yield part.isel(time=at)


def whole_runs(view: View, provider: str, since: pd.Timestamp) -> Iterator[xr.Dataset]:
    for run in fields(view, provider, "runs", since):
        complete = STEPS.isin(run.indexes["step"]).all() and set(features.WEATHER) <= set(run)
        if complete and all(run[name].sel(step=STEPS).notnull().all() for name in features.WEATHER):
            yield run.sel(step=STEPS)


@dataclass(frozen=True)
class Weather:
    """The weather known for one issue."""

    cells: Cells
    provider: str | None
    """Whose run starts at the time of issue, if anyone's."""
    run: xr.Dataset | None
    analyses: dict[str, dict[pd.Timestamp, xr.Dataset]]
    """By provider, in order of preference, and time."""

    def analysis(self, time: pd.Timestamp) -> tuple[str, xr.Dataset] | None:
        held = ((name, own[time]) for name, own in self.analyses.items() if time in own)
        return next(held, None)

    @property
    def analysed(self) -> list[pd.Timestamp]:
        return sorted({time for own in self.analyses.values() for time in own})


def current_run(view: View) -> tuple[str, xr.Dataset] | tuple[None, None]:
    runs = ((name, run) for name in FORECASTERS for run in whole_runs(view, name, view.issued))
    return next(runs, (None, None))


def known_weather(view: View) -> Weather:
    since = view.issued - pd.Timedelta(days=EVIDENCE_DAYS)
    analyses = {
        source: {time_of(f): f for f in fields(view, source, series, since)}
        for source, series in ANALYSES.items()
    }
    provider, run = view.once(current_run)
    return Weather(forecast_cells(_newest(view) if run is None else run), provider, run, analyses)


def _newest(view: View) -> xr.Dataset:
    """The newest stored field, however old: it still shows where the sea is."""
    held = [view.grids(source, series) for source, series in ANALYSES.items()]
    held += [view.grids(provider, "runs") for provider in FORECASTERS]
    last = [parts[list(parts)[-1]].isel(time=-1) for parts in held if parts]
    if not last:
        raise NotEnoughData("no weather is stored; run `iceblink ingest gfs`")
    return max(last, key=time_of)

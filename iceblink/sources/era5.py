"""ERA5 through the Climate Data Store. With no key nothing is pulled."""

import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

import pandas as pd
import xarray as xr
from pydantic import Field, SecretStr

from iceblink.errors import BadInput
from iceblink.section import Section
from iceblink.sources.gridded import batches
from iceblink.sources.gridded.times import time_index
from iceblink.sources.gridded.years import due_years, last_whole_month, wanted
from iceblink.sources.reanalysis import orders, series
from iceblink.sources.reanalysis.cds import Order, Store, find_account
from iceblink.sources.reanalysis.files import open_era5
from iceblink.sources.source import Batch, Data, Remote, Request, Source, Want
from iceblink.sources.weather.grid import SOUTH, STEP_DEG, to_weather

log = logging.getLogger(__name__)

FIRST = pd.Timestamp("1940-01-01")
DELAY = pd.Timedelta(days=5)
MONTHLY_DELAY = pd.Timedelta(days=36)
# The preliminary ERA5T values have been replaced by this long after their month began.
FINAL_AFTER = pd.DateOffset(months=4)
ROLES = ("wind", "wind_squared", "pressure")


class Options(Section):
    key: SecretStr | None = None
    url: str | None = None
    rc_file: Path = Path("~/.cdsapirc")
    hourly_dataset: str = "reanalysis-era5-single-levels"
    monthly_dataset: str = "reanalysis-era5-single-levels-monthly-means"
    wait_seconds: Annotated[float, Field(ge=0)] = 300
    backfill_wait_seconds: Annotated[float, Field(ge=0)] = 21_600
    years_per_request: Annotated[int, Field(ge=1, le=10)] = 5
    days: Annotated[int, Field(ge=1, le=366)] = 21
    hours: Annotated[tuple[Annotated[int, Field(ge=0, le=23)], ...], Field(min_length=1)] = (12,)
    grid_step: Annotated[float, Field(ge=0.25, le=5)] = STEP_DEG


def remotes(request: Request[Options]) -> Iterator[Remote]:
    if (store := _store(request)) is None:
        return
    placed: set[str] = set()
    for order in _orders(request, store):
        if store.halted:
            return
        if order.name not in placed:
            placed.add(order.name)
            url = f"cds://{order.dataset}/{order.name}.nc"
            read_order = partial(_read_order, order, request)
            yield Remote(url, partial(_fetch, order, store, request), read_order, optional=True)


def read(path: Path, request: Request[Options]) -> list[Batch]:
    """A user's own download feeds whichever series its area and variables allow."""
    fields = open_era5(path)
    found = _surface_from_file(fields)
    if fields.attrs["monthly"]:
        found += _arctic_from_file(fields)
    elif {"t2m", "d2m", "u10", "v10", "msl"} <= set(fields) and _is_arctic_sea(fields):
        whole = fields.sizes["lon"] * _step(fields) > 359
        found += _weather(fields, request, "" if whole else f"_{batches.grid_label(fields)}")
    return found or [_unused(path, fields)]


def check(batch: Batch, before: Data) -> None:
    if batch.series == "arctic" or batch.series.split("/")[0] in ROLES:
        batches.check_not_emptied(batch, before)


def probe(request: Request[Options]) -> str:
    store = _store(request)
    return store.probe(request.options.monthly_dataset) if store else "no key, so not pulled"


def _store(request: Request[Options]) -> Store | None:
    options = request.options
    if (account := find_account(options.url, options.key, options.rc_file)) is None:
        return None
    wait = options.backfill_wait_seconds if request.period else options.wait_seconds
    return Store(account, request.downloader, request.workspace / "jobs", wait)


def _orders(request: Request[Options], store: Store) -> Iterator[Order]:
    """Unfinished jobs come first, so that what they bring is not ordered again."""
    options, newest = request.options, last_whole_month(request.now - DELAY)
    named = {want.series: want for want in request.wants if want.source == "era5"}
    winds = wanted(request, "era5", ROLES)
    yield from (
        o for o in store.unfinished() if o.series in named or (o.series == "wind" and winds)
    )
    if "weather" in named:
        days = _due_days(request, named["weather"])
        yield from orders.weather_orders(options.hourly_dataset, days, options.hours)
    if "arctic" in named:
        years = due_years(request, named["arctic"], "arctic", FIRST, newest)
        yield from orders.arctic_orders(options.monthly_dataset, years, options.years_per_request)
    for box, want in winds:
        for months in due_years(request, want, f"wind/era5/{box.label}", FIRST, newest):
            yield orders.wind_order(options.hourly_dataset, months, box)


def _due_days(request: Request[Options], want: Want) -> pd.DatetimeIndex:
    """The days not stored to their last hour, and those whose final values have come."""
    last_hour = pd.Timedelta(hours=max(request.options.hours))
    newest = (request.now - DELAY - last_hour).normalize()
    recent = want.since or newest - pd.Timedelta(days=request.options.days - 1)
    start, end = request.period or (recent, newest)
    days = pd.date_range(max(start, FIRST), min(end, newest), normalize=True)
    stored = request.stored("era5", "weather")
    lacking = [day for day in days if (stored.get(f"{day:%Y-%m-%d}") or FIRST) < day + last_hour]
    marked = (pd.Timestamp(path.name) for path in (request.workspace / "era5t").glob("????-??-??"))
    return pd.DatetimeIndex(sorted({*lacking, *(day for day in marked if _is_final(day, request))}))


def _is_final(day: pd.Timestamp, request: Request[Options]) -> bool:
    return day.replace(day=1) + FINAL_AFTER <= request.now


def _read_order(order: Order, request: Request[Options], path: Path) -> list[Batch]:
    """The store trims a request at its embargo and succeeds, so only what came is stored."""
    if order.series == "weather":
        return _weather(open_era5(path), request)
    fields = open_era5(path, orders.MONTHLY_STEP_DEG)
    if order.series == "arctic":
        return _arctic_years(fields)
    box = orders.box_of(order)
    found = series.surface_months(fields)
    return [batch for field in found for batch in batches.pulled(field, "era5", box, MONTHLY_DELAY)]


def _fetch(order: Order, store: Store, request: Request[Options], target: Path) -> None:
    """Days that came as ERA5T are marked, to be pulled again."""
    store.fetch(order, target)
    for day in orders.days_of(order) if order.series == "weather" else ():
        marker = request.workspace / "era5t" / f"{day:%Y-%m-%d}"
        if _is_final(day, request):
            marker.unlink(missing_ok=True)
        else:
            marker.parent.mkdir(exist_ok=True)
            marker.touch()


def _weather(fields: xr.Dataset, request: Request[Options], suffix: str = "") -> list[Batch]:
    weather = to_weather(fields, request.options.grid_step).drop_attrs(deep=False)
    days = time_index(weather).strftime("%Y-%m-%d")
    weather = weather.assign_attrs(provider="era5")
    return [
        Batch("weather", weather.isel(time=days == d), DELAY, d + suffix) for d in days.unique()
    ]


def _arctic_years(fields: xr.Dataset) -> list[Batch]:
    if not series.covers_arctic(fields):
        raise BadInput("the monthly means do not cover the Arctic north of 60N")
    table = series.arctic_means(fields)
    if lacking := [name for name in series.PREDICTORS if name not in table]:
        raise BadInput(f"the monthly means lack the fields for {', '.join(lacking)}")
    return [
        Batch("arctic", rows.reset_index(drop=True), MONTHLY_DELAY, str(year))
        for year, rows in table.dropna().groupby(table["time"].dt.year)
    ]


def _surface_from_file(fields: xr.Dataset) -> list[Batch]:
    """Hourly fields count only if some month has most of its days."""
    days = time_index(fields).normalize().unique()
    if not fields.attrs["monthly"] and days.to_period("M").value_counts().max() < 21:
        return []
    return [batches.from_file(field, "era5") for field in series.surface_months(fields)]


def _arctic_from_file(fields: xr.Dataset) -> list[Batch]:
    if not series.covers_arctic(fields) or (table := series.arctic_means(fields)).empty:
        return []
    part = "_".join([batches.span_label(fields), *table.columns[1:]])
    return [Batch("arctic", table, MONTHLY_DELAY, part)]


def _is_arctic_sea(fields: xr.Dataset) -> bool:
    return bool(fields["lat"].max() >= SOUTH) and ("lsm" in fields or "sst" in fields)


def _step(fields: xr.Dataset) -> float:
    return float(fields["lon"].diff("lon").median())


def _unused(path: Path, fields: xr.Dataset) -> Batch:
    """Kept all the same: the file is sound, and a later product may want it."""
    names, grid = sorted(map(str, fields)), batches.grid_label(fields)
    log.warning(
        "%s is stored, but no product reads %s on %s. Sea ice takes monthly means of all of "
        "60-90N; carbon monthly si10 or msl; visibility t2m, d2m, u10, v10, msl and lsm or sst "
        "north of 65N",
        *(path.name, ", ".join(names), grid),
    )
    first, last = time_index(fields)[[0, -1]].strftime("%Y-%m-%dT%H")
    return Batch(f"unused/{'_'.join(names)[:60]}/{grid}", fields, DELAY, f"{first}_{last}")


SOURCE = Source(
    name="era5",
    credit="Contains modified Copernicus Climate Change Service information (ERA5)",
    options=Options,
    read=read,
    remotes=remotes,
    check=check,
    stale_after=pd.Timedelta(days=75),
    probe=probe,
)

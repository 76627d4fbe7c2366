"""Which runs and analyses of a weather centre are pulled, and what is stored of them."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, TypeVar

import pandas as pd
import xarray as xr
from pydantic import AfterValidator, Field

from iceblink.errors import BadInput
from iceblink.section import Section
from iceblink.sources.download import shown
from iceblink.sources.source import Batch, Remote, Request, Source
from iceblink.sources.weather.fetch import Centre, Fetcher
from iceblink.sources.weather.grib import read_grib
from iceblink.sources.weather.grid import SOUTH, STEP_DEG, to_weather

RUNS, ANALYSES = "runs", "analyses"
STEP_HOURS = tuple(range(0, 73, 6))
STEPS = pd.to_timedelta(STEP_HOURS, unit="h")
DAY = pd.Timedelta(days=1)
_MARGIN_DEG = 5  # the coarsest grid needs a row this far south to interpolate from


def _is_cycle(hour: int) -> int:
    if hour not in (0, 6, 12, 18):
        raise ValueError("runs start at 0, 6, 12 or 18 UTC")
    return hour


def _fits_the_grid(step: float) -> float:
    if step not in (0.25, 0.5, 1, 2.5, 5):
        raise ValueError("choose 0.25, 0.5, 1, 2.5 or 5 degrees")
    return step


Hours = Annotated[tuple[Annotated[int, AfterValidator(_is_cycle)], ...], Field(min_length=1)]
Mirrors = Annotated[tuple[str, ...], Field(min_length=1)]


class RunOptions(Section):
    urls: Mirrors
    analysis_hours: Hours = (0, 12)
    analysis_days: Annotated[int, Field(ge=0, le=366)] = 21
    grid_step: Annotated[float, AfterValidator(_fits_the_grid)] = STEP_DEG
    skip_if_other_has: bool = True


OptionsT = TypeVar("OptionsT", bound=RunOptions)


def weather_source(centre: Centre, options: type[OptionsT], credit: str) -> Source[OptionsT]:
    """The source of a centre's whole `runs` and of its `analyses`."""
    return Source(
        name=centre.name,
        credit=credit,
        options=options,
        read=partial(_read, centre),
        remotes=partial(_remotes, centre),
        stale_after=2 * DAY,
        probe=partial(_probe, centre),
    )


def _remotes(centre: Centre, request: Request[OptionsT]) -> Iterator[Remote]:
    options, fetcher = request.options, _fetcher(centre, request)
    latest = request.now - centre.delay
    first = latest - options.analysis_days * DAY
    if request.period:
        first, latest = request.period[0], min(latest, request.period[1] + DAY * 0.99)
        for run in _absent(centre, request, RUNS, _cycles(first, latest, _run_hours(request))):
            yield _remote(fetcher, run, STEP_HOURS)
    else:
        # The run before the newest is asked for only if the newest has just failed.
        for run in _cycles(latest - 2 * DAY, latest, _run_hours(request))[:2]:
            held = _held(centre, request, RUNS)
            if not any(_part(run) <= part <= _part(request.now) for part in held):
                yield _remote(fetcher, run, STEP_HOURS)
    for run in _absent(centre, request, ANALYSES, _cycles(first, latest, options.analysis_hours)):
        yield _remote(fetcher, run, (0,))


def _run_hours(request: Request[OptionsT]) -> list[int]:
    """Products name the runs that they issue from as their want's variables, such as "00"."""
    return [int(hour) for want in request.wants for hour in want.variables] or [0]


def _fetcher(centre: Centre, request: Request[OptionsT]) -> Fetcher:
    return Fetcher(centre, request.downloader, [url.rstrip("/") for url in request.options.urls])


def _cycles(first: pd.Timestamp, last: pd.Timestamp, hours: Sequence[int]) -> list[pd.Timestamp]:
    """The runs between two times, newest first."""
    every = pd.date_range(first.ceil("6h"), last, freq="6h")
    return [run for run in every[::-1] if run.hour in hours]


def _held(centre: Centre, request: Request[OptionsT], series: str) -> set[str]:
    sources = [centre.name, centre.fallback] if request.options.skip_if_other_has else [centre.name]
    return {part for source in sources for part in request.stored(source, series)}


def _absent(
    centre: Centre, request: Request[OptionsT], series: str, runs: list[pd.Timestamp]
) -> list[pd.Timestamp]:
    held = _held(centre, request, series)
    return [run for run in runs if _part(run) not in held]


def _part(run: pd.Timestamp) -> str:
    return f"{run:%Y-%m-%dT%H}"


def _remote(fetcher: Fetcher, run: pd.Timestamp, hours: Sequence[int]) -> Remote:
    url = f"{shown(fetcher.mirrors[0])}/{fetcher.centre.paths(run, hours[-1])[0]}"
    return Remote(url, fetch=partial(fetcher.fetch, run, hours), optional=len(hours) == 1)


def _probe(centre: Centre, request: Request[OptionsT]) -> str:
    fetcher, latest = _fetcher(centre, request), request.now - centre.delay
    run = _cycles(latest - 2 * DAY, latest, _run_hours(request))[1]
    fetcher.spans(fetcher.mirrors[0], run, STEP_HOURS[-1])
    return f"the run of {run:%Y-%m-%d %H}Z lists every field at +{STEP_HOURS[-1]} h"


def _read(centre: Centre, path: Path, request: Request[OptionsT]) -> list[Batch]:
    fields = read_grib(path, south=SOUTH - _MARGIN_DEG)
    if fields.attrs["centre"] != centre.code:
        raise BadInput(f"{path.name} is from centre {fields.attrs['centre']}, not {centre.name}")
    batches = []
    for run in fields.indexes["time"]:
        weather = to_weather(_whole(centre, fields.sel(time=[run])), request.options.grid_step)
        _check_coverage(weather)
        weather.attrs["provider"] = centre.name
        batches.append(Batch(ANALYSES, weather.isel(step=0, drop=True), centre.delay, _part(run)))
        if weather.sizes["step"] > 1:
            batches.append(Batch(RUNS, weather, centre.delay, _part(run)))
    return batches


def _whole(centre: Centre, run: xr.Dataset) -> xr.Dataset:
    """One run's analysis alone, or all of its steps with every field at each."""
    hours = pd.TimedeltaIndex(run.indexes["step"]) / pd.Timedelta(hours=1)
    filled = run.notnull().any(["time", "lat", "lon"])
    held = {str(name): set(hours[layers.to_numpy()]) for name, layers in filled.items()}
    present = set().union(*held.values())
    if present == {0}:
        # Older analyses have no visibility; `to_weather` says what else one cannot do without.
        return run.sel(step=STEPS[:1]).drop_vars([name for name in held if not held[name]])
    title = f"the run of {run.indexes['time'][0]:%Y-%m-%d %H}Z"
    if lacking := _lacking(present):
        fix = "a file must hold an analysis alone or every sixth hour to +72 h (join them with cat)"
        raise BadInput(f"{title} lacks {lacking}; {fix}")
    for name in centre.fields:
        if name != "lsm" and (lacking := _lacking(held.get(name, set()))):
            raise BadInput(f"{title} lacks {name} at {lacking}")
    return run.sel(step=STEPS)


def _lacking(hours: set[float]) -> str:
    return ", ".join(f"+{hour} h" for hour in STEP_HOURS if hour not in hours)


def _check_coverage(weather: xr.Dataset) -> None:
    for name, variable in weather.items():
        if 0 < (known := float(variable.notnull().mean())) < 1:
            raise BadInput(f"{name} covers only {known:.1%} of the grid north of {SOUTH:g}N")
    if weather["air_temperature_c"].isnull().all() or not weather["sea"].any():
        raise BadInput(f"the weather has no sea north of {SOUTH:g}N")

"""Homes whose every provider is simulated on loopback, and made-up files to give them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.visibility.cycle import free_port
from iceblink import plugins
from iceblink.settings import merged
from iceblink.simulation import atmosphere, psmsl, socat, world
from iceblink.simulation.server import Server

# Neither the first run of a refit period nor its last.
NOW = pd.Timestamp("2025-10-14 09:00")


def publish(
    server: Server, home: Path, names: Sequence[str], now: pd.Timestamp = NOW, **changes: Any
) -> dict[str, Any]:
    """The demo's settings at `now`, with `changes` merged into them."""
    settings = world.simulated_settings(server, names, now) | {"clock": now.to_pydatetime()}
    settings["server"] = {"prefect_port": free_port(), "web_port": free_port()}
    settings = merged(settings, changes)
    world.write_settings(home, settings)
    return settings


def publish_defaults(
    server: Server, home: Path, names: Sequence[str], now: pd.Timestamp, **changes: Any
) -> dict[str, Any]:
    """The same with each product's default options: the models at their full size."""
    settings = publish(server, home, names, now, **changes) | {"products": {}}
    world.write_settings(home, settings)
    return settings


def default_of(source: str, *names: str) -> dict[str, Any]:
    defaults = plugins.module("source", source).SOURCE.options()
    return {name: getattr(defaults, name) for name in names}


def publish_gauges(server: Server, count: int, now: pd.Timestamp = NOW) -> None:
    """Scattered about the simulated Mediterranean ones, with records of varied length and delay."""
    random, stations = np.random.default_rng(count), []
    for number in range(count):
        near = psmsl.STATIONS[number % 8]
        lat, lon = random.normal((near.lat, near.lon), 0.3)
        first, late = int(random.integers(1960, 2010)), int(random.integers(6, 24))
        stations.append(psmsl.Station(number + 1, f"G{number}", lat, lon, first, months_late=late))
    files = {each.id: psmsl.data_file(psmsl.levels(each, now)) for each in stations}
    server.files[psmsl.PATH] = psmsl.extraction(stations, files, now.replace(day=1))


def write_reports(path: Path, count: int) -> Path:
    random = np.random.default_rng(count)
    hours = np.sort(random.integers(24, 3 * 365 * 24, count))[::-1]
    times = NOW.floor("D") - pd.to_timedelta(hours, unit="h")
    lat, lon = random.uniform((65, -30), (82, 60), (count, 2)).round(2).T
    stations = np.char.add("ship-", random.integers(500, size=count).astype(str))
    rows = pd.DataFrame({"time": times, "station": stations, "lat": lat, "lon": lon})
    rows = rows.assign(**dict(atmosphere.observed(times, lat, lon).items()))
    rows.to_csv(path, index=False, float_format="%.2f")
    return path


def write_samples(path: Path) -> Path:
    socat.samples(2019, 2024).to_csv(path, index=False)
    return path


def write_route(path: Path) -> Path:
    path.write_text("lat,lon\n69.7,33.5\n70.4,58.0\n73.5,70.0\n")
    return path

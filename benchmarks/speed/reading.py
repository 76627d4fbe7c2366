"""The demo, and then each feature that reads an archive, on the demo's home."""

import sys
from functools import partial
from pathlib import Path

import httpx

from benchmarks.archive.growth import UNUSED_LIMITS, Server, served
from benchmarks.speed import homes, report
from benchmarks.speed.measure import Cost, command, program, python, watching
from iceblink import Archive
from iceblink.service import status
from iceblink.service.estimating import estimate
from iceblink.service.home import Home

REQUESTS, ROWS = 20, 1000
LIBRARIES = """
from iceblink.collector import collect_less_often
collect_less_often()
import pandas, sqlmodel, typer
"""
PAGES = {
    "Status": "/api/status",
    "Query of a series": "/api/products/sea-ice/forecasts",
    "Query of a point": "/api/products/visibility/forecasts?at=70.4,58",
    "Skill": "/api/products/sea-ice/skill",
    "Alerts": "/api/alerts",
    "Front page": "/",
}


def ask(method: str, product: str, asked: dict[str, str], home: Home) -> object:
    return getattr(Archive(home.settings.home), method)(product, **asked)


def freshness(home: Home) -> object:
    return status.sources(home), [status.product(home, name) for name in home.enabled]


def fetch(server: Server, path: str, repeats: int = REQUESTS) -> Cost:
    """Forecasts are asked for in new words each time, or the server would have kept them."""
    client, process = server
    with watching(process.pid) as cost:
        for _ in range(repeats):
            new = {"limit": next(UNUSED_LIMITS)} if "/forecasts" in path else {}
            client.get(httpx.URL(path).copy_merge_params(new)).raise_for_status()
    return cost.each_of(repeats)


def run(folder: Path) -> None:
    home = folder / "demo"
    report.heading("The demo, and reading its archive", report.COSTS)
    report.row("Demo", "command", command(home, "demo", "--home", home), 120)
    reports = homes.write_reports(folder / "reports.csv", ROWS)
    _commands(home, folder, reports)
    _calls(home, reports)
    _requests(home)


def _commands(home: Path, folder: Path, reports: Path) -> None:
    for work, aim, words in (
        ("Help", 0.5, ["--help"]),
        ("Status", 0.5, ["status"]),
        ("Query of a series", 1, ["query", "sea-ice"]),
        ("Query of a point", 1, ["query", "visibility", "--at", "70.4,58"]),
    ):
        report.row(work, "command", command(home, *words, repeats=3), aim)
    libraries = program(home, sys.executable, "-c", LIBRARIES)
    report.row("Importing pandas, SQLModel and Typer alone", "", libraries)
    samples = homes.write_samples(folder / "samples.csv")
    for work, words in {
        "Grid as NetCDF": ["query", "visibility", "--format", "netcdf"],
        "Skill": ["skill", "sea-ice"],
        "Alerts": ["alerts"],
        "Route": ["route", homes.write_route(folder / "route.csv")],
        "Estimate of visibility": ["estimate", "visibility", reports],
        "Estimate of carbon": ["estimate", "carbon", samples],
        "Figure": ["plot", "sea-ice"],
        "Backup": ["backup", folder / "backup"],
    }.items():
        report.row(work, "command", command(home, *words))


def _calls(home: Path, reports: Path) -> None:
    with python(home) as call:
        for work, function in {
            "Status": freshness,
            "Query of a series": partial(ask, "query", "sea-ice", {}),
            "Query of a point": partial(ask, "query", "visibility", {"at": "70.4,58"}),
            "Skill": partial(ask, "skill", "sea-ice", {}),
            "Estimate of visibility": partial(estimate_visibility, reports),
        }.items():
            report.row(work, "Python", call(function, repeats=3))


def estimate_visibility(reports: Path, home: Home) -> object:
    return estimate(home, "visibility", reports)


def _requests(home: Path) -> None:
    with served(home) as server:
        for work, path in PAGES.items():
            fetch(server, path, repeats=1)
            report.row(work, "HTTP", fetch(server, path))
        report.row("Figure, not yet cached", "HTTP", fetch(server, "/figures/sea-ice/fan.png", 1))

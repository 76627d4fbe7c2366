"""The cycles with default options, from the command and from the service's schedules."""

import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
import pandas as pd
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from benchmarks.speed import homes, report
from benchmarks.speed.measure import ICEBLINK, Cost, command, in_home, program, watching
from iceblink.service.home import Home
from iceblink.service.ingest import pull
from iceblink.simulation import ghcnh
from iceblink.simulation.server import Server

MONTHLY, GAUGES = ("sea-ice", "carbon", "sea-level"), 80
POLL_SECONDS, PATIENCE_SECONDS = 0.5, 1800
EMPTY_FLOW = """
import iceblink.flows
from iceblink.cli import running
running.start_prefect(running.open_home())
from prefect import flow
flow(lambda: None, name="empty")()
"""


def prefect(folder: Path) -> None:
    report.heading("Prefect's start-up: a flow that does nothing", report.COSTS)
    for work in ("In a new home", "In a home that has run before"):
        report.row(work, "command", program(folder / "empty", sys.executable, "-c", EMPTY_FLOW))


def monthly(folder: Path) -> None:
    home = folder / "monthly"
    report.heading("The monthly cycle: sea ice, carbon and sea level", report.COSTS)
    with Server() as server:
        for work, months in (("First month, with every fit", 0), ("Next month", 1)):
            now = homes.NOW + pd.DateOffset(months=months)
            homes.publish_defaults(server, home, MONTHLY, now)
            homes.publish_gauges(server, GAUGES, now)
            report.row(f"{work}, downloads included", "command", command(home, "run"), 300)
        report.row("Nothing new", "command", command(home, "run"), 10)


def daily(folder: Path) -> None:
    home = folder / "daily"
    report.heading("The daily cycle: visibility, after download", report.COSTS)
    with Server() as server:
        _download_weather(server, home, day=0)
        report.row("First day, with every fit", "command", command(home, "run", "--offline"), 30)
        _download_weather(server, home, day=1)
        report.row("Next day", "command", command(home, "run", "--offline"), 30)
        report.row("Nothing new", "command", command(home, "run"), 10)
        with _service(home) as (client, pid):
            report.row("Nothing new", "scheduled", _scheduled(client, pid), 10)
            _download_weather(server, home, day=2)
            report.row("Next day", "scheduled", _scheduled(client, pid), 30)


def _download_weather(server: Server, folder: Path, day: int) -> None:
    """The messages are coarse, but the grids and reports that are stored have the real size."""
    now = homes.NOW + pd.Timedelta(days=day)
    sources = {
        name: homes.default_of(name, "grid_step", "analysis_days") for name in ("gfs", "ecmwf")
    }
    sources["ghcnh"] = homes.default_of("ghcnh", "years")
    homes.publish_defaults(server, folder, ["visibility"], now, sources=sources)
    ghcnh.simulate(server, now, full=True)
    download(folder, "visibility")


def download(folder: Path, product: str) -> None:
    home = Home.open(folder)
    for source in home.product(product).sources:
        if problems := pull(home, source).problems:
            raise SystemExit(problems[0])


@contextmanager
def _service(home: Path) -> Iterator[tuple[httpx.Client, int]]:
    """Ready once the run that it starts with has ended."""
    words, port = [*ICEBLINK, "serve"], Home.open(home).settings.server.prefect_port
    with (
        (home / "serve.log").open("w") as log,
        subprocess.Popen(words, env=in_home(home), stdout=log, stderr=log) as service,
        httpx.Client(base_url=f"http://127.0.0.1:{port}/api", trust_env=False) as client,
    ):
        try:
            with watching(service.pid) as cost:
                _wait(client, service.pid, ())
            report.row("Start of `serve`, to the end of its first run", "scheduled", cost)
            yield client, service.pid
        finally:
            service.terminate()


def _scheduled(client: httpx.Client, pid: int) -> Cost:
    """From a tick to the end of its run, with the service's own processes counted."""
    deployment = _ask(client, "GET", "/deployments/name/issue/visibility")
    earlier = [run["id"] for run in _ended(client)]
    with watching(pid) as cost:
        _ask(client, "POST", f"/deployments/{deployment['id']}/create_flow_run", {})
        _wait(client, pid, earlier)
    return cost


def _ended(client: httpx.Client) -> list[Any]:
    states = {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]}}
    wanted = {"deployments": {"name": {"any_": ["visibility"]}}, "flow_runs": {"state": states}}
    return list(_ask(client, "POST", "/flow_runs/filter", wanted))


@retry(
    retry=retry_if_exception_type(httpx.HTTPError),
    stop=stop_after_delay(300),
    wait=wait_fixed(POLL_SECONDS),
    reraise=True,
)
def _ask(client: httpx.Client, method: str, path: str, body: object = None) -> Any:
    """The server may be starting, and it answers 503 while its database is busy."""
    return client.request(method, path, json=body).raise_for_status().json()


def _wait(client: httpx.Client, pid: int, earlier: Sequence[str]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (runs := [run for run in _ended(client) if run["id"] not in earlier]):
        if time.monotonic() > deadline:
            raise SystemExit(f"no scheduled run ended in process {pid}")
        time.sleep(POLL_SECONDS)
    if runs[0]["state_type"] != "COMPLETED":
        raise SystemExit(f"the scheduled run failed: {runs[0]['state']['message']}")

"""What the measurements of durability share: two cheap products, and a cycle without Prefect."""

import os
import sys
import traceback
from contextlib import contextmanager
from pathlib import Path
from socketserver import ThreadingTCPServer
from tempfile import TemporaryDirectory
from threading import Thread

import numpy as np
import pandas as pd
import xarray as xr

from benchmarks.operations.frost_product import STATIONS
from benchmarks.operations.frost_source import DAYS_ON_OFFER
from iceblink import plugins
from iceblink.alerts import outbox
from iceblink.errors import describe
from iceblink.service import alerting, due, ingest, issuing, verifying

RIVER = Path(__file__).resolve().parents[2] / "examples" / "river"
ENTRY_POINTS = """
[iceblink.products]
river = river_product
frost = benchmarks.operations.frost_product
[iceblink.sources]
discharge = river_source
frost-runs = benchmarks.operations.frost_source
"""
LAT, LON = np.arange(65.0, 90, 5), np.arange(-180.0, 180, 15)
FIRST_REPORT, COLD_SPELL_DAYS = pd.Timestamp("2018-01-01"), 9


@contextmanager
def products_installed():
    with TemporaryDirectory() as folder:
        (metadata := Path(folder, "iceblink_frost-1.dist-info")).mkdir()
        (metadata / "METADATA").write_text("Name: iceblink-frost\nVersion: 1\n")
        (metadata / "entry_points.txt").write_text(ENTRY_POINTS)
        usual, sys.path = sys.path, [folder, str(RIVER), *sys.path]
        plugins._modules.cache_clear()
        try:
            yield
        finally:
            sys.path = usual
            plugins._modules.cache_clear()


@contextmanager
def serving(handler):
    """The address of a loopback server, for replies that never end."""
    with ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}/"
        finally:
            server.shutdown()


def forked(action):
    """The id of a process that exits with what `action` returns. Forking spares it the imports."""
    if child := os.fork():
        return child
    try:
        # The threads that Apprise sends from are not forked with their pool.
        if apprise := sys.modules.get("apprise.apprise"):
            apprise._shared_executor = None
        os._exit(action())
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(70)


def celsius(days):
    """Mild and cold spells in turn, so that the alert comes and goes."""
    number = (pd.DatetimeIndex(days) - FIRST_REPORT).days.to_numpy()
    return 8.0 * (-1.0) ** (number // COLD_SPELL_DAYS) + np.sin(number)


def frost_files(day, correction=0.0):
    """What the provider holds on a morning, by name. A correction revises all its history."""
    days = pd.date_range(FIRST_REPORT, day)
    table = pd.DataFrame({station: celsius(days) + correction for station in STATIONS}, days)
    rows = table.round(2).rename_axis("time").reset_index().melt("time", None, "station", "celsius")
    runs = {f"{run:%Y-%m-%d}.nc": lambda run=run: _run(run) for run in days[-DAYS_ON_OFFER:]}
    return runs | {"stations.csv": lambda: rows.to_csv(index=False).encode()}


def _run(day):
    air = celsius([day])[:, None, None] + np.cos(np.radians(LON)) - (LAT[:, None] - 70) / 10
    run = xr.Dataset(
        {"air": (("time", "lat", "lon"), air)}, {"time": [day], "lat": LAT, "lon": LON}
    )
    return bytes(run.to_netcdf(engine="scipy"))


def cycle(home, product, entering=lambda phase: None):
    """The steps of the `issue` flow. As there, one that fails is a problem and the rest go on."""
    problems, orders = [], []

    def step(phase, action):
        entering(phase)
        try:
            return action()
        except Exception as error:
            problems.append(describe(error))

    for source in home.product(product).sources:
        step("ingest", lambda source=source: problems.extend(ingest.pull(home, source).problems))
    step("training", lambda: orders.extend(due.due_orders(home, product)))
    for order in orders:
        step("training", lambda order=order: issuing.train(home, order))
        step("storing", lambda order=order: problems.extend(issuing.issue(home, order).problems))
    step("delivery", lambda: problems.extend(_notify(home, product)))
    step("storing", lambda: verifying.verify(home, product))
    return problems


def _notify(home, product):
    problems = alerting.raise_alerts(home, product)
    return problems + outbox.deliver(home.store, home.settings.destinations, home.now()).problems

import itertools
import os
import sys
import tomllib

import pandas as pd
import pytest
from aiosmtpd.controller import Controller
from hypothesis import settings
from support import ROOT, Mailbox, Slack, discharge, free_port, publish

from iceblink import plugins
from iceblink.service.home import Home
from iceblink.settings import merged
from iceblink.simulation.server import Server
from iceblink.simulation.world import simulated_settings, write_settings

REAL_DATA = ROOT.parent / "shared" / "data"
EXAMPLE = ROOT / "examples" / "river"
GUARD = ROOT / "tests" / "guard"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """No test sees the user's settings, and the example product looks installed."""
    folder = tmp_path_factory.mktemp("site")
    groups = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"]
    lines = [
        f"[{group}]\n{name} = {module}"
        for group in groups
        for name, module in groups[group].items()
    ]
    (metadata := folder / "iceblink_river-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: iceblink-river\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("\n".join(lines))
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.upper().startswith(("ICEBLINK_", "PREFECT_", "CDSAPI_", "COPERNICUSMARINE_")):
                patch.delenv(name)
        patch.setenv("HOME", str(folder))
        patch.setenv("NO_PROXY", "127.0.0.1")
        patch.setenv("ICEBLINK_HOME", str(folder / "home"))
        patch.setenv("PYTHONPATH", os.pathsep.join(map(str, (GUARD, folder, EXAMPLE))))
        patch.setattr(sys, "path", [str(folder), str(EXAMPLE), *sys.path])
        plugins._modules.cache_clear()
        yield


@pytest.fixture(scope="session")
def real_data():
    if not REAL_DATA.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("../shared/data is not there")
    return REAL_DATA


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def make_home(tmp_path):
    """A new home with these settings in its iceblink.toml."""
    numbers = itertools.count()

    def make(**table):
        folder = tmp_path / f"home{next(numbers)}"
        write_settings(folder, merged({"download": {"pause_seconds": 0}}, table))
        return Home.open(folder)

    return make


@pytest.fixture
def simulated_home(make_home, server):
    """A home for one product, whose providers are simulated as of `now`."""

    def make(product, now, **table):
        world = simulated_settings(server, [product], pd.Timestamp(now))
        return make_home(**merged(world | {"clock": pd.Timestamp(now).to_pydatetime()}, table))

    return make


@pytest.fixture
def river_home(make_home, server):
    """A home for the example product on 2020-03-05, with data to February on the server."""
    publish(server, discharge("2020-02"))
    sources = {"discharge": {"url": f"{server.url}/discharge.csv"}}
    usual = {"enabled": ["river"], "clock": "2020-03-05T00:00", "sources": sources}
    return lambda **table: make_home(**merged(usual, table))


@pytest.fixture
def mailbox():
    handler = Mailbox(free_port())
    controller = Controller(handler, hostname="127.0.0.1", port=handler.port, ready_timeout=60)
    controller.start()
    yield handler
    controller.stop()


@pytest.fixture
def slack(server, monkeypatch):
    from apprise.plugins.slack import NotifySlack

    stand_in = Slack(f"{server.url}/slack")
    server.route("/slack", stand_in.receive)
    monkeypatch.setattr(NotifySlack, "webhook_url", stand_in.webhook)
    monkeypatch.setenv("TEST_SLACK_WEBHOOK", stand_in.webhook)
    return stand_in

import itertools
import os
import sys
import tomllib
from uuid import uuid4

import pandas as pd
import pytest
import sqlalchemy as sa
from aiosmtpd.controller import Controller
from hypothesis import settings
from support import ROOT, Mailbox, Slack, discharge, free_port, publish

from iceblink import plugins
from iceblink.collector import collect_less_often
from iceblink.service.home import Home
from iceblink.settings import merged
from iceblink.simulation.server import Server
from iceblink.simulation.world import simulated_settings, write_settings

REAL_DATA = ROOT.parent / "shared" / "data"
EXAMPLE = ROOT / "examples" / "river"
GUARD = ROOT / "tests" / "guard"
USERS_VARIABLES = ("ICEBLINK_", "PREFECT_", "CDSAPI_", "COPERNICUSMARINE_", "AWS_", "FSSPEC_")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")
collect_less_often()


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
            if name.upper().startswith(USERS_VARIABLES):
                patch.delenv(name)
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        patch.setenv("HOME", str(folder))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("NO_PROXY", "127.0.0.1")
        patch.setenv("ICEBLINK_HOME", str(folder / "home"))
        patch.setenv("PYTHONPATH", os.pathsep.join(map(str, (GUARD, folder, EXAMPLE))))
        patch.setattr(sys, "path", [str(folder), str(EXAMPLE), *sys.path])
        plugins._modules.cache_clear()
        yield


@pytest.fixture(scope="session")
def real_data():
    if not REAL_DATA.is_dir():
        skip_or_fail("../shared/data is not there")
    return REAL_DATA


def skip_or_fail(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture
def new_postgres():
    """Makes an empty database on the server at TEST_POSTGRES_URL, and returns its URL."""
    if not os.environ.get("TEST_POSTGRES_URL"):
        skip_or_fail("TEST_POSTGRES_URL is not set; `source .ci/postgres` starts a server")
    server, names = sa.make_url(os.environ["TEST_POSTGRES_URL"]), []
    address = server.set(drivername="postgresql+psycopg")
    engine = sa.create_engine(address, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)

    def make():
        names.append(f"iceblink_{uuid4().hex}")
        connection.exec_driver_sql(f"CREATE DATABASE {names[-1]}")
        return server.set(database=names[-1]).render_as_string(hide_password=False)

    with engine.connect() as connection:
        yield make
        for name in names:
            connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def postgres_url(new_postgres):
    return new_postgres()


@pytest.fixture(params=["sqlite", "postgresql"])
def each_database(request):
    """Runs a test twice; the second time, every new home has a PostgreSQL database of its own."""
    return request.getfixturevalue("new_postgres") if request.param == "postgresql" else None


@pytest.fixture(scope="session")
def s3_endpoint():
    from moto.server import ThreadedMotoServer

    running = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    running.start()
    yield f"http://127.0.0.1:{running.get_host_and_port()[1]}"
    running.stop()


@pytest.fixture
def s3_url(s3_endpoint, monkeypatch):
    """A folder in a new bucket of an S3-compatible server on loopback."""
    import s3fs

    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
    s3fs.S3FileSystem().mkdir(bucket := uuid4().hex)
    return f"s3://{bucket}/archive"


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def make_home(tmp_path, request):
    """A new home with these settings in its iceblink.toml."""
    numbers = itertools.count()
    on_each = "each_database" in request.fixturenames
    new_database = request.getfixturevalue("each_database") if on_each else None

    def make(**table):
        folder = tmp_path / f"home{next(numbers)}"
        database = {"database_url": new_database()} if new_database else {}
        write_settings(folder, merged({"download": {"pause_seconds": 0}} | database, table))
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


def pytest_make_parametrize_id(val, argname):
    """Packed bytes hold the time of packing, which would give each worker other test names."""
    return argname if isinstance(val, bytes) else None


def pytest_collection_modifyitems(items):
    """Long tests start first, each beside a short one, since a worker takes two at a time."""
    long = [item for item in items if item.get_closest_marker("long")]
    items[:] = [item for item in items if not item.get_closest_marker("long")]
    for place, item in enumerate(long):
        items.insert(2 * place, item)

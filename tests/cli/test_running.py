import os
import re
import subprocess
import sys

import pandas as pd
import pytest
from support import ROOT, iceblink, run_cycle
from typer.testing import CliRunner

from iceblink import Archive
from iceblink.cli.main import app
from iceblink.errors import IceblinkError
from iceblink.service import due, ingest, issuing
from iceblink.service.home import Home


def invoke(home, *arguments):
    return CliRunner().invoke(app, arguments, env={"ICEBLINK_HOME": str(home.settings.home)})


@pytest.mark.parametrize("arguments", [["--help"], ["query", "river"], ["status"]], ids=str)
def test_reading_imports_neither_prefect_nor_torch(river_home, arguments):
    run_cycle(
        home := river_home(enabled=["river", "sea-ice", "visibility", "carbon", "sea-level"]),
        "river",
    )
    done = iceblink(home, *arguments, PYTHONPROFILEIMPORTTIME="1")
    imported = set(re.findall(r"\| +(\w+)$", done.stderr, re.MULTILINE))
    assert done.returncode == 0 and done.stdout and "typer" in imported
    assert not imported & {"prefect", "torch", "sklearn"}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("run seaice", "did you mean sea-ice"),
        ("run --as-of 01/02/2024", "not a date"),
        ("ingest nsdic", "did you mean nsidc"),
        ("ingest reports", "name the files"),
        ("ingest discharge --available 2020-01-01", "goes with files"),
        ("ingest discharge --from 2020-02-01 --to 2020-01-01", "no later than"),
        ("hindcast river --from 2019-02 --to 2019-01", "no river issue is dated"),
        ("hindcast river --from 2019-01 --to 2019-02 --model climate", "did you mean climatology"),
        ("estimate river table.csv", "no model that applies"),
        ("alerts test", "no destination"),
    ],
)
def test_a_bad_argument_is_named_before_any_work(river_home, command, cause):
    error = invoke(river_home(), *command.split()).exception
    assert isinstance(error, IceblinkError) and cause in str(error)


def test_a_refused_file_fails_ingest_and_shows_in_status(river_home, server):
    run_cycle(home := river_home(), "river")
    assert invoke(home, "status").exit_code == 0
    server.files["/discharge.csv"] = b"time,river,discharge\n2020-01-01,ob,-5\n"
    refused, status = invoke(home, "ingest", "discharge"), invoke(home, "status")
    assert refused.exit_code == status.exit_code == 1
    assert "line 2" in refused.stderr and "line 2" in status.stdout


def test_alerts_are_listed_and_destinations_tested(river_home, mailbox):
    rule = {"name": "wet", "product": "river", "above": 0}
    home = river_home(rules=[rule], destinations={"mail": mailbox.url})
    run_cycle(home, "river")
    listed = invoke(home, "alerts").stdout
    assert "Alerts in force: 2" in listed and "sent mail" in listed
    assert "river wet: above = 0.0; to mail" in invoke(home, "alerts", "rules").stdout
    assert invoke(home, "alerts", "test").exit_code == 0 and "This is a test" in mailbox.texts[-1]
    mailbox.refusing = True
    assert invoke(home, "alerts", "test", "mail").exit_code == 1


def test_the_demo_never_clears_a_home_that_is_not_its_own(river_home, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    home = river_home()
    assert "no demo's home" in str(
        invoke(home, "demo", "--home", str(home.settings.home)).exception
    )
    assert (home.settings.home / "iceblink.toml").exists()


def test_the_example_configuration_is_valid():
    home = Home.open(ROOT / "deployments")
    home.check_settings()
    assert "Kara Sea freezes" in [rule.name for rule in home.rules(home.product("sea-ice"))]


@pytest.mark.long
def test_a_hindcast_on_two_dask_workers_equals_the_local_one(river_home):
    local, spread = river_home(), river_home(dask=2)
    for home in (local, spread):
        ingest.pull(home, "discharge")
    for order in due.hindcast_orders(local, "river", *pd.to_datetime(["2016-11", "2018-02"])):
        issuing.issue(local, order)
    done = iceblink(spread, "hindcast", "river", "--from", "2016-11", "--to", "2018-02")
    assert done.returncode == 0 and "made 16 of 16 issues" in done.stdout, done.stderr
    rows = (Archive(home.settings.home).query("river", issued="all") for home in (local, spread))
    pd.testing.assert_frame_equal(*rows)


@pytest.mark.long
def test_the_demo_runs_from_a_wheel_outside_the_checkout(tmp_path):
    def python(*arguments, **variables):
        command, variables = [sys.executable, *map(str, arguments)], os.environ | variables
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    python("-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT)
    python("-m", "zipfile", "--extract", *tmp_path.glob("*.whl"), tmp_path)
    assert str(tmp_path) in python("-c", "import iceblink; print(iceblink.__file__)")
    shown = python("-m", "iceblink", "demo", ICEBLINK_HOME=str(tmp_path / "home"))
    assert shown.count("SIMULATED forecast") == 4 and "Next, " in shown
    assert "SIMULATED iceblink Sea-ice extent: " in shown and "\nALERT " in shown
    assert [path.name for path in (tmp_path / "home").iterdir()] == ["demo"]
    assert Archive(tmp_path / "home" / "demo").query("carbon").simulated.all()

"""Marked secrets in every setting, and every failure: the mark must show nowhere."""

import logging
import traceback

import pandas as pd
import pytest
import sqlalchemy as sa
from support import command, free_port, iceblink, run_cycle

from iceblink import plugins
from iceblink.errors import IceblinkError
from iceblink.service import doctor, ingest, watchdog
from iceblink.simulation import copernicus, era5
from iceblink.simulation.server import Reply
from iceblink.storage import backup

MARK = "zq7marked"
FLOOD = {"name": "flood", "product": "river", "above": 10}


@pytest.fixture
def check(caplog, capfd, tmp_path):
    """Looks in what was said, all that was logged, and every file but the settings."""
    caplog.set_level(logging.INFO)

    def look(*said):
        assert all(said), "a failure was not provoked"
        assert MARK not in repr((said, caplog.text, capfd.readouterr())).lower()
        for path in tmp_path.rglob("*"):
            if path.is_file() and path.name != "iceblink.toml":
                assert MARK.encode() not in path.read_bytes().lower(), path

    return look


def failure_of(action):
    with pytest.raises(IceblinkError) as caught:
        action()
    return "".join(traceback.format_exception(caught.value))


def mirrored(server, base):
    """Every built-in provider behind a private mirror."""
    sources = {}
    for name in plugins.BUILT_IN["source"]:
        fields = plugins.module("source", name).SOURCE.options.model_fields
        addresses = {field: base for field in fields if field.endswith("url")}
        sources[name] = addresses | {field: [base] for field in fields if field.endswith("urls")}
        assert not any(
            "://" in str(fields[f].default) for f in fields.keys() - sources[name].keys()
        )
    for name in ("gfs", "ecmwf"):
        sources[name]["analysis_days"] = 0
    sources["ghcnh"]["years"] = 0
    sources["icoads"]["recent_months"] = 1
    sources["era5"]["key"] = MARK
    sources["copernicus"] = copernicus.simulate(server, None) | {"username": MARK, "password": MARK}
    return sources


@pytest.mark.parametrize("fault", ["down", "missing", "garbage"])
def test_no_provider_that_fails_shows_a_password_or_key(make_home, server, check, fault):
    replies = {"missing": Reply(status=404), "garbage": b"<html>"}
    server.route("/", lambda call: replies[fault])
    host = f"127.0.0.1:{free_port()}" if fault == "down" else server.url.removeprefix("http://")
    sources = mirrored(server, f"http://me:{MARK}@{host}/mirror")
    home = make_home(
        sources=sources, download={"tries": 1}, enabled=["visibility", "sea-level", "carbon"]
    )
    names = [name for name in sources if home.source(name)[0].remotes]
    problems = [ingest.pull(home, name).problems for name in names]
    check(*problems, list(doctor.examine(home)))


@pytest.mark.parametrize(
    "address",
    [
        "http://localhost:{mark}/{mark}@{host}/a",
        "http://localhost:{mark}#{mark}@{host}/a",
        "http://me:[{mark}]@{host}/a",
        "http://me:{mark}@{mark}@{host}/a",
        "http://{host}/a?token={mark}",
        "me:{mark}@{host}/a",
    ],
)
def test_nor_does_an_odd_address(river_home, server, check, address):
    url = address.format(mark=MARK, host=server.url.removeprefix("http://"))
    check(ingest.pull(river_home(sources={"discharge": {"url": url}}), "discharge").problems)


def test_a_mirror_gets_its_password_and_the_archive_does_not(river_home, server, check, tmp_path):
    url = server.url.replace("//", f"//me:{MARK}@") + f"/discharge.csv?token={MARK}"
    home = river_home(sources={"discharge": {"url": url}})
    assert run_cycle(home, "river") == []
    assert server.log[0][0].headers["authorization"].startswith("Basic ")
    check(backup.back_up(home.store, tmp_path / "backup"), repr(home.settings))


def test_a_refused_cds_key_is_not_quoted(make_home, server, check):
    account = era5.simulate(server, pd.Timestamp("2025-07-14")) | {"key": MARK}
    check(ingest.pull(make_home(enabled=["sea-ice"], sources={"era5": account}), "era5").problems)


def test_no_destination_that_fails_shows_its_url(river_home, server, check):
    server.route("/hook", lambda call: Reply(call.path.encode(), 500))
    dead, alive = f"127.0.0.1:{free_port()}", server.url.removeprefix("http://")
    destinations = {
        "mail": f"mailto://me:{MARK}@{dead}?from=ice@example.org&to=bridge@example.org",
        "hook": f"json://me:{MARK}@{alive}/hook/{MARK}",
        "gone": f"json://{dead}/{MARK}",
        "typo": f"jsno://{MARK}",
    }
    watch = {"dead_man_url": f"http://{dead}/{MARK}"}
    home = river_home(
        destinations=destinations, rules=[FLOOD], watchdog=watch, server={"password": MARK}
    )
    problems = run_cycle(home, "river")
    assert len(problems) == len(destinations)
    watchdog.tell(home, troubles := watchdog.troubles(home, {}))
    said = [command(home, *words).output for words in (["alerts", "test"], ["alerts"], ["status"])]
    check(problems, troubles, watchdog.ping(home), list(doctor.examine(home, True)), *said)


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://me:{mark}@{dead}/ice",
        "postgres://me@{dead}/ice?password={mark}",
        "postgresql://me:{mark}@{dead}/{mark}@{dead}/ice",
        "postgresql://localhost:{mark}",
        "postgresql:/me:{mark}@{dead}/ice",
        "mysql://me:{mark}@{dead}/ice",
        "host=127.0.0.1 password={mark}",
    ],
)
def test_a_database_that_fails_does_not_show_its_url(make_home, check, address):
    home = make_home(database_url=address.format(mark=MARK, dead=f"127.0.0.1:{free_port()}"))
    check(failure_of(lambda: home.store), list(doctor.examine(home, offline=True)))


def test_nor_does_one_that_refuses_the_password(make_home, postgres_url, check):
    wrong = sa.make_url(postgres_url).set(password=MARK).render_as_string(hide_password=False)
    check(said := failure_of(lambda: make_home(database_url=wrong).store))
    assert "password authentication failed" in said


def test_a_database_that_is_down_is_one_line_from_the_command(make_home, check):
    home = make_home(database_url=f"postgresql://me:{MARK}@127.0.0.1:{free_port()}/ice")
    result = iceblink(home, "backup")
    [line] = result.stderr.splitlines()
    assert result.returncode == 1 and line.startswith("iceblink: the archive's database failed")
    check(line)


@pytest.mark.parametrize("address", ["ftp://me:{mark}@{dead}/a", "nosuch://me:{mark}@{dead}/a"])
def test_a_file_store_that_fails_does_not_show_its_url(river_home, check, address):
    home = river_home(files_url=address.format(mark=MARK, dead=f"127.0.0.1:{free_port()}"))
    check(ingest.pull(home, "discharge").problems, list(doctor.examine(home, offline=True)))


def test_nor_does_s3_show_its_key(river_home, s3_url, monkeypatch, check):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", MARK)
    for url in ("s3://no-such-bucket/a", f"s3://me:{MARK}@bucket/a"):
        check(ingest.pull(river_home(files_url=url), "discharge").problems)


@pytest.mark.parametrize(
    "table",
    [
        {"database_url": [MARK]},
        {"destinations": {"bridge": {"uri": MARK}}},
        {"destinations": [MARK]},
        {"server": {"password": {"is": MARK}}},
        {"sources": {"era5": {"key": [MARK]}}},
        {"sources": {"copernicus": {"pasword": MARK}}},
        {"rules": [FLOOD | {"to": [f"json://{MARK}"]}]},
    ],
)
def test_a_misplaced_secret_is_not_quoted(river_home, check, table):
    check(failure_of(lambda: river_home(**table).check_settings()))

import base64
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families
from small_archive import sea_ice, store
from support import at, free_port, run_cycle

from iceblink import Archive, exports
from iceblink.service.home import Home
from iceblink.storage.failures import ArchiveError

ICE = "/api/products/sea-ice"
PASSWORD = "blå is: 1 km"


def test_the_api_gives_the_rows_of_python(client, small_home):
    archive = Archive(small_home.settings.home)
    for path, rows in {
        f"{ICE}/forecasts?target=north&issued=all": archive.query("sea-ice", "north", issued="all"),
        "/api/products/carbon/forecasts?at=70,2": archive.query("carbon", at=(70, 2)),
        f"{ICE}/issues?model=all": archive.issues("sea-ice", "all"),
        f"{ICE}/skill?by=lead": archive.skill("sea-ice", ["lead"]),
    }.items():
        assert client.get(path).text == exports.to_json(rows)
        assert client.get(f"{path}&format=csv").text == exports.to_csv(rows)


def test_a_new_issue_is_served_at_once(make_home, client_of):
    home, day = make_home(), pd.Timestamp("2025-01-01")
    client = client_of(home)
    for revision in (0, 1):
        store(home, "sea-ice", day, *sea_ice(day, revision))
        assert {row["revision"] for row in client.get(f"{ICE}/forecasts").json()} == {revision}


@pytest.mark.parametrize(
    ("path", "limit"),
    [
        (f"{ICE}/forecasts?issued=all", 48),
        ("/api/products/visibility/forecasts?issued=all&at=70,60", 5),
        (f"{ICE}/issues?model=all", 5),
        (f"{ICE}/observations?target=North", 200),
        (f"{ICE}/skill?by=kind", 3),
    ],
)
def test_the_pages_add_up_to_the_whole(client, path, limit):
    pages = [client.get(f"{path}&limit={limit}")]
    while "next" in pages[-1].links:
        pages.append(client.get(pages[-1].links["next"]["url"]))
    assert len(pages) > 1 and all(0 < len(page.json()) <= limit for page in pages)
    assert [row for page in pages for row in page.json()] == client.get(path).json()
    assert client.get(f"{path}&offset=99999").json() == []


@pytest.mark.parametrize(
    ("limit", "path"),
    [
        ("MOST_ROWS", f"{ICE}/forecasts?format=csv"),
        ("MOST_ROWS", f"{ICE}/forecasts?format=netcdf"),
        ("MOST_ROWS", f"{ICE}/observations"),
        ("MOST_GROUPS", f"{ICE}/skill"),
        ("MOST_ISSUES", f"{ICE}/issues"),
        ("MOST_SCORES", f"{ICE}/skill"),
        ("MOST_GRIDS", "/api/products/carbon/forecasts?at=70,2&issued=all"),
    ],
)
def test_too_much_is_refused_and_never_cut_short(small_home, client_of, monkeypatch, limit, path):
    assert client_of(small_home).get(path).status_code == 200
    monkeypatch.setattr(f"iceblink.web.api.{limit}", 1)
    reply = client_of(small_home).get(path)
    assert reply.status_code == 413 and "narrows it" in reply.json()["detail"]


@pytest.mark.parametrize(
    ("path", "code", "message"),
    [
        ("/api/products/seaice/forecasts", 404, "did you mean sea-ice"),
        (f"{ICE}/forecasts?target=nort&offset=5", 404, "did you mean north"),
        (f"{ICE}/forecasts?target=north'--", 404, "unknown target"),
        (f"{ICE}/forecasts?target=%00", 400, "target"),
        (f"{ICE}/forecasts?targt=north", 400, "did you mean target"),
        (f"{ICE}/forecasts?issued=2025-07-04", 404, "nearest is 2025-07-01"),
        (f"{ICE}/forecasts?valid=31/12/2025", 400, "not a date"),
        (f"{ICE}/forecasts?limit=1000000", 400, "limit: Input should be less"),
        (f"{ICE}/forecasts?target={'x' * 300}", 400, "at most 200 characters"),
        (f"{ICE}/forecasts?format=netcdf&limit=5", 400, "comes whole"),
        ("/api/products/carbon/forecasts?at=70,-2", 404, "on land"),
        ("/figures/sea-ice/fan.svg", 400, "'png' or 'csv'"),
        ("/products/sea-ice/skil", 404, "did you mean skill"),
        ("/products/sea-ice?issued=all", 400, "one issue"),
        ("/products/sea-ice?at=70,2", 400, "no grid"),
        ("/docs", 404, "no such page"),
    ],
)
def test_a_bad_request_gets_its_cause(client, path, code, message):
    reply = client.get(path)
    assert reply.status_code == code and message in reply.json()["detail"]


def test_nothing_can_be_written(client):
    paths = client.get("/openapi.json").json()["paths"]
    assert {method for each in paths.values() for method in each} == {"get"}
    assert client.post(f"{ICE}/forecasts").status_code == 405


def test_points_are_read_safely_from_many_threads(client):
    path = "/api/products/carbon/forecasts?at=70,2"
    with ThreadPoolExecutor(4) as threads:
        replies = list(threads.map(client.get, [path, f"{path}&format=netcdf"] * 3))
    assert {reply.status_code for reply in replies} == {200}
    assert "SIMULATED-carbon.nc" in replies[1].headers["content-disposition"]


def test_an_empty_home_is_said_to_be_and_stays_empty(make_home, client_of):
    client = client_of(home := make_home())
    assert "No forecasts yet" in client.get("/").text
    assert client.get("/health").json() == {"status": "empty"}
    assert "iceblink_archive_up 0.0" in client.get("/metrics").text
    for path in ("/api/products", "/api/status", "/products/carbon", "/figures/carbon/map.png"):
        assert "no archive" in client.get(path).json()["detail"]
    assert [path.name for path in home.settings.home.iterdir()] == ["iceblink.toml"]


def test_monitoring_follows_the_status(river, client_of):
    def gauges(client):
        families = text_string_to_metric_families(client.get("/metrics").text)
        return {sample.name: sample.value for family in families for sample in family.samples}

    client = client_of(river)
    assert client.get("/health").json() == {"status": "ok"}
    assert gauges(client)["iceblink_issued_timestamp_seconds"] == 1583020800
    assert gauges(client)["iceblink_issue_overdue"] == gauges(client)["iceblink_source_stale"] == 0
    assert "No current forecast" not in client.get("/").text
    client.app.state.home = at(river, "2020-09-20")
    assert client.get("/health").json() == {"status": "attention"}
    assert gauges(client)["iceblink_issue_overdue"] == gauges(client)["iceblink_source_stale"] == 1
    assert client.get("/api/status").json()["products"][0]["overdue"] is True
    assert "No current forecast to judge by: River discharge" in client.get("/").text


def test_no_page_shows_a_secret(river_home, server, client_of):
    address = server.url.removeprefix("http://")
    rule = {"name": "wet", "product": "river", "above": 1}
    home = river_home(
        rules=[rule], destinations={"team": f"json://ann:hunter22@{address}/hunter22"}
    )
    assert run_cycle(home, "river")
    failing = {"discharge": {"url": f"http://ann:hunter22@{address}/gone.csv?key=hunter22"}}
    assert run_cycle(Home(home.settings.model_copy(update={"sources": failing})), "river")
    client = client_of(home)
    paths = ["/", "/products/river/origin", "/api/status", "/api/alerts", "/metrics"]
    shown = "".join(client.get(path).raise_for_status().text for path in paths)
    assert "gone.csv" in shown and "wet" in shown and "hunter22" not in shown


def test_a_failure_shows_no_traceback(client, monkeypatch):
    def fail(home):
        raise failures.pop()

    failures = [KeyError("/secret"), ArchiveError("the database is down"), ArchiveError("down")]
    monkeypatch.setattr("iceblink.service.status.sources", fail)
    client = TestClient(client.app, base_url=str(client.base_url), raise_server_exceptions=False)
    assert [client.get(path).status_code for path in ("/health", "/api/status")] == [503, 503]
    reply = client.get("/api/status")
    assert reply.status_code == 500 and "secret" not in reply.text


@pytest.mark.parametrize(
    ("host", "code"),
    [
        *((host, 200) for host in ("localhost:9000", "[::1]:8200", "127.0.0.1")),
        *(
            (host, 421)
            for host in ("example.org", "localhost.example.org", "127.0.0.1.example.org")
        ),
    ],
)
def test_on_loopback_only_its_own_names_are_answered(client, host, code):
    assert client.get("/api/alerts", headers={"host": host}).status_code == code


def test_a_password_guards_all_but_health(make_home, client_of):
    client = client_of(make_home(server={"password": PASSWORD, "host": "0.0.0.0"}))
    client.headers["host"] = "ice.example.org"
    right = base64.b64encode(f"a:{PASSWORD}".encode()).decode()
    for path in ("/", "/metrics", "/openapi.json", "/static/style.css"):
        for given in ("", "Basic", "Basic ?=a", f"Bearer {right}", f"Basic {right[:-8]}"):
            reply = client.get(path, headers={"authorization": given})
            assert reply.status_code == 401 and "Basic" in reply.headers["www-authenticate"]
        assert client.get(path, auth=("anyone", PASSWORD)).status_code == 200
    assert client.get("/health").status_code == 200


def test_the_web_command_serves_without_prefect(river):
    command = [sys.executable, "-m", "iceblink", "web", f"--port={free_port()}"]
    variables = os.environ | {"ICEBLINK_HOME": str(river.settings.home)}
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            reply = httpx.get(f"{url}/api/products", timeout=120, trust_env=False)
        finally:
            server.terminate()
    assert url.startswith("http://127.0.0.1:") and reply.json()[0]["targets"] == ["lena", "ob"]
    assert reply.headers["content-security-policy"].startswith("default-src 'none'")
    assert not (river.settings.home / "prefect").exists()

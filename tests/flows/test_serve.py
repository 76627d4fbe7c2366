"""The real service, with Prefect's server, scheduler and workers in processes of their own."""

import os
import signal
import threading

import httpx
import pandas as pd
import pytest
from sqlalchemy import make_url
from sqlmodel import select
from support import at, discharge, free_port, iceblink, publish, run_cycle, wait_for

from iceblink import Archive
from iceblink.flows.server import is_healthy
from iceblink.sources import nsidc
from iceblink.storage.tables import Issue, Message, Vintage

pytestmark = pytest.mark.long
PATIENCE = 900
PAGES = ["/", "/health", "/metrics", "/api/status", "/api/alerts", "/api/products/river/issues"]


def contents(home):
    return [len(home.store.all(select(table))) for table in (Vintage, Issue, Message)]


def test_a_scheduled_run_takes_real_nsidc_files_to_an_alert(
    real_data, server, make_home, ports, serve, mailbox, slack
):
    home = make_home(
        clock="2025-10-07",
        enabled=["sea-ice"],
        server=ports,
        schedules={"sea-ice": "* * * * *"},
        products={"sea-ice": {"published": "none"}},
        sources={"nsidc": {"url": server.url}},
        destinations={"mail": mailbox.url, "slack": slack.url},
        rules=[{"name": "test", "product": "sea-ice", "targets": ["north"], "below": 9.0}],
    )
    service = serve(home)
    # The run at start-up finds no file, which leaves the work to the scheduler's.
    wait_for(lambda: service.runs("FAILED"), PATIENCE)
    copies = {path.name: path for path in real_data.glob("nsidc/*/*")}
    for path in nsidc.paths("4.0"):
        if copy := copies.get(path.rpartition("/")[2]):
            server.files[f"/{path}"] = copy.read_bytes()
    run = wait_for(lambda: service.runs("COMPLETED"), PATIENCE)[0]
    assert run["auto_scheduled"] and run["name"] == "issue sea-ice"

    rows = Archive(home.settings.home).query("sea-ice")
    assert set(rows.issued) == {pd.Timestamp("2025-10-01")} and set(rows.kind) == {"live"}
    assert (rows.target.nunique(), len(rows)) == (21, 21 * 12)
    (text,), (post,) = mailbox.texts, slack.posts
    assert "ALERT north, 2025-10" in text and "ALERT north, 2025-10" in str(post)
    assert "barents" in service.api.get("/artifacts/sea-ice/latest").json()["data"]
    assert "regression" in service.api.get("/artifacts/sea-ice-promotion/latest").json()["data"]
    logs = service.post("/logs/filter", {"logs": {"flow_run_id": {"any_": [run["id"]]}}})
    assert any("sent 2 alert messages" in line["message"] for line in logs)

    before = contents(home)
    again = iceblink(home, "run")
    assert (again.returncode, again.stdout) == (0, "nothing new\n")
    assert contents(home) == before and (len(mailbox.messages), len(slack.posts)) == (1, 1)
    for port in ports.values():
        assert "<html" in httpx.get(f"http://127.0.0.1:{port}/", timeout=120).text
    service.process.terminate()
    assert service.process.wait(120) == 0 and not is_healthy(str(service.api.base_url))


def test_after_a_kill_the_dead_run_is_cleared_and_its_issue_made(river_home, server, ports, serve):
    asked, released = threading.Event(), threading.Event()

    def stall(call):
        asked.set()
        released.wait(PATIENCE)

    server.route("/discharge", stall)
    home = river_home(server=ports, download={"timeout_seconds": PATIENCE})
    first = serve(home)
    assert asked.wait(PATIENCE)
    (dead,) = first.runs("RUNNING")
    os.killpg(first.process.pid, signal.SIGKILL)
    wait_for(lambda: not is_healthy(str(first.api.base_url).rstrip("/")))
    released.set()

    second = serve(home)
    wait_for(lambda: second.runs("COMPLETED"), PATIENCE)
    assert [run["id"] for run in second.runs("CRASHED")] == [dead["id"]]
    assert len(Archive(home.settings.home).issues("river")) == 1
    second.process.send_signal(signal.SIGINT)
    assert second.process.wait(120) == 0


def test_listening_beyond_loopback_needs_a_password(river_home):
    refused = iceblink(river_home(server={"host": "0.0.0.0"}), "serve")
    assert refused.returncode == 1 and "needs a password" in refused.stderr


def test_two_workers_on_one_pool_and_one_postgresql_make_each_issue_once(
    river_home, server, ports, serve, spawn, postgres_url, mailbox
):
    publish(server, discharge("2019-10"))
    home = river_home(
        database_url=postgres_url,
        sources={"discharge": {"url": f"{server.url}/discharge.csv?token=marked-s3cret"}},
        watchdog={"dead_man_url": f"http://127.0.0.1:{free_port()}/marked-s3cret"},
        download={"timeout_seconds": PATIENCE},
        server=ports | {"work_pool": "ice", "password": "marked-s3cret"},
        destinations={"mail": mailbox.url, "dead": f"json://127.0.0.1:{free_port()}/marked-s3cret"},
        rules=[{"name": "flood", "product": "river", "targets": ["ob"], "above": 140}],
    )
    run_cycle(at(home, "2019-11-05"), "river")
    publish(server, discharge("2020-02", ob=190))
    service = serve(home)
    api_url = str(service.api.base_url).rstrip("/")
    assert httpx.get(f"{api_url}/admin/settings").status_code == 401
    service.trigger("pull/river")

    # The first run is held in its download until the other worker has begun the second.
    server.route(
        "/discharge", lambda call: wait_for(lambda: len(running()) == 2, PATIENCE) and None
    )

    def running():
        return [
            run
            for flow in ("issue", "pull")
            for run in service.runs("RUNNING", "FAILED", flow=flow)
        ]

    login = {"PREFECT_API_URL": api_url, "PREFECT_API_AUTH_STRING": "iceblink:marked-s3cret"}
    for _ in range(2):
        spawn(
            home,
            "prefect",
            "worker",
            "start",
            "--pool",
            "ice",
            "--limit",
            "1",
            DO_NOT_TRACK="1",
            **login,
        )
    runs = wait_for(lambda: len(running()) == 2 and running(), PATIENCE)
    assert all("not delivered to dead" in service.outcome(run["id"])["message"] for run in runs)
    assert len(service.post("/work_pools/ice/workers/filter", {})) == 2
    issues = home.store.all(select(Issue))
    assert len({(issue.model, issue.issued) for issue in issues}) == len(issues) == 2 * 5
    assert sum("ALERT ob" in text for text in mailbox.texts) == 1

    service.outcome(service.trigger("watchdog/service"))
    assert any("PROBLEM A river run failed" in text for text in mailbox.texts)
    kept = (path for path in (home.settings.home / "prefect").glob("*") if path.is_file())
    shown = [path.read_bytes() for path in kept]
    web = f"http://127.0.0.1:{ports['web_port']}"
    for path in PAGES:
        page = httpx.get(web + path, auth=service.api.auth, timeout=120)
        shown.append(page.raise_for_status().content)
    for secret in ("s3cret", make_url(postgres_url).password or "s3cret"):
        assert secret.encode() not in b"".join(shown)

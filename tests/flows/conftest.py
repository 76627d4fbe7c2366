import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass

import httpx
import pytest
from support import free_port, wait_for

from iceblink.flows.server import is_healthy


class Patient(httpx.HTTPTransport):
    """Prefect answers 503 while its SQLite is busy, and its own client then asks again."""

    def handle_request(self, request):
        while (response := super().handle_request(request)).status_code == 503:
            response.close()
            time.sleep(0.5)
        return response


@dataclass
class Service:
    process: subprocess.Popen
    api: httpx.Client

    def post(self, path, body):
        return self.api.post(path, json=body).raise_for_status().json()

    def runs(self, *states, flow="issue"):
        chosen = {"flows": {"name": {"any_": [flow]}}, "sort": "START_TIME_ASC"}
        chosen["flow_runs"] = {"state": {"type": {"any_": states}}}
        return self.post("/flow_runs/filter", chosen)

    def trigger(self, deployment):
        identity = self.api.get(f"/deployments/name/{deployment}").json()["id"]
        return self.post(f"/deployments/{identity}/create_flow_run", {})["id"]

    def outcome(self, identity):
        def finished():
            state = self.api.get(f"/flow_runs/{identity}").json()["state"]
            return state["type"] in {"COMPLETED", "FAILED", "CRASHED", "CANCELLED"} and state

        return wait_for(finished, 600)


@pytest.fixture
def ports():
    return {"prefect_port": free_port(), "web_port": free_port()}


@pytest.fixture
def spawn(tmp_path):
    """Starts a module in a process group of its own, which is killed after the test."""
    processes = []

    def start(home, *arguments, **variables):
        variables = os.environ | {"ICEBLINK_HOME": str(home.settings.home)} | variables
        command = [sys.executable, "-m", *arguments]
        processes.append(subprocess.Popen(command, env=variables, cwd=tmp_path, process_group=0))
        return processes[-1]

    yield start
    for process in processes:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture
def serve(spawn):
    def start(home):
        process, server = spawn(home, "iceblink", "serve"), home.settings.server
        url = f"http://127.0.0.1:{server.prefect_port}/api"
        wait_for(lambda: process.poll() is not None or is_healthy(url), 600)
        login = server.password and ("iceblink", server.password.get_secret_value())
        api = httpx.Client(base_url=url, auth=login, timeout=60, transport=Patient())
        # Its ticks follow the wall clock, and would report a test's failures now and then.
        watchdog = wait_for(
            lambda: api.get("/deployments/name/watchdog/service").json().get("id"), 600
        )
        api.post(f"/deployments/{watchdog}/pause_deployment").raise_for_status()
        return Service(process, api)

    return start

"""The service: Prefect's server and UI in a process of its own, and the schedules in this one."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from iceblink.errors import BadInput, IceblinkError
from iceblink.flows import environment
from iceblink.service.home import Home
from iceblink.settings import Settings

STOP_PATIENCE_SECONDS = 20


def serve(home: Home, announce: Callable[[str], None]) -> None:
    """Until SIGINT or SIGTERM."""
    settings = home.settings
    environment.prepare(settings)
    os.environ["PREFECT_API_URL"] = environment.api_url(settings)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as running:
        try:
            running.enter_context(environment.service_lock(settings))
        except TimeoutError:
            raise BadInput(f"{settings.home} is being served already") from None
        server = running.enter_context(_prefect_server(settings))
        announce(f"Prefect UI: {environment.api_url(settings).removesuffix('/api')}")
        asyncio.run(_schedule(home, server))


@contextmanager
def _prefect_server(settings: Settings) -> Iterator[subprocess.Popen[bytes]]:
    host, port = settings.server.host, settings.server.prefect_port
    _check_free(host, port)
    command = [sys.executable, "-m", "uvicorn", "--factory", "prefect.server.api.server:create_app"]
    command += ["--host", host, "--port", str(port), "--log-level", "warning"]
    variables = os.environ | {
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        # Prefect unpacks its UI beside its own code by default, where we may not write.
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(settings.home / "prefect" / "ui"),
    }
    # In a session of its own, so that on Ctrl-C it outlives the runner, which needs it to stop.
    process = subprocess.Popen(command, env=variables, start_new_session=True)
    try:
        _await_health(process, environment.api_url(settings))
        yield process
    finally:
        process.terminate()
        try:
            process.wait(STOP_PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()


def _check_free(host: str, port: int) -> None:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise BadInput(
            f"cannot listen on {host}:{port} ({error.strerror}); set server.prefect_port"
        ) from None


def _await_health(process: subprocess.Popen[bytes], url: str) -> None:
    deadline = time.monotonic() + environment.STARTUP_PATIENCE_SECONDS
    while not environment.is_healthy(url):
        if process.poll() is not None or time.monotonic() > deadline:
            raise IceblinkError("the Prefect server did not start; its log is above")
        time.sleep(0.25)


async def _schedule(home: Home, server: subprocess.Popen[bytes]) -> None:
    from iceblink.flows.schedules import run_schedules

    schedules = asyncio.create_task(run_schedules(home))
    while not schedules.done():
        if server.poll() is not None:
            raise IceblinkError("the Prefect server stopped; its log is above")
        await asyncio.wait([schedules], timeout=1)
    schedules.result()

"""Prefect's server as a child process that ends with its parent, however that ends."""

import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from iceblink.errors import BadInput, IceblinkError

STARTUP_PATIENCE_SECONDS = 300
STOP_PATIENCE_SECONDS = 20
LARGEST_LOG_BYTES = 10_000_000
# Nobody browses a temporary server, and our flows use no blocks.
NOT_FOR_ONE_RUN = (
    "PREFECT_SERVER_UI_ENABLED",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START",
    "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION",
)


def listen(host: str, port: int, setting: str) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise BadInput(f"cannot listen on {host}:{port}: {error.strerror}; set {setting}") from None
    # asyncio does not set it on such a socket, and each kept-alive request would wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def local_url(host: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def is_healthy(api_url: str) -> bool:
    try:
        return httpx.get(f"{api_url}/health", timeout=5, trust_env=False).is_success
    except httpx.HTTPError:
        return False


@dataclass(frozen=True)
class PrefectServer:
    process: subprocess.Popen[bytes]
    api_url: str
    log: Path

    def check_alive(self) -> None:
        if self.process.poll() is not None:
            raise IceblinkError(f"the Prefect server stopped; see {self.log}")

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + STARTUP_PATIENCE_SECONDS
        while not is_healthy(self.api_url):
            self.check_alive()
            if time.monotonic() > deadline:
                raise IceblinkError(f"the Prefect server did not start; see {self.log}")
            time.sleep(0.1)


@contextmanager
def started(host: str, port: int, log: Path, temporary: bool) -> Iterator[PrefectServer]:
    """Returns at once, so that the caller can import Prefect while the server does."""
    mode = "w" if log.exists() and log.stat().st_size > LARGEST_LOG_BYTES else "a"
    with listen(host, port, "server.prefect_port") as listener, log.open(mode) as output:
        url = local_url(host, listener.getsockname()[1])
        process = subprocess.Popen(
            [sys.executable, "-m", __name__, str(listener.fileno()), str(temporary)],
            env=os.environ | dict.fromkeys(NOT_FOR_ONE_RUN if temporary else (), "false"),
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            pass_fds=[listener.fileno()],
            # So that on Ctrl-C it outlives the flow runs, which need it to record their end.
            start_new_session=True,
        )
    try:
        yield PrefectServer(process, f"{url}/api", log)
    finally:
        try:
            process.communicate(timeout=STOP_PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()


def _serve_until_input_closes(descriptor: int, temporary: bool) -> None:
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=temporary, final=True)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=3))

    def stop_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        server.should_exit = True

    threading.Thread(target=stop_with_parent, daemon=True).start()
    server.run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    _serve_until_input_closes(int(sys.argv[1]), sys.argv[2] == "True")

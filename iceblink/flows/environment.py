"""Pointing Prefect at one home. This comes before Prefect is imported."""

import os
from pathlib import Path

import httpx
from filelock import FileLock

from iceblink.settings import Settings

STARTUP_PATIENCE_SECONDS = 180


def local_url(host: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def api_url(settings: Settings) -> str:
    return f"{local_url(settings.server.host, settings.server.prefect_port)}/api"


def service_lock(settings: Settings) -> FileLock:
    """Held by `iceblink serve` for as long as it runs."""
    return FileLock(settings.home / "locks" / "serve.lock", blocking=False)


def is_healthy(url: str) -> bool:
    try:
        return httpx.get(f"{url}/health", timeout=5, trust_env=False).is_success
    except httpx.HTTPError:
        return False


def prepare(settings: Settings) -> None:
    folder = Path(settings.home, "prefect")
    folder.mkdir(parents=True, exist_ok=True)
    os.environ.update(
        ICEBLINK_HOME=str(settings.home),
        PREFECT_HOME=str(folder),
        PREFECT_SERVER_EPHEMERAL_ENABLED="true",
        PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS=str(STARTUP_PATIENCE_SECONDS),
        PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW="ignore",
    )


def connect(settings: Settings) -> None:
    """Use this home's running service, so that the run shows in its UI, or a temporary server."""
    prepare(settings)
    if _is_served(settings) and is_healthy(api_url(settings)):
        os.environ["PREFECT_API_URL"] = api_url(settings)
    from prefect import get_client

    # Two temporary servers must not create Prefect's database at once.
    with FileLock(settings.home / "locks" / "prefect.lock"), get_client(sync_client=True) as client:
        client.hello()


def _is_served(settings: Settings) -> bool:
    try:
        with service_lock(settings):
            return False
    except TimeoutError:
        return True

"""Pointing Prefect at one home. This comes before Prefect is imported."""

import atexit
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module

from filelock import FileLock

from iceblink.flows import server
from iceblink.settings import Settings

USER = "iceblink"
Errand = Callable[[], object]


def service_lock(settings: Settings) -> FileLock:
    """Held by `iceblink serve` for as long as it runs."""
    return FileLock(settings.home / "locks" / "serve.lock", blocking=False)


def prepare(settings: Settings) -> None:
    folder = settings.home / "prefect"
    folder.mkdir(parents=True, exist_ok=True)
    os.environ.update(
        ICEBLINK_HOME=str(settings.home),
        PREFECT_HOME=str(folder),
        PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW="ignore",
        PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED="events,flow_runs",
        PREFECT_SERVER_SERVICES_DB_VACUUM_RETENTION_PERIOD=f"P{settings.keep_days}D",
        PREFECT_SERVER_UI_API_URL="/api",
        PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT="false",
        # By default Prefect unpacks its UI beside its own code, where we may not write.
        PREFECT_SERVER_UI_STATIC_DIRECTORY=str(folder / "ui"),
    )
    if password := settings.server.password:
        login = f"{USER}:{password.get_secret_value()}"
        os.environ.update(PREFECT_SERVER_API_AUTH_STRING=login, PREFECT_API_AUTH_STRING=login)


@contextmanager
def own_server(
    settings: Settings, temporary: bool, meanwhile: Errand = tuple
) -> Iterator[server.PrefectServer]:
    host, port = (
        ("127.0.0.1", 0) if temporary else (settings.server.host, settings.server.prefect_port)
    )
    with ExitStack() as running:
        # Two servers must not create Prefect's database at once.
        with FileLock(settings.home / "locks" / "prefect.lock"):
            log = settings.home / "prefect" / "server.log"
            started = running.enter_context(server.started(host, port, log, temporary))
            _point_at(started.api_url)
            import_module("iceblink.flows.cycle")
            meanwhile()
            started.wait_until_ready()
        yield started


def connect(settings: Settings, meanwhile: Errand = tuple) -> None:
    """Use PREFECT_API_URL, else this home's running service, else a server until we exit.

    If a server has to start, `meanwhile` makes use of the wait.
    """
    prepare(settings)
    if os.environ.get("PREFECT_API_URL"):
        return
    served = f"{server.local_url(settings.server.host, settings.server.prefect_port)}/api"
    if _is_served(settings) and server.is_healthy(served):
        _point_at(served)
        return
    # Registered before Prefect's own handlers, and so run after they have sent their logs.
    running = ExitStack()
    atexit.register(running.close)
    running.enter_context(own_server(settings, temporary=True, meanwhile=meanwhile))


def _point_at(api_url: str) -> None:
    os.environ["PREFECT_API_URL"] = api_url
    # A proxy that leads to the providers does not lead to this machine.
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    os.environ["no_proxy"] = ",".join(filter(None, (direct, "127.0.0.1", "localhost")))


def _is_served(settings: Settings) -> bool:
    try:
        with service_lock(settings):
            return False
    except TimeoutError:
        return True

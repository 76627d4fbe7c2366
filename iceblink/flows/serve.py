"""The service: Prefect's server in a child process, the schedules and the web pages in this one."""

import asyncio
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

import uvicorn

from iceblink.errors import BadInput
from iceblink.flows import environment
from iceblink.flows.server import PrefectServer, listen, local_url
from iceblink.service.home import Home
from iceblink.settings import Settings
from iceblink.web.app import create_app


def serve(home: Home, announce: Callable[[str], None]) -> None:
    """Until SIGINT or SIGTERM."""
    settings = home.settings
    settings.server.check_exposure()
    environment.prepare(settings)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as running:
        try:
            running.enter_context(environment.service_lock(settings))
        except TimeoutError:
            raise BadInput(f"{settings.home} is being served already") from None
        announce(f"Forecasts:  {running.enter_context(_web_pages(settings))}")
        server = running.enter_context(environment.own_server(settings, temporary=False))
        announce(f"Prefect UI: {server.api_url.removesuffix('/api')}")
        asyncio.run(_schedule(home, server))


@contextmanager
def _web_pages(settings: Settings) -> Iterator[str]:
    host, port = settings.server.host, settings.server.web_port
    app = create_app(settings.home)
    web = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=3))
    with listen(host, port, "server.web_port") as listener:
        thread = threading.Thread(target=web.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield local_url(host, port)
        finally:
            web.should_exit = True
            thread.join()


async def _schedule(home: Home, server: PrefectServer) -> None:
    from iceblink.flows.schedules import run_schedules

    schedules = asyncio.create_task(run_schedules(home))
    while not schedules.done():
        server.check_alive()
        await asyncio.wait([schedules], timeout=1)
    schedules.result()

"""The deployments, and the runner that executes their runs."""

import logging
from collections.abc import Iterator
from typing import Any

from prefect import Flow, get_client
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.deployments.runner import RunnerDeployment
from prefect.runner import Runner
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType

from iceblink.flows import cycle
from iceblink.service.home import Home

RUNS_AT_ONCE = 2
POLL_SECONDS = 5
# Ticks that pile up in an outage are worth one run, which asks the archive what is due.
ONE_AT_A_TIME = ConcurrencyLimitConfig(
    limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW
)


def deployments(home: Home) -> Iterator[RunnerDeployment]:
    for name in home.enabled:
        calendar = home.product(name).calendar
        yield _deployment(cycle.issue, name, home.settings.schedules.get(name, calendar.cron))
        if calendar.pull_cron is not None:
            yield _deployment(cycle.pull, name, calendar.pull_cron)


def _deployment(flow: Flow[..., Any], product: str, cron: str) -> RunnerDeployment:
    return RunnerDeployment.from_flow(
        flow,
        name=product,
        parameters={"product": product},
        schedule=Cron(cron, timezone="UTC"),
        concurrency_limit=ONE_AT_A_TIME,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )


async def run_schedules(home: Home) -> None:
    """Until cancelled. Each product also runs at once, to make what was missed while down."""
    runner = Runner(name="iceblink", limit=RUNS_AT_ONCE, query_seconds=POLL_SECONDS)
    async with get_client() as client:
        for deployment in deployments(home):
            identity = await runner.aadd_deployment(deployment)
            if deployment.flow_name == cycle.issue.name:
                await client.create_flow_run_from_deployment(identity)
    logging.getLogger(__name__).info("scheduled %s", ", ".join(home.enabled))
    await runner.start()

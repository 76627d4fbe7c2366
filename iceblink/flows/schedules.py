"""The deployments, and who executes their runs: a runner in this process, or a work pool."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from typing import Any

from prefect import Flow, get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectAlreadyExists
from prefect.runner import Runner
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType
from prefect.workers.process import ProcessWorker

from iceblink.flows import cycle
from iceblink.flows.watchdog import watchdog
from iceblink.service.home import Home
from iceblink.tasks import runs

WATCHDOG_CRON = "7-59/15 * * * *"
POLL_SECONDS = 5
# A tick that finds its flow running is worth nothing: that run asks the archive what is due.
ONE_AT_A_TIME = ConcurrencyLimitConfig(
    limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW
)


def deployments(home: Home) -> Iterator[RunnerDeployment]:
    for name in home.enabled:
        calendar = home.product(name).calendar
        cron = home.settings.schedules.get(name, calendar.cron)
        yield _deployment(cycle.issue, name, cron, product=name)
        if calendar.pull_cron is not None:
            yield _deployment(cycle.pull, name, calendar.pull_cron, product=name)
    yield _deployment(watchdog, "service", WATCHDOG_CRON)


def _deployment(flow: Flow[..., Any], name: str, cron: str, **parameters: str) -> RunnerDeployment:
    return RunnerDeployment.from_flow(
        flow,
        name=name,
        parameters=parameters,
        schedule=Cron(cron, timezone="UTC"),
        paused=False,
        concurrency_limit=ONE_AT_A_TIME,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )


async def run_schedules(home: Home) -> None:
    """Until cancelled. Each product also runs at once, to make what was missed while down."""
    pool, limit = home.settings.server.work_pool, home.settings.server.runs_at_once
    # A pool's workers outlive this process, so their runs may well be alive.
    await asyncio.to_thread(runs.clear_dead, runs.LONGEST_RUN if pool else timedelta(0))
    await asyncio.to_thread(runs.drop_missed_ticks)
    runner = Runner("iceblink", POLL_SECONDS, limit=limit, pause_on_shutdown=False)
    async with get_client() as client:
        if pool:
            template = ProcessWorker.get_default_base_job_template()
            with suppress(ObjectAlreadyExists):
                wanted = WorkPoolCreate(name=pool, type="process", base_job_template=template)
                await client.create_work_pool(wanted)
        current = set()
        for deployment in deployments(home):
            added = (
                deployment.aapply(work_pool_name=pool)
                if pool
                else runner.aadd_deployment(deployment)
            )
            current.add(identity := await added)
            if deployment.flow_name == cycle.issue.name:
                await client.create_flow_run_from_deployment(identity)
        for known in await client.read_deployments():
            if known.id not in current and (known.entrypoint or "").startswith("iceblink."):
                await client.delete_deployment(known.id)
    await (asyncio.Event().wait() if pool else runner.start())

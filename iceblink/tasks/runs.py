"""Looking after Prefect's own record of runs, which a crash leaves wrong."""

from datetime import UTC, datetime, timedelta
from typing import Any

from prefect import get_client
from prefect.client.schemas.filters import DeploymentFilter, FlowFilter, FlowRunFilter
from prefect.client.schemas.objects import FlowRun, StateType
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import ObjectNotFound
from prefect.states import Crashed

FLOWS = ["issue", "pull", "watchdog"]
LONGEST_RUN = timedelta(hours=6)
RETRY_AFTER = timedelta(minutes=55)
UNFINISHED = [StateType.RUNNING, StateType.PENDING, StateType.CANCELLING]
FAILED = [StateType.FAILED, StateType.CRASHED]


def _runs(states: list[StateType], before: datetime, **options: Any) -> list[FlowRun]:
    """Of our flows, newest first."""
    when = {"state": {"type": {"any_": states}}, "expected_start_time": {"before_": before}}
    with get_client(sync_client=True) as client:
        return client.read_flow_runs(
            flow_filter=FlowFilter.model_validate({"name": {"any_": FLOWS}}),
            flow_run_filter=FlowRunFilter.model_validate(when),
            sort=FlowRunSort.EXPECTED_START_TIME_DESC,
            **options,
        )


def _all_runs(states: list[StateType], before: datetime) -> list[FlowRun]:
    """The server gives a page at a time, of a size that is its own setting."""
    found: list[FlowRun] = []
    while page := _runs(states, before, offset=len(found)):
        found += page
    return found


def clear_dead(older_than: timedelta) -> None:
    """A run whose process was killed stays Running, and blocks its deployment, until told."""
    limit = datetime.now(UTC) - older_than
    with get_client(sync_client=True) as client:
        for run in _all_runs(UNFINISHED, limit):
            # One that waited long for a worker may have only just begun.
            if run.state is not None and run.state.timestamp <= limit:
                client.set_flow_run_state(run.id, Crashed(message="its process died"), force=True)


def drop_missed_ticks() -> None:
    """After an outage they would all start at once, and one run does the work of all."""
    with get_client(sync_client=True) as client:
        for run in _all_runs([StateType.SCHEDULED], datetime.now(UTC)):
            client.delete_flow_run(run.id)


def _latest(product: str, states: list[StateType]) -> FlowRun | None:
    named = DeploymentFilter.model_validate({"name": {"any_": [product]}})
    return next(iter(_runs(states, datetime.now(UTC), deployment_filter=named, limit=1)), None)


def last_failure(product: str) -> str | None:
    """Why the product's latest finished run failed, if it did."""
    run = _latest(product, [StateType.COMPLETED, *FAILED])
    if run is None or run.state is None or run.state.type not in FAILED:
        return None
    return (run.state.message or "no reason was recorded").partition("\n")[0]


def try_again(product: str) -> bool:
    """Start the product's issue flow, unless it has just run or is about to."""
    run = _latest(product, [StateType.COMPLETED, StateType.SCHEDULED, *FAILED, *UNFINISHED])
    if run is not None and (run.end_time is None or run.end_time > datetime.now(UTC) - RETRY_AFTER):
        return False
    with get_client(sync_client=True) as client:
        try:
            deployment = client.read_deployment_by_name(f"issue/{product}")
        except ObjectNotFound:
            return False
        client.create_flow_run_from_deployment(deployment.id)
    return True

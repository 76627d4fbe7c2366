"""The flows of every product. Their parameters are names and dates only."""

import logging
from collections.abc import Iterator
from datetime import datetime
from importlib.util import find_spec
from itertools import groupby
from typing import Any

import pandas as pd
from prefect import Flow, flow
from prefect.client.schemas.objects import State
from prefect.exceptions import FailedRun
from prefect.states import Completed, Failed
from prefect.task_runners import ThreadPoolTaskRunner
from tqdm import tqdm

from iceblink.errors import BadInput, describe
from iceblink.service.due import hindcast_orders
from iceblink.service.home import Home
from iceblink.service.issuing import Order
from iceblink.storage.tables import LIVE
from iceblink.tasks import steps
from iceblink.tasks.steps import Issued, Report

log = logging.getLogger(__name__)
MOST_PROBLEMS_SHOWN = 20
# A run that we end as Failed says why. Prefect would add a traceback of its own engine.
logging.getLogger("prefect.flow_runs").addFilter(
    lambda record: not (record.exc_info and record.exc_info[0] is FailedRun)
)


@flow(name="issue", flow_run_name="issue {product}")
def issue(product: str, as_of: datetime | None = None, offline: bool = False) -> State[None]:
    """Pull, make every issue that is due, alert and score."""
    pulls = [] if offline else list(_pull(product, as_of))
    return ending([*pulls, *_bring_up_to_date(product, as_of)])


@flow(name="pull", flow_run_name="pull {product} inputs")
def pull(product: str, as_of: datetime | None = None) -> State[None]:
    """Between issues: new data score old forecasts, and make good a late or degraded issue."""
    return ending([*_pull(product, as_of), *_bring_up_to_date(product, as_of)])


@flow(
    name="hindcast",
    flow_run_name="hindcast {product} {first:%Y-%m-%d} to {last:%Y-%m-%d}",
    task_runner=ThreadPoolTaskRunner(max_workers=1),
)
def hindcast(
    product: str, first: datetime, last: datetime, models: tuple[str, ...] = ()
) -> State[None]:
    """Past issues, as they would have been made. They alert nobody."""
    span = pd.Timestamp(first), pd.Timestamp(last)
    orders = hindcast_orders(Home.open(), product, *span, models)
    # A year's issues share their fits, and a task for each issue would swamp Prefect.
    years = [list(batch) for _, batch in groupby(orders, lambda order: order.issued.year)]
    futures = [steps.hindcast_batch.submit(batch) for batch in years]
    progress = tqdm(futures, desc="hindcast", unit="year", disable=None)
    results = [result for future in progress for result in future.result()]
    made = sum(bool(result.stored) for result in results)
    problems = [problem for result in results for problem in result.problems]
    report = Report([f"{product}: made {made} of {len(results)} issues"], problems)
    return ending([report, reported(steps.verify(product, None, return_state=True))])


def hindcast_on(dask: int | str | None) -> Flow[..., State[None]]:
    """The flow in this process, on so many local Dask workers, or on a scheduler's address."""
    if dask is None:
        return hindcast
    if find_spec("prefect_dask") is None:
        raise BadInput("the setting `dask` needs prefect-dask: install the `scale` extra")
    from prefect_dask.task_runners import DaskTaskRunner

    local = {"n_workers": dask, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    where: dict[str, Any] = (
        {"address": dask} if isinstance(dask, str) else {"cluster_kwargs": local}
    )
    return hindcast.with_options(task_runner=DaskTaskRunner(**where))


def _pull(product: str, as_of: datetime | None) -> Iterator[Report]:
    for source in Home.open(as_of=as_of).product(product).sources:
        yield reported(steps.ingest(source, as_of, return_state=True))


def _bring_up_to_date(product: str, as_of: datetime | None) -> Iterator[Report]:
    orders = steps.find_due(product, as_of)
    made = {order: _make(order, as_of) for order in orders if order.kind == LIVE}
    # Those who wait for an alert come before the catching up and the pictures.
    yield reported(steps.notify(product, as_of, return_state=True))
    made |= {order: _make(order, as_of) for order in orders if order.kind != LIVE}
    for order, (trained, issued) in made.items():
        yield from (trained, issued)
        if isinstance(issued, Issued) and issued.models:
            yield reported(steps.show(order, issued.models, as_of, return_state=True))
    yield reported(steps.verify(product, as_of, return_state=True))


def _make(order: Order, as_of: datetime | None) -> tuple[Report, Report]:
    trained = reported(steps.train(order, as_of, return_state=True))
    return trained, reported(steps.forecast(order, as_of, return_state=True))


def reported(state: State[Any]) -> Report:
    """A task that crashed is one more problem, and the steps after it still run."""
    try:
        report: Report = state.result()
    except Exception as error:
        report = Report(problems=[describe(error)])
    for line in report.done:
        log.info("%s", line)
    for line in report.problems[:MOST_PROBLEMS_SHOWN]:
        log.info("problem: %s", line)
    return report


def ending(reports: list[Report]) -> State[None]:
    done = [line for report in reports for line in report.done]
    problems = [line for report in reports for line in report.problems]
    if len(problems) > MOST_PROBLEMS_SHOWN:
        problems[MOST_PROBLEMS_SHOWN:] = [f"and {len(problems) - MOST_PROBLEMS_SHOWN} more"]
    if problems:
        return Failed(message="\n".join([*problems, *done]))
    return Completed(message="\n".join(done) or "nothing new")

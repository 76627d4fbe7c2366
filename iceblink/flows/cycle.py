"""The flows of every product. Their parameters are names and dates only."""

import logging
from collections.abc import Iterator
from datetime import datetime
from itertools import groupby

import pandas as pd
from prefect import flow
from prefect.client.schemas.objects import State
from prefect.states import Completed, Failed, get_state_exception
from tqdm import tqdm

from iceblink.errors import describe
from iceblink.service.due import hindcast_orders
from iceblink.service.home import Home
from iceblink.storage.tables import LIVE
from iceblink.tasks import steps
from iceblink.tasks.steps import Report

log = logging.getLogger(__name__)
MOST_PROBLEMS_SHOWN = 20


@flow(name="issue", flow_run_name="issue {product}")
def issue(product: str, as_of: datetime | None = None, offline: bool = False) -> State[None]:
    """Pull, make every issue that is due, alert and score."""
    pulls = [] if offline else list(_pull(product, as_of))
    return ending([*pulls, *_bring_up_to_date(product, as_of)])


@flow(name="pull", flow_run_name="pull {product} inputs")
def pull(product: str, as_of: datetime | None = None) -> State[None]:
    """Between issues: new data score old forecasts, and make good a late or degraded issue."""
    return ending([*_pull(product, as_of), *_bring_up_to_date(product, as_of)])


@flow(name="hindcast", flow_run_name="hindcast {product} {first:%Y-%m-%d} to {last:%Y-%m-%d}")
def hindcast(
    product: str, first: datetime, last: datetime, models: tuple[str, ...] = ()
) -> State[None]:
    """Past issues, as they would have been made. They alert nobody."""
    span = pd.Timestamp(first), pd.Timestamp(last)
    orders = hindcast_orders(Home.open(), product, *span, models)
    # A year's issues share their fits, and a task for each issue would swamp Prefect.
    years = [list(batch) for _, batch in groupby(orders, lambda order: order.issued.year)]
    progress = tqdm(years, desc="hindcast", unit="year", disable=None)
    results = [result for batch in progress for result in steps.hindcast_batch(batch, None)]
    made = sum(bool(result.stored) for result in results)
    problems = [problem for result in results for problem in result.problems]
    report = Report([f"{product}: made {made} of {len(results)} issues"], problems)
    return ending([report, reported(steps.verify(product, None, return_state=True))])


def _pull(product: str, as_of: datetime | None) -> Iterator[Report]:
    for source in Home.open(as_of=as_of).product(product).sources:
        yield reported(steps.ingest(source, as_of, return_state=True))


def _bring_up_to_date(product: str, as_of: datetime | None) -> Iterator[Report]:
    orders = steps.find_due(product, as_of)
    # Those who wait for an alert come before the catching up.
    for live in (True, False):
        for order in (order for order in orders if (order.kind == LIVE) == live):
            yield reported(steps.train(order, as_of, return_state=True))
            yield reported(steps.forecast(order, as_of, return_state=True))
        yield reported((steps.notify if live else steps.verify)(product, as_of, return_state=True))


def reported(state: State[Report]) -> Report:
    """A task that crashed is one more problem, and the steps after it still run."""
    if not state.is_completed():
        return Report(problems=[describe(get_state_exception(state))])
    report = state.result()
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

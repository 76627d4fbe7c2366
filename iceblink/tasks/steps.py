"""The tasks. Each opens the home itself, so that no setting or secret is ever a parameter."""

import logging
from dataclasses import dataclass, field
from datetime import datetime

from prefect import task
from prefect.cache_policies import NO_CACHE

from iceblink.alerts import outbox
from iceblink.models.contract import OPERATIONAL
from iceblink.service import alerting, due, issuing, verifying
from iceblink.service.home import Home
from iceblink.service.ingest import pull
from iceblink.service.issuing import Order
from iceblink.storage.tables import LIVE
from iceblink.tasks import artifacts

log = logging.getLogger(__name__)


@dataclass
class Report:
    done: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


@dataclass
class Issued(Report):
    models: list[str] = field(default_factory=list)


@task(task_run_name="ingest {source}", cache_policy=NO_CACHE)
def ingest(source: str, as_of: datetime | None) -> Report:
    intake = pull(Home.open(as_of=as_of), source)
    return Report([str(intake)] if intake.stored else [], intake.problems)


@task(task_run_name="find due {product} issues", cache_policy=NO_CACHE)
def find_due(product: str, as_of: datetime | None) -> list[Order]:
    return due.due_orders(Home.open(as_of=as_of), product)


@task(task_run_name="train and promote for {order.issued:%Y-%m-%d}", cache_policy=NO_CACHE)
def train(order: Order, as_of: datetime | None) -> Report:
    home = Home.open(as_of=as_of)
    artifacts.show_fits(home, order, issuing.train(home, order))
    return Report()


@task(task_run_name="forecast {order.product} {order.issued:%Y-%m-%d}", cache_policy=NO_CACHE)
def forecast(order: Order, as_of: datetime | None) -> Issued:
    home = Home.open(as_of=as_of)
    result = issuing.issue(home, order)
    for model, reason in result.failed.items():
        log.info("%s %s has no forecast: %s", order.product, model, reason)
    if not result.stored:
        return Issued(problems=result.problems)
    label = home.product(order.product).calendar.label(order.issued)
    issued = f"{order.product} {label} ({order.kind}): issued {', '.join(result.stored)}"
    return Issued([issued, *(f"  {n}" for n in result.notes)], result.problems, result.stored)


@task(task_run_name="show {order.product} {order.issued:%Y-%m-%d}", cache_policy=NO_CACHE)
def show(order: Order, models: list[str], as_of: datetime | None) -> Report:
    home = Home.open(as_of=as_of)
    artifacts.show_forecast(home, order, models)
    if order.kind == LIVE and OPERATIONAL in models:
        artifacts.show_figures(home, order)
    return Report()


@task(task_run_name="hindcast from {orders[0].issued:%Y-%m-%d}", cache_policy=NO_CACHE)
def hindcast_batch(orders: list[Order]) -> list[issuing.Result]:
    home = Home.open()
    return [issuing.issue(home, order) for order in orders]


@task(task_run_name="verify {product}", cache_policy=NO_CACHE)
def verify(product: str, as_of: datetime | None) -> Report:
    count = verifying.verify(Home.open(as_of=as_of), product)
    return Report([f"{product}: scored {count} forecasts"] if count else [])


@task(task_run_name="notify {product}", cache_policy=NO_CACHE)
def notify(product: str, as_of: datetime | None) -> Report:
    home = Home.open(as_of=as_of)
    problems = alerting.raise_alerts(home, product)
    delivery = outbox.deliver(home.store, home.settings.destinations, home.now())
    sent = [f"{product}: sent {delivery.sent} alert messages"] if delivery.sent else []
    return Report(sent, problems + delivery.problems)

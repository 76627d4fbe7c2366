"""What is due, according to the archive. Prefect's ticks only prompt the question."""

import logging
from itertools import islice

import pandas as pd

from iceblink.errors import BadInput
from iceblink.products.product import Product
from iceblink.service.home import Home
from iceblink.service.issuing import Order, chosen_models, is_outstanding, workshop_for
from iceblink.storage.forecasts import issue_dates
from iceblink.storage.tables import HINDCAST, LIVE

log = logging.getLogger(__name__)


def due_orders(home: Home, name: str) -> list[Order]:
    """The current issue, then those that were missed since the first live one, newest first."""
    product = home.product(name)
    latest = product.calendar.latest_due(home.now())
    live = issue_dates(home.store, product.name, LIVE)
    if live and live[-1] > latest:
        # The clock is set back: this is the past, which alerts nobody.
        return [] if latest in live else [Order(product.name, latest, HINDCAST)]
    waiting = latest not in live and _is_waiting(home, product, latest)
    current = [] if waiting else [Order(product.name, latest, LIVE)]
    missed = (Order(product.name, date, HINDCAST) for date in missed_dates(home, product)[::-1])
    # One that its data cannot support was reported once, and must not fail every later run.
    hopeful = (order for order in missed if is_outstanding(home, order))
    return current + list(islice(hopeful, home.settings.catch_up))


def missed_dates(home: Home, product: Product) -> list[pd.Timestamp]:
    live = issue_dates(home.store, product.name, LIVE)
    if not live:
        return []
    made = set(issue_dates(home.store, product.name))
    past = product.calendar.between(live[0], product.calendar.latest_due(home.now()))[:-1]
    return [date for date in past if date not in made]


def _is_waiting(home: Home, product: Product, issued: pd.Timestamp) -> bool:
    deadline = product.calendar.due_at(issued) + product.calendar.waits
    if product.ready is None or home.now() >= deadline:
        return False
    if product.ready(home.view(product, issued, home.now())):
        return False
    log.warning("%s %s waits for late inputs until %s", product.name, issued.date(), deadline)
    return True


def hindcast_orders(
    home: Home, name: str, first: pd.Timestamp, last: pd.Timestamp, models: tuple[str, ...] = ()
) -> list[Order]:
    product = home.product(name)
    latest = product.calendar.latest_due(home.now())
    dates = product.calendar.between(first, min(last, latest))
    if not dates:
        raise BadInput(
            f"no {product.name} issue is dated from {first:%Y-%m-%d} to {last:%Y-%m-%d}; "
            f"the latest that is due is {latest:%Y-%m-%d}"
        )
    orders = [Order(product.name, date, HINDCAST, models) for date in dates]
    chosen_models(workshop_for(home, orders[0]), orders[0])
    return orders

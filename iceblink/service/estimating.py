"""Applying a product's current model to a user's own table."""

from pathlib import Path

import pandas as pd

from iceblink.errors import BadInput
from iceblink.models.contract import OPERATIONAL
from iceblink.service.home import Home
from iceblink.service.issuing import Order, workshop_for
from iceblink.storage.tables import LIVE


def estimate(home: Home, name: str, path: Path) -> pd.DataFrame:
    product = home.product(name)
    if product.estimate is None:
        raise BadInput(f"{product.name} has no model that applies to a table")
    if not path.is_file():
        raise BadInput(f"{path}: no such file")
    workshop = workshop_for(
        home, Order(product.name, product.calendar.latest_due(home.now()), LIVE)
    )
    rows = product.estimate(path, workshop.job(workshop.model(OPERATIONAL)))
    return rows.assign(simulated=True) if home.store.simulated else rows

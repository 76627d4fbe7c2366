"""What the Prefect UI shows of each issue."""

import json
import re
from base64 import b64encode
from collections.abc import Sequence

import pandas as pd
from prefect.artifacts import create_image_artifact, create_table_artifact
from sqlmodel import select

from iceblink.models.contract import OPERATIONAL
from iceblink.service.home import Home
from iceblink.service.issuing import Order
from iceblink.storage import forecasts
from iceblink.storage.tables import Fit, Promotion

SHOWN = ["target", "valid", "lead", "unit", "mean", "q10", "q50", "q90"]
MOST_ROWS = 600


def show_forecast(home: Home, order: Order, models: Sequence[str]) -> None:
    issues = forecasts.issues_of(home.store, order.product, order.issued)
    for model, issue in {issue.model: issue for issue in issues if issue.model in models}.items():
        rows = forecasts.series_of(home.store, issue)[SHOWN]
        nearest = rows.loc[rows["lead"].abs().nsmallest(MOST_ROWS).index].sort_index()
        key = order.product if model == OPERATIONAL else f"{order.product}-{model}"
        _show(home, nearest, key, f"{model} forecast of {order.issued:%Y-%m-%d %H:%M} UTC")


def show_figures(home: Home, order: Order) -> None:
    from iceblink.web.gallery import issue_pictures

    for number, (title, png) in enumerate(issue_pictures(home, order.product, order.issued), 1):
        inline = f"data:image/png;base64,{b64encode(png).decode()}"
        create_image_artifact(
            inline, key=_key(f"{order.product}-figure-{number}"), description=title
        )


def show_fits(home: Home, order: Order, in_use: dict[str, Fit]) -> None:
    """Each model's version in use, with the contest that its latest refit had to win."""
    rows = [_evidence(home, order, fit) for fit in in_use.values()]
    if rows:
        title = f"Fits in use for {order.issued:%Y-%m-%d}; the lower loss is promoted"
        _show(home, pd.DataFrame(rows), f"{order.product}-promotion", title)


def _evidence(home: Home, order: Order, fit: Fit) -> dict[str, object]:
    involved = (Promotion.candidate_id == fit.id) | (Promotion.incumbent_id == fit.id)
    contests = home.store.all(
        select(Promotion)
        .join(Fit, Fit.id == Promotion.candidate_id)  # type: ignore[arg-type]
        .where(involved, Fit.refit <= order.issued)
        .order_by(Fit.refit, Fit.id)  # type: ignore[arg-type]
    )
    shown = {"candidate_loss", "incumbent_loss", "promoted"}
    outcome = contests[-1].model_dump(include=shown) if contests else {}
    return {"model": fit.model, "version": fit.version, "fitted as of": fit.refit, **outcome}


def _key(name: str) -> str:
    """Prefect refuses any other character, and an added product may name its models freely."""
    return re.sub(r"[^a-z0-9]", "-", name.lower())


def _show(home: Home, rows: pd.DataFrame, key: str, description: str) -> None:
    table = rows.to_json(orient="records", date_format="iso", date_unit="s", double_precision=4)
    mark = "SIMULATED: " if home.store.simulated else ""
    create_table_artifact(json.loads(table), key=_key(key), description=mark + description)

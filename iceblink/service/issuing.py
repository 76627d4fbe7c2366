"""Making one issue. Live runs, catch-ups and hindcasts all come through here."""

import json
import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from sqlmodel import select

from iceblink import __version__
from iceblink.errors import BadInput, IceblinkError, NotEnoughData, describe
from iceblink.models.contract import DISTRIBUTION, OPERATIONAL, QUANTILES, Forecast, Model
from iceblink.products.product import Product
from iceblink.service.fitting import Workshop
from iceblink.service.home import Home
from iceblink.storage import forecasts, options
from iceblink.storage.failures import ArchiveError
from iceblink.storage.points import fields_of
from iceblink.storage.tables import LIVE, Fit, Gap, Issue

log = logging.getLogger(__name__)
LEFT_OUT = "Member {} gave no forecast and is left out."
Outcomes = dict[str, Forecast | Exception]


@dataclass(frozen=True)
class Order:
    product: str
    issued: pd.Timestamp
    kind: str
    models: tuple[str, ...] = ()
    """By default all of them if live, and otherwise `operational` and the baselines."""


@dataclass
class Result:
    order: Order
    stored: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def problems(self) -> list[str]:
        """A model that was not asked for by name may fail without failing the run."""
        order = self.order
        return [
            f"{order.product} {order.issued:%Y-%m-%d} {model}: {reason}"
            for model, reason in self.failed.items()
            if model in (order.models or (OPERATIONAL,))
        ]


def workshop_for(home: Home, order: Order) -> Workshop:
    product = home.product(order.product)
    run_time = home.now()
    if order.kind != LIVE:
        run_time = min(run_time, product.calendar.due_at(order.issued))
    return Workshop(home, product, home.view(product, order.issued, run_time))


def train(home: Home, order: Order) -> dict[str, Fit]:
    """Fit and promote what the order needs, and return the fits in use."""
    workshop = workshop_for(home, order)
    for model in _outstanding(workshop, order, Result(order)):
        try:
            if model.fit is not None:
                workshop.weights(model.name)
        except ArchiveError:
            raise
        except Exception as error:
            log.info("%s was not fitted: %s", model.name, describe(error))
    return workshop.in_use


def issue(home: Home, order: Order) -> Result:
    """Make and store those of the order's forecasts that the archive lacks."""
    result, outcomes = Result(order), Outcomes()
    with home.store.lock(f"issue-{order.product}-{order.issued:%Y%m%d%H}"):
        workshop = workshop_for(home, order)
        # Counted first: should the lock be lost, the database refuses the same revision twice.
        stored = forecasts.issues_of(home.store, order.product, order.issued)
        revisions = Counter(each.model for each in stored)
        if models := _outstanding(workshop, order, result):
            for model in models:
                predict(workshop, model, outcomes)
            _store(
                workshop, {model.name: outcomes[model.name] for model in models}, revisions, result
            )
    if isinstance(operational := outcomes.get(OPERATIONAL), Forecast):
        result.notes = operational.notes
    return result


def is_outstanding(home: Home, order: Order) -> bool:
    """Whether `operational` is still to be made, and worth a try."""
    models = _outstanding(workshop_for(home, order), order, Result(order))
    return any(model.name == OPERATIONAL for model in models)


def _store(workshop: Workshop, outcomes: Outcomes, revisions: Counter[str], result: Result) -> None:
    home, order = workshop.home, result.order
    made, gaps = [], []
    for name, outcome in outcomes.items():
        model = workshop.model(name)
        if isinstance(outcome, Forecast):
            made.append((_record(workshop, order, model, outcome, revisions[name]), outcome))
        else:
            gaps.append(_gap(workshop, model, outcome))
    forecasts.append(home.store, made, gaps)
    result.stored = [record.model for record, _ in made]
    result.failed |= {gap.model: gap.reason for gap in gaps}


def predict(workshop: Workshop, model: Model, outcomes: Outcomes) -> Forecast | Exception:
    """A model's forecast or its failure. Its members' are added to `outcomes` on the way."""
    if model.name not in outcomes:
        members = {
            name: predict(workshop, workshop.model(name), outcomes) for name in model.members
        }
        try:
            outcomes[model.name] = _from_members(workshop, model, members)
        except ArchiveError:
            # An issue stands for ever, so a full disk must not cost it a member.
            raise
        except Exception as error:
            if not isinstance(error, IceblinkError):
                log.warning("%s failed", model.name, exc_info=True)
            outcomes[model.name] = error
    return outcomes[model.name]


def _from_members(workshop: Workshop, model: Model, members: Outcomes) -> Forecast:
    assert model.predict is not None
    good = {name: each for name, each in members.items() if isinstance(each, Forecast)}
    forecast = model.predict(replace(workshop.job(model), members=good))
    _check(forecast)
    left_out = [LEFT_OUT.format(name) for name in members if name not in good]
    return replace(forecast, notes=(*forecast.notes, *left_out))


def chosen_models(workshop: Workshop, order: Order) -> list[Model]:
    issued = [name for name, model in workshop.models.items() if model.predict is not None]
    everything = order.kind == LIVE or order.models == ("all",)
    names: Iterable[str] = issued if everything else order.models or _usual(workshop.product)
    models = [workshop.model(name) for name in dict.fromkeys(names)]
    for model in models:
        if model.predict is None:
            raise BadInput(f"{model.name} is a part of other models and issues no forecast")
    return models


def _usual(product: Product) -> tuple[str, ...]:
    return (*product.baselines, OPERATIONAL)


def _outstanding(workshop: Workshop, order: Order, result: Result) -> list[Model]:
    store = workshop.home.store
    issues = forecasts.issues_of(store, order.product, order.issued)
    newest = {each.model: each for each in issues if each.kind == order.kind}
    gaps = store.all(select(Gap).filter_by(product=order.product, issued=order.issued))
    hopeless = {gap.model: gap for gap in gaps if gap.hopeless_with}
    models = []
    for model in chosen_models(workshop, order):
        if model.name in newest and not _is_outdated(workshop, model, newest[model.name]):
            continue
        if (gap := hopeless.get(model.name)) and gap.hopeless_with == _attempt(workshop, model):
            result.failed[model.name] = gap.reason
        else:
            models.append(model)
    return models


def _is_outdated(workshop: Workshop, model: Model, stored: Issue) -> bool:
    if stored.model_version != workshop.version(model):
        return True
    # A sound live forecast stands, however its inputs are revised afterwards.
    return (stored.degraded or stored.kind != LIVE) and stored.inputs != workshop.view.digest


def _attempt(workshop: Workshop, model: Model) -> str:
    return f"{__version__} {workshop.version(model)} {workshop.view.digest}"


def _gap(workshop: Workshop, model: Model, error: Exception) -> Gap:
    return Gap(
        product=workshop.product.name,
        model=model.name,
        issued=workshop.view.issued,
        reason=describe(error),
        hopeless_with=_attempt(workshop, model) if isinstance(error, NotEnoughData) else "",
    )


def _check(forecast: Forecast) -> None:
    rows, grid = forecast.series, forecast.grid
    if rows.empty and grid is None:
        raise NotEnoughData("no target has enough data")
    if not rows.empty:
        if not np.isfinite(rows[list(DISTRIBUTION)].to_numpy(float)).all():
            raise ValueError("the forecast holds values that are not finite")
        if rows.duplicated(["target", "valid"]).any():
            raise ValueError("the forecast repeats a target and time")
        _check_order(rows[list(QUANTILES)].to_numpy(float).T)
    if grid is not None:
        for name in fields_of(grid):
            _check_order(np.stack([grid[f"{name}_{level}"].to_numpy() for level in QUANTILES]))


def _check_order(quantiles: np.ndarray) -> None:
    if (np.diff(quantiles, axis=0) < 0).any():
        raise ValueError("the forecast's quantiles are out of order")


def _record(
    workshop: Workshop, order: Order, model: Model, forecast: Forecast, revision: int
) -> Issue:
    valid = [] if forecast.series.empty else list(forecast.series["valid"].agg(["min", "max"]))
    valid += [] if forecast.grid is None else list(forecast.grid.indexes["valid"])
    return Issue(
        product=order.product,
        model=model.name,
        issued=order.issued,
        revision=revision,
        kind=order.kind,
        run_time=workshop.view.run_time,
        first_valid=min(valid),
        last_valid=max(valid),
        last_observed=forecast.last_observed,
        degraded=bool(forecast.degraded),
        notes=list(forecast.notes),
        # By way of pandas, which knows numpy's numbers and writes NaN as null.
        details=json.loads(pd.Series(forecast.details, dtype=object).to_json(date_format="iso")),
        model_version=workshop.version(model),
        code_version=__version__,
        seed=workshop.job(model).seed,
        inputs=workshop.view.digest,
        options=options.recorded(workshop.home.options(order.product), workshop.home.store.files),
        vintages=sorted(workshop.view.read),
        fits={name: fit.id for name, fit in workshop.in_use.items()},
        grid_file=None,
    )

"""Making an archived forecast again from what it recorded, and comparing the numbers."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd
from sqlmodel import col, select

from iceblink import __version__, plugins
from iceblink.arguments import parse_time
from iceblink.errors import IceblinkError, NotEnoughData, describe
from iceblink.models.contract import Forecast, Model
from iceblink.service import issuing
from iceblink.service.fitting import Workshop
from iceblink.service.home import Home
from iceblink.storage import forecasts, options, queries, vintages
from iceblink.storage.failures import ArchiveError
from iceblink.storage.rows import as_stored
from iceblink.storage.tables import Fit, Issue, Vintage

Columns = dict[str, npt.NDArray[Any]]


@dataclass(frozen=True)
class Comparison:
    issue: Issue
    numbers: int = 0
    differing: int = 0
    largest_difference: float = 0.0
    obstacle: str = ""
    """Why the numbers could not be compared one by one."""

    def agrees(self, tolerance: float = 0.0) -> bool:
        return not self.obstacle and self.largest_difference <= tolerance

    def __str__(self) -> str:
        issue = self.issue
        name = f"{issue.product} {issue.issued:%Y-%m-%d %H:%M} {issue.model}"
        name += f" ({issue.kind}, revision {issue.revision})"
        if self.agrees():
            return f"{name}: all {self.numbers} numbers are the same"
        counts = f"{self.differing} of {self.numbers} numbers differ"
        fault = self.obstacle or f"{counts}, by up to {self.largest_difference:.3g}"
        release = f"; it was made by iceblink {issue.code_version}, and this is {__version__}"
        return f"{name}: {fault}{release if issue.code_version != __version__ else ''}"


@dataclass(frozen=True)
class _Replay(Workshop):
    """Hands out the recorded fits, and never makes one."""

    recorded: dict[str, int] = field(default_factory=dict)

    def _choose(self, model: Model) -> Fit:
        if (fit := self.home.store.get(Fit, self.recorded.get(model.name, 0))) is None:
            raise NotEnoughData(f"{model.name} had no fit")
        return fit


def archived(home: Home, product: str, model: str, issued: str) -> list[Issue]:
    """Every revision of the issues asked for, where `issued` is a date, `latest` or `all`."""
    word, name = issued.strip().lower(), plugins.known("product", product)
    when = word if word in (queries.LATEST, queries.ALL) else parse_time(issued)
    chosen = queries.issues(home.store, queries.Query(name, model=model.lower(), issued=when))
    keys = ({"product": name, "model": each.model, "issued": each.issued} for each in chosen)
    ordered = select(Issue).order_by(col(Issue.revision))
    return [issue for key in keys for issue in home.store.all(ordered.filter_by(**key))]


def compare(home: Home, issue: Issue) -> Comparison:
    """Nothing is stored, and today's settings and data play no part."""
    try:
        stored = _columns(forecasts.load(home.store, issue))
        made = _columns(rebuild(home, issue))
    except ArchiveError:
        raise
    except Exception as error:
        return Comparison(issue, obstacle=f"cannot be rebuilt: {describe(error)}")
    if unlike := [name for name in stored | made if not _alike(stored.get(name), made.get(name))]:
        return Comparison(issue, obstacle=f"the rebuilt forecast has other {', '.join(unlike[:5])}")
    gaps = np.concatenate(list(_differences(stored, made)))
    return Comparison(issue, gaps.size, int(np.count_nonzero(gaps)), float(gaps.max(initial=0)))


def rebuild(home: Home, issue: Issue) -> Forecast:
    workshop = _replay(home, issue)
    outcomes: issuing.Outcomes = {
        name: NotEnoughData("left out of the issue")
        for name in workshop.models
        if issuing.LEFT_OUT.format(name) in issue.notes
    }
    outcome = issuing.predict(workshop, workshop.model(issue.model), outcomes)
    if isinstance(outcome, Exception):
        raise outcome
    grid = None if outcome.grid is None else forecasts.single_precision(outcome.grid)
    return replace(outcome, series=as_stored(outcome.series), grid=grid)


def _replay(home: Home, issue: Issue) -> Workshop:
    store = home.store
    chosen = {issue.product: options.restored(issue.options, store.files)}
    then = Home(home.settings.model_copy(update={"products": chosen}))
    product, issued = then.product(issue.product), pd.Timestamp(issue.issued)
    batches = (col(Vintage.id).in_(ids) for ids in vintages.batched(issue.vintages))
    read = [vintage for among in batches for vintage in store.all(select(Vintage).where(among))]
    if len(read) != len(issue.vintages):
        raise IceblinkError("a vintage that it read is no longer in the archive")
    view = home.view(product, issued, pd.Timestamp(issue.run_time))
    view = replace(view, histories=vintages.by_part(read))
    return _Replay(home, product, view, recorded=issue.fits)


def _columns(forecast: Forecast) -> Columns:
    columns: Columns = {}
    if not forecast.series.empty:
        rows = forecast.series.sort_values(["target", "valid"])
        columns |= {f"column {name}": rows[name].to_numpy() for name in rows}
    if forecast.grid is not None:
        columns |= {f"grid {name}": v.to_numpy() for name, v in forecast.grid.variables.items()}
    return columns


def _is_numeric(values: npt.NDArray[Any]) -> bool:
    return values.dtype.kind in "biuf"


def _alike(first: npt.NDArray[Any] | None, second: npt.NDArray[Any] | None) -> bool:
    """Numbers need only the same shape here; names and times must be equal."""
    if first is None or second is None or first.shape != second.shape:
        return False
    if _is_numeric(first) and _is_numeric(second):
        return True
    return bool(np.all((first == second) | (pd.isna(first) & pd.isna(second))))


def _differences(stored: Columns, made: Columns) -> Iterator[npt.NDArray[np.float64]]:
    """Infinite where only one of the two has a value; cells empty in both are not counted."""
    for name, values in stored.items():
        if _is_numeric(values):
            first, second = values.astype(float).ravel(), made[name].astype(float).ravel()
            gaps = np.subtract(first, second, out=np.zeros_like(first), where=first != second)
            filled = ~(np.isnan(first) & np.isnan(second))
            yield np.where(np.isnan(gaps), np.inf, np.abs(gaps))[filled]

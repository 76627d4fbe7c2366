"""Run the product's models on tables in memory, without the archive's reading and writing."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import pandas as pd

from iceblink.models.contract import Forecast, Job, Model, View, Weights

T = TypeVar("T")
Tables = Mapping[str, Mapping[str, pd.DataFrame]]
"""By source and series."""


@dataclass(frozen=True)
class TableView:
    tables: Tables
    issued: pd.Timestamp
    derived: dict[Any, Any] = field(default_factory=dict)

    @property
    def cutoff(self) -> pd.Timestamp:
        return self.issued - pd.Timedelta(seconds=1)

    def series(self, source: str) -> list[str]:
        return list(self.tables.get(source, {}))

    def table(
        self, source: str, series: str, since: pd.Timestamp | None = None
    ) -> pd.DataFrame | None:
        table = self.tables.get(source, {}).get(series)
        if table is None:
            return None
        first = 0 if since is None else table["time"].searchsorted(since)
        rows = table.iloc[first : table["time"].searchsorted(self.issued)]
        return None if rows.empty else rows

    def grid(self, source: str, series: str, since: pd.Timestamp | None = None) -> None:
        return None

    def grids(self, source: str, series: str, since: pd.Timestamp | None = None) -> dict[str, Any]:
        return {}

    def earlier(self, issued: pd.Timestamp) -> "TableView":
        return TableView(self.tables, issued)

    def once(self, derive: Callable[[View], T]) -> T:
        if derive not in self.derived:
            self.derived[derive] = derive(self)
        result: T = self.derived[derive]
        return result


class Runner:
    """Issues models on their own refit calendars, fitting each once for each refit date."""

    def __init__(self, tables: Tables, models: Sequence[Model]) -> None:
        self.tables = tables
        self.models = {model.name: model for model in models}
        self.fits: dict[tuple[str, pd.Timestamp], Weights] = {}
        self.views: dict[pd.Timestamp, TableView] = {}

    def forecast(self, name: str, issued: pd.Timestamp) -> Forecast:
        model, made = self.models[name], self._view(issued).derived
        assert model.predict is not None
        if name not in made:
            members = {member: self.forecast(member, issued) for member in model.members}
            made[name] = model.predict(self._job(issued, members))
        forecast: Forecast = made[name]
        return forecast

    def hindcast(self, names: Sequence[str], issues: Sequence[pd.Timestamp]) -> pd.DataFrame:
        return pd.concat(
            self.forecast(name, issued).series.assign(model=name, issued=issued)
            for issued in issues
            for name in names
        ).reset_index(drop=True)

    def weights(self, name: str, issued: pd.Timestamp) -> Weights:
        model = self.models[name]
        assert model.fit is not None
        refit = model.refit(issued)
        if (name, refit) not in self.fits:
            self.fits[name, refit] = model.fit(self._job(refit, {}))
        return self.fits[name, refit]

    def _view(self, issued: pd.Timestamp) -> TableView:
        self.views = {date: view for date, view in self.views.items() if date.year == issued.year}
        return self.views.setdefault(issued, TableView(self.tables, issued))

    def _job(self, issued: pd.Timestamp, members: Mapping[str, Forecast]) -> Job:
        return Job(
            self._view(issued), issued.year, lambda name: self.weights(name, issued), members
        )

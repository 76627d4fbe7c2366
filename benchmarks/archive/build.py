"""An archive of any number of years, with made-up values in issues of the real size."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from iceblink.alerts.areas import by_target, default_areas
from iceblink.models.contract import DISTRIBUTION, OPERATIONAL, Forecast
from iceblink.models.sea_ice.regions import TARGETS
from iceblink.models.visibility.levels import BELOW, HEADLINE
from iceblink.service.home import Home
from iceblink.simulation.world import write_settings
from iceblink.storage import forecasts
from iceblink.storage.rows import insert_rows
from iceblink.storage.tables import LIVE, Issue, Prediction

LAST = pd.Timestamp("2025-12-01")
MODELS = {"sea-ice": 15, "visibility": 4}
HOURS = np.arange(0, 73, 6)
ISSUES_AT_ONCE = 200


def build(folder: Path, years: int) -> None:
    write_settings(folder, {"simulated": True})
    home, first = Home.open(folder), LAST - pd.DateOffset(years=years)
    newest = _issue("visibility", OPERATIONAL, LAST)
    forecasts.append(home.store, [(newest, Forecast(_rows(newest), LAST, _grid()))], [])
    for product, step in (("sea-ice", "MS"), ("visibility", "D")):
        names = [OPERATIONAL, *(f"model-{number}" for number in range(1, MODELS[product]))]
        dates = pd.date_range(first, LAST, freq=step, inclusive="right")
        issues = [_issue(product, name, date) for date in dates for name in names]
        if product == newest.product:
            # Only the newest grid is read, so the others can share its file.
            issues = issues[: -len(names)]
            for issue in issues:
                issue.grid_file = newest.grid_file
        for start in range(0, len(issues), ISSUES_AT_ONCE):
            _store(home, issues[start : start + ISSUES_AT_ONCE])


def _store(home: Home, issues: list[Issue]) -> None:
    with home.store.writing() as session:
        session.add_all(issues)
        session.flush()
        rows = pd.concat([_rows(issue).assign(issue_id=issue.id) for issue in issues])
        insert_rows(session, Prediction, rows)


def _steps(product: str, issued: pd.Timestamp) -> pd.DatetimeIndex:
    if product == "sea-ice":
        return pd.date_range(issued, periods=12, freq="MS")
    return issued + pd.to_timedelta(HOURS, unit="h")


def _issue(product: str, model: str, issued: pd.Timestamp) -> Issue:
    steps = _steps(product, issued)
    return Issue(
        product=product, model=model, issued=issued, revision=0, kind=LIVE, run_time=issued,
        first_valid=steps[0], last_valid=steps[-1], last_observed=issued, degraded=False,
        notes=[], details={}, model_version="1", code_version="0", seed=0, inputs="", options={},
        vintages=[], fits={}, grid_file=None,
    )  # fmt: skip


AREAS = list(by_target(default_areas()))


def _rows(issue: Issue) -> pd.DataFrame:
    is_ice, steps = issue.product == "sea-ice", _steps(issue.product, pd.Timestamp(issue.issued))
    targets, leads = (TARGETS, np.arange(1, 13)) if is_ice else (AREAS, HOURS)
    names = [*DISTRIBUTION, *(() if is_ice else HEADLINE.values())]
    values = np.random.default_rng(0).random((len(names), len(targets) * len(steps)))
    keys = {"target": np.repeat(targets, len(steps)), "valid": np.tile(steps, len(targets))}
    keys |= {"lead": np.tile(leads, len(targets))}
    unit = "million km2" if is_ice else "km"
    return pd.DataFrame({**keys, "unit": unit, **dict(zip(names, values, strict=True))})


def _grid() -> xr.Dataset:
    axes: dict[str, Any] = {"valid": _steps("visibility", LAST), "lat": np.arange(65, 90.1, 0.5)}
    axes |= {"lon": np.arange(-180, 180, 0.5)}
    random, shape = np.random.default_rng(0), [len(axis) for axis in axes.values()]
    names = [*(f"visibility_{name}" for name in DISTRIBUTION), *BELOW, "ice_fraction"]
    variables = {name: (list(axes), random.integers(64, size=shape) / 64) for name in names}
    return xr.Dataset(variables, {**axes, "lead": ("valid", HOURS)})

"""Query results as a table, CSV, JSON or CF NetCDF."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import pandas as pd

from iceblink import __version__
from iceblink.errors import BadInput
from iceblink.models.contract import DISTRIBUTION
from iceblink.storage import queries
from iceblink.storage.content import write_grid
from iceblink.storage.queries import Query
from iceblink.storage.store import Store

if TYPE_CHECKING:
    import xarray as xr

FORMULA = r"^([=+\-@\t\r])"


def _with_text_times(rows: pd.DataFrame) -> pd.DataFrame:
    """Dates alone where every time is a midnight, so that monthly series read as such."""
    times = rows.select_dtypes("datetime")
    whole_days = all(column.dt.normalize().equals(column) for _, column in times.items())
    layout = "%Y-%m-%d" if whole_days else "%Y-%m-%dT%H:%M:%SZ"
    return rows.assign(**{str(name): column.dt.strftime(layout) for name, column in times.items()})


def to_table(rows: pd.DataFrame) -> str:
    """Columns that are the same in every row go into a heading."""
    rows = _with_text_times(rows)
    same = [name for name in rows if name not in DISTRIBUTION and rows[name].nunique(False) == 1]
    same = same if len(rows) > 1 else []
    heading = ", ".join(f"{name}: {rows[name].iloc[0]}" for name in same)
    body = rows.drop(columns=same).to_string(index=False, float_format="{:.3f}".format, na_rep="")
    return f"{heading}\n{body}\n".lstrip("\n")


def to_csv(rows: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    texts = rows.select_dtypes("str").replace(FORMULA, r"'\1", regex=True)
    safe = rows.assign(**{str(name): column for name, column in texts.items()})
    return _with_text_times(safe).to_csv(index=False, lineterminator="\n")


def to_json(rows: pd.DataFrame) -> str:
    return _with_text_times(rows).to_json(orient="records", double_precision=15) + "\n"


def to_netcdf(data: xr.Dataset) -> bytes:
    with TemporaryDirectory() as folder:
        path = Path(folder, "export.nc")
        write_grid(data, path)
        return path.read_bytes()


def dataset(store: Store, query: Query) -> xr.Dataset:
    whole = query.target is None and query.at is None
    data = queries.grid(store, query) if whole else None
    if data is None:
        data = _series_dataset(queries.forecasts(store, query))
    mark = "SIMULATED " if store.simulated else ""
    return data.assign_attrs(
        Conventions="CF-1.8",
        title=f"{mark}{query.product} forecast, model {query.model}",
        source=f"iceblink {__version__}",
    )


def _series_dataset(rows: pd.DataFrame) -> xr.Dataset:
    if rows["model"].nunique() > 1 or rows["unit"].nunique() > 1:
        raise BadInput("a dataset holds one model and one unit; choose a model and a target")
    cases = rows.set_index(["issued", "target", "lead"])
    data = cases[["valid", *DISTRIBUTION]].to_xarray()
    for name in DISTRIBUTION:
        data[name].attrs["units"] = rows["unit"].iloc[0]
    return data.set_coords("valid")

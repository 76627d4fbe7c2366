"""The regional workbooks: a sheet for each region and measure, in km2."""

import calendar
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import numpy.typing as npt
import pandas as pd
from python_calamine import CalamineWorkbook

from iceblink.errors import BadInput, UnknownName
from iceblink.models.sea_ice.regions import HEMISPHERE, NORTHERN, SOUTHERN
from iceblink.sources.tables.text import check_size, open_workbook

KM2_PER_UNIT = 1e6
REGIONS = {region.replace("-", ""): region for region in NORTHERN + SOUTHERN}
MONTHS = {name.lower(): number for number, name in enumerate(calendar.month_abbr)}
Cells = npt.NDArray[np.object_]


def read_regional(path: Path) -> dict[str, pd.DataFrame]:
    """The workbook's series by name; none if it has no regional sheet."""
    check_size(path.stat().st_size)
    try:
        workbook = open_workbook(path.read_bytes())
    except BadZipFile:
        raise BadInput("it is truncated: the workbook's index is missing") from None
    extents = _sheets(workbook, "extent")
    if not extents:
        return {}
    hemisphere, *others = {HEMISPHERE[region] for region in extents}
    if others:
        raise BadInput("it mixes hemispheres; keep each in a workbook of its own")
    if str(next(iter(extents.values()))[0, 1]).strip().lower() != "day":
        return {f"regional-monthly/{hemisphere}": _table(extents, _monthly)}
    # Area, the extent less the open water inside the pack, foretells the melt.
    measures = {"regional-daily": extents, "regional-daily-area": _sheets(workbook, "area")}
    return {
        f"{kind}/{hemisphere}": _table(sheets, _daily)
        for kind, sheets in measures.items()
        if sheets
    }


def _sheets(workbook: CalamineWorkbook, measure: str) -> dict[str, Cells]:
    names = [name for name in workbook.sheet_names if f"-{measure}" in name.lower()]
    sheets = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names)
    return {
        _region(sheet.name.lower().partition(f"-{measure}")[0]): np.array(sheet.to_python(), object)
        for sheet in sheets
    }


def _table(sheets: dict[str, Cells], read: Callable[[Cells], pd.Series]) -> pd.DataFrame:
    columns = {region: read(cells).dropna() / KM2_PER_UNIT for region, cells in sheets.items()}
    return pd.DataFrame(columns).sort_index().reset_index(names="time")


def _region(sheet: str) -> str:
    name = re.sub("[^a-z]", "", sheet)
    if name not in REGIONS:
        raise UnknownName.among("region", name, REGIONS)
    return REGIONS[name]


def _numbers(cells: Cells) -> npt.NDArray[np.float64]:
    values = np.where(cells == "", np.nan, cells).astype(float)
    return np.where(values == -9999, np.nan, values)


def _months(names: Cells) -> npt.NDArray[Any]:
    """A month's name is written once, and holds for the cells that follow."""
    return np.maximum.accumulate([MONTHS[str(name).strip().lower()[:3]] for name in names])


def _month_starts(years: npt.NDArray[Any], months: npt.NDArray[Any]) -> npt.NDArray[Any]:
    return np.asarray((years.astype(int) - 1970) * 12 + months - 1, dtype="datetime64[M]")


def _daily(cells: Cells) -> pd.Series:
    body = cells[1:][cells[1:, 1] != ""]
    months = _month_starts(_numbers(cells[0, 2:]), _months(body[:, 0])[:, None])
    days = months.astype("datetime64[D]") + (_numbers(body[:, 1:2]).astype(int) - 1)
    exists = days.astype("datetime64[M]") == months  # Every year has a row for 29 February.
    return pd.Series(_numbers(body[:, 2:])[exists], days[exists].astype("datetime64[us]"))


def _monthly(cells: Cells) -> pd.Series:
    is_extent = np.array([str(name).strip().lower() == "extent" for name in cells[1]])
    body = cells[2:][cells[2:, 0] != ""]
    months = _month_starts(_numbers(body[:, :1]), _months(cells[0])[is_extent])
    return pd.Series(_numbers(body[:, is_extent]).ravel(), months.ravel().astype("datetime64[us]"))

"""Rows as a table, CSV or JSON, all with the same times and the last two with the same numbers."""

import csv
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pydantic_core

from iceblink.models.contract import DISTRIBUTION
from iceblink.storage.store import Store
from iceblink.storage.tables import Issue

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def issue_rows(store: Store, issues: Sequence[Issue]) -> pd.DataFrame:
    rows = pd.DataFrame([issue.model_dump() for issue in issues], columns=list(Issue.model_fields))
    return rows.assign(simulated=store.simulated)


def to_table(rows: pd.DataFrame) -> str:
    """Columns that are the same in every row go into a heading."""
    rows = rows.assign(**_text_times(rows))
    same = [name for name in rows if name not in DISTRIBUTION and rows[name].nunique(False) == 1]
    same = same if len(rows) > 1 and len(same) < rows.shape[1] else []
    heading = ", ".join(f"{name}: {rows[name].iloc[0]}" for name in same if rows[name].count())
    body = rows.drop(columns=same).to_string(index=False, float_format="{:.3f}".format, na_rep="")
    return f"{heading}\n{body}\n".lstrip("\n")


def to_csv(rows: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    columns = _plain_columns(rows)
    for name in rows.select_dtypes(["str", "object"]):
        columns[name] = [_inert(cell) for cell in columns[name]]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([columns, *zip(*columns.values(), strict=True)])
    return text.getvalue()


def to_json(rows: pd.DataFrame) -> str:
    columns = _plain_columns(rows)
    records = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return pydantic_core.to_json(records, inf_nan_mode="null").decode() + "\n"


def _inert(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    # The writer quotes a line feed but no lone carriage return, which would start a row.
    return ("'" * cell.startswith(FORMULA_STARTS) + cell).replace("\r", "\n")


def _plain_columns(rows: pd.DataFrame) -> dict[Any, list[Any]]:
    """Python's own values, which print with all their digits; None where one is missing."""
    times, columns = _text_times(rows), {}
    for name, column in rows.items():
        values = times.get(str(name), column.to_numpy())
        if values.dtype == "float32":
            values = values.astype(str).astype(float)
        missing = pd.isna(values)
        columns[name] = (
            np.where(missing, np.array(None), values) if missing.any() else values
        ).tolist()
    return columns


def _text_times(rows: pd.DataFrame) -> dict[str, Any]:
    """Dates alone where every time is a midnight, so that monthly series read as such."""
    names = [name for name, kind in rows.dtypes.items() if kind.kind == "M"]
    times = {str(name): pd.factorize(rows[name]) for name in names}
    whole_days = all(pd.DatetimeIndex(each).is_normalized for _, each in times.values())
    layout = "%Y-%m-%d" if whole_days else "%Y-%m-%dT%H:%M:%SZ"
    # A missing time has the code -1, and so takes the last entry.
    return {
        name: np.array([*pd.DatetimeIndex(each).strftime(layout), None], object)[codes]
        for name, (codes, each) in times.items()
    }

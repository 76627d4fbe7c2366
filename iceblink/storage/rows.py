"""Moving forecast rows between DataFrames and tables, with a product's own columns as JSON."""

import json
from collections.abc import Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
from sqlalchemy import Executable, insert
from sqlmodel import Session, SQLModel

from iceblink.storage.store import Store
from iceblink.storage.tables import Prediction

KINDS = dict.fromkeys(["issued", "valid"], pa.timestamp("us"))
KINDS |= dict.fromkeys(["degraded", "simulated"], pa.bool_())


def insert_rows(session: Session, table: type[SQLModel], rows: pd.DataFrame) -> None:
    if rows.empty:
        return
    fixed = [name for name in table.model_fields if name != "extras"]
    columns: dict[str, Any] = {name: rows[name].tolist() for name in fixed}
    columns["valid"] = rows["valid"].to_numpy("datetime64[us]").tolist()
    columns["extras"] = _packed(rows.drop(columns=fixed))
    records = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    session.connection().execute(insert(table), records)


def _packed(extras: pd.DataFrame) -> list[str] | list[None]:
    if extras.columns.empty:
        return [None] * len(extras)
    lines = extras.to_json(orient="records", lines=True, date_format="iso", date_unit="s")
    return lines.splitlines()


def read_rows(store: Store, query: Executable) -> pd.DataFrame:
    with store.engine.connect() as connection:
        result = connection.execute(query)
        # Straight from the driver: Arrow converts a column faster than SQLAlchemy or pandas.
        names, records = list(result.keys()), result.cursor.fetchall()
    cells = zip(*records, strict=True) if records else [()] * len(names)
    rows: pd.DataFrame = pa.table(list(map(_column, names, cells)), names).to_pandas()
    return _unpacked(rows) if "extras" in rows else rows


def _column(name: str, cells: Sequence[object]) -> pa.Array:
    """SQLite gives times as text, and truth as numbers."""
    column = pa.array(cells)
    return column.cast(KINDS[name]) if name in KINDS else column


def as_stored(series: pd.DataFrame) -> pd.DataFrame:
    """A forecast's rows as they would come back from the archive."""
    fixed = series.columns.intersection(list(Prediction.model_fields)).drop("extras", "ignore")
    packed = pd.Series(_packed(series.drop(columns=fixed)) if len(series) else [], dtype=object)
    return _unpacked(series[fixed].reset_index(drop=True).assign(extras=packed))


def _unpacked(rows: pd.DataFrame) -> pd.DataFrame:
    packed = rows.pop("extras")
    if packed.isna().all():
        return rows
    extras = pd.DataFrame(json.loads(f"[{','.join(packed.fillna('{}'))}]"))
    return rows.join(extras[extras.columns.difference(rows.columns, sort=False)])

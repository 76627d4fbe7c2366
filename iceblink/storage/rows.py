"""Moving forecast rows between DataFrames and tables, with a product's own columns as JSON."""

import json
from typing import Any

import pandas as pd
from sqlalchemy import Executable, insert
from sqlmodel import Session, SQLModel

from iceblink.storage.store import Store
from iceblink.storage.tables import Prediction

TIME_COLUMNS = ("issued", "valid")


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
        # Straight from the driver: pandas parses a column of times faster than SQLAlchemy does.
        rows = pd.DataFrame(result.cursor.fetchall(), columns=list(result.keys()))
    for name in rows.columns.intersection(list(TIME_COLUMNS)):
        rows[name] = pd.to_datetime(rows[name], format="ISO8601").astype("datetime64[us]")
    return _unpacked(rows) if "extras" in rows else rows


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

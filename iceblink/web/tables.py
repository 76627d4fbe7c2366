"""The tables of the pages, as text that is ready to show."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from iceblink.service.home import Home
from iceblink.storage.tables import Vintage
from iceblink.web import words
from iceblink.web.editions import CHANCES, GRAVEST, Edition
from iceblink.web.records import Record
from iceblink.web.timelines import with_usual


@dataclass(frozen=True)
class Table:
    heads: list[str]
    rows: list[list[str]]
    links: Sequence[str] = ()
    """Where each row's first cell leads."""


def table(columns: dict[str, Sequence[str]], links: Sequence[str] = ()) -> Table:
    """Columns with nothing in them are left out."""
    kept = {head: cells for head, cells in columns.items() if any(cells)}
    return Table(list(kept), [list(row) for row in zip(*kept.values(), strict=True)], links)


def forecast_columns(rows: pd.DataFrame) -> dict[str, Sequence[str]]:
    places = rows["q90"].abs().groupby(rows["target"]).transform("max").map(words.decimals)
    optional = rows.reindex(columns=[GRAVEST, "usual", "observed"]).astype(float)

    def text(values: "pd.Series[float]", signed: bool = False) -> list[str]:
        return [words.number(*each, signed) for each in zip(values, places, strict=True)]

    ranges = zip(text(rows["q10"]), text(rows["q90"]), strict=True)
    return {
        f"Under {CHANCES[GRAVEST]:g} km": [words.percent(each) for each in optional[GRAVEST]],
        "Median": text(rows["q50"]),
        "80% range": [f"{low} to {high}" for low, high in ranges],
        "From usual": text(rows["q50"] - optional["usual"], signed=True),
        "Observed": text(optional["observed"]),
    }


def overview(home: Home, shown: Edition, valid: pd.Timestamp | None) -> pd.DataFrame:
    """One row for each target: at `valid`, or else its likeliest hazard or its first step ahead."""
    rows = shown.series
    if valid is None and GRAVEST in rows:
        rows = rows.sort_values(GRAVEST, ascending=False, kind="stable").drop_duplicates("target")
    else:
        order = {target: place for place, target in enumerate(shown.names)}
        rows = rows[rows["valid"] == (valid or shown.first_ahead)]
        rows = rows.sort_values("target", key=lambda targets: targets.map(order))
    return with_usual(home, shown, rows)


def targets_table(shown: Edition, rows: pd.DataFrame, links: Sequence[str]) -> Table:
    names = [shown.names[target] for target in rows["target"]]
    units = [words.unit(unit) if rows["unit"].nunique() > 1 else "" for unit in rows["unit"]]
    times = [f"{time:%d %b %H:%M}" if rows["valid"].nunique() > 1 else "" for time in rows["valid"]]
    columns = {"Target": names, "UTC": times, **forecast_columns(rows), "Unit": units}
    # With a time and a chance as well, the range would not fit on a phone.
    return table(columns | ({"80% range": ()} if GRAVEST in rows else {}), links)


def steps_table(shown: Edition, rows: pd.DataFrame, links: Sequence[str]) -> Table:
    if words.is_monthly(shown.product):
        first = {"Month": [f"{time:%b\xa0%Y}" for time in rows["valid"]]}
    else:
        first = {"UTC": [f"{time:%d\xa0%b\xa0%H:%M}" for time in rows["valid"]]}
    return table({**first, **forecast_columns(rows)}, links)


def skill_table(past: Record) -> Table:
    rows = past.by_lead[past.by_lead["model"] == past.query.model]
    places = words.decimals(rows["rmse"].max()) + (rows["rmse"].max() < 1)
    columns: dict[str, Sequence[str]] = {
        "Lead": list(rows["lead"].astype(str)),
        "Kind": list(rows["kind"]),
        "Cases": [f"{count:,}" for count in rows["count"]],
        "Gain": [words.percent(gain, signed=True) for gain in rows[past.measure]],
    }
    if not past.of_events:
        columns["RMSE"] = [words.number(error, places) for error in rows["rmse"]]
        columns["CRPS"] = [words.number(error, places) for error in rows["crps"]]
        columns["In 80% range"] = [words.percent(share) for share in rows["coverage_80"]]
        columns["Unit"] = [words.unit(unit) for unit in rows["unit"]]
    return table(columns)


def vintages_table(vintages: Sequence[Vintage]) -> Table:
    """One row for each series, however many parts it has."""
    rows = pd.DataFrame([vars(each) for each in vintages], columns=list(Vintage.model_fields))
    times = rows.astype(dict.fromkeys(["first_time", "last_time", "available"], "datetime64[us]"))
    series = times.groupby(["source", "series"])
    return table(
        {
            "Series": [f"{source} {name}" for source, name in series.size().index],
            "From": [words.clock(time) for time in series["first_time"].min()],
            "To": [words.clock(time) for time in series["last_time"].max()],
            "Available": [words.clock(time) for time in series["available"].max()],
            "Files": list(series.size().astype(str)),
        }
    )

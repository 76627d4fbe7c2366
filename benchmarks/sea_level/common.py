"""A throw-away home on the real files, and scores that owe nothing to the models' own code."""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from iceblink.models.contract import Forecast
from iceblink.service.home import Home
from iceblink.service.ingest import load_files
from iceblink.service.issuing import Order, predict, workshop_for
from iceblink.settings import load_settings
from iceblink.sources.psmsl import Options, read_extraction

NEWEST = "2023-08-28"
SST = "cobe2_sst_monthly_med_195001_200912.nc"
HEIGHTS = {
    "mediterranean": "duacs_sla_monthly_med_199301_202305.nc",
    "norway": "duacs_sla_monthly_nordic_199301_202305.nc",
}
BANDS = {"bridged": 0, "1": 1, "2-6": 6, "7-12": 12, "13-36": 36}


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    return arguments


def extraction(data: Path, date: str = NEWEST) -> Path:
    return data / "psmsl" / f"rlr_monthly_{date}.zip"


@contextmanager
def home_with(
    data: Path, date: str = NEWEST, months_late: int = 15, coast: str = "mediterranean"
) -> Iterator[Home]:
    """An issue older than the extraction sees it with `months_late` months missing."""
    options = {"coast": coast, "regions_from": "sla", "regions": 8} if coast == "norway" else {}
    fields = [data / "sea-level" / name for name in [HEIGHTS[coast]] + ([] if options else [SST])]
    sources = {"psmsl": {"months_late": months_late}}
    with TemporaryDirectory() as folder:
        home = Home(load_settings(folder, products={"sea-level": options}, sources=sources))
        problems = load_files(home, "psmsl", [extraction(data, date)], pd.Timestamp(date)).problems
        problems += load_files(home, "grid", fields).problems
        if problems:
            raise SystemExit("\n".join(problems))
        yield home


def forecasts(home: Home, issued: pd.Timestamp, models: Sequence[str]) -> pd.DataFrame:
    """What `iceblink hindcast` would archive."""
    workshop = workshop_for(home, Order("sea-level", issued, "hindcast"))
    outcomes: dict[str, Forecast | Exception] = {}
    tables = []
    for name in models:
        outcome = predict(workshop, workshop.model(name), outcomes)
        if isinstance(outcome, Exception):
            raise outcome
        tables.append(outcome.series.assign(model=name, issued=issued))
    return pd.concat(tables, ignore_index=True)


def reported(path: Path) -> pd.DataFrame:
    """[month, gauge], with nothing mended or filled."""
    values = read_extraction(path, Options())[1].query("~attention and missing_days != 99")
    table = values.pivot(index="time", columns="station", values="level_mm")
    return table.rename(columns="gauge-{}".format).asfreq("MS").astype(float)


def yardstick(known: pd.Series, issued: pd.Timestamp, valid: pd.Series) -> np.ndarray:
    """One straight line and twelve monthly means, through the 30 years before the issue."""

    def terms(months: pd.DatetimeIndex) -> np.ndarray:
        return np.column_stack([np.eye(12)[months.month - 1], (months - issued).days / 365.25])

    known = known[issued - pd.DateOffset(years=30) :].dropna()
    slopes = np.linalg.lstsq(terms(pd.DatetimeIndex(known.index)), known.to_numpy())[0]
    return terms(pd.DatetimeIndex(valid)) @ slopes


def with_truth(rows: pd.DataFrame, truth: pd.DataFrame, known: pd.DataFrame) -> pd.DataFrame:
    """Adds `observed`, and the `yardstick` made from what `known` held of each row's target."""
    observed = truth.rename_axis(index="valid", columns="target").stack().rename("observed")
    rows = rows.join(observed, on=["valid", "target"]).dropna(subset="observed")
    rows = rows.reset_index(drop=True).assign(yardstick=np.nan)
    for (target, issued, last), own in rows.groupby(["target", "issued", "last_observed"]):
        rows.loc[own.index, "yardstick"] = yardstick(known[target][:last], issued, own["valid"])
    return rows.assign(band=pd.cut(rows["lead"], [-np.inf, *BANDS.values()], labels=list(BANDS)))


def scores(rows: pd.DataFrame, by: Sequence[str] = ("model", "band")) -> pd.DataFrame:
    """`ratio` is the mean over targets of RMSE over the yardstick's."""
    rows = rows.assign(
        rmse=(rows["mean"] - rows["observed"]) ** 2,
        yardstick_rmse=(rows["yardstick"] - rows["observed"]) ** 2,
        cover_80=rows["observed"].between(rows["q10"], rows["q90"]),
    )
    each = rows.groupby([*by, "target"])[["rmse", "yardstick_rmse"]].mean() ** 0.5
    each = each.assign(ratio=each["rmse"] / each["yardstick_rmse"]).groupby(list(by))
    cover = rows.groupby(list(by))["cover_80"].mean()
    return each.mean().assign(cover_80=cover, targets=each.size()).round(3)

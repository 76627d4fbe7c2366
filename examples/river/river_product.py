"""A product: monthly river discharge, as its long-term mean plus a fading anomaly."""

from functools import partial

import numpy as np
import pandas as pd

from iceblink.errors import NotEnoughData
from iceblink.models.contract import QUANTILES, Forecast, Job, Model, View, Weights
from iceblink.models.scores import NORMAL_QUANTILES
from iceblink.products.calendar import Calendar
from iceblink.products.product import Product
from iceblink.section import Section
from iceblink.sources.source import Want


class Options(Section):
    memory: float = 0.9


def observe(view: View) -> pd.DataFrame:
    rows = view.table("discharge", "monthly")
    if rows is None:
        raise NotEnoughData("no discharge is stored")
    return rows.rename(columns={"time": "valid", "river": "target", "discharge": "value"})


def fit(job: Job) -> Weights:
    usual = observe(job.view).groupby("target")["value"].agg(["mean", "std"])
    return {"rivers": usual.index.to_numpy(str), "usual": usual.to_numpy()}


def predict(job: Job, memory: float) -> Forecast:
    weights, issued = job.weights("climatology"), job.view.issued
    last = observe(job.view).groupby("target").last()
    rows = []
    for river, (usual, spread) in zip(weights["rivers"], weights["usual"], strict=True):
        for lead in (1, 2, 3):
            mean = usual + memory**lead * (last.loc[river, "value"] - usual)
            quantiles = mean + spread * np.sqrt(1 - memory ** (2 * lead)) * NORMAL_QUANTILES
            valid = issued + pd.DateOffset(months=lead - 1)
            rows.append([river, valid, lead, "m3 s-1", mean, *quantiles.clip(0)])
    series = pd.DataFrame(rows, columns=["target", "valid", "lead", "unit", "mean", *QUANTILES])
    newest = last["valid"].min()
    return Forecast(series, newest, degraded=newest < issued - pd.DateOffset(months=1))


def declare(options: Options) -> Product:
    return Product(
        name="river",
        title="River discharge",
        calendar=Calendar("MS", cron="0 6 4 * *", runs_after=pd.Timedelta(days=3)),
        inputs=(Want("discharge"),),
        models=lambda: (
            Model("climatology", partial(predict, memory=0.0), fit),
            Model("operational", partial(predict, memory=options.memory)),
        ),
        baselines=("climatology",),
        observe=observe,
    )

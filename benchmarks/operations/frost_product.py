"""A cheap daily product with a grid, series, monthly refits and an alert that comes and goes."""

from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from iceblink.alerts.rules import Rule
from iceblink.errors import NotEnoughData
from iceblink.models.contract import DISTRIBUTION, Forecast, Model, monthly
from iceblink.models.scores import NORMAL_QUANTILES
from iceblink.products.calendar import Calendar
from iceblink.products.product import Product
from iceblink.section import Section
from iceblink.sources.source import Want

SOURCE, LEADS = "frost-runs", np.array([24, 48])
STATIONS = {"harbour": (70.0, 30.0), "buoy": (75.0, 60.0)}
OLDEST_USABLE_RUN = pd.Timedelta(days=2)


class Options(Section):
    pass


def observe(view):
    if (rows := view.table(SOURCE, "stations")) is None:
        raise NotEnoughData("no station has reported")
    lat, lon = zip(*rows["station"].map(STATIONS), strict=True)
    names = {"time": "valid", "station": "target", "celsius": "value"}
    return rows.rename(columns=names).assign(field="air", lat=lat, lon=lon)


def fit(job):
    return {"spread": observe(job.view).groupby("target")["value"].diff().agg(["std"]).to_numpy()}


def predict(job, trust):
    issued = job.view.issued
    if (runs := job.view.grid(SOURCE, "runs", issued - OLDEST_USABLE_RUN)) is None:
        raise NotEnoughData("no recent run is stored")
    started, usual = runs.indexes["time"][-1], observe(job.view)["value"].mean()
    mean = usual + trust * (runs["air"].to_numpy()[-1] - usual)
    offsets = [0, *(job.weights("climatology")["spread"] * NORMAL_QUANTILES)]
    fields = {
        f"air_{name}": (("valid", "lat", "lon"), [mean + offset] * len(LEADS), {"units": "degC"})
        for name, offset in zip(DISTRIBUTION, offsets, strict=True)
    }
    axes = {"valid": issued + pd.to_timedelta(LEADS, "h"), "lead": ("valid", LEADS)}
    grid = xr.Dataset(fields, axes | {"lat": runs["lat"], "lon": runs["lon"]})
    return Forecast(_at_the_harbour(grid), started, grid, degraded=started < issued)


def _at_the_harbour(grid):
    lat, lon = STATIONS["harbour"]
    cell = grid.sel(lat=lat, lon=lon)
    values = {name: cell[f"air_{name}"].to_numpy() for name in DISTRIBUTION}
    about = {"target": "harbour", "valid": grid.indexes["valid"], "lead": LEADS, "unit": "degC"}
    return pd.DataFrame(about | values)


def declare(_):
    return Product(
        name="frost",
        title="Frost",
        calendar=Calendar(
            "24h",
            cron="0 6 * * *",
            runs_after=pd.Timedelta(hours=6),
            observes_until=pd.Timedelta(0),
            lead_unit="hours",
        ),
        inputs=(Want(SOURCE),),
        models=lambda: (
            Model("climatology", partial(predict, trust=0.0), fit, monthly),
            Model("operational", partial(predict, trust=0.9)),
        ),
        baselines=("climatology",),
        observe=observe,
        rules=(Rule(name="frost", product="frost", below=-3),),
    )

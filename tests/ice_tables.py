"""Tables as the `nsidc` source stores them, drawn from a known daily process."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.sea_ice.memory import Runner
from iceblink.models.sea_ice.catalogue import MODELS
from iceblink.models.sea_ice.regions import NORTHERN, SOUTHERN

REGIONS = {"north": list(NORTHERN), "south": list(SOUTHERN)}
HUDSON_AREA = 1.2


@cache
def daily():
    """Hudson Bay fills up and the Bering Sea empties each year."""
    days = pd.date_range("1979-01-01", "1996-12-31", name="time")
    regions = [*NORTHERN, *SOUTHERN]
    shocks = np.random.default_rng(0).normal(0, 0.015, (len(days), len(regions)))
    season = np.cos(2 * np.pi * (days.day_of_year.to_numpy() - 70) / 365)[:, None]
    sign = np.where(np.isin(regions, SOUTHERN), -1, 1)
    table = pd.DataFrame(
        1 + 0.5 * sign * season + lfilter([1], [1, -0.985], shocks, 0), days, regions
    )
    table["hudson"] = table["hudson"].clip(upper=HUDSON_AREA)
    table["bering"] = (table["bering"] - 0.9).clip(lower=0)
    return table.assign(**{name: table[parts].sum(axis=1) for name, parts in REGIONS.items()})


def tables(*prefixes):
    """The series whose names start with one of the prefixes; by default all."""
    days, made = daily(), {}
    for hemisphere, regions in REGIONS.items():
        made[f"daily/{hemisphere}"] = days[[hemisphere]]
        made[f"monthly/{hemisphere}"] = days[[hemisphere]].resample("MS").mean()
        made[f"regional-daily/{hemisphere}"] = days[regions].rolling(5).mean().dropna()
        made[f"regional-daily-area/{hemisphere}"] = 0.8 * made[f"regional-daily/{hemisphere}"]
        made[f"regional-monthly/{hemisphere}"] = days[regions].resample("MS").mean()
    return {name: t.reset_index() for name, t in made.items() if name.startswith(prefixes or "")}


def until(table, last):
    return table[table["time"] <= last]


def runner(nsidc, **others):
    return Runner({"nsidc": nsidc, **others}, MODELS)

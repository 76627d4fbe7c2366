"""The real station reports, split in time, and the options that every benchmark here takes."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from iceblink.models.visibility import levels

LAST_FITTED_YEAR = 2012
TUNING_YEARS = (2002, 2006, 2009, 2012)


def parser(description):
    options = argparse.ArgumentParser(description=description)
    options.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    return options


def read_stations(data):
    reports = pd.read_csv(data / "visibility/station_reports.csv.gz", parse_dates=["time"])
    return reports.assign(time=reports["time"].dt.tz_localize(None), visibility_capped=False)


def split(reports, tuning=False):
    """The fitted and the scored rows. For tuning, both come from the fitted years."""
    year = reports["time"].dt.year
    early = year <= LAST_FITTED_YEAR
    scored = year.isin(TUNING_YEARS) if tuning else ~early
    return reports[early & ~scored], reports[scored]


def climatology(fitted, scored):
    return levels.monthly_frequencies(fitted)[scored["time"].dt.month - 1]


def station_climatology(fitted, scored):
    chances = np.empty((len(scored), levels.COUNT))
    for station, rows in scored.groupby("station").indices.items():
        chances[rows] = climatology(fitted[fitted["station"] == station], scored.iloc[rows])
    return chances


def show(title, rows):
    print(f"\n{title}\n{pd.DataFrame(rows).round(3).to_string()}", flush=True)

"""The stored fCO2 samples and the air's CO2. Light enough to import when a command starts."""

from dataclasses import replace

import numpy as np
import pandas as pd

from iceblink.errors import NotEnoughData
from iceblink.models.box import Box
from iceblink.models.carbon.atmosphere import Air, fit_air
from iceblink.models.carbon.features import PREDICTORS, as_times, month_number
from iceblink.models.contract import View

BASELINE = "trend-season"
SAMPLES = "samples"
SAMPLE_SOURCES = ("pco2", "socat")
"""Where both have a cell and month, the first counts."""
ARCTIC_STATION, GLOBAL = "station/zep", "global"
MEASURED = (*PREDICTORS, "xco2_ppm", "fco2_uatm")


def cell_samples(view: View) -> pd.DataFrame:
    """One row for each sampled cell and month, with the samples' own predictors and `source`."""
    tables = [
        _by_cell(rows).assign(source=source)
        for source in SAMPLE_SOURCES
        if (rows := _samples(view, source)) is not None
    ]
    if not tables:
        raise NotEnoughData(
            f"no fCO2 samples before {view.issued:%Y-%m}: run `iceblink ingest socat`, "
            "or `iceblink ingest pco2 FILE`"
        )
    cells = pd.concat(tables).drop_duplicates(["time", "lat", "lon"])
    return cells.sort_values(["time", "lat", "lon"], ignore_index=True)


def air_of(view: View) -> Air:
    """Ny-Alesund first, then what came with the user's samples, other stations and the globe."""
    others = [name for name in view.series("co2") if name not in (ARCTIC_STATION, GLOBAL)]
    tables = [view.table("co2", ARCTIC_STATION), _samples(view, "pco2")]
    tables += [view.table("co2", name) for name in (*others, GLOBAL)]
    local = any(rows is not None and rows["xco2_ppm"].notna().any() for rows in tables[:-1])
    return replace(fit_air([rows for rows in tables if rows is not None]), is_local=local)


def within(rows: pd.DataFrame, box: Box) -> pd.DataFrame:
    return rows[box.holds_lat(rows["lat"]) & box.holds_lon(rows["lon"])]


def truth(view: View, box: Box) -> pd.DataFrame:
    """Each sampled cell of the box is a target of its own, compared with the `fco2` map."""
    cells = within(view.once(cell_samples), box)
    return pd.DataFrame(
        {
            "target": cells["lat"].astype(str) + "," + cells["lon"].astype(str),
            "valid": cells["time"],
            "value": cells["fco2_uatm"],
            "field": "fco2",
            "lat": cells["lat"],
            "lon": cells["lon"],
        }
    )


def _samples(view: View, source: str) -> pd.DataFrame | None:
    """Of one time and place, the sample in the table that was loaded last."""
    rows = view.table(source, SAMPLES)
    return None if rows is None else rows.drop_duplicates(["time", "lat", "lon"])


def _by_cell(rows: pd.DataFrame) -> pd.DataFrame:
    """A ship's log has many rows in one cell and month, and they are no independent samples."""
    cells = rows.reindex(columns=MEASURED).assign(
        time=as_times(month_number(rows)),
        lat=np.floor(rows["lat"].clip(upper=89.5)) + 0.5,
        lon=np.floor(rows["lon"]) + 0.5,
    )
    return cells.groupby(["time", "lat", "lon"], as_index=False).mean()

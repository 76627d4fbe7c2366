"""ECMWF's open IFS forecasts at 0.25 degrees."""

import json
from dataclasses import replace

import pandas as pd

from iceblink.sources.weather.fetch import Centre, Span
from iceblink.sources.weather.runs import Mirrors, RunOptions, weather_source

INDEX_NAMES = {
    "2t": "t2m",
    "2d": "d2m",
    "10u": "u10",
    "10v": "v10",
    "msl": "msl",
    "skt": "skt",
    "lsm": "lsm",
    "sithick": "sithick",
}
ONE_STREAM_SINCE = pd.Timestamp("2026-05-12")


class Options(RunOptions):
    urls: Mirrors = (
        "https://data.ecmwf.int/forecasts",
        "https://ecmwf-forecasts.s3.eu-central-1.amazonaws.com",
    )


def paths(run: pd.Timestamp, hour: int) -> tuple[str, str]:
    stream = "scda" if run.hour in (6, 18) and run < ONE_STREAM_SINCE else "oper"
    stem = f"{run:%Y%m%d}/{run:%H}z/ifs/0p25/{stream}/{run:%Y%m%d%H}0000-{hour}h-{stream}-fc"
    return f"{stem}.grib2", f"{stem}.index"


def parse_index(text: str) -> dict[str, Span]:
    lines = [json.loads(line) for line in text.splitlines() if line.strip()]
    return {
        name: (int(line["_offset"]), int(line["_offset"]) + int(line["_length"]))
        for line in lines
        if (name := INDEX_NAMES.get(line["param"]))
    }


CENTRE = Centre(
    name="ecmwf",
    code="ecmf",
    fallback="gfs",
    delay=pd.Timedelta(hours=8),
    fields=tuple(INDEX_NAMES.values()),
    paths=paths,
    parse_index=parse_index,
)
# Old data are no fault here: nothing is pulled for as long as GFS has each run.
SOURCE = replace(weather_source(CENTRE, Options, "ECMWF open data, CC BY 4.0"), stale_after=None)

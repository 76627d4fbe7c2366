"""NOAA's Global Forecast System at 0.25 degrees, from its open-data buckets."""

from itertools import pairwise

import pandas as pd

from iceblink.sources.weather.fetch import Centre, Span
from iceblink.sources.weather.runs import Mirrors, RunOptions, weather_source

# Whole levels are compared, since "TMP:2 m" is also how "TMP:2 mb" starts.
INDEX_NAMES = {
    ("TMP", "2 m above ground"): "t2m",
    ("DPT", "2 m above ground"): "d2m",
    ("UGRD", "10 m above ground"): "u10",
    ("VGRD", "10 m above ground"): "v10",
    ("PRMSL", "mean sea level"): "msl",
    ("TMP", "surface"): "skt",
    ("VIS", "surface"): "vis",
    ("LAND", "surface"): "lsm",
    ("ICEC", "surface"): "siconc",
}


class Options(RunOptions):
    urls: Mirrors = (
        "https://noaa-gfs-bdp-pds.s3.amazonaws.com",
        "https://storage.googleapis.com/global-forecast-system",
    )


def paths(run: pd.Timestamp, hour: int) -> tuple[str, str]:
    grib = f"gfs.{run:%Y%m%d}/{run:%H}/atmos/gfs.t{run:%H}z.pgrb2.0p25.f{hour:03d}"
    return grib, f"{grib}.idx"


def parse_index(text: str) -> dict[str, Span]:
    """A line gives only a message's offset; it ends where the next one starts."""
    lines = [line.split(":") for line in text.splitlines() if line.strip()]
    offsets = sorted({int(line[1]) for line in lines})
    ends = dict(pairwise(offsets))
    return {
        name: (int(line[1]), ends.get(int(line[1])))
        for line in lines
        if (name := INDEX_NAMES.get((line[3], line[4])))
    }


CENTRE = Centre(
    name="gfs",
    code="kwbc",
    fallback="ecmwf",
    delay=pd.Timedelta(hours=5.5),
    fields=tuple(INDEX_NAMES.values()),
    paths=paths,
    parse_index=parse_index,
)
SOURCE = weather_source(CENTRE, Options, "NOAA NCEP Global Forecast System")

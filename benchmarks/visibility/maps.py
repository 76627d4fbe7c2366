"""Maps of the diagnosis on the real GFS analysis and ERA5 boxes, to be looked at."""

import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.visibility.stations import parser
from iceblink.alerts.areas import default_areas
from iceblink.alerts.navigation import chance_field, sea_of
from iceblink.archive import Archive
from iceblink.service.home import Home
from iceblink.service.ingest import load_files
from iceblink.service.issuing import Order, issue
from iceblink.storage.tables import HINDCAST
from iceblink.web.polar import polar_map, small_png

FILES = {
    "2017-03-22": ("gfs", "gfs/gfs_20170322_00z_2p50_f000_full.grib2"),
    "2020-02-01": ("era5", "era5/arctic/era5_40-80N_50W-30E_20200201_2steps.nc"),
    "2013-01-01": ("era5", "era5/arctic/era5_20-80N_50W-0E_2012_2013_2steps.nc"),
}


def draw(home, data, day, source, file):
    """`persistence` holds the diagnosis of the newest analysis."""
    time = pd.Timestamp(day)
    problems = load_files(home, source, [data / file], available=time).problems
    problems += issue(home, Order("visibility", time, HINDCAST, ("persistence",))).problems
    if problems:
        raise SystemExit("\n".join(problems))
    grid = Archive(home.settings.home).dataset("visibility", model="persistence", issued=day)
    sea = sea_of(grid)
    fog = chance_field(grid, 1)[0].reshape(sea.mask.shape)
    return small_png(polar_map(sea, fog, f"Diagnosis on {source.upper()}, {day}", default_areas()))


def main():
    options = parser(__doc__)
    options.add_argument("--into", type=Path, required=True, help="a folder for the pictures")
    arguments = options.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        home, data = Home.open(folder), arguments.data
        load_files(home, "reports", [data / "visibility/station_reports.csv.gz"])
        for day, (source, file) in FILES.items():
            (arguments.into / f"{source}-{day}.png").write_bytes(
                draw(home, data, day, source, file)
            )


if __name__ == "__main__":
    main()

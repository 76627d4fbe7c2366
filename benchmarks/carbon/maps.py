"""Real maps through the commands: the twelve months of 2010, and the means of 2013-2017."""

import os
import subprocess
import sys
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from benchmarks.carbon.homes import TABLE, parser

GRIDS = (
    "land_fraction_1deg.nc",
    "sst_ersstv5_2010_2020.nc",
    "sst_oisst_2013_2015.nc",
    "sss_woa18_clim.nc",
    "chl_occci_2010.nc",
    "ice_ssmi_2010.nc",
    "wind_globwave_2010.nc",
    "msl_erainterim_1981_2017.nc",
)
SCALES = {
    "pco2_mean": {"cmap": "viridis", "vmin": 200, "vmax": 400},
    "flux_mean": {"cmap": "RdBu_r", "vmin": -30, "vmax": 30},
}


def iceblink(home: str, *arguments: object) -> str:
    command = [sys.executable, "-m", "iceblink", *map(str, arguments)]
    environment = os.environ | {"ICEBLINK_HOME": home}
    done = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True)
    return done.stdout


def year_of_maps(home: str, year: int) -> tuple[xr.Dataset, pd.Series]:
    """A January's issue holds the year before it. Gives its maps and each sea's uptake in TgC."""
    issued, file = f"{year + 1}-01-01", Path(home, "maps.nc")
    iceblink(home, "hindcast", "carbon", "--from", issued, "--to", issued, "--model", "operational")
    iceblink(home, "query", "carbon", "--issued", issued, "--format", "netcdf", "--output", file)
    rows = pd.read_csv(
        StringIO(iceblink(home, "query", "carbon", "--issued", issued, "--format", "csv"))
    )
    past = rows[(rows["unit"] == "TgC") & (rows["lead"] <= 0)]
    maps = xr.load_dataset(file)[list(SCALES)].reset_coords(drop=True).sel(valid=str(year))
    return maps, -past.groupby("target")["mean"].sum()


def open_water_gaps(maps: xr.Dataset, data: Path) -> int:
    land = xr.load_dataset(data / "carbon/grids" / GRIDS[0])["land_proportion"]
    sea = land.sel(lat=maps["lat"], lon=maps["lon"]) < 0.5
    return int((maps.to_dataarray().isnull() & sea).sum())


def draw(maps: xr.Dataset, title: str, folder: Path) -> None:
    for name, scale in SCALES.items():
        figure = Figure(figsize=(15, 9), layout="constrained")
        panels = figure.subplots(3, 4, sharex=True, sharey=True, subplot_kw={"facecolor": "0.7"})
        for month, (panel, values) in enumerate(zip(panels.flat, maps[name], strict=True), start=1):
            mesh = panel.pcolormesh(maps["lon"], maps["lat"], values, **scale)
            panel.set_title(f"{title}, month {month}")
        figure.colorbar(mesh, ax=panels, label=f"{name} ({maps[name].attrs['units']})")
        figure.savefig(folder / f"{title}-{name}.png")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--figures", type=Path, help="a folder for pictures of the maps")
    arguments.add_argument("--paper", action="store_true", help="the 2013-2017 means too")
    given = arguments.parse_args()
    periods = {"2010": [2010]} | ({"2013-2017": list(range(2013, 2018))} if given.paper else {})
    with TemporaryDirectory() as home:
        iceblink(home, "ingest", "pco2", given.data / TABLE)
        iceblink(home, "ingest", "co2", given.data / "carbon/atmosphere/co2_mm_gl_2026-01-05.csv")
        iceblink(home, "ingest", "grid", *(given.data / "carbon/grids" / name for name in GRIDS))
        for title, years in periods.items():
            maps, uptakes = zip(*(year_of_maps(home, year) for year in years), strict=True)
            means = xr.concat(maps, "valid").groupby("valid.month").mean(skipna=False)
            weights = np.cos(np.radians(means["lat"]))
            print(
                f"{title}: {open_water_gaps(means, given.data)} gaps at sea; uptake in TgC a year"
            )
            print(pd.concat(uptakes, axis="columns", keys=years).round(1).to_string())
            print(means.weighted(weights).mean(["lat", "lon"]).to_pandas().round(1).T.to_string())
            if given.figures:
                draw(means, title, given.figures)


if __name__ == "__main__":
    main()

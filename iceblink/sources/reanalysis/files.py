"""Every shape of file that the store returns, as one dataset of `(time, lat, lon)`."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import xarray as xr

from iceblink.errors import BadInput
from iceblink.sources.gridded.axes import arranged, is_gridded, surface_field, thinned
from iceblink.sources.gridded.netcdf import check_size, loaded, members, open_netcdf, signature
from iceblink.sources.gridded.times import month_starts, time_index
from iceblink.sources.reanalysis.packing import unwrapped
from iceblink.sources.weather.grib import read_grib
from iceblink.sources.weather.grid import FIELDS

_MONTHLY_ONLY = ("si10", "sp", "strd", "ssrd", "tp", "sf")


def open_era5(path: Path, step_deg: float = 0) -> xr.Dataset:
    """The fields under ECMWF's names and units, thinned to about `step_deg` where finer.

    `attrs["monthly"]` says whether they are monthly means, which are then stamped on the 1st.
    """
    with members(path) as files:
        fields = [field for file in files for field in _fields(file, step_deg)]
    if not fields:
        raise BadInput(f"{path.name} holds no field on latitudes and longitudes")
    monthly = all(map(_is_monthly, fields))
    if monthly:  # accumulations are stamped six hours after the other means
        fields = [field.assign_coords(time=month_starts(field["time"])) for field in fields]
    try:
        merged = xr.merge(
            fields, join="outer", compat="no_conflicts", combine_attrs="drop_conflicts"
        )
    except ValueError as error:
        raise BadInput(f"the files in {path.name} contradict each other") from error
    return merged.drop_attrs(deep=False).assign_attrs(monthly=int(monthly))


def _fields(path: Path, step_deg: float) -> list[xr.DataArray]:
    fields = _from_grib(path) if signature(path) == b"GRIB" else _from_netcdf(path)
    return [_tidy(field, step_deg) for field in fields]


def _from_netcdf(path: Path) -> list[xr.DataArray]:
    with open_netcdf(path) as dataset:
        names = [name for name in dataset.data_vars if is_gridded(dataset, name)]
        check_size(path.name, sum(dataset[name].size for name in names))
        whole = dataset.assign({name: unwrapped(loaded(dataset[name])).variable for name in names})
        return [surface_field(whole, name) for name in names]


def _from_grib(path: Path) -> list[xr.DataArray]:
    monthly = _grib_stream(path) == "moda"
    runs = read_grib(path, names=(*FIELDS, *(_MONTHLY_ONLY if monthly else ())))
    steps = [
        runs.sel(step=step, drop=True).assign_coords(
            time=runs["time"] + (0 if monthly else 1) * step
        )
        for step in runs["step"].to_numpy()
    ]
    fields = (field.dropna("time", how="all") for step in steps for field in step.values())
    step_type = "avg" if monthly else "instant"
    return [field.assign_attrs(GRIB_stepType=step_type) for field in fields if field.size]


def _grib_stream(path: Path) -> str:
    import eccodes

    with path.open("rb") as file, suppress(eccodes.GribInternalError):  # `read_grib` reports it
        if (handle := eccodes.codes_grib_new_from_file(file)) is not None:
            try:
                return str(eccodes.codes_get(handle, "stream"))
            finally:
                eccodes.codes_release(handle)
    return ""


def _tidy(field: xr.DataArray, step_deg: float) -> xr.DataArray:
    if "time" not in field.dims or "lat" not in field.dims:
        raise BadInput(f"{field.name} is not on times and a regular grid, as ERA5 is")
    if "expver" in field.dims:  # ERA5 and ERA5T side by side, each NaN where the other is not
        field = field.max("expver", keep_attrs=True)
    field = arranged(thinned(field, ("lat", "lon"), step_deg)).astype(np.float32)
    return field.drop_duplicates("time").sortby("time")


def _is_monthly(field: xr.DataArray) -> bool:
    """New files say so. In old ones, only a run of month starts shows it."""
    times = time_index(field)
    months = times.year * 12 + times.month
    if not (times.day == 1).all() or not months.is_unique:
        return False
    step_type = str(field.attrs.get("GRIB_stepType", ""))
    return step_type.startswith("avg") if step_type else bool((np.diff(months) == 1).any())

"""A user's CF NetCDF file, read as `--role`, `--variable` and `--unit` say."""

import logging
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from iceblink.errors import BadInput, UnknownName
from iceblink.models.box import Box
from iceblink.sources.gridded.axes import is_gridded, surface_field
from iceblink.sources.gridded.batches import from_file
from iceblink.sources.gridded.netcdf import open_netcdf
from iceblink.sources.gridded.normalise import NoValues, normalise
from iceblink.sources.gridded.roles import ROLES, Role, role_named, role_of
from iceblink.sources.source import Batch, Request

log = logging.getLogger(__name__)

# Sea water is liquid above this, so colder cells have ice whether or not it is reported.
FROZEN_C = -1.5


def read_fields(
    path: Path, arguments: Mapping[str, str], box: Box | None = None
) -> dict[str, xr.DataArray]:
    """Each chosen variable by its name in the file. With no argument, all those recognised."""
    with open_netcdf(path) as dataset:
        chosen = _choose(dataset, arguments)
        fields: dict[str, xr.DataArray] = {}
        empty: list[str] = []
        for name, role in chosen.items():
            try:
                fields[name] = normalise(dataset, name, role, arguments.get("unit"), box)
            except NoValues as error:
                empty.append(str(error))
    if not fields:
        raise NoValues("; ".join(empty))
    if empty:
        log.warning("%s", "; ".join(empty))
    return _with_open_water(fields)


def ice_with_open_water(ice: xr.DataArray, sst: xr.DataArray) -> xr.DataArray:
    """Zero ice at sea, for products such as OISST that leave open water missing.

    A month with freezing water but no ice at all is a gap in the record, and is left out.
    """
    ice = ice.reindex_like(sst)
    known = ice.notnull().any(["lat", "lon"]) | ~(sst < FROZEN_C).any(["lat", "lon"])
    filled = ice.fillna(0).where(sst.notnull()).assign_attrs(ice.attrs)
    return filled.isel(time=known) if "time" in filled.dims else filled


def _with_open_water(fields: dict[str, xr.DataArray]) -> dict[str, xr.DataArray]:
    sst = next((field for field in fields.values() if field.name == "sst"), None)
    for name, field in fields.items():
        if field.name == "ice" and not (field == 0).any():
            if sst is not None and sst.dims == field.dims and sst.shape[-2:] == field.shape[-2:]:
                fields[name] = ice_with_open_water(field, sst)
            elif field.isnull().any():
                log.warning("%s is never zero; open water stays missing without SST", name)
    return fields


def _choose(dataset: xr.Dataset, arguments: Mapping[str, str]) -> dict[str, Role]:
    role = role_named(arguments["role"]) if "role" in arguments else None
    names = _candidates(dataset, arguments.get("variable"))
    announced = {name: own for name in names if (own := role_of(dataset[name]))}
    if role is None:
        return _recognised(announced, names, "unit" in arguments)
    # Files do not say whether their chlorophyll comes from a model.
    sought = ROLES["chl"] if role.name == "chl_model" else role
    matching = [name for name, own in announced.items() if own is sought]
    if len(matching or names) > 1:
        raise BadInput(f"say with --variable which is {role.name}: {', '.join(matching or names)}")
    return {(matching or names)[0]: role}


def _candidates(dataset: xr.Dataset, variable: str | None) -> list[str]:
    present = [str(name) for name in dataset.data_vars]
    if variable is not None:
        alike = [name for name in present if name.lower() == variable.strip().lower()]
        if not alike:
            raise UnknownName.among("variable", variable, present)
        present = [variable] if variable in alike else alike
    if gridded := [name for name in present if is_gridded(dataset, name)]:
        return gridded
    if present:
        surface_field(dataset, max(present, key=lambda name: dataset[name].size))  # says why not
    raise BadInput("the file holds no numbers on latitudes and longitudes")


def _recognised(announced: dict[str, Role], names: list[str], has_unit: bool) -> dict[str, Role]:
    if not announced:
        raise BadInput(
            f"the role of {', '.join(names)} is not known; give --role as one of {', '.join(ROLES)}"
        )
    if has_unit and len(announced) > 1:
        raise BadInput(f"say with --variable which has that unit: {', '.join(announced)}")
    if unknown := [name for name in names if name not in announced]:
        log.warning("not read, for want of --variable and --role: %s", ", ".join(unknown))
    return announced


def file_reader(
    product: str, roles: Collection[str], delay: pd.Timedelta
) -> Callable[[Path, Request[Any]], list[Batch]]:
    """Reads a provider's file that the user downloaded, cut to each box that a product wants."""

    def read(path: Path, request: Request[Any]) -> list[Batch]:
        found: list[Batch] = []
        empty = NoValues(f"{path.name} holds none of {', '.join(roles)}; try `ingest grid`")
        for box in dict.fromkeys(want.box for want in request.wants if want.box) or [None]:
            try:
                fields = read_fields(path, request.arguments, box).values()
            except NoValues as error:
                empty = error
                continue
            found += [from_file(field, product, delay) for field in fields if field.name in roles]
        if not found:
            raise empty
        return found

    return read

"""Copernicus Marine: OSTIA, GLORYS, chlorophyll and altimetry. Needs an account."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any

import pandas as pd
import xarray as xr
from pydantic import Field, SecretStr

from iceblink.errors import BadInput, IceblinkError, ProviderError
from iceblink.models.box import Box
from iceblink.section import Section
from iceblink.sources.gridded.axes import thinned
from iceblink.sources.gridded.batches import check_not_emptied, pulled
from iceblink.sources.gridded.files import file_reader, read_fields
from iceblink.sources.gridded.normalise import normalise
from iceblink.sources.gridded.roles import ROLES
from iceblink.sources.gridded.times import time_index
from iceblink.sources.gridded.years import due_steps, each_despite_failures, first_wanted, wanted
from iceblink.sources.source import Batch, Remote, Request, Source, Want


@dataclass(frozen=True)
class Offer:
    """A dataset, named as its setting is, with the variable for each role."""

    name: str
    variables: Mapping[str, str]
    delay_days: int
    daily: bool = False
    has_depth: bool = False


_GLORYS = {"sst": "thetao", "salinity": "so", "mld": "mlotst", "ssh": "zos", "ice": "siconc"}
OFFERS = (
    Offer("glorys", _GLORYS, 105, has_depth=True),
    Offer("chlorophyll", {"chl_model": "chl"}, 105, has_depth=True),
    Offer("ostia", {"sst": "analysed_sst", "sst_error": "analysis_error"}, 270, daily=True),
    Offer("duacs", {"sla": "sla"}, 300),
    Offer("duacs_nrt", {"sla": "sla"}, 32, daily=True),
)


class Options(Section):
    username: SecretStr | None = None
    password: SecretStr | None = None
    glorys: str = "cmems_mod_glo_phy_my_0.083deg_P1M-m"
    chlorophyll: str = "cmems_mod_glo_bgc_my_0.25deg_P1M-m"
    ostia: str = "METOFFICE-GLO-SST-L4-REP-OBS-SST"
    duacs: str = "cmems_obs-sl_glo_phy-ssh_my_allsat-l4-duacs-0.125deg_P1M-m"
    duacs_nrt: str = "cmems_obs-sl_glo_phy-ssh_nrt_allsat-l4-duacs-0.125deg_P1D"
    """An empty id leaves that dataset out."""
    step_deg: Annotated[float, Field(gt=0, le=2)] = 0.25
    day_stride: Annotated[int, Field(ge=1, le=7)] = 3
    open_dataset: str = "copernicusmarine:open_dataset"


def remotes(request: Request[Options]) -> Iterator[Remote]:
    return each_despite_failures(_years(request, *asked) for asked in _asked(request))


def probe(request: Request[Options]) -> str:
    reached = {
        offer.name: _open(request, offer, box, want).indexes["time"][-1]
        for offer, box, want in _asked(request)
    }
    said = ", ".join(f"{name} reaches {last:%Y-%m}" for name, last in reached.items())
    return said or "no account, so not pulled"


def _account(options: Options) -> dict[str, str]:
    """Always passed to the client, which would otherwise prompt for it."""
    account = {
        name: secret.get_secret_value()
        if secret
        else os.environ.get(f"COPERNICUSMARINE_SERVICE_{name.upper()}", "")
        for name, secret in (("username", options.username), ("password", options.password))
    }
    if any(account.values()) and not all(account.values()):
        raise BadInput("Copernicus Marine needs both a username and a password")
    return account if all(account.values()) else {}


def _asked(request: Request[Options]) -> Iterator[tuple[Offer, Box, Want]]:
    for offer in OFFERS if _account(request.options) else ():
        if getattr(request.options, offer.name):
            for box, want in wanted(request, "copernicus", offer.variables):
                yield offer, box, want


def _years(request: Request[Options], offer: Offer, box: Box, want: Want) -> Iterator[Remote]:
    dataset = _open(request, offer, box, want)
    times = time_index(dataset)
    series = f"{want.variables[0]}/{offer.name}/{box.label}"
    for year, steps in due_steps(request, want, series, times, offer.daily):
        maps = dataset.isel(time=steps[:: request.options.day_stride if offer.daily else 1])
        name = f"cmems://{offer.name}/{offer.name}-{box.label}-{year}.nc"
        yield Remote(name, partial(_fetch, request, offer, maps), partial(_read, offer, box))


def _open(request: Request[Options], offer: Offer, box: Box, want: Want) -> xr.Dataset:
    """The box, thinned and not yet read, from the first year wanted until now."""
    options = request.options
    roles = {*want.variables, *(["sst"] if "ice" in want.variables else [])}  # for its sea mask
    with _explained(options, offer):
        dataset: xr.Dataset = _opener(options)(
            dataset_id=getattr(options, offer.name),
            variables=[name for role, name in offer.variables.items() if role in roles],
            start_datetime=f"{first_wanted(request, want).year}-01-01T00:00:00",
            end_datetime=request.now.isoformat(),
            raise_if_updating=True,
            **_extent(box, offer),
            **_account(options),
        )
        if not dataset.sizes["time"]:
            raise ProviderError(f"Copernicus Marine has no {offer.name} for the years wanted")
        return thinned(dataset, ("latitude", "longitude"), options.step_deg)


def _opener(options: Options) -> Any:
    try:
        return resolve_name(options.open_dataset)
    except ImportError:
        advice = "pip install 'iceblink[copernicus]'"
        raise BadInput(f"an account is set but the Copernicus client is absent: {advice}") from None


def _extent(box: Box, offer: Offer) -> dict[str, float]:
    return {
        "minimum_latitude": box.south,
        "maximum_latitude": box.north,
        "minimum_longitude": box.west,
        "maximum_longitude": box.west + box.width,
    } | ({"minimum_depth": 0, "maximum_depth": 1} if offer.has_depth else {})


def _fetch(request: Request[Options], offer: Offer, year: xr.Dataset, target: Path) -> None:
    """Averaged on the way in, since a year of daily maps is too large to keep."""
    with _explained(request.options, offer):
        roles = {role: name for role, name in offer.variables.items() if name in year}
        fields = [normalise(year, name, ROLES[role]) for role, name in roles.items()]
    xr.merge(fields, join="outer", combine_attrs="drop_conflicts").to_netcdf(target)


def _read(offer: Offer, box: Box, path: Path) -> Iterator[Batch]:
    for field in read_fields(path, {}).values():
        yield from pulled(field, offer.name, box, pd.Timedelta(days=offer.delay_days))


@contextmanager
def _explained(options: Options, offer: Offer) -> Iterator[None]:
    try:
        yield
    except IceblinkError:
        raise
    except Exception as error:  # the client's errors share no base, and may quote the account
        said = f"{type(error).__name__}: {error}"
        for secret in sorted(_account(options).values(), key=len, reverse=True):
            said = said.replace(secret, "***")
        raise ProviderError(f"Copernicus Marine, {offer.name}: {said[:400]}") from None


SOURCE = Source(
    name="copernicus",
    credit="Generated using E.U. Copernicus Marine Service Information",
    options=Options,
    read=file_reader("copernicus", list(ROLES), pd.Timedelta(days=105)),
    remotes=remotes,
    check=check_not_emptied,
    stale_after=pd.Timedelta(days=200),
    probe=probe,
)

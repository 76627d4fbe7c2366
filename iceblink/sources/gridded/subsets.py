"""Subsets of a global grid. A box over the grid's seam takes two requests, kept as one file."""

from collections.abc import Sequence
from pathlib import Path
from zipfile import ZipFile, ZipInfo

import xarray as xr

from iceblink.errors import BadInput
from iceblink.sources.download import Downloader
from iceblink.sources.gridded.axes import surface_field
from iceblink.sources.gridded.netcdf import loaded, members, open_netcdf


def fetch_pieces(downloader: Downloader, urls: Sequence[str], target: Path) -> None:
    piece = target.with_name("piece")
    with ZipFile(target, "w") as archive:
        for number, url in enumerate(urls):
            downloader.save(url, piece)
            archive.writestr(ZipInfo(f"piece-{number}.nc"), piece.read_bytes())


def joined(path: Path, variable: str) -> xr.Dataset:
    """The variable from every piece that has it, side by side."""
    pieces = []
    with members(path) as files:
        for file in files:
            with open_netcdf(file) as dataset:
                if variable in dataset:
                    pieces.append(loaded(surface_field(dataset, variable)))
    if not pieces:
        raise BadInput(f"the reply has no variable {variable!r}; the provider may have renamed it")
    # A month may be published between the two requests.
    return xr.concat(pieces, "lon", join="inner").to_dataset()

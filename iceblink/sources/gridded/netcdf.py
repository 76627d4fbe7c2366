"""Opening NetCDF files, with damage and size reported as bad input."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import xarray as xr

from iceblink.errors import BadInput
from iceblink.sources.zips import files_in, open_zip

MOST_VALUES = 200_000_000
MOST_MEMBERS = 20
MOST_UNPACKED_MEGABYTES = 2000
# The C library reads zeros past the end of a classic file that was cut short; SciPy fails.
_ENGINES = {b"CDF\x01": "scipy", b"CDF\x02": "scipy", b"CDF\x05": "netcdf4", b"\x89HDF": "netcdf4"}
_OTHER_FORMATS = {
    b"GRIB": "is GRIB, not NetCDF",
    b"PK": "is a ZIP archive: unpack it",
    b"\x1f\x8b": "is compressed with gzip: unpack it",
    b"<": "is a web page, not NetCDF",
}
_DAMAGE = (OSError, RuntimeError, ValueError, TypeError, IndexError, KeyError, AttributeError)


def signature(path: Path) -> bytes:
    """A file's first bytes, which tell its format when its name does not."""
    with path.open("rb") as file:
        return file.read(4)


@contextmanager
def open_netcdf(path: Path) -> Iterator[xr.Dataset]:
    """The file, not yet read, with its times left as numbers."""
    engine = _engine(path)
    try:
        dataset = xr.open_dataset(
            path, engine=engine, decode_times=False, decode_timedelta=False, cache=False
        )
    except _DAMAGE as error:
        raise BadInput(f"{path.name} is damaged or cut short ({_cause(error)})") from error
    with dataset:
        yield dataset


def loaded(field: xr.DataArray) -> xr.DataArray:
    """The values in memory. A file can open cleanly and fail only here."""
    check_size(str(field.name), field.size)
    try:
        return field.compute()
    except (OSError, RuntimeError) as error:
        cause = _cause(error)
        raise BadInput(f"{field.name} cannot be read: the file is damaged ({cause})") from error


def check_size(name: str, values: int) -> None:
    if values > MOST_VALUES:
        raise BadInput(
            f"{name} has {values:,} values and the limit is {MOST_VALUES:,}; "
            "cut it to a smaller area or period"
        )


@contextmanager
def members(path: Path) -> Iterator[list[Path]]:
    """The files in a ZIP archive, or else the file itself."""
    if not signature(path).startswith(b"PK"):
        yield [path]
        return
    with TemporaryDirectory() as folder:
        with open_zip(path, MOST_MEMBERS, MOST_UNPACKED_MEGABYTES) as archive:
            files = [Path(archive.extract(entry, folder)) for entry in files_in(archive)]
        yield files


def _engine(path: Path) -> str:
    start = signature(path)
    if start in _ENGINES:
        return _ENGINES[start]
    known = (what for magic, what in _OTHER_FORMATS.items() if start.startswith(magic))
    raise BadInput(f"{path.name} {next(known, 'is not NetCDF' if start else 'is empty')}")


def _cause(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error).partition("\n")[0]

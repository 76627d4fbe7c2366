"""Finding products and sources by name: ours in the package, others' by entry point."""

from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from types import ModuleType

from iceblink.errors import UnknownName

BUILT_IN = {
    "product": ("sea-ice", "visibility", "carbon", "sea-level"),
    "source": (
        *("nsidc", "era5", "gfs", "ecmwf", "icoads", "ghcnh", "reports", "psmsl", "socat"),
        *("co2", "pco2", "oisst", "altimetry", "wind", "copernicus", "grid"),
    ),
}


@cache
def _modules(kind: str) -> dict[str, str]:
    ours = {name: f"iceblink.{kind}s.{name.replace('-', '_')}" for name in BUILT_IN[kind]}
    return ours | {entry.name: entry.module for entry in entry_points(group=f"iceblink.{kind}s")}


def names(kind: str) -> list[str]:
    return list(_modules(kind))


def known(kind: str, name: str) -> str:
    """The name as it is declared, however the user spelled its case and dashes."""
    spelled = name.strip().lower().replace("_", "-")
    if spelled not in _modules(kind):
        raise UnknownName.among(kind, name, _modules(kind))
    return spelled


def module(kind: str, name: str) -> ModuleType:
    return import_module(_modules(kind)[known(kind, name)])

"""Unattended probabilistic forecasts of sea ice, visibility, ocean carbon and sea level."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from iceblink.archive import Archive

__version__ = "0.1.0"
__all__ = ["Archive", "__version__"]


def __getattr__(name: str) -> object:
    # Imported on first use, so that `iceblink --help` does not wait for pandas.
    if name == "Archive":
        from iceblink.archive import Archive

        return Archive
    raise AttributeError(name)

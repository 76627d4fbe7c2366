"""A simulated GFS bucket."""

from collections.abc import Mapping
from itertools import accumulate
from typing import Any

import pandas as pd

from iceblink.simulation.server import Server
from iceblink.simulation.weather_runs import COARSE_DEG, Change, Layout, publish
from iceblink.sources.gfs import CENTRE, INDEX_NAMES

# The real index has "TMP:2 mb" before "TMP:2 m above ground", too.
_ENTRIES = {"stratosphere": ("TMP", "2 mb")} | {name: key for key, name in INDEX_NAMES.items()}


def _index(run: pd.Timestamp, hour: int, messages: Mapping[str, bytes]) -> str:
    offsets = accumulate(map(len, messages.values()), initial=0)
    lead = f"{hour} hour fcst" if hour else "anl"
    return "".join(
        f"{number}:{offset}:d={run:%Y%m%d%H}:{':'.join(_ENTRIES[name])}:{lead}:\n"
        for number, (name, offset) in enumerate(zip(messages, offsets, strict=False), start=1)
    )


LAYOUT = Layout(
    centre=CENTRE,
    first_lon=0,
    packing="grid_complex_spatial_differencing",
    fields=tuple(_ENTRIES),
    address=r"gfs\.(?P<day>\d{8})/(?P<cycle>00|06|12|18)/.*\.f(?P<hour>\d{3})",
    write_index=_index,
)


def simulate(
    server: Server, now: pd.Timestamp, resolution: float = COARSE_DEG, change: Change | None = None
) -> dict[str, Any]:
    """A `resolution` of 0.25 gives messages of the real size and leaves the default settings."""
    return publish(LAYOUT, server, now, resolution, change)

"""A simulated ECMWF open-data server."""

import json
from collections.abc import Mapping
from itertools import accumulate
from typing import Any

import pandas as pd

from iceblink.simulation.server import Server
from iceblink.simulation.weather_runs import COARSE_DEG, Change, Layout, publish
from iceblink.sources.ecmwf import CENTRE, INDEX_NAMES

_PARAMETERS = {name: parameter for parameter, name in INDEX_NAMES.items()}


def _index(run: pd.Timestamp, hour: int, messages: Mapping[str, bytes]) -> str:
    offsets = accumulate(map(len, messages.values()), initial=0)
    step = {"date": f"{run:%Y%m%d}", "time": f"{run:%H%M}", "step": str(hour), "levtype": "sfc"}
    lines = (
        step | {"param": _PARAMETERS[name], "_offset": offset, "_length": len(messages[name])}
        for name, offset in zip(messages, offsets, strict=False)
    )
    return "".join(f"{json.dumps(line)}\n" for line in lines)


LAYOUT = Layout(
    centre=CENTRE,
    first_lon=180,
    packing="grid_ccsds",
    fields=CENTRE.fields,
    address=r"(?P<day>\d{8})/(?P<cycle>00|06|12|18)z/.*-(?P<hour>\d+)h-",
    write_index=_index,
)


def simulate(
    server: Server, now: pd.Timestamp, resolution: float = COARSE_DEG, change: Change | None = None
) -> dict[str, Any]:
    """A `resolution` of 0.25 gives messages of the real size and leaves the default settings."""
    return publish(LAYOUT, server, now, resolution, change)

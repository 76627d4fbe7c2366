"""Users' own gridded fields, from any CF NetCDF file."""

import logging
from collections.abc import Iterator
from pathlib import Path

from iceblink.models.box import Box
from iceblink.section import Section
from iceblink.sources.gridded.batches import from_file
from iceblink.sources.gridded.files import read_fields
from iceblink.sources.source import Batch, Request, Source

log = logging.getLogger(__name__)


class Options(Section):
    box: Box | None = None
    """Keep only this part of each file."""


def read(path: Path, request: Request[Options]) -> Iterator[Batch]:
    for variable, field in read_fields(path, request.arguments, request.options.box).items():
        if field.attrs.get("daily"):
            log.warning("%s is one day; its month is the mean of the days loaded", variable)
        yield from_file(field, variable)


SOURCE = Source(name="grid", credit="Fields supplied by the user", options=Options, read=read)

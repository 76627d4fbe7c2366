"""Years of one variable from an ERDDAP grid, asked for by index.

ERDDAP answers 404 to any range that it does not hold, so its axes are read first. That also
makes either longitude convention, and either order of latitudes, work.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from iceblink.errors import ProviderError
from iceblink.models.box import Box
from iceblink.sources.download import shown
from iceblink.sources.gridded.batches import of_year, pulled
from iceblink.sources.gridded.normalise import normalise
from iceblink.sources.gridded.roles import ROLES
from iceblink.sources.gridded.subsets import fetch_pieces, joined
from iceblink.sources.gridded.years import due_steps, wanted
from iceblink.sources.source import Batch, Remote, Request

Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Griddap:
    request: Request[Any]
    url: str
    """The dataset's address, without a file type."""
    variable: str
    role: str
    product: str
    delay: pd.Timedelta
    has_level: bool = False
    daily: bool = False
    cell_stride: int = 1
    time_stride: int = 1

    def remotes(self, source: str) -> Iterator[Remote]:
        for box, want in wanted(self.request, source, [self.role]):
            series = f"{self.role}/{self.product}/{box.label}"
            for year, steps in due_steps(self.request, want, series, self.times, self.daily):
                yield self._remote(box, year, steps[:: self.time_stride])

    def probe(self) -> str:
        return f"{self.variable} reaches {self.times[-1]:%Y-%m-%d}"

    def urls(self, box: Box, steps: Indices, *variables: str) -> list[str]:
        """One address for each side of the seam that the box touches."""
        rows = self._thinned(box.holds_lat(self._latitudes))
        columns = self._thinned(box.holds_lon(self._longitudes))
        if not rows.size or not columns.size:
            raise ProviderError(f"{shown(self.url)} has no cell in {box.label}")
        sides = np.split(columns, np.flatnonzero(np.diff(columns) > self.cell_stride) + 1)
        start = _range(steps) + "[0]" * self.has_level + _range(rows)
        queries = (",".join(name + start + _range(side) for name in variables) for side in sides)
        return [f"{self.url}.nc?{quote(query, safe=':,')}" for query in queries]

    @cached_property
    def times(self) -> pd.DatetimeIndex:
        try:
            return pd.to_datetime(self._axis("time"), format="ISO8601").tz_localize(None)
        except ValueError:
            raise self._not_an_axis("time") from None

    def _remote(self, box: Box, year: int, steps: Indices) -> Remote:
        fetch = partial(fetch_pieces, self.request.downloader, self.urls(box, steps, self.variable))
        name = f"{self.url}/{self.variable}-{box.label}-{year}.zip"
        return Remote(name, fetch, partial(self._read, box, year))

    def _read(self, box: Box, year: int, path: Path) -> Iterator[Batch]:
        field = normalise(joined(path, self.variable), self.variable, ROLES[self.role])
        return pulled(of_year(field, year), self.product, box, self.delay)

    @cached_property
    def _latitudes(self) -> NDArray[np.float64]:
        return self._degrees("latitude")

    @cached_property
    def _longitudes(self) -> NDArray[np.float64]:
        return self._degrees("longitude")

    def _degrees(self, name: str) -> NDArray[np.float64]:
        try:
            return np.array(self._axis(name), dtype=float)
        except ValueError:
            raise self._not_an_axis(name) from None

    def _axis(self, name: str) -> list[str]:
        if values := self.request.downloader.get(f"{self.url}.csv0?{name}").decode().split():
            return values
        raise self._not_an_axis(name)

    def _not_an_axis(self, name: str) -> ProviderError:
        return ProviderError(f"{shown(self.url)} sent something other than its {name} axis")

    def _thinned(self, inside: NDArray[np.bool_]) -> Indices:
        """Counted from the axis' start, so that the spacing holds across the seam."""
        indices = np.flatnonzero(inside)
        return indices.compress(indices % self.cell_stride == 0)


def _range(indices: Indices) -> str:
    stride = indices[1] - indices[0] if len(indices) > 1 else 1
    return f"[{indices[0]}:{stride}:{indices[-1]}]"

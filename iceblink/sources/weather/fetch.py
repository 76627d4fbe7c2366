"""Fetching a few fields of a weather run by index and byte range."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import pandas as pd
from tqdm import tqdm

from iceblink.errors import BadInput, NotPublished, ProviderError
from iceblink.sources.download import Downloader, Unreachable, shown
from iceblink.sources.weather.grib import Label, label_of

Span: TypeAlias = tuple[int, int | None]
"""A message's first byte and the one after its last; None at the end of the file."""


@dataclass(frozen=True)
class Centre:
    """A forecasting centre that publishes one GRIB file and one index for each step."""

    name: str
    code: str
    """As its GRIB messages give it."""
    fallback: str
    delay: pd.Timedelta
    fields: tuple[str, ...]
    paths: Callable[[pd.Timestamp, int], tuple[str, str]]
    """Of the GRIB file and its index, for a run and a step in hours."""
    parse_index: Callable[[str], Mapping[str, Span]]


@dataclass(frozen=True)
class Fetcher:
    """Asks the mirrors in turn. One that answers is asked first the next time."""

    centre: Centre
    downloader: Downloader
    mirrors: list[str]

    def fetch(self, run: pd.Timestamp, hours: Sequence[int], path: Path) -> None:
        """Write every field of every step to `path`, each checked to be what was asked for."""
        failures: list[ProviderError | BadInput] = []
        for mirror in tuple(self.mirrors):
            try:
                self._fetch_from(mirror, run, hours, path)
            except (ProviderError, BadInput) as error:
                failures.append(error)
            else:
                self.mirrors.sort(key=lambda other: other != mirror)
                return
        # The most telling failure decides the kind: a fault, then absence, then silence.
        kind = min(
            map(type, failures), key=lambda kind: (kind is Unreachable, kind is NotPublished)
        )
        raise kind("; ".join(map(str, failures)))

    def spans(self, mirror: str, run: pd.Timestamp, hour: int) -> dict[str, Span]:
        """Where the fields of one step are, by its index."""
        url = f"{mirror}/{self.centre.paths(run, hour)[1]}"
        text = self.downloader.get(url).decode(errors="replace")
        try:
            listed = self.centre.parse_index(text)
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            raise BadInput(f"{shown(url)} is not a readable index") from error
        if lacking := [name for name in self.centre.fields if name not in listed]:
            raise BadInput(f"{shown(url)} does not list {', '.join(lacking)}")
        return {name: listed[name] for name in self.centre.fields if name != "lsm" or hour == 0}

    def _fetch_from(self, mirror: str, run: pd.Timestamp, hours: Sequence[int], path: Path) -> None:
        # All indexes come first, from the last step: an unfinished run then costs one request.
        spans = {hour: self.spans(mirror, run, hour) for hour in reversed(hours)}
        title = f"{self.centre.name} {run:%Y-%m-%d %H}Z"
        with path.open("wb") as sink:
            for hour in tqdm(hours, title, unit="step", delay=1, disable=None):
                url = f"{mirror}/{self.centre.paths(run, hour)[0]}"
                for name, span in spans[hour].items():
                    sink.write(self._message(url, span, Label(name, run, pd.Timedelta(hours=hour))))

    def _message(self, url: str, span: Span, wanted: Label) -> bytes:
        message = self.downloader.get(url, *span)
        stale = f"the index of {shown(url)} is stale: where it puts {wanted},"
        try:
            found = label_of(message)
        except BadInput as error:
            raise BadInput(f"{stale} {error}") from error
        if found != wanted:
            raise BadInput(f"{stale} the file has {found}")
        return message

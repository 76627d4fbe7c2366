"""The as-of view: the only way by which data reach a model."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import pandas as pd

from iceblink.models.contract import Weights
from iceblink.storage import fits
from iceblink.storage.store import Store
from iceblink.storage.tables import Vintage
from iceblink.storage.vintages import PartKey, content_of

if TYPE_CHECKING:
    import xarray as xr

T = TypeVar("T")


class Timing(Protocol):
    def cutoff(self, issued: pd.Timestamp) -> pd.Timestamp: ...

    def due_at(self, issued: pd.Timestamp) -> pd.Timestamp: ...


@dataclass(frozen=True)
class _Part:
    vintage: Vintage
    until: pd.Timestamp

    @property
    def is_whole(self) -> bool:
        return self.vintage.last_time is None or self.vintage.last_time <= self.until

    def shows_any(self, since: pd.Timestamp | None) -> bool:
        first, last = self.vintage.first_time, self.vintage.last_time
        if first is None or last is None:
            return True
        return first <= self.until and (since is None or since <= min(last, self.until))


@dataclass(frozen=True, eq=False)
class AsOfView:
    """Implements `models.contract.View`."""

    store: Store
    product: str
    histories: Mapping[PartKey, list[Vintage]]
    timing: Timing
    issued: pd.Timestamp
    cutoff: pd.Timestamp
    run_time: pd.Timestamp
    read: set[int] = field(default_factory=set)
    """The ids of the vintages handed out or listed so far, by back-tests too. A view of only
    these gives the same answers, which is how a forecast is rebuilt."""
    _derived: dict[Any, Any] = field(default_factory=dict)

    def series(self, source: str) -> list[str]:
        shown = {name: parts for (owner, name), parts in self._parts.items() if owner == source}
        self.read.update(parts[0].vintage.id for parts in shown.values())
        return sorted(shown)

    def table(
        self, source: str, series: str, since: pd.Timestamp | None = None
    ) -> pd.DataFrame | None:
        parts = self._showing(source, series, since)
        parts.sort(key=lambda part: (part.vintage.available, part.vintage.id), reverse=True)
        pieces = [self._piece(part, since) for part in parts]
        if not any(len(piece) for piece in pieces):
            return None
        rows: pd.DataFrame = pd.concat(pieces, ignore_index=True)
        if len(pieces) > 1 and "time" in rows:
            return rows.sort_values("time", kind="stable", ignore_index=True)
        return rows

    def grid(
        self, source: str, series: str, since: pd.Timestamp | None = None
    ) -> xr.Dataset | None:
        parts = self._showing(source, series, since)
        parts.sort(key=lambda part: (part.vintage.available, part.vintage.id))
        return _joined([self._piece(part, since) for part in parts]) if parts else None

    def grids(
        self, source: str, series: str, since: pd.Timestamp | None = None
    ) -> Mapping[str, xr.Dataset]:
        parts = {part.vintage.part: part for part in self._showing(source, series, since)}
        self.read.update(part.vintage.id for part in parts.values())
        return _ReadOnLookup(parts, lambda part: self._piece(part, since))

    def earlier(self, issued: pd.Timestamp) -> AsOfView:
        # Vintages that came after this view's own are unknown to its back-tests too.
        known = {key: self._known(history) or history for key, history in self.histories.items()}
        return replace(
            self,
            histories=known,
            issued=issued,
            cutoff=min(self.timing.cutoff(issued), self.cutoff),
            run_time=min(self.timing.due_at(issued), self.run_time),
            _derived={},
        )

    def pinned(self, model: str, version: str) -> Weights | None:
        fit = fits.first(self.store, self.product, model, version, self.issued)
        return None if fit is None else fits.weights_of(self.store, fit)

    def once(self, derive: Callable[[Any], T]) -> T:
        if derive not in self._derived:
            self._derived[derive] = derive(self)
        result: T = self._derived[derive]
        return result

    @cached_property
    def digest(self) -> str:
        """Changes when, and only when, something that the view shows does."""
        lines = sorted(
            f"{key} {self._digest(part)}" for key, parts in self._parts.items() for part in parts
        )
        return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:32]

    def _digest(self, part: _Part) -> str:
        if part.is_whole:
            return part.vintage.digest
        return content_of(self.store, part.vintage).digest(part.until)

    def _known(self, history: list[Vintage]) -> list[Vintage]:
        run_time = self.run_time.to_pydatetime()
        return [vintage for vintage in history if vintage.available <= run_time]

    def _choose(self, history: list[Vintage]) -> _Part:
        if known := self._known(history):
            return _Part(known[-1], self.cutoff)
        published = self.run_time - pd.Timedelta(seconds=history[-1].delay_seconds)
        return _Part(history[-1], min(self.cutoff, published))

    @cached_property
    def _parts(self) -> dict[tuple[str, str], list[_Part]]:
        parts: dict[tuple[str, str], list[_Part]] = {}
        for (source, series, _), history in self.histories.items():
            if (part := self._choose(history)).shows_any(None):
                parts.setdefault((source, series), []).append(part)
        for found in parts.values():
            found.sort(key=lambda part: (str(part.vintage.first_time), part.vintage.part))
        return parts

    def _showing(self, source: str, series: str, since: pd.Timestamp | None) -> list[_Part]:
        return [part for part in self._parts.get((source, series), ()) if part.shows_any(since)]

    def _piece(self, part: _Part, since: pd.Timestamp | None) -> Any:
        self.read.add(part.vintage.id)
        return content_of(self.store, part.vintage).between(since, part.until)


@dataclass(frozen=True, eq=False)
class _ReadOnLookup(Mapping[str, Any]):
    parts: dict[str, _Part]
    read: Callable[[_Part], Any]

    def __getitem__(self, name: str) -> Any:
        return self.read(self.parts[name])

    def __contains__(self, name: object) -> bool:
        return name in self.parts

    def __iter__(self) -> Iterator[str]:
        return iter(self.parts)

    def __len__(self) -> int:
        return len(self.parts)


def _joined(pieces: list[xr.Dataset]) -> xr.Dataset | None:
    """Where pieces overlap, the last one counts."""
    import xarray as xr

    if "time" not in pieces[-1].dims:
        return pieces[-1]
    whole = pieces[0]
    if len(pieces) > 1:
        whole = xr.concat(
            pieces, "time", data_vars="minimal", coords="minimal", compat="override", join="outer"
        )
        whole = whole.drop_duplicates("time", keep="last").sortby("time")
    return whole if whole.sizes["time"] else None

"""Taking downloads and users' files into the archive, after their checks."""

import hashlib
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pandas as pd

from iceblink.errors import BadInput, IceblinkError, NotPublished, describe
from iceblink.service.home import Home
from iceblink.sources.download import Downloader, Unreachable, shown
from iceblink.sources.source import Batch, Remote, Request, Source
from iceblink.storage import vintages
from iceblink.storage.content import Content
from iceblink.storage.failures import ArchiveError
from iceblink.storage.files import hash_file
from iceblink.storage.tables import Download, Pull, Refusal, Vintage

log = logging.getLogger(__name__)
CLOCK_SLACK = pd.Timedelta(days=1)
LONGEST_NAME = 150
REFUSED_BYTES_KEPT = 20_000_000
Period = tuple[pd.Timestamp, pd.Timestamp]
Parsed = list[tuple[Batch, Content]]


@dataclass
class Intake:
    source: str
    stored: int = 0
    unchanged: int = 0
    problems: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        counts = f"{self.stored} new, {self.unchanged} unchanged, {len(self.problems)} failed"
        return f"{self.source}: {counts}"


@contextmanager
def request_for(
    home: Home, name: str, period: Period | None = None, arguments: Mapping[str, str] | None = None
) -> Iterator[tuple[Source[Any], Request[Any]]]:
    source, options = home.source(name)
    workspace = home.settings.home / "sources" / source.name
    workspace.mkdir(parents=True, exist_ok=True)

    def stored(owner: str, series: str) -> dict[str, pd.Timestamp | None]:
        parts = vintages.last_times(home.store, owner, series)
        return {part: None if last is None else pd.Timestamp(last) for part, last in parts.items()}

    with closing(Downloader(home.settings.download)) as downloader:
        given = home.wants(source.name), period, arguments or {}
        yield source, Request(options, home.now(), downloader, stored, workspace, *given)


def pull(home: Home, name: str, period: Period | None = None) -> Intake:
    """Download what is new. A failure is reported in the result, and the rest still comes."""
    with request_for(home, name, period) as (source, request):
        door = _Door(home, source, request, request.now, Intake(source.name))
        if source.remotes is None:
            return door.intake
        with home.store.lock(f"source-{source.name}"):
            try:
                for remote in source.remotes(request):
                    door.download(remote)
            except Exception as error:
                door.intake.problems.append(describe(error))
    patience = None if source.stale_after is None else int(source.stale_after.total_seconds())
    outcome: dict[str, Any] = {"pulled": request.now, "problems": door.intake.problems}
    with home.store.writing() as session:
        session.merge(Pull(source=source.name, stale_after_seconds=patience, **outcome))
    return door.intake


def load_files(
    home: Home,
    name: str,
    paths: Sequence[Path],
    available: pd.Timestamp | None = None,
    arguments: Mapping[str, str] | None = None,
) -> Intake:
    with request_for(home, name, arguments=arguments) as (source, request):
        door = _Door(home, source, request, available or request.now, Intake(source.name))
        with home.store.lock(f"source-{source.name}"):
            door.load(paths)
    return door.intake


@dataclass(frozen=True)
class _Door:
    home: Home
    source: Source[Any]
    request: Request[Any]
    available: pd.Timestamp
    intake: Intake

    def load(self, paths: Sequence[Path]) -> None:
        files: list[tuple[Path, Parsed]] = []
        for path in paths:
            if not path.is_file():
                self.intake.problems.append(f"{path}: no such file")
                continue
            with self._refusing(path, path.name):
                files.append((path, self._parse(path, None)))
        # Older copies go first, so that the order on the command line does not matter.
        for path, parsed in sorted(files, key=lambda file: (_last_time(file[1]), file[0].name)):
            with self._refusing(path, path.name):
                self._accept(parsed, path.name)

    def download(self, remote: Remote) -> None:
        name = re.sub(r"[^\w.-]|^\.*$", "_", urlsplit(shown(remote.url)).path.rpartition("/")[2])
        with self.home.store.files.temporary_folder() as folder:
            path = Path(folder) / name[-LONGEST_NAME:]
            try:
                record = self._fetch(remote, path)
            except Unreachable:
                raise
            except IceblinkError as error:
                seen_before = self.home.store.get(Download, self._key(remote)) is not None
                if seen_before or not remote.optional or not isinstance(error, NotPublished):
                    self.intake.problems.append(str(error))
                else:
                    log.info("%s", error)
                return
            if record is None:
                self.intake.unchanged += 1
                return
            with self._refusing(path, shown(remote.url)):
                self._accept(self._parse(path, remote.read), shown(remote.url), record)

    def _key(self, remote: Remote) -> str:
        # The same file gives other series when the products want another box.
        asked = repr((self.source.name, remote.url, self.request.wants, self.request.options))
        return hashlib.sha256(asked.encode()).hexdigest()

    def _fetch(self, remote: Remote, path: Path) -> Download | None:
        key = self._key(remote)
        last = self.home.store.get(Download, key)
        conditions: dict[str, str] | None = {}
        if remote.fetch is not None:
            remote.fetch(path)
        else:
            conditions = self.request.downloader.save(
                remote.url, path, last.conditions if last else None
            )
        if conditions is None:
            return None
        record = Download(key=key, conditions=conditions, file_hash=hash_file(path))
        if last is None or last.file_hash != record.file_hash:
            return record
        with self.home.store.writing() as session:
            session.merge(record)
        return None

    def _parse(self, path: Path, read: Callable[[Path], Iterable[Batch]] | None) -> Parsed:
        if path.stat().st_size == 0:
            raise BadInput("the file is empty")
        try:
            batches = read(path) if read else self.source.read(path, self.request)
            return [(batch, self._until_now(batch)) for batch in batches]
        except (BadInput, ArchiveError):
            raise
        except Exception as error:
            raise BadInput(f"not a readable {self.source.name} file: {describe(error)}") from error

    def _until_now(self, batch: Batch) -> Content:
        """A mistyped year would otherwise hide its whole vintage until that year came."""
        content = Content.ordered(batch.data)
        limit = max(self.request.now, pd.Timestamp.now("UTC").tz_localize(None)) + CLOCK_SLACK
        if content.times is None or not (late := int((content.times > limit).sum())):
            return content
        if late == len(content.times):
            raise BadInput(f"all of {batch.series} is dated in the future")
        last = f"{content.times[-1]:%Y-%m-%d}"
        log.warning("%s: left out %d times in the future, up to %s", batch.series, late, last)
        return Content.ordered(content.between(None, limit))

    def _accept(self, parsed: Parsed, origin: str, record: Download | None = None) -> None:
        filled = [(batch, each) for batch, each in parsed if each.times is None or len(each.times)]
        dated = [(*pair, self._available(*pair, downloaded=record is not None)) for pair in filled]
        changed = [each for each in dated if self._is_news(*each)]
        rows = [self._write(*each, origin) for each in changed]
        with self.home.store.writing() as session:
            session.add_all(rows)
            if record is not None:
                session.merge(record)
        self.intake.stored += len(rows)
        self.intake.unchanged += len(parsed) - len(changed)

    def _is_news(self, batch: Batch, content: Content, available: datetime) -> bool:
        key = self.source.name, batch.series, batch.part
        before = vintages.in_use_at(self.home.store, key, available)
        if before is not None and before.digest == content.digest():
            return False
        if before is not None and self.source.check is not None:
            self.source.check(batch, vintages.content_of(self.home.store, before).data)
        return True

    def _available(self, batch: Batch, content: Content, downloaded: bool) -> datetime:
        """Whatever the clock is set to, never before its own time or an earlier download's."""
        times: list[datetime] = [self.available]
        times += [] if content.times is None else [content.times[-1]]
        key = self.source.name, batch.series, batch.part
        newest = vintages.in_use_at(self.home.store, key, datetime.max) if downloaded else None
        if newest is not None and vintages.was_downloaded(newest):
            times.append(newest.available)
        return max(times)

    def _write(self, batch: Batch, content: Content, available: datetime, origin: str) -> Vintage:
        area = f"vintages/{self.source.name}"
        return Vintage(
            source=self.source.name,
            series=batch.series,
            part=batch.part,
            digest=content.digest(),
            file=self.home.store.files.put(area, content.suffix, content.write),
            origin=origin,
            available=available,
            first_time=None if content.times is None else content.times[0],
            last_time=None if content.times is None else content.times[-1],
            delay_seconds=int(batch.delay.total_seconds()),
        )

    @contextmanager
    def _refusing(self, path: Path, origin: str) -> Iterator[None]:
        """Set a bad file aside with its reason; the vintage before it stays in use."""
        try:
            yield
        except BadInput as error:
            reason, name = str(error).removeprefix(f"{path.name}: "), self.source.name
            self.intake.problems.append(f"refused {origin}: {reason}")
            file = self.home.store.files.put(f"refused/{name}", path.suffix, partial(_sample, path))
            refusal = Refusal(
                source=name, file=file, origin=origin, reason=reason, refused=self.request.now
            )
            with self.home.store.writing() as session:
                session.merge(refusal)


def _sample(refused: Path, copy: Path) -> None:
    """A file that is refused for its size must not fill the disk for all that."""
    with refused.open("rb") as file:
        copy.write_bytes(file.read(REFUSED_BYTES_KEPT))


def _last_time(parsed: Parsed) -> pd.Timestamp:
    axes = [content.times for _, content in parsed if content.times is not None]
    return max((times[-1] for times in axes if len(times)), default=pd.Timestamp(0))

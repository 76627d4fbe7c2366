from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
import pytest

from iceblink.errors import IceblinkError, NotPublished
from iceblink.settings import DownloadSettings
from iceblink.sources.download import Downloader
from iceblink.sources.source import Request


@dataclass
class Shelf:
    """Runs a source as the service does, and keeps in memory what it would store."""

    folder: Path
    downloader: Downloader
    now: pd.Timestamp = field(default_factory=lambda: pd.Timestamp("2026-08-10 09:00"))
    parts: dict = field(default_factory=lambda: defaultdict(dict))

    def request(self, source, settings=None, **details):
        def stored(name, series):
            return dict.fromkeys(self.parts[name, series])

        options = source.options(**settings or {})
        return Request(options, self.now, self.downloader, stored, self.folder, **details)

    def read(self, source, content, name="file", settings=None):
        path = content if isinstance(content, Path) else self.folder / name
        if path is not content:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(source.read(path, self.request(source, settings)))

    def pull(self, source, settings, **details):
        """The failures."""
        request, failures = self.request(source, settings, **details), []
        for remote in source.remotes(request):
            path = self.folder / remote.url.rpartition("/")[2]
            try:
                remote.fetch(path) if remote.fetch else self.downloader.save(remote.url, path)
                for batch in source.read(path, request):
                    self.parts[source.name, batch.series][batch.part] = batch.data
            except IceblinkError as error:
                if not (remote.optional and isinstance(error, NotPublished)):
                    failures.append(error)
        return failures


@pytest.fixture
def shelf(tmp_path):
    downloader = Downloader(DownloadSettings(tries=2, pause_seconds=0))
    yield Shelf(tmp_path, downloader)
    downloader.close()

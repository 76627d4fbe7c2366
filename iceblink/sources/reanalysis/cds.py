"""Jobs at the Climate Data Store: bounded tries, a deadline, and ids that outlive the run."""

from __future__ import annotations

import hashlib
import json
import logging
import re
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import SecretStr

from iceblink.errors import BadInput, NotPublished, ProviderError
from iceblink.sources.download import Downloader, shown

if TYPE_CHECKING:
    from ecmwf.datastores import Client, Remote

log = logging.getLogger(__name__)

DEFAULT_URL = "https://cds.climate.copernicus.eu/api"
MOST_QUEUED = 12
LONGEST_POLL_SECONDS = 30
_JOB_GONE = (403, 404, 410)
"""403 is for a job that was placed with another account's key."""
# Words in the store's refusals, and what the user can do about each.
_ADVICE = {
    "licence": "accept the dataset's licence on its page at the Climate Data Store, then run again",
    "cost limit": "the request is too large: lower sources.era5.years_per_request or hours",
    "401": "the key was refused: check sources.era5.key or ~/.cdsapirc",
    "429": "the store is limiting requests; the next run resumes",
}


@dataclass(frozen=True)
class Account:
    url: str
    key: SecretStr


@dataclass(frozen=True)
class Order:
    """One request, and the series that its result feeds."""

    series: str
    dataset: str
    inputs: dict[str, Any]

    @property
    def name(self) -> str:
        digest = hashlib.sha256(json.dumps(asdict(self), sort_keys=True).encode()).hexdigest()
        return f"{self.series}-{self.inputs['year'][0]}{self.inputs['month'][0]}-{digest[:8]}"


class _Forgotten(ProviderError):
    """The store no longer has the job, or its results have expired."""


def find_account(url: str | None, key: SecretStr | None, rc_file: Path) -> Account | None:
    """The key in the settings, or else the one that the user gave `cdsapi`."""
    if key is None or not key.get_secret_value().strip():
        saved = _read_rc(rc_file.expanduser())
        url, key = url or saved.get("url"), SecretStr(saved.get("key", ""))
    token = key.get_secret_value().strip()
    if not token:
        return None
    if re.fullmatch(r"\d+:\S+", token):
        raise BadInput("the CDS key has the retired form UID:KEY; use your personal access token")
    if not re.fullmatch(r"[\w.+/=~-]+", token, re.ASCII):
        raise BadInput("the CDS key has spaces or other stray characters; copy it again")
    return Account((url or DEFAULT_URL).rstrip("/").removesuffix("/v2"), SecretStr(token))


def _read_rc(path: Path) -> dict[str, str]:
    from iceblink.sources.tables.text import decode

    if not path.is_file():
        return {}
    lines = re.findall(r"(?im)^[ \t]*(url|key)[ \t]*[:=](.*)$", decode(path.read_bytes()))
    return {name.lower(): value.partition(" #")[0].strip(" \t\r'\"") for name, value in lines}


@dataclass
class Store:
    """One pull's dealings with the store. `folder` holds a ticket for each unfinished job."""

    account: Account
    downloader: Downloader
    folder: Path
    wait_seconds: float
    """For all jobs together. Those still queued after it are collected by a later run."""
    halted: bool = field(default=False, init=False)
    """Set by a failure that further orders would only repeat."""
    _queued: int = field(default=0, init=False)

    def unfinished(self) -> list[Order]:
        tickets = (self._ticket(path) for path in sorted(self.folder.glob("*.json")))
        return [Order(**ticket["order"]) for ticket in tickets if ticket]

    def fetch(self, order: Order, target: Path) -> None:
        """Resume the order's job, or start one, and download its result."""
        ticket = self.folder / f"{order.name}.json"
        try:
            self._collect(order, ticket, target)
        except _Forgotten:
            self._collect(order, ticket, target)
        ticket.unlink(missing_ok=True)

    def probe(self, dataset: str) -> str:
        with self._explained():
            self._client.check_authentication()
            self._client.get_process(dataset)
        return "the key is accepted"

    @cached_property
    def _client(self) -> Client:
        from ecmwf.datastores import Client

        settings = self.downloader.settings
        with warnings.catch_warnings(action="ignore"):  # about the notices, which it asks for
            return Client(
                url=self.account.url,
                key=self.account.key.get_secret_value(),
                timeout=settings.timeout_seconds,
                maximum_tries=settings.tries,
                retry_after=settings.pause_seconds,
                # Replies would be logged whole, and may quote the key.
                log_callback=lambda *_, **__: None,
            )

    def _collect(self, order: Order, ticket: Path, target: Path) -> None:
        with self._explained(ticket):
            job = self._resume(order, ticket)
            try:
                self._wait(order, job)
            finally:
                # The store rejects jobs while the account has too many in its queue.
                self.halted |= job.last_status == "rejected"
            results = job.get_results()
            location, size = results.location, results.content_length
        try:
            self.downloader.save(location, target)
        except NotPublished:
            ticket.unlink(missing_ok=True)
            raise _Forgotten(f"CDS: the results of {order.name} have expired") from None
        if (received := target.stat().st_size) != size:
            raise ProviderError(f"CDS: {order.name} came with {received} of its {size} bytes")

    def _resume(self, order: Order, ticket: Path) -> Remote:
        if saved := self._ticket(ticket):
            return self._client.get_remote(saved["job"])
        job = self._client.submit(order.dataset, order.inputs)
        self.folder.mkdir(parents=True, exist_ok=True)
        ticket.write_text(json.dumps({"job": job.request_id, "order": asdict(order)}))
        return job

    @staticmethod
    def _ticket(path: Path) -> dict[str, Any]:
        """A ticket torn by a crash counts as none: the order is simply placed again."""
        try:
            return dict(json.loads(path.read_text()))
        except (FileNotFoundError, ValueError):
            return {}

    def _wait(self, order: Order, job: Remote) -> None:
        pause = self.downloader.settings.pause_seconds or 0.01
        while not job.results_ready:
            if self.wait_seconds <= 0:
                self._queued += 1
                self.halted = self._queued >= MOST_QUEUED
                log.warning("CDS: %s is still queued; the next run collects it", order.name)
                raise NotPublished(f"CDS: {order.name} is still queued")
            time.sleep(pause := min(pause, self.wait_seconds, LONGEST_POLL_SECONDS))
            self.wait_seconds -= pause
            pause *= 1.5

    @contextmanager
    def _explained(self, ticket: Path | None = None) -> Iterator[None]:
        from ecmwf.datastores.processing import LinkError, ProcessingFailedError

        try:
            yield
        # The errors of `requests` are OSErrors; the rest come from a reply of another layout.
        except (OSError, ProcessingFailedError, LinkError, KeyError, AssertionError) as error:
            status = getattr(getattr(error, "response", None), "status_code", 0)
            had_job = ticket is not None and ticket.exists()
            gone = had_job and (status in _JOB_GONE or "API state" in str(error))
            lost = gone or status in {400, 404, 410} or isinstance(error, ProcessingFailedError)
            if ticket and lost:
                ticket.unlink(missing_ok=True)
            self.halted |= not lost
            raise self._refusal(error, status, gone) from None

    def _refusal(self, error: Exception, status: int, gone: bool) -> ProviderError:
        said = str(error).replace(self.account.key.get_secret_value(), "***")
        said = " ".join(said.replace(self.account.url, shown(self.account.url)).split())[:400]
        if "available yet" in said.lower():
            return NotPublished(f"CDS: {said}")
        if gone:
            return _Forgotten(f"CDS: {said}")
        topics = (t for t in _ADVICE if t == str(status) or (not t.isdigit() and t in said.lower()))
        advice = _ADVICE.get(next(topics, ""))
        return ProviderError(f"CDS: {advice} ({said})" if advice else f"CDS: {said or repr(error)}")

"""The one path by which anything is downloaded."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from http import HTTPStatus
from io import BytesIO
from pathlib import Path
from time import monotonic
from typing import BinaryIO, TypeVar

import httpx
import tenacity
from tqdm import tqdm

from iceblink import __version__
from iceblink.errors import BadInput, NotPublished, ProviderError
from iceblink.settings import DownloadSettings

T = TypeVar("T")
MEGABYTE = 1_000_000
LONGEST_PAUSE_SECONDS = 120
CONDITIONS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}
WORTH_RETRYING = {408, 425, 429, 500, 502, 503, 504}


class Unreachable(ProviderError):
    """No answer came, so the provider's other files are not worth asking for."""


class _Busy(Exception):
    def __init__(self, response: httpx.Response) -> None:
        super().__init__(f"HTTP {response.status_code} {response.reason_phrase}")
        asked = response.headers.get("retry-after", "")
        self.pause_seconds = int(asked) if asked.isdigit() else 0


@dataclass(frozen=True)
class Downloader:
    settings: DownloadSettings

    @cached_property
    def _client(self) -> httpx.Client:
        return httpx.Client(
            timeout=self.settings.timeout_seconds,
            follow_redirects=True,
            headers={"User-Agent": f"iceblink/{__version__}"},
        )

    def close(self) -> None:
        if "_client" in self.__dict__:
            self._client.close()

    def save(
        self, url: str, path: Path, conditions: Mapping[str, str] | None = None
    ) -> dict[str, str] | None:
        """Write `url` to `path` and return the next request's conditions; None if unchanged."""

        def attempt() -> httpx.Response:
            with path.open("wb") as sink:
                return self._stream(url, conditions or {}, sink)

        response = self._retrying(url, attempt)
        if response.status_code == HTTPStatus.NOT_MODIFIED:
            return None
        given = response.headers
        return {ask: given[name] for name, ask in CONDITIONS.items() if name in given}

    def get(self, url: str, start: int | None = None, stop: int | None = None) -> bytes:
        """The body of `url`, or its bytes from `start` up to but without `stop`."""
        headers = {}
        if start is not None:
            last = "" if stop is None else stop - 1
            headers = {"Range": f"bytes={start}-{last}", "Accept-Encoding": "identity"}

        def attempt() -> bytes:
            sink = BytesIO()
            self._stream(url, headers, sink)
            return sink.getvalue()

        return self._retrying(url, attempt)

    def _retrying(self, url: str, attempt: Callable[[], T]) -> T:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type((httpx.TransportError, _Busy)),
            stop=tenacity.stop_after_attempt(self.settings.tries),
            wait=self._pause,
            reraise=True,
        )
        try:
            return retrying(attempt)
        except (httpx.HTTPError, httpx.InvalidURL, _Busy) as error:
            silent = isinstance(error, httpx.ConnectError | httpx.TimeoutException)
            kind = Unreachable if silent else ProviderError
            tries = retrying.statistics["attempt_number"]
            cause = str(error) or type(error).__name__
            raise kind(f"{shown(url)}: {cause} (tried {tries} times)") from None

    def _pause(self, state: tenacity.RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        asked = error.pause_seconds if isinstance(error, _Busy) else 0
        backoff = tenacity.wait_exponential(self.settings.pause_seconds)(state)
        return min(max(asked, backoff), LONGEST_PAUSE_SECONDS)

    def _stream(self, url: str, headers: Mapping[str, str], sink: BinaryIO) -> httpx.Response:
        with self._client.stream("GET", url, headers=headers) as response:
            if response.status_code != HTTPStatus.NOT_MODIFIED:
                _check_status(url, response, ranged="Range" in headers)
                self._copy(url, response, sink)
            return response

    def _copy(self, url: str, response: httpx.Response, sink: BinaryIO) -> None:
        announced = int(response.headers.get("content-length", 0))
        self._check_size(url, announced)
        deadline = monotonic() + self.settings.deadline_seconds
        name = response.url.path.rpartition("/")[2]
        with tqdm(
            desc=name, total=announced or None, unit="B", unit_scale=True, delay=1, disable=None
        ) as bar:
            for chunk in response.iter_bytes():
                self._check_size(url, sink.tell() + len(chunk))
                if monotonic() > deadline:
                    raise httpx.ReadTimeout("slower than download.deadline_seconds allows")
                bar.update(sink.write(chunk))

    def _check_size(self, url: str, size: int) -> None:
        limit = self.settings.max_megabytes
        if size > limit * MEGABYTE:
            raise BadInput(f"{shown(url)} is larger than download.max_megabytes ({limit:g})")


def shown(url: str) -> str:
    """A URL without the password that a private mirror's may hold."""
    scheme, separator, rest = url.partition("://")
    host, slash, path = rest.partition("/")
    return scheme + separator + host.rpartition("@")[2] + slash + path


def _check_status(url: str, response: httpx.Response, ranged: bool) -> None:
    status = f"HTTP {response.status_code} {response.reason_phrase}"
    if response.status_code in WORTH_RETRYING:
        raise _Busy(response)
    if response.status_code in {HTTPStatus.NOT_FOUND, HTTPStatus.GONE}:
        raise NotPublished(f"{shown(url)}: {status}; not published yet, or renamed")
    if not response.is_success:
        raise ProviderError(f"{shown(url)}: {status}")
    if ranged and response.status_code != HTTPStatus.PARTIAL_CONTENT:
        raise ProviderError(f"{shown(url)}: the server ignored the byte range")

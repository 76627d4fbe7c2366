"""The one path by which anything is downloaded."""

import logging
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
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
MOST_REDIRECTS = 10
MOST_MEGABYTES_IN_MEMORY = 50
CONDITIONS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}
WORTH_RETRYING = {408, 425, 429, 500, 502, 503, 504}

# It logs each address whole, and a mirror's may hold a token.
logging.getLogger("httpx").setLevel(logging.WARNING)


class Unreachable(ProviderError):
    """No answer came, so the provider's other files are not worth asking for."""


class _Busy(Exception):
    def __init__(self, response: httpx.Response) -> None:
        super().__init__(f"HTTP {response.status_code} {response.reason_phrase}")
        asked = response.headers.get("retry-after", "")
        self.pause_seconds = int(asked) if asked.isdigit() else 0


@dataclass(frozen=True, order=True)
class _Limit:
    megabytes: float
    name: str

    def check(self, url: str, size: int) -> None:
        if size > self.megabytes * MEGABYTE:
            raise BadInput(f"{shown(url)} is larger than {self.name} ({self.megabytes:g} MB)")


@dataclass(frozen=True)
class Downloader:
    settings: DownloadSettings

    @cached_property
    def _client(self) -> httpx.Client:
        return httpx.Client(
            timeout=self.settings.timeout_seconds,
            headers={"User-Agent": f"iceblink/{__version__}", "Accept-Encoding": "gzip"},
        )

    @property
    def _limit(self) -> _Limit:
        return _Limit(self.settings.max_megabytes, "download.max_megabytes")

    def close(self) -> None:
        if "_client" in self.__dict__:
            self._client.close()

    def save(
        self, url: str, path: Path, conditions: Mapping[str, str] | None = None
    ) -> dict[str, str] | None:
        """Write `url` to `path` and return the next request's conditions; None if unchanged."""

        def attempt() -> httpx.Response:
            with path.open("wb") as sink:
                return self._stream(url, conditions or {}, sink, self._limit)

        response = self._retrying(url, attempt)
        if response.status_code == HTTPStatus.NOT_MODIFIED:
            return None
        given = response.headers
        return {ask: given[name] for name, ask in CONDITIONS.items() if name in given}

    def get(self, url: str, start: int | None = None, stop: int | None = None) -> bytes:
        """The body of `url`, or its bytes from `start` up to but without `stop`."""
        headers = {}
        limit = min(self._limit, _Limit(MOST_MEGABYTES_IN_MEMORY, "an index or a field can be"))
        if start is not None:
            last = "" if stop is None else stop - 1
            headers = {"Range": f"bytes={start}-{last}", "Accept-Encoding": "identity"}

        def attempt() -> bytes:
            sink = BytesIO()
            self._stream(url, headers, sink, limit)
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
        except httpx.InvalidURL:
            # Its message quotes the part at fault, which may be a password with a / in it.
            raise ProviderError(f"{shown(url)} is not a valid address") from None
        except (httpx.HTTPError, zlib.error, _Busy) as error:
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

    def _stream(
        self, url: str, headers: Mapping[str, str], sink: BinaryIO, limit: _Limit
    ) -> httpx.Response:
        with closing(self._open(url, headers)) as response:
            asked_if_changed = not headers.keys().isdisjoint(CONDITIONS.values())
            if response.status_code != HTTPStatus.NOT_MODIFIED or not asked_if_changed:
                _check_status(url, response, ranged="Range" in headers)
                self._copy(url, response, sink, limit)
            return response

    def _open(self, url: str, headers: Mapping[str, str]) -> httpx.Response:
        # Apart from the address, the password cannot be quoted with it.
        address = httpx.URL(url)
        login = (address.username, address.password) if address.userinfo else None
        request = self._client.build_request(
            "GET", address.copy_with(userinfo=b""), headers=headers
        )
        for _ in range(MOST_REDIRECTS):
            response = self._client.send(request, stream=True, auth=login)
            if response.next_request is None:
                return response
            # Left to itself, httpx reads the body of a redirect, however long it is.
            response.close()
            request, login = response.next_request, None
        raise httpx.TooManyRedirects("too many redirects")

    def _copy(self, url: str, response: httpx.Response, sink: BinaryIO, limit: _Limit) -> None:
        announced = int(response.headers.get("content-length", 0))
        limit.check(url, announced)
        deadline = monotonic() + self.settings.deadline_seconds
        name = response.url.path.rpartition("/")[2]
        with tqdm(
            desc=name, total=announced or None, unit="B", unit_scale=True, delay=1, disable=None
        ) as bar:
            for chunk in _decoded(response):
                limit.check(url, sink.tell() + len(chunk))
                if monotonic() > deadline:
                    raise httpx.ReadTimeout("slower than download.deadline_seconds allows")
                bar.update(sink.write(chunk))


def _decoded(response: httpx.Response) -> Iterator[bytes]:
    """In bounded pieces; httpx would expand whatever arrives in one go."""
    encoding = response.headers.get("content-encoding", "identity").lower()
    if encoding in ("gzip", "x-gzip"):
        return _gunzipped(response.iter_raw())
    if encoding in ("identity", ""):
        return response.iter_raw()
    raise httpx.DecodingError(f"it came as {encoding[:40]!r}, which was not asked for")


def _gunzipped(chunks: Iterator[bytes]) -> Iterator[bytes]:
    unpacker = zlib.decompressobj(wbits=16 + zlib.MAX_WBITS)
    for packed in chunks:
        while packed:
            if unpacker.eof:
                unpacker = zlib.decompressobj(wbits=16 + zlib.MAX_WBITS)
            yield unpacker.decompress(packed, MEGABYTE)
            packed = unpacker.unused_data if unpacker.eof else unpacker.unconsumed_tail
    if not unpacker.eof:
        raise httpx.RemoteProtocolError("the compressed reply broke off")


def shown(url: str) -> str:
    """A URL without the password or the token that a private mirror's may hold."""
    address = re.sub(r"(?s)^(\w+://)?.*@", r"\1", url)
    path, mark, query = address.partition("?")
    return path + mark + re.sub(r"=[^&]*", "=...", query)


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

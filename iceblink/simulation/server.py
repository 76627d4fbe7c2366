"""A provider on loopback, with conditional requests, byte ranges and faults on demand.

Each source's simulator is a module named after it, with `simulate(server, now) -> dict`: it
publishes what the provider would hold at `now` and returns the source's settings for reaching it.
"""

import re
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any, Self
from urllib.parse import parse_qs, unquote, urlsplit


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    query: str
    headers: Mapping[str, str]  # names in lower case
    body: bytes

    @property
    def parameters(self) -> dict[str, list[str]]:
        return parse_qs(self.query)


@dataclass(frozen=True)
class Reply:
    body: bytes = b""
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    """A Content-Length larger than the body makes a connection that breaks off."""


Handler = Callable[[Call], Reply | bytes | None]
"""Bytes are served as a file would be; None passes the call on."""


class Server:
    """Later routes come first, so a fault is a route laid over the files."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self.routes: list[tuple[str, Handler]] = []
        self.log: list[tuple[Call, int]] = []
        self.bytes_sent = 0
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _handler_for(self))
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self) -> Self:
        Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._http.shutdown()
        self._http.server_close()

    def route(self, prefix: str, handler: Handler) -> None:
        self.routes.append((prefix, handler))

    def answer(self, call: Call) -> Reply:
        found = self._find(call)
        reply = _as_file(call, found) if isinstance(found, bytes) else found
        self.log.append((call, reply.status))
        self.bytes_sent += len(reply.body)
        return reply

    def _find(self, call: Call) -> Reply | bytes:
        for prefix, handler in reversed(self.routes):
            if call.path.startswith(prefix) and (found := handler(call)) is not None:
                return found
        return self.files.get(call.path, Reply(status=404))


def _as_file(call: Call, content: bytes) -> Reply:
    if span := re.fullmatch(r"bytes=(\d+)-(\d*)", call.headers.get("range", "")):
        start = int(span[1])
        part = content[start : int(span[2]) + 1 if span[2] else None]
        served = f"bytes {start}-{start + len(part) - 1}/{len(content)}"
        return Reply(part, 206, {"Content-Range": served}) if part else Reply(status=416)
    tag = f'"{zlib.crc32(content):x}-{len(content):x}"'
    if call.headers.get("if-none-match") == tag:
        return Reply(status=304)
    return Reply(content, headers={"ETag": tag})


def _handler_for(server: Server) -> type[BaseHTTPRequestHandler]:
    class Provider(BaseHTTPRequestHandler):
        def respond(self) -> None:
            url = urlsplit(self.path)
            headers = {name.lower(): value for name, value in self.headers.items()}
            body = self.rfile.read(int(headers.get("content-length", 0)))
            reply = server.answer(Call(self.command, unquote(url.path), url.query, headers, body))
            with suppress(ConnectionError):
                self.send_response(reply.status)
                for name, value in {"Content-Length": len(reply.body), **reply.headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                if self.command != "HEAD":
                    self.wfile.write(reply.body)

        do_GET = do_HEAD = do_POST = do_DELETE = respond

        def log_message(self, format: str, *args: Any) -> None:
            """Requests are kept in `Server.log` instead."""

    return Provider

"""Who may ask, and what a browser may do with the answer."""

import base64
import binascii
import hashlib
import hmac
import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from iceblink.settings import ServerSettings

OPEN_PATH = "/health"
LOOPBACK = re.compile(r"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?|::1", re.IGNORECASE)
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; img-src 'self'; style-src 'self'; script-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "private, no-cache",
}


def guarded(app: ASGIApp, settings: ServerSettings) -> ASGIApp:
    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        refusal = None if scope["type"] == "lifespan" else _refusal(scope, settings)
        await (refusal or app)(scope, receive, send_with_headers)

    return answer


def _refusal(scope: Scope, settings: ServerSettings) -> Response | None:
    headers = Headers(scope=scope)
    # A page from elsewhere can point its own name at 127.0.0.1, and then read us as itself.
    if LOOPBACK.fullmatch(settings.host) and not LOOPBACK.fullmatch(headers.get("host", "")):
        return PlainTextResponse("This server answers only to localhost and 127.0.0.1.\n", 421)
    if settings.password is None or scope["path"] == OPEN_PATH:
        return None
    if _has_password(headers.get("authorization", ""), settings.password.get_secret_value()):
        return None
    challenge = {"WWW-Authenticate": 'Basic realm="iceblink", charset="UTF-8"'}
    return PlainTextResponse("Give the server's password, with any user name.\n", 401, challenge)


def _has_password(authorization: str, password: str) -> bool:
    scheme, _, encoded = authorization.partition(" ")
    try:
        given = base64.b64decode(encoded).partition(b":")[2]
    except (binascii.Error, ValueError):
        return False
    # Digests have one length, so the time taken does not tell that of the password.
    digests = (hashlib.sha256(each).digest() for each in (given, password.encode()))
    return hmac.compare_digest(*digests) and scheme.lower() == "basic"

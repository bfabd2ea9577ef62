"""What is checked on every request before it is read, and the headers of every response."""

import ipaddress
from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_UPLOAD_BYTES = 1_000_000  # several times the longest series that is played in earnest
MOST_REQUEST_BYTES = 10_000
RECORDS = "/api/records/"

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Lets in this server's own page, and programs that are not browsers.

    Another site can point a name of its own at this machine, but not an address. So a server that
    is `shared` with other machines answers to any address, and any server only to known `names`.
    """

    def __init__(self, app: ASGIApp, names: Iterable[str], shared: bool) -> None:
        self._app, self._shared = app, shared
        self._names = {"localhost", *(name.lower() for name in names)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        answer = self._app
        if refusal := self._refusal(scope):
            answer = JSONResponse({"error": refusal[1]}, refusal[0])
        await answer(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers, path = Headers(scope=scope), scope["path"]
        host = headers.get("host", "").lower()
        if not self._is_ours(host):
            return 400, "this server does not answer to that Host; see --allow-host"
        other_origin = headers.get("origin") not in (None, f"http://{host}", f"https://{host}")
        other_site = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if other_origin or (other_site and path != "/"):  # A link may lead to the page.
            return 403, "requests from another site are refused"
        if scope["method"] != "POST":
            return None
        if "transfer-encoding" in headers or "content-length" not in headers:
            return 411, "give the request a Content-Length"
        most = MOST_UPLOAD_BYTES if path.startswith(RECORDS) else MOST_REQUEST_BYTES
        if int(headers["content-length"]) > most:
            return 413, f"that is over the limit of {most:,} bytes"
        return None

    def _is_ours(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._names or ipaddress.ip_address(name).is_loopback or self._shared
        except ValueError:
            return False

"""The server's socket, which requests it lets in, and the headers of every response."""

import ipaddress
import socket
import sys
from collections.abc import Sequence
from urllib.parse import urlsplit

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from fantan_env import FanTanError

MOST_RECORD_UPLOAD = 1_000_000  # bytes: several times the longest series that is played in earnest
_MOST_REQUEST_BYTES = 10_000
_MOST_CONNECTIONS = 512
# An agent in pure Python holds the interpreter for this long whenever another thread lets it go.
_SWITCH_SECONDS = 0.0002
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


class Server:
    """It listens from when it is made, and answers its own page and programs that are not browsers.

    Another site can point a name of its own at this machine, but not an address. So a server that
    is `shared` with other machines answers to any address, and any server only to known names.
    """

    def __init__(self, host: str, port: int, other_names: Sequence[str] = ()) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self.socket = socket.create_server((host, port), family=family)
        except OSError as error:
            cause = (error.strerror or str(error)).partition(" (while")[0]
            raise FanTanError(
                f"cannot listen on {host}, port {port}: {cause}; try another --port or --host"
            ) from None
        # Headers and bodies are written apart, and the second must not wait for an answer.
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        bound, self.port = self.socket.getsockname()[:2]
        address = ipaddress.ip_address(bound)
        self.shared = not address.is_loopback
        shown = "localhost" if address.is_unspecified else f"[{host}]" if ":" in host else host
        self.url = f"http://{shown}:{self.port}/"
        self._names = {name.lower() for name in ("localhost", host, *other_names)}

    def run(self, app: ASGIApp) -> None:
        """Answer until Ctrl-C."""

        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            refusal = self._refusal(scope)
            answer = JSONResponse({"error": refusal[1]}, refusal[0]) if refusal else app
            await answer(scope, receive, send)

        config = uvicorn.Config(
            guarded,
            headers=list(_HEADERS.items()),
            loop="asyncio",  # whether or not another package has installed uvloop
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            limit_concurrency=_MOST_CONNECTIONS,
            timeout_graceful_shutdown=1,
        )
        self.uvicorn, usual = uvicorn.Server(config), sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH_SECONDS)
        try:
            self.uvicorn.run([self.socket])
        finally:
            sys.setswitchinterval(usual)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        """A status and its reason, found before the request's body is read."""
        headers, path = Headers(scope=scope), scope["path"]
        host = headers.get("host", "").lower()
        if not self._answers_to(host):
            return 400, "this server does not answer to that Host; see --allow-host"
        other_origin = headers.get("origin") not in (None, f"http://{host}", f"https://{host}")
        other_site = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if other_origin or (other_site and path != "/"):  # A link may lead to the page.
            return 403, "requests from another site are refused"
        if scope["method"] != "POST":
            return None
        if "transfer-encoding" in headers or "content-length" not in headers:
            return 411, "give the request a Content-Length"
        most = MOST_RECORD_UPLOAD if path.startswith("/api/records/") else _MOST_REQUEST_BYTES
        if int(headers["content-length"]) > most:
            return 413, f"that is over the limit of {most:,} bytes"
        return None

    def _answers_to(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._names or ipaddress.ip_address(name).is_loopback or self.shared
        except ValueError:
            return False

"""The server: the routes behind their guard, on a socket."""

import ipaddress
import socket
import sys
from collections.abc import Sequence

import uvicorn

from fantan_env import FanTanError

from .guard import Guard
from .routes import Routes

_MOST_CONNECTIONS = 512
# An agent in pure Python holds the interpreter for this long whenever another thread lets it go.
_SWITCH_SECONDS = 0.0002


class Server:
    """It listens from when it is made, and answers from `run` until Ctrl-C or `stop`."""

    def __init__(self, host: str, port: int, other_names: Sequence[str] = ()) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._socket = socket.create_server((host, port), family=family)
        except OSError as error:
            cause = (error.strerror or str(error)).partition(" (while")[0]
            raise FanTanError(
                f"cannot listen on {host}, port {port}: {cause}; try another --port or --host"
            ) from None
        # Headers and bodies are written apart, and the second must not wait for an answer.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        bound, self.port = self._socket.getsockname()[:2]
        address = ipaddress.ip_address(bound)
        self.shared = not address.is_loopback
        shown = "localhost" if address.is_unspecified else f"[{host}]" if ":" in host else host
        self.url = f"http://{shown}:{self.port}/"
        self._names = [host, *other_names]
        self._uvicorn: uvicorn.Server | None = None

    def run(self, routes: Routes) -> None:
        config = uvicorn.Config(
            Guard(routes.app(), self._names, self.shared),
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
        self._uvicorn, usual = uvicorn.Server(config), sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH_SECONDS)
        try:
            self._uvicorn.run([self._socket])
        finally:
            sys.setswitchinterval(usual)

    def stop(self) -> None:
        if self._uvicorn:
            self._uvicorn.should_exit = True

    def close(self) -> None:
        self._socket.close()

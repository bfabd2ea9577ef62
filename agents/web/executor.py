"""Threads for slow work, kept apart by purpose so that one queue cannot hold up another."""

import asyncio
import contextlib
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

Result = TypeVar("Result")


class Executor:
    """Runs at most `width` calls at a time.

    Unlike a pool's, its threads do not keep the process alive, and a call that nobody waits for
    any longer still holds its place. So an agent that hangs costs one thread, and Ctrl-C works.
    """

    def __init__(self, width: int) -> None:
        self._places = asyncio.Semaphore(width)

    async def run(self, work: Callable[..., Result], *arguments: Any) -> Result:
        await self._places.acquire()
        loop = asyncio.get_running_loop()
        outcome: Future[Result] = Future()
        outcome.set_running_or_notify_cancel()

        def call() -> None:
            try:
                outcome.set_result(work(*arguments))
            except Exception as error:
                outcome.set_exception(error)
            finally:
                with contextlib.suppress(RuntimeError):  # The server has stopped meanwhile.
                    loop.call_soon_threadsafe(self._places.release)

        threading.Thread(target=call, daemon=True).start()
        return await asyncio.wrap_future(outcome)

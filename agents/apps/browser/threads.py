"""Threads for slow work, kept apart by purpose so that one queue cannot hold up another."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from fantan_env import FanTanError

Result = TypeVar("Result")

MOST_OVERDUE = 4


class DaemonThreads:
    """Waits for at most `width` calls at a time.

    Unlike a pool's, its threads do not keep the process alive, so Ctrl-C works. A call that
    outlasts its `patience` gives up its place, but no thread can be stopped, so only a few may.
    """

    def __init__(self, width: int) -> None:
        self._places = asyncio.Semaphore(width)
        self._overdue: list[threading.Thread] = []

    async def run(
        self, work: Callable[..., Result], *arguments: Any, patience: float | None = None
    ) -> Result:
        outcome: Future[Result] = Future()
        outcome.set_running_or_notify_cancel()

        def call() -> None:
            try:
                outcome.set_result(work(*arguments))
            except Exception as error:
                outcome.set_exception(error)

        async with self._places:
            self._overdue = [one for one in self._overdue if one.is_alive()]
            if len(self._overdue) >= MOST_OVERDUE:
                raise FanTanError(
                    f"an agent is still busy with {MOST_OVERDUE} overdue moves; restart the server"
                )
            thread = threading.Thread(target=call, daemon=True)
            thread.start()
            try:
                return await asyncio.wait_for(asyncio.wrap_future(outcome), patience)
            finally:
                if not outcome.done():
                    self._overdue.append(thread)

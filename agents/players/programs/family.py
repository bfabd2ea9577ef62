"""The processor time and the memory of a program and its children."""

import contextlib

import psutil


class Family:
    def __init__(self, program: psutil.Process) -> None:
        self._living = [program]  # each before its children
        self._own_seconds: dict[psutil.Process, float] = {}
        self._dead_seconds = 0.0

    def find_children(self) -> bool:
        """Returns whether there are new ones. A known one is kept even if its parent has ended."""
        known = set(self._living)
        with contextlib.suppress(psutil.Error):
            found = self._living[0].children(recursive=True)
            self._living += [one for one in found if one not in known]
        has_grown = len(self._living) > len(known)
        for one in self._living[1:]:
            if not one.is_running():
                self._living.remove(one)
                self._dead_seconds += self._own_seconds.pop(one, 0)
        return has_grown

    def seconds(self) -> float:
        """The time of all their threads so far.

        That of an ended child is known from our last look at it, or from a parent that waited for
        it. Either count may miss some, and neither counts any twice.
        """
        with_waited_for = 0.0
        for one in self._living:
            with contextlib.suppress(psutil.Error):
                times = one.cpu_times()
                self._own_seconds[one] = times.user + times.system
                with_waited_for += self._own_seconds[one] + times.children_user
                with_waited_for += times.children_system
        return max(with_waited_for, self._dead_seconds + sum(self._own_seconds.values()))

    def holds_more_than(self, most: int) -> bool:
        """Counts the bytes that each has to itself, and the most that any one of them shares."""
        resident = {}
        for one in self._living:
            with contextlib.suppress(psutil.Error):
                resident[one] = one.memory_info().rss
        if sum(resident.values()) <= most:  # The finer count is slow.
            return False
        private, shared = 0, 0
        for one in resident:
            with contextlib.suppress(psutil.Error):
                memory = one.memory_full_info()
                private, shared = private + memory.uss, max(shared, memory.rss - memory.uss)
        return max(private + shared, *resident.values()) > most

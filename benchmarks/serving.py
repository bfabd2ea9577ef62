"""How quickly the browser table answers: alone, and with 50 games, one against a slow agent."""

import argparse
import contextlib
import http.client
import itertools
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
from measuring import machine

GAMES = 50
BETWEEN_CLICKS = 2.0  # seconds: the page takes that long to show three replies
SLOW_AGENTS = """
import time

def waits(observation):
    time.sleep(5)
    return int(observation["action_mask"].argmax())

def computes(observation):
    end = time.monotonic() + 5
    while time.monotonic() < end:
        pass
    return int(observation["action_mask"].argmax())
"""


class Person:
    """Asks what the page asks, and starts another game whenever one ends."""

    def __init__(self, port: int, against: str) -> None:
        self._link, self._against = http.client.HTTPConnection("127.0.0.1", port), against
        self._state = {"status": "over"}

    def click(self, time_the_coach: bool = False) -> float:
        """The seconds from playing a card to having every opponent's reply, or for advice."""
        while self._state["status"] != "your_move":
            self.one_step()
        start = time.perf_counter()
        if time_the_coach:
            self._do("coach")
        advised = time.perf_counter()
        self.one_step()
        if self._state["status"] == "waiting":
            self.one_step()
        return (advised if time_the_coach else time.perf_counter()) - start

    def one_step(self) -> None:
        if self._state["status"] == "over":
            self._state = self._post("games", rules={}, players=[None, *[self._against] * 3])
        elif self._state["status"] == "waiting":
            self._state = self._do("go-on")
        else:
            self._state = self._do("move", move=self._state["legal"][0])

    def _do(self, action: str, **fields: object) -> dict:
        return self._post(f"games/{self._state['game']}/{action}", at=self._state["at"], **fields)

    def _post(self, path: str, **body: object) -> dict:
        self._link.request("POST", f"/api/{path}", json.dumps(body))
        response = self._link.getresponse()
        answer = json.load(response)
        assert response.status == 200, answer
        return answer


@contextlib.contextmanager
def serving() -> Iterator[tuple[int, psutil.Popen]]:
    main = "import sys; from fantan_agents.commands import main; sys.exit(main())"
    flags = ["--port", "0", "--against", "slow.py:waits,slow.py:computes"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "slow.py").write_text(SLOW_AGENTS)
        command = [sys.executable, "-c", main, "serve", *flags]
        with psutil.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
            try:
                yield int(re.findall(r":(\d+)/", server.stdout.readline())[0]), server
            finally:
                server.kill()


@contextlib.contextmanager
def row(title: str, server: psutil.Popen) -> Iterator[list[float]]:
    """Gives a list to fill with seconds, and then prints them with what the server used."""
    seconds: list[float] = []
    cpu_before = sum(server.cpu_times()[:2])
    yield seconds
    cpu = (sum(server.cpu_times()[:2]) - cpu_before) / len(seconds)
    times = "".join(f"{1000 * one:8.1f}" for one in (*np.percentile(seconds, [50, 95, 100]), cpu))
    print(f"{title:42}{len(seconds):6}{times}{server.memory_info().rss / 1e6:7.0f}", flush=True)


def crowd(port: int, slow: str | None, seconds: float) -> list[float]:
    """The clicks of the players of `expert`, while one more game is against `slow`."""
    end = time.monotonic() + seconds

    def at_a_persons_pace(number: int) -> list[float]:
        person, draws, clicks = Person(port, "expert"), random.Random(number), []
        while time.monotonic() < end:
            time.sleep(draws.uniform(0, 2 * BETWEEN_CLICKS))
            clicks.append(person.click())
        return clicks

    def against_the_slow_one() -> None:
        person = Person(port, str(slow))
        while slow and time.monotonic() < end:
            person.one_step()

    with ThreadPoolExecutor(GAMES) as pool:
        waiting = pool.submit(against_the_slow_one)
        clicks = list(itertools.chain(*pool.map(at_a_persons_pace, range(GAMES - bool(slow)))))
        waiting.result()
    return clicks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clicks", type=int, default=500, help="alone (default: 500)")
    parser.add_argument("--seconds", type=float, default=10, help="for each crowd (default: 10)")
    arguments = parser.parse_args()
    print(machine())
    print(f"{'ms':42}{'times':>6}{'median':>8}{'95%':>8}{'most':>8}{'CPU':>8}{'MB':>7}")
    with serving() as (port, server):
        person = Person(port, "expert")
        person.click(time_the_coach=True)  # This loads the compiled code.
        with row("A click, to the replies of expert", server) as seconds:
            seconds += [person.click() for _ in range(arguments.clicks)]
        with row("The coach", server) as seconds:
            seconds += [person.click(time_the_coach=True) for _ in range(arguments.clicks // 10)]
        for title, slow in [
            ("A click, among 50 games", None),
            ("  one against an agent that waits 5 s", "slow.py:waits"),
            ("  one against an agent that computes 5 s", "slow.py:computes"),
        ]:
            with row(title, server) as seconds:
                seconds += crowd(port, slow, arguments.seconds)


if __name__ == "__main__":
    main()

"""A whole game in Firefox, driven by WebDriver BiDi. `make firefox` runs it."""

import itertools
import json
import shutil
import subprocess
import time

import pytest
from pages import LEDGER, SETTLED, assert_ledger_is_the_records
from websockets.sync.client import connect


class Firefox:
    def __init__(self, link):
        self._link, self._numbers, self.console = link, itertools.count(), []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])
        self.tab = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        self._link.send(json.dumps({"id": next(self._numbers), "method": method, "params": params}))
        while (answer := json.loads(self._link.recv(120)))["type"] == "event":
            self.console.append(answer["params"]["text"])
        assert answer["type"] == "success", answer
        return answer["result"]

    def value(self, script):
        target = {"context": self.tab}
        answer = self.send("script.evaluate", expression=script, target=target, awaitPromise=True)
        return answer["result"]

    def find(self, selector):
        deadline = time.monotonic() + 240  # The review may have to be compiled first.
        while (found := self.value(f"document.querySelector({selector!r})"))["type"] != "node":
            assert time.monotonic() < deadline, (selector, self.console)
            time.sleep(0.1)
        return found

    def click(self, selector):
        origin = {"type": "element", "element": {"sharedId": self.find(selector)["sharedId"]}}
        steps = [
            {"type": "pointerMove", "x": 0, "y": 0, "origin": origin},
            {"type": "pointerDown", "button": 0},
            {"type": "pause", "duration": 150},
            {"type": "pointerUp", "button": 0},
        ]
        mouse = {"type": "pointer", "id": "mouse", "actions": steps}
        self.send("input.performActions", context=self.tab, actions=[mouse])
        self.send("input.releaseActions", context=self.tab)  # The next is no double click.

    def status(self):
        felt = self.find(SETTLED)
        return felt["value"]["attributes"]["data-status"]


@pytest.fixture
def firefox(tmp_path):
    program = shutil.which("firefox-esr") or "firefox"
    flags = ["--headless", "--no-remote", "--profile", tmp_path, "--remote-debugging-port", "0"]
    with subprocess.Popen([program, *flags], stderr=subprocess.PIPE, text=True) as process:
        try:
            told = next(line for line in process.stderr if "BiDi listening on" in line)
            with connect(f"{told.split()[-1]}/session", proxy=None) as link:
                yield Firefox(link)
        finally:
            process.terminate()


def test_a_whole_game_and_its_review(serve, firefox):
    client = serve()
    firefox.send("browsingContext.navigate", context=firefox.tab, url=client.url, wait="complete")
    firefox.find(".agents option")
    firefox.value("localStorage.setItem('pace', 0)")
    firefox.value("document.querySelector('[name=seed]').value = 4")
    firefox.click("[name=deal]")
    while firefox.status() == "your_move":
        firefox.click(".held.playable")
    assert_ledger_is_the_records(client, [cell["value"] for cell in firefox.value(LEDGER)["value"]])
    firefox.click(".controls a")
    firefox.find(".chart")
    assert firefox.console == []

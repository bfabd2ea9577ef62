"""A whole game by taps in WebKitGTK, at a phone's size, driven by WebDriver. `make webkit` runs it.

The driver is asked for touches, but WebKitGTK hands them to the page as a mouse's events.
"""

import http.client
import json
import socket
import subprocess
import time

import pytest
from helpers import wait_until
from pages import LEDGER, PATIENCE_MS, SETTLED, assert_ledger_is_the_records

SPOT_IF_IN_REACH = """
const control = document.querySelector(arguments[0]);
const { left, top, width, height } = control.getBoundingClientRect();
const [x, y] = [left + Math.min(width / 2, 10), top + height / 2].map(Math.round);
return control.contains(document.elementFromPoint(x, y)) ? [x, y] : null;
"""


class WebKit:
    def __init__(self, port):
        self._port, self._session = port, "/session"
        self._session += "/" + self.send("", capabilities={})["sessionId"]

    def send(self, path, method="POST", **body):
        link = http.client.HTTPConnection("127.0.0.1", self._port, timeout=120)
        link.request(method, self._session + path, json.dumps(body))
        with link.getresponse() as response:
            answer = json.load(response)["value"]
        link.close()
        assert response.status == 200, answer
        return answer

    def value(self, script, *arguments):
        return self.send("/execute/sync", script=script, args=arguments)

    def text(self, selector):
        script = "return document.querySelector(arguments[0])?.textContent ?? null"
        wait_until(lambda: self.value(script, selector) is not None, PATIENCE_MS / 1000)
        return self.value(script, selector)

    def tap(self, selector):
        """It must be on the screen, since nothing is scrolled to."""
        self.text(selector)
        time.sleep(1)  # so that it is no repeat, and the cards have come to rest
        x, y = self.value(SPOT_IF_IN_REACH, selector) or pytest.fail(f"{selector} is hidden")
        steps = [
            {"type": "pointerMove", "x": x, "y": y},
            {"type": "pointerDown", "button": 0},
            {"type": "pointerUp", "button": 0},
        ]
        finger = {"type": "pointer", "id": "finger", "parameters": {"pointerType": "touch"}}
        self.send("/actions", actions=[finger | {"actions": steps}])

    def status(self):
        self.text(SETTLED)
        return self.value("return document.querySelector('.felt').dataset.status")


@pytest.fixture
def webkit():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def is_listening():
        with socket.socket() as link:
            return link.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(["WebKitWebDriver", f"--port={port}"]) as process:
        try:
            wait_until(is_listening)
            yield (browser := WebKit(port))
            browser.send("", "DELETE")
        finally:
            process.terminate()


def test_a_whole_game_with_fines_and_its_review(serve, webkit):
    client = serve()
    webkit.send("/window/rect", width=375, height=590)
    webkit.send("/url", url=client.url)
    webkit.text(".agents option")
    webkit.value("""
      localStorage.setItem("pace", 0);
      document.querySelector("[name=seed]").value = 4;
      window.faults = [];
      addEventListener("error", ({ message }) => faults.push(message));
      addEventListener("unhandledrejection", ({ reason }) => faults.push(String(reason)));
    """)
    webkit.tap("[name=fines]")
    webkit.tap("[name=deal]")
    webkit.status()
    webkit.tap("[aria-pressed]")
    webkit.text(".mark")
    webkit.tap(".pass")
    while webkit.status() == "your_move":
        webkit.tap(".held.playable")
    assert_ledger_is_the_records(client, webkit.value(f"return {LEDGER}"))
    assert "1 voluntary pass" in webkit.text(".sheet")

    webkit.tap(".controls a")
    webkit.text(".chart")
    webkit.tap("[aria-label='Next choice']")
    turn = webkit.text(".now")
    assert webkit.value("return faults") == []
    webkit.send("/refresh")
    webkit.text(".chart")
    assert webkit.text(".now") == turn
    webkit.tap(".lead a")
    assert webkit.status() == "over"

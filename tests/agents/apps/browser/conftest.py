"""Real servers on loopback, each in a thread and with a folder of its own, and real Chromium."""

import contextlib
import http.client
import json
import sys
import threading
import types
from functools import partial

import pytest
from needs import installed

from fantan_agents.apps.browser import coach
from fantan_agents.apps.browser.live_games import LiveGames
from fantan_agents.apps.browser.offered_agents import OfferedAgents
from fantan_agents.apps.browser.routes import app_for
from fantan_agents.apps.browser.saved_games import GamesFolder
from fantan_agents.apps.browser.server import Server
from fantan_env import Rules

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
# The page's clock moves on by `gap` at each press, however busy the machine is.
PRESSES_APART = """
let now = 0;
window.gap = 2000;
performance.now = () => now;
for (const kind of ["pointerdown", "keydown", "input"]) {
  addEventListener(kind, () => { now += gap; }, { capture: true });
}
"""


class Client:
    """Talks to one server as the page does, and keeps all that it is told in `heard`."""

    def __init__(self, folder, named, port=0):
        self.server, self.heard, self.folder = Server("127.0.0.1", port), [], folder
        self.games = LiveGames(GamesFolder(folder), OfferedAgents(named))
        app = app_for(self.games, Rules(), "heuristic-v1")
        self.thread = threading.Thread(target=self.server.run, args=(app,), daemon=True)
        self.thread.start()
        self.url = self.server.url
        self.call("/api/menu")

    def stop(self):
        self.server.uvicorn.should_exit = True
        self.thread.join()

    def call(self, path, body=None, headers=None):
        """The status, the content and the headers of a GET, or of a POST if there is a body."""
        data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        link = http.client.HTTPConnection("127.0.0.1", self.server.port, timeout=300)
        with contextlib.closing(link):
            link.request("GET" if body is None else "POST", path, data, headers or {})
            response = link.getresponse()
            text = response.read().decode()
        fields = {name: value for name, value in response.getheaders() if name != "date"}
        self.heard.append((path, response.status, fields, text))
        is_json = fields["content-type"] == "application/json"
        return response.status, json.loads(text) if is_json else text, fields

    def ok(self, path, body=None):
        status, content, _ = self.call(f"/api/{path}", body)
        assert status == 200, content
        return content

    def refusal(self, path, body=None, status=400):
        found, content, _ = self.call(f"/api/{path}", body)
        assert found == status, content
        return content["error"]

    def start(self, against="heuristic", seed=None, **rules):
        players = [None] + [against] * (Rules(**rules).players - 1)
        return self.ok("games", {"rules": rules, "players": players, "seed": seed})

    def do(self, state, action, **fields):
        return self.ok(f"games/{state['game']}/{action}", {"at": state["at"], **fields})

    def step(self, state):
        """The next thing that the page would do, with the first legal move for the person."""
        if state["status"] == "your_move":
            return self.do(state, "move", move=state["legal"][0])
        return self.do(state, "go-on" if state["status"] == "waiting" else "next-deal")

    def until(self, state, *statuses):
        while state["status"] not in statuses:
            state = self.step(state)
        return state


@pytest.fixture
def serve(tmp_path):
    clients = []

    def start(*named, folder="games", **options):
        clients.append(Client(tmp_path / folder, named, **options))
        return clients[-1]

    yield start
    for client in reversed(clients):
        client.stop()


@pytest.fixture
def quick_coach(monkeypatch):
    """For a test of how figures are shown, to which their accuracy is nothing."""
    monkeypatch.setattr(coach, "analyse", partial(coach.analyse, worlds=16))
    quickly = {"opponents": "heuristic", "judge": "heuristic", "worlds": 16}
    review = coach.review
    monkeypatch.setattr(coach, "review", lambda record, **given: review(record, **given | quickly))


@pytest.fixture
def policies(monkeypatch):
    """A module whose attributes can be named as agents, as in `policies:slow`."""
    module = types.ModuleType("policies")
    monkeypatch.setitem(sys.modules, "policies", module)
    return module


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = installed("chromium", "chromium-browser")
    with sync_playwright() as playwright:
        flags = [*OFFLINE, "--disable-gpu"]  # To emulate one costs more than it saves.
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def visit(browser, quick_coach):
    """Open a page. It must leave nothing in the console, and fetch nothing from elsewhere."""
    from pages import PATIENCE_MS

    pages = []

    def open_page(url, device, pace=0, at=""):
        page = browser.new_context(
            reduced_motion="no-preference" if pace else "reduce", **device
        ).new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.add_init_script(PRESSES_APART)
        page.add_init_script(f"if (location.host) localStorage.pace ??= {pace}")
        page.faults = []
        page.on("console", lambda message: page.faults.append(message.text))
        page.on("pageerror", lambda error: page.faults.append(error.message))
        page.on("request", lambda one: one.url.startswith(url) or page.faults.append(one.url))
        page.goto(url + at)
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.context.close()
        assert page.faults == []

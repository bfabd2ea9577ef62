"""A stand-in for an OpenAI-compatible server, on the loopback address, and a browser's page."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from needs import installed

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.calls.append(body | {"key": self.headers["Authorization"], "path": self.path})
        self.server.headers = self.headers
        status, reply = self.server.respond(body["messages"][0]["content"])
        if callable(reply):  # It writes the whole response itself.
            reply(self.wfile)
            return
        completion = {"choices": [{"message": {"content": reply}, "finish_reason": "stop"}]}
        completion = reply if isinstance(reply, dict) else completion
        data = reply if isinstance(reply, bytes) else json.dumps(completion).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", len(data))
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class StandIn(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.calls, self.url = [], f"http://127.0.0.1:{self.server_port}/v1"
        self.respond = self.with_the_first_move

    def with_the_first_move(self, prompt):
        return 200, f"Hmm.\nMove: {prompt.split('Legal moves: ')[1][:2]}"

    def handle_error(self, *_):
        """A client that timed out has hung up."""


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-made-up-for-this-test")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with StandIn() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    chromium = installed("chromium", "chromium-browser")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        yield browser.new_context(offline=True).new_page()
        browser.close()

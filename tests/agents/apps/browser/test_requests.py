"""What the server refuses, and the command that starts it."""

import http.client
import json
import re
import socket
import subprocess
import sys

import pytest
from helpers import FIXTURES, OWN_TERMINAL, ROOT, press_ctrl_c

from fantan_agents.apps.browser.server import Server
from fantan_agents.commands import INTERRUPTED

SERIES = (ROOT / "tests" / "games" / "series.txt").read_bytes()
TWO = {"rules": {"players": 2}, "players": [None, "greedy"]}


def test_only_this_servers_own_page_is_answered(serve):
    client = serve()
    own = f"localhost:{client.server.port}"
    for headers, expected in [
        ({"Host": "elsewhere.test"}, 400),
        ({"Host": "localhost.elsewhere.test"}, 400),
        ({"Host": "[::1"}, 400),
        ({"Origin": "http://elsewhere.test"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": own, "Origin": "http://localhost:1"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ]:
        for body in (None, TWO):
            assert client.call("/api/games", body, headers)[0] == expected, headers
    assert not list(client.folder.iterdir())
    assert client.call("/api/games", TWO, {"Host": own, "Origin": f"http://{own}"})[0] == 200
    assert client.call("/", headers={"Sec-Fetch-Site": "cross-site"})[0] == 200
    for _, _, fields, _ in client.heard:
        assert fields["content-security-policy"].startswith(
            "default-src 'none'; script-src 'self';"
        )


@pytest.mark.parametrize(
    ("host", "alone", "shared"),
    [
        ("[::1]:80", True, True),
        ("table.test", True, True),
        ("192.0.2.7:8000", False, True),
        ("other.test", False, False),
        ("", False, False),
    ],
)
def test_a_shared_server_answers_to_any_address_but_only_to_known_names(host, alone, shared):
    server = Server("127.0.0.1", 0, ["Table.test"])
    server.socket.close()
    assert server._answers_to(host) == alone
    server.shared = True
    assert server._answers_to(host) == shared


def test_a_large_body_is_refused_before_it_is_sent(serve):
    client = serve()
    for path, headers, expected in [
        ("/api/records/replay", {"Content-Length": "1000001"}, 413),
        ("/api/games", {"Content-Length": "10001"}, 413),
        ("/api/games", {"Transfer-Encoding": "chunked"}, 411),
    ]:
        assert client.call(path, b"", headers)[0] == expected


def test_the_browser_can_name_no_path_module_or_address(serve, policies, tmp_path):
    calls = []
    policies.Spy = type("Spy", (), {"__init__": lambda self: calls.append(self)})
    client = serve()
    run = str(FIXTURES / "run-1")
    for name in (
        "policies:Spy",
        run,
        "expert@100000",
        "expert-v9",
        f"model@{client.url}",
        "./expert",
        3,
        {},
    ):
        assert "not on offer" in client.refusal("games", TWO | {"players": [None, name]})
    assert not calls


def test_an_agent_is_offered_only_under_rules_that_it_plays(serve):
    run = str(FIXTURES / "run-1")
    client = serve(run)
    for players, fits in ((3, True), (4, False)):
        first, *others = client.ok("offer", {"rules": {"players": players}})["agents"]
        assert (first["name"], first["available"]) == (run, fits)
        assert all(agent["available"] for agent in others)
    assert "players" in first["note"]
    assert "players" in client.refusal("games", TWO | {"players": [None, run]})
    client.until(client.start(run, players=3), "over")
    assert re.fullmatch(r".*run-1 \(\w{6}\)", client.ok("results")["rows"][0]["against"])


def test_a_malformed_request_is_told_why(serve):
    client = serve()
    for body, why in [
        (b"{", "JSON object"),
        (b"[" * 9000, "JSON object"),
        ({"rules": {}}, "needs 'players'"),
        (TWO | {"sead": 1}, "did you mean 'seed'"),
        (TWO | {"seed": "ten"}, "seed must be a whole number"),
        (TWO | {"seed": -1}, "seed must be a whole number"),
        (TWO | {"rules": {"players": 9}}, "from 2 to 8"),
        (TWO | {"rules": {"player": 2}}, "did you mean 'players'"),
        (TWO | {"rules": {"self": 2}}, "unknown setting"),
        (TWO | {"rules": {}}, "an agent in every seat"),
        (TWO | {"players": [None, None]}, "an agent in every seat"),
    ]:
        assert why in client.refusal("games", body)
    assert "no game 1" in client.refusal("games/1", status=404)
    assert client.call("/../server.py")[0] == 404


def test_a_record_is_replayed_and_reviewed_a_deal_at_a_time(serve, quick_coach):
    client = serve()
    typed = b"\xef\xbb\xbf" + SERIES.replace(b"\n", b"\r\n")
    replay = client.ok("records/replay?deal=2", typed)
    (deal,) = replay["deals"]
    assert (deal["number"], len(replay["deal_numbers"])) == (2, SERIES.count(b"dealer:"))
    assert len(deal["frames"]) == len(deal["moves"]) + 1
    choices = client.ok("records/review?deal=2", typed)["moves"]
    assert len(choices) > 10
    for choice in choices:
        turn = choice["turn"] - deal["first_turn"]
        assert deal["moves"][turn] == {"seat": choice["seat"], "move": choice["played"]}
        assert choice["values"].keys() == set(deal["frames"][turn]["playable"])


def test_a_bad_record_is_told_why(serve):
    client = serve()
    for query, record, why in [
        ("", b"", "a record begins with"),
        ("", b"\xff\xfe", "not UTF-8"),
        ("", SERIES.replace(b"moves: 7c 6c", b"moves: 7c 5c"), "line 9: seat 0 cannot play 5c"),
        ("?deal=x", SERIES, "must be a whole number"),
    ]:
        for path in ("replay", "review"):
            assert why in client.call(f"/api/records/{path}{query}", record)[1]["error"]
    assert client.refusal("records/replay?deal=99", SERIES) == "the record has no deal 99"
    assert "deal must be a whole number from 1 to" in client.refusal(
        "records/review?deal=99", SERIES
    )


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--against gredy", "did you mean 'greedy'"),
        ("--against nowhere/run", "no run folder"),
        (f"--against {FIXTURES / 'run-1'} --players 4", "players"),
        ("--port 70000", "--port must be"),
        ("--patience 0", "--patience must be"),
        ("--port {taken}", "cannot listen on 127.0.0.1"),
    ],
)
def test_bad_flags_are_refused_before_serving(fantan, flags, complaint):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        flags = flags.format(taken=taken.getsockname()[1])
        assert complaint in fantan("serve", *flags.split(), fails=True)


def test_the_command_needs_no_torch_and_ctrl_c_stops_it_while_an_agent_thinks(tmp_path):
    (tmp_path / "slow.py").write_text(
        "import time\ndef act(seen):\n    print('thinking', flush=True)\n    time.sleep(999)\n"
    )
    main = "import sys; sys.modules['torch'] = None; from fantan_agents.commands import main"
    run = str(FIXTURES / "run-1")
    flags = ["--port", "0", "--against", f"{run},slow.py:act"]
    command = [sys.executable, "-c", f"{main}; sys.exit(main())", "serve", *flags]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, **pipes, **OWN_TERMINAL) as server:
        try:
            told = re.fullmatch(r"The table is at http://127.0.0.1:(\d+)/\n", next(server.stdout))
            link = http.client.HTTPConnection("127.0.0.1", int(told[1]))
            link.request("GET", "/api/menu")
            menu = json.load(link.getresponse())
            link.request("POST", "/api/games", json.dumps(TWO | {"players": ["slow.py:act"] * 2}))
            link.getresponse().read()
            link.request("POST", "/api/games/1/go-on", '{"at": 0}')
            assert "thinking\n" in server.stdout
            press_ctrl_c(server)
            assert link.getresponse().status == 503
            link.close()
            assert "Traceback" not in server.communicate(timeout=60)[1]
        finally:
            server.kill()
    assert server.returncode == INTERRUPTED
    assert menu["first"] == {"variant": "Fan Tan", "opponent": run}
    assert menu["variants"][0]["rules"] == {"players": 3}
    assert not json.loads((tmp_path / "fantan-games" / "game-1.json").read_text())["over"]

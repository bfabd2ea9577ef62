"""An OpenAI-compatible endpoint as an agent, against the stand-in."""

import itertools
import json
import os
import pickle
import threading
from pathlib import Path

import pytest

from fantan_agents import EndpointAgent, evaluate, load
from fantan_env import FanTanError, Game


def lowest(seen):
    return seen["action_mask"].argmax()


def a_choice():
    games = (Game(seed=seed) for seed in itertools.count())
    return next(game.observe(game.seat) for game in games if len(game.legal_actions()) > 1)


def test_it_plays_what_the_model_says_and_sends_what_it_was_given(server):
    result = evaluate(f"tiny@{server.url}#temperature=0&max-tokens=9&name=short", deals=2)
    assert result.agent == "short"
    assert result.values.tolist() == evaluate(lowest, deals=2).values.tolist()
    assert (result.replies.calls, result.fallbacks) == (len(server.calls), 0)
    sent = {"model": "tiny", "temperature": 0, "max_tokens": 9, "path": "/v1/chat/completions"}
    assert server.calls[0].items() >= sent.items()
    assert server.calls[0]["key"] == f"Bearer {os.environ['OPENAI_API_KEY']}"


def test_calls_run_at_once_up_to_the_limit(server):
    together, open_calls, most = threading.Barrier(3, timeout=30), [], []

    def respond(prompt):
        open_calls.append(prompt)
        most.append(len(open_calls))
        together.wait()
        open_calls.pop()
        return server.with_the_first_move(prompt)

    server.respond, seen = respond, a_choice()
    agent = EndpointAgent("tiny", server.url, concurrency=3)
    assert agent.act_batch([seen["observation"]] * 9).tolist() == [lowest(seen)] * 9
    assert max(most) == 3


def test_a_rate_limit_is_retried_and_a_silence_times_out(server):
    statuses, woken = iter([429, 503]), threading.Event()
    server.respond = lambda prompt: (next(statuses, 200), server.with_the_first_move(prompt)[1])
    assert EndpointAgent("tiny", server.url).act(a_choice()) == lowest(a_choice())
    assert len(server.calls) == 3
    server.respond = lambda prompt: (200, str(woken.wait(30)))
    with pytest.raises(FanTanError, match=r"gave no reply within 0\.05 s"):
        EndpointAgent("tiny", server.url, timeout=0.05, retries=0).act(a_choice())
    woken.set()


@pytest.mark.parametrize("body", [b"<html>", b"{}", b'{"choices": []}', b"[1]"])
def test_what_is_not_a_completion_stops_play(server, body):
    server.respond = lambda prompt: (200, body)
    with pytest.raises(FanTanError, match="not a chat completion"):
        EndpointAgent("tiny", server.url).act(a_choice())


def test_a_server_that_has_gone_gives_one_line(server, fantan):
    server.shutdown()
    server.server_close()
    complaint = fantan("evaluate", f"tiny@{server.url}#retries=0", fails=True)
    assert (complaint.count("\n"), os.listdir()) == (1, [])
    assert f"the endpoint at {server.url} cannot be reached" in complaint


def test_an_outage_keeps_what_was_played_and_nothing_is_paid_for_twice(server, fantan):
    def run(settings, **how):
        words = ["greedy", f"tiny@{server.url}#{settings}", "--deals", 6, "--json", "out.json"]
        return fantan("evaluate", *words, **how), json.loads(Path("out.json").read_text())

    _, whole = run("retries=0")
    needed, served = len(server.calls), itertools.count()
    assert os.listdir() == ["out.json"]

    server.respond = lambda prompt: (
        server.with_the_first_move(prompt) if next(served) < 70 else (503, "down")
    )
    complaint, part = run("retries=0", fails=True)
    assert (complaint.count("\n"), part["results"]) == (1, whole["results"][:1])
    assert "status 503" in complaint
    assert "run this again to go on" in complaint

    server.respond, server.calls = server.with_the_first_move, []
    _, resumed = run("concurrency=2")
    assert len(server.calls) == needed - 70
    for key in ("chips", "by_seat", "replies"):
        assert resumed["results"][1][key] == whole["results"][1][key]
    assert os.listdir() == ["out.json"]


def test_the_key_is_written_nowhere_even_if_the_server_quotes_it(server, fantan):
    key, name = os.environ["OPENAI_API_KEY"], f"tiny@{server.url}#tries=1"
    server.respond = lambda prompt: (200, f"Your key is {key}")
    files = ["--json", "a", "--csv", "b", "--html", "c", "--progress", "d"]
    written = fantan("evaluate", name, "--variant", "mini", "--deals", 4, *files)
    written += "".join(path.read_text() for path in Path().iterdir())
    server.respond = lambda prompt: (401, f"Wrong key: {key}")
    written += fantan("evaluate", name, fails=True)
    assert "Your key is [the key]" in written
    assert key not in written
    assert key.encode() not in pickle.dumps(load(name))


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("{url}", "name the model"),
        ("tiny@{url}?key=secret", "no password or query"),
        ("tiny@{url_with_password}", "no password or query"),
        ("tiny@{url}#key_variable=sk-secret", "never the key itself"),
        ("tiny@{url}#temprature=1", "did you mean 'temperature'"),
        ("tiny@{url}#timeout=0", "timeout must be"),
        ("tiny@{url}#fallback=expert", "unknown fallback"),
    ],
)
def test_a_bad_name_is_refused_without_quoting_a_secret(server, fantan, name, complaint):
    with_password = server.url.replace("//", "//me:secret@")
    said = fantan(
        "evaluate", name.format(url=server.url, url_with_password=with_password), fails=True
    )
    assert complaint in said
    assert ("secret" in said, server.calls) == (False, [])


def test_there_is_no_default_address(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    with pytest.raises(FanTanError, match="give the endpoint's address"):
        EndpointAgent("tiny", None)

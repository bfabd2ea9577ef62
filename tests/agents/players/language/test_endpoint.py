"""An OpenAI-compatible endpoint as an agent, against the stand-in."""

import itertools
import json
import os
import pickle
import threading
import time
from pathlib import Path

import pytest

from fantan_agents import EndpointAgent, PolicyError, compare, evaluate, load
from fantan_agents.players.language.chat import is_openai
from fantan_env import FanTanError, Game, Rules, describe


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


def completion(content, finish_reason="stop", error=None, **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish_reason}
    return {"choices": [choice | {"error": error}]}


def two_moves():
    return [Rules().name(action) for action in a_choice()["action_mask"].nonzero()[0][:2]]


def test_reasoning_that_a_server_sets_apart_is_not_read(server):
    chosen, weighed = (f"Move: {move}" for move in two_moves())
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": weighed}]}
    agent = EndpointAgent("tiny", server.url, tries=1, fallback="stop")
    for body in (
        completion(chosen, reasoning_content=weighed),
        completion(chosen, reasoning=weighed),
        completion([thinking, {"type": "text", "text": chosen}]),
    ):
        server.respond = lambda prompt, body=body: (200, body)
        assert agent.act(a_choice()) == lowest(a_choice())
    for body, fault in (
        (completion(None, reasoning_content=weighed), "no text"),
        (completion(None, refusal="No."), "no text"),
        (completion([thinking]), "no text"),
        (completion(weighed, "model_length"), "token limit .the server's own"),
    ):
        server.respond = lambda prompt, body=body: (200, body)
        with pytest.raises(PolicyError, match=fault):
            agent.act(a_choice())


@pytest.mark.parametrize("reason", ["stop", "eos", "eos_token", "stop_sequence"])
def test_a_reply_that_ended_by_itself_is_read(server, reason):
    server.respond = lambda prompt: (200, completion(two_moves()[0], reason))
    assert EndpointAgent("tiny", server.url, fallback="stop").act(a_choice()) == lowest(a_choice())


@pytest.mark.parametrize("reason", ["repetition", "content_filter", "tool_calls", "new", None])
def test_no_other_reply_makes_a_move_and_its_example_says_why(server, reason):
    server.respond = lambda prompt: (200, completion(two_moves()[0], reason))
    agent = EndpointAgent("tiny", server.url, tries=2)
    with pytest.warns(UserWarning, match="gave no legal move"):
        agent.act(a_choice())
    assert (agent.replies.illegal, agent.replies.cut_off, agent.replies.fallbacks) == (2, 0, 1)
    assert agent.replies.examples[0] == f"[finish_reason: {reason}] {two_moves()[0]}"
    with pytest.raises(FanTanError, match="cut off by the server"):
        agent.ask("Your move?")


def test_a_server_that_never_says_how_a_reply_ended_stops_play(server):
    server.respond = lambda prompt: (200, {"choices": [{"message": {"content": two_moves()[0]}}]})
    with pytest.raises(FanTanError, match="gave no finish_reason"):
        EndpointAgent("tiny", server.url).act(a_choice())


def test_a_limit_that_the_server_ignores_is_refused_with_the_one_that_works(server):
    body = completion(two_moves()[0]) | {"usage": {"completion_tokens": 422}}
    server.respond = lambda prompt: (200, body)
    with pytest.raises(FanTanError, match=r"ignored max_completion_tokens=10.*Use max_tokens=10"):
        load(f"tiny@{server.url}#max_completion_tokens=10").act(a_choice())
    assert len(server.calls) == 1
    agent = load(f"tiny@{server.url}#max_completion_tokens=422")
    assert agent.act(a_choice()) == lowest(a_choice())


def test_a_reply_that_is_cut_off_makes_no_move_and_results_name_the_limit(server, tmp_path):
    server.respond = lambda prompt: (
        200,
        completion(server.with_the_first_move(prompt)[1], "length"),
    )
    name, how = f"tiny@{server.url}#max_tokens=9&tries=2", {"variant": "mini", "deals": 4}
    result = evaluate(name, **how, progress=tmp_path / "moves.jsonl")
    assert result.replies.cut_off == 2 * result.fallbacks == len(server.calls) > 0
    report = compare([name], **how, progress=tmp_path / "moves.jsonl")
    assert report.rows()[0]["cut_off"] == len(server.calls)
    for text in (str(result), report.html()):
        assert "token limit (max_tokens=9)" in text
    assert report.rows()[0]["token_limit"] == "max_tokens=9"


@pytest.mark.parametrize(
    ("body", "complaint", "calls"),
    [
        ({"error": {"code": 429, "message": "Slow down"}}, "error 429: Slow down", 3),
        ({"error": {"code": "server_error", "message": "Oops"}}, "server_error: Oops", 3),
        ({"error": "The runner stopped"}, "error: The runner stopped", 3),
        (completion("7h", "error", {"code": 502, "message": "Gone"}), "error 502: Gone", 3),
        (completion("7h", "error"), "finish_reason was error", 3),
        (completion("7h", "abort"), "finish_reason was abort", 3),
        ({"error": {"code": 402, "message": "No credit"}}, "error 402: No credit", 1),
    ],
)
def test_a_fault_that_comes_with_status_200_is_treated_as_that_fault(
    server, body, complaint, calls
):
    server.respond, agent = lambda prompt: (200, body), EndpointAgent("tiny", server.url, retries=2)
    with pytest.raises(FanTanError, match=complaint):
        agent.act(a_choice())
    assert (len(server.calls), agent.replies.calls) == (calls, 0)


def test_the_timeout_ends_a_reply_that_trickles_and_hangs_up(server):
    hung_up = threading.Event()

    def trickle(stream):
        try:
            stream.write(b"HTTP/1.0 200 OK\r\n\r\n")
            for _ in range(1000):
                stream.write(b" ")
                time.sleep(0.02)
        except OSError:
            hung_up.set()

    agent = EndpointAgent("tiny", server.url, timeout=1, retries=0)
    server.respond = lambda prompt: (200, trickle)
    with pytest.raises(FanTanError, match="gave no reply within 1 s"):
        agent.act(a_choice())
    assert hung_up.wait(30)


def test_a_reply_that_breaks_off_is_retried(server):
    half = b"HTTP/1.0 200 OK\r\nContent-Length: 99\r\n\r\n{"
    replies = iter([lambda stream: stream.write(half), two_moves()[0]])
    server.respond = lambda prompt: (200, next(replies))
    assert EndpointAgent("tiny", server.url).act(a_choice()) == lowest(a_choice())


def test_a_structured_reply_is_held_to_the_legal_moves(server):
    chosen, weighed = two_moves()
    server.respond = lambda prompt: (200, json.dumps({"reasoning": weighed, "move": chosen}))
    agent, seen = load(f"tiny@{server.url}#structured=true"), a_choice()
    assert agent.act(seen) == lowest(seen)
    schema = server.calls[0]["response_format"]["json_schema"]["schema"]
    legal = [Rules().name(action) for action in seen["action_mask"].nonzero()[0]]
    assert (schema["properties"]["move"]["enum"], agent.settings()["structured"]) == (legal, True)
    with pytest.raises(FanTanError, match="sets response_format"):
        EndpointAgent("tiny", server.url, structured=True, request={"response_format": {}})


@pytest.mark.parametrize("model", ["@cf/meta/tiny", "tiny@20240620", "tiny@q4_k_m"])
def test_a_models_name_may_hold_an_at_sign(server, model):
    result = evaluate(f"{model}@{server.url}#name=tiny@2", variant="mini", deals=4)
    assert (result.agent, server.calls[0]["model"]) == ("tiny@2", model)


def test_an_openai_accounts_details_go_to_no_other_address(server, monkeypatch):
    for variable in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY", "OPENAI_API_KEY"):
        monkeypatch.setenv(variable, "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: private\nAuthorization: private")
    monkeypatch.setenv("OTHER_KEY", "for-this-server")
    EndpointAgent("tiny", server.url, key_variable="OTHER_KEY").act(a_choice())
    assert "private" not in str(server.headers)
    assert server.headers.get_all("Authorization") == ["Bearer for-this-server"]
    assert server.headers["User-Agent"].startswith("Elsewhere/Python")
    assert is_openai("https://api.openai.com/v1")
    assert not is_openai("https://api.openai.com.example/v1")


def test_a_saved_move_is_reused_only_for_the_same_prompt(server, tmp_path):
    def respond(prompt):
        legal = prompt.split("Legal moves: ")[1].split(", ")
        return 200, legal[0 if prompt.startswith("low") else -1]

    def play(word, **how):
        agent = EndpointAgent("tiny", server.url, prompt=lambda *seen: word + describe(*seen))
        return evaluate(agent, deals=2, **how).worst(8)

    server.respond, path = respond, tmp_path / "moves.jsonl"
    low, high = play("low"), play("high")
    assert play("low", progress=path) == low != high == play("high", progress=path)
    server.calls.clear()
    assert (play("high", progress=path), play("low", progress=path)) == (high, low)
    assert server.calls == []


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
    files = ["--json=a.json", "--csv=b.csv", "--html=c.html", "--progress=d.jsonl"]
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

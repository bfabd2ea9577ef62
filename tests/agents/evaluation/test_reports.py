"""The reports, with the page in real Chromium."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from helpers import FIXTURES, WINDOWS

import fantan_agents
import fantan_env

NAMES = ["<script>document.title='run'<", "=1+1", "[red]:smile:\x1b[2J", '"><img src=x onerror=a>']
if WINDOWS:  # It allows none of <>:" in a file's name, nor a control character.
    NAMES = ["&lt;b&gt;", "=1+1", "[red]\x9b2J", "' onerror='a"]


@pytest.fixture
def odd_names(fantan):
    """The terminal's report, beside the other three, on agents with awkward names."""
    for name in NAMES:
        shutil.copytree(FIXTURES / "run-1", name)
    files = ["--json", "out.json", "--csv", "out.csv", "--html", "out.html"]
    return fantan("evaluate", *NAMES, "--against", "greedy", "--deals", 50, "--by-seat", *files)


def test_names_stay_text_in_any_terminal_and_when_shown_again(fantan, odd_names, monkeypatch):
    assert not {"\x1b", "\x9b"} & set(odd_names)
    assert all(name.encode("unicode_escape").decode() in odd_names for name in NAMES)
    for name, value in {"COLUMNS": "20", "TERM": "dumb", "FORCE_COLOR": "1"}.items():
        monkeypatch.setenv(name, value)
    assert fantan("evaluate", "--show", "out.json", "--by-seat", "--html", "2.html") == odd_names
    assert Path("2.html").read_bytes() == Path("out.html").read_bytes()


@pytest.mark.usefixtures("odd_names")
def test_the_sheet_has_the_figures_and_no_formula():
    with open("out.csv", newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    whole = [row for row in rows if row["seat"] == "all"]
    assert [row["agent"] for row in whole] == [NAMES[0], "'=1+1", *NAMES[2:]]
    result = json.loads(Path("out.json").read_text())["results"][0]
    assert float(whole[0]["chips_low"]) == result["chips"]["low"]
    assert len(rows) == len(NAMES) * (1 + result["players"])


@pytest.mark.usefixtures("odd_names")
def test_the_page_works_offline_and_runs_no_name(page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(Path("out.html").resolve().as_uri())
    assert (page.title(), len(requests)) == ("Fan Tan results", 1)
    assert page.locator("script, img").count() == 0
    assert page.locator("#leaderboard td.words").all_text_contents() == NAMES
    assert page.locator("#leaderboard .interval").count() == len(NAMES)
    assert page.locator("#matrix tbody tr").count() == len(NAMES)
    assert page.locator("#seats td.figure").count() == 3 * len(NAMES)
    assert page.locator("#curves svg").count() == len(NAMES)
    assert page.locator("#curves circle").first.is_visible()
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_a_runs_checkpoints_are_ranked_and_drawn(fantan):
    run = FIXTURES / "run-1"
    fantan("evaluate", run, "--checkpoints", "--league", "--deals", 30, "--json", "out.json")
    (curve,) = json.loads(Path("out.json").read_text())["curves"]
    saved = sorted(int(path.stem[5:]) for path in run.glob("checkpoints/*"))
    assert (curve["metric"], [point["steps"] for point in curve["points"]]) == ("rating", saved)


def test_the_command_results_and_standings_give_one_version(fantan):
    assert fantan("--version") == f"fantan {fantan_env.__version__}\n"
    assert "required: COMMAND" in fantan(fails=True)
    fantan("evaluate", "greedy", "--deals", 2, "--json", "out.json")
    Path("entries").mkdir()
    Path("entries/low.py").write_text("def act(seen): return seen['action_mask'].argmax()")
    fantan_agents.contest("entries", deals=2, out="held")
    for file in ("out.json", "held/standings.json"):
        assert (
            json.loads(Path(file).read_text())["versions"]["fantan-env"] == fantan_env.__version__
        )


@pytest.mark.parametrize("said", [{}, {"gain_method": "search", "gain_deals": 9}], ids=str)
def test_what_an_older_gain_does_not_say_is_as_in_its_match(fantan, said):
    stored = json.loads((FIXTURES / "result-1.json").read_text())
    gain = {"gain": {"mean": 1, "low": 0.5, "high": 1.5}}
    Path("old.json").write_text(json.dumps(stored | gain | said))
    report = fantan_agents.Report.open("old.json")
    assert 'data-label="chips">+1.00 ± 0.50<' in report.html()
    usual = {"gain_method": "training", "gain_deals": stored["results"][0]["deals"]}
    assert (usual | said).items() <= report.document.items()


def test_a_seed_of_zero_is_a_flag_for_play(fantan):
    words = ["evaluate", "--show", FIXTURES / "result-1.json", "--seed", 0]
    assert "plays nothing" in fantan(*words, fails=True)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[1]", "not a result file"),
        ("{", "not a result file"),
        ('{"format_version": 1}', "is damaged"),
        ('{"format_version": 2}', "result format 2"),
    ],
)
def test_a_damaged_result_is_refused(fantan, text, complaint):
    Path("bad.json").write_text(text)
    assert complaint in fantan("evaluate", "--show", "bad.json", fails=True)

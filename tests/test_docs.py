"""The manual's examples run, its links lead somewhere, and its tables match the code."""

import re
import runpy
from types import FunctionType

import pytest
from helpers import ROOT, examples_in

import fantan_agents
import fantan_env
from fantan_agents.training.config import Config
from fantan_env import Rules
from fantan_env.compile.threads import using_threads
from fantan_env.observation.layout import FIELDS, layout_of
from fantan_env.settings import setting_types

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [*filter(examples_in, PAGES)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    """Those that use JAX run in `env/in_jax.py`. Those that would take minutes learn nothing."""
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    with using_threads(1):  # Torch's threads crawl while another worker has a core.
        for example in examples_in(page):
            if "jax" not in example:
                brief = re.sub(r"learn\(\d+_000\)", "learn(0)", example)
                brief = brief.replace("evaluate(model)", "evaluate(model, deals=2)")
                exec(compile(brief, page.name, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    link = r"""(?:\]\(|src=")(?!https:)([^)"#]*)#?([^)"]*)"""
    for file, anchor in re.findall(link, text_of(page)):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]


def test_the_reference_is_up_to_date():
    written = runpy.run_path(str(ROOT / "docs" / "write_reference.py"))["reference"]()
    assert written == text_of("docs/api.md"), "run `make docs`"


@pytest.mark.parametrize("module", [fantan_env, fantan_agents], ids=lambda module: module.__name__)
def test_no_public_name_is_missing_from_the_reference(module):
    section = text_of("docs/api.md").split(f"\n## {module.__name__}\n")[1].split("\n## ")[0]
    entries = dict(part.split("\n", 1) for part in section.split("\n### ")[1:])
    assert entries.keys() == set(module.__all__)
    for name, entry in entries.items():
        thing = getattr(module, name)
        assert not callable(thing) or thing.__doc__.splitlines()[0] in entry
        is_plain_class = isinstance(thing, type) and not issubclass(thing, fantan_agents.Agent)
        members = vars(thing).items() if is_plain_class else ()
        for member, value in members:
            is_method = isinstance(value, FunctionType | property | classmethod)
            if member[0] != "_" and is_method and "torch." not in getattr(value, "__module__", ""):
                assert f"- `{member}" in entry, f"{name}.{member} has no docstring"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "Agent",
            "seed name rules slow stateless version thread_safe sha256 "
            "act act_batch probabilities knows_probabilities deal_begins deal_over",
        ),
        ("TextAgent", "prompt_for"),
        ("EndpointAgent", ""),
    ],
)
def test_the_reference_gives_once_what_a_user_needs_of_an_agent(name, expected):
    entry = text_of("docs/api.md").split(f"\n### {name}\n")[1].split("\n### ")[0]
    assert re.findall(r"^- `(\w+)", entry, re.MULTILINE) == expected.split()


def test_the_documented_observation_is_the_real_one():
    rules, rows = Rules(), []
    for field in FIELDS:
        span, shape = layout_of(rules).slices[field.name], " × ".join(field.axes) or "1"
        rows.append(f"| `{field.name}` | {shape} | `{span.start}:{span.stop}` | {field.meaning} |")
    table = "\n".join(rows)
    assert table in text_of("docs/environments.md"), f"The table should be:\n{table}"


@pytest.mark.parametrize(("owner", "page"), [(Rules, "rules.md"), (Config, "training.md")])
def test_every_setting_is_documented(owner, page):
    assert [
        name for name in setting_types(owner) if f"`{name}`" not in text_of(f"docs/{page}")
    ] == []

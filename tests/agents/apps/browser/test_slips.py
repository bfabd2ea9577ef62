"""In real Chromium: controls in reach, repeated presses, a place that is kept, and failures."""

import re

import pytest
from helpers import ROOT
from pages import (
    DESKTOP,
    PHONE,
    button,
    fits,
    forgive_failed_requests,
    middle,
    open_record,
    reviewed,
    settled,
)
from playwright.sync_api import expect

from fantan_agents.apps.browser import results

FINES = {"seed": 2, "voluntary_pass": True, "series_to": 30}
SERIES, MINI = ((ROOT / "tests" / "games" / f"{one}.txt").read_text() for one in ("series", "mini"))

pytestmark = pytest.mark.filterwarnings("ignore:expert never trained")

# Every control that a player needs next is on the screen.

PHONES = [(320, 568), (360, 640), (375, 553), (390, 664), (568, 320), (667, 331), (802, 293)]
OUT_OF_REACH = """(selector) => {
  const shown = [...document.querySelectorAll(selector)].filter((one) => one.checkVisibility());
  const isInReach = (one) => {
    const { left, top, right, bottom } = one.getBoundingClientRect();
    const hit = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
    const onScreen = Math.min(left, top, innerWidth - right, innerHeight - bottom) > -1;
    return onScreen && one.contains(hit) && one.scrollWidth <= one.clientWidth + 1;
  };
  return shown.length ? shown.filter((one) => !isInReach(one)).map((one) => one.outerHTML) : "none";
}"""


def assert_in_reach(page, *selectors):
    for width, height in PHONES:
        page.set_viewport_size({"width": width, "height": height})
        missed = {one: page.evaluate(OUT_OF_REACH, one) for one in selectors}
        assert {one: why for one, why in missed.items() if why} == {}, (width, height)
        assert fits(page), (width, height)


@pytest.mark.parametrize("players", range(2, 9))
def test_what_is_needed_next_is_on_the_screen_of_every_phone(serve, visit, players):
    client = serve()
    state = client.until(client.start(players=players, **FINES), "your_move")
    page = visit(client.url, PHONE, at="#game/1?coach=on")
    page.wait_for_selector(".mark")
    assert_in_reach(page, "nav button", ".controls .button", ".hint span", ".message", ".plate")

    client.until(client.ok("games/1"), "between_deals")
    page.reload()
    settled(page)
    names = page.locator(".controls .button:visible:enabled, .controls a").all_text_contents()
    assert names == ["Take back", "Review", "Next deal"]
    assert_in_reach(page, ".controls .button", ".sheet h2", ".sheet .button")

    page.goto(f"{client.url}#review/1?turn={len(state['moves']) + 1}")
    reviewed(page)
    expect(page.locator(".hint")).to_have_text(re.compile(r"expected points.*Pass: .*\d points"))
    assert_in_reach(page, ".controls > *", ".lead > *", ".hint span", ".message", ".hand")

    client.until(
        client.ok("games", {"rules": {"players": players}, "players": ["greedy"] * players}), "over"
    )
    page.goto(f"{client.url}#game/2")
    assert settled(page) == "over"
    assert_in_reach(page, ".controls .button")


def test_a_dialog_keeps_its_controls_and_a_tapped_row_shows_its_position(serve, visit):
    client = serve()
    client.until(client.start(seed=4), "over")
    page = visit(client.url, PHONE, at="#review/1")
    reviewed(page)
    page.locator(".choices button").last.tap()
    assert_in_reach(page, ".message", ".lead a")
    for name in ("New", "Rules", "Results"):
        page.get_by_role("navigation").get_by_role("button", name=name).tap()
        page.wait_for_selector("dialog[open] :is(.agents select:has(option), #lesson li, .matchup)")
        for end in (0, 9999):
            page.locator("dialog[open]").evaluate(f"(one) => one.scrollTo(0, {end})")
            assert_in_reach(page, "dialog[open] :is(header > .button, form .button)")
        button(page, "Close").tap()


def test_the_coachs_wait_and_its_failure_are_on_the_screen(serve, visit):
    client, late = serve(), []
    client.until(client.start(**FINES), "your_move")
    page = visit(client.url, PHONE, at="#game/1")
    page.route("**/coach", lambda route: late.append(route))
    with page.expect_request("**/coach"):
        button(page, "Coach").tap()
    assert_in_reach(page, ".hint .waiting")
    late[0].fulfill(status=500)
    expect(page.locator(".hint .waiting")).to_be_hidden()
    assert_in_reach(page, ".failure > *", ".controls .button")
    button(page, "Coach").tap()
    expect(page.locator(".failure")).to_have_count(0)
    forgive_failed_requests(page)


# A repeated press never passes or undoes twice.


def own_moves(client, game=1):
    return [one["move"] for one in client.ok(f"games/{game}")["moves"] if one["seat"] == 0]


def thrice(page, way, name, key):
    """The presses are 0.55 s apart by the page's clock, and the game is ready for each."""
    spot = middle(page.get_by_role("button", name=name))
    page.evaluate("gap = 550")
    for count in (1, 2, 3):
        if way == "taps":
            page.touchscreen.tap(*spot)
        elif way == "a double click":
            page.mouse.move(*spot)
            page.mouse.down(click_count=count)
            page.mouse.up(click_count=count)
        else:
            (page.keyboard.down if way == "a held key" else page.keyboard.press)(key)
        settled(page)
        if way.startswith("a "):  # These are repeats however long they take.
            page.evaluate("gap = 5000")
    page.keyboard.up(key)
    page.evaluate("gap = 2000")


@pytest.mark.parametrize("way", ["taps", "a double click", "keys", "a held key"])
def test_a_repeated_press_passes_or_undoes_once(serve, visit, way):
    client = serve()
    client.start(players=3, **FINES)
    page = visit(client.url, PHONE, at="#game/1")
    for _ in range(2):
        settled(page)
        page.locator(".held.playable").first.click(position={"x": 5, "y": 5})
    settled(page)
    before = own_moves(client)
    thrice(page, way, "Pass", "p")
    assert own_moves(client) == [*before, "pass"]
    expect(page.locator(".pass")).to_be_enabled()
    if way == "keys":
        assert "too soon" in page.locator("#toast").text_content()
    thrice(page, way, "Take back", "u")
    assert own_moves(client) == before
    expect(button(page, "Take back")).to_be_enabled()


def test_a_repeated_tap_plays_one_card_and_leaves_a_reviews_slider_alone(serve, visit):
    client = serve()
    state = client.until(client.start(players=2, seed=1), "your_move")
    for _ in range(3):
        state = client.until(client.step(state), "your_move")
    page = visit(client.url, PHONE, at="#game/1")
    box, before = page.locator("[data-card='9d']").bounding_box(), own_moves(client)
    page.evaluate("gap = 700")
    for _ in range(2):
        page.touchscreen.tap(box["x"] + 10, box["y"] + 25)
        settled(page)
    assert own_moves(client) == [*before, "9d"]
    assert "Td" in client.ok("games/1")["legal"]

    client.until(client.ok("games/1"), "over")
    page.reload()
    spot = middle(page.get_by_role("link", name="Review"))
    page.evaluate("gap = 550")
    page.touchscreen.tap(*spot)
    view = view_of(page)
    assert page.evaluate("(spot) => document.elementFromPoint(...spot).type", spot) == "range"
    page.touchscreen.tap(*spot)
    assert view_of(page) == view


def test_a_press_that_moved_nothing_leaves_the_next_one_free(serve, visit):
    client = serve()
    client.start(seed=4)
    page = visit(client.url, PHONE, at="#game/1")
    settled(page)
    page.evaluate("gap = 700")
    box = page.locator("[data-card='8c']").bounding_box()
    for across in (-8, 8):  # on the queen, which cannot be played, and then on the eight
        page.mouse.click(box["x"] + across, box["y"] + 40)
    expect(page.locator(".held")).to_have_count(12)

    client.until(client.ok("games/1"), "over")
    page = visit(client.url, DESKTOP, at="#review/1")
    reviewed(page)
    page.evaluate("gap = 700")
    rows = page.locator(".choices button")
    rows.nth(1).evaluate("(row) => row.scrollIntoView({ block: 'center' })")
    rows.nth(0).click(position={"x": 9, "y": 26})
    top = rows.nth(1).bounding_box()
    page.mouse.click(top["x"] + 9, top["y"] + 6)
    expect(rows.nth(1)).to_have_attribute("aria-current", "true")


def test_nothing_that_costs_takes_the_place_of_next_deal(serve, visit):
    client = serve()
    client.until(client.start(**FINES), "between_deals")
    page = visit(client.url, PHONE, at="#game/1")
    spot = middle(button(page, "Next deal"))
    for _ in range(2):  # They are too far apart to be a repeat.
        page.touchscreen.tap(*spot)
        assert settled(page) == "your_move"
    expect(page.locator(".pass")).to_be_enabled()
    assert (client.ok("games/1")["aids"], own_moves(client)) == (["chosen seed"], [])


@pytest.mark.parametrize("keys", [["ArrowRight", "p"], ["ArrowLeft", "Tab", "Enter"]])
@pytest.mark.parametrize("arrows", [[], ["ArrowLeft"]])
def test_after_a_pass_the_focus_is_on_a_card(serve, visit, keys, arrows):
    client = serve()
    client.start(players=8, **FINES)
    page = visit(client.url, DESKTOP, at="#game/1")
    for key in (*keys, *arrows, "Enter"):
        settled(page)
        page.keyboard.press(key)
    settled(page)
    assert [move == "pass" for move in own_moves(client)[:2]] == [True, False]


def test_a_form_that_is_closed_leaves_the_table_as_it_is(serve, visit):
    client, late = serve(), []
    client.until(client.start(seed=4), "your_move")
    page = visit(client.url, DESKTOP, at="#game/1?dialog=new-game")
    page.route("**/api/games", lambda route: late.append(route))
    with page.expect_request("**/api/games"):
        button(page, "Deal").click()
    button(page, "Deal").click()
    with page.expect_event("requestfailed"):
        page.keyboard.press("Escape")
    assert (len(late), page.url) == (1, f"{client.url}#game/1")
    page.unroute_all(behavior="ignoreErrors")
    button(page, "New game").click()
    button(page, "Deal").click()
    expect(page.locator("#side")).to_contain_text(re.compile("Game [23]"))


# A reload, Back and Forward keep the view.


def view_of(page):
    reviewed(page)
    choices = page.locator("#side select").evaluate_all("all => all.map(one => one.value)")
    return page.locator("#felt").text_content(), page.locator(".now").text_content(), choices


@pytest.mark.parametrize("source", ["game", "file"])
def test_a_review_keeps_its_deal_seat_and_turn(serve, visit, source):
    client = serve()
    client.until(client.start(variant="mini", series_to=6, seed=1), "over")
    page = visit(client.url, DESKTOP, at="#review/1")
    reviewed(page)
    if source == "file":
        open_record(page, SERIES)
        page.wait_for_url("**#record/**")
        reviewed(page)
    for label, place in (("Deal", 1), ("Seat", 2), ("Other hands", 1), ("Hidden cards", 1)):
        page.get_by_role("combobox", name=label).select_option(index=place)
        reviewed(page)
    page.get_by_label("Turn", exact=True).fill("3")
    view = view_of(page)
    assert view[2] == ["2", "2", "down", "likeliest"]
    assert view[1].startswith("Turn 4")

    page.reload()
    assert view_of(page) == view
    button(page, "Try again from here").click()
    settled(page)
    page.go_back()
    assert view_of(page) == view
    open_record(page, MINI)
    expect(page.get_by_role("combobox", name="Deal")).to_have_count(0)
    page.go_back()
    expect(page.get_by_role("combobox", name="Deal")).to_have_count(1)
    assert view_of(page) == view


def test_fast_steps_rewrite_the_address_seldom_and_the_last_is_kept(serve, visit):
    client = serve()
    client.until(client.start(seed=4), "over")
    page = visit(client.url, DESKTOP, at="#review/1?turn=1")
    reviewed(page)
    writes = page.evaluate("""() => {
      let writes = 0;
      const write = history.replaceState.bind(history);
      history.replaceState = (...given) => { writes += 1; write(...given); };
      gap = 1;
      const press = { key: "ArrowRight", bubbles: true };
      for (let step = 0; step < 40; step += 1) {
        document.body.dispatchEvent(new KeyboardEvent("keydown", press));
      }
      return writes;
    }""")
    assert writes <= 8
    page.wait_for_url("**turn=41*")


def test_one_dialog_is_open_at_a_time_and_the_address_says_which(serve, visit):
    page = visit(serve().url, DESKTOP)

    def expect_open(name=None):
        expect(page.locator("dialog[open]")).to_have_count(1 if name else 0)
        if name:
            expect(page.locator("dialog[open]")).to_have_id(name)

    page.locator("[name=variant]").select_option("Sevens")
    button(page, "How to play").click()
    expect_open("rules")
    expect(page.locator("#rules-title")).to_have_text("How to play Sevens")
    page.keyboard.press("Escape")
    expect_open("new-game")
    button(page, "Deal").click()
    settled(page)
    page.go_back()
    page.locator(".welcome .button").click()
    page.go_forward()
    settled(page)
    expect_open()
    button(page, "Rules").click()
    page.reload()
    expect(page.locator("#rules-title")).to_have_text("How to play Sevens")
    page.go_back()
    expect_open("new-game")


def test_every_game_can_be_reached_from_the_results_and_back(serve, visit, monkeypatch):
    monkeypatch.setattr(results, "_RECENT", 2)
    client = serve()
    for _ in range(3):
        client.until(client.start(variant="mini"), "over")
    page = visit(client.url, PHONE, at="#?dialog=results")
    button(page, "Show all 3 games").tap()
    first = page.locator(".games li", has_text=re.compile(r"Game 1: [+−]?\d+ chips?"))
    first.get_by_role("link").tap()
    reviewed(page)
    page.go_back()
    expect(first).to_be_visible()


@pytest.mark.parametrize(
    ("at", "said"),
    [
        ("#game/one", "names no game"),
        ("#constructor/1", "names no game"),
        ("#game/9", "there is no game 9"),
        ("#review/1?deal=9", "the record has no deal 9"),
        ("#record/1", "Open its file again"),
        ("#review/1?deal=x&seat=9&turn=999&guess=9&dialog=x", None),
    ],
)
def test_a_mistyped_address_is_explained_or_mended(serve, visit, at, said):
    client = serve()
    client.until(client.start(variant="mini"), "over")
    page = visit(client.url, DESKTOP, at=at)
    expect(page.get_by_role("alert") if said else page.locator(".now")).to_contain_text(
        said or "the deal"
    )
    forgive_failed_requests(page)


# Each failed request can be tried again.


def press(name):
    return lambda page: page.get_by_role("button", name=name).first.click()


def play_a_card(page):
    page.locator(".held.playable").first.click()


def choose_deal_2(page):
    reviewed(page)
    page.get_by_role("combobox", name="Deal").select_option(index=1)


# What fails, where the page is, what is then done, and what shows once the request has succeeded.
# Games 1 to 4 are at the person's move, between deals, over, and between agents.
REQUESTS = [
    ("menu", "#game/1", None, ".held"),
    ("games/1", "#game/1", None, ".held"),
    ("offer", "#?dialog=new-game", None, ".agents select:has(option)"),
    ("offer", "#?dialog=rules", None, "#lesson li"),
    ("games", "#?dialog=new-game", press("Deal"), "[aria-label='Game 5']"),
    ("games", "#game/3", press("Deal again"), "[aria-label='Game 5']"),
    ("games/1/move", "#game/1", play_a_card, ".log .tag >> nth=4"),
    ("games/1/go-on", "#game/1", play_a_card, ".log .tag >> nth=4"),
    ("games/1/coach", "#game/1", press("Coach"), ".mark"),
    ("games/2/next-deal", "#game/2", press("Next deal"), ".progress:has-text('Deal 2')"),
    ("games/2/take-back", "#game/2", press("Take back"), "[data-status=your_move]"),
    ("games/4/steps/*", "#game/4?step=0", None, ".held"),
    ("games/3/record", "#review/3", None, ".chart"),
    ("records/replay*", "#review/3", None, ".chart"),
    ("records/replay?deal=2", "#review/3", choose_deal_2, ".progress:has-text('Deal 2')"),
    ("records/replay", "#game/1", lambda page: open_record(page, MINI), ".chart"),
    ("records/review*", "#review/3", None, ".chart"),
    ("records/retry*", "#review/3", press("Try again from here"), "[aria-label='Game 5']"),
    ("results", "#?dialog=results", None, ".matchup"),
    ("results/luck-free", "#?dialog=results", None, ".matchup:has-text('single deals')"),
]


@pytest.mark.parametrize(("path", "at", "act", "outcome"), REQUESTS, ids=[r[0] for r in REQUESTS])
def test_a_failed_request_can_be_tried_again(serve, visit, path, at, act, outcome):
    client, short = serve(), {"seed": 1, "variant": "mini", "series_to": 4}
    client.until(client.start(seed=4), "your_move")
    client.until(client.start(seed=4, series_to=99), "between_deals")
    client.until(client.start(**short), "over")
    client.step(client.ok("games", {"rules": {"players": 2}, "players": ["greedy"] * 2}))
    page = visit(client.url, PHONE, at="icon.svg")
    page.route(f"**/api/{path}", lambda route: route.fulfill(status=500), times=2)
    page.goto(client.url + at)
    if act:
        page.wait_for_selector("main:not([inert]) :is(.welcome, .hand)", state="attached")
        act(page)
    for _ in range(2):
        expect(page.locator(".failure")).to_contain_text("the server failed, with status 500")
        page.evaluate("scrollTo(0, 0)")
        assert page.evaluate(OUT_OF_REACH, ".failure > *, main:not([inert]) .lead a") == []
        expect(page.locator(":is(.waiting, main[inert]):visible")).to_have_count(0)
        with page.expect_response(f"**/api/{path}"):
            button(page, "Try again").click()
    page.locator(outcome).first.wait_for()
    expect(page.locator(".failure")).to_have_count(0)
    forgive_failed_requests(page)


def test_a_download_and_a_move_outlast_a_stopped_server(serve, visit):
    client = serve()
    client.until(client.start(seed=4, series_to=99), "between_deals")
    page = visit(client.url, DESKTOP, at="#game/1")
    settled(page)
    client.stop()
    for name in ("Download", "Download", "Next deal"):
        button(page, name).click()
        expect(page.locator(".failure").last).to_contain_text("the server is not answering")
    expect(page.locator(".failure")).to_have_count(2)
    client = serve(port=client.server.port)
    expect(page.locator(".progress")).to_contain_text("Deal 2")  # with no press
    with page.expect_download() as download:
        button(page, "Try again").click()
    assert download.value.suggested_filename == "fantan-game-1.txt"
    assert download.value.path().read_text() == client.ok("games/1/record")
    forgive_failed_requests(page)

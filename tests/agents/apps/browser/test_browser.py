"""The table and the review page, in real Chromium."""

import json
import re
from pathlib import Path

import pytest
from helpers import FIXTURES, ROOT
from pages import (
    DESKTOP,
    LEDGER,
    PATIENCE_MS,
    PHONE,
    assert_ledger_is_the_records,
    button,
    deal,
    fits,
    middle,
    open_record,
    reviewed,
    settled,
)
from playwright.sync_api import expect

from fantan_agents import review
from fantan_agents.apps.browser.replays import review_page
from fantan_env import Game

MARKUP = "</script><img src=x onerror=alert(1)>"


def cards(page, selector):
    found = page.locator(selector)
    return found.evaluate_all("all => all.map(one => one.dataset.card ?? one.dataset.slot).sort()")


def watch_the_alert(page):
    """An alert soon hides itself, so its `data-shown` keeps the last text that was in view."""
    alert = page.locator("#toast")
    alert.evaluate("""(alert) => new MutationObserver(() => {
      if (alert.checkVisibility()) alert.dataset.shown = alert.textContent;
    }).observe(alert, { childList: true })""")
    return alert


def test_a_game_by_mouse_with_the_coach_a_restart_and_a_review(serve, visit):
    client = serve()
    page = visit(client.url, DESKTOP, pace=1)
    page.get_by_role("button", name="How to play").click()
    expect(page.locator("#lesson")).to_contain_text("9 10 J Q K")
    expect(page.locator("#lesson")).not_to_contain_text(re.compile("written|the ten"))
    page.keyboard.press("Escape")
    deal(page)
    settled(page)
    assert cards(page, ".held.playable") == ["7d", "7h", "7s", "8c"]
    eight, seven, six = (page.locator(f"[data-slot='{rank}c']").bounding_box() for rank in "876")
    assert eight["x"] < seven["x"] < six["x"]
    alert = watch_the_alert(page)
    page.locator("[data-card='3c']").click(force=True)
    expect(alert).to_have_attribute(
        "data-shown", re.compile("You cannot play 3♣.*: 4♣.* is not on the table yet")
    )
    assert client.ok("games/1")["aids"] == ["chosen seed"]

    page.get_by_role("button", name="Coach").click()
    expect(page.locator(".held .mark")).to_have_count(4, timeout=PATIENCE_MS)
    expect(page.locator(".values tr")).to_have_count(4)
    expect(page.locator(".guess")).to_have_count(52 - 13 - 1)
    page.locator("[data-card='7d']").dblclick()
    settled(page)
    assert [one["move"] for one in client.ok("games/1")["moves"] if one["seat"] == 0] == ["7d"]
    page.get_by_role("button", name="Take back").click()
    expect(page.locator(".held")).to_have_count(13)
    expect(page.locator(".held .mark")).to_have_count(4)
    page.locator("[data-slot='7h']").click()
    expect(page.locator(".held")).to_have_count(12)
    settled(page)

    page.get_by_label("Pace").select_option("Instant")
    page.emulate_media(reduced_motion="reduce")
    before = cards(page, ".held"), cards(page, ".slot:has(.card)")
    page.goto("about:blank")
    client.stop()
    client = serve(port=client.server.port)
    page.goto(client.url)
    settled(page)
    assert (cards(page, ".held"), cards(page, ".slot:has(.card)")) == before
    page.locator(".held.playable").first.click()
    expect(page.locator(".held")).to_have_count(11)
    settled(page)
    client.until(client.ok("games/1"), "over")
    page.reload()
    assert settled(page) == "over"
    game = Game.from_record(client.ok("games/1/record"))
    assert_ledger_is_the_records(client, page.evaluate(LEDGER))
    with page.expect_download() as download:
        button(page, "Download").click()
    assert Game.from_record(Path(download.value.path()).read_text()).moves == game.moves

    page.get_by_role("link", name="Review").click()
    page.locator(".choices button").first.click()
    expect(page.locator(".now")).to_contain_text("Turn 4: You played 7")
    expect(page.locator(".held .mark")).to_have_count(4)
    expect(page.locator(".chart circle")).to_have_count(page.locator(".choices button").count())
    page.get_by_role("button", name="Results").click()
    expect(page.locator(".matchup")).to_contain_text(re.compile(r"0 games.*two games.*1 game"))


def test_a_win_rate_that_is_cut_at_a_bound_shows_its_ends(serve, visit):
    client, row = serve(), {"plain": {}}
    while "low" not in row["plain"] or row["games"] < 3:  # until wins and losses are uneven
        client.until(client.start(variant="mini", players=2, reward="win"), "over")
        (row,) = client.ok("results")["rows"]
    page = visit(client.url, PHONE, at="#game/1")
    page.get_by_role("button", name="Results").tap()
    result = page.locator(".matchup dd").first
    expect(result).to_have_text(re.compile(r"^\d+% \((0% to \d+%|\d+% to 100%)\)$"))
    expect(result).to_be_in_viewport(ratio=0.99)


def test_a_series_with_fines_by_touch_on_a_phone(serve, visit):
    client = serve()
    page = visit(client.url, PHONE)
    deal(page, players="8", fines=True, series="4")
    settled(page)
    for part in (".others", ".layout", ".pot", ".hand", ".controls"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    page.get_by_role("button", name="Coach").tap()
    expect(page.locator(".pass")).to_have_text(re.compile(r"Pass.*\d points"), timeout=PATIENCE_MS)
    expect(page.locator(".hint")).to_contain_text("points left (fewer is better)")
    expect(page.locator(".chance").first).to_have_text(re.compile(r"^\d+%$"))
    page.get_by_role("button", name="Coach").tap()
    page.locator(".pass").tap()
    while settled(page) == "your_move":
        page.locator(".held.playable").first.tap()
    expect(page.locator(".sheet")).to_contain_text("fine for 1 voluntary pass")
    expect(page.locator(".sheet caption")).to_contain_text("has 4, the fewest win the series")
    expect(page.locator(".sheet")).not_to_contain_text("seat 0")
    while (status := settled(page)) != "over":
        page.locator(
            ".held.playable" if status == "your_move" else ".controls .primary:visible"
        ).first.tap()
    expect(page.locator(".sheet h2")).to_contain_text("the series")
    assert Game.from_record(client.ok("games/1/record")).deal > 1
    assert fits(page)
    page.get_by_role("link", name="Review").tap()
    reviewed(page)
    expect(page.locator(".headline")).to_be_in_viewport()
    turn = int(page.get_by_label("Turn", exact=True).input_value())
    page.get_by_role("button", name="Next turn").tap()
    expect(page.locator(".now")).to_contain_text(f"Turn {turn + 2}:")
    assert fits(page)


def test_a_game_by_keyboard_a_stale_tab_and_watching(serve, visit):
    client = serve()
    page = visit(client.url, DESKTOP)
    deal(page, against="greedy-v1", variant="Cinquillo", players="5")
    settled(page)
    client.step(client.ok("games/1"))  # as another tab would
    alert = watch_the_alert(page)
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(alert).to_have_attribute("data-shown", re.compile("had moved on"))
    assert ["409" in fault for fault in page.faults] == [True]
    page.faults.clear()
    settled(page)
    page.keyboard.press("ArrowRight")
    while settled(page) == "your_move":
        page.keyboard.press("Enter")
    assert client.ok("results")["rows"][0]["practice_games"] == 1

    page.evaluate("localStorage.setItem('pace', 1e9)")  # so it moves only when it is told
    page.keyboard.press("n")
    deal(page, role=True, variant="Mini", players="3")
    page.get_by_role("button", name="Pause").click()
    page.wait_for_selector(".felt[data-status=waiting]")
    turns = page.locator(".log .tag").count()
    page.get_by_role("button", name="Step").click()
    expect(page.locator(".log .tag")).to_have_count(turns + 1)
    expect(page.locator(".open-hand")).to_have_count(2)
    page.get_by_label("Pace").select_option("Instant")
    page.get_by_role("button", name="Play on").click()
    assert settled(page) == "over"


SCREENS = [(1280, 800), (375, 553), (320, 568), (667, 331), (802, 293)]
# Only the focused card moves, so after a look at the whole hand, only those that it touches matter.
COVERED_RANKS = """() => [...document.querySelectorAll(".held")].flatMap((focused, at, hand) => {
  focused.focus({ focusVisible: true, preventScroll: true });
  const shows = (card) => {
    const boxes = [...card.querySelectorAll("text")].map((rank) => rank.getBoundingClientRect());
    const { left, right, top, height } = boxes.find((box) => box.width);
    return [left + 1, right - 1].every((x) => [0.25, 0.75].every((down) =>
      document.elementFromPoint(x, top + down * height)?.closest(".held") === card));
  };
  const its = focused.getBoundingClientRect();
  const touches = ({ left, right }) => left <= its.right && right >= its.left;
  return hand.filter((card) => (!at || touches(card.getBoundingClientRect())) && !shows(card))
    .map((card) => [focused.ariaLabel, card.ariaLabel]);
})"""


def test_every_rank_in_the_hand_shows_and_all_that_matters_is_on_the_screen(serve, visit):
    client = serve()
    page = visit(client.url, PHONE, at=f"#game/{client.start(seed=2)['game']}")
    settled(page)
    tables = [{"players": players} for players in (2, 3, 4, 8)]
    for rules in (*tables, {"players": 3, "variant": "cinquillo"}):
        state = client.until(client.start(seed=2, voluntary_pass=True, **rules), "your_move")
        page.goto(f"{client.url}#game/{state['game']}")
        expect(page.locator("#side")).to_contain_text(f"Game {state['game']}")
        settled(page)
        page.keyboard.press("ArrowRight")
        for width, height in SCREENS:
            page.set_viewport_size({"width": width, "height": height})
            assert page.evaluate(COVERED_RANKS) == [], (rules, width)
            assert page.locator(".felt").bounding_box()["height"] <= height - 34, (rules, width)
            expect(page.locator(".controls")).to_be_in_viewport(ratio=0.99)
            assert fits(page)
        priced = "A pass costs" in page.locator(".hint").text_content()
        assert priced == state["setting"]["has_chips"]
    client.until(state, "over")
    page.reload()
    for width, height in SCREENS:
        page.set_viewport_size({"width": width, "height": height})
        expect(page.locator(".sheet")).to_be_in_viewport(ratio=0.99)


def hold(page, name, clicks=1):
    """Press where a control is now, for as long as a slow finger does."""
    page.mouse.click(*middle(button(page, name)), delay=150, click_count=clicks)


def test_held_clicks_land_while_watching_and_a_pause_holds(serve, visit):
    client = serve()
    page = visit(client.url, {"viewport": PHONE["viewport"]})
    page.evaluate("localStorage.setItem('pace', 120)")  # so a move comes during each click
    deal(page, role=True, series="100")
    moves = page.locator(".log .tag")
    moves.first.wait_for()
    for _ in range(2):
        hold(page, "Pause")
        shown = moves.count()
        page.wait_for_selector(".felt:not([data-status=busy])")
        assert moves.count() == shown
        hold(page, "Play on")
    hold(page, "Pause")
    page.wait_for_selector(".felt:not([data-status=busy])")
    shown = page.locator(".message").text_content()
    page.reload()
    expect(page.locator(".message")).to_have_text(shown)
    turns = moves.count()
    hold(page, "Back")
    expect(moves).not_to_have_count(turns)
    page.keyboard.press("ArrowRight")
    expect(moves).to_have_count(turns)
    page.keyboard.press("Space")
    expect(page.get_by_role("button", name="Pause")).to_be_visible()
    page.get_by_label("Pace").dispatch_event("pointerdown")
    page.get_by_label("Pace").focus()
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("button", name="Play on")).to_be_visible()
    assert page.evaluate("localStorage.getItem('pace')") == "120"


def test_a_slow_move_that_comes_in_a_pause_leaves_the_table_as_it_was(serve, visit):
    client, late = serve(), []
    client.ok("games", {"rules": {"players": 2}, "players": ["greedy"] * 2})
    page = visit(client.url, DESKTOP)
    page.route("**/go-on", lambda route: late.append(route))
    page.clock.install()
    with page.expect_request("**/go-on"):
        page.goto(f"{client.url}?game#game/1")
    page.clock.fast_forward(2000)
    expect(page.locator(".message")).to_contain_text("Thinking")
    page.get_by_role("button", name="Pause").click()
    late[0].continue_()
    page.wait_for_selector(".felt[data-status=waiting]")
    assert "Thinking" not in page.locator(".message").text_content()
    assert page.locator(".log .tag").count() == 0


def test_the_form_holds_still_says_what_it_changes_and_outlasts_a_failure(serve, visit):
    client = serve()
    page = visit(client.url, DESKTOP)
    form, note = page.locator("#new-game"), page.locator("form .trouble")
    page.route("**/api/offer", lambda route: route.abort())
    page.reload()
    expect(form.locator(".failure")).to_contain_text("not answering")
    page.unroute("**/api/offer")
    form.get_by_label("Opponents").select_option("expert-v2")
    form.get_by_label("Players", exact=False).first.select_option("2")
    form.locator("[name=fines]").check()
    form.get_by_label("Variant").first.select_option("Cinquillo")
    expect(note).to_contain_text("expert-v2 cannot play these rules, so heuristic-v1 takes")
    expect(form.locator("[name=players]")).to_have_value("2")
    expect(form.locator("[name=fines]")).to_be_disabled()
    expect(form.locator("[name=fines]")).not_to_be_checked()
    form.locator("[name=variant]").select_option("Fan Tan")
    expect(form.locator("[name=fines]")).to_be_checked()
    form.locator("[name=fines]").uncheck()
    expect(note).to_be_hidden()
    form.locator("[name=series]").press_sequentially("37")
    hold(page, "How to play")
    expect(page.locator("#lesson")).to_contain_text("37")
    page.keyboard.press("Escape")
    form.locator("[name=variant]").select_option("Mini")
    form.locator("[name=players]").select_option("3")
    form.locator("[name=series]").press_sequentially("0")
    hold(page, "Deal")
    while settled(page) == "your_move":
        page.locator(".held.playable").first.click()
    hold(page, "Next deal", clicks=2)
    expect(page.locator(".progress")).to_contain_text("Deal 2")
    assert (settled(page) and client.ok("games/1")["aids"]) == []
    assert all("ERR_FAILED" in fault for fault in page.faults)
    page.faults.clear()


def test_the_coach_outlasts_a_failure_and_a_reload_and_a_take_back(serve, visit):
    client = serve()
    state = client.until(client.start(seed=4, variant="mini"), "your_move")
    page = visit(client.url, PHONE, at=f"#game/{state['game']}")
    page.route("**/coach", lambda route: route.abort(), times=1)
    page.get_by_role("button", name="Coach").tap()
    expect(page.locator(".hint")).to_contain_text("chips", timeout=PATIENCE_MS)
    assert ["ERR_FAILED" in fault for fault in page.faults] == [True]
    page.faults.clear()
    end = client.until(client.ok("games/1"), "over")
    page.reload()
    page.get_by_role("button", name="Take back").tap()
    expect(page.locator(".held .mark").first).to_be_visible(timeout=PATIENCE_MS)
    assert len(client.ok("games/1")["moves"]) < len(end["moves"])
    is_close = "close to call" in page.locator(".now").text_content()
    expect(page.locator(".message strong")).to_have_text(
        "Your turn: a close call." if is_close else "Your turn."
    )


def test_a_double_click_tries_again_once_and_a_late_answer_is_dropped(serve, visit):
    client, late = serve(), []
    client.until(client.start(seed=4, variant="mini"), "over")
    page = visit(client.url, DESKTOP, at="#review/1")
    reviewed(page)  # The review moves the button when it comes.
    page.get_by_role("button", name="Try again from here").dblclick()
    settled(page)
    assert client.ok("menu")["unfinished"] == [2]

    page.route("**/api/games/1", lambda route: late.append(route))
    with page.expect_request("**/api/games/1"):
        page.evaluate("location.hash = '#game/1'")
    with page.expect_response("**/api/games/2"):
        page.go_back()
    late[0].continue_()
    page.get_by_role("button", name="Results").click()
    expect(page.locator(".matchup")).to_be_visible()
    expect(page.locator("#side")).to_contain_text("Game 2")
    assert page.url.endswith("#game/2?dialog=results")


def marked_up(name):
    header, rest = (ROOT / "tests" / "games" / name).read_text().split("\n", 1)
    return f"{header}\n# seat 1: {MARKUP}\n{rest}"


def test_an_opened_record_stays_text_and_a_bad_one_is_explained(serve, visit):
    page = visit(serve().url, PHONE)
    page.get_by_role("button", name="Close").click()
    for text, complaint in [
        (" " * 1_000_001, "over the limit of 1,000,000 bytes"),
        (MARKUP, "line 1: a record begins with"),
        (marked_up("series.txt").replace("moves: 7c 6c", "moves: 7c 5c"), "cannot play 5c"),
    ]:
        open_record(page, text)
        expect(page.get_by_role("alert")).to_contain_text(complaint)
    assert re.findall(r"status of (\d+)", str(page.faults)) == ["400", "409"]
    page.faults.clear()
    open_record(page, marked_up("mini.txt"))
    expect(page.locator(".chart")).to_be_visible(timeout=PATIENCE_MS)
    page.reload()
    expect(page.locator("[data-seat='1'] .agent")).to_have_text(MARKUP)
    expect(page.locator(".comment")).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0
    assert fits(page)


@pytest.mark.parametrize(
    ("device", "flags", "deal_2"), [(DESKTOP, [], "2 of 5"), (PHONE, ["--deal", 2], None)]
)
def test_the_review_page_is_one_file(fantan, visit, device, flags, deal_2):
    Path("game.txt").write_text(marked_up("series.txt"))
    bots = ["--opponents", "heuristic", "--judge", "heuristic", "--worlds", 16]
    outputs = ["--html", "a.html", "--json", "a.json"]
    fantan("review", "game.txt", "--seat", 1, *bots, *flags, *outputs)
    choices = [one for one in json.loads(Path("a.json").read_text())["moves"] if one["deal"] == 2]

    page = visit(Path("a.html").resolve().as_uri(), device | {"offline": True})
    if deal_2:
        page.get_by_role("combobox", name="Deal").select_option(deal_2)
    expect(page.locator(".progress")).to_contain_text("Deal 2")
    expect(page.locator(".chart circle")).to_have_count(len(choices))
    page.reload()
    expect(page.locator(".progress")).to_contain_text("Deal 2")
    page.keyboard.press("Home")  # It opens at the costliest mistake.
    for choice in choices[:3]:
        page.keyboard.press("ArrowDown")
        assert cards(page, ".held:has(.mark)") == sorted(choice["values"])
        assert cards(page, ".held:has(.mark.best)") == [choice["best"]]
    page.get_by_label("Hidden cards").select_option("Likeliest holder")
    assert cards(page, ".slot:has(.guess)") == sorted(choice["beliefs"])
    expect(page.locator(".near .agent")).to_have_text(MARKUP)
    assert page.locator("img").count() == 0
    assert fits(page)


def test_a_reviews_verdicts_and_costs_are_those_of_the_values_shown(visit, tmp_path):
    stored = json.loads((FIXTURES / "review-3.json").read_text())
    (tmp_path / "a.html").write_text(review_page(stored), encoding="utf-8")
    page = visit((tmp_path / "a.html").as_uri(), DESKTOP)
    for move in stored["moves"]:
        page.get_by_role("combobox", name="Seat").select_option(str(move["seat"]))
        row = page.locator(f"[data-turn='{move['turn']}']")
        row.click()
        notes = page.locator(".values .notes", has_text="played").text_content()
        said = page.locator(".message").text_content()
        is_mistake = notes == "played"
        assert ("was better" in said) == ("Mistake" in row.text_content()) == is_mistake
        assert ("too close to call" in said) == ("close" in notes)
        if is_mistake:
            best, own = (move["values"][move[one]]["mean"] for one in ("best", "played"))
            assert f"was better by {best - own:.1f} chips" in said
            expect(row.locator(".loss")).to_have_text(f"{best - own:.1f} chips")


@pytest.mark.parametrize(
    ("name", "skill", "luck", "words"),
    [
        ("fantan", -3.0, 2.0, r"cost 3\.0 chips .* Luck gained 2\.0 chips"),
        ("badam_satti", -17.9, 12.9, r"cost 17\.9 points .* Luck saved 12\.9 points"),
        ("badam_satti", 1.0, -2.0, r"saved 1\.0 points .* Luck cost 2\.0 points"),
        ("sevens", -1.7, 1.4, r"cost \d\d?% of a win .* Luck helped"),
    ],
)
def test_skill_and_luck_are_in_words(visit, tmp_path, name, skill, luck, words):
    record = (ROOT / "tests" / "games" / f"{name}.txt").read_text()
    found = review(record, seat=0, opponents="heuristic", judge="heuristic", worlds=16).to_dict()
    found["seats"][0] |= {"skill": skill, "luck": luck}
    (tmp_path / "a.html").write_text(review_page(found), encoding="utf-8")
    page = visit((tmp_path / "a.html").as_uri(), DESKTOP)
    expect(page.locator(".outcome")).to_have_text(re.compile(f"[Ss]eat 0's choices {words}"))


def test_a_pass_with_the_best_figure_and_no_star_is_explained_on_a_phone(serve, visit):
    client = serve()
    client.until(client.start(seed=2, voluntary_pass=True), "your_move")

    def with_a_pass_ahead(route):
        advice = route.fetch().json()
        card, value = next(one for one in advice["values"].items() if one[0] != "pass")
        advice["values"]["pass"] = {end: figure + 1 for end, figure in value.items()}
        route.fulfill(json=advice | {"best": card, "close": ["pass"]})

    page = visit(client.url, PHONE, at="#game/1")
    page.route("**/coach", with_a_pass_ahead)
    button(page, "Coach").tap()
    expect(page.locator(".message")).to_contain_text("Pass is not clearly better than ★")
    expect(page.locator(".values caption")).to_contain_text("only if it is clearly better")


def test_the_review_page_opens_at_the_move_that_the_text_names(fantan, visit):
    quickly = ["--opponents", "heuristic", "--judge", "heuristic", "--worlds", 16]
    game = Game(players=3, suits=2, voluntary_pass=True, seed=3)
    while not game.over:
        bluffs = game.seat == 1 and len(game.moves) < 9
        game.play("pass" if bluffs else min(game.legal_actions()))
    Path("game.txt").write_text(game.record())
    text = fantan("review", "game.txt", *quickly, "--html", "a.html")
    ((seat, turn),) = re.findall(r"was seat ([12])'s \w+ at turn (\d+)", text)
    page = visit(Path("a.html").resolve().as_uri(), {"viewport": {"width": 320, "height": 568}})
    expect(page.locator(".headline")).to_contain_text(f"at turn {turn}:")
    expect(page.locator(".now")).to_contain_text(f"Turn {turn}: Seat {seat} ")
    expect(page.locator(".controls")).to_be_in_viewport(ratio=0.99)

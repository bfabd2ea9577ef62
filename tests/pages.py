"""Driving the browser table in Chromium, and what the other browsers' tests share with that."""

from playwright.sync_api import expect

from fantan_env import Game

DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 360, "height": 680}, "has_touch": True, "is_mobile": True}
PATIENCE_MS = 240_000  # The coach may have to be compiled first.
SETTLED = ".felt[data-status]:not([data-status=busy], [data-status=waiting])"
LEDGER = "[...document.querySelectorAll('.sheet td:not(.items)')].map((one) => one.textContent)"

expect.set_options(timeout=60_000)


def deal(page, against="heuristic-v1", **fields):
    form = page.locator("#new-game")
    for name, value in fields.items():
        field = form.locator(f"[name={name}]").last
        if value is True:
            field.check()
        else:
            (field.fill if name == "series" else field.select_option)(value)
    form.locator("[name=seed]").fill("4")
    form.locator(".agents select").select_option(against)
    form.get_by_role("button", name="Deal").click()
    expect(form).to_be_hidden()


def settled(page):
    """The game's status, once it is waiting for the person."""
    return page.wait_for_selector(SETTLED).get_attribute("data-status")


def assert_ledger_is_the_records(client, cells):
    """`cells` are what the script `LEDGER` gives at the end of game 1."""
    game = Game.from_record(client.ok("games/1/record"))
    assert (game.over, [int(cell.replace("−", "-")) for cell in cells]) == (True, game.chips)


def reviewed(page):
    page.wait_for_selector("main:not([inert]) .chart")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def middle(control):
    box = control.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def open_record(page, text):
    file = {"name": "game.txt", "mimeType": "text/plain", "buffer": text.encode()}
    page.locator("#file").set_input_files(file)


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]


def forgive_failed_requests(page):
    """The browser itself logs each one."""
    page.faults[:] = [one for one in page.faults if "Failed to load resource" not in one]

"""Driving the browser table in Chromium."""

from playwright.sync_api import expect

DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 360, "height": 680}, "has_touch": True, "is_mobile": True}
PATIENCE_MS = 240_000  # The coach may have to be compiled first.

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
    waits = ".felt[data-status]:not([data-status=busy], [data-status=waiting])"
    return page.wait_for_selector(waits).get_attribute("data-status")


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

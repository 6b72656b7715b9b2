"""Real Chromium, and what a person does with the page."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
DESKTOP = {"viewport": {"width": 1280, "height": 860}}
TABLET = {"viewport": {"width": 820, "height": 1180}, "has_touch": True, "is_mobile": True}
# A first ask compiles the model, perhaps on a busy machine.
PATIENCE_MS = 300_000


def chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def launched(*flags):
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium(), args=[*FLAGS, *flags])
        yield browser
        browser.close()


@contextmanager
def visiting(browser, address, device=DESKTOP):
    """A new tab, which must raise no error, break no policy and ask nothing of another server."""
    context, requests, faults = browser.new_context(**device), [], []
    context.set_default_timeout(PATIENCE_MS)
    page = context.new_page()
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", faults.append)
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    try:
        page.goto(address)
        yield page
        assert not faults
        own = address.partition("#")[0]
        assert not [url for url in requests if not url.removeprefix("blob:").startswith(own)]
    finally:
        context.close()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def open_tab(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()
    expect(page.locator("[aria-current]")).to_have_text(name)
    settle(page)


def settle(page):
    expect(page.locator(".panel").first).to_be_attached()
    expect(page.locator(".panel[aria-busy=true]")).to_have_count(0)


def figure(page, title):
    return page.locator("figure", has=page.get_by_role("heading", name=title))


def tab_to(page, name):
    for _ in range(40):
        page.keyboard.press("Tab")
        if (
            page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.innerText")
            == name
        ):
            return
    raise AssertionError(f"the keyboard never reaches {name}")

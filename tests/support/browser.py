"""The page, open in a real headless Chromium."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
PATIENCE_MILLISECONDS = 60_000

needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")
expect.set_options(timeout=PATIENCE_MILLISECONDS)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])


@contextmanager
def signed_in(browser, daemon, **options):
    """A tab. In any tab, a script error, a breach of the content policy or a request to another origin is a failure."""
    problems = []
    with browser.new_context(**options) as context:
        context.set_default_timeout(PATIENCE_MILLISECONDS)
        context.on("weberror", lambda failure: problems.append(failure.error))
        context.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
        context.on("request", lambda request: daemon.url in request.url or problems.append(request.url))
        page = context.new_page()
        page.goto(f"{daemon.url}/#token={daemon.token}")
        expect(page.get_by_label("Message")).to_be_visible()
        yield page
    assert not problems


def another_tab(page):
    tab = page.context.new_page()
    tab.goto(page.url)
    expect(tab.get_by_label("Message")).to_be_visible()
    return tab


def visit(page, address):
    page.evaluate("address => location.hash = address", f"#/{address}")


def press(page, name, role="button"):
    page.get_by_role(role, name=name).first.click()


def say(page, message):
    page.get_by_label("Message").fill(message)
    page.get_by_label("Message").press("Enter")

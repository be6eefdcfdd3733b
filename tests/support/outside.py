"""What tests need from outside: programs, a browser, free ports and patience."""

import os
import re
import shutil
import socket
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def need(program):
    return shutil.which(program) or unavailable(f"{program} is not installed")


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def until(condition, timeout_s=30):
    """The condition's first true value. The time-out only ends a test that has failed."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def keep(bundle, name):
    """Leave a copy of a bundle for `.ci/boards` to check on other runtimes."""
    if folder := os.environ.get("KEEP_BUNDLES"):
        bundle.save(Path(folder, f"{name}.beamvis"))
    return bundle


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    offline = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-quic",
        "--no-proxy-server",
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=need("chromium"), args=offline)
        page, errors = browser.new_context(viewport={"width": 1280, "height": 800}).new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        browser.close()
    assert not errors


def url_of(process):
    return until(lambda: re.search(r"http://127\S+", process.output()))[0]


def assert_fits(page):
    """On a phone and on a laptop, nothing overflows and no word is tiny."""
    smallest_px = """Math.min(...[...document.querySelectorAll("body *")]
        .filter((one) => one.checkVisibility() && [...one.childNodes].some((node) => node.data?.trim()))
        .map((one) => [parseFloat(getComputedStyle(one).fontSize), one.getScreenCTM?.() ?? { a: 1, b: 0 }])
        .map(([size, { a, b }]) => size * Math.hypot(a, b)))"""
    for width in (390, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(smallest_px) >= 10

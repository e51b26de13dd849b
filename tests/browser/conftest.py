"""A real server and a real Chromium. Without Chromium these tests skip, unless ROOFWATCH_NEEDS_PROGRAMS is set."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.pages import TEAM_HOST

WAIT_MS = 45_000


@pytest.fixture(scope="session")
def chromium():
    with sync_playwright() as playwright:
        installed = (
            shutil.which("chromium")
            or shutil.which("chromium-browser")
            or playwright.chromium.executable_path
        )
        if not Path(installed).exists():
            stop = pytest.fail if os.environ.get("ROOFWATCH_NEEDS_PROGRAMS") else pytest.skip
            stop("Chromium is not installed: `uv run playwright install chromium` gets it")
        expect.set_options(timeout=WAIT_MS)
        browser = playwright.chromium.launch(
            executable_path=installed,
            args=[f"--host-resolver-rules=MAP {TEAM_HOST} 127.0.0.1", "--no-proxy-server"],
        )
        yield browser
        browser.close()


@pytest.fixture
def visit(chromium):
    """Opens an address in a fresh browser context, as another person would."""
    contexts = []

    def open_page(address, **context_options):
        contexts.append(
            chromium.new_context(**{"viewport": {"width": 1400, "height": 2000}} | context_options)
        )
        page = contexts[-1].new_page()
        page.set_default_timeout(WAIT_MS)
        page.goto(address)
        return page

    yield open_page
    for context in contexts:
        context.close()

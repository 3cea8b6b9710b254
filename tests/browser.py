"""Real Chromium, and the checks that every page must pass.

Import `chromium` and `browse` into a conftest.py, then:

    tab = browse(gate.person(), width=PHONE, javascript=False)
    tab.goto("/admin/")
    tab.check()
"""

import os
import shutil
from pathlib import Path

import pytest
from django.test import Client
from playwright.sync_api import sync_playwright

from tests.servers import unavailable

PHONE, DESKTOP = 390, 1280
AXE = Path(__file__).parent / "node_modules" / "axe-core" / "axe.min.js"
_RUN_AXE = """async () => {
    const runOnly = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"];
    const {violations} = await axe.run({runOnly, iframes: false, preload: false, resultTypes: ["violations"]});
    return violations.flatMap(({id, nodes}) => nodes.map(node => `${id}: ${node.html} ${node.failureSummary}`));
}"""

on_one_database = pytest.mark.skipif(
    "config.getoption('--database-only')", reason="How a page looks does not depend on the database."
)


class Tab:
    """A Playwright page that remembers what it should not have done."""

    def __init__(self, browser, origin, *, width=DESKTOP, javascript=True, scheme="light", zone="UTC", **options):
        self.origin, self.javascript, self.faults = origin, javascript, []
        self.page = browser.new_page(
            base_url=origin,
            viewport={"width": width, "height": 844},
            java_script_enabled=javascript,
            color_scheme=scheme,
            timezone_id=zone,
            **options,
        )
        self.page.context.on("request", self._on_request)
        self.page.on("console", self._on_console)
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))

    def __getattr__(self, name):
        return getattr(self.page, name)

    def _on_request(self, request):
        if not request.url.startswith(self.origin + "/"):
            self.faults.append(f"A request to {request.url}")

    def _on_console(self, message):
        if "Content Security Policy" in message.text:
            self.faults.append(message.text)

    def sign_in(self, user):
        client = Client()
        client.force_login(user)
        cookies = [{"name": name, "value": cookie.value, "url": self.origin} for name, cookie in client.cookies.items()]
        self.page.context.add_cookies(cookies)

    def check(self):
        """No sideways scrolling, CSP violation or foreign request. axe-core needs JavaScript to be on."""
        overflow = self.page.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth")
        assert overflow <= 0, f"{self.page.url} scrolls sideways by {overflow} px"
        assert self.faults == [], self.page.url
        if self.javascript:
            if not self.page.evaluate("'axe' in window"):
                self.page.evaluate(AXE.read_text())
            findings = self.page.evaluate(_RUN_AXE)
            assert findings == [], "\n".join([self.page.url, *findings])

    def check_each(self, looks):
        """`check` at each width and colour scheme. Only the stylesheets differ, so the page is loaded once."""
        for width, scheme in looks:
            self.page.set_viewport_size({"width": width, "height": 844})
            self.page.emulate_media(color_scheme=scheme)
            self.check()


@pytest.fixture(scope="module")
def chromium():
    """One for each module, since Playwright holds this thread's event loop for as long as it runs."""
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        unavailable("Needs Chromium on PATH.")
    if not AXE.exists():
        unavailable("Needs: npm install --prefix tests --no-package-lock --ignore-scripts")
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setitem(os.environ, "DJANGO_ALLOW_ASYNC_UNSAFE", "1")  # The loop is Playwright's, not a view's.
        yield playwright.chromium.launch(executable_path=program, args=["--disable-lcd-text"])


@pytest.fixture
def browse(live_server, transactional_db, chromium):
    """Open a tab on a server in this process, which shares the test's clock and action types."""
    tabs = []

    def open_tab(user=None, **options):
        tabs.append(tab := Tab(chromium, live_server.url, **options))
        if user:
            tab.sign_in(user)
        return tab

    yield open_tab
    for tab in tabs:
        tab.context.close()

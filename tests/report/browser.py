"""A report open in a real Chromium, which can reach no host."""

import contextlib
import os
import shutil

NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
PROGRAM = next(filter(None, map(shutil.which, NAMES)), None)


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    flags = ["--disable-background-networking", "--no-proxy-server"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND"]
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as playwright:
        # Chromium refuses to run as root with its sandbox.
        yield playwright.chromium.launch(
            executable_path=PROGRAM, args=flags, chromium_sandbox=not is_root
        )


class Report:
    """`problems` collects errors, CSP violations, dialogs, and requests for anything else."""

    def __init__(self, page):
        self.page, self.problems = page, []
        page.on("pageerror", self.problems.append)
        page.on("console", lambda line: line.type == "error" and self.problems.append(line.text))
        page.on("dialog", lambda dialog: (self.problems.append(dialog.message), dialog.dismiss()))
        page.on("request", self._requested)

    def _requested(self, request):
        if request.url.partition("#")[0] != self.url:
            self.problems.append(request.url)

    def open(self, path, view=""):
        self.url = path.as_uri()
        self.page.goto(f"{self.url}#{view}")
        return self.settled()

    def settled(self):
        self.page.wait_for_selector("main[aria-busy=false]", timeout=120_000)
        return self

    def search(self, text):
        self.page.get_by_role("searchbox").fill(text)
        return self.settled()

    def choose(self, control, label):
        self.page.get_by_role("combobox", name=control).select_option(label=label)
        return self.settled()

    def names(self):
        return self.page.locator("#rows .lines > b").all_text_contents()

    def row(self, name):
        return self.page.locator("#rows .row", has=self.page.get_by_text(name, exact=True))

    def select(self, name):
        self.row(name).click()
        return self.showing(name)

    def showing(self, name):
        self.page.locator("#test").get_by_role("heading", name=name, exact=True).wait_for()
        return self.page.locator("#test")

    def card(self, title):
        heading = self.page.locator("h2 > span:first-child").get_by_text(title, exact=True)
        return words(self.page.locator(".card", has=heading))


def words(locator):
    """What a reader sees there, on one line."""
    return " ".join(locator.inner_text().split())

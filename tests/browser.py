"""Real Chromium, cut off from every network, with the app's answers handed to it."""

import shlex
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass, field

from playwright.sync_api import sync_playwright

ORIGIN = "http://127.0.0.1:8200"
DESKTOP, PHONE = {"width": 1280, "height": 900}, {"width": 375, "height": 740}
UNSHARE = ["unshare", "--map-root-user", "--net"]


def launcher(folder):
    """Chromium probes outside addresses as it starts, so it gets a namespace if one can be made."""
    works = shutil.which("unshare") and not subprocess.run([*UNSHARE, "true"]).returncode
    command = shlex.join([*(UNSHARE if works else []), shutil.which("chromium")])
    script = folder / "chromium"
    script.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    script.chmod(0o700)
    return script


@contextmanager
def chromium(folder):
    options = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=launcher(folder), args=options)
        yield browser
        browser.close()


@dataclass(eq=False)
class Visit:
    """A tab that notes every console error, failed load and outside request."""

    page: object
    client: object
    faults: list = field(default_factory=list)

    def __enter__(self):
        self.page.set_default_timeout(120_000)
        self.page.on("console", self._hear)
        self.page.on("pageerror", self._hear)
        self.page.route("**/*", self._answer)
        return self

    def __exit__(self, *_):
        self.page.goto("about:blank")
        self.page.unroute_all(behavior="ignoreErrors")
        self.page.remove_listener("console", self._hear)
        self.page.remove_listener("pageerror", self._hear)

    def _hear(self, said):
        if getattr(said, "type", "error") == "error":
            self.faults.append(str(said))

    def _answer(self, route):
        url = route.request.url
        if url.startswith("file:"):
            route.continue_()
        elif url.startswith(f"{ORIGIN}/"):
            reply = self.client.get(url, headers={"accept": route.request.headers["accept"]})
            route.fulfill(status=reply.status_code, headers=dict(reply.headers), body=reply.content)
        else:
            self.faults.append(f"outside request: {url}")
            route.abort()

    def open(self, address):
        self.page.goto(address if ":" in address[:6] else ORIGIN + address)
        self.faults += self.page.evaluate(
            "[...document.images].filter(each => each.src && !each.naturalWidth).map(e => e.src)"
        )

    def overflows(self):
        return self.page.evaluate("document.documentElement.scrollWidth > innerWidth")

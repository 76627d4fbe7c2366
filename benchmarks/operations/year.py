"""A year of daily cycles in one process, through every fault of provider, disk and mail server."""

import argparse
import email
import email.policy
import re
import resource
import socket
import sys
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from socketserver import StreamRequestHandler
from tempfile import TemporaryDirectory

import pandas as pd
import psutil
from aiosmtpd.controller import Controller
from sqlmodel import select

from benchmarks.operations.world import cycle, frost_files, products_installed, serving
from iceblink.service import alerting, ingest, pruning, rebuilding
from iceblink.service.home import Home
from iceblink.settings import load_settings
from iceblink.simulation.server import Reply, Server
from iceblink.storage import vintages
from iceblink.storage.tables import LIVE, Gap, Issue

FIRST_DAY, MORNING = pd.Timestamp("2019-01-01"), pd.Timedelta(hours=6)
TIMEOUT_SECONDS = 0.2
GROWTH_ALLOWED = 0.1
"""Of the memory in use after the first month."""
# Each fault with the days that it lasts. They come round again, on other days of the weather.
FAULTS = {
    "times out": 1,
    "throttles": 1,
    "truncates": 1,
    "cuts the file short": 1,
    "stalls": 1,
    "sends a web page": 1,
    "revises": 1,
    "renames": 3,
    "provider down": 7,
    "service down": 7,
    "disk full": 2,
    "mail down": 10,
}
SILENT = {"", "revises", "service down", "mail down"}
"""Those that need not show as a problem on each of their days."""


def calendar(days, calm_days):
    round_of_faults = [day for name, n in FAULTS.items() for day in [""] * calm_days + [name] * n]
    return [*(round_of_faults * days)[: days - 2], "", ""]


class Dripping(StreamRequestHandler):
    """Answers, and then sends just often enough that no read times out."""

    def handle(self):
        with suppress(OSError):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
            while self.wfile.write(b" "):
                time.sleep(TIMEOUT_SECONDS / 10)


@dataclass
class World:
    folder: Path
    server: Server
    dripping: str
    mail_port: int
    day: pd.Timestamp = FIRST_DAY
    fault: str = ""
    correction: float = 0.0
    prefix: str = "/v1"
    files: dict = field(default_factory=dict)
    mails: list = field(default_factory=list)

    def home(self):
        mail = f"mailto://127.0.0.1:{self.mail_port}?from=ice@example.org&to=bridge@example.org"
        limits = {"timeout_seconds": TIMEOUT_SECONDS, "deadline_seconds": TIMEOUT_SECONDS}
        slow = self.fault in ("times out", "stalls")
        settings = load_settings(
            self.folder,
            clock=self.day + MORNING,
            simulated=True,
            enabled=["frost"],
            keep_days=30,
            download={"pause_seconds": 0, "tries": 2, **(limits if slow else {})},
            sources={"frost-runs": {"url": self.server.url + self.prefix}},
            destinations={"bridge": mail},
        )
        return Home(settings)

    def dawn(self, day, fault):
        # The operator follows the provider to its new address once the fault is over.
        if self.fault == "renames" and fault != "renames":
            self.prefix += "1"
        self.correction += 0.1 * (fault == "revises")
        self.day, self.fault, self.files = day, fault, frost_files(day, self.correction)
        self.server.log.clear()
        # The cache goes by the real clock, on which a night would have passed too.
        vintages._CACHE.expire(time.monotonic() + 86_400)

    def answer(self, call):
        if self.fault == "times out":
            return time.sleep(2 * TIMEOUT_SECONDS)
        body = self.files[call.path.rpartition("/")[2]]()
        return {
            "throttles": Reply(status=429, headers={"Retry-After": "0"}),
            "truncates": Reply(body[:99], headers={"Content-Length": str(len(body))}),
            "cuts the file short": body[: len(body) // 2],
            "stalls": Reply(status=302, headers={"Location": self.dripping}),
            "sends a web page": b"<html><body>Back soon</body></html>",
            "renames": Reply(status=404),
            "provider down": Reply(status=503),
        }.get(self.fault, body)

    async def handle_DATA(self, server, session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.mails.append(
            (self.day, f"{mail['subject']}\n{mail.get_body(['plain']).get_content()}")
        )
        return "250 OK"


@contextmanager
def files_limited_to(size):
    """The system then refuses each write past that size, as it does on a full disk."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


@contextmanager
def world_in(folder):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        mail_port = listener.getsockname()[1]
    with Server() as server, serving(Dripping) as dripping:
        world = World(folder, server, dripping, mail_port)
        server.route("/", world.answer)
        yield world


def live_a_day(world):
    with ExitStack() as stack:
        if world.fault != "mail down":
            mail = Controller(world, hostname="127.0.0.1", port=world.mail_port, ready_timeout=60)
            mail.start()
            stack.callback(mail.stop)
        if world.fault == "disk full":
            # With no room the database fails to open; with a little, files fail half written.
            stack.enter_context(files_limited_to(40_000 * (world.day.day % 2)))
        if world.fault == "revises":
            # Twice before the issue, so that the first revision is left for pruning.
            ingest.pull(world.home(), "frost-runs")
            world.dawn(world.day, world.fault)
        return cycle(world.home(), "frost")


def faults_of_the_day(world, problems):
    if world.fault not in SILENT and not problems:
        yield "it went unreported"
    if world.fault in ("", "revises"):
        yield from (problem for problem in problems if "no recent run" not in problem)
        in_force = bool(alerting.active_alerts(world.home()))
        heard = bool(world.mails) and "ALL CLEAR" not in world.mails[-1][1]
        if in_force != heard:
            yield f"the alert is {'in force' if in_force else 'over'}, unknown to its reader"


def faults_of_the_year(world, days, counts):
    home = world.home()
    issues = home.store.all(select(Issue).filter_by(model="operational"))
    made, gaps = {issue.issued for issue in issues}, set(home.store.all(select(Gap.issued)))
    yield from (f"{day}: neither made nor reported" for day in days if day not in made | gaps)
    sound = Counter(issue.issued for issue in issues if not issue.degraded)
    yield from (f"{day}: made twice" for day, times in sound.items() if times > 1)
    live = {issue.issued for issue in issues if issue.kind == LIVE}
    for day, text in world.mails:
        dated = re.search(r"(?s)issue of (.{16}).*expires (.{16})", text)
        issued, expires = map(pd.Timestamp, dated.groups())
        if expires <= day + MORNING or issued != max(date for date in live if date <= day):
            yield f"{day}: the past was alerted: {text}"
    comparisons = (rebuilding.compare(home, issue) for issue in issues)
    yield from (str(each) for each in comparisons if not each.agrees())
    counts.update(live=len(live), caught_up=len(made - live), reported=len(gaps - made))
    counts.update(mails=len(world.mails), rebuilt=len(issues))


def measure(folder, faults):
    """What went wrong, counts of what happened, and the resident megabytes after each day."""
    days, wrong, counts, memory = pd.date_range(FIRST_DAY, periods=len(faults)), [], Counter(), []
    with world_in(folder) as world:
        for day, fault in zip(days, faults, strict=True):
            world.dawn(day, fault)
            if fault != "service down":
                problems = live_a_day(world)
                wrong += [f"{day} ({fault}): {each}" for each in faults_of_the_day(world, problems)]
            if day.day_of_week == 0 and not fault:
                counts.update(pruned=pruning.prune(world.home()).vintages)
            memory.append(psutil.Process().memory_info().rss / 1e6)
        wrong += faults_of_the_year(world, days, counts)
    return wrong, counts, memory


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=365)
    faults = calendar(parser.parse_args().days, calm_days=7)
    with products_installed(), TemporaryDirectory() as folder:
        wrong, counts, memory = measure(Path(folder), faults)
    print(f"Days with a fault: {dict(Counter(filter(None, faults)))}\nOutcome: {dict(counts)}")
    print("Resident MB at each month's end:", *(f"{size:.0f}" for size in memory[29::30]))
    settled = memory[len(memory) // 12]
    wrong += ["memory grew"] if max(memory) > (1 + GROWTH_ALLOWED) * settled else []
    print(f"{len(wrong)} faults", *wrong, sep="\n")
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()

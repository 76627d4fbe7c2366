"""SIGKILL at seeded random points of a cycle; a restart must leave what an unbroken cycle does.

A point is a line of the storage, service or alert code, drawn evenly from the lines that a phase
runs. Every other kill falls on the line itself. The rest come up to 3 ms after it, from outside,
and so fall within a commit, a file write or a delivery. Linux and macOS only.
"""

import argparse
import gc
import json
import os
import random
import re
import signal
import sys
import time
from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import sqlalchemy as sa
from sqlmodel import select

import iceblink
from benchmarks.operations.world import celsius, cycle, forked, frost_files, products_installed
from iceblink.service.home import Home
from iceblink.settings import load_settings
from iceblink.simulation.server import Server
from iceblink.storage import backup, forecasts, queries
from iceblink.storage.files import check_intact
from iceblink.storage.rows import read_rows
from iceblink.storage.tables import Fit, Issue, Vintage

PHASES = "ingest", "training", "storing", "delivery"
# The second cycle of each makes a refit, scores the first and raises an alert.
DAYS = {"river": ("2019-12-05", "2020-01-05"), "frost": ("2018-08-31", "2018-09-01")}
FLOOD = {"name": "flood", "product": "river", "above": 150}
PACKAGE = Path(iceblink.__file__).parent
WATCHED = tuple(str(PACKAGE / part) for part in ("storage", "service", "alerts", "sources/down"))
LONGEST_DELAY_SECONDS = 0.003


@dataclass
class Tracer:
    """Counts each phase's lines, and calls `act` at the chosen run of the chosen one."""

    point: tuple = ()
    act: object = None
    phase: str = ""
    counts: Counter = field(default_factory=Counter)

    def run(self, home, product):
        usual = sys.gettrace()
        sys.settrace(self._call)
        try:
            return cycle(home, product, lambda phase: setattr(self, "phase", phase))
        finally:
            sys.settrace(usual)

    def _call(self, frame, *_):
        return self._line if frame.f_code.co_filename.startswith(WATCHED) else None

    def _line(self, frame, event, _):
        if event == "line":
            self.counts[place := (self.phase, frame.f_code.co_filename, frame.f_lineno)] += 1
            if (*place, self.counts[place]) == self.point:
                self.act()
        return self._line


@dataclass
class Scene:
    """A home on the eve of an issue that raises an alert, to be copied for each kill."""

    product: str
    folder: Path
    server: Server
    new_database: object = None
    received: list = field(default_factory=list)
    homes: int = 0

    def prepare(self):
        self.server.route(
            "/bridge", lambda call: self.received.append(json.loads(call.body)) or b""
        )
        eve, day = map(pd.Timestamp, DAYS[self.product])
        self._publish(eve, flood=False)
        home = Home(self._settings(eve))
        assert cycle(home, self.product) == [] and self.received == []
        backup.back_up(home.store, self.folder / "eve")
        self._publish(day, flood=True)
        # The first run fills the caches, so that the second takes the path of every later one.
        for tracer in (Tracer(), Tracer()):
            home = Home(self.copy())
            assert tracer.run(home, self.product) == []
        self.lines, self.expected = tracer.counts, contents(home)
        assert len(self.received) == 1, "the scene raises no alert"

    def copy(self):
        self.received.clear()
        settings = self._settings(pd.Timestamp(DAYS[self.product][1]))
        backup.restore(self.folder / "eve", settings)
        return settings

    def _settings(self, day):
        self.homes += 1
        return load_settings(
            self.folder / str(self.homes),
            clock=day + pd.Timedelta(hours=6),
            simulated=True,
            enabled=[self.product],
            database_url=self.new_database() if self.new_database else None,
            sources={
                "discharge": {"url": f"{self.server.url}/flow.csv"},
                "frost-runs": {"url": self.server.url},
            },
            rules=[FLOOD],
            destinations={"bridge": self.server.url.replace("http", "json") + "/bridge"},
        )

    def _publish(self, day, flood):
        months = pd.date_range("2010-01", day - pd.DateOffset(months=1), freq="MS")
        rows = pd.DataFrame({"time": months, "river": "ob", "discharge": 100 + celsius(months)})
        rows.loc[len(rows) - 1, "discharge"] += 100 * flood
        self.server.files["/flow.csv"] = rows.to_csv(index=False).encode()
        if self.product == "frost":
            self.server.files |= {f"/{name}": make() for name, make in frost_files(day).items()}


def contents(home):
    """All that the archive holds of forecasts, vintages, fits and scores, without its ids."""
    store, held = home.store, defaultdict(list)
    for key in backup.named_files(store):
        check_intact(key, store.files.path(key))
    for issue in store.all(select(Issue)):
        made = forecasts.load(store, issue)
        grid = None if made.grid is None else made.grid.to_dataarray().to_numpy().tobytes()
        held["forecasts"].append(
            (issue.model, issue.issued, issue.revision, made.series.to_csv(), grid)
        )
    held["vintages"] = [(v.series, v.part, v.digest) for v in store.all(select(Vintage))]
    held["fits"] = [(fit.model, fit.refit, fit.inputs) for fit in store.all(select(Fit))]
    held["scores"] = read_rows(store, sa.select(queries.SCORES)).to_csv(index=False).splitlines()
    if store.engine.dialect.name == "sqlite":
        with closing(store.engine.raw_connection()) as connection:
            held["pages"] = connection.execute("PRAGMA integrity_check").fetchall()
    # SQLite's connections must not cross a fork.
    store.engine.dispose()
    return {name: Counter(rows) for name, rows in held.items()}


def kill_at(settings, product, point, delay):
    """Returns whether the process died of SIGKILL."""
    reached, notice = os.pipe()

    def act():
        os.write(notice, b"!") if delay else os.kill(os.getpid(), signal.SIGKILL)

    def live():
        (tracer := Tracer(point, act)).run(Home(settings), product)
        return signal.pause() if tracer.counts[point[:-1]] >= point[-1] else 0

    child = forked(live)
    os.close(notice)
    if os.read(reached, 1):
        time.sleep(delay)
        os.kill(child, signal.SIGKILL)
    os.close(reached)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL


def trial(scene, seed):
    """One kill and restart. Returns what went wrong, and how often the alert came."""
    draw, phase = random.Random(seed), PHASES[seed % len(PHASES)]
    place = draw.choice(sorted(place for place in scene.lines if place[0] == phase))
    point = (*place, draw.randint(1, scene.lines[place]))
    delay = draw.uniform(1e-6, LONGEST_DELAY_SECONDS) if draw.random() < 0.5 else 0
    settings = scene.copy()
    faults = [] if kill_at(settings, scene.product, point, delay) else ["no kill"]
    if contents(Home(settings))["forecasts"] - scene.expected["forecasts"]:
        faults.append("a partial forecast could be read")
    restart = forked(lambda: len(cycle(Home(settings), scene.product)))
    faults += ["the restart had problems"] if os.waitpid(restart, 0)[1] else []
    found = contents(Home(settings))
    faults += [f"other {name}" for name in scene.expected if found[name] != scene.expected[name]]
    references = {re.search(r"Ref (\w+)", each["message"])[1] for each in scene.received}
    faults += [] if len(references) == 1 else [f"{len(references)} different alerts"]
    return [f"seed {seed}, {point}: {fault}" for fault in faults], len(scene.received)


def measure(product, seeds, folder, new_database=None):
    """The faults, and how many alerts came twice."""
    with Server() as server:
        (scene := Scene(product, folder, server, new_database)).prepare()
        outcomes = [trial(scene, seed) for seed in seeds]
    return [fault for faults, _ in outcomes for fault in faults], sum(n > 1 for _, n in outcomes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100, help="for each product")
    parser.add_argument("--product", choices=DAYS, action="append")
    asked, failed = parser.parse_args(), False
    gc.freeze()
    for product in asked.product or DAYS:
        with products_installed(), TemporaryDirectory() as folder:
            faults, repeats = measure(product, range(asked.kills), Path(folder))
        print(f"{product}: {asked.kills} kills, {len(faults)} faults, {repeats} alerts came twice")
        print(*faults, sep="\n", end="\n" if faults else "", flush=True)
        failed |= bool(faults)
    sys.exit(failed)


if __name__ == "__main__":
    main()

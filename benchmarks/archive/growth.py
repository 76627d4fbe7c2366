"""Queries on ten years of issues beside one: python -m benchmarks.archive.growth [FOLDER]

Each CPU time is the least of several, taken in turn on the two archives. The archives are kept in
FOLDER, if one is given. Python and the server keep an answer until the next issue, so each is timed
on a question that is new to it, and on one asked again.
"""

import os
import resource
import socket
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import psutil

from benchmarks.archive.build import build
from iceblink import Archive

Asked = dict[str, Any]
Server = tuple[httpx.Client, psutil.Process]
REQUESTS = 100
UNUSED_LIMITS = count(2000)
"""Each makes a new question, and is too high to change its answer."""
QUERIES: dict[str, tuple[str, Asked]] = {
    "latest sea ice": ("sea-ice", {}),
    "latest visibility": ("visibility", {}),
    "one date, all issues": (
        "sea-ice",
        {"target": "north", "issued": "all", "valid": "2025-12-01"},
    ),
    "the same, visibility": (
        "visibility",
        {"target": "kara-gate", "issued": "all", "valid": "2025-11-20"},
    ),
    "one series, one year": ("sea-ice", {"target": "north", "issued": "2025..2025"}),
    "one series, all issues": ("sea-ice", {"target": "north", "issued": "all"}),
    "a point's visibility": ("visibility", {"at": "70.4,58"}),
}
COMMAND = [sys.executable, "-m", "iceblink"]


def command_seconds(home: Path, product: str, asked: Asked) -> float:
    options = [f"--{name}={value}" for name, value in asked.items()]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(
        [*COMMAND, "query", product, *options, "--format=csv"],
        env=os.environ | {"ICEBLINK_HOME": str(home)},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    return float(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)


def python_seconds(archive: Archive | Path, product: str, asked: Asked) -> float:
    start = time.process_time()
    (Archive(archive) if isinstance(archive, Path) else archive).query(product, **asked)
    return time.process_time() - start


def http_seconds(server: Server, product: str, asked: Asked, new: bool = False) -> float:
    """The server's own, so that neither the client nor a busy machine hides a difference."""
    client, process = server
    before = sum(process.cpu_times()[:2])
    for _ in range(REQUESTS):
        sent = asked | {"limit": next(UNUSED_LIMITS)} if new else asked
        client.get(f"/api/products/{product}/forecasts", params=sent).raise_for_status()
    return float(sum(process.cpu_times()[:2]) - before) / REQUESTS


@contextmanager
def served(home: Path) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    variables = os.environ | {"ICEBLINK_HOME": str(home)}
    command = [*COMMAND, "web", f"--port={port}"]
    with psutil.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[-1]
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                yield client, process
        finally:
            process.terminate()


def compare(timers: list[Callable[[], float]], repeats: int) -> str:
    rounds = [[timer() for timer in timers] for _ in range(repeats)]
    one, ten = map(min, zip(*rounds, strict=True))
    return f"{1000 * one:.1f} ms, {ten / one:.2f}x"


def main(folder: Path) -> None:
    homes = [folder / f"{years}" for years in (1, 10)]
    for home in homes:
        if not home.exists():
            build(home, int(home.name))
    archives = [Archive(home) for home in homes]
    print("| Query | Rows | Command | Python, new | Python, again | HTTP, new | HTTP, again |")
    with ExitStack() as running:
        servers = [running.enter_context(served(home)) for home in homes]
        ways: list[tuple[Callable[..., float], Sequence[object], int]] = [
            (command_seconds, homes, 2),
            (python_seconds, homes, 25),
            (python_seconds, archives, 25),
            (partial(http_seconds, new=True), servers, 3),
            (http_seconds, servers, 3),
        ]
        for name, (product, asked) in QUERIES.items():
            rows = ", ".join(str(len(archive.query(product, **asked))) for archive in archives)
            cells = [
                compare([partial(timer, each, product, asked) for each in ends], repeats)
                for timer, ends, repeats in ways
            ]
            print(f"| {name} | {rows} | {' | '.join(cells)} |", flush=True)
    tracemalloc.start()
    Archive(homes[1]).query("visibility", at="70.4,58")
    point = tracemalloc.get_traced_memory()[1]
    whole = archives[1].dataset("visibility").nbytes
    print(f"A point takes {point / 1e6:.1f} MB at its peak; the grid holds {whole / 1e6:.0f} MB.")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))

"""Queries on ten years of issues beside one: python -m benchmarks.archive.growth [FOLDER]

Each time is the least of several, taken in turn on the two archives. The archives are kept in
FOLDER, if one is given.
"""

import os
import resource
import socket
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from benchmarks.archive.build import build
from iceblink import Archive

Asked = dict[str, str]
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


def python_seconds(archive: Archive, product: str, asked: Asked) -> float:
    start = time.process_time()
    archive.query(product, **asked)
    return time.process_time() - start


def http_seconds(client: httpx.Client, product: str, asked: Asked) -> float:
    reply = client.get(f"/api/products/{product}/forecasts", params=asked)
    return reply.raise_for_status().elapsed.total_seconds()


@contextmanager
def served(home: Path) -> Iterator[httpx.Client]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    variables = os.environ | {"ICEBLINK_HOME": str(home)}
    command = [*COMMAND, "web", f"--port={port}"]
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            url = server.stdout.readline().split()[-1]
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                yield client
        finally:
            server.terminate()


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
    print("| Query | Rows | Command | Python | HTTP |")
    with ExitStack() as running:
        clients = [running.enter_context(served(home)) for home in homes]
        for name, (product, asked) in QUERIES.items():
            rows = ", ".join(str(len(archive.query(product, **asked))) for archive in archives)  # type: ignore[arg-type]
            ways = (command_seconds, homes, 3), (python_seconds, archives, 40)
            cells = [
                compare([partial(timer, each, product, asked) for each in ends], repeats)
                for timer, ends, repeats in (*ways, (http_seconds, clients, 40))
            ]
            print(f"| {name} | {rows} | {' | '.join(cells)} |", flush=True)
    tracemalloc.start()
    archives[1].query("visibility", at="70.4,58")
    point = tracemalloc.get_traced_memory()[1]
    whole = archives[1].dataset("visibility").nbytes
    print(f"A point takes {point / 1e6:.1f} MB at its peak; the grid holds {whole / 1e6:.0f} MB.")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))

"""Wall time, CPU time and peak memory of a process together with its children."""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryFile
from threading import Event, Thread

import psutil

from iceblink.service.home import Home

# Finding the children costs far more than reading their memory.
SAMPLE_SECONDS, SAMPLES_BETWEEN_SEARCHES = 0.02, 50
ICEBLINK = (sys.executable, "-m", "iceblink")
Work = Callable[[Home], object]


@dataclass
class Cost:
    wall: float = 0
    cpu: float = 0
    megabytes: float = 0

    def each_of(self, repeats: int) -> "Cost":
        return Cost(self.wall / repeats, self.cpu / repeats, self.megabytes)

    def __str__(self) -> str:
        return f"{self.wall:.3g} | {self.cpu:.3g} | {self.megabytes:.0f}"


def _family(process: psutil.Process) -> list[psutil.Process]:
    try:
        return [process, *process.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


def _total(family: list[psutil.Process], read: Callable[[psutil.Process], float]) -> float:
    total = 0.0
    for member in family:
        with suppress(psutil.Error):
            total += read(member)
    return total


def _cpu_seconds(process: psutil.Process) -> float:
    return _total(_family(process), lambda member: sum(member.cpu_times()[:4]))


@contextmanager
def watching(pid: int) -> Iterator[Cost]:
    """The cost is filled in at the end. Shared pages count once for each process."""
    process, cost, done = psutil.Process(pid), Cost(), Event()

    def sample() -> None:
        for number in count():
            if number % SAMPLES_BETWEEN_SEARCHES == 0:
                family = _family(process)
            resident = _total(family, lambda member: member.memory_info().rss)
            cost.megabytes = max(cost.megabytes, resident / 1e6)
            if done.wait(SAMPLE_SECONDS):
                return

    sampler = Thread(target=sample, daemon=True)
    cpu, began = _cpu_seconds(process), time.perf_counter()
    sampler.start()
    try:
        yield cost
        cost.wall, cost.cpu = time.perf_counter() - began, _cpu_seconds(process) - cpu
    finally:
        done.set()
        sampler.join()


def in_home(home: Path) -> dict[str, str]:
    return os.environ | {"ICEBLINK_HOME": str(home)}


def program(home: Path, *words: object) -> Cost:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with TemporaryFile("w+") as errors:
        arguments, nowhere = list(map(str, words)), subprocess.DEVNULL
        process = subprocess.Popen(arguments, env=in_home(home), stdout=nowhere, stderr=errors)
        with watching(process.pid) as cost:
            process.wait()
        if process.returncode:
            errors.seek(0)
            raise SystemExit(f"{' '.join(arguments)} failed in {home}:\n{errors.read()}")
    cost.cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return cost


def command(home: Path, *words: object, repeats: int = 1) -> Cost:
    """The quickest of the repeats."""
    costs = [program(home, *ICEBLINK, *words) for _ in range(repeats)]
    return min(costs, key=lambda cost: cost.wall)


@contextmanager
def python(folder: Path) -> Iterator[Callable[..., Cost]]:
    """Times calls in a new interpreter, so that no earlier work counts towards its memory."""
    with ProcessPoolExecutor(1, get_context("spawn")) as worker:
        pid = worker.submit(os.getpid).result()

        def call(work: Work, repeats: int = 1) -> Cost:
            with watching(pid) as cost:
                cost_inside = worker.submit(_timed, folder, work, repeats).result()
            return Cost(cost_inside.wall, cost_inside.cpu, cost.megabytes)

        yield call


def _timed(folder: Path, work: Work, repeats: int) -> Cost:
    home, costs = Home.open(folder), []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        work(home)
        costs.append(Cost(time.perf_counter() - wall, time.process_time() - cpu))
    return min(costs, key=lambda cost: cost.wall)

"""The same work at two sizes. Cycles run from Python, where no start-up hides their growth."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

from benchmarks.archive.build import build
from benchmarks.archive.growth import served
from benchmarks.speed import homes, reading, report
from benchmarks.speed.cycles import download
from benchmarks.speed.measure import Cost, command, python
from iceblink.models import baselines, calibration
from iceblink.service import due, issuing, verifying
from iceblink.service.home import Home
from iceblink.service.ingest import load_files
from iceblink.simulation.server import Server

Costs = Iterator[tuple[str, str, Cost]]
SERIES, GAUGES, CELLS, REPORTS = 21, 12, 600, 20_000
MONTHS, LEADS = 540, 12


def run(folder: Path) -> None:
    report.heading("Ten times the size", report.GROWTH)
    cases: list[tuple[str, int, Callable[[Path, int], Costs]]] = [
        ("series", SERIES, _series),
        ("gauges", GAUGES, _gauges),
        ("cells", CELLS, _cells),
        ("reports", REPORTS, _reports),
        ("years", 1, _years),
    ]
    for unit, size, costs in cases:
        small, large = (list(costs(folder / f"{each}-{unit}", each)) for each in (size, 10 * size))
        for (work, interface, one), (*_, ten) in zip(small, large, strict=True):
            report.growth(work, interface, f"{size:,} and {10 * size:,} {unit}", one, ten)


def _series(home: Path, count: int) -> Costs:
    with python(home) as call:
        yield "Back-test and calibration", "Python", call(partial(_back_test, count), repeats=2)


def _back_test(count: int, _: Home) -> object:
    """Sea ice has a fixed set of series, so this times the parts that monthly products share."""
    values = np.random.default_rng(count).normal(size=(MONTHS, count))
    errors = [
        values[month : month + LEADS] - baselines.damped_persistence(values[:month], LEADS).mean
        for month in range(MONTHS // 2, MONTHS - LEADS)
    ]
    return calibration.calibrate(np.array(errors), MONTHS // 2 % 12, calibration.Smoothing())


def _gauges(home: Path, count: int) -> Costs:
    with Server() as server:
        homes.publish(server, home, ["sea-level"])
        homes.publish_gauges(server, count)
        download(home, "sea-level")
    with python(home) as call:
        call(_import_models)
        yield "Sea level: fit, issue, score", "Python", call(_cycle)
    yield "Sea level: query", "command", command(home, "query", "sea-level")


def _cells(home: Path, count: int) -> Costs:
    box = {"south": 65, "north": 85, "west": -count // 40, "east": count // 40}
    with Server() as server:
        homes.publish(server, home, ["carbon"], products={"carbon": {"box": box}})
        download(home, "carbon")
    with python(home) as call:
        call(_import_models)
        yield "Carbon: fit, issue, score", "Python", call(_cycle)


def _reports(home: Path, count: int) -> Costs:
    with Server() as server:
        homes.publish(server, home, ["visibility"])
    path = homes.write_reports(home / "reports.csv", count)
    with python(home) as call:
        call(_import_models)
        yield "Ingest", "Python", call(partial(_ingest, path))
        yield (
            "Visibility: fit, estimate",
            "Python",
            call(partial(reading.estimate_visibility, path)),
        )
    yield "Visibility: estimate", "command", command(home, "estimate", "visibility", path)


def _years(home: Path, count: int) -> Costs:
    build(home, count)
    asked = {"target": "north", "issued": "all"}
    work, query = "Query of all issues", "&".join(map("=".join, asked.items()))
    yield work, "command", command(home, "query", "sea-ice", "--target=north", "--issued=all")
    with python(home) as call:
        yield work, "Python", call(partial(reading.ask, "query", "sea-ice", asked), repeats=5)
    with served(home) as server:
        path = f"/api/products/sea-ice/forecasts?{query}"
        reading.fetch(server, path, repeats=1)
        yield work, "HTTP", reading.fetch(server, path)


def _import_models(home: Home) -> None:
    import_module("iceblink.models.networks.trainer")
    home.product(home.enabled[0]).models()
    _ = home.store


def _ingest(path: Path, home: Home) -> None:
    if problems := load_files(home, "reports", [path]).problems:
        raise RuntimeError(problems[0])


def _cycle(home: Home) -> None:
    (product,) = home.enabled
    (order,) = due.due_orders(home, product)
    if problems := issuing.issue(home, order).problems:
        raise RuntimeError(problems[0])
    verifying.verify(home, product)

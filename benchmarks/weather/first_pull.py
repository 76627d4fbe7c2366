"""What a new home's weather costs: bytes by a real GFS index, and CPU and memory at full size."""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import pandas as pd

from iceblink.service.home import Home
from iceblink.service.ingest import pull
from iceblink.settings import load_settings
from iceblink.simulation import gfs as simulated
from iceblink.simulation.server import Server
from iceblink.sources import gfs

NOW = pd.Timestamp("2026-08-10 06:00")


def step_megabytes(index: Path) -> float:
    spans = gfs.parse_index(index.read_text()).values()
    return (index.stat().st_size + sum((stop or start) - start for start, stop in spans)) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    per_step = max(map(step_megabytes, (parser.parse_args().data / "gfs").glob("*.idx")))
    with Server() as server, tempfile.TemporaryDirectory() as folder:
        sources = {"gfs": simulated.simulate(server, NOW, resolution=0.25)}
        home = Home(load_settings(folder, clock=NOW, sources=sources, enabled=()))
        started = time.thread_time()  # the simulated provider works in other threads
        print(pull(home, "gfs"))
        seconds = time.thread_time() - started
        stored = sum(path.stat().st_size for path in Path(folder).rglob("*.nc"))
    steps = sum(call.path.endswith(".idx") for call, _ in server.log)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(f"{steps} steps of {per_step:.2f} MB: {steps * per_step:.0f} MB")
    print(f"{seconds:.1f} CPU s, peak {peak:.0f} MB (provider too), {stored / 1e6:.0f} MB stored")


if __name__ == "__main__":
    main()

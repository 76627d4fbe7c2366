"""The bulk flux beside pySeaFlux's `flux_bulk`, on the same cells in double precision."""

import argparse
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from iceblink.models.arrays import Floats
from iceblink.models.carbon import flux

CELLS, REPEATS = 5_000_000, 5
# In the order of the peer's arguments: SST, salinity, sea, air, pressure, transfer velocity.
RANGES = np.array([(-1.8, 15), (30, 36), (150, 450), (380, 430), (980, 1030), (1, 50)])
PEER_G_PER_MMOL = 12.0108e-3


def ours(inputs: Floats) -> Floats:
    """The peer divides by the dry air's pressure, so to do the same work we do too."""
    sst, sss, sea, air, pressure, velocity = inputs
    return flux.in_blocks(_as_the_peer, sea, air, sst, sss, velocity, pressure)


def _as_the_peer(
    sea: Floats, air: Floats, sst: Floats, sss: Floats, velocity: Floats, pressure: Floats
) -> Floats:
    dry_air_atm = pressure / flux.HPA_PER_ATM - flux.vapour_pressure_atm(sst, sss)
    return flux.flux_mmol_m2_day(sea, air, sst, sss, velocity) / dry_air_atm


def plain(inputs: Floats) -> Floats:
    sst, sss, sea, air, _, velocity = inputs
    return flux.flux_mmol_m2_day(sea, air, sst, sss, velocity)


def run_peer(python: str, inputs: Floats) -> tuple[Floats, float]:
    with TemporaryDirectory() as folder:
        cells, output = Path(folder, "cells.npy"), Path(folder, "flux.npy")
        np.save(cells, inputs)
        script = Path(__file__).with_name("peer.py")
        command = [python, *map(str, (script, cells, output, REPEATS))]
        seconds = float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        return np.load(output) / PEER_G_PER_MMOL, seconds


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--peers", required=True, help="a Python that has pySeaFlux")
    inputs = np.random.default_rng(0).uniform(RANGES[:, :1], RANGES[:, 1:], (len(RANGES), CELLS))
    theirs, peer_seconds = run_peer(arguments.parse_args().peers, inputs)
    print(f"pySeaFlux: {peer_seconds:.3f} s of CPU for {CELLS:,} cells")
    for name, function in (("flux_mmol_m2_day", plain), ("with the peer's division", ours)):
        seconds = []
        for _ in range(REPEATS):
            started = time.process_time()
            found = function(inputs)
            seconds.append(time.process_time() - started)
        print(
            f"{name}: {min(seconds):.3f} s, ratio {peer_seconds / min(seconds):.1f}, "
            f"largest relative difference {np.abs(found / theirs - 1).max():.1e}"
        )


if __name__ == "__main__":
    main()

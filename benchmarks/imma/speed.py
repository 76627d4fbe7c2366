"""Our IMMA reader beside cdm-reader-mapper: the same values, the speed, and memory on a month."""

import argparse
import gzip
import subprocess
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd

from iceblink.simulation.icoads import record
from iceblink.sources.icoads import read_ships
from iceblink.sources.weather.imma import CORE, FLAGS, read_records

PEER_FLAGS = {
    "LAT": ("ZNC", "QI20"),
    "W": ("WNC", "QI5"),
    "VV": ("BNC", "QI2"),
    "SLP": ("PNC", "QI8"),
    "AT": ("ANC", "QI6"),
    "WBT": ("GNC", "QI19"),
    "DPT": ("DNC", "QI7"),
    "SST": ("SNC", "QI10"),
}
LINES_PER_FILE = 10_000
ARCTIC_SHARE = 0.02


def sample_lines(data: Path) -> list[bytes]:
    """The real files, and made-up records for the MQCS flags, which none of them has."""
    lines = []
    for path in sorted((data / "icoads").glob("*.imma*")):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        own = content.splitlines()
        lines += [line + b"\n" for line in own[:: len(own) // LINES_PER_FILE + 1]]
    place = {"YR": 2020, "MO": 1, "DY": 1, "HR": 0, "LAT": 70, "LON": 0}
    codes = np.random.default_rng(0).integers(0, 10, (100, len(FLAGS)))
    names = [f"{name}_MQCS" for name in FLAGS]
    return lines + [record(place | dict(zip(names, map(str, row), strict=True))) for row in codes]


def run_peer(python: str, path: Path) -> tuple[pd.DataFrame, float]:
    script, output = Path(__file__).with_name("peer.py"), path.with_suffix(".csv")
    done = subprocess.run([python, script, path, output], check=True, stdout=subprocess.PIPE)
    records = pd.read_csv(output, dtype=str, keep_default_na=False)
    dated = records[records["MO"] != ""]  # we drop the few lines that have no date
    return dated.reset_index(drop=True), float(done.stdout.split()[-1])


def run_ours(path: Path, repeats: int = 5) -> tuple[pd.DataFrame, float]:
    started = time.process_time()
    for _ in range(repeats):
        records = pd.concat(read_records(path), ignore_index=True)
    return records, (time.process_time() - started) / repeats


def differences(ours: pd.DataFrame, theirs: pd.DataFrame) -> dict[str, int]:
    """How many cells of each field differ."""
    pairs = {name: (ours[name], theirs[name]) for name in (*CORE, "PT")}
    for name, peer_names in PEER_FLAGS.items():
        for scheme, peer_name in zip(("NCDC", "MQCS"), peer_names, strict=True):
            flags = [
                int(chr(c), 36) if chr(c).isalnum() else None for c in ours[f"{name}_{scheme}"]
            ]
            pairs[peer_name] = (pd.Series(flags, dtype=float), theirs[peer_name])
    counts = {
        name: int((~np.isclose(mine, pd.to_numeric(other, errors="coerce"), equal_nan=True)).sum())
        for name, (mine, other) in pairs.items()
    }
    return counts | {"ID": int((ours["ID"] != theirs["ID"]).sum())}


def report_month(lines: list[bytes], count: int, path: Path) -> None:
    """Filter a gzip file of `count` lines, of which the usual small share is Arctic."""
    latitudes = np.array([int(line[12:17]) / 100 for line in lines])
    weights = np.where(latitudes >= 65, ARCTIC_SHARE / (latitudes >= 65).mean(), 1)
    picks = np.random.default_rng(0).choice(len(lines), 100_000, p=weights / weights.sum())
    path.write_bytes(gzip.compress(b"".join(lines[at] for at in picks), 1) * (count // len(picks)))
    started = time.process_time()
    read_ships(path)
    seconds = time.process_time() - started
    tracemalloc.start()
    read_ships(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"{count:,} lines, unpacked and filtered: {seconds:.1f} s, peak {peak / 1e6:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--peers", required=True, help="a Python that has cdm-reader-mapper")
    arguments = parser.parse_args()
    lines = sample_lines(arguments.data)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "sample.imma"
        path.write_bytes(b"".join(lines))
        (theirs, peer_seconds), (ours, seconds) = run_peer(arguments.peers, path), run_ours(path)
        differing = differences(ours, theirs)
        print(
            f"{len(lines):,} lines, {len(differing)} fields, {sum(differing.values())} cells differ"
        )
        print(f"cdm-reader-mapper {peer_seconds:.1f} s, iceblink {seconds:.3f} s of CPU")
        print(f"ratio {peer_seconds / seconds:.0f}")
        for count in (200_000, 2_000_000):
            report_month(lines, count, path)
    if any(differing.values()):
        raise SystemExit(f"differences: { {k: v for k, v in differing.items() if v} }")


if __name__ == "__main__":
    main()

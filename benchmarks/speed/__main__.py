"""Time and memory of each feature through each interface: python -m benchmarks.speed"""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed import cycles, growth, peers, reading
from iceblink.cli.demo import isolate

SECTIONS = {
    "reading": reading.run,
    "prefect": cycles.prefect,
    "daily": cycles.daily,
    "monthly": cycles.monthly,
    "growth": growth.run,
}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--only", nargs="+", choices=[*SECTIONS, *peers.COMPARISONS])
    parser.add_argument("--peers", metavar="PYTHON", help="of the peers' environment")
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the homes")
    given = parser.parse_args()
    given.only = given.only or [*SECTIONS, *(peers.COMPARISONS if given.peers else ())]
    if not given.peers and peers.COMPARISONS.keys() & given.only:
        parser.error("a comparison with peers needs --peers")
    if given.keep and given.keep.exists():
        parser.error(f"{given.keep} exists; each run needs new homes")
    return given


def main() -> None:
    given, failed = arguments(), []
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    # An installed package has its bytecode, so no command should be timed compiling it.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with TemporaryDirectory() as scratch:
        folder = Path(given.keep or scratch).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        isolate(folder)
        for name in given.only:
            if name in SECTIONS:
                SECTIONS[name](folder)
            elif not peers.run(name, given.peers, given.data):
                failed.append(name)
    if failed:
        raise SystemExit(f"These comparisons failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()

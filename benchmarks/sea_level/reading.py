"""Time reading a whole PSMSL extraction, beside pandas.read_csv on each file of the same ZIP."""

import argparse
from collections.abc import Callable
from pathlib import Path
from time import process_time
from timeit import repeat
from zipfile import ZipFile

import pandas as pd

from iceblink.sources.psmsl import MISSING, Options, read_extraction


def with_pandas(path: Path) -> pd.DataFrame:
    with ZipFile(path) as archive:
        files = [m for m in archive.infolist() if m.filename.endswith(".rlrdata") and m.file_size]
        return pd.concat([pd.read_csv(archive.open(m), sep=";", header=None) for m in files])


def best_seconds(work: Callable[[], object]) -> float:
    return min(repeat(work, timer=process_time, number=1, repeat=3))


def compare(path: Path) -> dict[str, object]:
    levels = with_pandas(path)[1]
    values = read_extraction(path, Options())[1]
    if sorted(values["level_mm"]) != sorted(levels[levels != MISSING]):
        raise SystemExit(f"the two readers disagree on {path.name}")
    ours = best_seconds(lambda: read_extraction(path, Options()))
    peer = best_seconds(lambda: with_pandas(path))
    return {"file": path.name, "iceblink_s": ours, "pandas_s": peer, "ratio": peer / ours}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    paths = sorted((parser.parse_args().data / "psmsl").glob("*.zip"))
    print(pd.DataFrame(map(compare, paths)).round(2).to_string(index=False))


if __name__ == "__main__":
    main()

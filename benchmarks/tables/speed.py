"""The table reader beside pandas, which is told the layout, on large files of reports."""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from iceblink.sources.tables import Column, read_table


def cpu_seconds(work: Callable[[], object]) -> float:
    """The best of three."""
    timings = []
    for _ in range(3):
        started = time.process_time()
        work()
        timings.append(time.process_time() - started)
    return min(timings)


def compare(title: str, reports: pd.DataFrame, path: Path, sep: str, decimal: str) -> None:
    reports.to_csv(path, index=False, sep=sep, decimal=decimal)
    columns = [Column("time", "time"), Column("station", "text"), *map(Column, reports.columns[2:])]
    ours = partial(read_table, path, columns)
    theirs = partial(
        pd.read_csv, path, sep=sep, decimal=decimal, parse_dates=["time"], date_format="ISO8601"
    )
    mine, peer = cpu_seconds(ours), cpu_seconds(theirs)
    print(f"{title}, {len(reports):,} rows: {mine:.2f} s, pandas {peer:.2f} s, {peer / mine:.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    reports = pd.read_csv(parser.parse_args().data / "visibility/station_reports.csv.gz")
    larger = pd.concat([reports] * 10)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "reports.csv"
        compare("clean", reports, path, ",", ".")
        compare("clean", larger, path, ",", ".")
        compare("decimal commas", larger, path, ";", ",")


if __name__ == "__main__":
    main()

"""Skill and CPU time beside statsforecast, neuralforecast and Chronos-2, on the 2011-2023 issues.

Both sides start from parsed tables in memory (set OMP_NUM_THREADS=1). The slow peers may
take every Nth issue; ours are then scored on those issues too.
"""

import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from benchmarks.sea_ice import data
from benchmarks.sea_ice.memory import Runner, Tables
from benchmarks.sea_ice.scoring import REFERENCE, skill
from iceblink.models.contract import OPERATIONAL
from iceblink.models.sea_ice.catalogue import MODELS
from iceblink.models.sea_ice.observations import from_tables

ISSUES = list(pd.date_range("2011-01-01", "2023-12-01", freq="MS"))
LAST_OUTCOME = pd.Timestamp("2025-01-01")
STATISTICAL = ("trend-season", REFERENCE, "seasonal-gp", "regression")
SLOW_PEERS = ("AutoETS", "NHITS", "Chronos-2")


def ours(tables: Tables, names: Sequence[str]) -> tuple[pd.DataFrame, float]:
    start = time.process_time()
    forecasts = Runner(tables, MODELS).hindcast(names, ISSUES)
    return forecasts, time.process_time() - start


def peer(
    python: Path, name: str, monthly: pd.DataFrame, issues: Sequence[pd.Timestamp]
) -> tuple[pd.DataFrame, float]:
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "monthly.csv"), Path(folder, "forecasts.csv")
        monthly.to_csv(source)
        dates = [f"{issued:%Y-%m-%d}" for issued in issues]
        command = [python, "-m", "benchmarks.sea_ice.peer"]
        printed = subprocess.check_output([*command, name, source, output, *dates], text=True)
        forecasts = pd.read_csv(output, parse_dates=["issued", "valid"])
    return forecasts.assign(model=name), float(printed.split()[-1])


def report(runs: dict[str, tuple[pd.DataFrame, float]], monthly: pd.DataFrame, every: int) -> None:
    forecasts = pd.concat(rows for rows, _ in runs.values())
    complete = forecasts[~forecasts["model"].isin(SLOW_PEERS)]
    sampled = forecasts[forecasts["issued"].isin(ISSUES[::every])]
    for rows in (complete, sampled):
        print(skill(rows, monthly).round(3).to_string(), end="\n\n")
    each = {name: seconds / rows["issued"].nunique() for name, (rows, seconds) in runs.items()}
    for name, (rows, seconds) in runs.items():
        print(f"{name}: {seconds:.1f} CPU s for {rows['issued'].nunique()} issues")
    for own, other in (
        ("statistical", "MSTL"),
        (OPERATIONAL, "AutoETS"),
        (OPERATIONAL, "Chronos-2"),
    ):
        print(f"{own}: {each[other] / each[own]:.1f} times as fast as {other}")


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--python", type=Path, required=True, help="of the peers' environment")
    parser.add_argument("--every", type=int, default=1, help="N; 5 and 7 visit all months in turn")
    arguments = parser.parse_args()
    tables = {"nsidc": data.nsidc(arguments.data)}
    monthly = from_tables(tables["nsidc"], LAST_OUTCOME).monthly
    runs = {"statistical": ours(tables, STATISTICAL), OPERATIONAL: ours(tables, [OPERATIONAL])}
    runs["MSTL"] = peer(arguments.python, "MSTL", monthly, ISSUES)
    for name in SLOW_PEERS:
        runs[name] = peer(arguments.python, name, monthly, ISSUES[:: arguments.every])
    report(runs, monthly, arguments.every)


if __name__ == "__main__":
    main()

"""The real NSIDC files, read as the service reads them."""

import argparse
from pathlib import Path
from typing import Any

import pandas as pd

from iceblink.sources.nsidc import SOURCE

FILES = ("2025-10/*", "2026-06/*")
"""The copies of version 4."""


def parser(description: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    return made


def nsidc(folder: Path) -> dict[str, pd.DataFrame]:
    paths = sorted(path for pattern in FILES for path in (folder / "nsidc").glob(pattern))
    if not paths:
        raise SystemExit(f"{folder / 'nsidc'} holds no NSIDC files")
    no_request: Any = None
    parts: dict[str, list[pd.DataFrame]] = {}
    for batch in (batch for path in paths for batch in SOURCE.read(path, no_request)):
        parts.setdefault(batch.series, []).append(batch.data)
    return {name: pd.concat(each).sort_values("time") for name, each in parts.items()}

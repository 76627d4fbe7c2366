"""Temporary homes that hold the real carbon files, for measuring the product as it runs."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from iceblink.models.carbon.observations import within
from iceblink.products.carbon import Options
from iceblink.service.home import Home
from iceblink.service.ingest import load_files

TABLE = "carbon/socat_matched_north_of_50N.csv.gz"
BOX = Options().box


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    return arguments


def samples_in_box(data: Path) -> pd.DataFrame:
    return within(pd.read_csv(data / TABLE, parse_dates=["time"]), BOX).reset_index(drop=True)


@contextmanager
def home_with(**files: list[Path]) -> Iterator[Home]:
    with TemporaryDirectory() as folder:
        home = Home.open(folder)
        for source, paths in files.items():
            if problems := load_files(home, source, paths).problems:
                raise SystemExit(problems[0])
        yield home


def rmse(errors: pd.Series) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))

import os
from pathlib import Path

import pytest

from iceblink.simulation.server import Server

REAL_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def real_data():
    if not REAL_DATA.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("../shared/data is not there")
    return REAL_DATA


@pytest.fixture
def server():
    with Server() as running:
        yield running

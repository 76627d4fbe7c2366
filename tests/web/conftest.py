from functools import cache

import pandas as pd
import pytest
from browser import ORIGIN
from fastapi.testclient import TestClient
from small_archive import small_home as small_home
from support import run_cycle

from iceblink.service import issuing, verifying
from iceblink.web.app import create_app

# An app keeps its figures, which are most of what these tests cost.
shared_app = cache(create_app)


@pytest.fixture
def client_of():
    return lambda home: TestClient(create_app(home.settings.home), base_url=ORIGIN)


@pytest.fixture
def client(small_home):
    return TestClient(shared_app(small_home.settings.home), base_url=ORIGIN)


@pytest.fixture
def river(river_home):
    """The example product after a real cycle and three hindcasts, with nothing stood in for."""
    home = river_home()
    assert run_cycle(home, "river") == []
    for issued in pd.date_range("2019-12", periods=3, freq="MS"):
        issuing.issue(home, issuing.Order("river", issued, "hindcast"))
    verifying.verify(home, "river")
    return home

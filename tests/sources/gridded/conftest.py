from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from iceblink.models.fields import all_fields
from iceblink.service import ingest
from iceblink.service.home import Home
from iceblink.settings import load_settings
from iceblink.simulation.server import Server
from iceblink.storage import vintages
from iceblink.storage.view import AsOfView


@dataclass
class Station:
    """A home whose products want just what the test says."""

    folder: Path
    server: Server
    wants: tuple = ()
    now: str = "2024-03-10"

    def home(self, **sources):
        download = {"tries": 2, "pause_seconds": 0}
        clock = pd.Timestamp(self.now).to_pydatetime()
        return Home(load_settings(self.folder, clock=clock, sources=sources, download=download))

    def simulate(self, source):
        simulator = import_module(f"iceblink.simulation.{source}")
        return simulator.simulate(self.server, pd.Timestamp(self.now))

    def pull(self, source, options=None, period=None):
        home = self.home(**{source: options or self.simulate(source)})
        return ingest.pull(home, source, period and tuple(map(pd.Timestamp, period)))

    def load(self, source, *paths, **arguments):
        return ingest.load_files(self.home(), source, paths, arguments=arguments)

    def view(self):
        store, now = self.home().store, pd.Timestamp(self.now)
        sources = ("grid", "era5", "oisst", "altimetry", "wind", "copernicus")
        return AsOfView(store, "test", vintages.histories(store, sources), None, now, now, now)

    def best(self, role, box):
        return next(iter(all_fields(self.view(), role, box)), None)


@pytest.fixture
def station(tmp_path, server, monkeypatch):
    station = Station(tmp_path / "home", server)
    monkeypatch.setattr(Home, "wants", lambda _, name: station.wants)
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("USERNAME", "PASSWORD"):
        monkeypatch.delenv(f"COPERNICUSMARINE_SERVICE_{name}", raising=False)
    return station


@pytest.fixture
def clean():
    """Three months of temperature on both sides of Greenwich, with one cell of land."""
    values = np.random.default_rng(0).uniform(-1, 12, (3, 4, 6)).astype(np.float32)
    values[:, 0, 0] = np.nan
    axes = {
        "time": pd.date_range("2020-01-01", periods=3, freq="MS"),
        "lat": np.arange(70.5, 74),
        "lon": np.arange(-2.5, 3),
    }
    return xr.DataArray(values, axes, name="sst", attrs={"units": "degC"})


@pytest.fixture
def saved(tmp_path):
    def save(data, name="field.nc", **options):
        data.to_netcdf(tmp_path / name, **options)
        return tmp_path / name

    return save

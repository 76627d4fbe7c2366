import numpy as np
import pandas as pd
import pytest
import xarray as xr

from iceblink.errors import NotEnoughData
from iceblink.models.box import Box
from iceblink.models.sea_level.coast import MEDITERRANEAN, NORWAY, bounds, from_box, holds
from iceblink.models.sea_level.places import name_regions
from iceblink.models.sea_level.regions import Clustering, find_regions, without_uncertain_cells

LAT, LON = np.arange(30.5, 46), np.arange(-9.5, 42)
PORTS = pd.DataFrame({"name": ["Île d'Yeu (PORT)"], "lat": [46.7], "lon": [-2.3]})
QUICK = Clustering(3, replicates=2, repetitions=3)


@pytest.fixture
def field():
    """Three bands that vary apart, under amplitudes and trends that must not matter."""
    random = np.random.default_rng(0)
    bands = random.normal(size=(96, 1, 3))[:, :, np.digitize(LON, [8, 22])]
    values = (bands + random.normal(0, 0.3, (96, 16, 52))) * random.uniform(0.2, 5, (16, 52))
    values += np.arange(96)[:, None, None] * random.normal(size=(16, 52))
    months = pd.date_range("2000-01", periods=96, freq="MS")
    return xr.DataArray(values, {"time": months, "lat": LAT, "lon": LON})


def test_regions_follow_correlation_and_survive_an_empty_month(field):
    field[17] = np.nan
    regions = find_regions(field, MEDITERRANEAN, PORTS, QUICK, seed=1)
    table = pd.crosstab(np.digitize(regions.cells[:, 1], [8, 22]), regions.labels)
    assert (table > 0).sum().tolist() == [1, 1, 1]
    assert len(set(regions.names)) == 3
    again = find_regions(field, MEDITERRANEAN, PORTS, QUICK, seed=1)
    assert (again.names, again.labels.tolist()) == (regions.names, regions.labels.tolist())
    assert regions.gauges(PORTS) == {name: [] for name in regions.names}


def test_uncertain_cells_are_dropped(field):
    error = xr.full_like(field, 0.3)
    error.loc[:, 40.5, 5.5] = 1.2
    assert without_uncertain_cells(field, error).isnull().all("time").sum() == 1


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda field: field[:20], "48 months"),
        (lambda field: field * np.nan, "48 months"),
        (lambda field: field * 0 + 15, "too few for 3 regions"),
    ],
)
def test_a_field_that_cannot_be_clustered_says_why(field, spoil, cause):
    with pytest.raises(NotEnoughData, match=cause):
        find_regions(spoil(field), MEDITERRANEAN, PORTS, QUICK, seed=1)


def test_the_atlantic_the_black_sea_and_the_baltic_stay_out():
    tarifa, trieste, iskenderun, port_said = (
        (36.01, -5.6),
        (45.65, 13.76),
        (36.6, 36.2),
        (31.25, 32.3),
    )
    cadiz, biscay, marmara, black_sea, suez = (
        (36.5, -6.3),
        (44, -2),
        (40.7, 28),
        (43, 31),
        (29.9, 32.5),
    )
    assert holds(MEDITERRANEAN, *np.transpose([tarifa, trieste, iskenderun, port_said])).all()
    assert not holds(MEDITERRANEAN, *np.transpose([cadiz, biscay, marmara, black_sea, suez])).any()
    assert holds(NORWAY, [59.9, 70.4, 59.3], [10.7, 31.1, 18.1]).tolist() == [True, True, False]


def test_a_coast_may_cross_the_date_line():
    box = Box(-50, -30, 165, -170)
    assert holds(from_box(box), -40, [170, -175, 0]).tolist() == [True, True, False]
    assert bounds(from_box(box)) == box


def test_names_come_from_seas_then_gauges_then_positions():
    centres = np.array([[44.5, 13.0], [46.0, -3.0], [-40.0, 170.0], [-40.1, 170.1]])
    names = name_regions(centres, PORTS)
    assert names == ["north-adriatic", "off-ile-d-yeu", "40s-170e", "40s-170e-3"]

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from iceblink.models.box import Box
from iceblink.models.regridding import EARTH_RADIUS_M, cell_areas_m2, crop, regrid

GLOBE = Box(-90, 90, -180, 180)
STEPS = st.sampled_from([2, 2.5, 3, 5, 10, 30])


def field_on(lat, lon, values):
    return xr.DataArray(values * np.ones((len(lat), len(lon))), {"lat": lat, "lon": lon})


def total(field):
    return float((field * cell_areas_m2(field.lat, field.lon)).sum())


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(STEPS, STEPS, st.floats(0, 180))
def test_the_integral_is_conserved_between_any_two_grids(step, other, shift):
    lat, lon = GLOBE.centres(step)
    values = np.random.default_rng(0).uniform(1, 2, (len(lat), len(lon)))
    field = field_on(lat[::-1], lon + shift, values)
    assert total(regrid(field, *GLOBE.centres(other))) == pytest.approx(total(field), 1e-6)


def test_cells_add_up_to_the_sphere_with_rows_on_the_poles():
    areas = cell_areas_m2(np.arange(-90, 91, 5), np.arange(0, 360, 5))
    assert float(areas.sum()) == pytest.approx(4 * np.pi * EARTH_RADIUS_M**2)


def test_missing_cells_do_not_dilute_a_coast():
    field = field_on(*Box(70, 72, 0, 2).centres(0.25), 8.0)
    field = field.where((field.lon < 0.5) | (field.lat > 71.75) & (field.lon > 1.75))
    np.testing.assert_allclose(regrid(field, [70.5, 71.5], [0.5, 1.5]), [[8, np.nan]] * 2)


def test_values_over_land_carry_no_weight():
    lat, lon = Box(70, 72, 0, 2).centres(0.5)
    wind, land = field_on(lat, lon, [10, 2, 2, 2]), field_on(lat, lon, [0, 0.5, 1, 1])
    means = regrid(wind, [70.5, 71.5], [0.5, 1.5], land=land)
    np.testing.assert_allclose(means, [[11 / 1.5, np.nan]] * 2, rtol=1e-6)


def test_a_box_over_the_date_line_does_not_fill_the_rest_of_the_world():
    box = Box(60, 70, 170, -170)
    spread = regrid(field_on(*box.centres(1), 1.0), *GLOBE.centres(5))
    assert int(spread.count()) == crop(spread, box).size == 8


@pytest.mark.parametrize("edges", [(70, 60, 0, 10), (0, 95, 0, 10), (0, 10, 5, 5)])
def test_an_impossible_box_is_refused(edges):
    with pytest.raises(ValueError, match="a box needs"):
        Box(*edges)

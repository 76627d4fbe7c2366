import carbon_data
import numpy as np
import pandas as pd
import pytest
from carbon_data import field, load

from iceblink.models.carbon import flux
from iceblink.models.carbon.estimates import Coherence, Estimates
from iceblink.models.carbon.exchange import Exchange, flux_maps, sea_areas_m2, totals
from iceblink.models.scores import NORMAL_QUANTILES
from iceblink.products.carbon import setup_for
from iceblink.simulation import socat

PAST, COMING = 539, 540  # December 2014 and January 2015
SAMPLES = socat.samples(2005, 2014)


@pytest.fixture
def scene_of(make_home):
    def make(*fields, samples=SAMPLES, **options):
        home = make_home(products={"carbon": carbon_data.SETTINGS | options})
        load(home, "pco2", samples)
        for each in fields:
            assert not load(home, "grid", each).problems
        view = home.view(home.product("carbon"), pd.Timestamp("2015-01"), home.now())
        return setup_for(home.options("carbon"))(view)

    return make


def constant(role, value, first="2014-12"):
    return field(role, first) * 0 + value


def below_the_air(exchange, by, deviation, coherence=None):
    mean = (exchange.air_uatm - by).ravel()
    spread = np.full(len(mean), float(deviation))
    return Estimates(mean, spread, NORMAL_QUANTILES, coherence or Coherence())


def test_maps_and_totals_are_the_bulk_formula_times_area_and_days(scene_of):
    scene = scene_of(constant("sst", 5), constant("ice", 0.25), constant("wind", 10))
    exchange = Exchange(scene, np.array([PAST]), "wanninkhof")
    fco2 = below_the_air(exchange, 50, 10)
    velocity = flux.wanninkhof_cm_h(118, flux.schmidt_number(5))
    expected = flux.flux_mmol_m2_day(-50, 0, 5, 34.5, velocity, 0.75)
    np.testing.assert_allclose(flux_maps(exchange, fco2)[..., 0], expected, rtol=1e-5)
    sums, areas = totals(exchange, fco2).set_index("target")["mean"], sea_areas_m2(scene).sum()
    assert areas["box"] == pytest.approx(1.16e12, rel=0.01)  # 1.22e12 less a strip of land
    np.testing.assert_allclose(sums, expected * areas * 31 * 12.011e-15, rtol=1e-5)
    assert sums["box"] == pytest.approx(sums.drop("box").sum())


def test_a_totals_interval_respects_that_neighbours_err_together(scene_of):
    scene = scene_of(constant("sst", 5), constant("ice", 0), constant("wind", 10))
    exchange = Exchange(scene, np.array([PAST]), "nightingale")
    apart, usual, as_one = (
        totals(exchange, below_the_air(exchange, 50, 10, coherence)).iloc[-1]
        for coherence in (Coherence((0,), (1,)), Coherence(), Coherence((1,), (1e9,)))
    )
    assert as_one["deviation"] == pytest.approx(-as_one["mean"] / 5, rel=1e-3)
    assert 5 * apart["deviation"] < usual["deviation"] < as_one["deviation"]


def test_only_coming_months_carry_the_spread_of_the_weather(scene_of):
    scene = scene_of(*(field(role, "2008-01") for role in ("sst", "ice", "wind")))
    exchange = Exchange(scene, np.array([PAST, COMING]), "nightingale")
    exact = below_the_air(exchange, 50, 0)
    widths = np.ptp(flux_maps(exchange, exact), axis=-1)
    assert (widths[0] == 0).all() and (widths[1] > 0).all()
    past, coming = totals(exchange, exact).query("target == 'box'")["deviation"]
    assert past == 0 < coming


def test_a_given_second_moment_is_used_and_a_wild_wind_by_a_gap_is_not(scene_of):
    wind = constant("wind", 8)
    wind[0, 10, 10], wind[0, 10, 11] = np.nan, 28
    drivers = scene_of(constant("sst", 5), wind, constant("wind_squared", 90)).surface.drivers
    np.testing.assert_allclose(drivers["wind"].values, 8, rtol=1e-5)
    np.testing.assert_allclose(drivers["wind_squared"].values, 90, rtol=1e-5)


def test_samples_take_the_fields_value_or_their_own_with_the_measured_shift(scene_of):
    scene = scene_of(field("sst", "2012-01") + 1.5)
    both = scene.samples.merge(SAMPLES, on=["time", "lat", "lon"], suffixes=("", "_own"))
    assert both["time"].min().year == 2005
    np.testing.assert_allclose(both["sst_c"], both["sst_c_own"] + 1.5, atol=0.01)
    np.testing.assert_allclose(both["mld_m"], both["mld_m_own"])


def test_a_second_product_joins_only_with_its_difference_taken_off(scene_of):
    older = (field("sst", "2009-01", "2011-06") + 2).rename("analysed_sst")
    record = scene_of(field("sst", "2011-01"), older).surface.predictors["sst_c"]
    expected = field("sst", "2009-01", "2009-01").sel(lat=70.5, lon=0.5).item()
    assert record.observed(np.array([468]))[0, 7, 15] == pytest.approx(expected, abs=1e-4)


def test_a_field_that_meets_no_samples_is_no_predictor(scene_of):
    scene = scene_of(field("sst", "2014-01"), samples=SAMPLES[SAMPLES["time"] < "2014"])
    assert scene.matched_fields == []
    assert scene.rows(np.array([PAST]), scene.matched_fields)["sst_c"].isna().all()


def test_a_box_may_cross_the_date_line(scene_of):
    moved = SAMPLES.assign(lon=(SAMPLES["lon"] + 170) % 360)
    sst = field("sst", "2014-01").assign_coords(lon=carbon_data.LON + 170)
    box = carbon_data.BOX | {"west": 160, "east": -160}
    scene = scene_of(sst, samples=moved, box=box)
    assert {179.5, -179.5} < set(scene.cells["lon"])
    found = scene.samples.query("time >= '2014'").assign(lon=lambda rows: rows["lon"] % 360)
    both = found.merge(moved, on=["time", "lat", "lon"])
    assert len(both) > 50
    np.testing.assert_allclose(both["sst_c_x"], both["sst_c_y"], atol=0.01)

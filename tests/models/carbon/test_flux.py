import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from iceblink.models.carbon import flux

CHECKS = {
    "ln K0 Weiss 1974, mol/kg/atm": (np.log(flux.solubility_mol_kg_atm(25, 35)), 1e-4),
    "K0 Weiss 1974, mol/L/atm": (flux.solubility_mol_l_atm(25, 35), 1e-7),
    "fCO2 from pCO2": (flux.fugacity_uatm(350, 25, 1013.25), 1e-4),
    "pCO2 from fCO2": (flux.partial_pressure_uatm(380, 8, 1013.25), 2e-3),
    "pH2O Weiss and Price 1980, atm": (flux.vapour_pressure_atm(25, 35), 1e-7),
    "Schmidt number Wanninkhof 2014": (flux.schmidt_number(20), 1e-3),
}


def test_every_published_check_value(real_data):
    published = pd.read_csv(real_data / "carbon/check_values.tsv", sep="\t", index_col="quantity")
    assert set(published.index) == set(CHECKS)
    for name, (found, tolerance) in CHECKS.items():
        assert found == pytest.approx(published.loc[name, "value"], abs=tolerance), name


def takahashi_flux(table, nudge=0):
    """In mmol/m2/day. `nudge` moves the rounded inputs by half a last digit, towards more flux."""
    sst, sss, wind, ice = table[["SST", "SAL", "WINDSPEED", "ICE_PCT"]].to_numpy().T
    difference = table["DELTA_PCO2"].to_numpy()
    difference = difference + np.copysign(0.005, difference) * nudge
    ice = np.where(ice > 0, ice - 0.5 * nudge, 0)
    schmidt = flux.schmidt_number(sst, 1992)
    velocity = flux.wanninkhof_cm_h((wind + 0.005 * nudge) ** 2, schmidt, scale=0.26)
    water = flux.open_water_fraction(ice / 100)
    return flux.flux_mmol_m2_day(difference, 0.0, sst, sss, velocity, water)


def test_the_takahashi_table_row_by_row_and_in_the_box(real_data):
    table = pd.read_csv(real_data / "carbon/LDEO_GriddedCO2_month_flux_2006c.csv")
    days, found = 365 / 12, takahashi_flux(table)
    printed = table["FLUXM2SW06"].to_numpy() * 1000 / days
    rounding = np.abs(takahashi_flux(table, nudge=1) - found) + 5e-7 * 1000 / days
    assert (np.abs(found - printed) <= 0.01 * np.abs(printed) + rounding).all()
    box = table["LAT"].between(65, 85) & ((table["LON"] + 30) % 360 <= 80)
    total = flux.carbon_tg(found, table["AREA_MKM2"].to_numpy() * 1e12, days)[box].sum()
    assert total == pytest.approx(-98.6, rel=0.01)


def test_a_flux_worked_by_hand_is_in_mmol_and_negative_for_uptake():
    # 10 cm/h is 2.4 m/day, and 100 uatm dissolve 2.906 mmol/m3.
    assert flux.flux_mmol_m2_day(300, 400, 25, 35, 10) == pytest.approx(-6.974, abs=1e-3)
    assert flux.carbon_tg(-10, 1e12, 30) == pytest.approx(-3.6033)


def test_the_transfer_laws_at_their_own_schmidt_numbers():
    assert flux.nightingale_cm_h(10, 100, 600) == pytest.approx(22.2 + 3.33, rel=2e-3)
    assert flux.wanninkhof_cm_h(100, 660) == pytest.approx(25.1)
    assert flux.transfer_cm_h("nightingale", 10, 100, 20) == pytest.approx(24.23, abs=0.01)
    assert flux.transfer_cm_h("wanninkhof", 10, 100, 20) == pytest.approx(24.94, abs=0.01)


def test_the_second_moment_is_that_of_a_weibull_wind():
    speeds = 9 * np.random.default_rng(0).weibull(2.5, 200_000)
    expected = np.mean(speeds**2)
    assert flux.wind_second_moment_m2_s2(speeds.mean()) == pytest.approx(expected, rel=0.01)


def test_ice_shelters_up_to_nine_tenths():
    assert flux.open_water_fraction(np.array([0, 0.4, 1])) == pytest.approx([1, 0.6, 0.1])


def test_the_air_loses_its_vapour_and_then_becomes_a_fugacity():
    expected = 400 * (1 - 0.0306553) * 348.8836 / 350
    assert flux.air_fugacity_uatm(400, 25, 35, 1013.25) == pytest.approx(expected)


@given(st.floats(50, 900), st.floats(-2, 30), st.floats(950, 1050))
def test_fugacity_is_a_little_less_and_converts_back(pco2, sst, pressure):
    fco2 = flux.fugacity_uatm(pco2, sst, pressure)
    assert 0.995 * pco2 < fco2 < pco2
    assert flux.partial_pressure_uatm(fco2, sst, pressure) == pytest.approx(pco2)


def test_blocks_broadcast_and_keep_gaps():
    sea = np.random.default_rng(0).uniform(200, 450, (3, flux.CELLS_IN_CACHE + 7))
    sea[1, 5], sst = np.nan, np.array([[0.0], [5], [10]])
    expected = 0.24 * 12 * flux.solubility_mol_l_atm(sst, 35) * (sea - 400)
    np.testing.assert_allclose(flux.flux_mmol_m2_day(sea, 400, sst, 35, 12), expected)

import numpy as np
import pandas as pd
import pytest
from carbon_data import load, stored

from iceblink.models.carbon.features import as_month_numbers
from iceblink.models.carbon.observations import air_of, cell_samples
from iceblink.service.ingest import load_files, pull, request_for
from iceblink.simulation import co2, socat

NOW = pd.Timestamp("2008-09-10")
TABLE = socat.samples(2006, 2006)


@pytest.fixture
def home(make_home, server):
    sources = {"socat": socat.simulate(server, NOW), "co2": co2.simulate(server, NOW)}
    return make_home(sources=sources, clock=NOW.to_pydatetime())


@pytest.mark.parametrize("layout", [2025, 2026])
def test_socat_in_both_layouts(home, server, layout):
    rows = TABLE.assign(lon=TABLE["lon"] % 360, fco2_uatm=TABLE["fco2_uatm"].mask(TABLE.index == 1))
    server.files[socat.PATH] = socat.gridded_csv(rows, layout)
    assert pull(home, "socat").stored == 1
    both = stored(home, "socat").merge(TABLE, on=["time", "lat", "lon"])
    assert len(both) == len(stored(home, "socat")) == len(TABLE) - 1
    assert both["fco2_uatm_x"].equals(both["fco2_uatm_y"])
    assert 0 < both["sss_x"].isna().sum() < 0.2 * len(both)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda rows: rows[:100], "cut short"),
        (lambda rows: rows.assign(sst_c=rows["sst_c"] + 273.15), "kelvin"),
        (lambda rows: rows.assign(fco2_uatm=rows["fco2_uatm"] * 0.101325), "Pa"),
        (lambda rows: rows.assign(fco2_uatm=np.nan), "no value of fCO2"),
    ],
)
def test_a_spoilt_release_is_refused_and_the_last_stays(home, server, spoil, cause):
    pull(home, "socat")
    good = stored(home, "socat")
    server.files[socat.PATH] = socat.gridded_csv(spoil(socat.samples(2005, 2007)))
    assert cause in pull(home, "socat").problems[0]
    assert stored(home, "socat").equals(good)


def test_a_hindcast_sees_no_socat_month_before_its_release(home):
    pull(home, "socat")
    view = home.view(home.product("carbon"), pd.Timestamp("2008-06"), pd.Timestamp("2008-06-09"))
    assert view.table("socat", "samples")["time"].max() == pd.Timestamp("2006-12")


def test_co2_is_pulled_and_extrapolated_to_the_present(home):
    assert pull(home, "co2").stored == 2
    assert stored(home, "co2", "station/zep")["time"].max() == pd.Timestamp("2007-08")
    air = air_of(home.present_view(home.product("carbon")))
    assert air.xco2_ppm(as_month_numbers([NOW]))[0] == pytest.approx(co2.xco2_ppm(NOW), abs=0.3)


@pytest.mark.parametrize(("name", "answer"), [("socat", "is there"), ("co2", "global to 2008-05")])
def test_probes(home, name, answer):
    with request_for(home, name) as (source, request):
        assert answer in source.probe(request)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("<html>Moved</html>", "no rows of year, month and CO2"),
        ("ZEP 2001 1 372.1\nZEP 2001 2 37", "not CO2 in ppm, or it is cut short"),
        ("ZEP 2001 1 372.1\nZEP 2001 13 373.0", "line 2"),
        ("ZEP 2001 1 372.1\nZEP 2001 1 373.0", "a month twice"),
    ],
)
def test_bad_co2_files(home, text, cause):
    assert cause in load(home, "co2", text).problems[0]


def test_co2_fills_are_gaps(home):
    load(home, "co2", "ZEP 2001 1 372.1\nZEP 2001 2 -999.99\n")
    assert stored(home, "co2", "station/zep")["xco2_ppm"].tolist() == [372.1]


@pytest.mark.parametrize(
    ("file", "series", "last"),
    [
        ("co2_asc_surface-flask_1_ccgg_month.txt", "station/asc", 416.77),
        ("zep678n0_wdcgg_monthly.dat", "station/zep", 410.78),
        ("co2_mm_gl_2021.txt", "global", 414.49),
        ("co2_mm_gl_2026-01-05.csv", "global", 424.54),
    ],
)
def test_real_co2_files(make_home, real_data, file, series, last):
    home = make_home()
    assert not load_files(home, "co2", [real_data / "carbon/atmosphere" / file]).problems
    assert stored(home, "co2", series)["xco2_ppm"].iloc[-1] == last


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"sst_c": TABLE["sst_c"] + 273.15}, "sst_c is in kelvin"),
        ({"fco2_uatm": TABLE["fco2_uatm"] * 0.101325}, "Pa (pascals)"),
        ({"xco2_ppm": TABLE["xco2_ppm"] * 1e-6}, "column xco2_ppm"),
        ({"sss": TABLE["sss"].mask(TABLE.index == 3, 350)}, "line 5, column sss"),
        ({"fco2_uatm": np.nan}, "no value in a column fco2_uatm"),
    ],
)
def test_a_table_in_other_units_is_refused_by_name(home, change, cause):
    assert cause in load(home, "pco2", TABLE.assign(**change)).problems[0]
    assert stored(home, "pco2") is None


def test_fills_east_longitudes_and_an_empty_month_give_the_clean_table(make_home):
    gaps, empty = TABLE.index % 9 == 0, TABLE["time"].dt.month == 5
    clean = TABLE.assign(sss=TABLE["sss"].mask(gaps), mld_m=TABLE["mld_m"].mask(gaps))[~empty]
    filled = TABLE.assign(
        lon=TABLE["lon"] % 360,
        sss=TABLE["sss"].mask(gaps, -1e34),
        mld_m=TABLE["mld_m"].mask(gaps, -999),
        fco2_uatm=TABLE["fco2_uatm"].mask(empty, 9.96921e36),
    )
    homes = make_home(), make_home()
    for home, table in zip(homes, (clean, filled), strict=True):
        assert not load(home, "pco2", table).problems
    pd.testing.assert_frame_equal(*(stored(home, "pco2") for home in homes))


def test_partial_pressure_becomes_fugacity(home):
    load(home, "pco2", "Date;Latitude;Longitude;SST;pCO2\n2006-05-17;70,2;3,1;25;350\n")
    assert stored(home, "pco2")["fco2_uatm"].item() == pytest.approx(348.8836)


def test_a_grown_table_replaces_itself_and_another_adds(home):
    for name, rows in (("a", TABLE[:40]), ("a", TABLE[:60]), ("b", TABLE[60:])):
        load(home, "pco2", rows, name)
    assert len(stored(home, "pco2")) == len(TABLE)


def test_a_corrected_sample_under_another_name_replaces_the_old_and_replicates_average(home):
    header = "time,lat,lon,fco2\n"
    load(home, "pco2", header + "2006-05-17,70.2,-3.1,900\n2006-05-18,70.3,-3.2,330\n", "first")
    load(home, "pco2", header + "2006-05-17,70.2,356.9,300\n2006-05-17,70.2,356.9,320\n", "fixed")
    cells = cell_samples(home.present_view(home.product("carbon")))
    assert cells["fco2_uatm"].tolist() == [(310 + 330) / 2]

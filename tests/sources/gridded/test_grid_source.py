import numpy as np
import pandas as pd
import pytest
import xarray as xr

from iceblink.models.box import Box
from iceblink.models.fields import all_fields
from iceblink.sources.gridded.files import read_fields
from iceblink.sources.source import Want

NORTH = Box(60, 90, -40, 60)


def months(field, first, count):
    stamps = pd.date_range(first, periods=count, freq="MS")
    return field[0].drop_vars("time").expand_dims(time=stamps)


def test_files_of_one_grid_join_and_a_later_file_corrects(station, clean, saved):
    station.load("grid", saved(clean[:2], "a.nc"), saved(clean[2:], "b.nc"))
    station.load("grid", saved(clean[1:2] + 1, "c.nc"))
    clean[1] += 1
    (field,) = all_fields(station.view(), "sst", NORTH)
    xr.testing.assert_equal(field.values, clean)


def test_files_of_one_day_each_are_averaged(station, clean, saved):
    days = clean.assign_coords(time=pd.date_range("2020-01-01T12", periods=3))
    days.attrs["long_name"] = "Daily sea surface temperature"
    station.load("grid", *(saved(days[[n]], f"{n}.nc") for n in range(3)))
    field = station.best("sst", NORTH).values
    xr.testing.assert_allclose(field.sel(time="2020-01-01", drop=True), clean.mean("time"))


def test_an_empty_month_does_not_replace_a_stored_one(station, clean, saved):
    station.load("grid", saved(clean))
    station.load("grid", saved(clean.where(clean.time.dt.month != 2)))
    xr.testing.assert_equal(station.best("sst", NORTH).values, clean)


def test_fields_rank_by_extent_kind_length_and_freshness(station, clean, saved):
    typical = clean[0].drop_vars("time").expand_dims(month=np.arange(1, 13))
    ranked = {
        "current": months(clean, "2021-01", 36),
        "ended": months(clean, "2010-01", 60),
        "short": months(clean, "2023-12", 2),
        "typical": typical,
        "corner": months(clean, "2015-01", 108)[:, 2:, 2:],
    }
    for name, field in ranked.items():
        station.load("grid", saved(field.rename(name)), role="sst")
    products = [field.product for field in all_fields(station.view(), "sst", NORTH)]
    assert products == ["current", "ended", "short", "typical_climatology", "corner"]
    assert station.best("sst", Box(30, 46, -6, 37)) is None
    assert station.best("ice", NORTH) is None


# The largest value of each role, in its stored unit.
REAL = {
    "carbon/grids/chl_occci_2010.nc": {"chl": 59.75},
    "carbon/grids/cmems_ffnn_predictors_202106.nc": {
        **{"chl": 10.79, "mld": 304.2, "pressure": 1020.4, "ssh": 0.391},
        **{"salinity": 35.29, "sst": 18.81, "wind_squared": 84.04},
    },
    "carbon/grids/coads_clim.nc": {"sst": 19.5, "wind": 23.12, "pressure": 1035.4},
    "carbon/grids/ice_ssmi_2010.nc": {"ice": 1},
    "carbon/grids/land_fraction_1deg.nc": {"land": 1},
    "carbon/grids/msl_erainterim_1981_2017.nc": {"pressure": 1041.4},
    "carbon/grids/sss_woa18_clim.nc": {"salinity": 35.97},
    "carbon/grids/sst_ersstv5_2010_2020.nc": {"sst": 19.69},
    "carbon/grids/sst_oisst_2013_2015.nc": {"sst": 20.48},
    "carbon/grids/wind_globwave_2010.nc": {"wind": 28.83, "wind_squared": 886.5},
    "copernicus/GLORYS_NA_2012.nc": {"ssh": -0.01892, "sst": 11.14, "salinity": 35.49},
    "copernicus/dt_global_allsat_msla_h_y2023_m05.nc": {"sla": 1.0645},
    "sea-level/cobe2_sst_monthly_med_195001_200912.nc": {"sst": 29.47},
    "sea-level/duacs_sla_monthly_med_199301_202305.nc": {"sla": 0.4664},
    "sea-level/duacs_sla_monthly_nordic_199301_202305.nc": {"sla": 0.6724},
    "sea-level/oisst-avhrr-v02r01.20260701.nc": {"sst": 33.14, "sst_error": 0.52, "ice": 1},
}


@pytest.mark.parametrize("name", REAL)
def test_real_files_need_no_arguments(name, real_data):
    fields = read_fields(real_data / name, {}).values()
    assert {field.name: float(field.max()) for field in fields} == pytest.approx(REAL[name], 1e-3)


def test_a_real_global_day_is_cut_to_the_box_with_land_in_place(station, real_data):
    station.now, station.wants = "2026-09-01", (Want("oisst", box=NORTH),)
    assert not station.load(
        "oisst", real_data / "sea-level/oisst-avhrr-v02r01.20260701.nc"
    ).problems
    ice = station.best("ice", Box(-90, 90, -180, 180)).values[0]
    assert ice.shape == (120, 400)
    greenland, norwegian_sea, pole = (
        float(ice.sel(lat=lat, lon=lon, method="nearest"))
        for lat, lon in ((72, -35), (68, -1), (88, 10))
    )
    assert np.isnan(greenland) and norwegian_sea == 0 and pole > 0.7

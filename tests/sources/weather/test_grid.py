import numpy as np
import pytest
import xarray as xr

from iceblink.errors import BadInput
from iceblink.sources.weather.grib import read_grib
from iceblink.sources.weather.grid import LAT, LON, to_weather
from iceblink.sources.weather.humidity import dew_point, dew_point_from_wet_bulb, relative_humidity


def warmth(lat, lon):
    return -0.3 * np.asarray(lat)[:, None] + 5 * np.sin(np.radians(lon))


def fields(lat, lon):
    air = xr.DataArray(warmth(lat, lon) + 273.15, {"lat": lat, "lon": lon})
    level = {"u10": 3, "v10": -4, "msl": 101_000, "lsm": 0}
    return xr.Dataset({"t2m": air, "d2m": air - 1} | {k: air * 0 + v for k, v in level.items()})


@pytest.mark.parametrize("step", [0.25, 0.4, 2.5])
@pytest.mark.parametrize(("west", "order"), [(0, -1), (-180, 1), (180, -1)])
def test_any_global_grid_lands_in_place_across_its_seam(step, west, order):
    lat, lon = np.linspace(60, 90, round(30 / step) + 1), np.arange(0, 359.9, step)
    weather = to_weather(fields(lat[::order], (west + lon) % 360 if west > 0 else west + lon))
    np.testing.assert_allclose(weather["air_temperature_c"], warmth(LAT, LON), atol=0.02)
    np.testing.assert_allclose(weather["wind_speed_ms"], 5, atol=1e-4)
    assert weather["sea"].all()


@pytest.mark.parametrize("lon", [np.arange(-50.0, 31), np.r_[170.0:180, -180:-169]])
def test_nothing_is_made_up_outside_a_box(lon):
    weather = to_weather(fields(np.arange(70.0, 81), lon))
    known = weather["air_temperature_c"].notnull()
    assert known.sum() == 21 * (2 * len(lon) - 1)
    assert (weather["sea"] == known).all()


def test_weather_from_further_south_is_refused():
    with pytest.raises(BadInput, match="no grid north of 65N"):
        to_weather(fields(np.arange(30.0, 50), np.arange(10.0)))


def test_humidity_agrees_with_psychrometric_tables():
    assert relative_humidity(20, 10) == pytest.approx(52.5, abs=0.2)
    assert dew_point(-20, relative_humidity(-20, -23)) == pytest.approx(-23)
    assert dew_point_from_wet_bulb(20, 15) == pytest.approx(11.6, abs=0.2)
    assert relative_humidity(0, 0.3) == 100


def test_real_ecmwf_longitudes_start_at_the_date_line(real_data):
    land = read_grib(real_data / "ecmwf/ifs_20260404_00z_0h_lsm.grib2", south=60)["lsm"].squeeze()
    assert land.sel(lat=72, lon=[-40, 0, 100, -160]).values.round().tolist() == [1, 0, 1, 0]


def test_real_wind_components_that_share_a_message(real_data):
    run = read_grib(real_data / "gfs/gfs_20110110_12z_f120_2p5_surface.grib2")
    assert run["step"].values == [np.timedelta64(120, "h")]
    assert 3 < to_weather(run)["wind_speed_ms"].mean() < 10


def test_real_grib_1(real_data):
    era5 = read_grib(real_data / "era5/shapes/grib1_hourly_2t_2d_10u_10v_yukon_202301.grib")
    assert set(era5) == {"t2m", "d2m", "u10", "v10"}
    assert (era5["d2m"] <= era5["t2m"] + 0.1).all()

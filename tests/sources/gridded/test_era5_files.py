from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from iceblink.errors import BadInput
from iceblink.models.box import Box
from iceblink.sources.reanalysis.files import open_era5
from iceblink.sources.reanalysis.series import arctic_means, surface_months

# Variables, steps, the first time, and whether they are monthly means.
SHAPES = {
    "data_stream-moda_stepType-avgad.nc": ("ssrd", 204, "2008-01-01", True),
    "data_stream-moda_stepType-avgua.nc": ("t2m tcc u10 v10", 204, "2008-01-01", True),
    "era5_moda_2t_global_202210.grib": ("t2m", 1, "2022-10-01", True),
    "grib1_hourly_2t_2d_10u_10v_yukon_202301.grib": ("d2m t2m u10 v10", 744, "2023-01-01", False),
    "legacy_int16_expver_dim_monthly.nc": ("u100 v100", 514, "1979-01-01", True),
    "legacy_int16_u10_v10_t2m_tp.nc": ("t2m tp u10 v10", 3, "2023-01-06", False),
    "new_era5t_expver0005_instant.nc": ("u10 v10", 24, "2025-11-04", False),
    "new_global_t2m_scalar_expver.nc": ("t2m", 1, "2024-02-01T19", False),
    "new_zip_instant_accum_named_nc.nc": ("slhf sshf ssr sst str", 600, "2000-01-01T12", False),
}


@pytest.mark.parametrize("name", SHAPES)
def test_every_shape_opens_whole(name, real_data):
    fields = open_era5(real_data / "era5/shapes" / name)
    variables, steps, first, monthly = SHAPES[name]
    assert (" ".join(sorted(fields)), fields.sizes["time"]) == (variables, steps)
    assert (fields.indexes["time"][0], fields.attrs["monthly"]) == (pd.Timestamp(first), monthly)
    for field in fields.values():
        assert field.dims == ("time", "lat", "lon") and field.notnull().any(["lat", "lon"]).all()


def test_members_stamped_six_hours_apart_share_their_months(real_data, tmp_path):
    with ZipFile(path := tmp_path / "download.nc", "w") as archive:
        for member in (real_data / "era5/shapes").glob("data_stream-moda*"):
            archive.write(member, member.name)
    fields = open_era5(path)
    assert fields.sizes["time"] == 204 and fields[["t2m", "ssrd"]].to_array().notnull().all()


def test_a_file_that_fails_only_when_read_is_refused(station, real_data):
    intake = station.load("era5", real_data / "era5/shapes/damaged_opens_but_msl_unreadable.nc")
    assert "msl cannot be read: the file is damaged" in intake.problems[0] and not intake.stored


def test_a_month_of_hours_gives_its_wind(station, real_data):
    path = real_data / "era5/shapes/grib1_hourly_2t_2d_10u_10v_yukon_202301.grib"
    station.load("era5", path)
    hours, wind = open_era5(path), station.best("wind", Box(-90, 90, -180, 180))
    np.testing.assert_allclose(wind.values[0], np.hypot(hours.u10, hours.v10).mean("time"), 1e-4)


def test_a_sound_file_that_no_product_reads_says_so(station, real_data, caplog):
    intake = station.load("era5", real_data / "era5/shapes/legacy_int16_u10_v10_t2m_tp.nc")
    assert intake.stored == 1 and "no product reads t2m, tp, u10, v10" in caplog.text


def test_real_boxes_become_weather_with_land_in_place(station, real_data):
    assert not station.load("era5", *(real_data / "era5/arctic").glob("*2steps.nc")).problems
    weather = station.view().grid("era5", "weather")
    assert weather.sizes["time"] == 4
    assert weather.sea.sel(lat=70, lon=-5).all() and not weather.sea.sel(lat=72, lon=-40).any()
    assert (weather.air_temperature_c.sel(lat=72, lon=-40) < -15).all()


def test_a_real_joined_file_is_smooth_again(real_data):
    fields = open_era5(real_data / "era5/arctic/era5_20-80N_50W-0E_2012_2013_2steps.nc")
    for name in ("t2m", "d2m", "sst", "u10", "v10"):
        assert max(abs(fields[name].diff(axis)).max() for axis in ("lat", "lon")) < 14, name


def test_a_real_global_month_gives_the_arctic_mean(station, real_data):
    station.load("era5", real_data / "era5/shapes/era5_moda_2t_global_202210.grib")
    ours = station.view().table("era5", "arctic")["t2m"].item()
    theirs = pd.read_csv(real_data / "sea-ice/Arctic_domain_mean_monthly_1979_2021.csv")
    octobers = theirs[theirs["Date"].str.endswith("-10")]["t2m"][-10:]
    assert abs(ours - octobers.mean()) < 1.5


def test_values_that_overflowed_their_packing_are_restored(saved, caplog):
    lat, lon = np.arange(60.0, 90), np.arange(-20.0, 20)
    cold_corner = 250 + 0.7 * np.hypot(lat[:, None] - 60, lon + 20)
    axes = {"time": pd.date_range("2020", periods=2, freq="h"), "lat": lat, "lon": lon}
    t2m = xr.DataArray([cold_corner + 8, cold_corner], axes, name="t2m")
    packing = {
        "dtype": "int16",
        "scale_factor": 35 / 65536,
        "add_offset": 275,
        "_FillValue": -32767,
    }
    path = saved(t2m, encoding={"t2m": packing})
    np.testing.assert_allclose(open_era5(path)["t2m"], t2m, atol=0.01)
    assert "overflowed" in caplog.text


def month(**values):
    axes = {
        "time": [pd.Timestamp("2020")],
        "lat": np.arange(50.0, 91),
        "lon": np.arange(-180.0, 180, 10),
    }
    ones = xr.DataArray(np.ones((1, 41, 36)), axes)
    return xr.Dataset({name: value * ones for name, value in values.items()}, attrs={"monthly": 1})


@pytest.mark.parametrize(
    "fluxes",
    [
        {"strd": 200 * 86400, "ssrd": 50 * 86400, "tp": 0.0015, "sf": 0.001},
        {"avg_sdlwrf": 200, "avg_sdswrf": 50, "avg_tprate": 1.5 / 86400, "avg_tsrwe": 1 / 86400},
    ],
)
def test_predictors_have_the_papers_units(fluxes):
    row = arctic_means(month(d2m=273.15, sp=100_000, **fluxes)).drop(columns="time").iloc[0]
    expected = {"specific_humidity": 3.81, "surface_pressure": 1000, "LW_down": 200}
    assert dict(row) == pytest.approx(
        expected | {"SW_down": 50, "rainfall": 0.5, "snowfall": 1}, 1e-3
    )


def test_means_weigh_by_area_north_of_60():
    fields = month(t2m=250)
    fields["t2m"] += 20 * (fields.lat < 75.5)
    sine = np.sin(np.radians([59.5, 75.5]))
    expected = 250 + 20 * (sine[1] - sine[0]) / (1 - sine[0])
    assert arctic_means(fields)["t2m"].item() == pytest.approx(expected)


def test_a_predictor_in_another_unit_is_refused():
    with pytest.raises(BadInput, match="t2m comes to -12 K in 2020-01"):
        arctic_means(month(t2m=-12))


def test_monthly_components_never_pass_for_a_speed():
    assert [field.name for field in surface_months(month(u10=3, v10=4, msl=1e5))] == ["pressure"]

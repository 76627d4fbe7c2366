import gzip

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from iceblink.errors import BadInput
from iceblink.models.box import Box
from iceblink.sources.gridded import netcdf, normalise
from iceblink.sources.gridded.files import read_fields


def read(path, box=None, **arguments):
    (field,) = read_fields(path, arguments, box).values()
    return field


def timed(field, numbers, **attrs):
    return field.assign_coords(time=("time", numbers, attrs))


def end_stamped(field):
    data = timed(field, [31, 60, 91], units="days since 2020-01-01", bounds="time_bnds")
    return data.to_dataset().assign(time_bnds=(("time", "nv"), [[0, 31], [31, 60], [60, 91]]))


def axes_known_by_unit(field):
    field = field.rename(lat="y", lon="x")
    field["y"].attrs, field["x"].attrs = {"units": "degrees_north"}, {"units": "degree_E"}
    return field


SAME_FIELD = {
    "long names": lambda f: f.rename(lat="Latitude", lon="LONGITUDE", time="valid_time"),
    "axes known by unit": axes_known_by_unit,
    "0-360": lambda f: f.assign_coords(lon=f.lon % 360).sortby("lon"),
    "descending": lambda f: f.isel(lat=slice(None, None, -1), time=slice(None, None, -1)),
    "transposed": lambda f: f.transpose("lon", "time", "lat"),
    "mid-month": lambda f: f.assign_coords(time=f.time + pd.Timedelta(days=14.5)),
    "stamped at the end": end_stamped,
    "months since": lambda f: timed(f, [0.5, 1.5, 2.5], units="months since 2020-1-1"),
    "360-day": lambda f: timed(f, [29, 59, 89], units="days since 2020-01-01", calendar="360_day"),
    "digits": lambda f: timed(f, [20200101, 20200201, 20200301]),
    "kelvin": lambda f: (f + 273.15).assign_attrs(units="K"),
    "kelvin called celsius": lambda f: (f + 273.15).assign_attrs(units="degC"),
    "celsius called kelvin": lambda f: f.assign_attrs(units="kelvin"),
    "kelvin without a unit": lambda f: (f + 273.15).drop_attrs(),
    "fahrenheit": lambda f: (f * 1.8 + 32).assign_attrs(units="deg F"),
    "fill -999": lambda f: f.fillna(-999),
    "fill -99.9": lambda f: f.fillna(-99.9),
    "fill 9999": lambda f: f.fillna(9999),
    "fill 1e20": lambda f: f.fillna(1e20),
    "depths": lambda f: xr.concat([f - 3, f], pd.Index([50.0, 0.5], name="depth")),
    "repeated column": lambda f: xr.concat([f, f[..., :1].assign_coords(lon=[357.5])], "lon"),
}


@pytest.mark.parametrize("variant", SAME_FIELD.values(), ids=SAME_FIELD)
def test_a_field_saved_another_way_reads_the_same(variant, clean, saved):
    xr.testing.assert_allclose(read(saved(variant(clean))), clean, atol=1e-4)


@pytest.mark.parametrize(
    ("role", "label", "low", "high", "factor"),
    [
        ("ice", "%", 0, 100, 0.01),
        ("ice", "1", 0, 100, 0.01),
        ("ice", "percent", 0, 1, 1),
        ("pressure", "Pa", 99_000, 102_000, 0.01),
        ("pressure", "hPa", 99_000, 102_000, 0.01),
        ("pressure", "", 990, 999, 1),
        ("sla", "mm", -300, 300, 0.001),
        ("wind", "knots", 5, 30, 0.51444),
        ("chl", "kg m-3", 1e-7, 5e-6, 1e6),
        ("salinity", "1", 0.03, 0.036, 1000),
        ("wind_squared", "m**2 s**-2", 1, 6, 1),
        ("other", "furlongs", -5, 5, 1),
    ],
)
def test_units_are_converted(role, label, low, high, factor, clean, saved):
    values = np.linspace(low, high, clean.size).reshape(clean.shape)
    field = read(saved(clean.copy(data=values).assign_attrs(units=label)), role=role)
    assert field.name == role
    np.testing.assert_allclose(field, values * factor, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(
    ("change", "arguments", "cause"),
    [
        (lambda f: f + 273.15, {"unit": "degC"}, "cannot be sst in degC; it looks like K"),
        (lambda f: f + 100, {}, "runs from 99.* cannot be sst"),
        (lambda f: f.drop_attrs() + 20, {"role": "sla"}, "no unit; give --unit as one of cm, mm"),
        (lambda f: f.drop_attrs() + 2, {"role": "wind"}, "no unit; give --unit .*knots"),
        (lambda f: f.assign_attrs(units="m2/s2"), {"role": "wind"}, "--role wind_squared"),
        (lambda f: f * np.nan, {}, "all NaN in 2020-01, 2020-02, 2020-03"),
        (lambda f: f.rename("x1"), {}, "role of x1 is not known"),
        (lambda f: f, {"role": "salinty"}, "did you mean salinity"),
        (lambda f: f, {"variable": "sstt"}, "did you mean sst"),
        (lambda f: xr.Dataset({"a": f, "b": f}), {"role": "sst"}, "--variable .*: a, b"),
        (lambda f: f.expand_dims(member=[0, 1]), {}, "'member' has 2 entries"),
        (lambda f: f.drop_vars("lat"), {}, "no latitude and longitude"),
        (lambda f: f.assign_coords(lat=f.lat * 1e4), {}, "not all in degrees"),
        (lambda f: timed(f, [1, 2, 3]), {}, "days since"),
    ],
)
def test_what_cannot_be_settled_names_its_cause(change, arguments, cause, clean, saved):
    with pytest.raises(BadInput, match=cause):
        read(saved(change(clean)), **arguments)


def test_a_given_unit_settles_it(clean, saved):
    path = saved(clean.drop_attrs() + 20)
    np.testing.assert_allclose(
        read(path, role="Sea level anomaly", unit="CM"), clean / 100 + 0.2, 1e-5
    )


def test_an_empty_month_is_left_out_and_named(clean, saved, caplog):
    clean[1] = np.nan
    xr.testing.assert_equal(read(saved(clean)), clean[[0, 2]])
    assert "all NaN in 2020-02" in caplog.text


def test_days_become_months_but_a_few_days_do_not(clean, saved, caplog, monkeypatch):
    monkeypatch.setattr(normalise, "VALUES_AT_ONCE", 1)
    days = clean.reindex(time=pd.date_range("2020-01-01", "2020-03-09"), method="ffill")
    days[0, 1, 1] = -999
    days[31:60] += xr.DataArray(np.linspace(-1, 1, 29), dims="time")
    xr.testing.assert_allclose(read(saved(days)), clean[:2], atol=1e-5)
    assert "too few days in 2020-03" in caplog.text


@pytest.mark.parametrize(
    "axis",
    [
        ("month", np.arange(1, 13), {}),
        ("time", np.arange(1, 13), {}),
        ("time", 366 + 730.485 * np.arange(12), {"units": "hour since 0000-01-01 00:00:00"}),
        ("time", np.arange(12) + 0.5, {"units": "months since 1955-01-01", "climatology": "b"}),
    ],
)
def test_climatologies_are_not_dated(axis, clean, saved):
    typical = clean[0].drop_vars("time") + xr.DataArray(np.arange(12), dims=axis[0])
    field = read(saved(typical.assign_coords({axis[0]: axis}).rename("sst")))
    np.testing.assert_allclose(field.sel(month=4), clean[0] + 3, atol=1e-5)


def test_a_polar_grid_is_sampled_onto_latitudes(saved):
    x, y = np.meshgrid(*[np.arange(-15, 15.1, 0.5)] * 2)
    lat, lon = 90 - np.hypot(x, y), np.degrees(np.arctan2(y, x))
    place = {"lat": (("y", "x"), lat), "lon": (("y", "x"), lon)}
    field = read(saved(xr.Dataset({"siconc": (("y", "x"), (x + 15) / 30)}, place)))
    expected = ((90 - field.lat) * np.cos(np.radians(field.lon)) + 15) / 30
    assert field.sel(lat=slice(76, 90)).notnull().all()
    assert abs(field - expected).max() < 0.02


def test_a_box_keeps_its_part_only(clean, saved):
    path = saved(clean.assign_coords(lon=clean.lon % 360))
    xr.testing.assert_equal(read(path, Box(71, 73, -1, 1)), clean[:, 1:3, 2:4])


@pytest.mark.parametrize(
    ("spoil", "layout", "cause"),
    [
        (lambda content: content[:-40], "NETCDF3_CLASSIC", "cut short"),
        (lambda content: content[:-400], "NETCDF4", "cut short"),
        (gzip.compress, "NETCDF4", "gzip"),
        (lambda _: b"<html>Sign in</html>", "NETCDF4", "web page"),
    ],
)
def test_a_spoilt_file_is_refused(spoil, layout, cause, clean, saved):
    path = saved(clean, format=layout)
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(BadInput, match=cause):
        read(path)


def test_too_many_values_are_refused_unread(tmp_path):
    import netCDF4

    with netCDF4.Dataset(path := tmp_path / "vast.nc", "w") as file:
        for name, reach in (("lat", 90), ("lon", 179)):
            file.createDimension(name, 40_000)
            file.createVariable(name, "f8", name)[:] = np.linspace(-reach, reach, 40_000)
        file.createVariable("sst", "f4", ("lat", "lon"), zlib=True)
    with pytest.raises(BadInput, match=f"limit is {netcdf.MOST_VALUES:,}"):
        read(path)

import numpy as np
import pandas as pd
import pytest

from iceblink.errors import NotEnoughData
from iceblink.models.carbon.atmosphere import fit_air
from iceblink.models.carbon.features import as_month_numbers, as_times
from iceblink.models.carbon.geography import sea_masks
from iceblink.models.carbon.ice_outlook import extent_news, slopes
from iceblink.models.carbon.records import Record
from iceblink.simulation.co2 import xco2_ppm

MONTHS = np.arange(360, 540)
AHEAD = np.arange(540, 552)


def wandering(memory, cells=200):
    values = np.random.default_rng(0).normal(size=(len(MONTHS), 1, cells))
    for at in range(1, len(values)):
        values[at] += memory * values[at - 1]
    return Record("field", MONTHS, values + (MONTHS % 12)[:, None, None])


def test_the_last_anomaly_fades_as_it_did_in_the_past():
    record = wandering(0.7)
    last = record.values[-1] - record.usual[11]
    left = (record.expected(AHEAD) - record.usual) / last
    assert left[[0, 1, 11], 0, 0] == pytest.approx([0.7, 0.49, 0], abs=0.06)
    np.testing.assert_array_equal(record.expected(MONTHS[-3:]), record.values[-3:])


def test_a_short_record_gives_way_to_a_climatology():
    record = Record("wind", MONTHS[:2], np.full((2, 1, 1), 5.0), np.full((12, 1, 1), 8.0))
    assert record.expected(np.array([360, 362, 372])).ravel().tolist() == [5, 8, 8]


def test_gaps_are_filled_only_within_reach():
    values = np.full((1, 1, 30), np.nan)
    values[..., :3] = 7
    record = Record("field", MONTHS[:1], values)
    near = record.filled((60.0,), (111, 30)).values.ravel()
    assert near[4] == pytest.approx(7) and np.isnan(near[15])
    np.testing.assert_allclose(record.filled((60.0, 1500.0), (111, 30)).values, 7)


def sea_ice_forecast(extent, news, spread):
    mean = extent.expected(AHEAD).ravel() + news
    columns = {"mean": mean, "q10": mean - 1.28 * spread, "q90": mean + 1.28 * spread}
    return pd.DataFrame({"valid": as_times(AHEAD), **columns})


def test_the_sea_ice_forecast_counts_only_where_it_is_sharper_than_persistence():
    extent, months = wandering(0.5, cells=1), np.arange(538, 552)
    forecast = sea_ice_forecast(extent, news=2, spread=np.repeat([0.1, 5], 6))
    assert extent_news(extent, forecast, months) == pytest.approx([0] * 2 + [2] * 6 + [0] * 6)


def test_only_cells_that_have_followed_the_extent_follow_its_forecast():
    extent = wandering(0.5, cells=1)
    cover = np.concatenate([0.1 * extent.values, -extent.values, 0 * extent.values], axis=2)
    assert slopes(Record("ice", MONTHS, cover), extent, 541).ravel() == pytest.approx([0.1, 0, 0])


def air_record(first, last, amplitude, offset=0):
    months = pd.date_range(first, last, freq="MS")
    return pd.DataFrame({"time": months, "xco2_ppm": xco2_ppm(months, amplitude) + offset})


def test_the_station_is_carried_to_the_present_by_the_globe_and_beyond():
    station = air_record("1994-01", "2016-06", 7).drop(index=[30, 31, 100])
    air = fit_air([station, air_record("1980-01", "2023-09", 2, offset=-2)])
    months = pd.date_range("2016-01", "2024-12", freq="MS")
    np.testing.assert_allclose(air.xco2_ppm(as_month_numbers(months)), xco2_ppm(months), atol=0.5)


def test_one_month_of_air_grows_at_the_usual_rate_and_none_is_refused():
    air = fit_air([pd.DataFrame({"time": [pd.Timestamp("2020-01")], "xco2_ppm": [410.0]})])
    assert air.trend_ppm(np.array([600, 660])) == pytest.approx([410, 422])
    with pytest.raises(NotEnoughData, match="ingest co2"):
        fit_air([])


@pytest.mark.parametrize(
    ("lat", "lon", "seas"),
    [
        (75.5, -5.5, ["greenland"]),
        (68.5, 3.5, ["norwegian"]),
        (74.5, 35.5, ["barents"]),
        (84.5, 10.5, []),
        (65.5, 23.5, []),
    ],
)
def test_a_cell_lies_in_at_most_one_sea(lat, lon, seas):
    masks = sea_masks(np.array([lat]), np.array([lon]))
    assert [sea for sea, mask in masks.items() if mask[0]] == seas

import logging

import numpy as np
import pandas as pd
import pytest

from iceblink.models.box import Box
from iceblink.simulation import atmosphere
from iceblink.simulation.era5 import CACHE, KEY, PATH, Store
from iceblink.simulation.gridded import MID_MONTH, maps
from iceblink.simulation.server import Reply
from iceblink.sources.reanalysis.cds import find_account
from iceblink.sources.reanalysis.series import PREDICTORS
from iceblink.sources.source import Want


@pytest.fixture
def cds(station, server):
    station.wants = (Want("era5", "arctic", since=pd.Timestamp("2024-01-01")),)
    return Store(server, pd.Timestamp(station.now))


def pull(station, cds, period=None, **options):
    cds.now = pd.Timestamp(station.now)
    return station.pull("era5", cds.publish() | {"grid_step": 2} | options, period)


def arctic(station):
    return station.view().table("era5", "arctic").set_index("time")


def days(station):
    return station.view().grid("era5", "weather").indexes["time"].strftime("%m-%d %H").tolist()


def test_the_nine_predictors_come_in_a_few_jobs_and_only_once(station, cds):
    station.wants = (Want("era5", "arctic", since=pd.Timestamp("2017-01-01")),)
    assert not pull(station, cds).problems
    table = arctic(station)
    assert list(table) == list(PREDICTORS) and table.notna().all(axis=None)
    assert table.index.equals(pd.date_range("2017-01", "2024-02", freq="MS"))
    pull(station, cds)
    assert [len(job["year"]) for job in cds.jobs.values()] == [1, 5, 2]


def test_preliminary_months_are_overwritten_across_new_year(station, cds):
    station.wants, station.now = (Want("era5", "arctic", since=pd.Timestamp("2023")),), "2024-01-10"
    pull(station, cds)
    early = arctic(station)["t2m"]
    station.now = "2024-03-10"
    pull(station, cds)
    change = (arctic(station)["t2m"] - early).dropna()
    np.testing.assert_allclose(change, [0] * 10 + [-0.2, -0.2], atol=1e-3)


def test_weather_over_new_year_is_no_cross_product(station, cds):
    station.wants, station.now = (Want("era5", "weather"),), "2024-01-07T13:00"
    assert not pull(station, cds, days=4).problems
    assert days(station) == ["12-30 12", "12-31 12", "01-01 12", "01-02 12"]
    weather = station.view().grid("era5", "weather").isel(time=-1)
    truth = atmosphere.conditions(weather.time.values, weather.lat.values[:, None], weather.lon)
    np.testing.assert_allclose(weather.pressure_hpa, truth["pressure_hpa"], atol=0.1)


def test_days_trimmed_at_the_embargo_are_ordered_again(station, cds):
    station.wants, cds.now = (Want("era5", "weather"),), pd.Timestamp("2024-03-08")
    options = cds.publish() | {"days": 3, "grid_step": 2}
    assert not station.pull("era5", options).problems
    assert days(station) == ["03-02 12"]
    assert not station.pull("era5", options).problems  # nothing at all is out yet
    pull(station, cds, days=3)
    assert list(cds.jobs.values())[-1]["day"] == ["03", "04"]
    assert days(station) == ["03-02 12", "03-03 12", "03-04 12"]


def test_preliminary_days_are_pulled_once_more(station, cds):
    station.wants = (Want("era5", "weather"),)
    pull(station, cds, days=1)
    early = station.view().grid("era5", "weather").air_temperature_c
    station.now = "2024-07-10"
    pull(station, cds, days=1)
    pull(station, cds, days=1)
    change = station.view().grid("era5", "weather").air_temperature_c - early
    np.testing.assert_allclose(change, -0.2, atol=0.04)
    assert len(cds.jobs) == 3


def test_older_weather_comes_by_backfill(station, cds):
    station.wants = (Want("era5", "weather"),)
    pull(station, cds, period=("2020-02-29", "2020-03-01"), hours=[0, 12])
    assert days(station) == ["02-29 00", "02-29 12", "03-01 00", "03-01 12"]


def test_wind_is_a_mean_of_speeds_with_its_second_moment(station, cds):
    box = Box(60, 90, -40, 60)
    station.wants = (Want("era5", variables=("wind",), box=box, since=pd.Timestamp("2024")),)
    assert not pull(station, cds).problems
    for role, rtol in (("wind", 0.05), ("wind_squared", 0.1), ("pressure", 0.001)):
        field = station.best(role, box).values
        where = field.indexes["time"] + MID_MONTH, field.lat.values, field.lon.values
        assert len(field) == 2
        np.testing.assert_allclose(field, maps(role, *where, sea_only=False), rtol=rtol)


def test_a_queued_job_is_resumed_and_not_placed_again(station, cds):
    cds.queued_polls = 3
    intake = pull(station, cds, wait_seconds=0)
    assert (intake.stored, intake.problems) == (0, [])
    assert pull(station, cds).stored == 1
    assert len(cds.jobs) == 1
    assert not list(station.folder.glob("sources/era5/jobs/*"))


@pytest.mark.parametrize(("outcome", "placed"), [("failed", 3), ("rejected", 1)])
def test_a_failed_job_is_dropped_and_a_rejected_one_stops_the_ordering(
    station, cds, outcome, placed
):
    station.wants, cds.outcome = (Want("era5", "arctic", since=pd.Timestamp("2017")),), outcome
    problems = pull(station, cds).problems
    assert len(problems) == len(cds.jobs) == placed and outcome in problems[0]
    assert not list(station.folder.glob("sources/era5/jobs/*"))


@pytest.mark.parametrize(
    "lose",
    [
        lambda c: c.expired.update(c.jobs),
        lambda c: c.jobs.clear(),
        lambda c: c.foreign.update(c.jobs),
    ],
)
def test_an_expired_forgotten_or_foreign_job_is_placed_again(station, cds, lose):
    cds.queued_polls = 1
    pull(station, cds, wait_seconds=0)
    lose(cds)
    intake = pull(station, cds)
    assert (intake.stored, intake.problems) == (1, [])


@pytest.mark.parametrize(
    ("refusal", "advice"),
    [("required licences not accepted", "accept the"), ("cost limits exceeded", "too large")],
)
def test_each_403_gets_its_own_advice_once(station, cds, refusal, advice):
    station.wants, cds.refusal = (Want("era5", "arctic"),), refusal
    (problem,) = pull(station, cds).problems
    assert advice in problem


@pytest.mark.parametrize(("busy", "stored"), [(1, 1), (99, 0)])
def test_429_is_tried_again_but_not_for_ever(station, server, cds, busy, stored):
    options, replies = cds.publish(), [Reply(status=429)] * busy
    server.route(f"{PATH}/retrieve", lambda _: replies.pop() if replies else None)
    intake = station.pull("era5", options)
    assert intake.stored == stored and len(intake.problems) == 1 - stored
    assert sum(status == 429 for _, status in server.log) <= 2


def test_a_short_download_keeps_the_job(station, server, cds):
    replies = [b"PK"]
    server.route(CACHE, lambda _: replies.pop() if replies else None)
    assert "came with 2 of its" in pull(station, cds).problems[0]
    assert pull(station, cds).stored == 1 and len(cds.jobs) == 1


def test_no_key_is_no_pull_and_no_failure(station, server, cds, caplog):
    intake = pull(station, cds, key=None)
    assert (intake.stored, intake.problems, server.log, caplog.text) == (0, [], [], "")


@pytest.mark.parametrize(
    ("layout", "encoding"),
    [("url: {}\nkey: {}\n", "utf-8"), ('# CDS\r\nURL : {}/ \r\nkey:"{}" \r\n', "utf-16")],
)
def test_the_key_is_found_in_cdsapirc(station, cds, tmp_path, layout, encoding):
    url = cds.publish()["url"]
    (tmp_path / ".cdsapirc").write_bytes(layout.format(url, KEY).encode(encoding))
    assert station.pull("era5", {"url": url}).stored == 1


def test_the_address_in_cdsapirc_goes_with_its_key(tmp_path):
    (path := tmp_path / "rc").write_text("url: http://127.0.0.1:1/api\nkey: abc\n")
    assert find_account(None, None, path).url == "http://127.0.0.1:1/api"


@pytest.mark.parametrize(
    ("key", "cause"),
    [("wr0ng-k3y", "key was refused"), ("12:wr0ng-k3y", "retired"), ("wr0ng-k3y\nx", "stray")],
)
def test_a_bad_key_is_named_but_never_shown(station, cds, caplog, key, cause):
    caplog.set_level(logging.DEBUG)
    (problem,) = pull(station, cds, key=key).problems
    assert cause in problem and "wr0ng-k3y" not in problem + caplog.text


def test_the_key_goes_to_the_api_only(station, server, cds, caplog):
    caplog.set_level(logging.DEBUG)
    cds.queued_polls = 1
    pull(station, cds, wait_seconds=0)
    files = b"".join(path.read_bytes() for path in station.folder.rglob("*") if path.is_file())
    pull(station, cds)
    (download,) = (call for call, _ in server.log if call.path.startswith(CACHE))
    assert KEY not in caplog.text + repr(download) and KEY.encode() not in files

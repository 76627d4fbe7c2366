import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from iceblink.alerts import outbox
from iceblink.cli.main import app
from iceblink.models.visibility import calibration, dbn, fits, weather
from iceblink.models.visibility.diagnosis import fit_diagnosis
from iceblink.service import alerting, due, ingest, issuing, skill, verifying
from iceblink.service.home import Home
from iceblink.settings import load_settings
from iceblink.simulation import ecmwf, gfs, ghcnh, icoads
from iceblink.simulation.server import Server
from iceblink.storage import forecasts
from iceblink.storage.tables import LIVE

pytestmark = pytest.mark.xdist_group("visibility")  # One worker, so one fit.
NAME, ISSUED, DAY = "visibility", pd.Timestamp("2025-07-14"), pd.Timedelta(days=1)
MORNING = ISSUED + pd.Timedelta(hours=8)
COARSE = {"grid_step": 2.5, "analysis_days": 3, "analysis_hours": [12]}
BANK = {"type": "Polygon", "coordinates": [[[50, 69], [64, 69], [64, 72], [50, 72], [50, 69]]]}


def home_at(folder, server, now, providers=("gfs", "ecmwf"), **options):
    simulators = {"gfs": gfs, "ecmwf": ecmwf}
    sources = {name: {"urls": [f"{server.url}/down"], **COARSE} for name in simulators}
    sources |= {name: simulators[name].simulate(server, now, 2.5) | COARSE for name in providers}
    settings = {
        "clock": now,
        "simulated": True,
        "enabled": [NAME],
        "download": {"tries": 1},
        "sources": sources
        | {"ghcnh": ghcnh.simulate(server, now), "icoads": icoads.simulate(server, now)},
        "products": {NAME: {"effort": 0.05, **options}},
        "destinations": {"bridge": f"json://{server.url.removeprefix('http://')}/bridge"},
    }
    return Home(load_settings(folder, **settings))


def cycle(home, server, sources=("gfs", "ecmwf")):
    """Returns the current operational forecast and the messages delivered."""
    received = []
    server.route("/bridge", lambda call: received.append(json.loads(call.body)) or b"")
    for source in sources:
        ingest.pull(home, source)
    for order in due.due_orders(home, NAME):
        assert issuing.issue(home, order).problems == []
    assert alerting.raise_alerts(home, NAME) == []
    outbox.deliver(home.store, home.settings.destinations, home.now())
    return forecasts.load(home.store, forecasts.newest_live(home.store, NAME)), received


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    with Server() as server:
        home = home_at(tmp_path_factory.mktemp("home"), server, MORNING)
        return home, *cycle(home, server, home.product(NAME).sources)


@pytest.fixture
def folder(first, tmp_path):
    return shutil.copytree(first[0].settings.home, tmp_path / "home")


def test_a_new_home_issues_every_model_by_itself(first):
    home, forecast, _ = first
    issued = {issue.model for issue in forecasts.issues_of(home.store, NAME, ISSUED)}
    assert issued == {"operational", "dbn", "network", "climatology", "persistence", "gfs"}
    assert list(forecast.grid["lead"]) == list(range(0, 73, 6)) and not forecast.degraded
    assert forecast.details["calibration_pairs"] == 0 and "Not calibrated" in forecast.notes[0]
    assert forecast.details["evidence_days"] == {"gfs": 3}
    fog = forecast.grid["p_below_1km"]
    bank = fog.sel(lat=70, lon=57.5)
    assert bank[0] > 0.6 > 3 * fog.median() and bank[-1] < bank[0] - 0.1
    assert fog.sel(lat=72.5, lon=-40).isnull().all()


def test_the_fog_bank_is_one_short_message(first):
    (message,) = first[2]
    text = message["message"]
    assert "ALERT Kara Gate: very poor visibility (under 1 km)" in text
    assert "GFS run 14 Jul 00Z" in text and "not an official warning" in text
    assert len((message["title"] + text).encode()) < 1000


def test_ecmwf_stands_in_for_gfs(folder, server):
    forecast, _ = cycle(home_at(folder, server, MORNING + DAY, ["ecmwf"]), server)
    assert forecast.details["weather"] == "ecmwf" and not forecast.degraded
    assert forecast.details["evidence_days"] == {"gfs": 3, "ecmwf": 1}


def test_without_forecast_weather_the_dbn_issues_and_clears_nothing(first, folder, server):
    forecast, (message,) = cycle(home_at(folder, server, MORNING + DAY, []), server)
    assert forecast.degraded and "DBN alone" in forecast.notes[0]
    assert forecast.grid["p_below_1km"].std() < first[1].grid["p_below_1km"].std() / 2
    assert "NO GUIDANCE" in message["message"] and "ALL CLEAR" not in message["message"]


def test_a_users_area_is_forecast_and_alerted(folder, server):
    (folder / "Home bank.geojson").write_text(json.dumps(BANK))
    home = home_at(folder, server, MORNING, areas="Home bank.geojson", default_areas=False)
    forecast, (message,) = cycle(home, server, [])
    assert set(forecast.series["target"]) == {"home-bank"}
    assert "ALERT Home bank: very poor visibility (under 1 km) over 25%+" in message["message"]


def test_a_broken_areas_file_costs_only_its_own_areas(folder, server):
    (folder / "bank.geojson").write_text(json.dumps(BANK))
    (folder / "cut.geojson").write_text(json.dumps(BANK)[:30])
    home = home_at(folder, server, MORNING, areas=["cut.geojson", "bank.geojson"])
    rule = {"name": "fog", "product": NAME, "targets": ["cut", "bank"]}
    home = Home(home.settings.model_copy(update={"rules": (rule,)}))
    result = issuing.issue(home, issuing.Order(NAME, ISSUED, LIVE, ("operational",)))
    assert result.stored and "cut.geojson are not watched" in result.notes[1]
    assert alerting.raise_alerts(home, NAME) == [result.notes[1]]
    assert "bank" in {alert.target for alert in alerting.active_alerts(home)}


def test_backfilled_runs_calibrate_and_are_scored(folder, server, monkeypatch):
    monkeypatch.setattr(calibration, "FEWEST_PAIRS", 200)
    monkeypatch.setattr(calibration, "FEWEST_LOW_PAIRS", 10)
    home = home_at(folder, server, MORNING + 7 * DAY)
    for day in pd.date_range(end=ISSUED - 14 * DAY, periods=3, freq="7D"):
        assert not ingest.pull(home, "gfs", (day, day)).problems
    ingest.pull(home, "gfs")
    ingest.pull(home, "ghcnh")
    result = issuing.issue(home, issuing.Order(NAME, ISSUED + 7 * DAY, LIVE, ("operational",)))
    assert result.notes[0].startswith("Calibrated on")
    verifying.verify(home, NAME)
    scores = skill.skill(home, NAME, by=(), target=NAME).set_index("model")
    assert scores.loc["climatology", "brier_skill_1km"] == 0
    assert (
        scores.loc["operational", "rps"] < scores.loc[["climatology", "persistence"], "rps"].min()
    )


def test_era5_comes_first_as_evidence_and_joins_the_training(first, monkeypatch):
    home = first[0]
    stored = weather.fields

    def with_era5(view, source, series, since):
        if source != "era5":
            return stored(view, source, series, since)
        return (f for f in stored(view, "gfs", "analyses", since) if f["time"] < ISSUED - DAY)

    monkeypatch.setattr(weather, "fields", with_era5)
    workshop = issuing.workshop_for(home, issuing.Order(NAME, ISSUED, LIVE))
    model = workshop.model("operational")
    assert model.predict(workshop.job(model)).details["evidence_days"] == {"era5": 2, "gfs": 1}
    sea_temperature = fits.fit_dbns(workshop.job(model))["daily/emissions"][1]
    assert sea_temperature.shape == (dbn.BINS, 10) and np.ptp(sea_temperature, axis=1).max() > 0.01


def test_estimate_keeps_every_row_in_order(first, tmp_path):
    (tmp_path / "log.csv").write_text(
        "time,lat,lon,air_temperature_c,relative_humidity_pct,wind_speed_ms,pressure_hpa,remark\n"
        "2025-07-02 12:00,72,30,6,100,4,1005,wet\n"
        "2025-07-01 12:00,72,30,,,,,asleep\n"
        "2025-06-30 12:00,72,30,3,60,7,1015,dry\n"
    )
    workshop = issuing.workshop_for(first[0], issuing.Order(NAME, ISSUED, LIVE))
    rows = workshop.product.estimate(
        tmp_path / "log.csv", workshop.job(workshop.model("operational"))
    )
    assert list(rows["remark"]) == ["wet", "asleep", "dry"]
    wet, asleep, dry = rows[["p_below_1km", "p_below_2km", "p_below_4km"]].to_numpy()
    assert 0.4 < wet[0] <= wet[1] <= wet[2] and np.isnan(asleep).all() and dry[0] < 0.1


def command(home, monkeypatch, *words):
    monkeypatch.setenv("ICEBLINK_HOME", str(home.settings.home))
    monkeypatch.setenv("ICEBLINK_SIMULATED", "true")
    monkeypatch.setenv("ICEBLINK_CLOCK", MORNING.isoformat())
    monkeypatch.setenv("ICEBLINK_PRODUCTS__VISIBILITY__EFFORT", "0.05")
    return CliRunner().invoke(app, words, catch_exceptions=False)


def test_the_route_command_follows_the_ship(first, tmp_path, monkeypatch):
    (tmp_path / "east.csv").write_text("lat,lon\n70.4,57\n76,80\n80,110\n")
    words = "route", str(tmp_path / "east.csv"), "--speed", "9", "--format", "csv"
    result = command(first[0], monkeypatch, *words)
    rows = pd.read_csv(io.StringIO(result.stdout))
    assert (rows["time"][0], rows["visibility"][0]) == ("2025-07-14T08:00:00Z", "very poor")
    assert set(rows["visibility"][65:]) == {"no forecast"} and rows["note"][65] == "past 72 h"
    assert rows["simulated"].all() and "not an official warning" in result.stderr


def test_the_network_in_use_is_exported(first, monkeypatch):
    assert command(first[0], monkeypatch, "export-dbn").stdout.count("<DEFINITION>") == 14


def test_a_refit_is_judged_on_reports_that_it_did_not_see(first):
    workshop = issuing.workshop_for(first[0], issuing.Order(NAME, ISSUED, LIVE))
    job, reports = workshop.job(workshop.model("diagnosis")), weather.all_reports(workshop.view)
    sound = fits.fit_reports(job, 0.05)
    spoilt = fit_diagnosis(
        reports.assign(visibility_km=reports["visibility_km"].values[::-1]), 0, 0.05
    )
    assert sound["reports"] == (reports["time"] <= ISSUED - 30 * DAY).sum() < len(reports)
    assert fits.score_diagnosis(job, sound) < fits.score_diagnosis(job, spoilt) / 2


def test_of_overlapping_report_files_the_one_loaded_last_counts(make_home, tmp_path):
    home = make_home(clock=MORNING.to_pydatetime())
    header = "time,lat,lon,air_temperature_c,rh,wind_ms,pressure_hpa,vis_km"
    for km in range(1, 6):
        (path := tmp_path / f"log {km}.csv").write_text(
            f"{header}\n2025-07-01,72,30,6,99,4,999,{km}"
        )
        ingest.load_files(home, "reports", [path])
        reports = weather.all_reports(home.present_view(home.product(NAME)))
        assert list(reports["visibility_km"]) == [km]

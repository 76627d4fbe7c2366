import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from iceblink.errors import BadInput, NotPublished
from iceblink.service.home import Home
from iceblink.service.ingest import pull
from iceblink.settings import load_settings
from iceblink.simulation import ecmwf as simulated_ecmwf
from iceblink.simulation import gfs as simulated_gfs
from iceblink.simulation.atmosphere import FOG_BANK, conditions
from iceblink.simulation.server import Reply
from iceblink.simulation.weather_runs import messages
from iceblink.sources import ecmwf, gfs
from iceblink.sources.source import Want

RUN = pd.Timestamp("2026-08-10")
TODAY, YESTERDAY = "2026-08-10T00", "2026-08-09T00"
CENTRES = {"gfs": (gfs.SOURCE, simulated_gfs), "ecmwf": (ecmwf.SOURCE, simulated_ecmwf)}


def serve(name, server, now, change=None, **settings):
    served = CENTRES[name][1].simulate(server, now, resolution=5, change=change)
    return served | {"grid_step": 5, "analysis_days": 0} | settings


def local_file(hours, change=None, layout=simulated_gfs.LAYOUT):
    return b"".join(m for hour in hours for m in messages(layout, RUN, hour, 5, change).values())


@pytest.mark.parametrize("name", CENTRES)
def test_a_new_home_gets_the_newest_run_and_recent_analyses(name, server, shelf):
    source, settings = CENTRES[name][0], serve(name, server, shelf.now, analysis_days=1)
    assert shelf.pull(source, settings) == []
    assert sorted(shelf.parts[name, "analyses"]) == ["2026-08-09T12", TODAY]
    run = shelf.parts[name, "runs"][TODAY]
    assert dict(run.sizes) == {"time": 1, "step": 13, "lat": 6, "lon": 72}
    last = run.isel(time=0, step=-1)
    truth = conditions(RUN + pd.Timedelta("72h"), run.lat.values[:, None], run.lon.values, 72)
    for variable in truth.keys() - {"visibility_km", "ice_fraction"}:
        np.testing.assert_allclose(last[variable], truth[variable], atol=0.1, err_msg=variable)
    assert bool(last["model_visibility_km"].notnull().all()) == (name == "gfs")
    assert last["ice_fraction"].sel(lat=[70, 90], lon=0).values.round(2).tolist() == [0, 1]
    assert last["sea"].sel(lat=75, lon=[-40, 0]).values.tolist() == [False, True]
    assert all("range" in call.headers for call, _ in server.log if call.path[-1] != "x")
    server.log.clear()
    assert shelf.pull(source, settings) == []
    assert server.log == []


def test_the_second_centre_is_spared_unless_the_first_fails(server, shelf):
    settings = serve("ecmwf", server, shelf.now)
    shelf.parts["gfs", "runs"][TODAY] = None
    assert shelf.pull(ecmwf.SOURCE, settings) == []
    assert server.log == []
    shelf.parts["gfs", "runs"] = {YESTERDAY: None}
    shelf.pull(ecmwf.SOURCE, settings)
    assert list(shelf.parts["ecmwf", "runs"]) == [TODAY]


def test_an_unfinished_run_costs_one_request_and_the_one_before_is_taken(server, shelf):
    settings = serve("gfs", server, shelf.now)
    server.route(f"/gfs/{gfs.paths(RUN, 72)[0]}", lambda call: Reply(status=404))
    assert [type(error) for error in shelf.pull(gfs.SOURCE, settings)] == [NotPublished]
    assert list(shelf.parts["gfs", "runs"]) == [YESTERDAY]
    assert sum("20260810" in call.path for call, _ in server.log) == 1


def test_a_failing_mirror_is_passed_over_and_not_asked_again(server, shelf):
    settings = serve("gfs", server, shelf.now, analysis_days=1)
    server.route("/busy/", lambda call: Reply(status=503))
    assert (
        shelf.pull(gfs.SOURCE, settings | {"urls": [f"{server.url}/busy", *settings["urls"]]}) == []
    )
    assert sum(status == 503 for _, status in server.log) == 2  # one request, tried twice


def test_which_runs_a_backfill_and_a_six_hourly_product_ask_for(shelf):
    def asked(**details):
        request = shelf.request(gfs.SOURCE, **details)
        return [
            r.url.split("gfs.2026")[1][:7] for r in gfs.SOURCE.remotes(request) if not r.optional
        ]

    shelf.parts["ecmwf", "runs"]["2026-08-02T00"] = None
    period = (pd.Timestamp("2026-08-01"), pd.Timestamp("2026-08-03"))
    assert asked(period=period) == ["0803/00", "0801/00"]
    assert asked(period=(RUN, RUN + pd.Timedelta(days=5))) == ["0810/00"]
    shelf.now = pd.Timestamp("2026-08-10 12:00")
    assert asked(wants=(Want("gfs", variables=("00", "06", "12", "18")),))[0] == "0810/06"


def swapped(text):
    return (
        text.replace(":TMP:2 mb", ":X")
        .replace(":TMP:2 m above", ":Y")
        .replace(":X", ":TMP:2 m above ground")
    )


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text.replace("DPT", "RH"), "does not list d2m"),
        (swapped, "stale.*has t on isobaricInhPa"),
        (
            lambda text: text.replace(text.splitlines()[2].split(":")[1], "7"),
            "stale.*not one whole GRIB",
        ),
        (lambda text: "<html>Maintenance</html>", "not a readable index"),
    ],
)
def test_a_wrong_index_stores_nothing(edit, message, server, shelf):
    settings, layout = serve("gfs", server, shelf.now), simulated_gfs.LAYOUT
    shelf.parts["gfs", "runs"][YESTERDAY] = None
    index = edit(layout.write_index(RUN, 6, messages(layout, RUN, 6, 5)))
    server.route(f"/gfs/{gfs.paths(RUN, 6)[1]}", lambda call: index.encode())
    (failure,) = shelf.pull(gfs.SOURCE, settings)
    assert TODAY not in shelf.parts["gfs", "runs"]
    assert re.search(message, str(failure))


@pytest.mark.parametrize(("run", "hour"), [(RUN, 12), (RUN - pd.Timedelta(days=1), 6)])
def test_a_file_of_another_step_or_run_is_refused(run, hour, server, shelf):
    settings, layout = serve("gfs", server, shelf.now), simulated_gfs.LAYOUT
    shelf.parts["gfs", "runs"][YESTERDAY] = None
    other, (grib, index) = messages(layout, run, hour, 5), gfs.paths(RUN, 6)
    server.route(f"/gfs/{grib}", lambda call: b"".join(other.values()))
    server.route(f"/gfs/{index}", lambda call: layout.write_index(RUN, 6, other).encode())
    (failure,) = shelf.pull(gfs.SOURCE, settings)
    assert f"the file has t2m of {run:%Y-%m-%d} 00Z +{hour} h" in str(failure)


def without(name, at):
    return lambda hour, fields: {k: v for k, v in fields.items() if (k, hour) != (name, at)}


def scaled(name, factor, offset=0):
    return lambda hour, fields: fields | {name: fields[name] * factor + offset}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: local_file(range(0, 67, 6)), r"lacks \+72 h; a file must"),
        (lambda: local_file(range(0, 73, 6), without("d2m", 30)), r"lacks d2m at \+30 h"),
        (lambda: local_file([0], without("v10", 0)), "lacks v10"),
        (lambda: local_file([0], scaled("t2m", 1, -273.15)), "t2m .* not in K"),
        (lambda: local_file([0], scaled("msl", 0.01)), "msl .* not in Pa"),
        (lambda: local_file([0], scaled("vis", 0.001)), "vis .* not in m"),
        (lambda: local_file([0], scaled("siconc", 100)), "siconc .* not in 0-1"),
        (lambda: local_file([0])[:-50], "cut short"),
        (lambda: local_file([0], layout=simulated_ecmwf.LAYOUT), "centre ecmf, not gfs"),
        (lambda: b"<html></html>", "no GRIB message"),
    ],
)
def test_a_file_that_is_not_whole_is_refused(content, message, shelf):
    with pytest.raises(BadInput, match=message):
        shelf.read(gfs.SOURCE, content())


def test_a_home_stores_the_fallback_compactly_when_the_first_centre_is_down(server, tmp_path):
    now = pd.Timestamp("2026-08-10 09:00")
    sources = {name: serve(name, server, now, grid_step=1) for name in CENTRES}
    download = {"tries": 1}
    home = Home(load_settings(tmp_path, clock=now, sources=sources, download=download, enabled=()))
    server.route("/gfs/", lambda call: Reply(status=503))
    assert "HTTP 503" in pull(home, "gfs").problems[0]
    assert pull(home, "ecmwf").stored == 2
    largest = max(tmp_path.rglob("*.nc"), key=lambda path: path.stat().st_size)
    run = xr.load_dataset(largest)
    assert (run.attrs["provider"], run.sizes["step"]) == ("ecmwf", 13)
    assert largest.stat().st_size < run.nbytes / 4
    assert pull(home, "gfs").problems == []  # the run is held, so nothing more is asked


def test_the_simulated_fog_bank_stands_all_year():
    weather = conditions(pd.date_range("2025", "2026", freq="31h"), *FOG_BANK, lead_hours=72)
    assert weather["visibility_km"].max() < 0.5
    assert weather["relative_humidity_pct"].min() > 99


def test_ecmwf_renamed_its_short_runs():
    assert "/scda/20260511060000-6h-scda-fc" in ecmwf.paths(pd.Timestamp("2026-05-11T06"), 6)[0]
    assert "/oper/20260512060000-6h-oper-fc" in ecmwf.paths(pd.Timestamp("2026-05-12T06"), 6)[0]


def test_real_indexes(real_data):
    spans = gfs.parse_index((real_data / "gfs/20250801_gfs.t00z.pgrb2.0p25.f007.idx").read_text())
    assert spans["t2m"] == (418201888, 418725309)
    assert set(spans) == set(gfs.CENTRE.fields)
    assert sum(stop - start for start, stop in spans.values()) < 5.5e6
    spans = ecmwf.parse_index((real_data / "ecmwf/ifs_0p1_20261102_06z_0h_sfc.index").read_text())
    assert set(spans) == set(ecmwf.CENTRE.fields)


def test_the_real_gfs_analysis_has_land_and_ice_in_their_places(real_data, shelf):
    (batch,) = shelf.read(gfs.SOURCE, real_data / "gfs/gfs_20170322_00z_2p50_f000_full.grib2")
    weather = batch.data.isel(time=0)
    assert (batch.series, batch.part) == ("analyses", "2017-03-22T00")
    greenland, norwegian_sea = weather.sel(lat=72, lon=-40), weather.sel(lat=68, lon=0)
    assert not greenland["sea"]
    assert norwegian_sea["sea"]
    assert greenland["air_temperature_c"] < -20 < 3 < norwegian_sea["surface_temperature_c"]
    assert weather["ice_fraction"].sel(lat=85).min() > 0.7

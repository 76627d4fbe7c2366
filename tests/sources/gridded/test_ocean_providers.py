import numpy as np
import pandas as pd
import pytest

from iceblink.models.box import Box
from iceblink.models.fields import all_fields
from iceblink.service.ingest import request_for
from iceblink.simulation import copernicus, oisst, wind
from iceblink.simulation.gridded import MID_MONTH, maps
from iceblink.simulation.server import Reply
from iceblink.sources.source import Want

SEAM = Box(72, 84, -8, 14)
DATE_LINE = Box(60, 70, 172, -170)
SINCE = pd.Timestamp("2023-01-01")


def want(station, source, *roles, box=SEAM, since=SINCE):
    station.wants = (Want(source, variables=roles, box=box, since=since),)


def stored(station, role, box=SEAM):
    return all_fields(station.view(), role, box)[0].values


def assert_true_to_the_ocean(field, atol=1e-3):
    where = field.indexes["time"] + MID_MONTH, field.lat.values, field.lon.values
    truth = maps(field.name, *where, sea_only=field.name != "pressure")
    np.testing.assert_allclose(field, truth, atol=atol)


def span(field):
    return field.indexes["time"][[0, -1]].strftime("%Y-%m").tolist()


@pytest.mark.parametrize(
    ("box", "source", "roles", "last", "atol"),
    [
        (SEAM, "oisst", ("sst", "ice"), "2024-02", 1e-3),
        (DATE_LINE, "oisst", ("sst",), "2024-02", 1e-3),
        (DATE_LINE, "altimetry", ("sla",), "2024-02", 0.01),
        (SEAM, "wind", ("wind",), "2023-12", 1e-3),
        (SEAM, "wind", ("pressure",), "2024-02", 1e-3),
    ],
)
def test_a_box_over_either_seam_arrives_whole(station, box, source, roles, last, atol):
    want(station, source, *roles, box=box)
    assert not station.pull(source).problems
    for role in roles:
        field = stored(station, role, box)
        assert span(field) == ["2023-01", last]
        eastwards = np.sort((field.lon.values - box.west) % 360)
        assert np.diff([0, *eastwards, box.width]).max() <= 2
        assert_true_to_the_ocean(field, atol)


def test_oisst_gives_the_land(station):
    want(station, "oisst", "sst")
    station.pull("oisst")
    land = stored(station, "land")
    assert (land.sel(lat=78.5, lon=13.5), land.sel(lat=73.5, lon=0.5)) == (1, 0)


def test_only_new_months_and_those_open_to_revision_are_pulled(station, server):
    want(station, "oisst", "sst", since=pd.Timestamp("2022-01-01"))
    station.pull("oisst")
    for now, years in (("2024-03-20", []), ("2024-04-10", [2023, 2024]), ("2024-07-10", [2024])):
        station.now = now
        server.log.clear()
        station.pull("oisst")
        assert sorted({int(call.parameters["time_end"][0][:4]) for call, _ in server.log}) == years
    assert span(stored(station, "sst")) == ["2022-01", "2024-06"]


def test_a_new_year_not_yet_published_is_no_failure(station):
    want(station, "oisst", "sst", "ice")
    station.now = "2024-02-01"
    assert not station.pull("oisst").problems
    assert span(stored(station, "sst")) == ["2023-01", "2023-12"]


def test_older_years_come_by_backfill(station):
    want(station, "oisst", "sst")
    station.pull("oisst", period=("1975-01-01", "1982-06-30"))
    assert span(stored(station, "sst")) == ["1981-09", "1982-12"]


def test_a_revision_with_an_empty_month_is_refused(station, monkeypatch):
    want(station, "oisst", "sst", since=pd.Timestamp("2024-01-01"))
    station.pull("oisst")

    def without_january(role, times, lat, lon):
        return np.where(times.month.values[:, None, None] == 1, np.nan, maps(role, times, lat, lon))

    monkeypatch.setattr(oisst, "maps", without_january)
    station.now = "2024-04-10"
    (problem,) = station.pull("oisst").problems
    assert "lost most of the values stored for 2024-01" in problem
    assert span(stored(station, "sst")) == ["2024-01", "2024-02"]


def test_a_mean_of_vectors_is_refused_and_pressure_still_comes(station, server):
    want(station, "wind", "wind", "pressure")
    options = wind.simulate(server, pd.Timestamp(station.now), steadiness=1)
    (problem,) = station.pull("wind", options).problems
    assert "not its mean speed" in problem
    assert [name.split("/")[0] for name in station.view().series("wind")] == ["pressure"]


def test_a_page_in_place_of_an_axis_is_named(station, server):
    want(station, "altimetry", "sla")
    options = station.simulate("altimetry")
    server.route("/", lambda _: Reply(b"<html>Down for maintenance</html>"))
    assert "other than its time axis" in station.pull("altimetry", options).problems[0]


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("oisst", "sst reaches 2024-02"),
        ("altimetry", "sla reaches 2024-03-08"),
        ("wind", "pmsl reaches 2024-02"),
        ("copernicus", "duacs_nrt reaches 2024-02"),
        ("era5", "accepted"),
    ],
)
def test_probes(station, name, said):
    want(station, name, "sla")
    with request_for(station.home(**{name: station.simulate(name)}), name) as (source, request):
        assert said in source.probe(request)


def test_copernicus_gives_each_role_and_never_splices_products(station):
    roles = ("sst", "sst_error", "salinity", "mld", "ssh", "ice", "chl_model", "sla")
    want(station, "copernicus", *roles)
    assert not station.pull("copernicus").problems
    view = station.view()
    for role in roles:
        assert_true_to_the_ocean(all_fields(view, role, SEAM)[0].values)
    heights = {field.product: span(field.values)[1] for field in all_fields(view, "sla", SEAM)}
    assert heights == {"duacs": "2023-05", "duacs_nrt": "2024-02"}
    assert station.pull("copernicus").stored == 0


def test_copernicus_without_an_account_is_not_opened(station):
    want(station, "copernicus", "sla")
    intake = station.pull("copernicus", {"open_dataset": "absent:open_dataset"})
    assert (intake.stored, intake.problems) == (0, [])


def test_copernicus_takes_the_clients_own_variables(station, monkeypatch):
    want(station, "copernicus", "sla")
    for name, value in copernicus.ACCOUNT.items():
        monkeypatch.setenv(f"COPERNICUSMARINE_SERVICE_{name.upper()}", value)
    (problem,) = station.pull("copernicus", {"open_dataset": "absent:open_dataset"}).problems
    assert "iceblink[copernicus]" in problem


def test_a_copernicus_password_is_in_no_message(station):
    want(station, "copernicus", "salinity")
    options = station.simulate("copernicus") | {"password": "hunter2"}
    (problem,) = station.pull("copernicus", options).problems
    assert "invalid password ***" in problem and "hunter2" not in problem


def test_a_copernicus_dataset_being_updated_does_not_stop_the_others(station, monkeypatch):
    original = copernicus.open_dataset

    def updating(dataset_id, **asked):
        if "phy_my" in dataset_id and asked["raise_if_updating"]:
            raise RuntimeError("the dataset is being updated")
        return original(dataset_id, **asked)

    monkeypatch.setattr(copernicus, "open_dataset", updating)
    want(station, "copernicus", "salinity", "chl_model")
    assert "glorys: RuntimeError" in station.pull("copernicus").problems[0]
    assert span(stored(station, "chl_model"))[0] == "2023-01"

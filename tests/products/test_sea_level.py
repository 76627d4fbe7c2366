import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shapely
from sqlmodel import select
from support import run_cycle

from iceblink import Archive
from iceblink.alerts.assess import Outlook
from iceblink.errors import BadInput
from iceblink.models.box import Box
from iceblink.products.sea_level import HIGH_WATER
from iceblink.service import ingest, issuing, verifying
from iceblink.service.home import Home
from iceblink.simulation import psmsl
from iceblink.storage import forecasts
from iceblink.storage.tables import Score

NOW, ISSUED = pd.Timestamp("2024-10-06"), pd.Timestamp("2024-10-01")
PRODUCT = "sea-level"


@pytest.fixture
def gauges_only(make_home, tmp_path):
    """A home that has PSMSL alone. `changed` replaces the files of some stations."""

    def make(changed=None, **options):
        stations = [
            replace(station, first_year=max(2010, station.first_year))
            for station in psmsl.STATIONS[:3]
        ]
        stations += psmsl.STATIONS[8:]
        files = {station.id: psmsl.data_file(psmsl.levels(station, NOW)) for station in stations}
        path = tmp_path / "rlr_monthly.zip"
        path.write_bytes(psmsl.extraction(stations, files | (changed or {}), NOW))
        home = make_home(clock=NOW.to_pydatetime(), products={PRODUCT: options})
        assert not ingest.load_files(home, "psmsl", [path], ISSUED).problems
        return home

    return make


def operational(home, issued=ISSUED, kind="live"):
    assert not issuing.issue(home, issuing.Order(PRODUCT, issued, kind, ("operational",))).problems
    issues = forecasts.issues_of(home.store, PRODUCT, issued)
    return forecasts.load(home.store, [each for each in issues if each.model == "operational"][-1])


def regions(forecast):
    return {name: site["region"] for name, site in forecast.details["gauges"].items()}


def test_a_cycle_from_the_providers_to_regions_that_last(simulated_home):
    home = simulated_home(PRODUCT, NOW)
    assert run_cycle(home, PRODUCT) == []
    issued = {each.model for each in forecasts.issues_of(home.store, PRODUCT, ISSUED)}
    assert issued == {
        "trend-season",
        "damped-persistence",
        "pooled",
        "bridge",
        "gru",
        "operational",
    }
    live = operational(home)
    assert "up to 2024-09" in " ".join(live.notes)
    assert not live.degraded
    named = set(regions(live).values())
    assert len(named) > 2 and named <= set(live.series["target"])

    product = home.product(PRODUCT)
    areas = product.areas(home.present_view(product))
    lat, lon = areas["gauge-9007"].outline.points[0][0]
    outline = areas[regions(live)["gauge-9007"]].outline.polygons
    assert shapely.intersects_xy(outline, lon, lat).any()

    earlier = operational(home, pd.Timestamp("2023-03-01"), "hindcast")
    assert regions(earlier) == regions(live)
    assert set(earlier.series.groupby("target")["lead"].min()) <= {-14, -15}
    assert named <= set(verifying.observations(home, PRODUCT)["target"])

    verifying.verify(home, PRODUCT)
    scored = home.store.all(select(Score).where(Score.target.in_(named)))
    (definition,) = {json.loads(score.extras)["definition"] for score in scored}
    assert definition.startswith("map-")

    settings = home.settings
    options = {PRODUCT: settings.products[PRODUCT] | {"regions_edition": 2}}
    anew = Home(settings.model_copy(update={"products": options}))
    assert named.isdisjoint(regions(operational(anew)).values())


def test_the_gru_keeps_to_its_heights_when_another_product_becomes_the_best(simulated_home):
    home = simulated_home(PRODUCT, "2027-01-02")
    assert run_cycle(home, PRODUCT) == []
    issued = forecasts.issues_of(home.store, PRODUCT, pd.Timestamp("2026-12"))
    assert "gru" in {each.model for each in issued}


def test_psmsl_alone_issues_the_gauges_and_names_the_rest(gauges_only):
    home = gauges_only({9003: b"2001.0417; broken"})
    forecast = operational(home)
    rows = Archive(home.settings.home).query(PRODUCT, target="gauge-9002")
    assert rows["lead"].tolist() == list(range(-7, 37))
    assert set(rows["last_observed"]) == {"2024-01"}
    assert rows.loc[rows["lead"] == 1, "valid"].item() == ISSUED
    np.testing.assert_allclose(rows["anomaly"], rows["mean"] - rows["usual"], atol=0.11)
    assert rows["mean"].between(6800, 7400).all()
    assert set(forecast.series["target"]) == {"gauge-9001", "gauge-9002"}
    notes = " ".join(forecast.notes)
    assert "gauge-9003: its data file is damaged" in notes
    assert "five years: gauge-9009" in notes
    assert "no regions yet" in notes


def test_truth_is_never_filled(gauges_only):
    reported = psmsl.levels(psmsl.STATIONS[0], NOW)["2010":]
    truth = verifying.observations(gauges_only(), PRODUCT).query("target == 'gauge-9001'")
    assert reported.isna().any()
    assert dict(zip(truth["valid"], truth["value"], strict=True)) == reported.dropna().to_dict()


def test_the_default_alert_ignores_autumn_and_sees_an_anomaly(gauges_only):
    home = gauges_only()
    forecast = operational(home)

    def chances(series):
        outlook = Outlook(ISSUED, NOW, replace(forecast, series=series), pd.DataFrame, str)
        return [
            finding.probability for finding in home.product(PRODUCT).assess(HIGH_WATER, outlook)
        ]

    rows = forecast.series
    assert max(chances(rows)) < HIGH_WATER.clears_at
    raised = rows.assign(**{name: rows[name] + 150 for name in rows.filter(regex="^q")})
    assert min(chances(raised)) > HIGH_WATER.probability


def test_a_coast_is_a_name_a_box_or_geojson(gauges_only, tmp_path):
    ring = [[-10, 42], [0, 42], [0, 50], [-10, 50], [-10, 42]]
    (file := tmp_path / "biscay.geojson").write_text(
        json.dumps({"type": "Polygon", "coordinates": [ring]})
    )
    box = {"south": 42, "north": 50, "west": -10, "east": 0}
    for coast, gauge in (("Norway", 9011), (box, 9010), (str(file), 9010)):
        home = gauges_only(coast=coast)
        assert set(operational(home).series["target"]) == {f"gauge-{gauge}"}
    assert home.product(PRODUCT).inputs[1].box == Box(**box)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"coast": "mediteranean"}, "mediterranean or norway"),
        ({"coast": {"south": 50, "north": 40, "west": 0, "east": 9}}, "south < north"),
        ({"coast": "absent.geojson"}, "cannot be read"),
        ({"regions": 30}, "less than or equal to 25"),
    ],
)
def test_bad_settings_name_their_cause(make_home, options, cause):
    with pytest.raises(BadInput, match=cause):
        make_home(products={PRODUCT: options}).product(PRODUCT)


def test_a_lagging_gauge_is_scored_over_its_whole_gap(gauges_only, tmp_path):
    home, later = gauges_only(), NOW + pd.DateOffset(years=2)
    first_unreported = operational(home).series.query("target == 'gauge-9003'")["valid"].min()
    files = {each.id: psmsl.data_file(psmsl.levels(each, later)) for each in psmsl.STATIONS}
    (path := tmp_path / "later.zip").write_bytes(psmsl.extraction(psmsl.STATIONS, files, later))
    home = Home(home.settings.model_copy(update={"clock": later.to_pydatetime()}))
    ingest.load_files(home, "psmsl", [path])
    verifying.verify(home, PRODUCT)
    scores = home.store.all(select(Score).filter_by(target="gauge-9003"))
    assert min(score.valid for score in scores) == first_unreported

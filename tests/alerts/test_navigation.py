import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from iceblink.alerts.areas import Area, by_target, default_areas
from iceblink.alerts.assess import Outlook
from iceblink.alerts.geojson import Feature
from iceblink.alerts.navigation import assess, chance_field
from iceblink.alerts.voyage import timetable, visibility_along
from iceblink.errors import BadInput
from iceblink.models.contract import Forecast
from iceblink.models.visibility.calibration import LEADS
from iceblink.models.visibility.issue import as_grid
from iceblink.models.visibility.weather import Cells
from iceblink.products.visibility import FOG
from iceblink.web.polar import alert_map, project

ISSUED = pd.Timestamp("2025-07-01")
LAT, LON = np.arange(65, 90.5, 1.0), np.arange(-180, 180, 2.0)
SEA = ~((LAT[:, None] > 68) & (LAT[:, None] < 82) & (LON > -56) & (LON < -24))
AREAS = by_target(default_areas())


def grid_of(fog):
    """`fog` broadcasts to (leads, lat, lon); the rest of the chance is on good visibility."""
    cells = Cells(LAT, LON, SEA, *np.nonzero(SEA))
    chance = np.broadcast_to(fog, (len(LEADS), *SEA.shape))[:, SEA, None]
    chances = chance * np.eye(10)[2] + (1 - chance) * np.eye(10)[8]
    return as_grid(chances, cells, ISSUED, LEADS, np.array(0.0))


def during(*leads):
    return 0.1 + 0.65 * np.isin(LEADS, leads)[:, None, None]


def outlook(fog, hours_later=6):
    forecast = Forecast(pd.DataFrame(), ISSUED, grid_of(fog), details={"weather": "gfs"})
    return Outlook(ISSUED, ISSUED + pd.Timedelta(hours=hours_later), forecast, pd.DataFrame, str)


def finding(target, fog, hours_later=6, **changes):
    rule = FOG.model_copy(update={"targets": (target,), **changes})
    return assess(rule, outlook(fog, hours_later), AREAS)[0]


def test_a_message_says_where_when_how_likely_how_poor_and_from_which_run():
    assert finding("kara-gate", during(18, 24, 30, 66, 72)).text == (
        "Kara Gate: very poor visibility (under 1 km), chance up to 75%, from 01 Jul 18:00 "
        "until 02 Jul 06:00, again from 03 Jul 18:00 UTC (GFS run 01 Jul 00Z)"
    )
    assert "until at least 04 Jul 00:00 UTC" in finding("kara-gate", during(66, 72)).text
    assert "poor visibility or worse (under 3.7 km)" in finding("kara-gate", 0.9, below=3.7).text


@pytest.mark.parametrize(
    ("leads", "changes", "alerts"),
    [
        ((24,), {}, False),
        ((24, 36), {}, False),
        ((24, 30), {}, True),
        ((0, 6), {}, False),
        ((24,), {"options": {"hours": 0}}, True),
        ((24, 30), {"options": {"hours": 12}}, False),
        ((24, 30), {"within": 24}, False),
    ],
)
def test_fog_must_last_and_lie_ahead(leads, changes, alerts):
    assert (finding("long-strait", during(*leads), **changes).probability >= 0.5) == alerts


def test_an_all_clear_names_fog_that_is_too_brief_to_alert():
    assert "briefly a 75% chance around 01 Jul 06:00" in finding("kara-gate", during(0, 6)).text
    assert "10% chance at most" in finding("kara-gate", during()).text


def test_an_area_alerts_on_a_quarter_of_its_surface_not_of_its_cells():
    assert finding("metarea-xxi", 0.9 * (LAT[:, None] >= 80)).probability == 0
    assert finding("metarea-xxi", 0.9 * (LAT[:, None] <= 70)).probability > 0.89
    assert finding("metarea-xxi", 0.9 * (np.abs(LON) >= 170)).probability > 0.89


def test_a_route_that_leaves_the_grid_is_cleared_only_as_far_as_the_grid_goes():
    coast = Area("Coast", Feature(lines=(np.array([[60.0, 4], [70, 15]]),)))
    *defaults, own = assess(FOG, outlook(0.0), AREAS | by_target([coast]))
    assert own.text.startswith("Coast, north of 65N only: 0% chance")
    assert not any("only" in each.text for each in defaults)


def test_an_area_without_sea_is_not_judged_and_so_never_cleared():
    inland = Area("Ice cap", Feature(points=(np.array([[75.0, -40]]),)))
    assert assess(FOG, outlook(0.0), by_target([inland])) == []


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"options": {"hour": 6}}, "did you mean hours"),
        ({"options": {"area_share": 25}}, "shares"),
        ({"below": None, "above": 5}, "needs `below`"),
        ({"targets": ("kara-gates",)}, "did you mean kara-gate"),
    ],
)
def test_a_wrong_rule_is_explained(changes, cause):
    with pytest.raises(BadInput, match=cause):
        assess(FOG.model_copy(update=changes), outlook(0.0), AREAS)


@pytest.mark.parametrize(("km", "expected"), [(0.1, 0), (0.35, 0.25), (9, 0.5), (35, 0.75)])
def test_a_threshold_between_edges_is_interpolated(km, expected):
    field = chance_field(grid_of(0.5), km)
    assert (
        field[:, SEA.ravel()] == pytest.approx(expected) and np.isnan(field[:, ~SEA.ravel()]).all()
    )


def test_a_voyage_meets_the_fog_of_the_hour_that_it_is_there():
    stops = timetable(np.array([[72.0, 170], [72, -150]]), ISSUED - pd.Timedelta(hours=1), knots=9)
    rows = visibility_along(stops, grid_of(during(24) * (LON < 0) + during(24) * (LON > 170)), 0.4)
    rows = rows.set_index((rows["time"] - ISSUED) / pd.Timedelta(hours=1))
    assert rows["distance_nm"].iloc[-1] == pytest.approx(728.5, abs=1)
    assert rows.loc[[18, 21, 24], "p_below_1km"].tolist() == pytest.approx(
        [0.1, 0.425, 0.75], abs=1e-3
    )
    assert rows.loc[[18, 24, 72], "visibility"].tolist() == ["good", "very poor", "good"]
    assert rows.loc[[-1, 73], "note"].tolist() == ["before the forecast", "past 72 h"]
    assert (rows.loc[73:, "visibility"] == "no forecast").all() and rows.loc[
        73:, "median_km"
    ].isna().all()


def test_land_and_waters_off_the_grid_are_never_clear():
    rows = visibility_along(
        timetable(np.array([[63.0, -40], [75, -40]]), ISSUED, 20), grid_of(0.0), 0.4
    )
    assert set(rows.loc[rows["lat"] < 64.5, "note"]) == {"outside the grid"}
    assert set(rows.loc[rows["lat"] > 69, "note"]) == {"on land"}
    assert set(rows.loc[rows["note"] != "", "visibility"]) == {"no forecast"}
    assert set(rows.loc[rows["lat"].between(65, 68), "visibility"]) == {"good"}


@pytest.mark.parametrize("knots", [0, -3, 500, np.nan, 1e-9])
def test_an_impossible_speed_is_refused(knots):
    with pytest.raises(BadInput, match="knots"):
        timetable(np.array([[70.0, 0], [75, 0]]), ISSUED, knots)


def test_the_map_is_small_and_shows_fog_on_its_side_of_the_pole():
    odd = Area(r"$\frac{$", Feature(lines=(np.array([[60.0, 0], [80, 10]]),)))
    picture = alert_map(outlook(0.9 * ((LON > 60) & (LON < 120))), [*AREAS.values(), odd])
    pixels = np.asarray(Image.open(io.BytesIO(picture)).convert("RGB"), int)[60:600]
    dark_blue = (pixels[..., 0] < 30) & (pixels[..., 2] > 60)
    assert len(picture) < 60_000 and project(np.array(70), np.array(90))[0] > 0
    assert dark_blue[:, 330:].sum() > 20_000 > 20 * dark_blue[:, :300].sum()

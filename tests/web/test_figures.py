import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from small_archive import TRUTH, level
from support import at, discharge, publish, run_cycle

from iceblink.archive import parse_query
from iceblink.errors import BadInput
from iceblink.models.contract import LEVELS, QUANTILES
from iceblink.models.scores import NORMAL_QUANTILES
from iceblink.web import gallery, records, site, words
from iceblink.web.charts.chart import Chart, blank, png
from iceblink.web.charts.globe import Globe, _land_at


def numbers(home, kind, *asked, **more):
    return gallery.numbers(home, kind, parse_query(*asked, **more))


def test_a_past_issue_is_shown_against_what_then_happened(small_home):
    rows = numbers(small_home, "fan", "sea-ice", issued="2025-07").set_index("valid")
    seen = rows["observed"].dropna()
    assert (seen.index[0], seen.index[-1]) == (pd.Timestamp("2023-07"), pd.Timestamp("2025-09"))
    np.testing.assert_allclose(seen, level(seen.index))
    assert rows["q50"].first_valid_index() == pd.Timestamp("2025-07")


def test_the_usual_range_knows_only_the_thirty_years_before_the_issue(small_home):
    rows = numbers(small_home, "fan", "sea-ice", issued="2025-07").set_index("valid")
    truth = TRUTH["sea-ice"].query("target == 'north'").set_index("valid")["value"]
    augusts = truth["1995-08":"2024-08"][::12]
    shown = rows.loc["2025-08-01", ["usual_low", "usual", "usual_high"]]
    np.testing.assert_allclose(shown.astype(float), augusts.quantile([0.1, 0.5, 0.9]))


def test_a_point_is_shown_against_the_reports_in_its_cell_only(small_home):
    here, there = (
        numbers(small_home, "fan", "visibility", issued="2025-10-09", at=at)["observed"]
        for at in ("71,62", "70,90")
    )
    assert list(here.dropna()) == [3, 0.4] and there.isna().all()


def test_the_evolution_has_each_issue_and_the_outcome(small_home):
    rows = numbers(small_home, "evolution", "sea-ice", valid="2025-08")
    assert list(rows["lead"]) == [4, 3, 2, 1]
    assert set(rows["observed"]) == set(level(pd.DatetimeIndex(["2025-08"])))


def test_the_map_without_a_time_is_the_worst_of_all(small_home):
    worst = numbers(small_home, "map", "visibility")["p_below_1km"]
    first, last = (
        numbers(small_home, "map", "visibility", valid=day)["p_below_1km"]
        for day in ("2025-10-10", "2025-10-13")
    )
    assert worst.equals(first) and (last < first).all()


@pytest.mark.parametrize("floor", [-np.inf, 0.2])
def test_a_calibrated_forecast_looks_reliable_and_a_biased_one_does_not(floor):
    observed = np.random.default_rng(1).normal(size=20_000)
    rows = pd.DataFrame(dict(zip(QUANTILES, NORMAL_QUANTILES.clip(floor), strict=True)), observed)
    good, bad = (
        records._of_quantiles(rows.assign(observed=(observed + bias).clip(floor)))["observed"]
        for bias in (0, 0.6)
    )
    np.testing.assert_allclose(good, LEVELS, atol=0.04)
    assert (bad < np.array(LEVELS) - 0.02).all()


def test_a_record_keeps_to_recent_issues_when_scores_are_many(small_home, monkeypatch):
    monkeypatch.setattr(records, "MOST_SCORES", 12)
    recent = records._recent(small_home, parse_query("sea-ice", issued="all"))
    assert recent.issued == (pd.Timestamp("2025-07"), pd.Timestamp("2025-09"))


def test_the_coasts_are_where_they_belong():
    lat, lon = np.array([[72, -40], [40, -4], [-80, 0], [35, 18], [70, 0], [60, 179.99]]).T
    assert list(_land_at(lat, lon)) == [1, 1, 1, 0, 0, 0]


@pytest.mark.parametrize("corners", [[[65, -30], [85, 50]], [[-70, 170], [-60, -170]]])
def test_the_projection_has_north_up_and_can_be_undone(corners):
    globe = Globe(positions := np.array(corners, float))
    x, y = globe.project(*positions.T)
    assert x[0] < x[1] and y[0] < y[1]
    np.testing.assert_allclose(np.column_stack(globe._unproject(x, y)), positions)


def test_simulated_data_are_marked_in_the_picture_itself():
    chart = Chart("Title", "", [], pd.DataFrame, lambda: blank(3))
    real, simulated = (Image.open(io.BytesIO(png(chart, mark))) for mark in (False, True))
    middle = (0, real.height // 3, real.width, 2 * real.height // 3)
    assert len(real.crop(middle).getcolors()) == 1 < len(simulated.crop(middle).getcolors())


def test_an_issue_has_pictures_for_prefect(small_home):
    pictures = dict(gallery.issue_pictures(small_home, "carbon", pd.Timestamp("2025-10")))
    assert len(pictures) == 2 and all(each.startswith(b"\x89PNG") for each in pictures.values())


def test_a_figure_credits_its_provider_and_follows_the_archive(river, server):
    query = parse_query("river")
    assert gallery.chart(river, "fan", query).credits == ["Your own gauges"]
    publish(server, discharge("2020-03"))
    run_cycle(at(river, "2020-04-05"), "river")
    assert "Apr 2020" in gallery.chart(river, "fan", query).subtitle


def test_publishing_replaces_only_its_own_files(river, tmp_path, monkeypatch):
    monkeypatch.setattr(gallery, "picture", lambda *_: b"")
    (folder := tmp_path / "site").mkdir()
    (folder / "CNAME").write_text("mine")
    with pytest.raises(BadInput, match="holds other files"):
        site.publish(river, folder)
    (folder / site.MANIFEST).write_text("old.html")
    (folder / "old.html").touch()
    site.publish(river, folder)
    assert (folder / "CNAME").read_text() == "mine" and not (folder / "old.html").exists()
    assert not any(str(tmp_path) in page.read_text() for page in folder.glob("*.html"))


def test_numbers_and_units_read_well():
    assert words.unit("mmol m-2 day-1") == "mmol m⁻² day⁻¹"
    assert [words.number(x, 1, True) for x in (-0.01, 0.26, np.nan)] == ["0.0", "+0.3", ""]
    assert words.position(-66.5, 302.5) == "66.5°S 57.5°W"

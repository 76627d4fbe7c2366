from dataclasses import replace

import carbon_data
import numpy as np
import pandas as pd
import pytest
from carbon_data import SETTINGS, field, load
from support import at, run_cycle

from iceblink.alerts.assess import Outlook
from iceblink.archive import Archive
from iceblink.errors import BadInput, NotEnoughData
from iceblink.models.carbon import ice_outlook
from iceblink.models.carbon.features import as_month_numbers
from iceblink.models.carbon.records import Record
from iceblink.models.contract import QUANTILES
from iceblink.products.carbon import RULES, assess
from iceblink.service import ingest, issuing, skill, verifying
from iceblink.service.estimating import estimate
from iceblink.service.home import Home
from iceblink.simulation import socat
from iceblink.simulation.world import write_settings

ISSUED = pd.Timestamp("2014-01-01")
SAMPLES = socat.samples(2008, 2014)


def forecast_of(home, model="operational", issued=ISSUED):
    workshop = issuing.workshop_for(home, issuing.Order("carbon", issued, "hindcast"))
    outcome = issuing.predict(workshop, workshop.model(model), {})
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def filled_home(folder, last="2014-12", roles=("sst", "ice", "wind"), **options):
    write_settings(folder, {"products": {"carbon": SETTINGS | options}})
    home = Home.open(folder)
    samples = SAMPLES[SAMPLES["time"] <= last]
    load(home, "pco2", samples.drop(columns=["sss", "mld_m", "chl_mg_m3"]))
    for role in roles:
        assert not load(home, "grid", field(role, "2004-01", last)).problems
    return home


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return filled_home(tmp_path_factory.mktemp("carbon"))


@pytest.fixture(scope="module")
def forecast(home):
    return forecast_of(home)


def test_a_keyless_home_issues_flux_and_is_scored_by_the_next_release(simulated_home, server):
    options = {"box": carbon_data.BOX, "first_year": 2007}
    home = simulated_home("carbon", "2010-05-10", products={"carbon": options})
    keyless = ("socat", "co2", "oisst", "wind")
    assert not [problem for name in keyless for problem in ingest.pull(home, name).problems]
    assert not run_cycle(home, "carbon", offline=True)
    rows = Archive(home.settings.home).query("carbon", "barents")
    assert rows["lead"].tolist() == list(range(-11, 13))
    assert (rows["mean"] < 0).all() and not rows["degraded"].any()
    later = at(home, "2010-06-25")
    socat.simulate(server, later.now())
    ingest.pull(later, "socat")
    assert verifying.verify(later, "carbon") == 2
    scores = skill.skill(later, "carbon", ["lead"])
    assert set(scores["model"]) == {"operational", "trend-season"}
    assert scores["lead"].max() == -4  # December 2009


def test_an_issue_has_three_maps_at_sea_and_totals_that_add_them_up(forecast):
    grid, rows = forecast.grid, forecast.series.set_index(["target", "lead"])
    assert dict(grid.sizes) == {"valid": 24, "lat": 8, "lon": 40} and not forecast.degraded
    assert grid["flux_mean"].sel(lat=68.5, lon=20.5).isnull().all()
    assert grid.sel(lat=slice(69, None)).notnull().all().to_dataarray().all()
    ratio = grid["pco2_mean"] / grid["fco2_mean"]
    assert 1.003 < ratio.min() < ratio.max() < 1.005
    area_m2 = 111_195**2 * np.cos(np.radians(grid["lat"]))
    december = (grid["flux_mean"].sel(valid="2013-12-01") * area_m2).sum() * 31 * 12.011e-15
    assert rows.loc[("box", 0), "mean"] == pytest.approx(december.item(), rel=1e-3)


def test_an_issue_sees_nothing_of_its_own_month_or_later(forecast, tmp_path):
    blind = forecast_of(filled_home(tmp_path, last="2013-12"))
    pd.testing.assert_frame_equal(blind.series, forecast.series)
    assert blind.grid.identical(forecast.grid)


def test_months_whose_samples_were_seen_are_not_scored(home):
    assert not issuing.issue(home, issuing.Order("carbon", ISSUED, "hindcast")).problems
    verifying.verify(home, "carbon")
    assert skill.skill(home, "carbon", ["lead"])["lead"].min() == 1


def test_without_wind_there_is_no_flux_and_the_issue_says_why(tmp_path):
    made = forecast_of(filled_home(tmp_path, roles=("sst", "ice")), "trend-season")
    assert made.degraded and "No flux for 24 months, which have no wind field." in made.notes
    assert "flux_mean" not in made.grid and set(made.series["unit"]) == {"uatm"}


def test_stale_fields_degrade_an_issue(home):
    made = forecast_of(home, "trend-season", pd.Timestamp("2015-06-01"))
    assert made.degraded and "No wind field after 2014-12: its usual values stand in." in made.notes


def test_the_papers_networks_map_the_past_and_z3_serves_the_polar_night(tmp_path, monkeypatch):
    from iceblink.models.carbon import paper

    fit, tiny = paper.fit_network, paper.Search(1, 1, 2, 8, 2)
    monkeypatch.setattr(paper, "fit_network", lambda *given: fit(*given[:3], tiny, 0))
    home = filled_home(tmp_path, roles=("sst", "salinity", "mld"), published="small")
    chlorophyll = field("chl")
    load(home, "grid", chlorophyll.where(chlorophyll["time.month"].isin(range(3, 10))))
    z2, z3 = (forecast_of(home, name).grid["fco2_mean"] for name in ("z2", "z3"))
    assert z2["lead"].max() == 0
    assert (abs(z2 - z3).max(["lat", "lon"]) > 0).values.tolist() == [
        3 <= m <= 9 for m in range(1, 13)
    ]
    with pytest.raises(NotEnoughData, match="z1 needs fields of chl_model"):
        forecast_of(home, "z1")


def test_a_forecast_of_more_ice_covers_more_of_that_sea_in_that_month(tmp_path, monkeypatch):
    box = {"south": 74, "north": 81, "west": 0, "east": 35}
    home = filled_home(tmp_path, last="2013-12", box=box)
    cover = field("ice", "2004-01", "2013-12").sel(lon=slice(20, None)).mean(["lat", "lon"])
    extent = Record("extent", as_month_numbers(cover["time"]), cover.to_numpy()[:, None, None])
    high = extent.usual[2].item() + 0.1
    march = pd.DataFrame(
        {"valid": [pd.Timestamp("2014-03")], "mean": high, "q10": high, "q90": high}
    )
    before = forecast_of(home).grid
    monkeypatch.setattr(ice_outlook, "regional_forecasts", lambda _: {"barents": (extent, march)})
    after = forecast_of(home).grid
    more = (after["ice_fraction"] - before["ice_fraction"]).to_series().dropna()
    valid, _, lon = zip(*more[more != 0].index, strict=True)
    assert more.min() == 0 and set(valid) == {pd.Timestamp("2014-03")} and min(lon) > 16
    assert after["flux_mean"].sum() > before["flux_mean"].sum()


@pytest.mark.parametrize(("rule", "spreads"), [(RULES[0], -4), (RULES[1], 4)])
def test_only_an_uptake_far_outside_the_usual_range_alerts(forecast, rule, spreads):
    def chances(rows):
        outlook = Outlook(ISSUED, ISSUED, replace(forecast, series=rows), pd.DataFrame, str)
        return {each.target: each.probability for each in assess(rule, outlook)}

    rows = forecast.series.copy()
    assert max(chances(rows).values()) < rule.probability
    odd = (rows["target"] == "barents") & (rows["lead"] == 0)
    rows.loc[odd, list(QUANTILES)] += spreads * rows.loc[odd, "usual_spread"].item()
    assert [sea for sea, chance in chances(rows).items() if chance > 0.5] == ["barents"]


def test_estimate_keeps_every_row_and_follows_a_rows_own_air(home, tmp_path):
    (path := tmp_path / "cruise.csv").write_text(
        "time,lat,lon,sst_c,xco2_ppm,note\n"
        "2013-07-04,70.2,355,8,400,=1+1\n"
        "2013-07-04,,355,8,400,lost\n"
        "2012-01,72,10,,,dark\n"
        "2013-07-04,70.2,-5,8,440,more\n"
    )
    rows = estimate(at(home, "2014-01-20"), "carbon", path)
    assert rows["note"].tolist() == ["'=1+1", "lost", "dark", "more"]
    mean, low, high = (rows[f"fco2_{name}"].to_numpy() for name in ("mean", "q10", "q90"))
    assert ((low < mean) & (mean < high)).tolist() == [True, False, True, True]
    assert mean[3] / mean[0] == pytest.approx(1.1, abs=0.005)


def test_each_sea_has_an_outline(home):
    areas = home.product("carbon").areas(None)
    assert areas["box"].outline.polygons[0].bounds == (-10, 68, 30, 76)
    assert areas["barents"].outline.polygons[0].bounds[2] == 30


@pytest.mark.parametrize(
    ("box", "cause"),
    [({"south": 68.5}, "whole degrees"), ({"south": -80, "west": -180}, "at most 6000 cells")],
)
def test_a_box_that_cannot_be_mapped_is_refused(make_home, box, cause):
    with pytest.raises(BadInput, match=cause):
        make_home(products={"carbon": {"box": carbon_data.BOX | box}}).product("carbon")

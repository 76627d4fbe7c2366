import io

import numpy as np
import pandas as pd
import pytest

from benchmarks.sea_ice.memory import Runner, TableView
from iceblink.errors import NotEnoughData
from iceblink.models.contract import QUANTILES, Job
from iceblink.models.sea_ice.observations import WEATHER_SERIES, observe
from iceblink.models.sea_ice.published import fitting
from iceblink.models.sea_ice.published.anomalies import climate
from iceblink.models.sea_ice.published.catalogue import MODELS, catalogue
from iceblink.models.sea_ice.published.recipes import PAPER, stronger
from iceblink.models.sea_ice.published.rows import Form, make_rows

MONTHS = pd.date_range("1979-01", "2012-12", freq="MS")
ISSUE = pd.Timestamp("2010-06-01")
SMALL = catalogue("small")
NAMES = [model.name for model in SMALL]


def made_up_tables():
    """A season and a persistent anomaly. The weather of two months before drives the Kara Sea."""
    random = np.random.default_rng(0)
    shocks, anomalies = random.normal(0, 0.1, (len(MONTHS), 3)), np.zeros((len(MONTHS), 3))
    for month in range(1, len(MONTHS)):
        anomalies[month] = 0.85 * anomalies[month - 1] + shocks[month]
    season = np.cos(2 * np.pi * (MONTHS.month.to_numpy() - 3) / 12)[:, None]
    extent = (np.array([11, 3, 0.5]) + season * [4, 1, 2] + anomalies).clip(min=0)
    ice = pd.DataFrame(extent, columns=["north", "kara", "bering"]).assign(time=MONTHS)
    ice.loc[107:108, ["north", "kara", "bering"]] = np.nan
    weather = pd.DataFrame({"time": MONTHS, "t2m": 260 - 20 * np.roll(shocks[:, 1], -2)})
    return ice, weather


ICE, WEATHER = made_up_tables()


def tables(ice=ICE, weather=None):
    return {"nsidc": {"monthly/north": ice}, "era5": {WEATHER_SERIES: weather}}


def observations(issued="2013-01", **parts):
    return observe(TableView(tables(**parts), pd.Timestamp(issued)))


@pytest.fixture(scope="module")
def runner():
    return Runner(tables(), SMALL)


def test_all_nine_are_offered_and_the_networks_are_scored():
    assert [model.name for model in MODELS] == NAMES == list(PAPER)
    scored = [model.name for model in MODELS if model.score]
    assert (len(NAMES), scored) == (9, ["ali-lstm", "cnn-lstm", "bilstm", "lstm"])


@pytest.mark.parametrize("name", NAMES)
def test_each_model_issues_a_bounded_distribution_near_the_truth(runner, name):
    forecast = runner.forecast(name, ISSUE)
    rows = forecast.series
    quantiles = rows[list(QUANTILES)].to_numpy()
    truth = ICE.melt("time").set_index(["variable", "time"])["value"]
    errors = rows["mean"] - truth[list(zip(rows.target, rows.valid, strict=True))].to_numpy()
    assert len(rows) == 36
    assert quantiles.min() >= 0
    assert (np.diff(quantiles) >= 0).all()
    assert np.sqrt((errors**2).mean()) < 0.35
    assert 0.3 < (rows.q90 - rows.q10)[rows.target == "north"].mean() < 0.9
    assert rows.query("target == 'bering' and lead == 4").q95.item() < 0.01  # Always empty then.
    assert "ice alone" in forecast.notes[-1]
    np.savez(io.BytesIO(), allow_pickle=False, **runner.weights(name, ISSUE))


@pytest.mark.parametrize("name", NAMES)
def test_each_method_learns_persistence(name):
    recipe, ice = stronger("full" if "lstm" in name else "small")[name], observations()
    weights = fitting.fit(recipe, ice.before(pd.Timestamp("2005-01")), seed=0)
    extent, origins = ice.monthly.to_numpy(), np.arange(312, 407)
    errors = fitting.forecast(recipe, weights, ice, origins).mean[:, 0] - extent[origins + 1]
    usual = (climate(extent).expected[: len(extent)] - extent)[origins + 1]
    assert (errors**2).mean() < 0.65 * (usual**2).mean()


@pytest.mark.parametrize("form", [Form(), PAPER["mlr"].form, PAPER["hmm"].form])
def test_a_row_sees_nothing_after_its_origin(form):
    origin = np.array([300])
    cut, whole = (
        make_rows(observations(issued, weather=WEATHER), form, origin, ["t2m"])
        for issued in (MONTHS[301], "2013-01")
    )
    for part in ("window", "flat", "centre", "unit", "scatter"):
        np.testing.assert_allclose(getattr(cut, part), getattr(whole, part), atol=1e-9)
    assert np.isnan(cut.targets).all()
    assert np.isfinite(whole.targets).all()


def test_held_out_targets_are_never_trained_on():
    fitted, held = make_rows(observations(), Form(), np.arange(408), []).complete().split(36)
    assert fitted.origin.max() + 12 == held.origin.min()
    assert len(np.unique(held.origin)) == 36


def test_the_score_prefers_trained_weights_to_spoilt_ones(runner):
    model, weights = runner.models["cnn-lstm"], runner.weights("cnn-lstm", ISSUE)
    spoilt = {name: values + 1 if "bias" in name else values for name, values in weights.items()}
    job = Job(TableView(tables(), pd.Timestamp("2010-01")), 0, lambda name: weights)
    assert 0 < model.score(job, weights) < model.score(job, spoilt)


def test_weather_is_used_when_it_is_there_and_named_when_it_stops():
    recipe, origins = stronger()["blr"], np.arange(312, 407)
    errors = []
    for ice in (observations(), observations(weather=WEATHER)):
        weights = fitting.fit(recipe, ice.before(pd.Timestamp("2005-01")), seed=0)
        found = fitting.forecast(recipe, weights, ice, origins).mean[
            :, 0, ice.targets.index("kara")
        ]
        errors.append(((found - ICE.kara[origins + 1]) ** 2).mean())
    assert errors[1] < 0.9 * errors[0]
    runner = Runner(tables(weather=WEATHER[WEATHER.time < "2010-05"]), SMALL)
    assert runner.forecast("blr", ISSUE).notes[-1] == "Uses ERA5 predictors of 2010-04."
    assert "missing for 2010-05" in runner.forecast("blr", pd.Timestamp("2010-07")).notes[-1]


def test_a_stale_series_starts_from_its_own_last_month(runner):
    stale = ICE.assign(kara=ICE.kara.where(ICE.time < "2010-04"))
    found = Runner(tables(stale), SMALL).forecast("mlr", ISSUE)
    rows = found.series.query("target == 'kara'")
    earlier = runner.forecast("mlr", pd.Timestamp("2010-04")).series.query("target == 'kara'")
    np.testing.assert_allclose(rows[list(QUANTILES)][:10], earlier[list(QUANTILES)][2:])
    assert len(rows) == 12
    assert found.degraded


def test_a_series_that_was_constant_does_not_spoil_the_others(runner):
    waking = ICE.assign(bering=ICE.bering.where(ICE.time >= "2000", 0.0))
    found, usual = (
        each.forecast("mlr", ISSUE).series.query("target == 'north'")["mean"]
        for each in (Runner(tables(waking), SMALL), runner)
    )
    np.testing.assert_allclose(found, usual, atol=0.15)


def test_a_short_record_is_refused():
    with pytest.raises(NotEnoughData, match="13 years"):
        Runner(tables(ICE[ICE.time >= "2000"]), SMALL).forecast("lstm", ISSUE)


@pytest.mark.parametrize("name", NAMES)
def test_the_shortest_accepted_record_works(name):
    found = Runner(tables(ICE[ICE.time >= "1997"]), SMALL).forecast(name, ISSUE)
    assert len(found.series) == 36

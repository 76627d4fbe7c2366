from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scores.continuous import quantile_score, rmse
from scores.probability import crps_for_ensemble
from support import at, discharge, publish, run_cycle

from iceblink import Archive
from iceblink.models import scores
from iceblink.models.contract import LEVELS, Model
from iceblink.service import due, ingest, issuing, verifying
from iceblink.storage import queries

OB = queries.Query("river", "ob", "operational", queries.ALL)


def observed_in_march(home):
    rows = queries.scores(home.store, OB)
    return rows.loc[rows.valid == "2020-03-01", "observed"].tolist()


@pytest.mark.usefixtures("each_database")
def test_a_forecast_is_scored_on_arrival_and_again_on_revision(river_home, server):
    run_cycle(home := river_home(), "river")
    assert observed_in_march(home) == []
    for day, value in ((5, 120), (6, 125)):
        publish(server, discharge("2020-03", ob=value))
        run_cycle(later := at(home, f"2020-04-{day:02}"), "river")
        assert observed_in_march(home) == [value]
    assert verifying.verify(later, "river") == 0
    publish(server, discharge("2020-02"))
    run_cycle(at(home, "2020-04-07"), "river")
    assert observed_in_march(home) == []


def test_a_target_that_is_defined_otherwise_is_not_scored(river_home):
    ingest.pull(home := river_home(), "discharge")
    product = home.product("river")

    def predict(job):
        forecast = product.models()[0].predict(job)
        return replace(forecast, series=forecast.series.assign(definition=forecast.series.target))

    models = [product.models()[0], Model("operational", predict)]
    home._products["river"] = replace(
        product,
        models=lambda: models,
        observe=lambda view: product.observe(view).assign(definition="ob"),
    )
    issuing.issue(
        home, issuing.Order("river", pd.Timestamp("2019-01"), "hindcast", ("operational",))
    )
    verifying.verify(home, "river")
    assert set(Archive(home.settings.home).skill("river").target) == {"ob"}


def test_skill_is_beside_the_baseline_and_counts_what_is_missing(river_home):
    ingest.pull(home := river_home(), "discharge")
    orders = due.hindcast_orders(home, "river", pd.Timestamp("2017-01"), pd.Timestamp("2019-12"))
    for order in orders[:10] + orders[12:]:
        issuing.issue(home, order)
    issuing.issue(home, issuing.Order("river", orders[10].issued, "hindcast", ("climatology",)))
    verifying.verify(home, "river")
    table = Archive(home.settings.home).skill("river").set_index(["model", "target", "lead"])
    ours, base = table.loc["operational", "ob", 1], table.loc["climatology", "ob", 1]
    rows = queries.scores(home.store, OB).query("lead == 1")
    assert ours.rmse == pytest.approx(rmse(xr.DataArray(rows["mean"]), xr.DataArray(rows.observed)))
    assert (ours["count"], ours.missing, ours.missing_issues, base.missing_issues) == (34, 1, 2, 1)
    assert ours.crps_skill_low < ours.crps_skill < ours.crps_skill_high
    assert ours.rmse_skill > 0 and base.rmse_skill == 0


def test_pinball_and_crps_agree_with_the_scores_package():
    generator = np.random.default_rng(0)
    observed = generator.normal(0.3, 1.1, 300)
    quantiles = np.tile(scores.NORMAL_QUANTILES, (300, 1))
    truth = xr.DataArray(observed, dims="case")
    theirs = [
        quantile_score(xr.DataArray(column, dims="case"), truth, level).item()
        for column, level in zip(quantiles.T, LEVELS, strict=True)
    ]
    assert scores.pinball(quantiles, observed).mean(axis=0) == pytest.approx(theirs)
    ensemble = xr.DataArray(generator.normal(size=(300, 300)), dims=("case", "member"))
    exact = crps_for_ensemble(ensemble, truth, "member", method="fair").item()
    assert scores.crps(quantiles, observed).mean() == pytest.approx(exact, rel=0.03)


@pytest.mark.parametrize(
    ("quantiles", "threshold", "below", "expected"),
    [
        (scores.NORMAL_QUANTILES, 1.0, True, 0.8413),
        (scores.NORMAL_QUANTILES, 2.5, False, 0.0062),
        ([0, 0, 0, 0, 0, 0, 0], 0.0, True, 0),
        ([0, 0, 0, 0, 0, 0, 0], 0.0, False, 0),
        ([0, 0, 0, 0, 1, 2, 3], 0.0, False, 0.5),
        ([0, 0, 0, 0, 1, 2, 3], 1.0, True, 0.75),
    ],
)
def test_probabilities_from_quantiles(quantiles, threshold, below, expected):
    found = scores.probability_beyond(np.array([quantiles], float), np.array([threshold]), below)
    assert found[0] == pytest.approx(expected, abs=1e-4)

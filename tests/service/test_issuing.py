from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pandas as pd
import pytest
import river_product
import sqlalchemy as sa
from sqlmodel import select
from support import at, discharge, publish, run_cycle

from iceblink import Archive
from iceblink.errors import BadInput, NotEnoughData
from iceblink.models.contract import DISTRIBUTION, Model
from iceblink.service import due, ingest, issuing, status
from iceblink.service.issuing import Order
from iceblink.storage import forecasts
from iceblink.storage.tables import Fit, Gap, Issue, Promotion

MARCH = pd.Timestamp("2020-03-01")


def query(home, **asked):
    return Archive(home.settings.home).query("river", **asked)


def with_models(home, *models):
    product = home.product("river")
    named = {model.name: model for model in (*product.models(), *models)}
    home._products["river"] = replace(product, models=lambda: list(named.values()))
    return home


def test_an_issue_records_how_it_was_made(river_home):
    home = river_home()
    assert run_cycle(home, "river") == []
    made = Archive(home.settings.home).issues("river").iloc[0]
    assert (made.issued, made.kind, made.last_observed) == (MARCH, "live", pd.Timestamp("2020-02"))
    assert made.vintages == [1] and made.fits == {"climatology": 1} and made.code_version
    assert query(home, target="ob").valid.dt.month.tolist() == [3, 4, 5]


@pytest.mark.usefixtures("each_database")
def test_running_again_or_twice_at_once_changes_nothing(river_home):
    home = river_home()
    with ThreadPoolExecutor(3) as pool:
        outcomes = pool.map(lambda _: run_cycle(at(home, "2020-03-05"), "river"), range(3))
        assert list(outcomes) == [[], [], []]
    run_cycle(at(home, "2020-03-09"), "river")
    assert sorted(home.store.all(select(Issue.model))) == ["climatology", "operational"]
    assert len(home.store.all(select(Fit))) == 1


def test_missed_issues_are_filled_newest_first_and_are_not_live(river_home, server):
    home = river_home()
    run_cycle(home, "river")
    publish(server, discharge("2020-06"))
    later = at(home, "2020-07-10")
    assert status.product(later, "river").overdue
    orders = [(order.issued.month, order.kind) for order in due.due_orders(later, "river")]
    assert orders == [(7, "live"), (6, "hindcast"), (5, "hindcast"), (4, "hindcast")]
    run_cycle(later, "river")
    assert query(home, issued="all").issued.nunique() == 5
    assert not status.product(later, "river").overdue


def test_a_clock_set_back_makes_a_hindcast_and_one_set_ahead_is_refused(river_home):
    home = river_home()
    run_cycle(home, "river")
    run_cycle(at(home, "2015-06-10"), "river", offline=True)
    assert set(query(home, issued="2015-06-01").kind) == {"hindcast"}
    with pytest.raises(BadInput, match="in the future"):
        at(home, "2200-01-01")


def test_the_order_of_hindcasts_does_not_matter(river_home):
    def hindcast(step):
        ingest.pull(home := river_home(), "discharge")
        orders = due.hindcast_orders(
            home, "river", pd.Timestamp("2018-11"), pd.Timestamp("2019-02")
        )
        for order in orders[::step]:
            issuing.issue(home, order)
        return query(home, issued="all")

    pd.testing.assert_frame_equal(hindcast(1), hindcast(-1))


@pytest.mark.usefixtures("each_database")
def test_late_data_append_a_revision_to_a_degraded_issue_only(river_home, server):
    publish(server, discharge("2020-01"))
    run_cycle(home := river_home(), "river")
    first = query(home)
    assert first.degraded.all()
    publish(server, discharge("2020-02", ob=160))
    run_cycle(at(home, "2020-03-06"), "river")
    second = query(home)
    assert set(second.revision) == {1} and not second.degraded.any()
    original = next(
        i for i in forecasts.issues_of(home.store, "river", MARCH) if i.model == "operational"
    )
    assert forecasts.series_of(home.store, original)["mean"].tolist() == first["mean"].tolist()
    publish(server, discharge("2020-02", ob=40))
    run_cycle(at(home, "2020-03-07"), "river")
    pd.testing.assert_frame_equal(query(home), second)


def test_live_comes_before_a_newer_hindcast(river_home):
    run_cycle(home := river_home(), "river")
    assert issuing.issue(home, Order("river", MARCH, "hindcast")).stored
    assert query(home).kind.tolist() == ["live"] * 6


def test_a_live_issue_waits_for_late_inputs_but_not_for_ever(river_home):
    def orders(day):
        home = at(river_home(), day)
        product = home.product("river")
        calendar = replace(product.calendar, waits=pd.Timedelta(days=2))
        home._products["river"] = replace(product, calendar=calendar, ready=lambda view: False)
        return due.due_orders(home, "river")

    assert orders("2020-03-05") == []
    assert orders("2020-03-06") == [Order("river", MARCH, "live")]


@pytest.mark.parametrize("change", ["UPDATE prediction SET mean = 0", "DELETE FROM issue"])
@pytest.mark.usefixtures("each_database")
def test_the_database_refuses_to_change_a_forecast(river_home, change):
    run_cycle(home := river_home(), "river")
    with (
        pytest.raises(sa.exc.IntegrityError, match="never changes"),
        home.store.writing() as session,
    ):
        session.exec(sa.text(change))


@pytest.mark.usefixtures("each_database")
def test_an_issue_is_written_whole_or_not_at_all(river_home, monkeypatch):
    ingest.pull(home := river_home(), "discharge")
    insert, calls = forecasts.insert_rows, []

    def fail_on_the_second_model(*arguments):
        if calls:
            raise OSError("No space left on device")
        calls.append(insert(*arguments))

    monkeypatch.setattr(forecasts, "insert_rows", fail_on_the_second_model)
    with pytest.raises(OSError, match="No space"):
        issuing.issue(home, Order("river", MARCH, "live"))
    assert calls and home.store.all(select(Issue)) == []


def test_a_failed_member_is_left_out_and_named(river_home):
    def blend(job):
        assert list(job.members) == ["climatology"]
        return job.members["climatology"]

    members = ("climatology", "broken")
    home = with_models(
        river_home(),
        Model("broken", lambda job: 1 / 0),
        Model("operational", blend, members=members),
    )
    assert run_cycle(home, "river") == []
    assert "Member broken" in forecasts.newest_live(home.store, "river").notes[0]
    assert "ZeroDivisionError" in home.store.first(select(Gap)).reason


@pytest.mark.parametrize(
    ("column", "value", "cause"), [("q10", 1e6, "order"), ("mean", None, "finite")]
)
def test_an_invalid_distribution_is_never_stored(river_home, column, value, cause):
    def spoilt(job):
        forecast = river_product.predict(job, 0.5)
        return replace(forecast, series=forecast.series.assign(**{column: value}))

    home = with_models(river_home(), Model("operational", spoilt))
    assert cause in run_cycle(home, "river")[0]
    assert forecasts.newest_live(home.store, "river") is None


def test_an_issue_without_data_is_reported_and_made_when_they_come(river_home):
    home = river_home()
    assert "no discharge is stored" in run_cycle(home, "river", offline=True)[0]
    with pytest.raises(NotEnoughData, match="no river forecast yet"):
        query(home)
    assert run_cycle(home, "river") == []
    assert home.store.all(select(Gap)) == []


@pytest.mark.parametrize(("sign", "year_in_use"), [(1, 2019), (-1, 2020)])
@pytest.mark.usefixtures("each_database")
def test_a_refit_is_promoted_only_if_it_scores_no_worse(river_home, sign, year_in_use):
    def fit(job):
        return river_product.fit(job) | {"year": pd.Series([job.view.issued.year]).to_numpy()}

    usual = river_home().product("river").models()[0]
    scored = replace(usual, fit=fit, score=lambda job, weights: sign * weights["year"][0])
    run_cycle(home := with_models(river_home(), scored), "river")
    used = home.store.get(Fit, forecasts.newest_live(home.store, "river").fits["climatology"])
    evidence = home.store.first(select(Promotion))
    assert used.refit.year == year_in_use
    assert (evidence.candidate_loss, evidence.incumbent_loss) == (sign * 2020, sign * 2019)


def test_new_data_after_the_refit_date_cause_no_refit(river_home, server):
    run_cycle(home := river_home(), "river")
    publish(server, discharge("2020-03"))
    run_cycle(at(home, "2020-04-05"), "river")
    assert len(home.store.all(select(Fit))) == 1
    assert query(home, issued="all")[list(DISTRIBUTION)].shape == (12, 8)

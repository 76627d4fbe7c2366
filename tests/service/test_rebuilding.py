from dataclasses import replace

import pandas as pd
import pytest
import river_product
from sqlmodel import select
from support import at, command, discharge, publish, run_cycle

from iceblink.models.contract import Model
from iceblink.section import HomePath
from iceblink.service import ingest, issuing, rebuilding
from iceblink.storage import backup
from iceblink.storage.tables import Fit


def comparisons(home, model="all"):
    issues = rebuilding.archived(home, "river", model, "all")
    return [rebuilding.compare(home, issue) for issue in issues]


def declaring(monkeypatch, models):
    declare = river_product.declare

    def changed(options):
        usual = declare(options)
        return replace(usual, models=lambda: (usual.models()[0], *models(options)))

    monkeypatch.setattr(river_product, "declare", changed)


@pytest.mark.usefixtures("each_database")
def test_every_revision_is_rebuilt_whatever_came_later(river_home, server, monkeypatch):
    publish(server, discharge("2020-01"))
    run_cycle(home := river_home(products={"river": {"memory": 0.5}}), "river")
    issuing.issue(home, issuing.Order("river", pd.Timestamp("2015-06"), "hindcast"))
    # Stored at the same instant, so only the record tells the two vintages apart.
    publish(server, discharge("2020-02", seed=2))
    run_cycle(home, "river")
    monkeypatch.setenv("ICEBLINK_PRODUCTS__RIVER__MEMORY", "0.1")
    result = command(home, "rebuild", "River", "--model", "all", "--issued", "all")
    assert result.exit_code == 0 and result.stdout.count("all 54 numbers are the same") == 6


def test_one_changed_number_is_found(river_home, monkeypatch):
    run_cycle(home := river_home(), "river")
    predict = river_product.predict

    def nudged(job, memory):
        forecast = predict(job, memory)
        forecast.series.loc[0, "mean"] += 1e-9
        return forecast

    monkeypatch.setattr(river_product, "predict", nudged)
    result = command(home, "rebuild", "river")
    assert result.exit_code == 1 and "1 of 54 numbers differ, by up to 1e-09" in result.stdout
    assert command(home, "rebuild", "river", "--tolerance", "1e-6").exit_code == 0


def test_a_lost_fit_is_named_and_not_made_again(river_home):
    run_cycle(home := river_home(), "river")
    home.store.files.remove(key := home.store.first(select(Fit.file)))
    assert [f"{key} is missing" in each.obstacle for each in comparisons(home)] == [True, True]


def test_a_member_that_failed_at_the_time_is_left_out_again(river_home, monkeypatch):
    failures = [MemoryError()]

    def flaky(job):
        if failures:
            raise failures.pop()
        return river_product.predict(job, 0.9)

    blend = Model("operational", lambda job: [*job.members.values()][-1])
    blend = replace(blend, members=("climatology", "flaky"))
    declaring(monkeypatch, lambda _: (Model("flaky", flaky), blend))
    run_cycle(home := river_home(), "river")
    assert [each.agrees() for each in comparisons(home, "operational")] == [True]


def test_a_series_that_was_only_listed_is_recorded(river_home):
    ingest.pull(home := river_home(), "discharge")
    view = home.present_view(home.product("river"))
    assert view.series("discharge") == ["monthly"] and view.read == {1}


def test_a_file_that_an_option_names_is_kept_with_the_issue(river_home, monkeypatch, tmp_path):
    class Options(river_product.Options):
        memory_file: HomePath | None = None

    def from_file(options):
        memory = float(options.memory_file.read_text())
        return [Model("operational", lambda job: river_product.predict(job, memory))]

    monkeypatch.setattr(river_product, "Options", Options)
    declaring(monkeypatch, from_file)
    home = river_home(products={"river": {"memory_file": "memory.txt"}})
    for memory in ("0.5", "0.7"):
        (home.settings.home / "memory.txt").write_text(memory)
        run_cycle(at(home, "2020-03-05"), "river")
    backup.back_up(home.store, tmp_path / "backup")
    (home.settings.home / "memory.txt").unlink()
    backup.restore(tmp_path / "backup", (elsewhere := river_home()).settings)
    assert [each.agrees() for each in comparisons(elsewhere, "operational")] == [True, True]

import pandas as pd
import pytest
from ice_tables import runner, tables, until

from benchmarks.sea_ice.memory import TableView
from iceblink.alerts.assess import Outlook
from iceblink.products.sea_ice import Options, declare

ISSUED = pd.Timestamp("1994-08-01")
PRODUCT = declare(Options())


@pytest.mark.parametrize(("last_day", "ready"), [("1994-07-31", True), ("1994-07-20", False)])
def test_an_issue_waits_for_the_end_of_the_month_before(last_day, ready):
    nsidc = {name: until(table, last_day) for name, table in tables("daily").items()}
    assert PRODUCT.ready(TableView({"nsidc": nsidc}, ISSUED)) == ready


def test_the_schedule_runs_from_the_due_time_to_the_end_of_the_wait():
    calendar = declare(Options(run_day=7, wait_days=3)).calendar
    assert calendar.due_at(ISSUED) == pd.Timestamp("1994-08-07 18:00")
    assert calendar.cron == "0 18 7-10 * *"


def test_the_default_rule_finds_a_record_low_and_skips_an_empty_sea():
    nsidc = tables("regional-daily/north")
    table = nsidc["regional-daily/north"]
    table.loc[table["time"] > "1994-06-01", "kara"] *= 0.3
    history = PRODUCT.observe(TableView({"nsidc": nsidc}, ISSUED))
    forecast = runner(nsidc).forecast("seasonal-gp", ISSUED)
    (rule,) = PRODUCT.rules
    findings = PRODUCT.assess(rule, Outlook(ISSUED, ISSUED, forecast, lambda: history, str))
    chances = {finding.target: finding.probability for finding in findings}
    assert chances["kara"] > rule.probability
    assert chances["bering"] == 0
    assert pd.Series(chances).median() < 0.2

import pandas as pd
from support import at, discharge, free_port, publish, run_cycle

from iceblink.alerts import outbox
from iceblink.service import watchdog


def watch(home, **failed_runs):
    troubles = watchdog.troubles(home, failed_runs)
    watchdog.tell(home, troubles)
    outbox.deliver(home.store, home.settings.destinations, home.now())
    return set(troubles)


def test_the_operator_hears_once_and_again_on_recovery(river_home, server, mailbox, slack):
    destinations = {"operator": mailbox.url, "bridge": slack.url}
    run_cycle(home := river_home(destinations=destinations), "river")
    assert watch(home) == set()
    late = at(home, "2020-05-10")
    for _ in range(2):
        assert watch(late, river="HTTP 503") == {"stale discharge", "overdue river", "run river"}
    publish(server, discharge("2020-04"))
    run_cycle(late, "river")
    assert watch(late) == watch(late) == set()
    problem, recovery = mailbox.texts
    assert problem.count("PROBLEM") == recovery.count("RECOVERED") == 3 and "HTTP 503" in problem
    assert slack.posts == []


def test_a_full_disk_and_a_dead_destination_are_troubles(river_home, mailbox, slack):
    destinations = {"mail": mailbox.url, "slack": slack.url}
    home = river_home(destinations=destinations, watchdog={"min_free_gigabytes": 1e9})
    mailbox.refusing = True
    assert watch(home) == {"disk"}
    assert watch(home) == {"disk", "undelivered mail"}
    assert "Messages to mail cannot be delivered" in str(slack.posts[-1])


def test_live_skill_below_the_baseline_is_a_trouble(river_home, server):
    def after_eight_months(table):
        publish(server, table)
        home = river_home()
        for day in pd.date_range("2019-01", periods=8, freq="MS") + pd.Timedelta(days=4):
            run_cycle(at(home, day), "river")
        return watch(at(home, day))

    table = discharge("2019-07")
    recent = table.time > "2018"
    assert after_eight_months(table.assign(discharge=table.discharge + 40 * recent)) == set()
    seesaw = 40 * (-1) ** table.time.dt.month * recent
    assert after_eight_months(table.assign(discharge=table.discharge + seesaw)) == {"skill river"}


def test_the_dead_man_url_is_pinged_and_never_named(river_home, server):
    server.files["/s3cret"] = b"ok"
    assert watchdog.ping(river_home(watchdog={"dead_man_url": f"{server.url}/s3cret"})) == []
    assert [call.path for call, _ in server.log] == ["/s3cret"]
    silent = river_home(watchdog={"dead_man_url": f"http://127.0.0.1:{free_port()}/s3cret"})
    (problem,) = watchdog.ping(silent)
    assert "s3cret" not in problem

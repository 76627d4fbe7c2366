"""The watchdog's tasks."""

from prefect import task
from prefect.cache_policies import NO_CACHE

from iceblink.service import status, watchdog
from iceblink.service.home import Home
from iceblink.service.pruning import prune
from iceblink.tasks import runs
from iceblink.tasks.steps import Report


@task(task_run_name="try failed products again", cache_policy=NO_CACHE)
def retry() -> Report:
    home = Home.open()
    runs.clear_dead(runs.LONGEST_RUN)
    ailing = [n for n in home.enabled if runs.last_failure(n) or status.product(home, n).overdue]
    return Report([f"{name}: trying again" for name in ailing if runs.try_again(name)])


@task(task_run_name="tell the operator", cache_policy=NO_CACHE)
def tell_operator() -> Report:
    home = Home.open()
    failures = {name: reason for name in home.enabled if (reason := runs.last_failure(name))}
    troubles = watchdog.troubles(home, failures)
    watchdog.tell(home, troubles)
    return Report(list(troubles.values()))


@task(task_run_name="prune", cache_policy=NO_CACHE)
def tidy() -> Report:
    prune(Home.open())
    return Report()


@task(task_run_name="ping the dead-man URL", cache_policy=NO_CACHE)
def ping() -> Report:
    return Report(problems=watchdog.ping(Home.open()))

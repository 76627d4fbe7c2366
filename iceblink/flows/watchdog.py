"""The flow that watches the others."""

from prefect import flow
from prefect.client.schemas.objects import State

from iceblink.flows.cycle import ending, reported
from iceblink.service.home import Home
from iceblink.tasks import steps, watching


@flow(name="watchdog", flow_run_name="watchdog")
def watchdog() -> State[None]:
    """Retry what failed, tell the operator what is wrong, and empty the outbox."""
    home = Home.open()
    reports = [reported(watching.retry(return_state=True))]
    told = watching.tell_operator(return_state=True)
    reports.append(reported(told))
    # A forecast that goes stale is news to those under its alerts, though no issue flow ran.
    reports += [reported(steps.notify(name, None, return_state=True)) for name in home.enabled]
    # A watchdog that cannot do its job must look dead.
    if told.is_completed():
        reports.append(reported(watching.ping(return_state=True)))
    if home.now().hour == 3:
        reports.append(reported(watching.tidy(return_state=True)))
    return ending(reports)

"""The `iceblink` command."""

import logging
import os
import sys

import typer

from iceblink.cli import alerts, demo, doctor, init, keeping, reading, route, running, viewing
from iceblink.collector import collect_less_often
from iceblink.errors import IceblinkError

app = typer.Typer(
    help="Probabilistic forecasts of sea ice, Arctic visibility, ocean carbon and sea level.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    demo.demo,
    init.init,
    running.run,
    running.serve,
    running.ingest,
    running.hindcast,
    reading.query,
    reading.skill,
    viewing.web,
    viewing.plot,
    viewing.publish,
    reading.estimate,
    route.route,
    route.export_dbn,
    reading.status,
    doctor.doctor,
    keeping.backup,
    keeping.restore,
    keeping.rebuild,
    keeping.prune,
):
    app.command()(command)
alerts.app.command("areas")(viewing.alert_areas)
app.add_typer(alerts.app, name="alerts")


def main() -> None:
    collect_less_often()
    warnings = logging.StreamHandler()
    warnings.setLevel(logging.WARNING)
    logging.getLogger("iceblink").addHandler(warnings)
    try:
        app()
    except BrokenPipeError:
        # The reader has seen enough, as with `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (IceblinkError, OSError) as error:
        sys.exit(f"iceblink: {error}")

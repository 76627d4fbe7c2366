"""`iceblink doctor`: what is wrong with this installation, and what to do about it."""

from typing import Annotated

import typer


def doctor(
    offline: Annotated[bool, typer.Option("--offline", help="Leave the providers out.")] = False,
) -> None:
    """Check the settings, keys, destinations, disk and providers, and say what to fix."""
    from iceblink.service.doctor import FAILED, examine
    from iceblink.service.home import Home

    failures = 0
    for subject, finding in examine(Home.open(), offline):
        failures += finding.level == FAILED
        typer.echo(f"{finding.level:8}{subject}: {finding.text}")
        if finding.fix:
            typer.echo(f"{'':8}fix: {finding.fix}")
    raise typer.Exit(1 if failures else 0)

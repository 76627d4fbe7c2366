"""Commands that look after the archive. None of them starts Prefect."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from iceblink.cli.running import Product

if TYPE_CHECKING:
    from iceblink.service.home import Home
    from iceblink.storage.backup import Copied


def _existing_home() -> Home:
    from iceblink.service.home import Home
    from iceblink.settings import load_settings

    return Home(load_settings(), creates_archive=False)


def _report(line: str, copied: Copied) -> None:
    typer.echo(line)
    for problem in copied.problems:
        typer.echo(f"iceblink: not copied: {problem}", err=True)
    raise typer.Exit(1 if copied.problems else 0)


def backup(
    folder: Annotated[
        Path | None,
        typer.Argument(help="Empty, or an earlier backup. Default: `backup` in the home."),
    ] = None,
) -> None:
    """Make or update a consistent copy of the archive. Safe while the service runs."""
    from iceblink.storage.backup import back_up

    home = _existing_home()
    folder = (folder or home.settings.home / "backup").absolute()
    copied = back_up(home.store, folder)
    _report(f"{folder} holds {copied}; the settings, with their secrets, are left out", copied)


def restore(folder: Annotated[Path, typer.Argument(help="Made by `iceblink backup`.")]) -> None:
    """Fill a new home's archive from a backup."""
    from iceblink.settings import load_settings
    from iceblink.storage import backup

    settings = load_settings()
    copied = backup.restore(folder.absolute(), settings)
    _report(f"restored {copied} to {settings.home}", copied)


def rebuild(
    product: Product,
    model: Annotated[str, typer.Option(help="A model's name, or `all`.")] = "operational",
    issued: Annotated[str, typer.Option(metavar="DATE|latest|all")] = "latest",
    tolerance: Annotated[float, typer.Option(min=0, help="The difference to accept.")] = 0,
) -> None:
    """Make archived forecasts again from what they recorded, and compare every number."""
    from iceblink.service import rebuilding

    home, agreed = _existing_home(), True
    for issue in rebuilding.archived(home, product, model, issued):
        comparison = rebuilding.compare(home, issue)
        agreed &= comparison.agrees(tolerance)
        typer.echo(f"{'SIMULATED ' if home.store.simulated else ''}{comparison}")
    raise typer.Exit(0 if agreed else 1)


def prune() -> None:
    """Remove what is older than keep_days and needed by no forecast."""
    from iceblink.service import pruning

    typer.echo(pruning.prune(_existing_home()))

"""`iceblink demo`: the whole system on simulated providers."""

from __future__ import annotations

import os
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from iceblink.cli.running import open_home, show, start_prefect

if TYPE_CHECKING:
    from iceblink.service.home import Home

ROWS_SHOWN = 6
WITH_HINDCASTS, HINDCASTS = "sea-ice", 3


def demo(
    products: Annotated[list[str] | None, typer.Argument(help="Default: all four.")] = None,
    home: Annotated[Path | None, typer.Option(help="Default: `demo` in the usual home.")] = None,
) -> None:
    """The whole system, offline, on simulated providers, in a home of its own."""
    import pandas as pd

    from iceblink import plugins
    from iceblink.settings import default_home
    from iceblink.simulation import world
    from iceblink.simulation.server import Server

    names = [plugins.known("product", name) for name in products or plugins.BUILT_IN["product"]]
    folder = (home or default_home() / "demo").absolute()
    isolate(folder)
    world.clear_demo_home(folder)
    now = pd.Timestamp.now("UTC").tz_localize(None).floor("min")
    typer.echo("Simulating the providers on 127.0.0.1. All that follows is SIMULATED.", err=True)
    with Server() as server:
        settings = world.simulated_settings(server, names, now)
        world.write_settings(folder, settings | {"clock": now.to_pydatetime()})
        opened = open_home()
        start_prefect(opened, names)
        from iceblink.flows import cycle

        outcomes = [show(cycle.issue(name, return_state=True)) for name in names]
    if WITH_HINDCASTS in names:
        outcomes.append(_hindcast(opened))
    if not all(outcomes):
        raise typer.Exit(1)
    _show_results(opened)


def isolate(folder: Path) -> None:
    """The user's own database, destinations and proxy must not meet simulated data."""
    for name in list(os.environ):
        if name.upper().startswith(("ICEBLINK_", "PREFECT_API_")):
            del os.environ[name]
    os.environ.update(ICEBLINK_HOME=str(folder), NO_PROXY="127.0.0.1", no_proxy="127.0.0.1")


def _hindcast(home: Home) -> bool:
    """So that the pages have some skill to show."""
    import pandas as pd

    from iceblink.flows import cycle

    live = home.product(WITH_HINDCASTS).calendar.latest_due(home.now())
    span = ((live - pd.DateOffset(months=back)).to_pydatetime() for back in (HINDCASTS, 1))
    return show(cycle.hindcast(WITH_HINDCASTS, *span, return_state=True))


def _show_results(home: Home) -> None:
    from sqlmodel import select

    from iceblink import exports
    from iceblink.storage import queries
    from iceblink.storage.tables import Message

    for name in home.enabled:
        rows = queries.forecasts(home.store, queries.Query(name))
        target = next(iter(home.product(name).targets), rows["target"].iloc[0])
        rows = rows[(rows["target"] == target) & (rows["lead"] > 0)].head(ROWS_SHOWN)
        shown = ["target", "unit", "valid", "lead", "mean", "q10", "q50", "q90"]
        typer.echo(f"\nSIMULATED forecast: {home.product(name).title}")
        typer.echo(exports.to_table(rows[shown]), nl=False)
    for message in home.store.all(select(Message)):
        typer.echo(f"\nAlert: {message.subject}\n{message.body}")
    script = Path(sys.executable).with_name("iceblink")
    command = shlex.quote(str(script)) if script.exists() else "iceblink"
    in_demo = f"ICEBLINK_HOME={shlex.quote(str(home.settings.home))} {command}"
    typer.echo(
        f"\nNext, look around the demo's archive:\n  {in_demo} web\n"
        f"  {in_demo} query {home.enabled[0]}\n  {in_demo} alerts\n"
        f"Or forecast from the real providers, on a schedule:\n  {command} serve"
    )

"""Commands that change the archive."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from iceblink.errors import BadInput

if TYPE_CHECKING:
    from iceblink.service.home import Home

Product = Annotated[str, typer.Argument(help="sea-ice, visibility, carbon or sea-level.")]


def _date(name: str, description: str) -> Any:
    return typer.Option(name, metavar="DATE", help=description, show_default=False)


def open_home(as_of: datetime | None = None) -> Home:
    """Settings and archive are checked first, since Prefect takes seconds to start."""
    from iceblink.service.home import Home

    home = Home.open(as_of=as_of)
    home.check_settings()
    _ = home.store
    return home


def start_prefect(home: Home, products: Sequence[str] = ()) -> None:
    from iceblink.flows.environment import connect

    # The flow's closing message says what its log would; that log is in the Prefect UI.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    connect(home.settings, meanwhile=lambda: _import_models(home, products))


def _import_models(home: Home, products: Sequence[str]) -> None:
    for name in products:
        # The product's own flow will meet the fault again, and the others must still run.
        with suppress(Exception):
            home.product(name).models()


def show(state: Any) -> bool:
    """Print how a flow ended, and return whether it went well."""
    typer.echo(state.message, err=not state.is_completed())
    return bool(state.is_completed())


def run(
    products: Annotated[list[str] | None, typer.Argument(help="Default: all enabled.")] = None,
    as_of: Annotated[str | None, _date("--as-of", "Set the clock for this run.")] = None,
    offline: Annotated[bool, typer.Option("--offline", help="Use what is stored.")] = False,
) -> None:
    """One cycle: pull, update, forecast, verify, alert."""
    from iceblink.arguments import parse_time

    clock = None if as_of is None else parse_time(as_of).to_pydatetime()
    home = open_home(clock)
    names = [home.product(name).name for name in products or home.enabled]
    start_prefect(home, names)
    from iceblink.flows import cycle

    outcomes = [show(cycle.issue(name, clock, offline, return_state=True)) for name in names]
    raise typer.Exit(0 if all(outcomes) else 1)


def hindcast(
    product: Product,
    first: Annotated[str, _date("--from", "The first issue.")],
    last: Annotated[str, _date("--to", "The last issue.")],
    model: Annotated[
        list[str] | None,
        typer.Option(help="Repeatable, or `all`. Default: operational and the baselines."),
    ] = None,
) -> None:
    """Past issues, as they would have been made."""
    from iceblink.arguments import parse_time
    from iceblink.service.due import hindcast_orders

    home, models = open_home(), tuple(name.lower() for name in model or ())
    orders = hindcast_orders(home, product, parse_time(first), parse_time(last), models)
    start_prefect(home, [product])
    from iceblink.flows import cycle

    span = orders[0].issued.to_pydatetime(), orders[-1].issued.to_pydatetime()
    flow = cycle.hindcast_on(home.settings.dask)
    state = flow(orders[0].product, *span, models, return_state=True)
    raise typer.Exit(0 if show(state) else 1)


def serve() -> None:
    """The Prefect server and UI, the schedules and the web pages, until stopped."""
    from iceblink.flows.serve import serve

    serve(open_home(), typer.echo)


def ingest(
    source: Annotated[str, typer.Argument(help="Such as nsidc, psmsl, reports or grid.")],
    files: Annotated[list[Path] | None, typer.Argument(help="Default: the provider's.")] = None,
    available: Annotated[str | None, _date("--available", "When the files came out.")] = None,
    first: Annotated[str | None, _date("--from", "Pull a past period, from this day.")] = None,
    last: Annotated[str | None, _date("--to", "The period's last day.")] = None,
    role: Annotated[str | None, typer.Option(help="For grid: what the field is.")] = None,
    unit: Annotated[str | None, typer.Option(help="For grid: its unit, if missing.")] = None,
    variable: Annotated[str | None, typer.Option(help="For grid: which variable.")] = None,
) -> None:
    """Pull one source, or load files already downloaded."""
    from iceblink.arguments import parse_time
    from iceblink.service.ingest import load_files, pull

    home = open_home()
    if (files and (first or last)) or (available and not files):
        raise BadInput("--available goes with files, and --from and --to with a pull")
    if files:
        given = {"role": role, "unit": unit, "variable": variable}
        arguments = {name: value for name, value in given.items() if value is not None}
        when = parse_time(available) if available else None
        intake = load_files(home, source, files, when, arguments)
    elif home.source(source)[0].remotes is None:
        raise BadInput(f"{source} has no provider to pull from; name the files to load")
    else:
        intake = pull(home, source, _period(home, first, last))
    typer.echo(intake)
    for problem in intake.problems:
        typer.echo(f"iceblink: {problem}", err=True)
    raise typer.Exit(1 if intake.problems else 0)


def _period(home: Home, first: str | None, last: str | None) -> Any:
    from iceblink.arguments import parse_time

    if first is None and last is None:
        return None
    end = parse_time(last) if last else home.now()
    if first is None or parse_time(first) > end:
        raise BadInput("a period needs --from, no later than --to")
    return parse_time(first), end

"""Commands that read the archive. None of them starts Prefect."""

from __future__ import annotations

import sys
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from iceblink.cli.running import Product, open_home
from iceblink.errors import BadInput

if TYPE_CHECKING:
    import pandas as pd


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    netcdf = "netcdf"


FormatOption = Annotated[Format, typer.Option("--format", case_sensitive=False)]
Output = Annotated[Path | None, typer.Option(help="A file, in place of standard output.")]
Issued = Annotated[str, typer.Option(metavar="DATE|FIRST..LAST|latest|all")]
Target = Annotated[str | None, typer.Option(help="One series, such as north or gauge-61.")]


def emit(content: bytes, output: Path | None = None) -> None:
    if output is None:
        sys.stdout.buffer.write(content)
        sys.stdout.flush()
    else:
        output.write_bytes(content)


def emit_binary(content: bytes, output: Path | None) -> None:
    if output is None and sys.stdout.isatty():
        raise BadInput("this output is not text; name a file with --output, or redirect it")
    emit(content, output)


def emit_rows(rows: pd.DataFrame, layout: Format, output: Path | None = None) -> None:
    from iceblink import exports

    writers = {"table": exports.to_table, "csv": exports.to_csv, "json": exports.to_json}
    if layout not in writers:
        raise BadInput(f"--format {layout} is for forecasts; use table, csv or json")
    emit(writers[layout](rows).encode(), output)


def query(
    product: Product,
    target: Target = None,
    model: Annotated[str, typer.Option(help="A model's name, or `all`.")] = "operational",
    issued: Issued = "latest",
    valid: Annotated[str | None, typer.Option(metavar="DATE")] = None,
    at: Annotated[str | None, typer.Option(metavar="LAT,LON", help="A point of a grid.")] = None,
    layout: FormatOption = Format.table,
    output: Output = None,
) -> None:
    """Read forecasts from the archive."""
    from iceblink import exports
    from iceblink.archive import Archive

    asked = product, target, model, issued, valid, at
    if layout == Format.netcdf:
        emit_binary(exports.to_netcdf(Archive().dataset(*asked)), output)
    else:
        emit_rows(Archive().query(*asked), layout, output)


def skill(
    product: Product,
    by: Annotated[
        str | None,
        typer.Option(help="Columns to group by. Default: target,lead, or fewer in a long table."),
    ] = None,
    target: Target = None,
    model: Annotated[str | None, typer.Option(help="One model, beside the baselines.")] = None,
    issued: Issued = "all",
    layout: FormatOption = Format.table,
    output: Output = None,
) -> None:
    """Scores by model, target and lead, beside the baselines."""
    from iceblink.archive import Archive
    from iceblink.service.skill import DETAIL

    brief = by is None and layout == Format.table
    groups = None if brief else DETAIL if by is None else by
    rows = Archive().skill(product, groups, target, model, issued)
    emit_rows(rows, layout, output)
    if brief:
        pooled = " and ".join(f"{name}s" for name in DETAIL if name not in rows)
        more = "For every score: --by lead or --by target,lead, narrowed by --target or --model."
        typer.echo(f"Pooled over {pooled}. {more}" if pooled else more, err=True)


def estimate(
    product: Annotated[str, typer.Argument(help="visibility or carbon.")],
    file: Path,
    output: Output = None,
) -> None:
    """Apply the current model to a table, and print it with the estimates added."""
    from iceblink.service.estimating import estimate

    rows = estimate(open_home(), product, file)
    emit(rows.to_csv(index=False, lineterminator="\n").encode(), output)


def _when(time: datetime | None) -> str:
    return "never" if time is None else f"{time:%Y-%m-%d %H:%M}"


def status() -> None:
    """How fresh sources and forecasts are. Exits with 1 if something needs attention."""
    from iceblink.service import status
    from iceblink.service.home import Home

    home = Home.open()
    products = [status.product(home, name) for name in home.enabled]
    sources, waiting = status.sources(home), status.undelivered(home)
    mark = " (SIMULATED DATA)" if home.store.simulated else ""
    lines = [f"{home.settings.home}{mark} at {_when(home.now())} UTC"]
    for product in products:
        state = "OVERDUE" if product.overdue else "degraded" if product.degraded else ""
        times = f"issued {_when(product.issued):16}  next due {_when(product.next_due)}"
        lines += [f"{product.name:11} {times}  {state}", *(f"    {n}" for n in product.notes)]
    for source in sources:
        state = "STALE" if source.stale else "FAILED" if source.problems else ""
        times = f"newest {_when(source.newest_value):16}  pulled   {_when(source.pulled)}"
        lines += [f"{source.name:11} {times}  {state}", *(f"    {p}" for p in source.problems[:5])]
    lines += [f"UNDELIVERED to {m.destination}: {m.subject} ({m.error})" for m in waiting]
    typer.echo("\n".join(line.rstrip() for line in lines))
    late = any(product.overdue for product in products)
    raise typer.Exit(int(late or bool(waiting) or any(s.stale or s.problems for s in sources)))

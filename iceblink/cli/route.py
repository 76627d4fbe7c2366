"""The commands that belong to visibility alone."""

from pathlib import Path
from typing import Annotated

import typer

from iceblink.cli.reading import Format, FormatOption, Output, emit, emit_rows
from iceblink.cli.running import open_home

Departure = Annotated[
    str | None,
    typer.Option("--depart", "--departure", metavar="TIME", help="UTC. Default: now."),
]


def route(
    file: Annotated[Path, typer.Argument(help="Waypoints as GPX, GeoJSON or CSV.")],
    depart: Departure = None,
    speed: Annotated[float, typer.Option(metavar="KNOTS")] = 10,
    issued: Annotated[str, typer.Option(metavar="DATE|latest")] = "latest",
    layout: FormatOption = Format.table,
    output: Output = None,
) -> None:
    """Visibility along a voyage, at the hour that the ship is there."""
    from iceblink.alerts.routes import read_route
    from iceblink.alerts.voyage import timetable, visibility_along
    from iceblink.archive import Archive
    from iceblink.arguments import parse_time
    from iceblink.products.visibility import FOG, FOOTER, NAME

    archive = Archive()
    departure = archive.home.now().floor("min") if depart is None else parse_time(depart)
    stops = timetable(read_route(file), departure, speed)
    grid, issue = archive.dataset(NAME, issued=issued), archive.issues(NAME, issued=issued).iloc[-1]
    rows = visibility_along(stops, grid, FOG.probability)
    rows = rows.round(dict.fromkeys(rows.select_dtypes("float").columns, 3))
    marks = {name: issue[name] for name in ("issued", "degraded", "simulated")}
    emit_rows(rows.assign(speed_knots=speed, **marks), layout, output)
    typer.echo("\n".join([*issue["notes"], FOOTER]), err=True)


def export_dbn(output: Output = None) -> None:
    """The daily Bayesian network of visibility now in use, as XMLBIF."""
    from iceblink.models.visibility.fits import current_dbn
    from iceblink.models.visibility.graph import as_xmlbif
    from iceblink.products.visibility import NAME
    from iceblink.service.issuing import Order, workshop_for
    from iceblink.storage.tables import LIVE

    home = open_home()
    issued = home.product(NAME).calendar.latest_due(home.now())
    workshop = workshop_for(home, Order(NAME, issued, LIVE))
    network = current_dbn(workshop.job(workshop.model("dbn")), "daily")
    emit(as_xmlbif(network, issued.month - 1).encode(), output)

"""Commands that show the archive: the pages, a copy of them, figures and alert areas."""

from pathlib import Path
from typing import Annotated

import typer

from iceblink.cli.reading import Output, emit, emit_binary
from iceblink.cli.running import Product
from iceblink.errors import BadInput

FIGURES = "fan, map, places, evolution, skill or reliability. Default: the product's main one."


def web(
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="Default: 8200.")] = None,
) -> None:
    """The web pages and the API, without Prefect, until stopped."""
    import uvicorn

    from iceblink.flows.server import listen, local_url
    from iceblink.web.app import create_app

    app = create_app()
    app.state.home.check_settings()
    server = app.state.home.settings.server
    server.check_exposure()
    with listen(server.host, port or server.web_port, "--port or server.web_port") as listener:
        typer.echo(f"Forecasts: {local_url(server.host, port or server.web_port)}")
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def plot(
    product: Product,
    figure: Annotated[str | None, typer.Argument(help=FIGURES)] = None,
    target: Annotated[str | None, typer.Option(help="A series, or a grid's field.")] = None,
    model: str = "operational",
    issued: Annotated[str, typer.Option(metavar="DATE|latest")] = "latest",
    valid: Annotated[str | None, typer.Option(metavar="DATE")] = None,
    at: Annotated[str | None, typer.Option(metavar="LAT,LON", help="A point of a grid.")] = None,
    output: Output = None,
) -> None:
    """Any figure of the pages, as PNG."""
    from iceblink.archive import Archive, parse_query
    from iceblink.web import gallery

    if output is not None and output.suffix.lower() not in (".png", ""):
        raise BadInput(f"figures are PNG; name the file {output.with_suffix('.png')}")
    home, query = Archive().home, parse_query(product, target, model, issued, valid, at)
    emit_binary(gallery.picture(home, figure or gallery.leading_kind(home, query), query), output)


def publish(folder: Annotated[Path, typer.Argument(help="Empty, or an earlier copy.")]) -> None:
    """A static copy of the pages, with each product's latest issue."""
    from iceblink.archive import Archive
    from iceblink.web import site

    count = site.publish(Archive().home, folder)
    typer.echo(f"Wrote {count} files; start at {folder / site.FRONT}")


def alert_areas(output: Output = None) -> None:
    """The alerts in force with their areas, routes and points, as GeoJSON."""
    from iceblink.archive import Archive
    from iceblink.web import alerts

    emit(alerts.as_geojson(Archive().home).encode(), output)

"""`iceblink alerts`: what is in force, what was sent, and a test of the destinations."""

from typing import Annotated

import typer

from iceblink.cli.running import open_home
from iceblink.errors import BadInput, UnknownName

app = typer.Typer(help="List alerts, or test their destinations.", rich_markup_mode=None)
MESSAGES_LISTED = 20


@app.callback(invoke_without_command=True)
def by_default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_alerts()


@app.command("list")
def list_alerts() -> None:
    """The alerts in force, and the latest messages."""
    from sqlmodel import col, select

    from iceblink.alerts.wording import LABELS
    from iceblink.service.alerting import active_alerts
    from iceblink.service.home import Home
    from iceblink.storage.tables import Message

    home = Home.open()
    mark = "SIMULATED " if home.store.simulated else ""
    alerts = active_alerts(home)
    typer.echo(f"{mark}Alerts in force: {len(alerts)}")
    for alert in alerts:
        typer.echo(f"  {LABELS[alert.change]} {alert.product} {alert.text} [{alert.rule}]")
    latest = home.store.all(select(Message).order_by(col(Message.id).desc()).limit(MESSAGES_LISTED))
    typer.echo(f"Latest messages: {len(latest)}")
    for message in latest:
        fate = f"{message.state} {message.destination}".strip()
        typer.echo(f"  {message.created:%Y-%m-%d %H:%M} {fate}: {message.subject}")


@app.command()
def rules() -> None:
    """The rules in effect, the default ones included."""
    home = open_home()
    for name in home.enabled:
        for rule in home.rules(home.product(name)):
            terms = rule.model_dump(exclude_defaults=True, exclude={"name", "product", "to"})
            event = ", ".join(f"{key} = {value}" for key, value in terms.items())
            heard = ", ".join(rule.to or home.settings.destinations) or "nobody"
            typer.echo(f"{name} {rule.name}: {event}; to {heard}")


@app.command()
def test(destination: Annotated[str | None, typer.Argument(help="Default: all.")] = None) -> None:
    """Send a test message."""
    from iceblink.alerts.outbox import send

    known = open_home().settings.destinations
    if not known:
        raise BadInput("no destination is set; add one under [destinations] in iceblink.toml")
    if destination is not None and destination not in known:
        raise UnknownName.among("destination", destination, known)
    text = "iceblink: test message", "This is a test. No forecast has crossed a threshold."
    errors = {name: send(known[name], *text, None) for name in known if destination in (None, name)}
    for name, error in errors.items():
        typer.echo(f"{name}: {error or 'sent'}", err=error is not None)
    raise typer.Exit(1 if any(errors.values()) else 0)

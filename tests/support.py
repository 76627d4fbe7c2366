"""Builders and stand-ins that several test modules share."""

import email
import email.policy
import json
import os
import socket
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from typer.testing import CliRunner

from iceblink.alerts import outbox
from iceblink.cli.main import app
from iceblink.service import alerting, due, ingest, issuing, verifying
from iceblink.service.home import Home
from iceblink.simulation.server import Reply

ROOT = Path(__file__).resolve().parents[1]
SLACK_URL = "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ"


def at(home, time):
    """The same home with its clock set."""
    return Home.open(home.settings.home, pd.Timestamp(time).to_pydatetime())


def run_cycle(home, product, offline=False):
    """The steps of the `issue` flow, without Prefect's start-up. Returns the problems."""
    sources = [] if offline else home.product(product).sources
    problems = [problem for name in sources for problem in ingest.pull(home, name).problems]
    for order in due.due_orders(home, product):
        problems += issuing.issue(home, order).problems
    problems += alerting.raise_alerts(home, product)
    problems += outbox.deliver(home.store, home.settings.destinations, home.now()).problems
    verifying.verify(home, product)
    return problems


def discharge(until, seed=1, **last):
    """Two rivers that wander around 100 m3/s since 2000; `ob=150` sets one's newest value."""
    months = pd.date_range("2000-01", until, freq="MS")
    noise = np.random.default_rng(seed).normal(size=(len(months), 2))
    values = pd.DataFrame(100 + 30 * noise, months, ["lena", "ob"]).ewm(alpha=0.2).mean()
    for river, value in last.items():
        values.loc[months[-1], river] = value
    return (
        values.round(2).rename_axis("time").reset_index().melt("time", None, "river", "discharge")
    )


def publish(server, table):
    server.files["/discharge.csv"] = table.to_csv(index=False).encode()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.5)
    return result


def iceblink(home, *arguments, **variables):
    """The real command, in a process of its own."""
    command = [sys.executable, "-m", "iceblink", *map(str, arguments)]
    variables = os.environ | {"ICEBLINK_HOME": str(home.settings.home)} | variables
    return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=600)


def command(home, *arguments):
    """A command that needs no Prefect, in this process. What `main` would print is raised."""
    variables = {"ICEBLINK_HOME": str(home.settings.home)}
    return CliRunner().invoke(app, list(map(str, arguments)), env=variables, catch_exceptions=False)


@dataclass
class Mailbox:
    """The handler of a real SMTP server."""

    port: int
    messages: list = field(default_factory=list)
    refusing: bool = False

    @property
    def url(self):
        return f"mailto://127.0.0.1:{self.port}?from=ice@example.org&to=bridge@example.org"

    @property
    def texts(self):
        return [mail.get_body(["plain"]).get_content() for mail in self.messages]

    async def handle_DATA(self, server, session, envelope):
        if self.refusing:
            return "451 try again later"
        self.messages.append(
            email.message_from_bytes(envelope.content, policy=email.policy.default)
        )
        return "250 OK"


@dataclass
class Slack:
    """Stands in for Slack's incoming webhooks."""

    webhook: str
    posts: list = field(default_factory=list)
    url: str = SLACK_URL

    def receive(self, call):
        self.posts.append(json.loads(call.body))
        return Reply(b"ok")
